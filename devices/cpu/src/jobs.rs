//! Cuts an index space into the boxes that threads take one at a time.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use smallvec::{SmallVec, smallvec};
use tandem_ir::Kernel;
use tandem_runtime::device::NdRange;

/// The group size that the device aims for when it may choose.
const PREFERRED_GROUP_SIZE: u64 = 256;

/// Threads that finish early can then help with what is left.
const PIECES_PER_THREAD: u64 = 32;

/// A box of work-items or of groups, laid out as machine code reads it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Job {
    pub start: [u64; 3],
    pub end: [u64; 3],
}

impl Job {
    pub fn size(&self) -> [u64; 3] {
        [0, 1, 2].map(|at| self.end[at] - self.start[at])
    }

    /// Row by row.
    pub fn points(self) -> impl Iterator<Item = [u64; 3]> {
        let along = move |at: usize| self.start[at]..self.end[at];
        along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])))
    }
}

/// The local size of a launch: as given, or else the largest that divides the range, in whole vectors if possible.
pub fn local_size(kernel: &Kernel, range: &NdRange) -> [u64; 3] {
    range.local.or(kernel.required_group_size.map(|size| size.map(u64::from))).unwrap_or_else(|| {
        let mut room = PREFERRED_GROUP_SIZE;
        [0, 1, 2].map(|dimension| {
            let limit = kernel.max_group_size.map_or(room, |most| room.min(most[dimension].into()));
            let divisors =
                (1..=limit.min(range.global[dimension])).filter(|&size| range.global[dimension].is_multiple_of(size));
            let size = divisors.max_by_key(|size| (size.is_multiple_of(16), *size)).unwrap_or(1);
            room /= size;
            size
        })
    })
}

/// The groups of one size. A range that is no multiple of its local size has up to eight such parts.
pub fn groups_by_size(global: [u64; 3], local: [u64; 3]) -> SmallVec<[([u64; 3], Job); 1]> {
    let mut parts: SmallVec<[_; 1]> = smallvec![(local, Job::default())];
    for dimension in 0..3 {
        let (whole, rest) = (global[dimension] / local[dimension], global[dimension] % local[dimension]);
        for index in 0..parts.len() {
            parts[index].1.end[dimension] = whole;
            if rest > 0 {
                let (mut size, mut groups) = parts[index];
                (size[dimension], groups.start[dimension], groups.end[dimension]) = (rest, whole, whole + 1);
                parts.push((size, groups));
            }
        }
        parts.retain(|(_, groups)| groups.size()[dimension] > 0);
    }
    parts
}

/// A box as a grid of cells, numbered in the order in which code walks them.
pub struct Grid {
    whole: Job,
    cell: [u64; 3],
    /// The dimensions, fastest first, and how many cells each has.
    order: [u8; 3],
    counts: [u64; 3],
}

impl Grid {
    pub fn new(whole: Job, cell: [u64; 3], order: [u8; 3]) -> Self {
        Self { whole, cell, order, counts: order.map(usize::from).map(|at| whole.size()[at].div_ceil(cell[at])) }
    }

    pub fn cells(&self) -> u64 {
        self.counts.iter().product()
    }

    /// Covers a run of cells with a few boxes.
    pub fn boxes(&self, Range { mut start, end }: Range<u64>) -> impl Iterator<Item = Job> {
        let [width, height, _] = self.counts;
        std::iter::from_fn(move || {
            let left = end.checked_sub(start).filter(|&left| left > 0)?;
            let at = [start % width, start / width % height, start / width / height];
            let size = match at {
                [0, 0, _] if left >= width * height => [width, height, left / width / height],
                [0, y, _] if left >= width => [width, (left / width).min(height - y), 1],
                [x, ..] => [left.min(width - x), 1, 1],
            };
            start += size.iter().product::<u64>();
            let mut job = self.whole;
            for (axis, dimension) in self.order.map(usize::from).into_iter().enumerate() {
                let edge = |cells: u64| self.whole.start[dimension].saturating_add(cells * self.cell[dimension]);
                job.start[dimension] = edge(at[axis]);
                job.end[dimension] = edge(at[axis] + size[axis]).min(self.whole.end[dimension]);
            }
            Some(job)
        })
    }
}

/// Hands out cells. Each thread starts on a share of its own, the same from launch to launch, so that it finds its data
/// in its cache; then it helps with the others'.
pub struct Dealer {
    shares: Vec<Share>,
    arrivals: AtomicUsize,
    piece: u64,
}

#[repr(align(128))]
struct Share {
    next: AtomicU64,
    end: u64,
}

impl Dealer {
    pub fn new(cells: u64, threads: u64, least_piece: u64) -> Self {
        let size = cells.div_ceil(threads);
        let share = |thread| Share { next: AtomicU64::new(thread * size), end: cells.min((thread + 1) * size) };
        let piece = size.div_ceil(PIECES_PER_THREAD).max(least_piece).min(size);
        Self { shares: (0..threads).map(share).collect(), arrivals: AtomicUsize::new(0), piece }
    }

    /// The runs of cells for one thread.
    pub fn take(&self) -> impl Iterator<Item = Range<u64>> {
        let (before, from_own) = self.shares.split_at(self.arrivals.fetch_add(1, Relaxed) % self.shares.len());
        from_own.iter().chain(before).flat_map(|share| {
            let starts = std::iter::repeat_with(|| share.next.fetch_add(self.piece, Relaxed));
            starts.take_while(|&start| start < share.end).map(|start| start..share.end.min(start + self.piece))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Dealer, Grid, Job, groups_by_size};

    fn job(start: [u64; 3], end: [u64; 3]) -> Job {
        Job { start, end }
    }

    #[test]
    fn every_point_is_dealt_once() {
        for (whole, cell) in [
            (job([3, 0, 1], [40, 7, 4]), [8, 2, 1]),
            (job([0; 3], [1; 3]), [16, 1, 1]),
            (job([0, 5, 0], [3, 90, 9]), [1; 3]),
        ] {
            for (threads, order) in (1..5).zip([[0, 1, 2], [1, 0, 2]].repeat(2)) {
                let grid = Grid::new(whole, cell, order);
                let dealer = Dealer::new(grid.cells(), threads, 1);
                let mut dealt: Vec<_> =
                    dealer.take().flat_map(|cells| grid.boxes(cells)).flat_map(Job::points).collect();
                dealt.sort_by_key(|&[x, y, z]| [z, y, x]);
                assert_eq!(dealt, whole.points().collect::<Vec<_>>());
            }
        }
    }

    #[test]
    fn a_non_uniform_range_has_smaller_groups_at_its_edges() {
        let parts = groups_by_size([10, 3, 1], [4, 8, 1]);
        assert_eq!(parts[..], [([4, 3, 1], job([0; 3], [2, 1, 1])), ([2, 3, 1], job([2, 0, 0], [3, 1, 1]))]);
    }
}
