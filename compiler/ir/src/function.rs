//! Functions, their blocks and their values.

use std::ops::{Index, IndexMut};

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Flags, Hint, Linkage, Op, Pos, Type, stored};

/// An instruction, a block parameter or a floating value, and also its result.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Block(u32);
entity_impl!(Block, "b");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot(u32);
entity_impl!(Slot, "slot");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Var(u32);
entity_impl!(Var, "var");

/// The definition of a [`Value`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    #[serde(with = "stored::values")]
    pub args: SmallVec<[Value; 4]>,
    #[serde(with = "stored::flags")]
    pub flags: Flags,
    pub pos: Pos,
}

impl Node {
    pub fn new(op: Op, ty: Type, args: &[Value]) -> Self {
        Self { op, ty, args: SmallVec::from_slice(args), flags: Flags::empty(), pos: Pos::NONE }
    }
}

/// A way into a block, with a value for each of its parameters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    pub to: Block,
    #[serde(with = "stored::values")]
    pub args: SmallVec<[Value; 4]>,
}

impl Edge {
    pub fn new(to: Block, args: &[Value]) -> Self {
        Self { to, args: SmallVec::from_slice(args) }
    }
}

impl From<Block> for Edge {
    fn from(to: Block) -> Self {
        Self::new(to, &[])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the scalar condition holds, else the second.
    Branch(Value, [Edge; 2]),
    Return(#[serde(with = "stored::values")] SmallVec<[Value; 4]>),
    /// Ends the work-item, whatever function it is in. Also marks a block that is not finished yet.
    #[default]
    Stop,
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) | Self::Stop => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) | Self::Stop => &mut [],
        }
    }

    pub fn successors(&self) -> impl DoubleEndedIterator<Item = Block> {
        self.edges().iter().map(|edge| edge.to)
    }

    /// Every value used: the condition, edge arguments and results.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let own = match self {
            Self::Branch(condition, _) => std::slice::from_ref(condition),
            Self::Return(results) => results,
            Self::Jump(_) | Self::Stop => &[],
        };
        own.iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        match self {
            Self::Branch(condition, _) => *condition = map(*condition),
            Self::Return(results) => results.iter_mut().for_each(|result| *result = map(*result)),
            Self::Jump(_) | Self::Stop => {}
        }
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = map(*arg));
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unroll {
    #[default]
    Auto,
    Full,
    /// By this factor; 1 forbids unrolling.
    By(u32),
}

/// What the source says about a loop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopHints {
    pub pos: Pos,
    pub unroll: Unroll,
    pub hints: Vec<Hint>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub term: Terminator,
    pub term_pos: Pos,
    /// Rarely run: generators place it out of line and prefer to spill there.
    pub cold: bool,
    /// Set on the block that a source loop jumps back to.
    pub loop_hints: Option<Box<LoopHints>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SlotData {
    /// The variable's name; empty for a temporary.
    pub name: String,
    pub size: u64,
    pub align: u32,
    pub pos: Pos,
    pub hints: Vec<Hint>,
}

impl SlotData {
    pub fn temporary(size: u64, align: u32) -> Self {
        Self { size, align, ..Self::default() }
    }
}

/// A function, whose parameters are those of [`Function::ENTRY`]. Nothing jumps to that block.
///
/// Blocks that the entry does not reach, and values that no block lists, are garbage: everyone ignores them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub linkage: Linkage,
    pub results: Vec<Type>,
    pub pos: Pos,
    pub values: PrimaryMap<Value, Node>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub slots: PrimaryMap<Slot, SlotData>,
    pub vars: PrimaryMap<Var, Type>,
    /// The variables that the source declares without a value, with their names.
    pub unset: Vec<(Var, String)>,
    #[serde(with = "stored::floating")]
    floating: Floating,
}

pub(crate) type Floating = FxHashMap<(Op, Type, SmallVec<[Value; 4]>), Value>;

impl Function {
    pub const ENTRY: Block = Block(0);

    pub fn new(name: impl Into<String>, params: &[Type], results: &[Type]) -> Self {
        let mut func = Self {
            name: name.into(),
            linkage: Linkage::Internal,
            results: results.to_vec(),
            pos: Pos::NONE,
            values: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            vars: PrimaryMap::new(),
            unset: Vec::new(),
            floating: FxHashMap::default(),
        };
        let entry = func.add_block();
        for &ty in params {
            func.add_param(entry, ty);
        }
        func
    }

    pub fn params(&self) -> &[Value] {
        &self[Self::ENTRY].params
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.values.push(Node::new(Op::Param, ty, &[]));
        self[block].params.push(param);
        param
    }

    /// The one value for a floating operation, so that equal constants compare equal.
    pub fn floating(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        debug_assert!(op.is_floating());
        let key = (op, ty, SmallVec::from_slice(args));
        *self.floating.entry(key).or_insert_with(|| self.values.push(Node::new(op, ty, args)))
    }

    /// The constant with these bits, cut to the width of a lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.floating(Op::Const(bits & ty.mask()), ty, &[])
    }

    pub fn constant_lanes(&mut self, lane: Type, bits: impl IntoIterator<Item = u64>) -> Value {
        let lanes: Vec<_> = bits.into_iter().map(|bits| self.constant(lane, bits)).collect();
        let ty = lane.with_lanes(lanes.len() as u16);
        match self[lanes[0]].op {
            splat if lanes.iter().all(|&other| other == lanes[0]) => self.floating(splat, ty, &[]),
            _ => self.floating(Op::ConstLanes, ty, &lanes),
        }
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.floating(Op::Undef, ty, &[])
    }

    /// Adds a slot and gives its address.
    pub fn add_slot(&mut self, data: SlotData) -> Value {
        let slot = self.slots.push(data);
        self.floating(Op::Slot(slot), Type::PTR, &[])
    }

    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }

    /// The bits of a constant that is the same in every lane.
    pub fn as_const(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// [`Self::as_const`], read as a signed number.
    pub fn as_signed(&self, value: Value) -> Option<i64> {
        self.as_const(value).map(|bits| self.ty(value).signed(bits))
    }

    /// The bits of each lane of a constant.
    pub fn as_const_lanes(&self, value: Value) -> Option<Vec<u64>> {
        match self[value].op {
            Op::Const(bits) => Some(vec![bits; self.ty(value).lanes.into()]),
            Op::ConstLanes => self[value].args.iter().map(|&lane| self.as_const(lane)).collect(),
            _ => None,
        }
    }

    /// Makes `old` stand for `new`.
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        debug_assert!(old != new && !self[old].op.is_floating());
        self[old].op = Op::Alias(new);
        self[old].args.clear();
    }

    pub fn resolve(&self, value: Value) -> Value {
        resolve(&self.values, value)
    }

    /// Redirects one instruction's uses of replaced values.
    pub fn resolve_args(&mut self, inst: Value) {
        resolve_args(&mut self.values, inst);
    }

    /// Redirects every use of a replaced value, and takes replaced instructions out of their blocks.
    pub fn resolve_aliases(&mut self) {
        let values = &mut self.values;
        for block in self.blocks.values_mut() {
            block.insts.retain(|&inst| !matches!(values[inst].op, Op::Alias(_)));
            block.insts.iter().for_each(|&inst| resolve_args(values, inst));
            block.term.map_uses(|value| resolve(values, value));
        }
    }

    /// Changes the operation of every node, floating ones included.
    pub(crate) fn map_ops(&mut self, map: impl Fn(Op) -> Op) {
        self.values.values_mut().for_each(|node| node.op = map(node.op));
        self.floating = self.floating.drain().map(|((op, ty, args), value)| ((map(op), ty, args), value)).collect();
    }

    /// The reachable blocks, each before its successors except along back edges.
    /// Of a branch's two sides, the first tends to come first.
    pub fn reverse_postorder(&self) -> Vec<Block> {
        self.reverse_postorder_from(Self::ENTRY, |_| true)
    }

    /// Likewise from any block, and onward only from the blocks that `passes` picks.
    pub fn reverse_postorder_from(&self, start: Block, passes: impl Fn(Block) -> bool) -> Vec<Block> {
        let mut order = Vec::with_capacity(self.blocks.len());
        let mut seen = vec![false; self.blocks.len()];
        let onward = |block: Block| if passes(block) { self[block].term.edges() } else { &[] }.iter();
        let mut stack = vec![(start, onward(start))];
        seen[start.0 as usize] = true;
        while let Some((block, successors)) = stack.last_mut() {
            match successors.next_back() {
                Some(&Edge { to, .. }) if !std::mem::replace(&mut seen[to.0 as usize], true) => {
                    stack.push((to, onward(to)))
                }
                Some(_) => {}
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        order
    }

    /// Each argument on the edges out of a block, with the parameter that receives it.
    pub fn passed_from(&self, block: Block) -> impl Iterator<Item = (Value, Value)> {
        let pairs = self[block].term.edges().iter().flat_map(|edge| edge.args.iter().zip(&self[edge.to].params));
        pairs.map(|(&arg, &param)| (arg, param))
    }

    /// The instructions of all reachable blocks, definitions before uses.
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.reverse_postorder().into_iter().flat_map(|block| self[block].insts.iter().copied())
    }
}

fn resolve(values: &PrimaryMap<Value, Node>, mut value: Value) -> Value {
    while let Op::Alias(target) = values[value].op {
        value = target;
    }
    value
}

fn resolve_args(values: &mut PrimaryMap<Value, Node>, inst: Value) {
    for index in 0..values[inst].args.len() {
        values[inst].args[index] = resolve(values, values[inst].args[index]);
    }
}

macro_rules! index_by {
    ($key:ty, $field:ident, $output:ty) => {
        impl Index<$key> for Function {
            type Output = $output;

            fn index(&self, key: $key) -> &$output {
                &self.$field[key]
            }
        }

        impl IndexMut<$key> for Function {
            fn index_mut(&mut self, key: $key) -> &mut $output {
                &mut self.$field[key]
            }
        }
    };
}

index_by!(Value, values, Node);
index_by!(Block, blocks, BlockData);
