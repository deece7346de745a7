//! Rules for conversions.

use tandem_ir::Cast::{self, Bitcast, FConvert, SExt, SToF, Trunc, UToF, ZExt};
use tandem_ir::{BinaryOp, Flags, Node, Op, Type, Value};

use crate::scalar::simplify::Simplifier;

/// How deep a truncation is pushed into an expression.
const MAX_NARROWING: u32 = 6;

impl Simplifier<'_> {
    pub(super) fn fold_cast(&mut self, cast: Cast, node: &Node, x: Value) -> Option<Value> {
        let (to, from) = (node.ty, self.func.ty(x));
        if to == from {
            return Some(x);
        }
        if let (Op::Cast(earlier), &[source]) = (self.func[x].op, &self.func[x].args[..])
            && let Some(direct) = self.fold_two_casts(earlier, cast, to, source, x)
        {
            return Some(direct);
        }
        let range = self.range(x);
        match cast {
            Bitcast | Trunc if self.func[x].op == Op::Undef => Some(self.func.undef(to)),
            // Signed conversions are the ones that processors have, and the narrower the better.
            UToF if range.is_natural() => Some(self.cast(SToF, to, x)),
            SToF if from.bits() == 64 && range.fits(Type::I32) => {
                let narrow = self.cast(Trunc, from.with_lane_type(Type::I32), x);
                Some(self.cast(SToF, to, narrow))
            }
            Trunc if from.bits() == 64 && to.bits() == 32 && self.narrows_for_free(x) => self.narrow(to, x),
            _ => None,
        }
    }

    fn fold_two_casts(&mut self, first: Cast, second: Cast, to: Type, source: Value, between: Value) -> Option<Value> {
        let from = self.func.ty(source);
        let resized = |extension| if to.bits() < from.bits() { Trunc } else { extension };
        let direct = match (first, second) {
            _ if from.bits() > 64 => return None,
            (Bitcast, Bitcast) | (Trunc, Trunc) | (SExt, SExt) | (ZExt, ZExt | SExt) => first,
            (ZExt | SExt, Trunc) => resized(first),
            (Trunc, SExt) if self.range(source).fits(self.func.ty(between)) => resized(SExt),
            (Trunc, ZExt) if self.range(source).fits(self.func.ty(between)) && self.range(source).is_natural() => {
                resized(ZExt)
            }
            (FConvert, FConvert) if from.bits() < self.func.ty(between).bits() => FConvert,
            _ => return None,
        };
        Some(self.cast(direct, to, source))
    }

    /// Whether the low half of a 64-bit value comes from 32-bit arithmetic on values that are at hand.
    pub(super) fn narrows_for_free(&self, value: Value) -> bool {
        self.narrows_within(value, MAX_NARROWING)
    }

    fn narrows_within(&self, value: Value, depth: u32) -> bool {
        match self.func[value].op {
            Op::Const(_) | Op::Query(..) | Op::Cast(ZExt | SExt) => true,
            _ => {
                depth > 0
                    && self.keeps_low_half(value)
                    && self.func[value].args.iter().all(|&arg| self.narrows_within(arg, depth - 1))
            }
        }
    }

    /// Whether the low half of a result depends only on the low halves of its operands.
    fn keeps_low_half(&self, value: Value) -> bool {
        let Node { op: Op::Binary(op), args, .. } = &self.func[value] else { return false };
        let is_short = |&arg: &Value| self.range(arg).is_natural() && self.range(arg).fits(Type::I32);
        let is_short_shift = self.func.as_const(args[1]).is_some_and(|count| count < 32);
        match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => true,
            BinaryOp::Shl => is_short_shift,
            BinaryOp::LShr => is_short_shift && is_short(&args[0]),
            BinaryOp::UDiv | BinaryOp::URem | BinaryOp::UMin | BinaryOp::UMax => args.iter().all(is_short),
            _ => false,
        }
    }

    fn narrow(&mut self, to: Type, value: Value) -> Option<Value> {
        let (op @ Op::Binary(_), &[a, b]) = (self.func[value].op, &self.func[value].args[..]) else { return None };
        let args = [a, b].map(|arg| self.cast(Trunc, to, arg));
        Some(self.emit(op, to, &args, Flags::empty()))
    }
}
