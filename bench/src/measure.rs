//! Runs one workload on the runtime that the environment names.

use std::ptr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU, Device, get_all_devices};
use opencl3::kernel::Kernel;
use opencl3::memory::{
    Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_HOST_WRITE_ONLY, CL_MEM_OBJECT_IMAGE2D, CL_MEM_READ_ONLY, CL_RGBA,
    CL_UNORM_INT8, ClMem, Image, Pipe,
};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format};

use crate::workloads::{Arg, Launch, Suite, Workload};

const BUDGET: Duration = Duration::from_millis(300);

pub struct Measurement {
    /// From source text to the first result.
    pub first: f64,
    /// The median of the runs after that.
    pub seconds: f64,
    /// A weighted sum of the output.
    pub digest: f64,
    /// The most memory that the process held, in megabytes.
    pub memory: f64,
}

pub fn measure(suite: Suite, workload: &Workload) -> Result<Measurement> {
    let kind = if suite == Suite::Cpu { CL_DEVICE_TYPE_CPU } else { CL_DEVICE_TYPE_ACCELERATOR };
    let context = Context::from_device(&Device::new(*get_all_devices(kind)?.first().context("no such device")?))?;
    let mut rng = fastrand::Rng::with_seed(1);
    let args = workload.launches.iter().flat_map(|launch| &launch.args);
    let mut pipe = None;
    let buffers =
        args.map(|&arg| Ok((arg, upload(&context, arg, &mut rng, &mut pipe)?))).collect::<Result<Vec<_>>>()?;
    let queues =
        workload.launches.iter().map(|_| CommandQueue::create_default(&context, 0)).collect::<Result<Vec<_>, _>>()?;

    let start = Instant::now();
    let program = Program::create_and_build_from_source(&context, workload.source, workload.options)
        .map_err(|log| anyhow!(log))?;
    let mut unbound = buffers.iter();
    let kernels =
        workload.launches.iter().map(|launch| bind(&program, launch, &mut unbound)).collect::<Result<Vec<_>>>()?;
    let run = || {
        let start = Instant::now();
        for ((launch, kernel), queue) in workload.launches.iter().zip(&kernels).zip(&queues) {
            let (global, local) = (&launch.global, launch.local.first().map_or(ptr::null(), |_| launch.local.as_ptr()));
            // SAFETY: both sizes have this many dimensions, and the workload's buffers are as large as its kernel needs.
            unsafe {
                queue.enqueue_nd_range_kernel(
                    kernel.get(),
                    global.len() as u32,
                    ptr::null(),
                    global.as_ptr(),
                    local,
                    &[],
                )
            }?;
            queue.flush()?;
        }
        for bound in &buffers {
            if let (Arg::HostPipe(count), Memory::Pipe(pipe)) = bound {
                crate::host_pipe::feed(Device::new(context.default_device()), pipe, *count)?;
            }
        }
        queues.iter().try_for_each(CommandQueue::finish)?;
        anyhow::Ok(start.elapsed().as_secs_f64())
    };
    run()?;
    let (first, digest) = (start.elapsed().as_secs_f64(), digest(&queues[0], &buffers)?);

    let (start, mut times) = (Instant::now(), Vec::new());
    while start.elapsed() < BUDGET {
        times.push(run()?);
    }
    times.sort_by(f64::total_cmp);
    Ok(Measurement { first, seconds: times[times.len() / 2], digest, memory: peak_megabytes()? })
}

fn peak_megabytes() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(kilobytes.context("no peak memory is on record")?.trim().parse::<f64>()? / 1000.0)
}

enum Memory {
    None,
    Buffer(Buffer<u32>),
    Image(Image),
    Pipe(Rc<Pipe>),
}

type Bound = (Arg, Memory);

fn upload(context: &Context, arg: Arg, rng: &mut fastrand::Rng, pipe: &mut Option<Rc<Pipe>>) -> Result<Memory> {
    // SAFETY: the context is valid.
    let new_pipe = |flags, depth| unsafe { Pipe::create(context, flags, 4, depth) }.map(Rc::new);
    let mut words: Vec<_> = match arg {
        Arg::Floats(count) => (0..count).map(|_| rng.f32().to_bits()).collect(),
        Arg::Words(count) | Arg::Sorted(count) => (0..count).map(|_| rng.u32(..)).collect(),
        Arg::FloatOutput(count) | Arg::WordOutput(count) => vec![0; count],
        Arg::Image(side) => (0..side * side).map(|_| rng.u32(..)).collect(),
        Arg::Int(_) | Arg::Local(_) => return Ok(Memory::None),
        Arg::Pipe(depth) => return Ok(Memory::Pipe(pipe.get_or_insert(new_pipe(0, depth)?).clone())),
        Arg::HostPipe(_) => return Ok(Memory::Pipe(new_pipe(CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY, 1024)?)),
    };
    if matches!(arg, Arg::Sorted(_)) {
        words.sort_unstable();
    }
    let start = words.as_mut_ptr().cast();
    // SAFETY: the words are copied before the call returns, and zeros are a valid description of an image.
    Ok(unsafe {
        if let Arg::Image(side) = arg {
            let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNORM_INT8 };
            let (image_type, zeros) = (CL_MEM_OBJECT_IMAGE2D, std::mem::zeroed());
            let shape = cl_image_desc { image_type, image_width: side, image_height: side, ..zeros };
            Memory::Image(Image::create(context, CL_MEM_COPY_HOST_PTR, &format, &shape, start)?)
        } else {
            Memory::Buffer(Buffer::create(context, CL_MEM_COPY_HOST_PTR, words.len(), start)?)
        }
    })
}

fn bind<'a>(program: &Program, launch: &Launch, args: &mut impl Iterator<Item = &'a Bound>) -> Result<Kernel> {
    let kernel = Kernel::create(program, launch.kernel)?;
    for (index, arg) in (0..launch.args.len() as u32).zip(args) {
        // SAFETY: the workload lists the kernel's own parameters.
        unsafe {
            match arg {
                (Arg::Int(number), _) => kernel.set_arg(index, &(*number as i32)),
                (Arg::Local(words), _) => kernel.set_arg_local_buffer(index, 4 * words),
                (_, Memory::Buffer(buffer)) => kernel.set_arg(index, &buffer.get()),
                (_, Memory::Image(image)) => kernel.set_arg(index, &image.get()),
                (_, Memory::Pipe(pipe)) => kernel.set_arg(index, &pipe.get()),
                (_, Memory::None) => unreachable!("every other argument has memory"),
            }
        }?;
    }
    Ok(kernel)
}

fn digest(queue: &CommandQueue, buffers: &[Bound]) -> Result<f64> {
    let output = buffers.iter().find_map(|bound| match bound {
        (Arg::FloatOutput(count), Memory::Buffer(buffer)) => Some((*count, true, buffer)),
        (Arg::WordOutput(count), Memory::Buffer(buffer)) => Some((*count, false, buffer)),
        _ => None,
    });
    let (count, is_float, buffer) = output.context("the workload has no output")?;
    let mut words = vec![0; count];
    // SAFETY: the read blocks, and the buffer has this many words.
    unsafe { queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut words, &[]) }?;
    if !is_float {
        // Integers must match exactly, so any difference has to show in the leading digits.
        return Ok(words
            .iter()
            .fold(1u32, |hash, word| (hash ^ word).wrapping_mul(0x9e37_79b1).rotate_left(15))
            .into());
    }
    Ok(words
        .iter()
        .zip((1..=7).cycle())
        .map(|(&word, weight)| f64::from(f32::from_bits(word)) * f64::from(weight))
        .sum())
}
