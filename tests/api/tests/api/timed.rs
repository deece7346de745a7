//! Hosts under `tandem run --board`.

use opencl_sys as cl;

use crate::host::{Arg, Handle, Host, kernel, task, wait};
use crate::tools::{assert_has, fail, folder, rerun, tool};

const PAIR: &str = "
kernel void put(write_only pipe int __attribute__((blocking)) link, int n) {
    for (int i = 0; i < n; i++) write_pipe(link, &i);
}
kernel void get(read_only pipe int __attribute__((blocking)) link, int n) {
    int word;
    #pragma ii 4
    for (int i = 0; i < n; i++) read_pipe(link, &word);
}";

fn times(event: Handle) -> [u64; 2] {
    [cl::CL_PROFILING_COMMAND_START, cl::CL_PROFILING_COMMAND_END]
        .map(|name| query!(clGetEventProfilingInfo(event, name) as u64)[0])
}

#[test]
fn profiling_gives_modelled_time_and_the_report_has_the_source() {
    let files = folder(&[]);
    if let Some(text) = rerun(&["--board", "a10", "--report", files.path().to_str().unwrap()]) {
        assert_has(&text, &["estimate: 1,919,996 cycles", "bottleneck: kernel `get`"]);
        return assert_has(
            &std::fs::read_to_string(files.path().join("report.html")).unwrap(),
            &["read_pipe(link, &#38;word)", "II 4"],
        );
    }
    let host = Host::fpga();
    let (program, args) = (host.design(PAIR), [Arg::Object(host.pipe(0, 8)), Arg::Int(240_000)]);
    let mut earlier = 0;
    for _ in 0..2 {
        let events = ["put", "get"]
            .map(|name| task(host.queue_with(cl::CL_QUEUE_PROFILING_ENABLE), kernel(program, name, &args)));
        assert_eq!(events.map(wait), [0; 2]);
        let [put, get] = events.map(times);
        // 240,000 iterations of 4 cycles at 240 MHz.
        assert!((get[1] - get[0]).abs_diff(4_000_000) < 50, "{get:?}");
        assert!(put[0] == get[0] && put[1] < get[1] && (earlier == 0 || get[0] == earlier), "{put:?} {get:?}");
        earlier = get[1];
    }
}

#[test]
fn a_limit_on_cycles_fails_a_command_that_runs_no_kernel() {
    assert_has(&fail(tool("tandem").args(["run", "--max-cycles", "9", "--", "true"])), &["no kernel ran"]);
}
