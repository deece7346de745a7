//! Turns a transfer on a ring into a test, a copy and a counter. Only waiting calls out, and so do transfers that
//! involve a file or another thread.

use std::mem::offset_of;

use tandem_ir::{BinaryOp, Builder, Condition, Function, Op, Query, Rewrite, Space, Type, Value};
use tandem_pipes::{Inline, Ring, Transfer};

use super::{SiteKind, Sites, Variant, call_hook, cold_block, task_field};
use crate::circuit::Circuit;
use crate::design::Sources;
use crate::schedule::Task;
use crate::schedule::hooks::Hook;

pub fn lower_transfers(circuit: &Circuit, func: &mut Function, variant: &Variant, seeded: bool, sites: &mut Sites) {
    let sources = Sources::new(func);
    Transfer::replace_all(func, |b, transfer| {
        let Transfer { end, bytes, blocking, ring, .. } = transfer;
        let site = b.constant(Type::I64, sites.add(b.pos, SiteKind::Transfer { end, bytes, blocking }));
        if seeded {
            call_hook(b, Hook::Shuffle, Type::VOID, &[]);
        }
        let is_plain = |&source: &Value| match b.func[source].op {
            Op::Channel(channel) => circuit.is_plain(channel, bytes),
            _ => variant.called_pipes.iter().all(|&param| b.func.params()[param] != source),
        };
        if !sources.of_handle(b.func, ring).is_some_and(|sources| sources.iter().all(is_plain)) {
            return transfer.by_call(b, |b, packet| {
                let moved = call_hook(b, Hook::Transfer, Type::I64, &[ring, site, packet]);
                b.compare_const(Condition::Ne, moved, 0)
            });
        }
        let (capacity, may_stray) = match b.func[ring].op {
            Op::Channel(channel) => {
                let (declared, index) = (&circuit.module.channels[channel], b.func.as_const(b.func[ring].args[0]));
                (Some(circuit.capacity(channel)), index.is_none_or(|index| index >= declared.count()))
            }
            _ => (None, !b.func.params().contains(&ring)),
        };
        // A timeline must hear of each read before the write for which it makes room.
        let inline = Inline { transfer, capacity, lends: circuit.timed.is_none() };
        if blocking {
            blocking_transfer(b, &inline, site)
        } else {
            attempted_transfer(b, &inline, may_stray.then_some(site))
        }
    });
}

fn blocking_transfer(b: &mut Builder, inline: &Inline, site: Value) -> Value {
    let (wait, go) = (cold_block(b), b.func.add_block());
    let ready = inline.is_ready(b);
    b.branch(ready, go, wait);
    b.block = wait;
    inline.lend_room(b, true);
    call_hook(b, Hook::Block, Type::VOID, &[inline.transfer.ring, site]);
    inline.lend_room(b, false);
    let ready = inline.is_ready(b);
    b.branch(ready, go, wait);
    b.block = go;
    move_and_wake(b, inline);
    b.constant(Type::BOOL, 1)
}

/// `check` is the site, if a failure may be due to an index out of range.
fn attempted_transfer(b: &mut Builder, inline: &Inline, check: Option<Value>) -> Value {
    let (go, fail, next) = (b.func.add_block(), b.func.add_block(), b.func.add_block());
    let ready = inline.is_ready(b);
    b.branch(ready, go, fail);
    b.block = fail;
    if let Some(site) = check {
        call_hook(b, Hook::CheckIndex, Type::VOID, &[inline.transfer.ring, site]);
    }
    b.jump(next, &[]);
    b.block = go;
    move_and_wake(b, inline);
    b.jump(next, &[]);
    b.block = next;
    ready
}

/// Waking is `Engine::push` in line: it costs no call, and so no spills.
fn move_and_wake(b: &mut Builder, inline: &Inline) {
    inline.move_packet(b);
    let field = inline.waiter(b);
    let waiter = b.load(Space::Global, Type::PTR, field);
    let waits = b.compare_const(Condition::Ne, waiter, 0);
    tandem_opt::when(b, waits, |b| {
        let null = b.constant(Type::PTR, 0);
        b.store(Space::Global, field, null);
        // An engine starts with its tail, and a task with its link.
        let engine = b.ptr_offset(waiter, offset_of!(Task, engine) as i64);
        let tail = b.load(Space::Global, Type::PTR, engine);
        let last = b.load(Space::Global, Type::PTR, tail);
        b.store(Space::Global, last, waiter);
        b.store(Space::Global, tail, waiter);
    });
}

/// Replaces the names of channels by the addresses of their rings, and compute ids by those of the task.
pub fn lower_addresses(circuit: &Circuit, func: &mut Function) {
    func.rewrite(|b, _, node| match node.op {
        Op::Query(Query::ComputeId, axis) => {
            Rewrite::With(task_field(b, Type::I64, offset_of!(Task, id) + 8 * usize::from(axis)))
        }
        Op::Channel(channel) => {
            let declared = &circuit.module.channels[channel];
            let index = b.binary_const(BinaryOp::UMin, node.args[0], declared.count());
            let offset =
                b.binary_const(BinaryOp::Mul, index, Ring::stride(circuit.capacity(channel), declared.packet_size));
            // One register reaches every ring, where constant addresses would take several each.
            let anchor = task_field(b, Type::PTR, offset_of!(Task, anchor));
            let first =
                b.ptr_offset(anchor, circuit.rings[channel].get(0).address().wrapping_sub(circuit.anchor()) as i64);
            Rewrite::With(b.ptr_add(first, offset))
        }
        _ => Rewrite::Keep,
    });
}
