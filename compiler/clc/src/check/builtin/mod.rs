//! Calls of built-in functions. None is declared anywhere: its name selects the rule that checks the call.
//!
//! Each family's function gives `None` for a name that is not its own. Arguments arrive as values.

mod compiler;
mod fpga;
mod group;
mod image;
mod memory;
mod pipe;
mod typed;

pub use self::compiler::is_compiler_builtin;
use super::Checker;
use super::call::type_list;
use crate::Dialect;
use crate::ast::{Expr, Intrinsic};
use crate::diagnostics::{Reported, Result, wrong_count};
use crate::emit::{Number, Role, Shape, Signature};
use crate::lexer::Token;
use crate::types::Type;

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
        // These have room for the CPU device's largest group, which the emulator's far exceeds.
        let is_collective = name.starts_with("work_group_") && !matches!(&name[11..], "barrier" | "broadcast");
        if is_collective && self.dialect == Dialect::IntelFpga {
            return Err(self.error(token.span, format!("FPGA kernels cannot call `{name}`")));
        }
        let least = signature.params.iter().filter(|&&role| role != Role::Optional).count();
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
        let given = arg.ty.target().map_or(arg.ty, |target| target.ty).shape();
        let has_same_bits = given.is_some_and(|given| given.integer(true) == shape.integer(true));
        match (role, arg.ty) {
            (Role::Pointer | Role::Out | Role::IntsOut, Type::Pointer(target)) => {
                let is_writable = !target.qualifiers.is_read_only() || role == Role::Pointer;
                (has_same_bits && given?.number.is_float() == shape.number.is_float() && is_writable).then_some(Ok(arg))
            }
            (Role::Pointer | Role::Out | Role::IntsOut, _) => None,
            (Role::Mask, Type::Vector(number, _)) => (has_same_bits && !number.is_float()).then_some(Ok(arg)),
            (Role::Mask, ty) => (ty.is_integer() && shape.lanes == 1).then(|| self.condition(arg)),
            (_, Type::Scalar(_)) => Some(self.convert(arg, shape.into())),
            _ => (arg.ty == shape.into()).then_some(Ok(arg)),
        }
    }
}

/// The generic type that the arguments stand for. Where Clang would find scalars of mixed types ambiguous,
/// this applies the usual arithmetic conversions.
fn deduce(signature: &Signature, args: &[Expr]) -> Option<Shape> {
    let with_roles = || signature.params.iter().zip(args);
    if let Some((_, pointer)) = with_roles().find(|(role, _)| **role == Role::Pointer) {
        return pointer.ty.target()?.ty.shape().filter(|&shape| signature.accepts(shape));
    }
    let types = || with_roles().filter(|(role, _)| **role == Role::Generic).map(|(_, arg)| arg.ty);
    if let Some(vector) = types().find(|ty| ty.is_vector()) {
        return vector.shape().filter(|&shape| signature.accepts(shape));
    }
    let out = with_roles().find(|(role, _)| **role == Role::Out).and_then(|(_, arg)| arg.ty.target()?.ty.number());
    let common = |a: Option<_>, b| a.zip(b).map(|(a, b)| if a == b { a } else { Number::common(a, b) });
    let number = out.or(types().map(Type::number).reduce(common)?)?;
    let masks = with_roles().filter(|(role, _)| matches!(role, Role::Mask | Role::Ints));
    let lanes = masks.filter_map(|(_, arg)| arg.ty.shape()).map(|shape| shape.lanes).max().unwrap_or(1);
    let candidates = [number, number.standard().promoted(), Number::Float];
    candidates.into_iter().map(|number| Shape { number, lanes }).find(|&shape| signature.accepts(shape))
}
