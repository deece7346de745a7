//! How many cycles an iteration needs the ports of its on-chip memories.

use rustc_hash::FxHashMap;

use super::{Access, Home, MAX_COMPARED};
use crate::pipeline::hints::{has_hint, hint_number};
use crate::pipeline::region::Region;
use crate::pipeline::scope::Motion;

/// A bank's rivals are looked for from this many accesses.
const MAX_TRIED: usize = 16;

/// Accesses that compete, and the cycles that they need.
pub struct Demand<'a> {
    pub cycles: u64,
    pub accesses: Vec<&'a Access>,
}

impl Demand<'_> {
    fn shared_among(self, ports: u64) -> Self {
        Self { cycles: self.cycles.div_ceil(ports.max(1)), ..self }
    }
}

impl Region<'_> {
    /// Of the memory that is shortest of ports.
    pub fn busiest_memory(&self) -> Option<Demand<'_>> {
        self.by_object().iter().filter_map(|group| self.demand(group)).max_by_key(|demand| demand.cycles)
    }

    fn demand(&self, group: &[usize]) -> Option<Demand<'_>> {
        let all = group.iter().map(|&index| &self.accesses[index]).take(MAX_COMPARED);
        let own: Vec<_> = all.filter(|access| access.home == Home::OnChip && !access.is_in_child).collect();
        let hints = self.scope.written.hints_of(own.first()?.object);
        let pumped = [("singlepump", 1), ("doublepump", 3)].into_iter().find(|(name, _)| has_hint(hints, name));
        let write_ports: u64 = pumped.map_or(self.board.write_ports.into(), |(_, ports)| ports);
        let writes = self.rivals(&own, true);
        // Further reads get copies of the memory, unless the source limits those.
        let reads = hint_number(hints, "max_replicates").map(|copies| {
            let ports_left = (write_ports + 1).saturating_sub(writes.cycles).max(1);
            self.rivals(&own, false).shared_among(copies.saturating_mul(ports_left))
        });
        reads.into_iter().chain([writes.shared_among(write_ports)]).max_by_key(|demand| demand.cycles)
    }

    /// The most reads or writes that may need the same bank in one iteration, if it had one port. Those that differ
    /// only by constants share a wide port.
    fn rivals<'s>(&self, all: &[&'s Access], is_write: bool) -> Demand<'s> {
        let all = || all.iter().copied().filter(|access| access.is_write == is_write);
        let rivals_of = |access: &Access| {
            let mut rivals: Vec<_> = all().filter(|other| !access.is_apart_from(other, self.scope)).collect();
            rivals.sort_by_key(|rival| &rival.address.terms);
            rivals.dedup_by_key(|rival| &rival.address.terms);
            rivals
        };
        let accesses = all().take(MAX_TRIED).map(rivals_of).max_by_key(Vec::len).unwrap_or_default();
        let mut weights = FxHashMap::default();
        for rival in &accesses {
            let copies = if rival.address.motion == Motion::Irregular { self.scope.unroll() } else { 1 };
            *weights.entry(rival.block).or_default() += copies;
        }
        Demand { cycles: self.most_on_one_path(&weights), accesses }
    }
}
