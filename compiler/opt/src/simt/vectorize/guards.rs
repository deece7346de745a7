//! Scalar tests that speak for all lanes: whether a likely form holds, and whether a condition is the same in each.

use tandem_ir::{BinaryOp, Cast, Condition, Flags, Node, Op, Type, Value};

use super::{Part, Vectorizer};
use crate::edit::span::Span;
use crate::simt::divergence::Form;

/// How deep a condition is taken apart.
const MAX_DEPTH: u32 = 6;

impl Vectorizer<'_> {
    fn both(&mut self, a: Value, b: Value) -> Value {
        self.b.binary(BinaryOp::And, a, b)
    }

    /// Whether a value's stride can be relied on; `None` if it always can.
    pub(super) fn guard(&mut self, value: Value, row: u16) -> Option<Value> {
        matches!(self.form(value), Form::Likely(_)).then(|| self.held(value, row, Part::Guard))
    }

    /// Defines the first lane and the guard of an instruction that is likely to be linear.
    pub(super) fn speculate(&mut self, inst: Value, node: &Node, row: u16) {
        use BinaryOp::{SMax, SMin, UMax, UMin};
        let strides: Vec<_> = node.args.iter().map(|&arg| self.form(arg).stride()).collect();
        let mut relied_on = &node.args[..];
        let (first, own_guard) = match (node.op, &strides[..]) {
            (Op::Select, &[test, yes, no]) if test != Some(0) && yes == no => {
                relied_on = &node.args[1..];
                let [holds, fails] = [true, false].map(|wanted| self.is_everywhere(node.args[0], row, wanted));
                let [yes, no] = [1, 2].map(|side| self.first(node.args[side], row));
                (self.b.select(holds, yes, no), Some(self.b.binary(BinaryOp::Or, holds, fails)))
            }
            (Op::Binary(op @ (SMin | SMax | UMin | UMax)), _)
                if let Some(moving) = strides.iter().position(|&stride| stride != Some(0)) =>
            {
                let (operand, bound) = (node.args[moving], self.first(node.args[1 - moving], row));
                let test = if matches!(op, SMin | SMax) { Condition::SLe } else { Condition::ULe };
                let passes =
                    self.span(operand, row).compares(&mut self.b, test, matches!(op, SMax | UMax).into(), bound, true);
                (self.first(operand, row), Some(passes))
            }
            (Op::Select, &[test, yes, no]) if test != Some(0) || yes != no => {
                let side = if yes == self.form(inst).stride() { 1 } else { 2 };
                relied_on = &node.args[side..=side];
                (self.first(node.args[side], row), Some(self.is_everywhere(node.args[0], row, side == 1)))
            }
            _ => {
                let moving = strides.iter().position(|&stride| stride != Some(0));
                (self.on_first_lane(node, row), moving.and_then(|moving| self.stays_linear(node, moving, row)))
            }
        };
        let guards: Vec<_> = relied_on.iter().filter_map(|&arg| self.guard(arg, row)).chain(own_guard).collect();
        let guard = guards.into_iter().reduce(|a, b| self.both(a, b)).unwrap_or_else(|| self.b.constant(Type::BOOL, 1));
        self.define(inst, row, Part::First, first);
        self.define(inst, row, Part::Guard, guard);
    }

    /// What must hold for an operation to keep the lanes of its operand number `moving` in step.
    fn stays_linear(&mut self, node: &Node, moving: usize, row: u16) -> Option<Value> {
        use BinaryOp::{AShr, Add, And, LShr, Or, SDiv, SRem, UDiv, URem, Xor};
        let operand = node.args[moving];
        let ends = [self.first(operand, row), self.last(operand, row)];
        let other = node.args.get(1 - moving.min(1)).map(|&other| self.first(other, row));
        Some(match (node.op, other) {
            (Op::Cast(Cast::SExt), _) if node.flags.contains(Flags::NSW) => return None,
            (Op::Cast(cast @ (Cast::SExt | Cast::ZExt)), _) => self.does_not_wrap(operand, row, cast == Cast::SExt),
            // Inverting every bit turns the stride round, whatever the lanes are.
            (Op::Binary(Xor), _) if self.source.as_signed(node.args[1]) == Some(-1) => return None,
            (Op::Binary(op @ (And | Or | Xor)), Some(mask)) => {
                let mask = if op == And { mask } else { self.b.not(mask) };
                let carried = self.b.binary_const(Add, mask, 1);
                let cleared = self.b.not(carried);
                let (low_ones, changing) = (self.both(mask, cleared), self.b.binary(Xor, ends[0], ends[1]));
                self.b.compare(Condition::ULe, changing, low_ones)
            }
            (Op::Binary(op @ (LShr | AShr | UDiv | SDiv | URem | SRem)), Some(by)) => {
                let quotient = match op {
                    URem => UDiv,
                    SRem => SDiv,
                    op => op,
                };
                let [a, b] = ends.map(|end| self.b.binary(quotient, end, by));
                let agree = self.b.compare(Condition::Eq, a, b);
                let in_order = self.does_not_wrap(operand, row, matches!(quotient, AShr | SDiv));
                self.both(agree, in_order)
            }
            _ => return None,
        })
    }

    fn span(&mut self, value: Value, row: u16) -> Span {
        let (first, stride) = (self.first(value, row), self.stride(value));
        Span::new(&mut self.b, first, stride, self.tile.lanes)
    }

    fn does_not_wrap(&mut self, value: Value, row: u16, is_signed: bool) -> Value {
        self.span(value, row).does_not_wrap(&mut self.b, is_signed)
    }

    /// Holds only if `condition` is `wanted` in every lane, and nearly always then.
    pub(super) fn is_everywhere(&mut self, condition: Value, row: u16, wanted: bool) -> Value {
        self.by_ends(condition, row, wanted, MAX_DEPTH).unwrap_or_else(|| {
            let lanes = self.vector(condition, row);
            let reduced = self.b.push(if wanted { Op::All } else { Op::Any }, Type::BOOL, &[lanes]);
            self.equals(reduced, wanted)
        })
    }

    fn equals(&mut self, truth: Value, wanted: bool) -> Value {
        if wanted { truth } else { self.b.not(truth) }
    }

    fn by_ends(&mut self, condition: Value, row: u16, wanted: bool, depth: u32) -> Option<Value> {
        let node = &self.source[condition];
        match (node.op, &node.args[..]) {
            _ if self.form(condition) == Form::UNIFORM => {
                let first = self.first(condition, row);
                Some(self.equals(first, wanted))
            }
            _ if depth == 0 => None,
            (Op::Binary(BinaryOp::Xor), &[x, one]) if self.source.as_const(one) == Some(1) => {
                self.by_ends(x, row, !wanted, depth - 1)
            }
            (Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)), &[a, b]) => {
                let (a, b) = (self.by_ends(a, row, wanted, depth - 1)?, self.by_ends(b, row, wanted, depth - 1)?);
                Some(self.b.binary(if (op == BinaryOp::And) == wanted { BinaryOp::And } else { BinaryOp::Or }, a, b))
            }
            (Op::Compare(test), &[a, b]) if !test.is_float() => self.compare_ends(test, [a, b], row, wanted),
            _ => None,
        }
    }

    fn compare_ends(&mut self, test: Condition, sides: [Value; 2], row: u16, wanted: bool) -> Option<Value> {
        let (moving, stride) = match sides.map(|side| self.form(side)) {
            [Form::Linear(stride), Form::UNIFORM] => (0, stride),
            [Form::UNIFORM, Form::Linear(stride)] => (1, stride),
            _ => return None,
        };
        let ty = self.source.ty(sides[0]);
        let span = stride.unsigned_abs().checked_mul(u64::from(self.tile.lanes) - 1);
        span.filter(|&span| span <= ty.mask() / 2 && ty.is_int())?;
        let fixed = self.first(sides[1 - moving], row);
        Some(self.span(sides[moving], row).compares(&mut self.b, test, moving, fixed, wanted))
    }
}
