//! What users have stored opens with the same meaning. `samples/format-1/README.md` lists the samples.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use opencl_sys as cl;
use strum::IntoEnumIterator;
use tandem_ir::interpret::{self, Lanes, Sandbox};
use tandem_ir::{self as ir, Function, Linkage, Module, Type};

use crate::host::{Arg, Handle, Host};
use crate::programs::{binary, link, load};
use crate::spirv;
use crate::tools::{assert_has, fail, folder, succeed, tool};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("samples/format-1").join(name)
}

fn text_of(name: &str) -> String {
    fs::read_to_string(sample(name)).unwrap()
}

fn program(host: &Host, name: &str) -> Handle {
    load(host, text_of(name).as_bytes()).unwrap_or_else(|_| panic!("{name}: {}", host.messages()))
}

fn without_comments(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.starts_with(';'))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', ',', '(', ')', '[', ']', '\n']).filter(|word| !word.is_empty())
}

/// A field that is no longer read would silently get its default. Later releases may add fields.
#[test]
fn every_item_of_the_text_form_is_written_as_it_was_read() {
    let text = text_of("items.ir");
    let module = ir::parse(&text).unwrap();
    ir::verify(&module).unwrap();
    let written = module.to_string();
    assert_eq!(written.lines().count(), text.lines().count());
    for (stored, written) in text.lines().zip(written.lines()) {
        let mut rest = words(written);
        assert!(words(stored).all(|word| rest.any(|other| other == word)), "{stored}\nbecame\n{written}");
    }
}

fn evaluate(ty: &str, body: &str) -> Vec<Lanes> {
    let text = format!("function ()\nresult {ty}\nslot (size:32,align:8)\nb0\n{body}");
    let module = ir::parse(&text).unwrap_or_else(|error| panic!("{text}\n{error}"));
    ir::verify(&module).unwrap();
    interpret::run(module.functions.values().next().unwrap(), &[], &mut Sandbox::default()).unwrap()
}

#[test]
fn every_operation_computes_what_it_did() {
    for line in without_comments(&text_of("operations.txt")) {
        let (steps, expected) = line.split_once(" => ").unwrap();
        let (earlier, last) = steps.rsplit_once('|').unwrap_or(("", steps));
        let ty = expected.split_once(':').unwrap().1;
        let computed = evaluate(ty, &format!("{}\nit:{ty} = {last}\nreturn it", earlier.replace('|', "\n")));
        assert_eq!(computed, evaluate(ty, &format!("return {expected}")), "{line}");
    }
}

#[test]
fn no_operation_or_flag_lacks_a_sample() {
    fn names<T: IntoEnumIterator + ToString>() -> Vec<String> {
        T::iter().map(|each| each.to_string()).collect()
    }
    let text = text_of("items.ir") + &text_of("operations.txt");
    let sampled: BTreeSet<_> = words(&text).flat_map(|word| word.split('.')).collect();
    let all = [
        names::<ir::UnaryOp>(),
        names::<ir::BinaryOp>(),
        names::<ir::Condition>(),
        names::<ir::Cast>(),
        names::<ir::AtomicOp>(),
        names::<ir::SubGroupOp>(),
        names::<ir::Query>(),
        ir::Flags::all().iter_names().map(|(name, _)| name.to_lowercase()).collect(),
    ];
    assert_eq!(Vec::from_iter(all.concat().into_iter().filter(|name| !sampled.contains(&**name))), [""; 0]);
}

/// The types of the values that words of `library.txt` stand for.
fn lanes(types: &str, suffix: &str) -> Vec<Type> {
    let of_word = |word| {
        let name = match word {
            "T" => suffix,
            "E" => suffix.split('x').next().unwrap(),
            name => name,
        };
        let (lane, count) = name.split_once('x').unwrap_or((name, "1"));
        let ty = match lane {
            "ptr" => Type::PTR,
            "f16" => Type::F16,
            "f32" => Type::F32,
            "f64" => Type::F64,
            _ => Type::int(lane[1..].parse().unwrap()),
        };
        vec![ty; count.parse().unwrap()]
    };
    types.split_whitespace().flat_map(of_word).collect()
}

fn is_in_library(name: &str, params: &[Type], results: &[Type]) -> bool {
    let (mut module, mut import) = (Module::default(), Function::new(name, params, results));
    import.linkage = Linkage::Import;
    module.functions.push(import);
    tandem_builtins::link(&mut module);
    module.functions.values().all(|function| function.linkage != Linkage::Import)
}

#[test]
fn every_import_is_still_there_with_its_types() {
    let mut missing = Vec::new();
    for line in without_comments(&text_of("library.txt")) {
        if let Some(names) = line.strip_prefix("host ") {
            missing.extend(words(names).filter(|name| tandem_services::lookup(name).is_none()).map(str::to_owned));
            continue;
        }
        let [suffixes, types, names] = Vec::from_iter(line.split('|'))[..] else { panic!("{line}") };
        let (params, results) = types.split_once("->").unwrap();
        for suffix in words(suffixes).map(|suffix| suffix.trim_matches('.')) {
            let (params, results) = (lanes(params, suffix), lanes(results, suffix));
            let symbols = words(names).map(|name| format!("{name}.{suffix}"));
            missing.extend(symbols.filter(|symbol| !is_in_library(symbol, &params, &results)));
        }
    }
    assert_eq!(missing, [""; 0]);
}

#[test]
fn hints_are_those_that_their_source_gives_today() {
    let host = Host::fpga();
    let hints = |program| {
        let bytes = String::from_utf8(binary(program)).unwrap();
        let module = ir::parse(bytes.split_once('\n').unwrap().1).unwrap();
        let params = module.kernels.iter().flat_map(|kernel| &kernel.params).map(|param| &param.hints);
        let slots = module.functions.values().flat_map(|function| function.slots.values()).map(|slot| &slot.hints);
        let blocks = module.functions.values().flat_map(|function| function.blocks.values());
        let loops = blocks.filter_map(|block| block.loop_hints.as_ref()).map(|hints| &hints.hints);
        let globals = module.globals.values().map(|global| &global.hints);
        let all =
            module.kernels.iter().map(|kernel| &kernel.hints).chain(params).chain(slots).chain(loops).chain(globals);
        BTreeSet::from_iter(all.flatten().map(|hint| format!("{hint:?}")))
    };
    let stored = hints(program(&host, "design.aocx"));
    assert!(stored.len() > 35, "{stored:#?}");
    assert_eq!(stored, hints(host.build(&text_of("design.cl"))));
}

/// The testbench checks its kernels' results itself, and then shows its own data.
const BENCH_DATA: &str = "\
char = [1, -1, -3]
uchar = [0, 1, 2]
ushort = [61654, 25589, 42134]
long = [66, -4, -75]
ulong = [18446744073709551615, 16]
half = [0.099975586]
float = [0.31407902, 0.06923197]
double = [0.6026276071910173, 0.0049492963813349]
";

#[test]
fn a_testbench_runs_binaries_on_both_devices() {
    let copy = folder(&[]);
    succeed(Command::new("cp").arg("-r").arg(sample(".")).arg(copy.path()));
    let text = succeed(tool("tandem").args(["sim", "bench.ron"]).current_dir(&copy));
    assert_has(&text, &["text -3 1,-2 1.50 0x700000001\n", BENCH_DATA]);
    assert_eq!(text.matches("values match").count(), 8, "{text}");
    assert!(fs::read(copy.path().join("saved.npy")).unwrap().ends_with(&fs::read(sample("taps.bin")).unwrap()));
}

#[test]
fn a_binary_reads_and_writes_images() {
    let host = Host::cpu();
    let format = cl::cl_image_format { image_channel_order: cl::CL_R, image_channel_data_type: cl::CL_FLOAT };
    let (mut given, mut written) = ([10f32, 20.0, 30.0, 40.0, 50.0, 60.0], [0f32; 6]);
    let [input, output] = [&mut given, &mut written].map(|texels| {
        let texels = texels.as_mut_ptr().cast();
        create!(clCreateImage2D(host.context, cl::CL_MEM_USE_HOST_PTR, &format, 3, 2, 0, texels)).unwrap()
    });
    let edge = create!(clCreateSampler(host.context, 0, cl::CL_ADDRESS_CLAMP_TO_EDGE, cl::CL_FILTER_NEAREST)).unwrap();
    let args = [input, output, edge].map(Arg::Object);
    assert_eq!(host.result(program(&host, "range.aocx"), "images", 6, &args), [32, 1, 60, 30, 20, 50]);
    assert_eq!(written, [0.0, 7.0, 0.0, 0.0, 0.0, 5.0]);
}

#[test]
fn a_design_runs_even_if_it_is_padded_or_has_the_line_ends_of_windows() {
    let (host, text) = (Host::fpga(), text_of("channels.aocx"));
    for bytes in [text.clone().into(), text.replace('\n', "\r\n").into(), [text.as_bytes(), b"\0\xff\0"].concat()] {
        assert_eq!(host.result(load(&host, &bytes).unwrap(), "ask", 3, &[]), [1, 4, 9]);
    }
}

#[test]
fn an_object_links_with_a_library() {
    let host = Host::cpu();
    let linked = link(&host, c"", &["object.aoco", "library.aoclib"].map(|name| program(&host, name)));
    assert_eq!(host.result(linked.unwrap(), "k", 1, &[]), [42]);
}

#[test]
fn binaries_of_sycl_programs_run() {
    let host = Host::fpga();
    for name in ["arbitrary", "assertion", "dataflow"] {
        spirv::run_program(&host, name, program(&host, &format!("sycl/{name}.aocx")));
    }
    let expected = [-14, -3, -1].map(|low| [low, -1, -1, -1]).concat();
    assert_eq!(host.result(program(&host, "wide.aocx"), "k", 12, &[]), expected);
}

/// A prefix as the sample describes it. `lib/mine` has changed since.
fn installation(ledger: &str) -> tempfile::TempDir {
    let icd = "etc/OpenCL/vendors/intel-cpu.icd";
    let files =
        [(icd, "ours\n"), (&format!("{icd}.before-tandem"), "theirs\n"), ("bin/tandem", "ours\n"), ("lib/mine", "")];
    let prefix = folder(&[&files[..], &[("share/tandem/installation.ron", ledger)]].concat());
    std::os::unix::fs::symlink("tandem", prefix.path().join("bin/aoc")).unwrap();
    prefix
}

#[test]
fn an_installation_is_found_and_undone() {
    let prefix = installation(&text_of("installation.ron"));
    let tandem = |args: &[&str]| succeed(tool("tandem").args(args).arg("--prefix").arg(prefix.path()));
    assert_has(&tandem(&["env", "--as-intel=board", "--only", "cpu"]), &["/etc/OpenCL/vendors';"]);
    assert_has(&tandem(&["uninstall"]), &["lib/mine, which has changed"]);
    let left = succeed(Command::new("sh").args(["-c", "grep -r '' .; ls"]).current_dir(&prefix));
    assert_eq!(left, "./etc/OpenCL/vendors/intel-cpu.icd:theirs\netc\nlib\n");
}

#[test]
fn files_of_a_later_release_are_named_as_that() {
    let (host, advice) = (Host::cpu(), ["later release", "upgrade Tandem"]);
    assert_eq!(load(&host, b"tandem-program 2 in another layout"), Err(cl::CL_INVALID_BINARY));
    assert_has(&host.messages(), &advice);

    let later = |name| text_of(name).replace("version: 1", "novelty: [Some(1)], version: 2");
    let prefix = installation(&later("installation.ron"));
    assert_has(&fail(tool("tandem").args(["uninstall", "--prefix"]).arg(prefix.path())), &advice);
    assert!(prefix.path().join("bin/tandem").exists());
    let project = folder(&[("bench.ron", &later("bench.ron"))]);
    assert_has(&fail(tool("tandem").args(["sim", "bench.ron"]).current_dir(&project)), &advice);
}
