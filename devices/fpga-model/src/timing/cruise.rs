//! Spares a timeline the steps of a design in a steady state.
//!
//! When the log repeats, and one lap of it has left everything as it was, only later, then so will every further lap.
//! From there on steps are only compared with the lap, and the laps are added all at once when they stop.

use tandem_pipes::End;

use super::clock::{Action, Clock, Fifo, Step};
use super::trace::{Place, periodic_end};
use super::{MEMORY, MEMORY_BATCH, Timeline};

/// The steps in which a period is looked for: at first, and at most.
const WINDOWS: [usize; 2] = [1 << 9, 1 << 19];
/// Time may take a few periods of the log to repeat, so a lap is a multiple of this many if they are short.
const PERIODS: usize = 12;
/// Laps are added when their steps are this part of all, so that memory is booked and progress shows.
const SETTLING_SHARE: u64 = 8;

#[derive(Default)]
pub struct Cruise {
    /// Nothing is tried before the timeline has had this many steps.
    pause_until: u64,
    window: usize,
    heard: Vec<Step>,
    /// Empty while it is being looked for.
    lap: Vec<Step>,
    phase: usize,
    /// At the start of the last lap that was taken step by step.
    before: Option<Snapshot>,
    /// In a steady state, the laps that have not been added.
    skipped: Option<u64>,
    /// The steps that this lap has saved.
    saved: u64,
}

struct Snapshot {
    /// The clock, the waits, and the place in the trace.
    kernels: Vec<(Clock, [u64; 4], Place)>,
    /// With the stalls and the peak.
    channels: Vec<(Fifo, [u64; 2], u64)>,
}

/// Such steps come whenever enough bytes have added up, which is no part of any rhythm.
fn only_reports_bytes(step: &Step) -> bool {
    step.action() == Action::Memory && step.cycles == 0
}

/// Goes from one total to another as the cycles go from one to another.
fn between([from, to]: [u64; 2], [start, end]: [u64; 2], cycle: u64) -> u64 {
    from + (u128::from(to - from) * u128::from(cycle.clamp(start, end) - start) / u128::from((end - start).max(1)))
        as u64
}

impl Timeline {
    #[inline]
    pub fn apply(&mut self, steps: &[Step]) {
        self.steps += steps.len() as u64;
        if self.steps < self.cruise.pause_until { self.take(steps) } else { self.cruise_through(steps) }
    }

    fn cruise_through(&mut self, mut steps: &[Step]) {
        while !steps.is_empty() && !self.cruise.lap.is_empty() {
            steps = self.follow_lap(steps);
        }
        self.take(steps);
        self.listen(steps);
    }

    fn listen(&mut self, steps: &[Step]) {
        let cruise = &mut self.cruise;
        cruise.heard.extend(steps.iter().filter(|step| !only_reports_bytes(step)));
        if cruise.heard.len() < cruise.window.max(WINDOWS[0]) {
            return;
        }
        let Some((_, period)) = periodic_end(&cruise.heard) else {
            cruise.window = 2 * cruise.heard.len();
            if cruise.window > WINDOWS[1] {
                self.rest_from_cruising();
            }
            return;
        };
        // A lap must be worth a look at all the stamps.
        let least = self.channels.iter().map(|channel| channel.fifo.stamps.len() + 8).sum::<usize>().max(WINDOWS[0]);
        let unit = if period < WINDOWS[0] { PERIODS } else { 1 };
        cruise.lap = cruise.heard[cruise.heard.len() - period..]
            .repeat(least.min(WINDOWS[1]).div_ceil(period).next_multiple_of(unit));
        cruise.heard.clear();
    }

    /// Takes the steps up to the end of the lap, or the first that is not in it. Gives the rest.
    fn follow_lap<'s>(&mut self, steps: &'s [Step]) -> &'s [Step] {
        let expected = &self.cruise.lap[self.cruise.phase..];
        let (alike, rest) =
            steps.split_at(steps.iter().zip(expected).take_while(|(step, expected)| step == expected).count());
        self.cruise.phase += alike.len();
        if self.cruise.skipped.is_none() {
            self.take(alike);
        }
        match rest {
            _ if self.cruise.phase == self.cruise.lap.len() => self.end_lap(),
            [step, rest @ ..] if only_reports_bytes(step) => {
                match self.cruise.skipped {
                    Some(_) => self.kernels[step.kernel as usize].deferred_bytes += step.amount(),
                    None => self.take(&[*step]),
                }
                return rest;
            }
            [_, ..] => self.settle(),
            [] => {}
        }
        rest
    }

    fn end_lap(&mut self) {
        self.cruise.phase = 0;
        match self.cruise.skipped {
            Some(laps) => {
                self.cruise.skipped = Some(laps + 1);
                if laps * self.cruise.lap.len() as u64 >= self.steps / SETTLING_SHARE {
                    self.add_skipped();
                }
            }
            None if self.is_steady() => self.cruise.skipped = Some(0),
            None => self.cruise.before = Some(self.snapshot()),
        }
    }

    /// Brings the timeline up to date, for a step or a question that is not part of the lap.
    pub(super) fn settle(&mut self) {
        if self.cruise.lap.is_empty() {
            return self.cruise.heard.clear();
        }
        self.add_skipped();
        let (window, paid) =
            (self.cruise.window, self.cruise.saved > 4 * self.cruise.window.max(self.cruise.lap.len()) as u64);
        // Perhaps the lap was only that of an inner loop.
        self.cruise = Cruise { window: if paid { window } else { 4 * window.max(WINDOWS[0]) }, ..Cruise::default() };
        if self.cruise.window > WINDOWS[1] {
            self.rest_from_cruising();
        }
    }

    /// Polls need every step at once, and seldom come alone.
    #[inline]
    pub(super) fn stop_cruising(&mut self) {
        if self.steps >= self.cruise.pause_until {
            self.settle();
        }
        self.cruise.pause_until = self.steps + WINDOWS[0] as u64;
    }

    fn rest_from_cruising(&mut self) {
        self.cruise = Cruise { pause_until: 4 * self.steps, ..Cruise::default() };
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot {
            kernels: self
                .kernels
                .iter()
                .map(|kernel| (kernel.clock.clone(), kernel.waits, kernel.trace.place()))
                .collect(),
            channels: self
                .channels
                .iter()
                .map(|channel| (channel.fifo.clone(), channel.stalls, channel.report.peak))
                .collect(),
        }
    }

    fn is_steady(&self) -> bool {
        let Some(before) = &self.cruise.before else { return false };
        let mut kernels = self.kernels.iter().zip(&before.kernels);
        kernels.all(|(kernel, (clock, waits, place))| {
            // A stall on memory is an event of its own, so a kernel that has had many is taken step by step.
            let is_fed = kernel.waits[MEMORY] == waits[MEMORY] && kernel.waits[MEMORY] <= kernel.clock.now / 64;
            kernel.clock.repeats(clock) && is_fed && kernel.trace.place().1 == place.1
        }) && (self.channels.iter().zip(&before.channels))
            .all(|(channel, (fifo, _, peak))| channel.fifo.repeats(fifo) && channel.report.peak == *peak)
    }

    /// Adds the laps that were skipped, and the part of one that has passed since.
    fn add_skipped(&mut self) {
        let (before, Some(laps)) = (self.cruise.before.take(), self.cruise.skipped.take()) else { return };
        let before = before.expect("a steady state has a start");
        let project = |now: u64, then: u64| now + laps * (now - then);
        for (kernel, (clock, waits, place)) in self.kernels.iter_mut().zip(&before.kernels) {
            let (start, from) = (kernel.clock.now, kernel.waits);
            kernel.clock.project(clock, laps);
            kernel.waits = std::array::from_fn(|why| project(from[why], waits[why]));
            kernel.trace.add_laps(laps * (kernel.trace.place().0 - place.0));
            let (cycles, to) = ([start, kernel.clock.now], kernel.waits);
            kernel
                .history
                .reach(cycles[1], |cycle| std::array::from_fn(|why| between([from[why], to[why]], cycles, cycle)));
        }
        for (channel, (fifo, stalls, _)) in self.channels.iter_mut().zip(&before.channels) {
            let (starts, counts) = (channel.fifo.next, channel.fifo.counts);
            channel.fifo.project(fifo, laps);
            for end in [End::Read as usize, End::Write as usize] {
                channel.stalls[end] = project(channel.stalls[end], stalls[end]);
                let (totals, cycles) = ([counts[end], channel.fifo.counts[end]], [starts[end], channel.fifo.next[end]]);
                channel.history[end].reach(cycles[1], |cycle| between(totals, cycles, cycle));
            }
        }
        let lap = std::mem::take(&mut self.cruise.lap);
        for step in lap.iter().filter(|step| step.action() == Action::Memory) {
            self.kernels[step.kernel as usize].deferred_bytes += laps * step.amount();
        }
        self.book_deferred();
        self.take(&lap[..self.cruise.phase]);
        (self.cruise.saved, self.cruise.lap) = (self.cruise.saved + laps * lap.len() as u64, lap);
    }

    fn book_deferred(&mut self) {
        for number in 0..self.kernels.len() {
            let kernel = &mut self.kernels[number];
            let (since, bytes) = (kernel.unbooked.1, std::mem::take(&mut kernel.deferred_bytes));
            let cycles = kernel.clock.now.saturating_sub(since);
            self.use_memory(
                &Step { cycles, detail: Action::Memory.detail(bytes), kernel: number as u32, operand: 0 },
                MEMORY_BATCH,
            );
            // The bytes that the kernel has yet to report have moved in this time too.
            self.kernels[number].unbooked.1 = since;
        }
    }
}
