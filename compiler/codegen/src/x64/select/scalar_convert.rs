//! Casts of scalars.

use regalloc2::VReg;
use tandem_ir::{Cast, Type, Value};

use super::build::source;
use super::facts::is_non_negative;
use super::{Selector, float_index};
use crate::x64::machine::{Arg, GENERAL};
use crate::x64::opcode::Op;
use crate::x64::opcode::scalar::{self, Cc};
use crate::x64::opcode::vector::{self, Conversions};

pub(super) fn conversion(table: &Conversions, from: Type, to: Type) -> Op {
    table[usize::from(from.bits() == 64)][usize::from(to.bits() == 64)]
}

impl Selector<'_> {
    pub(super) fn scalar_cast(&mut self, cast: Cast, to: Type, value: Value) -> VReg {
        let (from, x) = (self.func.ty(value), self.register(value));
        match cast {
            Cast::ZExt if from.is_bool() => x,
            Cast::SExt if from.is_bool() => self.modify(scalar::NEG, 8, x, &[]),
            Cast::SExt if is_non_negative(self.func, value) => self.convert_scalar(Cast::ZExt, from, to, x),
            Cast::UToF if is_non_negative(self.func, value) => self.convert_scalar(Cast::SToF, from, to, x),
            _ => self.convert_scalar(cast, from, to, x),
        }
    }

    pub(super) fn convert_scalar(&mut self, cast: Cast, from: Type, to: Type, x: VReg) -> VReg {
        match cast {
            Cast::Trunc => x,
            Cast::ZExt | Cast::SExt => self.extended(from, x, cast == Cast::SExt),
            Cast::Bitcast if from.is_float() == to.is_float() => x,
            Cast::Bitcast if to.is_float() => self.move_to_vector(from, x),
            Cast::Bitcast => self.extract(to, &[x], 0),
            Cast::FromHalf => {
                let x = self.move_to_vector(from, x);
                self.produce(vector::FROM_HALF, 16, &[Arg::Use(x, 16)])
            }
            Cast::ToHalf => {
                let halves = self.convert(cast, from.with_lanes(4), to.with_lanes(4), &[x]);
                self.extract(to, &halves, 0)
            }
            Cast::FConvert => self.binary(conversion(&vector::SCALAR_FLOAT_TO_FLOAT, from, to), 16, x, x),
            Cast::SToF => {
                let x = self.widened(from, x, true);
                self.signed_to_float(from, to, x)
            }
            Cast::UToF if from.bits() == 64 => self.unsigned_to_float(to, x),
            Cast::UToF => {
                let x = self.extended(from, x, false);
                self.signed_to_float(Type::I64, to, x)
            }
            Cast::FToS => self.float_to_signed(from, to, x),
            Cast::FToU if to.bits() == 64 => self.float_to_unsigned(from, x),
            Cast::FToU => self.float_to_signed(from, Type::I64, x),
        }
    }

    fn signed_to_float(&mut self, from: Type, to: Type, x: VReg) -> VReg {
        // The instruction copies its other lanes from a register, which a zero makes free.
        let zero = self.lanes_constant(to, 0);
        self.binary(conversion(&vector::SCALAR_SIGNED_TO_FLOAT, from, to), 16, zero, x)
    }

    fn float_to_signed(&mut self, from: Type, to: Type, x: VReg) -> VReg {
        let (op, result) = (conversion(&vector::SCALAR_FLOAT_TO_SIGNED, from, to), self.fresh(GENERAL));
        self.vector(op, 16, &[Arg::Def(result, to.lane_bytes().max(4) as u8), source(op, 16, x)]);
        result
    }

    /// Halves a number whose top bit is set, keeping the lost bit for rounding, and doubles the float.
    fn unsigned_to_float(&mut self, to: Type, x: VReg) -> VReg {
        let half = self.modify(scalar::SHR, 8, x, &[Arg::byte(1)]);
        let lost = self.alu_immediate(scalar::AND, 4, x, 1);
        let half = self.alu(scalar::OR, 8, half, lost);
        self.test_register(8, x);
        let small = self.cmov(Cc::SIGN, 8, half, x);
        let float = self.signed_to_float(Type::I64, to, small);
        let is_large = self.modify(scalar::SAR, 8, x, &[Arg::byte(63)]);
        let is_large = self.move_to_vector(Type::I64, is_large);
        let again = self.binary(vector::FAND[float_index(to)], 16, float, is_large);
        self.binary(vector::FADD[float_index(to)], 16, float, again)
    }

    /// A signed conversion that overflows gives just the top bit, to which `x - 2^63` supplies the rest.
    fn float_to_unsigned(&mut self, from: Type, x: VReg) -> VReg {
        let top = self.lanes_constant(from, from.float_to_bits(2f64.powi(63)));
        let reduced = self.binary(vector::FSUB[float_index(from)], 16, x, top);
        let (small, rest) = (self.float_to_signed(from, Type::I64, x), self.float_to_signed(from, Type::I64, reduced));
        let overflowed = self.modify(scalar::SAR, 8, small, &[Arg::byte(63)]);
        let rest = self.alu(scalar::AND, 8, rest, overflowed);
        self.alu(scalar::OR, 8, small, rest)
    }
}
