//! Shared virtual memory. Devices can use any address of the host, so mapping and migrating only order commands.

use std::ffi::c_void;

use opencl_sys as cl;
use tandem_runtime::{Command, Memory, Result, Span, ensure};

use super::context::Context;
use super::memory::KERNEL_ACCESS;
use super::queue::{Queue, Request};
use super::transfer;
use crate::ffi::{Address, In};
use crate::handle::{Handle, Raw};

/// The bytes at an address. If we allocated them, they are checked, and stay while the span does.
pub fn span(context: &Context, address: Address, size: usize) -> Result<Span> {
    match context.inner.find(address.get()) {
        Some(memory) => memory.span(address.get() - memory.address(), size),
        None => address.span(0, size),
    }
}

/// An alignment of zero means that of the largest type.
pub fn allocate_in(context: &Context, size: usize, align: u32) -> Result<Raw> {
    ensure!(align == 0 || align.is_power_of_two(), InvalidValue, "the alignment {align} is not a power of two");
    let memory = Memory::allocate(size, align as usize)?;
    let address = memory.address();
    context.inner.remember(memory);
    Ok(address as Raw)
}

pub fn allocate(context: Handle<Context>, flags: u64, size: usize, align: u32) -> Result<Raw> {
    let known = flags & !(KERNEL_ACCESS | cl::CL_MEM_SVM_FINE_GRAIN_BUFFER | cl::CL_MEM_SVM_ATOMICS) == 0;
    let grain = flags & cl::CL_MEM_SVM_ATOMICS == 0 || flags & cl::CL_MEM_SVM_FINE_GRAIN_BUFFER != 0;
    let valid = known && grain && (flags & KERNEL_ACCESS).count_ones() <= 1;
    ensure!(valid, InvalidValue, "the flags {flags:#x} are unknown or contradict each other");
    allocate_in(context.get()?, size, align)
}

/// Commands that were given the memory keep it until they end.
pub fn free(context: Handle<Context>, address: Address) -> Result {
    let known = context.get()?.free(address.get());
    ensure!(known || address.is_null(), InvalidValue, "{:p} is not an allocation of this context", address.raw());
    Ok(())
}

type Free = Option<unsafe extern "C" fn(Raw, u32, *mut Raw, *mut c_void)>;

pub fn enqueue_free(
    queue: Handle<Queue>,
    count: u32,
    addresses: In<Address>,
    callback: Free,
    data: Address,
) -> Result<Request> {
    let queue = queue.get()?;
    ensure!(addresses.optional_list(count).is_some(), InvalidValue, "the list does not match its length of {count}");
    let (mut addresses, kept) = (addresses.slice(count as usize).to_vec(), queue.share());
    let free = move || match callback {
        // SAFETY: the application asked for this call.
        Some(callback) => unsafe { callback(kept.raw(), count, addresses.as_mut_ptr().cast(), data.raw()) },
        None => addresses.iter().for_each(|address| _ = kept.context.free(address.get())),
    };
    Ok(queue.request(cl::CL_COMMAND_SVM_FREE, Command::Host(Box::new(free))))
}

pub fn copy(queue: Handle<Queue>, blocking: bool, to: Address, from: Address, size: usize) -> Result<Request> {
    let queue = queue.get()?;
    let command = transfer::copy_apart(span(&queue.context, to, size)?, span(&queue.context, from, size)?)?;
    Ok(queue.request(cl::CL_COMMAND_SVM_MEMCPY, command).blocking(blocking))
}

pub fn fill(queue: Handle<Queue>, to: Address, pattern: Address, pattern_size: usize, size: usize) -> Result<Request> {
    let queue = queue.get()?;
    let command = transfer::fill_command(span(&queue.context, to, size)?, to.get(), pattern.bytes(pattern_size)?)?;
    Ok(queue.request(cl::CL_COMMAND_SVM_MEMFILL, command))
}

pub fn map(queue: Handle<Queue>, blocking: bool, flags: u64, address: Address, size: usize) -> Result<Request> {
    let queue = queue.get()?;
    transfer::check_map_flags(flags)?;
    ensure!(span(&queue.context, address, size)?.size() > 0, InvalidValue, "the region is empty");
    Ok(queue.request(cl::CL_COMMAND_SVM_MAP, Command::Marker).blocking(blocking))
}

pub fn unmap(queue: Handle<Queue>, address: Address) -> Result<Request> {
    let queue = queue.get()?;
    span(&queue.context, address, 0)?;
    Ok(queue.request(cl::CL_COMMAND_SVM_UNMAP, Command::Marker))
}

pub fn migrate(
    queue: Handle<Queue>,
    count: u32,
    addresses: In<Address>,
    sizes: In<usize>,
    flags: u64,
) -> Result<Request> {
    let queue = queue.get()?;
    for (index, &address) in addresses.list(count, "pointers")?.iter().enumerate() {
        span(&queue.context, address, sizes.slice(count as usize).get(index).copied().unwrap_or(0))?;
    }
    transfer::check_migration(flags)?;
    Ok(queue.request(cl::CL_COMMAND_SVM_MIGRATE_MEM, Command::Marker))
}
