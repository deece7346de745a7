//! Lifts the body of a loop into a function.

use cranelift_entity::SecondaryMap;
use tandem_ir::{BinaryOp, Block, Builder, Cast, Cfg, Function, Node, Op, Terminator, Type, Value};

use crate::analysis::loops::{LoopId, Loops};
use crate::analysis::memory::{Object, Objects, synchronizes};
use crate::analysis::{edge_args, uses};
use crate::edit::copy::{Copier, empty_like};
use crate::facts::Facts;
use crate::pipeline::tidy;

pub struct Source<'a> {
    pub func: &'a Function,
    pub cfg: &'a Cfg,
    pub loops: &'a Loops,
    pub id: LoopId,
    pub homes: &'a SecondaryMap<Value, Block>,
    pub objects: &'a Objects,
}

/// One pass through a loop. It takes the function's parameters, `inputs`, and the loop's parameters. It returns their
/// next values and then the conditions of `outcomes`.
pub struct Body {
    pub func: Function,
    pub inputs: Vec<Input>,
    pub carried: usize,
    /// How each branch that was left out must go.
    pub outcomes: Vec<bool>,
    /// Whether the last of them comes after all else in the pass.
    pub ends_in_test: bool,
}

/// A value from before the loop.
#[derive(Clone, Copy)]
pub struct Input {
    pub value: Value,
    /// A pointer is passed as its distance from this, so that its object stays known.
    pub root: Option<Value>,
}

impl Source<'_> {
    /// Each branch that ends the loop or leads to a cold block, with its usual side.
    pub fn usual_way(&self) -> Option<Vec<(Block, usize)>> {
        let (func, body) = (self.func, &self.loops[self.id]);
        let is_usual = |block: Block| self.loops.contains(self.id, block) && func[block].cold == func[body.header].cold;
        func[body.header].loop_hints.as_ref()?;
        let mut decided = Vec::new();
        for &block in body.blocks.iter().filter(|&&block| is_usual(block)) {
            let is_nested = self.loops.innermost(block) != Some(self.id);
            let is_plain = |&inst: &Value| {
                let Node { op, ty, .. } = func[inst];
                !(synchronizes(op) || ty.is_vector() || is_nested && op.has_effect())
            };
            let edges = func[block].term.edges();
            let usual: Vec<_> = (0..edges.len()).filter(|&side| is_usual(edges[side].to)).collect();
            match usual[..] {
                _ if !func[block].insts.iter().all(is_plain) => return None,
                _ if usual.len() == edges.len() => {}
                [side] if self.cfg.dominates(block, body.latch()) => decided.push((block, side)),
                _ => return None,
            }
        }
        is_usual(body.latch()).then_some(decided)
    }

    pub fn lift(&self, facts: &Facts) -> Option<Body> {
        let (source, body) = (self.func, &self.loops[self.id]);
        let decided = self.usual_way()?;
        if source[body.header].params.iter().any(|&param| source.ty(param).is_ptr() || source.ty(param).is_vector()) {
            return None;
        }
        let mut func = empty_like(source);
        let mut copier = Copier::default();
        copier.values.extend(source.params().iter().copied().zip(func.params().iter().copied()));
        let mut b = Builder::new(&mut func, Function::ENTRY);
        let mut inputs = Vec::new();
        for value in body.blocks.iter().flat_map(|&block| uses(source, block)) {
            let is_outside = !self.loops.contains(self.id, self.homes[value]) && !source[value].op.is_floating();
            if is_outside && !copier.values.contains_key(&value) {
                let (input, copy) = self.receive(&mut b, value)?;
                inputs.push(input);
                copier.values.insert(value, copy);
            }
        }
        let params =
            source[body.header].params.iter().map(|&param| b.func.add_param(Function::ENTRY, source.ty(param)));
        let params: Vec<_> = params.collect();
        copier.copy(b.func, Some(source), &body.blocks);
        b.jump(copier.blocks[&body.header], &params);

        let mut conditions = Vec::new();
        for &(block, side) in &decided {
            let Terminator::Branch(condition, edges) = func[copier.blocks[&block]].term.clone() else { return None };
            conditions.push(condition);
            func[copier.blocks[&block]].term = Terminator::Jump(edges[side].clone());
        }
        let latch = copier.blocks[&body.latch()];
        let results = [edge_args(&func, latch, copier.blocks[&body.header]), &conditions].concat();
        func.results = results.iter().map(|&result| func.ty(result)).collect();
        func[latch].term = Terminator::Return(results.into());
        func[copier.blocks[&body.header]].loop_hints = None;
        tidy(&mut func, facts, false);
        Some(Body {
            func,
            inputs,
            carried: params.len(),
            outcomes: decided.iter().map(|&(_, side)| side == 0).collect(),
            ends_in_test: decided.last().is_some_and(|&(block, _)| block == body.latch()),
        })
    }

    /// Adds a parameter for a value from before the loop, and gives what stands for that value.
    fn receive(&self, b: &mut Builder, value: Value) -> Option<(Input, Value)> {
        let ty = Some(self.func.ty(value)).filter(|ty| !ty.is_vector())?;
        if !ty.is_ptr() {
            return Some((Input { value, root: None }, b.func.add_param(Function::ENTRY, ty)));
        }
        let is_root = |op: Op| self.func.values.iter().find(|(_, node)| node.op == op).map(|(root, _)| root);
        let (root, own_root) = match self.objects.of(self.func, value) {
            Object::Param(index) => (self.func.params()[index], b.func.params()[index]),
            Object::Slot(slot) => (is_root(Op::Slot(slot))?, b.push(Op::Slot(slot), ty, &[])),
            Object::Global(global) => (is_root(Op::Global(global))?, b.push(Op::Global(global), ty, &[])),
            Object::Unknown => return None,
        };
        let distance = b.func.add_param(Function::ENTRY, Type::I64);
        Some((Input { value, root: Some(root) }, b.ptr_add(own_root, distance)))
    }
}

impl Input {
    pub fn pass(self, b: &mut Builder) -> Value {
        let Some(root) = self.root else { return self.value };
        let [pointer, root] = [self.value, root].map(|pointer| b.cast(Cast::Bitcast, Type::I64, pointer));
        b.binary(BinaryOp::Sub, pointer, root)
    }
}
