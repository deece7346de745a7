//! Conversions between numbers, with every rounding mode and saturation.

use tandem_ir::{BinaryOp, Cast, Condition, Type, UnaryOp, Value};

use super::direct::min_and_max;
use super::{Emitter, Lanes, Number};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Up,
    Down,
}

/// By default a conversion is C's: toward zero for an integer result, to nearest for a float.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Conversion {
    pub rounding: Option<Rounding>,
    pub saturates: bool,
}

impl Emitter<'_> {
    pub fn convert(&mut self, x: Value, from: Number, to: Number, how: Conversion) -> Value {
        match (from.is_float(), to.is_float()) {
            _ if from == to => x,
            (true, _) if to == Number::Bool => self.code.compare_const(Condition::FNe, x, 0),
            (false, _) if to == Number::Bool => self.code.compare_const(Condition::Ne, x, 0),
            (false, false) => {
                let x = if how.saturates { self.clamp_integer(x, from, to) } else { x };
                self.code.resize(to.ir(), x, from.is_signed())
            }
            (true, false) => self.float_to_integer(x, to, how),
            (_, true) => self.round_to_float(x, from, to, how.rounding.unwrap_or(Rounding::Nearest)),
        }
    }

    pub fn convert_lanes(&mut self, lanes: &[Value], from: Number, to: Number, how: Conversion) -> Lanes {
        lanes.iter().map(|&lane| self.convert(lane, from, to, how)).collect()
    }

    fn round_to_float(&mut self, x: Value, from: Number, to: Number, rounding: Rounding) -> Value {
        let nearest = self.nearest_float(x, from, to);
        let is_exact = from.ir().bits() < to.ir().bits();
        if is_exact || rounding == Rounding::Nearest {
            return nearest;
        }
        let error = if from.is_float() { self.float_error(x, nearest) } else { self.integer_error(x, from, nearest) };
        self.correct(nearest, error, rounding)
    }

    fn clamp_integer(&mut self, mut x: Value, from: Number, to: Number) -> Value {
        let ((least, most), (low, high)) = (from.range(), to.range());
        let (min, max) = min_and_max(from);
        if low > least {
            x = self.code.binary_const(max, x, low as u64);
        }
        if high < most {
            x = self.code.binary_const(min, x, high as u64);
        }
        x
    }

    /// Halves cannot hold the limits of the integer types.
    fn at_least_float(&mut self, x: Value) -> Value {
        if self.code.ty(x) == Type::F16 { self.code.cast(Cast::FConvert, Type::F32, x) } else { x }
    }

    fn float_to_integer(&mut self, x: Value, to: Number, how: Conversion) -> Value {
        let x = self.at_least_float(x);
        let x = match how.rounding {
            None | Some(Rounding::Zero) => x,
            Some(Rounding::Nearest) => self.code.unary(UnaryOp::Rint, x),
            Some(Rounding::Up) => self.code.unary(UnaryOp::Ceil, x),
            Some(Rounding::Down) => self.code.unary(UnaryOp::Floor, x),
        };
        if !how.saturates {
            return self.truncate(x, to);
        }
        let (ty, (least, most)) = (self.code.ty(x), to.range());
        let [low, high, beyond] = [least, most, most + 1].map(|limit| self.code.float(ty, limit as f64));
        let raised = self.code.binary(BinaryOp::FMax, x, low);
        let result = if high != beyond {
            let clamped = self.code.binary(BinaryOp::FMin, raised, high);
            self.truncate(clamped, to)
        } else {
            // The float cannot hold the greatest integer, so that is chosen afterwards.
            let overflows = self.code.compare(Condition::FLe, beyond, x);
            let (most, truncated) = (self.code.constant(to.ir(), most as u64), self.truncate(raised, to));
            self.code.select(overflows, most, truncated)
        };
        if least == 0 {
            return result;
        }
        let (is_nan, zero) = (self.code.compare(Condition::FUnordered, x, x), self.code.constant(to.ir(), 0));
        self.code.select(is_nan, zero, result)
    }

    /// Types below `int` go through it, as processors convert to nothing narrower.
    fn truncate(&mut self, x: Value, to: Number) -> Value {
        let wide = to.standard().promoted();
        let whole = self.code.cast(if wide.is_signed() { Cast::FToS } else { Cast::FToU }, wide.ir(), x);
        self.code.resize(to.ir(), whole, false)
    }

    fn nearest_float(&mut self, x: Value, from: Number, to: Number) -> Value {
        if from.is_float() {
            return self.code.cast(Cast::FConvert, to.ir(), x);
        }
        let wide = from.standard().promoted();
        let x = self.code.resize(wide.ir(), x, from.is_signed());
        // An integer that a float must round is beyond the range of halves, so nothing is rounded twice.
        let float = if to == Number::Half { Type::F32 } else { to.ir() };
        let nearest = self.code.cast(if wide.is_signed() { Cast::SToF } else { Cast::UToF }, float, x);
        self.code.cast(Cast::FConvert, to.ir(), nearest)
    }

    /// Whether `nearest` is below `x`, and whether it is above.
    fn float_error(&mut self, x: Value, nearest: Value) -> [Value; 2] {
        let back = self.code.cast(Cast::FConvert, self.code.ty(x), nearest);
        [self.code.compare(Condition::FLt, back, x), self.code.compare(Condition::FLt, x, back)]
    }

    fn integer_error(&mut self, x: Value, from: Number, nearest: Value) -> [Value; 2] {
        let nearest = self.at_least_float(nearest);
        let back = self.float_to_integer(nearest, from, Conversion { rounding: None, saturates: true });
        let (ty, (least, most)) = (self.code.ty(nearest), from.range());
        let [low, beyond] = [least, most + 1].map(|limit| self.code.float(ty, limit as f64));
        let (code, less) = (&mut self.code, if from.is_signed() { Condition::SLt } else { Condition::ULt });
        let below = [code.compare(less, back, x), code.compare(Condition::FLt, nearest, low)];
        let above = [code.compare(less, x, back), code.compare(Condition::FLe, beyond, nearest)];
        [below, above].map(|[inside, outside]| code.binary(BinaryOp::Or, inside, outside))
    }

    /// Steps to the next float if the nearest lies on the wrong side. Adding 1 to the bits moves away from zero.
    fn correct(&mut self, nearest: Value, [is_below, is_above]: [Value; 2], rounding: Rounding) -> Value {
        let (bits, is_negative) = (self.bits(nearest), self.is_negative(nearest));
        let code = &mut self.code;
        let [zero, outward, inward] = [0, 1, u64::MAX].map(|step| code.constant(code.ty(bits), step));
        let (is_wrong, step) = match rounding {
            Rounding::Up => (is_below, code.select(is_negative, inward, outward)),
            Rounding::Down => (is_above, code.select(is_negative, outward, inward)),
            _ => (code.select(is_negative, is_below, is_above), inward),
        };
        let step = code.select(is_wrong, step, zero);
        let moved = code.binary(BinaryOp::Add, bits, step);
        code.cast(Cast::Bitcast, code.ty(nearest), moved)
    }
}
