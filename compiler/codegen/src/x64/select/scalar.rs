//! Integer arithmetic in general registers. Bytes and words are computed in 32 bits.

use regalloc2::VReg;
use tandem_ir::{BinaryOp, Type, UnaryOp, Value};

use super::build::immediate;
use super::facts::unsigned_bits;
use super::{Selector, size_index};
use crate::x64::machine::{Address, Arg, Base, GENERAL, RAX, RCX, RDX};
use crate::x64::opcode::Op;
use crate::x64::opcode::scalar::{self, Alu, Cc};

/// The size at which to compute a type.
pub(super) fn word_bytes(ty: Type) -> u32 {
    ty.lane_bytes().max(4)
}

impl Selector<'_> {
    /// A constant that fits an instruction.
    pub(super) fn as_immediate(&self, value: Value) -> Option<i32> {
        let (bits, ty) = (self.func.as_const(value)?, self.func.ty(value));
        i32::try_from(if ty.is_bool() { bits as i64 } else { ty.signed(bits) }).ok()
    }

    /// Extends an integer of this type to 64 bits.
    pub(super) fn extended(&mut self, ty: Type, x: VReg, signed: bool) -> VReg {
        let (bytes, zero_from) = (ty.lane_bytes(), u32::from(self.registers[x.vreg()].zero_from));
        if bytes == 8 || zero_from + u32::from(signed) <= ty.bits() {
            return x;
        }
        let result = self.fresh(GENERAL);
        let (op, size) = if signed { (scalar::SIGN_EXTEND, 8) } else { (scalar::ZERO_EXTEND, 4) };
        self.general(op, bytes, &[Arg::Def(result, size), Arg::Source(x, bytes as u8)]);
        if !signed {
            self.registers[result.vreg()].zero_from = ty.bits() as u8;
        }
        result
    }

    /// Extends a byte or word to the size at which it is computed.
    pub(super) fn widened(&mut self, ty: Type, x: VReg, signed: bool) -> VReg {
        if ty.bits() < 32 { self.extended(ty, x, signed) } else { x }
    }

    pub(super) fn scalar_unary(&mut self, op: UnaryOp, ty: Type, x: Value) -> Option<VReg> {
        let (bytes, x) = (word_bytes(ty), self.register(x));
        let x = self.widened(ty, x, op == UnaryOp::Abs);
        let spare = bytes * 8 - ty.bits();
        let count = |this: &mut Self, op, x| this.compute(GENERAL, op, bytes, &[Arg::Source(x, bytes as u8)]);
        Some(match op {
            UnaryOp::Abs => {
                let negated = self.modify(scalar::NEG, bytes, x, &[]);
                self.test_register(bytes, x);
                self.cmov(Cc::SIGN, bytes, negated, x)
            }
            UnaryOp::Clz => {
                let zeros = count(self, scalar::LZCNT, x);
                if spare == 0 { zeros } else { self.alu_immediate(scalar::SUB, bytes, zeros, spare as i32) }
            }
            UnaryOp::Ctz => {
                let x = if spare == 0 { x } else { self.alu_immediate(scalar::OR, bytes, x, 1 << ty.bits()) };
                count(self, scalar::TZCNT, x)
            }
            UnaryOp::Popcount => count(self, scalar::POPCNT, x),
            _ => return None,
        })
    }

    pub(super) fn scalar_binary(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Option<VReg> {
        let (a, b) = if op.is_commutative() { self.constant_last(a, b) } else { (a, b) };
        let bytes = word_bytes(ty);
        let is_load = |value: Value| matches!(self.func[value].op, tandem_ir::Op::Load(_)) && self.is_local(value);
        Some(match op {
            BinaryOp::Add if is_load(a) || is_load(b) => self.alu_values(scalar::ADD, bytes, a, b),
            BinaryOp::Add => {
                let address = self.sum(a, b);
                self.lea(bytes, address)
            }
            BinaryOp::Sub if self.func.as_const(a) == Some(0) => {
                let b = self.register(b);
                self.modify(scalar::NEG, bytes, b, &[])
            }
            BinaryOp::Sub => self.alu_values(scalar::SUB, bytes, a, b),
            BinaryOp::And => self.scalar_and(ty, a, b),
            BinaryOp::Or => self.alu_values(scalar::OR, bytes, a, b),
            BinaryOp::Xor => self.alu_values(scalar::XOR, bytes, a, b),
            BinaryOp::Mul => self.scalar_multiply(bytes, a, b),
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => self.scalar_shift(op, ty, a, b),
            BinaryOp::RotL => self.scalar_rotate(ty, a, b),
            _ if op.is_float() => return None,
            _ => {
                let (a, b) = (self.register(a), self.register(b));
                match op {
                    BinaryOp::SMulHi | BinaryOp::UMulHi => self.scalar_multiply_high(op == BinaryOp::SMulHi, ty, a, b),
                    BinaryOp::SMin => self.pick_by(Cc::LESS, ty, a, b),
                    BinaryOp::SMax => self.pick_by(Cc::GREATER, ty, a, b),
                    BinaryOp::UMin => self.pick_by(Cc::BELOW, ty, a, b),
                    BinaryOp::UMax => self.pick_by(Cc::ABOVE_OR_EQUAL, ty, a, b),
                    _ => self.scalar_divide(op, ty, a, b),
                }
            }
        })
    }

    fn alu_values(&mut self, op: &'static Alu, bytes: u32, a: Value, b: Value) -> VReg {
        let a = self.register(a);
        match self.as_immediate(b) {
            Some(value) => self.alu_immediate(op, bytes, a, value),
            None => {
                let b = self.register(b);
                self.alu(op, bytes, a, b)
            }
        }
    }

    fn scalar_and(&mut self, ty: Type, a: Value, b: Value) -> VReg {
        let bytes = word_bytes(ty);
        if let Some(bits @ (0xff | 0xffff | 0xffff_ffff)) = self.func.as_const(b) {
            let a = self.register(a);
            return self.extended(Type::int(bits.count_ones() as u16), a, false);
        }
        let complement = |x, other| Some((self.complemented(x)?, other));
        match complement(a, b).or_else(|| complement(b, a)) {
            Some((negated, other)) => {
                let args =
                    [Arg::Use(self.register(negated), bytes as u8), Arg::Source(self.register(other), bytes as u8)];
                self.compute(GENERAL, scalar::ANDN, bytes, &args)
            }
            None => self.alu_values(scalar::AND, bytes, a, b),
        }
    }

    /// `a` if it compares with `b` as `cc` says, else `b`.
    pub(super) fn pick_by(&mut self, cc: Cc, ty: Type, a: VReg, b: VReg) -> VReg {
        let size = ty.lane_bytes() as u8;
        self.set_flags(&scalar::CMP.register, ty.lane_bytes(), &[Arg::Use(a, size), Arg::Source(b, size)]);
        self.cmov(cc.inverse(), word_bytes(ty), b, a)
    }

    fn scalar_multiply(&mut self, bytes: u32, a: Value, b: Value) -> VReg {
        let x = self.register(a);
        match self.as_immediate(b) {
            Some(factor @ (2 | 3 | 5 | 9)) => {
                self.lea(bytes, Address::of(Base::Register(x)).indexed(x, factor as u32 - 1))
            }
            Some(factor @ 1..) if factor.count_ones() == 1 => {
                self.modify(scalar::SHL, bytes, x, &[Arg::byte(factor.ilog2())])
            }
            Some(factor) => {
                let args = [Arg::Source(x, bytes as u8), immediate(bytes, factor)];
                self.compute(GENERAL, scalar::IMUL_IMMEDIATE, bytes, &args)
            }
            None => {
                let b = self.register(b);
                self.modify(scalar::IMUL, bytes, x, &[Arg::Source(b, bytes as u8)])
            }
        }
    }

    fn scalar_multiply_high(&mut self, signed: bool, ty: Type, a: VReg, b: VReg) -> VReg {
        if ty.bits() == 64 {
            let op = if signed { scalar::IMUL_WIDE } else { scalar::MUL_WIDE };
            return self.on_rax_and_rdx(op, 8, &[Arg::Source(b, 8), Arg::FixedUse(a, RAX)])[1];
        }
        let (a, b) = (self.extended(ty, a, signed), self.extended(ty, b, signed));
        let product = self.modify(scalar::IMUL, 8, a, &[Arg::Source(b, 8)]);
        self.modify(scalar::SHR, 8, product, &[Arg::byte(ty.bits())])
    }

    fn on_rax_and_rdx(&mut self, op: Op, bytes: u32, args: &[Arg]) -> [VReg; 2] {
        let results = [self.fresh(GENERAL), self.fresh(GENERAL)];
        self.general(op, bytes, args).args.extend([Arg::FixedDef(results[0], RAX), Arg::FixedDef(results[1], RDX)]);
        results
    }

    pub(super) fn scalar_divide(&mut self, op: BinaryOp, ty: Type, a: VReg, b: VReg) -> VReg {
        let (signed, bytes) = (matches!(op, BinaryOp::SDiv | BinaryOp::SRem), word_bytes(ty));
        let (a, b) = (self.widened(ty, a, signed), self.widened(ty, b, signed));
        let (instruction, high) = match signed {
            true => (scalar::IDIV, self.modify(scalar::SAR, bytes, a, &[Arg::byte(bytes * 8 - 1)])),
            false => (scalar::DIV, self.integer_constant(0)),
        };
        let args = [Arg::Use(b, bytes as u8), Arg::FixedUse(a, RAX), Arg::FixedUse(high, RDX)];
        self.on_rax_and_rdx(instruction, bytes, &args)[usize::from(matches!(op, BinaryOp::SRem | BinaryOp::URem))]
    }

    fn scalar_shift(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> VReg {
        let (bytes, x) = (word_bytes(ty), self.register(a));
        let (by_immediate, by_register, x) = match op {
            BinaryOp::Shl => (scalar::SHL, scalar::SHLX, x),
            BinaryOp::LShr => (scalar::SHR, scalar::SHRX, self.widened(ty, x, false)),
            _ => (scalar::SAR, scalar::SARX, self.widened(ty, x, true)),
        };
        if let Some(count) = self.func.as_const(b) {
            return self.modify(by_immediate, bytes, x, &[Arg::byte(count as u32 % ty.bits())]);
        }
        let mut count = self.register(b);
        if size_index(ty) < 2 && unsigned_bits(self.func, b) > ty.bits().ilog2() {
            count = self.alu_immediate(scalar::AND, 4, count, ty.bits() as i32 - 1);
        } else {
            count = self.widened(ty, count, false);
        }
        self.compute(GENERAL, by_register, bytes, &[Arg::Source(x, bytes as u8), Arg::Use(count, bytes as u8)])
    }

    fn scalar_rotate(&mut self, ty: Type, a: Value, b: Value) -> VReg {
        let (bytes, x) = (ty.lane_bytes(), self.register(a));
        match self.func.as_const(b).map(|count| count as u32 % ty.bits()) {
            Some(count) if bytes >= 4 => {
                let args = [Arg::Source(x, bytes as u8), Arg::byte((ty.bits() - count) % ty.bits())];
                self.compute(GENERAL, scalar::RORX, bytes, &args)
            }
            Some(count) => self.modify(scalar::ROL, bytes, x, &[Arg::byte(count)]),
            None => {
                let count = self.register(b);
                self.modify(scalar::ROL_CL, bytes, x, &[Arg::FixedUse(count, RCX)])
            }
        }
    }
}
