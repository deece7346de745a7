//! Sums up a timeline as a report.

use super::bottleneck::bottleneck;
use super::depths::Search;
use super::replay::{Script, Turn};
use super::series::step_for;
use super::{Launch, MAX_STORED, Timeline};
use crate::report::{self, Report, Run};

/// Replays may take this many steps, and one more for every few of the run.
const LEAST_BUDGET: u64 = 40_000_000;
const RUN_STEPS_PER_STEP: u64 = 4;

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
            self.launches.iter().enumerate().filter_map(|(index, launch)| Some((launch.end?, index))).collect();
        ends.sort_unstable();
        let turn = |(index, &Launch { start, end }): (usize, &Launch)| {
            let place = end.and_then(|end| ends.binary_search(&(end, index)).ok());
            Turn { place, follows: ends.partition_point(|&(end, _)| end <= start).min(place.unwrap_or(usize::MAX)) }
        };
        let script = Script {
            traces: self.kernels.iter().map(|kernel| kernel.trace.segments()).collect(),
            launches: self.launches.iter().enumerate().map(turn).collect(),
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
