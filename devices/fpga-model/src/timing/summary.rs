//! Sums up a timeline, and names what limits the run.

use std::sync::atomic::Ordering::Relaxed;

use tandem_pipes::End;

use super::depths::Search;
use super::replay::Script;
use super::series::step_for;
use super::{Channel, IDLE, Kernel, MAX_STORED, Timeline};
use crate::report::{self, Bottleneck, Limiter, Report, Run};

/// Replays may take this many steps, and one more for every few of the run.
const LEAST_BUDGET: u64 = 40_000_000;
const RUN_STEPS_PER_STEP: u64 = 4;
/// A channel or memory is named as the bottleneck if it costs this share of the cycles.
const NOTABLE_SHARE: f64 = 0.05;

impl Kernel {
    fn summary(&self, end: u64) -> report::Kernel {
        let mut report = self.report.clone();
        let [read, write, memory, idle] = self.waits;
        report.cycles = self.clock.now.min(end).saturating_sub(idle);
        // Loops that overlap may stall at the same time.
        report.stall_cycles = report.cycles.min(read + write + memory);
        (report.read_stall_cycles, report.write_stall_cycles, report.memory_stall_cycles) = (read, write, memory);
        report.occupancy = (report.cycles - report.stall_cycles) as f64 / report.cycles.max(1) as f64;
        for (each, counters) in
            report.loops.iter_mut().zip(self.counters.chunks(2)).filter(|(each, _)| !each.fully_unrolled)
        {
            each.trip_count = Some(counters[0].load(Relaxed));
            each.invocations = Some(counters[1].load(Relaxed)).filter(|&count| count > 0);
        }
        report
    }

    fn waits_by_step(&self, step: u64, end: u64) -> Vec<[u64; 4]> {
        let totals = |cycle: u64| {
            let mut totals = self.history.at(cycle).unwrap_or(self.waits);
            totals[IDLE] += cycle.saturating_sub(self.clock.now);
            totals
        };
        let between = |start: u64| {
            let [before, after] = [start, start + step].map(totals);
            std::array::from_fn(|why| after[why].saturating_sub(before[why]).min(step))
        };
        (0..end).step_by(step as usize).map(between).collect()
    }
}

impl Channel {
    fn summary(&self, kernels: &[Kernel]) -> report::Channel {
        let [readers, writers] = self
            .users
            .each_ref()
            .map(|users| users.iter().map(|&user| kernels[user as usize].report.name.clone()).collect());
        let ([read_stall_cycles, write_stall_cycles], [failed_reads, failed_writes]) = (self.stalls, self.failures);
        let peak = if self.report.external { 0 } else { self.peak() };
        let elements = self.fifo.counts[End::Write as usize];
        report::Channel {
            writers,
            readers,
            peak,
            elements,
            read_stall_cycles,
            write_stall_cycles,
            failed_reads,
            failed_writes,
            ..self.report.clone()
        }
    }

    fn fill_by_step(&self, step: u64, end: u64) -> Vec<u64> {
        let fill = |cycle| {
            let [read, written] = [0, 1].map(|end| self.history[end].at(cycle).unwrap_or(self.fifo.counts[end]));
            if self.report.external { 0 } else { written.saturating_sub(read).min(self.report.depth) }
        };
        (0..=end).step_by(step as usize).map(fill).collect()
    }
}

impl Timeline {
    /// `None` if no kernel has run.
    pub fn summary(&mut self) -> Option<Run> {
        self.settle();
        let stuck = self.kernels.iter().filter(|_| self.has_failed).map(|kernel| kernel.clock.now);
        // A launch that never ends may have run on while the host was busy.
        let end = if self.last_finish > 0 { self.last_finish } else { self.now() };
        let cycles = stuck.chain([end]).max().filter(|_| !self.kernels.is_empty())?;
        let mut channels: Vec<_> = self.channels.iter().map(|channel| channel.summary(&self.kernels)).collect();
        let depths_are_exact =
            !self.has_failed && self.find_depths(&mut channels) && !self.has_polled && self.stored < MAX_STORED;
        channels.remove(0);
        let mut report = Report {
            version: report::VERSION,
            board: self.board.name.clone(),
            clock_mhz: self.board.clock_mhz,
            cycles,
            seconds: cycles as f64 / (self.board.clock_mhz * 1e6),
            bottleneck: None,
            deadlock: self.deadlock.clone(),
            depths_are_exact,
            kernels: self.kernels.iter().map(|kernel| kernel.summary(cycles)).collect(),
            channels,
        };
        report.bottleneck = bottleneck(&report);
        let step = step_for(cycles);
        Some(Run {
            report,
            step,
            waits: self.kernels.iter().map(|kernel| kernel.waits_by_step(step, cycles)).collect(),
            fills: self.channels[1..].iter().map(|channel| channel.fill_by_step(step, cycles)).collect(),
            sources: self.sources.clone(),
        })
    }

    fn find_depths(&self, channels: &mut [report::Channel]) -> bool {
        let mut ends: Vec<_> =
            self.launches.iter().enumerate().filter_map(|(index, launch)| Some((launch.1?, index))).collect();
        ends.sort_unstable();
        let place = |(index, &(start, end)): (usize, &(u64, Option<u64>))| {
            let own = end.and_then(|end| ends.binary_search(&(end, index)).ok());
            (own, ends.partition_point(|other| other.0 <= start).min(own.unwrap_or(usize::MAX)))
        };
        let script = Script {
            traces: self.kernels.iter().map(|kernel| kernel.trace.segments()).collect(),
            launches: self.launches.iter().enumerate().map(place).collect(),
        };
        let search = Search {
            script: &script,
            channels,
            in_flight: self.channels.iter().map(|channel| channel.fifo.room - channel.report.depth).collect(),
            is_elastic: self.channels.iter().any(|channel| channel.is_elastic),
            is_partial: self.stored >= MAX_STORED,
            budget: LEAST_BUDGET + self.steps / RUN_STEPS_PER_STEP,
        };
        search.run()
    }
}

/// The loop that takes the most cycles, and those.
fn hottest_loop(kernel: &report::Kernel) -> Option<(&report::Loop, u64)> {
    let cycles = |each: &report::Loop| {
        each.trip_count.unwrap_or(0).div_ceil(each.unroll) * each.ii / each.interleaving.unwrap_or(1)
    };
    kernel.loops.iter().map(|each| (each, cycles(each))).max_by_key(|pair| pair.1)
}

/// The cycles in which a kernel did not wait for another. One that polls in vain is waiting too.
fn work(kernel: &report::Kernel, polled: &[&report::Channel]) -> u64 {
    let own = kernel.cycles.saturating_sub(kernel.read_stall_cycles + kernel.write_stall_cycles);
    let fails = |channel: &&&report::Channel| {
        channel.failed_reads > 0 && channel.readers.contains(&kernel.name)
            || channel.failed_writes > 0 && channel.writers.contains(&kernel.name)
    };
    let moved = polled.iter().filter(fails).map(|channel| channel.elements).reduce(|a, b| a + b);
    moved.map_or(own, |moved| own.min(moved * hottest_loop(kernel).map_or(1, |(each, _)| each.ii)))
}

fn bottleneck(report: &Report) -> Option<Bottleneck> {
    let found = |kind, name: &str, reason| Some(Bottleneck { kind, name: name.to_owned(), reason });
    let share = |cycles: u64| cycles as f64 / report.cycles.max(1) as f64;
    if let Some(deadlock) = &report.deadlock {
        return found(Limiter::Deadlock, deadlock.kernels.first()?, deadlock.message.lines().next()?.to_owned());
    }
    let shallow = report.channels.iter().max_by_key(|channel| channel.cycles_saved);
    if let Some(report::Channel { name, depth, best_depth: Some(best), cycles_saved, .. }) =
        shallow.filter(|channel| share(channel.cycles_saved) >= NOTABLE_SHARE)
    {
        let reason = format!(
            "channel `{name}` is too shallow: depth {best} instead of {depth} would save {:.0}% of the cycles",
            100.0 * share(*cycles_saved)
        );
        return found(Limiter::Channel, name, reason);
    }
    let stalled = report.kernels.iter().max_by_key(|kernel| kernel.memory_stall_cycles)?;
    if share(stalled.memory_stall_cycles) >= NOTABLE_SHARE {
        let reason = format!(
            "global memory bandwidth, for which `{}` stalls in {:.0}% of the cycles",
            stalled.name,
            100.0 * share(stalled.memory_stall_cycles)
        );
        return found(Limiter::Memory, &stalled.name, reason);
    }
    let polled: Vec<_> =
        report.channels.iter().filter(|channel| channel.failed_reads + channel.failed_writes > 0).collect();
    let (kernel, work) =
        report.kernels.iter().map(|kernel| (kernel, work(kernel, &polled))).rev().max_by_key(|pair| pair.1)?;
    let name = &kernel.name;
    if 2 * work < kernel.cycles && !report.channels.is_empty() {
        let reason = format!(
            "kernels wait for each other: even the busiest, `{name}`, works in only {:.0}% of the cycles",
            100.0 * share(work)
        );
        return found(Limiter::Latency, name, reason);
    }
    let place = hottest_loop(kernel).map(|(each, _)| {
        format!(", mostly in the loop at {} with II {}", report::place(&each.file, each.line), each.ii)
    });
    found(
        Limiter::Kernel,
        name,
        format!("kernel `{name}` works in {:.0}% of the cycles{}", 100.0 * share(work), place.unwrap_or_default()),
    )
}
