//! Turns branches that only choose between values into selects, where the condition may be uninitialised.
//!
//! In hardware such a branch is a multiplexer, and designs write `if (tag[i] == wanted && is_valid[i])` with tags that
//! were never set. As selects, both outcomes are at hand, and the unset condition counts only where they differ.

use std::collections::BTreeMap;

use tandem_ir::{BinaryOp, Block, Builder, Cfg, Condition, Edge, Function, Module, Op, Terminator, Type, Value};
use tandem_opt::{sibling, split_offset};

use super::mark::unset_name;
use super::taint::Taint;
use crate::report::cold_block;

/// Both sides always run afterwards, so they are kept to this many instructions.
const MAX_SIZE: usize = 400;

pub fn select_instead(module: &Module, func: &mut Function, taint: &Taint) {
    let cfg = Cfg::new(func);
    // Outer branches come first, and take the inner ones with them.
    for &head in &cfg.order {
        if let Terminator::Branch(condition, _) = func[head].term
            && taint.reaches(condition)
            && let Some(region) = Region::after(module, func, &cfg, head)
        {
            region.straighten(func, head, taint);
        }
    }
    func.resolve_aliases();
}

/// The blocks between a branch and the place where all its ways meet, in reverse postorder.
struct Region {
    blocks: Vec<Block>,
    join: Block,
}

/// An edge, and whether control takes it.
type Arrival = (Value, Edge);

impl Region {
    /// `None` if the ways hold a loop, another way in, or something that must not run needlessly.
    fn after(module: &Module, func: &Function, cfg: &Cfg, head: Block) -> Option<Self> {
        let (mut blocks, mut size, mut ahead, mut last) = (Vec::new(), 0, BTreeMap::new(), head);
        loop {
            for next in func[last].term.successors() {
                ahead.insert(Some(cfg.rank(next)).filter(|&rank| rank > cfg.rank(last))?, next);
            }
            (_, last) = ahead.pop_first()?;
            if ahead.is_empty() {
                return Some(Self { blocks, join: last });
            }
            let data = &func[last];
            size += data.insts.len() + 1;
            if size > MAX_SIZE
                || data.term.edges().is_empty()
                || !cfg.predecessors(last).iter().all(|from| *from == head || blocks.contains(from))
                || !data.insts.iter().all(|&inst| is_harmless(module, func, inst))
            {
                return None;
            }
            blocks.push(last);
        }
    }

    /// Appends the blocks to `head`, which then jumps to the join.
    fn straighten(&self, func: &mut Function, head: Block, taint: &Taint) {
        let (mut b, mut arrivals) = (Builder::new(func, head), Vec::new());
        let always = b.constant(Type::BOOL, 1);
        leave(&mut b, head, always, &mut arrivals);
        for &block in &self.blocks {
            let own: Vec<_> = arrivals.extract_if(.., |(_, edge)| edge.to == block).collect();
            for (param, value) in std::mem::take(&mut b.func[block].params).into_iter().zip(merge(&mut b, &own, taint))
            {
                b.func.replace(param, value);
            }
            // Exactly one edge is taken. The fewer that are asked, the fewer unset conditions are involved.
            let is_reached = if own.len() <= arrivals.len() {
                any(&mut b, &own)
            } else {
                let goes_elsewhere = any(&mut b, &arrivals);
                b.not(goes_elsewhere)
            };
            std::mem::take(&mut b.func[block].insts).into_iter().for_each(|inst| append(&mut b, inst, is_reached));
            leave(&mut b, block, is_reached, &mut arrivals);
        }
        let args = merge(&mut b, &arrivals, taint);
        b.jump(self.join, &args);
    }
}

fn any(b: &mut Builder, arrivals: &[Arrival]) -> Value {
    arrivals[1..].iter().fold(arrivals[0].0, |any, &(is_taken, _)| b.binary(BinaryOp::Or, any, is_taken))
}

/// Emits an instruction so that it does nothing where its block would not have been reached.
fn append(b: &mut Builder, inst: Value, is_reached: Value) {
    let node = b.func[inst].clone();
    b.pos = node.pos;
    match (node.op, &node.args[..]) {
        (Op::Store(mem), &[address, new]) => {
            let old = b.load(mem, b.ty(new), address);
            b.func[inst].args[1] = b.select(is_reached, new, old);
        }
        // It may be out of bounds. With a cold side, this branch counts as a guard.
        (Op::Load(mem), &[address]) if !is_field_of_slot(b.func, address, node.ty) => {
            let (inside, skipped, after) = (sibling(b), cold_block(b), sibling(b));
            b.branch(is_reached, inside, skipped);
            b.block = inside;
            let loaded = b.load(mem, node.ty, address);
            b.jump(after, &[loaded]);
            b.block = skipped;
            let zero = b.constant(node.ty, 0);
            b.jump(after, &[zero]);
            b.block = after;
            let result = b.func.add_param(after, node.ty);
            return b.func.replace(inst, result);
        }
        _ => {}
    }
    b.func[b.block].insts.push(inst);
}

/// Takes away a block's terminator, and notes its edges.
fn leave(b: &mut Builder, block: Block, is_reached: Value, arrivals: &mut Vec<Arrival>) {
    b.pos = b.func[block].term_pos;
    match std::mem::take(&mut b.func[block].term) {
        Terminator::Jump(edge) => arrivals.push((is_reached, edge)),
        Terminator::Branch(condition, edges) => {
            let sides = [condition, b.not(condition)].map(|holds| b.binary(BinaryOp::And, is_reached, holds));
            arrivals.extend(sides.into_iter().zip(edges));
        }
        Terminator::Return(_) | Terminator::Stop => unreachable!("every way leads to the join"),
    }
}

/// The arguments of whichever edge is taken. The commonest is the default, so that only the others ask how control came.
fn merge(b: &mut Builder, arrivals: &[Arrival], taint: &Taint) -> Vec<Value> {
    let merged = |index: usize| {
        let offer = |(is_taken, edge): &Arrival| {
            let value = b.func.resolve(edge.args[index]);
            (*is_taken, set_equal(b.func, *is_taken, value, taint).unwrap_or(value))
        };
        let offers: Vec<_> = arrivals.iter().map(offer).collect();
        let count = |&&(_, value): &&(Value, Value)| offers.iter().filter(|offer| offer.1 == value).count();
        let &(_, default) = offers.iter().max_by_key(count).expect("a block has a way in");
        let others = offers.iter().filter(|&&(_, value)| value != default);
        others.fold(default, |so_far, &(is_taken, value)| b.select(is_taken, value, so_far))
    };
    (0..arrivals[0].1.args.len()).map(merged).collect()
}

/// A value that is surely set, and equal to this one if `condition` holds. LLVM uses either for the other.
fn set_equal(func: &Function, condition: Value, value: Value, taint: &Taint) -> Option<Value> {
    let conjuncts =
        |all: Value| (func[all].op == Op::Binary(BinaryOp::And)).then(|| [0, 1].map(|at| func[all].args[at]));
    let chain = std::iter::successors(conjuncts(condition), |&[earlier, _]| conjuncts(earlier));
    let mut tests = chain.map(|[_, latest]| &func[func.resolve(latest)]);
    tests.find_map(|test| {
        let (Op::Compare(Condition::Eq), &[x, y]) = (test.op, &test.args[..]) else { return None };
        let [x, y] = [x, y].map(|side| func.resolve(side));
        [(x, y), (y, x)]
            .into_iter()
            .find(|&(own, other)| own == value && taint.reaches(own) && !taint.reaches(other))
            .map(|pair| pair.1)
    })
}

fn is_harmless(module: &Module, func: &Function, inst: Value) -> bool {
    let node = &func[inst];
    match node.op {
        Op::Load(mem) => !mem.volatile,
        Op::Store(mem) => !mem.volatile && is_field_of_slot(func, node.args[0], func.ty(node.args[1])),
        Op::Host { .. } => unset_name(module, func, inst).is_some(),
        op => op.is_pure(),
    }
}

fn is_field_of_slot(func: &Function, address: Value, ty: Type) -> bool {
    let (base, offset) = split_offset(func, address);
    matches!((func[base].op, u64::try_from(offset)), (Op::Slot(slot), Ok(offset))
        if offset + u64::from(ty.bytes()) <= func.slots[slot].size)
}
