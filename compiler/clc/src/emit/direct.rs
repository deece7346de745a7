//! The built-ins that are a few operations on each lane.

use tandem_ir::{BinaryOp, Cast, Condition, Flags, Op, Type, UnaryOp, Value};

use super::{Emitter, Number};

impl Emitter<'_> {
    /// Comparisons give a truth value.
    pub(super) fn direct(&mut self, name: &str, number: Number, args: &[Value]) -> Option<Value> {
        let (min, max) = min_and_max(number);
        match (name, args) {
            ("min", &[a, b]) => Some(self.code.binary(min, a, b)),
            ("max", &[a, b]) => Some(self.code.binary(max, a, b)),
            ("clamp", &[x, low, high]) => {
                let raised = self.code.binary(max, x, low);
                Some(self.code.binary(min, raised, high))
            }
            ("select", &[no, yes, mask]) => {
                let holds = if self.code.ty(mask).is_bool() { mask } else { self.is_negative(mask) };
                Some(self.code.select(holds, yes, no))
            }
            ("bitselect", &[no, yes, mask]) => Some(self.bit_select(no, yes, mask)),
            _ if number.is_float() => self.direct_float(name, args).or_else(|| self.float_test(name, args)),
            _ => self.direct_integer(name, number, args),
        }
    }

    fn direct_integer(&mut self, name: &str, number: Number, args: &[Value]) -> Option<Value> {
        let (code, signed) = (&mut self.code, number.is_signed());
        let high_half = if signed { BinaryOp::SMulHi } else { BinaryOp::UMulHi };
        Some(match (name, args) {
            ("abs", &[x]) if signed => code.unary(UnaryOp::Abs, x),
            ("abs", &[x]) => x,
            ("clz", &[x]) => code.unary(UnaryOp::Clz, x),
            ("ctz", &[x]) => code.unary(UnaryOp::Ctz, x),
            ("popcount", &[x]) => code.unary(UnaryOp::Popcount, x),
            ("rotate", &[x, count]) => code.binary(BinaryOp::RotL, x, count),
            ("mul24", &[a, b]) => code.binary(BinaryOp::Mul, a, b),
            ("mul_hi", &[a, b]) => code.binary(high_half, a, b),
            ("mad24" | "mad_hi", &[a, b, c]) => {
                let product = code.binary(if name == "mad24" { BinaryOp::Mul } else { high_half }, a, b);
                code.binary(BinaryOp::Add, product, c)
            }
            ("upsample", &[high, low]) => {
                let bits = number.ir().bits();
                let [high, low] = [high, low].map(|half| code.cast(Cast::ZExt, Type::int(2 * bits as u16), half));
                let shifted = code.binary_const(BinaryOp::Shl, high, bits.into());
                code.binary(BinaryOp::Or, shifted, low)
            }
            ("nan", [_]) => code.float(number.float().ir(), f64::NAN),
            _ => return None,
        })
    }

    fn direct_float(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        let plain = name.strip_prefix("native_").or_else(|| name.strip_prefix("half_")).unwrap_or(name);
        let (code, flags) = (&mut self.code, self.float_flags);
        let ty = code.ty(args[0]);
        Some(match (plain, args) {
            ("fabs", &[x]) => code.unary(UnaryOp::FAbs, x),
            ("sqrt", &[x]) => code.unary(UnaryOp::Sqrt, x),
            ("rsqrt", &[x]) => code.push_flagged(Op::Unary(UnaryOp::Rsqrt), ty, &[x], flags - Flags::CONTRACT),
            ("floor", &[x]) => code.unary(UnaryOp::Floor, x),
            ("ceil", &[x]) => code.unary(UnaryOp::Ceil, x),
            ("trunc", &[x]) => code.unary(UnaryOp::FTrunc, x),
            ("rint", &[x]) => code.unary(UnaryOp::Rint, x),
            ("fmin", &[a, b]) => code.binary_flagged(BinaryOp::FMin, a, b, flags & Flags::FINITE),
            ("fmax", &[a, b]) => code.binary_flagged(BinaryOp::FMax, a, b, flags & Flags::FINITE),
            ("divide", &[a, b]) => code.binary_flagged(BinaryOp::FDiv, a, b, Flags::REASSOC),
            ("recip", &[x]) => {
                let one = code.float(ty, 1.0);
                code.binary_flagged(BinaryOp::FDiv, one, x, Flags::REASSOC)
            }
            ("pow" | "pown", &[x, exponent]) => return self.small_power(x, exponent),
            ("fma", _) => code.push(Op::Fma, ty, args),
            ("mad", &[a, b, c]) => self.multiply_add(a, b, c),
            ("copysign", &[magnitude, sign]) => {
                let sign_bit = code.float(ty, -0.0);
                self.bit_select(magnitude, sign, sign_bit)
            }
            _ => return None,
        })
    }

    /// A power whose exponent is a small whole constant, as multiplications.
    fn small_power(&mut self, x: Value, exponent: Value) -> Option<Value> {
        let (ty, bits) = (self.code.ty(exponent), self.code.func.as_const(exponent)?);
        let exponent = if ty.is_float() { ty.float_from_bits(bits) } else { ty.signed(bits) as f64 };
        let count = (1..=4).find(|&count| f64::from(count) == exponent)?;
        Some((1..count).fold(x, |product, _| self.code.binary_flagged(BinaryOp::FMul, product, x, self.float_flags)))
    }

    fn float_test(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        let (code, x, y) = (&mut self.code, args[0], args[args.len() - 1]);
        let ty = code.ty(x);
        Some(match name {
            "isequal" => code.compare(Condition::FEq, x, y),
            "isnotequal" => code.compare(Condition::FNe, x, y),
            "isless" => code.compare(Condition::FLt, x, y),
            "islessequal" => code.compare(Condition::FLe, x, y),
            "isgreater" => code.compare(Condition::FLt, y, x),
            "isgreaterequal" => code.compare(Condition::FLe, y, x),
            "isunordered" | "isnan" => code.compare(Condition::FUnordered, x, y),
            "isordered" => {
                let unordered = code.compare(Condition::FUnordered, x, y);
                code.not(unordered)
            }
            "islessgreater" => {
                let (less, greater) = (code.compare(Condition::FLt, x, y), code.compare(Condition::FLt, y, x));
                code.binary(BinaryOp::Or, less, greater)
            }
            "isinf" | "isfinite" | "isnormal" => {
                let (size, infinity) = (code.unary(UnaryOp::FAbs, x), code.float(ty, f64::INFINITY));
                let holds = code.compare(if name == "isinf" { Condition::FEq } else { Condition::FLt }, size, infinity);
                if name != "isnormal" {
                    return Some(holds);
                }
                // The least normal number has just the lowest bit of the exponent set.
                let least = code.constant(ty, 1 << ty.float_to_bits(f64::INFINITY).trailing_zeros());
                let is_large_enough = code.compare(Condition::FLe, least, size);
                code.binary(BinaryOp::And, holds, is_large_enough)
            }
            "signbit" => self.is_negative(x),
            _ => return None,
        })
    }

    /// `a * b + c`, fused or not.
    pub(super) fn multiply_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        let flags = self.float_flags | Flags::CONTRACT;
        let product = self.code.binary_flagged(BinaryOp::FMul, a, b, flags);
        self.code.binary_flagged(BinaryOp::FAdd, product, c, flags)
    }

    /// The bits of a number, as an integer.
    pub fn bits(&mut self, value: Value) -> Value {
        self.code.cast(Cast::Bitcast, self.code.ty(value).as_int(), value)
    }

    /// Whether the highest bit is set.
    pub(super) fn is_negative(&mut self, value: Value) -> Value {
        let bits = self.bits(value);
        self.code.compare_const(Condition::SLt, bits, 0)
    }

    fn bit_select(&mut self, no: Value, yes: Value, mask: Value) -> Value {
        let ty = self.code.ty(no);
        let [no, yes, mask] = [no, yes, mask].map(|value| self.bits(value));
        let others = self.code.not(mask);
        let (kept, taken) = (self.code.binary(BinaryOp::And, no, others), self.code.binary(BinaryOp::And, yes, mask));
        let mixed = self.code.binary(BinaryOp::Or, kept, taken);
        self.code.cast(Cast::Bitcast, ty, mixed)
    }
}

/// The operations that pick the lesser and the greater of two numbers.
pub(super) fn min_and_max(number: Number) -> (BinaryOp, BinaryOp) {
    match number {
        _ if number.is_float() => (BinaryOp::FMin, BinaryOp::FMax),
        _ if number.is_signed() => (BinaryOp::SMin, BinaryOp::SMax),
        _ => (BinaryOp::UMin, BinaryOp::UMax),
    }
}
