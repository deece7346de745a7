//! Kernel objects and their arguments.

use std::sync::Arc;

use opencl_sys as cl;
use tandem_ir::{Access, Param, ParamKind, Space};
use tandem_runtime::{self as runtime, Argument, Code, Result, bail, ensure, error};

use super::memory::Memory;
use super::program::Program;
use super::sampler::Sampler;
use crate::ffi::{Address, Out, Text};
use crate::handle::{Handle, Kind, Object, Raw, Ref};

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

    /// The handle that an argument's value holds; `None` if either is null.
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
        _ => Argument::Bytes(value.bytes(size).map_err(|error| error!(InvalidArgSize, "{error}"))?),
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
