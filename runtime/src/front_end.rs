//! Runs the OpenCL C front end, unless the cache has its result and no file that it consulted has changed.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tandem_clc::{Compiled, Error, Input};
use tandem_ir::Module;

use crate::cache::Key;

#[derive(Serialize, Deserialize)]
pub struct Translation {
    pub module: Module,
    pub log: String,
    /// Whether each path was a file. One that appears may hide a header that was found later.
    probed: Vec<(PathBuf, bool)>,
    /// With the length and the digest of their contents.
    read: Vec<(PathBuf, u64, Key)>,
}

pub fn translate(input: &Input) -> Result<Translation, Error> {
    let key = Key::of(&("OpenCL C", input));
    let fresh = || key.refresh(|| tandem_clc::compile(input).map(Translation::new));
    key.load().filter(Translation::is_current).map_or_else(fresh, Ok)
}

impl Translation {
    fn new(Compiled { module, log, consulted }: Compiled) -> Self {
        let read = consulted.read.into_iter().map(|(path, bytes)| (path, bytes.len() as u64, Key::of_bytes(&bytes)));
        Self { module, log, probed: consulted.probed.into_iter().collect(), read: read.collect() }
    }

    fn is_current(&self) -> bool {
        self.probed.iter().all(|(path, was_file)| path.is_file() == *was_file)
            && self.read.iter().all(|(path, length, digest)| {
                fs::metadata(path).is_ok_and(|facts| facts.len() == *length)
                    && fs::read(path).is_ok_and(|bytes| Key::of_bytes(&bytes) == *digest)
            })
    }
}
