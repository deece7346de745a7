//! Commands on buffers.

use opencl_sys as cl;
use tandem_runtime::{Command, Rect, Result, Span, bail, ensure};

use super::event::Event;
use super::memory::Memory;
use super::queue::{Queue, Request, WaitList};
use crate::ffi::{Address, In, Out};
use crate::handle::{Handle, Object, Raw};

impl Object<Queue> {
    /// Any memory object of the queue's context.
    pub fn memory<'a>(&self, memory: &'a Handle<Memory>) -> Result<&'a Object<Memory>> {
        let memory = memory.get()?;
        self.context.check_owns(&memory.context, "memory object")?;
        Ok(memory)
    }

    pub fn buffer<'a>(&self, buffer: &'a Handle<Memory>) -> Result<&'a Object<Memory>> {
        let buffer = self.memory(buffer)?;
        ensure!(buffer.is_buffer(), InvalidMemObject, "the memory object is not a buffer");
        Ok(buffer)
    }
}

pub fn read(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: bool,
    offset: usize,
    size: usize,
    host: Address,
) -> Result<Request> {
    let queue = queue.get()?;
    let buffer = queue.buffer(&buffer)?;
    let command = Command::Copy { to: host.span(0, size)?, from: buffer.inner.span(offset, size)? };
    buffer.check_host_reads()?;
    Ok(queue.request(cl::CL_COMMAND_READ_BUFFER, command).blocking(blocking))
}

pub fn write(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: bool,
    offset: usize,
    size: usize,
    host: Address,
) -> Result<Request> {
    let queue = queue.get()?;
    let buffer = queue.buffer(&buffer)?;
    let command = Command::Copy { to: buffer.inner.span(offset, size)?, from: host.span(0, size)? };
    buffer.check_host_writes()?;
    Ok(queue.request(cl::CL_COMMAND_WRITE_BUFFER, command).blocking(blocking))
}

pub fn copy(
    queue: Handle<Queue>,
    from: Handle<Memory>,
    to: Handle<Memory>,
    from_offset: usize,
    to_offset: usize,
    size: usize,
) -> Result<Request> {
    let queue = queue.get()?;
    let (from, to) = (queue.buffer(&from)?, queue.buffer(&to)?);
    let command = copy_apart(to.inner.span(to_offset, size)?, from.inner.span(from_offset, size)?)?;
    Ok(queue.request(cl::CL_COMMAND_COPY_BUFFER, command))
}

pub fn copy_apart(to: Span, from: Span) -> Result<Command> {
    ensure!(!to.overlaps(&from), MemCopyOverlap, "the source and the destination overlap");
    Ok(Command::Copy { to, from })
}

pub fn copy_rects_apart(to: Rect, from: Rect) -> Result<Command> {
    ensure!(!to.overlaps(&from), MemCopyOverlap, "the source and the destination overlap");
    Ok(Command::CopyRect { to, from })
}

/// The box that a rectangular command names.
fn rect(
    origin: In<usize>,
    region: In<usize>,
    pitches: [usize; 2],
    span: impl FnOnce(usize, usize) -> Result<Span>,
) -> Result<Rect> {
    let rect = Rect::new(origin.array("origin")?, region.array("region")?, pitches, span)?;
    let [row, slice] = rect.pitches();
    ensure!(slice % row == 0, InvalidValue, "the slice pitch {slice} is not a multiple of the row pitch {row}");
    Ok(rect)
}

pub fn read_rect(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: bool,
    origin: In<usize>,
    host_origin: In<usize>,
    region: In<usize>,
    row: usize,
    slice: usize,
    host_row: usize,
    host_slice: usize,
    host: Address,
) -> Result<Request> {
    let queue = queue.get()?;
    let buffer = queue.buffer(&buffer)?;
    let from = rect(origin, region, [row, slice], |offset, size| buffer.inner.span(offset, size))?;
    let to = rect(host_origin, region, [host_row, host_slice], |offset, size| host.span(offset, size))?;
    buffer.check_host_reads()?;
    Ok(queue.request(cl::CL_COMMAND_READ_BUFFER_RECT, Command::CopyRect { to, from }).blocking(blocking))
}

pub fn write_rect(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: bool,
    origin: In<usize>,
    host_origin: In<usize>,
    region: In<usize>,
    row: usize,
    slice: usize,
    host_row: usize,
    host_slice: usize,
    host: Address,
) -> Result<Request> {
    let queue = queue.get()?;
    let buffer = queue.buffer(&buffer)?;
    let to = rect(origin, region, [row, slice], |offset, size| buffer.inner.span(offset, size))?;
    let from = rect(host_origin, region, [host_row, host_slice], |offset, size| host.span(offset, size))?;
    buffer.check_host_writes()?;
    Ok(queue.request(cl::CL_COMMAND_WRITE_BUFFER_RECT, Command::CopyRect { to, from }).blocking(blocking))
}

pub fn copy_rect(
    queue: Handle<Queue>,
    source: Handle<Memory>,
    target: Handle<Memory>,
    from_origin: In<usize>,
    to_origin: In<usize>,
    region: In<usize>,
    from_row: usize,
    from_slice: usize,
    to_row: usize,
    to_slice: usize,
) -> Result<Request> {
    let queue = queue.get()?;
    let (source, target) = (queue.buffer(&source)?, queue.buffer(&target)?);
    let from = rect(from_origin, region, [from_row, from_slice], |offset, size| source.inner.span(offset, size))?;
    let to = rect(to_origin, region, [to_row, to_slice], |offset, size| target.inner.span(offset, size))?;
    let alike = from.pitches().iter().zip(to.pitches()).any(|(&from, to)| from == to);
    ensure!(alike || !source.is(target), InvalidValue, "a copy within one buffer needs the same pitches on both sides");
    Ok(queue.request(cl::CL_COMMAND_COPY_BUFFER_RECT, copy_rects_apart(to, from)?))
}

pub fn fill(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    pattern: Address,
    pattern_size: usize,
    offset: usize,
    size: usize,
) -> Result<Request> {
    let queue = queue.get()?;
    let to = queue.buffer(&buffer)?.inner.span(offset, size)?;
    Ok(queue.request(cl::CL_COMMAND_FILL_BUFFER, fill_command(to, offset, pattern.bytes(pattern_size)?)?))
}

/// `start` is the offset or address that must be aligned to the pattern.
pub fn fill_command(to: Span, start: usize, pattern: &[u8]) -> Result<Command> {
    let (length, size) = (pattern.len(), to.size());
    ensure!(length.is_power_of_two() && length <= 128, InvalidValue, "a pattern cannot have {length} bytes");
    ensure!(
        (start | size).is_multiple_of(length),
        InvalidValue,
        "the start and the size {size} must be multiples of the pattern's {length} bytes"
    );
    Ok(Command::Fill { to, pattern: pattern.into() })
}

pub fn check_map_flags(flags: u64) -> Result {
    let valid = flags & !(cl::CL_MAP_READ | cl::CL_MAP_WRITE) == 0 || flags == cl::CL_MAP_WRITE_INVALIDATE_REGION;
    ensure!(valid, InvalidValue, "the map flags {flags:#x} are unknown or contradict each other");
    Ok(())
}

/// Mapping moves nothing: the host gets the memory itself.
pub fn map_at(memory: &Memory, address: usize, flags: u64, request: Request, waits: WaitList) -> Result<Raw> {
    check_map_flags(flags)?;
    if flags & cl::CL_MAP_READ != 0 {
        memory.check_host_reads()?;
    }
    if flags & (cl::CL_MAP_WRITE | cl::CL_MAP_WRITE_INVALIDATE_REGION) != 0 {
        memory.check_host_writes()?;
    }
    request.submit(waits)?;
    memory.mappings.lock().push(address);
    Ok(address as Raw)
}

pub fn map(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: bool,
    flags: u64,
    offset: usize,
    size: usize,
    count: u32,
    events: In<Handle<Event>>,
    event: Out<Raw>,
) -> Result<Raw> {
    let queue = queue.get()?;
    let buffer = queue.buffer(&buffer)?;
    ensure!(size > 0, InvalidValue, "the region is empty");
    let request = queue.request(cl::CL_COMMAND_MAP_BUFFER, Command::Marker).blocking(blocking);
    map_at(buffer, buffer.inner.span(offset, size)?.address(), flags, request, WaitList { count, events, event })
}

pub fn unmap(
    queue: Handle<Queue>,
    memory: Handle<Memory>,
    address: Address,
    count: u32,
    events: In<Handle<Event>>,
    event: Out<Raw>,
) -> Result {
    let queue = queue.get()?;
    let memory = queue.memory(&memory)?;
    let mut mappings = memory.mappings.lock();
    let Some(index) = mappings.iter().rposition(|&mapped| mapped == address.get()) else {
        bail!(InvalidValue, "{:p} is not mapped from this object", address.raw());
    };
    mappings.swap_remove(index);
    drop(mappings);
    let request = queue.request(cl::CL_COMMAND_UNMAP_MEM_OBJECT, Command::Marker);
    request.submit(WaitList { count, events, event }).inspect_err(|_| memory.mappings.lock().push(address.get()))
}

pub fn migrate(queue: Handle<Queue>, count: u32, objects: In<Handle<Memory>>, flags: u64) -> Result<Request> {
    let queue = queue.get()?;
    objects.list(count, "memory objects")?.iter().try_for_each(|object| queue.memory(object).map(drop))?;
    check_migration(flags)?;
    Ok(queue.request(cl::CL_COMMAND_MIGRATE_MEM_OBJECTS, Command::Marker))
}

pub fn check_migration(flags: u64) -> Result {
    let known = cl::CL_MIGRATE_MEM_OBJECT_HOST | cl::CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    ensure!(flags & !known == 0, InvalidValue, "the migration flags {flags:#x} are unknown");
    Ok(())
}
