//! Channels, pipes and files on the FPGA emulator.

use std::fs;
use std::process::Command;
use std::ptr::from_ref;

use opencl_sys as cl;

use crate::host::Arg::{Int, Object};
use crate::host::{Handle, Host, eventually, in_dialect, kernel, launch, status, task, wait};
use crate::tools::{assert_has, folder, rerun, succeed};

const FILL: &str = "
    channel int bare, five __attribute__((depth(5)));
    kernel void fill(global int *out) {
        for (out[0] = 0; write_channel_nb_intel(bare, 0); out[0]++) {}
        for (out[1] = 0; write_channel_nb_intel(five, 0); out[1]++) {}
    }";

fn capacities() -> Vec<i32> {
    let host = Host::fpga();
    host.result(host.design(FILL), "fill", 2, &[])
}

#[test]
fn channels_have_their_exact_depth() {
    assert_eq!(capacities(), [1, 5]);
}

#[test]
fn the_default_depth_mode_deepens_channels_that_declare_none() {
    assert!(rerun(&["--depth", "Default"]).is_some() || capacities() == [256, 5]);
}

#[test]
fn ignoring_depths_deepens_all_channels() {
    assert!(rerun(&["--depth", "ignore-depth"]).is_some() || capacities() == [256, 256]);
}

#[test]
fn data_that_is_left_at_release_gets_a_warning() {
    let Some(output) = rerun(&[]) else {
        let host = Host::fpga();
        let program = host.design(FILL);
        let fill = kernel(program, "fill", &[Object(host.buffer(&[0; 2]))]);
        wait(task(host.queue(), fill));
        check!(clReleaseKernel(fill));
        check!(clReleaseProgram(program));
        return std::thread::sleep(std::time::Duration::from_millis(200));
    };
    assert_has(&output, &["unread data left in its channels: 1 in `bare`, 5 in `five`"]);
}

#[test]
fn structs_cross_two_thousand_compute_units() {
    let host = Host::fpga();
    let program = host.design(
        "typedef struct { char tag; long sum; } item;
         channel item link[2001];
         AUTORUN __attribute__((num_compute_units(2000))) kernel void add() {
             item it = read_channel_intel(link[get_compute_id(0)]);
             it.sum += get_compute_id(0);
             write_channel_intel(link[get_compute_id(0) + 1], it);
         }
         kernel void put() { for (int i = 0; i < 100; i++) write_channel_intel(link[0], ((item){ i, 1 })); }
         kernel void take(global int *out) {
             for (int i = 0; i < 100; i++) { item it = read_channel_intel(link[2000]); out[i] = it.sum + it.tag; }
         }",
    );
    host.start(program, "put", &[]);
    assert_eq!(host.result(program, "take", 100, &[]), Vec::from_iter((0..100).map(|i| 1_999_001 + i)));
}

#[test]
fn work_items_take_turns_in_a_loop_and_drop_out_when_done() {
    let host = Host::fpga();
    let program = host.design(
        "channel int c;
         kernel void put() { for (int i = 0; i <= get_local_id(0); i++) write_channel_intel(c, 10 * i + (int)get_global_id(0)); }
         kernel void take(global int *out) { for (int i = 0; i < 12; i++) out[i] = read_channel_intel(c); }",
    );
    launch(host.queue(), kernel(program, "put", &[]), &[6], &[3]).unwrap();
    assert_eq!(host.result(program, "take", 12, &[]), [0, 1, 2, 11, 12, 22, 3, 4, 5, 14, 15, 25]);
}

#[test]
fn a_token_in_a_channel_publishes_global_memory() {
    let host = Host::fpga();
    let program = host.design(
        "channel int ready, done;
         kernel void put(global int *shared) {
             for (int i = 1; i <= 5; i++) {
                 *shared = i;
                 mem_fence(CLK_GLOBAL_MEM_FENCE | CLK_CHANNEL_MEM_FENCE);
                 write_channel_intel(ready, 0);
                 read_channel_intel(done);
             }
         }
         kernel void take(global int *restrict out, global const int *restrict shared, int n) {
             for (int i = 0; i < n; i++) { read_channel_intel(ready); out[i] = *shared; write_channel_intel(done, 0); }
         }",
    );
    let shared = Object(host.buffer(&[0]));
    host.start(program, "put", &[shared]);
    assert_eq!(host.result(program, "take", 5, &[shared, Int(5)]), [1, 2, 3, 4, 5]);
}

#[test]
fn kernels_that_spin_or_count_leave_room_for_the_others() {
    let host = Host::fpga();
    let program = host.design(
        "channel int time, request[3], reply;
         AUTORUN kernel void clock() { for (int t = 0;; t++) write_channel_nb_intel(time, t); }
         AUTORUN kernel void idle() { while (1) {} }
         AUTORUN kernel void arbiter() {
             for (int port = 0;; port = (port + 1) % 3) {
                 bool valid;
                 int x = read_channel_nb_intel(request[port], &valid);
                 if (!valid) continue;
                 for (int delay = 0; delay < 5000; delay++) read_channel_nb_intel(request[0], &valid);
                 write_channel_intel(reply, x + port);
             }
         }
         kernel void ask(global int *out, volatile global int *go) {
             while (!*go) {}
             int before = read_channel_intel(time);
             write_channel_intel(request[2], 40);
             out[0] = read_channel_intel(reply);
             out[1] = read_channel_intel(time) > before;
         }",
    );
    let (out, go) = (host.buffer(&[0; 2]), host.buffer(&[0]));
    let ask = host.start(program, "ask", &[Object(out), Object(go)]);
    eventually(|| status(ask) == cl::CL_RUNNING);
    enqueue!(clEnqueueWriteBuffer(host.queue(), go, 1, 0, 4, from_ref(&1).cast())).unwrap();
    assert_eq!(wait(ask), 0, "{}", host.messages());
    assert_eq!(host.read(out), [42, 1]);
}

#[test]
fn designs_that_hardware_cannot_have_are_refused_with_their_lines() {
    let host = Host::fpga();
    let cases = [
        (
            "channel int c[2];\nkernel void a() { write_channel_intel(c[1], 0); }\nkernel void b() { write_channel_intel(c[1], 0); }",
            ":3: kernel `b` writes channel `c[1]`, and so does `a` at <source>:2",
        ),
        (
            "channel int c[2];\nAUTORUN __attribute__((num_compute_units(3))) kernel void a() { read_channel_intel(c[get_compute_id(0) / 2]); }",
            ":2: kernel `a(1)` reads channel `c[0]`, and so does `a(0)`",
        ),
        ("channel int c __attribute__((io(\"x\")));\nAUTORUN kernel void a() { read_channel_intel(c); }", "autorun"),
        ("AUTORUN __attribute__((num_compute_units(1000, 1000))) kernel void a() {}", "compute units"),
    ];
    for (source, message) in cases {
        assert_has(&host.try_build(host.source(&in_dialect(source)), "").unwrap_err().1, &[message]);
    }
}

#[test]
fn a_pipe_joins_two_programs_and_the_host_feeds_another() {
    let host = Host::fpga();
    let first = host.design(
        "#pragma OPENCL EXTENSION cl_intel_fpga_host_pipe : enable
         kernel void double_up(read_only pipe int __attribute__((blocking, intel_host_accessible)) in, write_only pipe int __attribute__((blocking)) out) {
             for (int i = 0, x; i < 20; i++) { read_pipe(in, &x); x *= 2; write_pipe(out, &x); }
         }",
    );
    let second = host.design(
        "kernel void take(global int *out, read_only pipe int __attribute__((blocking)) in) {
             for (int i = 0, x; i < 20; i++) { read_pipe(in, &x); out[i] = x; }
         }",
    );
    let write: extern "C" fn(Handle, &i32) -> i32 = host.extension(c"clWritePipeIntelFPGA");
    let (down, link, out) =
        (host.pipe(cl::CL_MEM_READ_ONLY | cl::CL_MEM_HOST_WRITE_ONLY, 2), host.pipe(0, 3), host.buffer(&[0; 20]));
    assert_eq!([0, 1, 2].map(|x| write(down, &x)), [0, 0, -1111]);
    assert_eq!(write(link, &0), cl::CL_INVALID_MEM_OBJECT);
    host.start(first, "double_up", &[Object(down), Object(link)]);
    let take = host.start(second, "take", &[Object(out), Object(link)]);
    (2..20).for_each(|x| eventually(|| write(down, &x) == 0));
    assert_eq!(wait(take), 0);
    assert_eq!(host.read(out), Vec::from_iter((0..40).step_by(2)));
}

#[test]
fn an_io_channel_waits_for_its_file_and_replaces_its_output() {
    let (host, files) = (Host::fpga(), folder(&[("out", "what an earlier run left")]));
    let [input, output] = ["in", "out"].map(|name| files.path().join(name));
    let program = host.design(&format!(
        "channel char in __attribute__((io({input:?}))), out __attribute__((io({output:?})));
         kernel void shout() {{ for (int i = 0; i < 4; i++) write_channel_intel(out, read_channel_intel(in) - 32); }}"
    ));
    let shout = host.start(program, "shout", &[]);
    fs::write(&input, "ab").unwrap();
    eventually(|| fs::read(&output).unwrap() == b"AB");
    std::io::Write::write_all(&mut fs::File::options().append(true).open(input).unwrap(), b"cd").unwrap();
    assert_eq!(wait(shout), 0);
    assert_eq!(fs::read(output).unwrap(), b"ABCD");
}

#[test]
fn named_pipes_link_two_designs_live() {
    let (hosts, files) = ([Host::fpga(), Host::fpga()], folder(&[]));
    let [east, west] = ["east", "west"].map(|name| files.path().join(name));
    succeed(Command::new("mkfifo").args([&east, &west]));
    let board = |host: &Host, input, output, body| {
        let channels = format!("channel int in __attribute__((io({input:?}))), out __attribute__((io({output:?})));");
        host.design(&format!(
            "{channels} kernel void k(global int *last) {{ for (int i = 0; i < 20; i++) {{ {body} }} }}"
        ))
    };
    let echo = board(&hosts[0], &east, &west, "write_channel_intel(out, read_channel_intel(in) + 1);");
    let ask = board(&hosts[1], &west, &east, "write_channel_intel(out, *last); *last = read_channel_intel(in);");
    hosts[0].start(echo, "k", &[Object(hosts[0].buffer(&[0]))]);
    assert_eq!(hosts[1].result(ask, "k", 1, &[]), [19]);
}

#[test]
fn polling_gives_the_same_interleaving_however_the_host_is_timed() {
    let host = Host::fpga();
    let source = "
        channel int c __attribute__((depth(3)));
        kernel void poll(global int *tries) {
            for (int i = 0, n = 0; i < 50 && n < 1 << 30; n++) { bool valid; read_channel_nb_intel(c, &valid); if (valid) tries[i++] = n; }
        }
        kernel void put() { for (int i = 0; i < 50; i++) write_channel_intel(c, i); }";
    let run = |pause| {
        let (program, tries) = (host.design(source), host.buffer(&[0; 50]));
        let (queue, put) = (host.queue(), kernel(program, "put", &[]));
        let poll = host.start(program, "poll", &[Object(tries)]);
        std::thread::sleep(std::time::Duration::from_micros(pause));
        task(queue, put);
        wait(poll);
        host.read(tries)
    };
    // A host that is held up past the scheduler's patience is outside the promise, so one run in five may differ.
    let runs = [0, 300, 1000, 2000, 3000].map(run);
    assert!(runs.iter().any(|first| runs.iter().filter(|other| *other == first).count() >= 4), "{runs:?}");
}

#[test]
fn the_work_items_of_an_autorun_kernel_keep_coming() {
    let host = Host::fpga();
    let program = host.design(
        "channel int c;
         __attribute__((autorun, reqd_work_group_size(4, 1, 1))) kernel void ids() {
             write_channel_intel(c, (int)(10 * get_global_id(0) + get_local_id(0)));
         }
         kernel void take(global int *out) { for (int i = 0; i < 6; i++) out[i] = read_channel_intel(c); }",
    );
    assert_eq!(host.result(program, "take", 6, &[]), [0, 11, 22, 33, 40, 51]);
}

#[test]
fn kernels_take_turns_through_volatile_memory_and_atomics() {
    let host = Host::fpga();
    let program = host.design(
        "kernel void ping(volatile global int *f) { for (int i = 1; i <= 20; i++) { f[0] = i; while (f[1] != i) {} } }
         kernel void pong(global int *f) { for (int i = 1; i <= 20; i++) { while (atomic_or(f, 0) != i) {} atomic_inc(f + 1); } }",
    );
    let flags = host.buffer(&[0; 2]);
    assert_eq!(["ping", "pong"].map(|name| host.start(program, name, &[Object(flags)])).map(wait), [0; 2]);
    assert_eq!(host.read(flags), [20, 20]);
}

#[test]
fn launches_of_one_kernel_from_two_queues_run_in_turn() {
    let host = Host::fpga();
    let program = host.design(
        "channel int c;
         kernel void put(int x) { for (int i = 0; i < 3; i++) write_channel_intel(c, x); }
         kernel void take(global int *out) { for (int i = 0; i < 6; i++) out[i] = read_channel_intel(c); }",
    );
    (1..=2).for_each(|x| _ = host.start(program, "put", &[Int(x)]));
    assert_eq!(host.result(program, "take", 6, &[]), [1, 1, 1, 2, 2, 2]);
}

#[test]
fn a_waiting_design_uses_no_processor_time() {
    if rerun(&[]).is_some() {
        return;
    }
    let host = Host::fpga();
    let program = host.design(
        "channel int c, time;
         AUTORUN kernel void clock() { for (int t = 0;; t++) write_channel_nb_intel(time, t); }
         kernel void poll() { for (bool valid = false; !valid;) read_channel_nb_intel(c, &valid); }
         kernel void put() { write_channel_intel(c, 0); }",
    );
    let poll = host.start(program, "poll", &[]);
    let is_asleep = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("stat")).is_ok_and(|stat| stat.contains("(tandem-fpga) S"))
    };
    eventually(|| fs::read_dir("/proc/self/task").unwrap().flatten().any(is_asleep));
    host.start(program, "put", &[]);
    assert_eq!(wait(poll), 0);
}

#[test]
fn the_host_maps_blocks_of_packets() {
    let host = Host::fpga();
    let program = host.design(
        "#pragma OPENCL EXTENSION cl_intel_fpga_host_pipe : enable
         #define HOST __attribute__((blocking, intel_host_accessible))
         kernel void negate(read_only pipe int HOST in, write_only pipe int HOST out) {
             for (int i = 0, x; i < 3; i++) { read_pipe(in, &x); x = -x; write_pipe(out, &x); }
         }",
    );
    let map: extern "C" fn(Handle, u64, usize, &mut usize, &mut i32) -> Option<&'static mut [i32; 3]> =
        host.extension(c"clMapHostPipeIntelFPGA");
    let unmap: extern "C" fn(Handle, &[i32; 3], usize, &mut usize) -> i32 = host.extension(c"clUnmapHostPipeIntelFPGA");
    let [down, up] = [cl::CL_MEM_HOST_WRITE_ONLY, cl::CL_MEM_HOST_READ_ONLY].map(|flags| host.pipe(flags, 8));
    let negate = host.start(program, "negate", &[Object(down), Object(up)]);
    let (mut size, mut code) = (0, 0);
    let window = map(down, 0, 12, &mut size, &mut code).unwrap();
    *window = [1, 2, 3];
    assert_eq!([8, 4].map(|bytes| unmap(down, window, bytes, &mut size)), [0; 2]);
    wait(negate);
    assert_eq!(*map(up, 0, 32, &mut size, &mut code).unwrap(), [-1, -2, -3]);
    assert_eq!(size, 12);
}

#[test]
fn a_blocked_reader_hears_of_packets_that_a_later_program_reserves() {
    let host = Host::fpga();
    let reader = host.design(
        "kernel void take(global int *out, read_only pipe int __attribute__((blocking)) in) {
             int x; read_pipe(in, &x); *out = x;
         }
         kernel void greet(write_only pipe int out) { int x = 0; write_pipe(out, &x); }",
    );
    let writer = host.design(
        "kernel void put(write_only pipe int out) {
             int x = 7;
             reserve_id_t place = reserve_write_pipe(out, 1);
             write_pipe(out, place, 0, &x);
             commit_write_pipe(out, place);
         }",
    );
    let (link, out) = (host.pipe(0, 4), host.buffer(&[0]));
    let take = host.start(reader, "take", &[Object(out), Object(link)]);
    // Once this has run, so has `take`, up to its read.
    wait(host.start(reader, "greet", &[Object(host.pipe(0, 4))]));
    host.start(writer, "put", &[Object(link)]);
    eventually(|| status(take) == 0);
    assert_eq!(host.read(out), [7]);
}
