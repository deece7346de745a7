//! Those who wait for the other end of a pipe, which another thread may have.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::task::Waker;

use parking_lot::Mutex;

/// Either a watcher sees a packet when it looks again, or whoever moved that packet sees the watcher: each side has a
/// fence between its store and its load.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Watchers {
    /// Whether there are wakers, so that moving a packet seldom needs their lock.
    any: AtomicBool,
    wakers: Mutex<Vec<Waker>>,
}

impl Watchers {
    /// Gives whether `attempt` succeeded. If not, `waker` learns when that may have changed.
    pub fn attempt(&self, waker: Option<&Waker>, mut attempt: impl FnMut() -> bool) -> bool {
        attempt() || waker.inspect(|waker| self.add(waker)).is_some() && attempt()
    }

    fn add(&self, waker: &Waker) {
        let mut wakers = self.wakers.lock();
        if !wakers.iter().any(|known| known.will_wake(waker)) {
            wakers.push(waker.clone());
            self.any.store(true, Relaxed);
        }
        fence(SeqCst);
    }

    pub fn wake(&self) {
        fence(SeqCst);
        if self.any.load(Relaxed) {
            let mut wakers = self.wakers.lock();
            self.any.store(false, Relaxed);
            let woken = std::mem::take(&mut *wakers);
            drop(wakers);
            woken.into_iter().for_each(Waker::wake);
        }
    }
}
