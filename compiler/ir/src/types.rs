//! Value types.

use serde::{Deserialize, Serialize};

/// The type of one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scalar {
    /// The type of an instruction without a result.
    Void,
    /// An integer of this many bits. Operations, not types, are signed. One bit is a truth value.
    Int(u16),
    F16,
    F32,
    F64,
    /// A 64-bit address. All address spaces share one numbering, so casts between them are free.
    Ptr,
}

/// A scalar, or a vector of a power-of-two number of lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: u16,
}

impl Type {
    pub const VOID: Self = Self::of(Scalar::Void);
    pub const BOOL: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const F16: Self = Self::of(Scalar::F16);
    pub const F32: Self = Self::of(Scalar::F32);
    pub const F64: Self = Self::of(Scalar::F64);
    pub const PTR: Self = Self::of(Scalar::Ptr);

    pub const fn of(scalar: Scalar) -> Self {
        Self { scalar, lanes: 1 }
    }

    pub const fn int(bits: u16) -> Self {
        Self::of(Scalar::Int(bits))
    }

    pub const fn with_lanes(self, lanes: u16) -> Self {
        Self { scalar: self.scalar, lanes }
    }

    /// As many lanes as `self` has, of `lane`'s kind.
    pub const fn with_lane_type(self, lane: Self) -> Self {
        lane.with_lanes(self.lanes)
    }

    pub const fn lane_type(self) -> Self {
        self.with_lanes(1)
    }

    /// The integer type of the same shape.
    pub const fn as_int(self) -> Self {
        Self::int(self.bits() as u16).with_lanes(self.lanes)
    }

    /// Bits in one lane.
    pub const fn bits(self) -> u32 {
        match self.scalar {
            Scalar::Void => 0,
            Scalar::Int(bits) => bits as u32,
            Scalar::F16 => 16,
            Scalar::F32 => 32,
            Scalar::F64 | Scalar::Ptr => 64,
        }
    }

    /// Bytes that one lane takes in memory. An integer is zero-extended to 1, 2, 4 or a multiple of 8 bytes.
    pub const fn lane_bytes(self) -> u32 {
        match self.bits().div_ceil(8) {
            0 => 0,
            bytes @ 1..=8 => bytes.next_power_of_two(),
            bytes => bytes.next_multiple_of(8),
        }
    }

    /// Bytes that the whole value takes in memory.
    pub const fn bytes(self) -> u32 {
        self.lane_bytes() * self.lanes as u32
    }

    pub const fn is_vector(self) -> bool {
        self.lanes > 1
    }

    pub const fn is_int(self) -> bool {
        matches!(self.scalar, Scalar::Int(_))
    }

    pub const fn is_bool(self) -> bool {
        matches!(self.scalar, Scalar::Int(1))
    }

    pub const fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::F16 | Scalar::F32 | Scalar::F64)
    }

    pub const fn is_ptr(self) -> bool {
        matches!(self.scalar, Scalar::Ptr)
    }

    /// The bits of a `u64` that one lane uses.
    pub const fn mask(self) -> u64 {
        if self.bits() >= 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    /// Reads the bits of one lane as a two's complement number.
    pub const fn signed(self, bits: u64) -> i64 {
        let spare = 64u32.saturating_sub(self.bits());
        (bits as i64) << spare >> spare
    }

    /// The bits of the float of this type that is nearest to `value`.
    pub fn float_to_bits(self, value: f64) -> u64 {
        match self.scalar {
            Scalar::F16 => half::f16::from_f32(narrow_to_odd(value)).to_bits().into(),
            Scalar::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    pub fn float_from_bits(self, bits: u64) -> f64 {
        match self.scalar {
            Scalar::F16 => half::f16::from_bits(bits as u16).to_f64(),
            Scalar::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }
}

/// Rounds to odd, after which a second rounding to fewer bits equals a single one.
fn narrow_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if value.is_nan() || f64::from(nearest) == value {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}
