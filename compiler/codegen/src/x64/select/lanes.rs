//! Takes vectors apart and puts them together.

use regalloc2::VReg;
use tandem_ir::Type;

use super::build::source;
use super::{Selector, size_index};
use crate::x64::machine::{Arg, GENERAL, Parts};
use crate::x64::opcode::vector;

impl Selector<'_> {
    /// Moves a general register into the first lane.
    pub(super) fn move_to_vector(&mut self, ty: Type, x: VReg) -> VReg {
        self.unary(vector::FROM_GENERAL[size_index(ty)], 16, x)
    }

    pub(super) fn splat(&mut self, part: Type, x: VReg) -> VReg {
        let (size, bytes) = (size_index(part), part.bytes());
        if let Some(address) = self.origin(x, 0, part.lane_bytes()) {
            let result = self.produce(vector::BROADCAST[size], bytes, &[Arg::Memory(part.lane_bytes() as u8)]);
            self.last().address = address;
            return result;
        }
        if x.class() == GENERAL && self.target.avx512 {
            return self.produce(
                vector::BROADCAST_GENERAL[size],
                bytes,
                &[Arg::Use(x, part.lane_bytes().max(4) as u8)],
            );
        }
        let x = if x.class() == GENERAL { self.move_to_vector(part, x) } else { x };
        self.unary(vector::BROADCAST[size], bytes, x)
    }

    /// A register whose first `bytes` are those of `x` from `offset`, which is a multiple of them.
    pub(super) fn slice(&mut self, x: VReg, offset: u32, bytes: u32) -> VReg {
        if let Some(address) = self.origin(x, offset, bytes).filter(|_| bytes >= 4) {
            if offset == 0 && self.origin(x, 0, bytes + 1).is_none() {
                return x;
            }
            return self.once((vector::MOVE, bytes, [x; 2], offset), |this| this.load_part(bytes, address));
        }
        if offset == 0 {
            return x;
        }
        let (op, x, length, control) = match offset {
            _ if !offset.is_multiple_of(16) => (vector::PSRLDQ, self.slice(x, offset / 16 * 16, 16), 16, offset % 16),
            16 => (vector::EXTRACT_HALF, x, 32, 1),
            32 => (vector::EXTRACT_HALF, x, 64, 1),
            _ => (vector::EXTRACT_QUARTER, x, 64, offset / 16),
        };
        self.once((op, length, [x; 2], control), |this| {
            let result = this.fresh(x.class());
            let size = if offset == 32 { 32 } else { 16 };
            this.vector(op, length, &[Arg::Def(result, size), Arg::Use(x, length as u8), Arg::byte(control)]);
            result
        })
    }

    /// Lays the first `bytes` of two registers end to end.
    pub(super) fn concatenate(&mut self, low: VReg, high: VReg, bytes: u32) -> VReg {
        if bytes < 16 {
            return self.unpack(false, bytes, 16, low, high);
        }
        self.once((vector::INSERT_HALF, bytes, [low, high], 1), |this| {
            let args = [Arg::Use(low, 2 * bytes as u8), Arg::Source(high, bytes as u8), Arg::byte(1)];
            this.produce(vector::INSERT_HALF, 2 * bytes, &args)
        })
    }

    /// Cuts the parts of a vector into pieces of `bytes`.
    pub(super) fn pieces(&mut self, ty: Type, parts: &[VReg], bytes: u32) -> Parts {
        let offsets = (0..self.part_type(ty).bytes()).step_by(bytes as usize);
        let places = parts.iter().flat_map(|&part| offsets.clone().map(move |offset| (part, offset)));
        places.map(|(part, offset)| self.slice(part, offset, bytes)).collect()
    }

    /// Joins pieces of `bytes` into the parts of a vector.
    pub(super) fn join(&mut self, mut pieces: Parts, mut bytes: u32) -> Parts {
        while pieces.len() > 1 && bytes < self.target.vector_bytes() {
            pieces = pieces.chunks(2).map(|pair| self.concatenate(pair[0], pair[1], bytes)).collect();
            bytes *= 2;
        }
        pieces
    }

    pub(super) fn extract(&mut self, lane: Type, parts: &[VReg], index: u32) -> VReg {
        let (size, register) = (lane.lane_bytes(), self.target.vector_bytes());
        let (part, offset) = (parts[(index * size / register) as usize], index * size % register);
        if let Some(address) = self.origin(part, offset, size) {
            return self.load_scalar(lane, address);
        }
        if lane.is_float() {
            return self.slice(part, offset, size);
        }
        let (chunk, result) = (self.slice(part, offset / 16 * 16, 16), self.fresh(GENERAL));
        let args = [Arg::Def(result, size.max(4) as u8), Arg::Use(chunk, 16), Arg::byte(offset % 16 / size)];
        match offset % 16 {
            0 if size >= 4 => self.vector(vector::TO_GENERAL[size_index(lane)], 16, &args[..2]),
            _ => self.vector(vector::EXTRACT[size_index(lane)], 16, &args),
        };
        result
    }

    pub(super) fn build(&mut self, ty: Type, lanes: &[VReg]) -> Parts {
        self.build_with(ty, |_, index| lanes[index as usize])
    }

    /// Builds a vector of the scalars that `lane` gives for each index.
    pub(super) fn build_with(&mut self, ty: Type, mut lane: impl FnMut(&mut Self, u32) -> VReg) -> Parts {
        let bytes = ty.bytes().min(16);
        let per_chunk = bytes / ty.lane_bytes();
        let mut chunk = |this: &mut Self, start: u32| {
            let first = lane(this, start);
            let first = if first.class() == GENERAL { this.move_to_vector(ty, first) } else { first };
            (1..per_chunk).fold(first, |chunk, index| {
                let x = lane(this, start + index);
                this.insert(ty, chunk, index, x)
            })
        };
        let per_part = u32::from(self.part_type(ty).lanes);
        let part = |start: u32| {
            let chunks =
                (start..start + per_part).step_by(per_chunk as usize).map(|start| chunk(self, start)).collect();
            self.join(chunks, bytes)[0]
        };
        (0..u32::from(ty.lanes)).step_by(per_part as usize).map(part).collect()
    }

    fn insert(&mut self, ty: Type, chunk: VReg, index: u32, x: VReg) -> VReg {
        let (op, control) = match ty.lane_bytes() {
            _ if x.class() == GENERAL => (vector::INSERT[size_index(ty)], index),
            4 => (vector::INSERTPS, index << 4),
            _ => return self.concatenate(chunk, x, 8),
        };
        self.produce(op, 16, &[Arg::Use(chunk, 16), source(op, 16, x), Arg::byte(control)])
    }

    /// Does in general registers what the target cannot do on vectors.
    pub(super) fn lane_by_lane<const N: usize>(
        &mut self,
        from: Type,
        to: Type,
        inputs: [&[VReg]; N],
        mut each: impl FnMut(&mut Self, [VReg; N]) -> VReg,
    ) -> Parts {
        self.build_with(to, |this, index| {
            let lanes = inputs.map(|parts| this.extract(from.lane_type(), parts, index));
            each(this, lanes)
        })
    }
}
