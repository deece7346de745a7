//! Which accesses of an iteration must wait for which.
//!
//! [`objects`] says where each variable lives in hardware, and an [`access`] where it may meet another. Values are
//! followed through [`registers`] exactly. Memories also limit a loop by their [`ports`] and their [`traffic`].

mod access;
mod objects;
mod ports;
mod registers;
mod traffic;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tandem_ir::{Hint, HintArg};
use tandem_opt::analysis::memory::Object;

pub use self::access::Access;
pub use self::objects::Home;
pub use self::ports::Demand;
use super::graph::{Delay, Edge, Reason};
use super::hints::number_of;
use super::region::Region;
use super::scope::Motion;
use crate::board::Operator;

/// The word of global memory, which a scattered access pays for in full.
const BURST_BYTES: u64 = 64;
/// Accesses at unknown indices are in different rows if this many elements lie between them.
const LEAST_ROW: i64 = 16;
/// Further accesses to one object, which are copies of these, add no new dependence.
const MAX_COMPARED: usize = 384;

impl Region<'_> {
    /// The indices of the accesses, by object.
    fn by_object(&self) -> Vec<Vec<usize>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (index, access) in self.accesses.iter().enumerate() {
            let key = match access.object {
                Object::Slot(slot) if access.is_member => (4, slot.as_u32()),
                Object::Slot(slot) => (0, slot.as_u32()),
                Object::Global(global) => (1, global.as_u32()),
                Object::Param(param) => (2, param as u32),
                Object::Unknown => (3, u32::from(access.home == Home::Global)),
            };
            groups.entry(key).or_default().push(index);
        }
        groups.into_values().collect()
    }

    pub(super) fn add_memory_dependences(&mut self) {
        self.coalesce();
        self.find_members();
        let (written, groups) = (self.scope.written, self.by_object());
        for group in &groups {
            let first = &self.accesses[group[0]];
            if first.is_member
                || first.home == Home::Registers && matches!(first.object, Object::Slot(slot) if !written.indexed[slot])
            {
                self.follow_registers(group);
                continue;
            }
            let related = groups.iter().filter(|other| first.may_alias(&self.accesses[other[0]], written));
            let related: Vec<_> = related.flat_map(|other| other.iter().take(MAX_COMPARED).copied()).collect();
            let is_fresh = self.scope.is_fresh(first.object);
            self.choose_units(group, &related);
            for &read in group.iter().take(MAX_COMPARED) {
                for &write in &related {
                    if !self.accesses[read].is_write && self.accesses[write].is_write {
                        self.order(write, read, is_fresh);
                        self.order(read, write, is_fresh);
                    }
                }
            }
        }
    }

    /// A location that stays put is kept in a register, and a global array that is only read in order is prefetched.
    fn choose_units(&mut self, group: &[usize], related: &[usize]) {
        let first = &self.accesses[group[0]].address;
        let is_plain = |access: &Access| !access.is_volatile && !access.is_in_child;
        let related = || related.iter().map(|&index| &self.accesses[index]);
        let stays = self.scope.id.is_some()
            && first.motion == Motion::Stride(0)
            && related().all(|access| is_plain(access) && access.address.terms == first.terms);
        let is_read_only = related().all(|access| !access.is_write);
        for &index in group {
            let access = &self.accesses[index];
            let is_in_order =
                matches!(access.address.motion, Motion::Stride(stride) if (0..=access.span).contains(&stride));
            if stays && access.is_simple {
                self.graph.nodes[access.node].delay = Delay::default();
                self.accesses[index].home = Home::Registers;
            } else if access.home == Home::Global && is_plain(access) && is_read_only && is_in_order {
                self.graph.nodes[access.node].delay = Delay::of(self.board, Operator::GlobalPrefetch);
            }
        }
    }

    /// Accesses that differ only by constants become one wide access.
    fn coalesce(&mut self) {
        let key = |access: &Access| (access.is_write, access.address.terms.clone());
        let mut spans = FxHashMap::<_, i64>::default();
        self.accesses.iter().for_each(|access| *spans.entry(key(access)).or_default() += access.bytes);
        self.accesses.iter_mut().for_each(|access| access.span = spans[&key(access)]);
    }

    fn order(&mut self, earlier: usize, later: usize, is_fresh: bool) {
        let (a, b) = (&self.accesses[earlier], &self.accesses[later]);
        let (at_once, distance) = a.meets(b, self.scope);
        let distance = distance.filter(|_| !is_fresh).and_then(|distance| self.promised(a, b, distance));
        if !at_once && distance.is_none() {
            return;
        }
        let [first, second] = [a, b].map(|access| self.scope.written.name_of(access.object).to_owned());
        let reason = match a.home {
            Home::Global if a.object == b.object => Reason::Global(first),
            Home::Global => Reason::Alias(first, second),
            Home::OnChip => Reason::OnChip(first),
            Home::Registers => Reason::Value,
        };
        // A store to global memory must be acknowledged. One on chip may share the cycle of an earlier load.
        let delay = match (a.home, a.is_write) {
            _ if a.is_in_child => None,
            (Home::Global, true) => Some(
                Delay::of(self.board, Operator::GlobalStoreAcknowledged)
                    .then(Delay { stages: 1.0, ..Delay::default() }),
            ),
            (Home::OnChip | Home::Registers, false) => Some(Delay::default()),
            _ => None,
        };
        for distance in (at_once && a.node < b.node).then_some(0).into_iter().chain(distance) {
            self.graph.edges.push(Edge { from: a.node, to: b.node, delay, distance, reason: reason.clone() });
        }
    }

    /// The distance that is left of a dependence once `ivdep` is believed.
    fn promised(&self, a: &Access, b: &Access, distance: u64) -> Option<u64> {
        let is_named = |text: &str, access: &Access| {
            let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
            words.any(|word| word == self.scope.written.name_of(access.object))
        };
        let applies = |hint: &&Hint| match hint.args.first() {
            Some(HintArg::Text(name)) if self.accesses.iter().any(|access| is_named(name, access)) => {
                is_named(name, a) || is_named(name, b)
            }
            _ => true,
        };
        let mut promises =
            self.scope.hints().iter().filter(|hint| hint.name == "ivdep" && a.home != Home::Registers).filter(applies);
        promises.try_fold(distance, |distance, hint| {
            number_of(hint).filter(|&length| length > 0).map(|length| length.max(distance))
        })
    }
}
