//! Loads and stores for a tile, by the cheapest means that their stride allows.

use tandem_ir::{BinaryOp, Cast, Condition, Flags, Mem, Node, Op, Space, Type, UnaryOp, Value};

use super::{Part, Vectorizer};
use crate::analysis::memory::{Object, split_offset};
use crate::edit::sibling;
use crate::simt::divergence::Form;
use crate::simt::tables::split_scale;

const CACHE_LINE: u64 = 64;

impl Vectorizer<'_> {
    pub(super) fn access(&mut self, inst: Value, node: &Node, row: u16, lanes: Option<Value>) {
        let (Op::Load(mem) | Op::Store(mem)) = node.op else { unreachable!("`{}` is no access", node.op) };
        let (address, stored) = (node.args[0], node.args.get(1).map(|&value| self.vector(value, row)));
        let ty = stored.map_or(self.wide(node.ty), |stored| self.b.ty(stored));
        let access = Access { inst, row, mem, ty, stored, lanes };
        if let Some(table) = self.tables.of(inst, self.tile) {
            return self.look_up(access, address, table);
        }
        if self
            .form(address)
            .stride()
            .is_none_or(|stride| stride != 0 && stride.unsigned_abs() != ty.lane_bytes().into())
        {
            return self.indexed(access, address);
        }
        let guard = self.guard(address, row);
        self.either_way(guard, |this, holds| match this.flipped_bits(address) {
            _ if holds => this.direct(access, address, None),
            Some([index, flips]) if this.stride(address) > 0 => {
                let [index, flips] = [index, flips].map(|value| {
                    let first = this.first(value, row);
                    this.b.binary_const(BinaryOp::And, first, u64::from(ty.lanes) - 1)
                });
                let is_aligned = this.b.compare_const(Condition::Eq, index, 0);
                this.either_way(Some(is_aligned), |this, holds| {
                    if holds { this.direct(access, address, Some(flips)) } else { this.indexed(access, address) }
                });
            }
            _ => this.indexed(access, address),
        });
    }

    /// Finds `index ^ flips` as the one part of an address that varies, as where partners exchange values.
    fn flipped_bits(&self, value: Value) -> Option<[Value; 2]> {
        let (node, index) = (&self.source[value], self.divergence.only_moving(self.source, value)?);
        match node.op {
            Op::Binary(BinaryOp::Xor)
                if [index, value].map(|value| self.form(value)) == [Form::Linear(1), Form::Likely(1)] =>
            {
                Some([index, node.args[usize::from(node.args[0] == index)]])
            }
            Op::PtrAdd | Op::Binary(BinaryOp::Add | BinaryOp::Shl) => self.flipped_bits(index),
            Op::Cast(Cast::SExt) if node.flags.contains(Flags::NSW) => self.flipped_bits(index),
            _ => None,
        }
    }

    /// Gives each lane the value of the one whose number differs in these bits.
    fn flip_lanes(&mut self, vector: Value, flips: Value) -> Value {
        let lanes = u64::from(self.tile.lanes);
        (0..lanes.ilog2()).fold(vector, |vector, bit| {
            let flipped = self.shuffle(&[vector], (0..lanes).map(|lane| lane ^ 1 << bit));
            let wanted = self.b.binary_const(BinaryOp::And, flips, 1 << bit);
            let is_wanted = self.b.compare_const(Condition::Ne, wanted, 0);
            self.b.select(is_wanted, flipped, vector)
        })
    }

    /// Lanes at one address, or side by side: in either direction, or with some bits of their numbers flipped.
    fn direct(&mut self, access @ Access { inst, row, mem, ty, .. }: Access, address: Value, flips: Option<Value>) {
        let stride = self.stride(address);
        let mut start = if stride < 0 { self.last(address, row) } else { self.first(address, row) };
        if let Some(flips) = flips {
            let ahead = self.b.resize(Type::I64, flips, false);
            let back = self.b.binary_const(BinaryOp::Mul, ahead, -stride as u64);
            start = self.b.ptr_add(start, back);
        }
        let in_order = |this: &mut Self, vector: Value| match flips {
            Some(flips) => this.flip_lanes(vector, flips),
            None if stride < 0 => this.shuffle(&[vector], (0..ty.lanes.into()).rev()),
            None => vector,
        };
        let [stored, mut lanes] =
            [access.stored, access.lanes].map(|vector| vector.map(|vector| in_order(self, vector)));
        let owns_surroundings = !mem.volatile && self.is_in_arena(address);
        let loaded = match stored {
            Some(stored) if stride == 0 => {
                let last = match lanes {
                    Some(lanes) => self.last_lane_on(self.source[inst].args[1], row, lanes),
                    None => self.b.push(Op::Extract(ty.lanes - 1), ty.lane_type(), &[stored]),
                };
                return self.b.store(mem, start, last);
            }
            Some(mut stored) => {
                if let Some(lanes) = lanes.take_if(|_| owns_surroundings) {
                    let old = self.b.load(mem, ty, start);
                    stored = self.b.select(lanes, stored, old);
                }
                return match lanes {
                    Some(lanes) => _ = self.b.push(Op::Store(mem), Type::VOID, &[start, stored, lanes]),
                    None => self.store_whole(inst, mem, start, stored),
                };
            }
            None if stride == 0 => {
                let scalar = self.b.load(mem, ty.lane_type(), start);
                self.splat(scalar)
            }
            None => {
                let args: Vec<_> = [start].into_iter().chain(lanes.filter(|_| !owns_surroundings)).collect();
                let loaded = self.b.push(Op::Load(mem), ty, &args);
                in_order(self, loaded)
            }
        };
        self.define(inst, row, Part::Vector, loaded);
    }

    fn last_lane_on(&mut self, value: Value, row: u16, lanes: Value) -> Value {
        let (all, bits) = (self.operand(value, row, 0), self.b.push(Op::MaskBits, Type::I64, &[lanes]));
        let above = self.b.unary(UnaryOp::Clz, bits);
        let lane = self.b.binary_const(BinaryOp::Xor, above, 63);
        self.fetch(all, lane)
    }

    /// Large results go past the caches, which spares reading the lines that they overwrite.
    pub(super) fn store_whole(&mut self, inst: Value, mem: Mem, address: Value, vector: Value) {
        let object = self.objects.of(self.source, self.source[inst].args[0]);
        let is_output = matches!(object, Object::Param(param) if self.facts.pointee(param).exclusive)
            && object.space(self.facts) == Some(Space::Global);
        let fills_lines = u64::from(self.b.ty(vector).bytes()) >= CACHE_LINE && !mem.volatile;
        if !(self.facts.outgrows_caches && is_output && fills_lines && !self.read.contains(&object)) {
            return self.b.store(mem, address, vector);
        }
        let number = self.b.cast(Cast::Bitcast, Type::I64, address);
        let offset = self.b.binary_const(BinaryOp::And, number, CACHE_LINE - 1);
        let is_aligned = self.b.compare_const(Condition::Eq, offset, 0);
        let [aligned, unaligned, after] = [(); 3].map(|()| sibling(&mut self.b));
        self.b.branch(is_aligned, aligned, unaligned);
        for (block, flags) in [(aligned, Flags::STREAMING), (unaligned, Flags::empty())] {
            self.b.block = block;
            self.b.push_flagged(Op::Store(mem), Type::VOID, &[address, vector], flags);
            self.b.jump(after, &[]);
        }
        self.b.block = after;
    }

    /// Local and private memory belong to this thread and have a margin, so lanes that are off need no mask there.
    fn is_in_arena(&self, address: Value) -> bool {
        match self.objects.of(self.source, address) {
            Object::Slot(_) => true,
            object => object.space(self.facts) == Some(Space::Local),
        }
    }

    pub(super) fn indexed(&mut self, Access { inst, row, mem, ty, stored, lanes }: Access, address: Value) {
        let (base, indices, scale) = self.base_and_indices(address, row);
        let args: Vec<_> = [base, indices].into_iter().chain(stored).chain(lanes).collect();
        if stored.is_some() {
            self.b.push(Op::Scatter { scale, mem }, Type::VOID, &args);
        } else {
            let loaded = self.b.push(Op::Gather { scale, mem }, ty, &args);
            self.define(inst, row, Part::Vector, loaded);
        }
    }

    pub(super) fn base_and_indices(&mut self, address: Value, row: u16) -> (Value, Value, u8) {
        if let Form::Linear(stride) = self.form(address) {
            let fits = stride.checked_mul(self.tile.lanes.into()).is_some_and(|span| i32::try_from(span).is_ok());
            return (self.first(address, row), self.steps(if fits { Type::I32 } else { Type::I64 }, stride), 1);
        }
        let (pointer, offset) = split_offset(self.source, address);
        let node = &self.source[pointer];
        if node.op != Op::PtrAdd || self.form(node.args[0]) != Form::UNIFORM {
            let pointers = self.vector(pointer, row);
            return (self.b.constant(Type::PTR, offset as u64), self.b.cast(Cast::Bitcast, Type::I64, pointers), 1);
        }
        let (base, (index, scale)) = (self.first(node.args[0], row), split_scale(self.source, node.args[1]));
        let indices = match (self.source[index].op, &self.source[index].args[..]) {
            (Op::Cast(cast @ (Cast::SExt | Cast::ZExt)), &[narrow])
                if self.source.ty(narrow).bits() < 32 || cast == Cast::SExt =>
            {
                let narrow = self.vector(narrow, row);
                self.b.cast(cast, Type::I32, narrow)
            }
            _ => self.vector(index, row),
        };
        (self.b.ptr_offset(base, offset), indices, scale)
    }

    pub(super) fn shuffle(&mut self, vectors: &[Value], pattern: impl IntoIterator<Item = u64>) -> Value {
        let pattern = self.b.func.constant_lanes(Type::I32, pattern);
        let ty = self.b.ty(pattern).with_lane_type(self.b.ty(vectors[0]));
        self.b.push(Op::Shuffle, ty, &[&[pattern], vectors].concat())
    }
}

/// One row of a load or a store.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub inst: Value,
    pub row: u16,
    pub mem: Mem,
    pub ty: Type,
    pub stored: Option<Value>,
    pub lanes: Option<Value>,
}
