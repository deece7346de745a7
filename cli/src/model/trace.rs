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

pub fn trace(run: &Run) -> Value {
    let time = |steps: usize| (steps as u64 * run.step).min(run.report.cycles) as f64 / run.report.clock_mhz;
    let name = |pid, name| json!({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}});
    let mut events = vec![name(1, "kernels (estimated)"), name(2, "channel fill (estimated)")];
    for ((kernel, waits), tid) in run.report.kernels.iter().zip(&run.waits).zip(10..) {
        events.push(json!({"ph": "M", "pid": 1, "tid": tid, "name": "thread_name", "args": {"name": kernel.name}}));
        let mut start = 0;
        for steps in waits.chunk_by(|a, b| state(a, run.step) == state(b, run.step)) {
            let (end, stalls) =
                (start + steps.len(), steps.iter().flat_map(|waits| &waits[..WAITS.len()]).sum::<u64>());
            // Whole nanoseconds keep neighbours from overlapping when they are read.
            let [from, to] = [start, end].map(|steps| (time(steps) * 1e3).round());
            let slice = |name| json!({"ph": "X", "pid": 1, "tid": tid, "name": name, "ts": from / 1e3, "dur": (to - from) / 1e3, "args": {"stall_cycles": stalls}});
            events.extend(state(&steps[0], run.step).map(slice));
            start = end;
        }
    }
    for (channel, fills) in run.report.channels.iter().zip(&run.fills) {
        let changes = fills.iter().enumerate().filter(|&(at, fill)| at == 0 || fills[at - 1] != *fill);
        events.extend(changes.map(
            |(at, fill)| json!({"ph": "C", "pid": 2, "name": channel.name, "ts": time(at), "args": {"fill": fill}}),
        ));
    }
    json!({"displayTimeUnit": "ns", "traceEvents": events})
}
