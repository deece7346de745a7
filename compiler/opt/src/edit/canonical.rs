//! The form in which passes expect loops.

use rustc_hash::FxHashMap;
use tandem_ir::{Block, Builder, Cfg, Edge, Function, Terminator, Value, Var};

use super::{interpose, variables};
use crate::analysis::loops::Loops;
use crate::analysis::{homes, uses};

/// Gives each loop one preheader, which only jumps to it, and one back edge. Each exit gets a block of its own.
pub fn canonicalize_loops(func: &mut Function) -> (Cfg, Loops) {
    loop {
        let cfg = Cfg::new(func);
        let loops = Loops::new(&cfg);
        if !separate_exits(func, &cfg, &loops) && !unify_entries(func, &cfg, &loops) {
            return (cfg, loops);
        }
    }
}

fn separate_exits(func: &mut Function, cfg: &Cfg, loops: &Loops) -> bool {
    let blocks = func.blocks.len();
    for &from in &cfg.order {
        let Some(id) = loops.innermost(from) else { continue };
        for index in 0..func[from].term.edges().len() {
            let to = func[from].term.edges()[index].to;
            if cfg.predecessors(to).len() > 1 && !loops.contains(id, to) {
                split_edge(func, from, index);
            }
        }
    }
    func.blocks.len() > blocks
}

fn split_edge(func: &mut Function, from: Block, index: usize) {
    let between = func.add_block();
    let edge = std::mem::replace(&mut func[from].term.edges_mut()[index], Edge::from(between));
    (func[between].cold, func[between].term) = (func[edge.to].cold, Terminator::Jump(edge));
}

/// A constant start that all entries agree on stays one.
fn join_entries(func: &mut Function, entries: &[Block], header: Block) {
    let preheader = interpose(func, entries, header);
    let edges = entries.iter().flat_map(|&from| func[from].term.edges()).filter(|edge| edge.to == preheader);
    let edges: Vec<_> = edges.cloned().collect();
    for (index, &start) in edges[0].args.iter().enumerate() {
        if func[start].op.is_floating() && edges.iter().all(|edge| edge.args[index] == start) {
            func[preheader].term.edges_mut()[0].args[index] = start;
        }
    }
}

fn unify_entries(func: &mut Function, cfg: &Cfg, loops: &Loops) -> bool {
    let blocks = func.blocks.len();
    for (id, body) in loops.all.iter() {
        let entries: Vec<_> =
            cfg.predecessors(body.header).iter().copied().filter(|&from| !loops.contains(id, from)).collect();
        match entries[..] {
            [only] if matches!(func[only].term, Terminator::Jump(_)) => {}
            // The arguments move to the preheader, where constant starts can be seen.
            [only] => split_edge(func, only, usize::from(func[only].term.edges()[0].to != body.header)),
            _ => join_entries(func, &entries, body.header),
        }
        if body.latches.len() > 1 {
            interpose(func, &body.latches, body.header);
        }
    }
    func.blocks.len() > blocks
}

/// Canonicalizes loops, and makes each value that leaves one do so as a parameter of an exit block.
pub fn close_loops(func: &mut Function) -> (Cfg, Loops) {
    let (cfg, loops) = canonicalize_loops(func);
    // A value that leaves an inner loop may then have to leave an outer one.
    while !loops.all.is_empty() && close_innermost(func, &cfg, &loops) {
        variables::resolve(func);
    }
    (cfg, loops)
}

fn close_innermost(func: &mut Function, cfg: &Cfg, loops: &Loops) -> bool {
    let homes = homes(func, cfg);
    let leaves = |block: Block, value: Value| loops.innermost(homes[value]).filter(|&id| !loops.contains(id, block));
    let leaving: Vec<_> = (cfg.order.iter())
        .flat_map(|&block| uses(func, block).filter_map(move |value| Some((value, leaves(block, value)?))))
        .collect();
    let mut vars = FxHashMap::<Value, Var>::default();
    for &(value, _) in &leaving {
        vars.entry(value).or_insert_with(|| func.vars.push(func.ty(value)));
    }
    variables::read_from_variables(func, &cfg.order, |block, value| leaves(block, value).map(|_| vars[&value]));
    for (value, id) in leaving {
        let Some(var) = vars.remove(&value) else { continue };
        let exits: Vec<_> = loops.exits(func, id).filter(|&(from, _)| cfg.dominates(homes[value], from)).collect();
        for (from, exit) in exits {
            let param = func.add_param(exit, func.ty(value));
            func[from]
                .term
                .edges_mut()
                .iter_mut()
                .filter(|edge| edge.to == exit)
                .for_each(|edge| edge.args.push(value));
            Builder::new(func, exit).set(var, param);
            func[exit].insts.rotate_right(1);
        }
    }
    !func.vars.is_empty()
}
