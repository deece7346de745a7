//! Queries about kernels.

use std::sync::atomic::Ordering::Relaxed;

use opencl_sys as cl;
use tandem_ir::{Access, Param, ParamKind, Space};
use tandem_runtime::{Result, ensure};

use super::device::{self, Device};
use super::kernel::Kernel;
use crate::ffi::{Address, Out};
use crate::handle::{Handle, Ref};
use crate::info::Info;

/// Null names the only device, if there is just one.
fn device_of(kernel: &Kernel, device: Handle<Device>) -> Result<Ref<Device>> {
    match &kernel.program.devices[..] {
        [only] if device.is_null() => Ok(only.clone()),
        devices => device::one_among(device, devices, "kernel"),
    }
}

pub fn info(kernel: Handle<Kernel>, name: u32) -> Result<Info> {
    let kernel = kernel.get()?;
    let declaration = kernel.inner.declaration();
    Ok(match name {
        cl::CL_KERNEL_FUNCTION_NAME => declaration.name.as_str().into(),
        cl::CL_KERNEL_NUM_ARGS => (declaration.params.len() as u32).into(),
        cl::CL_KERNEL_ATTRIBUTES => declaration.attributes.as_str().into(),
        cl::CL_KERNEL_REFERENCE_COUNT => kernel.references().into(),
        cl::CL_KERNEL_CONTEXT => kernel.program.context.raw().into(),
        cl::CL_KERNEL_PROGRAM => kernel.program.raw().into(),
        _ => return Info::unknown(name),
    })
}

pub fn group_info(kernel: Handle<Kernel>, device: Handle<Device>, name: u32) -> Result<Info> {
    let kernel = kernel.get()?;
    let driver = &device_of(kernel, device)?.driver;
    Ok(match name {
        cl::CL_KERNEL_WORK_GROUP_SIZE => (kernel.inner.max_group_size(driver)? as usize).into(),
        cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
            Info::list(kernel.inner.declaration().required_group_size.unwrap_or_default().map(|size| size as usize))
        }
        cl::CL_KERNEL_LOCAL_MEM_SIZE => kernel.inner.local_bytes(driver)?.into(),
        cl::CL_KERNEL_PRIVATE_MEM_SIZE => kernel.inner.private_bytes(driver)?.into(),
        cl::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => super::device_info::group_size_multiple().into(),
        _ => return Info::unknown(name),
    })
}

/// Sub-groups are runs of work-items in the order of their linear local ids.
pub fn sub_group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: u32,
    input_size: usize,
    input: Address,
    room: usize,
    value: Address,
    size_ret: Out<usize>,
) -> Result {
    let kernel = kernel.get()?;
    let driver = &device_of(kernel, device)?.driver;
    ensure!(driver.description().has("cl_khr_subgroups"), InvalidOperation, "the device has no sub-groups");
    let (limit, declaration) = (kernel.inner.max_group_size(driver)? as usize, kernel.inner.declaration());
    let size = declaration.full_sub_group() as usize;
    let product = |most: usize| {
        let count = input_size / size_of::<usize>();
        let fits = !input.is_null() && input_size.is_multiple_of(size_of::<usize>()) && (1..=most).contains(&count);
        ensure!(fits, InvalidValue, "the input of the query must be 1 to {most} sizes");
        Ok(volume(input.cast().slice(count)))
    };
    let info: Info = match name {
        cl::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => product(3).map(|_| size)?.into(),
        cl::CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => product(3)?.div_ceil(size).into(),
        cl::CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let items = product(1)?.saturating_mul(size);
            let local = declaration.required_group_size.map_or([items, 1, 1], |local| local.map(|size| size as usize));
            let possible = items <= limit && volume(&local).checked_next_multiple_of(size) == Some(items);
            let dimensions = if value.is_null() { 3 } else { (room / size_of::<usize>()).clamp(1, 3) };
            Info::list(local.map(|size| if possible { size } else { 0 }).into_iter().take(dimensions))
        }
        cl::CL_KERNEL_MAX_NUM_SUB_GROUPS => limit.div_ceil(size).into(),
        cl::CL_KERNEL_COMPILE_NUM_SUB_GROUPS => 0usize.into(),
        cl::CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => (declaration.sub_group_size.unwrap_or(0) as usize).into(),
        _ => Info::unknown(name)?,
    };
    info.deliver(room, value, size_ret)
}

fn volume(sizes: &[usize]) -> usize {
    sizes.iter().copied().fold(1, usize::saturating_mul)
}

pub fn arg_info(kernel: Handle<Kernel>, index: u32, name: u32) -> Result<Info> {
    let kernel = kernel.get()?;
    let param = kernel.inner.param(index as usize)?;
    let is_hidden = kernel.program.hides_arguments.load(Relaxed);
    ensure!(!is_hidden, KernelArgInfoNotAvailable, "the program was built without `-cl-kernel-arg-info`");
    Ok(match name {
        cl::CL_KERNEL_ARG_NAME => param.name.as_str().into(),
        cl::CL_KERNEL_ARG_TYPE_NAME => param.type_name.as_str().into(),
        cl::CL_KERNEL_ARG_ADDRESS_QUALIFIER => match param.kind {
            ParamKind::Pointer(Space::Local) => cl::CL_KERNEL_ARG_ADDRESS_LOCAL,
            ParamKind::Pointer(Space::Constant) => cl::CL_KERNEL_ARG_ADDRESS_CONSTANT,
            ParamKind::Pointer(_) | ParamKind::Image { .. } => cl::CL_KERNEL_ARG_ADDRESS_GLOBAL,
            _ => cl::CL_KERNEL_ARG_ADDRESS_PRIVATE,
        }
        .into(),
        cl::CL_KERNEL_ARG_ACCESS_QUALIFIER => match param.kind {
            ParamKind::Pipe { access, .. } | ParamKind::Image { access, .. } => match access {
                Access::ReadOnly => cl::CL_KERNEL_ARG_ACCESS_READ_ONLY,
                Access::WriteOnly => cl::CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
                Access::ReadWrite => cl::CL_KERNEL_ARG_ACCESS_READ_WRITE,
            },
            _ => cl::CL_KERNEL_ARG_ACCESS_NONE,
        }
        .into(),
        cl::CL_KERNEL_ARG_TYPE_QUALIFIER => u64::from(type_qualifiers(param)).into(),
        _ => return Info::unknown(name),
    })
}

fn type_qualifiers(param: &Param) -> u32 {
    let flag = |set: bool, flag: u32| if set { flag } else { 0 };
    match param.kind {
        ParamKind::Pointer(space) => {
            flag(param.is_const || space == Space::Constant, cl::CL_KERNEL_ARG_TYPE_CONST)
                | flag(param.is_volatile, cl::CL_KERNEL_ARG_TYPE_VOLATILE)
                | flag(param.is_restrict, cl::CL_KERNEL_ARG_TYPE_RESTRICT)
        }
        ParamKind::Pipe { .. } => cl::CL_KERNEL_ARG_TYPE_PIPE,
        _ => cl::CL_KERNEL_ARG_TYPE_NONE,
    }
}
