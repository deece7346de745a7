//! Numbers and arrays of them.

use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Result, ensure};
use serde::Deserialize;
use tandem_ir::Type;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a number")]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

impl Number {
    pub fn float(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    fn integer(self) -> Option<i128> {
        match self {
            Self::Signed(value) => Some(value.into()),
            Self::Unsigned(value) => Some(value.into()),
            Self::Float(_) => None,
        }
    }

    /// Also takes a float such as `1e6`.
    pub fn whole(self) -> Result<i128> {
        let value = self.float();
        ensure!(value.fract() == 0.0, "{value} is not a whole number");
        Ok(self.integer().unwrap_or(value as i128))
    }

    fn is_near(self, wanted: Self, tolerance: f64) -> bool {
        let allowed = tolerance * wanted.float().abs().max(1.0);
        // A double would lose the last bits of a long.
        if let (Some(got), Some(wanted)) = (self.integer(), wanted.integer()) {
            return got.abs_diff(wanted) as f64 <= allowed;
        }
        let (got, wanted) = (self.float(), wanted.float());
        got == wanted || got.is_nan() && wanted.is_nan() || wanted.is_finite() && (got - wanted).abs() <= allowed
    }
}

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    name: &'static str,
    /// NumPy's letter: `i`, `u` or `f`.
    pub kind: char,
    ty: Type,
}

const ELEMENTS: [Element; 11] = [
    Element { name: "char", kind: 'i', ty: Type::I8 },
    Element { name: "uchar", kind: 'u', ty: Type::I8 },
    Element { name: "short", kind: 'i', ty: Type::I16 },
    Element { name: "ushort", kind: 'u', ty: Type::I16 },
    Element { name: "int", kind: 'i', ty: Type::I32 },
    Element { name: "uint", kind: 'u', ty: Type::I32 },
    Element { name: "long", kind: 'i', ty: Type::I64 },
    Element { name: "ulong", kind: 'u', ty: Type::I64 },
    Element { name: "half", kind: 'f', ty: Type::F16 },
    Element { name: "float", kind: 'f', ty: Type::F32 },
    Element { name: "double", kind: 'f', ty: Type::F64 },
];

impl FromStr for Element {
    type Err = String;

    /// OpenCL's name, or Rust's.
    fn from_str(name: &str) -> Result<Self, String> {
        let is_named = |element: &Self| {
            [element.name, &format!("{}{}", element.kind, element.ty.bits())]
                .iter()
                .any(|known| name.eq_ignore_ascii_case(known))
        };
        let names = || ELEMENTS.map(|element| element.name).join(", ");
        ELEMENTS
            .into_iter()
            .find(is_named)
            .ok_or_else(|| format!("`{name}` is no element type: use one of {}", names()))
    }
}

impl Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Element {
    pub fn find(kind: char, bytes: usize) -> Option<Self> {
        ELEMENTS.into_iter().find(|element| element.kind == kind && element.bytes() == bytes)
    }

    pub fn bytes(self) -> usize {
        self.ty.bytes() as usize
    }

    pub fn is_float(self) -> bool {
        self.kind == 'f'
    }

    /// The least and the greatest value of an integer type.
    pub fn limits(self) -> (i128, i128) {
        let least = if self.kind == 'i' { -1 << (self.ty.bits() - 1) } else { 0 };
        (least, least + i128::from(self.ty.mask()))
    }

    pub fn whole_bits(self, value: i128) -> Result<u64> {
        ensure!((self.limits().0..=self.limits().1).contains(&value), "{value} does not fit in `{self}`");
        Ok(value as u64)
    }

    pub fn bits(self, number: Number) -> Result<u64> {
        if !self.is_float() {
            return self.whole_bits(number.whole()?);
        }
        let (value, bits) = (number.float(), self.ty.float_to_bits(number.float()));
        ensure!(self.ty.float_from_bits(bits).is_finite() || !value.is_finite(), "{value:e} does not fit in `{self}`");
        Ok(bits)
    }
}

#[derive(Clone, PartialEq)]
pub struct Array {
    pub element: Element,
    pub bytes: Vec<u8>,
}

impl Array {
    pub fn from_bits(element: Element, bits: impl Iterator<Item = Result<u64>>) -> Result<Self> {
        let size = bits.size_hint().0.saturating_mul(element.bytes());
        let limit = tandem_runtime::description::max_allocation();
        ensure!(size as u64 <= limit, "{size} bytes are more than the {limit} that a buffer may have");
        let mut bytes = Vec::with_capacity(size);
        for bits in bits {
            bytes.extend_from_slice(&bits?.to_le_bytes()[..element.bytes()]);
        }
        Ok(Self { element, bytes })
    }

    pub fn from_numbers(element: Element, numbers: impl IntoIterator<Item = Number>) -> Result<Self> {
        Self::from_bits(element, numbers.into_iter().map(|number| element.bits(number)))
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len() / self.element.bytes()
    }

    pub fn get(&self, index: usize) -> Number {
        let (size, mut word) = (self.element.bytes(), [0; 8]);
        word[..size].copy_from_slice(&self.bytes[index * size..][..size]);
        let (ty, bits) = (self.element.ty, u64::from_le_bytes(word));
        match self.element.kind {
            'f' => Number::Float(ty.float_from_bits(bits)),
            'i' => Number::Signed(ty.signed(bits)),
            _ => Number::Unsigned(bits),
        }
    }

    /// With no more digits than the type has.
    pub fn show(&self, index: usize) -> String {
        match self.get(index) {
            Number::Signed(value) => value.to_string(),
            Number::Unsigned(value) => value.to_string(),
            Number::Float(value) if self.element.ty == Type::F64 => format!("{value:?}"),
            Number::Float(value) => format!("{:?}", value as f32),
        }
    }

    /// The indices at which `expected` is missed by more than `tolerance`, times its size if that is above 1.
    pub fn differences(&self, expected: &Self, tolerance: f64) -> Vec<usize> {
        let matches = |got: Number, wanted| got.is_near(wanted, tolerance);
        (0..self.len().min(expected.len())).filter(|&index| !matches(self.get(index), expected.get(index))).collect()
    }
}
