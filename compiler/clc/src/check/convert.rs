//! Implicit conversions and casts.

use tandem_ir::Space;

use super::Checker;
use crate::ast::{Expr, ExprKind, Node, Stmt};
use crate::diagnostics::Result;
use crate::emit::Number;
use crate::source::Span;
use crate::types::{Qualified, Type};

/// Whether a pointer into one space can be used as a pointer into another.
pub fn space_converts(from: Space, to: Space) -> bool {
    from == to || (to == Space::Generic && from != Space::Constant)
}

impl<'a> Checker<'a, '_> {
    /// What an object holds; for an array, the address of its first element.
    pub fn value(&mut self, expr: Expr<'a>) -> Result<Expr<'a>> {
        let Some(qualifiers) = expr.object else { return Ok(expr) };
        match (expr.ty, expr.kind) {
            (Type::Array(element, _), _) => {
                let pointer = self.pointer_type(Qualified { ty: *element, qualifiers }, expr.span)?;
                self.make(ExprKind::AddressOf(expr), pointer, expr.span)
            }
            (ty, _) if ty.size().is_none() => {
                Err(self.error(expr.span, format!("an object of type `{ty}` has no value")))
            }
            (_, ExprKind::Variable(variable)) if let Some(known) = variable.known.get() => {
                Ok(self.arena.alloc(Node { span: expr.span, ..*known }))
            }
            _ => self.make(ExprKind::Load(expr), expr.ty, expr.span),
        }
    }

    /// Converts a value that is known to be convertible.
    pub(super) fn coerce(&mut self, value: Expr<'a>, to: Type<'a>) -> Result<Expr<'a>> {
        let value = match (value.ty, to) {
            (from, _) if from == to => return Ok(value),
            (Type::Scalar(_), Type::Vector(number, _)) => self.coerce(value, Type::Scalar(number))?,
            _ => value,
        };
        self.make(ExprKind::Convert(value), to, value.span)
    }

    /// A scalar that is cast or assigned to a vector. There `true` is -1, as the result of a comparison is.
    fn splat(&mut self, mut value: Expr<'a>, to: Type<'a>) -> Result<Expr<'a>> {
        if let ExprKind::Sequence([Stmt::Expr(dropped), ..], _) = value.kind
            && dropped.is_literal
            && dropped.ty != Type::Void
        {
            self.log
                .warn(dropped.span, format!("the comma operator drops this value; write `({to})(...)` for a vector"));
        }
        if value.ty == Type::BOOL {
            let one = self.coerce(value, Type::INT)?;
            value = self.make(ExprKind::Negate(one), Type::INT, value.span)?;
        }
        self.coerce(value, to)
    }

    pub(super) fn is_null(&mut self, value: Expr<'a>) -> bool {
        match value.ty {
            Type::Pointer(target) => target.ty == Type::Void && matches!(value.kind, ExprKind::Const(0)),
            _ => value.is_literal && self.known_integer(value) == Some(0),
        }
    }

    /// Converts as an assignment does.
    pub fn convert(&mut self, expr: Expr<'a>, to: Type<'a>) -> Result<Expr<'a>> {
        let value = self.value(expr)?;
        let (from, span) = (value.ty, value.span);
        match (from, to) {
            _ if from == to => return Ok(value),
            (Type::Scalar(_), Type::Vector(..)) => return self.splat(value, to),
            (Type::Scalar(_), Type::Scalar(_)) | (Type::Pointer(_), Type::Scalar(Number::Bool)) => {}
            (_, Type::Pointer(_) | Type::Event | Type::Reservation) if self.is_null(value) => {
                return Ok(self.constant(to, 0, span));
            }
            (Type::Pointer(a), Type::Pointer(b)) if space_converts(a.qualifiers.space(), b.qualifiers.space()) => {
                if !points_to_the_like(a.ty, b.ty) {
                    self.log.warn(span, format!("`{from}` is used as `{to}` without a cast"));
                }
            }
            (_, Type::Sampler) if from.is_integer() => {}
            (Type::Pipe { .. }, _) if from.matches(to) => {}
            (Type::Vector(_, m), Type::Vector(_, n)) if m == n => {
                return Err(self.error(span, format!("expected `{to}`, found `{from}`; `convert_{to}` converts it")));
            }
            _ => return Err(self.error(span, format!("expected `{to}`, found `{from}`"))),
        }
        self.coerce(value, to)
    }

    pub fn cast(&mut self, expr: Expr<'a>, to: Type<'a>, span: Span) -> Result<Expr<'a>> {
        if to == Type::Void {
            return self.make(ExprKind::Convert(expr), to, span);
        }
        let value = self.value(expr)?;
        let from = value.ty;
        let is_allowed = match (from, to) {
            (_, Type::Pointer(_) | Type::Event | Type::Reservation) if self.is_null(value) => {
                return Ok(self.constant(to, 0, span));
            }
            (Type::Scalar(_), Type::Vector(..)) => return self.splat(value, to),
            (Type::Scalar(_), Type::Scalar(_)) => true,
            (Type::Pointer(a), Type::Pointer(b)) => {
                let (a, b) = (a.qualifiers.space(), b.qualifiers.space());
                space_converts(a, b) || space_converts(b, a)
            }
            (Type::Pointer(_) | Type::Reservation, other) | (other, Type::Pointer(_) | Type::Sampler) if from != to => {
                other.is_integer()
            }
            _ => from == to,
        };
        if !is_allowed {
            let is_conversion = matches!((from, to), (Type::Vector(_, m), Type::Vector(_, n)) if m == n);
            let advice = if is_conversion { format!("; `convert_{to}` converts it") } else { String::new() };
            return Err(self.error(span, format!("`{from}` cannot be cast to `{to}`{advice}")));
        }
        self.coerce(value, to)
    }

    /// Whether a scalar is other than zero, as a `bool`.
    pub fn condition(&mut self, expr: Expr<'a>) -> Result<Expr<'a>> {
        let value = self.value(expr)?;
        match (value.kind, value.ty) {
            (ExprKind::Convert(truth), Type::Scalar(_)) if truth.ty == Type::BOOL => Ok(truth),
            (_, Type::Scalar(_) | Type::Pointer(_)) => self.coerce(value, Type::BOOL),
            (_, ty) => {
                let advice = if ty.is_vector() { "; `any` or `all` gives one" } else { "" };
                Err(self.error(value.span, format!("a condition must be a scalar, not `{ty}`{advice}")))
            }
        }
    }

    pub fn promoted_integer(&mut self, expr: Expr<'a>) -> Result<(Expr<'a>, Number)> {
        let value = self.value(expr)?;
        let Some(number) = value.ty.number().filter(|number| !number.is_float()).map(Number::promoted) else {
            return Err(self.error(value.span, format!("expected an integer, found `{}`", value.ty)));
        };
        Ok((self.coerce(value, Type::Scalar(number))?, number))
    }

    /// The value of a pointer, and what it points to.
    pub(super) fn pointer(&mut self, expr: Expr<'a>) -> Result<(Expr<'a>, Qualified<'a>)> {
        let value = self.value(expr)?;
        match value.ty {
            Type::Pointer(target) => Ok((value, *target)),
            other => Err(self.error(value.span, format!("expected a pointer, found `{other}`"))),
        }
    }

    pub fn vector_literal(&mut self, ty: Type<'a>, parts: &[Expr<'a>], span: Span) -> Result<Expr<'a>> {
        let Type::Vector(number, lanes) = ty else { return Err(self.error(span, format!("`{ty}` is not a vector"))) };
        if let [only] = *parts
            && !only.ty.is_vector()
        {
            let element = self.cast(only, Type::Scalar(number), span)?;
            return self.coerce(element, ty);
        }
        let (mut values, mut count) = (Vec::with_capacity(parts.len()), 0);
        for &part in parts {
            let (part_type, length) = match part.ty {
                Type::Vector(_, length) => (Type::Vector(number, length), length),
                _ => (Type::Scalar(number), 1),
            };
            values.push(self.convert(part, part_type)?);
            count += usize::from(length);
        }
        if count != lanes.into() {
            return Err(self.error(span, format!("`{ty}` has {lanes} elements, but this gives {count}")));
        }
        self.make(ExprKind::Vector(self.arena.alloc_slice_copy(&values)), ty, span)
    }
}

/// Whether mixing pointers to these two types is too common and harmless to warn of.
fn points_to_the_like<'a>(a: Type<'a>, b: Type<'a>) -> bool {
    let signless = |ty: Type| ty.shape().filter(|shape| !shape.number.is_float()).map(|shape| shape.integer(true));
    a == Type::Void || b == Type::Void || a.matches(b) || signless(a).is_some_and(|shape| Some(shape) == signless(b))
}
