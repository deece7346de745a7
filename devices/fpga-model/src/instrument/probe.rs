//! How instrumented code talks to its device, and the variables in which it counts until then.

use tandem_ir::{BinaryOp, Builder, Condition, Function, Node, Op, Type, Value, Var};
use tandem_opt::when;

use crate::timing::{Action, MEMORY_BATCH};

/// What an instrumented kernel asks of its device. Each is an indirect call of a small number, with these operands.
#[derive(Clone, Copy, PartialEq, Eq, strum::FromRepr)]
pub enum Probe {
    /// `[cycles, detail, operand]`: logs a [`crate::Step`]. An operand that is a handle stands for its channel's number.
    Step = 1,
    /// `[cycles, whether to write, handle]`: yields [`Self::NOT_DUE`], or else the cycles that the timeline has not
    /// been told of.
    Poll,
    /// `[index, amount]`: adds to one of the kernel's counters.
    Count,
}

impl Probe {
    pub const NOT_DUE: u64 = u64::MAX;

    pub fn of(func: &Function, node: &Node) -> Option<Self> {
        Self::from_repr(func.as_const(*node.args.first().filter(|_| node.op == Op::CallIndirect)?)? as usize)
    }

    pub(super) fn emit(self, b: &mut Builder, args: &[Value]) -> Value {
        let (number, result) =
            (b.constant(Type::PTR, self as u64), if self == Self::Poll { Type::I64 } else { Type::VOID });
        b.push(Op::CallIndirect, result, &[&[number], args].concat())
    }
}

pub fn number(b: &mut Builder, number: u64) -> Value {
    b.constant(Type::I64, number)
}

/// A variable of 64 bits.
#[derive(Clone, Copy)]
pub struct Total(Var);

impl Total {
    pub fn new(func: &mut Function) -> Self {
        Self(func.vars.push(Type::I64))
    }

    pub fn get(self, b: &mut Builder) -> Value {
        b.get(self.0)
    }

    pub fn set(self, b: &mut Builder, amount: u64) {
        let amount = number(b, amount);
        b.set(self.0, amount);
    }

    pub fn add(self, b: &mut Builder, amount: Value) {
        let old = self.get(b);
        let new = b.binary(BinaryOp::Add, old, amount);
        b.set(self.0, new);
    }

    pub fn add_number(self, b: &mut Builder, amount: u64) {
        let amount = number(b, amount);
        self.add(b, amount);
    }

    /// Gives it, and starts again from zero.
    pub fn take(self, b: &mut Builder) -> Value {
        let value = self.get(b);
        self.set(b, 0);
        value
    }
}

/// What a kernel has not handed over yet.
#[derive(Clone, Copy)]
pub struct Meter {
    pub cycles: Total,
    /// Of global memory.
    pub bytes: Total,
}

impl Meter {
    pub fn step(self, b: &mut Builder, action: Action, amount: u64, operand: Value) {
        let args = [self.cycles.take(b), number(b, action.detail(amount)), operand];
        Probe::Step.emit(b, &args);
    }

    pub fn step_on(self, b: &mut Builder, action: Action, register: u64) {
        let register = number(b, register);
        self.step(b, action, 0, register);
    }

    /// `with_cycles`, the step also carries those in which the bytes moved.
    pub fn report_bytes(self, b: &mut Builder, with_cycles: bool) {
        let bytes = self.bytes.take(b);
        let amount = b.binary_const(BinaryOp::Shl, bytes, Action::BITS);
        let cycles = if with_cycles { self.cycles.take(b) } else { number(b, 0) };
        let args = [cycles, b.binary_const(BinaryOp::Or, amount, Action::Memory.detail(0)), number(b, 0)];
        Probe::Step.emit(b, &args);
    }

    pub fn report_many_bytes(self, b: &mut Builder, with_cycles: bool) {
        let (least, bytes) = (number(b, MEMORY_BATCH), self.bytes.get(b));
        let is_batch = b.compare(Condition::ULe, least, bytes);
        when(b, is_batch, |b| self.report_bytes(b, with_cycles));
    }
}
