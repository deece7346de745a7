//! The queue of tasks that can run, and the passing of control between them and the scheduler, which is "home".

use std::cell::{Cell, RefCell};
use std::ptr;
use std::task::Waker;

use super::fiber::{self, Context};
use super::task::Task;

/// A link in the queue. Both the head and each task start with one.
pub type Link = Cell<*const Task>;

#[repr(C)]
#[derive(Default)]
pub struct Engine {
    /// The last link. First, because generated code appends to the queue.
    tail: Cell<*const Link>,
    head: Link,
    /// Counts the times that a task gave up control.
    switches: Cell<u64>,
    /// Control goes home when `switches` gets here.
    limit: Cell<u64>,
    /// The switches after which nothing had moved.
    vain_switches: Cell<u64>,
    home: Context,
    /// Tasks that only spin, and the progress at which they were last looked at.
    resting: RefCell<Vec<*const Task>>,
    rested_at: Cell<u64>,
    /// Tasks that wait for a ring whose other end is with another engine.
    afar: RefCell<Vec<*const Task>>,
    /// The task that has just ended.
    pub ended: Cell<Option<*const Task>>,
    /// With a seed: how many more transfers the running task may make.
    pub burst: Cell<u32>,
    /// Ends the scheduler's sleep.
    pub waker: Option<Waker>,
}

impl Engine {
    pub fn new(waker: Option<Waker>) -> Box<Self> {
        let engine = Box::new(Self { waker, ..Self::default() });
        engine.tail.set(&engine.head);
        engine
    }

    pub fn switches(&self) -> u64 {
        self.switches.get()
    }

    /// Grows whenever a task may have changed something that another can see.
    pub fn progress(&self) -> u64 {
        self.switches.get() - self.vain_switches.get()
    }

    #[inline]
    pub fn push(&self, task: &Task) {
        // SAFETY: the tail is the head or a task's link, and tasks leave the queue before they are dropped.
        unsafe { &*self.tail.replace(&task.next) }.set(task);
    }

    #[inline]
    pub fn pop(&self) -> Option<&Task> {
        // SAFETY: as in `push`.
        let task = unsafe { self.head.get().as_ref() }?;
        self.head.set(task.next.replace(ptr::null()));
        // SAFETY: as in `push`.
        match unsafe { self.head.get().as_ref() } {
            Some(following) => following.context.prefetch(),
            None => self.tail.set(&self.head),
        }
        Some(task)
    }

    pub fn drain(&self) -> Vec<&Task> {
        std::iter::from_fn(|| self.pop()).collect()
    }

    pub fn is_idle(&self) -> bool {
        self.head.get().is_null()
    }

    /// From home: runs `task`, and those after it until none is left, one ends or the switches reach `limit`.
    pub fn run(&self, task: &Task, limit: u64) {
        self.limit.set(limit);
        // SAFETY: a task in the queue is prepared or suspended.
        unsafe { fiber::switch(&self.home, &task.context) }
    }

    /// From home: runs tasks for this many switches, or until none can run or one ends.
    pub fn run_for(&self, switches: u64) {
        let end = self.switches() + switches;
        while self.switches() < end && self.ended.get().is_none() {
            self.rouse_after(self.progress());
            let Some(next) = self.pop() else { break };
            self.run(next, end);
        }
    }

    /// From a task: lets the next one run. Somebody must have queued this task, or will.
    #[inline(always)]
    pub fn pass(&self, task: &Task) {
        self.switches.set(self.switches.get() + 1);
        let next = if self.switches.get() < self.limit.get() { self.pop() } else { None };
        // SAFETY: as in `run`, and home is suspended while any task runs.
        unsafe { fiber::switch(&task.context, next.map_or(&self.home, |next| &next.context)) }
    }

    /// Says that the coming [`Self::pass`] is no sign of progress.
    pub fn count_as_vain(&self) {
        self.vain_switches.set(self.vain_switches.get() + 1);
    }

    /// From a task: goes home for good.
    pub fn leave(&self, task: &Task) -> ! {
        self.ended.set(Some(task));
        self.limit.set(0);
        self.pass(task);
        unreachable!("a task that has ended is in no queue")
    }

    pub fn rest(&self, task: &Task) {
        self.resting.borrow_mut().push(task);
        task.resting.set(true);
    }

    /// Queues the resting tasks for which other tasks have changed something.
    pub fn rouse_after(&self, progress: u64) {
        if self.rested_at.replace(progress) != progress {
            self.rouse_disturbed(progress, false);
        }
    }

    /// Also queues those that wait for the outside.
    pub fn rouse(&self) {
        self.rouse_disturbed(self.progress(), true);
    }

    fn rouse_disturbed(&self, progress: u64, outside: bool) {
        self.resting.borrow_mut().retain(|&task| {
            // SAFETY: tasks are withdrawn before they are dropped.
            let task = unsafe { &*task };
            task.resting.set(!task.is_disturbed(progress, outside));
            if !task.resting.get() {
                self.push(task);
            }
            task.resting.get()
        });
    }

    pub fn wait_afar(&self, task: &Task) {
        self.afar.borrow_mut().push(task);
    }

    /// Queues the tasks for which another engine has moved a packet.
    pub fn look_afar(&self) {
        self.afar.borrow_mut().retain(|&task| {
            // SAFETY: tasks only wait afar within a round, during which none is dropped.
            let task = unsafe { &*task };
            let is_ready = task.transfer().is_none_or(|(ring, end)| ring.is_ready(end));
            if is_ready {
                self.push(task);
            }
            !is_ready
        });
    }

    /// Moves each task to the engine that it names, which has both ends of the rings that it waited for from afar.
    pub fn hand_over(&self) {
        self.look_afar();
        self.drain().into_iter().for_each(|task| task.engine().push(task));
        // SAFETY: tasks are withdrawn before they are dropped.
        let take = |list: &RefCell<Vec<*const Task>>| list.take().into_iter().map(|task| unsafe { &*task });
        take(&self.resting).for_each(|task| task.engine().rest(task));
        for (task, ring) in take(&self.afar).filter_map(|task| Some((task, task.ring()?))) {
            task.block_on(ring);
        }
    }

    /// Takes over the counts of an engine that has handed its tasks over.
    pub fn count_switches_of(&self, other: &Self) {
        self.switches.set(self.switches() + other.switches());
        self.vain_switches.set(self.vain_switches.get() + other.vain_switches.get());
    }

    /// Takes the tasks that `gone` picks out of the queue, and from their rest.
    pub fn withdraw(&self, gone: impl Fn(*const Task) -> bool) {
        self.resting.borrow_mut().retain(|&task| !gone(task));
        self.drain().into_iter().filter(|&task| !gone(task)).for_each(|task| self.push(task));
    }
}
