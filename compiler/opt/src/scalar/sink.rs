//! Moves instructions down to where they are needed.

use cranelift_entity::SecondaryMap;
use tandem_ir::{Block, Cfg, Function, Op, Value};

use crate::analysis::loops::Loops;

/// Moves pure instructions into the branch that needs them, so that other paths neither compute nor hold them.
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
            // Past a join, a vector's operands would be held for longer and nothing would be spared.
            let spares_work = |&to: &Block| !func.ty(inst).is_vector() || cfg.predecessors(to).len() == 1;
            let home = above.take_while(|&to| to != block).filter(spares_work).find(runs_no_oftener).unwrap_or(block);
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

/// Within each block, makes a vector that is loaded, broadcast or widened wait for its first user, to hold no register
/// until then.
pub fn delay_loads(func: &mut Function) {
    let mut waits = SecondaryMap::<Value, bool>::with_capacity(func.values.len());
    for block in func.reverse_postorder() {
        let (mut placed, mut delayed) = (Vec::with_capacity(func[block].insts.len()), Vec::new());
        for inst in std::mem::take(&mut func[block].insts) {
            let node = &func[inst];
            waits[inst] = node.ty.is_vector()
                && match node.op {
                    Op::Load(mem) => !mem.volatile && node.args.len() == 1,
                    Op::Cast(_) => waits[node.args[0]] || func.ty(node.args[0]).bits() < node.ty.bits(),
                    op => op == Op::Splat,
                };
            if waits[inst] {
                delayed.push(inst);
                continue;
            }
            let due = if node.op.has_effect() { std::mem::take(&mut delayed) } else { Vec::new() };
            node.args.iter().chain(&due).for_each(|&value| place(func, value, &mut waits, &mut placed));
            placed.push(inst);
        }
        delayed.into_iter().for_each(|value| place(func, value, &mut waits, &mut placed));
        func[block].insts = placed;
    }
}

fn place(func: &Function, value: Value, waits: &mut SecondaryMap<Value, bool>, placed: &mut Vec<Value>) {
    if std::mem::take(&mut waits[value]) {
        place(func, func[value].args[0], waits, placed);
        placed.push(value);
    }
}
