//! Global memory, which all kernels share.
//!
//! Kernels do not run in the order of modelled time, so each books its bytes into what the others have left of an
//! interval. Totals come out right; who waits for whom is first come, first served.

/// Beyond this, neighbouring pieces are averaged.
const MAX_PIECES: usize = 1024;

pub struct Bandwidth {
    /// From each cycle on, the bytes per cycle that are free. The last piece has no end, and is all free.
    pieces: Vec<(u64, f64)>,
}

impl Bandwidth {
    pub fn new(bytes_per_cycle: f64) -> Self {
        Self { pieces: vec![(0, bytes_per_cycle)] }
    }

    /// The index of the piece that starts at `cycle`.
    fn cut(&mut self, cycle: u64) -> usize {
        let after = self.pieces.partition_point(|piece| piece.0 <= cycle);
        if self.pieces[after - 1].0 == cycle {
            return after - 1;
        }
        self.pieces.insert(after, (cycle, self.pieces[after - 1].1));
        after
    }

    fn free(&self, index: usize) -> f64 {
        let (start, rate) = self.pieces[index];
        self.pieces.get(index + 1).map_or(f64::INFINITY, |next| (next.0 - start) as f64 * rate)
    }

    /// Moves `bytes` between two cycles, or as soon after as there is room. Gives the cycle by which they have moved.
    pub fn book(&mut self, from: u64, mut to: u64, bytes: f64) -> u64 {
        let (first, mut last) = (self.cut(from), self.cut(to));
        let mut free: f64 = (first..last).map(|index| self.free(index)).sum();
        while free < bytes {
            let (start, rate) = self.pieces[last];
            if free + self.free(last) > bytes {
                self.cut(start + ((bytes - free) / rate).ceil().max(1.0) as u64);
            }
            free += self.free(last);
            last += 1;
            to = self.pieces[last].0;
        }
        self.pieces[first..last].iter_mut().for_each(|piece| piece.1 *= 1.0 - bytes / free);
        if self.pieces.len() > MAX_PIECES {
            self.coarsen();
        }
        to
    }

    /// Halves the detail of the earlier half.
    fn coarsen(&mut self) {
        let merge = |index: usize| {
            let (start, end) = (self.pieces[index].0, self.pieces[index + 2].0);
            (start, (self.free(index) + self.free(index + 1)) / (end - start) as f64)
        };
        let merged: Vec<_> = (0..MAX_PIECES / 2).step_by(2).map(merge).collect();
        self.pieces.splice(..MAX_PIECES / 2, merged);
    }
}
