//! `cl_intel_unified_shared_memory`: shared virtual memory that remembers how it was allocated.

use std::sync::mpsc;

use opencl_sys as cl;
use tandem_runtime::{Code, Command, Result, bail, ensure, error};

use super::context::Context;
use super::device::{self, Device};
use super::queue::{Queue, Request};
use super::{memory, svm, transfer};
use crate::ffi::{self, Address, In};
use crate::handle::{Handle, Raw, Ref};
use crate::info::Info;

#[derive(Clone)]
pub struct Allocation {
    kind: u32,
    device: Option<Ref<Device>>,
    flags: u64,
}

/// Only shared memory has a first placement, and only one.
fn suits(kind: u32, flags: u64) -> bool {
    match flags & !cl::CL_MEM_ALLOC_WRITE_COMBINED_INTEL {
        0 => true,
        cl::CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | cl::CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL => {
            kind == cl::CL_MEM_TYPE_SHARED_INTEL
        }
        _ => false,
    }
}

fn allocate(
    context: &Context,
    kind: u32,
    device: Option<Handle<Device>>,
    properties: In<u64>,
    size: usize,
    align: u32,
) -> Result<Raw> {
    let device = device.map(|device| device::one_among(device, &context.devices, "context")).transpose()?;
    let mut flags = 0;
    for (name, value) in ffi::properties(properties.terminated(2), Code::InvalidProperty)? {
        match name {
            cl::CL_MEM_ALLOC_FLAGS_INTEL if suits(kind, value) => flags = value,
            _ if memory::PLACEMENT.contains(&name) => {}
            _ => bail!(InvalidProperty, "property {name:#x} with the value {value:#x} is not supported"),
        }
    }
    let address = svm::allocate_in(context, size, align).map_err(|error| match error.code {
        // These calls make no memory object, and so have other codes for it.
        Code::MemObjectAllocationFailure if kind == cl::CL_MEM_TYPE_HOST_INTEL => error!(OutOfHostMemory, "{error}"),
        Code::MemObjectAllocationFailure => error!(OutOfResources, "{error}"),
        _ => error,
    })?;
    context.unified.lock().insert(address as usize, Allocation { kind, device, flags });
    Ok(address)
}

pub fn allocate_host(context: Handle<Context>, properties: In<u64>, size: usize, align: u32) -> Result<Raw> {
    allocate(context.get()?, cl::CL_MEM_TYPE_HOST_INTEL, None, properties, size, align)
}

pub fn allocate_device(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: In<u64>,
    size: usize,
    align: u32,
) -> Result<Raw> {
    allocate(context.get()?, cl::CL_MEM_TYPE_DEVICE_INTEL, Some(device), properties, size, align)
}

pub fn allocate_shared(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: In<u64>,
    size: usize,
    align: u32,
) -> Result<Raw> {
    let device = (!device.is_null()).then_some(device);
    allocate(context.get()?, cl::CL_MEM_TYPE_SHARED_INTEL, device, properties, size, align)
}

/// Waits for the commands that were given the memory, but not for others: those may be kernels that never end.
pub fn blocking_free(context: Handle<Context>, address: Address) -> Result {
    let (gone, wait) = mpsc::channel::<()>();
    if let Some(memory) = context.get()?.inner.find(address.get()).filter(|memory| memory.address() == address.get()) {
        memory.finalizers.add(move || drop(gone));
    } else {
        drop(gone);
    }
    svm::free(context, address)?;
    _ = wait.recv();
    Ok(())
}

pub fn info(context: Handle<Context>, address: Address, name: u32) -> Result<Info> {
    let context = context.get()?;
    let memory = context.inner.find(address.get());
    let known = memory.and_then(|memory| {
        Some((context.unified.lock().get(&memory.address())?.clone(), memory.address(), memory.size()))
    });
    let (allocation, base, size) =
        known.unwrap_or((Allocation { kind: cl::CL_MEM_TYPE_UNKNOWN_INTEL, device: None, flags: 0 }, 0, 0));
    Ok(match name {
        cl::CL_MEM_ALLOC_TYPE_INTEL => allocation.kind.into(),
        cl::CL_MEM_ALLOC_BASE_PTR_INTEL => base.into(),
        cl::CL_MEM_ALLOC_SIZE_INTEL => size.into(),
        cl::CL_MEM_ALLOC_DEVICE_INTEL => allocation.device.map_or(Raw::default(), |device| device.raw()).into(),
        _ if u64::from(name) == cl::CL_MEM_ALLOC_FLAGS_INTEL => allocation.flags.into(),
        _ => return Info::unknown(name),
    })
}

pub fn copy(queue: Handle<Queue>, blocking: bool, to: Address, from: Address, size: usize) -> Result<Request> {
    Ok(svm::copy(queue, blocking, to, from, size)?.of_kind(cl::CL_COMMAND_MEMCPY_INTEL))
}

pub fn fill(queue: Handle<Queue>, to: Address, pattern: Address, pattern_size: usize, size: usize) -> Result<Request> {
    Ok(svm::fill(queue, to, pattern, pattern_size, size)?.of_kind(cl::CL_COMMAND_MEMFILL_INTEL))
}

pub fn set(queue: Handle<Queue>, to: Address, value: i32, size: usize) -> Result<Request> {
    let queue = queue.get()?;
    let command = transfer::fill_command(svm::span(&queue.context, to, size)?, 0, &[value as u8])?;
    Ok(queue.request(cl::CL_COMMAND_MEMFILL_INTEL, command))
}

pub fn migrate(queue: Handle<Queue>, address: Address, size: usize, flags: u64) -> Result<Request> {
    let queue = queue.get()?;
    svm::span(&queue.context, address, size)?;
    transfer::check_migration(flags)?;
    Ok(queue.request(cl::CL_COMMAND_MIGRATEMEM_INTEL, Command::Marker))
}

pub fn advise(queue: Handle<Queue>, address: Address, size: usize, advice: u32) -> Result<Request> {
    let request = migrate(queue, address, size, 0)?;
    ensure!(advice == 0, InvalidValue, "there is no advice {advice:#x}");
    Ok(request.of_kind(cl::CL_COMMAND_MEMADVISE_INTEL))
}
