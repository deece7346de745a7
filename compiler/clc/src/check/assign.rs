//! Assignments, plain and compound.

use tandem_ir::Space;

use super::Checker;
use crate::ast::{Expr, ExprKind, Operator};
use crate::diagnostics::Result;
use crate::lexer::Token;
use crate::source::Span;
use crate::types::Type;

fn note_assignment(target: Expr) {
    match target.kind {
        ExprKind::Variable(variable) => variable.is_assigned.set(true),
        ExprKind::Swizzle(vector, _) | ExprKind::Lane(vector, _) => note_assignment(vector),
        _ => {}
    }
}

impl<'a> Checker<'a, '_> {
    pub(super) fn check_writable(&mut self, target: Expr<'a>, span: Span) -> Result<()> {
        let fault = match (target.object, target.kind) {
            (None, _) => "only a variable, an element or a member can be changed".to_owned(),
            _ if matches!(target.ty, Type::Array(..)) || target.ty.is_handle() || target.ty.size().is_none() => {
                format!("an object of type `{}` cannot be assigned to", target.ty)
            }
            (Some(qualifiers), _) if qualifiers.space() == Space::Constant => {
                "`constant` memory cannot be changed".to_owned()
            }
            (Some(qualifiers), _) if qualifiers.is_const => "a `const` object cannot be changed".to_owned(),
            (_, ExprKind::Swizzle(_, lanes))
                if (1..lanes.len()).any(|index| lanes[..index].contains(&lanes[index])) =>
            {
                "this assigns twice to one element of the vector".to_owned()
            }
            _ => {
                note_assignment(target);
                return Ok(());
            }
        };
        Err(self.error(span, fault))
    }

    pub fn assign(&mut self, target: Expr<'a>, value: Expr<'a>, span: Span) -> Result<Expr<'a>> {
        self.check_writable(target, span)?;
        let value = self.convert(value, target.ty)?;
        self.make(ExprKind::Assign(target, value), target.ty, span)
    }

    /// `+=` and its kin.
    pub fn update(
        &mut self,
        op: Operator,
        target: Expr<'a>,
        operand: Expr<'a>,
        yields_old: bool,
        token: Token,
    ) -> Result<Expr<'a>> {
        let span = token.span;
        self.check_writable(target, span)?;
        let operand = self.value(operand)?;
        let (old, new) = (self.make(ExprKind::Old, target.ty, span)?, self.make(ExprKind::Operand, operand.ty, span)?);
        let combined = self.binary(op, old, new, token)?;
        let combine = self.convert(combined, target.ty)?;
        self.make(ExprKind::Update { target, operand, combine, yields_old }, target.ty, span)
    }

    /// `++` or `--`.
    pub fn step(&mut self, token: Token, target: Expr<'a>, yields_old: bool) -> Result<Expr<'a>> {
        let op = if token.text == "++" { Operator::Add } else { Operator::Sub };
        self.update(op, target, self.constant(Type::INT, 1, token.span), yields_old, token)
    }
}
