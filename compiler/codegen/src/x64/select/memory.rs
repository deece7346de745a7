//! Loads and stores of neighbouring lanes.

use regalloc2::VReg;
use smallvec::smallvec;
use tandem_ir::{Flags, Mem, Type, Value};

use super::build::immediate;
use super::scalar::word_bytes;
use super::{Selector, size_index};
use crate::x64::machine::{Address, Arg, Base, Effect, GENERAL, Parts};
use crate::x64::opcode::scalar::{self, Cc};
use crate::x64::opcode::vector;

const PAGE: i32 = 4096;

impl Selector<'_> {
    pub(super) fn load(&mut self, ty: Type, pointer: Value, mask: Option<Value>, mem: Mem) -> Parts {
        let (address, before) = (self.address(pointer), self.current().insts.len());
        match mask {
            Some(mask) => self.load_masked(ty, address, mask, mem.volatile),
            None => {
                let parts = self.load_whole(ty, address);
                if mem.volatile {
                    self.pin_loads(before);
                }
                parts
            }
        }
    }

    /// Keeps the accesses from this instruction of the block on as they are.
    pub(super) fn pin_loads(&mut self, first: usize) {
        for inst in self.current().insts.iter_mut().skip(first).filter(|inst| inst.effect == Effect::None) {
            inst.effect = Effect::Ordered;
        }
        self.epoch += 1;
    }

    fn load_whole(&mut self, ty: Type, address: Address) -> Parts {
        if !ty.is_vector() {
            return smallvec![self.load_scalar(ty, address)];
        }
        let bytes = self.part_type(ty).bytes();
        (0..self.part_count(ty) as u32).map(|index| self.load_part(bytes, address.plus(index * bytes))).collect()
    }

    pub(super) fn load_scalar(&mut self, ty: Type, address: Address) -> VReg {
        let bytes = ty.lane_bytes();
        if ty.is_float() {
            return self.load_part(bytes, address);
        }
        let result = self.fresh(GENERAL);
        let args = [Arg::Def(result, word_bytes(ty) as u8), Arg::Memory(bytes as u8)];
        self.general(scalar::ZERO_EXTEND, bytes, &args).address = address;
        self.registers[result.vreg()].zero_from = bytes as u8 * 8;
        self.note_origin(result, bytes, address);
        result
    }

    /// Loads the first bytes of a vector register.
    pub(super) fn load_part(&mut self, bytes: u32, address: Address) -> VReg {
        let op = match bytes {
            2 => vector::BROADCAST[1],
            4 | 8 => vector::FROM_GENERAL[bytes.ilog2() as usize],
            _ => vector::MOVE,
        };
        let result = self.produce(op, bytes, &[Arg::Memory(bytes as u8)]);
        self.last().address = address;
        self.note_origin(result, bytes, address);
        result
    }

    fn load_masked(&mut self, ty: Type, address: Address, mask: Value, volatile: bool) -> Parts {
        let (size, bytes) = (size_index(ty), self.part_type(ty).bytes());
        if !self.target.avx512 && !self.has(vector::MASKED_LOAD[size]) {
            return self.load_narrow_masked(ty, address, mask);
        }
        let (masks, before) = (self.exact_mask(mask, ty.lane_bytes()), self.current().insts.len());
        let load = |(mask, index): (VReg, u32)| {
            let result = match self.target.avx512 {
                true => self.produce(vector::K_MOVE[size], bytes, &[Arg::Memory(0), Arg::Zeroing(mask)]),
                false => self.produce(vector::MASKED_LOAD[size], bytes, &[Arg::Use(mask, bytes as u8), Arg::Memory(0)]),
            };
            self.last().address = address.plus(index * bytes);
            result
        };
        let parts = masks.into_iter().zip(0..).map(load).collect();
        if volatile {
            self.pin_loads(before);
        }
        parts
    }

    /// AVX2 cannot mask bytes and words. If a lane is on and all lie in one page, the others are readable too.
    fn load_narrow_masked(&mut self, ty: Type, address: Address, mask: Value) -> Parts {
        let (bits, start) = (self.mask_bits(mask), self.lea(8, address));
        let in_page = self.alu_immediate(scalar::AND, 4, start, PAGE - 1);
        let beyond = self.integer_constant(PAGE as u64);
        self.test_register(8, bits);
        let in_page = self.cmov(Cc::EQUAL, 4, beyond, in_page);
        self.set_flags_immediate(scalar::CMP, 4, in_page, PAGE - ty.bytes() as i32);
        let address = Address::of(Base::Register(start));
        let lane_by_lane = |this: &mut Self| {
            let scratch = this.scratch(ty.bytes());
            this.copy_lanes(ty, bits, scratch, address);
            this.load_whole(ty, scratch)
        };
        self.either(Cc::BELOW_OR_EQUAL, true, |this| this.load_whole(ty, address), lane_by_lane)
    }

    /// Copies the lanes whose bits are set, one at a time.
    fn copy_lanes(&mut self, ty: Type, bits: VReg, to: Address, from: Address) {
        let (lane, to, from) = (ty.lane_type().as_int(), self.unindexed(to), self.unindexed(from));
        let copy_lowest = |this: &mut Self, bits| {
            let index = this.compute(GENERAL, scalar::TZCNT, 8, &[Arg::Source(bits, 8)]);
            let value = this.load_scalar(lane, from.indexed(index, lane.bytes()));
            this.store_part(lane.bytes(), to.indexed(index, lane.bytes()), value);
            let rest = this.compute(GENERAL, scalar::BLSR, 8, &[Arg::Source(bits, 8)]);
            this.last().effect = Effect::SetsFlags;
            (rest, Cc::NOT_EQUAL)
        };
        let copy_all = |this: &mut Self| {
            this.repeat(bits, copy_lowest);
            Parts::new()
        };
        self.test_register(8, bits);
        self.either(Cc::NOT_EQUAL, false, copy_all, |_| Parts::new());
    }

    pub(super) fn store(&mut self, pointer: Value, value: Value, mask: Option<Value>, flags: Flags) {
        let (ty, address) = (self.func.ty(value), self.address(pointer));
        if let Some(constant) = self.as_immediate(value).filter(|_| !ty.is_vector()) {
            let bytes = ty.bytes();
            self.general(scalar::STORE_IMMEDIATE, bytes, &[Arg::Memory(0), immediate(bytes, constant)]);
            return self.stores_to(address);
        }
        let parts = self.parts(value);
        match mask {
            Some(mask) => self.store_masked(ty, address, &parts, mask),
            None if flags.contains(Flags::STREAMING) && ty.bytes() >= 16 => {
                let bytes = self.part_type(ty).bytes();
                for (part, index) in parts.into_iter().zip(0..) {
                    self.vector(vector::STORE_STREAMING, bytes, &[Arg::Memory(0), Arg::Use(part, bytes as u8)]);
                    self.stores_to(address.plus(index * bytes));
                }
            }
            None => self.store_whole(ty, address, &parts),
        }
    }

    /// Gives the last instruction the address that it writes to.
    pub(super) fn stores_to(&mut self, address: Address) {
        self.last().address = address;
        self.ordered();
    }

    pub(super) fn store_whole(&mut self, ty: Type, address: Address, parts: &[VReg]) {
        let bytes = self.part_type(ty).bytes();
        parts.iter().zip(0..).for_each(|(&part, index)| self.store_part(bytes, address.plus(index * bytes), part));
    }

    /// Stores the first bytes of a general or vector register.
    pub(super) fn store_part(&mut self, bytes: u32, address: Address, x: VReg) {
        let args = [Arg::Memory(0), Arg::Use(x, bytes as u8), Arg::byte(0)];
        match bytes {
            _ if x.class() == GENERAL => self.general(scalar::STORE, bytes, &args[..2]),
            1 | 2 => self.vector(vector::EXTRACT[bytes.ilog2() as usize], 16, &args),
            4 | 8 => self.vector(vector::TO_GENERAL[bytes.ilog2() as usize], 16, &args[..2]),
            _ => self.vector(vector::STORE, bytes, &args[..2]),
        };
        self.stores_to(address);
    }

    fn store_masked(&mut self, ty: Type, address: Address, parts: &[VReg], mask: Value) {
        let is_native = self.target.avx512 || self.has(vector::MASKED_STORE[size_index(ty)]);
        if self.target.avx512 || (is_native && self.target.tuning.fast_masked_store) {
            return self.store_by_mask(ty, address, parts, mask);
        }
        let whole = |this: &mut Self| {
            this.store_whole(ty, address, parts);
            Parts::new()
        };
        let partly = |this: &mut Self| {
            if is_native {
                this.store_by_mask(ty, address, parts, mask);
            } else {
                let (bits, scratch) = (this.mask_bits(mask), this.scratch(ty.bytes()));
                this.store_whole(ty, scratch, parts);
                this.copy_lanes(ty, bits, address, scratch);
            }
            Parts::new()
        };
        let all_on = self.test_mask(mask, true);
        self.either(all_on, false, whole, partly);
    }

    fn store_by_mask(&mut self, ty: Type, address: Address, parts: &[VReg], mask: Value) {
        let (size, bytes) = (size_index(ty), self.part_type(ty).bytes());
        for ((mask, &part), index) in self.exact_mask(mask, ty.lane_bytes()).into_iter().zip(parts).zip(0..) {
            let (memory, value) = (Arg::Memory(0), Arg::Use(part, bytes as u8));
            match self.target.avx512 {
                true => self.vector(vector::K_STORE[size], bytes, &[memory, value, Arg::Merge(mask)]),
                false => self.vector(vector::MASKED_STORE[size], bytes, &[memory, Arg::Use(mask, bytes as u8), value]),
            };
            self.stores_to(address.plus(index * bytes));
        }
    }
}
