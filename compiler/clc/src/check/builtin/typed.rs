//! Built-ins that change a value's type or length: `convert_`, `as_` and the shuffles.

use super::Call;
use crate::ast::{Expr, Intrinsic};
use crate::check::Checker;
use crate::diagnostics::Result;
use crate::emit::{Conversion, Rounding, Shape};
use crate::lexer::Token;
use crate::types::Type;

/// Splits a suffix such as `_rtz` off a name.
pub fn split_rounding(name: &str) -> (&str, Option<Rounding>) {
    match name.rsplit_once('_') {
        Some((rest, "rte")) => (rest, Some(Rounding::Nearest)),
        Some((rest, "rtz")) => (rest, Some(Rounding::Zero)),
        Some((rest, "rtp")) => (rest, Some(Rounding::Up)),
        Some((rest, "rtn")) => (rest, Some(Rounding::Down)),
        _ => (name, None),
    }
}

impl<'a> Checker<'a, '_> {
    pub(super) fn typed_builtin(&mut self, call: Call<'a, '_>) -> Option<Result<Expr<'a>>> {
        if let Some(name) = call.name.text.strip_prefix("convert_") {
            let (name, rounding) = split_rounding(name);
            let plain = name.strip_suffix("_sat");
            let to = Shape::from_name(plain.unwrap_or(name)).filter(|to| plain.is_none() || !to.number.is_float())?;
            let conversion = Conversion { rounding, saturates: plain.is_some() };
            return Some(self.exactly(call).and_then(|[value]| self.conversion(call.name, value, to, conversion)));
        }
        if let Some(name) = call.name.text.strip_prefix("as_") {
            let to = Type::named(name).filter(|ty| ty.shape().is_some())?;
            return Some(self.exactly(call).and_then(|[value]| self.reinterpret(call.name, value, to)));
        }
        match call.name.text {
            "shuffle" => Some(self.exactly::<2>(call).and_then(|_| self.shuffle(call))),
            "shuffle2" => Some(self.exactly::<3>(call).and_then(|_| self.shuffle(call))),
            _ => None,
        }
    }

    /// `__builtin_astype` or `__builtin_convertvector`.
    pub fn conversion_to(&mut self, name: Token<'a>, value: Expr<'a>, to: Type<'a>) -> Result<Expr<'a>> {
        let value = self.value(value)?;
        match to.shape() {
            Some(to) if name.text == "__builtin_convertvector" => {
                self.conversion(name, value, to, Conversion::default())
            }
            _ => self.reinterpret(name, value, to),
        }
    }

    pub(super) fn conversion(
        &mut self,
        name: Token<'a>,
        value: Expr<'a>,
        to: Shape,
        how: Conversion,
    ) -> Result<Expr<'a>> {
        let value = match value.ty.shape() {
            Some(from) if from.lanes == to.lanes => value,
            Some(Shape { number, lanes: 1 }) => self.coerce(value, Type::Vector(number, to.lanes))?,
            _ => return Err(self.no_overload(Call { name, args: &[value] })),
        };
        self.intrinsic(Intrinsic::Convert(how), &[value], to.into(), name.span)
    }

    pub(super) fn reinterpret(&mut self, name: Token, value: Expr<'a>, to: Type<'a>) -> Result<Expr<'a>> {
        let is_plain = |ty: Type| ty.shape().is_some() || ty.target().is_some();
        if !is_plain(value.ty) || !is_plain(to) || value.ty.size() != to.size() {
            return Err(self.error(name.span, format!("`{}` and `{to}` are not numbers of the same size", value.ty)));
        }
        self.intrinsic(Intrinsic::Reinterpret, &[value], to, name.span)
    }

    fn shuffle(&mut self, call: Call<'a, '_>) -> Result<Expr<'a>> {
        let (first, last) = (call.args[0].ty, call.args.len() - 1);
        match (first, call.args[last].ty) {
            (Type::Vector(number, from), Type::Vector(mask, to))
                if from.is_power_of_two() && !mask.is_float() && call.args[last - 1].ty == first =>
            {
                self.intrinsic(Intrinsic::Shuffle, call.args, Type::Vector(number, to), call.name.span)
            }
            _ => Err(self.no_overload(call)),
        }
    }
}
