//! Puts constants into registers, most by way of the pool.

use regalloc2::{RegClass, VReg};
use tandem_ir::Type;

use super::Selector;
use super::build::immediate;
use crate::x64::machine::{Address, Arg, Base, GENERAL, MASK, Parts};
use crate::x64::opcode::{scalar, vector};

impl Selector<'_> {
    /// May change the flags.
    pub(super) fn integer_constant(&mut self, bits: u64) -> VReg {
        if bits == 0 {
            self.compute(GENERAL, scalar::ZERO, 4, &[])
        } else if u32::try_from(bits).is_ok() {
            self.compute(GENERAL, scalar::MOV_IMMEDIATE, 4, &[immediate(4, bits as i32)])
        } else if let Ok(value) = i32::try_from(bits as i64) {
            self.compute(GENERAL, scalar::MOV_IMMEDIATE, 8, &[immediate(8, value)])
        } else {
            self.pooled_word(GENERAL, bits)
        }
    }

    /// Loads a general or mask register from the pool.
    pub(super) fn pooled_word(&mut self, class: RegClass, bits: u64) -> VReg {
        let index = self.intern(&bits.to_le_bytes());
        let result = self.compute(class, if class == MASK { scalar::KMOV } else { scalar::MOV }, 8, &[Arg::Memory(8)]);
        self.last().address = Address::of(Base::Constant(index));
        result
    }

    /// Adds bytes, a power of two of them, to the pool.
    pub(super) fn intern(&mut self, bytes: &[u8]) -> u32 {
        let constant = std::array::from_fn(|index| bytes[index & (bytes.len() - 1)]);
        *self.constants.entry(constant).or_insert_with(|| {
            self.program.constants.push(constant);
            self.program.constants.len() as u32 - 1
        })
    }

    pub(super) fn pooled_vector(&mut self, bytes: u32, index: u32) -> VReg {
        let result = self.produce(vector::MOVE, bytes, &[Arg::Memory(bytes.max(16) as u8)]);
        self.last().address = Address::of(Base::Constant(index));
        result
    }

    /// A register of `bytes` with a pattern repeated.
    pub(super) fn vector_constant(&mut self, bytes: u32, pattern: &[u8]) -> VReg {
        let index = self.intern(pattern);
        self.pooled_vector(bytes, index)
    }

    /// A register with these bits in each lane.
    pub(super) fn lanes_constant(&mut self, part: Type, bits: u64) -> VReg {
        self.vector_constant(part.bytes(), &bits.to_le_bytes()[..part.lane_bytes() as usize])
    }

    pub(super) fn constant_parts(&mut self, ty: Type, lanes: &[u64]) -> Parts {
        let lane_bytes = |bits: &u64| bits.to_le_bytes().into_iter().take(ty.lane_bytes() as usize);
        let bytes: Vec<u8> = lanes.iter().flat_map(lane_bytes).collect();
        let size = self.part_type(ty).bytes();
        bytes.chunks(size as usize).map(|part| self.vector_constant(size, part)).collect()
    }
}
