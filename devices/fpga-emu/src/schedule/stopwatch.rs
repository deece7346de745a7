//! A scheduler's part in a timed run: the log of steps, and the polls that cannot be answered yet.
//!
//! A poll waits, as a blocking call does, until the other end has either made the transfer in question or passed the
//! cycle of the poll. When no kernel can go on, the earliest poll fails, as nothing can happen before it any more.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::MutexGuard;
use tandem_fpga_model::{Answer, Step, Timeline};
use tandem_pipes::{End, Ring};

use super::task::Task;
use crate::timing::Timing;

/// Small enough to stay in the first cache.
const LOG_STEPS: usize = 256;

#[repr(C)]
pub struct Stopwatch {
    /// Generated code writes a step at the cursor and moves it on, and calls [`flush`] when it is at the end.
    pub cursor: Cell<*mut Step>,
    pub end: *mut Step,
    log: Box<UnsafeCell<[Step; LOG_STEPS]>>,
    pub timing: Arc<Timing>,
    /// By cycle, end and kernel. Within a cycle reads come first, as they may make room for writes.
    undecided: RefCell<BTreeMap<(u64, End, u32), *const Task>>,
    /// The steps before the last poll that waited.
    steps: Cell<u64>,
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
        let task = unsafe { &*self.undecided.borrow_mut().pop_first()?.1 };
        task.unblock();
        Some(task)
    }

    pub fn has_undecided(&self) -> bool {
        !self.undecided.borrow().is_empty()
    }

    pub fn withdraw(&self, gone: impl Fn(*const Task) -> bool) {
        self.undecided.borrow_mut().retain(|_, task| !gone(*task));
    }

    /// Lets others run. Says whether the poll was refused, rather than woken.
    fn await_decision(&self, task: &Task, ring: Ring, key: (u64, End, u32), steps: u64) -> bool {
        if self.steps.replace(steps) == steps {
            task.engine().count_as_vain();
        }
        self.undecided.borrow_mut().insert(key, task);
        if ring.waiter().load(Relaxed).is_null() {
            task.block_on(ring);
        }
        task.engine().pass(task);
        self.undecided.borrow_mut().remove(&key).is_none()
    }
}

fn of(task: &Task) -> &Stopwatch {
    // SAFETY: only timed code gets here, whose scheduler keeps a stopwatch for longer than its tasks.
    unsafe { &*task.stopwatch }
}

pub extern "C" fn flush(task: &Task) {
    of(task).flush();
}

/// Gives whether a non-blocking transfer is due, `cycles` after the task's last step.
pub extern "C" fn poll(task: &Task, ring: Ring, site: usize, mut cycles: u64, writes: u64) -> u64 {
    let (stopwatch, channel, end) =
        (of(task), ring.tag().load(Relaxed), if writes == 0 { End::Read } else { End::Write });
    let mut refused = None;
    loop {
        let mut timeline = stopwatch.timeline();
        refused.inspect(|&cycle| timeline.refuse(channel, end, cycle));
        let (answer, steps) = (timeline.poll(task.number, std::mem::take(&mut cycles), channel, end), timeline.steps());
        drop(timeline);
        let Answer::Undecided(cycle) = answer else {
            task.is_early.set(task.is_early.get() || answer == Answer::NotYet);
            return (answer == Answer::Yes).into();
        };
        task.waits_at(site, ring.address());
        refused = stopwatch.await_decision(task, ring, (cycle, end, task.number), steps).then_some(cycle);
    }
}
