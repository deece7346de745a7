//! Conversions.

use smallvec::smallvec;
use spirv::{Decoration, FPRoundingMode, Op as Spv};
use tandem_clc::emit::{Conversion, Lanes, Rounding};
use tandem_ir::{BinaryOp, Cast, Flags, Type, Value};

use super::{Operation, Translated, Writer};
use crate::limits::INTEGER_BITS;
use crate::types::{Kind, Ty};
use crate::{Result, ensure};

pub(super) fn rounding(mode: u32) -> Option<Rounding> {
    Some(match FPRoundingMode::from_u32(mode)? {
        FPRoundingMode::RTE => Rounding::Nearest,
        FPRoundingMode::RTZ => Rounding::Zero,
        FPRoundingMode::RTP => Rounding::Up,
        FPRoundingMode::RTN => Rounding::Down,
    })
}

/// The bits of one lane of a number or a pointer.
fn element_bits(ty: &Ty) -> Result<u32> {
    match ty.element().kind {
        Kind::Float(number) => Ok(number.ir().bits()),
        Kind::Pointer(..) | Kind::Image(..) | Kind::Pipe(_) | Kind::Handle => Ok(64),
        _ => ty.integer_bits(),
    }
}

impl Writer<'_> {
    pub(super) fn conversion(&mut self, operation: &Operation) -> Result<Option<Lanes>> {
        // Whether the operand is signed, and whether the result is.
        let signed = match operation.op {
            Spv::UConvert | Spv::FConvert | Spv::ConvertFToU | Spv::ConvertUToF => [false; 2],
            Spv::SConvert | Spv::ConvertFToS | Spv::ConvertSToF => [true; 2],
            Spv::SatConvertSToU => [true, false],
            Spv::SatConvertUToS => [false, true],
            Spv::ConvertPtrToU | Spv::ConvertUToPtr => return self.convert_pointers(operation).map(Some),
            Spv::Bitcast => {
                let [x] = self.values(operation.args)?;
                return self.bitcast(&x, &operation.ty).map(Some);
            }
            _ => return Ok(None),
        };
        let decorations = &self.declarations.decorations;
        let how = Conversion {
            rounding: decorations.number(operation.id, Decoration::FPRoundingMode).and_then(rounding),
            saturates: signed[0] != signed[1] || decorations.has(operation.id, Decoration::SaturatedConversion),
        };
        let to = operation.ty.element();
        self.each_lane(operation.args, |this, of, x, _| this.convert(of.ty.element(), to, signed, how, x)).map(Some)
    }

    fn convert(&mut self, from: &Ty, to: &Ty, signed: [bool; 2], how: Conversion, x: &[Value]) -> Result<Lanes> {
        if let (Ok(from), Ok(to), false) = (from.integer_bits(), to.integer_bits(), how.saturates) {
            Ok(self.resize(x, from, to, signed[0]))
        } else if let (Ok(from), Ok(to)) = (from.number(signed[0]), to.number(signed[1])) {
            Ok(smallvec![self.emit.convert(x[0], from, to, how)])
        } else {
            self.convert_exactly(from, to, signed, how, x)
        }
    }

    /// Truncates or extends an integer of any width.
    pub(super) fn resize(&mut self, x: &[Value], from: u32, to: u32, signed: bool) -> Lanes {
        if from <= 64 && (2..=64).contains(&to) {
            return smallvec![self.emit.code.resize(Type::int(to as u16), x[0], signed)];
        }
        let limbs = self.extended(x, from, signed, to.div_ceil(64) as usize);
        self.narrowed(&limbs, to)
    }

    fn convert_pointers(&mut self, operation: &Operation) -> Result<Lanes> {
        self.each_lane(operation.args, |this, of, x, _| {
            let bits = this.bits_of(x);
            let resized = this.resize(&bits, element_bits(&of.ty)?, element_bits(&operation.ty)?, false);
            this.with_type(operation.ty.element(), &resized)
        })
    }

    /// Leaves as integers.
    pub(super) fn bits_of(&mut self, leaves: &[Value]) -> Lanes {
        leaves.iter().map(|&leaf| self.emit.bits(leaf)).collect()
    }

    /// The reverse of [`Self::bits_of`].
    pub(super) fn with_type(&mut self, ty: &Ty, bits: &[Value]) -> Result<Lanes> {
        let leaves = ty.leaf_types()?.into_iter().zip(bits);
        Ok(leaves.map(|(ty, &leaf)| self.emit.code.cast(Cast::Bitcast, ty, leaf)).collect())
    }

    fn bitcast(&mut self, x: &Translated, to: &Ty) -> Result<Lanes> {
        let (from_bits, to_bits) = (element_bits(&x.ty)?, element_bits(to)?);
        if matches!(x.ty.kind, Kind::Pointer(..)) && to.lanes() == 1 && to_bits != from_bits {
            // Not valid, but DPC++ writes it for the arguments of tasks, which look past it.
            return self.undefined(to);
        }
        let total = from_bits * x.ty.lanes() as u32;
        ensure!(total == to_bits * to.lanes() as u32 && total <= INTEGER_BITS, "the types differ in size");
        let fills_leaves = |bits: u32| bits.is_multiple_of(64) || Type::int(bits as u16).lane_bytes() * 8 == bits;
        if from_bits == to_bits {
            let bits = self.bits_of(&x.lanes);
            self.with_type(to, &bits)
        } else if fills_leaves(from_bits) && fills_leaves(to_bits) {
            let leaves = to.leaf_types()?;
            Ok(self.emit.reinterpret(&x.lanes, leaves[0], leaves.len()))
        } else {
            self.repack(x, to, total)
        }
    }

    /// Lanes of odd widths, such as truth values, lie bit against bit in one integer of `total` bits.
    fn repack(&mut self, x: &Translated, to: &Ty, total: u32) -> Result<Lanes> {
        let (from_bits, to_bits) = (element_bits(&x.ty)?, element_bits(to)?);
        let shift = |this: &mut Self, op, x: &[Value], count: u32| {
            let count = this.emit.code.constant(Type::I32, count.into());
            this.integer(op, total, x, &[count], Flags::empty())
        };
        let mut whole = self.filled(total, false);
        for (element, index) in x.elements().zip(0..) {
            let bits = self.bits_of(element);
            let wide = self.resize(&bits, from_bits, total, false);
            let placed = shift(self, BinaryOp::Shl, &wide, index * from_bits)?;
            whole = self.integer(BinaryOp::Or, total, &whole, &placed, Flags::empty())?;
        }
        let mut bits = Lanes::new();
        for index in 0..to.lanes() as u32 {
            let lowered = shift(self, BinaryOp::LShr, &whole, index * to_bits)?;
            bits.extend(self.resize(&lowered, total, to_bits, false));
        }
        self.with_type(to, &bits)
    }
}
