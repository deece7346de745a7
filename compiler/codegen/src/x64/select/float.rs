//! Float arithmetic, for scalars and vectors alike.

use std::f64::consts::SQRT_2;

use regalloc2::VReg;
use tandem_ir::{BinaryOp, Condition, Flags, Node, Op, Type, UnaryOp, Value};

use super::build::source;
use super::{Selector, float_index, sign_bit};
use crate::x64::machine::{Arg, Parts, VECTOR};
use crate::x64::opcode::vector::{self, Floats};

/// The bit of a rounding mode that keeps it from raising "inexact".
const QUIET: u32 = 8;

/// Asks for a mantissa from 1 to 2, without a sign, and for a NaN if the number is negative.
const POSITIVE_MANTISSA: u32 = 0b1100;

/// The series of `((1 - e)^(-1/2) - 1) / e`, whose first term does for a float.
const ROOT_SERIES: [f64; 4] = [1.0 / 2.0, 3.0 / 8.0, 5.0 / 16.0, 35.0 / 128.0];

impl Selector<'_> {
    pub(super) fn float_instruction(&mut self, node: &Node) -> Option<Parts> {
        Some(match (node.op, &node.args[..]) {
            (Op::Unary(UnaryOp::Exponent | UnaryOp::Significand) | Op::Binary(BinaryOp::Scale), _)
                if !self.target.avx512 =>
            {
                return None;
            }
            (Op::Binary(BinaryOp::Scale), &[a, b]) => self.float_values(&vector::SCALE, a, b),
            (Op::Unary(op), &[x]) if op.is_float() => {
                self.map_parts([x], |this, part, [x]| this.float_unary(op, part, x))
            }
            (Op::Binary(BinaryOp::FAdd), &[a, b]) => self.float_values(&vector::FADD, a, b),
            (Op::Binary(BinaryOp::FSub), &[a, b]) => self.float_values(&vector::FSUB, a, b),
            (Op::Binary(BinaryOp::FMul), &[a, b]) => self.float_values(&vector::FMUL, a, b),
            (Op::Binary(BinaryOp::FDiv), &[a, b]) => self.float_values(&vector::FDIV, a, b),
            (Op::Binary(BinaryOp::FMin), &[a, b]) => self.extremum(&vector::FMIN, a, b, node.flags),
            (Op::Binary(BinaryOp::FMax), &[a, b]) => self.extremum(&vector::FMAX, a, b, node.flags),
            (Op::Fma, &[a, b, c]) => {
                let [(a, minus_a), (b, minus_b), (c, minus_c)] = [a, b, c].map(|value| self.without_negation(value));
                self.map_parts([a, b, c], |this, part, inputs| this.fma([minus_a != minus_b, minus_c], part, inputs))
            }
            _ => return None,
        })
    }

    fn without_negation(&self, value: Value) -> (Value, bool) {
        let negated = self.operands(value, Op::Unary(UnaryOp::FNeg));
        negated.map_or((value, false), |[x]| (x, true))
    }

    pub(super) fn float_values(&mut self, op: &Floats, a: Value, b: Value) -> Parts {
        self.map_parts([a, b], |this, part, [a, b]| this.float(op, part, a, b))
    }

    pub(super) fn float(&mut self, op: &Floats, part: Type, a: VReg, b: VReg) -> VReg {
        self.lanewise(op[float_index(part)], part, a, b)
    }

    pub(super) fn float_constant(&mut self, part: Type, value: f64) -> VReg {
        self.lanes_constant(part, part.float_to_bits(value))
    }

    /// `a * b + c`, where `negated` is for the product and for the addend.
    pub(super) fn fma(&mut self, negated: [bool; 2], part: Type, [a, b, c]: [VReg; 3]) -> VReg {
        let op = vector::FMA[usize::from(negated[0])][usize::from(negated[1])][float_index(part)];
        let (result, bytes) = (self.fresh(VECTOR), part.bytes());
        self.vector(op, bytes, &[Arg::Tied(result, c, bytes as u8), Arg::Use(a, bytes as u8), source(op, bytes, b)]);
        self.allow_mask(part);
        result
    }

    /// The instructions give their second operand if either is a NaN, so only a NaN there needs mending.
    fn extremum(&mut self, op: &Floats, a: Value, b: Value, flags: Flags) -> Parts {
        let (a, b) = self.constant_last(a, b);
        let is_number = self.func.as_const(b).is_some_and(|bits| !self.func.ty(b).float_from_bits(bits).is_nan());
        if is_number || flags.contains(Flags::FINITE) {
            return self.float_values(op, a, b);
        }
        self.map_parts([a, b], |this, part, [a, b]| {
            let is_number = this.compare_float_lanes(Condition::FEq, part, b, b);
            let winner = this.float(op, part, a, b);
            this.blend(part, is_number, winner, a)
        })
    }

    fn float_unary(&mut self, op: UnaryOp, part: Type, x: VReg) -> VReg {
        let (op, mode) = match op {
            UnaryOp::FNeg | UnaryOp::FAbs => {
                let (op, bits) = match op {
                    UnaryOp::FNeg => (&vector::FXOR, sign_bit(part)),
                    _ => (&vector::FAND, sign_bit(part) - 1),
                };
                let bits = self.lanes_constant(part, bits);
                return self.float(op, part, x, bits);
            }
            UnaryOp::Rsqrt => return self.reciprocal_root(part, x),
            UnaryOp::Exponent | UnaryOp::Significand => return self.split_near_one(op, part, x),
            UnaryOp::Rint => (vector::ROUND, Some(QUIET)),
            UnaryOp::Floor => (vector::ROUND, Some(QUIET | 1)),
            UnaryOp::Ceil => (vector::ROUND, Some(QUIET | 2)),
            UnaryOp::FTrunc => (vector::ROUND, Some(QUIET | 3)),
            _ => (vector::SQRT, None),
        };
        self.of_each(&op, part, x, mode)
    }

    fn of_each(&mut self, op: &Floats, part: Type, x: VReg, mode: Option<u32>) -> VReg {
        let (op, bytes) = (op[float_index(part)], part.bytes());
        let result = if part.is_vector() { self.unary(op, bytes, x) } else { self.binary(op, bytes, x, x) };
        self.last().args.extend(mode.map(Arg::byte));
        self.allow_mask(part);
        result
    }

    fn split_near_one(&mut self, op: UnaryOp, part: Type, x: VReg) -> VReg {
        let key = |op: &Floats| (op[float_index(part)], part.bytes(), [x; 2], POSITIVE_MANTISSA);
        let mantissa = self.once(key(&vector::GET_MANTISSA), |this| {
            this.of_each(&vector::GET_MANTISSA, part, x, Some(POSITIVE_MANTISSA))
        });
        let is_large = self.once(key(&vector::K_FCMP), |this| {
            let limit = this.float_constant(part, SQRT_2);
            this.compare_float_lanes(Condition::FLe, part, limit, mantissa)
        });
        let (plain, change, by) = match op {
            UnaryOp::Exponent => (self.of_each(&vector::GET_EXPONENT, part, x, None), &vector::FADD, 1.0),
            _ => (mantissa, &vector::FMUL, 0.5),
        };
        let by = self.float_constant(part, by);
        let changed = self.float(change, part, plain, by);
        self.blend(part, is_large, changed, plain)
    }

    /// Scalars get the same steps as vectors, so that a result does not depend on its tile.
    fn reciprocal_root(&mut self, part: Type, x: VReg) -> VReg {
        let one = self.float_constant(part, 1.0);
        // AVX2's estimate is too coarse and ignores denormals: mending it costs as much as the divider does.
        if !self.target.avx512 {
            let root = self.float_unary(UnaryOp::Sqrt, part, x);
            return self.float(&vector::FDIV, part, one, root);
        }
        let estimate = self.of_each(&vector::RSQRT14, part, x, None);
        let root = self.float(&vector::FMUL, part, x, estimate);
        let error = self.fma([true, false], part, [root, estimate, one]);
        let terms = &ROOT_SERIES[..if part.bits() == 32 { 1 } else { ROOT_SERIES.len() }];
        let highest = self.float_constant(part, terms[terms.len() - 1]);
        let series = terms.iter().rev().skip(1).fold(highest, |sum, &term| {
            let term = self.float_constant(part, term);
            self.fma([false, false], part, [sum, error, term])
        });
        let step = self.float(&vector::FMUL, part, estimate, series);
        // For zero and infinity, the estimate is exact and the error is a NaN.
        let is_inexact = self.compare_float_lanes(Condition::FEq, part, error, error);
        let refined = self.fma([false, false], part, [step, error, estimate]);
        self.blend(part, is_inexact, refined, estimate)
    }
}
