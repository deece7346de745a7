//! Calls, and the choice among overloads.

use super::convert::space_converts;
use super::{Checker, Symbol};
use crate::ast::{Expr, ExprKind, Function};
use crate::diagnostics::{Reported, Result, wrong_count};
use crate::emit::Number;
use crate::lexer::Token;
use crate::types::Type;

impl<'a> Checker<'a, '_> {
    pub fn call(&mut self, name: Token<'a>, args: &[Expr<'a>]) -> Result<Expr<'a>> {
        let args = args.iter().map(|arg| self.value(arg)).collect::<Result<Vec<_>>>()?;
        let overloads = match self.lookup(name.text) {
            Some(Symbol::Functions(overloads)) => overloads,
            Some(Symbol::Faulty) => return Err(Reported),
            // A variable called `min` or `length` does not keep its initialiser from calling the built-in.
            other => {
                return self.builtin(name, &args).unwrap_or_else(|| match other {
                    None => Err(self.undeclared(name)),
                    Some(_) => Err(self.error(name.span, format!("`{}` is not a function", name.text))),
                });
            }
        };
        let mut ranked: Vec<_> =
            overloads.iter().filter_map(|&index| Some((self.cost(index, &args)?, index))).collect();
        ranked.sort_unstable();
        let is_alone = matches!(overloads, &[only] if !self.program.functions[only].is_overloadable());
        let is_settled = ranked.first().is_some_and(|&(cost, _)| cost == 0 || is_alone);
        if !is_settled
            && args.iter().all(|arg| !arg.ty.is_aggregate())
            && let Some(builtin) = self.builtin(name, &args)
        {
            return builtin;
        }
        let fault = match ranked[..] {
            _ if overloads.len() == 1 => return self.call_function(overloads[0], name, &args),
            [] => "no overload",
            [(best, _), (second, _), ..] if best == second => "more than one overload",
            [(_, index), ..] => return self.call_function(index, name, &args),
        };
        Err(self.error(name.span, format!("{fault} of `{}` takes ({})", name.text, type_list(&args))))
    }

    /// How far the arguments are from a function's parameters; `None` if they do not convert.
    fn cost(&mut self, index: usize, args: &[Expr<'a>]) -> Option<u32> {
        let params = Some(self.program.functions[index].params).filter(|params| params.len() == args.len())?;
        args.iter().zip(params).map(|(arg, param)| self.argument_cost(arg, param.ty.ty)).sum()
    }

    fn argument_cost(&mut self, arg: Expr<'a>, to: Type<'a>) -> Option<u32> {
        match (arg.ty, to) {
            (Type::Pointer(a), Type::Pointer(b)) if space_converts(a.qualifiers.space(), b.qualifiers.space()) => {
                let (x, y) = (a.qualifiers, b.qualifiers);
                let target = if a.ty.matches(b.ty) {
                    0
                } else if b.ty == Type::Void {
                    16
                } else {
                    256
                };
                Some(target + u32::from(x.is_const != y.is_const) + 2 * u32::from(x.space != y.space))
            }
            (from, _) if from.matches(to) => Some(0),
            (Type::Scalar(a), Type::Scalar(b)) if a.promoted() == b || (a, b) == (Number::Float, Number::Double) => {
                Some(4)
            }
            (Type::Scalar(_), Type::Scalar(_) | Type::Sampler) | (Type::Pointer(_), Type::Scalar(Number::Bool)) => {
                Some(16)
            }
            (Type::Scalar(a), Type::Vector(b, _)) => Some(if a == b { 64 } else { 80 }),
            (_, Type::Pointer(_) | Type::Event) if self.is_null(arg) => Some(16),
            _ => None,
        }
    }

    fn call_function(&mut self, index: usize, name: Token, args: &[Expr<'a>]) -> Result<Expr<'a>> {
        let Function { params, result, .. } = self.program.functions[index];
        if params.len() != args.len() {
            return Err(self.error(name.span, wrong_count(name.text, params.len(), args.len())));
        }
        if result != Type::Void && result.size().is_none() {
            return Err(self.error(name.span, format!("the result has the incomplete type `{result}`")));
        }
        let args = args.iter().zip(params).map(|(arg, param)| self.convert(arg, param.ty.ty));
        let args = args.collect::<Result<Vec<_>>>()?;
        self.make(ExprKind::Call(index, self.arena.alloc_slice_copy(&args)), result, name.span)
    }
}

pub fn type_list(args: &[Expr]) -> String {
    args.iter().map(|arg| arg.ty.to_string()).collect::<Vec<_>>().join(", ")
}
