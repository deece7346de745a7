//! Pipe objects, and Intel's calls with which the host uses them.

use std::cell::Cell;
use std::collections::VecDeque;

use opencl_sys as cl;
use parking_lot::Mutex;
use tandem_pipes::{End, Pipe};
use tandem_runtime::settings::DepthMode;
use tandem_runtime::{self as runtime, Result, bail, ensure, error};

use super::context::Context;
use super::memory::{self, Memory, Shape};
use crate::ffi::{Address, In, Out};
use crate::handle::{Handle, Raw};
use crate::info::Info;

pub const MAX_PACKET_SIZE: u32 = 1 << 20;

pub type Transfer = Option<unsafe extern "C" fn(Raw, Raw) -> i32>;
pub type Map = Option<unsafe extern "C" fn(Raw, u64, usize, *mut usize, *mut i32) -> Raw>;
pub type Unmap = Option<unsafe extern "C" fn(Raw, Raw, usize, *mut usize) -> i32>;

/// The blocks of packets that the host has mapped, oldest first.
#[derive(Default)]
pub struct Windows(VecDeque<Window>);

struct Window {
    bytes: Vec<u8>,
    unmapped: usize,
}

impl Windows {
    /// The room that mapped packets will need.
    fn promised(&self, pipe: &Pipe) -> u64 {
        let bytes: usize = self.0.iter().map(|window| window.bytes.len() - window.unmapped).sum();
        (bytes / pipe.ring().packet_size()) as u64
    }
}

impl Memory {
    /// The end of a host pipe that the host has.
    pub fn host_end(&self) -> Option<End> {
        match self.flags & memory::HOST_ACCESS {
            cl::CL_MEM_HOST_READ_ONLY => Some(End::Read),
            cl::CL_MEM_HOST_WRITE_ONLY => Some(End::Write),
            _ => None,
        }
    }

    fn host_pipe(&self) -> Result<(&Pipe, End, &Mutex<Windows>)> {
        match (self.inner.pipe(), self.host_end(), &self.shape) {
            (Some(pipe), Some(end), Shape::Pipe(windows)) => Ok((pipe, end, windows)),
            _ => bail!(InvalidMemObject, "a host pipe is created with CL_MEM_HOST_READ_ONLY or CL_MEM_HOST_WRITE_ONLY"),
        }
    }
}

pub fn create(
    context: Handle<Context>,
    flags: u64,
    packet_size: u32,
    capacity: u32,
    properties: In<isize>,
) -> Result<Raw> {
    let context = context.get()?;
    memory::check_flags(flags)?;
    let for_host = flags & (cl::CL_MEM_HOST_READ_ONLY | cl::CL_MEM_HOST_WRITE_ONLY) != 0;
    let fpga = context.devices.iter().any(|device| device.description().is_fpga());
    let allowed = if fpga {
        memory::KERNEL_ACCESS | memory::HOST_ACCESS
    } else {
        cl::CL_MEM_READ_WRITE | cl::CL_MEM_HOST_NO_ACCESS
    };
    ensure!(flags & !allowed == 0, InvalidValue, "the flags {flags:#x} do not suit a pipe");
    ensure!(properties.value().unwrap_or(0) == 0, InvalidValue, "pipes have no properties");
    ensure!(packet_size <= MAX_PACKET_SIZE, InvalidPipeSize, "packets may have up to {MAX_PACKET_SIZE} bytes");
    let capacity = if fpga { DepthMode::from_environment().deepen_pipe(capacity) } else { capacity };
    let inner = runtime::Memory::new_pipe(packet_size, capacity, for_host || context.devices.len() > 1)?;
    let flags = if flags == 0 { cl::CL_MEM_READ_WRITE | cl::CL_MEM_HOST_NO_ACCESS } else { flags };
    Memory::create(context, inner, Shape::Pipe(Mutex::default()), flags, &[])
}

pub fn info(pipe: Handle<Memory>, name: u32) -> Result<Info> {
    let ring =
        pipe.get()?.inner.pipe().ok_or_else(|| error!(InvalidMemObject, "the memory object is not a pipe"))?.ring();
    Ok(match name {
        cl::CL_PIPE_PACKET_SIZE => (ring.packet_size() as u32).into(),
        cl::CL_PIPE_MAX_PACKETS => (ring.capacity() as u32).into(),
        cl::CL_PIPE_PROPERTIES => Info::EMPTY,
        _ => return Info::unknown(name),
    })
}

/// A thread that keeps failing is only waiting for a kernel, and may have the processor that the kernel needs.
fn poll(windows: &Mutex<Windows>, transfer: impl FnOnce(&Windows) -> bool) -> bool {
    const PATIENCE: u32 = 256;
    thread_local!(static FAILURES: Cell<u32> = const { Cell::new(0) });
    let moved = transfer(&windows.lock());
    FAILURES.set(if moved { 0 } else { FAILURES.get().wrapping_add(1) });
    if !moved && FAILURES.get().is_multiple_of(PATIENCE) {
        std::thread::yield_now();
    }
    moved
}

pub fn read(pipe: Handle<Memory>, to: Address) -> Result {
    let (pipe, End::Read, windows) = pipe.get()?.host_pipe()? else {
        bail!(InvalidMemObject, "the host may only write this pipe")
    };
    let (to, mut packet) = (to.span(0, pipe.ring().packet_size())?, vec![0; pipe.ring().packet_size()]);
    // Another thread may be mapping the packets that it has just counted.
    let moved = poll(windows, |_| pipe.transfer(End::Read, &mut packet));
    ensure!(moved, PipeEmpty, "the pipe is empty");
    to.write(&packet);
    Ok(())
}

pub fn write(pipe: Handle<Memory>, from: Address) -> Result {
    let (pipe, End::Write, windows) = pipe.get()?.host_pipe()? else {
        bail!(InvalidMemObject, "the host may only read this pipe")
    };
    let mut packet = from.bytes(pipe.ring().packet_size())?.to_vec();
    let has_room = |windows: &Windows| pipe.ring().available(End::Write) > windows.promised(pipe);
    let moved = poll(windows, |windows| has_room(windows) && pipe.transfer(End::Write, &mut packet));
    ensure!(moved, PipeFull, "the pipe is full");
    Ok(())
}

/// Maps as many of the packets asked for as the pipe has, or has room for.
pub fn map(pipe: Handle<Memory>, _flags: u64, size: usize, mapped: Out<usize>) -> Result<Raw> {
    let (pipe, end, windows) = pipe.get()?.host_pipe()?;
    let packet_size = pipe.ring().packet_size();
    ensure!(!mapped.is_null(), InvalidValue, "there is no room for the mapped size");
    ensure!(
        size > 0 && size.is_multiple_of(packet_size),
        InvalidValue,
        "{size} bytes are not whole packets of {packet_size}"
    );
    mapped.set(0);
    let mut windows = windows.lock();
    let available =
        pipe.ring().available(end).saturating_sub(if end == End::Write { windows.promised(pipe) } else { 0 });
    ensure!(available > 0, OutOfResources, "the pipe is {}", if end == End::Read { "empty" } else { "full" });
    let mut bytes = vec![0; size.min(available as usize * packet_size)];
    if end == End::Read {
        bytes.chunks_mut(packet_size).for_each(|packet| _ = pipe.transfer(end, packet));
    }
    mapped.set(bytes.len());
    let address = bytes.as_mut_ptr().cast();
    windows.0.push_back(Window { bytes, unmapped: 0 });
    Ok(address)
}

/// Hands back the next `size` bytes of a mapping. Those that the host wrote go to the kernel.
pub fn unmap(pipe: Handle<Memory>, address: Address, size: usize, unmapped: Out<usize>) -> Result {
    let (pipe, end, windows) = pipe.get()?.host_pipe()?;
    let (packet_size, mut windows) = (pipe.ring().packet_size(), windows.lock());
    let index = windows.0.iter().position(|window| window.bytes.as_ptr() as usize == address.get());
    let index = index.ok_or_else(|| error!(InvalidValue, "{:p} is not mapped from this pipe", address.raw()))?;
    let window = &mut windows.0[index];
    let rest = &mut window.bytes[window.unmapped..];
    ensure!(
        size <= rest.len() && size.is_multiple_of(packet_size),
        InvalidValue,
        "{size} bytes are not whole packets of the {} that are mapped",
        rest.len()
    );
    if end == End::Write {
        rest[..size].chunks_mut(packet_size).for_each(|packet| _ = pipe.transfer(end, packet));
    }
    window.unmapped += size;
    if window.unmapped == window.bytes.len() {
        windows.0.remove(index);
    }
    unmapped.set(size);
    Ok(())
}
