//! Spares a timeline the steps of a design in a steady state.
//!
//! When the log repeats, and one lap of it has left everything as it was, only later, then so will every further lap.
//! From there on steps are only compared with the lap, and the laps are added all at once when they stop.

use tandem_pipes::End;

use super::channel::Channel;
use super::clock::{Action, Clock, Fifo, Step, project};
use super::kernel::{Kernel, MEMORY};
use super::trace::{Place, periodic_end};
use super::{MEMORY_BATCH, Timeline};

/// The steps in which a period is looked for.
const FIRST_WINDOW: usize = 1 << 9;
const LARGEST_WINDOW: usize = 1 << 19;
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
    kernels: Vec<KernelState>,
    channels: Vec<ChannelState>,
}

struct KernelState {
    clock: Clock,
    waits: [u64; 4],
    trace: Place,
}

struct ChannelState {
    fifo: Fifo,
    stalls: [u64; 2],
    peak: u64,
}

impl Kernel {
    fn state(&self) -> KernelState {
        KernelState { clock: self.clock.clone(), waits: self.waits, trace: self.trace.place() }
    }

    fn repeats(&self, before: &KernelState) -> bool {
        // A stall on memory is an event of its own, so a kernel that has had many is taken step by step.
        let is_fed = self.waits[MEMORY] == before.waits[MEMORY] && self.waits[MEMORY] <= self.clock.now / 64;
        self.clock.repeats(&before.clock) && is_fed && self.trace.place().rest == before.trace.rest
    }

    /// Repeats what has happened since `before`.
    fn add_laps(&mut self, before: &KernelState, laps: u64) {
        let (start, from) = (self.clock.now, self.waits);
        self.clock.project(&before.clock, laps);
        self.waits.iter_mut().zip(before.waits).for_each(|(now, then)| project(now, then, laps));
        self.trace.add_laps(laps * (self.trace.place().laps - before.trace.laps));
        let (end, to) = (self.clock.now, self.waits);
        self.history.reach(end, |cycle| std::array::from_fn(|why| between([from[why], to[why]], [start, end], cycle)));
    }
}

impl Channel {
    fn state(&self) -> ChannelState {
        ChannelState { fifo: self.fifo.clone(), stalls: self.stalls, peak: self.report.peak }
    }

    fn repeats(&self, before: &ChannelState) -> bool {
        self.fifo.repeats(&before.fifo) && self.report.peak == before.peak
    }

    /// Repeats what has happened since `before`.
    fn add_laps(&mut self, before: &ChannelState, laps: u64) {
        let (starts, counts) = (self.fifo.next, self.fifo.counts);
        self.fifo.project(&before.fifo, laps);
        for end in [End::Read as usize, End::Write as usize] {
            project(&mut self.stalls[end], before.stalls[end], laps);
            let (totals, cycles) = ([counts[end], self.fifo.counts[end]], [starts[end], self.fifo.next[end]]);
            self.history[end].reach(cycles[1], |cycle| between(totals, cycles, cycle));
        }
    }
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

    /// Keeps the steps, and looks for a lap once they fill the window.
    fn listen(&mut self, steps: &[Step]) {
        let cruise = &mut self.cruise;
        cruise.heard.extend(steps.iter().filter(|step| !only_reports_bytes(step)));
        if cruise.heard.len() < cruise.window.max(FIRST_WINDOW) {
            return;
        }
        let Some((_, period)) = periodic_end(&cruise.heard) else {
            cruise.window = 2 * cruise.heard.len();
            if cruise.window > LARGEST_WINDOW {
                self.rest_from_cruising();
            }
            return;
        };
        // A lap must be worth a look at all the stamps.
        let least = self.channels.iter().map(|channel| channel.fifo.stamps.len() + 8).sum::<usize>().max(FIRST_WINDOW);
        let unit = if period < FIRST_WINDOW { PERIODS } else { 1 };
        cruise.lap = cruise.heard[cruise.heard.len() - period..]
            .repeat(least.min(LARGEST_WINDOW).div_ceil(period).next_multiple_of(unit));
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
        self.cruise = Cruise { window: if paid { window } else { 4 * window.max(FIRST_WINDOW) }, ..Cruise::default() };
        if self.cruise.window > LARGEST_WINDOW {
            self.rest_from_cruising();
        }
    }

    /// Polls need every step at once, and seldom come alone.
    #[inline]
    pub(super) fn stop_cruising(&mut self) {
        if self.steps >= self.cruise.pause_until {
            self.settle();
        }
        self.cruise.pause_until = self.steps + FIRST_WINDOW as u64;
    }

    fn rest_from_cruising(&mut self) {
        self.cruise = Cruise { pause_until: 4 * self.steps, ..Cruise::default() };
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot {
            kernels: self.kernels.iter().map(Kernel::state).collect(),
            channels: self.channels.iter().map(Channel::state).collect(),
        }
    }

    fn is_steady(&self) -> bool {
        let Some(before) = &self.cruise.before else { return false };
        self.kernels.iter().zip(&before.kernels).all(|(kernel, before)| kernel.repeats(before))
            && self.channels.iter().zip(&before.channels).all(|(channel, before)| channel.repeats(before))
    }

    /// Adds the laps that were skipped, and the part of one that has passed since.
    fn add_skipped(&mut self) {
        let (before, Some(laps)) = (self.cruise.before.take(), self.cruise.skipped.take()) else { return };
        let before = before.expect("a steady state has a start");
        self.kernels.iter_mut().zip(&before.kernels).for_each(|(kernel, before)| kernel.add_laps(before, laps));
        self.channels.iter_mut().zip(&before.channels).for_each(|(channel, before)| channel.add_laps(before, laps));
        let lap = std::mem::take(&mut self.cruise.lap);
        for step in lap.iter().filter(|step| step.action() == Action::Memory) {
            self.kernels[step.kernel as usize].deferred_bytes += laps * step.amount();
        }
        self.book_deferred();
        self.take(&lap[..self.cruise.phase]);
        (self.cruise.saved, self.cruise.lap) = (self.cruise.saved + laps * lap.len() as u64, lap);
    }

    fn book_deferred(&mut self) {
        for (kernel, number) in self.kernels.iter_mut().zip(0..) {
            let (since, bytes) = (kernel.unbooked_since, std::mem::take(&mut kernel.deferred_bytes));
            let step = Step::of_memory(number, kernel.clock.now.saturating_sub(since), bytes);
            kernel.use_memory(&mut self.memory, &step, MEMORY_BATCH);
            // The bytes that the kernel has yet to report have moved in this time too.
            kernel.unbooked_since = since;
        }
    }
}
