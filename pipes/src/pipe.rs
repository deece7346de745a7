//! Pipe objects, which threads may share.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};

use parking_lot::Mutex;

use crate::watchers::Watchers;
use crate::{End, Ring, Rings, Shape};

/// Stands for an empty reservation: no packet gets this number.
const NO_PACKETS: u64 = 1 << 63;

pub struct Pipe {
    rings: Rings,
    shared: AtomicBool,
    /// Both by [`End`].
    reservations: [Reservations; 2],
    watchers: [Watchers; 2],
}

/// The packets that the counter of one end has not passed yet, oldest first. The lock also guards that counter.
#[derive(Default)]
#[repr(align(128))]
struct Reservations(Mutex<VecDeque<Reservation>>);

struct Reservation {
    first: u64,
    count: u64,
    is_committed: bool,
}

fn reserve(reservations: &mut VecDeque<Reservation>, ring: Ring, end: End, count: u64) -> Option<u64> {
    let passed = ring.passed(end);
    let first = reservations.back().map_or(passed, |last| last.first + last.count);
    if ring.available(end).saturating_sub(first - passed) < count {
        return None;
    }
    reservations.push_back(Reservation { first, count, is_committed: false });
    Some(first)
}

/// The other end sees packets in the order in which they were reserved.
fn commit(reservations: &mut VecDeque<Reservation>, ring: Ring, end: End, first: u64) {
    if let Ok(index) = reservations.binary_search_by_key(&first, |reservation| reservation.first) {
        reservations[index].is_committed = true;
    }
    while let Some(oldest) = reservations.pop_front_if(|oldest| oldest.is_committed) {
        ring.counter(end).store(oldest.first + oldest.count, Release);
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Pipe {
    /// Unless the pipe is `shared`, a device that runs all kernels on one thread may bypass its locks.
    pub fn new(capacity: u32, packet_size: u32, shared: bool) -> Option<Arc<Self>> {
        let rings = Rings::new(&[Shape { count: 1, capacity, packet_size }]).ok()?.pop()?;
        let (reservations, watchers) = Default::default();
        let pipe = Arc::new(Self { rings, shared: shared.into(), reservations, watchers });
        let header = pipe.ring().header();
        header.transfer.store(transfer_for_kernel as *mut _, Relaxed);
        header.pipe.store(Arc::as_ptr(&pipe) as *mut _, Relaxed);
        Some(pipe)
    }

    /// The pipe that a ring belongs to.
    #[inline]
    pub fn of(ring: Ring<'_>) -> Option<&Self> {
        // SAFETY: only `new` sets the pointer, to the pipe that owns the ring.
        unsafe { ring.header().pipe.load(Relaxed).cast::<Self>().as_ref() }
    }

    #[inline]
    pub fn ring(&self) -> Ring<'_> {
        self.rings.get(0)
    }

    /// The pipe that a ring belongs to, if other threads may use that.
    #[inline]
    pub fn shared(ring: Ring<'_>) -> Option<&Self> {
        Self::of(ring).filter(|pipe| pipe.shared.load(Relaxed))
    }

    /// Has later launches take the locks, as reservations need.
    pub fn share(&self) {
        self.shared.store(true, Relaxed);
    }

    /// Moves one packet if it can.
    pub fn transfer(&self, end: End, packet: &mut [u8]) -> bool {
        self.transfer_or_watch(end, packet, None)
    }

    /// If the packet cannot move, `waker` learns when that may have changed.
    pub fn transfer_or_watch(&self, end: End, packet: &mut [u8], waker: Option<&Waker>) -> bool {
        let moved = self.watchers[end as usize].attempt(waker, || self.move_packet(end, packet));
        if moved {
            self.watchers[end.other() as usize].wake();
        }
        moved
    }

    fn move_packet(&self, end: End, packet: &mut [u8]) -> bool {
        let (mut reservations, ring) = (self.reservations[end as usize].0.lock(), self.ring());
        if reservations.is_empty() {
            // SAFETY: the lock keeps other threads from this end.
            return unsafe { ring.transfer(end, packet) };
        }
        let Some(number) = reserve(&mut reservations, ring, end, 1) else { return false };
        // SAFETY: the packet has just been reserved.
        unsafe { ring.copy(end, number, packet) };
        commit(&mut reservations, ring, end, number);
        true
    }

    /// Whether a packet could move. If not, `waker` learns when a call on this pipe may have changed that.
    pub fn is_ready_or_watch(&self, end: End, waker: Option<&Waker>) -> bool {
        self.watchers[end as usize].attempt(waker, || self.ring().available(end) > 0)
    }

    /// Sets packets aside, if there are enough, and gives the number of the first. The caller then reads or writes
    /// their [`Ring::slot`]s, and commits them.
    pub fn reserve(&self, end: End, count: u64) -> Option<u64> {
        if count == 0 {
            return Some(NO_PACKETS);
        }
        reserve(&mut self.reservations[end as usize].0.lock(), self.ring(), end, count)
    }

    pub fn commit(&self, end: End, first: u64) {
        commit(&mut self.reservations[end as usize].0.lock(), self.ring(), end, first);
        self.watchers[end.other() as usize].wake();
    }
}

/// What [`crate::lower_for_cpu`] calls.
///
/// # Safety
/// `packet` has `bytes` bytes, which no other thread uses.
unsafe extern "C" fn transfer_for_kernel(ring: Ring, packet: *mut u8, bytes: usize, write: u64, blocking: u64) -> u64 {
    let Some(pipe) = Pipe::of(ring) else { return 0 };
    let end = if write == 0 { End::Read } else { End::Write };
    // SAFETY: as the caller promises.
    let packet = unsafe { std::slice::from_raw_parts_mut(packet, bytes) };
    let moved = pipe.transfer(end, packet);
    if moved || blocking == 0 {
        return moved.into();
    }
    sleep_until(|waker| pipe.transfer_or_watch(end, packet, Some(waker)));
    1
}

fn sleep_until(mut succeeds: impl FnMut(&Waker) -> bool) {
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    while !succeeds(&waker) {
        thread::park();
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use super::{End, Pipe, sleep_until};
    use crate::Stream;

    /// Both threads sleep whenever they cannot go on, so one lost wake-up would stop them for good.
    fn pass_numbers(transfer: impl Fn(End, &mut [u8], &Waker) -> bool + Sync) {
        let pass = |end, number: u32| {
            let mut packet = number.to_le_bytes();
            sleep_until(|waker| transfer(end, &mut packet, waker));
            u32::from_le_bytes(packet)
        };
        std::thread::scope(|scope| {
            scope.spawn(|| (0..20_000).for_each(|number| _ = pass(End::Write, number)));
            assert!((0..20_000).all(|number| pass(End::Read, 0) == number));
        });
    }

    #[test]
    fn packets_pass_between_threads_in_order() {
        let (pipe, stream) = (Pipe::new(3, 4, true).unwrap(), Stream::default());
        pass_numbers(|end, packet, waker| pipe.transfer_or_watch(end, packet, Some(waker)));
        pass_numbers(|end, packet, waker| stream.transfer(end, packet, Some(waker)));
    }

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
