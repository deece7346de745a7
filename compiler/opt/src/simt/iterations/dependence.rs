//! Whether the passes of a loop may run side by side.

use std::ops::Range;

use tandem_ir::{Block, Cfg, Function, Value};

use crate::analysis::memory::{Objects, Place, places, split_offset};
use crate::facts::{Facts, SMALL_OBJECT};
use crate::simt::divergence::{Divergence, Form, has_vector_form};
use crate::simt::levels::Levels;

/// Each store is compared with every access.
const MAX_PAIRS: usize = 20_000;

/// The most distances that are tested for each tile, and the longest chain of operations behind an address there.
const MAX_GAPS: usize = 16;
const MAX_DEPTH: u32 = 10;

/// What a pass reads and writes, in order.
pub struct Accesses<'a> {
    func: &'a Function,
    facts: &'a Facts<'a>,
    objects: Objects,
    all: Vec<Access>,
}

#[derive(Clone, Copy)]
struct Access {
    number: usize,
    block: Block,
    place: Place,
}

impl<'a> Accesses<'a> {
    /// `None` if there are too many.
    pub fn new(func: &'a Function, facts: &'a Facts, cfg: &Cfg) -> Option<Self> {
        let in_block = |&block: &Block| {
            func[block].insts.iter().flat_map(|&inst| places(func, &func[inst])).map(move |place| (block, place))
        };
        let all = cfg.order.iter().flat_map(in_block).enumerate();
        let all = all.map(|(number, (block, place))| Access { number, block, place }).collect();
        let accesses = Self { func, facts, objects: Objects::new(func, cfg), all };
        (accesses.stores().count() * accesses.all.len() <= MAX_PAIRS).then_some(accesses)
    }

    fn stores(&self) -> impl Iterator<Item = Access> {
        self.all.iter().copied().filter(|access| access.place.is_written)
    }

    /// Each store with each access that may be to the same object.
    fn conflicts(&self) -> impl Iterator<Item = (Access, Access)> {
        let anywhere = |access: Access| Place { bytes: None, ..access.place };
        let pairs = self.stores().flat_map(|store| self.all.iter().map(move |&other| (store, other)));
        pairs.filter(move |&(a, b)| self.objects.may_overlap(self.func, self.facts, anywhere(a), anywhere(b)))
    }

    /// Whether running a pass a second time changes nothing.
    pub fn may_repeat(&self) -> bool {
        self.conflicts().all(|(_, other)| other.place.is_written)
    }

    /// In vector code, an instruction runs for all lanes before the next one runs for any. That is right if no lane
    /// touches what a later lane touches in an earlier instruction, with a store among the two.
    /// Gives what remains to be tested for each tile.
    pub fn gaps(&self, levels: &Levels, divergence: &Divergence, lanes: u16) -> Option<Vec<Gap>> {
        let mut gaps = Vec::<Gap>::new();
        for (store, other) in self.conflicts() {
            let [Some(own), Some(others)] = [store, other].map(|access| self.walk(access, levels, divergence)) else {
                return None;
            };
            if own.base == others.base {
                let precedes = |a: Access, b: Access| a.number < b.number && levels.cfg.dominates(a.block, b.block);
                let (store_is_first, store_is_last) = (precedes(store, other), precedes(other, store));
                let keeps_order = |ahead: i64| ahead == 0 || if ahead > 0 { store_is_first } else { store_is_last };
                let meets = |ahead: i64| {
                    let shift = ahead * own.stride;
                    others.bytes.start + shift < own.bytes.end && own.bytes.start < others.bytes.end + shift
                };
                if (1 - i64::from(lanes)..lanes.into()).any(|ahead| !keeps_order(ahead) && meets(ahead)) {
                    return None;
                }
                continue;
            }
            let mut walks = [own, others];
            walks.sort_by_key(|walk| walk.base);
            let (bases, [from, to]) = (walks.each_ref().map(|walk| walk.base), walks.map(|walk| walk.of_tile(lanes)));
            let near = from.start - to.end + 1..from.end - to.start;
            let (count, known) = (gaps.len(), gaps.iter_mut().find(|gap| gap.bases == bases));
            match known {
                Some(gap) => gap.near = gap.near.start.min(near.start)..gap.near.end.max(near.end),
                None if count < MAX_GAPS && bases.iter().all(|&base| self.is_known_ahead(base, MAX_DEPTH)) => {
                    gaps.push(Gap { bases, near });
                }
                None => return None,
            }
        }
        Some(gaps)
    }

    fn walk(&self, access: Access, levels: &Levels, divergence: &Divergence) -> Option<Walk> {
        let ((base, start), bytes) = (split_offset(self.func, access.place.address), access.place.bytes?);
        let Form::Linear(stride) = divergence.shape(base).form else { return None };
        let is_small = [start.unsigned_abs(), stride.unsigned_abs(), bytes].iter().all(|&size| size < SMALL_OBJECT);
        (is_small && levels.loops.depth(access.block) == 0).then(|| Walk {
            base,
            stride,
            bytes: start..start + bytes as i64,
        })
    }

    /// Whether a value can be computed before its pass.
    fn is_known_ahead(&self, value: Value, depth: u32) -> bool {
        let node = &self.func[value];
        self.func.params().contains(&value)
            || has_vector_form(node.op) && depth > 0 && node.args.iter().all(|&arg| self.is_known_ahead(arg, depth - 1))
    }
}

/// An access whose lanes are evenly spaced.
struct Walk {
    base: Value,
    stride: i64,
    /// Those of the first lane, counted from the base.
    bytes: Range<i64>,
}

impl Walk {
    fn of_tile(self, lanes: u16) -> Range<i64> {
        let last = self.stride * (i64::from(lanes) - 1);
        self.bytes.start + last.min(0)..self.bytes.end + last.max(0)
    }
}

/// Two addresses of a tile's first lane, and the distances from the one to the other at which their accesses meet.
pub struct Gap {
    pub bases: [Value; 2],
    pub near: Range<i64>,
}
