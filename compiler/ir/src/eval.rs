//! The arithmetic of one lane, for the interpreter and for constant folding.

use std::f64::consts::FRAC_1_SQRT_2;

use crate::{AtomicOp, BinaryOp, Cast, Condition, Op, Scalar, Type, UnaryOp};

/// Applies an arithmetic operation to lanes of at most 64 bits. `operand` is the type of the first argument.
/// Gives `None` for any other operation.
pub fn lane(op: Op, result: Type, operand: Type, args: &[u64]) -> Option<u64> {
    if result.bits() > 64 || operand.bits() > 64 {
        return None;
    }
    let bits = match (op, args) {
        (Op::Unary(op), &[x]) => unary(op, result, x),
        (Op::Binary(op), &[a, b]) if op.is_float() => float_binary(op, result, a, b),
        (Op::Binary(op), &[a, b]) => int_binary(op, result, a, b),
        (Op::Fma, &[a, b, c]) => fma(result, [a, b, c]),
        (Op::Compare(condition), &[a, b]) => compare(condition, operand, a, b).into(),
        (Op::Select, &[condition, a, b]) => [b, a][condition as usize & 1],
        (Op::Cast(kind), &[x]) => cast(kind, result, operand, x),
        (Op::PtrAdd, &[pointer, bytes]) => pointer.wrapping_add(bytes),
        _ => return None,
    };
    Some(bits & result.mask())
}

/// The lane that up to eight bytes of memory hold.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

impl AtomicOp {
    /// The operation that combines the old value with the operand; exchanges have none.
    pub fn arithmetic(self) -> Option<BinaryOp> {
        Some(match self {
            Self::Add => BinaryOp::Add,
            Self::Sub => BinaryOp::Sub,
            Self::And => BinaryOp::And,
            Self::Or => BinaryOp::Or,
            Self::Xor => BinaryOp::Xor,
            Self::SMin => BinaryOp::SMin,
            Self::SMax => BinaryOp::SMax,
            Self::UMin => BinaryOp::UMin,
            Self::UMax => BinaryOp::UMax,
            Self::FAdd => BinaryOp::FAdd,
            Self::Exchange | Self::CompareExchange => return None,
        })
    }
}

/// What an atomic operation leaves in memory.
pub(crate) fn atomic(op: AtomicOp, ty: Type, old: u64, operands: &[u64]) -> u64 {
    match (op.arithmetic(), operands) {
        (Some(op), _) if op.is_float() => float_binary(op, ty, old, operands[0]),
        (Some(op), _) => int_binary(op, ty, old, operands[0]) & ty.mask(),
        (None, &[expected, new]) => [old, new][usize::from(old == expected)],
        (None, _) => operands[0],
    }
}

fn unary(op: UnaryOp, ty: Type, x: u64) -> u64 {
    let sign = 1 << (ty.bits() - 1);
    let float = |apply: fn(f64) -> f64| ty.float_to_bits(apply(ty.float_from_bits(x)));
    match op {
        UnaryOp::Abs => ty.signed(x).unsigned_abs(),
        UnaryOp::Clz => (x.leading_zeros() + ty.bits() - 64).into(),
        UnaryOp::Ctz => x.trailing_zeros().min(ty.bits()).into(),
        UnaryOp::Popcount => x.count_ones().into(),
        UnaryOp::FNeg => x ^ sign,
        UnaryOp::FAbs => x & !sign,
        UnaryOp::Sqrt => float(f64::sqrt),
        UnaryOp::Rsqrt => float(|x| x.sqrt().recip()),
        UnaryOp::Floor => float(f64::floor),
        UnaryOp::Ceil => float(f64::ceil),
        UnaryOp::FTrunc => float(f64::trunc),
        UnaryOp::Rint => float(f64::round_ties_even),
        UnaryOp::Exponent => ty.float_to_bits(split_near_one(ty, x).1),
        UnaryOp::Significand => ty.float_to_bits(split_near_one(ty, x).0),
    }
}

fn split_near_one(ty: Type, bits: u64) -> (f64, f64) {
    let (x, least) = (ty.float_from_bits(bits), ty.float_from_bits(ty.float_to_bits(FRAC_1_SQRT_2)));
    match libm::frexp(x) {
        _ if x < 0.0 || x.is_nan() => (f64::NAN, f64::NAN),
        _ if x == 0.0 || x.is_infinite() => (1.0, x.ln()),
        (fraction, exponent) if fraction < least => (2.0 * fraction, (exponent - 1).into()),
        (fraction, exponent) => (fraction, exponent.into()),
    }
}

fn int_binary(op: BinaryOp, ty: Type, a: u64, b: u64) -> u64 {
    let (signed_a, signed_b, width) = (ty.signed(a), ty.signed(b), u64::from(ty.bits()));
    let count = b % width;
    match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::SMulHi => ((i128::from(signed_a) * i128::from(signed_b)) >> width) as u64,
        BinaryOp::UMulHi => ((u128::from(a) * u128::from(b)) >> width) as u64,
        BinaryOp::SDiv => signed_a.checked_div(signed_b).unwrap_or(signed_a) as u64,
        BinaryOp::UDiv => a.checked_div(b).unwrap_or(a),
        BinaryOp::SRem => signed_a.checked_rem(signed_b).unwrap_or(0) as u64,
        BinaryOp::URem => a.checked_rem(b).unwrap_or(0),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << count,
        BinaryOp::LShr => a >> count,
        BinaryOp::AShr => (signed_a >> count) as u64,
        BinaryOp::RotL => a << count | a >> ((width - count) % width),
        BinaryOp::SMin => signed_a.min(signed_b) as u64,
        BinaryOp::SMax => signed_a.max(signed_b) as u64,
        BinaryOp::UMin => a.min(b),
        BinaryOp::UMax => a.max(b),
        _ => unreachable!("{op} is a float operation"),
    }
}

/// Doubles have more than twice the digits of narrower floats, so rounding through them changes nothing.
fn float_binary(op: BinaryOp, ty: Type, a: u64, b: u64) -> u64 {
    let (a, b) = (ty.float_from_bits(a), ty.float_from_bits(b));
    ty.float_to_bits(match op {
        BinaryOp::FAdd => a + b,
        BinaryOp::FSub => a - b,
        BinaryOp::FMul => a * b,
        BinaryOp::FDiv => a / b,
        BinaryOp::FMin => [a, b][usize::from(b < a || a.is_nan())],
        BinaryOp::FMax => [a, b][usize::from(b > a || a.is_nan())],
        BinaryOp::Scale => libm::scalbn(a, b as i32),
        _ => unreachable!("{op} is an integer operation"),
    })
}

fn fma(ty: Type, operands: [u64; 3]) -> u64 {
    if ty.scalar == Scalar::F32 {
        let [a, b, c] = operands.map(|bits| f32::from_bits(bits as u32));
        return a.mul_add(b, c).to_bits().into();
    }
    let [a, b, c] = operands.map(|bits| ty.float_from_bits(bits));
    ty.float_to_bits(a.mul_add(b, c))
}

fn compare(condition: Condition, ty: Type, a: u64, b: u64) -> bool {
    let floats = || ty.float_from_bits(a).partial_cmp(&ty.float_from_bits(b));
    match condition {
        Condition::Eq => a == b,
        Condition::Ne => a != b,
        Condition::SLt => ty.signed(a) < ty.signed(b),
        Condition::SLe => ty.signed(a) <= ty.signed(b),
        Condition::ULt => a < b,
        Condition::ULe => a <= b,
        Condition::FEq => floats().is_some_and(|order| order.is_eq()),
        Condition::FNe => floats().is_none_or(|order| order.is_ne()),
        Condition::FLt => floats().is_some_and(|order| order.is_lt()),
        Condition::FLe => floats().is_some_and(|order| order.is_le()),
        Condition::FUnordered => floats().is_none(),
    }
}

fn cast(kind: Cast, to: Type, from: Type, x: u64) -> u64 {
    // Going through a double would round a long integer twice.
    let to_float = |number: i128| match to.scalar {
        Scalar::F32 => (number as f32).to_bits().into(),
        _ => to.float_to_bits(number as f64),
    };
    match kind {
        Cast::Trunc | Cast::ZExt | Cast::Bitcast => x,
        Cast::SExt => from.signed(x) as u64,
        Cast::FConvert => to.float_to_bits(from.float_from_bits(x)),
        Cast::FromHalf => cast(Cast::FConvert, to, Type::F16, x),
        Cast::ToHalf => cast(Cast::FConvert, Type::F16, from, x),
        Cast::FToS => from.float_from_bits(x) as i64 as u64,
        Cast::FToU => from.float_from_bits(x) as u64,
        Cast::SToF => to_float(from.signed(x).into()),
        Cast::UToF => to_float(x.into()),
    }
}
