//! Scalar and vector types, with the signedness that the IR leaves to its operations.

use std::fmt;

use tandem_ir::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Bool,
    /// Of 8, 16, 32 or 64 bits.
    Int {
        bits: u16,
        signed: bool,
    },
    /// An integer of any width up to 64 bits, which is never promoted.
    Narrow {
        bits: u16,
        signed: bool,
    },
    Half,
    Float,
    Double,
}

/// A scalar, which has one lane, or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub number: Number,
    pub lanes: u8,
}

/// Each standard type's name in OpenCL C and in the names of library functions.
const NAMES: [(Number, &str, &str); 11] = [
    (Number::Float, "float", "f32"),
    (Number::INT, "int", "i32"),
    (Number::UINT, "uint", "u32"),
    (Number::Double, "double", "f64"),
    (Number::LONG, "long", "i64"),
    (Number::ULONG, "ulong", "u64"),
    (Number::CHAR, "char", "i8"),
    (Number::Int { bits: 8, signed: false }, "uchar", "u8"),
    (Number::Int { bits: 16, signed: true }, "short", "i16"),
    (Number::Int { bits: 16, signed: false }, "ushort", "u16"),
    (Number::Half, "half", "f16"),
];

impl Number {
    pub const CHAR: Self = Self::Int { bits: 8, signed: true };
    pub const INT: Self = Self::Int { bits: 32, signed: true };
    pub const UINT: Self = Self::Int { bits: 32, signed: false };
    pub const LONG: Self = Self::Int { bits: 64, signed: true };
    pub const ULONG: Self = Self::Int { bits: 64, signed: false };

    /// The type of a value in a register.
    pub fn ir(self) -> Type {
        match self {
            Self::Bool => Type::BOOL,
            Self::Int { bits, .. } | Self::Narrow { bits, .. } => Type::int(bits),
            Self::Half => Type::F16,
            Self::Float => Type::F32,
            Self::Double => Type::F64,
        }
    }

    pub fn bytes(self) -> u64 {
        self.ir().lane_bytes().into()
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }

    /// Whether this is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Int { signed: true, .. } | Self::Narrow { signed: true, .. })
    }

    /// The standard integer that takes as many bytes.
    pub fn integer(self, signed: bool) -> Self {
        Self::Int { bits: 8 * self.bytes() as u16, signed }
    }

    /// The float that takes as many bytes, of which there are at least two.
    pub fn float(self) -> Self {
        match self.bytes() {
            ..=2 => Self::Half,
            4 => Self::Float,
            _ => Self::Double,
        }
    }

    /// The standard type that holds this one in memory.
    pub fn standard(self) -> Self {
        if self.is_float() { self } else { self.integer(self.is_signed()) }
    }

    pub fn promoted(self) -> Self {
        if matches!(self, Self::Bool | Self::Int { bits: ..32, .. }) { Self::INT } else { self }
    }

    /// The usual arithmetic conversions.
    pub fn common(self, other: Self) -> Self {
        let rank =
            |number: &Self| (number.is_float(), number.ir().bits(), !number.is_signed(), *number == number.standard());
        std::cmp::max_by_key(self.promoted(), other.promoted(), rank)
    }

    /// The least and the greatest value of an integer.
    pub fn range(self) -> (i128, i128) {
        let count = 1 << self.ir().bits();
        if self.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    /// The integer that the low bits stand for.
    pub fn exact(self, bits: u64) -> i128 {
        if self.is_signed() { self.ir().signed(bits).into() } else { (bits & self.ir().mask()).into() }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self, NAMES.iter().find(|(number, ..)| number == self)) {
            (_, Some((_, name, _))) => f.write_str(name),
            (Self::Narrow { bits, signed }, _) => write!(f, "{}int{bits}_t", if *signed { "" } else { "u" }),
            _ => f.write_str("bool"),
        }
    }
}

impl From<Number> for Shape {
    fn from(number: Number) -> Self {
        Self { number, lanes: 1 }
    }
}

impl Shape {
    /// The lanes that the end of a name such as `float4` or `float` stands for.
    pub fn lanes_from_name(digits: &str) -> Option<u8> {
        match digits {
            "" => Some(1),
            "2" | "3" | "4" | "8" | "16" => digits.parse().ok(),
            _ => None,
        }
    }

    /// Reads a name such as `uint4`.
    pub fn from_name(name: &str) -> Option<Self> {
        let (element, digits) = name.split_at(name.trim_end_matches(|last: char| last.is_ascii_digit()).len());
        let &(number, ..) = NAMES.iter().find(|(_, known, _)| *known == element)?;
        Some(Self { number, lanes: Self::lanes_from_name(digits)? })
    }

    /// The type as the names of library functions give it: `u32`, `f64x3`.
    pub fn suffix(self) -> String {
        let element = NAMES.iter().find(|(number, ..)| *number == self.number.standard()).map_or("", |names| names.2);
        if self.lanes == 1 { element.to_owned() } else { format!("{element}x{}", self.lanes) }
    }

    pub fn from_suffix(suffix: &str) -> Option<Self> {
        let (element, digits) = suffix.split_once('x').unwrap_or((suffix, ""));
        let &(number, ..) = NAMES.iter().find(|(.., known)| *known == element)?;
        Some(Self { number, lanes: Self::lanes_from_name(digits)? })
    }

    /// The elements that it has room for in memory: four for a vector of three.
    pub fn stride(self) -> u64 {
        self.lanes.next_power_of_two().into()
    }

    pub fn bytes(self) -> u64 {
        self.number.bytes() * self.stride()
    }

    pub fn integer(self, signed: bool) -> Self {
        Self { number: self.number.integer(signed), ..self }
    }

    /// The elements of vectors are not promoted.
    pub fn promoted(self) -> Self {
        if self.lanes == 1 { self.number.promoted().into() } else { self }
    }
}
