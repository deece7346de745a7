//! Turns the probes of a timed kernel into stores to its scheduler's log and its task's counters.

use std::mem::offset_of;

use tandem_fpga_model::{Probe, Step};
use tandem_ir::{BinaryOp, Builder, Condition, Function, Rewrite, Space, Type, Value};
use tandem_pipes::End;

use super::{SiteKind, Sites, call_hook, cold_block, task_field};
use crate::schedule::hooks::Hook;
use crate::schedule::{Stopwatch, Task};

pub fn has_probes(func: &Function) -> bool {
    func.values.values().any(|node| Probe::of(func, node).is_some())
}

pub fn lower_probes(func: &mut Function, sites: &mut Sites) {
    func.rewrite(|b, _, node| match (Probe::of(b.func, node), &node.args[..]) {
        (Some(Probe::Step), &[_, cycles, detail, operand]) => {
            log_step(b, cycles, detail, operand);
            Rewrite::Remove
        }
        (Some(Probe::Poll), &[_, cycles, writes, ring]) => {
            let end = if b.func.as_const(writes) == Some(0) { End::Read } else { End::Write };
            let site = b.constant(Type::I64, sites.add(b.pos, SiteKind::Transfer { end, bytes: 0, blocking: false }));
            Rewrite::With(call_hook(b, Hook::Poll, Type::I64, &[ring, site, cycles, writes]))
        }
        (Some(Probe::Count), &[_, index, amount]) => {
            let (counters, offset) =
                (task_field(b, Type::PTR, offset_of!(Task, counters)), b.binary_const(BinaryOp::Mul, index, 8));
            let counter = b.ptr_add(counters, offset);
            let count = b.load(Space::Global, Type::I64, counter);
            let count = b.binary(BinaryOp::Add, count, amount);
            b.store(Space::Global, counter, count);
            Rewrite::Remove
        }
        _ => Rewrite::Keep,
    });
}

fn log_step(b: &mut Builder, cycles: Value, detail: Value, operand: Value) {
    let operand =
        if b.ty(operand).is_ptr() { tandem_pipes::load_tag(b, operand) } else { b.resize(Type::I32, operand, false) };
    let (stopwatch, kernel) =
        (task_field(b, Type::PTR, offset_of!(Task, stopwatch)), task_field(b, Type::I32, offset_of!(Task, number)));
    let [cursor, end] = [offset_of!(Stopwatch, cursor), offset_of!(Stopwatch, end)]
        .map(|offset| b.ptr_offset(stopwatch, offset as i64));
    let (step, end) = (b.load(Space::Global, Type::PTR, cursor), b.load(Space::Global, Type::PTR, end));
    let fields = [
        (offset_of!(Step, cycles), cycles),
        (offset_of!(Step, detail), detail),
        (offset_of!(Step, kernel), kernel),
        (offset_of!(Step, operand), operand),
    ];
    for (offset, value) in fields {
        let field = b.ptr_offset(step, offset as i64);
        b.store(Space::Global, field, value);
    }
    let next = b.ptr_offset(step, size_of::<Step>() as i64);
    b.store(Space::Global, cursor, next);
    let (is_full, flush, after) = (b.compare(Condition::Eq, next, end), cold_block(b), b.func.add_block());
    b.branch(is_full, flush, after);
    b.block = flush;
    call_hook(b, Hook::Flush, Type::VOID, &[]);
    b.jump(after, &[]);
    b.block = after;
}
