//! Finds barriers that only part of a group reaches.
//!
//! Before a barrier each work-item notes which one it is and how many it has passed, and afterwards it compares that
//! with the notes of its two neighbours. Two rows of notes take turns, as a neighbour may be at the next barrier by then.

use tandem_ir::{BinaryOp, Builder, Condition, Function, GlobalId, Module, Op, Space, Type, Value, Var};

use super::mark::{ARRIVALS, MAX_ARRIVALS, find_hint};
use super::{is_group_barrier, item, items};
use crate::report::{Fault, Reporter};

pub struct Barriers {
    notes: GlobalId,
    passed: Var,
}

impl Barriers {
    /// `None` if there are none.
    pub fn new(module: &Module, func: &mut Function) -> Option<Self> {
        func.instructions().find(|&inst| is_group_barrier(func, inst))?;
        let (notes, _) = module.globals.iter().rfind(|(_, global)| find_hint(global, ARRIVALS).is_some())?;
        Some(Self { notes, passed: func.vars.push(Type::I32) })
    }

    pub fn start(&self, b: &mut Builder) {
        let none = b.constant(Type::I32, 0);
        b.set(self.passed, none);
    }

    /// The notes in a row, with a spare one at each end.
    fn row_length(b: &mut Builder) -> Value {
        let items = items(b);
        let items = b.binary_const(BinaryOp::UMin, items, MAX_ARRIVALS);
        b.binary_const(BinaryOp::Add, items, 2)
    }

    fn bytes(b: &mut Builder, notes: Value) -> Value {
        let notes = b.resize(Type::I64, notes, true);
        b.binary_const(BinaryOp::Mul, notes, 4)
    }

    pub fn clear(&self, b: &mut Builder) {
        let length = Self::row_length(b);
        let notes = b.binary_const(BinaryOp::Mul, length, 2);
        let args = [b.push(Op::Global(self.notes), Type::PTR, &[]), b.constant(Type::I8, 0), Self::bytes(b, notes)];
        b.push(Op::Fill(Space::Local.into()), Type::VOID, &args);
    }

    /// Emits a barrier with its check.
    pub fn wait(&self, b: &mut Builder, barrier: Value, reporter: &mut Reporter) {
        let passed = b.get(self.passed);
        let passed = b.binary_const(BinaryOp::Add, passed, 1);
        b.set(self.passed, passed);
        let note = b.binary_const(BinaryOp::Mul, passed, 0x9e37_79b9);
        let note = b.binary_const(BinaryOp::Add, note, barrier.as_u32().into());
        let items = items(b);
        let is_checked = b.compare_const(Condition::ULe, items, MAX_ARRIVALS);
        tandem_opt::when(b, is_checked, |b| {
            let own = self.own_note(b, passed);
            b.store(Space::Local, own, note);
        });
        b.func[b.block].insts.push(barrier);
        tandem_opt::when(b, is_checked, |b| {
            let (own, item) = (self.own_note(b, passed), item(b));
            for side in [-1, 1] {
                let (neighbour, address) =
                    (b.binary_const(BinaryOp::Add, item, side as u64), b.ptr_offset(own, 4 * side));
                let (exists, other) =
                    (b.compare(Condition::ULt, neighbour, items), b.load(Space::Local, Type::I32, address));
                let differs = b.compare(Condition::Ne, other, note);
                let is_elsewhere = b.binary(BinaryOp::And, exists, differs);
                reporter.report_if(b, is_elsewhere, Fault::Barrier, None, &[neighbour]);
            }
        });
    }

    fn own_note(&self, b: &mut Builder, passed: Value) -> Value {
        let (row, length, item) = (b.binary_const(BinaryOp::And, passed, 1), Self::row_length(b), item(b));
        let before = b.binary(BinaryOp::Mul, row, length);
        let index = b.binary(BinaryOp::Add, before, item);
        let (start, bytes) = (b.push(Op::Global(self.notes), Type::PTR, &[]), Self::bytes(b, index));
        let address = b.ptr_add(start, bytes);
        b.ptr_offset(address, 4)
    }
}
