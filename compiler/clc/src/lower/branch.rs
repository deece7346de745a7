//! Conditions, and the operators that may skip an operand.

use tandem_ir::{self as ir, BinaryOp, Block, Value};

use super::place::lives_in_registers;
use super::{Lowerer, types_of};
use crate::ast::{Expr, ExprKind, Operator};
use crate::emit::Lanes;
use crate::types::Type;

/// An operand of up to this many operations is computed whether or not it is needed, in place of a branch.
const CHEAP: u32 = 16;

fn is_cheap(expr: Expr) -> bool {
    fn spend(expr: Expr, budget: &mut Option<u32>) {
        let is_harmless = match expr.kind {
            ExprKind::Variable(variable) => lives_in_registers(variable),
            ExprKind::Load(_) => true,
            kind => kind.is_plain_arithmetic(),
        };
        let cost = u32::from(!matches!(expr.kind, ExprKind::Variable(_) | ExprKind::Load(_) | ExprKind::Const(_)));
        *budget = budget.filter(|_| is_harmless).and_then(|left| left.checked_sub(cost));
        if budget.is_some() {
            expr.kind.for_each_child(|child| spend(child, budget));
        }
    }
    let mut budget = Some(CHEAP);
    spend(expr, &mut budget);
    budget.is_some()
}

pub(super) fn bitwise(logical: Operator) -> BinaryOp {
    if logical == Operator::LogicalOr { BinaryOp::Or } else { BinaryOp::And }
}

impl<'a> Lowerer<'a, '_> {
    /// `&&` or `||`. The left operand decides the result if it has the value `decisive`.
    pub(super) fn logical(&mut self, op: Operator, left: Expr<'a>, right: Expr<'a>) -> Value {
        let (first, decisive) = (self.scalar(left), op == Operator::LogicalOr);
        if let Some(known) = self.emit.code.func.as_const(first) {
            return if known == decisive.into() { first } else { self.scalar(right) };
        }
        if is_cheap(right) {
            let second = self.scalar(right);
            return self.emit.code.binary(bitwise(op), first, second);
        }
        let (rest, done) = (self.new_block(), self.new_block());
        let decided = ir::Edge::new(done, &[self.emit.code.constant(ir::Type::BOOL, decisive.into())]);
        let (if_true, if_false) = if decisive { (decided, rest.into()) } else { (rest.into(), decided) };
        self.emit.code.branch(first, if_true, if_false);
        self.emit.code.block = rest;
        let second = self.scalar(right);
        self.emit.code.jump(done, &[second]);
        self.emit.code.block = done;
        self.emit.code.func.add_param(done, ir::Type::BOOL)
    }

    pub(super) fn conditional(&mut self, condition: Expr<'a>, sides: [Expr<'a>; 2], ty: Type) -> Lanes {
        if !sides.into_iter().all(is_cheap) {
            return self.choose(condition, sides, ty, Self::value);
        }
        let holds = self.scalar(condition);
        let [yes, no] = sides.map(|side| self.value(side));
        yes.into_iter().zip(no).map(|(yes, no)| self.emit.code.select(holds, yes, no)).collect()
    }

    /// Lowers each side in a block of its own, and joins their values, which have the type `ty`.
    pub(super) fn choose(
        &mut self,
        condition: Expr<'a>,
        sides: [Expr<'a>; 2],
        ty: Type,
        lower: impl Fn(&mut Self, Expr<'a>) -> Lanes,
    ) -> Lanes {
        let [yes, no, done] = [(); 3].map(|()| self.new_block());
        if let Some(holds) = self.branch(condition, yes, no) {
            self.emit.code.block = if holds { yes } else { no };
            return lower(self, sides[usize::from(!holds)]);
        }
        for (block, side) in [yes, no].into_iter().zip(sides) {
            self.emit.code.block = block;
            let lanes = lower(self, side);
            self.emit.code.jump(done, &lanes);
        }
        self.emit.code.block = done;
        types_of(ty).map(|lane| self.emit.code.func.add_param(done, lane)).collect()
    }

    /// Ends the block with a test of a `bool`. Gives its value if that is a constant.
    pub(super) fn branch(&mut self, condition: Expr<'a>, yes: Block, no: Block) -> Option<bool> {
        if let ExprKind::Binary(op, left, right) = condition.kind
            && op.is_logical()
            && !is_cheap(right)
        {
            let (rest, decisive) = (self.new_block(), op == Operator::LogicalOr);
            let first = if decisive { self.branch(left, yes, rest) } else { self.branch(left, rest, no) };
            if first == Some(decisive) {
                return first;
            }
            self.emit.code.block = rest;
            return self.branch(right, yes, no).filter(|_| first.is_some());
        }
        let holds = self.scalar(condition);
        let known = self.emit.code.func.as_const(holds).map(|bits| bits != 0);
        self.at(condition.span);
        match known {
            Some(holds) => self.emit.code.jump(if holds { yes } else { no }, &[]),
            None => self.emit.code.branch(holds, yes, no),
        }
        known
    }
}
