//! Compares two versions of a kernel by giving them neighbouring pieces of the same launches.
//!
//! Neighbours have like data and meet the same disturbances, so the median of their ratios is steady even where the
//! times are not.

use std::sync::Arc;
use std::time::Duration;

use crate::version::Version;

const ENOUGH_RATIOS: usize = 40;

/// After this long, fewer have to do.
const LONG_TRIAL: Duration = Duration::from_millis(100);
const FEWEST_RATIOS: usize = 5;

/// A rival that is this much slower every time is dropped after a few pieces.
const HOPELESS: f32 = 1.5;
const HOPELESS_RATIOS: usize = 3;

pub struct Trial {
    pub rival: Arc<Version>,
    samples: Sampler,
    time: Duration,
}

/// The time per cell of successive pieces, and whether the rival ran them.
#[derive(Clone, Default)]
pub(crate) struct Sampler {
    earlier: usize,
    samples: Vec<(bool, f32)>,
}

impl Sampler {
    /// Turns follow the Thue-Morse sequence, which no periodic pattern in the work favours.
    pub fn is_rivals_turn(&self) -> bool {
        (self.earlier + self.samples.len()).count_ones() % 2 == 1 && !self.is_hopeless()
    }

    pub fn note(&mut self, was_rival: bool, cells: u64, time: Duration) {
        self.samples.push((was_rival, time.as_secs_f32() / cells as f32));
    }

    /// The rival's time as a share of its neighbour's.
    fn ratios(&self) -> impl Iterator<Item = f32> {
        self.samples.array_windows().filter_map(|pair| match *pair {
            [(true, rival), (false, other)] | [(false, other), (true, rival)] => Some(rival / other),
            _ => None,
        })
    }

    fn is_hopeless(&self) -> bool {
        self.ratios().all(|ratio| ratio > HOPELESS) && self.ratios().count() >= HOPELESS_RATIOS
    }
}

impl Trial {
    pub fn new(rival: Arc<Version>) -> Self {
        Self { rival, samples: Sampler::default(), time: Duration::ZERO }
    }

    pub fn sampler(&self) -> Sampler {
        Sampler { earlier: self.samples.samples.len(), samples: Vec::new() }
    }

    /// Adds a launch. Gives the share of the time that the rival takes, once that is known.
    pub fn verdict(&mut self, time: Duration, threads: Vec<Sampler>) -> Option<f32> {
        self.time += time;
        self.samples.samples.extend(threads.into_iter().flat_map(|thread| thread.samples));
        let mut ratios: Vec<_> = self.samples.ratios().collect();
        ratios.sort_by(f32::total_cmp);
        let needed = if self.time >= LONG_TRIAL { FEWEST_RATIOS } else { ENOUGH_RATIOS };
        let gave_up = self.samples.is_hopeless() || self.samples.samples.len() >= 4 * ENOUGH_RATIOS;
        (ratios.len() >= needed || gave_up).then(|| ratios.get(ratios.len() / 2).copied().unwrap_or(1.0))
    }
}
