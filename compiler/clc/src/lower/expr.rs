//! Expressions that give a value.

use smallvec::smallvec;
use tandem_ir::{self as ir, BinaryOp, Cast, Condition, Flags, Op, UnaryOp, Value};

use super::branch::bitwise;
use super::{Lowerer, lanes_of, types_of};
use crate::ast::{Expr, ExprKind, Operator};
use crate::emit::{Conversion, Lanes, Number};
use crate::types::Type;

/// Pointers and handles convert as the unsigned integers of their size.
fn as_number(ty: Type) -> Number {
    ty.shape().map_or(if ty == Type::Sampler { Number::UINT } else { Number::ULONG }, |shape| shape.number)
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn scalar(&mut self, expr: Expr<'a>) -> Value {
        self.value(expr)[0]
    }

    /// Evaluates an expression of any type for its effects.
    pub(super) fn discard(&mut self, expr: Expr<'a>) {
        if expr.object.is_some() {
            self.place(expr);
        } else if expr.ty.is_aggregate() {
            self.object(expr);
        } else {
            self.value(expr);
        }
    }

    /// The lanes of a value that is no struct.
    pub(super) fn value(&mut self, expr: Expr<'a>) -> Lanes {
        let ty = expr.ty;
        match expr.kind {
            ExprKind::Const(bits) => types_of(ty).map(|lane| self.emit.code.constant(lane, bits)).collect(),
            ExprKind::Load(object) => {
                let place = self.place(object);
                self.at(expr.span);
                self.load(&place, ty)
            }
            ExprKind::AddressOf(object) => smallvec![self.object(object).pointer],
            ExprKind::Convert(operand) => self.convert(operand, ty),
            ExprKind::Vector(parts) => parts.iter().flat_map(|part| self.value(part)).collect(),
            ExprKind::Binary(op, left, right) if op.is_logical() && ty == Type::BOOL => {
                smallvec![self.logical(op, left, right)]
            }
            ExprKind::Binary(op, left, right) => self.binary(expr, op, left, right),
            ExprKind::Conditional(condition, yes, no) => self.conditional(condition, [yes, no], ty),
            ExprKind::Call(index, args) => self.call(expr, index, args),
            ExprKind::Intrinsic(op, args) => self.intrinsic(expr, op, args),
            ExprKind::Sequence(statements, last) => {
                self.statements(statements);
                self.value(last)
            }
            ExprKind::Old => self.old.clone(),
            ExprKind::Operand => self.operand.clone(),
            _ => self.other_value(expr),
        }
    }

    /// Apart from [`Self::value`] to keep the stack frames of long chains small.
    fn other_value(&mut self, expr: Expr<'a>) -> Lanes {
        let (ty, lane) = (expr.ty, lanes_of(expr.ty).0);
        match expr.kind {
            ExprKind::Swizzle(vector, picked) => {
                let lanes = self.value(vector);
                let undefined = self.emit.code.func.undef(lane);
                picked.iter().map(|&index| lanes.get(usize::from(index)).copied().unwrap_or(undefined)).collect()
            }
            ExprKind::Lane(vector, index) => {
                let (lanes, index) = (self.value(vector), self.scalar(index));
                smallvec![self.emit.pick(&lanes, index)]
            }
            ExprKind::Negate(operand) => {
                let lanes = self.value(operand);
                self.at(expr.span);
                let code = &mut self.emit.code;
                let zero = code.constant(lane, 0);
                let negate = |x| {
                    if lane.is_float() { code.unary(UnaryOp::FNeg, x) } else { code.binary(BinaryOp::Sub, zero, x) }
                };
                lanes.into_iter().map(negate).collect()
            }
            ExprKind::Offset(pointer, index, stride) => {
                let (pointer, index) = (self.scalar(pointer), self.scalar(index));
                self.at(expr.span);
                smallvec![self.emit.element(pointer, index, stride)]
            }
            ExprKind::Assign(target, value) => {
                let (lanes, place) = (self.value(value), self.place(target));
                self.at(target.span);
                self.store(&place, ty, &lanes);
                lanes
            }
            ExprKind::Update { target, operand, combine, yields_old } => {
                let (operand, place) = (self.value(operand), self.place(target));
                self.at(target.span);
                let old = self.load(&place, ty);
                (self.old, self.operand) = (old.clone(), operand);
                let new = self.value(combine);
                self.at(target.span);
                self.store(&place, ty, &new);
                if yields_old { old } else { new }
            }
            ExprKind::Channel(id, index) => {
                let index = self.scalar(index);
                self.at(expr.span);
                smallvec![self.emit.code.push(Op::Channel(id), ir::Type::PTR, &[index])]
            }
            _ => unreachable!("the checker loads an object before it uses the value"),
        }
    }

    fn convert(&mut self, operand: Expr<'a>, to: Type) -> Lanes {
        if to == Type::Void {
            self.discard(operand);
            return Lanes::new();
        }
        let (mut value, (lane, count)) = (self.scalar(operand), lanes_of(to));
        let from = self.emit.code.ty(value);
        if !(from.is_ptr() && lane.is_ptr()) {
            if from.is_ptr() && to != Type::BOOL {
                value = self.emit.bits(value);
            }
            value = self.emit.convert(value, as_number(operand.ty), as_number(to), Conversion::default());
            value = self.emit.code.cast(Cast::Bitcast, lane, value);
        }
        smallvec![value; count]
    }

    pub(super) fn float_flags(&self, expr: Expr) -> Flags {
        let mut flags = Flags::empty();
        flags.set(Flags::CONTRACT, expr.contracts);
        flags.set(Flags::REASSOC, self.options.unsafe_math);
        flags.set(Flags::FINITE, self.options.finite_math);
        flags
    }

    fn binary(&mut self, expr: Expr<'a>, op: Operator, left: Expr<'a>, right: Expr<'a>) -> Lanes {
        let (a, b) = (self.value(left), self.value(right));
        self.at(expr.span);
        let shape = left.ty.shape().unwrap_or(Number::ULONG.into());
        let lane = |(a, b)| {
            if !(op.is_comparison() || op.is_logical()) {
                return self.arithmetic(expr, op, shape.number, a, b);
            }
            let holds = self.compare(op, shape.number, a, b);
            if shape.lanes == 1 { holds } else { self.emit.truth(holds, shape) }
        };
        a.into_iter().zip(b).map(lane).collect()
    }

    fn arithmetic(&mut self, expr: Expr, op: Operator, number: Number, a: Value, b: Value) -> Value {
        let [unsigned, signed, float] = match op {
            Operator::Add => [BinaryOp::Add, BinaryOp::Add, BinaryOp::FAdd],
            Operator::Sub => [BinaryOp::Sub, BinaryOp::Sub, BinaryOp::FSub],
            Operator::Mul => [BinaryOp::Mul, BinaryOp::Mul, BinaryOp::FMul],
            Operator::Div => [BinaryOp::UDiv, BinaryOp::SDiv, BinaryOp::FDiv],
            Operator::Rem => [BinaryOp::URem, BinaryOp::SRem, BinaryOp::SRem],
            Operator::Shr => [BinaryOp::LShr, BinaryOp::AShr, BinaryOp::AShr],
            Operator::Shl => [BinaryOp::Shl; 3],
            Operator::And => [BinaryOp::And; 3],
            Operator::Xor => [BinaryOp::Xor; 3],
            _ => [BinaryOp::Or; 3],
        };
        if number.is_float() {
            return self.emit.code.binary_flagged(float, a, b, self.float_flags(expr));
        }
        let (code, chosen) = (&mut self.emit.code, if number.is_signed() { signed } else { unsigned });
        if op.is_shift() && matches!(number, Number::Narrow { .. }) {
            let wide = code.resize(ir::Type::I64, a, number.is_signed());
            let shifted = code.binary(chosen, wide, b);
            return code.resize(number.ir(), shifted, false);
        }
        let may_not_wrap =
            matches!(number, Number::INT | Number::LONG) && matches!(op, Operator::Add | Operator::Sub | Operator::Mul);
        code.binary_flagged(chosen, a, b, if may_not_wrap { Flags::NSW } else { Flags::empty() })
    }

    /// A comparison, or `&&` or `||` on the lanes of vectors.
    fn compare(&mut self, op: Operator, number: Number, a: Value, b: Value) -> Value {
        let [unsigned, signed, float] = match op {
            Operator::Equal => [Condition::Eq, Condition::Eq, Condition::FEq],
            Operator::NotEqual => [Condition::Ne, Condition::Ne, Condition::FNe],
            Operator::Less | Operator::Greater => [Condition::ULt, Condition::SLt, Condition::FLt],
            Operator::LessEqual | Operator::GreaterEqual => [Condition::ULe, Condition::SLe, Condition::FLe],
            _ => {
                let [a, b] = [a, b].map(|x| self.emit.convert(x, number, Number::Bool, Conversion::default()));
                return self.emit.code.binary(bitwise(op), a, b);
            }
        };
        let (a, b) = if matches!(op, Operator::Greater | Operator::GreaterEqual) { (b, a) } else { (a, b) };
        let integer = if number.is_signed() { signed } else { unsigned };
        self.emit.code.compare(if number.is_float() { float } else { integer }, a, b)
    }
}
