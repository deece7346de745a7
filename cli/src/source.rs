//! Programs from files.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use tandem_runtime::device::Device;
use tandem_runtime::{Origin, Program, Spirv, binary};

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// A program from OpenCL C, SPIR-V or a binary, not built yet.
pub fn program(path: &Path, device: &Arc<dyn Device>) -> Result<Arc<Program>> {
    let text = read(path)?;
    if Spirv::is_module(&text) {
        return Ok(Program::new(Origin::Spirv(Spirv::new(text)?), [device.clone()]));
    }
    if !binary::is_binary(&text) && !binary::is_foreign(&text) {
        return Ok(Program::new(Origin::Source { name: path.display().to_string(), text }, [device.clone()]));
    }
    let (stage, module) = binary::decode(&text).with_context(|| path.display().to_string())?;
    let program = Program::new(Origin::Modules, [device.clone()]);
    program.adopt(device, stage, module)?;
    Ok(program)
}

/// One build option with its value, which may hold spaces and quotes.
pub fn option(name: &str, value: &str) -> String {
    format!(" {name} \"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
}

/// The option that lets a file include its neighbours.
pub fn include_folder_of(path: &Path) -> String {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    option("-I", &folder.to_string_lossy())
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}
