//! A running kernel: one launch, or one copy of an autorun kernel.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use corosensei::stack::{DefaultStack, Stack};
use tandem_cpu::Frame;
use tandem_pipes::{End, Pipe, Ring};
use tandem_runtime::device::Completion;
use tandem_runtime::modelled::Span;

use super::engine::{Engine, Link};
use super::fiber::Context;
use super::hooks;
use super::stopwatch::Stopwatch;
use crate::job::Job;
use crate::lower::{Site, SiteKind};

/// Large private arrays are not on the stack. Only the pages that are touched cost memory.
pub const STACK_BYTES: usize = 1 << 20;

/// Stacks begin at different places in a page, as they would otherwise fight over the same few sets of the cache.
const PHASE_BYTES: usize = 192;
const STACK_PHASES: usize = 4096 / PHASE_BYTES;

/// With more rings than this, looking at each costs more than looking again after any progress.
const MAX_POLLED: usize = 64;

/// What a switch touches comes first, in one cache line.
#[repr(C, align(64))]
pub struct Task {
    pub next: Link,
    pub context: Context,
    pub engine: Cell<*const Engine>,
    /// Where the task last gave up control, and the address of the ring there, if any.
    site: Cell<usize>,
    ring: Cell<usize>,
    pub has_cut_rings: Cell<bool>,
    pub hooks: hooks::Table,

    /// The address from which its code reaches the rings.
    pub anchor: usize,
    /// Its compute id.
    pub id: [u64; 3],
    /// The address of what checked code reads.
    pub checks: u64,
    /// In a timed run: its scheduler's stopwatch, its number in the timeline, and the address of its counters.
    pub stopwatch: *const Stopwatch,
    pub number: u32,
    pub counters: usize,
    /// Since it last gave way, it has polled for a packet whose cycle is yet to come.
    pub is_early: Cell<bool>,
    pub unit: usize,
    pub job: Arc<Job>,
    /// `None` for an autorun kernel.
    pub launch: RefCell<Option<Launched>>,
    pub failure: Cell<Option<String>>,
    pub resting: Cell<bool>,
    /// The addresses of its rings whose other end is in another team.
    pub cut_rings: RefCell<Vec<usize>>,
    /// Counts the times that the task was seen to achieve something, other than by blocking.
    pub works: Cell<u64>,
    /// What `works` was when the outside last made it wait.
    pub works_at_miss: Cell<u64>,
    /// The ring at which it last waited in vain, and all that had moved by then.
    pub arrival: Cell<(usize, u64)>,
    /// The addresses of the rings that it polls, if nothing else can end its polling.
    polled: Option<Vec<usize>>,
    circle: Cell<Circle>,
    frame: RefCell<Option<Frame>>,
    pub stack: DefaultStack,
}

pub struct Launched {
    pub order: u64,
    pub span: Option<Arc<Span>>,
    pub done: Completion,
}

/// Brent's search for a cycle among the states of a task, while nothing else moves.
#[derive(Clone, Copy, Default)]
struct Circle {
    /// Of what the task waits for, when the search began.
    stamp: u64,
    /// The state that it may come back to.
    landmark: u64,
    steps: u64,
    laps: u32,
}

impl Task {
    /// `serial` counts the tasks so far.
    pub fn new(
        engine: &Engine,
        job: Arc<Job>,
        unit: usize,
        stack: DefaultStack,
        serial: usize,
    ) -> Result<Box<Self>, String> {
        let task = Box::new(Self {
            next: Link::new(ptr::null()),
            context: Context::default(),
            engine: Cell::new(engine),
            has_cut_rings: Cell::new(false),
            cut_rings: RefCell::default(),
            site: Cell::new(0),
            ring: Cell::new(0),
            id: job.circuit.design.units[unit].id,
            anchor: job.circuit.anchor(),
            hooks: hooks::TABLE,
            stopwatch: ptr::null(),
            number: 0,
            counters: 0,
            is_early: Cell::new(false),
            unit,
            polled: polled_rings(&job, unit),
            frame: RefCell::new(None),
            checks: job.checks.address(),
            job,
            launch: RefCell::new(None),
            failure: Cell::new(None),
            resting: Cell::new(false),
            works: Cell::new(0),
            works_at_miss: Cell::new(0),
            arrival: Cell::default(),
            circle: Cell::default(),
            stack,
        });
        let address = ptr::from_ref(&*task) as usize;
        task.frame.replace(Some(task.job.code.kernel.prepare(&task.job.launch, address as u64)?));
        let top = task.stack.base().get() - serial % STACK_PHASES * PHASE_BYTES;
        // SAFETY: the stack is unused, and `main` gets the task, which outlives it.
        unsafe { task.context.prepare(top, Self::main, address) };
        Ok(task)
    }

    /// Has the task timed. An autorun kernel starts at once.
    pub fn enrol(&mut self, stopwatch: &Stopwatch) {
        let (circuit, Some(timed)) = (&self.job.circuit, &self.job.circuit.timed) else { return };
        let (number, counters) = timed.enrol(circuit, self.job.launch.kernel, self.name());
        timed.connect(&self.job, self.unit, number);
        stopwatch.forget_answers();
        // The circuit keeps the counters too.
        (self.stopwatch, self.number, self.counters) = (stopwatch, number, counters.as_ptr() as usize);
        if self.is_autorun() {
            stopwatch.timeline().launch(number, 0);
        }
    }

    unsafe extern "C" fn main(address: usize) -> ! {
        // SAFETY: `new` passed the task.
        let task = unsafe { &*(address as *const Self) };
        if let Some(frame) = &mut *task.frame.borrow_mut() {
            // SAFETY: the runtime keeps the memory of a launch until it is done.
            unsafe { frame.run() };
        }
        hooks::finish(task)
    }

    #[inline]
    pub fn engine(&self) -> &Engine {
        // SAFETY: an engine hands its tasks over, or outlives them.
        unsafe { &*self.engine.get() }
    }

    pub fn is_autorun(&self) -> bool {
        self.job.kernel().autorun
    }

    pub fn name(&self) -> String {
        self.job.circuit.design.unit_name(&self.job.circuit.module, self.unit)
    }

    #[inline]
    pub fn waits_at(&self, site: usize, ring: usize) {
        self.site.set(site);
        self.ring.set(ring);
    }

    pub fn site(&self) -> Option<Site> {
        self.job.code.sites.get(self.site.get()).copied()
    }

    /// The ring of the transfer at which the task last waited.
    pub fn ring(&self) -> Option<Ring<'_>> {
        // SAFETY: the job keeps its channels, and the launch its pipes.
        (self.ring.get() != 0).then(|| unsafe { Ring::at(self.ring.get()) })
    }

    /// The ring that will wake this task.
    pub fn blocked_on(&self) -> Option<Ring<'_>> {
        self.ring().filter(|ring| ptr::eq(ring.waiter().load(Relaxed).cast(), self))
    }

    /// Has the next transfer on a ring queue this task.
    #[inline]
    pub fn block_on(&self, ring: Ring) {
        ring.waiter().store(ptr::from_ref(self).cast_mut().cast(), Relaxed);
    }

    /// Undoes [`Self::block_on`], unless the ring has woken the task already.
    pub fn unblock(&self) {
        self.blocked_on().inspect(|ring| ring.waiter().store(ptr::null_mut(), Relaxed));
    }

    /// The transfer at which the task last waited.
    pub fn transfer(&self) -> Option<(Ring<'_>, End)> {
        let SiteKind::Transfer { end, .. } = self.site()?.kind else { return None };
        Some((self.ring()?, end))
    }

    /// Whether it last waited at a blocking call.
    pub fn is_blocking(&self) -> bool {
        self.site().is_some_and(|site| matches!(site.kind, SiteKind::Transfer { blocking: true, .. }))
    }

    /// Ends the task from within.
    pub fn fail(&self, site: usize, reason: String) -> ! {
        let place = self.job.circuit.module.locate(self.job.code.sites[site].pos);
        self.failure.set(Some(format!("{place}: kernel `{}` {reason}", self.name())));
        // This stack is never unwound.
        drop((place, reason));
        self.engine().leave(self)
    }

    /// Changes whenever what the task waits for may have, given the engine's `progress`.
    fn stamp(&self, progress: u64) -> u64 {
        // SAFETY: as in `ring`.
        let traffic = |&ring: &usize| unsafe { Ring::at(ring) }.traffic();
        match &self.polled {
            Some(rings) if self.ring.get() == 0 => self.works.get() + rings.iter().map(traffic).sum::<u64>(),
            _ => progress,
        }
    }

    /// Whether a resting task should look again. With `outside`, memory, files and shared pipes may have changed.
    pub fn is_disturbed(&self, progress: u64, outside: bool) -> bool {
        outside && (self.polled.is_none() || self.ring.get() != 0) || self.stamp(progress) != self.circle.get().stamp
    }

    /// Whether the task has been in this state before, with no change since in what it waits for.
    ///
    /// It takes two laps: the first may have begun with values that were read before the last change.
    pub fn goes_in_circles(&self, progress: u64, state: Option<u64>) -> bool {
        let stamp = self.stamp(progress);
        let mut circle = self.circle.get();
        match state.filter(|_| circle.stamp == stamp) {
            None => circle = Circle { stamp, landmark: state.unwrap_or(0), steps: 1, laps: 0 },
            Some(state) if state == circle.landmark => circle.laps += 1,
            Some(state) => {
                circle.steps += 1;
                if circle.steps.is_power_of_two() {
                    (circle.landmark, circle.laps) = (state, 0);
                }
            }
        }
        let found = circle.laps >= 2;
        self.circle.set(if found { Circle { steps: 1, laps: 0, ..circle } } else { circle });
        found
    }
}

fn polled_rings(job: &Job, unit: usize) -> Option<Vec<usize>> {
    let ports = job.circuit.design.ports(unit).filter(|port| !port.blocking);
    let rings: Vec<_> = ports.flat_map(|port| job.rings(port.target)).take(MAX_POLLED + 1).collect();
    let is_local = |&ring: &Ring| Pipe::shared(ring).is_none();
    let suffice =
        rings.len() <= MAX_POLLED && rings.iter().all(is_local) && job.links.is_empty() && !job.code.watches_memory();
    suffice.then(|| rings.into_iter().map(Ring::address).collect())
}
