//! The tasks of a scheduler, from their start to their end.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use corosensei::stack::DefaultStack;
use rustc_hash::{FxHashMap, FxHashSet};
use tandem_pipes::{End, Pipe, Ring};
use tandem_runtime::log;

use super::engine::Engine;
use super::stopwatch::Stopwatch;
use super::task::{Launched, STACK_BYTES, Task};
use crate::circuit::Circuit;
use crate::diagnose::Waits;
use crate::job::{Job, Link, pipe_ring};
use crate::lower::SiteKind;
use crate::timing::Timing;

/// Boxed, because queues and rings point to tasks.
type Tasks = Vec<Box<Task>>;

pub struct Roster {
    pub launches: Tasks,
    autoruns: Tasks,
    /// A kernel is one circuit, so its launches run one after the other.
    held: Vec<(Job, Launched)>,
    /// Those that have had a task and are not released.
    pub circuits: Vec<Arc<Circuit>>,
    spare_stacks: Vec<DefaultStack>,
    /// How many tasks have come, and how many have gone.
    pub started: usize,
    pub ended: usize,
    pub traits: Traits,
    pub stopwatch: Option<Box<Stopwatch>>,
    pub engine: Box<Engine>,
}

/// What holds for some task.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    pub polls: bool,
    pub watches_memory: bool,
    pub has_files: bool,
    pub has_shared_pipes: bool,
    prints: bool,
}

impl Traits {
    fn with(mut self, task: &Task) -> Self {
        let job = &task.job;
        let is_shared = |param| pipe_ring(&job.launch, param).and_then(Pipe::shared).is_some();
        self.polls |= job.code.sites.iter().any(|site| !matches!(site.kind, SiteKind::Transfer { blocking: true, .. }));
        self.watches_memory |= job.code.watches_memory();
        self.has_files |= !job.links.iter().all(Link::is_stream);
        self.has_shared_pipes |= (0..job.launch.args.len()).any(is_shared) || job.links.iter().any(Link::is_stream);
        self.prints |= job.circuit.module.host_functions.values().any(|name| name.contains("printf"));
        self
    }

    /// Whether tasks have no way to notice or show their order but through rings.
    pub fn is_closed(self) -> bool {
        !(self.watches_memory || self.has_files || self.has_shared_pipes || self.prints)
    }
}

impl Roster {
    /// `waker` ends the scheduler's sleep.
    pub fn new(waker: Waker, timing: Option<Arc<Timing>>) -> Self {
        Self {
            launches: Vec::new(),
            autoruns: Vec::new(),
            held: Vec::new(),
            circuits: Vec::new(),
            spare_stacks: Vec::new(),
            started: 0,
            ended: 0,
            traits: Traits::default(),
            stopwatch: timing.map(Stopwatch::new),
            engine: Engine::new(Some(waker)),
        }
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.launches.iter().chain(&self.autoruns).map(|task| &**task)
    }

    /// For the order of each launch, its place among the running ones. One that is held has that of its kernel's.
    pub fn places_by_order(&self) -> FxHashMap<u64, usize> {
        let order = |task: &Task| Some(task.launch.borrow().as_ref()?.order);
        let running = self.launches.iter().zip(0..).filter_map(|(task, place)| Some((order(task)?, place)));
        let held = self.held.iter().filter_map(|(job, launched)| Some((launched.order, self.place_of_kernel(job)?)));
        running.chain(held).collect()
    }

    fn place_of_kernel(&self, job: &Job) -> Option<usize> {
        self.launches.iter().position(|task| task.job.is_same_kernel(job))
    }

    /// The stopwatch, if polls wait for it. Time stands still between launches.
    pub fn undecided_polls(&self) -> Option<&Stopwatch> {
        self.stopwatch.as_deref().filter(|stopwatch| stopwatch.has_undecided() && !self.launches.is_empty())
    }

    /// Queues the launches that were compiled for a pipe that has become shared since, and can now go on. Those who
    /// share a pipe do not look at the waiter of its ring.
    pub fn watch_pipes(&self) {
        for task in self.launches.iter().filter(|task| task.blocked_on().is_some()) {
            if let Some((ring, end)) = task.transfer()
                && Pipe::of(ring).is_some_and(|pipe| pipe.is_ready_or_watch(end, self.engine.waker.as_ref()))
                && task.is_blocking()
            {
                task.unblock();
                self.engine.push(task);
            }
        }
    }

    pub fn start_autoruns(&mut self, jobs: Vec<Job>) -> Result<(), String> {
        for job in jobs.into_iter().map(Arc::new) {
            for unit in job.circuit.design.units_of(job.launch.kernel) {
                let task = self.spawn(job.clone(), unit)?;
                self.autoruns.push(task);
            }
        }
        Ok(())
    }

    pub fn admit(&mut self, job: Job, launched: Launched) {
        if self.place_of_kernel(&job).is_some() {
            return self.held.push((job, launched));
        }
        let unit = job.circuit.design.units_of(job.launch.kernel).start;
        match self.spawn(Arc::new(job), unit) {
            Ok(task) => {
                if let Some(stopwatch) = &self.stopwatch {
                    stopwatch.timing.launch(task.number, launched.span.as_deref());
                }
                task.launch.replace(Some(launched));
                self.launches.push(task);
            }
            Err(reason) => (launched.done)(Err(reason)),
        }
    }

    fn spawn(&mut self, job: Arc<Job>, unit: usize) -> Result<Box<Task>, String> {
        let explain = |reason| format!("kernel `{}` {reason}", job.kernel().title());
        if !self.circuits.iter().any(|known| Arc::ptr_eq(known, &job.circuit)) {
            self.circuits.push(job.circuit.clone());
        }
        job.circuit.failed.lock().remove(&unit);
        job.open_files().map_err(explain)?;
        let stack = self.spare_stacks.pop().map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
        let stack = stack.map_err(|error| explain(format!("cannot have a stack: {error}")))?;
        self.started += 1;
        let mut task = Task::new(&self.engine, job, unit, stack, self.started)?;
        if let Some(stopwatch) = &self.stopwatch {
            task.enrol(stopwatch);
        }
        self.traits = self.traits.with(&task);
        self.engine.push(&task);
        Ok(task)
    }

    /// Takes tasks out of everything that points to them.
    fn remove(&mut self, gone: impl Fn(&Task) -> bool) -> Tasks {
        let mut removed: Tasks = self.launches.extract_if(.., |task| gone(task)).collect();
        removed.extend(self.autoruns.extract_if(.., |task| gone(task)));
        self.ended += removed.len();
        let addresses: FxHashSet<_> = removed.iter().map(|task| ptr::from_ref(&**task)).collect();
        self.engine.withdraw(|task| addresses.contains(&task));
        if let Some(stopwatch) = &self.stopwatch {
            stopwatch.withdraw(|task| addresses.contains(&task));
        }
        for task in &removed {
            task.unblock();
            task.ring().inspect(|ring| ring.take_back_room());
        }
        let one_of_each = self.autoruns.chunk_by(|a, b| Arc::ptr_eq(&a.job, &b.job)).map(|copies| &copies[0]);
        self.traits = one_of_each.chain(&self.launches).fold(Traits::default(), |traits, task| traits.with(task));
        removed
    }

    /// Stops a program's autorun kernels, and warns of data that is left.
    pub fn release(&mut self, circuit: &Arc<Circuit>) {
        self.remove(|task| Arc::ptr_eq(&task.job.circuit, circuit));
        self.circuits.retain(|other| !Arc::ptr_eq(other, circuit));
        circuit.leftovers().inspect(|warning| log::report(warning));
    }

    /// Deals with a task that has returned or has failed by its own fault.
    pub fn retire(&mut self, task: *const Task) {
        for task in self.remove(|other| ptr::eq(other, task)) {
            let failure = task.failure.take();
            self.complete(*task, failure.map_or(Ok(()), Err));
        }
    }

    fn complete(&mut self, task: Task, outcome: Result<(), String>) {
        let Task { job, launch, stack, unit, number, .. } = task;
        let launched = launch.into_inner();
        if let (Some(stopwatch), Some(launched)) = (&self.stopwatch, &launched) {
            stopwatch.flush();
            stopwatch.timing.finish(number, launched.span.as_deref(), outcome.is_ok());
        }
        if outcome.is_err() {
            job.circuit.failed.lock().insert(unit);
        }
        self.spare_stacks.push(stack);
        let next = self.held.extract_if(.., |(held, _)| held.is_same_kernel(&job)).next();
        match (launched, outcome) {
            (Some(launched), outcome) => (launched.done)(outcome),
            (None, Err(reason)) => log::report(&format!("error: {reason}")),
            (None, Ok(())) => {}
        }
        if let Some((job, launched)) = next {
            self.admit(job, launched);
        }
    }

    /// Fails launches that are stuck. The first reports the `reason`.
    pub fn fail(&mut self, stuck: impl Fn(&Task) -> bool, mut reason: String) {
        if let Some(stopwatch) = &self.stopwatch {
            self.save_deadlock(stopwatch, &stuck);
        }
        let failed = self.remove(|task| !task.is_autorun() && stuck(task));
        failed.iter().for_each(|task| self.drop_output(task));
        failed.into_iter().for_each(|task| self.complete(*task, Err(std::mem::take(&mut reason))));
    }

    /// Fails all launches of a program.
    pub fn abandon(&mut self, circuit: &Arc<Circuit>, reason: String) {
        let held: Vec<_> = self.held.extract_if(.., |(job, _)| Arc::ptr_eq(&job.circuit, circuit)).collect();
        self.fail(|task| Arc::ptr_eq(&task.job.circuit, circuit), reason);
        held.into_iter().for_each(|(_, launched)| (launched.done)(Err(String::new())));
    }

    /// Empties the rings that a failed launch has written, so that the next attempt starts afresh.
    fn drop_output(&self, task: &Task) {
        let outputs = task.job.circuit.design.ports(task.unit).filter(|port| port.end == End::Write);
        let is_unused = |&ring: &Ring| Pipe::shared(ring).is_none() && ring.waiter().load(Relaxed).is_null();
        for ring in outputs.flat_map(|port| task.job.rings(port.target)).filter(is_unused) {
            ring.clear();
            if let Some(stopwatch) = &self.stopwatch {
                stopwatch.timeline().clear(ring.tag().load(Relaxed));
            }
        }
        task.job.circuit.flush_files();
    }

    /// The report of a timed run is saved at once, as many hosts abort when a kernel fails.
    fn save_deadlock(&self, stopwatch: &Stopwatch, stuck: impl Fn(&Task) -> bool) {
        let (message, waiting) = Waits::new(self, None).scene(stuck);
        let numbers =
            waiting.iter().map(|(task, need)| (task.number, need.map(|(ring, end)| (ring.tag().load(Relaxed), end))));
        if !waiting.is_empty() {
            stopwatch.timeline().deadlocked(&message, &Vec::from_iter(numbers));
            stopwatch.timing.save();
        }
    }
}
