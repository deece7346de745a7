//! Makes better code for a kernel that has run for long, and keeps it if it measures faster.
//!
//! First the arguments that have not changed become constants. Then other tiles are tried, one at a time. Every
//! version gives the same results, and compiling them takes at most half as long as the kernel has run.

mod search;
mod trial;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tandem_opt::Tailoring;

use self::search::Search;
pub(crate) use self::trial::Sampler;
use self::trial::Trial;
use crate::version::{Given, Version};

/// Shorter launches cannot be timed in pieces, and their time goes into the launch itself.
const LEAST_LAUNCH: Duration = Duration::from_micros(10);

/// What a compilation is expected to take at least. The last one may have come from the cache.
const LEAST_PRICE: Duration = Duration::from_millis(1);

/// A rival wins if it takes less than this share of the time.
const MARGIN: f32 = 0.97;

/// Constants that gain nothing by themselves may yet gain with another tile.
const MARGIN_FOR_CONSTANTS: f32 = 1.03;

pub(crate) struct Tuner {
    /// The version that takes any arguments.
    plain: Arc<Version>,
    best: Arc<Version>,
    trial: Option<Trial>,
    /// Starts once the constants are settled.
    search: Option<Search>,
    /// The last value of each number, and for how long the kernel has run with it.
    watched: Vec<(u64, Duration)>,
    /// Running time that has not yet paid for a compilation.
    credit: Duration,
    /// The credit that the next compilation needs.
    price: Duration,
    /// Grows whenever a constant turns out not to be one.
    patience: u32,
}

impl Tuner {
    pub fn new(plain: Arc<Version>, compile_time: Duration) -> Self {
        let (best, price) = (plain.clone(), price_of(compile_time));
        Self { plain, best, trial: None, search: None, watched: Vec::new(), credit: Duration::ZERO, price, patience: 1 }
    }

    /// The version for a launch, and the rival that shares it. With `is_eager`, no running time has to be earned first.
    pub fn versions(
        &mut self,
        given: &Given,
        is_eager: bool,
        compile: impl FnOnce(Tailoring) -> Option<Version>,
    ) -> (Arc<Version>, Option<Arc<Version>>) {
        self.watch(given);
        if is_eager {
            self.trial.take().into_iter().for_each(|trial| self.conclude(trial.rival, true));
        }
        let needed = if is_eager { Duration::ZERO } else { self.price.saturating_mul(self.patience) };
        if self.trial.is_none()
            && self.credit >= needed
            && let Some(tailoring) = self.propose(given, needed / 2)
        {
            let start = Instant::now();
            self.trial = compile(tailoring).map(|rival| Trial::new(Arc::new(rival)));
            self.price = if self.trial.is_some() { price_of(start.elapsed()) } else { Duration::MAX };
            self.credit = self.credit.saturating_sub(self.price);
        }
        (self.best.clone(), self.trial.as_ref().map(|trial| trial.rival.clone()))
    }

    fn watch(&mut self, given: &Given) {
        self.watched.resize(given.numbers.len(), Default::default());
        for (watched, &(_, value)) in self.watched.iter_mut().zip(&given.numbers).filter(|(old, new)| old.0 != new.1) {
            *watched = (value, Duration::ZERO);
        }
        if !(self.best.fits(given) && self.trial.as_ref().is_none_or(|trial| trial.rival.fits(given))) {
            (self.best, self.trial, self.search, self.credit) = (self.plain.clone(), None, None, Duration::ZERO);
            self.patience = self.patience.saturating_mul(4);
        }
    }

    fn propose(&mut self, given: &Given, steady_for: Duration) -> Option<Tailoring> {
        if self.search.is_none() {
            let steady = given.numbers.iter().zip(&self.watched).filter(|(_, (_, time))| *time >= steady_for);
            let constants: Vec<_> = steady.map(|(&number, _)| number).collect();
            if !constants.is_empty() {
                return Some(Tailoring { constants, tiles: Vec::new() });
            }
        }
        let tiles = self.search.get_or_insert_with(|| Search::new(&self.best.tiles)).next()?;
        Some(Tailoring { constants: self.best.constants.clone(), tiles })
    }

    /// Where a thread notes the times of its pieces.
    pub fn sampler(&self) -> Sampler {
        self.trial.as_ref().map_or_else(Sampler::default, Trial::sampler)
    }

    /// Takes note of a launch, and of the pieces that were timed against `rival`.
    pub fn record(&mut self, time: Duration, rival: Option<&Arc<Version>>, samplers: Vec<Sampler>) {
        if time >= LEAST_LAUNCH {
            self.credit += time;
            self.watched.iter_mut().for_each(|(_, unchanged)| *unchanged += time);
        }
        let is_current = |trial: &&mut Trial| rival.is_some_and(|rival| Arc::ptr_eq(rival, &trial.rival));
        if let Some(share) = self.trial.as_mut().filter(is_current).and_then(|trial| trial.verdict(time, samplers))
            && let Some(trial) = self.trial.take()
        {
            self.conclude(trial.rival, share < if self.search.is_some() { MARGIN } else { MARGIN_FOR_CONSTANTS });
        }
    }

    fn conclude(&mut self, rival: Arc<Version>, has_won: bool) {
        if has_won {
            self.best = rival;
        }
        match &mut self.search {
            Some(search) if has_won => search.accept(),
            Some(_) => {}
            None => self.search = Some(Search::new(&self.best.tiles)),
        }
    }
}

fn price_of(compile_time: Duration) -> Duration {
    2 * compile_time.max(LEAST_PRICE)
}
