//! Calls of built-in functions. None is declared anywhere: its name selects the rule that checks the call.
//!
//! Each family's function gives `None` for a name that is not its own. Arguments arrive as values.

mod compiler;
mod fpga;
mod group;
mod image;
mod library;
mod memory;
mod pipe;
mod typed;

use tandem_ir::Space;

pub use self::compiler::is_compiler_builtin;
use super::Checker;
use super::call::type_list;
use crate::Dialect;
use crate::ast::{Expr, Intrinsic};
use crate::diagnostics::{Reported, Result, wrong_count};
use crate::emit::{Number, Role, Shape, Signature};
use crate::lexer::Token;
use crate::types::{Qualified, Type};

/// A call that is being checked.
#[derive(Clone, Copy)]
struct Call<'a, 'l> {
    name: Token<'a>,
    args: &'l [Expr<'a>],
}

impl<'a> Checker<'a, '_> {
    pub(super) fn builtin(&mut self, name: Token<'a>, args: &[Expr<'a>]) -> Option<Result<Expr<'a>>> {
        let call = Call { name, args };
        self.tabled(name.text, call)
            .or_else(|| self.typed_builtin(call))
            .or_else(|| self.memory_builtin(call))
            .or_else(|| self.group_builtin(call))
            .or_else(|| self.pipe_builtin(call))
            .or_else(|| self.fpga_builtin(call))
            .or_else(|| self.image_builtin(call))
            .or_else(|| self.compiler_builtin(call))
    }

    fn exactly<const N: usize>(&mut self, call: Call<'a, '_>) -> Result<[Expr<'a>; N]> {
        call.args.try_into().map_err(|_| self.error(call.name.span, wrong_count(call.name.text, N, call.args.len())))
    }

    fn no_overload(&mut self, call: Call<'a, '_>) -> Reported {
        self.error(call.name.span, format!("`{}` does not take ({})", call.name.text, type_list(call.args)))
    }

    fn load_through(&mut self, pointer: Expr<'a>) -> Result<Expr<'a>> {
        let object = self.dereference(pointer, pointer.span)?;
        self.value(object)
    }

    fn store_through(&mut self, pointer: Expr<'a>, value: Expr<'a>) -> Result<Expr<'a>> {
        let object = self.dereference(pointer, pointer.span)?;
        self.assign(object, value, pointer.span)
    }

    /// Moves a packet between a channel or pipe and a private temporary, and gives whether it did.
    fn transfer(&mut self, call: Call<'a, '_>, packet: Expr<'a>, writes: bool, blocking: bool) -> Result<Expr<'a>> {
        let address = self.address_of(packet, call.name.span)?;
        self.intrinsic(Intrinsic::Transfer { writes, blocking }, &[call.args[0], address], Type::BOOL, call.name.span)
    }

    /// A call of one of the many built-ins that a [`Signature`] describes.
    fn tabled(&mut self, name: &'a str, call: Call<'a, '_>) -> Option<Result<Expr<'a>>> {
        Signature::of(name).map(|signature| self.call_with(name, &signature, call))
    }

    fn call_with(&mut self, name: &'a str, signature: &Signature, call: Call<'a, '_>) -> Result<Expr<'a>> {
        let Call { name: token, args } = call;
        // The library has room for a value from each work-item of the CPU device's largest group only.
        let is_collective =
            name.strip_prefix("work_group_").is_some_and(|rest| !matches!(rest, "barrier" | "broadcast"));
        if is_collective && self.dialect == Dialect::IntelFpga {
            return Err(self.error(token.span, format!("FPGA kernels cannot call `{name}`")));
        }
        let least = signature.required();
        if !(least..=signature.params.len()).contains(&args.len()) {
            return Err(self.error(token.span, wrong_count(token.text, least, args.len())));
        }
        let generic = match signature.is_generic() {
            true => Some(deduce(signature, args).ok_or_else(|| self.no_overload(call))?),
            false => None,
        };
        let mut converted = Vec::with_capacity(args.len());
        for (&role, &arg) in signature.params.iter().zip(args) {
            converted.push(self.argument(role, generic, arg).unwrap_or_else(|| Err(self.no_overload(call)))?);
        }
        let result = signature.result.shape(generic).map_or(Type::Void, Type::from);
        self.intrinsic(Intrinsic::Named(name, generic), &converted, result, token.span)
    }

    /// Converts an argument; `None` if it does not fit its role.
    fn argument(&mut self, role: Role, generic: Option<Shape>, arg: Expr<'a>) -> Option<Result<Expr<'a>>> {
        let shape = role.shape(generic)?;
        match (role, arg.ty) {
            (Role::Pointer | Role::Out | Role::IntsOut, ty) => {
                let qualifiers = ty.target()?.qualifiers;
                let is_refused =
                    qualifiers.space() == Space::Constant || (qualifiers.is_const && role != Role::Pointer);
                (!is_refused).then(|| self.pointer_to(arg, shape.into()))
            }
            (Role::Mask, Type::Vector(number, lanes)) => {
                (!number.is_float() && Shape { number, lanes }.integer(true) == shape).then_some(Ok(arg))
            }
            (Role::Mask, ty) => (ty.is_integer() && shape.lanes == 1).then(|| self.condition(arg)),
            (_, Type::Scalar(_)) => Some(self.convert(arg, shape.into())),
            _ => (arg.ty == shape.into()).then_some(Ok(arg)),
        }
    }

    /// Takes a pointer as one to `ty`, with a warning if it points to something unlike that.
    fn pointer_to(&mut self, pointer: Expr<'a>, ty: Type<'a>) -> Result<Expr<'a>> {
        let (pointer, target) = self.pointer(pointer)?;
        let wanted = self.pointer_type(Qualified { ty, ..target }, pointer.span)?;
        self.convert(pointer, wanted)
    }
}

/// The generic type that the arguments stand for.
fn deduce(signature: &Signature, args: &[Expr]) -> Option<Shape> {
    let types_in = |role| signature.params.iter().zip(args).filter(move |pair| *pair.0 == role).map(|pair| pair.1.ty);
    let target_in = |role| types_in(role).next()?.target()?.ty.shape();
    let accepted = |shape: &Shape| signature.accepts(*shape);
    if signature.params.contains(&Role::Pointer) {
        // A pointer to anything else is taken as one to the operand's type, as Clang does.
        let operands = types_in(Role::Generic).filter_map(Type::shape);
        return target_in(Role::Pointer).into_iter().chain(operands).find(accepted);
    }
    if let Some(vector) = types_in(Role::Generic).find(|ty| ty.is_vector()) {
        return vector.shape().filter(accepted);
    }
    let lanes = types_in(Role::Mask).chain(types_in(Role::Ints)).find_map(Type::shape).map_or(1, |shape| shape.lanes);
    let numbers: Vec<_> = types_in(Role::Generic).map(Type::number).collect::<Option<_>>()?;
    // Where Clang would find scalars of mixed types ambiguous, this applies the usual arithmetic conversions.
    let common = numbers.iter().copied().reduce(|a, b| if a == b { a } else { a.common(b) })?;
    let stored = target_in(Role::Out).map(|shape| shape.number);
    let preferred = stored.into_iter().chain([common, common.standard().promoted(), Number::Float]);
    // `mad24(x, sizeof(int), y)` takes no `ulong`, so the other arguments decide.
    let others = numbers.iter().filter(|_| !common.is_float()).map(|number| number.standard().promoted());
    let last_resort = (common == Number::ULONG).then_some(Number::UINT);
    preferred.chain(others).chain(last_resort).map(|number| Shape { number, lanes }).find(accepted)
}
