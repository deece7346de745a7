//! Copies and fills. Large ones use all cores.

use std::{ptr, slice};

use crate::{Result, Span, ensure, error, os, parallel, settings};

/// One core moves less than this faster than a second one can join in.
const PARALLEL_BYTES: usize = 1 << 20;

/// Whether a command that goes through this many bytes would push its first results out of the caches anyway.
fn outgrows_caches(bytes: usize) -> bool {
    bytes >= PARALLEL_BYTES && bytes as u64 >= os::host().last_cache_bytes
}

/// Calls `work` with offsets and lengths that cover `size`. Offsets are multiples of `grain`.
fn in_pieces(size: usize, grain: usize, work: impl Fn(usize, usize) + Sync) {
    if size < PARALLEL_BYTES || !settings::ENABLE_PARALLEL_COPY.is_on() {
        return work(0, size);
    }
    // Few pieces: two threads should not fault in one huge page.
    let piece = size.div_ceil(2 * parallel::cores()).next_multiple_of(4096 * grain);
    parallel::for_each(size.div_ceil(piece), |index| work(index * piece, piece.min(size - index * piece)));
}

pub(crate) fn copy(to: &Span, from: &Span) {
    let (size, target, source) = (to.size.min(from.size), to.address, from.address);
    // SAFETY: spans are valid, and the offsets stay within both.
    let part =
        |offset, length| unsafe { ptr::copy((source + offset) as *const u8, (target + offset) as *mut u8, length) };
    if target == source {
        // A buffer that uses host memory is being read into, or written from, that memory.
    } else if to.overlaps(from) {
        part(0, size);
    } else if outgrows_caches(2 * size) {
        in_pieces(size, 1, |offset, length| {
            let (to, from) = ((target + offset) as *mut u8, (source + offset) as *const u8);
            // SAFETY: as above, and neither the spans nor the pieces overlap.
            unsafe { os::copy_past_caches(slice::from_raw_parts_mut(to, length), slice::from_raw_parts(from, length)) }
        });
    } else {
        in_pieces(size, 1, part);
    }
}

pub(crate) fn fill(to: &Span, pattern: &[u8]) {
    let put = if outgrows_caches(to.size) { os::copy_past_caches } else { <[u8]>::copy_from_slice };
    in_pieces(to.size, pattern.len(), |offset, length| {
        // SAFETY: spans are valid, and pieces do not overlap.
        fill_bytes(unsafe { slice::from_raw_parts_mut((to.address + offset) as *mut u8, length) }, pattern, put);
    });
}

fn fill_bytes(bytes: &mut [u8], pattern: &[u8], put: fn(&mut [u8], &[u8])) {
    if pattern.iter().all(|&byte| byte == pattern[0]) {
        return bytes.fill(pattern[0]);
    }
    let block = pattern.repeat(bytes.len().min(64 << 10).div_ceil(pattern.len()).max(1));
    bytes.chunks_mut(block.len()).for_each(|chunk| put(chunk, &block[..chunk.len()]));
}

/// A box of bytes in an array of rows and slices.
#[derive(Clone)]
pub struct Rect {
    /// From the first byte of the box to its last.
    bytes: Span,
    /// Bytes in a row, rows and slices.
    region: [usize; 3],
    pitches: [usize; 2],
}

impl Rect {
    /// A pitch of zero means no gaps. `span` is asked for an offset and a size.
    pub fn new(
        origin: [usize; 3],
        region: [usize; 3],
        pitches: [usize; 2],
        span: impl FnOnce(usize, usize) -> Result<Span>,
    ) -> Result<Self> {
        ensure!(!region.contains(&0), InvalidValue, "the region {region:?} is empty");
        let row = if pitches[0] == 0 { region[0] } else { pitches[0] };
        let rows = row.saturating_mul(region[1]);
        let slice = if pitches[1] == 0 { rows } else { pitches[1] };
        ensure!(
            row >= region[0] && slice >= rows,
            InvalidValue,
            "the pitches {pitches:?} are too small for {region:?}"
        );
        let offset = |[x, y, z]: [usize; 3]| {
            let offset = || z.checked_mul(slice)?.checked_add(y.checked_mul(row)?)?.checked_add(x);
            offset().ok_or_else(|| error!(InvalidValue, "the region {region:?} at {origin:?} is too large"))
        };
        let bytes = span(offset(origin)?, offset([region[0], region[1] - 1, region[2] - 1])?)?;
        Ok(Self { bytes, region, pitches: [row, slice] })
    }

    pub fn pitches(&self) -> [usize; 2] {
        self.pitches
    }

    pub fn span(&self) -> &Span {
        &self.bytes
    }

    /// What moving the box costs, in bytes of a plain copy.
    pub(crate) fn cost(&self) -> usize {
        self.region[0].max(64).saturating_mul(self.rows())
    }

    fn rows(&self) -> usize {
        self.region[1] * self.region[2]
    }

    /// Rows lie at rising addresses.
    fn row(&self, index: usize) -> Span {
        let offset = index / self.region[1] * self.pitches[1] + index % self.region[1] * self.pitches[0];
        Span { address: self.bytes.address + offset, size: self.region[0], _owner: None }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (mut mine, mut theirs) = (0, 0);
        while self.bytes.overlaps(&other.bytes) && mine < self.rows() && theirs < other.rows() {
            let (a, b) = (self.row(mine), other.row(theirs));
            if a.overlaps(&b) {
                return true;
            }
            if a.address < b.address { mine += 1 } else { theirs += 1 }
        }
        false
    }

    fn for_each_row(&self, work: impl Fn(usize) + Sync) {
        let is_parallel = settings::ENABLE_PARALLEL_COPY.is_on();
        let batch = if is_parallel { (PARALLEL_BYTES / 2).div_ceil(self.region[0]) } else { self.rows() };
        let rows = |index: usize| index * batch..self.rows().min((index + 1) * batch);
        parallel::for_each(self.rows().div_ceil(batch), |index| rows(index).for_each(&work));
    }

    /// Copies a box of the same region into this one, now.
    pub fn copy_from(&self, from: &Self) {
        assert_eq!(self.region, from.region);
        self.for_each_row(|index| copy(&self.row(index), &from.row(index)));
    }

    pub(crate) fn fill(&self, pattern: &[u8]) {
        self.for_each_row(|index| fill(&self.row(index), pattern));
    }
}
