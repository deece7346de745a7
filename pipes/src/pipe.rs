//! Pipe objects, which threads may share.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Thread};

use parking_lot::Mutex;

use crate::{End, Ring, Rings};

pub struct Pipe {
    rings: Rings,
    shared: bool,
    /// Guards the ring, and lists the threads to unpark when a packet moves.
    watchers: Mutex<Vec<Thread>>,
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
        let mut watchers = self.watchers.lock();
        // SAFETY: the lock is held.
        let moved = unsafe { self.ring().transfer(end, packet.as_mut_ptr(), packet.len()) };
        if moved {
            watchers.drain(..).for_each(|watcher| watcher.unpark());
        }
        moved
    }

    /// Counts packets as moved at once, if there are enough, and gives the number of the first. The caller then
    /// reads or writes their [`Ring::slot`]s, before any kernel at the other end runs.
    pub fn reserve(&self, end: End, count: u64) -> Option<u64> {
        let _lock = self.watchers.lock();
        (self.ring().available(end) >= count).then(|| self.ring().counter(end).fetch_add(count, Relaxed))
    }

    /// Whether a packet could move now. If not, this thread is unparked when that may have changed.
    pub fn watch(&self, end: End) -> bool {
        let mut watchers = self.watchers.lock();
        let ready = self.ring().available(end) > 0;
        let me = thread::current();
        if !ready && watchers.iter().all(|watcher| watcher.id() != me.id()) {
            watchers.push(me);
        }
        ready
    }
}

/// What [`crate::lower_for_cpu`] calls.
unsafe extern "C" fn transfer_for_kernel(ring: Ring, packet: *mut u8, bytes: usize, write: u64, blocking: u64) -> u64 {
    let Some(pipe) = Pipe::of(ring) else { return 0 };
    let end = if write == 0 { End::Read } else { End::Write };
    // SAFETY: the generated code passes a temporary of this size.
    let packet = unsafe { std::slice::from_raw_parts_mut(packet, bytes) };
    while !pipe.transfer(end, packet) {
        if blocking == 0 {
            return 0;
        }
        if !pipe.watch(end) {
            thread::park();
        }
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
