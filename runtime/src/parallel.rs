//! Spreads one job over the cores.
//!
//! The calling thread always works itself, so a job never waits for a thread to wake up. Helpers from a private rayon
//! pool join in when they arrive, and linger afterwards for the next job.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;

use crate::os::{self, PerProcess};
use crate::settings;

const LINGER: Duration = Duration::from_micros(100);

static POOL: PerProcess<Pool> = PerProcess::new(Pool::default);

thread_local!(static CORE_LIMIT: Cell<usize> = const { Cell::new(usize::MAX) });

/// The compute units of a sub-device.
pub type Units = Arc<[usize]>;

thread_local!(static UNITS: RefCell<Option<Units>> = const { RefCell::new(None) });

/// Keeps this thread, and the helpers of the jobs that it shares, on these units.
pub(crate) fn on_units<T>(units: Option<&Units>, work: impl FnOnce() -> T) -> T {
    let Some(units) = units else { return work() };
    let _pinned = os::Pinned::to(units);
    let swap = |units| UNITS.try_with(|current| current.replace(units)).ok().flatten();
    let outer = swap(Some(units.clone()));
    let result = work();
    swap(outer);
    result
}

/// How many threads a job from this thread may have: fewer than the host's cores on a sub-device.
pub fn cores() -> usize {
    os::host().cores.min(CORE_LIMIT.get())
}

pub(crate) fn with_cores<T>(cores: usize, work: impl FnOnce() -> T) -> T {
    let outer = CORE_LIMIT.replace(cores);
    let result = work();
    CORE_LIMIT.set(outer);
    result
}

/// Calls `work` on this thread, and on those of up to `threads - 1` helpers that arrive before it returns here.
/// So each call should take pieces from a shared counter until none is left. Returns when all calls have.
pub fn share(threads: usize, work: &(dyn Fn() + Sync)) {
    let helpers = threads.min(cores()).saturating_sub(1);
    if helpers == 0 {
        return work();
    }
    // SAFETY: dropping `Posted` waits until no helper holds the reference.
    let lasting = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(work) };
    let units = UNITS.try_with(|units| units.borrow().clone()).ok().flatten();
    let job = Arc::new(Job {
        work: lasting,
        units,
        inside: AtomicUsize::new(0),
        owner: thread::current(),
        panic: OnceLock::new(),
    });
    let posted = POOL.get().post(job.clone(), helpers);
    work();
    drop(posted);
    if let Some(message) = job.panic.get() {
        std::panic::resume_unwind(Box::new(message.clone()));
    }
}

/// Calls `work` once with each number below `count`, on all cores.
pub fn for_each(count: usize, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    share(count, &|| std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&n| n < count).for_each(&work));
}

/// Applies `work` to each item, on all cores.
pub fn map<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
    for_each(items.len(), |index| _ = results[index].set(work(&items[index])));
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

struct Job {
    work: &'static (dyn Fn() + Sync),
    units: Option<Units>,
    /// The helpers that are in `work`.
    inside: AtomicUsize,
    owner: Thread,
    panic: OnceLock<String>,
}

#[derive(Default)]
struct Pool {
    threads: OnceLock<Option<rayon::ThreadPool>>,
    board: Mutex<Board>,
    /// Counts jobs, so that lingering helpers need not take the lock.
    posts: AtomicU64,
}

#[derive(Default)]
struct Board {
    /// Each job with the number of helpers that it still wants.
    jobs: Vec<(Arc<Job>, usize)>,
    /// Helpers that were called and have not gone back to sleep.
    awake: usize,
}

struct Posted(&'static Pool, Arc<Job>);

impl Pool {
    fn post(&'static self, job: Arc<Job>, helpers: usize) -> Posted {
        let mut board = self.board.lock();
        board.jobs.push((job.clone(), helpers));
        let wanted = (helpers * board.jobs.len()).min(os::host().cores - 1).saturating_sub(board.awake);
        board.awake += wanted;
        drop(board);
        self.posts.fetch_add(1, Release);
        let threads = self.threads.get_or_init(|| {
            let builder = rayon::ThreadPoolBuilder::new().num_threads(os::host().cores - 1).stack_size(os::STACK_BYTES);
            builder.start_handler(|_| os::reset_new_thread()).thread_name(|_| "tandem-helper".to_owned()).build().ok()
        });
        if let Some(threads) = threads {
            (0..wanted).for_each(|_| threads.spawn(|| self.help()));
        }
        Posted(self, job)
    }

    fn help(&self) {
        let patience = if settings::USE_TRAPPING.is_on() { Duration::MAX } else { LINGER };
        let mut lingered = false;
        loop {
            let seen = self.posts.load(Acquire);
            let mut board = self.board.lock();
            if let Some((job, wanted)) = board.jobs.iter_mut().find(|(_, wanted)| *wanted > 0) {
                *wanted -= 1;
                job.inside.fetch_add(1, Relaxed);
                let job = job.clone();
                drop(board);
                job.join();
                lingered = false;
            } else if lingered {
                board.awake -= 1;
                return;
            } else {
                drop(board);
                lingered = !os::linger(patience, || self.posts.load(Acquire) != seen);
            }
        }
    }
}

impl Job {
    fn join(&self) {
        if let Err(message) = on_units(self.units.as_ref(), || os::catch_panic(self.work)) {
            _ = self.panic.set(message);
        }
        if self.inside.fetch_sub(1, AcqRel) == 1 {
            self.owner.unpark();
        }
    }
}

impl Drop for Posted {
    fn drop(&mut self) {
        let Self(pool, job) = self;
        pool.board.lock().jobs.retain(|(other, _)| !Arc::ptr_eq(other, job));
        while !os::linger(LINGER, || job.inside.load(Acquire) == 0) {
            thread::park();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    #[test]
    fn jobs_from_several_threads_each_do_every_piece_once() {
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for count in 0..200 {
                        let sum = AtomicUsize::new(0);
                        super::for_each(count, |piece| _ = sum.fetch_add(piece + 1, Relaxed));
                        assert_eq!(sum.into_inner(), count * (count + 1) / 2);
                    }
                });
            }
        });
    }
}
