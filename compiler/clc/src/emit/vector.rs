//! Operations that move data between the lanes of vectors.

use tandem_ir::{BinaryOp, Cast, Condition, Flags, Type, Value};

use super::{Emitter, Lanes, Operand, Shape};

impl Emitter<'_> {
    pub(super) fn across_lanes(&mut self, name: &str, shape: Shape, args: &[Operand]) -> Option<Lanes> {
        let result = match (name, args) {
            ("any" | "all", [x]) => {
                let op = if name == "any" { BinaryOp::Or } else { BinaryOp::And };
                let merged = x.lanes.iter().copied().reduce(|a, b| self.code.binary(op, a, b))?;
                let holds = self.is_negative(merged);
                self.truth(holds, shape.number.into())
            }
            ("dot", [a, b]) => {
                let unfused = self.float_flags - Flags::CONTRACT;
                let first = self.code.binary_flagged(BinaryOp::FMul, a.lanes[0], b.lanes[0], unfused);
                a.lanes.iter().zip(&b.lanes).skip(1).fold(first, |sum, (&a, &b)| self.multiply_add(a, b, sum))
            }
            _ => return None,
        };
        Some([result].into_iter().collect())
    }

    /// The lane that the low bits of `index` choose.
    pub fn pick(&mut self, lanes: &[Value], index: Value) -> Value {
        let mut rest = Lanes::from_slice(lanes);
        let mut bit = 1;
        while rest.len() > 1 {
            let masked = self.code.binary_const(BinaryOp::And, index, bit);
            let is_odd = self.code.compare_const(Condition::Ne, masked, 0);
            rest = rest.chunks(2).map(|pair| self.code.select(is_odd, pair[pair.len() - 1], pair[0])).collect();
            bit *= 2;
        }
        rest[0]
    }

    /// The lanes with the one at `index` replaced.
    pub fn replace_lane(&mut self, lanes: &[Value], index: Value, new: Value) -> Lanes {
        let replace = |(&old, lane)| {
            let is_chosen = self.code.compare_const(Condition::Eq, index, lane);
            self.code.select(is_chosen, new, old)
        };
        lanes.iter().zip(0..).map(replace).collect()
    }

    /// The same bytes as `count` lanes of another type, little-endian. Bytes that the source lacks are zero.
    pub fn reinterpret(&mut self, lanes: &[Value], to: Type, count: usize) -> Lanes {
        let from = self.code.ty(lanes[0]);
        if from == to && lanes.len() >= count {
            return Lanes::from_slice(&lanes[..count]);
        }
        let [from_bits, to_bits] = [from, to].map(|ty| 8 * ty.lane_bytes() as usize);
        let lane = |index: usize| {
            let start = index * to_bits;
            let parts = lanes.iter().skip(start / from_bits).take(to_bits.div_ceil(from_bits));
            let mut joined = None;
            for (place, &part) in parts.enumerate() {
                let bits = self.bits(part);
                let bits = self.shift(BinaryOp::LShr, bits, start % from_bits);
                let bits = self.code.resize(to.as_int(), bits, false);
                let bits = self.shift(BinaryOp::Shl, bits, place * from_bits);
                joined = Some(joined.map_or(bits, |lower| self.code.binary(BinaryOp::Or, lower, bits)));
            }
            let joined = joined.unwrap_or_else(|| self.code.constant(to.as_int(), 0));
            self.code.cast(Cast::Bitcast, to, joined)
        };
        (0..count).map(lane).collect()
    }

    fn shift(&mut self, op: BinaryOp, value: Value, count: usize) -> Value {
        if count == 0 { value } else { self.code.binary_const(op, value, count as u64) }
    }
}
