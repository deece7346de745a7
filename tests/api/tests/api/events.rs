//! Queues, events and threads.

use std::ptr::null_mut;
use std::sync::Mutex;

use opencl_sys as cl;

use crate::host::{Arg, Handle, Host, eventually, kernel, launch, status, task, wait};

const APPEND: &str = "kernel void append(global int *x, int digit) { *x = 10 * *x + digit; }";

#[test]
fn an_in_order_queue_holds_commands_back_and_needs_no_flush() {
    let host = Host::cpu();
    let (program, x, queue) = (host.build(APPEND), host.buffer(&[0]), host.queue());
    let gate = create!(clCreateUserEvent(host.context)).unwrap();
    enqueue!(clEnqueueMarkerWithWaitList(queue) after [gate]).unwrap();
    let events = [1, 2, 3].map(|digit| task(queue, kernel(program, "append", &[Arg::Object(x), Arg::Int(digit)])));
    assert_eq!(events.map(status), [cl::CL_QUEUED; 3]);
    check!(clSetUserEventStatus(gate, 0));
    eventually(|| status(events[2]) == cl::CL_COMPLETE);
    assert_eq!(host.read(x), [123]);
    assert_eq!(call!(clSetUserEventStatus(gate, 0)), cl::CL_INVALID_OPERATION);
}

#[test]
fn an_out_of_order_queue_only_orders_at_barriers() {
    let host = Host::cpu();
    let (program, x, queue) =
        (host.build(APPEND), host.buffer(&[0]), host.queue_with(cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE));
    let append = |digit| kernel(program, "append", &[Arg::Object(x), Arg::Int(digit)]);
    let gate = create!(clCreateUserEvent(host.context)).unwrap();
    enqueue!(clEnqueueTask(queue, append(2)) after [gate]).unwrap();
    assert_eq!(wait(task(queue, append(1))), 0);
    enqueue!(clEnqueueBarrierWithWaitList(queue)).unwrap();
    assert_eq!(status(task(queue, append(3))), cl::CL_QUEUED);
    check!(clSetUserEventStatus(gate, 0));
    check!(clFinish(queue));
    assert_eq!(host.read(x), [123]);
}

#[test]
fn a_failure_ends_a_long_line_of_waiting_commands_and_the_queue_goes_on() {
    let host = Host::cpu();
    let (x, queue) = (host.buffer(&[0]), host.queue());
    let append = kernel(host.build(APPEND), "append", &[Arg::Object(x), Arg::Int(7)]);
    let gate = create!(clCreateUserEvent(host.context)).unwrap();
    enqueue!(clEnqueueTask(queue, append) after [gate]).unwrap();
    let last = (0..50_000).fold(gate, |_, _| task(queue, append));
    check!(clSetUserEventStatus(gate, -1));
    assert_eq!(wait(last), cl::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_eq!(wait(task(queue, append)), 0);
    assert_eq!(host.read(x), [7]);
}

#[test]
fn callbacks_and_times_follow_the_states_in_order() {
    static SEEN: Mutex<Vec<i32>> = Mutex::new(Vec::new());
    extern "C" fn note(_: Handle, status: i32, _: Handle) {
        SEEN.lock().unwrap().push(status);
    }
    let host = Host::cpu();
    let gate = create!(clCreateUserEvent(host.context)).unwrap();
    let event =
        enqueue!(clEnqueueMarkerWithWaitList(host.queue_with(cl::CL_QUEUE_PROFILING_ENABLE)) after [gate]).unwrap();
    (0..3).for_each(|status| check!(clSetEventCallback(event, status, Some(note), null_mut())));
    let early = call!(clGetEventProfilingInfo(event, cl::CL_PROFILING_COMMAND_END, 0, null_mut(), null_mut()));
    assert_eq!(early, cl::CL_PROFILING_INFO_NOT_AVAILABLE);
    let mut released = 0;
    check!(clGetHostTimer(host.device, &mut released));
    check!(clSetUserEventStatus(gate, 0));
    eventually(|| SEEN.lock().unwrap().len() == 3);
    assert_eq!(*SEEN.lock().unwrap(), [cl::CL_SUBMITTED, cl::CL_RUNNING, cl::CL_COMPLETE]);
    let time = |name| query!(clGetEventProfilingInfo(event, name) as u64)[0];
    let [queued, submitted, started, ended] =
        std::array::from_fn(|index| time(cl::CL_PROFILING_COMMAND_QUEUED + index as u32));
    assert!([queued, released, submitted, started, ended].is_sorted());
}

#[test]
fn many_threads_build_and_share_a_queue() {
    for host in [Host::cpu(), Host::fpga()] {
        let (host, total, shared) = (&host, host.buffer(&[0; 256]) as usize, host.queue() as usize);
        std::thread::scope(|scope| {
            for step in 1..=8 {
                scope.spawn(move || {
                    let program =
                        host.build(&format!("kernel void add(global int *x) {{ x[get_global_id(0)] += {step}; }}"));
                    let add = kernel(program, "add", &[Arg::Object(total as Handle)]);
                    for round in 0..300 {
                        let event = launch(shared as Handle, add, &[256], &[]).unwrap();
                        assert!(round % 16 != 0 || wait(event) == 0);
                        check!(clReleaseEvent(event));
                    }
                    check!(clReleaseKernel(add));
                    check!(clReleaseProgram(program));
                });
            }
        });
        check!(clFinish(shared as Handle));
        assert_eq!(host.read(total as Handle), [300 * 36; 256]);
    }
}

#[test]
fn a_native_kernel_gets_the_addresses_of_its_buffers() {
    unsafe extern "C" fn increment(args: Handle) {
        // SAFETY: the arguments are one pointer to an int.
        unsafe { **args.cast::<*mut i32>() += 1 }
    }
    let host = Host::cpu();
    let x = host.buffer(&[41]);
    let mut args = x;
    let args = (&raw mut args).cast();
    wait(
        enqueue!(clEnqueueNativeKernel(host.queue(), Some(increment), args, 8, 1, &x, &mut args.cast_const())).unwrap(),
    );
    assert_eq!(host.read(x), [42]);
}

#[test]
fn a_line_of_commands_behind_an_abandoned_user_event_is_freed() {
    let host = Host::cpu();
    let (queue, gate) = (host.queue(), create!(clCreateUserEvent(host.context)).unwrap());
    (0..100_000).for_each(|_| check!(clEnqueueMarkerWithWaitList(queue, 1, &gate, null_mut())));
    check!(clReleaseCommandQueue(queue));
    check!(clReleaseEvent(gate));
    assert_eq!(call!(clReleaseContext(host.context)), cl::CL_SUCCESS);
}
