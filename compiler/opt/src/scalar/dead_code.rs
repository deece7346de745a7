//! Removes instructions and block parameters that no effect depends on.

use cranelift_entity::SecondaryMap;
use tandem_ir::{Block, Cfg, Function, Op, Terminator, Value};

use crate::analysis::incoming;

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
