//! Arithmetic on fixed-point and floating-point numbers of any width.
//!
//! Sums, products, quotients and roots are rounded once from the exact result. Other functions are computed in double
//! precision. Each takes the addresses of its result and of two operands: six words of [`Format`], then the limbs.

mod format;

use std::cmp::Ordering;
use std::f64::consts::PI;

use num_bigint::{BigInt, BigUint, Sign};

use self::format::Format;
use crate::HostFunction;

/// `magnitude * 2^exponent`. The last bit of an inexact result is set, and lies below any that rounding looks at.
#[derive(Clone)]
struct Finite {
    is_negative: bool,
    magnitude: BigUint,
    exponent: i64,
}

#[derive(Clone)]
enum Real {
    Finite(Finite),
    /// An infinity or a NaN.
    Special(f64),
}

type Operation = fn(Real, Real, &Format) -> Real;

/// # Safety
/// Each address is that of a format and as many limbs as it says, and the result is apart from the operands.
unsafe fn apply(operation: Operation, addresses: [u64; 3]) {
    // SAFETY: the caller's promise.
    let [(format, limbs), a, b] = addresses.map(|address| unsafe {
        let header = address as *mut [u64; 6];
        let format = Format::new(*header);
        (format, std::ptr::slice_from_raw_parts_mut(header.add(1).cast::<u8>(), format.bytes()))
    });
    // SAFETY: as above.
    let [a, b] = [a, b].map(|(format, limbs)| format.decode(unsafe { &*limbs }));
    // SAFETY: as above.
    crate::wide::write(&format.encode(operation(a, b, &format)), unsafe { &mut *limbs });
}

macro_rules! exact {
    ($operation:expr) => {{
        unsafe extern "C" fn service(result: u64, a: u64, b: u64, _: u64, _: u64, _: u64) -> u64 {
            // SAFETY: the compiler lays these out.
            unsafe { apply($operation, [result, a, b]) };
            0
        }
        service
    }};
}

macro_rules! double {
    (|$x:ident, $y:pat_param| $result:expr) => {
        exact!(|a, b, _| {
            let ($x, $y) = (a.to_double(), b.to_double());
            Real::from($result)
        })
    };
}

pub fn lookup(name: &str) -> Option<HostFunction> {
    Some(match name.strip_prefix("arbitrary_")? {
        "cast" => exact!(|a, _, _| a),
        "add" => exact!(add),
        "sub" => exact!(|a, b, format| add(a, multiply(b, (-1.0).into()), format)),
        "mul" => exact!(|a, b, _| multiply(a, b)),
        "div" => exact!(|a, b, format| root_of_ratio(a, b, 1, format)),
        "recip" => exact!(|a, _, format| root_of_ratio(1.0.into(), a, 1, format)),
        "sqrt" => exact!(|a, _, format| root_of_ratio(a, 1.0.into(), 2, format)),
        "rsqrt" => exact!(|a, _, format| root_of_ratio(1.0.into(), a, 2, format)),
        "cbrt" => exact!(|a, _, format| root_of_ratio(a, 1.0.into(), 3, format)),
        "hypot" => exact!(hypot),
        "compare" => exact!(|a, b, _| f64::from(compare(a, b).map_or(-2, |order| order as i8)).into()),
        "log" => double!(|x, _| libm::log(x)),
        "log2" => double!(|x, _| libm::log2(x)),
        "log10" => double!(|x, _| libm::log10(x)),
        "log1p" => double!(|x, _| libm::log1p(x)),
        "exp" => double!(|x, _| libm::exp(x)),
        "exp2" => double!(|x, _| libm::exp2(x)),
        "exp10" => double!(|x, _| libm::exp10(x)),
        "expm1" => double!(|x, _| libm::expm1(x)),
        "sin" => double!(|x, _| libm::sin(x)),
        "cos" => double!(|x, _| libm::cos(x)),
        "sinpi" => double!(|x, _| sin_pi(x)),
        "cospi" => double!(|x, _| sin_pi(0.5 - libm::remainder(x, 2.0).abs())),
        "asin" => double!(|x, _| libm::asin(x)),
        "acos" => double!(|x, _| libm::acos(x)),
        "atan" => double!(|x, _| libm::atan(x)),
        "asinpi" => double!(|x, _| libm::asin(x) / PI),
        "acospi" => double!(|x, _| libm::acos(x) / PI),
        "atanpi" => double!(|x, _| libm::atan(x) / PI),
        "atan2" => double!(|x, y| libm::atan2(x, y)),
        "pow" | "pown" => double!(|x, y| libm::pow(x, y)),
        "powr" => double!(|x, y| if x < 0.0 { f64::NAN } else { libm::pow(x, y) }),
        _ => return None,
    })
}

/// Reduces exactly, so that whole numbers give zero.
fn sin_pi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0);
    libm::sin(PI * turn.abs().min(1.0 - turn.abs())).copysign(turn)
}

impl From<f64> for Real {
    fn from(number: f64) -> Self {
        Format::DOUBLE.decode(&number.to_le_bytes())
    }
}

impl Real {
    fn to_double(&self) -> f64 {
        f64::from_bits(Format::DOUBLE.encode(self.clone()).iter_u64_digits().next().unwrap_or(0))
    }

    /// A double of the same sign and kind, which gives the right result where the size does not matter.
    fn class(&self) -> f64 {
        match self {
            Self::Finite(x) => {
                f64::from(u8::from(x.magnitude != BigUint::ZERO)) * if x.is_negative { -1.0 } else { 1.0 }
            }
            Self::Special(x) => *x,
        }
    }
}

impl Finite {
    /// The multiple of `2^exponent` that it is, for an exponent no greater than its own.
    fn in_units(&self, exponent: i64) -> BigInt {
        BigInt::from_biguint(
            if self.is_negative { Sign::Minus } else { Sign::Plus },
            &self.magnitude << (self.exponent - exponent),
        )
    }
}

fn add(a: Real, b: Real, format: &Format) -> Real {
    let (Real::Finite(x), Real::Finite(y)) = (&a, &b) else { return (a.class() + b.class()).into() };
    let exponent = x.exponent.min(y.exponent);
    let (sign, magnitude) = (x.in_units(exponent) + y.in_units(exponent)).into_parts();
    let is_negative = match sign {
        Sign::NoSign if format.rounds_down() => x.is_negative || y.is_negative,
        Sign::NoSign => x.is_negative && y.is_negative,
        _ => sign == Sign::Minus,
    };
    Real::Finite(Finite { is_negative, magnitude, exponent })
}

fn multiply(a: Real, b: Real) -> Real {
    let (Real::Finite(x), Real::Finite(y)) = (&a, &b) else { return (a.class() * b.class()).into() };
    let (magnitude, exponent) = (&x.magnitude * &y.magnitude, x.exponent + y.exponent);
    Real::Finite(Finite { is_negative: x.is_negative != y.is_negative, magnitude, exponent })
}

fn hypot(a: Real, b: Real, format: &Format) -> Real {
    if !(a.class().is_finite() && b.class().is_finite()) {
        return a.class().hypot(b.class()).into();
    }
    root_of_ratio(add(multiply(a.clone(), a), multiply(b.clone(), b), format), 1.0.into(), 2, format)
}

fn root_of_ratio(a: Real, b: Real, degree: u32, format: &Format) -> Real {
    let class = if degree == 2 { a.class().sqrt() / b.class().sqrt() } else { a.class() / b.class() };
    let (Real::Finite(x), Real::Finite(y), true) = (a, b, class.abs() == 1.0) else { return class.into() };
    let size = x.exponent + x.magnitude.bits() as i64 - y.exponent - y.magnitude.bits() as i64;
    let (natural, steps) = (x.exponent - y.exponent, i64::from(degree));
    let exponent = (format.last_place(size.div_euclid(steps) - 1) - 2).min(natural.div_euclid(steps));
    let scaled = x.magnitude << (natural - exponent * steps);
    let root = (&scaled / &y.magnitude).nth_root(degree);
    let is_inexact = root.pow(degree) * y.magnitude != scaled;
    Real::Finite(Finite {
        is_negative: class < 0.0,
        magnitude: (root << 1u8) + u8::from(is_inexact),
        exponent: exponent - 1,
    })
}

fn compare(a: Real, b: Real) -> Option<Ordering> {
    let (Real::Finite(x), Real::Finite(y)) = (&a, &b) else { return a.class().partial_cmp(&b.class()) };
    let exponent = x.exponent.min(y.exponent);
    Some(x.in_units(exponent).cmp(&y.in_units(exponent)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(name: &str, result: [u64; 6], operands: [([u64; 6], u64); 2]) -> u64 {
        let mut records = [(result, 0), operands[0], operands[1]].map(|(format, bits)| [&format[..], &[bits]].concat());
        let [result, a, b] = records.each_mut().map(|record| record.as_mut_ptr() as u64);
        // SAFETY: each record has one limb, and no format is wider.
        unsafe { lookup(&format!("arbitrary_{name}")).unwrap()(result, a, b, 0, 0, 0) };
        records[0][6]
    }

    #[test]
    fn single_precision_agrees_with_the_processor() {
        const SINGLE: [u64; 6] = [1, 32, 23, 1, 6, 0];
        type Reference = fn(f32, f32) -> f32;
        let operations: [(&str, Reference); 6] = [
            ("add", |a, b| a + b),
            ("sub", |a, b| a - b),
            ("mul", |a, b| a * b),
            ("div", |a, b| a / b),
            ("sqrt", |a, _| a.sqrt()),
            ("recip", |a, _| a.recip()),
        ];
        let sizes = [0.0, 1.0, 3.0, 0.1, 1e-45, 1e-39, 2e-20, 16777215.0, f32::MAX, f32::INFINITY, f32::NAN];
        let numbers: Vec<f32> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
        for (name, reference) in operations {
            for (&a, &b) in numbers.iter().flat_map(|a| numbers.iter().map(move |b| (a, b))) {
                let actual = f32::from_bits(call(name, SINGLE, [a, b].map(|x| (SINGLE, x.to_bits().into()))) as u32);
                let expected = reference(a, b);
                assert!(
                    actual.to_bits() == expected.to_bits() || actual.is_nan() && expected.is_nan(),
                    "{name} {a} {b}: {actual}"
                );
            }
        }
    }

    #[test]
    fn fixed_point_follows_each_mode() {
        let cast = |quarters: i64, rounding, overflow| {
            (call("cast", [0, 4, 0, 1, rounding, overflow], [([0, 16, 2, 1, 0, 0], quarters as u64); 2]) as i8) << 4
                >> 4
        };
        let halves: Vec<_> = (0..8).map(|mode| [10, 14, -10].map(|quarters| cast(quarters, mode, 0))).collect();
        let expected = [[2, 3, -3], [2, 3, -2], [3, 4, -2], [2, 3, -2], [3, 4, -3], [2, 3, -3], [2, 4, -2], [3, 3, -3]];
        assert_eq!(halves, expected);
        let overflows: Vec<_> = (0..4).map(|mode| [36, -40].map(|quarters| cast(quarters, 0, mode))).collect();
        assert_eq!(overflows, [[-7, 6], [7, -8], [0, 0], [7, -7]]);
        // The root of 2 is 1.6a09e667f3... in hexadecimal.
        assert_eq!(call("sqrt", [0, 42, 40, 0, 0, 0], [([0, 8, 4, 0, 0, 0], 32); 2]), 0x16a_09e6_67f3);
    }
}
