//! Runs one workload on the runtime that the environment names.

use std::ptr;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU, Device, get_all_devices};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::workloads::{Arg, Launch, Suite, Workload};

const BUDGET: Duration = Duration::from_millis(300);

pub struct Measurement {
    /// From source text to the first result.
    pub first: f64,
    /// The median of the runs after that.
    pub seconds: f64,
    /// A weighted sum of the output.
    pub digest: f64,
}

pub fn measure(suite: Suite, workload: &Workload) -> Result<Measurement> {
    let kind = if suite == Suite::Cpu { CL_DEVICE_TYPE_CPU } else { CL_DEVICE_TYPE_ACCELERATOR };
    let context = Context::from_device(&Device::new(*get_all_devices(kind)?.first().context("no such device")?))?;
    let mut rng = fastrand::Rng::with_seed(1);
    let args = workload.iter().flat_map(|launch| &launch.args);
    let buffers = args.map(|&arg| Ok((arg, upload(&context, arg, &mut rng)?))).collect::<Result<Vec<_>>>()?;
    let queues = workload.iter().map(|_| CommandQueue::create_default(&context, 0)).collect::<Result<Vec<_>, _>>()?;

    let start = Instant::now();
    let program = Program::create_and_build_from_source(&context, suite.source(), "").map_err(|log| anyhow!(log))?;
    let mut unbound = buffers.iter();
    let kernels = workload.iter().map(|launch| bind(&program, launch, &mut unbound)).collect::<Result<Vec<_>>>()?;
    let run = || {
        let start = Instant::now();
        for ((launch, kernel), queue) in workload.iter().zip(&kernels).zip(&queues) {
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
    Ok(Measurement { first, seconds: times[times.len() / 2], digest })
}

type Bound = (Arg, Option<Buffer<u32>>);

fn upload(context: &Context, arg: Arg, rng: &mut fastrand::Rng) -> Result<Option<Buffer<u32>>> {
    let mut words: Vec<_> = match arg {
        Arg::Floats(count) => (0..count).map(|_| rng.f32().to_bits()).collect(),
        Arg::Words(count) | Arg::Sorted(count) => (0..count).map(|_| rng.u32(..)).collect(),
        Arg::FloatOutput(count) | Arg::WordOutput(count) => vec![0; count],
        Arg::Int(_) => return Ok(None),
    };
    if matches!(arg, Arg::Sorted(_)) {
        words.sort_unstable();
    }
    // SAFETY: the words are copied before the call returns.
    Ok(Some(unsafe { Buffer::create(context, CL_MEM_COPY_HOST_PTR, words.len(), words.as_mut_ptr().cast()) }?))
}

fn bind<'a>(program: &Program, launch: &Launch, args: &mut impl Iterator<Item = &'a Bound>) -> Result<Kernel> {
    let kernel = Kernel::create(program, launch.kernel)?;
    for (index, arg) in (0..launch.args.len() as u32).zip(args) {
        // SAFETY: the workload lists the kernel's own parameters.
        unsafe {
            match arg {
                (Arg::Int(number), _) => kernel.set_arg(index, &(*number as i32)),
                (_, buffer) => kernel.set_arg(index, &buffer.as_ref().map_or(ptr::null_mut(), ClMem::get)),
            }
        }?;
    }
    Ok(kernel)
}

fn digest(queue: &CommandQueue, buffers: &[Bound]) -> Result<f64> {
    let output = buffers.iter().find_map(|(arg, buffer)| match *arg {
        Arg::FloatOutput(count) => Some((count, true, buffer.as_ref()?)),
        Arg::WordOutput(count) => Some((count, false, buffer.as_ref()?)),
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
