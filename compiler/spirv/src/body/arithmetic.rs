//! Arithmetic and comparisons, lane by lane.

use smallvec::smallvec;
use spirv::{Decoration, Op as Spv};
use tandem_clc::emit::{Lanes, Shape};
use tandem_ir::{BinaryOp, Condition, Flags, Op, Type, UnaryOp, Value};

use super::{Operation, Translated, Writer, plain};
use crate::{Result, ensure};

fn integer_op(op: Spv) -> Option<BinaryOp> {
    Some(match op {
        Spv::IAdd => BinaryOp::Add,
        Spv::ISub => BinaryOp::Sub,
        Spv::IMul => BinaryOp::Mul,
        Spv::UDiv => BinaryOp::UDiv,
        Spv::SDiv => BinaryOp::SDiv,
        Spv::UMod => BinaryOp::URem,
        Spv::SRem => BinaryOp::SRem,
        Spv::BitwiseAnd | Spv::LogicalAnd => BinaryOp::And,
        Spv::BitwiseOr | Spv::LogicalOr => BinaryOp::Or,
        Spv::BitwiseXor | Spv::LogicalNotEqual => BinaryOp::Xor,
        Spv::ShiftLeftLogical => BinaryOp::Shl,
        Spv::ShiftRightLogical => BinaryOp::LShr,
        Spv::ShiftRightArithmetic => BinaryOp::AShr,
        _ => return None,
    })
}

fn float_op(op: Spv) -> Option<BinaryOp> {
    Some(match op {
        Spv::FAdd => BinaryOp::FAdd,
        Spv::FSub => BinaryOp::FSub,
        Spv::FMul | Spv::VectorTimesScalar => BinaryOp::FMul,
        Spv::FDiv => BinaryOp::FDiv,
        _ => return None,
    })
}

/// The condition, and whether it takes the operands the other way round.
fn integer_condition(op: Spv) -> Option<(Condition, bool)> {
    Some(match op {
        Spv::IEqual | Spv::PtrEqual => (Condition::Eq, false),
        Spv::INotEqual | Spv::PtrNotEqual => (Condition::Ne, false),
        Spv::ULessThan | Spv::UGreaterThan => (Condition::ULt, op == Spv::UGreaterThan),
        Spv::SLessThan | Spv::SGreaterThan => (Condition::SLt, op == Spv::SGreaterThan),
        Spv::ULessThanEqual | Spv::UGreaterThanEqual => (Condition::ULe, op == Spv::UGreaterThanEqual),
        Spv::SLessThanEqual | Spv::SGreaterThanEqual => (Condition::SLe, op == Spv::SGreaterThanEqual),
        _ => return None,
    })
}

/// The built-in that gives a test of floats, or its opposite.
fn float_test(op: Spv) -> Option<(&'static str, bool)> {
    Some(match op {
        Spv::FOrdEqual => ("isequal", false),
        Spv::FUnordNotEqual => ("isnotequal", false),
        Spv::FOrdNotEqual | Spv::LessOrGreater | Spv::FUnordEqual => ("islessgreater", op == Spv::FUnordEqual),
        Spv::FOrdLessThan | Spv::FUnordGreaterThanEqual => ("isless", op != Spv::FOrdLessThan),
        Spv::FOrdGreaterThan | Spv::FUnordLessThanEqual => ("isgreater", op != Spv::FOrdGreaterThan),
        Spv::FOrdLessThanEqual | Spv::FUnordGreaterThan => ("islessequal", op != Spv::FOrdLessThanEqual),
        Spv::FOrdGreaterThanEqual | Spv::FUnordLessThan => ("isgreaterequal", op != Spv::FOrdGreaterThanEqual),
        Spv::Ordered | Spv::Unordered => ("isunordered", op == Spv::Ordered),
        Spv::IsNan => ("isnan", false),
        Spv::IsInf => ("isinf", false),
        Spv::IsFinite => ("isfinite", false),
        Spv::IsNormal => ("isnormal", false),
        Spv::SignBitSet => ("signbit", false),
        _ => return None,
    })
}

impl Writer<'_> {
    /// Applies `each` to the lanes of one or two operands. A lone operand is given twice, and a scalar for every lane.
    pub(super) fn each_lane(
        &mut self,
        args: &[u32],
        mut each: impl FnMut(&mut Self, &Translated, &[Value], &[Value]) -> Result<Lanes>,
    ) -> Result<Lanes> {
        let [a] = self.values(args)?;
        let b = args.get(1).map_or(Ok(a.clone()), |&id| self.value(id))?;
        let mut lanes = Lanes::new();
        for (x, y) in a.elements().zip(b.elements().cycle()) {
            lanes.extend(each(self, &a, x, y)?);
        }
        Ok(lanes)
    }

    pub(super) fn arithmetic(&mut self, operation: &Operation) -> Result<Option<Lanes>> {
        let (op, args) = (operation.op, operation.args);
        let lanes = if let Some(op) = integer_op(op) {
            let (bits, flags) = (operation.ty.integer_bits()?, self.wrap_flags(operation));
            self.each_lane(args, |this, _, a, b| this.integer(op, bits, a, b, flags))
        } else if let Some(op) = float_op(op) {
            let flags = self.emit.float_flags;
            self.each_lane(args, |this, _, a, b| Ok(smallvec![this.emit.code.binary_flagged(op, a[0], b[0], flags)]))
        } else if let Some((condition, is_mirrored)) = integer_condition(op) {
            self.each_lane(args, |this, of, a, b| {
                let (a, b) = if is_mirrored { (b, a) } else { (a, b) };
                Ok(smallvec![this.compare(condition, of.ty.integer_bits().unwrap_or(64), a, b)?])
            })
        } else if let Some((name, is_negated)) = float_test(op) {
            self.each_lane(args, |this, of, a, b| {
                let operands = [a[0], b[0]].map(plain);
                let holds = this.builtin(name, Some(of.ty.number(false)?.into()), &operands)?[0];
                let holds = this.without_extension(holds);
                Ok(smallvec![if is_negated { this.emit.code.not(holds) } else { holds }])
            })
        } else {
            return self.other_arithmetic(operation);
        };
        lanes.map(Some)
    }

    /// The truth value that OpenCL C gives as an `int`.
    pub(super) fn without_extension(&mut self, truth: Value) -> Value {
        let code = &mut self.emit.code;
        match (code.func[truth].op, &code.func[truth].args[..]) {
            (Op::Cast(_), &[holds]) if code.ty(holds).is_bool() => holds,
            _ => code.compare_const(Condition::Ne, truth, 0),
        }
    }

    fn wrap_flags(&self, operation: &Operation) -> Flags {
        let mut flags = Flags::empty();
        flags.set(Flags::NSW, self.declarations.decorations.has(operation.id, Decoration::NoSignedWrap));
        flags.set(Flags::NUW, self.declarations.decorations.has(operation.id, Decoration::NoUnsignedWrap));
        flags
    }

    /// An operation on integers of any width. The count of a shift may have another.
    pub(super) fn integer(&mut self, op: BinaryOp, bits: u32, a: &[Value], b: &[Value], flags: Flags) -> Result<Lanes> {
        let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr);
        let limbs = bits.div_ceil(64) as usize;
        ensure!(a.len() == limbs && (is_shift || b.len() == limbs), "the operands have other widths");
        if bits > 64 {
            return Ok(self.wide(op, bits, a, b));
        }
        let code = &mut self.emit.code;
        let b = if is_shift { code.resize(code.ty(a[0]), b[0], false) } else { b[0] };
        Ok(smallvec![code.binary_flagged(op, a[0], b, flags)])
    }

    pub(super) fn compare(&mut self, condition: Condition, bits: u32, a: &[Value], b: &[Value]) -> Result<Value> {
        ensure!(a.len() == bits.div_ceil(64) as usize && a.len() == b.len(), "the operands have other widths");
        Ok(if bits > 64 {
            self.compare_wide(condition, bits, a, b)
        } else {
            self.emit.code.compare(condition, a[0], b[0])
        })
    }

    /// An integer of any width that is 0 or -1.
    pub(super) fn filled(&mut self, bits: u32, with_ones: bool) -> Lanes {
        let limb = |low: u32| {
            let mask = if with_ones { Type::int(64.min(bits - low) as u16).mask() } else { 0 };
            self.emit.code.constant(Type::int(bits.min(64) as u16), mask)
        };
        (0..bits).step_by(64).map(limb).collect()
    }

    pub(super) fn negated(&mut self, bits: u32, x: &[Value]) -> Result<Lanes> {
        let zero = self.filled(bits, false);
        self.integer(BinaryOp::Sub, bits, &zero, x, Flags::empty())
    }

    fn other_arithmetic(&mut self, operation: &Operation) -> Result<Option<Lanes>> {
        let (op, args) = (operation.op, operation.args);
        let lanes = match op {
            Spv::SNegate => self.each_lane(args, |this, of, x, _| this.negated(of.ty.integer_bits()?, x)),
            Spv::Not | Spv::LogicalNot => self.each_lane(args, |this, of, x, _| {
                let bits = of.ty.integer_bits()?;
                let ones = this.filled(bits, true);
                this.integer(BinaryOp::Xor, bits, x, &ones, Flags::empty())
            }),
            Spv::LogicalEqual => self.each_lane(args, |this, _, a, b| {
                let differ = this.emit.code.binary(BinaryOp::Xor, a[0], b[0]);
                Ok(smallvec![this.emit.code.not(differ)])
            }),
            Spv::SMod => self.each_lane(args, |this, of, a, b| this.signed_modulo(of.ty.integer_bits()?, a, b)),
            Spv::FNegate => {
                self.each_lane(args, |this, _, x, _| Ok(smallvec![this.emit.code.unary(UnaryOp::FNeg, x[0])]))
            }
            Spv::FRem | Spv::FMod => self.each_lane(args, |this, of, a, b| {
                this.float_modulo(of.ty.number(false)?.into(), a[0], b[0], op == Spv::FMod)
            }),
            Spv::Dot => {
                let [a, b] = self.values(args)?;
                self.builtin("dot", Some(a.ty.shape(false)?), &[a.operand(), b.operand()])
            }
            Spv::BitCount => self.each_lane(args, |this, of, x, _| {
                let counts: Lanes = x.iter().map(|&limb| this.emit.code.unary(UnaryOp::Popcount, limb)).collect();
                let total = this.reduce(BinaryOp::Add, &counts);
                Ok(this.resize(&total, of.ty.integer_bits()?.min(64), operation.ty.integer_bits()?, false))
            }),
            Spv::BitReverse => {
                self.each_lane(args, |this, of, x, _| Ok(smallvec![this.reversed(of.ty.number(false)?.ir(), x[0])]))
            }
            Spv::BitFieldInsert | Spv::BitFieldSExtract | Spv::BitFieldUExtract => self.bit_field(operation),
            Spv::IAddCarry | Spv::ISubBorrow | Spv::UMulExtended | Spv::SMulExtended => {
                self.with_second_result(operation)
            }
            _ => return Ok(None),
        };
        lanes.map(Some)
    }

    /// The remainder with the sign of the divisor.
    fn signed_modulo(&mut self, bits: u32, a: &[Value], b: &[Value]) -> Result<Lanes> {
        let (none, zero) = (Flags::empty(), self.filled(bits, false));
        let remainder = self.integer(BinaryOp::SRem, bits, a, b, none)?;
        let signs = self.integer(BinaryOp::Xor, bits, &remainder, b, none)?;
        let signs_differ = self.compare(Condition::SLt, bits, &signs, &zero)?;
        let is_inexact = self.compare(Condition::Ne, bits, &remainder, &zero)?;
        let is_wrong = self.emit.code.binary(BinaryOp::And, signs_differ, is_inexact);
        let moved = self.integer(BinaryOp::Add, bits, &remainder, b, none)?;
        Ok(self.choose(is_wrong, &moved, &remainder))
    }

    fn float_modulo(&mut self, shape: Shape, a: Value, b: Value, follows_divisor: bool) -> Result<Lanes> {
        let remainder = self.builtin("fmod", Some(shape), &[a, b].map(plain))?;
        if !follows_divisor {
            return Ok(remainder);
        }
        let signed = self.builtin("copysign", Some(shape), &[remainder[0], b].map(plain))?;
        let code = &mut self.emit.code;
        let is_right = code.compare(Condition::FEq, signed[0], remainder[0]);
        let moved = code.binary(BinaryOp::FAdd, remainder[0], b);
        Ok(smallvec![code.select(is_right, signed[0], moved)])
    }

    /// Gives a structure of the results and their carries or upper halves.
    fn with_second_result(&mut self, operation: &Operation) -> Result<Lanes> {
        let pairs = self.each_lane(operation.args, |this, of, a, b| {
            let (code, ty, a, b) = (&mut this.emit.code, of.ty.number(false)?.ir(), a[0], b[0]);
            let (first, second) = match operation.op {
                Spv::IAddCarry => {
                    let sum = code.binary(BinaryOp::Add, a, b);
                    (sum, code.compare(Condition::ULt, sum, a))
                }
                Spv::ISubBorrow => (code.binary(BinaryOp::Sub, a, b), code.compare(Condition::ULt, a, b)),
                Spv::UMulExtended => (code.binary(BinaryOp::Mul, a, b), code.binary(BinaryOp::UMulHi, a, b)),
                _ => (code.binary(BinaryOp::Mul, a, b), code.binary(BinaryOp::SMulHi, a, b)),
            };
            Ok(smallvec![first, code.resize(ty, second, false)])
        })?;
        Ok([0, 1].into_iter().flat_map(|member| pairs.iter().copied().skip(member).step_by(2)).collect())
    }
}
