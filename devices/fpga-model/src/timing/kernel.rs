//! The clock of one kernel, and why it has stood still.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::bandwidth::Bandwidth;
use super::clock::{Clock, Step};
use super::series::Series;
use super::trace::Trace;
use super::{MAX_STORED, MEMORY_BATCH};
use crate::report;

/// Why a kernel's clock stands, in the order of [`report::Run::waits`]. The first two are as in [`tandem_pipes::End`].
pub const MEMORY: usize = 2;
pub const IDLE: usize = 3;

#[derive(Default)]
pub struct Kernel {
    pub clock: Clock,
    /// The cycles since the last step in the trace, which the next will carry besides its own.
    pub untraced: u64,
    pub trace: Trace,
    pub waits: [u64; 4],
    /// Of the waits.
    pub history: Series<[u64; 4]>,
    /// The bytes that are not booked yet, and since when.
    pub unbooked: u64,
    pub unbooked_since: u64,
    /// Those of the steps that were skipped.
    pub deferred_bytes: u64,
    /// The number of the launch that is running.
    pub launch: Option<usize>,
    /// For an NDRange kernel, the cycles before its first work-item's transfers and after its last's.
    pub lead: u64,
    pub rest: u64,
    /// Its clock may go back, as its loops overlap.
    pub rewinds: bool,
    pub counters: Arc<[AtomicU64]>,
    pub report: report::Kernel,
}

impl Kernel {
    /// Lets the clock stand until `cycle`.
    #[inline]
    pub fn wait(&mut self, cycle: u64, why: usize) {
        let (from, totals) = (self.clock.now, &self.waits);
        self.history.reach(cycle, |sample| {
            let mut totals = *totals;
            totals[why] += sample.saturating_sub(from);
            totals
        });
        self.waits[why] += cycle - from;
        self.clock.now = cycle;
    }

    #[inline]
    pub fn record(&mut self, step: &Step, stored: &mut usize) {
        if *stored < MAX_STORED {
            self.trace.push(Step { cycles: step.cycles + std::mem::take(&mut self.untraced), ..*step }, stored);
        }
    }

    /// Books what it has moved, if that is at least `least` bytes. Replays leave these stalls out.
    pub fn use_memory(&mut self, memory: &mut Bandwidth, step: &Step, least: u64) {
        self.report.memory_bytes += step.amount();
        self.unbooked += step.amount();
        if self.unbooked < least {
            return;
        }
        // A long loop cannot have moved its bytes while the kernel was still waiting for its input.
        let (now, is_long_loop) = (self.clock.now, step.amount() > 2 * MEMORY_BATCH && step.cycles > 0);
        let since = if is_long_loop { now - step.cycles } else { self.unbooked_since.min(now) };
        self.wait(memory.book(since, now, self.unbooked as f64), MEMORY);
        (self.unbooked, self.unbooked_since) = (0, self.clock.now);
    }

    pub fn summary(&self, end: u64) -> report::Kernel {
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

    pub fn waits_by_step(&self, step: u64, end: u64) -> Vec<[u64; 4]> {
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
