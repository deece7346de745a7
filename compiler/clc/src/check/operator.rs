//! The operators that change nothing.

use tandem_ir::Space;

use super::Checker;
use super::convert::space_converts;
use crate::ast::{Expr, ExprKind, Intrinsic, Operator};
use crate::diagnostics::{Reported, Result};
use crate::emit::{Conversion, Number, Shape};
use crate::lexer::Token;
use crate::source::Span;
use crate::types::{Qualified, Type};

/// The type that two operands are converted to.
fn common_shape(left: Type, right: Type) -> Option<Shape> {
    match (left, right) {
        (Type::Scalar(a), Type::Scalar(b)) => Some(a.common(b).into()),
        (Type::Vector(number, lanes), Type::Scalar(scalar)) | (Type::Scalar(scalar), Type::Vector(number, lanes)) => {
            (number.is_float() || !scalar.is_float()).then_some(Shape { number, lanes })
        }
        _ => left.shape().filter(|&shape| Some(shape) == right.shape()),
    }
}

/// The type of a shift, which the left operand alone decides.
fn shift_shape(left: Type, right: Type) -> Option<Shape> {
    let (shape, count) = (left.shape()?, right.shape().filter(|count| !count.number.is_float())?);
    (count.lanes == 1 || count.lanes == shape.lanes).then_some(shape.promoted())
}

impl<'a> Checker<'a, '_> {
    pub fn unary(&mut self, operator: Token<'a>, operand: Expr<'a>) -> Result<Expr<'a>> {
        let span = operator.span;
        let value = match operator.text {
            "__extension__" => return Ok(operand),
            "*" => return self.dereference(operand, span),
            "&" => return self.address_of(operand, span),
            "++" | "--" => return self.step(operator, operand, false),
            "!" if !operand.ty.is_vector() => self.condition(operand)?,
            _ => self.value(operand)?,
        };
        let shape = value.ty.shape().filter(|shape| operator.text != "~" || !shape.number.is_float());
        let fault = || format!("`{}` does not apply to `{}`", operator.text, value.ty);
        let shape = shape.ok_or_else(|| self.error(span, fault()))?;
        if operator.text == "!" {
            return self.compare(Operator::Equal, value, self.constant(value.ty, 0, span), span);
        }
        let value = self.coerce(value, shape.promoted().into())?;
        match operator.text {
            "-" => self.make(ExprKind::Negate(value), value.ty, span),
            "~" => self.arithmetic(Operator::Xor, value, self.constant(value.ty, u64::MAX, span), span),
            _ => Ok(value),
        }
    }

    /// An operation on two values of one type.
    pub(super) fn arithmetic(&mut self, op: Operator, left: Expr<'a>, right: Expr<'a>, span: Span) -> Result<Expr<'a>> {
        self.make(ExprKind::Binary(op, left, right), left.ty, span)
    }

    /// A comparison or logical operation on two values of one type.
    fn compare(&mut self, op: Operator, left: Expr<'a>, right: Expr<'a>, span: Span) -> Result<Expr<'a>> {
        let kind = ExprKind::Binary(op, left, right);
        match left.ty {
            Type::Vector(number, lanes) => self.make(kind, Type::Vector(number.integer(true), lanes), span),
            _ => self.make(kind, Type::BOOL, span).and_then(|truth| self.coerce(truth, Type::INT)),
        }
    }

    pub fn binary(&mut self, op: Operator, left: Expr<'a>, right: Expr<'a>, token: Token) -> Result<Expr<'a>> {
        let (left, right, span) = (self.value(left)?, self.value(right)?, token.span);
        if op.is_logical() && !left.ty.is_vector() && !right.ty.is_vector() {
            let (left, right) = (self.condition(left)?, self.condition(right)?);
            return self.compare(op, left, right, span);
        }
        if left.ty.target().or(right.ty.target()).is_some() {
            return self.pointer_operation(op, left, right, token);
        }
        let shape = if op.is_shift() { shift_shape(left.ty, right.ty) } else { common_shape(left.ty, right.ty) };
        let Some(shape) = shape.filter(|shape| !(op.needs_integers() && shape.number.is_float())) else {
            return Err(self.mismatch(token, left, right));
        };
        let left = self.coerce(left, shape.into())?;
        let right = match shape.number {
            // A narrow type may be too small to hold its own shift count.
            Number::Narrow { .. } if op.is_shift() => self.coerce(right, Type::ULONG)?,
            _ if right.ty.is_vector() && right.ty != left.ty => {
                self.intrinsic(Intrinsic::Convert(Conversion::default()), &[right], left.ty, span)?
            }
            _ => self.coerce(right, shape.into())?,
        };
        if op.is_comparison() || op.is_logical() {
            self.compare(op, left, right, span)
        } else {
            self.arithmetic(op, left, right, span)
        }
    }

    fn mismatch(&mut self, operator: Token, left: Expr<'a>, right: Expr<'a>) -> Reported {
        self.error(operator.span, format!("`{}` does not apply to `{}` and `{}`", operator.text, left.ty, right.ty))
    }

    fn pointer_operation(&mut self, op: Operator, left: Expr<'a>, right: Expr<'a>, token: Token) -> Result<Expr<'a>> {
        let span = token.span;
        match op {
            Operator::Add if left.ty.is_integer() => self.offset(right, left, 1, span),
            Operator::Add if right.ty.is_integer() => self.offset(left, right, 1, span),
            Operator::Sub if right.ty.is_integer() => self.offset(left, right, -1, span),
            Operator::Sub if left.ty.target().is_some() && self.common_pointer(left, right)?.is_some() => {
                let stride = self.stride(left).map(|bytes| self.constant(Type::LONG, bytes.max(1) as u64, span))?;
                let (left, right) = (self.coerce(left, Type::LONG)?, self.coerce(right, Type::LONG)?);
                let bytes = self.arithmetic(op, left, right, span)?;
                self.arithmetic(Operator::Div, bytes, stride, span)
            }
            _ if op.is_comparison()
                && let Some(ty) = self.common_pointer(left, right)? =>
            {
                let (left, right) = (self.coerce(left, ty)?, self.coerce(right, ty)?);
                self.compare(op, left, right, span)
            }
            _ => Err(self.mismatch(token, left, right)),
        }
    }

    fn stride(&mut self, pointer: Expr<'a>) -> Result<i64> {
        let (_, Qualified { ty, .. }) = self.pointer(pointer)?;
        let size = if ty == Type::Void { Some(1) } else { ty.size() };
        size.map(|size| size as i64).ok_or_else(|| self.error(pointer.span, format!("the size of `{ty}` is unknown")))
    }

    /// Moves a pointer by `index * scale` elements.
    pub(super) fn offset(&mut self, pointer: Expr<'a>, index: Expr<'a>, scale: i64, span: Span) -> Result<Expr<'a>> {
        let stride = self.stride(pointer)? * scale;
        let (index, _) = self.promoted_integer(index)?;
        let index = self.coerce(index, Type::LONG)?;
        self.make(ExprKind::Offset(pointer, index, stride), pointer.ty, span)
    }

    /// The type in which two pointers, or a pointer and a zero, meet.
    fn common_pointer(&mut self, left: Expr<'a>, right: Expr<'a>) -> Result<Option<Type<'a>>> {
        Ok(match (left.ty, right.ty) {
            (Type::Pointer(_), _) if self.is_null(right) => Some(left.ty),
            (_, Type::Pointer(_)) if self.is_null(left) => Some(right.ty),
            (Type::Pointer(a), Type::Pointer(b)) => {
                let spaces = [a, b].map(|target| target.qualifiers.space());
                let holds_both = |&to: &Space| spaces.iter().all(|&from| space_converts(from, to));
                let generic = (self.options.is_2_0_or_later()).then_some(Space::Generic);
                let Some(space) = spaces.into_iter().chain(generic).find(holds_both) else { return Ok(None) };
                let mut qualifiers = a.qualifiers.union(b.qualifiers);
                qualifiers.space = Some(space);
                let ty = if b.ty == Type::Void { b.ty } else { a.ty };
                Some(self.pointer_type(Qualified { ty, qualifiers }, left.span)?)
            }
            _ => None,
        })
    }

    pub fn conditional(&mut self, condition: Expr<'a>, yes: Expr<'a>, no: Expr<'a>, span: Span) -> Result<Expr<'a>> {
        let (yes, no) = (self.value(yes)?, self.value(no)?);
        let ty = match (yes.ty, no.ty) {
            (Type::Void, _) | (_, Type::Void) => Some(Type::Void),
            (Type::Pointer(_), _) | (_, Type::Pointer(_)) => self.common_pointer(yes, no)?,
            (Type::Array(..), _) => None,
            (a, b) if a == b && a.number().is_none() => Some(a),
            (a, b) => common_shape(a, b).map(Type::from),
        };
        let fault = || format!("the two sides of `?:` have the types `{}` and `{}`", yes.ty, no.ty);
        let ty = ty.ok_or_else(|| self.error(span, fault()))?;
        if condition.ty.is_vector() {
            return self.vector_conditional([no, yes, condition], ty, span);
        }
        let (condition, yes, no) = (self.condition(condition)?, self.coerce(yes, ty)?, self.coerce(no, ty)?);
        self.make(ExprKind::Conditional(condition, yes, no), ty, span)
    }

    /// With a vector condition, `?:` is `select`.
    fn vector_conditional(&mut self, [no, yes, mask]: [Expr<'a>; 3], ty: Type<'a>, span: Span) -> Result<Expr<'a>> {
        let mask = self.value(mask)?;
        let shapes = mask.ty.shape().zip(ty.shape());
        let fits = |(mask, shape): &(Shape, Shape)| !mask.number.is_float() && [1, mask.lanes].contains(&shape.lanes);
        let Some((Shape { number: mask_number, lanes }, Shape { number, .. })) = shapes.filter(fits) else {
            return Err(self.error(span, format!("`{}` cannot choose between values of type `{ty}`", mask.ty)));
        };
        // Scalars are not promoted here, so that `char4` can choose between two `char`s.
        let number = yes.ty.number().filter(|_| yes.ty == no.ty && mask_number.bytes() < 4).unwrap_or(number);
        let shape = Shape { number, lanes };
        let args = [self.coerce(no, shape.into())?, self.coerce(yes, shape.into())?, mask];
        self.intrinsic(Intrinsic::Named("select", Some(shape)), &args, shape.into(), span)
    }

    /// The GNU form `a ?: b`.
    pub fn first_unless_zero(&mut self, first: Expr<'a>, second: Expr<'a>, span: Span) -> Result<Expr<'a>> {
        let first = self.value(first)?;
        let (held, hold) = self.temporary(first.ty, Some(first), span)?;
        let choice = self.conditional(held, held, second, span)?;
        self.sequence(&[hold], choice)
    }
}
