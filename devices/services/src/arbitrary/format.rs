//! How numbers are laid out in bits, and how they are rounded to fit.

use num_bigint::{BigInt, BigUint, Sign};

use super::{Finite, Real};

/// In the order of SPIR-V's quantization modes, and then rounding up.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rounding {
    Down,
    ToZero,
    TiesUp,
    TiesToZero,
    TiesAway,
    TiesDown,
    TiesToEven,
    TiesToOdd,
    Up,
}

/// In the order of SPIR-V's overflow modes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Overflow {
    Wrap,
    Saturate,
    Zero,
    Symmetric,
}

#[derive(Clone, Copy)]
pub struct Format {
    is_float: bool,
    bits: u64,
    /// How many of the bits follow the point.
    fraction: i64,
    /// A fixed-point number is signed; a float has denormals.
    is_full: bool,
    rounding: Rounding,
    overflow: Overflow,
}

fn power(exponent: u64) -> BigUint {
    BigUint::from(1u8) << exponent
}

impl Format {
    pub const DOUBLE: Self = Self {
        is_float: true,
        bits: 64,
        fraction: 52,
        is_full: true,
        rounding: Rounding::TiesToEven,
        overflow: Overflow::Wrap,
    };

    /// Reads the fields, a word each.
    pub fn new([is_float, bits, fraction, is_full, rounding, overflow]: [u64; 6]) -> Self {
        use Rounding as R;
        let roundings = [
            R::Down,
            R::ToZero,
            R::TiesUp,
            R::TiesToZero,
            R::TiesAway,
            R::TiesDown,
            R::TiesToEven,
            R::TiesToOdd,
            R::Up,
        ];
        let overflows = [Overflow::Wrap, Overflow::Saturate, Overflow::Zero, Overflow::Symmetric];
        let (rounding, overflow) = (roundings[rounding.min(8) as usize], overflows[overflow.min(3) as usize]);
        Self { is_float: is_float != 0, bits, fraction: fraction as i64, is_full: is_full != 0, rounding, overflow }
    }

    pub fn bytes(&self) -> usize {
        8 * self.bits.div_ceil(64) as usize
    }

    pub fn rounds_down(&self) -> bool {
        self.rounding == Rounding::Down
    }

    /// The exponent field of infinities and NaNs.
    fn special(&self) -> i64 {
        (1 << (self.bits as i64 - 1 - self.fraction)) - 1
    }

    /// The exponent of the last bit of denormals.
    fn least_place(&self) -> i64 {
        1 - self.special() / 2 - self.fraction
    }

    /// The exponent of the last bit that is kept of a number whose first has this one.
    pub fn last_place(&self, first: i64) -> i64 {
        if self.is_float { (first - self.fraction).max(self.least_place()) } else { -self.fraction }
    }

    pub(super) fn decode(&self, bytes: &[u8]) -> Real {
        let all = BigUint::from_bytes_le(bytes) % power(self.bits);
        let is_negative = all.bit(self.bits - 1) && (self.is_float || self.is_full);
        if !self.is_float {
            let magnitude = if is_negative { power(self.bits) - all } else { all };
            return Real::Finite(Finite { is_negative, magnitude, exponent: -self.fraction });
        }
        let (one, field) = (power(self.fraction as u64), (&all >> self.fraction).iter_u64_digits().next().unwrap_or(0));
        let (field, mantissa) = (field as i64 & self.special(), all % &one);
        let magnitude = match field {
            _ if field == self.special() && mantissa != BigUint::ZERO => return Real::Special(f64::NAN),
            _ if field == self.special() => {
                return Real::Special(if is_negative { -f64::INFINITY } else { f64::INFINITY });
            }
            0 if self.is_full => mantissa,
            0 => BigUint::ZERO,
            _ => mantissa + one,
        };
        Real::Finite(Finite { is_negative, magnitude, exponent: self.least_place() + field.max(1) - 1 })
    }

    /// The bits, which for a fixed-point number may be negative and are yet to be cut to its width.
    pub(super) fn encode(&self, number: Real) -> BigInt {
        if !self.is_float {
            return self.encode_fixed(number);
        }
        let infinity = BigUint::from(self.special() as u64) << self.fraction;
        let (is_negative, size) = match number {
            Real::Special(x) if x.is_nan() => (false, infinity + (power(self.fraction as u64) >> 1u8)),
            Real::Special(x) => (x < 0.0, infinity),
            Real::Finite(x) if x.magnitude == BigUint::ZERO => (x.is_negative, x.magnitude),
            Real::Finite(x) => {
                // The leading bit of the mantissa adds one to the exponent field, as does a carry out of it.
                let place = self.last_place(x.exponent + x.magnitude.bits() as i64 - 1);
                let size =
                    (BigUint::from((place - self.least_place()) as u64) << self.fraction) + self.round(&x, place);
                let most = infinity - u8::from(!self.moves_away(x.is_negative, true, true, true));
                let is_flushed = !self.is_full && size.bits() <= self.fraction as u64;
                (x.is_negative, if is_flushed { BigUint::ZERO } else { size.min(most) })
            }
        };
        (size + (BigUint::from(is_negative) << (self.bits - 1))).into()
    }

    fn encode_fixed(&self, number: Real) -> BigInt {
        let (is_negative, size) = match number {
            Real::Special(x) if x.is_nan() => return BigInt::ZERO,
            Real::Special(x) => (x < 0.0, power(self.bits + 1)),
            Real::Finite(x) => (x.is_negative, self.round(&x, -self.fraction)),
        };
        let value = BigInt::from_biguint(if is_negative { Sign::Minus } else { Sign::Plus }, size);
        let most = BigInt::from(power(self.bits - u64::from(self.is_full))) - 1;
        let least = if self.is_full { -&most - u8::from(self.overflow != Overflow::Symmetric) } else { BigInt::ZERO };
        match self.overflow {
            Overflow::Wrap => value,
            Overflow::Zero if value < least || value > most => BigInt::ZERO,
            _ => value.clamp(least, most),
        }
    }

    /// The magnitude in units of `2^place`.
    fn round(&self, x: &Finite, place: i64) -> BigUint {
        let Ok(dropped @ 1..) = u64::try_from(place - x.exponent) else { return &x.magnitude << (x.exponent - place) };
        let (kept, has_half) = (&x.magnitude >> dropped, x.magnitude.bit(dropped - 1));
        let has_more = x.magnitude.trailing_zeros().is_some_and(|zeros| zeros < dropped - 1);
        let step = self.moves_away(x.is_negative, kept.bit(0), has_half, has_more);
        kept + u8::from(step)
    }

    /// Whether a magnitude is rounded up, from the last bit that is kept and what is dropped.
    fn moves_away(&self, is_negative: bool, is_odd: bool, has_half: bool, has_more: bool) -> bool {
        let on_tie = match self.rounding {
            Rounding::ToZero => return false,
            Rounding::Down | Rounding::Up => return (has_half || has_more) && is_negative == self.rounds_down(),
            Rounding::TiesUp => !is_negative,
            Rounding::TiesDown => is_negative,
            Rounding::TiesToZero => false,
            Rounding::TiesAway => true,
            Rounding::TiesToEven => is_odd,
            Rounding::TiesToOdd => !is_odd,
        };
        has_half && (has_more || on_tie)
    }
}
