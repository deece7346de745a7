//! Device fission, queues that run on the caller's thread, pipe reservations, packed images, sizes and denormals.

use std::ffi::c_void;
use std::fs;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, ThreadId};

use opencl_sys as cl;

use crate::host::{Arg, Handle, Host, eventually, kernel, launch, status, task, wait};

type CreateSubDevices = extern "C" fn(Handle, *const i64, u32, *mut Handle, *mut u32) -> i32;

#[test]
fn fission_partitions_equally_by_counts_and_by_names() {
    let host = Host::cpu();
    let units = |device| query!(clGetDeviceInfo(device, cl::CL_DEVICE_MAX_COMPUTE_UNITS) as u32)[0];
    let (cores, create) = (units(host.device), host.extension::<CreateSubDevices>(c"clCreateSubDevicesEXT"));
    let split = |properties: &[i64]| {
        let (mut parts, mut count) = (vec![null_mut(); cores as usize], 0);
        let code = create(host.device, properties.as_ptr(), cores, parts.as_mut_ptr(), &mut count);
        for &part in &parts[..count as usize] {
            assert_eq!(query!(clGetDeviceInfo(part, 0x4054) as Handle), [host.device]);
            assert_eq!(query!(clGetDeviceInfo(part, 0x4058) as i64), properties);
        }
        if code == 0 { Ok(Vec::from_iter(parts[..count as usize].iter().copied().map(units))) } else { Err(code) }
    };
    if cores == 1 {
        return assert_eq!(split(&[0x4050, 1, 0]), Err(cl::CL_INVALID_VALUE));
    }
    assert_eq!(split(&[0x4050, 1, 0]), Ok(vec![1; cores as usize]));
    assert_eq!(split(&[0x4051, 1, i64::from(cores) - 1, 0, 0]), Ok(vec![1, cores - 1]));
    assert_eq!(split(&[0x4052, 1, 0, -1, 0]), Ok(vec![2]));
    let refused =
        [&[0x4050, cores.into(), 0][..], &[0x4051, 1 << 20, 0, 0], &[0x4052, 1, 1, -1, 0], &[0x4053, 0x10, 0]];
    assert_eq!(refused.map(split), [-1057, -1058, -1059, cl::CL_INVALID_VALUE].map(Err));
}

#[test]
fn a_kernel_on_a_sub_device_keeps_to_its_cores_and_leaves_the_caller_as_it_was() {
    let allowed = |task: &Path| {
        let status = fs::read_to_string(task.join("status")).unwrap_or_default();
        status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap_or_default().trim().to_owned()
    };
    let (mut host, me) = (Host::cpu(), Path::new("/proc/thread-self").canonicalize().unwrap());
    let (before, mut part) = (allowed(&me), null_mut());
    let program = host.build("kernel void k(volatile global int *x) { *x = 1; while (*x) {} }");
    if call!(clCreateSubDevices(host.device, [0x4052, 0, -1, 0].as_ptr(), 1, &mut part, null_mut())) != 0 {
        return assert_eq!(thread::available_parallelism().unwrap().get(), 1);
    }
    host.device = part;
    let flag = AtomicI32::new(0);
    let buffer = create!(clCreateBuffer(host.context, cl::CL_MEM_USE_HOST_PTR, 4, flag.as_ptr().cast())).unwrap();
    let during = thread::scope(|scope| {
        let observer = scope.spawn(|| {
            eventually(|| flag.load(SeqCst) == 1);
            (allowed(&me), flag.store(0, SeqCst)).0
        });
        task(
            host.queue_with(cl::CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL),
            kernel(program, "k", &[Arg::Object(buffer)]),
        );
        observer.join().unwrap()
    });
    assert_eq!([&during, &allowed(&me)], [before.split([',', '-']).next().unwrap(), &before]);
}

#[test]
fn a_local_thread_queue_runs_each_command_within_its_call() {
    unsafe extern "C" fn note_thread(args: *mut c_void) {
        // SAFETY: the arguments are the address from below.
        unsafe { **args.cast::<*mut Option<ThreadId>>() = Some(thread::current().id()) };
    }
    let host = Host::cpu();
    let queue = host.queue_with(cl::CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL);
    let (gate, mut ran_on) = (create!(clCreateUserEvent(host.context)).unwrap(), None::<ThreadId>);
    let (address, mut args) = (gate as usize, &raw mut ran_on);
    thread::spawn(move || check!(clSetUserEventStatus(address as Handle, 0)));
    let native = enqueue!(
        clEnqueueNativeKernel(queue, Some(note_thread), (&raw mut args).cast(), 8, 0, null(), null_mut()) after [gate]
    );
    assert_eq!((status(native.unwrap()), ran_on), (0, Some(thread::current().id())));
    let count =
        kernel(host.build("kernel void k(global int *x) { atomic_inc(x); }"), "k", &[Arg::Object(host.buffer(&[0]))]);
    assert_eq!(status(launch(queue, count, &[1 << 20], &[]).unwrap()), 0);
}

#[test]
fn both_ends_of_a_pipe_may_reserve_side_by_side() {
    const SOURCE: &str = "
        kernel void produce(write_only pipe int p) {
            for (int sent = 0; sent < 300;) {
                reserve_id_t id = reserve_write_pipe(p, 3);
                if (!is_valid_reserve_id(id)) continue;
                for (int i = 2; i >= 0; i--) {
                    for (volatile int delay = 0; delay < 1000; delay++) {}
                    int value = sent + i;
                    write_pipe(p, id, i, &value);
                }
                commit_write_pipe(p, id);
                sent += 3;
            }
        }
        kernel void in_pairs(read_only pipe int p, global int *out) {
            for (int got = 0; got < 300;) {
                reserve_id_t id = work_group_reserve_read_pipe(p, 2);
                if (!is_valid_reserve_id(id)) continue;
                read_pipe(p, id, get_local_id(0), &out[got + get_local_id(0)]);
                work_group_commit_read_pipe(p, id);
                got += 2;
            }
        }
        kernel void singly(read_only pipe int p, global int *out) {
            for (int got = 0; got < 300;) got += read_pipe(p, &out[got]) == 0;
        }";
    for host in [Host::cpu(), Host::fpga()] {
        let program = host.try_build(host.source(SOURCE), "-cl-std=CL2.0").unwrap();
        for (consumer, items) in [("in_pairs", 2), ("singly", 1)] {
            let (pipe, out) = (Arg::Object(host.pipe(0, 32)), host.buffer(&[-1; 300]));
            let consumed =
                launch(host.queue(), kernel(program, consumer, &[pipe, Arg::Object(out)]), &[items], &[items]);
            assert_eq!([wait(host.start(program, "produce", &[pipe])), wait(consumed.unwrap())], [0, 0]);
            assert_eq!(host.read(out), Vec::from_iter(0..300), "{consumer}");
        }
    }
}

#[test]
fn packed_texels_are_filled_and_sampled() {
    let host = Host::cpu();
    let program = host.build(
        "kernel void k(global int4 *out, read_only image2d_t image) {
             *out = convert_int4_rte(3 * read_imagef(image, (int2)(0, 0)));
         }",
    );
    for (image_channel_order, image_channel_data_type, word) in [
        (cl::CL_RGB, cl::CL_UNORM_SHORT_565, 0xf80a),
        (cl::CL_RGB, cl::CL_UNORM_SHORT_555, 0x7c0a),
        (cl::CL_RGB, cl::CL_UNORM_INT_101010, 0x3ff0_0155),
        (cl::CL_RGBA, cl::CL_UNORM_INT_101010_2, 0xffc0_0557),
    ] {
        let (format, queue) = (cl::cl_image_format { image_channel_order, image_channel_data_type }, host.queue());
        let image = create!(clCreateImage2D(host.context, 0, &format, 1, 1, 0, null_mut())).unwrap();
        let (colour, origin, region, mut texel) = ([1.0f32, 0.0, 1.0 / 3.0, 1.0], [0; 3], [1; 3], 0u32);
        let (origin, region) = (origin.as_ptr(), region.as_ptr());
        enqueue!(clEnqueueFillImage(queue, image, colour.as_ptr().cast(), origin, region)).unwrap();
        enqueue!(clEnqueueReadImage(queue, image, 1, origin, region, 0, 0, (&raw mut texel).cast())).unwrap();
        assert_eq!((texel, host.result(program, "k", 4, &[Arg::Object(image)])), (word, vec![3, 0, 1, 3]));
    }
}

#[test]
fn the_emulator_suggests_ordinary_sizes_and_allows_huge_ones() {
    let host = Host::fpga();
    let big = kernel(host.build("kernel void k(local char *x) { x[get_local_id(0)] = 1; }"), "k", &[]);
    assert_eq!(query!(clGetKernelWorkGroupInfo(big, host.device, cl::CL_KERNEL_WORK_GROUP_SIZE) as usize), [8192]);
    assert_eq!(query!(clGetDeviceInfo(host.device, cl::CL_DEVICE_LOCAL_MEM_SIZE) as u64), [256 << 10]);
    check!(clSetKernelArg(big, 0, 1 << 20, null()));
    assert_eq!(launch(host.queue(), big, &[1 << 20], &[1 << 20]).map(wait), Ok(0));
}

#[test]
fn denormals_are_zero_only_on_request() {
    let (host, source) = (Host::cpu(), "kernel void k(global float *x, int tiny) { *x = 2 * as_float(tiny); }");
    for (options, bits) in [("-cl-denorms-are-zero", 0), ("", 128)] {
        assert_eq!(host.result(host.try_build(host.source(source), options).unwrap(), "k", 1, &[Arg::Int(64)]), [bits]);
    }
}
