//! Forks. A child inherits our memory but none of our threads, nor any lock that those would have released.

use std::ptr;
use std::sync::Once;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::time::Duration;

static GENERATION: AtomicU64 = AtomicU64::new(0);

/// The calls of [`before_any_fork`] that are under way, and [`FORKING`].
static GATE: AtomicU64 = AtomicU64::new(0);
const FORKING: u64 = 1 << 32;

/// How often a fork looks whether the gate is free. It is not held up for longer.
const ATTEMPTS: u32 = 1000;
const PAUSE: Duration = Duration::from_micros(200);

/// Changes in the child of a fork.
#[inline]
pub fn process_generation() -> u64 {
    static WATCH: Once = Once::new();
    // SAFETY: the handlers are async-signal-safe, and this library is never unloaded.
    WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(Some(close_gate), Some(open_gate), Some(start_child)) });
    GENERATION.load(Relaxed)
}

extern "C" fn close_gate() {
    for _ in 0..ATTEMPTS {
        if GATE.compare_exchange(0, FORKING, Acquire, Relaxed).is_ok() {
            return;
        }
        std::thread::sleep(PAUSE);
    }
}

extern "C" fn open_gate() {
    GATE.fetch_and(!FORKING, Release);
}

extern "C" fn start_child() {
    GATE.store(0, Relaxed);
    GENERATION.fetch_add(1, Relaxed);
}

/// Has a fork on another thread wait for `work`, which may be filling tables that the whole process shares.
pub fn before_any_fork<T>(work: impl FnOnce() -> T) -> T {
    struct Inside;

    impl Drop for Inside {
        fn drop(&mut self) {
            GATE.fetch_sub(1, Release);
        }
    }

    while GATE.fetch_update(Acquire, Relaxed, |gate| (gate < FORKING).then_some(gate + 1)).is_err() {
        std::thread::sleep(PAUSE);
    }
    let _inside = Inside;
    work()
}

/// A global that is made on first use, and again in the child of a fork.
pub(crate) struct PerProcess<T> {
    current: AtomicPtr<(u64, T)>,
    make: fn() -> T,
}

impl<T: Sync> PerProcess<T> {
    pub const fn new(make: fn() -> T) -> Self {
        Self { current: AtomicPtr::new(ptr::null_mut()), make }
    }

    pub fn get(&self) -> &'static T {
        loop {
            let seen = self.current.load(Acquire);
            // SAFETY: values are never freed.
            match unsafe { seen.as_ref() } {
                Some((generation, value)) if *generation == process_generation() => return value,
                _ => {
                    let fresh = Box::leak(Box::new((process_generation(), (self.make)())));
                    _ = self.current.compare_exchange(seen, fresh, AcqRel, Acquire);
                }
            }
        }
    }
}
