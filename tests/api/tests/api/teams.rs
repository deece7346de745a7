//! Designs that run long enough to be spread over the cores keep their results, depths and deadlocks.

use crate::host::{Arg, Host, kernel, wait};
use crate::tools::assert_has;

/// `last` takes `n` of the words that `first` sends through three slow stages.
const STAGES: &str = "
channel uint link[4] __attribute__((depth(2)));
kernel void first(global int *sent, int n) {
    for (int i = 0; i < n; *sent = ++i) write_channel_intel(link[0], i);
}
AUTORUN __attribute__((num_compute_units(3))) kernel void slow() {
    uint x = read_channel_intel(link[get_compute_id(0)]);
    for (int i = 0; i < 999; i++) x = x * x + i;
    write_channel_intel(link[get_compute_id(0) + 1], x);
}
channel int never;
kernel void last(global uint *out, int n, int hangs) {
    for (int i = 0; i < n; i++) out[i] = read_channel_intel(link[3]);
    if (hangs) read_channel_intel(never);
}";

#[test]
fn slow_stages_give_the_same_results() {
    let host = Host::fpga();
    let (program, count) = (host.design(STAGES), 3000);
    let first = host.start(program, "first", &[Arg::Object(host.buffer(&[0])), Arg::Int(count)]);
    let stage = |x: i32| (0..999).fold(x, |x, i| x.wrapping_mul(x).wrapping_add(i));
    let expected: Vec<_> = (0..count).map(|x| stage(stage(stage(x)))).collect();
    assert_eq!(host.result(program, "last", count as usize, &[Arg::Int(count), Arg::Int(0)]), expected);
    assert_eq!(wait(first), 0);
}

#[test]
fn slow_stages_hold_exactly_their_depths_when_they_deadlock() {
    let host = Host::fpga();
    let (program, sent) = (host.design(STAGES), host.buffer(&[0]));
    let first = host.start(program, "first", &[Arg::Object(sent), Arg::Int(9000)]);
    let last = host.start(program, "last", &[Arg::Object(host.buffer(&[0; 3000])), Arg::Int(3000), Arg::Int(1)]);
    assert!(wait(first) != 0 && wait(last) != 0);
    assert_has(&host.messages(), &["deadlock", "`never`"]);
    // Four channels hold two words each, and three stages one.
    assert_eq!(host.read(sent), [3000 + 4 * 2 + 3]);
}

#[test]
fn independent_designs_that_poll_repeat_their_interleaving() {
    let design = |n| {
        format!(
            "channel int c{n}[2];
            kernel void a{n}() {{ for (int i = 0; i < 50000; i++) write_channel_intel(c{n}[0], i); }}
            kernel void b{n}() {{ for (int i = 0; i < 70000; i++) write_channel_intel(c{n}[1], -i); }}
            kernel void merge{n}(global int *out) {{
                uint hash = 0;
                for (int seen = 0, turn = 0; seen < 120000; turn++) {{
                    bool valid;
                    int x = turn % 3 ? read_channel_nb_intel(c{n}[0], &valid) : read_channel_nb_intel(c{n}[1], &valid);
                    if (valid) seen++, hash = 31 * hash + x;
                }}
                out[{n}] = hash;
            }}"
        )
    };
    let host = Host::fpga();
    let run = || {
        let (program, out) = (host.design(&(design(0) + &design(1))), host.buffer(&[0; 2]));
        let gate = create!(clCreateUserEvent(host.context)).unwrap();
        let start = |name: &str| {
            let kernel = kernel(program, name, &[Arg::Object(out)][..usize::from(name.len() > 2)]);
            enqueue!(clEnqueueTask(host.queue(), kernel) after [gate]).unwrap()
        };
        let events = ["a0", "b0", "merge0", "a1", "b1", "merge1"].map(start);
        check!(clSetUserEventStatus(gate, 0));
        assert_eq!(events.map(wait), [0; 6]);
        host.read(out)
    };
    assert_eq!(run(), run());
}
