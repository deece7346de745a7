//! Runs teams side by side for a while.
//!
//! Between rounds all tasks are back with one engine, so launches, deadlocks and reports know nothing of threads.
//! A task that waits for a cut ring cannot be woken from the other side: its own team looks at the ring.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tandem_runtime::parallel;

use super::engine::Engine;
use super::task::Task;
use super::teams::Teams;

/// The switches of a team between two looks at its cut rings, and in a round that must repeat.
const TURN: u64 = 256;
const FIXED_ROUND: u64 = 1 << 15;
/// A round lasts at least this long, and this many times as long as any turn, for which the others may have to wait.
const LEAST_ROUND: Duration = Duration::from_millis(2);
const TURNS_PER_ROUND: u32 = 32;
/// A thread that has found no work for this long sleeps between its looks.
const PATIENCE: Duration = Duration::from_micros(200);

struct Team(Box<Engine>);

// SAFETY: a team's tasks belong to its engine alone, which a lock gives to one thread at a time. Teams share only cut
// rings, whose ends each write their own counter.
unsafe impl Send for Team {}

#[repr(align(128))]
struct Place(Mutex<Team>);

pub struct Round {
    places: Vec<Place>,
    /// Counts the turns in which something ran.
    turns: AtomicU64,
    workers: AtomicUsize,
    over: AtomicBool,
}

impl Round {
    /// Takes all of `engine`'s tasks, until [`Self::finish`].
    pub fn new(engine: &Engine, tasks: &[&Task], teams: &Teams) -> Self {
        let engines: Vec<_> = (0..teams.count).map(|_| Engine::new(None)).collect();
        tasks.iter().zip(&teams.places).for_each(|(task, &place)| task.engine.set(&*engines[place]));
        engine.hand_over();
        for &(index, ring) in &teams.cuts {
            let task = tasks[index];
            task.cut_rings.borrow_mut().push(ring);
            task.has_cut_rings.set(true);
            if task.blocked_on().is_some_and(|blocking| blocking.address() == ring) {
                task.unblock();
                task.engine().wait_afar(task);
            }
        }
        let places = engines.into_iter().map(|engine| Place(Mutex::new(Team(engine)))).collect();
        Self { places, turns: AtomicU64::new(0), workers: AtomicUsize::new(0), over: AtomicBool::new(false) }
    }

    /// Gives each team the same number of switches, however long they take.
    pub fn run_fixed(&self) {
        parallel::for_each(self.places.len(), |index| self.places[index].0.lock().0.run_for(FIXED_ROUND));
    }

    /// Runs until a task ends, none can run, the time is up or there is `news`.
    pub fn run_freely(&self, news: impl Fn() -> bool + Sync) {
        let start = Instant::now();
        let length = AtomicU64::new(LEAST_ROUND.as_nanos() as u64);
        parallel::share(self.places.len(), &|| {
            let (mut next, mut worked) = (self.workers.fetch_add(1, Relaxed) * self.places.len() / 2, Instant::now());
            while !self.over.load(Relaxed) {
                let before = Instant::now();
                if self.take_turn(&mut next) {
                    worked = Instant::now();
                    length.fetch_max(((worked - before) * TURNS_PER_ROUND).as_nanos() as u64, Relaxed);
                    if (worked - start).as_nanos() as u64 > length.load(Relaxed) || news() {
                        self.over.store(true, Relaxed);
                    }
                } else if before - worked > PATIENCE {
                    thread::sleep(PATIENCE / 4);
                } else {
                    // Each look takes the rings out of the cache of the thread that is working on them.
                    (0..16).for_each(|_| std::hint::spin_loop());
                }
            }
        });
    }

    /// Runs the first team from `next` on that has work, and says whether there was one.
    fn take_turn(&self, next: &mut usize) -> bool {
        let (turns, mut all_idle) = (self.turns.load(Acquire), true);
        for index in (*next..).take(self.places.len()) {
            let Some(team) = self.places[index % self.places.len()].0.try_lock() else {
                all_idle = false;
                continue;
            };
            team.0.look_afar();
            if !team.0.is_idle() && team.0.ended.get().is_none() {
                team.0.run_for(TURN);
                self.turns.fetch_add(1, Release);
                if team.0.ended.get().is_some() {
                    self.over.store(true, Relaxed);
                }
                *next = (index + 1) % self.places.len();
                return true;
            }
        }
        if all_idle && self.turns.load(Acquire) == turns {
            self.over.store(true, Relaxed);
        }
        false
    }

    /// Gives the tasks back, and names those that have ended.
    pub fn finish(self, engine: &Engine, tasks: &[&Task]) -> Vec<*const Task> {
        for task in tasks {
            task.engine.set(engine);
            task.cut_rings.borrow_mut().clear();
            task.has_cut_rings.set(false);
        }
        let take_back = |place: Place| {
            let Team(team) = place.0.into_inner();
            team.hand_over();
            engine.count_switches_of(&team);
            team.ended.take()
        };
        self.places.into_iter().filter_map(take_back).collect()
    }
}
