//! Holds and converts the values of a tile.

use std::ops::Range;

use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Node, Op, Type, Value, Var};

use super::{Part, Vectorizer};
use crate::edit::copy::import_floating;
use crate::simt::divergence::Form;

impl Vectorizer<'_> {
    pub(super) fn form(&self, value: Value) -> Form {
        self.divergence.shape(value).form
    }

    pub(super) fn rows_of(&self, value: Value) -> Range<u16> {
        0..if self.divergence.shape(value).per_row { self.tile.rows } else { 1 }
    }

    pub(super) fn wide(&self, ty: Type) -> Type {
        ty.with_lanes(self.tile.lanes)
    }

    fn key(&self, value: Value, row: u16, part: Part) -> (Value, u16, Part) {
        (value, row.min(self.rows_of(value).end - 1), part)
    }

    pub(super) fn type_of(&self, value: Value, part: Part) -> Type {
        match part {
            Part::First => self.source.ty(value),
            Part::Guard => Type::BOOL,
            Part::Vector => self.wide(self.source.ty(value)),
        }
    }

    fn var(&mut self, key @ (value, _, part): (Value, u16, Part)) -> Var {
        let ty = self.type_of(value, part);
        *self.vars.entry(key).or_insert_with(|| self.b.func.vars.push(ty))
    }

    pub(super) fn define(&mut self, value: Value, row: u16, part: Part, new: Value) {
        if self.source.ty(value) != Type::VOID {
            let key = self.key(value, row, part);
            let var = self.var(key);
            self.b.set(var, new);
            self.latest.remove(&self.key(value, row, Part::Vector));
            self.latest.insert(key, (self.b.block, new));
        }
    }

    /// Comes before code that may be skipped. Else its results would be kept from one tile to the next.
    pub(super) fn forget(&mut self, inst: Value, row: u16) {
        if self.source.ty(inst) != Type::VOID {
            let part = if self.form(inst) == Form::UNIFORM { Part::First } else { Part::Vector };
            let nothing = self.b.func.undef(self.type_of(inst, part));
            self.define(inst, row, part, nothing);
        }
    }

    pub(super) fn held(&mut self, value: Value, row: u16, part: Part) -> Value {
        self.remembering(self.key(value, row, part), |this, key| {
            let var = this.var(key);
            this.b.get(var)
        })
    }

    fn remembering(
        &mut self,
        key: (Value, u16, Part),
        compute: impl FnOnce(&mut Self, (Value, u16, Part)) -> Value,
    ) -> Value {
        match self.latest.get(&key) {
            Some(&(block, known)) if block == self.b.block => known,
            _ => {
                let computed = compute(self, key);
                self.latest.insert(key, (self.b.block, computed));
                computed
            }
        }
    }

    /// The first lane of a value that is linear, or would be if its guard held.
    pub(super) fn first(&mut self, value: Value, row: u16) -> Value {
        if self.source[value].op.is_floating() {
            return import_floating(self.b.func, self.source, value, 0);
        }
        self.held(value, row, Part::First)
    }

    /// Likewise the last lane.
    pub(super) fn last(&mut self, value: Value, row: u16) -> Value {
        let (first, distance) =
            (self.first(value, row), self.stride(value).wrapping_mul(i64::from(self.tile.lanes) - 1));
        let distance = self.b.constant(self.b.ty(first).as_int(), distance as u64);
        if self.stride(value) == 0 { first } else { self.advance(first, distance) }
    }

    pub(super) fn stride(&self, value: Value) -> i64 {
        self.form(value).stride().expect("the value is linear")
    }

    pub(super) fn advance(&mut self, start: Value, by: Value) -> Value {
        if self.b.ty(start).is_ptr() { self.b.ptr_add(start, by) } else { self.b.binary(BinaryOp::Add, start, by) }
    }

    pub(super) fn splat(&mut self, scalar: Value) -> Value {
        self.b.push(Op::Splat, self.wide(self.b.ty(scalar)), &[scalar])
    }

    /// The constant vector `0, stride, 2 * stride`, and so on.
    pub(super) fn steps(&mut self, ty: Type, stride: i64) -> Value {
        self.b.func.constant_lanes(ty, (0..i64::from(self.tile.lanes)).map(|lane| lane.wrapping_mul(stride) as u64))
    }

    /// All lanes of a value. A vector that the value is not held as is computed here, where it is needed.
    pub(super) fn vector(&mut self, value: Value, row: u16) -> Value {
        let key = self.key(value, row, Part::Vector);
        match self.form(value) {
            Form::Varying | Form::Unseen => self.held(value, row, Part::Vector),
            Form::Likely(_) if self.source[value].op == Op::Param => self.held(value, row, Part::Vector),
            Form::Likely(_) => self.remembering(key, |this, _| this.widen(&this.source[value], row)),
            Form::Linear(stride) => self.remembering(key, |this, _| {
                let first = this.first(value, row);
                let firsts = this.splat(first);
                let steps = this.steps(this.b.ty(first).as_int(), stride);
                if stride == 0 { firsts } else { this.advance(firsts, steps) }
            }),
        }
    }

    /// A pure operation on whole vectors.
    pub(super) fn widen(&mut self, node: &Node, row: u16) -> Value {
        let args: SmallVec<[_; 3]> = node.args.iter().map(|&arg| self.vector(arg, row)).collect();
        self.b.push(node.op, self.wide(node.ty), &args)
    }

    /// An operation on first lanes. That lane may be off, so promises about wrapping do not hold for it.
    pub(super) fn on_first_lane(&mut self, node: &Node, row: u16) -> Value {
        let args: SmallVec<[_; 3]> = node.args.iter().map(|&arg| self.first(arg, row)).collect();
        self.b.push(node.op, node.ty, &args)
    }
}
