//! Shows generated code to people and to profilers, if a setting asks.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use tandem_codegen::Code;
use tandem_ir::{Function, Kernel};
use tandem_jit::Executable;
use tandem_runtime::{log, settings};

pub fn wants_functions() -> bool {
    settings::DUMP.get().is_some()
}

pub fn dump_function(kernel: &Kernel, variant: usize, func: &Function) {
    if let Some(folder) = settings::DUMP.get() {
        dump(folder, kernel, &format!("{variant}.ir"), func.to_string().as_bytes());
    }
}

pub fn show_code(kernel: &Kernel, variant: usize, code: &Code, loaded: &Executable) {
    for folder in settings::DUMP.get().map(String::as_str).into_iter().chain(settings::DUMP_BIN.is_on().then_some("."))
    {
        dump(folder, kernel, &format!("{variant}.bin"), &code.bytes);
    }
    if settings::DUMP_DISASSEMBLY.is_on() && cfg!(target_arch = "x86_64") {
        dump(".", kernel, &format!("{variant}.asm"), code.listing().as_bytes());
    }
    if settings::USE_VTUNE.is_on() {
        // Profilers look for this very path, whatever TMPDIR says.
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let name = kernel.title().replace(char::is_control, "_");
        let line = format!("{:x} {:x} {name}\n", loaded.entry() as usize, code.bytes.len());
        let map = OpenOptions::new().append(true).create(true).custom_flags(libc::O_NOFOLLOW).open(&path);
        complain(path.as_ref(), map.and_then(|mut map| map.write_all(line.as_bytes())));
    }
}

fn dump(folder: &str, kernel: &Kernel, ending: &str, contents: &[u8]) {
    // A SPIR-V kernel's name may be any text.
    let name: String = kernel.name.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_').take(200).collect();
    let path = Path::new(folder).join(format!("{name}.{ending}"));
    complain(&path, fs::write(&path, contents));
}

fn complain(path: &Path, outcome: io::Result<()>) {
    _ = outcome.inspect_err(|error| log::report(&format!("warning: cannot write {}: {error}", path.display())));
}
