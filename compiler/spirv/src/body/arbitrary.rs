//! Fixed-point and floating-point numbers of any width, whose arithmetic the host does.
//!
//! The host's functions take the addresses of the result and of two operands. Each is six words that give its
//! [`Format`], and then its limbs.

use smallvec::smallvec;
use spirv::Op as Spv;
use tandem_clc::emit::{Conversion, Lanes, Number, Rounding};
use tandem_ir::{BinaryOp, Condition, Flags, Type, Value};

use super::convert::rounding;
use super::{Operation, Writer};
use crate::types::{Kind, Ty};
use crate::words::{first, split};
use crate::{Id, Result, ensure};

/// Aligning two floats takes as many bits as their exponents differ by.
const MAX_EXPONENT_BITS: u32 = 20;
const MAX_POINT: i64 = 1 << 20;
/// `SAT` among SPIR-V's overflow modes.
const SATURATE: u32 = 1;
/// `TRN`, `TRN_ZERO` and `RND_CONV` among its quantization modes, and one that it lacks.
const ROUND_DOWN: u32 = 0;
const ROUND_TO_ZERO: u32 = 1;
const ROUND_TO_EVEN: u32 = 6;
const ROUND_UP: u32 = 8;
const FORMAT_WORDS: usize = 6;

#[derive(Clone, Copy, Default)]
struct Format {
    is_float: bool,
    bits: u32,
    /// How many of the bits follow the point.
    fraction: i64,
    /// A fixed-point number is signed; a float has denormals.
    is_full: bool,
    /// One of SPIR-V's quantization modes, or [`ROUND_UP`].
    rounding: u32,
    overflow: u32,
}

impl Format {
    fn integer(bits: u32, signed: bool) -> Self {
        Self { bits, is_full: signed, ..Self::default() }
    }

    fn float(bits: u32, mantissa: u32, has_denormals: bool) -> Result<Self> {
        let exponent = bits.saturating_sub(mantissa).saturating_sub(1);
        ensure!((2..=MAX_EXPONENT_BITS).contains(&exponent), "exponents need 2 to {MAX_EXPONENT_BITS} bits");
        Ok(Self { is_float: true, bits, fraction: mantissa.into(), is_full: has_denormals, ..Self::default() })
    }

    fn fixed(bits: u32, integer_bits: u32, signed: bool) -> Result<Self> {
        let fraction = i64::from(bits) - i64::from(integer_bits as i32);
        ensure!(fraction.abs() <= MAX_POINT, "the point is more than {MAX_POINT} bits away");
        Ok(Self { fraction, ..Self::integer(bits, signed) })
    }

    fn of(ty: &Ty, signed: bool) -> Result<Self> {
        match ty.kind {
            Kind::Float(Number::Half) => Self::float(16, 10, true),
            Kind::Float(Number::Float) => Self::float(32, 23, true),
            Kind::Float(_) => Self::float(64, 52, true),
            _ => Ok(Self::integer(ty.integer_bits()?, signed)),
        }
    }

    fn rounded(self, mode: Option<Rounding>) -> Self {
        let rounding = match mode.unwrap_or(if self.is_float { Rounding::Nearest } else { Rounding::Zero }) {
            Rounding::Down => ROUND_DOWN,
            Rounding::Zero => ROUND_TO_ZERO,
            Rounding::Nearest => ROUND_TO_EVEN,
            Rounding::Up => ROUND_UP,
        };
        Self { rounding, ..self }
    }
}

type Input = (Format, Lanes);

/// `sqrt` for `OpFixedSqrtALTERA`.
fn function_name(op: Spv, family: &str) -> Option<String> {
    let name = format!("{op:?}");
    Some(name.strip_prefix(family)?.trim_end_matches("ALTERA").trim_end_matches("INTEL").to_lowercase())
}

impl Writer<'_> {
    pub(super) fn arbitrary_precision(&mut self, operation: &Operation) -> Result<Option<Lanes>> {
        if let Some(name) = function_name(operation.op, "Fixed") {
            let [x, signed, point, result_point, rounding, overflow] = first(operation.args)?;
            let (bits, x) = self.wide_operand(x)?;
            let input = (Format::fixed(bits, point, signed != 0)?, x);
            let result = |bits| Ok(Format { rounding, overflow, ..Format::fixed(bits, result_point, signed != 0)? });
            return self.apply(&name, &operation.ty, result, &[input]).map(Some);
        }
        function_name(operation.op, "ArbitraryFloat").map(|name| self.arbitrary_float(&name, operation)).transpose()
    }

    /// The width and the limbs of an integer, which compilers pass by address if it is wide.
    fn wide_operand(&mut self, id: Id) -> Result<(u32, Lanes)> {
        let value = self.value(id)?;
        let Ok(ty) = self.declarations.pointee(&value.ty) else { return Ok((value.ty.integer_bits()?, value.lanes)) };
        Ok((ty.integer_bits()?, self.load(value.space.into(), &ty, value.lanes[0])?))
    }

    /// Each operand comes with its form: the bits of a float's mantissa, or an integer's sign. That of the result
    /// follows, and then, except in a comparison, whether there are denormals, the rounding and the accuracy.
    fn arbitrary_float(&mut self, name: &str, operation: &Operation) -> Result<Lanes> {
        let is_comparison = matches!(name, "gt" | "ge" | "lt" | "le" | "eq");
        let (args, [denormals, mode, _]) = match operation.args.split_last_chunk() {
            Some((args, modes)) if !is_comparison => (args, *modes),
            _ => (operation.args, [1, 0, 0]),
        };
        let float = |bits, mantissa| Ok(Format::float(bits, mantissa, denormals != 0)?.rounded(rounding(mode)));
        let ([a, a_form], rest) = split(args)?;
        let (a_bits, a) = self.wide_operand(a)?;
        match (name, rest) {
            ("castfromint", &[signed]) => {
                let input = (Format::integer(a_bits, signed != 0), a);
                self.apply("cast", &operation.ty, |bits| float(bits, a_form), &[input])
            }
            ("casttoint", &[signed]) => {
                let result = |bits| {
                    Ok(Format { overflow: SATURATE, ..Format::integer(bits, signed != 0).rounded(rounding(mode)) })
                };
                self.apply("cast", &operation.ty, result, &[(float(a_bits, a_form)?, a)])
            }
            (_, &[mantissa]) => {
                self.apply(name, &operation.ty, |bits| float(bits, mantissa), &[(float(a_bits, a_form)?, a)])
            }
            (_, &[b, b_form, ref mantissa @ ..]) => {
                let (b_bits, b) = self.wide_operand(b)?;
                let b_format =
                    if name == "pown" { Format::integer(b_bits, b_form != 0) } else { float(b_bits, b_form)? };
                let inputs = [(float(a_bits, a_form)?, a), (b_format, b)];
                match mantissa {
                    &[mantissa] => self.apply(name, &operation.ty, |bits| float(bits, mantissa), &inputs),
                    _ => Ok(smallvec![self.compare_exactly(name, &inputs)]),
                }
            }
            _ => Err("an operand is missing".into()),
        }
    }

    /// The host gives -1, 0 or 1, or -2 for no order.
    fn compare_exactly(&mut self, name: &str, inputs: &[Input]) -> Value {
        let order = self.compute("compare", Format::integer(64, true), inputs)[0];
        let (least, most): (i64, i64) = match name {
            "lt" => (-1, -1),
            "le" => (-1, 0),
            "eq" => (0, 0),
            "ge" => (0, 1),
            _ => (1, 1),
        };
        let above = self.emit.code.binary_const(BinaryOp::Sub, order, least as u64);
        self.emit.code.compare_const(Condition::ULe, above, (most - least) as u64)
    }

    /// A sine and a cosine come as a vector of two, or as the low and the high half of one integer.
    fn apply(
        &mut self,
        name: &str,
        ty: &Ty,
        format: impl Fn(u32) -> Result<Format>,
        inputs: &[Input],
    ) -> Result<Lanes> {
        let bits = ty.integer_bits()?;
        let Some(suffix) = name.strip_prefix("sincos") else { return Ok(self.compute(name, format(bits)?, inputs)) };
        let each = format(if ty.lanes() == 2 { bits } else { bits.div_ceil(2) })?;
        let [sine, cosine] = ["sin", "cos"].map(|name| self.compute(&format!("{name}{suffix}"), each, inputs));
        if ty.lanes() == 2 {
            return Ok([sine, cosine].concat().into());
        }
        let [low, high] = [sine, cosine].map(|half| self.resize(&half, each.bits, bits, false));
        let count = self.emit.code.constant(Type::I32, each.bits.into());
        let high = self.integer(BinaryOp::Shl, bits, &high, &[count], Flags::empty())?;
        self.integer(BinaryOp::Or, bits, &low, &high, Flags::empty())
    }

    /// A conversion that involves a wide integer.
    pub(super) fn convert_exactly(
        &mut self,
        from: &Ty,
        to: &Ty,
        signed: [bool; 2],
        how: Conversion,
        x: &[Value],
    ) -> Result<Lanes> {
        let result = Format { overflow: how.saturates.into(), ..Format::of(to, signed[1])?.rounded(how.rounding) };
        let input = (Format::of(from, signed[0])?, self.bits_of(x));
        let bits = self.compute("cast", result, &[input]);
        self.with_type(to, &bits)
    }

    fn compute(&mut self, name: &str, result: Format, inputs: &[Input]) -> Lanes {
        let (zero, count) = (self.filled(result.bits, false), result.bits.div_ceil(64) as usize);
        let mut args = vec![self.record(result, &zero)];
        args.extend(inputs.iter().map(|(format, x)| self.record(*format, x)));
        // A function of one operand gets it twice.
        args.resize(3, args[1]);
        self.host_call(&format!("arbitrary_{name}"), &args);
        let limbs = self.words_at(args[0], FORMAT_WORDS..FORMAT_WORDS + count);
        self.narrowed(&limbs, result.bits)
    }

    fn record(&mut self, format: Format, x: &[Value]) -> Value {
        let Format { is_float, bits, fraction, is_full, rounding, overflow } = format;
        let header: [u64; FORMAT_WORDS] =
            [is_float.into(), bits.into(), fraction as u64, is_full.into(), rounding.into(), overflow.into()];
        let mut words: Lanes = header.into_iter().map(|word| self.emit.code.constant(Type::I64, word)).collect();
        words.extend(self.extended(x, bits, false, 0));
        self.emit.in_memory(&words)
    }
}
