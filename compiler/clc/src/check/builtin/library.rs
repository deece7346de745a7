//! The built-ins that only the built-in library has.

use tandem_ir::{BinaryOp, Op, UnaryOp};

use super::Call;
use crate::ast::{Expr, ExprKind, Intrinsic, Node};
use crate::check::Checker;
use crate::diagnostics::Result;
use crate::emit::Number;
use crate::types::Type;

impl<'a> Checker<'a, '_> {
    pub(super) fn library_builtin(&mut self, name: &str, call: Call<'a, '_>) -> Option<Result<Expr<'a>>> {
        let op = match name {
            "host" => return Some(self.host_call(call)),
            "polynomial" => return Some(self.polynomial(call)),
            "exponent" => Op::Unary(UnaryOp::Exponent),
            "significand" => Op::Unary(UnaryOp::Significand),
            "scale" => Op::Binary(BinaryOp::Scale),
            _ => return None,
        };
        Some(self.intrinsic(Intrinsic::Operation(op), call.args, call.args.first()?.ty, call.name.span))
    }

    /// `(name of a service, arguments)`. A service that takes floats gives a double; any other gives a `ulong`.
    fn host_call(&mut self, call: Call<'a, '_>) -> Result<Expr<'a>> {
        let [name, ref args @ ..] = *call.args else { return Err(self.no_overload(call)) };
        let ExprKind::AddressOf(&Node { kind: ExprKind::String(name), .. }) = name.kind else {
            return Err(self.no_overload(call));
        };
        let is_float = args.first().and_then(|first| first.ty.number()).is_some_and(Number::is_float);
        let ty = if is_float { Type::Scalar(Number::Double) } else { Type::ULONG };
        let args = args.iter().map(|arg| self.cast(arg, ty, arg.span)).collect::<Result<Vec<_>>>()?;
        self.intrinsic(Intrinsic::Host(str::from_utf8(name).unwrap_or_default()), &args, ty, call.name.span)
    }

    /// `(x, coefficients from the constant term up)`, by Horner's rule. `x` is read once for each term.
    fn polynomial(&mut self, call: Call<'a, '_>) -> Result<Expr<'a>> {
        let [x, ref lower @ .., highest] = *call.args else { return Err(self.no_overload(call)) };
        lower.iter().try_rfold(highest, |sum, &next| self.standard("fma", None, Call { args: &[sum, x, next], ..call }))
    }
}
