//! Moves pure instructions down to the branch that needs them, so that other paths neither compute nor hold them.

use cranelift_entity::SecondaryMap;
use tandem_ir::{Block, Cfg, Function, Value};

use crate::analysis::loops::Loops;

pub fn sink_to_uses(func: &mut Function) {
    let cfg = Cfg::new(func);
    // A cycle that is no loop could not be told from straight code.
    if !cfg.is_reducible() {
        return;
    }
    let loops = Loops::new(&cfg);
    let mut needed_in = SecondaryMap::<Value, Option<Block>>::with_capacity(func.values.len());
    // Last instruction first.
    let mut arrivals = SecondaryMap::<Block, Vec<Value>>::new();
    let note_use = |needed_in: &mut SecondaryMap<_, Option<_>>, value: Value, block: Block| {
        needed_in[value] = Some(needed_in[value].map_or(block, |other| cfg.common_dominator(other, block)));
    };
    for &block in cfg.order.iter().rev() {
        func[block].term.uses().for_each(|value| note_use(&mut needed_in, value, block));
        let mut staying = Vec::with_capacity(func[block].insts.len());
        for inst in std::mem::take(&mut func[block].insts).into_iter().rev() {
            let lowest = needed_in[inst].filter(|_| func[inst].op.is_pure()).unwrap_or(block);
            let runs_no_oftener = |&to: &Block| loops.innermost(to).is_none_or(|id| loops.contains(id, block));
            let above = std::iter::successors(Some(lowest), |&below| cfg.immediate_dominator(below));
            let home = above.take_while(|&to| to != block).find(runs_no_oftener).unwrap_or(block);
            func[inst].args.iter().for_each(|&arg| note_use(&mut needed_in, arg, home));
            if home == block { staying.push(inst) } else { arrivals[home].push(inst) }
        }
        staying.reverse();
        func[block].insts = staying;
    }
    for (block, arrived) in arrivals.iter_mut().filter(|(_, arrived)| !arrived.is_empty()) {
        func[block].insts.splice(0..0, arrived.drain(..).rev());
    }
}
