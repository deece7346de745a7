//! Rules for integer arithmetic and logic.

use tandem_ir::BinaryOp::{
    self, AShr, Add, And, LShr, Mul, Or, RotL, SDiv, SMax, SMin, SRem, Shl, Sub, UDiv, UMax, UMin, URem, Xor,
};
use tandem_ir::{Cast, Condition, Flags, Node, Op, Value, eval};

use crate::analysis::range::Range;
use crate::scalar::simplify::Simplifier;

impl Simplifier<'_> {
    pub(super) fn fold_integer(&mut self, op: BinaryOp, node: &mut Node, a: Value, b: Value) -> Option<Value> {
        let (ty, left, right) = (node.ty, self.range(a), self.range(b));
        let are_natural = left.is_natural() && right.is_natural();
        if let Some(exact) = Range::unwrapped(op, ty, left, right).filter(|_| ty.bits() > 1) {
            if exact.fits(ty) {
                node.flags |= Flags::NSW;
            }
            // Only what the bounds prove: a promise holds just where the result is used.
            if are_natural && exact.min >= 0 && exact.max <= ty.mask().into() {
                node.flags |= Flags::NUW;
            }
        }
        let orders = |condition| Range::decide(condition, left, right);
        match op {
            Sub | Xor if a == b => return Some(self.func.constant(ty, 0)),
            And | Or | SMin | SMax | UMin | UMax if a == b => return Some(a),
            SDiv if are_natural => return Some(self.binary(UDiv, a, b)),
            SRem if are_natural => return Some(self.binary(URem, a, b)),
            AShr if left.is_natural() => return Some(self.binary(LShr, a, b)),
            URem if orders(Condition::ULt) == Some(true) => return Some(a),
            SMin | SMax | UMin | UMax => {
                let is_signed = matches!(op, SMin | SMax);
                if let Some(is_lower) = orders(if is_signed { Condition::SLe } else { Condition::ULe }) {
                    return Some(if is_lower == matches!(op, SMin | UMin) { a } else { b });
                }
            }
            _ => {}
        }
        let by_constant = self.func.as_const(b).and_then(|constant| self.fold_by_constant(op, node, a, constant));
        by_constant.or_else(|| self.fold_nested(op, node, a, b))
    }

    fn fold_by_constant(&mut self, op: BinaryOp, node: &Node, a: Value, constant: u64) -> Option<Value> {
        let (ty, flags, none) = (node.ty, node.flags, Flags::empty());
        let (width, ones) = (u64::from(ty.bits()), ty.mask());
        let log = u64::from(constant.trailing_zeros());
        let is_shift = matches!(op, Shl | LShr | AShr | RotL);
        let left = self.range(a);
        Some(match op {
            Add | Sub | Or | Xor | Shl | LShr | AShr | RotL | UMax if constant == 0 => a,
            Mul | And | UMin if constant == 0 => node.args[1],
            Mul | SDiv | UDiv if constant == 1 => a,
            And if constant == ones => a,
            Or if constant == ones => node.args[1],
            And if left.is_natural() && ((left.max as u64 + 1).next_power_of_two() - 1) & !constant == 0 => a,
            _ if is_shift && constant >= width => self.binary_const(op, a, constant % width, none),
            Sub => self.binary_const(
                Add,
                a,
                constant.wrapping_neg(),
                if log + 1 < width { flags & Flags::NSW } else { none },
            ),
            Mul if constant.is_power_of_two() => {
                self.binary_const(Shl, a, log, if log + 1 < width { flags } else { none })
            }
            UDiv if constant.is_power_of_two() => self.binary_const(LShr, a, log, none),
            URem if constant.is_power_of_two() => self.binary_const(And, a, constant - 1, none),
            LShr if let Some(([low, high], at)) = self.joined(a)
                && at == constant
                && self.range(low).is_natural()
                && self.range(low).max >> at == 0
                && self.range(high).is_natural()
                && self.range(high).max >> (width - at) == 0 =>
            {
                high
            }
            Xor if ty.is_bool() && self.func[a].op != Op::Binary(Xor) => return self.invert_compare(a),
            _ => {
                let (x, inner) = self.with_constant(a, op)?;
                let kept = flags & self.func[a].flags;
                match op {
                    Add | Mul | And | Or | Xor | SMin | SMax | UMin | UMax => {
                        let merged = eval::lane(node.op, ty, ty, &[inner, constant])?;
                        let [p, q] = [inner, constant].map(|bits| Range::new(ty.signed(bits), ty.signed(bits)));
                        let is_exact = Range::unwrapped(op, ty, p, q).is_some_and(|exact| exact.fits(ty));
                        self.binary_const(op, x, merged, if is_exact { kept } else { none })
                    }
                    Shl | LShr | AShr if inner + constant < width => self.binary_const(op, x, inner + constant, kept),
                    _ => return None,
                }
            }
        })
    }

    /// Rules that look into an operand.
    fn fold_nested(&mut self, op: BinaryOp, node: &Node, a: Value, b: Value) -> Option<Value> {
        let width = u64::from(node.ty.bits());
        match op {
            // The count is reduced anyway.
            Shl | LShr | AShr | RotL if width.is_power_of_two() => {
                let (count, _) = self.with_constant(b, And).filter(|(_, mask)| !mask & (width - 1) == 0)?;
                Some(self.binary(op, a, count))
            }
            Sub => match self.parts(a, Add)? {
                (x, y) if y == b => Some(x),
                (x, y) => (x == b).then_some(y),
            },
            And | Or | Xor | Add => [(a, b), (b, a)].into_iter().find_map(|(a, b)| self.fold_ordered(op, node, a, b)),
            _ => None,
        }
    }

    /// Rules of a commutative operation, for one order of its operands.
    fn fold_ordered(&mut self, op: BinaryOp, node: &Node, a: Value, b: Value) -> Option<Value> {
        if self.negated(a) == Some(b) {
            return Some(self.func.constant(node.ty, if op == And { 0 } else { u64::MAX }));
        }
        if let (Some((x, up)), Some((y, down))) = (self.with_constant(a, Shl), self.with_constant(b, LShr))
            && x == y
            && op != And
            && up + down == u64::from(node.ty.bits())
        {
            return Some(self.binary_const(RotL, x, up, Flags::empty()));
        }
        // Logic on truth values that were turned into numbers, as `&` and `|` between comparisons leave them.
        for extension in [Cast::ZExt, Cast::SExt] {
            if let [Some(x), Some(y)] = [a, b].map(|side| self.unary_parts(side, Op::Cast(extension)))
                && op != Add
                && [x, y].iter().all(|&side| self.func.ty(side).is_bool())
            {
                let merged = self.binary(op, x, y);
                return Some(self.cast(extension, node.ty, merged));
            }
        }
        // One test of two masks, rather than one of each.
        let test = if op == And { Op::All } else { Op::Any };
        if let (And | Or, Some(x), Some(y)) = (op, self.unary_parts(a, test), self.unary_parts(b, test))
            && self.func.ty(x) == self.func.ty(y)
        {
            let merged = self.binary(op, x, y);
            return Some(self.emit(test, node.ty, &[merged], Flags::empty()));
        }
        if let (And, Some(x), Some(y)) = (op, self.negated(a), self.negated(b)) {
            let either = self.binary(Or, x, y);
            return Some(self.not(either));
        }
        match (op, self.parts(a, Sub)) {
            (Add, Some((x, y))) if y == b => Some(x),
            (And | Or, _) => self.parts(a, op).filter(|&(x, y)| x == b || y == b).map(|_| a),
            _ => None,
        }
    }
}
