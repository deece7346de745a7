//! Whether the passes of a loop may run side by side.

use tandem_ir::{Block, Cfg, Function};

use crate::analysis::memory::{Objects, Place, places, split_offset};
use crate::facts::Facts;
use crate::simt::divergence::{Divergence, Form};

/// Each store is compared with every access.
const MAX_PAIRS: usize = 20_000;

/// In vector code, an instruction runs for all lanes before the next one runs for any. That is right if no lane touches
/// what a later lane touches in an earlier instruction, with a store among the two. `func` has no loops.
pub fn lanes_are_independent(func: &Function, facts: &Facts, cfg: &Cfg, divergence: &Divergence, lanes: u16) -> bool {
    let objects = Objects::new(func, cfg);
    let in_block = |&block: &Block| {
        func[block].insts.iter().flat_map(|&inst| places(func, &func[inst])).map(move |place| (block, place))
    };
    let accesses: Vec<_> = cfg.order.iter().flat_map(in_block).enumerate().collect();
    let stores: Vec<_> = accesses.iter().filter(|(_, (_, place))| place.is_written).collect();
    let anywhere = |place: Place| Place { bytes: None, ..place };
    let is_safe = |&(at, (block, store)): &(usize, (_, Place)),
                   &(other_at, (other_block, other)): &(usize, (_, Place))| {
        if !objects.may_overlap(func, facts, anywhere(store), anywhere(other)) {
            return true;
        }
        let ((base, start), (other_base, other_start)) =
            (split_offset(func, store.address), split_offset(func, other.address));
        let (Form::Linear(stride), Some(bytes), Some(other_bytes)) =
            (divergence.shape(base).form, store.bytes, other.bytes)
        else {
            return false;
        };
        let store_is_first = at < other_at && cfg.dominates(block, other_block);
        let store_is_last = other_at < at && cfg.dominates(other_block, block);
        let keeps_order = |ahead: i64| ahead == 0 || if ahead > 0 { store_is_first } else { store_is_last };
        base == other_base
            && (1 - i64::from(lanes)..lanes.into()).filter(|&ahead| !keeps_order(ahead)).all(|ahead| {
                let distance = i128::from(other_start) - i128::from(start) + i128::from(ahead) * i128::from(stride);
                distance >= bytes.into() || -distance >= other_bytes.into()
            })
    };
    stores.len() * accesses.len() <= MAX_PAIRS
        && stores.iter().all(|store| accesses.iter().all(|other| is_safe(store, other)))
}
