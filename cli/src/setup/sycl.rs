//! The settings with which DPC++'s runtime hides devices from SYCL programs.

use std::path::PathBuf;
use std::{env, fs};

use super::variable;

pub const ALLOW_LIST: &str = "SYCL_DEVICE_ALLOWLIST";
pub const ALLOW_OPENCL: &str = "BackendName:opencl";

const SELECTOR: &str = "ONEAPI_DEVICE_SELECTOR";

pub struct AllowList {
    /// Alternatives between `|`, each of which has demands between commas.
    rules: String,
    /// A file, or the name of the variable.
    pub origin: PathBuf,
}

impl AllowList {
    pub fn in_force() -> Option<Self> {
        let given = env::var_os(ALLOW_LIST);
        given
            .map(|rules| Self { rules: rules.to_string_lossy().into(), origin: ALLOW_LIST.into() })
            .or_else(Self::of_compiler)
    }

    /// DPC++ keeps one in a file beside its library.
    fn of_compiler() -> Option<Self> {
        let folders = |name| Vec::from_iter(env::split_paths(&variable(name).unwrap_or_default()));
        let beside_compiler =
            folders("PATH").into_iter().filter(|bin| bin.join("icpx").exists()).map(|bin| bin.join("../lib"));
        let usual =
            folders("LD_LIBRARY_PATH").into_iter().chain(beside_compiler).map(|folder| folder.join("sycl.conf"));
        let chosen = variable("SYCL_CONFIG_FILE_NAME").map(PathBuf::from);
        let origin = chosen.into_iter().chain(usual).find(|file| file.exists())?;
        let text = fs::read_to_string(&origin).ok()?;
        let rules = text.lines().find_map(|line| line.strip_prefix(ALLOW_LIST)?.strip_prefix('='))?;
        Some(Self { rules: rules.to_owned(), origin })
    }

    /// Under Intel's names, the devices meet the demands of Intel's own list.
    pub fn admits_tandem(&self, has_intels_names: bool) -> bool {
        let is_met =
            |demand| matches!(demand, "" | ALLOW_OPENCL | "BackendName:*" | "DeviceType:cpu" | "DeviceType:acc");
        let is_intels = |rule: &str| rule.contains("0x8086") || rule.contains("0x1172");
        self.rules.split('|').any(|rule| rule.split(',').all(is_met) || has_intels_names && is_intels(rule))
    }
}

/// The variable with its value, if that selects no OpenCL device.
pub fn hiding_selector() -> Option<String> {
    let value = variable(SELECTOR)?.to_string_lossy().into_owned();
    // A term with `!` discards devices, and so may leave ours.
    let may_select = |term: &str| ["opencl:", "*:", "!"].iter().any(|start| term.starts_with(start));
    (!value.to_lowercase().split(';').any(may_select)).then(|| format!("{SELECTOR}={value}"))
}
