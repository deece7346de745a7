//! The thread that runs tasks, in slices of a fixed number of switches.
//!
//! Runs repeat although the host's timing does not: a launch is only admitted between two slices, one at a time, and
//! if timing could change a result, the scheduler stands still there until the host has enqueued or begun to wait.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use corosensei::stack::DefaultStack;
use rustc_hash::FxHashSet;
use tandem_pipes::{End, Pipe, Ring};
use tandem_runtime::device::HostWait;
use tandem_runtime::{log, os, parallel};

use super::engine::Engine;
use super::mailbox::{Mailbox, Next, Order};
use super::round::Round;
use super::stopwatch::Stopwatch;
use super::task::{Launched, STACK_BYTES, Task};
use super::teams::{Coach, Teams};
use crate::circuit::{Circuit, Job, Link, pipe_ring};
use crate::diagnose::Waits;
use crate::lower::SiteKind;

const SLICE: u64 = 4096;
/// Where timing does not matter, slices start this short and grow while they are quick: a stage may be slow.
const FIRST_SLICE: u64 = 4;
const QUICK_SLICE: Duration = Duration::from_micros(25);
/// Independent designs that poll part after this many slices without a launch.
const SLICES_BEFORE_PARTING: u32 = 4;
/// Autorun kernels that get nowhere in this many slices are frozen until the next launch.
const BARREN_SLICES: u32 = 4;
/// How long the scheduler stands still for a host that neither enqueues nor waits.
const GRACE: Duration = Duration::from_millis(50);
const LINGER: Duration = Duration::from_micros(50);
/// Nothing announces a change in memory or in a file, so kernels that wait for one look again after growing pauses.
const PAUSES: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(10)];
/// How often a design that never falls quiet is searched for deadlocks, at most. A large one spends no more than
/// one part in `SEARCH_SHARE` of its time on that.
const SEARCH_INTERVAL: Duration = Duration::from_millis(20);
const SEARCH_SHARE: u32 = 50;

/// Boxed, because queues and rings point to tasks.
type Tasks = Vec<Box<Task>>;

pub struct Scheduler {
    mailbox: Arc<Mailbox>,
    launches: Tasks,
    autoruns: Tasks,
    /// A kernel is one circuit, so its launches run one after the other.
    held: Vec<(Job, Launched)>,
    circuits: Vec<Arc<Circuit>>,
    spare_stacks: Vec<DefaultStack>,
    started: usize,
    random: Option<fastrand::Rng>,
    traits: Traits,
    coach: Coach,
    /// For designs that poll.
    fixed_teams: Option<Teams>,
    /// The slices since a task came or went, and the length of the next if it is free to choose.
    slices: u32,
    free_slice: u64,
    barren: u32,
    pause: Duration,
    /// The host let the grace period pass, and nothing has happened since to which it might react.
    host_is_away: bool,
    next_search: Instant,
    stopwatch: Option<Box<Stopwatch>>,
    engine: Box<Engine>,
}

/// What holds for some task.
#[derive(Clone, Copy, Default)]
struct Traits {
    polls: bool,
    watches_memory: bool,
    has_files: bool,
    has_shared_pipes: bool,
    prints: bool,
}

impl Traits {
    fn with(self, task: &Task) -> Self {
        let (job, sites) = (&task.job, || task.job.code.sites.iter().map(|site| site.kind));
        let mut pipes = (0..job.launch.args.len()).filter_map(|param| Pipe::of(pipe_ring(&job.launch, param)?));
        Self {
            polls: self.polls || sites().any(|kind| !matches!(kind, SiteKind::Transfer { blocking: true, .. })),
            watches_memory: self.watches_memory || job.code.watches_memory(),
            has_files: self.has_files || !job.links.iter().all(Link::is_stream),
            has_shared_pipes: self.has_shared_pipes
                || pipes.any(Pipe::is_shared)
                || job.links.iter().any(Link::is_stream),
            prints: self.prints || job.circuit.module.host_functions.values().any(|name| name.contains("printf")),
        }
    }

    /// Whether tasks have no way to notice or show their order but through rings.
    fn is_closed(self) -> bool {
        !(self.watches_memory || self.has_files || self.has_shared_pipes || self.prints)
    }
}

impl Scheduler {
    pub fn serve(mailbox: Arc<Mailbox>) {
        let mut scheduler = Self {
            random: mailbox.seed.map(fastrand::Rng::with_seed),
            engine: Engine::new(Some(Waker::from(mailbox.clone()))),
            stopwatch: mailbox.timing.clone().map(Stopwatch::new),
            mailbox,
            launches: Vec::new(),
            autoruns: Vec::new(),
            held: Vec::new(),
            circuits: Vec::new(),
            spare_stacks: Vec::new(),
            started: 0,
            traits: Traits::default(),
            coach: Coach::new(),
            fixed_teams: None,
            slices: 0,
            free_slice: FIRST_SLICE,
            barren: 0,
            pause: PAUSES[0],
            host_is_away: false,
            next_search: Instant::now() + SEARCH_INTERVAL,
        };
        while let Err(reason) = os::guarded(|| {
            scheduler.run();
            Ok(())
        }) {
            scheduler.circuits.clone().iter().for_each(|circuit| scheduler.abandon(circuit, reason.clone()));
        }
    }

    fn run(&mut self) {
        let mut obeyed = true;
        while !(self.circuits.is_empty() && self.mailbox.close()) {
            // Launches that the host enqueues in a row start in the same modelled cycle, so none runs before all are in.
            if !(obeyed && self.stopwatch.is_some()) {
                self.run_slice();
            }
            let quiet = self.engine.is_idle() && self.pollers().is_none()
                || self.launches.is_empty() && self.barren >= BARREN_SLICES;
            let order = self.next_order(quiet);
            obeyed = order.is_some();
            match order {
                Some(order) => self.obey(order),
                None if quiet => self.fall_asleep(),
                None => {
                    self.search_now_and_then();
                    self.engine.rouse();
                }
            }
        }
    }

    fn run_slice(&mut self) {
        let before = self.engine.progress();
        if let Some(random) = &mut self.random {
            let length = 1 << random.u32(0..=SLICE.ilog2());
            self.run_alone(length);
        } else if !self.traits.is_closed() || self.stopwatch.is_some() || self.launches.is_empty() {
            self.run_alone(SLICE);
        } else if self.traits.polls {
            self.run_repeatably();
        } else {
            self.run_freely();
        }
        self.stopwatch.iter().for_each(|stopwatch| drop(stopwatch.timeline()));
        if self.circuits.iter().filter(|circuit| circuit.flush_files()).count() > 0 {
            self.engine.rouse();
        }
        self.engine.rouse_after(self.engine.progress());
        (self.barren, self.pause) =
            if self.engine.progress() == before { (self.barren.saturating_add(1), self.pause) } else { (0, PAUSES[0]) };
    }

    fn run_alone(&mut self, switches: u64) {
        let end = self.engine.switches() + switches;
        while self.engine.switches() < end {
            self.engine.rouse_after(self.engine.progress());
            let (next, limit) = match &mut self.random {
                None => (self.engine.pop(), end),
                Some(random) => (pick(&self.engine, random), 0),
            };
            let Some(next) = next.or_else(|| self.pollers()?.refuse_earliest()) else { break };
            self.engine.run(next, limit);
            if let Some(task) = self.engine.ended.take() {
                self.retire(task);
                if self.stopwatch.is_some() {
                    // What follows the launch must be in before polls take the time any further.
                    break;
                }
            }
        }
    }

    /// The stopwatch, if polls wait for it. Time stands still between launches.
    fn pollers(&self) -> Option<&Stopwatch> {
        self.stopwatch.as_deref().filter(|stopwatch| stopwatch.has_undecided() && !self.launches.is_empty())
    }

    fn run_repeatably(&mut self) {
        self.slices = self.slices.saturating_add(1);
        if self.slices == SLICES_BEFORE_PARTING && self.launches.len() > 1 {
            self.fixed_teams = Teams::independent(&Vec::from_iter(all(&self.launches, &self.autoruns)));
        }
        match &self.fixed_teams {
            Some(teams) => self.run_round(teams, Round::run_fixed).into_iter().for_each(|task| self.retire(task)),
            None => self.run_alone(SLICE),
        }
    }

    fn run_freely(&mut self) {
        let (mailbox, start) = (&self.mailbox, Instant::now());
        let ended =
            self.coach.teams().map(|teams| self.run_round(teams, |round| round.run_freely(|| mailbox.has_orders())));
        if ended.is_none() {
            self.run_alone(self.free_slice);
            self.free_slice = SLICE.min(self.free_slice * if start.elapsed() < QUICK_SLICE { 4 } else { 1 });
        }
        if parallel::cores() > 1 {
            self.coach.review(all(&self.launches, &self.autoruns));
        }
        ended.into_iter().flatten().for_each(|task| self.retire(task));
    }

    /// Gives the tasks that ended.
    fn run_round(&self, teams: &Teams, run: impl FnOnce(&Round)) -> Vec<*const Task> {
        let tasks = Vec::from_iter(all(&self.launches, &self.autoruns));
        let round = Round::new(&self.engine, &tasks, teams);
        run(&round);
        round.finish(&self.engine, &tasks)
    }

    /// For when a task comes or goes.
    fn dissolve_teams(&mut self) {
        self.coach.start_over();
        (self.fixed_teams, self.slices, self.free_slice) = (None, 0, FIRST_SLICE);
    }

    /// Blocking transfers alone give the same results in any order, and a design with an outside has no fixed order.
    fn timing_matters(&self) -> bool {
        self.random.is_some()
            || self.stopwatch.is_some()
            || self.traits.polls && !self.traits.has_files && !self.traits.has_shared_pipes
    }

    fn next_order(&mut self, quiet: bool) -> Option<Order> {
        let mut deadline = None;
        loop {
            match self.mailbox.next() {
                Next::Order(order) => return Some(order),
                Next::Nothing if !quiet && !self.host_is_away && self.timing_matters() => {}
                _ => return None,
            }
            let left = deadline.get_or_insert_with(|| Instant::now() + GRACE).saturating_duration_since(Instant::now());
            self.host_is_away = left.is_zero() && !self.mailbox.expects_order();
            if !os::linger(LINGER, || self.mailbox.has_news()) && !self.host_is_away {
                thread::park_timeout(left.max(PAUSES[0]));
            }
        }
    }

    fn fall_asleep(&mut self) {
        let news = |mailbox: &Mailbox| mailbox.has_news() || mailbox.was_stirred();
        if self.answer_questions()
            || self.pause == PAUSES[0] && os::linger(LINGER, || news(&self.mailbox))
            || self.search_deadlock()
        {
            return self.engine.rouse();
        }
        if self.traits.has_files || self.traits.watches_memory && !self.launches.is_empty() {
            thread::park_timeout(self.pause);
        } else {
            thread::park();
        }
        self.coach.start_over();
        self.pause = (2 * self.pause).min(PAUSES[1]);
        self.engine.rouse();
    }

    fn obey(&mut self, order: Order) {
        (self.host_is_away, self.barren) = (false, 0);
        match order {
            Order::Autorun(jobs) => {
                for job in jobs.into_iter().map(Arc::new) {
                    for unit in job.circuit.design.units_of(job.launch.kernel) {
                        match self.spawn(job.clone(), unit) {
                            Ok(task) => self.autoruns.push(task),
                            Err(reason) => return log::report(&format!("error: {reason}")),
                        }
                    }
                }
            }
            Order::Launch(job, launched) => self.admit(job, launched),
            Order::Direct(launch) => launch(),
            Order::Abandon(circuit) => self.abandon(&circuit, String::new()),
            Order::Release(circuit, _done) => {
                self.remove(|task| Arc::ptr_eq(&task.job.circuit, &circuit));
                self.circuits.retain(|other| !Arc::ptr_eq(other, &circuit));
                circuit.leftovers().inspect(|warning| log::report(warning));
            }
        }
    }

    fn admit(&mut self, job: Job, launched: Launched) {
        if self.launches.iter().any(|task| task.job.is_same_kernel(&job)) {
            return self.held.push((job, launched));
        }
        let unit = job.circuit.design.units_of(job.launch.kernel).start;
        match self.spawn(Arc::new(job), unit) {
            Ok(task) => {
                self.mailbox.timing.iter().for_each(|timing| timing.launch(task.number, launched.span.as_deref()));
                task.launch.replace(Some(launched));
                self.launches.push(task);
            }
            Err(reason) => (launched.done)(Err(reason)),
        }
    }

    fn spawn(&mut self, job: Arc<Job>, unit: usize) -> Result<Box<Task>, String> {
        let explain = |reason| format!("kernel `{}` {reason}", job.kernel().name);
        if !self.circuits.iter().any(|known| Arc::ptr_eq(known, &job.circuit)) {
            self.circuits.push(job.circuit.clone());
        }
        job.circuit.failed.lock().remove(&unit);
        job.open_files().map_err(explain)?;
        let stack = self.spare_stacks.pop().map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
        let stack = stack.map_err(|error| explain(format!("cannot have a stack: {error}")))?;
        self.started += 1;
        self.dissolve_teams();
        // How often an idle scheduler woke up and drew numbers depends on timing, so each task starts a new sequence.
        self.random = self.mailbox.seed.map(|seed| fastrand::Rng::with_seed(seed ^ (self.started as u64) << 40));
        let mut task = Task::new(&self.engine, job, unit, stack, self.started)?;
        self.stopwatch.iter().for_each(|stopwatch| task.enrol(stopwatch));
        self.traits = self.traits.with(&task);
        self.engine.push(&task);
        Ok(task)
    }

    /// Takes tasks out of everything that points to them.
    fn remove(&mut self, gone: impl Fn(&Task) -> bool) -> Tasks {
        self.dissolve_teams();
        let mut removed: Tasks = self.launches.extract_if(.., |task| gone(task)).collect();
        removed.extend(self.autoruns.extract_if(.., |task| gone(task)));
        let addresses: FxHashSet<_> = removed.iter().map(|task| ptr::from_ref(&**task)).collect();
        self.engine.withdraw(|task| addresses.contains(&task));
        self.stopwatch.iter().for_each(|stopwatch| stopwatch.withdraw(|task| addresses.contains(&task)));
        removed
            .iter()
            .filter_map(|task| task.blocked_on())
            .for_each(|ring| ring.waiter().store(ptr::null_mut(), Relaxed));
        removed.iter().filter_map(|task| task.ring()).for_each(Ring::take_back_room);
        let one_of_each = self.autoruns.chunk_by(|a, b| Arc::ptr_eq(&a.job, &b.job)).map(|copies| &copies[0]);
        self.traits = one_of_each.chain(&self.launches).fold(Traits::default(), |traits, task| traits.with(task));
        removed
    }

    /// Deals with a task that has returned or has failed by its own fault.
    fn retire(&mut self, task: *const Task) {
        for task in self.remove(|other| ptr::eq(other, task)) {
            let failure = task.failure.take();
            self.complete(*task, failure.map_or(Ok(()), Err));
        }
    }

    fn complete(&mut self, task: Task, outcome: Result<(), String>) {
        let Task { job, launch, stack, unit, number, .. } = task;
        if let (Some(stopwatch), Some(launched)) = (&self.stopwatch, &*launch.borrow()) {
            drop(stopwatch.timeline());
            stopwatch.timing.finish(number, launched.span.as_deref(), outcome.is_ok());
        }
        job.circuit.failed.lock().extend(outcome.is_err().then_some(unit));
        self.spare_stacks.push(stack);
        self.host_is_away = false;
        let next =
            self.held.iter().position(|(held, _)| held.is_same_kernel(&job)).map(|index| self.held.remove(index));
        match (launch.into_inner(), outcome) {
            (Some(launched), outcome) => (launched.done)(outcome),
            (None, outcome) => outcome.err().into_iter().for_each(|reason| log::report(&format!("error: {reason}"))),
        }
        if let Some((job, launched)) = next {
            self.admit(job, launched);
        }
    }

    /// Fails launches that are stuck. What they have written goes too, so that the next attempt starts afresh.
    fn fail(&mut self, stuck: impl Fn(&Task) -> bool, mut reason: String) {
        self.stopwatch.iter().for_each(|stopwatch| self.report_deadlock(stopwatch, &stuck));
        let failed = self.remove(|task| !task.is_autorun() && stuck(task));
        for task in &failed {
            let outputs = task.job.circuit.design.ports(task.unit).filter(|port| port.end == End::Write);
            let rings = outputs.flat_map(|port| task.job.rings(port.target));
            let is_local = |ring: &Ring| !Pipe::of(*ring).is_some_and(Pipe::is_shared);
            rings.filter(|ring| is_local(ring) && ring.waiter().load(Relaxed).is_null()).for_each(|ring| {
                ring.clear();
                self.stopwatch.iter().for_each(|stopwatch| stopwatch.timeline().clear(ring.tag().load(Relaxed)));
            });
            task.job.circuit.flush_files();
        }
        failed.into_iter().for_each(|task| self.complete(*task, Err(std::mem::take(&mut reason))));
    }

    /// The report is saved at once, as many hosts abort when a kernel fails.
    fn report_deadlock(&self, stopwatch: &Stopwatch, stuck: impl Fn(&Task) -> bool) {
        let waits = Waits::new(&self.launches, &self.autoruns, &self.held, None);
        let (message, waiting) = waits.scene(stuck);
        let numbers =
            waiting.iter().map(|(task, need)| (task.number, need.map(|(ring, end)| (ring.tag().load(Relaxed), end))));
        if !waiting.is_empty() {
            stopwatch.timeline().deadlocked(&message, &Vec::from_iter(numbers));
            stopwatch.timing.save();
        }
    }

    fn abandon(&mut self, circuit: &Arc<Circuit>, reason: String) {
        let held: Vec<_> = self.held.extract_if(.., |(job, _)| Arc::ptr_eq(&job.circuit, circuit)).collect();
        self.fail(|task| Arc::ptr_eq(&task.job.circuit, circuit), reason);
        held.into_iter().for_each(|(_, launched)| (launched.done)(Err(String::new())));
    }

    /// While kernels run. Part of a design may be dead although the rest is not.
    fn search_now_and_then(&mut self) {
        let start = Instant::now();
        if start >= self.next_search {
            _ = self.answer_questions() || self.search_deadlock();
            self.next_search = start + SEARCH_INTERVAL.max(SEARCH_SHARE * start.elapsed());
        }
    }

    /// Fails the launches that can never go on, whatever the host does. Says whether there were any.
    fn search_deadlock(&mut self) -> bool {
        !self.launches.is_empty() && self.examine(None)
    }

    fn answer_questions(&mut self) -> bool {
        self.mailbox
            .questions()
            .iter()
            .fold(false, |failed, (circuit, wait)| self.examine(Some((circuit, wait))) || failed)
    }

    fn examine(&mut self, question: Option<(&Arc<Circuit>, &HostWait)>) -> bool {
        let waits = Waits::new(&self.launches, &self.autoruns, &self.held, question);
        let Some((dead, report)) = waits.deadlock() else {
            question.inspect(|(circuit, _)| *circuit.stall.lock() = waits.stall(circuit, self.started));
            return false;
        };
        self.fail(|task| dead.contains(&ptr::from_ref(task)), report);
        true
    }
}

fn all<'a>(launches: &'a Tasks, autoruns: &'a Tasks) -> impl Iterator<Item = &'a Task> {
    launches.iter().chain(autoruns).map(|task| &**task)
}

/// Takes any task from the queue, and lets it make a few transfers or many.
fn pick<'a>(engine: &'a Engine, random: &mut fastrand::Rng) -> Option<&'a Task> {
    for _ in 0..random.u32(0..16) {
        engine.push(engine.pop()?);
    }
    engine.burst.set((1 << random.u32(0..6)) - 1);
    engine.pop()
}
