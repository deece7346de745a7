//! A kernel's code for one kind of launch, and how long it takes.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tandem_opt::{Assumptions, Geometry};

use crate::jobs::Job;
use crate::tune::Tuner;
use crate::version::Version;

pub(crate) struct Variant {
    assumptions: Assumptions,
    /// The version that takes any arguments.
    pub plain: Arc<Version>,
    pub tuner: Mutex<Tuner>,
    /// The time of one work-item in the last launch; 0 before the first.
    picoseconds: AtomicU64,
}

/// A box that one variant runs.
pub(crate) struct Part {
    pub variant: Arc<Variant>,
    pub version: Arc<Version>,
    /// Takes some of the pieces, to be timed against `version`.
    pub rival: Option<Arc<Version>>,
    pub job: Job,
    pub items: u64,
}

impl Part {
    pub fn versions(&self) -> impl Iterator<Item = &Arc<Version>> {
        [&self.version].into_iter().chain(&self.rival)
    }
}

impl Variant {
    pub fn new(assumptions: Assumptions, plain: Version, compile_time: Duration) -> Self {
        let plain = Arc::new(plain);
        let tuner = Mutex::new(Tuner::new(plain.clone(), compile_time));
        Self { assumptions, plain, tuner, picoseconds: AtomicU64::new(0) }
    }

    pub fn serves(&self, needed: &Assumptions) -> bool {
        match (self.assumptions.geometry, needed.geometry) {
            (Geometry::Items { about, multiple: had }, Geometry::Items { about: wanted, multiple }) => {
                // Code that was made for a range of whole steps does not look out for the end.
                let is_whole =
                    |multiple: [u32; 3], at: usize| u64::from(multiple[at]).is_multiple_of(self.plain.steps[at]);
                about == wanted
                    && (0..3).all(|at| is_whole(had, at) == is_whole(multiple, at))
                    && self.assumptions == Assumptions { geometry: self.assumptions.geometry, ..*needed }
            }
            _ => self.assumptions == *needed,
        }
    }

    pub fn estimate(&self, items: u64) -> Option<Duration> {
        let each = Some(self.picoseconds.load(Relaxed)).filter(|&time| time > 0)?;
        Some(Duration::from_nanos(each.saturating_mul(items) / 1000))
    }

    pub fn record(&self, items: u64, time: Duration) {
        self.picoseconds.store(((time.as_nanos() as u64).saturating_mul(1000) / items).max(1), Relaxed);
    }
}
