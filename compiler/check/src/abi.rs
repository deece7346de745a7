//! What checked code reads from the host and calls there.
//!
//! A launch has a block of 64-bit words: a header, and then an [`Extent`] for each input.

/// Indices into the header.
pub mod word {
    /// What both functions get as their first argument.
    pub const OWNER: usize = 0;
    /// `fn(owner, site | object << 32, work-item, a, b, c)`. The work-item is counted through the whole range, and the
    /// site's [`crate::Fault`] says what the other numbers are.
    pub const REPORT: usize = 1;
    /// `fn(owner, address) -> *const Extent`, for a pointer that the kernel found in memory.
    pub const FIND: usize = 2;
    /// Zero, which the optimiser cannot know.
    pub const ZERO: usize = 3;
}

pub const HEADER_WORDS: usize = 4;

/// The index of the first word of an input's extent.
pub fn extent_word(input: usize) -> usize {
    HEADER_WORDS + input * size_of::<Extent>() / 8
}

/// The object around a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Extent {
    /// Its address; for an input, counted from the pointer.
    pub start: u64,
    pub size: u64,
    /// The size, or zero if the object must not be written.
    pub writable: u64,
    /// The index of its name, or [`Extent::NAMELESS`].
    pub object: u64,
}

impl Extent {
    pub const NAMELESS: u64 = u32::MAX as u64;
    /// Memory of the host, whose bounds nobody knows.
    pub const UNLIMITED: Self = Self::new(0, Self::MAX_SIZE);
    /// More than any address space holds.
    pub const MAX_SIZE: u64 = 1 << 60;

    pub const fn new(start: u64, size: u64) -> Self {
        Self { start, size, writable: size, object: Self::NAMELESS }
    }

    pub fn contains(self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.size
    }

    pub fn words(self) -> [u64; 4] {
        [self.start, self.size, self.writable, self.object]
    }
}
