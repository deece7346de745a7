//! Runs the tasks of a roster for a while: in a fixed order, in a seeded one, or on several cores.

use std::time::{Duration, Instant};

use tandem_runtime::parallel;

use super::engine::Engine;
use super::mailbox::Mailbox;
use super::roster::Roster;
use super::round::Round;
use super::task::Task;
use super::teams::{Coach, Teams};

/// In switches.
const SLICE: u64 = 4096;
/// Where timing does not matter, slices start this short and grow while they are quick: a stage may be slow.
const FIRST_SLICE: u64 = 4;
const QUICK_SLICE: Duration = Duration::from_micros(25);
/// Independent designs that poll part after this many slices without a launch.
const SLICES_BEFORE_PARTING: u32 = 4;

pub struct Slicer {
    seed: Option<u64>,
    random: Option<fastrand::Rng>,
    pub coach: Coach,
    /// For designs that poll.
    fixed_teams: Option<Teams>,
    /// The tasks that had come and gone when it last looked.
    started: usize,
    ended: usize,
    /// The slices since a task came or went, and the length of the next if it is free to choose.
    slices: u32,
    free_slice: u64,
}

impl Slicer {
    pub fn new(seed: Option<u64>) -> Self {
        Self {
            seed,
            random: seed.map(fastrand::Rng::with_seed),
            coach: Coach::new(),
            fixed_teams: None,
            started: 0,
            ended: 0,
            slices: 0,
            free_slice: FIRST_SLICE,
        }
    }

    pub fn run(&mut self, roster: &mut Roster, mailbox: &Mailbox) {
        self.catch_up(roster);
        if let Some(random) = &mut self.random {
            let length = 1 << random.u32(0..=SLICE.ilog2());
            self.run_alone(roster, length);
        } else if !roster.traits.is_closed() || roster.stopwatch.is_some() || roster.launches.is_empty() {
            self.run_alone(roster, SLICE);
        } else if roster.traits.polls {
            self.run_repeatably(roster);
        } else {
            self.run_freely(roster, mailbox);
        }
    }

    /// Dissolves the teams if a task has come or gone.
    fn catch_up(&mut self, roster: &Roster) {
        if (self.started, self.ended) == (roster.started, roster.ended) {
            return;
        }
        if self.started != roster.started {
            // How many numbers an idle scheduler drew depends on timing, so each task starts a new sequence.
            self.random = self.seed.map(|seed| fastrand::Rng::with_seed(seed ^ (roster.started as u64) << 40));
        }
        self.coach.start_over();
        (self.started, self.ended) = (roster.started, roster.ended);
        (self.fixed_teams, self.slices, self.free_slice) = (None, 0, FIRST_SLICE);
    }

    fn run_alone(&mut self, roster: &mut Roster, switches: u64) {
        let end = roster.engine.switches() + switches;
        while roster.engine.switches() < end {
            let engine = &roster.engine;
            engine.rouse_after(engine.progress());
            let (next, limit) = match &mut self.random {
                None => (engine.pop(), end),
                Some(random) => (pick(engine, random), 0),
            };
            let Some(next) = next.or_else(|| roster.undecided_polls()?.refuse_earliest()) else { break };
            engine.run(next, limit);
            if let Some(task) = engine.ended.take() {
                roster.retire(task);
                self.catch_up(roster);
                if roster.stopwatch.is_some() {
                    // What follows the launch must be in before polls take the time any further.
                    break;
                }
            }
        }
    }

    fn run_repeatably(&mut self, roster: &mut Roster) {
        self.slices = self.slices.saturating_add(1);
        if self.slices == SLICES_BEFORE_PARTING && roster.launches.len() > 1 {
            self.fixed_teams = Teams::independent(&Vec::from_iter(roster.tasks()));
        }
        match &self.fixed_teams {
            Some(teams) => run_round(roster, teams, Round::run_fixed).into_iter().for_each(|task| roster.retire(task)),
            None => self.run_alone(roster, SLICE),
        }
    }

    fn run_freely(&mut self, roster: &mut Roster, mailbox: &Mailbox) {
        let mut ended = Vec::new();
        if let Some(teams) = self.coach.teams() {
            ended = run_round(roster, teams, |round| round.run_freely(|| mailbox.has_orders()));
        } else {
            let start = Instant::now();
            self.run_alone(roster, self.free_slice);
            if start.elapsed() < QUICK_SLICE {
                self.free_slice = SLICE.min(4 * self.free_slice);
            }
        }
        if parallel::cores() > 1 {
            self.coach.review(roster.tasks());
        }
        ended.into_iter().for_each(|task| roster.retire(task));
    }
}

/// Gives the tasks that ended.
fn run_round(roster: &Roster, teams: &Teams, run: impl FnOnce(&Round)) -> Vec<*const Task> {
    let tasks = Vec::from_iter(roster.tasks());
    let round = Round::new(&roster.engine, &tasks, teams);
    run(&round);
    round.finish(&roster.engine, &tasks)
}

/// Takes any task from the queue, and lets it make a few transfers or many.
fn pick<'a>(engine: &'a Engine, random: &mut fastrand::Rng) -> Option<&'a Task> {
    for _ in 0..random.u32(0..16) {
        engine.push(engine.pop()?);
    }
    engine.burst.set((1 << random.u32(0..6)) - 1);
    engine.pop()
}
