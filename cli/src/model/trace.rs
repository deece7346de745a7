//! A timed run in Chrome's trace format, which Perfetto opens: a track for each kernel, and a counter for each channel.

use serde_json::{Value, json};
use tandem_fpga_model::report::Run;

/// In the order of [`Run::waits`].
pub const WAITS: [&str; 3] = ["stalled on a read", "stalled on a write", "stalled on memory"];

/// What a kernel mostly did in a step. `None` if it was not launched.
fn state(&[read, write, memory, idle]: &[u64; 4], step: u64) -> Option<&'static str> {
    let running = step.saturating_sub(read + write + memory + idle);
    let states = WAITS.into_iter().zip([read, write, memory]).chain([("running", running)]);
    states.max_by_key(|state| state.1).filter(|_| idle < step).map(|state| state.0)
}

/// The processes that hold the tracks.
const KERNELS: u32 = 1;
const CHANNELS: u32 = 2;
const FIRST_THREAD: u32 = 10;

/// When this many steps have passed.
fn microseconds(run: &Run, steps: usize) -> f64 {
    (steps as u64 * run.step).min(run.report.cycles) as f64 / run.report.clock_mhz
}

/// A slice for each stretch in one state.
fn slices(run: &Run, thread: u32, waits: &[[u64; 4]]) -> Vec<Value> {
    let (mut slices, mut start) = (Vec::new(), 0);
    for steps in waits.chunk_by(|a, b| state(a, run.step) == state(b, run.step)) {
        let stalls: u64 = steps.iter().flat_map(|waits| &waits[..WAITS.len()]).sum();
        // Whole nanoseconds keep neighbours from overlapping when they are read.
        let [from, to] = [start, start + steps.len()].map(|steps| (microseconds(run, steps) * 1e3).round());
        slices.extend(state(&steps[0], run.step).map(|name| {
            json!({
                "ph": "X", "pid": KERNELS, "tid": thread, "name": name,
                "ts": from / 1e3, "dur": (to - from) / 1e3, "args": {"stall_cycles": stalls},
            })
        }));
        start += steps.len();
    }
    slices
}

pub fn trace(run: &Run) -> Value {
    let process = |pid, name| json!({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}});
    let mut events = vec![process(KERNELS, "kernels (estimated)"), process(CHANNELS, "channel fill (estimated)")];
    for ((kernel, waits), thread) in run.report.kernels.iter().zip(&run.waits).zip(FIRST_THREAD..) {
        let name = &kernel.name;
        events.push(json!({"ph": "M", "pid": KERNELS, "tid": thread, "name": "thread_name", "args": {"name": name}}));
        events.extend(slices(run, thread, waits));
    }
    for (channel, fills) in run.report.channels.iter().zip(&run.fills) {
        for (at, fill) in fills.iter().enumerate().filter(|&(at, fill)| at == 0 || fills[at - 1] != *fill) {
            let time = microseconds(run, at);
            events.push(json!({"ph": "C", "pid": CHANNELS, "name": channel.name, "ts": time, "args": {"fill": fill}}));
        }
    }
    json!({"displayTimeUnit": "ns", "traceEvents": events})
}
