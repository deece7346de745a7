//! Pipe objects, which threads may share.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};

use parking_lot::{Mutex, MutexGuard};

use crate::{End, Ring, Rings};

/// Stands for an empty reservation: no packet gets this number.
const NO_PACKETS: u64 = 1 << 63;

pub struct Pipe {
    rings: Rings,
    shared: AtomicBool,
    /// Also guards the ring.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    watchers: Watchers,
    /// For each end, the packets that the ring's counter has not passed yet, oldest first.
    reservations: [VecDeque<Reservation>; 2],
}

struct Reservation {
    first: u64,
    count: u64,
    is_committed: bool,
}

impl State {
    fn reserve(&mut self, ring: Ring, end: End, count: u64) -> Option<u64> {
        let (reservations, passed) = (&mut self.reservations[end as usize], ring.counter(end).load(Relaxed));
        let first = reservations.back().map_or(passed, |last| last.first + last.count);
        if ring.available(end).saturating_sub(first.wrapping_sub(passed)) < count {
            return None;
        }
        reservations.push_back(Reservation { first, count, is_committed: false });
        Some(first)
    }

    /// The other end sees packets in the order in which they were reserved.
    fn commit(&mut self, ring: Ring, end: End, first: u64) {
        let reservations = &mut self.reservations[end as usize];
        if let Ok(index) = reservations.binary_search_by_key(&first, |reservation| reservation.first) {
            reservations[index].is_committed = true;
        }
        while let Some(oldest) = reservations.pop_front_if(|oldest| oldest.is_committed) {
            ring.counter(end).store(oldest.first + oldest.count, Relaxed);
        }
    }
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
        let rings = Rings::new(&[(1, capacity, packet_size)]).ok()?.pop()?;
        let pipe = Arc::new(Self { rings, shared: shared.into(), state: Mutex::default() });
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
        self.shared.load(Relaxed)
    }

    /// Has later launches take the lock, as reservations need.
    pub fn share(&self) {
        self.shared.store(true, Relaxed);
    }

    /// Moves one packet if it can.
    pub fn transfer(&self, end: End, packet: &mut [u8]) -> bool {
        self.transfer_or_watch(end, packet, None)
    }

    /// If the packet cannot move, `waker` learns when that may have changed.
    pub fn transfer_or_watch(&self, end: End, packet: &mut [u8], waker: Option<&Waker>) -> bool {
        let (mut state, ring) = (self.state.lock(), self.ring());
        let number = state.reserve(ring, end, 1);
        if let Some(number) = number {
            // SAFETY: the packet has just been reserved.
            unsafe { ring.copy(end, number, packet) };
            state.commit(ring, end, number);
        }
        Self::wake(state, number.is_some(), waker);
        number.is_some()
    }

    /// Sets packets aside, if there are enough, and gives the number of the first. The caller then reads or writes
    /// their [`Ring::slot`]s, and commits them.
    pub fn reserve(&self, end: End, count: u64) -> Option<u64> {
        if count == 0 { Some(NO_PACKETS) } else { self.state.lock().reserve(self.ring(), end, count) }
    }

    pub fn commit(&self, end: End, first: u64) {
        let mut state = self.state.lock();
        state.commit(self.ring(), end, first);
        Self::wake(state, true, None);
    }

    fn wake(mut state: MutexGuard<State>, moved: bool, waker: Option<&Waker>) {
        let woken = state.watchers.after_attempt(moved, waker);
        drop(state);
        woken.into_iter().for_each(Waker::wake);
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
    fn the_other_end_sees_reserved_packets_once_all_earlier_ones_are_committed() {
        let (pipe, mut packet) = (Pipe::new(4, 1, true).unwrap(), [0]);
        assert_eq!([2, 1, 2].map(|count| pipe.reserve(End::Write, count)), [Some(0), Some(2), None]);
        assert!(pipe.transfer(End::Write, &mut [9]));
        pipe.commit(End::Write, 2);
        assert!(!pipe.transfer(End::Read, &mut packet));
        pipe.commit(End::Write, 0);
        assert_eq!(pipe.reserve(End::Read, 3), Some(0));
        assert!(pipe.transfer(End::Read, &mut packet) && packet == [9]);
        assert!(!pipe.transfer(End::Write, &mut packet));
        pipe.commit(End::Read, 0);
        assert_eq!(pipe.reserve(End::Write, 4), Some(4));
    }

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
