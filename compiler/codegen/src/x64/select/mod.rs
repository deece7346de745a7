//! Instruction selection.
//!
//! Walks the function forward and translates every instruction. A pattern looks back at its operands' definitions and
//! leaves them to be removed as dead code.
//!
//! - An integer lives in a general register, whose bits beyond its width hold anything. A truth value is 0 or 1.
//! - A float lives in the first lane of a vector register.
//! - A vector fills as many whole registers (its *parts*) as it needs, or the low bytes of one.
//! - For masks, see [`mask`].

mod address;
mod atomic;
mod build;
mod compare;
mod condition;
mod constant;
mod convert;
mod facts;
mod float;
mod gather;
mod integer;
mod lanes;
mod lookup;
mod mask;
mod memory;
mod scalar;
mod scalar_convert;
mod shift;
mod shuffle;
mod values;

use cranelift_entity::{EntityRef, SecondaryMap};
use regalloc2::VReg;
use rustc_hash::FxHashMap;
use smallvec::smallvec;
use tandem_ir::{BinaryOp, Block, Cast, Edge, Function, Node, Op, Scalar, Slot, Terminator, Type, UnaryOp, Value};

use self::build::{Memo, Register};
use self::facts::Facts;
use self::mask::Mask;
use super::Target;
use super::layout::Layout;
use super::machine::{ARGUMENTS, Arg, Constant, Exit, GENERAL, Parts, Program, RAX};
use super::opcode::{NOTHING, scalar as general};
use crate::Error;

pub fn select(func: &Function, target: Target) -> Result<Program, Error> {
    let layout = Layout::new(func);
    let facts = Facts::new(func, &layout.order, target.avx512);
    let mut selector = Selector {
        func,
        target,
        layout: &layout,
        facts: &facts,
        program: Program {
            target,
            blocks: Vec::new(),
            registers: 0,
            constants: Vec::new(),
            frame_bytes: 0,
            vector_bytes: 16,
        },
        block: Function::ENTRY,
        labels: vec![0; func.blocks.len()],
        pending_edges: SecondaryMap::new(),
        values: SecondaryMap::with_capacity(func.values.len()),
        registers: Vec::with_capacity(func.values.len()),
        slots: SecondaryMap::new(),
        scratch: (0, 0),
        constants: FxHashMap::default(),
        memo: FxHashMap::default(),
        converted_masks: FxHashMap::default(),
        epoch: 1,
    };
    for &block in &layout.order {
        selector.select_block(block)?;
    }
    let Selector { mut program, labels, registers, .. } = selector;
    program.registers = registers.len();
    for target in program.blocks.iter_mut().flat_map(|block| block.exit.targets_mut()) {
        *target = labels[*target];
    }
    Ok(program)
}

/// A name for a machine block that may not exist yet. A block of the IR has its own index.
type Label = usize;

#[derive(Clone, Default)]
struct Selected {
    parts: Parts,
    /// For a mask: its parts hold the opposite.
    inverted: bool,
    block: u32,
}

struct Selector<'a> {
    func: &'a Function,
    target: Target,
    layout: &'a Layout,
    facts: &'a Facts,
    program: Program,
    block: Block,
    labels: Vec<usize>,
    /// The edges into each block that still need a block of their own, and where they come from.
    pending_edges: SecondaryMap<Block, Vec<(Label, Block, &'a Edge)>>,
    values: SecondaryMap<Value, Selected>,
    registers: Vec<Register>,
    slots: SecondaryMap<Slot, Option<u32>>,
    /// The offset and size of the frame's space for moving lanes through memory.
    scratch: (u32, u32),
    constants: FxHashMap<Constant, u32>,
    memo: FxHashMap<Memo, VReg>,
    converted_masks: FxHashMap<(usize, Value, u32), Mask>,
    /// Counts the points at which memory may change.
    epoch: u32,
}

impl<'a> Selector<'a> {
    fn select_block(&mut self, block: Block) -> Result<(), Error> {
        for (label, from, edge) in std::mem::take(&mut self.pending_edges[block]) {
            self.select_edge(label, from, edge);
        }
        let data = &self.func[block];
        self.block = block;
        self.start(block.index(), self.layout.blocks[block].cold);
        for (index, &param) in data.params.iter().enumerate() {
            let parts = self.fresh_parts(param);
            if block == Function::ENTRY {
                let register = *ARGUMENTS.get(index).ok_or_else(|| Error::illegal(self.func, param))?;
                self.general(NOTHING, 8, &[Arg::FixedDef(parts[0], register)]);
            } else {
                self.current().params.extend(&parts);
            }
            self.define(param, parts, false);
        }
        for &inst in &data.insts {
            self.select_instruction(inst).ok_or_else(|| Error::illegal(self.func, inst))?;
        }
        match &data.term {
            Terminator::Jump(edge) => self.jump(edge),
            Terminator::Branch(condition, edges) => self.branch(*condition, edges),
            Terminator::Return(results) => {
                self.current().exit = Exit::Return(results.first().map(|&result| self.register(result)));
            }
            Terminator::Stop => return Err(Error::unfinished(self.func)),
        }
        Ok(())
    }

    fn jump(&mut self, edge: &Edge) {
        let mut args = Vec::with_capacity(edge.args.len());
        for (&arg, &param) in edge.args.iter().zip(&self.func[edge.to].params) {
            match self.facts.mask_width(param) {
                Some(width) => args.extend(self.plain_mask(arg, width)),
                None => args.extend(self.parts(arg)),
            }
        }
        self.current().exit = Exit::Jump(edge.to.index(), args);
    }

    /// An edge with work to do gets a block: before its target if it goes forward, else next, inner loops first.
    fn branch(&mut self, condition: Value, edges: &'a [Edge; 2]) {
        let cc = self.test(condition);
        let (from, places) = (self.block, &self.layout.blocks);
        let mut backward = Vec::new();
        let labels = edges.each_ref().map(|edge| {
            if edge.args.is_empty() && places[edge.to].predecessors == 1 {
                return edge.to.index();
            }
            let label = self.label();
            let is_forward = places[edge.to].position > places[from].position;
            if is_forward { &mut self.pending_edges[edge.to] } else { &mut backward }.push((label, from, edge));
            label
        });
        self.current().exit = Exit::Branch(cc, labels);
        backward.sort_by_key(|(.., edge)| std::cmp::Reverse(places[edge.to].position));
        backward.into_iter().for_each(|(label, from, edge)| self.select_edge(label, from, edge));
    }

    fn select_edge(&mut self, label: Label, from: Block, edge: &Edge) {
        self.start(label, self.layout.blocks[from].cold || self.layout.blocks[edge.to].cold);
        self.jump(edge);
    }

    /// Gives nothing for an instruction that is not legal.
    fn select_instruction(&mut self, inst: Value) -> Option<()> {
        let node = &self.func[inst];
        let is_legal = |ty: Type| !matches!(ty.scalar, Scalar::F16) && matches!(ty.bits(), 0 | 1 | 8 | 16 | 32 | 64);
        if !(is_legal(node.ty) && node.args.iter().all(|&arg| is_legal(self.func.ty(arg)))) {
            return None;
        }
        if let Some(width) = self.facts.mask_width(inst) {
            let mask = self.mask_instruction(node, width)?;
            self.define(inst, mask.parts, mask.inverted);
            return Some(());
        }
        let parts = match (node.op, &node.args[..]) {
            (Op::Load(mem), &[address, ref mask @ ..]) => self.load(node.ty, address, self.partial(mask), mem),
            (Op::Store(_), &[address, value, ref mask @ ..]) => {
                self.store(address, value, self.partial(mask), node.flags);
                Parts::new()
            }
            (Op::Scatter { scale, .. }, &[base, indices, value, ref mask @ ..]) => {
                self.scatter(base, indices, scale, value, self.partial(mask));
                Parts::new()
            }
            (Op::Fence, []) => {
                self.fence();
                Parts::new()
            }
            (Op::Cast(Cast::Bitcast), &[x]) if node.ty.is_vector() => self.parts(x),
            _ if node.ty.is_vector() => self.vector_instruction(node)?,
            _ => smallvec![self.scalar_instruction(inst, node)?],
        };
        self.define(inst, parts, false);
        Some(())
    }

    fn scalar_instruction(&mut self, inst: Value, node: &Node) -> Option<VReg> {
        let ty = node.ty;
        Some(match (node.op, &node.args[..]) {
            (Op::Unary(_) | Op::Binary(_) | Op::Fma, _) if ty.is_float() => self.float_instruction(node)?[0],
            (Op::Unary(op), &[x]) if !ty.is_bool() => self.scalar_unary(op, ty, x)?,
            (Op::Binary(op), &[a, b]) if !ty.is_bool() || is_logic(op) => self.scalar_binary(op, ty, a, b)?,
            (Op::PtrAdd, &[a, b]) => self.scalar_binary(BinaryOp::Add, ty, a, b)?,
            (Op::Compare(_) | Op::Any | Op::All, _) => self.truth_value(node),
            (Op::Select, &[condition, a, b]) if ty.is_float() => self.select_lanes(ty, condition, a, b)[0],
            (Op::Select, &[condition, a, b]) => self.scalar_select(ty, condition, a, b),
            (Op::Cast(cast), &[x]) if !ty.is_bool() => self.scalar_cast(cast, ty, x),
            (Op::Atomic(op, _), &[address, ref operands @ ..]) if ty.is_int() => {
                self.atomic(inst, op, address, operands)
            }
            (Op::CallIndirect, &[callee, ref args @ ..]) if args.len() <= ARGUMENTS.len() => self.call(callee, args),
            (Op::Extract(lane), &[x]) if ty.is_bool() => self.mask_lane(x, lane.into()),
            (Op::Extract(lane), &[x]) => {
                let parts = self.parts(x);
                self.extract(ty, &parts, lane.into())
            }
            (Op::MaskBits, &[mask]) => self.mask_bits(mask),
            _ => return None,
        })
    }

    fn vector_instruction(&mut self, node: &Node) -> Option<Parts> {
        let ty = node.ty;
        Some(match (node.op, &node.args[..]) {
            (Op::Unary(_) | Op::Binary(_) | Op::Fma, _) if ty.is_float() => self.float_instruction(node)?,
            (Op::Unary(op @ (UnaryOp::Abs | UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcount)), &[x]) => {
                self.map_parts([x], |this, part, [x]| this.integer_unary(op, part, x))
            }
            (Op::Binary(op), &[a, b]) if !op.is_float() => self.integer_instruction(op, a, b),
            (Op::PtrAdd, &[a, b]) => self.integer_instruction(BinaryOp::Add, a, b),
            (Op::Select, &[condition, a, b]) => self.select_lanes(ty, condition, a, b),
            (Op::Cast(cast), &[x]) => self.vector_cast(cast, ty, x),
            (Op::Splat, &[x]) => {
                let x = self.register(x);
                smallvec![self.splat(self.part_type(ty), x); self.part_count(ty)]
            }
            (Op::Build, lanes) => {
                let lanes: Vec<_> = lanes.iter().map(|&lane| self.register(lane)).collect();
                self.build(ty, &lanes)
            }
            (Op::Shuffle, &[pattern, ref vectors @ ..]) => {
                let sources: Vec<_> = vectors.iter().flat_map(|&vector| self.parts(vector)).collect();
                self.shuffle(ty, self.func.ty(vectors[0]), &sources, &self.func.as_const_lanes(pattern)?)?
            }
            (Op::Lookup, &[indices, table]) => self.lookup(indices, table),
            (Op::Gather { scale, mem }, &[base, indices, ref mask @ ..]) => {
                self.gather(ty, base, indices, scale, self.partial(mask), mem)
            }
            _ => return None,
        })
    }

    fn call(&mut self, callee: Value, args: &[Value]) -> VReg {
        let mut operands = vec![Arg::Use(self.register(callee), 8)];
        operands.extend(args.iter().zip(ARGUMENTS).map(|(&arg, place)| Arg::FixedUse(self.register(arg), place)));
        let result = self.fresh(GENERAL);
        operands.push(Arg::FixedDef(result, RAX));
        self.general(general::CALL, 8, &operands);
        self.ordered();
        result
    }
}

fn is_logic(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)
}

/// The index of a type's lanes in the tables of integer operations.
fn size_index(ty: Type) -> usize {
    ty.lane_bytes().ilog2() as usize
}

/// The index of a type in the tables of float operations.
fn float_index(ty: Type) -> usize {
    usize::from(ty.bits() == 64) + 2 * usize::from(!ty.is_vector())
}

/// The highest bit of a lane.
fn sign_bit(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}
