//! The layout of a ring: a header, then a power-of-two number of packets.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum End {
    Read,
    Write,
}

impl End {
    pub fn other(self) -> Self {
        match self {
            Self::Read => Self::Write,
            Self::Write => Self::Read,
        }
    }
}

/// The counters only grow: packet `n` lies in slot `n & mask`. All zeros is a ring that is both full and empty.
#[repr(C, align(64))]
pub(crate) struct Header {
    pub read: AtomicU64,
    pub written: AtomicU64,
    /// Whoever is blocked on this ring, in a form that the device chooses.
    pub waiter: AtomicPtr<c_void>,
    /// The capacity as code in line sees it: see [`crate::Inline::lend_room`].
    pub room: AtomicU64,
    pub mask: u64,
    pub capacity: u32,
    pub packet_size: u32,
    /// In the ring of a pipe: the function that kernels call, and the pipe.
    pub transfer: AtomicPtr<c_void>,
    pub pipe: AtomicPtr<c_void>,
}

/// Shallow rings have a slot to spare.
pub(crate) fn slots(capacity: u32) -> u64 {
    (u64::from(capacity) + u64::from(capacity <= 4)).next_power_of_two()
}

/// A view of a ring. Moving packets needs outside synchronisation; looking at the counters does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Ring<'a>(NonNull<Header>, std::marker::PhantomData<&'a ()>);

impl<'a> Ring<'a> {
    /// # Safety
    /// `address` came from [`Self::address`], and its [`Rings`] outlive the result.
    pub unsafe fn at(address: usize) -> Self {
        // SAFETY: no ring lies at address zero.
        Self(unsafe { NonNull::new_unchecked(address as *mut Header) }, std::marker::PhantomData)
    }

    /// The distance between the rings of an array.
    pub fn stride(capacity: u32, packet_size: u32) -> u64 {
        let packets = slots(capacity).saturating_mul(packet_size.into());
        packets.min(1 << 62).next_multiple_of(align_of::<Header>() as u64) + size_of::<Header>() as u64
    }

    pub(crate) fn header(self) -> &'a Header {
        // SAFETY: the ring lives for 'a, and what changes in its header is atomic.
        unsafe { self.0.as_ref() }
    }

    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    pub fn capacity(self) -> u64 {
        self.header().capacity.into()
    }

    pub fn packet_size(self) -> usize {
        self.header().packet_size as usize
    }

    /// How many packets the ring holds.
    pub fn fill(self) -> u64 {
        self.header().written.load(Relaxed).saturating_sub(self.header().read.load(Relaxed))
    }

    /// Grows with every packet that enters or leaves.
    pub fn traffic(self) -> u64 {
        self.header().written.load(Relaxed) + self.header().read.load(Relaxed)
    }

    /// Undoes [`crate::Inline::lend_room`] for a reader that will not come back.
    pub fn take_back_room(self) {
        self.header().room.store(self.capacity(), Relaxed);
    }

    /// Forgets the packets that the ring holds.
    pub fn clear(self) {
        self.header().read.store(self.header().written.load(Relaxed), Relaxed);
    }

    /// How many packets could pass through this end now.
    pub fn available(self, end: End) -> u64 {
        match end {
            End::Read => self.fill(),
            End::Write => self.capacity().saturating_sub(self.fill()),
        }
    }

    pub fn waiter(self) -> &'a AtomicPtr<c_void> {
        &self.header().waiter
    }

    pub(crate) fn counter(self, end: End) -> &'a AtomicU64 {
        if end == End::Read { &self.header().read } else { &self.header().written }
    }

    /// Where the packet with this number lies.
    pub fn slot(self, number: u64) -> *mut u8 {
        let header = self.header();
        self.0
            .as_ptr()
            .wrapping_add(1)
            .cast::<u8>()
            .wrapping_add(((number & header.mask) * u64::from(header.packet_size)) as usize)
    }

    /// Moves one packet, or its first `bytes`, and says whether it could.
    ///
    /// # Safety
    /// `packet` is valid for `bytes`, and no other thread moves packets meanwhile.
    pub unsafe fn transfer(self, end: End, packet: *mut u8, bytes: usize) -> bool {
        if self.available(end) == 0 {
            return false;
        }
        let counter = self.counter(end);
        let count = counter.load(Relaxed);
        let slot = self.slot(count);
        // SAFETY: the copy stays within both packets.
        unsafe {
            let (from, to) = if end == End::Read { (slot, packet) } else { (packet, slot) };
            ptr::copy_nonoverlapping(from, to, bytes.min(self.packet_size()));
        }
        counter.store(count + 1, Relaxed);
        true
    }
}

/// An array of rings of one shape. After the last comes a ring without capacity, for indices that are out of range.
pub struct Rings {
    start: NonNull<u8>,
    layout: Layout,
    stride: usize,
    count: usize,
}

// SAFETY: the allocation is owned, and packets only move through unsafe functions that ask for exclusion.
unsafe impl Send for Rings {}
// SAFETY: as above.
unsafe impl Sync for Rings {}

impl Rings {
    /// `None` if there is not enough memory.
    pub fn new(count: usize, capacity: u32, packet_size: u32) -> Option<Self> {
        let stride = usize::try_from(Ring::stride(capacity, packet_size)).ok()?;
        let size = stride.checked_mul(count)?.checked_add(size_of::<Header>())?;
        let layout = Layout::from_size_align(size, align_of::<Header>()).ok()?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })?;
        for index in 0..=count {
            let capacity = if index < count { capacity } else { 0 };
            let header = Header {
                read: AtomicU64::new(0),
                written: AtomicU64::new(0),
                waiter: AtomicPtr::default(),
                capacity,
                room: AtomicU64::new(capacity.into()),
                mask: slots(capacity) - 1,
                packet_size,
                transfer: AtomicPtr::default(),
                pipe: AtomicPtr::default(),
            };
            // SAFETY: the allocation has room for a header at each multiple of the stride, which keeps alignment.
            unsafe { start.add(index * stride).cast::<Header>().write(header) };
        }
        Some(Self { start, layout, stride, count })
    }

    pub fn get(&self, index: usize) -> Ring<'_> {
        // SAFETY: `new` made a ring here.
        unsafe { Ring::at(self.start.as_ptr() as usize + index.min(self.count) * self.stride) }
    }

    pub fn iter(&self) -> impl Iterator<Item = Ring<'_>> {
        (0..self.count).map(|index| self.get(index))
    }

    /// The index of the ring at `address`; the length of the array for the one that is out of range.
    pub fn index_of(&self, address: usize) -> Option<usize> {
        let offset = address.checked_sub(self.start.as_ptr() as usize)?;
        (offset < self.layout.size()).then(|| offset / self.stride)
    }
}

impl Drop for Rings {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this, and no `Ring` outlives the borrow that it came from.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}
