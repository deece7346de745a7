//! Removes instructions and block parameters that no effect depends on.

use std::collections::VecDeque;

use cranelift_entity::SecondaryMap;
use tandem_ir::{Block, Cfg, Function, Op, Terminator, Value};

use crate::analysis::incoming;
use crate::analysis::memory::{Objects, Place, places, synchronizes};
use crate::facts::Facts;

/// Keeps the search for overwritten stores linear.
const MAX_TRACKED_STORES: usize = 16;

pub fn remove_dead_code(func: &mut Function, cfg: &Cfg) {
    let mut live = SecondaryMap::<Value, bool>::with_capacity(func.values.len());
    let mut owners = SecondaryMap::<Value, (Block, u32)>::with_default((Function::ENTRY, 0));
    let mut pending = func.params().to_vec();
    for &block in &cfg.order {
        (func[block].params.iter().zip(0..)).for_each(|(&param, index)| owners[param] = (block, index));
        pending.extend(func[block].insts.iter().filter(|&&inst| func[inst].op.has_effect()));
        match &func[block].term {
            Terminator::Branch(condition, _) => pending.push(*condition),
            Terminator::Return(results) => pending.extend(results),
            Terminator::Jump(_) | Terminator::Stop => {}
        }
    }
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut live[value], true) {
            match (func[value].op, owners[value]) {
                (Op::Param, (block, index)) => pending.extend(incoming(func, cfg, block, index as usize)),
                _ => pending.extend(&func[value].args),
            }
        }
    }
    for &block in &cfg.order {
        func[block].insts.retain(|&inst| live[inst]);
        retain_params(func, cfg, block, |param| live[param]);
    }
}

/// Drops parameters of a block, together with their arguments.
pub fn retain_params(func: &mut Function, cfg: &Cfg, block: Block, keep: impl Fn(Value) -> bool) {
    if func[block].params.iter().all(|&param| keep(param)) {
        return;
    }
    let params = std::mem::take(&mut func[block].params);
    for &from in cfg.predecessors(block) {
        // A branch with both edges to the block is listed twice; the length tells whether it has been seen.
        for edge in
            func[from].term.edges_mut().iter_mut().filter(|edge| edge.to == block && edge.args.len() == params.len())
        {
            let mut params = params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| keep(param)));
        }
    }
    func[block].params = params.into_iter().filter(|&param| keep(param)).collect();
}

/// Removes stores and copies that a later one in the same block overwrites before anything could read them.
pub fn remove_overwritten_stores(func: &mut Function, facts: &Facts) {
    let cfg = Cfg::new(func);
    let objects = Objects::new(func, &cfg);
    for &block in &cfg.order {
        let (mut insts, mut later) = (std::mem::take(&mut func[block].insts), VecDeque::<Place>::new());
        insts.reverse();
        insts.retain(|&inst| {
            let (node, places) = (&func[inst], places(func, &func[inst]));
            match (node.op, &node.args[..], places.first().filter(|place| place.bytes.is_some())) {
                (op, ..) if synchronizes(op) => later.clear(),
                (Op::Store(_), [_, _], Some(&written)) | (Op::Copy(..), _, Some(&written)) => {
                    if later.iter().any(|store| store.address == written.address && store.bytes >= written.bytes) {
                        return false;
                    }
                    later.truncate(MAX_TRACKED_STORES);
                    later.push_front(written);
                }
                _ => {}
            }
            for place in places.iter().filter(|place| !place.is_written) {
                later.retain(|store| !objects.may_overlap(func, facts, *store, *place));
            }
            true
        });
        insts.reverse();
        func[block].insts = insts;
    }
}
