//! The record of an installation, from which it can be undone exactly.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::layout::{Content, Prefix, Registration};
use crate::versioned::{self, Version};

const FILE: &str = "share/tandem/installation.ron";
const VERSION: u32 = 1;

/// Loaders pass over a file that does not end in `.icd`.
const BACKUP_EXTENSION: &str = "before-tandem";

/// Paths within the prefix are relative, so that it can be moved and then installed again.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    #[serde(skip)]
    root: PathBuf,
    #[serde(default)]
    version: Version<VERSION>,
    pub registration: Registration,
    vendors: PathBuf,
    files: BTreeMap<PathBuf, Written>,
    /// Those that did not exist before, each after its parent.
    folders: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Written {
    /// The CRC-32 of the contents, or of a link's target.
    checksum: u32,
    /// Where the file that stood here has gone.
    backup: Option<PathBuf>,
}

impl Ledger {
    pub fn new(prefix: &Prefix) -> Self {
        Self { root: prefix.root().to_owned(), ..Self::default() }
    }

    /// `None` if nothing is installed there.
    pub fn read(prefix: &Prefix) -> Result<Option<Self>> {
        let path = prefix.root().join(FILE);
        let read =
            || -> Result<_> { Ok(versioned::parse::<_, VERSION>(&Default::default(), &fs::read_to_string(&path)?)?) };
        let ledger = path.exists().then(read).transpose().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(ledger.map(|ledger| Self { root: prefix.root().to_owned(), ..ledger }))
    }

    pub fn save(&mut self) -> Result<()> {
        self.note_new_folders(&self.root.join(FILE));
        Content::Text(ron::ser::to_string_pretty(self, Default::default())?.into()).put(&self.root.join(FILE))
    }

    pub fn vendors(&self) -> PathBuf {
        self.root.join(&self.vendors)
    }

    pub fn set_vendors(&mut self, vendors: &Path) {
        self.vendors = self.relative(vendors);
    }

    fn relative(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.root).unwrap_or(path).to_owned()
    }

    /// Whether the file is as we left it.
    pub fn owns(&self, path: &Path) -> bool {
        self.files.get(&self.relative(path)).is_some_and(|written| checksum(path) == Some(written.checksum))
    }

    /// Writes a file, and gives the place of the copy if there was another's in its way.
    pub fn put(&mut self, path: &Path, content: &Content) -> Result<Option<PathBuf>> {
        self.note_new_folders(path);
        let moved = (exists(path) && !self.owns(path)).then(|| set_aside(path)).transpose()?;
        let (key, backup) = (self.relative(path), moved.as_ref().map(|moved| self.relative(moved)));
        let outcome = content.put(path);
        let earlier = self.files.remove(&key).and_then(|written| written.backup);
        let backup = backup.or(earlier);
        self.files.insert(key, Written { checksum: checksum(path).unwrap_or_default(), backup });
        outcome.map(|()| moved)
    }

    fn note_new_folders(&mut self, file: &Path) {
        let missing: Vec<_> = file.ancestors().skip(1).take_while(|folder| !exists(folder)).collect();
        let missing: Vec<_> = missing.into_iter().rev().map(|folder| self.relative(folder)).collect();
        self.folders.extend(missing);
    }

    /// Removes the files that are not `wanted`, and brings back those that they replaced.
    pub fn take_back(&mut self, wanted: impl Fn(&Path) -> bool) -> Result<()> {
        for key in Vec::from_iter(self.files.keys().filter(|key| !wanted(&self.root.join(key))).cloned()) {
            let path = self.root.join(&key);
            if self.owns(&path) {
                fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
            }
            let backup = self.files.remove(&key).and_then(|written| written.backup);
            if exists(&path) {
                eprintln!("tandem: left {}, which has changed since it was installed", path.display());
            } else if let Some(backup) = backup.map(|backup| self.root.join(backup)).filter(|backup| exists(backup)) {
                fs::rename(backup, &path).with_context(|| format!("cannot restore {}", path.display()))?;
            }
        }
        Ok(())
    }

    pub fn undo(mut self) -> Result<()> {
        self.take_back(|_| false)?;
        _ = fs::remove_file(self.root.join(FILE));
        // A folder stays if somebody else has put something into it.
        self.folders.iter().rev().for_each(|folder| _ = fs::remove_dir(self.root.join(folder)));
        Ok(())
    }
}

/// A broken link exists too.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn checksum(path: &Path) -> Option<u32> {
    let bytes = path.read_link().map(|target| target.into_os_string().into_vec()).or_else(|_| fs::read(path));
    bytes.ok().map(|bytes| crc32fast::hash(&bytes))
}

fn set_aside(path: &Path) -> Result<PathBuf> {
    let mut backup = path.with_added_extension(BACKUP_EXTENSION);
    while exists(&backup) {
        backup.add_extension(BACKUP_EXTENSION);
    }
    fs::rename(path, &backup).with_context(|| format!("cannot move {} aside", path.display()))?;
    Ok(backup)
}
