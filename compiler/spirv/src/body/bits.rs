//! Counting, reversing, inserting and extracting bits.

use smallvec::smallvec;
use spirv::Op as Spv;
use tandem_clc::emit::Lanes;
use tandem_ir::{BinaryOp, Condition, Type, UnaryOp, Value};

use super::{Operation, Writer, plain};
use crate::Result;

impl Writer<'_> {
    /// Exchanges neighbouring bits, then pairs of them, and so on.
    pub(super) fn reversed(&mut self, ty: Type, x: Value) -> Value {
        let (code, whole) = (&mut self.emit.code, Type::int(8 * ty.lane_bytes() as u16));
        let mut x = code.resize(whole, x, false);
        for distance in (0..whole.bits().ilog2()).map(|step| 1 << step) {
            let mask = u64::MAX / ((1 << distance) + 1);
            let low = code.binary_const(BinaryOp::And, x, mask);
            let raised = code.binary_const(BinaryOp::Shl, low, distance);
            let high = code.binary_const(BinaryOp::LShr, x, distance);
            let lowered = code.binary_const(BinaryOp::And, high, mask);
            x = code.binary(BinaryOp::Or, raised, lowered);
        }
        let x = code.binary_const(BinaryOp::LShr, x, (whole.bits() - ty.bits()).into());
        code.resize(ty, x, false)
    }

    /// A field is cut out by shifting it to the top and back down. For an insertion, that makes the mask.
    pub(super) fn bit_field(&mut self, operation: &Operation) -> Result<Lanes> {
        let (ty, op) = (operation.ty.number(false)?.ir(), operation.op);
        let (values, &[offset, count]) = operation.args.split_last_chunk().ok_or("an operand is missing")?;
        let [offset, count] =
            [self.index(offset, false)?, self.index(count, false)?].map(|x| self.emit.code.resize(ty, x, false));
        let code = &mut self.emit.code;
        let [width, ones, zero] = [ty.bits().into(), u64::MAX, 0].map(|bits| code.constant(ty, bits));
        let (spare, is_empty) = (code.binary(BinaryOp::Sub, width, count), code.compare(Condition::Eq, count, zero));
        let above = code.binary(BinaryOp::Sub, spare, offset);
        self.each_lane(values, |this, _, base, new| {
            let code = &mut this.emit.code;
            let (shift, x) = match op {
                Spv::BitFieldInsert => (BinaryOp::LShr, ones),
                Spv::BitFieldSExtract => (BinaryOp::AShr, code.binary(BinaryOp::Shl, base[0], above)),
                _ => (BinaryOp::LShr, code.binary(BinaryOp::Shl, base[0], above)),
            };
            let field = code.binary(shift, x, spare);
            let field = code.select(is_empty, zero, field);
            if op != Spv::BitFieldInsert {
                return Ok(smallvec![field]);
            }
            let [mask, new] = [field, new[0]].map(|x| code.binary(BinaryOp::Shl, x, offset));
            this.builtin("bitselect", Some(operation.ty.number(false)?.into()), &[base[0], new, mask].map(plain))
        })
    }

    /// The leading zeros, the trailing zeros or the ones of an integer of any width, as an i64.
    pub(super) fn count_bits(&mut self, op: UnaryOp, bits: u32, x: &[Value]) -> Value {
        let (mut limbs, code) = (self.extended(x, bits, false, 0), &mut self.emit.code);
        if op == UnaryOp::Ctz {
            limbs.reverse();
        }
        // A count of zeros goes on into the limbs before this one only if this one is all zeros.
        let total = limbs.iter().fold(code.constant(Type::I64, 0), |before, &limb| {
            let (own, is_zero) = (code.unary(op, limb), code.compare_const(Condition::Eq, limb, 0));
            let sum = code.binary(BinaryOp::Add, own, before);
            if op == UnaryOp::Popcount { sum } else { code.select(is_zero, sum, own) }
        });
        match op {
            UnaryOp::Clz => code.binary_const(BinaryOp::Sub, total, (bits.next_multiple_of(64) - bits).into()),
            _ => code.binary_const(BinaryOp::UMin, total, bits.into()),
        }
    }
}
