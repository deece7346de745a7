//! Kernel objects.

use std::sync::Arc;

use std::sync::atomic::Ordering;

use opencl_sys as cl;
use tandem_ir::{Access, Param, ParamKind, Space};
use tandem_runtime::{self as runtime, Argument, Code, Result, bail, ensure};

use super::device::{self, Device};
use super::memory::Memory;
use super::program::Program;
use super::sampler::Sampler;
use crate::ffi::{Address, Out, Text};
use crate::handle::{Handle, Kind, Object, Raw, Ref};
use crate::info::Info;

pub struct Kernel {
    pub inner: runtime::Kernel,
    pub program: Ref<Program>,
}

impl Kind for Kernel {
    const NAME: &str = "kernel";
    const INVALID: Code = Code::InvalidKernel;

    fn context(&self) -> Option<&Arc<runtime::Context>> {
        Some(&self.program.context.inner)
    }
}

impl Kernel {
    fn new(program: &Object<Program>, name: &str) -> Result<Ref<Self>> {
        Ok(Object::new(Self { inner: runtime::Kernel::new(&program.inner, name)?, program: program.share() }))
    }

    /// Null names the only device, if there is just one.
    pub fn device(&self, device: Handle<Device>) -> Result<Ref<Device>> {
        match &self.program.devices[..] {
            [only] if device.is_null() => Ok(only.clone()),
            devices => device::one_among(device, devices, "kernel"),
        }
    }

    /// The handle that an argument's value holds; a null one if there is no value.
    fn handle<T: Kind>(&self, index: usize, size: usize, value: Address) -> Result<Option<Handle<T>>> {
        ensure!(
            size == size_of::<Raw>(),
            InvalidArgSize,
            "{} takes a {}, not {size} bytes",
            self.inner.describe(index),
            T::NAME
        );
        Ok(value.cast::<Handle<T>>().value().filter(|handle| !handle.is_null()))
    }

    fn set_memory(&self, index: usize, param: &Param, memory: &Memory) -> Result {
        let name = || self.inner.describe(index);
        ensure!(
            memory.context.is(&self.program.context),
            InvalidMemObject,
            "the value of {} is of another context",
            name()
        );
        if let ParamKind::Pipe { access, .. } = param.kind {
            let for_host = param.hints.iter().any(|hint| hint.name == "intel_host_accessible");
            let host_end = if access == Access::ReadOnly { tandem_pipes::End::Write } else { tandem_pipes::End::Read };
            let fits = !for_host || memory.host_end() == Some(host_end);
            ensure!(fits, InvalidArgValue, "{} takes a pipe whose other end the host has", name());
        }
        if let ParamKind::Image { kind, access } = param.kind {
            let image = memory.image()?;
            ensure!(image.suits(kind), InvalidArgValue, "{} takes another kind of image", name());
            let forbidden = match access {
                Access::ReadOnly => cl::CL_MEM_WRITE_ONLY,
                Access::WriteOnly => cl::CL_MEM_READ_ONLY,
                Access::ReadWrite => cl::CL_MEM_WRITE_ONLY | cl::CL_MEM_READ_ONLY,
            };
            ensure!(
                memory.flags & forbidden == 0,
                InvalidArgValue,
                "the flags of the image forbid the access of {}",
                name()
            );
            return self.inner.set(index, Argument::Memory(&image.descriptor));
        }
        ensure!(memory.image().is_err(), InvalidMemObject, "{} does not take an image", name());
        let read_only = memory.flags & cl::CL_MEM_READ_ONLY != 0 && memory.inner.pipe().is_none();
        self.inner
            .set(index, if read_only { Argument::ReadOnly(&memory.inner) } else { Argument::Memory(&memory.inner) })
    }
}

pub fn create(program: Handle<Program>, name: Text) -> Result<Raw> {
    Ok(Kernel::new(program.get()?, &name.required("kernel's name")?)?.publish())
}

pub fn create_all(program: Handle<Program>, room: u32, kernels: Out<Raw>, count: Out<u32>) -> Result {
    let program = program.get()?;
    let all: Vec<_> = program.kernel_names()?.iter().filter_map(|name| Kernel::new(program, name).ok()).collect();
    ensure!(kernels.is_null() || room as usize >= all.len(), InvalidValue, "the program has {} kernels", all.len());
    count.set(all.len() as u32);
    kernels.fill(room, all.into_iter().map(Object::publish));
    Ok(())
}

pub fn clone(kernel: Handle<Kernel>) -> Result<Raw> {
    let kernel = kernel.get()?;
    Object::create(Kernel { inner: kernel.inner.clone(), program: kernel.program.clone() })
}

pub fn set_arg(kernel: Handle<Kernel>, index: u32, size: usize, value: Address) -> Result {
    let (kernel, index) = (kernel.get()?, index as usize);
    let param = kernel.inner.param(index)?;
    let argument = match param.kind {
        ParamKind::Pointer(Space::Local) if value.is_null() => Argument::Local(size as u64),
        ParamKind::Pointer(Space::Global | Space::Constant | Space::Generic)
        | ParamKind::Pipe { .. }
        | ParamKind::Image { .. } => match kernel.handle::<Memory>(index, size, value)? {
            Some(memory) => return kernel.set_memory(index, param, memory.get()?),
            None => Argument::Address(0, None),
        },
        ParamKind::Sampler => {
            let Some(sampler) = kernel.handle::<Sampler>(index, size, value)? else {
                bail!(InvalidSampler, "{} takes a sampler", kernel.inner.describe(index));
            };
            return kernel.inner.set(index, Argument::Bytes(&sampler.get()?.bits().to_ne_bytes()));
        }
        _ if value.is_null() => bail!(InvalidArgValue, "{} needs a value", kernel.inner.describe(index)),
        _ => Argument::Bytes(value.bytes(size)?),
    };
    kernel.inner.set(index, argument)
}

pub fn set_pointer_arg(kernel: Handle<Kernel>, index: u32, address: Address) -> Result {
    let kernel = kernel.get()?;
    let memory = kernel.program.context.inner.find(address.get());
    kernel.inner.set(index as usize, Argument::Address(address.get(), memory.as_ref()))
}

/// Kernels reach all memory anyway, so the settings only need checking.
pub fn set_exec_info(kernel: Handle<Kernel>, name: u32, size: usize, value: Address) -> Result {
    kernel.get()?;
    let fits = match name {
        cl::CL_KERNEL_EXEC_INFO_SVM_PTRS | cl::CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => {
            size.is_multiple_of(size_of::<Raw>())
        }
        cl::CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM
        | cl::CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL..=cl::CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => {
            size == 4
        }
        _ => bail!(InvalidValue, "a kernel has no setting {name:#x}"),
    };
    ensure!(fits && (size == 0 || !value.is_null()), InvalidValue, "the value does not suit the setting {name:#x}");
    Ok(())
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
    let driver = &kernel.device(device)?.driver;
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
    let driver = &kernel.device(device)?.driver;
    ensure!(driver.description().has("cl_khr_subgroups"), InvalidOperation, "the device has no sub-groups");
    let (limit, declaration) = (kernel.inner.max_group_size(driver)? as usize, kernel.inner.declaration());
    let size = declaration.full_sub_group() as usize;
    let product = |most: usize| {
        let count = input_size / size_of::<usize>();
        let fits = !input.is_null() && input_size.is_multiple_of(size_of::<usize>()) && (1..=most).contains(&count);
        ensure!(fits, InvalidValue, "the input of the query must be 1 to {most} sizes");
        Ok(input.cast::<usize>().slice(count).iter().fold(1usize, |product, &size| product.saturating_mul(size)))
    };
    let info: Info = match name {
        cl::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => product(3).map(|_| size)?.into(),
        cl::CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => product(3)?.div_ceil(size).into(),
        cl::CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let items = product(1)?.saturating_mul(size);
            let local = declaration.required_group_size.map_or([items, 1, 1], |local| local.map(|size| size as usize));
            let possible = items <= limit && local.iter().product::<usize>().next_multiple_of(size) == items;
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

pub fn arg_info(kernel: Handle<Kernel>, index: u32, name: u32) -> Result<Info> {
    let kernel = kernel.get()?;
    let param = kernel.inner.param(index as usize)?;
    let is_hidden = kernel.program.hides_arguments.load(Ordering::Relaxed);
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
