//! Masks.
//!
//! A mask has a *width*: it is split into parts as a vector with lanes of that many bytes would be. With AVX2, a part is
//! such a vector, of 0 and -1. With AVX-512 it is a `k` register. Either holds anything beyond the mask's lanes.
//! A mask changes width only where it meets lanes of another size, and is complemented only where that is not free.

use regalloc2::VReg;
use smallvec::smallvec;
use tandem_ir::{BinaryOp, Cast, Node, Op, Type, Value};

use super::{Selector, size_index};
use crate::x64::machine::{Arg, GENERAL, MASK, Parts};
use crate::x64::opcode::scalar::{self, Cc};
use crate::x64::opcode::{self, vector};

#[derive(Clone)]
pub(super) struct Mask {
    pub parts: Parts,
    /// The parts hold the opposite.
    pub inverted: bool,
}

impl Mask {
    fn plain(parts: Parts) -> Self {
        Self { parts, inverted: false }
    }

    fn not(self) -> Self {
        Self { inverted: !self.inverted, ..self }
    }
}

/// The vector whose layout a mask of this width follows.
pub(super) fn lanes_of(ty: Type, width: u32) -> Type {
    ty.with_lane_type(Type::int(width as u16 * 8))
}

fn low_bits(count: u32) -> u64 {
    u64::MAX >> (64 - count)
}

impl Selector<'_> {
    pub(super) fn mask(&mut self, value: Value, width: u32) -> Mask {
        let ty = self.func.ty(value);
        let Some(own) = self.facts.mask_width(value) else {
            let lanes = self.func.as_const_lanes(value).unwrap_or_else(|| vec![0; ty.lanes.into()]);
            return Mask::plain(self.constant_mask(lanes_of(ty, width), &lanes));
        };
        let mask = Mask { parts: self.values[value].parts.clone(), inverted: self.values[value].inverted };
        if own == width {
            return mask;
        }
        let key = (self.program.blocks.len(), value, width);
        if let Some(known) = self.converted_masks.get(&key) {
            return known.clone();
        }
        let mask = Mask { parts: self.resize_mask(lanes_of(ty, own), lanes_of(ty, width), &mask.parts), ..mask };
        self.converted_masks.insert(key, mask.clone());
        mask
    }

    /// The parts of a mask, not inverted.
    pub(super) fn plain_mask(&mut self, value: Value, width: u32) -> Parts {
        let mask = self.mask(value, width);
        if !mask.inverted {
            return mask.parts;
        }
        let part = self.part_type(lanes_of(self.func.ty(value), width));
        let ones = self.fixed_mask(part, u64::MAX);
        mask.parts.into_iter().map(|x| self.combine(scalar::KXOR, &vector::XOR, part, x, ones)).collect()
    }

    /// The parts of a mask for a memory access, which must be off beyond its lanes.
    pub(super) fn exact_mask(&mut self, value: Value, width: u32) -> Parts {
        let (mut parts, ty) = (self.plain_mask(value, width), lanes_of(self.func.ty(value), width));
        if ty.bytes() < 16 {
            let whole = ty.with_lanes((16 / width) as u16);
            let lanes = self.fixed_mask(whole, low_bits(ty.lanes.into()));
            parts[0] = self.combine(scalar::KAND, &vector::AND, whole, parts[0], lanes);
        }
        parts
    }

    /// One part with the lanes of these bits on.
    pub(super) fn fixed_mask(&mut self, part: Type, bits: u64) -> VReg {
        if self.target.avx512 {
            return self.pooled_word(MASK, bits);
        }
        let lanes: Vec<_> = (0..part.lanes).map(|lane| (bits >> lane & 1).wrapping_neg()).collect();
        self.constant_parts(part, &lanes)[0]
    }

    fn constant_mask(&mut self, ty: Type, lanes: &[u64]) -> Parts {
        let part = self.part_type(ty);
        let bits = |lanes: &[u64]| lanes.iter().rev().fold(0, |bits, lane| bits << 1 | lane);
        lanes.chunks(part.lanes.into()).map(|lanes| self.fixed_mask(part, bits(lanes))).collect()
    }

    fn resize_mask(&mut self, from: Type, to: Type, parts: &[VReg]) -> Parts {
        if !self.target.avx512 {
            return match from.bits() < to.bits() {
                true => self.convert(Cast::SExt, from, to, parts),
                false => self.pack(from, to, parts, true),
            };
        }
        let (mut lanes, wanted) = (u32::from(self.part_type(from).lanes), u32::from(self.part_type(to).lanes));
        let mut parts = Parts::from_slice(parts);
        while lanes < wanted {
            lanes *= 2;
            let join = |pair: &[VReg]| {
                self.compute(MASK, scalar::KUNPCK, lanes / 8, &[Arg::Use(pair[1], 8), Arg::Use(pair[0], 8)])
            };
            parts = parts.chunks(2).map(join).collect();
        }
        let pieces = parts.iter().flat_map(|&part| (0..lanes).step_by(wanted as usize).map(move |lane| (part, lane)));
        let piece = |(part, lane)| match lane {
            0 => part,
            _ => self.compute(MASK, scalar::KSHIFTR, 8, &[Arg::Use(part, 8), Arg::byte(lane)]),
        };
        pieces.map(piece).collect()
    }

    /// A mask as lanes of 0 and -1.
    pub(super) fn mask_to_lanes(&mut self, value: Value, ty: Type) -> Parts {
        let (parts, bytes) = (self.plain_mask(value, ty.lane_bytes()), self.part_type(ty).bytes());
        if !self.target.avx512 {
            return parts;
        }
        parts.into_iter().map(|k| self.produce(vector::K_TO_LANES[size_index(ty)], bytes, &[Arg::Use(k, 8)])).collect()
    }

    fn lanes_to_mask(&mut self, ty: Type, parts: Parts) -> Mask {
        Mask::plain(parts.into_iter().map(|x| self.signs_as_mask(self.part_type(ty), x)).collect())
    }

    /// With AVX2 only the signs of the result count, which does for a blend.
    pub(super) fn signs_as_mask(&mut self, part: Type, x: VReg) -> VReg {
        let (op, bytes) = (vector::K_FROM_LANES[size_index(part)], part.bytes());
        if self.target.avx512 { self.produce_mask(op, bytes, &[Arg::Use(x, bytes as u8)]) } else { x }
    }

    pub(super) fn produce_mask(&mut self, op: opcode::Op, bytes: u32, rest: &[Arg]) -> VReg {
        let result = self.fresh(MASK);
        self.vector(op, bytes, &[Arg::Def(result, 8)]).args.extend_from_slice(rest);
        result
    }

    /// A truth value as 0 or -1 in a general register.
    fn spread_truth(&mut self, value: Value) -> VReg {
        self.scalar_cast(Cast::SExt, Type::I64, value)
    }

    /// A scalar condition, or a mask, as a mask for lanes of this type.
    pub(super) fn condition_mask(&mut self, condition: Value, ty: Type) -> Mask {
        let node = &self.func[condition];
        if node.ty.is_vector() {
            return self.mask(condition, ty.lane_bytes());
        }
        if let (Op::Compare(test), &[a, b]) = (node.op, &node.args[..])
            && self.func.ty(a) == ty
            && self.is_local(condition)
        {
            return self.compare(test, a, b);
        }
        let (truth, part) = (self.spread_truth(condition), self.part_type(ty));
        let mask = match (self.target.avx512, ty.is_vector()) {
            (true, _) => self.compute(MASK, scalar::KMOV_FROM_GENERAL, 8, &[Arg::Use(truth, 8)]),
            (false, true) => self.splat(part.as_int(), truth),
            (false, false) => self.move_to_vector(part, truth),
        };
        Mask::plain(smallvec![mask; self.part_count(ty)])
    }

    pub(super) fn mask_instruction(&mut self, node: &Node, width: u32) -> Option<Mask> {
        let ty = lanes_of(node.ty, width);
        let part = self.part_type(ty);
        Some(match (node.op, &node.args[..]) {
            (Op::Compare(condition), &[a, b]) if !self.func.ty(a).is_bool() => {
                let (mask, own) = (self.compare(condition, a, b), self.func.ty(a).as_int());
                if own == ty { mask } else { Mask { parts: self.resize_mask(own, ty, &mask.parts), ..mask } }
            }
            (Op::Binary(op), &[a, b]) => {
                let (a, b) = self.constant_last(a, b);
                let a = self.mask(a, width);
                if op == BinaryOp::Xor && self.func.as_const(b) == Some(1) {
                    return Some(a.not());
                }
                let b = self.mask(b, width);
                match op {
                    BinaryOp::And => self.both(part, a, b),
                    BinaryOp::Or => self.both(part, a.not(), b.not()).not(),
                    BinaryOp::Xor => self.differing(part, a, b),
                    _ => return None,
                }
            }
            (Op::Select, &[condition, a, b]) => {
                let (condition, a, b) = (self.condition_mask(condition, ty), self.mask(a, width), self.mask(b, width));
                let (a, b) = (self.both(part, condition.clone(), a), self.both(part, condition.not(), b));
                self.differing(part, a, b)
            }
            (Op::Splat, &[x]) => self.condition_mask(x, ty),
            (Op::Build, lanes) => {
                let lanes: Vec<_> = lanes.iter().map(|&lane| self.spread_truth(lane)).collect();
                let parts = self.build(ty, &lanes);
                self.lanes_to_mask(ty, parts)
            }
            (Op::Shuffle, &[pattern, ref masks @ ..]) => {
                let from = lanes_of(self.func.ty(masks[0]), width);
                let sources: Vec<_> = masks.iter().flat_map(|&mask| self.mask_to_lanes(mask, from)).collect();
                let parts = self.shuffle(ty, from, &sources, &self.func.as_const_lanes(pattern)?)?;
                self.lanes_to_mask(ty, parts)
            }
            _ => return None,
        })
    }

    /// Logic on parts of masks, by whichever instruction suits the target.
    fn combine(&mut self, on_k: opcode::Op, on_vectors: &vector::Ints, part: Type, a: VReg, b: VReg) -> VReg {
        if self.target.avx512 { self.mask_op(on_k, a, b) } else { self.binary(on_vectors[0], part.bytes(), a, b) }
    }

    fn both(&mut self, part: Type, a: Mask, b: Mask) -> Mask {
        let (a, b) = if b.inverted { (b, a) } else { (a, b) };
        let (on_k, on_vectors) = match (a.inverted, b.inverted) {
            (false, _) => (scalar::KAND, &vector::AND),
            (true, false) => (scalar::KANDN, &vector::ANDN),
            (true, true) => (scalar::KOR, &vector::OR),
        };
        let parts = a.parts.into_iter().zip(b.parts).map(|(a, b)| self.combine(on_k, on_vectors, part, a, b));
        Mask { parts: parts.collect(), inverted: b.inverted }
    }

    fn differing(&mut self, part: Type, a: Mask, b: Mask) -> Mask {
        let parts = a.parts.into_iter().zip(b.parts).map(|(a, b)| self.combine(scalar::KXOR, &vector::XOR, part, a, b));
        Mask { parts: parts.collect(), inverted: a.inverted != b.inverted }
    }

    /// The bits of one part in a general register, and how many there are.
    fn part_bits(&mut self, part: Type, x: VReg) -> (VReg, u32) {
        let (result, lanes) = (self.fresh(GENERAL), u32::from(part.lanes));
        let (count, is_exact) = if self.target.avx512 {
            let args = [Arg::Def(result, if lanes == 64 { 8 } else { 4 }), Arg::Use(x, 8)];
            self.general(scalar::KMOV_TO_GENERAL, lanes.div_ceil(8), &args);
            (lanes, lanes >= 8)
        } else {
            let args = [Arg::Def(result, 4), Arg::Use(x, part.bytes() as u8)];
            self.vector(vector::MOVMSK[size_index(part)], part.bytes(), &args);
            (if part.bits() == 16 { 2 * lanes } else { lanes }, part.bytes() >= 16)
        };
        (if is_exact { result } else { self.alu_immediate(scalar::AND, 4, result, low_bits(count) as i32) }, count)
    }

    /// Puts into the flags whether all lanes are on, or whether any is.
    pub(super) fn test_mask(&mut self, value: Value, all: bool) -> Cc {
        let width = self.facts.mask_width(value).unwrap_or(4);
        let (mask, part) = (self.mask(value, width), self.part_type(lanes_of(self.func.ty(value), width)));
        // All lanes are on if no lane of the opposite is.
        let all = all != mask.inverted;
        let (on_k, on_vectors) = if all { (scalar::KAND, &vector::AND) } else { (scalar::KOR, &vector::OR) };
        let merged = mask.parts[1..].iter().fold(mask.parts[0], |a, &b| self.combine(on_k, on_vectors, part, a, b));
        let cc = if self.target.avx512 && part.lanes >= 8 {
            self.set_flags(scalar::KORTEST, u32::from(part.lanes) / 8, &[Arg::Use(merged, 8); 2]);
            if all { Cc::BELOW } else { Cc::NOT_EQUAL }
        } else {
            let (bits, count) = self.part_bits(part, merged);
            self.set_flags_immediate(scalar::CMP, 4, bits, if all { low_bits(count) as i32 } else { 0 });
            if all { Cc::EQUAL } else { Cc::NOT_EQUAL }
        };
        if mask.inverted { cc.inverse() } else { cc }
    }

    pub(super) fn mask_bits(&mut self, value: Value) -> VReg {
        let ty = self.func.ty(value);
        // `vpmovmskb` would give two bits for each lane of two bytes.
        let width = self.facts.mask_width(value).filter(|&width| width != 2 && !self.target.avx512).unwrap_or(1);
        let (parts, part) = (self.plain_mask(value, width), self.part_type(lanes_of(ty, width)));
        let first = self.part_bits(part, parts[0]).0;
        parts.iter().enumerate().skip(1).fold(first, |low, (index, &x)| {
            let (bits, count) = self.part_bits(part, x);
            let bits = self.modify(scalar::SHL, 8, bits, &[Arg::byte(count * index as u32)]);
            self.alu(scalar::OR, 8, low, bits)
        })
    }

    pub(super) fn mask_lane(&mut self, value: Value, lane: u32) -> VReg {
        let key = (scalar::KMOV_TO_GENERAL, 0, [VReg::invalid(); 2], value.as_u32());
        let bits = self.once(key, |this| this.mask_bits(value));
        let shifted = self.compute(GENERAL, scalar::RORX, 8, &[Arg::Source(bits, 8), Arg::byte(lane)]);
        self.alu_immediate(scalar::AND, 4, shifted, 1)
    }
}
