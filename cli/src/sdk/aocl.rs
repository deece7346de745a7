//! `aocl`: flags for building hosts, and libraries.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tandem_fpga_emu::Board;
use tandem_runtime::binary;
use tandem_runtime::device::Device;

use super::{VERSION, library, link_to};
use crate::layout::Prefix;
use crate::source;

const HELP: &str = "\
Usage: aocl COMMAND

  compile-config, cflags             Flags for compiling a host program
  link-config, linkflags             Flags for linking it; ldflags and ldlibs give the two halves
  library hdl-comp-pkg SPEC.xml -o FILE.aoco
  library create -o FILE.aoclib OBJECT...
  program DEVICE FILE.aocx           Check that the file can be loaded
  diagnose, list-devices             List the emulated boards
  version, help";

pub fn run(args: Vec<String>) -> Result<()> {
    let args: Vec<_> = args.iter().map(String::as_str).collect();
    let Some((command, rest)) = args.split_first() else { bail!("no command\n\n{HELP}") };
    let text = match (command.trim_start_matches('-'), rest) {
        ("compile-config" | "cflags", _) => format!("-I{}", Prefix::current()?.include().display()),
        ("link-config" | "linkflags", _) => format!("{} -lOpenCL", loader_flag()),
        ("ldflags", _) => loader_flag(),
        ("ldlibs", _) => "-lOpenCL".to_owned(),
        ("library", [action @ ("hdl-comp-pkg" | "create"), rest @ ..]) => {
            return make_library(rest, if *action == "create" { "aoclib" } else { "aoco" });
        }
        ("program", [.., file]) => {
            binary::decode(&source::read(Path::new(file))?).with_context(|| file.to_string())?;
            "Program succeed. The emulator needs no programming: the host loads the file.".to_owned()
        }
        ("diagnose" | "list-devices", _) => {
            let boards: String =
                (0..Board::all().count()).map(|index| format!("acl{index}  Tandem FPGA Emulator\n")).collect();
            boards + "DIAGNOSTIC_PASSED"
        }
        ("version", _) => format!("aocl 20.3.0.0\n{VERSION}"),
        ("help" | "h", _) => HELP.to_owned(),
        _ => bail!("`{}` is not a command of Tandem's aocl, which has no hardware to manage\n\n{HELP}", args.join(" ")),
    };
    println!("{text}");
    Ok(())
}

/// Names the folder of the ICD loader even if the linker knows it, because CMake modules search nowhere else.
fn loader_flag() -> String {
    let listed = ["LIBRARY_PATH", "LD_LIBRARY_PATH"].map(|name| env::var_os(name).unwrap_or_default());
    let usual = [
        format!("/usr/lib/{}-linux-gnu", env::consts::ARCH),
        "/usr/lib64".into(),
        "/usr/lib".into(),
        "/usr/local/lib".into(),
    ];
    let mut folders = listed.iter().flat_map(env::split_paths).chain(usual.map(PathBuf::from));
    let found = folders.find(|folder| folder.is_absolute() && folder.join("libOpenCL.so").exists());
    if found.is_none() {
        eprintln!(
            "aocl: warning: found no libOpenCL.so; install an ICD loader with its headers, such as ocl-icd-opencl-dev"
        );
    }
    found.map_or_else(String::new, |folder| format!("-L{}", folder.display()))
}

fn make_library(args: &[&str], extension: &str) -> Result<()> {
    let device: Arc<dyn Device> = Arc::new(Board::default());
    let (mut output, mut name, mut inputs) = (None, None, Vec::new());
    let mut args = args.iter().map(Path::new);
    while let Some(arg) = args.next() {
        match arg.to_str().filter(|arg| arg.starts_with('-')).map(|option| option.trim_start_matches('-')) {
            Some("o") => output = args.next().map(Path::to_owned),
            Some("name") => name = args.next().map(|name| name.with_added_extension(extension)),
            Some("vendor" | "version") => _ = args.next(),
            Some(_) => {}
            None => inputs.push(arg),
        }
    }
    let first = inputs.first().context("no input file")?;
    let modules = inputs.iter().map(|input| library::load(input, "", &device)).collect::<Result<Vec<_>>>()?;
    link_to(&output.or(name).unwrap_or_else(|| first.with_extension(extension)), &modules.concat(), true, &device)
}
