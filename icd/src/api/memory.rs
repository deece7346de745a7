//! Memory objects, and the creation of buffers.

use std::sync::Arc;

use opencl_sys as cl;
use parking_lot::Mutex;
use tandem_runtime::description::BUFFER_ALIGNMENT;
use tandem_runtime::{self as runtime, Code, Result, ensure, error};

use super::context::{self, Context, Notify};
use super::image::Image;
use super::pipe::Windows;
use crate::ffi::{self, Address, In};
use crate::handle::{Handle, Kind, Object, Raw, Ref};
use crate::info::Info;

pub const KERNEL_ACCESS: u64 = cl::CL_MEM_READ_WRITE | cl::CL_MEM_WRITE_ONLY | cl::CL_MEM_READ_ONLY;
pub const HOST_ACCESS: u64 = cl::CL_MEM_HOST_WRITE_ONLY | cl::CL_MEM_HOST_READ_ONLY | cl::CL_MEM_HOST_NO_ACCESS;
const ORIGIN: u64 = cl::CL_MEM_USE_HOST_PTR | cl::CL_MEM_ALLOC_HOST_PTR | cl::CL_MEM_COPY_HOST_PTR;
/// Intel's flags for the memory bank of a board, and `CL_MEM_HETEROGENEOUS_INTELFPGA`.
const BANK: u64 = 0xf << 16;

/// Intel's properties for the same, which have no effect either.
pub const PLACEMENT: [u64; 2] = [cl::CL_MEM_CHANNEL_INTEL as u64, cl::CL_MEM_ALLOC_BUFFER_LOCATION_INTEL];

pub struct Memory {
    pub inner: Arc<runtime::Memory>,
    pub context: Ref<Context>,
    pub shape: Shape,
    pub flags: u64,
    properties: Vec<u64>,
    /// The addresses that are mapped, once for each time.
    pub mappings: Mutex<Vec<usize>>,
}

pub enum Shape {
    Buffer,
    SubBuffer(Ref<Memory>),
    Pipe(Mutex<Windows>),
    Image(Image),
}

impl Kind for Memory {
    const NAME: &str = "memory object";
    const INVALID: Code = Code::InvalidMemObject;

    fn context(&self) -> Option<&Arc<runtime::Context>> {
        Some(&self.context.inner)
    }
}

impl Memory {
    pub fn create(
        context: &Object<Context>,
        inner: Arc<runtime::Memory>,
        shape: Shape,
        flags: u64,
        properties: &[u64],
    ) -> Result<Raw> {
        let (context, properties) = (context.share(), properties.to_vec());
        let flags = if flags == 0 { cl::CL_MEM_READ_WRITE } else { flags };
        Object::create(Self { inner, context, shape, flags, properties, mappings: Mutex::default() })
    }

    pub fn is_buffer(&self) -> bool {
        matches!(self.shape, Shape::Buffer | Shape::SubBuffer(_))
    }

    pub fn check_host_reads(&self) -> Result {
        self.check_host_access(cl::CL_MEM_HOST_WRITE_ONLY, "read")
    }

    pub fn check_host_writes(&self) -> Result {
        self.check_host_access(cl::CL_MEM_HOST_READ_ONLY, "write")
    }

    fn check_host_access(&self, forbidden_by: u64, action: &str) -> Result {
        let is_allowed = self.flags & (forbidden_by | cl::CL_MEM_HOST_NO_ACCESS) == 0;
        ensure!(is_allowed, InvalidOperation, "the flags of the memory object forbid the host to {action} it");
        Ok(())
    }

    /// The flags of an object that shares this one's bytes.
    pub fn derive_flags(&self, flags: u64) -> Result<u64> {
        check_flags(flags)?;
        ensure!(
            flags & ORIGIN == 0,
            InvalidValue,
            "the flags {flags:#x} name host memory, which comes from the parent"
        );
        let inherit = |group: u64| if flags & group == 0 { self.flags & group } else { flags & group };
        let (kernel, host) = (inherit(KERNEL_ACCESS), inherit(HOST_ACCESS));
        let kernel_fits = self.flags & (cl::CL_MEM_WRITE_ONLY | cl::CL_MEM_READ_ONLY) & !kernel == 0;
        let host_fits = self.flags & HOST_ACCESS & !host == 0 || host == cl::CL_MEM_HOST_NO_ACCESS;
        ensure!(
            kernel_fits && host_fits,
            InvalidValue,
            "the flags {flags:#x} allow more than the parent's {:#x}",
            self.flags
        );
        Ok(kernel | host | self.flags & ORIGIN | inherit(BANK))
    }
}

pub fn check_flags(flags: u64) -> Result {
    let known = flags & !(KERNEL_ACCESS | HOST_ACCESS | ORIGIN | BANK) == 0;
    let single = [KERNEL_ACCESS, HOST_ACCESS].iter().all(|group| (flags & group).count_ones() <= 1);
    let origin = flags & cl::CL_MEM_USE_HOST_PTR == 0 || flags & ORIGIN == cl::CL_MEM_USE_HOST_PTR;
    ensure!(
        known && single && origin,
        InvalidValue,
        "the memory flags {flags:#x} are unknown or contradict each other"
    );
    Ok(())
}

pub fn check_host_pointer(flags: u64, host: Address) -> Result {
    let wanted = flags & (cl::CL_MEM_USE_HOST_PTR | cl::CL_MEM_COPY_HOST_PTR) != 0;
    ensure!(
        wanted != host.is_null(),
        InvalidHostPtr,
        "a host pointer goes with USE_HOST_PTR or COPY_HOST_PTR, and only with those"
    );
    Ok(())
}

pub fn create_buffer(context: Handle<Context>, flags: u64, size: usize, host: Address) -> Result<Raw> {
    create_buffer_with_properties(context, In::NULL, flags, size, host)
}

pub fn create_buffer_with_properties(
    context: Handle<Context>,
    properties: In<u64>,
    flags: u64,
    size: usize,
    host: Address,
) -> Result<Raw> {
    let (context, properties) = (context.get()?, properties.terminated(2));
    for (name, _) in ffi::properties(properties, Code::InvalidProperty)? {
        ensure!(PLACEMENT.contains(&name), InvalidProperty, "property {name:#x} is not supported");
    }
    check_flags(flags)?;
    runtime::Memory::check_size(size)?;
    check_host_pointer(flags, host)?;
    let inner = if flags & cl::CL_MEM_USE_HOST_PTR != 0 {
        // A buffer must fit in shared memory that it uses, but does not keep that from being freed.
        super::svm::span(context, host, size).map_err(|error| error!(InvalidBufferSize, "{error}"))?;
        runtime::Memory::borrow(host.span(0, size)?)
    } else {
        runtime::Memory::allocate(size, BUFFER_ALIGNMENT)?
    };
    if flags & cl::CL_MEM_COPY_HOST_PTR != 0 {
        inner.whole().copy_from(&host.span(0, size)?);
    }
    Memory::create(context, inner, Shape::Buffer, flags, properties)
}

pub fn create_sub_buffer(parent: Handle<Memory>, flags: u64, kind: u32, region: Address) -> Result<Raw> {
    let parent = parent.get()?;
    ensure!(matches!(parent.shape, Shape::Buffer), InvalidMemObject, "only a whole buffer has sub-buffers");
    let flags = parent.derive_flags(flags)?;
    ensure!(kind == cl::CL_BUFFER_CREATE_TYPE_REGION, InvalidValue, "{kind:#x} is no kind of sub-buffer");
    let [origin, size] = region.cast::<usize>().array("region")?;
    ensure!(size > 0, InvalidBufferSize, "the region is empty");
    let bytes = parent.inner.span(origin, size)?;
    ensure!(
        origin % BUFFER_ALIGNMENT == 0,
        MisalignedSubBufferOffset,
        "{origin} is not a multiple of {BUFFER_ALIGNMENT}"
    );
    Memory::create(&parent.context, runtime::Memory::borrow(bytes), Shape::SubBuffer(parent.share()), flags, &[])
}

pub fn info(memory: Handle<Memory>, name: u32) -> Result<Info> {
    let memory = memory.get()?;
    let host = if memory.flags & cl::CL_MEM_USE_HOST_PTR == 0 { 0 } else { memory.inner.address() };
    Ok(match (name, &memory.shape) {
        (cl::CL_MEM_TYPE, Shape::Pipe(_)) => cl::CL_MEM_OBJECT_PIPE.into(),
        (cl::CL_MEM_TYPE, Shape::Image(image)) => image.kind.into(),
        (cl::CL_MEM_TYPE, _) => cl::CL_MEM_OBJECT_BUFFER.into(),
        (cl::CL_MEM_FLAGS, _) => memory.flags.into(),
        (cl::CL_MEM_SIZE, _) => {
            let ring = memory.inner.pipe().map(|pipe| pipe.ring());
            ring.map_or(memory.inner.size(), |ring| ring.capacity() as usize * ring.packet_size()).into()
        }
        (cl::CL_MEM_HOST_PTR, _) => host.into(),
        (cl::CL_MEM_USES_SVM_POINTER, _) => memory.context.inner.find(host).is_some().into(),
        (cl::CL_MEM_MAP_COUNT, _) => (memory.mappings.lock().len() as u32).into(),
        (cl::CL_MEM_REFERENCE_COUNT, _) => memory.references().into(),
        (cl::CL_MEM_CONTEXT, _) => memory.context.raw().into(),
        (
            cl::CL_MEM_ASSOCIATED_MEMOBJECT,
            Shape::SubBuffer(parent) | Shape::Image(Image { parent: Some(parent), .. }),
        ) => parent.raw().into(),
        (cl::CL_MEM_OFFSET, Shape::SubBuffer(parent)) => (memory.inner.address() - parent.inner.address()).into(),
        (cl::CL_MEM_ASSOCIATED_MEMOBJECT | cl::CL_MEM_OFFSET, _) => 0usize.into(),
        (cl::CL_MEM_PROPERTIES, _) => Info::list(memory.properties.iter().copied()),
        _ => return Info::unknown(name),
    })
}

pub fn set_destructor(memory: Handle<Memory>, callback: Notify, data: Address) -> Result {
    let memory = memory.get()?;
    context::add_destructor(&memory.inner.finalizers, memory.raw(), callback, data)
}
