//! Commands that run kernels.

use std::ffi::c_void;

use opencl_sys as cl;
use tandem_runtime::device::NdRange;
use tandem_runtime::{self as runtime, Command, Result, bail, ensure, error, settings};

use super::kernel::Kernel;
use super::memory::Memory;
use super::queue::{Queue, Request};
use crate::ffi::{Address, In};
use crate::handle::{Handle, Object};

pub fn nd_range(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    dimensions: u32,
    offset: In<usize>,
    global: In<usize>,
    local: In<usize>,
) -> Result<Request> {
    let (queue, kernel) = resolve(&queue, &kernel)?;
    ensure!((1..=3).contains(&dimensions), InvalidWorkDimension, "a range has 1 to 3 dimensions, not {dimensions}");
    let read = |sizes: In<usize>, rest: u64| {
        let given = sizes.slice(dimensions as usize);
        (!sizes.is_null()).then(|| std::array::from_fn(|axis| given.get(axis).map_or(rest, |&size| size as u64)))
    };
    let (offset, global) = (read(offset, 0).unwrap_or_default(), read(global, 1).unwrap_or_default());
    let device = queue.device.description();
    let local = match settings::CPU_FORCE_WORK_GROUP_SIZE.get() {
        Some(forced) if !device.is_fpga() && !global.contains(&0) => {
            Some(forced_local_size(&forced[..forced.len().min(dimensions as usize)], global, device.max_group_size)?)
        }
        _ => read(local, 1),
    };
    launch(queue, kernel, NdRange { dimensions, offset, global, local }, cl::CL_COMMAND_NDRANGE_KERNEL)
}

fn forced_local_size(forced: &[i64], global: [u64; 3], most: u64) -> Result<[u64; 3]> {
    let local = std::array::from_fn(|axis| forced.get(axis).map_or(1, |&size| size as u64));
    let fits = local.iter().zip(global).all(|(local, global)| (1..=global.min(most)).contains(local));
    fits.then_some(local).ok_or_else(|| {
        let name = settings::CPU_FORCE_WORK_GROUP_SIZE.name();
        error!(InvalidWorkGroupSize, "{name} is {forced:?}, but the range is {global:?} and the maximum {most}")
    })
}

pub fn task(queue: Handle<Queue>, kernel: Handle<Kernel>) -> Result<Request> {
    let (queue, kernel) = resolve(&queue, &kernel)?;
    launch(queue, kernel, NdRange::SINGLE, cl::CL_COMMAND_TASK)
}

fn resolve<'a>(queue: &'a Handle<Queue>, kernel: &'a Handle<Kernel>) -> Result<(&'a Object<Queue>, &'a Kernel)> {
    let (queue, kernel) = (queue.get()?, kernel.get()?);
    queue.context.check_owns(&kernel.program.context, "kernel")?;
    Ok((queue, kernel))
}

fn launch(queue: &Object<Queue>, kernel: &Kernel, range: NdRange, kind: u32) -> Result<Request> {
    let mut command = kernel.inner.call(&queue.device.driver, range)?;
    if let Command::Kernel(call) = &mut command {
        call.units = queue.device.parent.as_ref().map(|_| queue.device.cores.clone());
    }
    Ok(queue.request(kind, command))
}

pub fn native(
    queue: Handle<Queue>,
    function: Option<unsafe extern "C" fn(*mut c_void)>,
    args: Address,
    size: usize,
    count: u32,
    buffers: In<Handle<Memory>>,
    places: In<Address>,
) -> Result<Request> {
    let queue = queue.get()?;
    let Some(function) = function else { bail!(InvalidValue, "the function is null") };
    ensure!(args.is_null() == (size == 0), InvalidValue, "the arguments do not match their size of {size}");
    let Some((buffers, places)) = buffers.optional_list(count).zip(places.optional_list(count)) else {
        bail!(InvalidValue, "the buffers do not match their count of {count}");
    };
    let copy = (size > 0).then(|| runtime::Memory::allocate(size, 1)).transpose()?;
    if let Some(copy) = &copy {
        copy.whole().write(args.bytes(size)?);
    }
    let mut kept = Vec::new();
    for (buffer, place) in buffers.iter().zip(places) {
        let Some(copy) = &copy else { bail!(InvalidValue, "there are buffers but no arguments") };
        let buffer = queue.buffer(buffer)?.inner.clone();
        copy.span(place.get().wrapping_sub(args.get()), size_of::<usize>())?.write(&buffer.address().to_ne_bytes());
        kept.push(buffer);
    }
    let run = move || {
        // SAFETY: the application asked for this call.
        unsafe { function(copy.as_ref().map_or(0, |copy| copy.address()) as *mut c_void) };
        drop(kept);
    };
    Ok(queue.request(cl::CL_COMMAND_NATIVE_KERNEL, Command::Host(Box::new(run))))
}
