//! Casts of vectors.

use regalloc2::VReg;
use tandem_ir::{BinaryOp, Cast, Op, Type, Value};

use super::facts::{is_non_negative, signed_bits, unsigned_bits};
use super::integer::viewed;
use super::scalar_convert::conversion;
use super::shuffle::Pick;
use super::{Selector, sign_bit, size_index};
use crate::x64::machine::{Arg, Parts, VECTOR};
use crate::x64::opcode::{self, vector};

impl Selector<'_> {
    pub(super) fn vector_cast(&mut self, cast: Cast, to: Type, value: Value) -> Parts {
        let from = self.func.ty(value);
        if from.is_bool() {
            return self.extend_mask(cast == Cast::SExt, to, value);
        }
        let extension = |cast| self.operands(value, Op::Cast(cast)).filter(|&[x]| !self.func.ty(x).is_bool());
        let (cast, value) = match (cast, extension(Cast::SExt), extension(Cast::ZExt)) {
            (Cast::Trunc, ..) => return self.truncate_value(to, value),
            (Cast::SToF, Some([x]), _) if from.bits() == 64 => (cast, x),
            (Cast::SToF | Cast::UToF, _, Some([x])) if from.bits() == 64 => (Cast::UToF, x),
            _ => (cast, value),
        };
        let cast = if cast == Cast::UToF && is_non_negative(self.func, value) { Cast::SToF } else { cast };
        let parts = self.parts(value);
        self.convert(cast, self.func.ty(value), to, &parts)
    }

    fn extend_mask(&mut self, signed: bool, to: Type, mask: Value) -> Parts {
        if signed {
            return self.mask_to_lanes(mask, to);
        }
        let (mask, part) = (self.plain_mask(mask, to.lane_bytes()), self.part_type(to));
        let one = self.lanes_constant(part, 1);
        mask.into_iter().map(|mask| self.keep_lanes(part, mask, one)).collect()
    }

    /// Packs saturate, which does the work of a clamp and is harmless if the value fits.
    fn truncate_value(&mut self, to: Type, value: Value) -> Parts {
        let from = self.func.ty(value);
        let signed_range = (to.signed(sign_bit(to)), sign_bit(to) as i64 - 1);
        let (value, signed) = match self.clamped(value) {
            _ if from.bits() == 64 => (value, None),
            Some((x, range)) if range == signed_range => (x, Some(true)),
            Some((x, range)) if range == (0, to.mask() as i64) => (x, Some(false)),
            _ if unsigned_bits(self.func, value) <= to.bits() => (value, Some(false)),
            _ => (value, (signed_bits(self.func, value) <= to.bits()).then_some(true)),
        };
        let parts = self.parts(value);
        match signed {
            Some(signed) => self.pack(from, to, &parts, signed),
            None => self.truncate(from, to, &parts),
        }
    }

    /// The value inside a signed clamp, and the bounds.
    fn clamped(&self, value: Value) -> Option<(Value, (i64, i64))> {
        let nested = |outer, inner| {
            let (x, outer) = self.with_constant(value, outer)?;
            let (x, inner) = self.with_constant(x, inner)?;
            Some((x, [outer, inner].map(|bits| self.func.ty(value).signed(bits))))
        };
        let min_of_max = nested(BinaryOp::SMin, BinaryOp::SMax).map(|(x, [high, low])| (x, (low, high)));
        min_of_max.or_else(|| nested(BinaryOp::SMax, BinaryOp::SMin).map(|(x, [low, high])| (x, (low, high))))
    }

    pub(super) fn convert(&mut self, cast: Cast, from: Type, to: Type, parts: &[VReg]) -> Parts {
        let ints = from.with_lane_type(Type::I32);
        let op = match cast {
            Cast::Bitcast => return parts.into(),
            Cast::Trunc => return self.truncate(from, to, parts),
            Cast::SToF | Cast::UToF if from.bits() < 32 => {
                let wide = self.convert(if cast == Cast::SToF { Cast::SExt } else { Cast::ZExt }, from, ints, parts);
                return self.convert(Cast::SToF, ints, to, &wide);
            }
            Cast::FToS | Cast::FToU if to.bits() < 32 => {
                let wide = self.convert(Cast::FToS, from, ints, parts);
                return self.pack(ints, to, &wide, cast == Cast::FToS);
            }
            Cast::ToHalf => return self.resize(vector::TO_HALF, from, to, parts, false),
            Cast::FromHalf => vector::FROM_HALF,
            Cast::ZExt => vector::ZERO_EXTEND[size_index(from)][size_index(to)],
            Cast::SExt => vector::SIGN_EXTEND[size_index(from)][size_index(to)],
            Cast::FConvert => conversion(&vector::FLOAT_TO_FLOAT, from, to),
            Cast::SToF => conversion(&vector::SIGNED_TO_FLOAT, from, to),
            Cast::UToF => conversion(&vector::UNSIGNED_TO_FLOAT, from, to),
            Cast::FToS => conversion(&vector::FLOAT_TO_SIGNED, from, to),
            Cast::FToU => conversion(&vector::FLOAT_TO_UNSIGNED, from, to),
        };
        if self.has(op) {
            return self.resize(op, from, to, parts, true);
        }
        match (cast, from.bits(), to.bits()) {
            (Cast::UToF, 32, _) => self.unsigned_lanes_to_float(from, to, parts),
            (Cast::FToU, _, 32) => self.float_lanes_to_unsigned(from, to, parts),
            (Cast::SToF | Cast::UToF, 64, 64) => {
                let part = self.part_type(from);
                parts.iter().map(|&x| self.long_to_double(cast == Cast::SToF, part, x)).collect()
            }
            _ => self.lane_by_lane(from, to, [parts], |this, [x]| {
                this.convert_scalar(cast, from.lane_type(), to.lane_type(), x)
            }),
        }
    }

    /// Applies an instruction whose source and result may differ in lane size, to as many lanes at a time as fit.
    fn resize(&mut self, op: opcode::Op, from: Type, to: Type, parts: &[VReg], reads_memory: bool) -> Parts {
        let wider = if from.bits() > to.bits() { from } else { to };
        let (lanes, length) = (u32::from(self.part_type(wider).lanes), self.part_type(wider).bytes().max(16));
        let [read, written] = [from, to].map(|ty| (length / wider.lane_bytes() * ty.lane_bytes()) as u8);
        let pieces = self.pieces(from, parts, lanes * from.lane_bytes());
        let results = pieces.into_iter().map(|x| {
            let (result, input) =
                (self.fresh(VECTOR), if reads_memory { Arg::Source(x, read) } else { Arg::Use(x, read) });
            let to_nearest = (op.plain == vector::TO_HALF.plain).then(|| Arg::byte(0));
            self.vector(op, length, &[Arg::Def(result, written), input]).args.extend(to_nearest);
            result
        });
        let results = results.collect();
        self.join(results, lanes * to.lane_bytes())
    }

    fn truncate(&mut self, from: Type, to: Type, parts: &[VReg]) -> Parts {
        if self.target.avx512 && parts.len() == 1 {
            return self.resize(vector::TRUNCATE[size_index(from)][size_index(to)], from, to, parts, false);
        }
        if from.bits() == 64 {
            let ints = from.with_lane_type(Type::I32);
            let halves = self.pack(from, ints, parts, true);
            return if to == ints { halves } else { self.truncate(ints, to, &halves) };
        }
        let (part, low) = (self.part_type(from), self.lanes_constant(self.part_type(from), to.mask()));
        let parts: Parts = parts.iter().map(|&x| self.integer(BinaryOp::And, part, x, low)).collect();
        self.pack(from, to, &parts, false)
    }

    /// Narrows signed lanes to the signed or unsigned range of `to`. Lanes of 64 bits just lose their upper half.
    pub(super) fn pack(&mut self, from: Type, to: Type, parts: &[VReg], signed: bool) -> Parts {
        if from.bits() == 64 && to.bits() < 32 {
            let ints = from.with_lane_type(Type::I32);
            let halves = self.pack(from, ints, parts, signed);
            return self.pack(ints, to, &halves, signed);
        }
        // Each result takes `ratio` registers, so few parts are cut smaller.
        let ratio = from.bits() / to.bits();
        let bytes = (from.bytes() / ratio).clamp(16, self.target.vector_bytes());
        let pieces = self.pieces(from, parts, bytes.min(from.bytes()));
        pieces.chunks(ratio as usize).map(|group| self.pack_group(from, to, bytes, group, signed)).collect()
    }

    fn pack_group(&mut self, from: Type, to: Type, bytes: u32, group: &[VReg], signed: bool) -> VReg {
        let mut group = Parts::from_slice(group);
        for size in (size_index(to) + 1..=size_index(from)).rev() {
            let op = if signed || size > size_index(to) + 1 { vector::PACK_SIGNED } else { vector::PACK_UNSIGNED };
            let pack = |pair: &[VReg]| match (size, pair[0], pair[pair.len() - 1]) {
                (3, a, b) => self.binary_immediate(vector::SHUFPS, bytes, a, b, 0b10_00_10_00),
                (_, a, b) => self.binary(op[size], bytes, a, b),
            };
            group = group.chunks(2).map(pack).collect();
        }
        // Packs work within 16 bytes, which leaves a run from each register in each.
        let (run, chunks) = (16 * to.bits() / from.bits(), bytes / 16);
        let pick = |byte: u32| Pick::new(group[0], byte / run % chunks * 16 + byte / run / chunks * run + byte % run);
        self.pick(&(0..bytes).map(pick).collect::<Vec<_>>())
    }

    fn map_registers(&mut self, ty: Type, parts: &[VReg], each: impl Fn(&mut Self, Type, VReg) -> VReg) -> Parts {
        let part = self.part_type(ty);
        parts.iter().map(|&x| each(self, part, x)).collect()
    }

    fn unsigned_lanes_to_float(&mut self, from: Type, to: Type, parts: &[VReg]) -> Parts {
        if to.bits() == 64 {
            let biased =
                self.map_registers(from, parts, |this, part, x| this.integer_with(BinaryOp::Xor, part, x, 1 << 31));
            let floats = self.convert(Cast::SToF, from, to, &biased);
            return self.map_registers(to, &floats, |this, part, x| {
                let bias = this.float_constant(part, 2f64.powi(31));
                this.float(&vector::FADD, part, x, bias)
            });
        }
        // Both halves convert exactly, and their sum rounds once.
        self.map_registers(to, parts, |this, float, x| {
            let part = float.as_int();
            let halves = [this.shift(BinaryOp::LShr, part, x, 16), this.integer_with(BinaryOp::And, part, x, 0xffff)];
            let [high, low] = halves.map(|half| this.convert(Cast::SToF, part, float, &[half])[0]);
            let scale = this.float_constant(float, 65536.0);
            this.fma([false; 2], float, [high, scale, low])
        })
    }

    /// A signed conversion that overflows gives just the top bit, to which `x - 2^31` supplies the rest.
    fn float_lanes_to_unsigned(&mut self, from: Type, to: Type, parts: &[VReg]) -> Parts {
        let reduced = self.map_registers(from, parts, |this, part, x| {
            let top = this.float_constant(part, 2f64.powi(31));
            this.float(&vector::FSUB, part, x, top)
        });
        let (small, rest) = (self.convert(Cast::FToS, from, to, parts), self.convert(Cast::FToS, from, to, &reduced));
        let part = self.part_type(to);
        let merge = |(small, rest)| {
            let overflowed = self.shift(BinaryOp::AShr, part, small, 31);
            let rest = self.integer(BinaryOp::And, part, rest, overflowed);
            self.integer(BinaryOp::Or, part, small, rest)
        };
        small.into_iter().zip(rest).map(merge).collect()
    }

    /// Puts each half into the mantissa of a power of two, and takes the powers away again.
    fn long_to_double(&mut self, signed: bool, part: Type, x: VReg) -> VReg {
        let float = part.with_lane_type(Type::F64);
        let (low_power, high_power) = (2f64.powi(52), 2f64.powi(84) + if signed { 2f64.powi(63) } else { 0.0 });
        let exponent = self.float_constant(float, low_power);
        let low = self.blend_fixed(viewed(part, 32), 0xaaaa, exponent, x);
        let high = self.shift(BinaryOp::LShr, part, x, 32);
        let high = self.integer_with(BinaryOp::Xor, part, high, high_power.to_bits());
        let powers = self.float_constant(float, high_power + low_power);
        let high = self.float(&vector::FSUB, float, high, powers);
        self.float(&vector::FADD, float, high, low)
    }
}
