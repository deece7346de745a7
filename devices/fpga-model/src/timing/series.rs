//! A growing total, sampled in bounded memory.

const MAX_SAMPLES: usize = 512;

/// Sample `n` is the total at cycle `n << shift`.
#[derive(Clone, Default)]
pub struct Series<T> {
    shift: u32,
    /// The cycle of the next sample.
    next: u64,
    samples: Vec<T>,
}

/// The distance between the samples of any series that reaches `cycles`.
pub fn step_for(cycles: u64) -> u64 {
    (cycles / (MAX_SAMPLES as u64 - 2) + 1).next_power_of_two()
}

impl<T: Copy> Series<T> {
    /// Takes the samples before `cycle`.
    #[inline]
    pub fn reach(&mut self, cycle: u64, total_at: impl Fn(u64) -> T) {
        if self.next < cycle {
            self.extend(cycle, total_at);
        }
    }

    #[cold]
    fn extend(&mut self, cycle: u64, total_at: impl Fn(u64) -> T) {
        while self.next < cycle {
            self.samples.push(total_at(self.next));
            if self.samples.len() == MAX_SAMPLES {
                self.samples = self.samples.iter().copied().step_by(2).collect();
                self.shift += 1;
            }
            self.next = (self.samples.len() as u64) << self.shift;
        }
    }

    /// `None` after the last sample.
    pub fn at(&self, cycle: u64) -> Option<T> {
        self.samples.get((cycle >> self.shift) as usize).copied()
    }
}
