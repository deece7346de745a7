//! The layout of a ring: a header, then a power-of-two number of packets.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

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

/// The built-in library reads the two counters too. They only grow: packet `n` lies in slot `n & mask`.
/// All zeros is a ring that is both full and empty.
#[repr(C, align(64))]
pub(crate) struct Header {
    pub read: AtomicU64,
    pub written: AtomicU64,
    /// Whoever is blocked on this ring, in a form that the device chooses.
    pub waiter: AtomicPtr<c_void>,
    /// The capacity as code in line sees it: see [`crate::Inline::lend_room`].
    pub room: AtomicU64,
    pub mask: u32,
    /// A number that the device may give the ring. At first it is 0.
    pub tag: AtomicU32,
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

/// A view of a ring. One thread at a time may move packets at each end; any may look at the counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Ring<'a>(NonNull<Header>, PhantomData<&'a ()>);

impl<'a> Ring<'a> {
    /// # Safety
    /// `address` came from [`Self::address`], and its [`Rings`] outlive the result.
    #[inline]
    pub unsafe fn at(address: usize) -> Self {
        // SAFETY: no ring lies at address zero.
        Self(unsafe { NonNull::new_unchecked(address as *mut Header) }, PhantomData)
    }

    /// The distance between the rings of an array.
    pub fn stride(capacity: u32, packet_size: u32) -> u64 {
        let packets = slots(capacity).saturating_mul(packet_size.into());
        packets.min(1 << 62).next_multiple_of(align_of::<Header>() as u64) + size_of::<Header>() as u64
    }

    #[inline]
    pub(crate) fn header(self) -> &'a Header {
        // SAFETY: the ring lives for 'a, and what changes in its header is atomic.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    #[inline]
    pub fn capacity(self) -> u64 {
        self.header().capacity.into()
    }

    #[inline]
    pub fn packet_size(self) -> usize {
        self.header().packet_size as usize
    }

    /// How many packets the ring holds.
    #[inline]
    pub fn fill(self) -> u64 {
        self.header().written.load(Acquire).saturating_sub(self.header().read.load(Acquire))
    }

    /// How many packets have passed this end.
    #[inline]
    pub fn passed(self, end: End) -> u64 {
        self.counter(end).load(Relaxed)
    }

    /// Grows with every packet that enters or leaves.
    #[inline]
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

    /// What [`crate::Inline::is_ready`] computes.
    pub fn is_ready(self, end: End) -> bool {
        if end == End::Read { self.fill() > 0 } else { self.fill() < self.header().room.load(Relaxed) }
    }

    /// How many packets could pass through this end now.
    #[inline]
    pub fn available(self, end: End) -> u64 {
        match end {
            End::Read => self.fill(),
            End::Write => self.capacity().saturating_sub(self.fill()),
        }
    }

    #[inline]
    pub fn waiter(self) -> &'a AtomicPtr<c_void> {
        &self.header().waiter
    }

    #[inline]
    pub fn tag(self) -> &'a AtomicU32 {
        &self.header().tag
    }

    #[inline]
    pub(crate) fn counter(self, end: End) -> &'a AtomicU64 {
        if end == End::Read { &self.header().read } else { &self.header().written }
    }

    /// Where the packet with this number lies.
    #[inline]
    pub fn slot(self, number: u64) -> *mut u8 {
        let header = self.header();
        let offset = (number & u64::from(header.mask)) * u64::from(header.packet_size);
        self.0.as_ptr().cast::<u8>().wrapping_add(size_of::<Header>() + offset as usize)
    }

    /// Moves one packet, or its first bytes, and says whether it could.
    ///
    /// # Safety
    /// No other thread moves packets at this end meanwhile.
    pub unsafe fn transfer(self, end: End, packet: &mut [u8]) -> bool {
        if self.available(end) == 0 {
            return false;
        }
        let number = self.passed(end);
        // SAFETY: the other end keeps away from this packet until the counter has passed it.
        unsafe { self.copy(end, number, packet) };
        self.counter(end).store(number + 1, Release);
        true
    }

    /// # Safety
    /// No other thread uses the packet with this number.
    pub(crate) unsafe fn copy(self, end: End, number: u64, packet: &mut [u8]) {
        let (slot, own) = (self.slot(number), packet.as_mut_ptr());
        let (from, to) = if end == End::Read { (slot, own) } else { (own, slot) };
        // SAFETY: the copy stays within both packets.
        unsafe { ptr::copy_nonoverlapping(from, to, packet.len().min(self.packet_size())) };
    }
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub count: usize,
    pub capacity: u32,
    pub packet_size: u32,
}

impl Shape {
    fn stride(&self) -> usize {
        Ring::stride(self.capacity, self.packet_size) as usize
    }

    /// With the ring that is out of range.
    fn bytes(&self) -> usize {
        self.stride().saturating_mul(self.count).saturating_add(size_of::<Header>())
    }
}

/// An array of rings of one shape. After the last comes a ring without capacity, for indices that are out of range.
pub struct Rings {
    block: Arc<Block>,
    /// Within the block.
    offset: usize,
    stride: usize,
    count: usize,
}

struct Block(NonNull<u8>, Layout);

// SAFETY: the allocation is owned, and packets only move through unsafe functions that ask for exclusion.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Rings {
    /// An array for each shape. They lie in a row, so that code can reach all from the first in any process.
    /// If there is not enough memory, gives the index of the largest.
    pub fn new(shapes: &[Shape]) -> Result<Vec<Self>, usize> {
        let total = shapes.iter().map(Shape::bytes).fold(size_of::<Header>(), usize::saturating_add);
        let largest = || (0..shapes.len()).max_by_key(|&index| shapes[index].bytes()).unwrap_or(0);
        let layout = Layout::from_size_align(total, align_of::<Header>()).map_err(|_| largest())?;
        // SAFETY: the size is not zero.
        let block = Arc::new(Block(NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(largest)?, layout));
        let mut end = 0;
        let place = |shape: &Shape| {
            let rings = Self { block: block.clone(), offset: end, stride: shape.stride(), count: shape.count };
            end += shape.bytes();
            rings.write_headers(shape.capacity, shape.packet_size);
            rings
        };
        Ok(shapes.iter().map(place).collect())
    }

    fn write_headers(&self, capacity: u32, packet_size: u32) {
        for index in 0..=self.count {
            let capacity = if index < self.count { capacity } else { 0 };
            let header = Header {
                read: AtomicU64::new(0),
                written: AtomicU64::new(0),
                waiter: AtomicPtr::default(),
                capacity,
                room: AtomicU64::new(capacity.into()),
                mask: (slots(capacity) - 1) as u32,
                tag: AtomicU32::new(0),
                packet_size,
                transfer: AtomicPtr::default(),
                pipe: AtomicPtr::default(),
            };
            // SAFETY: the block has room for a header at each multiple of the stride, which keeps alignment.
            unsafe { ((self.start() + index * self.stride) as *mut Header).write(header) };
        }
    }

    #[inline]
    fn start(&self) -> usize {
        self.block.0.as_ptr() as usize + self.offset
    }

    #[inline]
    pub fn get(&self, index: usize) -> Ring<'_> {
        // SAFETY: `new` made a ring here.
        unsafe { Ring::at(self.start() + index.min(self.count) * self.stride) }
    }

    pub fn iter(&self) -> impl Iterator<Item = Ring<'_>> {
        (0..self.count).map(|index| self.get(index))
    }

    /// The index of the ring at `address`; the length of the array for the one that is out of range.
    pub fn index_of(&self, address: usize) -> Option<usize> {
        let offset = address.checked_sub(self.start())?;
        (offset <= self.count * self.stride).then(|| offset / self.stride)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `Rings::new` allocated this, and no `Ring` outlives the borrow that it came from.
        unsafe { alloc::dealloc(self.0.as_ptr(), self.1) }
    }
}
