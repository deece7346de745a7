//! Atomics, in the forms of OpenCL C 1.x and of C11.

use smallvec::smallvec;
use tandem_ir::{AtomicOp, BinaryOp, Cast, Condition, Edge, Mem, Op, Space, Type, Value};

use super::{Emitter, Lanes, Number, Operand};

/// The values of `memory_order_relaxed` and `memory_order_seq_cst`. Every order between them is treated as the latter.
pub const RELAXED: u64 = 0;
pub const SEQUENTIAL: u64 = 5;

/// `fetch_add` for `atomic_fetch_add_explicit`, and `inc` for `atom_inc`.
pub(super) fn operation(name: &str) -> Option<&str> {
    let name = name.strip_prefix("atomic_").or_else(|| name.strip_prefix("atom_"))?;
    Some(name.strip_suffix("_explicit").unwrap_or(name))
}

/// An object that is accessed atomically.
#[derive(Clone, Copy)]
struct Target {
    address: Value,
    space: Space,
    number: Number,
}

impl Target {
    fn volatile(self) -> Mem {
        Mem { space: self.space, volatile: true }
    }
}

impl Emitter<'_> {
    pub(super) fn atomic_builtin(&mut self, name: &str, number: Number, args: &[Operand]) -> Option<Lanes> {
        let operation = operation(name)?;
        let target = Target { address: args[0].lanes[0], space: args[0].space, number };
        let arg = |index: usize| args[index].lanes[0];
        let [zero, one] = [0, 1].map(|bits| self.code.constant(number.ir(), bits));
        let (least, greatest) =
            if number.is_signed() { (AtomicOp::SMin, AtomicOp::SMax) } else { (AtomicOp::UMin, AtomicOp::UMax) };
        let result = match operation.strip_prefix("fetch_").unwrap_or(operation) {
            "init" => {
                self.code.store(target.space, target.address, arg(1));
                return Some(Lanes::new());
            }
            "store" => return Some(self.atomic_store(target, arg(1), args.get(2))),
            "flag_clear" => return Some(self.atomic_store(target, zero, args.get(1))),
            "load" => self.atomic_load(target, args.get(1)),
            "flag_test_and_set" => {
                let old = self.atomic(AtomicOp::Exchange, target, &[one]);
                self.code.compare(Condition::Ne, old, zero)
            }
            "xchg" | "exchange" => self.atomic(AtomicOp::Exchange, target, &[arg(1)]),
            "cmpxchg" => self.atomic(AtomicOp::CompareExchange, target, &[arg(1), arg(2)]),
            "compare_exchange_strong" | "compare_exchange_weak" => self.compare_exchange(target, &args[1], arg(2)),
            "add" if number.is_float() => self.float_update(BinaryOp::FAdd, target, arg(1)),
            "sub" if number.is_float() => self.float_update(BinaryOp::FSub, target, arg(1)),
            "min" if number.is_float() => self.float_update(BinaryOp::FMin, target, arg(1)),
            "max" if number.is_float() => self.float_update(BinaryOp::FMax, target, arg(1)),
            "inc" => self.atomic(AtomicOp::Add, target, &[one]),
            "dec" => self.atomic(AtomicOp::Sub, target, &[one]),
            "min" => self.atomic(least, target, &[arg(1)]),
            "max" => self.atomic(greatest, target, &[arg(1)]),
            // The IR has the same names for the rest.
            other => self.atomic(other.parse().ok()?, target, &[arg(1)]),
        };
        Some(smallvec![result])
    }

    /// Floats take part as their bits.
    fn atomic(&mut self, op: AtomicOp, target: Target, operands: &[Value]) -> Value {
        let args: Lanes = [target.address].into_iter().chain(operands.iter().map(|&value| self.bits(value))).collect();
        let old = self.code.push(Op::Atomic(op, target.space), target.number.ir().as_int(), &args);
        self.code.cast(Cast::Bitcast, target.number.ir(), old)
    }

    /// Whether another thread could see the order of accesses. A work-group's local memory has only one.
    fn needs_order(&self, target: Target, order: Option<&Operand>) -> bool {
        let is_relaxed = order.is_some_and(|order| self.code.func.as_const(order.lanes[0]) == Some(RELAXED));
        !is_relaxed && target.space != Space::Local
    }

    fn atomic_load(&mut self, target: Target, order: Option<&Operand>) -> Value {
        let value = self.code.load(target.volatile(), target.number.ir(), target.address);
        if self.needs_order(target, order) {
            self.code.push(Op::Fence, Type::VOID, &[]);
        }
        value
    }

    fn atomic_store(&mut self, target: Target, value: Value, order: Option<&Operand>) -> Lanes {
        // In local memory a plain store would look like a race.
        if self.needs_order(target, order) || target.space != Space::Global {
            self.atomic(AtomicOp::Exchange, target, &[value]);
        } else {
            self.code.store(target.volatile(), target.address, value);
        }
        Lanes::new()
    }

    /// Gives the old value and whether the exchange took place.
    fn try_exchange(&mut self, target: Target, expected: Value, new: Value) -> (Value, Value) {
        let old = self.atomic(AtomicOp::CompareExchange, target, &[expected, new]);
        let (found, wanted) = (self.bits(old), self.bits(expected));
        (old, self.code.compare(Condition::Eq, found, wanted))
    }

    fn compare_exchange(&mut self, target: Target, expected: &Operand, new: Value) -> Value {
        let wanted = self.code.load(expected.space, target.number.ir(), expected.lanes[0]);
        let (old, succeeded) = self.try_exchange(target, wanted, new);
        // After a success the expected value may belong to another thread already, so only a failure writes it.
        let [report, done] = [(); 2].map(|()| self.code.func.add_block());
        self.code.branch(succeeded, done, report);
        self.code.block = report;
        self.code.store(expected.space, expected.lanes[0], old);
        self.code.jump(done, &[]);
        self.code.block = done;
        succeeded
    }

    fn float_update(&mut self, op: BinaryOp, target: Target, operand: Value) -> Value {
        let first = self.code.load(target.volatile(), target.number.ir(), target.address);
        let [attempt, done] = [(); 2].map(|()| self.code.func.add_block());
        let seen = self.code.func.add_param(attempt, target.number.ir());
        self.code.jump(attempt, &[first]);
        self.code.block = attempt;
        let new = self.code.binary(op, seen, operand);
        let (old, succeeded) = self.try_exchange(target, seen, new);
        self.code.branch(succeeded, done, Edge::new(attempt, &[old]));
        self.code.block = done;
        old
    }
}
