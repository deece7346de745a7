//! Fits sums into the form `base + index * scale + offset`.

use regalloc2::VReg;
use tandem_ir::{BinaryOp, Op, Slot, Value};

use super::Selector;
use crate::x64::machine::{Address, Arg, Base, GENERAL};
use crate::x64::opcode::scalar;

/// Leaves room in a displacement for the frame's size and a vector's parts.
const MAX_OFFSET: i64 = 1 << 30;

impl Selector<'_> {
    pub(super) fn address(&mut self, pointer: Value) -> Address {
        self.sum_address(pointer, 0, |_, _| true)
    }

    /// The address `a + b`. Unlike a memory access, `lea` gains nothing by repeating a sum that others need too.
    pub(super) fn sum(&mut self, a: Value, b: Value) -> Address {
        let is_only_use = |this: &Self, value| this.facts.uses(value) == 1;
        match self.offset(b) {
            Some(offset) => self.sum_address(a, offset, is_only_use),
            None => self.pair_address(a, b, is_only_use),
        }
    }

    fn offset(&self, value: Value) -> Option<i64> {
        self.func.as_signed(value).filter(|offset| (-MAX_OFFSET..MAX_OFFSET).contains(offset))
    }

    fn summands(&self, value: Value) -> Option<(Value, Value)> {
        let [a, b] = self.operands(value, Op::PtrAdd).or_else(|| self.operands(value, Op::Binary(BinaryOp::Add)))?;
        Some(self.constant_last(a, b))
    }

    fn sum_address(&mut self, mut value: Value, mut offset: i64, may_absorb: fn(&Self, Value) -> bool) -> Address {
        // The bound keeps a long chain of increments from taking quadratic time.
        for _ in 0..4 {
            let Some((a, b)) = self.summands(value).filter(|_| may_absorb(self, value)) else { break };
            match self.offset(b).map(|more| offset + more).filter(|total| total.abs() < MAX_OFFSET) {
                Some(total) => (value, offset) = (a, total),
                None if self.is_in_same_loop(value) => {
                    let address = self.pair_address(a, b, may_absorb);
                    return Address { offset: address.offset + offset as i32, ..address };
                }
                None => break,
            }
        }
        let address = self.base(value);
        Address { offset: address.offset + offset as i32, ..address }
    }

    fn pair_address(&mut self, a: Value, b: Value, may_absorb: fn(&Self, Value) -> bool) -> Address {
        let scaled = |value| self.scaled(value).filter(|_| may_absorb(self, value) && self.is_in_same_loop(value));
        let (base, (index, scale)) = match (scaled(a), scaled(b)) {
            (Some(index), None) => (b, index),
            (_, index) => (a, index.unwrap_or((b, 1))),
        };
        self.base(base).indexed(self.register(index), scale)
    }

    /// Splits off a factor of 2, 4 or 8.
    fn scaled(&self, value: Value) -> Option<(Value, u32)> {
        let shifted = self.with_constant(value, BinaryOp::Shl).map(|(x, count)| (x, 1 << count.min(4)));
        let (x, factor) = shifted.or_else(|| self.with_constant(value, BinaryOp::Mul))?;
        matches!(factor, 2 | 4 | 8).then_some((x, factor as u32))
    }

    pub(super) fn base(&mut self, value: Value) -> Address {
        match self.func[value].op {
            Op::Slot(slot) => self.slot_address(slot),
            Op::Const(0) => Address::of(Base::None),
            _ => Address::of(Base::Register(self.register(value))),
        }
    }

    pub(super) fn slot_address(&mut self, slot: Slot) -> Address {
        let data = &self.func.slots[slot];
        let offset = self.slots[slot].unwrap_or_else(|| self.reserve(data.size as u32, data.align));
        self.slots[slot] = Some(offset);
        Address::of(Base::Frame).plus(offset)
    }

    /// Space in the frame, which the next instruction of the IR may use again.
    pub(super) fn scratch(&mut self, bytes: u32) -> Address {
        if bytes > self.scratch.1 {
            let size = bytes.next_power_of_two();
            self.scratch = (self.reserve(size, 16), size);
        }
        Address::of(Base::Frame).plus(self.scratch.0)
    }

    /// What is large enough for a vector is aligned for one.
    fn reserve(&mut self, bytes: u32, align: u32) -> u32 {
        let vector = self.target.vector_bytes();
        let offset = self.program.frame_bytes.next_multiple_of(if bytes >= vector { vector } else { align.max(1) });
        self.program.frame_bytes = offset + bytes;
        offset
    }

    pub(super) fn lea(&mut self, bytes: u32, address: Address) -> VReg {
        let result = self.compute(GENERAL, scalar::LEA, bytes, &[Arg::Memory(0)]);
        self.last().address = address;
        result
    }

    /// The same address without an index.
    pub(super) fn unindexed(&mut self, address: Address) -> Address {
        if address.index.is_none() { address } else { Address::of(Base::Register(self.lea(8, address))) }
    }
}
