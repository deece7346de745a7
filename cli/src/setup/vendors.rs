//! The registrations that an ICD loader would read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::layout::libraries;
use super::loader::Provider;

pub const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";

/// A library that a loader is told to open.
pub struct Entry {
    /// The `.icd` file, or the name of the variable.
    pub origin: PathBuf,
    pub library: PathBuf,
}

impl Entry {
    /// Those in a folder of `.icd` files. ocl-icd also takes a single such file, or a library.
    pub fn all_in(place: &Path) -> Vec<Self> {
        let is_icd = |path: &Path| path.extension().is_some_and(|extension| extension == "icd");
        if place.is_file() && !is_icd(place) {
            return vec![Self { origin: place.into(), library: place.into() }];
        }
        let listed = fs::read_dir(place).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<_> =
            listed.chain([place.to_owned()]).filter(|path| is_icd(path) && !path.is_dir()).collect();
        files.sort();
        let read = |origin| {
            let line = fs::read(&origin).unwrap_or_default();
            Self { origin, library: OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(&line)).into() }
        };
        files.into_iter().map(read).collect()
    }

    /// Those that only Khronos's loader reads.
    pub fn all_in_variable(name: &str) -> Vec<Self> {
        let list = env::var_os(name).unwrap_or_default();
        let libraries = env::split_paths(&list).filter(|library| !library.as_os_str().is_empty());
        libraries.map(|library| Self { origin: name.into(), library }).collect()
    }

    pub fn is_tandem(&self) -> bool {
        let real = self.library.canonicalize().unwrap_or_else(|_| self.library.clone());
        libraries().any(|library| real.ends_with(library))
    }

    /// Why a loader would pass over it.
    pub fn fault(&self) -> Option<String> {
        let name = self.library.to_string_lossy();
        if name.is_empty() || name.trim() != name || name.starts_with('\u{feff}') {
            return Some(format!("holds {name:?}, but loaders need one path, followed by a line feed at most"));
        }
        if self.library.is_absolute() && !self.library.exists() {
            return Some(format!("names {name}, which is missing"));
        }
        Provider::open(&self.library).err().map(|error| format!("names a library that cannot be loaded: {error}"))
    }
}
