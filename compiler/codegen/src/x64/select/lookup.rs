//! Look-ups in a table that is held in registers.

use regalloc2::VReg;
use tandem_ir::{BinaryOp, Type, Value};

use super::{Selector, size_index};
use crate::x64::machine::Parts;
use crate::x64::opcode::vector;

impl Selector<'_> {
    pub(super) fn lookup(&mut self, indices: Value, table: Value) -> Parts {
        let (registers, each) = (self.parts(table), self.part_type(self.func.ty(table)));
        self.map_parts([indices], |this, part, [indices]| this.look_in(&registers, each, part, indices))
    }

    /// Looks in both halves of the table, and lets the index's highest bit choose.
    fn look_in(&mut self, table: &[VReg], each: Type, part: Type, indices: VReg) -> VReg {
        let (size, length) = (size_index(part), each.bytes().max(part.bytes()));
        match *table {
            [only] => return self.binary(vector::PERMUTE[size], length, indices, only),
            [low, high] if self.target.avx512 => {
                return self.permute_two(vector::PERMUTE_TWO[size], length, indices, [low, high]);
            }
            _ => {}
        }
        let (low, high) = table.split_at(table.len() / 2);
        let bit = (u32::from(each.lanes) * low.len() as u32).ilog2();
        let is_high = self.once((vector::SHL.immediate[size], part.bytes(), [indices; 2], bit), |this| {
            let signs = this.shift(BinaryOp::Shl, part, indices, part.bits() - 1 - bit);
            this.signs_as_mask(part, signs)
        });
        let [low, high] = [low, high].map(|half| self.look_in(half, each, part, indices));
        self.blend(part, is_high, high, low)
    }
}
