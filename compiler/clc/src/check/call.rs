//! Calls, and the choice among overloads.

use super::convert::space_converts;
use super::{Checker, Symbol};
use crate::ast::{Expr, ExprKind, Function};
use crate::diagnostics::{Reported, Result, wrong_count};
use crate::emit::Number;
use crate::lexer::Token;
use crate::types::{Qualified, Type};

/// What it costs to pass an argument. The overload with the least sum wins.
mod cost {
    pub const EXACT: u32 = 0;
    /// For each of `const` and `volatile` that a pointer gains.
    pub const QUALIFICATION: u32 = 1;
    pub const TO_GENERIC: u32 = 3;
    pub const PROMOTION: u32 = 4;
    pub const CONVERSION: u32 = 16;
    pub const TO_VECTOR: u32 = 64;
    /// A pointer to another type, or one that loses a qualifier.
    pub const MISMATCH: u32 = 256;
}

fn pointer_cost<'a>(from: &Qualified<'a>, to: &Qualified<'a>) -> Option<u32> {
    let (given, wanted) = (from.qualifiers, to.qualifiers);
    let qualifier = |given, wanted| match (given, wanted) {
        (false, true) => cost::QUALIFICATION,
        (true, false) => cost::MISMATCH,
        _ => cost::EXACT,
    };
    let qualifiers = qualifier(given.is_const, wanted.is_const) + qualifier(given.is_volatile, wanted.is_volatile);
    let space = if given.space == wanted.space { cost::EXACT } else { cost::TO_GENERIC };
    let target = match to.ty {
        ty if ty.matches(from.ty) => cost::EXACT,
        Type::Void => cost::CONVERSION,
        _ => cost::MISMATCH,
    };
    space_converts(given.space(), wanted.space()).then_some(qualifiers + space + target)
}

impl<'a> Checker<'a, '_> {
    pub fn call(&mut self, name: Token<'a>, args: &[Expr<'a>]) -> Result<Expr<'a>> {
        let args = args.iter().map(|arg| self.value(arg)).collect::<Result<Vec<_>>>()?;
        match self.lookup(name.text) {
            Some(Symbol::Functions(overloads)) => self.call_overloaded(overloads, name, &args),
            Some(Symbol::Faulty) => Err(Reported),
            // A variable called `min` or `length` does not keep its initialiser from calling the built-in.
            other => self.builtin(name, &args).unwrap_or_else(|| match other {
                _ if self.typedef(name.text).is_some() => {
                    Err(self.error(name.span, format!("`{0}` is a type; write `({0})(...)`", name.text)))
                }
                None => Err(self.undeclared(name)),
                Some(_) => Err(self.error(name.span, format!("`{}` is not a function", name.text))),
            }),
        }
    }

    fn call_overloaded(&mut self, overloads: &[usize], name: Token<'a>, args: &[Expr<'a>]) -> Result<Expr<'a>> {
        let mut ranked: Vec<_> = overloads.iter().filter_map(|&index| Some((self.cost(index, args)?, index))).collect();
        ranked.sort_unstable();
        let is_alone = matches!(overloads, &[only] if !self.program.functions[only].is_overloadable());
        let beats_builtin = ranked.first().is_some_and(|&(cost, _)| cost < cost::PROMOTION || is_alone);
        if !beats_builtin && let Some(call) = self.builtin_that_fits(name, args) {
            return Ok(call);
        }
        let fault = match ranked[..] {
            _ if overloads.len() == 1 => return self.call_function(overloads[0], name, args),
            [] => "no overload",
            [(best, _), (second, _), ..] if best == second => "more than one overload",
            [(_, index), ..] => return self.call_function(index, name, args),
        };
        Err(self.error(name.span, format!("{fault} of `{}` takes ({})", name.text, type_list(args))))
    }

    /// A call of the built-in that shares its name with a function of the program, if it draws no message.
    fn builtin_that_fits(&mut self, name: Token<'a>, args: &[Expr<'a>]) -> Option<Expr<'a>> {
        let mark = self.log.mark();
        let call = self.builtin(name, args)?.ok().filter(|_| self.log.mark() == mark);
        self.log.retract(mark);
        call
    }

    /// How far the arguments are from a function's parameters; `None` if they do not convert.
    fn cost(&mut self, index: usize, args: &[Expr<'a>]) -> Option<u32> {
        let params = Some(self.program.functions[index].params).filter(|params| params.len() == args.len())?;
        args.iter().zip(params).map(|(arg, param)| self.argument_cost(arg, param.ty.ty)).sum()
    }

    fn argument_cost(&mut self, arg: Expr<'a>, to: Type<'a>) -> Option<u32> {
        let is_promotion = |from: Number, to| from.promoted() == to || (from, to) == (Number::Float, Number::Double);
        Some(match (arg.ty, to) {
            (Type::Pointer(from), Type::Pointer(to)) if let Some(cost) = pointer_cost(from, to) => cost,
            (from, _) if from.matches(to) => cost::EXACT,
            (Type::Scalar(from), Type::Scalar(to)) if is_promotion(from, to) => cost::PROMOTION,
            (Type::Scalar(_), Type::Scalar(_) | Type::Sampler) | (Type::Pointer(_), Type::Scalar(Number::Bool)) => {
                cost::CONVERSION
            }
            (Type::Scalar(from), Type::Vector(to, _)) if from == to => cost::TO_VECTOR,
            (Type::Scalar(_), Type::Vector(..)) => cost::TO_VECTOR + cost::CONVERSION,
            (_, Type::Pointer(_) | Type::Event) if self.is_null(arg) => cost::CONVERSION,
            _ => return None,
        })
    }

    fn call_function(&mut self, index: usize, name: Token, args: &[Expr<'a>]) -> Result<Expr<'a>> {
        let Function { params, result, .. } = self.program.functions[index];
        if params.len() != args.len() {
            return Err(self.error(name.span, wrong_count(name.text, params.len(), args.len())));
        }
        self.check_result(result, name.span)?;
        let args = args.iter().zip(params).map(|(arg, param)| self.convert(arg, param.ty.ty));
        let args = args.collect::<Result<Vec<_>>>()?;
        self.make(ExprKind::Call(index, self.arena.alloc_slice_copy(&args)), result, name.span)
    }
}

pub fn type_list(args: &[Expr]) -> String {
    args.iter().map(|arg| arg.ty.to_string()).collect::<Vec<_>>().join(", ")
}
