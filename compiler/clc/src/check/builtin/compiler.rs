//! The `__builtin_` functions of GCC and Clang, and C's names for float maths.

use super::Call;
use crate::ast::{Expr, Intrinsic};
use crate::check::Checker;
use crate::diagnostics::Result;
use crate::emit::{Number, Role, Shape, Signature};
use crate::types::Type;

enum Builtin<'n> {
    /// Gives its first argument.
    Hint,
    Expect,
    NoEffect,
    Stop,
    Copy,
    Fill,
    IsConstant,
    Choose,
    ShuffleVector,
    Constant(Number, f64),
    SwapBytes(Number),
    /// A built-in of OpenCL C, with the type of its argument and that of its result.
    Retyped(&'n str, Number, Number),
    /// A built-in of OpenCL C, with its arguments converted to one type.
    Standard(&'n str, Option<Number>),
}

fn find(name: &str) -> Option<Builtin<'_>> {
    let unsigned = |bits| Number::Int { bits, signed: false };
    Some(match name {
        "expect" => Builtin::Expect,
        "expect_with_probability" | "assume_aligned" | "unpredictable" => Builtin::Hint,
        "assume" | "prefetch" => Builtin::NoEffect,
        "unreachable" | "trap" => Builtin::Stop,
        "memcpy" | "memmove" => Builtin::Copy,
        "memset" => Builtin::Fill,
        "constant_p" => Builtin::IsConstant,
        "choose_expr" => Builtin::Choose,
        "shufflevector" => Builtin::ShuffleVector,
        "inf" | "huge_val" => Builtin::Constant(Number::Double, f64::INFINITY),
        "inff" | "huge_valf" => Builtin::Constant(Number::Float, f64::INFINITY),
        "nan" => Builtin::Constant(Number::Double, f64::NAN),
        "nanf" => Builtin::Constant(Number::Float, f64::NAN),
        "bswap16" => Builtin::SwapBytes(unsigned(16)),
        "bswap32" => Builtin::SwapBytes(Number::UINT),
        "bswap64" => Builtin::SwapBytes(Number::ULONG),
        "clz" | "ctz" | "popcount" => Builtin::Retyped(name, Number::UINT, Number::INT),
        "clzl" | "ctzl" | "popcountl" | "clzll" | "ctzll" | "popcountll" => {
            Builtin::Retyped(name.trim_end_matches('l'), Number::ULONG, Number::INT)
        }
        "abs" => Builtin::Retyped("abs", Number::INT, Number::INT),
        "labs" | "llabs" => Builtin::Retyped("abs", Number::LONG, Number::LONG),
        "rotateleft8" => Builtin::Standard("rotate", Some(unsigned(8))),
        "rotateleft16" => Builtin::Standard("rotate", Some(unsigned(16))),
        "rotateleft32" => Builtin::Standard("rotate", Some(Number::UINT)),
        "rotateleft64" => Builtin::Standard("rotate", Some(Number::ULONG)),
        _ if is_maths(name) => Builtin::Standard(name, Some(Number::Double)),
        _ if Signature::of(name).is_some_and(|signature| signature.is_generic()) => Builtin::Standard(name, None),
        _ => Builtin::Standard(float_function(name)?, Some(Number::Float)),
    })
}

/// Whether a built-in is for floats only, and is no test, which C has for every type under one name.
fn is_maths(name: &str) -> bool {
    Signature::of(name).is_some_and(|signature| {
        let takes = |number: Number| signature.accepts(number.into());
        takes(Number::Double) && !takes(Number::INT) && signature.result != Role::Truth
    })
}

/// `ceil` for `ceilf`.
fn float_function(name: &str) -> Option<&str> {
    name.strip_suffix('f').filter(|plain| is_maths(plain) || matches!(*plain, "isnan" | "isinf" | "signbit"))
}

pub fn is_compiler_builtin(name: &str) -> bool {
    name.strip_prefix("__builtin_").is_some_and(|name| {
        matches!(name, "offsetof" | "types_compatible_p" | "astype" | "convertvector") || find(name).is_some()
    })
}

impl<'a> Checker<'a, '_> {
    pub(super) fn compiler_builtin(&mut self, call: Call<'a, '_>) -> Option<Result<Expr<'a>>> {
        let Call { name, args } = call;
        let Some(builtin) = name.text.strip_prefix("__builtin_") else {
            let plain = float_function(name.text)?;
            self.log.warn(name.span, format!("OpenCL C calls this function `{plain}`"));
            return Some(self.standard(plain, Some(Number::Float), call));
        };
        if self.options.is_library
            && let Some(checked) = self.library_builtin(builtin, call)
        {
            return Some(checked);
        }
        Some(match find(builtin)? {
            Builtin::Expect => self.expect(call),
            Builtin::Hint => args.first().copied().ok_or_else(|| self.no_overload(call)),
            Builtin::NoEffect => self.no_effect(call),
            Builtin::Stop => self.intrinsic(Intrinsic::Stop, &[], Type::Void, name.span),
            Builtin::Copy => self.copy_or_fill(call, Intrinsic::Copy),
            Builtin::Fill => self.copy_or_fill(call, Intrinsic::Fill),
            Builtin::IsConstant => {
                self.exactly(call).map(|[value]| self.constant(Type::INT, value.is_literal.into(), name.span))
            }
            Builtin::Choose => {
                self.exactly(call).and_then(|[which, yes, no]| Ok(if self.integer(which)? != 0 { yes } else { no }))
            }
            Builtin::ShuffleVector => self.shuffle_vector(call),
            Builtin::Constant(number, value) => {
                Ok(self.constant(Type::Scalar(number), number.ir().float_to_bits(value), name.span))
            }
            Builtin::SwapBytes(number) => self.swap_bytes(call, number),
            Builtin::Retyped(plain, argument, result) => {
                self.standard(plain, Some(argument), call).and_then(|value| self.convert(value, Type::Scalar(result)))
            }
            Builtin::Standard(plain, number) => self.standard(plain, number, call),
        })
    }

    /// Only the promise that a value is zero is kept, as it marks a rare branch.
    fn expect(&mut self, call: Call<'a, '_>) -> Result<Expr<'a>> {
        let [value, expected] = self.exactly(call)?;
        let is_rare = value.ty.is_integer() && !value.is_literal && self.is_null(expected);
        if is_rare { self.intrinsic(Intrinsic::Rarely, &[value], value.ty, call.name.span) } else { Ok(value) }
    }

    pub(super) fn standard(&mut self, name: &'a str, number: Option<Number>, call: Call<'a, '_>) -> Result<Expr<'a>> {
        let converted = call.args.iter().map(|&arg| match number {
            Some(number) if arg.ty.number().is_some() => self.coerce(arg, Type::Scalar(number)),
            _ => Ok(arg),
        });
        let args = converted.collect::<Result<Vec<_>>>()?;
        self.tabled(name, Call { args: &args, ..call }).unwrap_or_else(|| Err(self.undeclared(call.name)))
    }

    fn copy_or_fill(&mut self, call: Call<'a, '_>, op: Intrinsic<'a>) -> Result<Expr<'a>> {
        let [to, from, bytes] = self.exactly(call)?;
        if self.pointer(to)?.1.qualifiers.is_read_only() {
            return Err(self.no_overload(call));
        }
        let from = if matches!(op, Intrinsic::Copy) { self.pointer(from)?.0 } else { self.convert(from, Type::CHAR)? };
        let bytes = self.convert(bytes, Type::ULONG)?;
        self.intrinsic(op, &[to, from, bytes], to.ty, call.name.span)
    }

    fn swap_bytes(&mut self, call: Call<'a, '_>, number: Number) -> Result<Expr<'a>> {
        let ([value], count) = (self.exactly(call)?, number.bytes() as u8);
        let value = self.convert(value, Type::Scalar(number))?;
        let bytes = self.reinterpret(call.name, value, Type::Vector(Number::CHAR, count))?;
        let swapped = self.swizzle(bytes, Number::CHAR, &(0..count).rev().collect::<Vec<_>>(), call.name.span)?;
        self.reinterpret(call.name, swapped, value.ty)
    }

    fn shuffle_vector(&mut self, call: Call<'a, '_>) -> Result<Expr<'a>> {
        let [a, b, ref indices @ ..] = *call.args else { return Err(self.no_overload(call)) };
        let shape = a.ty.shape().filter(|shape| shape.lanes > 1 && a.ty == b.ty && (1..=16).contains(&indices.len()));
        let Shape { number, lanes } = shape.ok_or_else(|| self.no_overload(call))?;
        let both = self.vector_literal(Type::Vector(number, 2 * lanes), &[a, b], call.name.span)?;
        let picked = indices.iter().map(|index| Ok(self.integer(index)?.clamp(0, (2 * lanes - 1).into()) as u8));
        let picked = picked.collect::<Result<Vec<_>>>()?;
        self.swizzle(both, number, &picked, call.name.span)
    }
}
