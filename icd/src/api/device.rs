//! Devices and sub-devices.

use std::sync::Arc;

use opencl_sys as cl;
use tandem_runtime::description::Description;
use tandem_runtime::parallel::Units;
use tandem_runtime::{Code, Result, ensure, os};
use tandem_shim::DeviceKind;

use super::platform::Platform;
use crate::ffi::Out;
use crate::handle::{self, Handle, Kind, Object, Ref};

pub type Driver = Arc<dyn tandem_runtime::device::Device>;

pub struct Device {
    pub platform: Ref<Platform>,
    pub kind: DeviceKind,
    /// Shared with sub-devices, which therefore share builds too.
    pub driver: Driver,
    /// The names of its compute units.
    pub cores: Units,
    pub parent: Option<Ref<Device>>,
    /// The properties that made this sub-device.
    pub partition: Vec<isize>,
}

impl Kind for Device {
    const NAME: &str = "device";
    const INVALID: Code = Code::InvalidDevice;
    const SURVIVES_FORK: bool = true;
}

impl Device {
    pub fn root(platform: &Object<Platform>, kind: DeviceKind, driver: Driver) -> Ref<Self> {
        let cores = (0..os::host().cores).collect();
        Object::new(Self { platform: platform.share(), kind, driver, cores, parent: None, partition: Vec::new() })
    }

    pub fn description(&self) -> &'static Description {
        self.driver.description()
    }

    pub fn device_type(&self) -> u64 {
        match self.kind {
            DeviceKind::Cpu => cl::CL_DEVICE_TYPE_CPU,
            DeviceKind::FpgaEmulator => cl::CL_DEVICE_TYPE_ACCELERATOR,
        }
    }

    pub fn max_sub_devices(&self) -> usize {
        if self.kind == DeviceKind::Cpu && self.cores.len() > 1 { self.cores.len() } else { 0 }
    }
}

impl Object<Device> {
    /// Whether this device, or one that it is part of, is among `devices`.
    pub fn is_within(&self, devices: &[Ref<Device>]) -> bool {
        devices.iter().any(|device| device.is(self))
            || self.parent.as_ref().is_some_and(|parent| parent.is_within(devices))
    }
}

/// Resolves handles, each of which must be within `allowed`.
pub fn among(handles: &[Handle<Device>], allowed: &[Ref<Device>], owner: &str) -> Result<Vec<Ref<Device>>> {
    handles.iter().map(|&handle| one_among(handle, allowed, owner)).collect()
}

pub fn one_among(handle: Handle<Device>, allowed: &[Ref<Device>], owner: &str) -> Result<Ref<Device>> {
    let device = handle.get()?;
    ensure!(device.is_within(allowed), InvalidDevice, "the device is not one of the {owner}'s");
    Ok(device.share())
}

pub fn retain(device: Handle<Device>) -> Result {
    if device.get()?.parent.is_some() { handle::retain(device) } else { Ok(()) }
}

pub fn release(device: Handle<Device>) -> Result {
    if device.get()?.parent.is_some() { handle::release(device) } else { Ok(()) }
}

pub fn timers(device: Handle<Device>, device_time: Out<u64>, host_time: Out<u64>) -> Result {
    device.get()?;
    ensure!(!device_time.is_null() && !host_time.is_null(), InvalidValue, "there is no room for the time");
    let now = os::now();
    device_time.set(now);
    host_time.set(now);
    Ok(())
}

pub fn host_timer(device: Handle<Device>, time: Out<u64>) -> Result {
    timers(device, time, time)
}
