//! Instruments one kernel: its start, its loops, its transfers and its end.

use tandem_ir::{
    AtomicOp, BinaryOp, Block, Builder, Condition, Function, GlobalId, Node, Op, Query, Rewrite, Space, Terminator,
    Type, Value,
};
use tandem_opt::when;
use tandem_pipes::{End, Transfer};

use super::loops::CountedLoops;
use super::probe::{Meter, Probe, Total, number};
use super::{ROWS, TimedKernel};
use crate::timing::Action;

pub fn instrument(func: &mut Function, kernel: &TimedKernel) {
    let (plan, meter) = (&kernel.plan, Meter { cycles: Total::new(func), bytes: Total::new(func) });
    let loops = CountedLoops::new(func, kernel, meter);
    for (block, events) in loops.places(func) {
        prepend(func, block, |b| events.iter().for_each(|&(id, event)| loops.emit(b, id, event)));
    }
    if kernel.tallies.is_none() {
        func.rewrite(|b, inst, node| {
            plan.conditional_bytes.get(&inst).inspect(|bytes| meter.bytes.add_number(b, bytes.round() as u64));
            let stages = plan.writes.get(&inst).map_or(0, |write| write.stages);
            Transfer::of(node).map_or(Rewrite::Keep, |transfer| Rewrite::With(timed(b, meter, node, transfer, stages)))
        });
    }
    for block in func.reverse_postorder() {
        if let Terminator::Return(_) = func[block].term {
            let mut b = Builder::new(func, block);
            if let Some(tallies) = kernel.tallies {
                add_to_tallies(&mut b, kernel, tallies, &loops);
            } else {
                meter.cycles.add_number(&mut b, if plan.lanes.is_some() { 1 } else { plan.rest });
                meter.report_bytes(&mut b, true);
            }
            b.ret(&[]);
        }
    }
    prepend(func, Function::ENTRY, |b| {
        loops.iterations().for_each(|(_, iterations)| iterations.set(b, 0));
        meter.cycles.set(b, if plan.lanes.is_some() { 0 } else { plan.lead });
        meter.bytes.set(b, plan.bytes.round() as u64);
    });
}

/// Puts code before that of a block.
fn prepend(func: &mut Function, block: Block, emit: impl FnOnce(&mut Builder)) {
    let (insts, term, pos) =
        (std::mem::take(&mut func[block].insts), std::mem::take(&mut func[block].term), func[block].term_pos);
    let mut b = Builder::new(func, block);
    emit(&mut b);
    b.func[b.block].insts.extend(insts);
    b.pos = pos;
    b.terminate(term);
}

/// A transfer with its step. One that does not block is only made if it is due in modelled time.
fn timed(b: &mut Builder, meter: Meter, node: &Node, transfer: Transfer, stages: u64) -> Value {
    let action = if transfer.end == End::Read { Action::Read } else { Action::Write };
    if transfer.blocking {
        let moved = b.push(node.op, node.ty, &node.args);
        meter.step(b, action, stages, transfer.ring);
        return moved;
    }
    let args = [meter.cycles.take(b), number(b, (transfer.end == End::Write).into()), transfer.ring];
    let answer = Probe::Poll.emit(b, &args);
    let (outcome, no) = (b.func.vars.push(node.ty), b.constant(node.ty, 0));
    b.set(outcome, no);
    let is_due = b.compare_const(Condition::Ne, answer, Probe::NOT_DUE);
    when(b, is_due, |b| {
        meter.cycles.add(b, answer);
        let moved = b.push(node.op, node.ty, &node.args);
        b.set(outcome, moved);
        when(b, moved, |b| meter.step(b, action, 0, transfer.ring));
    });
    b.get(outcome)
}

/// Neighbouring work-items run on one thread, so they share a row.
fn add_to_tallies(b: &mut Builder, kernel: &TimedKernel, tallies: GlobalId, loops: &CountedLoops) {
    let [x, y] = [0, 1].map(|axis| b.query(Query::GlobalId, axis));
    let x = b.binary_const(BinaryOp::LShr, x, 8);
    let row = b.binary(BinaryOp::Add, x, y);
    let row = b.binary_const(BinaryOp::URem, row, ROWS);
    let table = b.push(Op::Global(tallies), Type::PTR, &[]);
    let offset = b.binary_const(BinaryOp::Mul, row, 8 * kernel.counters() as u64);
    let row = b.ptr_add(table, offset);
    for (index, iterations) in loops.iterations().filter_map(|(index, iterations)| Some((index?, iterations))) {
        let args = [b.ptr_offset(row, 16 * index as i64), iterations.get(b)];
        b.push(Op::Atomic(AtomicOp::Add, Space::Global), Type::I64, &args);
    }
}
