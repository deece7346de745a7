//! Stand-ins for the tools of Intel's FPGA SDK for OpenCL, so that projects build with their own scripts.

pub mod aoc;
pub mod aocl;
mod library;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use tandem_ir::Module;
use tandem_runtime::device::Device;
use tandem_runtime::{Origin, Program, binary};

/// Scripts cut the SDK's version from the line that starts with `Version`.
const VERSION: &str = concat!("Version 20.3.0 Build 0 Pro Edition (Tandem ", env!("CARGO_PKG_VERSION"), ")");

/// What a program holds after a step of its build, whose warnings are printed.
fn code_of(program: &Program, device: &Arc<dyn Device>) -> Result<(binary::Stage, Arc<Module>)> {
    let build = program.state(device)?;
    eprint!("{}", build.log);
    build.code.context("the build made no code")
}

/// Compiles source files as one unit, so that they share their channels.
fn compile(files: &[&Path], options: &str, device: &Arc<dyn Device>) -> Result<Arc<Module>> {
    let options =
        files.iter().fold(options.to_owned(), |options, file| options + &crate::source::include_folder_of(file));
    let program = match files {
        [file] => crate::source::program(file, device)?,
        _ => {
            let text =
                files.iter().map(|file| format!("#include \"{}\"\n", file.display())).collect::<String>().into_bytes();
            Program::new(Origin::Source { name: "<command line>".to_owned(), text }, [device.clone()])
        }
    };
    program.compile(device, &(options + " -I ."), &[])?;
    Ok(code_of(&program, device)?.1)
}

/// Links modules, which checks the design unless the result is a library, and writes the binary.
fn link_to(output: &Path, modules: &[Arc<Module>], library: bool, device: &Arc<dyn Device>) -> Result<()> {
    let program = Program::new(Origin::Modules, [device.clone()]);
    program.link(device, if library { "-create-library" } else { "" }, modules)?;
    let (stage, module) = code_of(&program, device)?;
    let write = || {
        output.parent().map(fs::create_dir_all).transpose()?;
        fs::write(output, binary::encode(stage, &module))
    };
    write().with_context(|| format!("cannot write {}", output.display()))
}
