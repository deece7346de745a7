//! Libraries of RTL functions. An emulator uses the OpenCL C model that each must come with.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tandem_ir::Module;
use tandem_runtime::binary;
use tandem_runtime::device::Device;

use super::compile;
use crate::source::{self, has_extension};

/// The models that an RTL specification names.
fn model_files(specification: &Path) -> Result<BTreeSet<PathBuf>> {
    let text = String::from_utf8_lossy(&source::read(specification)?).into_owned();
    let document = roxmltree::Document::parse(&text).with_context(|| specification.display().to_string())?;
    let files = document.descendants().filter(|node| node.has_tag_name("C_MODEL")).flat_map(|model| model.children());
    Ok(files.filter_map(|file| file.attribute("name")).map(|name| specification.with_file_name(name)).collect())
}

fn compile_each(files: BTreeSet<PathBuf>, options: &str, device: &Arc<dyn Device>) -> Result<Vec<Arc<Module>>> {
    files.iter().map(|file| compile(&[file], options, device)).collect()
}

/// The code in an RTL specification, in OpenCL C, or in an object or library that we made.
pub fn load(path: &Path, options: &str, device: &Arc<dyn Device>) -> Result<Vec<Arc<Module>>> {
    if has_extension(path, &["xml"]) {
        let files = model_files(path)?;
        ensure!(!files.is_empty(), "{} names no C_MODEL, so its functions cannot be emulated", path.display());
        return compile_each(files, options, device);
    }
    if has_extension(path, &["cl"]) {
        return Ok(vec![compile(&[path], options, device)?]);
    }
    Ok(vec![Arc::new(binary::decode(&source::read(path)?).with_context(|| path.display().to_string())?.1)])
}

/// What `-l name` means. A library that is missing, or that Intel's tools made, is compiled from the specifications
/// in its folder: the one of the same name, or else all.
pub fn find(name: &str, folders: &[PathBuf], options: &str, device: &Arc<dyn Device>) -> Result<Vec<Arc<Module>>> {
    let name = if has_extension(Path::new(name), &["aoclib"]) { name.to_owned() } else { format!("{name}.aoclib") };
    let candidates: Vec<_> = folders.iter().chain([&PathBuf::from(".")]).map(|folder| folder.join(&name)).collect();
    if let Some(ours) = candidates.iter().find(|path| fs::read(path).is_ok_and(|bytes| binary::is_binary(&bytes))) {
        return load(ours, options, device);
    }
    if let Some(namesake) = candidates.iter().map(|path| path.with_extension("xml")).find(|path| path.exists()) {
        return load(&namesake, options, device);
    }
    let neighbours =
        candidates.iter().filter(|path| path.exists()).filter_map(|path| fs::read_dir(path.parent()?).ok()).flatten();
    let specifications = neighbours.flatten().map(|entry| entry.path()).filter(|path| has_extension(path, &["xml"]));
    let files: BTreeSet<_> = specifications.filter_map(|path| model_files(&path).ok()).flatten().collect();
    ensure!(
        !files.is_empty(),
        "found neither a {name} from Tandem's `aocl library` nor the XML specification that it was made from; name its folder with -L"
    );
    compile_each(files, options, device)
}
