//! A scheduler's part in a timed run: the log of steps, and the polls that cannot be answered yet.
//!
//! A poll waits, as a blocking call does, until the other end has either made the transfer in question or passed the
//! cycle of the poll. When no kernel can go on, the earliest poll fails, as nothing can happen before it any more.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::MutexGuard;
use tandem_fpga_model::{Answer, Probe, Step, Timeline};
use tandem_pipes::{End, Ring};

use super::task::Task;
use crate::timing::Timing;

/// Small enough to stay in the first cache.
const LOG_STEPS: usize = 256;

/// Within a cycle reads come first, as they may make room for writes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Poll {
    cycle: u64,
    end: End,
    kernel: u32,
}

#[repr(C)]
pub struct Stopwatch {
    /// Generated code writes a step at the cursor and moves it on, and calls [`flush`] when it is at the end.
    pub cursor: Cell<*mut Step>,
    pub end: *mut Step,
    log: Box<UnsafeCell<[Step; LOG_STEPS]>>,
    pub timing: Arc<Timing>,
    /// In order. There are few, and new ones mostly belong at the back.
    undecided: RefCell<VecDeque<(Poll, *const Task)>>,
    /// The steps before the last poll that waited.
    steps: Cell<u64>,
    /// By channel and end: polls succeed without asking until this many packets have passed.
    assured: RefCell<Vec<[u64; 2]>>,
}

impl Stopwatch {
    pub fn new(timing: Arc<Timing>) -> Box<Self> {
        let log = Box::new(UnsafeCell::new([Step::default(); LOG_STEPS]));
        let start = log.get().cast::<Step>();
        Box::new(Self {
            cursor: Cell::new(start),
            end: start.wrapping_add(LOG_STEPS),
            log,
            timing,
            undecided: RefCell::default(),
            steps: Cell::new(0),
            assured: RefCell::default(),
        })
    }

    /// The timeline, with all the steps so far.
    #[inline]
    pub fn timeline(&self) -> MutexGuard<'_, Timeline> {
        let (start, mut timeline) = (self.log.get().cast::<Step>(), self.timing.timeline.lock());
        // SAFETY: the cursor stays within the log, which only this thread writes.
        timeline.apply(unsafe {
            std::slice::from_raw_parts(start, self.cursor.replace(start).offset_from_unsigned(start))
        });
        timeline
    }

    /// Empties the log into the timeline.
    pub fn flush(&self) {
        drop(self.timeline());
    }

    /// For when no task can run: the one whose poll must fail.
    pub fn refuse_earliest(&self) -> Option<&Task> {
        // SAFETY: tasks are withdrawn before they are dropped.
        let task = unsafe { &*self.undecided.borrow_mut().pop_front()?.1 };
        task.unblock();
        Some(task)
    }

    pub fn has_undecided(&self) -> bool {
        !self.undecided.borrow().is_empty()
    }

    pub fn withdraw(&self, gone: impl Fn(*const Task) -> bool) {
        self.undecided.borrow_mut().retain(|&(_, task)| !gone(task));
    }

    /// For when a kernel is connected to its channels.
    pub fn forget_answers(&self) {
        self.assured.borrow_mut().clear();
    }

    #[inline]
    fn is_assured(&self, ring: Ring, end: End) -> bool {
        let channel = ring.tag().load(Relaxed) as usize;
        self.assured.borrow().get(channel).is_some_and(|limits| ring.passed(end) < limits[end as usize])
    }

    fn assure(&self, ring: Ring, end: End, packets: u64) {
        let (mut assured, channel) = (self.assured.borrow_mut(), ring.tag().load(Relaxed) as usize);
        if assured.len() <= channel {
            assured.resize(channel + 1, [0; 2]);
        }
        assured[channel][end as usize] = ring.passed(end).saturating_add(packets);
    }

    /// Lets others run. Says whether the poll was refused, rather than woken.
    fn await_decision(&self, task: &Task, ring: Ring, poll: Poll, steps: u64) -> bool {
        if self.steps.replace(steps) == steps {
            task.engine().count_as_vain();
        }
        let place = self.undecided.borrow().partition_point(|(other, _)| *other < poll);
        self.undecided.borrow_mut().insert(place, (poll, task));
        if ring.waiter().load(Relaxed).is_null() {
            task.block_on(ring);
        }
        task.engine().pass(task);
        let mut undecided = self.undecided.borrow_mut();
        undecided.binary_search_by_key(&poll, |&(other, _)| other).map(|place| undecided.remove(place)).is_err()
    }
}

fn of(task: &Task) -> &Stopwatch {
    // SAFETY: only timed code gets here, whose scheduler keeps a stopwatch for longer than its tasks.
    unsafe { &*task.stopwatch }
}

pub extern "C" fn flush(task: &Task) {
    of(task).flush();
}

/// Answers [`Probe::Poll`], for a non-blocking transfer that comes `cycles` after the task's last step.
pub extern "C" fn poll(task: &Task, ring: Ring, site: usize, cycles: u64, writes: u64) -> u64 {
    let end = if writes == 0 { End::Read } else { End::Write };
    if of(task).is_assured(ring, end) { cycles } else { ask_timeline(task, ring, site, cycles, end) }
}

#[inline(never)]
fn ask_timeline(task: &Task, ring: Ring, site: usize, mut cycles: u64, end: End) -> u64 {
    let (stopwatch, channel) = (of(task), ring.tag().load(Relaxed));
    let mut refused = None;
    loop {
        let mut timeline = stopwatch.timeline();
        refused.inspect(|&cycle| timeline.refuse(channel, end, cycle));
        let (answer, steps) = (timeline.poll(task.number, std::mem::take(&mut cycles), channel, end), timeline.steps());
        drop(timeline);
        match answer {
            Answer::Yes(packets) => {
                stopwatch.assure(ring, end, packets);
                return 0;
            }
            Answer::NotYet => {
                task.is_early.set(true);
                return Probe::NOT_DUE;
            }
            Answer::No => return Probe::NOT_DUE,
            Answer::Undecided(cycle) => {
                task.waits_at(site, ring.address());
                let poll = Poll { cycle, end, kernel: task.number };
                refused = stopwatch.await_decision(task, ring, poll, steps).then_some(cycle);
            }
        }
    }
}
