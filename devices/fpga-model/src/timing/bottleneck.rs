//! Names what limits a run.

use crate::report::{self, Bottleneck, Limiter, Report};

/// A channel or memory is named as the bottleneck if it costs this share of the cycles.
const NOTABLE_PERCENT: f64 = 5.0;

/// The loop that takes the most cycles.
fn hottest_loop(kernel: &report::Kernel) -> Option<&report::Loop> {
    let cycles = |each: &&report::Loop| {
        each.trip_count.unwrap_or(0).div_ceil(each.unroll) * each.ii / each.interleaving.unwrap_or(1)
    };
    kernel.loops.iter().max_by_key(cycles)
}

/// The cycles in which a kernel did not wait for another. One that polls in vain is waiting too.
fn work(kernel: &report::Kernel, polled: &[&report::Channel]) -> u64 {
    let own = kernel.cycles.saturating_sub(kernel.read_stall_cycles + kernel.write_stall_cycles);
    let fails = |channel: &&&report::Channel| {
        channel.failed_reads > 0 && channel.readers.contains(&kernel.name)
            || channel.failed_writes > 0 && channel.writers.contains(&kernel.name)
    };
    let moved = polled.iter().filter(fails).map(|channel| channel.elements).reduce(|a, b| a + b);
    moved.map_or(own, |moved| own.min(moved * hottest_loop(kernel).map_or(1, |each| each.ii)))
}

/// `None` if no kernel has run.
pub fn bottleneck(report: &Report) -> Option<Bottleneck> {
    if let Some(deadlock) = &report.deadlock {
        return found(Limiter::Deadlock, deadlock.kernels.first()?, deadlock.message.lines().next()?.to_owned());
    }
    shallow_channel(report).or_else(|| memory(report)).or_else(|| busiest_kernel(report))
}

fn found(kind: Limiter, name: &str, reason: String) -> Option<Bottleneck> {
    Some(Bottleneck { kind, name: name.to_owned(), reason })
}

fn percent(report: &Report, cycles: u64) -> f64 {
    100.0 * (cycles as f64 / report.cycles.max(1) as f64)
}

fn shallow_channel(report: &Report) -> Option<Bottleneck> {
    let report::Channel { name, depth, best_depth, cycles_saved, .. } =
        report.channels.iter().max_by_key(|channel| channel.cycles_saved)?;
    let (best, gain) = ((*best_depth)?, percent(report, *cycles_saved));
    let reason =
        format!("channel `{name}` is too shallow: depth {best} instead of {depth} would save {gain:.0}% of the cycles");
    found(Limiter::Channel, name, reason).filter(|_| gain >= NOTABLE_PERCENT)
}

fn memory(report: &Report) -> Option<Bottleneck> {
    let kernel = report.kernels.iter().max_by_key(|kernel| kernel.memory_stall_cycles)?;
    let (name, loss) = (&kernel.name, percent(report, kernel.memory_stall_cycles));
    let reason = format!("global memory bandwidth, for which `{name}` stalls in {loss:.0}% of the cycles");
    found(Limiter::Memory, name, reason).filter(|_| loss >= NOTABLE_PERCENT)
}

fn busiest_kernel(report: &Report) -> Option<Bottleneck> {
    let polled: Vec<_> =
        report.channels.iter().filter(|channel| channel.failed_reads + channel.failed_writes > 0).collect();
    let (kernel, work) =
        report.kernels.iter().map(|kernel| (kernel, work(kernel, &polled))).rev().max_by_key(|(_, work)| *work)?;
    let (name, busy) = (&kernel.name, percent(report, work));
    if 2 * work < kernel.cycles && !report.channels.is_empty() {
        let reason =
            format!("kernels wait for each other: even the busiest, `{name}`, works in only {busy:.0}% of the cycles");
        return found(Limiter::Latency, name, reason);
    }
    let place = hottest_loop(kernel).map_or_else(String::new, |each| {
        format!(", mostly in the loop at {} with II {}", report::place(&each.file, each.line), each.ii)
    });
    found(Limiter::Kernel, name, format!("kernel `{name}` works in {busy:.0}% of the cycles{place}"))
}
