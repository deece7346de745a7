//! Comparisons of lanes, and choices between them.

use regalloc2::VReg;
use tandem_ir::{BinaryOp, Condition, Op, Type, Value};

use super::build::source;
use super::facts::is_non_negative;
use super::mask::Mask;
use super::{Selector, float_index, sign_bit, size_index};
use crate::x64::machine::{Arg, Parts};
use crate::x64::opcode::{self, vector};

impl Selector<'_> {
    pub(super) fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Mask {
        let are_small = || is_non_negative(self.func, a) && is_non_negative(self.func, b);
        let condition = match condition {
            Condition::ULt if are_small() => Condition::SLt,
            Condition::ULe if are_small() => Condition::SLe,
            other => other,
        };
        let mut inverted = false;
        let parts = self.map_parts([a, b], |this, part, [a, b]| {
            if condition.is_float() {
                return this.compare_float_lanes(condition, part, a, b);
            }
            let result;
            (result, inverted) = this.compare_integer_lanes(condition, part, a, b);
            result
        });
        Mask { parts, inverted }
    }

    fn compare_into_k(&mut self, op: opcode::Op, part: Type, a: VReg, b: VReg, predicate: u32) -> VReg {
        let bytes = part.bytes();
        let result =
            self.produce_mask(op, bytes, &[Arg::Use(a, bytes as u8), source(op, bytes, b), Arg::byte(predicate)]);
        self.allow_mask(part);
        result
    }

    pub(super) fn compare_float_lanes(&mut self, condition: Condition, part: Type, a: VReg, b: VReg) -> VReg {
        // The predicates of `vcmpps`, for these operands and for the two exchanged.
        let [predicate, mirrored] = match condition {
            Condition::FEq => [0, 0],
            Condition::FLt => [0x11, 0x1e],
            Condition::FLe => [0x12, 0x1d],
            Condition::FNe => [4, 4],
            _ => [3, 3],
        };
        let (a, b, predicate) = if self.is_fresh_constant(a) { (b, a, mirrored) } else { (a, b, predicate) };
        match self.target.avx512 {
            true => self.compare_into_k(vector::K_FCMP[float_index(part)], part, a, b, predicate),
            false => self.binary_immediate(vector::FCMP[float_index(part)], part.bytes(), a, b, predicate),
        }
    }

    /// Whether one of the last instructions loaded a register from the pool, which it need not if it comes second.
    fn is_fresh_constant(&mut self, register: VReg) -> bool {
        let mut recent = self.current().insts.iter().rev().take(4);
        recent.any(|inst| inst.address.is_constant() && inst.defs().next() == Some(register))
    }

    /// Also gives whether the result is inverted, as AVX2 tests only for "equal" and signed "greater".
    pub(super) fn compare_integer_lanes(&mut self, condition: Condition, part: Type, a: VReg, b: VReg) -> (VReg, bool) {
        let (size, bytes) = (size_index(part), part.bytes());
        let unsigned = matches!(condition, Condition::ULt | Condition::ULe);
        let is_strict = matches!(condition, Condition::SLt | Condition::ULt);
        if self.target.avx512 {
            let [predicate, mirrored] = match condition {
                Condition::Eq => [0, 0],
                Condition::Ne => [4, 4],
                _ if is_strict => [1, 6],
                _ => [2, 5],
            };
            let (a, b, predicate) = if self.is_fresh_constant(a) { (b, a, mirrored) } else { (a, b, predicate) };
            let op = if unsigned { vector::K_CMP_UNSIGNED[size] } else { vector::K_CMP[size] };
            return (self.compare_into_k(op, part, a, b, predicate), false);
        }
        if matches!(condition, Condition::Eq | Condition::Ne) {
            return (self.binary(vector::CMP_EQ[size], bytes, a, b), condition == Condition::Ne);
        }
        // `a < b` is `b > a`, and `a <= b` is `!(a > b)`.
        let (greater, less) = if is_strict { (b, a) } else { (a, b) };
        if unsigned && self.has(vector::UMIN[size]) {
            let least = self.integer(BinaryOp::UMin, part, greater, less);
            return (self.binary(vector::CMP_EQ[size], bytes, least, greater), is_strict);
        }
        let bias = |x| if unsigned { self.integer_with(BinaryOp::Xor, part, x, sign_bit(part)) } else { x };
        let [greater, less] = [greater, less].map(bias);
        (self.binary(vector::CMP_GT[size], bytes, greater, less), !is_strict)
    }

    pub(super) fn blend(&mut self, part: Type, mask: VReg, if_true: VReg, if_false: VReg) -> VReg {
        let bytes = part.bytes();
        let (op, mask) = match self.target.avx512 {
            true => (vector::K_BLEND[size_index(part)], Arg::Merge(mask)),
            false => (vector::BLENDV[size_index(part)], Arg::Use(mask, bytes as u8)),
        };
        let result = self.produce(op, bytes, &[Arg::Use(if_false, bytes as u8), source(op, bytes, if_true), mask]);
        self.allow_mask(part);
        result
    }

    /// Blends by a constant. With AVX2, lanes must have four bytes.
    pub(super) fn blend_fixed(&mut self, part: Type, bits: u64, if_true: VReg, if_false: VReg) -> VReg {
        if !self.target.avx512 {
            return self.binary_immediate(vector::PBLENDD, part.bytes(), if_false, if_true, bits as u32 & 0xff);
        }
        let mask = self.fixed_mask(part, bits);
        self.blend(part, mask, if_true, if_false)
    }

    pub(super) fn select_lanes(&mut self, ty: Type, condition: Value, if_true: Value, if_false: Value) -> Parts {
        // These two are what `vminps` and `vmaxps` do, also with NaNs and zeros.
        match self.operands(condition, Op::Compare(Condition::FLt)) {
            Some(compared) if compared == [if_true, if_false] => {
                return self.float_values(&vector::FMIN, if_true, if_false);
            }
            Some(compared) if compared == [if_false, if_true] => {
                return self.float_values(&vector::FMAX, if_true, if_false);
            }
            _ => {}
        }
        let mask = self.condition_mask(condition, ty);
        let (on, off) = if mask.inverted { (if_false, if_true) } else { (if_true, if_false) };
        let is_zero = [on, off].map(|value| self.func.as_const(value) == Some(0));
        let (on, off, part) = (self.parts(on), self.parts(off), self.part_type(ty));
        let each = |((mask, on), off)| match is_zero {
            [_, true] => self.keep_lanes(part, mask, on),
            [true, _] if !self.target.avx512 => self.binary(vector::ANDN[0], part.bytes(), mask, off),
            _ => self.blend(part, mask, on, off),
        };
        mask.parts.into_iter().zip(on).zip(off).map(each).collect()
    }

    /// Clears the lanes that are off.
    pub(super) fn keep_lanes(&mut self, part: Type, mask: VReg, x: VReg) -> VReg {
        if !self.target.avx512 {
            return self.binary(vector::AND[0], part.bytes(), mask, x);
        }
        let op = vector::K_MOVE[size_index(part)];
        let result = self.produce(op, part.bytes(), &[source(op, part.bytes(), x), Arg::Zeroing(mask)]);
        self.allow_mask(part);
        result
    }
}
