//! Copies blocks, within a function or from one to another.

use rustc_hash::FxHashMap;
use tandem_ir::{Block, BlockData, Function, Node, Op, Pos, Slot, Value};

/// What the originals became.
#[derive(Default)]
pub struct Copier {
    pub values: FxHashMap<Value, Value>,
    pub blocks: FxHashMap<Block, Block>,
    /// Added to the number of each slot.
    pub first_slot: u32,
    /// Given to code that has no position.
    pub pos: Pos,
}

impl Copier {
    /// Copies `blocks`, which list definitions before uses, from `source` or else from `func` itself.
    /// Edges to other blocks keep their target. Variables keep their numbers.
    pub fn copy(&mut self, func: &mut Function, source: Option<&Function>, blocks: &[Block]) {
        self.blocks.extend(blocks.iter().map(|&block| (block, func.add_block())));
        for &block in blocks {
            let mut data: BlockData = source.unwrap_or(func)[block].clone();
            for value in data.params.iter_mut().chain(&mut data.insts) {
                let mut node: Node = source.unwrap_or(func)[*value].clone();
                node.args.iter_mut().for_each(|arg| *arg = self.value(func, source, *arg));
                node.pos = self.position(node.pos);
                let copy = func.values.push(node);
                self.values.insert(std::mem::replace(value, copy), copy);
            }
            data.term.map_uses(|value| self.value(func, source, value));
            data.term.edges_mut().iter_mut().for_each(|edge| edge.to = *self.blocks.get(&edge.to).unwrap_or(&edge.to));
            data.term_pos = self.position(data.term_pos);
            func[self.blocks[&block]] = data;
        }
    }

    fn position(&self, own: Pos) -> Pos {
        if own.is_none() { self.pos } else { own }
    }

    fn value(&mut self, func: &mut Function, source: Option<&Function>, value: Value) -> Value {
        match (self.values.get(&value), source) {
            (Some(&copy), _) => copy,
            (None, None) => value,
            (None, Some(source)) => import_floating(func, source, value, self.first_slot),
        }
    }
}

/// The counterpart in `func` of a floating value of `source`.
pub fn import_floating(func: &mut Function, source: &Function, value: Value, first_slot: u32) -> Value {
    let node = &source[value];
    let args: Vec<_> = node.args.iter().map(|&lane| import_floating(func, source, lane, first_slot)).collect();
    let op = match node.op {
        Op::Slot(slot) => Op::Slot(Slot::from_u32(slot.as_u32() + first_slot)),
        op => op,
    };
    func.floating(op, node.ty, &args)
}

/// A function without garbage that shares `source`'s slots and variables.
pub fn compact(source: &Function) -> Function {
    let (mut func, mut copier) = (empty_like(source), Copier::default());
    func.blocks.clear();
    copier.copy(&mut func, Some(source), &source.reverse_postorder());
    func
}

/// A function with `source`'s signature, slots and variables, and no code.
pub fn empty_like(source: &Function) -> Function {
    let params: Vec<_> = source.params().iter().map(|&param| source.ty(param)).collect();
    let mut func = Function::new(source.name.clone(), &params, &source.results);
    (func.slots, func.vars, func.pos) = (source.slots.clone(), source.vars.clone(), source.pos);
    func
}
