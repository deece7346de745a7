//! Rules for comparisons and selects.

use tandem_ir::Condition::{self, Eq, FEq, FNe, Ne, SLe, SLt, ULe, ULt};
use tandem_ir::{BinaryOp, Cast, Flags, Op, Type, Value};

use crate::analysis::range::Range;
use crate::scalar::simplify::Simplifier;

impl Simplifier<'_> {
    fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(condition), self.func.ty(a).with_lane_type(Type::BOOL), &[a, b], Flags::empty())
    }

    /// The comparison that holds when this one does not, if there is one.
    pub(super) fn invert_compare(&mut self, value: Value) -> Option<Value> {
        let (Op::Compare(condition), &[a, b]) = (self.func[value].op, &self.func[value].args[..]) else { return None };
        // A mask and its opposite are usually both needed, and flipping one is cheaper than comparing again.
        if self.func.ty(a).is_vector() {
            return None;
        }
        Some(match condition {
            Eq => self.compare(Ne, a, b),
            Ne => self.compare(Eq, a, b),
            FEq => self.compare(FNe, a, b),
            FNe => self.compare(FEq, a, b),
            SLt => self.compare(SLe, b, a),
            SLe => self.compare(SLt, b, a),
            ULt => self.compare(ULe, b, a),
            ULe => self.compare(ULt, b, a),
            _ => return None,
        })
    }

    pub(super) fn fold_compare(&mut self, condition: Condition, ty: Type, a: Value, b: Value) -> Option<Value> {
        let operand = self.func.ty(a);
        if condition.is_float() {
            return None;
        }
        let (left, right) = (self.range(a), self.range(b));
        let settled =
            if a == b { Some(matches!(condition, Eq | SLe | ULe)) } else { Range::decide(condition, left, right) };
        if let Some(holds) = settled {
            return Some(self.func.constant(ty, holds.into()));
        }
        if operand.is_bool() && matches!(condition, Eq | Ne) {
            let differ = self.binary(BinaryOp::Xor, a, b);
            return Some(if condition == Ne { differ } else { self.not(differ) });
        }
        // Vector units compare signed numbers only.
        if matches!(condition, ULt | ULe) && left.is_natural() && right.is_natural() {
            return Some(self.compare(if condition == ULt { SLt } else { SLe }, a, b));
        }
        if let [Some(a), Some(b)] = [a, b].map(|side| self.unary_parts(side, Op::Cast(Cast::ZExt)))
            && matches!(condition, Eq | Ne)
            && [a, b].iter().all(|&side| self.func.ty(side).is_bool())
        {
            return Some(self.compare(condition, a, b));
        }
        self.compare_two_valued(condition, a, b).or_else(|| self.compare_narrower(condition, a, b))
    }

    /// A comparison of a constant with a truth value that was turned into a number.
    fn compare_two_valued(&mut self, condition: Condition, a: Value, b: Value) -> Option<Value> {
        let (side, node) = if self.func.as_const(b).is_some() { (0, &self.func[a]) } else { (1, &self.func[b]) };
        let (ty, other) = (node.ty, self.func.as_const([b, a][side])?);
        let (test, outcomes) = match (node.op, &node.args[..]) {
            (Op::Cast(Cast::ZExt), &[test]) => (test, [1, 0]),
            (Op::Cast(Cast::SExt), &[test]) => (test, [ty.mask(), 0]),
            (Op::Select, &[test, yes, no]) => (test, [self.func.as_const(yes)?, self.func.as_const(no)?]),
            _ => return None,
        };
        let mask = ty.with_lane_type(Type::BOOL);
        if self.func.ty(test) != mask {
            return None;
        }
        let [yes, no] = outcomes.map(|bits| {
            let operands = if side == 0 { [bits, other] } else { [other, bits] };
            let [a, b] = operands.map(|bits| self.func.constant(ty, bits));
            self.compare(condition, a, b)
        });
        Some(self.emit(Op::Select, mask, &[test, yes, no], Flags::empty()))
    }

    /// Compares at the least width that holds both numbers.
    fn compare_narrower(&mut self, condition: Condition, a: Value, b: Value) -> Option<Value> {
        let (ty, both) = (self.func.ty(a), self.range(a).union(self.range(b)));
        let unsigned = match condition {
            SLt => ULt,
            SLe => ULe,
            other => other,
        };
        let mut widths = [Type::I8, Type::I16, Type::I32].into_iter().filter(|narrow| narrow.bits() < ty.bits());
        let (narrow, condition) = widths.find_map(|narrow| {
            let fits_unsigned = both.is_natural() && both.max <= narrow.mask().into() && narrow != Type::I32;
            let condition = if both.fits(narrow) { condition } else { fits_unsigned.then_some(unsigned)? };
            let is_free = ty.is_int() && [a, b].iter().all(|&side| self.narrows_for_free(side, narrow.bits()));
            is_free.then_some((narrow, condition))
        })?;
        let [a, b] = [a, b].map(|side| self.cast(Cast::Trunc, ty.with_lane_type(narrow), side));
        Some(self.compare(condition, a, b))
    }

    pub(super) fn fold_select(&mut self, ty: Type, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(holds) = self.outcome(condition) {
            return Some(if holds { a } else { b });
        }
        if a == b || self.func[b].op == Op::Undef {
            return Some(a);
        }
        if self.func[a].op == Op::Undef {
            return Some(b);
        }
        let simpler = self.negated(condition).map(|opposite| [opposite, b, a]);
        if let Some(args) = simpler.or(self.unary_parts(condition, Op::Splat).map(|scalar| [scalar, a, b])) {
            return Some(self.emit(Op::Select, ty, &args, Flags::empty()));
        }
        if self.func.ty(condition).lanes != ty.lanes || !ty.is_int() {
            return None;
        }
        match (self.func.as_const(a), self.func.as_const(b)) {
            (Some(1), _) if ty.is_bool() => Some(self.binary(BinaryOp::Or, condition, b)),
            (_, Some(0)) if ty.is_bool() => Some(self.binary(BinaryOp::And, condition, a)),
            (Some(0), _) | (_, Some(1)) if ty.is_bool() => {
                let opposite = self.not(condition);
                let (op, other) = if self.func.as_const(a) == Some(0) { (BinaryOp::And, b) } else { (BinaryOp::Or, a) };
                Some(self.binary(op, opposite, other))
            }
            (Some(1), Some(0)) => Some(self.cast(Cast::ZExt, ty, condition)),
            (Some(bits), Some(0)) if bits == ty.mask() => Some(self.cast(Cast::SExt, ty, condition)),
            _ => self.select_extreme(condition, a, b),
        }
    }

    /// `a < b ? a : b` and its relatives.
    fn select_extreme(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let (Op::Compare(order), &[low, high]) = (self.func[condition].op, &self.func[condition].args[..]) else {
            return None;
        };
        let [min, max] = match order {
            SLt | SLe => [BinaryOp::SMin, BinaryOp::SMax],
            ULt | ULe => [BinaryOp::UMin, BinaryOp::UMax],
            _ => return None,
        };
        let op = [((low, high), min), ((high, low), max)].into_iter().find(|(sides, _)| *sides == (a, b))?.1;
        Some(self.binary(op, a, b))
    }
}
