//! The steps of one kernel, kept so that the run can be replayed at other depths. Loops repeat, so they take no room.

use super::clock::Step;

/// The loose steps in which a period is looked for.
const FIRST_WINDOW: usize = 16;
const LARGEST_WINDOW: usize = 1 << 17;

/// How often a trace has repeated its pattern, and all else that tells where it stands.
#[derive(Clone, Copy)]
pub struct Place {
    pub laps: u64,
    pub rest: [usize; 3],
}

/// A pattern, over and over, for `length` steps.
#[derive(Clone)]
pub struct Segment {
    pub pattern: Box<[Step]>,
    pub length: u64,
}

#[derive(Default)]
pub struct Trace {
    /// What is being repeated, and how far that has come.
    pattern: Box<[Step]>,
    phase: usize,
    laps: u64,
    loose: Vec<Step>,
    /// Grows whenever a pattern turns out to be only that of an inner loop.
    window: usize,
    segments: Vec<Segment>,
}

impl Trace {
    /// `stored` counts the steps that all traces hold.
    #[inline]
    pub fn push(&mut self, step: Step, stored: &mut usize) {
        if self.pattern.get(self.phase) != Some(&step) {
            return self.depart(step, stored);
        }
        self.phase += 1;
        if self.phase == self.pattern.len() {
            (self.phase, self.laps) = (0, self.laps + 1);
        }
    }

    pub fn place(&self) -> Place {
        Place { laps: self.laps, rest: [self.segments.len(), self.loose.len(), self.phase] }
    }

    pub fn add_laps(&mut self, laps: u64) {
        self.laps += laps;
    }

    fn current(&self) -> Segment {
        Segment { pattern: self.pattern.clone(), length: self.laps * self.pattern.len() as u64 + self.phase as u64 }
    }

    fn widen(&mut self) {
        self.window = (2 * self.window).clamp(FIRST_WINDOW, LARGEST_WINDOW);
    }

    #[inline(never)]
    fn depart(&mut self, step: Step, stored: &mut usize) {
        if !self.pattern.is_empty() {
            self.segments.push(self.current());
            (self.pattern, self.phase) = Default::default();
            self.widen();
        }
        self.loose.push(step);
        *stored += 1;
        if self.loose.len() < self.window {
            return;
        }
        match periodic_end(&self.loose) {
            Some((length, period)) => {
                let repeated = self.loose.split_off(self.loose.len() - length);
                (self.pattern, self.laps, self.phase) =
                    (repeated[..period].into(), (length / period) as u64, length % period);
                *stored -= length - period - 1;
            }
            None if self.window < LARGEST_WINDOW => return self.widen(),
            None => {}
        }
        self.segments.push(Segment::once(&self.loose));
        self.loose = Vec::new();
    }

    pub fn segments(&self) -> Vec<Segment> {
        let all = self.segments.iter().cloned().chain([self.current(), Segment::once(&self.loose)]);
        all.filter(|segment| segment.length > 0).collect()
    }
}

impl Segment {
    fn once(steps: &[Step]) -> Self {
        Self { pattern: steps.into(), length: steps.len() as u64 }
    }
}

/// The length and the period of the longest end that repeats, if that is at least half of all. This is the prefix
/// function of Knuth, Morris and Pratt, taken backwards.
pub fn periodic_end(steps: &[Step]) -> Option<(usize, usize)> {
    let back = |index: usize| &steps[steps.len() - 1 - index];
    let (mut borders, mut border, mut found) = (vec![0; steps.len()], 0, None);
    for index in 1..steps.len() {
        while border > 0 && back(index) != back(border) {
            border = borders[border - 1];
        }
        border += usize::from(back(index) == back(border));
        borders[index] = border;
        let (length, period) = (index + 1, index + 1 - border);
        if length >= 2 * period && 2 * length >= steps.len() {
            found = Some((length, period));
        }
    }
    found
}
