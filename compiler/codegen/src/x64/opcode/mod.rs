//! The instruction tables. An [`Opcode`] is one operation with its encodings for every operand size.

pub mod scalar;
pub mod vector;

use iced_x86::Code;

/// What the stages after selection need to know of an operation.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    Plain,
    /// Its two inputs may change places.
    Commutes,
    /// Copies its source to the low bytes of its result.
    Copy,
    /// Copies its source to every lane.
    Broadcast,
    /// Clears a general register, and changes the flags.
    Zero,
    /// The `231` form, which overwrites the addend. Holds the `213` and `132` forms.
    Fma(&'static [Opcode; 2]),
    /// Any logic of three inputs, whose order the truth table follows.
    TernaryLogic,
    /// Takes its second input where the write mask is on, else its first.
    Blend,
    /// Compares into a mask register.
    Compare,
    /// Ands two mask registers.
    MaskAnd,
    /// Keeps the lanes of its result that it does not load.
    Gather,
    Call,
    /// Only defines registers, and takes no bytes.
    Nothing,
}

#[derive(Clone, Copy, Debug)]
pub struct Opcode {
    /// Encodings without EVEX: for 1, 2, 4 and 8 bytes of a general register, or 16 and 32 of a vector register.
    pub plain: [Code; 4],
    /// For 16, 32 and 64 bytes.
    pub evex: [Code; 3],
    /// The size of the element that an EVEX memory operand can broadcast, or 0.
    pub broadcast: u8,
    /// The size of the source in memory, or 0 if it follows from the vector's length.
    pub source_bytes: u8,
    pub role: Role,
}

pub type Op = &'static Opcode;

const NO: Code = Code::INVALID;

/// The gap in a table.
pub const MISSING: Op = &Opcode::general([NO; 4]);
pub const NOTHING: Op = &MISSING.role(Role::Nothing);

impl Opcode {
    const fn general(plain: [Code; 4]) -> Self {
        Self { plain, evex: [NO; 3], broadcast: 0, source_bytes: 0, role: Role::Plain }
    }

    /// An operation with one encoding, whatever size it is asked for.
    const fn only(code: Code) -> Self {
        Self::general([code; 4])
    }

    const fn vector(vex: [Code; 2], evex: [Code; 3], broadcast: u8) -> Self {
        Self { evex, broadcast, ..Self::general([vex[0], vex[1], NO, NO]) }
    }

    /// An operation on one element of an XMM register.
    const fn element(vex: Code, evex: Code, source_bytes: u8) -> Self {
        Self { source_bytes, ..Self::vector([vex, NO], [evex, NO, NO], 0) }
    }

    const fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    const fn reading(self, source_bytes: u8) -> Self {
        Self { source_bytes, ..self }
    }

    /// Whether the vector operation exists for a processor with or without AVX-512.
    pub fn exists(&self, avx512: bool) -> bool {
        if avx512 { self.evex[0] != NO } else { self.plain[0] != NO }
    }
}

/// An index into an [`Opcode`]'s encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form(pub u8);

impl Form {
    pub fn general(bytes: u32) -> Self {
        Self(bytes.ilog2() as u8)
    }

    pub fn vector(bytes: u32) -> Self {
        Self((bytes / 32) as u8)
    }
}
