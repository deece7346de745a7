//! `aocl`: flags for building hosts, and libraries.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tandem_fpga_emu::Board;
use tandem_runtime::binary;
use tandem_runtime::device::Device;

use super::{VERSION, library, link_to};
use crate::setup::layout::{Prefix, find_loader};
use crate::{print, source};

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
        // CMake modules split the flags at blanks only, and would take the end of the line for part of the path.
        ("compile-config" | "cflags", _) => format!("-I{} ", Prefix::for_flags()?.include().display()),
        ("link-config" | "linkflags", _) => format!("{} -lOpenCL", loader_flag()?),
        ("ldflags", _) => loader_flag()?,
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
    print(text);
    Ok(())
}

/// Names a folder even though the linker knows where the ICD loader is, because CMake modules search nowhere else.
fn loader_flag() -> Result<String> {
    if find_loader().is_none() {
        eprintln!(
            "aocl: warning: found no libOpenCL.so; install an ICD loader with its headers, such as ocl-icd-opencl-dev"
        );
    }
    Ok(format!("-L{}", Prefix::for_flags()?.host_libraries().display()))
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
