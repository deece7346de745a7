//! Which devices programs see, and in what order. Most FPGA hosts take the first that they find.

use std::sync::LazyLock;

use tandem_runtime::log;
use tandem_shim::{DEVICES_VARIABLE, DeviceKind};

const ALL: [(&str, DeviceKind); 2] = [("cpu", DeviceKind::Cpu), ("fpga-emu", DeviceKind::FpgaEmulator)];

pub static OFFERED: LazyLock<Vec<DeviceKind>> = LazyLock::new(|| {
    let setting = std::env::var_os(DEVICES_VARIABLE).unwrap_or_default().to_string_lossy().to_lowercase();
    let mut kinds = Vec::new();
    for name in setting.split([',', ';', ' ']).filter(|name| !name.is_empty()) {
        match ALL.iter().find(|(known, _)| *known == name) {
            Some(&(_, kind)) => kinds.extend(Some(kind).filter(|kind| !kinds.contains(kind))),
            None => log::report(&format!("{DEVICES_VARIABLE}: ignoring `{name}`, which is neither cpu nor fpga-emu")),
        }
    }
    if kinds.is_empty() { ALL.map(|(_, kind)| kind).into() } else { kinds }
});
