//! What the emulator says when kernels cannot go on.

use std::time::{Duration, Instant};

use crate::host::Arg::{Int, Object};
use crate::host::{FAILED, Host, eventually, kernel, status, task, wait};
use crate::tools::{assert_has, rerun};

const PAIR: &str = "channel int c __attribute__((depth(2)));
    kernel void put(int n) { for (int i = 0; i < n; i++) write_channel_intel(c, i); }
    kernel void take(global int *out, int n) { for (int i = 0; i < n; i++) out[i] = read_channel_intel(c); }";

#[test]
fn a_cycle_fails_at_once_even_if_one_kernel_polls_and_another_runs_on() {
    let host = Host::fpga();
    let program = host.design(
        "channel int ab, ba, tick, tock;
         kernel void a() { write_channel_intel(ab, read_channel_intel(ba)); }
         kernel void b(global int *tries) {
             bool valid = false;
             int n = 0;
             for (; !valid; n++) read_channel_nb_intel(ab, &valid);
             write_channel_intel(ba, *tries = n);
         }
         AUTORUN kernel void left() { write_channel_intel(tick, 0); read_channel_intel(tock); }
         AUTORUN kernel void right() { write_channel_intel(tock, read_channel_intel(tick)); }",
    );
    let events = [host.start(program, "a", &[]), host.start(program, "b", &[Object(host.buffer(&[0]))])];
    eventually(|| events.iter().all(|&event| status(event) < 0));
    let rows =
        [":2  waits to read `ba` (empty, holds 0 of depth 1), which only `b` writes", ":6  keeps trying to read `ab`"];
    assert_has(
        &host.messages(),
        &["deadlock between kernels `a` and `b`", rows[0], rows[1], "more depth will not help"],
    );
    check!(clReleaseProgram(program));
}

#[test]
fn a_partner_in_the_same_queue_is_a_deadlock_once_the_host_waits_and_a_second_try_works() {
    let host = Host::fpga();
    let (program, queue, out) = (host.design(PAIR), host.queue(), host.buffer(&[0; 5]));
    let put = task(queue, kernel(program, "put", &[Int(5)]));
    let take = task(queue, kernel(program, "take", &[Object(out), Int(5)]));
    check!(clFinish(queue));
    assert_eq!([wait(put), wait(take)], [FAILED; 2]);
    assert_has(
        &host.messages(),
        &["deadlock", "`c` (full, holds 2 of depth 2)", "queued behind `put`", "its own queue", "hardware might hide"],
    );

    task(queue, kernel(program, "put", &[Int(5)]));
    assert_eq!(host.result(program, "take", 5, &[Int(5)]), [0, 1, 2, 3, 4]);
}

#[test]
fn pipes_are_covered_too() {
    let host = Host::fpga();
    let program = host.design(
        "kernel void relay(read_only pipe int __attribute__((blocking)) in, write_only pipe int __attribute__((blocking)) out) {
             int x; read_pipe(in, &x); write_pipe(out, &x);
         }",
    );
    let pipe = Object(host.pipe(0, 4));
    assert_eq!(wait(host.start(program, "relay", &[pipe, pipe])), FAILED);
    assert_has(&host.messages(), &["deadlock in kernel `relay`", "pipe `in` (empty, holds 0 of depth 4)"]);
}

#[test]
fn a_stall_that_the_host_could_end_is_one_warning() {
    // The threads of other tests would put the warning off.
    if rerun(&[]).is_some() {
        return;
    }
    let host = Host::fpga();
    let program = host.design(PAIR) as usize;
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| host.result(program as _, "take", 2, &[Int(2)]));
        let mut messages = String::new();
        eventually(|| {
            messages += &host.messages();
            !messages.is_empty()
        });
        assert_has(&messages, &["warning", "which only `put` writes, and that is not running", "enqueue `put`"]);
        host.start(program as _, "put", &[Int(2)]);
        assert_eq!(reader.join().unwrap(), [0, 1]);
    });
    assert_eq!(host.messages(), "");
}

#[test]
fn a_stall_gets_no_warning_while_another_thread_works_towards_its_end() {
    let Some(output) = rerun(&[]) else {
        let host = Host::fpga();
        let program = host.design(PAIR) as usize;
        return std::thread::scope(|scope| {
            let reader = scope.spawn(|| host.result(program as _, "take", 2, &[Int(2)]));
            let start = Instant::now();
            while start.elapsed() < Duration::from_millis(1500) {
                std::thread::yield_now();
            }
            host.start(program as _, "put", &[Int(2)]);
            assert_eq!(reader.join().unwrap(), [0, 1]);
        });
    };
    assert!(!output.contains("tandem:"), "{output}");
}

#[test]
fn the_stall_timeout_fails_a_stall_but_not_a_slow_kernel() {
    let Some(output) = rerun(&["--stall-timeout", "0.05"]) else {
        let host = Host::fpga();
        let slow = host.design(
            "channel int c, stop;
             kernel void think(int n) {
                 bool stopped = false;
                 uint x = 1;
                 for (int i = 0; i < n && !stopped; i++) { read_channel_nb_intel(stop, &stopped); x = 5 * x + 1; }
                 write_channel_intel(c, x != 0);
             }
             kernel void take(global int *out) { *out = read_channel_intel(c); }",
        );
        host.start(slow, "think", &[Int(5_000_000)]);
        assert_eq!(host.result(slow, "take", 1, &[]), [1]);
        return assert_eq!(wait(host.start(host.design(PAIR), "put", &[Int(3)])), FAILED);
    };
    assert_has(&output, &["tandem: error: deadlock: no kernel has moved for 50ms", "which only `take` reads"]);
    assert!(!output.contains("think"), "{output}");
}

#[test]
fn an_index_out_of_range_fails_the_kernel_and_releases_its_partner() {
    let host = Host::fpga();
    let program = host.design(
        "channel int c[2];
         kernel void put(int i) { write_channel_intel(c[i], 1); }
         kernel void take() { read_channel_intel(c[0]); }",
    );
    let events = [host.start(program, "take", &[]), host.start(program, "put", &[Int(-1)])];
    assert_eq!(events.map(wait), [FAILED; 2]);
    assert_has(
        &host.messages(),
        &[
            ":2: channel index out of range: work-item 0 of kernel `put` uses index",
            "channel `c[2]`",
            "that has failed",
        ],
    );
}

#[test]
fn a_cycle_may_pass_through_two_queues() {
    let host = Host::fpga();
    let program = host.design(
        "channel int c, d;
         kernel void take_c() { read_channel_intel(c); }
         kernel void put_c() { write_channel_intel(c, 0); }
         kernel void take_d() { read_channel_intel(d); }
         kernel void put_d() { write_channel_intel(d, 0); }",
    );
    let line = |names: [&str; 2]| {
        let queue = host.queue();
        names.map(|name| task(queue, kernel(program, name, &[])))[1]
    };
    assert_eq!([line(["take_c", "put_d"]), line(["take_d", "put_c"])].map(wait), [FAILED; 2]);
    assert_has(&host.messages(), &["only `put_c` writes, and that is queued behind `take_d`"]);
}
