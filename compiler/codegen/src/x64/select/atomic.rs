//! Atomics and fences.

use regalloc2::VReg;
use tandem_ir::{AtomicOp, Type, Value};

use super::Selector;
use super::build::immediate;
use super::scalar::word_bytes;
use crate::x64::machine::{Address, Arg, Effect, GENERAL, RAX};
use crate::x64::opcode::Op;
use crate::x64::opcode::scalar::{self, Cc};

impl Selector<'_> {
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
            AtomicOp::FAdd => unreachable!("only integers get here"),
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
