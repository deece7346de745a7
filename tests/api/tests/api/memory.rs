//! Buffers, images and shared memory.

use std::ptr::{from_ref, null, null_mut};
use std::sync::Mutex;

use opencl_sys as cl;

use crate::host::{Arg, Handle, Host, kernel, launch, task, wait};
use crate::tools::assert_has;

fn sub_buffer(parent: Handle, region: [usize; 2]) -> Result<Handle, i32> {
    create!(clCreateSubBuffer(parent, 0, cl::CL_BUFFER_CREATE_TYPE_REGION, region.as_ptr().cast()))
}

#[test]
fn large_fills_and_copies_reach_every_byte() {
    const COUNT: usize = 10_000_002;
    let host = Host::cpu();
    let (queue, from, to) = (host.queue(), host.buffer(&vec![0; COUNT]), host.buffer(&vec![9; COUNT]));
    enqueue!(clEnqueueFillBuffer(queue, from, [1, 2].as_ptr().cast(), 8, 0, 4 * COUNT)).unwrap();
    wait(enqueue!(clEnqueueCopyBuffer(queue, from, to, 0, 4, 4 * COUNT - 8)).unwrap());
    assert!(host.read(to) == [&[9], &[1, 2].repeat(COUNT / 2 - 1)[..], &[9]].concat());
}

#[test]
fn rectangles_may_interleave_but_not_overlap() {
    let host = Host::cpu();
    let (queue, grid) = (host.queue(), host.buffer(&Vec::from_iter(0..12)));
    let copy = |x| {
        enqueue!(clEnqueueCopyBufferRect(
            queue,
            grid,
            grid,
            [0; 3].as_ptr(),
            [x, 1, 0].as_ptr(),
            [8, 2, 1].as_ptr(),
            16,
            0,
            16,
            0
        ))
    };
    assert_eq!(copy(4), Err(cl::CL_MEM_COPY_OVERLAP));
    wait(copy(8).unwrap());
    assert_eq!(host.read(grid), [0, 1, 2, 3, 4, 5, 0, 1, 8, 9, 4, 5]);
}

#[test]
fn a_mapped_sub_buffer_is_part_of_its_parent() {
    let host = Host::cpu();
    let (queue, parent) = (host.queue(), host.buffer(&[0; 64]));
    let part = sub_buffer(parent, [128, 16]).unwrap();
    let mapped = create!(clEnqueueMapBuffer(queue, part, 1, cl::CL_MAP_WRITE, 4, 4, 0, null(), null_mut())).unwrap();
    // SAFETY: four bytes are mapped.
    unsafe { mapped.cast::<i32>().write(5) };
    enqueue!(clEnqueueUnmapMemObject(queue, part, mapped)).unwrap();
    assert_eq!(enqueue!(clEnqueueUnmapMemObject(queue, part, mapped)), Err(cl::CL_INVALID_VALUE));
    assert_eq!(host.read(parent)[32..35], [0, 5, 0]);
}

#[test]
fn destructors_run_last_first_when_the_last_command_is_done() {
    static CALLED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    extern "C" fn note(_: Handle, number: Handle) {
        CALLED.lock().unwrap().push(number as usize);
    }
    let host = Host::cpu();
    let (buffer, gate) = (host.buffer(&[0]), create!(clCreateUserEvent(host.context)).unwrap());
    (1..=2).for_each(|number| check!(clSetMemObjectDestructorCallback(buffer, Some(note), number as Handle)));
    let fill = enqueue!(clEnqueueFillBuffer(host.queue(), buffer, from_ref(&0).cast(), 4, 0, 4) after [gate]).unwrap();
    check!(clReleaseMemObject(buffer));
    assert!(CALLED.lock().unwrap().is_empty());
    check!(clSetUserEventStatus(gate, 0));
    wait(fill);
    assert_eq!(*CALLED.lock().unwrap(), [2, 1]);
}

#[test]
fn mistakes_get_their_codes_and_the_callback_hears_why() {
    let host = Host::cpu();
    let (queue, buffer, mut room) = (host.queue(), host.buffer(&[0; 64]), [0u8; 512]);
    let room = room.as_mut_ptr().cast();
    let new = |flags, size, pointer| create!(clCreateBuffer(host.context, flags, size, pointer));
    let read = |buffer, offset, size| enqueue!(clEnqueueReadBuffer(queue, buffer, 1, offset, size, room));
    let cases = [
        (new(0, 0, null_mut()), cl::CL_INVALID_BUFFER_SIZE),
        (new(0, usize::MAX, null_mut()), cl::CL_INVALID_BUFFER_SIZE),
        (new(cl::CL_MEM_READ_ONLY | cl::CL_MEM_WRITE_ONLY, 4, null_mut()), cl::CL_INVALID_VALUE),
        (new(0, 4, room), cl::CL_INVALID_HOST_PTR),
        (sub_buffer(buffer, [4, 4]), cl::CL_MISALIGNED_SUB_BUFFER_OFFSET),
        (read(buffer, 1, 256), cl::CL_INVALID_VALUE),
        (read(buffer, usize::MAX, 2), cl::CL_INVALID_VALUE),
        (read(queue, 0, 4), cl::CL_INVALID_MEM_OBJECT),
        (read(host.pipe(0, 4), 0, 4), cl::CL_INVALID_MEM_OBJECT),
        (read(Host::cpu().buffer(&[0]), 0, 4), cl::CL_INVALID_CONTEXT),
        (read(new(cl::CL_MEM_HOST_NO_ACCESS, 4, null_mut()).unwrap(), 0, 4), cl::CL_INVALID_OPERATION),
        (enqueue!(clEnqueueCopyBuffer(queue, buffer, buffer, 0, 4, 8)), cl::CL_MEM_COPY_OVERLAP),
        (enqueue!(clEnqueueFillBuffer(queue, buffer, room, 3, 0, 6)), cl::CL_INVALID_VALUE),
        (enqueue!(clEnqueueMarkerWithWaitList(queue) after [buffer]), cl::CL_INVALID_EVENT_WAIT_LIST),
        (create!(clCreateFromGLBuffer(host.context, 0, 1)), cl::CL_INVALID_OPERATION),
    ];
    cases.into_iter().enumerate().for_each(|(index, (outcome, code))| assert_eq!(outcome, Err(code), "case {index}"));
    assert_has(
        &host.messages(),
        &["clEnqueueReadBuffer: CL_INVALID_VALUE: 256 bytes at offset 1 reach past the end of 256 bytes"],
    );
}

#[test]
fn kernels_follow_pointers_in_shared_memory() {
    let host = Host::cpu();
    let follow =
        kernel(host.build("kernel void follow(global ulong *link) { *(global int *)*link += 1; }"), "follow", &[]);
    let allocate: unsafe extern "C" fn(Handle, *const u64, usize, u32, *mut i32) -> *mut i32 =
        host.extension(c"clHostMemAllocINTEL");
    let free: unsafe extern "C" fn(Handle, *mut i32) -> i32 = host.extension(c"clMemBlockingFreeINTEL");
    let link = call!(clSVMAlloc(host.context, cl::CL_MEM_SVM_FINE_GRAIN_BUFFER, 16, 0)).cast::<*mut i32>();
    let set_pointer = |pointer: *mut *mut i32| check!(clSetKernelArgSVMPointer(follow, 0, pointer.cast()));
    // SAFETY: both allocations are large enough, and the kernel has ended when the target is read.
    unsafe {
        let target = allocate(host.context, null(), 4, 0, null_mut());
        target.write(41);
        link.add(1).write(target);
        set_pointer(link.add(1));
        wait(task(host.queue(), follow));
        assert_eq!(*target, 42);
        assert_eq!([free(host.context, target), free(host.context, target)], [0, cl::CL_INVALID_VALUE]);
    }
}

#[test]
fn a_kernel_samples_an_image_that_commands_filled() {
    let host = Host::cpu();
    let format = cl::cl_image_format { image_channel_order: cl::CL_BGRA, image_channel_data_type: cl::CL_UNORM_INT8 };
    let mut rows = [[0u8, 0, 10, 0, 0, 0, 20, 0, 99, 99, 99, 99], [0, 0, 30, 0, 0, 0, 40, 0, 99, 99, 99, 99]];
    let image =
        create!(clCreateImage2D(host.context, cl::CL_MEM_COPY_HOST_PTR, &format, 2, 2, 12, rows.as_mut_ptr().cast()))
            .unwrap();
    let sampler =
        create!(clCreateSampler(host.context, 0, cl::CL_ADDRESS_CLAMP_TO_EDGE, cl::CL_FILTER_NEAREST)).unwrap();
    let program = host.build(
        "kernel void red(global int *out, read_only image2d_t image, sampler_t sampler) {
             int x = get_global_id(0), y = get_global_id(1);
             out[3 * y + x] = round(255 * read_imagef(image, sampler, (int2)(x, y)).x);
         }",
    );
    let (queue, out) = (host.queue(), host.buffer(&[0; 6]));
    let fill = |x| {
        enqueue!(clEnqueueFillImage(
            queue,
            image,
            [1f32, 0.0, 0.0, 0.0].as_ptr().cast(),
            [x, 1, 0].as_ptr(),
            [1; 3].as_ptr()
        ))
    };
    assert_eq!(fill(2), Err(cl::CL_INVALID_VALUE));
    fill(0).unwrap();
    wait(launch(queue, kernel(program, "red", &[out, image, sampler].map(Arg::Object)), &[3, 2], &[]).unwrap());
    assert_eq!(host.read(out), [10, 20, 20, 255, 40, 40]);
}

#[test]
fn parallel_work_items_share_a_pipe() {
    let host = Host::cpu();
    let source = "kernel void put(write_only pipe int p) { int x = get_global_id(0); write_pipe(p, &x); }
                  kernel void take(global int *seen, read_only pipe int p) { int x; if (read_pipe(p, &x) == 0) seen[x]++; }";
    let program = host.try_build(host.source(source), "-cl-std=CL2.0").unwrap();
    let (queue, pipe, seen) = (host.queue(), host.pipe(0, 5000), host.buffer(&[0; 5000]));
    launch(queue, kernel(program, "put", &[Arg::Object(pipe)]), &[5000], &[]).unwrap();
    wait(launch(queue, kernel(program, "take", &[seen, pipe].map(Arg::Object)), &[6000], &[]).unwrap());
    assert_eq!(host.read(seen), [1; 5000]);
}

#[test]
fn an_image_has_default_flags_and_its_pitches_cannot_overflow() {
    let host = Host::cpu();
    let format = cl::cl_image_format { image_channel_order: cl::CL_R, image_channel_data_type: cl::CL_UNORM_INT8 };
    let volume =
        |flags, slice, texels| create!(clCreateImage3D(host.context, flags, &format, 1, 1, 2, 0, slice, texels));
    let image = volume(0, 0, null_mut()).unwrap();
    assert_eq!(query!(clGetMemObjectInfo(image, cl::CL_MEM_FLAGS) as u64), [cl::CL_MEM_READ_WRITE]);
    assert_eq!(volume(cl::CL_MEM_USE_HOST_PTR, 1 << 63, [0u8; 2].as_mut_ptr().cast()), Err(cl::CL_INVALID_IMAGE_SIZE));
}

#[test]
fn unified_memory_is_forgotten_however_it_is_freed() {
    let host = Host::cpu();
    let allocate: extern "C" fn(Handle, *const u64, usize, u32, *mut i32) -> Handle =
        host.extension(c"clHostMemAllocINTEL");
    let ask: extern "C" fn(Handle, Handle, u32, usize, &mut u32, *mut usize) -> i32 =
        host.extension(c"clGetMemAllocInfoINTEL");
    // The allocator soon hands out an address again.
    for _ in 0..100 {
        call!(clSVMFree(host.context, allocate(host.context, null(), 4 << 20, 0, null_mut())));
        let (shared, mut kind) = (call!(clSVMAlloc(host.context, 0, 4 << 20, 0)), 0);
        assert_eq!(ask(host.context, shared, cl::CL_MEM_ALLOC_TYPE_INTEL, 4, &mut kind, null_mut()), 0);
        assert_eq!(kind, cl::CL_MEM_TYPE_UNKNOWN_INTEL);
        call!(clSVMFree(host.context, shared));
    }
}

#[test]
fn only_shared_memory_has_a_first_placement() {
    let host = Host::cpu();
    let code = |function, flags| {
        let allocate: extern "C" fn(Handle, Handle, &[u64; 3], usize, u32, &mut i32) -> Handle =
            host.extension(function);
        let mut code = 0;
        allocate(host.context, host.device, &[cl::CL_MEM_ALLOC_FLAGS_INTEL, flags, 0], 4, 0, &mut code);
        code
    };
    let (flags, refused) = ([0b001, 0b010, 0b101, 0b110], cl::CL_INVALID_PROPERTY);
    assert_eq!(flags.map(|flags| code(c"clSharedMemAllocINTEL", flags)), [0, 0, 0, refused]);
    assert_eq!(flags.map(|flags| code(c"clDeviceMemAllocINTEL", flags)), [0, refused, refused, refused]);
}
