//! `cl.cfg`: lines of `NAME = value`, and comments after `#`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};
use std::{fs, io};

use super::ALL;
use crate::os;

const FILE_NAME: &str = "cl.cfg";

/// Intel's files have settings for its graphics analyser.
const FOREIGN_PREFIX: &str = "CL_GPA_";

static PATH: OnceLock<Option<PathBuf>> = OnceLock::new();

static FILE: LazyLock<File> = LazyLock::new(|| path().map(File::read).unwrap_or_default());

#[derive(Default)]
struct File {
    values: HashMap<String, String>,
    faults: Vec<String>,
}

/// Where the file is looked for.
pub fn path() -> Option<&'static Path> {
    PATH.get_or_init(|| Some(os::own_path()?.with_file_name(FILE_NAME))).as_deref()
}

/// Lets a program that has the runtime linked in read the file of the libraries. It must come before any setting.
pub fn use_file_in(folder: &Path) {
    PATH.get_or_init(|| Some(folder.join(FILE_NAME)));
}

pub fn get(name: &str) -> Option<&'static str> {
    FILE.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
}

pub fn faults() -> &'static [String] {
    &FILE.faults
}

impl File {
    fn read(path: &Path) -> Self {
        match fs::read(path) {
            Ok(bytes) => Self::parse(&String::from_utf8_lossy(&bytes), path),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::default(),
            Err(error) => Self { faults: vec![format!("cannot read {}: {error}", path.display())], ..Self::default() },
        }
    }

    fn parse(text: &str, path: &Path) -> Self {
        let mut file = Self::default();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')).zip(1..) {
            if let Err(why) = file.add(line.split('#').next().unwrap_or_default().trim()) {
                file.faults.push(format!("{}:{number}: {why}", path.display()));
            }
        }
        file
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        if line.contains('\0') {
            return Err("the line is not UTF-8 text; save the file as that".to_owned());
        }
        let Some((name, value)) = line.split_once('=') else {
            return if line.is_empty() { Ok(()) } else { Err(format!("expected `NAME = value`, not `{line}`")) };
        };
        let name = name.trim().to_ascii_uppercase();
        if !name.starts_with(FOREIGN_PREFIX) && ALL.iter().all(|row| row.about().name != name) {
            return Err(format!("there is no setting `{name}`"));
        }
        self.values.insert(name, value.trim().trim_matches('"').to_owned());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::File;

    #[test]
    fn a_file_may_be_absent_but_not_unreadable() {
        let folder = tempfile::tempdir().unwrap();
        assert!(File::read(&folder.path().join("cl.cfg")).faults.is_empty());
        assert!(File::read(folder.path()).faults[0].starts_with("cannot read"));
    }

    #[test]
    fn a_file_from_windows_reads_like_any_other() {
        let text = "\u{feff}# A comment\r\ncl_config_use_vtune=TRUE # why\r\nCL_GPA_CONFIG_X = 1\r\nCL_CONFIG_TBB_DLL_PATH =\r\n\
                    CL_CONFIG_LOG_FILE = \"a b.log\"\r\nCL_CONFIG_USE_VTUN = 1\r\nnonsense";
        let file = File::parse(text, "cl.cfg".as_ref());
        assert_eq!(file.values["CL_CONFIG_USE_VTUNE"], "TRUE");
        assert_eq!(file.values["CL_CONFIG_LOG_FILE"], "a b.log");
        assert_eq!(
            file.faults,
            ["cl.cfg:6: there is no setting `CL_CONFIG_USE_VTUN`", "cl.cfg:7: expected `NAME = value`, not `nonsense`"]
        );
    }
}
