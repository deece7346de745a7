//! The names under which Tandem registers. Intel's tools and most FPGA hosts look for a platform by its exact name.

use std::path::Path;

use tandem_runtime::settings;
use tandem_shim::DeviceKind;

pub struct Identity {
    platform: &'static str,
    /// What the platform's version says before Tandem's own. Scripts cut the SDK's version from it.
    pub sdk: &'static str,
    pub vendor: &'static str,
    pub emulator_name: &'static str,
    /// DPC++ hides a device unless its vendor id is Intel's and its driver version starts with a year.
    pub driver_prefix: &'static str,
    /// By [`DeviceKind`].
    pub vendor_ids: [u32; 2],
}

const INTEL: Identity = Identity {
    platform: "Intel(R) OpenCL",
    sdk: "",
    vendor: "Intel(R) Corporation",
    emulator_name: "Intel(R) FPGA Emulation Device",
    driver_prefix: "2024.2.0 ",
    vendor_ids: [0x8086, 0x1172],
};

const SDK: &str = "Intel(R) FPGA SDK for OpenCL(TM), Version 20.3, as emulated by ";

/// Indices into [`IDENTITIES`].
pub const OWN: usize = 0;
const INTEL_CPU: usize = 1;
const INTEL_EMULATOR: usize = 2;
const INTEL_BOARD: usize = 3;

pub static IDENTITIES: [Identity; 4] = [
    Identity {
        platform: "Tandem",
        sdk: "",
        vendor: "The Tandem project",
        emulator_name: "Tandem FPGA Emulator",
        driver_prefix: "",
        vendor_ids: [0; 2],
    },
    INTEL,
    Identity { platform: "Intel(R) FPGA Emulation Platform for OpenCL(TM)", sdk: SDK, ..INTEL },
    Identity { platform: "Intel(R) FPGA SDK for OpenCL(TM)", sdk: SDK, ..INTEL },
];

impl Identity {
    /// The user may rename the platform that has the emulator.
    pub fn platform_name(&self) -> String {
        let chosen = settings::PLATFORM_NAME.read().filter(|_| self.platform != INTEL.platform);
        chosen.unwrap_or_else(|| self.platform.to_owned())
    }
}

/// One way in which a loader can reach us.
pub struct Door {
    /// How the path of the library ends; empty for any.
    path: &'static str,
    /// `None` for the core itself, which brings both.
    pub kind: Option<DeviceKind>,
    pub identity: usize,
}

/// The first that fits a library is its door.
pub static DOORS: [Door; 6] = [
    Door { path: "board/libintelocl_emu.so", kind: Some(DeviceKind::FpgaEmulator), identity: INTEL_BOARD },
    Door { path: "libintelocl_emu.so", kind: Some(DeviceKind::FpgaEmulator), identity: INTEL_EMULATOR },
    Door { path: "libintelocl.so", kind: Some(DeviceKind::Cpu), identity: INTEL_CPU },
    Door { path: "", kind: Some(DeviceKind::FpgaEmulator), identity: OWN },
    Door { path: "", kind: Some(DeviceKind::Cpu), identity: OWN },
    Door { path: "", kind: None, identity: OWN },
];

pub const INTEL_CPU_DOOR: usize = 2;

pub fn door(kind: Option<DeviceKind>, library: &Path) -> Option<usize> {
    DOORS.iter().position(|door| door.kind == kind && library.ends_with(door.path))
}
