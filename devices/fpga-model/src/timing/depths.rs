//! Searches for the depths that each channel needs, by replaying the run.
//!
//! More depth never slows a run nor stops it, so many channels are tried at once, and told apart only if that fails.

use super::replay::{Outcome, Script, Setting, replay};
use crate::report::Channel;

const MAX_DEPTH: u64 = 1 << 24;

pub struct Search<'a> {
    pub script: &'a Script,
    pub channels: &'a mut [Channel],
    /// For each channel, the packets in its writer's pipeline.
    pub in_flight: Vec<u64>,
    /// Whether the run itself let those count against deadlock.
    pub is_elastic: bool,
    /// The traces end before the run did.
    pub is_partial: bool,
    /// In steps.
    pub budget: u64,
}

impl Search<'_> {
    /// Says whether the budget sufficed. If not, some channels keep figures that are safe but may be too high.
    pub fn run(mut self) -> bool {
        let inner: Vec<_> = (0..self.channels.len()).filter(|&index| !self.channels[index].external).collect();
        for &index in &inner {
            let channel = &mut self.channels[index];
            (channel.min_depth, channel.best_depth) = (Some(channel.depth), Some(channel.depth));
        }
        inner.is_empty() || self.search(&inner).is_some()
    }

    fn search(&mut self, inner: &[usize]) -> Option<()> {
        let original = self.timed(&[], &|_| 0)?;
        self.find_least(inner, &|_| 1, &|search, group, depths| {
            search.untimed(group, depths).map(|outcome| search.finishes(outcome, original))
        })?
        .into_iter()
        .for_each(|(index, depth)| self.channels[index].min_depth = Some(depth));
        let stalling: Vec<_> =
            inner.iter().copied().filter(|&index| self.channels[index].write_stall_cycles > 0).collect();
        self.deepen(&stalling, self.cycles(original))?;
        let ample: Vec<_> = inner.iter().copied().filter(|&index| self.channels[index].cycles_saved == 0).collect();
        let keeps_pace = |search: &mut Self, group: &[usize], depths: &dyn Fn(&Channel) -> u64| {
            let outcome = search.timed(group, depths)?;
            Some(search.finishes(outcome, original) && search.cycles(outcome) <= search.cycles(original))
        };
        let least = self.find_least(&ample, &|channel| channel.min_depth.unwrap_or(1), &keeps_pace)?;
        least.into_iter().for_each(|(index, depth)| self.channels[index].best_depth = Some(depth));
        Some(())
    }

    fn finishes(&self, outcome: Outcome, original: Outcome) -> bool {
        outcome.finished_launches == original.finished_launches && (!self.is_partial || outcome.reads == original.reads)
    }

    fn cycles(&self, outcome: Outcome) -> u64 {
        outcome.last_finish.max(if self.is_partial { outcome.last_read } else { 0 })
    }

    /// `choose` gets each channel, its packets in flight, and whether it is in the group.
    fn replay(&mut self, group: &[usize], choose: impl Fn(&Channel, u64, bool) -> Setting) -> Option<Outcome> {
        let setting = |(index, channel): (usize, &Channel)| {
            if channel.external {
                Setting::Open
            } else {
                choose(channel, self.in_flight[index], group.binary_search(&index).is_ok())
            }
        };
        replay(self.script, &Vec::from_iter(self.channels.iter().enumerate().map(setting)), &mut self.budget)
    }

    fn untimed(&mut self, group: &[usize], depths: &dyn Fn(&Channel) -> u64) -> Option<Outcome> {
        let is_elastic = self.is_elastic;
        self.replay(group, |channel, in_flight, is_tried| {
            Setting::Untimed(
                if is_tried { depths(channel) } else { channel.depth } + if is_elastic { in_flight } else { 0 },
            )
        })
    }

    fn timed(&mut self, group: &[usize], depths: &dyn Fn(&Channel) -> u64) -> Option<Outcome> {
        self.replay(group, |channel, in_flight, is_tried| {
            Setting::Timed(in_flight + if is_tried { depths(channel) } else { channel.depth })
        })
    }

    /// For each of a group, the least depth from its `floor` to the declared one that passes `test` on its own.
    fn find_least(
        &mut self,
        group: &[usize],
        floor: &dyn Fn(&Channel) -> u64,
        test: &Test<Self>,
    ) -> Option<Vec<(usize, u64)>> {
        let is_settled = group.iter().all(|&index| floor(&self.channels[index]) == self.channels[index].depth);
        if is_settled || test(self, group, floor)? {
            return Some(group.iter().map(|&index| (index, floor(&self.channels[index]))).collect());
        }
        if let [index] = *group {
            let range = (floor(&self.channels[index]), self.channels[index].depth);
            return Some(vec![(index, least_after(range, |depth| test(self, group, &|_| depth))?)]);
        }
        let (front, back) = group.split_at(group.len() / 2);
        Some([self.find_least(front, floor, test)?, self.find_least(back, floor, test)?].concat())
    }

    /// Finds the channels of a group that would shorten the run on their own, and how deep they must be for that.
    fn deepen(&mut self, group: &[usize], cycles: u64) -> Option<()> {
        if group.is_empty() {
            return Some(());
        }
        let outcome = self.replay(group, |channel, in_flight, is_tried| {
            (if is_tried { Setting::Unbounded } else { Setting::Timed })(channel.depth + in_flight)
        })?;
        let goal = self.cycles(outcome);
        match *group {
            _ if goal >= cycles => {}
            [index] => {
                let Channel { depth, elements, .. } = self.channels[index];
                let best = least_after((depth, elements.clamp(depth + 1, MAX_DEPTH.max(depth + 1))), |depth| {
                    let outcome = self.timed(group, &|_| depth)?;
                    Some(self.cycles(outcome) <= goal)
                })?;
                (self.channels[index].best_depth, self.channels[index].cycles_saved) = (Some(best), cycles - goal);
            }
            _ => return group.chunks(group.len().div_ceil(2)).try_for_each(|half| self.deepen(half, cycles)),
        }
        Some(())
    }
}

/// Tries a group of channels at the depths that a function gives.
type Test<'t, S> = dyn Fn(&mut S, &[usize], &dyn Fn(&Channel) -> u64) -> Option<bool> + 't;

/// The least number that passes, above one that fails and up to one that passes. Small ones are cheaper to try.
fn least_after((mut fails, mut passes): (u64, u64), mut test: impl FnMut(u64) -> Option<bool>) -> Option<u64> {
    while passes - fails > 1 {
        let middle = fails.midpoint(passes).min(2 * fails + 2);
        *(if test(middle)? { &mut passes } else { &mut fails }) = middle;
    }
    Some(passes)
}
