//! Devices and sub-devices.

use std::sync::Arc;

use opencl_sys as cl;
use tandem_runtime::description::Description;
use tandem_runtime::{Code, Result, bail, ensure, os};
use tandem_shim::DeviceKind;

use super::platform::Platform;
use crate::ffi::{In, Out};
use crate::handle::{self, Handle, Kind, Object, Raw, Ref};

pub type Driver = Arc<dyn tandem_runtime::device::Device>;

pub struct Device {
    pub platform: Ref<Platform>,
    pub kind: DeviceKind,
    /// Shared with sub-devices, which therefore share builds too.
    pub driver: Driver,
    pub cores: usize,
    pub parent: Option<Ref<Device>>,
    /// The properties that made this sub-device.
    pub partition: Vec<isize>,
}

impl Kind for Device {
    const NAME: &str = "device";
    const INVALID: Code = Code::InvalidDevice;
}

impl Device {
    pub fn root(platform: &Object<Platform>, kind: DeviceKind, driver: Driver) -> Ref<Self> {
        let cores = os::host().cores;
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
        if self.kind == DeviceKind::Cpu && self.cores > 1 { self.cores } else { 0 }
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

pub fn partition(device: Handle<Device>, properties: In<isize>, room: u32, parts: Out<Raw>, count: Out<u32>) -> Result {
    let device = device.get()?;
    ensure!(device.max_sub_devices() > 0, InvalidValue, "the device cannot be partitioned");
    let cores = device.cores as isize;
    let (sizes, partition) = match properties.value() {
        Some(scheme @ cl::CL_DEVICE_PARTITION_EQUALLY) => {
            let size = properties.slice(2)[1];
            ensure!(size > 0, InvalidValue, "sub-devices of {size} compute units");
            ensure!(size < cores, DevicePartitionFailed, "the device has only {cores} compute units");
            (vec![size; (cores / size) as usize], vec![scheme, size, 0])
        }
        Some(cl::CL_DEVICE_PARTITION_BY_COUNTS) => {
            let list = properties.terminated(1);
            let sizes = &list[1..list.len() - 1];
            let fits = sizes.iter().all(|size| (1..=cores).contains(size)) && (1..=cores).contains(&sizes.iter().sum());
            ensure!(fits, InvalidDevicePartitionCount, "{cores} compute units cannot be split into {sizes:?}");
            (sizes.to_vec(), [list, &[0]].concat())
        }
        _ => bail!(InvalidValue, "the device is partitioned equally or by counts"),
    };
    ensure!(parts.is_null() || room as usize >= sizes.len(), InvalidValue, "there are {} sub-devices", sizes.len());
    count.set(sizes.len() as u32);
    let part = |cores| Device {
        platform: device.platform.clone(),
        kind: device.kind,
        driver: device.driver.clone(),
        cores: cores as usize,
        parent: Some(device.share()),
        partition: partition.clone(),
    };
    parts.fill(room, sizes.into_iter().map(|cores| Object::new(part(cores)).publish()));
    Ok(())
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
