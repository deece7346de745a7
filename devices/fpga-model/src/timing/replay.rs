//! Runs the traces again, with other depths.
//!
//! When the whole design comes back to a state that it had before, only later, the replay skips as many such periods
//! as the traces repeat. A billion regular steps then cost what a thousand do.

use tandem_pipes::End;

use super::clock::{Action, Clock, Fifo, Step, project};
use super::trace::Segment;

/// A kernel that never blocks makes way after this many steps.
const BURST: u64 = 240;

/// What a run leaves for its replays.
pub struct Script {
    pub traces: Vec<Vec<Segment>>,
    pub launches: Vec<Turn>,
}

/// Where a launch stands in the order in which launches ended.
pub struct Turn {
    /// `None` if it did not end.
    pub place: Option<usize>,
    /// How many had ended when it started.
    pub follows: usize,
}

#[derive(Clone, Copy)]
pub enum Setting {
    /// It holds this many packets, and timing does not matter.
    Untimed(u64),
    /// It holds this many, with those in its writer's pipeline.
    Timed(u64),
    /// As far as timing goes, it never fills. The replay makes do with this many places.
    Unbounded(u64),
    /// Its other end is outside.
    Open,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Outcome {
    pub finished_launches: usize,
    pub last_finish: u64,
    pub reads: u64,
    pub last_read: u64,
}

#[derive(Clone, Default)]
struct Runner {
    segment: usize,
    /// Within the segment, and within its pattern.
    offset: u64,
    phase: usize,
    clock: Clock,
}

#[derive(Clone)]
struct Lane {
    fifo: Fifo,
    setting: Setting,
    /// The reads that had to wait.
    waits: u64,
}

#[derive(Clone)]
struct State {
    runners: Vec<Runner>,
    lanes: Vec<Lane>,
    reads: u64,
}

struct Replay<'a> {
    script: &'a Script,
    state: State,
    /// By the order of the original run.
    finishes: Vec<Option<u64>>,
    /// For each number of launches that have all finished, from none on, when the last of them did.
    all_finished: Vec<u64>,
}

/// `None` if it takes more steps than `budget` has left.
pub fn replay(script: &Script, settings: &[Setting], budget: &mut u64) -> Option<Outcome> {
    let lane = |&setting: &Setting| {
        let fifo = match setting {
            Setting::Timed(room) | Setting::Unbounded(room) => Fifo::new(room, room),
            Setting::Untimed(room) => Fifo::new(room, 1),
            Setting::Open => Fifo::new(1, 1),
        };
        Lane { fifo, setting, waits: 0 }
    };
    let state = State {
        runners: vec![Runner::default(); script.traces.len()],
        lanes: settings.iter().map(lane).collect(),
        reads: 0,
    };
    // What a copy of the state costs, in steps.
    let size =
        state.lanes.iter().map(|lane| 4 + lane.fifo.stamps.len() as u64 / 4).sum::<u64>() + state.runners.len() as u64;
    let is_timed = !settings.iter().any(|setting| matches!(setting, Setting::Untimed(_)));
    let mut replay = Replay { script, state, finishes: vec![None; script.launches.len()], all_finished: vec![0] };
    // Brent's search for a cycle. The landmark moves no more often than copying it is worth.
    let (mut landmark, mut since, mut patience) = (replay.state.clone(), 0, size + 256);
    *budget = budget.checked_sub(size)?;
    loop {
        let steps: u64 = (0..script.traces.len()).map(|kernel| replay.run(kernel)).sum();
        if steps == 0 {
            return Some(replay.outcome());
        }
        *budget = budget.checked_sub(steps + script.traces.len() as u64 / 2)?;
        since += steps;
        if replay.skip_periods(&landmark, is_timed) {
            (since, patience) = (u64::MAX, size + 256);
        }
        if since >= patience {
            (landmark, since, patience) = (replay.state.clone(), 0, 2 * patience);
            *budget = budget.checked_sub(size)?;
        }
    }
}

impl Lane {
    /// Says whether the transfer could be made.
    #[inline]
    fn transfer(&mut self, end: End, step: &Step, clock: &mut Clock) -> bool {
        let own = clock.now + step.cycles;
        let allowed = match self.setting {
            Setting::Open => own,
            _ if !self.fifo.is_decided(end) => return false,
            Setting::Unbounded(_) if end == End::Write => own,
            _ => self.fifo.allowed(end),
        };
        self.waits += u64::from(allowed > own);
        clock.now = self.fifo.transfer(end, own.max(allowed), step.amount());
        true
    }

    fn repeats(&self, before: &Self) -> bool {
        match self.setting {
            Setting::Open => true,
            Setting::Untimed(_) => self.fifo.fill() == before.fifo.fill(),
            Setting::Timed(_) => self.fifo.repeats(&before.fifo),
            // A writer that nothing holds back may get ever further ahead.
            Setting::Unbounded(_) => {
                let [read, write] = self.fifo.shifts(&before.fifo);
                (read == write || read > write && self.waits == before.waits)
                    && self.fifo.has_shifted(&before.fifo, self.fifo.fill())
            }
        }
    }
}

impl Replay<'_> {
    /// Gives the number of steps.
    fn run(&mut self, kernel: usize) -> u64 {
        let Some(segment) = self.script.traces[kernel].get(self.state.runners[kernel].segment) else { return 0 };
        let mut runner = std::mem::take(&mut self.state.runners[kernel]);
        let (most, mut steps) = (BURST.min(segment.length - runner.offset), 0);
        while steps < most && self.step(&segment.pattern[runner.phase], &mut runner.clock) {
            steps += 1;
            runner.phase = if runner.phase + 1 == segment.pattern.len() { 0 } else { runner.phase + 1 };
        }
        runner.offset += steps;
        if runner.offset == segment.length {
            (runner.segment, runner.offset, runner.phase) = (runner.segment + 1, 0, 0);
        }
        self.state.runners[kernel] = runner;
        steps
    }

    #[inline]
    fn step(&mut self, step: &Step, clock: &mut Clock) -> bool {
        match step.action() {
            Action::Read => {
                let moved = self.state.lanes[step.operand as usize].transfer(End::Read, step, clock);
                self.state.reads += u64::from(moved);
                return moved;
            }
            Action::Write => return self.state.lanes[step.operand as usize].transfer(End::Write, step, clock),
            Action::Launch => {
                let Some(&start) = self.all_finished.get(self.script.launches[step.amount() as usize].follows) else {
                    return false;
                };
                clock.now = clock.now.max(start);
            }
            Action::Finish => {
                clock.now += step.cycles;
                self.script.launches[step.amount() as usize]
                    .place
                    .inspect(|&place| self.finishes[place] = Some(clock.now));
                while let Some(&Some(cycle)) = self.finishes.get(self.all_finished.len() - 1) {
                    self.all_finished.push(cycle.max(self.all_finished[self.all_finished.len() - 1]));
                }
            }
            _ => {
                clock.now += step.cycles;
                clock.apply(step);
            }
        }
        true
    }

    /// How many more times what happened since `before` will happen again.
    fn periods_left(&self, before: &State, is_timed: bool) -> Option<u64> {
        let mut periods = u64::MAX;
        for ((runner, then), trace) in self.state.runners.iter().zip(&before.runners).zip(&self.script.traces) {
            if (runner.segment, runner.phase) != (then.segment, then.phase) {
                return None;
            }
            if runner.offset > then.offset {
                periods =
                    periods.min((trace[runner.segment].length - runner.offset - 1) / (runner.offset - then.offset));
                if is_timed && !runner.clock.repeats(&then.clock) {
                    return None;
                }
            }
        }
        let mut lanes = self.state.lanes.iter().zip(&before.lanes);
        ((1..u64::MAX).contains(&periods) && lanes.all(|(lane, then)| lane.repeats(then))).then_some(periods)
    }

    fn skip_periods(&mut self, before: &State, is_timed: bool) -> bool {
        let Some(periods) = self.periods_left(before, is_timed) else { return false };
        for (runner, then) in self.state.runners.iter_mut().zip(&before.runners) {
            project(&mut runner.offset, then.offset, periods);
            runner.clock.project(&then.clock, if is_timed { periods } else { 0 });
        }
        for (lane, then) in self.state.lanes.iter_mut().zip(&before.lanes).filter(|_| is_timed) {
            lane.fifo.project(&then.fifo, periods);
        }
        project(&mut self.state.reads, before.reads, periods);
        true
    }

    fn outcome(&self) -> Outcome {
        let finishes = || self.finishes.iter().flatten();
        Outcome {
            finished_launches: finishes().count(),
            last_finish: finishes().max().copied().unwrap_or(0),
            reads: self.state.reads,
            last_read: self.state.lanes.iter().map(|lane| lane.fifo.next[End::Read as usize]).max().unwrap_or(0),
        }
    }
}
