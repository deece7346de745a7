//! Whether the passes of a loop may run side by side.

use tandem_ir::{Block, Cfg, Function};

use crate::analysis::memory::{Objects, Place, places, split_offset};
use crate::facts::Facts;
use crate::simt::divergence::{Divergence, Form};
use crate::simt::levels::Levels;

/// Each store is compared with every access.
const MAX_PAIRS: usize = 20_000;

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
    pub fn lanes_are_independent(&self, levels: &Levels, divergence: &Divergence, lanes: u16) -> bool {
        self.conflicts().all(|(store, other)| {
            let [(base, start), (other_base, other_start)] =
                [store, other].map(|access| split_offset(self.func, access.place.address));
            let (Form::Linear(stride), Some(bytes), Some(other_bytes)) =
                (divergence.shape(base).form, store.place.bytes, other.place.bytes)
            else {
                return false;
            };
            let precedes = |a: Access, b: Access| a.number < b.number && levels.cfg.dominates(a.block, b.block);
            let (store_is_first, store_is_last) = (precedes(store, other), precedes(other, store));
            let keeps_order = |ahead: i64| ahead == 0 || if ahead > 0 { store_is_first } else { store_is_last };
            base == other_base
                && [store, other].iter().all(|access| levels.loops.depth(access.block) == 0)
                && (1 - i64::from(lanes)..lanes.into()).filter(|&ahead| !keeps_order(ahead)).all(|ahead| {
                    let distance = i128::from(other_start) - i128::from(start) + i128::from(ahead) * i128::from(stride);
                    distance >= bytes.into() || -distance >= other_bytes.into()
                })
        })
    }
}
