//! The readers of users' files, as fuzz targets. Whatever the bytes, none may panic, hang or give invalid IR.

#![forbid(unsafe_code)]

use tandem::testbench::{self, Data, File};
use tandem_clc::{Dialect, Input};
use tandem_runtime::binary;
use tandem_runtime::description::CPU;

/// Says whether the input was accepted.
pub type Target = fn(&[u8]) -> bool;

pub const TARGETS: [(&str, Target); 5] = [
    ("preprocessor", preprocessor),
    ("parser", parser),
    ("spirv", spirv),
    ("binary", binary),
    ("testbench", testbench),
];

fn compile(source: &[u8]) -> Result<tandem_clc::Compiled, tandem_clc::Error> {
    let headers = &[("self.h".to_owned(), source.to_vec())];
    let options = if source.len().is_multiple_of(4) { "" } else { "-cl-std=CL2.0" };
    let capabilities = &Vec::from_iter(CPU.capabilities().chain(["cl_intel_channels"]));
    tandem_clc::compile(&Input { name: "fuzz.cl", source, options, headers, dialect: Dialect::IntelFpga, capabilities })
}

/// An error in the last line keeps the parser from running.
fn preprocessor(source: &[u8]) -> bool {
    let outcome = compile(&[source, b"\n\n#error the end\n"].concat());
    matches!(outcome, Err(tandem_clc::Error::Source(log)) if log.contains("the end"))
}

fn parser(source: &[u8]) -> bool {
    compile(source).map(|compiled| tandem_ir::verify(&compiled.module).expect("the front end's IR is valid")).is_ok()
}

fn spirv(bytes: &[u8]) -> bool {
    let constants = tandem_spirv::specialization_sizes(bytes).unwrap_or_default();
    let values: Vec<_> = constants.into_iter().step_by(2).map(|(id, size)| (id, vec![1; size.min(64)])).collect();
    tandem_spirv::translate(bytes, &values).is_ok()
}

/// The checksum would stop almost every input, so the text also goes in under a header that is right for it.
fn binary(bytes: &[u8]) -> bool {
    _ = binary::decode(bytes);
    let text = bytes.splitn(2, |&byte| byte == b'\n').last().unwrap_or_default();
    let header = format!("tandem-program 1 executable {} {:08x}\n", text.len(), crc32fast::hash(text));
    let Ok((stage, module)) = binary::decode(&[header.as_bytes(), text].concat()) else { return false };
    binary::decode(&binary::encode(stage, &module)).expect("what we write, we read");
    true
}

/// Files that the testbench names are left alone. The input stands in for one of NumPy's.
fn testbench(bytes: &[u8]) -> bool {
    _ = testbench::decode_npy(bytes);
    let file = File::new("fuzz.ron".as_ref(), bytes);
    let Ok(bench) = file.parse() else { return false };
    for (name, buffer) in bench.buffers.iter().filter(|(_, buffer)| !matches!(buffer.data, Data::File(_))) {
        _ = testbench::make_array(&file, buffer.element.0, &buffer.data).map_err(|error| file.error(name, error));
    }
    true
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::TARGETS;

    #[test]
    fn each_target_accepts_a_sample_and_survives_what_once_broke_it() {
        let samples = ["tests/kernels/files/matrix_product.cl"; 2].into_iter().chain([
            "tests/api/samples/sycl/groups.spv",
            "tests/api/samples/format-1/channels.aocx",
            "examples/fir/fir.ron",
        ]);
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        for ((name, target), sample) in TARGETS.into_iter().zip(samples) {
            assert!(target(&fs::read(root.join("..").join(sample)).unwrap()), "{name}");
            for found in fs::read_dir(root.join("found").join(name)).into_iter().flatten() {
                target(&fs::read(found.unwrap().path()).unwrap());
            }
        }
    }
}
