//! Sub-devices, by OpenCL's own call and by that of `cl_ext_device_fission`.
//!
//! A command on a sub-device uses as many threads as that has compute units, and a kernel runs on those very cores.

use opencl_sys as cl;
use tandem_runtime::{Code, Error, Result, bail, ensure};

use super::device::Device;
use crate::ffi::{In, Out};
use crate::handle::{Handle, Object, Raw};
use crate::info::Info;

const EQUALLY: isize = cl::CL_DEVICE_PARTITION_EQUALLY;
const BY_COUNTS: isize = cl::CL_DEVICE_PARTITION_BY_COUNTS;

/// The extension's numbers for the ways to partition. Intel also allows the last with OpenCL's own call.
const EQUALLY_EXT: isize = 0x4050;
const BY_COUNTS_EXT: isize = 0x4051;
const BY_NAMES: isize = 0x4052;
const END_OF_NAMES: isize = -1;

/// The extension's queries.
const PARENT_DEVICE_EXT: u32 = 0x4054;
const PARTITION_TYPES_EXT: u32 = 0x4055;
const AFFINITY_DOMAINS_EXT: u32 = 0x4056;
const REFERENCE_COUNT_EXT: u32 = 0x4057;
const PARTITION_STYLE_EXT: u32 = 0x4058;

pub type ExtensionCall = Option<unsafe extern "C" fn(Raw, *const u64, u32, *mut Raw, *mut u32) -> i32>;

/// The compute units of each sub-device, and the properties without their terminator.
type Plan = (Vec<Vec<usize>>, Vec<isize>);

pub fn create(device: Handle<Device>, properties: In<isize>, room: u32, parts: Out<Raw>, count: Out<u32>) -> Result {
    split(device.get()?, [EQUALLY, BY_COUNTS], properties, room, parts, count)
}

pub fn create_ext(
    device: Handle<Device>,
    properties: In<isize>,
    room: u32,
    parts: Out<Raw>,
    count: Out<u32>,
) -> Result {
    split(device.get()?, [EQUALLY_EXT, BY_COUNTS_EXT], properties, room, parts, count).map_err(|error| {
        let code = match error.code {
            Code::DevicePartitionFailed => Code::DevicePartitionFailedExt,
            Code::InvalidDevicePartitionCount => Code::InvalidPartitionCountExt,
            code => code,
        };
        Error { code, ..error }
    })
}

fn split(
    device: &Object<Device>,
    [equally, by_counts]: [isize; 2],
    properties: In<isize>,
    room: u32,
    parts: Out<Raw>,
    count: Out<u32>,
) -> Result {
    ensure!(device.max_sub_devices() > 0, InvalidValue, "the device cannot be partitioned");
    let (shares, properties) = match properties.value() {
        Some(scheme) if scheme == equally => split_equally(&device.cores, properties.slice(2))?,
        Some(scheme) if scheme == by_counts => split_by_counts(&device.cores, properties.terminated(1))?,
        Some(BY_NAMES) => split_by_names(&device.cores, properties)?,
        _ => bail!(InvalidValue, "the device is partitioned equally, by counts or by names"),
    };
    ensure!(parts.is_null() || room as usize >= shares.len(), InvalidValue, "there are {} sub-devices", shares.len());
    count.set(shares.len() as u32);
    let part = |cores: Vec<_>| Device {
        platform: device.platform.clone(),
        kind: device.kind,
        driver: device.driver.clone(),
        cores: cores.into(),
        parent: Some(device.share()),
        partition: [&properties[..], &[0]].concat(),
    };
    parts.fill(room, shares.into_iter().map(|cores| Object::new(part(cores)).publish()));
    Ok(())
}

fn split_equally(cores: &[usize], properties: &[isize]) -> Result<Plan> {
    let size = properties[1];
    ensure!(size > 0, InvalidValue, "sub-devices of {size} compute units");
    ensure!(size as usize <= cores.len(), InvalidDevicePartitionCount, "the device has {} compute units", cores.len());
    ensure!(size as usize != cores.len(), DevicePartitionFailed, "one sub-device would have all compute units");
    Ok((cores.chunks_exact(size as usize).map(<[_]>::to_vec).collect(), properties.to_vec()))
}

fn split_by_counts(cores: &[usize], properties: &[isize]) -> Result<Plan> {
    let (sizes, mut rest) = (&properties[1..properties.len() - 1], cores);
    let shares = sizes.iter().map(|&size| Some(rest.split_off(..size as usize)?.to_vec())).collect::<Option<Vec<_>>>();
    let Some(shares) = shares.filter(|shares| !shares.is_empty()) else {
        bail!(InvalidDevicePartitionCount, "{} compute units cannot be split into {sizes:?}", cores.len());
    };
    Ok((shares, properties.to_vec()))
}

fn split_by_names(cores: &[usize], properties: In<isize>) -> Result<Plan> {
    let mut named = Vec::new();
    loop {
        let so_far = properties.slice(named.len() + 2);
        match so_far[named.len() + 1] {
            END_OF_NAMES if !named.is_empty() => return Ok((vec![named], so_far.to_vec())),
            name if cores.contains(&(name as usize)) && !named.contains(&(name as usize)) => named.push(name as usize),
            name => bail!(InvalidPartitionNameExt, "{name} is repeated, or is none of the compute units {cores:?}"),
        }
    }
}

pub fn info(device: &Object<Device>, name: u32) -> Option<Info> {
    let is_divisible = device.max_sub_devices() > 0;
    Some(match name {
        cl::CL_DEVICE_MAX_COMPUTE_UNITS => (device.cores.len() as u32).into(),
        cl::CL_DEVICE_PARENT_DEVICE | PARENT_DEVICE_EXT => {
            device.parent.as_ref().map_or(Raw::default(), |parent| parent.raw()).into()
        }
        cl::CL_DEVICE_PARTITION_MAX_SUB_DEVICES => (device.max_sub_devices() as u32).into(),
        cl::CL_DEVICE_PARTITION_PROPERTIES if is_divisible => Info::list([EQUALLY, BY_COUNTS, BY_NAMES]),
        PARTITION_TYPES_EXT if is_divisible => Info::list([EQUALLY_EXT, BY_COUNTS_EXT, BY_NAMES]),
        cl::CL_DEVICE_PARTITION_TYPE | PARTITION_STYLE_EXT if device.parent.is_some() => {
            Info::list(device.partition.iter().copied())
        }
        cl::CL_DEVICE_PARTITION_PROPERTIES | cl::CL_DEVICE_PARTITION_TYPE | PARTITION_STYLE_EXT => 0isize.into(),
        PARTITION_TYPES_EXT | AFFINITY_DOMAINS_EXT => Info::EMPTY,
        cl::CL_DEVICE_PARTITION_AFFINITY_DOMAIN => 0u64.into(),
        cl::CL_DEVICE_REFERENCE_COUNT | REFERENCE_COUNT_EXT => device.references().max(1).into(),
        _ => return None,
    })
}
