//! Operations on general registers and on mask registers.

use iced_x86::Code;
use pastey::paste;

use super::{NO, Op, Opcode, Role};

/// The encodings for 1, 2, 4 and 8 bytes, from a name and the operands of each. `_` leaves a size out.
macro_rules! sizes {
    (@code $name:ident _) => { NO };
    (@code $name:ident $operands:ident) => { paste!(Code::[<$name _ $operands>]) };
    ($name:ident: $($operands:tt)*) => { Opcode::general([$(sizes!(@code $name $operands)),*]) };
}

macro_rules! general {
    (from $name:ident) => { sizes!($name: r8_rm8 r16_rm16 r32_rm32 r64_rm64) };
    (wide $name:ident) => { sizes!($name: _ r16_rm16 r32_rm32 r64_rm64) };
    (to $name:ident) => { sizes!($name: rm8_r8 rm16_r16 rm32_r32 rm64_r64) };
    (unary $name:ident) => { sizes!($name: rm8 rm16 rm32 rm64) };
    (byte $name:ident) => { sizes!($name: rm8_imm8 rm16_imm8 rm32_imm8 rm64_imm8) };
    (immediate $name:ident) => { sizes!($name: rm8_imm8 rm16_imm16 rm32_imm32 rm64_imm32) };
    (shift $name:ident) => { sizes!($name: _ _ r32_rm32_r32 r64_rm64_r64) };
}

/// An operation whose second operand is a register, memory or an immediate.
pub struct Alu {
    pub register: Opcode,
    pub byte: Opcode,
    pub immediate: Opcode,
}

macro_rules! alu {
    ($name:ident $role:ident) => {
        &Alu {
            register: general!(from $name).role(Role::$role),
            byte: general!(byte $name),
            immediate: general!(immediate $name),
        }
    };
}

pub const ADD: &Alu = alu!(Add Commutes);
pub const SUB: &Alu = alu!(Sub Plain);
pub const AND: &Alu = alu!(And Commutes);
pub const OR: &Alu = alu!(Or Commutes);
pub const XOR: &Alu = alu!(Xor Commutes);
pub const CMP: &Alu = alu!(Cmp Plain);
pub const TEST: &Alu =
    &Alu { register: general!(to Test), byte: general!(immediate Test), immediate: general!(immediate Test) };

pub const MOV: Op = &general!(from Mov).role(Role::Copy);
pub const MOV_IMMEDIATE: Op = &sizes!(Mov: _ _ r32_imm32 rm64_imm32);
pub const STORE: Op = &general!(to Mov);
pub const STORE_IMMEDIATE: Op = &general!(immediate Mov);
pub const ZERO: Op = &Opcode::only(Code::Xor_r32_rm32).role(Role::Zero);
/// By the size of the source.
pub const ZERO_EXTEND: Op =
    &Opcode::general([Code::Movzx_r32_rm8, Code::Movzx_r32_rm16, Code::Mov_r32_rm32, Code::Mov_r64_rm64])
        .role(Role::Copy);
/// To 64 bits, by the size of the source.
pub const SIGN_EXTEND: Op =
    &Opcode::general([Code::Movsx_r64_rm8, Code::Movsx_r64_rm16, Code::Movsxd_r64_rm32, Code::Mov_r64_rm64]);
pub const LEA: Op = &sizes!(Lea: _ _ r32_m r64_m);

pub const NEG: Op = &general!(unary Neg);
pub const ANDN: Op = &sizes!(VEX_Andn: _ _ r32_r32_rm32 r64_r64_rm64);
pub const BLSR: Op = &sizes!(VEX_Blsr: _ _ r32_rm32 r64_rm64);
pub const IMUL: Op = &general!(wide Imul).role(Role::Commutes);
pub const IMUL_IMMEDIATE: Op = &sizes!(Imul: _ _ r32_rm32_imm32 r64_rm64_imm32);
pub const MUL_WIDE: Op = &general!(unary Mul);
pub const IMUL_WIDE: Op = &general!(unary Imul);
pub const DIV: Op = &general!(unary Div);
pub const IDIV: Op = &general!(unary Idiv);
pub const LZCNT: Op = &general!(wide Lzcnt);
pub const TZCNT: Op = &general!(wide Tzcnt);
pub const POPCNT: Op = &general!(wide Popcnt);

pub const SHL: Op = &general!(byte Shl);
pub const SHR: Op = &general!(byte Shr);
pub const SAR: Op = &general!(byte Sar);
pub const ROL: Op = &general!(byte Rol);
pub const ROL_CL: Op = &sizes!(Rol: rm8_CL rm16_CL rm32_CL rm64_CL);
pub const RORX: Op = &sizes!(VEX_Rorx: _ _ r32_rm32_imm8 r64_rm64_imm8);
pub const SHLX: Op = &general!(shift VEX_Shlx);
pub const SHRX: Op = &general!(shift VEX_Shrx);
pub const SARX: Op = &general!(shift VEX_Sarx);

pub const XADD: Op = &general!(to Xadd);
pub const XCHG: Op = &general!(to Xchg);
pub const CMPXCHG: Op = &general!(to Cmpxchg);
pub const AND_MEMORY: Op = &general!(to And);
pub const OR_MEMORY: Op = &general!(to Or);
pub const XOR_MEMORY: Op = &general!(to Xor);
pub const SFENCE: Op = &Opcode::only(Code::Sfence);
pub const CALL: Op = &Opcode::only(Code::Call_rm64).role(Role::Call);

/// A test of the flags, numbered as in the encoding of `jcc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cc(pub u8);

impl Cc {
    pub const BELOW: Self = Self(2);
    pub const ABOVE_OR_EQUAL: Self = Self(3);
    pub const EQUAL: Self = Self(4);
    pub const NOT_EQUAL: Self = Self(5);
    pub const BELOW_OR_EQUAL: Self = Self(6);
    pub const ABOVE: Self = Self(7);
    pub const SIGN: Self = Self(8);
    pub const PARITY: Self = Self(10);
    pub const LESS: Self = Self(12);
    pub const GREATER_OR_EQUAL: Self = Self(13);
    pub const LESS_OR_EQUAL: Self = Self(14);
    pub const GREATER: Self = Self(15);

    pub fn inverse(self) -> Self {
        Self(self.0 ^ 1)
    }

    pub fn cmov(self) -> Op {
        &CONDITIONAL[usize::from(self.0)][0]
    }

    pub fn set(self) -> Op {
        &CONDITIONAL[usize::from(self.0)][1]
    }
}

macro_rules! conditional {
    ($($cc:ident)*) => { paste!([$([general!(wide [<Cmov $cc>]), Opcode::only(Code::[<Set $cc _rm8>])]),*]) };
}

static CONDITIONAL: [[Opcode; 2]; 16] = conditional!(o no b ae e ne be a s ns p np l ge le g);

pub const KMOV: Op = &Opcode::only(Code::VEX_Kmovq_kr_km64).role(Role::Copy);
pub const KMOV_FROM_GENERAL: Op = &Opcode::only(Code::VEX_Kmovq_kr_r64);
// These three go by the bytes of mask that they cover.
pub const KMOV_TO_GENERAL: Op =
    &Opcode::general([Code::VEX_Kmovb_r32_kr, Code::VEX_Kmovw_r32_kr, Code::VEX_Kmovd_r32_kr, Code::VEX_Kmovq_r64_kr]);
pub const KORTEST: Op = &Opcode::general([
    Code::VEX_Kortestb_kr_kr,
    Code::VEX_Kortestw_kr_kr,
    Code::VEX_Kortestd_kr_kr,
    Code::VEX_Kortestq_kr_kr,
]);
pub const KUNPCK: Op =
    &Opcode::general([NO, Code::VEX_Kunpckbw_kr_kr_kr, Code::VEX_Kunpckwd_kr_kr_kr, Code::VEX_Kunpckdq_kr_kr_kr]);
pub const KAND: Op = &Opcode::only(Code::VEX_Kandq_kr_kr_kr).role(Role::MaskAnd);
pub const KANDN: Op = &Opcode::only(Code::VEX_Kandnq_kr_kr_kr);
pub const KOR: Op = &Opcode::only(Code::VEX_Korq_kr_kr_kr);
pub const KXOR: Op = &Opcode::only(Code::VEX_Kxorq_kr_kr_kr);
pub const KSHIFTR: Op = &Opcode::only(Code::VEX_Kshiftrq_kr_kr_imm8);
