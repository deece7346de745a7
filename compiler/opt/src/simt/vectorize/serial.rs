//! Atomics, calls and block moves, which run once for each lane that is on, lowest first.

use tandem_ir::{BinaryOp, Cast, Condition, Edge, Node, Op, SlotData, Space, Type, UnaryOp, Value};

use super::{Part, Vectorizer};
use crate::edit::sibling;
use crate::legalize::atomics::Update;
use crate::simt::divergence::Form;
use crate::simt::regions::{load_kept, stored_type};

/// Where the lanes of an operand come from.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    Linear {
        first: Value,
        stride: i64,
    },
    /// They were stored side by side at this address.
    Stored(Value, Type),
    /// Likewise the indices of an address.
    Indexed {
        base: Value,
        indices: Value,
        ty: Type,
        scale: u8,
    },
}

impl Vectorizer<'_> {
    pub(super) fn lane_by_lane(&mut self, inst: Value, node: &Node, row: u16, lanes: Option<Value>) {
        let wants_result = node.ty != Type::VOID && self.uses[inst] > 0;
        let operands: Vec<_> =
            node.args.iter().enumerate().map(|(index, &arg)| self.operand(arg, row, index + 1)).collect();
        let results = wants_result.then(|| self.scratch(0));
        if let Op::Atomic(op, space) = node.op
            && let Some(arithmetic) = op.arithmetic()
            && self.form(node.args[0]) == Form::UNIFORM
        {
            if arithmetic.is_float() {
                // Rounding depends on the order, so the lanes' terms are added one after another.
                let (address, results) = (self.first(node.args[0], row), self.scratch(0));
                let update = Update::start(&mut self.b, space, node.ty, address);
                let new = self.hand_out(arithmetic, update.old, operands[1], results, lanes);
                update.finish(&mut self.b, new);
            } else {
                let old = self.combine_then_apply(arithmetic, node, row, lanes);
                results.inspect(|&results| _ = self.hand_out(arithmetic, old, operands[1], results, lanes));
            }
        } else if lanes.is_none() && matches!(node.op, Op::Atomic(_, Space::Local)) {
            for lane in 0..self.tile.lanes {
                let lane = self.b.constant(Type::I64, lane.into());
                self.one_lane(node, &operands, results, lane);
            }
        } else {
            self.for_each_lane(lanes, |this, lane| this.one_lane(node, &operands, results, lane));
        }
        if let Some(results) = results {
            let ty = self.wide(node.ty);
            let results = load_kept(&mut self.b, ty, results);
            self.define(inst, row, Part::Vector, results);
        }
    }

    fn for_each_lane(&mut self, lanes: Option<Value>, body: impl FnOnce(&mut Self, Value)) {
        let all = match lanes {
            Some(lanes) => self.b.push(Op::MaskBits, Type::I64, &[lanes]),
            None => self.b.constant(Type::I64, Type::int(self.tile.lanes).mask()),
        };
        let (top, after) = (sibling(&mut self.b), sibling(&mut self.b));
        let left = self.b.func.add_param(top, Type::I64);
        self.b.jump(top, &[all]);
        self.b.block = top;
        let lane = self.b.unary(UnaryOp::Ctz, left);
        body(self, lane);
        let below = self.b.binary_const(BinaryOp::Sub, left, 1);
        let rest = self.b.binary(BinaryOp::And, left, below);
        let goes_on = self.b.compare_const(Condition::Ne, rest, 0);
        self.b.branch(goes_on, Edge::new(top, &[rest]), after);
        self.b.block = after;
    }

    fn scratch(&mut self, index: usize) -> Value {
        while self.scratch.len() <= index {
            self.scratch.push(self.b.func.add_slot(SlotData::temporary(8 * u64::from(self.tile.lanes), 64)));
        }
        self.scratch[index]
    }

    pub(super) fn spill(&mut self, vector: Value, scratch: usize) -> Value {
        let (address, stored) =
            (self.scratch(scratch), self.b.cast(Cast::ZExt, stored_type(self.b.ty(vector)), vector));
        self.b.store(Space::Private, address, stored);
        address
    }

    pub(super) fn operand(&mut self, value: Value, row: u16, scratch: usize) -> Operand {
        if let Form::Linear(stride) = self.form(value) {
            return Operand::Linear { first: self.first(value, row), stride };
        }
        if self.source.ty(value).is_ptr() {
            let (base, indices, scale) = self.base_and_indices(value, row);
            return Operand::Indexed {
                base,
                ty: self.b.ty(indices).lane_type(),
                indices: self.spill(indices, scratch),
                scale,
            };
        }
        let vector = self.vector(value, row);
        Operand::Stored(self.spill(vector, scratch), self.source.ty(value))
    }

    fn element(&mut self, start: Value, ty: Type, lane: Value) -> Value {
        let offset = self.b.binary_const(BinaryOp::Mul, lane, stored_type(ty).bytes().into());
        self.b.ptr_add(start, offset)
    }

    pub(super) fn fetch(&mut self, operand: Operand, lane: Value) -> Value {
        match operand {
            Operand::Linear { first, stride: 0 } => first,
            Operand::Linear { first, stride } => {
                let distance = self.b.binary_const(BinaryOp::Mul, lane, stride as u64);
                let distance = self.b.resize(self.b.ty(first).as_int(), distance, false);
                self.advance(first, distance)
            }
            Operand::Stored(start, ty) => {
                let address = self.element(start, ty, lane);
                load_kept(&mut self.b, ty, address)
            }
            Operand::Indexed { base, indices, ty, scale } => {
                let index = self.fetch(Operand::Stored(indices, ty), lane);
                let index = self.b.resize(Type::I64, index, true);
                let bytes = self.b.binary_const(BinaryOp::Mul, index, scale.into());
                self.b.ptr_add(base, bytes)
            }
        }
    }

    fn one_lane(&mut self, node: &Node, operands: &[Operand], results: Option<Value>, lane: Value) {
        let args: Vec<_> = operands.iter().map(|&operand| self.fetch(operand, lane)).collect();
        let result = self.b.push(node.op, node.ty, &args);
        if let Some(results) = results {
            let (address, stored) =
                (self.element(results, node.ty, lane), self.b.cast(Cast::ZExt, stored_type(node.ty), result));
            self.b.store(Space::Private, address, stored);
        }
    }

    /// Gives each lane the value that it would have found, had the lanes before it gone first. Yields what the last one leaves.
    fn hand_out(&mut self, op: BinaryOp, old: Value, operand: Operand, results: Value, lanes: Option<Value>) -> Value {
        let ty = self.b.ty(old);
        let current = self.b.func.vars.push(ty);
        self.b.set(current, old);
        self.for_each_lane(lanes, |this, lane| {
            let (found, address, own) =
                (this.b.get(current), this.element(results, ty, lane), this.fetch(operand, lane));
            this.b.store(Space::Private, address, found);
            let left = this.b.binary(op, found, own);
            this.b.set(current, left);
        });
        self.b.get(current)
    }

    /// One atomic for all lanes, where they share the address. Gives the old value.
    fn combine_then_apply(&mut self, op: BinaryOp, node: &Node, row: u16, lanes: Option<Value>) -> Value {
        let combine = if op == BinaryOp::Sub { BinaryOp::Add } else { op };
        let neutral = combine.identity(node.ty).expect("the order of atomics does not matter");
        let mut operands = self.vector(node.args[1], row);
        if let Some(lanes) = lanes {
            let neutral = self.b.constant(self.b.ty(operands), neutral);
            operands = self.b.select(lanes, operands, neutral);
        }
        while let half @ 2.. = u64::from(self.b.ty(operands).lanes / 2) {
            let [low, high] = [0..half, half..2 * half].map(|lanes| self.shuffle(&[operands], lanes));
            operands = self.b.binary(combine, low, high);
        }
        let [low, high] = [0, 1].map(|lane| self.b.push(Op::Extract(lane), node.ty, &[operands]));
        let args = [self.first(node.args[0], row), self.b.binary(combine, low, high)];
        self.b.push(node.op, node.ty, &args)
    }
}
