//! Makes integer division total and cheap.
//!
//! x86 faults on `x / 0` and `MIN / -1`; OpenCL only leaves the result unspecified. Runs after vectorization, because
//! idle lanes may hold any divisor. Afterwards no division can fault, so generators add no checks of their own.

use tandem_ir::BinaryOp::{
    self, AShr, Add, And, FDiv, FMul, LShr, Mul, Or, SDiv, SMulHi, SRem, Sub, UDiv, UMulHi, Xor,
};
use tandem_ir::{Builder, Cast, Condition, Function, Op, Rewrite, Type, UnaryOp, Value};

pub fn legalize_divisions(func: &mut Function, converts_longs: bool) {
    if !func.values.values().any(|node| matches!(node.op, Op::Binary(op) if op.is_division())) {
        return;
    }
    func.rewrite(|b, _, node| {
        let (Op::Binary(op), &[x, divisor]) = (node.op, &node.args[..]) else { return Rewrite::Keep };
        if !op.is_division() {
            return Rewrite::Keep;
        }
        let (is_signed, wants_quotient) = (matches!(op, SDiv | SRem), matches!(op, SDiv | UDiv));
        let (quotient, divisor) = match b.func.as_const(shared(b.func, divisor).unwrap_or(divisor)) {
            Some(0) => (x, b.constant(node.ty, 1)),
            Some(bits) if is_signed => (signed_by_constant(b, x, node.ty.signed(bits)), divisor),
            Some(bits) => (unsigned_by_constant(b, x, bits), divisor),
            None if node.ty.is_vector() && node.ty.bits() == 64 && converts_longs => {
                let divisor = harmless(b, x, divisor, is_signed);
                (if is_signed { signed_in_steps(b, x, divisor) } else { in_steps(b, x, divisor) }, divisor)
            }
            None if !node.ty.is_vector() || node.ty.bits() > 32 => {
                let divisor = harmless(b, x, divisor, is_signed);
                return Rewrite::With(b.binary(op, x, divisor));
            }
            None => through_floats(b, x, divisor, is_signed),
        };
        Rewrite::With(if wants_quotient { quotient } else { subtract_product(b, x, quotient, divisor) })
    });
}

/// The scalar that is in every lane.
fn shared(func: &Function, vector: Value) -> Option<Value> {
    (func[vector].op == Op::Splat).then(|| func[vector].args[0])
}

fn subtract_product(b: &mut Builder, x: Value, quotient: Value, divisor: Value) -> Value {
    let product = b.binary(Mul, quotient, divisor);
    b.binary(Sub, x, product)
}

fn harmless(b: &mut Builder, x: Value, divisor: Value, is_signed: bool) -> Value {
    let (ty, one) = (b.ty(x), b.constant(b.ty(x), 1));
    if !is_signed {
        return b.binary(BinaryOp::UMax, divisor, one);
    }
    let is_zero = b.compare_const(Condition::Eq, divisor, 0);
    let is_minus_one = b.compare_const(Condition::Eq, divisor, u64::MAX);
    let is_least = b.compare_const(Condition::Eq, x, 1 << (ty.bits() - 1));
    let overflows = b.binary(And, is_minus_one, is_least);
    let faults = b.binary(Or, is_zero, overflows);
    b.select(faults, one, divisor)
}

/// Vector units divide only floats. One with enough digits gives the exact quotient. Also gives the divisor that counted.
fn through_floats(b: &mut Builder, x: Value, divisor: Value, is_signed: bool) -> (Value, Value) {
    let ty = b.ty(x);
    let (float, to_float, to_int) = match (ty.bits(), is_signed) {
        (32, false) => (Type::F64, Cast::UToF, Cast::FToU),
        (32, true) => (Type::F64, Cast::SToF, Cast::FToS),
        _ => (Type::F32, Cast::SToF, Cast::FToS),
    };
    let as_float = |b: &mut Builder, number: Value| {
        let word = b.resize(Type::I32, number, is_signed);
        b.cast(to_float, float, word)
    };
    let shared = shared(b.func, divisor);
    let (mut given, dividend) = (shared.unwrap_or(divisor), as_float(b, x));
    let (is_zero, one) = (b.compare_const(Condition::Eq, given, 0), b.constant(b.ty(given), 1));
    given = b.select(is_zero, one, given);
    let by = as_float(b, given);
    let (quotient, divisor) = if shared.is_some() {
        // A little too large, so that a whole quotient is never missed; too little to reach the next one.
        let more_than_one = b.constant(float, float.float_to_bits(1.0) + 4);
        let reciprocal = b.binary(FDiv, more_than_one, by);
        let reciprocal = b.push(Op::Splat, b.ty(dividend), &[reciprocal]);
        (b.binary(FMul, dividend, reciprocal), b.push(Op::Splat, ty, &[given]))
    } else {
        (b.binary(FDiv, dividend, by), given)
    };
    // The least number over -1 is out of range, for which x86 gives the least number.
    let quotient = b.cast(to_int, Type::I32, quotient);
    (b.resize(ty, quotient, is_signed), divisor)
}

/// A double has too few digits for a long quotient, so a second estimate divides what the first one leaves. Both err
/// low, the second by one at most.
fn in_steps(b: &mut Builder, x: Value, divisor: Value) -> Value {
    let (ty, by) = (b.ty(x), b.cast(Cast::UToF, Type::F64, divisor));
    // Eight half-digits short of one, which outweighs the four roundings of an estimate.
    let less_than_one = b.constant(b.ty(by), Type::F64.float_to_bits(1.0) - 8);
    let reciprocal = b.binary(FDiv, less_than_one, by);
    let mut rest = x;
    let [first, second] = [(); 2].map(|()| {
        let dividend = b.cast(Cast::UToF, Type::F64, rest);
        let estimate = b.binary(FMul, dividend, reciprocal);
        let estimate = b.cast(Cast::FToU, ty, estimate);
        rest = subtract_product(b, rest, estimate, divisor);
        estimate
    });
    let (sum, is_short) = (b.binary(Add, first, second), b.compare(Condition::ULe, divisor, rest));
    let next = b.binary_const(Add, sum, 1);
    b.select(is_short, next, sum)
}

fn signed_in_steps(b: &mut Builder, x: Value, divisor: Value) -> Value {
    let [dividend, by] = [x, divisor].map(|number| b.unary(UnaryOp::Abs, number));
    let (size, zero, signs) = (in_steps(b, dividend, by), b.constant(b.ty(x), 0), b.binary(Xor, x, divisor));
    let (is_negative, negated) = (b.compare(Condition::SLt, signs, zero), b.binary(Sub, zero, size));
    b.select(is_negative, negated, size)
}

fn ceil_log2(number: u64) -> u32 {
    u64::BITS - (number - 1).leading_zeros()
}

/// Granlund and Montgomery's multiplication by a reciprocal.
fn unsigned_by_constant(b: &mut Builder, x: Value, divisor: u64) -> Value {
    let (width, log, wide) = (b.ty(x).bits(), ceil_log2(divisor), u128::from(divisor));
    if divisor.is_power_of_two() {
        return b.binary_const(LShr, x, log.into());
    }
    let scale = 1u128 << (width + log - 1);
    let short = scale.div_ceil(wide);
    let scaled = if short * wide - scale <= 1 << (log - 1) {
        b.binary_const(UMulHi, x, short as u64)
    } else {
        // The reciprocal needs one bit more than the type has.
        let high = b.binary_const(UMulHi, x, ((((1 << log) - wide) << width) / wide + 1) as u64);
        let rest = b.binary(Sub, x, high);
        let rest = b.binary_const(LShr, rest, 1);
        b.binary(Add, high, rest)
    };
    b.binary_const(LShr, scaled, (log - 1).into())
}

fn signed_by_constant(b: &mut Builder, x: Value, divisor: i64) -> Value {
    let (width, size) = (b.ty(x).bits(), divisor.unsigned_abs());
    let log = ceil_log2(size);
    let sign = b.binary_const(AShr, x, (width - 1).into());
    let quotient = if size.is_power_of_two() {
        let bias = b.binary_const(And, sign, size - 1);
        let biased = b.binary(Add, x, bias);
        b.binary_const(AShr, biased, log.into())
    } else {
        let high = b.binary_const(SMulHi, x, ((1u128 << (width + log - 1)) / u128::from(size) + 1) as u64);
        let scaled = b.binary(Add, high, x);
        let floor = b.binary_const(AShr, scaled, (log - 1).into());
        b.binary(Sub, floor, sign)
    };
    let zero = b.constant(b.ty(x), 0);
    if divisor < 0 { b.binary(Sub, zero, quotient) } else { quotient }
}
