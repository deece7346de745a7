//! Platforms.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};

use opencl_sys as cl;
use tandem_cpu::CpuDevice;
use tandem_fpga_emu::Board;
use tandem_runtime::description::CPU;
use tandem_runtime::{Code, Result, ensure, settings};
use tandem_shim::DeviceKind;

use super::device::Device;
use crate::ffi::{self, Out, Text};
use crate::handle::{Handle, Kind, Object, Raw, Ref};
use crate::identity::{IDENTITIES, Identity};
use crate::info::{Info, version};
use crate::registration;

pub const RELEASE: &str = concat!("Tandem ", env!("CARGO_PKG_VERSION"));

/// Which devices programs see, and in what order. Most FPGA hosts take the first that they find.
pub static OFFERED: LazyLock<Vec<DeviceKind>> = LazyLock::new(|| {
    settings::check();
    let kind = |kind: &settings::DeviceKind| match kind {
        settings::DeviceKind::Cpu => DeviceKind::Cpu,
        settings::DeviceKind::FpgaEmulator => DeviceKind::FpgaEmulator,
    };
    settings::DEVICES.get().into_iter().flatten().map(kind).collect()
});

/// One for each identity. Only those that a loader asks for are ever seen.
pub static PLATFORMS: LazyLock<Vec<Ref<Platform>>> = LazyLock::new(|| {
    let new = |identity| Platform {
        identity,
        owner: OnceLock::new(),
        registered: Default::default(),
        devices: OnceLock::new(),
    };
    IDENTITIES.iter().map(new).map(Object::new).collect()
});

pub struct Platform {
    pub identity: &'static Identity,
    /// The door through which loaders get it.
    owner: OnceLock<usize>,
    /// By [`DeviceKind`].
    registered: [AtomicBool; 2],
    devices: OnceLock<Vec<Ref<Device>>>,
}

impl Kind for Platform {
    const NAME: &str = "platform";
    const INVALID: Code = Code::InvalidPlatform;
    const SURVIVES_FORK: bool = true;
}

impl Object<Platform> {
    /// Adds one kind of device, or both, and gives the door that owns the platform.
    pub fn register(&self, door: usize, kind: Option<DeviceKind>) -> usize {
        let kinds = kind.map_or(0..2, |kind| kind as usize..kind as usize + 1);
        self.registered[kinds].iter().for_each(|registered| registered.store(true, Relaxed));
        *self.owner.get_or_init(|| door)
    }

    /// The order does not depend on which shim came first.
    pub fn devices(&self, types: u64) -> Result<Vec<Ref<Device>>> {
        ensure!(
            types == cl::CL_DEVICE_TYPE_ALL || (1..32).contains(&types),
            InvalidDeviceType,
            "{types:#x} is no device type"
        );
        let all = self.devices.get_or_init(|| {
            let boards = Board::all().map(|board| Device::root(self, DeviceKind::FpgaEmulator, Arc::new(board)));
            std::iter::once(Device::root(self, DeviceKind::Cpu, Arc::new(CpuDevice::default()))).chain(boards).collect()
        });
        let offered = OFFERED.iter().flat_map(|&kind| all.iter().filter(move |device| device.kind == kind));
        let present = offered.filter(|device| self.registered[device.kind as usize].load(Relaxed)).enumerate();
        let wanted = |index, device: &Device| {
            types & device.device_type() != 0 || index == 0 && types & cl::CL_DEVICE_TYPE_DEFAULT != 0
        };
        let devices: Vec<_> =
            present.filter(|(index, device)| wanted(*index, device)).map(|(_, device)| device.clone()).collect();
        ensure!(!devices.is_empty(), DeviceNotFound, "the platform has no device of type {types:#x}");
        Ok(devices)
    }
}

/// Null means the first that is registered.
pub fn resolve(platform: Handle<Platform>) -> Result<Ref<Platform>> {
    Ok(platform.optional()?.map_or_else(default, Object::share))
}

pub fn default() -> Ref<Platform> {
    PLATFORMS.iter().find(|platform| platform.owner.get().is_some()).unwrap_or(&PLATFORMS[0]).clone()
}

/// Nothing here may depend on the devices: loaders ask before the second shim arrives.
pub fn info(platform: Handle<Platform>, name: u32) -> Result<Info> {
    let identity = resolve(platform)?.identity;
    let common = || extensions(CPU.capabilities()).filter(|name| tandem_runtime::description::FPGA_EMULATOR.has(name));
    Ok(match name {
        cl::CL_PLATFORM_PROFILE => "FULL_PROFILE".into(),
        cl::CL_PLATFORM_VERSION => format!("OpenCL 3.0 {}{RELEASE}", identity.sdk).into(),
        cl::CL_PLATFORM_NUMERIC_VERSION => version(3, 0).into(),
        cl::CL_PLATFORM_NAME => identity.platform_name().into(),
        cl::CL_PLATFORM_VENDOR => identity.vendor.into(),
        cl::CL_PLATFORM_EXTENSIONS => Vec::from_iter(common()).join(" ").into(),
        cl::CL_PLATFORM_EXTENSIONS_WITH_VERSION => Info::versioned(common().map(|name| (name, version(1, 0)))),
        cl::CL_PLATFORM_HOST_TIMER_RESOLUTION => 1u64.into(),
        cl::CL_PLATFORM_ICD_SUFFIX_KHR => "TANDEM".into(),
        _ => return Info::unknown(name),
    })
}

pub fn extensions(capabilities: impl Iterator<Item = &'static str>) -> impl Iterator<Item = &'static str> {
    capabilities.filter(|name| name.starts_with("cl_"))
}

pub fn device_ids(platform: Handle<Platform>, types: u64, room: u32, devices: Out<Raw>, count: Out<u32>) -> Result {
    let platform = resolve(platform)?;
    ffi::check_room(room, devices, count)?;
    count.set(0);
    let found = platform.devices(types)?;
    devices.fill(room, found.iter().map(|device| device.raw()));
    count.set(found.len() as u32);
    Ok(())
}

pub fn unload_compiler(platform: Handle<Platform>) -> Result {
    platform.get().map(drop)
}

pub fn extension_function(platform: Handle<Platform>, name: Text) -> Result<Raw> {
    Ok(registration::lookup(platform.get()?.owner.get().copied(), name))
}

pub fn any_extension_function(name: Text) -> Result<Raw> {
    Ok(registration::lookup(default().owner.get().copied(), name))
}
