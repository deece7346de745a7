//! Loads and stores of neighbouring lanes, and atomics.

use regalloc2::VReg;
use smallvec::smallvec;
use tandem_ir::{AtomicOp, Flags, Mem, Type, Value};

use super::build::immediate;
use super::scalar::word_bytes;
use super::{Selector, size_index};
use crate::x64::machine::{Address, Arg, Base, Effect, GENERAL, Parts, RAX};
use crate::x64::opcode::scalar::{self, Cc};
use crate::x64::opcode::{Op, vector};

const PAGE: i32 = 4096;

impl Selector<'_> {
    pub(super) fn load(&mut self, ty: Type, pointer: Value, mask: Option<Value>, mem: Mem) -> Parts {
        let (address, before) = (self.address(pointer), self.current().insts.len());
        match mask.filter(|&mask| self.func.as_const(mask) != Some(1)) {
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
        match mask.filter(|&mask| self.func.as_const(mask) != Some(1)) {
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

    /// A locked instruction orders memory as `mfence` does, in a fraction of the time.
    pub(super) fn fence(&mut self) {
        if self.facts.streams {
            self.general(scalar::SFENCE, 8, &[]);
            self.ordered();
        }
        let scratch = self.scratch(4);
        self.locked(&scalar::OR.immediate, 4, scratch, &[immediate(4, 0)]);
    }

    fn locked(&mut self, op: Op, bytes: u32, address: Address, rest: &[Arg]) {
        self.general(op, bytes, &[Arg::Memory(0)]).args.extend_from_slice(rest);
        self.stores_to(address);
        self.last().effect = Effect::Locked;
    }

    pub(super) fn atomic(&mut self, inst: Value, op: AtomicOp, pointer: Value, operands: &[Value]) -> VReg {
        let (ty, address, x) = (self.func.ty(inst), self.address(pointer), self.register(operands[0]));
        let (bytes, word) = (ty.bytes(), word_bytes(ty));
        let exchange = |this: &mut Self, op, x| {
            let old = this.fresh(GENERAL);
            this.locked(op, bytes, address, &[Arg::Tied(old, x, bytes as u8)]);
            old
        };
        let (in_place, in_register) = match op {
            AtomicOp::Add => return exchange(self, scalar::XADD, x),
            AtomicOp::Exchange => return exchange(self, scalar::XCHG, x),
            AtomicOp::Sub => {
                let negated = self.modify(scalar::NEG, word, x, &[]);
                return exchange(self, scalar::XADD, negated);
            }
            AtomicOp::CompareExchange => {
                let new = self.register(operands[1]);
                return self.compare_exchange(bytes, address, x, new);
            }
            AtomicOp::SMin => return self.update(ty, address, |this, old| this.pick_by(Cc::LESS, ty, old, x)),
            AtomicOp::SMax => return self.update(ty, address, |this, old| this.pick_by(Cc::GREATER, ty, old, x)),
            AtomicOp::UMin => return self.update(ty, address, |this, old| this.pick_by(Cc::BELOW, ty, old, x)),
            AtomicOp::UMax => return self.update(ty, address, |this, old| this.pick_by(Cc::ABOVE, ty, old, x)),
            AtomicOp::And => (scalar::AND_MEMORY, scalar::AND),
            AtomicOp::Or => (scalar::OR_MEMORY, scalar::OR),
            AtomicOp::Xor => (scalar::XOR_MEMORY, scalar::XOR),
        };
        if self.facts.uses(inst) > 0 {
            return self.update(ty, address, |this, old| this.alu(in_register, word, old, x));
        }
        self.locked(in_place, bytes, address, &[Arg::Use(x, bytes as u8)]);
        x
    }

    /// Sets the zero flag if it stores.
    fn compare_exchange(&mut self, bytes: u32, address: Address, expected: VReg, new: VReg) -> VReg {
        let old = self.fresh(GENERAL);
        let args = [Arg::Use(new, bytes as u8), Arg::FixedUse(expected, RAX), Arg::FixedDef(old, RAX)];
        self.locked(scalar::CMPXCHG, bytes, address, &args);
        old
    }

    /// Replaces a value by a function of it, trying until no other thread comes between. Gives the old value.
    fn update(&mut self, ty: Type, address: Address, new: impl FnOnce(&mut Self, VReg) -> VReg) -> VReg {
        let first = self.load_scalar(ty, address);
        self.repeat(first, |this, old| {
            let new = new(this, old);
            (this.compare_exchange(ty.bytes(), address, old, new), Cc::NOT_EQUAL)
        })
    }
}
