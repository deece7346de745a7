//! Decides which tasks run on other cores.
//!
//! Tasks are dealt into teams, each of which is scheduled as the whole design would be. Designs that share no ring
//! are always apart. A ring between two kernels that only block may be cut too, as their results do not depend on
//! timing. That pays if little passes through it, so the traffic is measured, before and after.

use std::time::{Duration, Instant};

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;
use tandem_pipes::{End, Ring};
use tandem_runtime::os::thread_time;

use super::task::Task;

/// More teams than this share places.
const MAX_TEAMS: usize = 16;
/// What a transfer on a cut ring costs, and the part of the time that such transfers may take.
const CUT_SECONDS: f64 = 40e-9;
const CUT_SHARE: f64 = 0.4;
/// A design that takes less than this per transfer spends its time in the rings, and none of them is cut.
const LIGHT_SECONDS: f64 = 12e-9;
/// Traffic is measured for this long.
const SAMPLE: Duration = Duration::from_micros(100);
/// Teams that are not this much faster than one thread, twice in a row, are banned for a while.
const LEAST_GAIN: f64 = 1.1;
const LEAST_BAN: Duration = Duration::from_millis(10);
const LONGEST_BAN: Duration = Duration::from_secs(2);
/// A design that cannot be split spends no more than one part in this many of its time on trying.
const SPLIT_SHARE: u32 = 200;

pub struct Teams {
    pub count: usize,
    /// The team of each task.
    pub places: Vec<usize>,
    /// Each cut ring, once for each of its two tasks.
    pub cuts: Vec<(usize, usize)>,
}

/// A ring, and the tasks that may use it.
struct Wire {
    ring: usize,
    users: Vec<(usize, End)>,
    /// When the measuring began.
    traffic: u64,
}

impl Wire {
    fn traffic(&self) -> u64 {
        // SAFETY: a coach starts over before it reviews other tasks than it has wired, and a task keeps its rings.
        unsafe { Ring::at(self.ring) }.traffic()
    }

    /// Generated code orders its accesses to a ring only as x86 does by itself.
    fn may_be_cut(&self) -> bool {
        cfg!(target_arch = "x86_64") && matches!(self.users[..], [(a, end), (b, other)] if a != b && end != other)
    }
}

struct Wiring {
    wires: Vec<Wire>,
    since: Instant,
    /// The processor time of this thread, when the wiring was made.
    worked: Duration,
}

impl Wiring {
    fn new(tasks: &[&Task]) -> Self {
        let (mut wires, mut known) = (Vec::new(), FxHashMap::default());
        for (index, task) in tasks.iter().enumerate() {
            for port in task.job.circuit.design.ports(task.unit) {
                for ring in task.job.rings(port.target) {
                    let at = *known.entry(ring.address()).or_insert(wires.len());
                    if at == wires.len() {
                        wires.push(Wire { ring: ring.address(), users: Vec::new(), traffic: ring.traffic() });
                    }
                    wires[at].users.push((index, port.end));
                    wires[at].users.dedup();
                }
            }
        }
        Self { wires, since: Instant::now(), worked: thread_time() }
    }

    /// The transfers per second on each wire. The next measurement begins.
    fn rates(&mut self, time: Duration) -> Vec<f64> {
        let seconds = time.as_secs_f64();
        self.since = Instant::now();
        let rate = |wire: &mut Wire| {
            let now = wire.traffic();
            (now - std::mem::replace(&mut wire.traffic, now)) as f64 / seconds
        };
        self.wires.iter_mut().map(rate).collect()
    }

    /// Cuts the quietest wires that it can afford. `None` if that leaves one team.
    fn split(&self, tasks: usize, rates: &[f64], mut budget: f64) -> Option<Teams> {
        let mut order = Vec::from_iter(self.wires.iter().zip(rates));
        order.sort_by(|a, b| a.1.total_cmp(b.1));
        let mut joined = UnionFind::new(tasks);
        for (wire, rate) in order {
            if wire.may_be_cut() && rate * CUT_SECONDS < budget {
                budget -= rate * CUT_SECONDS;
            } else {
                wire.users.iter().for_each(|user| _ = joined.union(wire.users[0].0, user.0));
            }
        }
        let mut numbers = FxHashMap::default();
        let number = |root| {
            let next = numbers.len();
            *numbers.entry(root).or_insert(next) % MAX_TEAMS
        };
        let places: Vec<_> = joined.into_labeling().into_iter().map(number).collect();
        let cut =
            self.wires.iter().filter(|wire| wire.users.iter().any(|user| places[user.0] != places[wire.users[0].0]));
        let cuts = cut.flat_map(|wire| wire.users.iter().map(|user| (user.0, wire.ring))).collect();
        (numbers.len() > 1).then_some(Teams { count: numbers.len().min(MAX_TEAMS), places, cuts })
    }
}

impl Teams {
    /// The designs that share no ring. They depend on no measurement, so runs repeat.
    pub fn independent(tasks: &[&Task]) -> Option<Self> {
        let wiring = Wiring::new(tasks);
        wiring.split(tasks.len(), &vec![0.0; wiring.wires.len()], 0.0)
    }
}

enum State {
    Waiting(Instant),
    Measuring(Wiring),
    /// `alone` is the transfers per second of one thread.
    Apart {
        wiring: Wiring,
        teams: Teams,
        alone: f64,
    },
}

/// Tries teams, and keeps them while they are faster.
pub struct Coach {
    state: State,
    /// Since it started over.
    rounds: u32,
    failures: u32,
    banned_until: Instant,
}

impl Coach {
    pub fn new() -> Self {
        Self { state: State::Waiting(Instant::now()), rounds: 0, failures: 0, banned_until: Instant::now() }
    }

    /// For when tasks have come, gone or slept.
    pub fn start_over(&mut self) {
        self.rounds = 0;
        self.state = State::Waiting(self.banned_until.max(Instant::now() + SAMPLE / 2));
    }

    pub fn teams(&self) -> Option<&Teams> {
        if let State::Apart { teams, .. } = &self.state { Some(teams) } else { None }
    }

    /// Comes after each slice or round.
    pub fn review<'a>(&mut self, tasks: impl Iterator<Item = &'a Task>) {
        let now = Instant::now();
        self.state = match std::mem::replace(&mut self.state, State::Waiting(now)) {
            State::Waiting(until) if now >= until => State::Measuring(Wiring::new(&Vec::from_iter(tasks))),
            // A thread that was kept from running must not make the design look slow.
            State::Measuring(wiring) if now >= wiring.since + SAMPLE && thread_time() >= wiring.worked + SAMPLE => {
                Self::part(wiring, tasks.count())
            }
            State::Apart { mut wiring, teams, alone } if now >= wiring.since + SAMPLE => {
                let pays = wiring.rates(now - wiring.since).iter().sum::<f64>() >= LEAST_GAIN * alone;
                self.next_measurement(pays, now).map_or(State::Apart { wiring, teams, alone }, State::Waiting)
            }
            state => state,
        };
    }

    /// Makes teams by the traffic that one thread has had.
    fn part(mut wiring: Wiring, tasks: usize) -> State {
        let start = Instant::now();
        let rates = wiring.rates(thread_time() - wiring.worked);
        let alone = rates.iter().sum::<f64>();
        let budget = if alone * LIGHT_SECONDS > 1.0 { 0.0 } else { CUT_SHARE };
        match wiring.split(tasks, &rates, budget) {
            Some(teams) => State::Apart { wiring, teams, alone },
            None => State::Waiting(start + LEAST_BAN.max(SPLIT_SHARE * start.elapsed())),
        }
    }

    /// Judges a round. If the teams are to be dissolved, says when one thread is measured again.
    fn next_measurement(&mut self, pays: bool, now: Instant) -> Option<Instant> {
        self.rounds += 1;
        self.failures = if pays { 0 } else { self.failures + 1 };
        if let Some(earlier_bans) = self.failures.checked_sub(2) {
            self.banned_until = now + LONGEST_BAN.min(LEAST_BAN.saturating_mul(4u32.saturating_pow(earlier_bans)));
            return Some(self.banned_until);
        }
        // The sample may have come from an odd phase of the run, so it is taken again after 2, 8, 32, ... rounds.
        (self.rounds.is_power_of_two() && self.rounds.ilog2() % 2 == 1).then_some(now)
    }
}
