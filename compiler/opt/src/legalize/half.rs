//! Keeps halves as 16-bit integers and computes with them as floats.

use tandem_ir::BinaryOp::{Add, And, FAdd, FMul, LShr, Or, Shl, Sub, Xor};
use tandem_ir::{Builder, Cast, Condition, Function, Node, Op, Rewrite, Type, UnaryOp, Value};

const SIGN: u64 = 0x8000;
const INFINITY: u64 = 0x7c00;
const QUIET_NAN: u64 = 0x7e00;
const FLOAT_INFINITY: u64 = 0x7f80_0000;
/// The digits that a float has more than a half.
const EXTRA_DIGITS: u64 = 13;
/// The difference of the exponent biases.
const REBIAS: u64 = 127 - 15;

pub fn container(ty: Type) -> Type {
    if ty == Type::F16 { Type::I16 } else { ty }
}

pub fn is_involved(_: Op, result: Type, operand: Type) -> bool {
    result == Type::F16 || operand == Type::F16
}

pub fn expand(b: &mut Builder, node: &Node, operand: Type) -> Option<Value> {
    // The sum in a fused operation, and a long integer, would be rounded twice on their way through a float.
    let carrier = match node.op {
        Op::Cast(Cast::Bitcast) => return Some(node.args[0]),
        Op::Unary(UnaryOp::FNeg) => return Some(b.binary_const(Xor, node.args[0], SIGN)),
        Op::Unary(UnaryOp::FAbs) => return Some(b.binary_const(And, node.args[0], SIGN - 1)),
        Op::Cast(Cast::FConvert) if node.ty == Type::F16 => return Some(narrow(b, node.args[0])),
        Op::Cast(Cast::FConvert) => return Some(widen(b, node.ty, node.args[0])),
        Op::Fma | Op::Cast(Cast::SToF | Cast::UToF) => Type::F64,
        Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Cast(_) => Type::F32,
        _ => return None,
    };
    let args: Vec<_> =
        node.args.iter().map(|&arg| if operand == Type::F16 { widen(b, carrier, arg) } else { arg }).collect();
    let result = b.push(node.op, if node.ty == Type::F16 { carrier } else { node.ty }, &args);
    Some(if node.ty == Type::F16 { narrow(b, result) } else { result })
}

fn widen(b: &mut Builder, to: Type, half: Value) -> Value {
    let float = b.cast(Cast::FromHalf, Type::F32, half);
    b.cast(Cast::FConvert, to, float)
}

fn narrow(b: &mut Builder, float: Value) -> Value {
    let float = if b.ty(float) == Type::F64 { round_to_odd(b, float) } else { float };
    b.cast(Cast::ToHalf, Type::I16, float)
}

/// For a processor that cannot convert halves itself.
pub fn expand_conversions(func: &mut Function) {
    if func.values.values().any(|node| matches!(node.op, Op::Cast(Cast::FromHalf | Cast::ToHalf))) {
        func.rewrite(|b, _, node| match node.op {
            Op::Cast(Cast::FromHalf) => Rewrite::With(from_half(b, node.args[0])),
            Op::Cast(Cast::ToHalf) => Rewrite::With(to_half(b, node.args[0])),
            _ => Rewrite::Keep,
        });
    }
}

fn from_half(b: &mut Builder, half: Value) -> Value {
    let bits = b.cast(Cast::ZExt, Type::I32, half);
    let magnitude = b.binary_const(And, bits, SIGN - 1);
    let aligned = b.binary_const(Shl, magnitude, EXTRA_DIGITS);
    // Scaling moves the exponent, and normalises a denormal.
    let unscaled = b.cast(Cast::Bitcast, Type::F32, aligned);
    let scaled = b.binary_const(FMul, unscaled, (127 + REBIAS) << 23);
    let scaled = b.cast(Cast::Bitcast, Type::I32, scaled);
    let is_finite = b.compare_const(Condition::SLt, magnitude, INFINITY);
    let special = b.binary_const(Or, aligned, FLOAT_INFINITY);
    let magnitude = b.select(is_finite, scaled, special);
    let sign = b.binary_const(And, bits, SIGN);
    let sign = b.binary_const(Shl, sign, 16);
    let bits = b.binary(Or, magnitude, sign);
    b.cast(Cast::Bitcast, Type::F32, bits)
}

fn to_half(b: &mut Builder, float: Value) -> Value {
    let bits = b.cast(Cast::Bitcast, Type::I32, float);
    let magnitude = b.binary_const(And, bits, i32::MAX as u64);

    let last_digit = b.binary_const(LShr, magnitude, EXTRA_DIGITS);
    let last_digit = b.binary_const(And, last_digit, 1);
    let normal = b.binary_const(Add, magnitude, ((1u64 << (EXTRA_DIGITS - 1)) - 1).wrapping_sub(REBIAS << 23));
    let normal = b.binary(Add, normal, last_digit);
    let normal = b.binary_const(LShr, normal, EXTRA_DIGITS);

    // Beside 0.5, a float's last digit is worth as much as a denormal half's, so the addition rounds.
    let one_half = Type::F32.float_to_bits(0.5);
    let denormal = b.cast(Cast::Bitcast, Type::F32, magnitude);
    let denormal = b.binary_const(FAdd, denormal, one_half);
    let denormal = b.cast(Cast::Bitcast, Type::I32, denormal);
    let denormal = b.binary_const(Sub, denormal, one_half);

    let mut half = b.constant(Type::I32, QUIET_NAN);
    let infinity = b.constant(Type::I32, INFINITY);
    for (limit, below) in
        [(FLOAT_INFINITY + 1, infinity), ((REBIAS + 31) << 23, normal), ((REBIAS + 1) << 23, denormal)]
    {
        let is_below = b.compare_const(Condition::SLt, magnitude, limit);
        half = b.select(is_below, below, half);
    }
    let sign = b.binary_const(LShr, bits, 16);
    let sign = b.binary_const(And, sign, SIGN);
    let half = b.binary(Or, half, sign);
    b.cast(Cast::Trunc, Type::I16, half)
}

/// A float that rounds to the same half as a double does.
fn round_to_odd(b: &mut Builder, double: Value) -> Value {
    let nearest = b.cast(Cast::FConvert, Type::F32, double);
    let back = b.cast(Cast::FConvert, Type::F64, nearest);
    let [wanted, got] = [double, back].map(|number| b.unary(UnaryOp::FAbs, number));
    let [overshot, is_inexact] = [Condition::FLt, Condition::FNe].map(|condition| {
        let holds = b.compare(condition, wanted, got);
        b.cast(Cast::ZExt, Type::I32, holds)
    });
    let bits = b.cast(Cast::Bitcast, Type::I32, nearest);
    let toward_zero = b.binary(Sub, bits, overshot);
    let odd = b.binary(Or, toward_zero, is_inexact);
    b.cast(Cast::Bitcast, Type::F32, odd)
}
