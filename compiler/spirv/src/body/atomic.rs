//! Atomics, through OpenCL C's functions.

use spirv::{MemorySemantics, Op as Spv};
use tandem_clc::emit::{Lanes, RELAXED, SEQUENTIAL};
use tandem_ir::Type;

use super::{Writer, plain};
use crate::words::first;
use crate::{Id, Result};

impl Writer<'_> {
    /// Whether memory semantics ask for any order.
    pub(super) fn is_ordered(&mut self, semantics: Id) -> bool {
        use MemorySemantics as S;
        let orders = S::ACQUIRE | S::RELEASE | S::ACQUIRE_RELEASE | S::SEQUENTIALLY_CONSISTENT;
        self.known(semantics).map_or(true, |bits| bits as u32 & orders.bits() != 0)
    }

    pub(super) fn atomic(&mut self, op: Spv, args: &[u32]) -> Result<Option<Lanes>> {
        // Each with the places of the values that OpenCL C's function takes.
        let (name, places): (_, &[usize]) = match op {
            Spv::AtomicLoad => ("atomic_load", &[]),
            Spv::AtomicStore => ("atomic_store", &[3]),
            Spv::AtomicExchange => ("atomic_exchange", &[3]),
            Spv::AtomicCompareExchange | Spv::AtomicCompareExchangeWeak => ("atomic_cmpxchg", &[5, 4]),
            Spv::AtomicIIncrement => ("atomic_inc", &[]),
            Spv::AtomicIDecrement => ("atomic_dec", &[]),
            Spv::AtomicIAdd | Spv::AtomicFAddEXT => ("atomic_fetch_add", &[3]),
            Spv::AtomicISub => ("atomic_fetch_sub", &[3]),
            Spv::AtomicSMin | Spv::AtomicUMin | Spv::AtomicFMinEXT => ("atomic_fetch_min", &[3]),
            Spv::AtomicSMax | Spv::AtomicUMax | Spv::AtomicFMaxEXT => ("atomic_fetch_max", &[3]),
            Spv::AtomicAnd => ("atomic_fetch_and", &[3]),
            Spv::AtomicOr => ("atomic_fetch_or", &[3]),
            Spv::AtomicXor => ("atomic_fetch_xor", &[3]),
            Spv::AtomicFlagTestAndSet => ("atomic_flag_test_and_set", &[]),
            Spv::AtomicFlagClear => ("atomic_flag_clear", &[]),
            _ => return Ok(None),
        };
        let [pointer, _, semantics] = first(args)?;
        let pointer = self.pointer(pointer)?.1;
        let shape = self.declarations.pointee(&pointer.ty)?.shape(matches!(op, Spv::AtomicSMin | Spv::AtomicSMax))?;
        let mut operands = vec![pointer.operand()];
        for &place in places {
            operands.push(plain(self.scalar(*args.get(place).ok_or("an operand is missing")?)?));
        }
        let order = if self.is_ordered(semantics) { SEQUENTIAL } else { RELAXED };
        operands.push(plain(self.emit.code.constant(Type::I32, order)));
        self.builtin(name, Some(shape), &operands).map(Some)
    }
}
