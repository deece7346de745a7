//! Commands on images.

use opencl_sys as cl;
use tandem_runtime::{Command, Result, ensure};

use super::event::Event;
use super::memory::Memory;
use super::queue::{Queue, Request, WaitList};
use super::transfer;
use crate::ffi::{Address, In, Out};
use crate::handle::{Handle, Raw};

pub fn read(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: bool,
    origin: In<usize>,
    region: In<usize>,
    row: usize,
    slice: usize,
    host: Address,
) -> Result<Request> {
    let queue = queue.get()?;
    let image = queue.memory(&image)?;
    let from = image.texels(origin, region)?;
    let to = image.image()?.counterpart(region, [row, slice], |offset, size| host.span(offset, size))?;
    image.check_host_reads()?;
    Ok(queue.request(cl::CL_COMMAND_READ_IMAGE, Command::CopyRect { to, from }).blocking(blocking))
}

pub fn write(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: bool,
    origin: In<usize>,
    region: In<usize>,
    row: usize,
    slice: usize,
    host: Address,
) -> Result<Request> {
    let queue = queue.get()?;
    let image = queue.memory(&image)?;
    let to = image.texels(origin, region)?;
    let from = image.image()?.counterpart(region, [row, slice], |offset, size| host.span(offset, size))?;
    image.check_host_writes()?;
    Ok(queue.request(cl::CL_COMMAND_WRITE_IMAGE, Command::CopyRect { to, from }).blocking(blocking))
}

pub fn copy(
    queue: Handle<Queue>,
    from: Handle<Memory>,
    to: Handle<Memory>,
    from_origin: In<usize>,
    to_origin: In<usize>,
    region: In<usize>,
) -> Result<Request> {
    let queue = queue.get()?;
    let (from, to) = (queue.memory(&from)?, queue.memory(&to)?);
    ensure!(from.image()?.format == to.image()?.format, ImageFormatMismatch, "the images have different formats");
    let command = transfer::copy_rects_apart(to.texels(to_origin, region)?, from.texels(from_origin, region)?)?;
    Ok(queue.request(cl::CL_COMMAND_COPY_IMAGE, command))
}

pub fn copy_to_buffer(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    buffer: Handle<Memory>,
    origin: In<usize>,
    region: In<usize>,
    offset: usize,
) -> Result<Request> {
    let queue = queue.get()?;
    let (image, buffer) = (queue.memory(&image)?, queue.buffer(&buffer)?);
    let from = image.texels(origin, region)?;
    let to = image.image()?.counterpart(region, [0; 2], |_, size| buffer.inner.span(offset, size))?;
    Ok(queue.request(cl::CL_COMMAND_COPY_IMAGE_TO_BUFFER, Command::CopyRect { to, from }))
}

pub fn copy_from_buffer(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    image: Handle<Memory>,
    offset: usize,
    origin: In<usize>,
    region: In<usize>,
) -> Result<Request> {
    let queue = queue.get()?;
    let (image, buffer) = (queue.memory(&image)?, queue.buffer(&buffer)?);
    let to = image.texels(origin, region)?;
    let from = image.image()?.counterpart(region, [0; 2], |_, size| buffer.inner.span(offset, size))?;
    Ok(queue.request(cl::CL_COMMAND_COPY_BUFFER_TO_IMAGE, Command::CopyRect { to, from }))
}

pub fn fill(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    colour: Address,
    origin: In<usize>,
    region: In<usize>,
) -> Result<Request> {
    let queue = queue.get()?;
    let image = queue.memory(&image)?;
    let (to, format) = (image.texels(origin, region)?, image.image()?.format);
    let (words, _) = colour.bytes(if format.order == cl::CL_DEPTH { 4 } else { 16 })?.as_chunks();
    let pattern = format.encode(&Vec::from_iter(words.iter().map(|&word| u32::from_ne_bytes(word))));
    Ok(queue.request(cl::CL_COMMAND_FILL_IMAGE, Command::FillRect { to, pattern }))
}

pub fn map(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: bool,
    flags: u64,
    origin: In<usize>,
    region: In<usize>,
    row: Out<usize>,
    slice: Out<usize>,
    count: u32,
    events: In<Handle<Event>>,
    event: Out<Raw>,
) -> Result<Raw> {
    let queue = queue.get()?;
    let image = queue.memory(&image)?;
    let (texels, pitches) = (image.texels(origin, region)?, image.image()?.reported_pitches());
    ensure!(!row.is_null() && (pitches[1] == 0 || !slice.is_null()), InvalidValue, "there is no room for the pitches");
    row.set(pitches[0]);
    slice.set(pitches[1]);
    let request = queue.request(cl::CL_COMMAND_MAP_IMAGE, Command::Marker).blocking(blocking);
    transfer::map_at(image, texels.span().address(), flags, request, WaitList { count, events, event })
}
