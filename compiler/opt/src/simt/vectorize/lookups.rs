//! Loads whose lanes are looked up in a small table.

use tandem_ir::{BinaryOp, Cast, Condition, Op, Type, Value};

use super::memory::Access;
use super::{Part, Vectorizer};
use crate::analysis::memory::{PAGE_BYTES, Place, is_always_readable, split_offset};
use crate::simt::tables::Table;

impl Vectorizer<'_> {
    pub(super) fn look_up(&mut self, access @ Access { inst, row, mem, ty, .. }: Access, address: Value, table: Table) {
        let (mut start, mut indices, scale) = self.base_and_indices(address, row);
        let mut guard = None;
        if table.slides {
            let first = self.b.push(Op::Extract(0), self.b.ty(indices).lane_type(), &[indices]);
            let (firsts, wide) = (self.splat(first), self.b.resize(Type::I64, first, true));
            let is_later = self.b.compare(Condition::SLe, firsts, indices);
            let skipped = self.b.binary_const(BinaryOp::Mul, wide, scale.into());
            (start, indices) = (self.b.ptr_add(start, skipped), self.b.binary(BinaryOp::Sub, indices, firsts));
            let is_near = self.b.compare_const(Condition::ULt, indices, (table.bytes / u32::from(scale)).into());
            let mut is_inside = self.b.binary(BinaryOp::And, is_later, is_near);
            if let Some(lanes) = access.lanes {
                let is_off = self.b.not(lanes);
                is_inside = self.b.binary(BinaryOp::Or, is_inside, is_off);
            }
            guard = Some(self.b.push(Op::All, Type::BOOL, &[is_inside]));
        }
        if table.slides || !self.is_readable(access, address, table) {
            // Some lane is on and lies in the table, so its page can be read.
            let number = self.b.cast(Cast::Bitcast, Type::I64, start);
            let in_page = self.b.binary_const(BinaryOp::And, number, PAGE_BYTES - 1);
            let fits = self.b.compare_const(Condition::ULe, in_page, PAGE_BYTES - u64::from(table.bytes));
            guard = Some(guard.map_or(fits, |guard| self.b.binary(BinaryOp::And, guard, fits)));
        }
        self.either_way(guard, |this, holds| {
            if !holds {
                return this.indexed(access, address);
            }
            let words = this.b.load(mem, Type::I32.with_lanes(table.bytes as u16 / 4), start);
            let found = this.elements(words, indices, scale);
            let found = this.b.resize(ty.as_int(), found, false);
            let found = this.b.cast(Cast::Bitcast, ty, found);
            this.define(inst, row, Part::Vector, found);
        });
    }

    /// Whether the whole of a table that starts at index zero lies in a variable.
    fn is_readable(&self, Access { mem, .. }: Access, address: Value, table: Table) -> bool {
        let (pointer, ahead) = split_offset(self.source, address);
        let bytes = u64::try_from(ahead).ok().map(|ahead| ahead + u64::from(table.bytes));
        let place = Place { address: self.source[pointer].args[0], bytes, mem, is_written: false };
        is_always_readable(self.source, self.facts, place)
    }

    /// Words whose low bytes are those at each index.
    fn elements(&mut self, words: Value, indices: Value, scale: u8) -> Value {
        let (indices, steps) = (self.b.resize(Type::I32, indices, true), u64::from(scale.ilog2()));
        let ty = self.b.ty(indices);
        if steps >= 2 {
            let places = self.b.binary_const(BinaryOp::Shl, indices, steps - 2);
            return self.b.push(Op::Lookup, ty, &[places, words]);
        }
        let places = self.b.binary_const(BinaryOp::LShr, indices, 2 - steps);
        let (found, bits) =
            (self.b.push(Op::Lookup, ty, &[places, words]), self.b.binary_const(BinaryOp::Shl, indices, 3 + steps));
        self.b.binary(BinaryOp::LShr, found, bits)
    }
}
