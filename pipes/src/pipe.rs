//! Pipe objects, which threads may share.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};

use parking_lot::Mutex;

use crate::{End, Ring, Rings};

pub struct Pipe {
    rings: Rings,
    shared: bool,
    /// Also guards the ring.
    watchers: Mutex<Watchers>,
}

/// Those who want to know when a packet moves.
#[derive(Default)]
pub(crate) struct Watchers(Vec<Waker>);

impl Watchers {
    /// Gives those to wake once the lock is released, or notes one more.
    pub fn after_attempt(&mut self, moved: bool, waker: Option<&Waker>) -> Vec<Waker> {
        if moved {
            return std::mem::take(&mut self.0);
        }
        let new = waker.filter(|waker| !self.0.iter().any(|known| known.will_wake(waker)));
        self.0.extend(new.cloned());
        Vec::new()
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Pipe {
    /// Unless the pipe is `shared`, a device that runs all kernels on one thread may bypass its lock.
    pub fn new(capacity: u32, packet_size: u32, shared: bool) -> Option<Arc<Self>> {
        let pipe = Arc::new(Self { rings: Rings::new(1, capacity, packet_size)?, shared, watchers: Mutex::default() });
        let header = pipe.ring().header();
        header.transfer.store(transfer_for_kernel as *mut _, Relaxed);
        header.pipe.store(Arc::as_ptr(&pipe) as *mut _, Relaxed);
        Some(pipe)
    }

    /// The pipe that a ring belongs to.
    pub fn of(ring: Ring<'_>) -> Option<&Self> {
        // SAFETY: only `new` sets the pointer, to the pipe that owns the ring.
        unsafe { ring.header().pipe.load(Relaxed).cast::<Self>().as_ref() }
    }

    pub fn ring(&self) -> Ring<'_> {
        self.rings.get(0)
    }

    pub fn is_shared(&self) -> bool {
        self.shared
    }

    /// Moves one packet if it can.
    pub fn transfer(&self, end: End, packet: &mut [u8]) -> bool {
        self.transfer_or_watch(end, packet, None)
    }

    /// If the packet cannot move, `waker` learns when that may have changed.
    pub fn transfer_or_watch(&self, end: End, packet: &mut [u8], waker: Option<&Waker>) -> bool {
        let mut watchers = self.watchers.lock();
        // SAFETY: the lock is held.
        let moved = unsafe { self.ring().transfer(end, packet.as_mut_ptr(), packet.len()) };
        let woken = watchers.after_attempt(moved, waker);
        drop(watchers);
        woken.into_iter().for_each(Waker::wake);
        moved
    }

    /// Counts packets as moved at once, if there are enough, and gives the number of the first. The caller then
    /// reads or writes their [`Ring::slot`]s, before any kernel at the other end runs.
    pub fn reserve(&self, end: End, count: u64) -> Option<u64> {
        let _lock = self.watchers.lock();
        (self.ring().available(end) >= count).then(|| self.ring().counter(end).fetch_add(count, Relaxed))
    }
}

/// What [`crate::lower_for_cpu`] calls.
unsafe extern "C" fn transfer_for_kernel(ring: Ring, packet: *mut u8, bytes: usize, write: u64, blocking: u64) -> u64 {
    let Some(pipe) = Pipe::of(ring) else { return 0 };
    let end = if write == 0 { End::Read } else { End::Write };
    // SAFETY: the generated code passes a temporary of this size.
    let packet = unsafe { std::slice::from_raw_parts_mut(packet, bytes) };
    let moved = pipe.transfer(end, packet);
    if moved || blocking == 0 {
        return moved.into();
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    while !pipe.transfer_or_watch(end, packet, Some(&waker)) {
        thread::park();
    }
    1
}

#[cfg(test)]
mod tests {
    use super::{End, Pipe};

    #[test]
    fn holds_exactly_its_capacity_and_keeps_order_across_the_wrap() {
        let pipe = Pipe::new(3, 1, true).unwrap();
        for round in 0..5 {
            let sent: Vec<_> = (10 * round..).take_while(|&byte| pipe.transfer(End::Write, &mut [byte])).collect();
            let mut packet = [0];
            let received: Vec<_> =
                std::iter::from_fn(|| pipe.transfer(End::Read, &mut packet).then_some(packet[0])).collect();
            assert_eq!(sent.len(), 3);
            assert_eq!(received, sent);
        }
    }
}
