//! Follows values through arrays of registers, and through the plain members of structures.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashSet;
use tandem_ir::{Op, Slot};
use tandem_opt::analysis::memory::Object;

use super::{Access, Home, LEAST_ROW};
use crate::pipeline::graph::{Delay, Reason};
use crate::pipeline::region::Region;

/// No recurrence through a longer shift register can matter.
const MAX_DISTANCE: u64 = 2048;

impl Region<'_> {
    /// A structure may hold both arrays and plain values, of which hardware makes registers.
    pub(super) fn find_members(&mut self) {
        for group in self.by_object() {
            for index in self.members_among(&group) {
                let node = self.accesses[index].node;
                (self.accesses[index].is_member, self.accesses[index].home) = (true, Home::Registers);
                // A copy has another side.
                let sides = self.accesses[index.saturating_sub(1)..].iter().take(3).filter(|side| side.node == node);
                self.graph.nodes[node].delay =
                    sides.fold(Delay::default(), |sum, side| sum.then(side.delay(self.board)));
            }
        }
    }

    /// The IR has no types, so a constant place is taken for a member if the loop both loads and stores it, or if no
    /// array reaches it.
    fn members_among(&self, group: &[usize]) -> Vec<usize> {
        let first = &self.accesses[group[0]];
        let (Object::Slot(slot), Home::OnChip) = (first.object, first.home) else { return Vec::new() };
        let is_constant = |access: &Access| access.address.terms.len() == 1 && self.starts_at(access, slot);
        let all = || group.iter().map(|&index| (index, &self.accesses[index]));
        let candidates = || all().filter(|(_, access)| is_constant(access) && !access.is_in_child);
        let places = |is_write| -> BTreeSet<_> {
            let alike = candidates().filter(|(_, access)| access.is_simple && access.is_write == is_write);
            alike.map(|(_, access)| access.address.constant).collect()
        };
        let updated = &places(true) & &places(false);
        let indexed = all().filter(|(_, access)| !is_constant(access));
        let arrays: FxHashSet<_> = indexed.map(|(_, access)| self.reach(access, slot, &updated)).collect();
        let is_member = |access: &Access| {
            let place = access.address.constant;
            let misses = |array: &Range<i64>| place + access.bytes <= array.start || place >= array.end;
            access.is_simple && updated.contains(&place) || !arrays.is_empty() && arrays.iter().all(misses)
        };
        candidates().filter(|(_, access)| is_member(access)).map(|(index, _)| index).collect()
    }

    fn starts_at(&self, access: &Access, slot: Slot) -> bool {
        access.address.terms.iter().any(|term| self.scope.func()[term.value].op == Op::Slot(slot))
    }

    /// The bytes that an indexed access is taken to reach: from where its index is added, up to the first of the
    /// `members` that is not close.
    fn reach(&self, access: &Access, slot: Slot, members: &BTreeSet<i64>) -> Range<i64> {
        let address = &access.address;
        if !self.starts_at(access, slot) || !address.rises() {
            return i64::MIN..i64::MAX;
        }
        let stride = address.terms.iter().map(|term| term.factor).max().unwrap_or(1);
        address.constant..members.range(address.constant + LEAST_ROW * stride..).next().copied().unwrap_or(i64::MAX)
    }

    /// Joins each read of an array of registers to the writes that it may see.
    pub(super) fn follow_registers(&mut self, group: &[usize]) {
        let (writes, reads): (Vec<usize>, Vec<usize>) = group.iter().partition(|&&index| self.accesses[index].is_write);
        let most = if self.scope.is_fresh(self.accesses[group[0]].object) { 0 } else { MAX_DISTANCE };
        for read in reads {
            if writes.binary_search(&(read + 1)).is_ok() && self.shift(read + 1).is_some() {
                continue;
            }
            for (write, distance) in self.writes_seen(&self.accesses[read], &writes, most) {
                self.graph.connect(write, self.accesses[read].node, distance, Reason::Value);
            }
        }
    }

    /// If a write is that of a copy within its array, how far after its target the source lies.
    fn shift(&self, write: usize) -> Option<i64> {
        let (to, from) = (&self.accesses[write], &self.accesses[write.checked_sub(1)?]);
        let is_shift = from.inst == to.inst && from.object == to.object && from.home == to.home && !to.is_in_child;
        is_shift.then_some(from.address.constant - to.address.constant)
    }

    /// Goes back through `writes`, and through shifts, for up to `most` iterations. Gives nodes with their distances.
    fn writes_seen(&self, read: &Access, writes: &[usize], most: u64) -> Vec<(usize, u64)> {
        let before = writes.partition_point(|&write| self.accesses[write].node < read.node);
        let (mut seen, mut place, mut last_shift) = (Vec::new(), read.address.constant, 0);
        for distance in 0..=most {
            if distance > last_shift + 1 {
                break;
            }
            for &index in writes[..if distance == 0 { before } else { writes.len() }].iter().rev() {
                let write = &self.accesses[index];
                let offset = place - write.address.constant;
                if !write.overlaps(read, offset) {
                    continue;
                }
                if let Some(by) = self.shift(index) {
                    (place, last_shift) = (place + by, distance);
                    continue;
                }
                seen.push((write.node, distance));
                if !write.is_conditional && offset >= 0 && offset + read.bytes <= write.bytes {
                    return seen;
                }
            }
        }
        seen
    }
}
