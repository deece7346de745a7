//! The clock of a timed run, which event profiling then reports instead of the real one.
//!
//! The host takes no time, but learns the end of what it waits for. A command starts when the host has enqueued it and
//! all that it follows has ended. So the times do not depend on how fast the emulation is.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::{Status, os};

static IS_ON: AtomicBool = AtomicBool::new(false);
static HOST: Latest = Latest(Mutex::new(Moment { nanoseconds: 0, cycle: 0 }));
static LINK_BYTES_PER_NANOSECOND: Mutex<f64> = Mutex::new(1.0);

#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub nanoseconds: u64,
    /// Of the board, whose cycles only count while kernels run.
    pub cycle: u64,
}

/// The latest of some moments.
#[derive(Default)]
pub(crate) struct Latest(Mutex<Moment>);

impl Latest {
    fn get(&self) -> Moment {
        *self.0.lock()
    }

    fn raise(&self, moment: Moment) {
        let mut own = self.0.lock();
        *own = Moment { nanoseconds: own.nanoseconds.max(moment.nanoseconds), cycle: own.cycle.max(moment.cycle) };
    }

    pub fn tell_host(&self) {
        HOST.raise(self.get());
    }
}

/// Events from now on have modelled times, in which copies take the link between host and board.
pub fn start(link_bytes_per_nanosecond: f64) {
    *HOST.0.lock() = Moment { nanoseconds: os::now(), cycle: 0 };
    *LINK_BYTES_PER_NANOSECOND.lock() = link_bytes_per_nanosecond;
    IS_ON.store(true, Relaxed);
}

/// Something of which only timed runs have one.
pub(crate) fn if_on<T>(make: impl FnOnce() -> T) -> Option<Arc<T>> {
    IS_ON.load(Relaxed).then(|| Arc::new(make()))
}

/// The modelled times of one command.
pub struct Span {
    queued: u64,
    start: Latest,
    end: Latest,
    /// Of all the commands of its queue that have ended.
    queue: Option<Arc<Latest>>,
}

impl Span {
    pub(crate) fn new(queue: Option<Arc<Latest>>) -> Self {
        let now = HOST.get();
        Self { queued: now.nanoseconds, start: Latest(Mutex::new(now)), end: Latest::default(), queue }
    }

    pub fn start(&self) -> Moment {
        self.start.get()
    }

    /// Says that a kernel ran for this long, and until this cycle.
    pub fn ran(&self, nanoseconds: u64, cycle: u64) {
        self.end.raise(Moment { nanoseconds: self.start().nanoseconds + nanoseconds, cycle });
    }

    /// Runs a command that no model covers. It lasts as long as its bytes take, or else as long as it really does.
    pub(crate) fn cover<T>(&self, bytes: Option<usize>, work: impl FnOnce() -> T) -> T {
        let before = os::now();
        let result = work();
        let on_link = |bytes| (bytes as f64 / *LINK_BYTES_PER_NANOSECOND.lock()).ceil() as u64;
        self.ran(bytes.map_or_else(|| os::now() - before, on_link), 0);
        result
    }

    pub(crate) fn follow(&self, other: &Self) {
        self.start.raise(other.end.get());
    }

    pub(crate) fn follow_queue(&self) {
        if let Some(queue) = &self.queue {
            self.start.raise(queue.get());
        }
    }

    pub(crate) fn finish(&self) {
        // A user event has no queue, and ends when the host says so.
        let Some(queue) = &self.queue else { return self.end.raise(HOST.get()) };
        self.end.raise(self.start());
        queue.raise(self.end.get());
    }

    pub(crate) fn tell_host(&self) {
        self.end.tell_host();
    }

    pub(crate) fn time(&self, status: Status) -> u64 {
        match status {
            Status::COMPLETE => self.end.get().nanoseconds,
            Status::RUNNING => self.start().nanoseconds,
            _ => self.queued,
        }
    }
}
