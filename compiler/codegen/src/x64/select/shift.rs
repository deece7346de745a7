//! Shifts and rotations of vectors.

use regalloc2::VReg;
use tandem_ir::{BinaryOp, Condition, Op, Type, Value};

use super::facts::unsigned_bits;
use super::integer::viewed;
use super::{Selector, sign_bit, size_index};
use crate::x64::machine::{Arg, Parts};
use crate::x64::opcode::scalar;
use crate::x64::opcode::vector::{self, Shift};

fn family(op: BinaryOp) -> &'static Shift {
    match op {
        BinaryOp::Shl => vector::SHL,
        BinaryOp::LShr => vector::LSHR,
        BinaryOp::AShr => vector::ASHR,
        _ => vector::ROTL,
    }
}

impl Selector<'_> {
    pub(super) fn shift_instruction(&mut self, op: BinaryOp, a: Value, b: Value) -> Parts {
        let ty = self.func.ty(a);
        let (bits, uniform) = (ty.bits(), family(op).uniform[size_index(ty)]);
        if let Some(count) = self.func.as_const(b) {
            return self.map_parts([a], |this, part, [x]| this.shift(op, part, x, count as u32 % bits));
        }
        if let Some([count]) = self.operands(b, Op::Splat).filter(|_| self.has(uniform)) {
            let count = self.register(count);
            let count = self.alu_immediate(scalar::AND, 4, count, bits as i32 - 1);
            let count = self.move_to_vector(Type::I32, count);
            return self.map_parts([a], |this, part, [x]| this.lanewise(uniform, part, x, count));
        }
        let wraps = op == BinaryOp::RotL && self.has(vector::ROTL.variable[size_index(ty)]);
        let is_reduced = wraps || unsigned_bits(self.func, b) <= bits.ilog2();
        self.map_parts([a, b], |this, part, [x, count]| {
            let reduce = |this: &mut Self| this.integer_with(BinaryOp::And, part, count, (bits - 1).into());
            let key = (vector::AND[0], part.bytes(), [count; 2], bits);
            let count = if is_reduced { count } else { this.once(key, reduce) };
            this.integer(op, part, x, count)
        })
    }

    /// Shifts or rotates by a count below the width.
    pub(super) fn shift(&mut self, op: BinaryOp, part: Type, x: VReg, count: u32) -> VReg {
        let (instruction, bytes) = (family(op).immediate[size_index(part)], part.bytes());
        if count == 0 {
            return x;
        }
        if self.has(instruction) {
            let result = self.produce(instruction, bytes, &[Arg::Use(x, bytes as u8), Arg::byte(count)]);
            self.allow_mask(part);
            return result;
        }
        match op {
            BinaryOp::RotL if count.is_multiple_of(8) => {
                let size = part.lane_bytes() as usize;
                let from = |byte: usize| (byte - byte % size + (byte + size - count as usize / 8) % size) as u8;
                self.shuffle_bytes(bytes, x, &std::array::from_fn(from))
            }
            BinaryOp::RotL => {
                let left = self.shift(BinaryOp::Shl, part, x, count);
                let right = self.shift(BinaryOp::LShr, part, x, part.bits() - count);
                self.integer(BinaryOp::Or, part, left, right)
            }
            BinaryOp::AShr if count == part.bits() - 1 && !self.target.avx512 => {
                let zero = self.lanes_constant(part, 0);
                self.compare_integer_lanes(Condition::SLt, part, x, zero).0
            }
            BinaryOp::AShr => {
                let shifted = self.shift(BinaryOp::LShr, part, x, count);
                let sign = self.lanes_constant(part, sign_bit(part) >> count);
                self.spread_sign(part, shifted, sign)
            }
            // Bytes shift as words, and lose the bits that came from their neighbours.
            _ => {
                let shifted = self.shift(op, viewed(part, 16), x, count);
                self.integer_with(
                    BinaryOp::And,
                    part,
                    shifted,
                    if op == BinaryOp::Shl { 0xff << count } else { 0xff >> count },
                )
            }
        }
    }

    /// Makes an arithmetic shift of a logical one.
    pub(super) fn sign_filled(&mut self, part: Type, x: VReg, shift: impl Fn(&mut Self, VReg) -> VReg) -> VReg {
        let sign = self.lanes_constant(part, sign_bit(part));
        let (shifted, sign) = (shift(self, x), shift(self, sign));
        self.spread_sign(part, shifted, sign)
    }

    /// Copies the bit that `sign` marks into the zeros above it.
    fn spread_sign(&mut self, part: Type, x: VReg, sign: VReg) -> VReg {
        let flipped = self.integer(BinaryOp::Xor, part, x, sign);
        self.integer(BinaryOp::Sub, part, flipped, sign)
    }

    /// Relies on a shift by the whole width giving zero, as each of x86's vector shifts does.
    pub(super) fn rotate_by_lanes(&mut self, part: Type, x: VReg, count: VReg) -> VReg {
        let width = self.lanes_constant(part, part.bits().into());
        let rest = self.integer(BinaryOp::Sub, part, width, count);
        let (left, right) = (self.integer(BinaryOp::Shl, part, x, count), self.integer(BinaryOp::LShr, part, x, rest));
        self.integer(BinaryOp::Or, part, left, right)
    }
}
