//! Finds work-items that touch the same local memory between two barriers, one of them to write.
//!
//! A stamp is the *epoch*, which grows at each barrier by more than the size of the group, plus the number of a
//! work-item. The size of the group itself stands for "several".

use tandem_ir::{AtomicOp, BinaryOp, Builder, Cast, Condition, Function, Kernel, Op, Space, Type, Value, Var};
use tandem_opt::{counted_loop, when};

use super::tracked::Class;
use super::{Memory, is_group_barrier, item, items};
use crate::abi::word;
use crate::access::{Access, Bytes, accesses};
use crate::report::{Fault, Reporter, Touch};
use crate::spans::Span;

/// Longer accesses get a loop over their units.
const MAX_STRAIGHT_BYTES: u64 = 8;

pub struct Races<'a> {
    memory: &'a Memory<'a>,
    epoch: Var,
    /// This many neighbours count as one, because they can wait for each other without a barrier of the group.
    team: u64,
}

impl<'a> Races<'a> {
    /// `None` also if the kernel may order its accesses by locks or flags, which stamps do not follow.
    pub(super) fn new(kernel: &Kernel, func: &mut Function, memory: &'a Memory) -> Option<Self> {
        let has = |wanted: &dyn Fn(Value) -> bool| func.instructions().any(wanted);
        let may_lock = has(&|inst| {
            matches!(func[inst].op, Op::Atomic(AtomicOp::Exchange | AtomicOp::CompareExchange, _))
                && memory.class(func[inst].args[0]).is_some()
        });
        let has_teams = has(&|inst| func[inst].op == Op::Barrier && !is_group_barrier(func, inst));
        let team = if has_teams { kernel.full_sub_group().into() } else { 1 };
        (!may_lock && !memory.tracked.locals.is_empty()).then(|| Self {
            memory,
            epoch: func.vars.push(Type::I32),
            team,
        })
    }

    pub fn start(&self, b: &mut Builder) {
        let first = b.constant(Type::I32, 1);
        b.set(self.epoch, first);
    }

    fn class(&self, access: &Access) -> Option<Class> {
        self.memory.class(access.address).filter(|class| class.space == Space::Local)
    }

    pub fn before(&self, b: &mut Builder, inst: Value, reporter: &mut Reporter) {
        for access in accesses(b.func, inst) {
            let Some(class) = self.class(&access) else { continue };
            let (touch, changes) = match b.func[inst].op {
                Op::Atomic(..) => (Touch::Atomic, None),
                // That is how an atomic load looks.
                Op::Load(mem) if mem.volatile && class.has_atomics => continue,
                Op::Store(_) => (Touch::Write, Some(differs(b, access.address, b.func[inst].args[1]))),
                _ => (if access.is_written { Touch::Write } else { Touch::Read }, None),
            };
            for_each_unit(b, access.bytes, class.unit, |b, distance| {
                let (address, span) =
                    (b.ptr_add(access.address, distance), self.memory.spans[access.address].advanced(b, distance));
                self.touch(b, (class, address, span), touch, changes, reporter);
            });
        }
    }

    /// Work-items that all write the same value do no harm, so a write only races with another if it `changes` that.
    fn touch(
        &self,
        b: &mut Builder,
        (class, address, span): (Class, Value, Span),
        own: Touch,
        changes: Option<Value>,
        reporter: &mut Reporter,
    ) {
        let (epoch, several, item) = (b.get(self.epoch), items(b), item(b));
        let me = b.binary_const(BinaryOp::And, item, !(self.team - 1));
        for other in [Touch::Write, Touch::Read, Touch::Atomic].into_iter().take(2 + usize::from(class.has_atomics)) {
            let cell = class.stamp(b, address, span, other);
            let stamp = b.load(Space::Local, Type::I32, cell);
            let who = b.binary(BinaryOp::Sub, stamp, epoch);
            let (is_recent, is_other) = (b.compare(Condition::ULe, who, several), b.compare(Condition::Ne, who, me));
            let is_shared = b.binary(BinaryOp::And, is_recent, is_other);
            let races = if other == own {
                changes.map(|changes| b.binary(BinaryOp::And, is_shared, changes))
            } else {
                Some(is_shared)
            };
            if let Some(races) = races {
                reporter.report_if(b, races, Fault::Race { own, other }, Some(span.object), &[span.offset, who]);
            }
            if other == own {
                let who = if own == Touch::Write { me } else { b.select(is_shared, several, me) };
                let stamp = b.binary(BinaryOp::Add, epoch, who);
                b.store(Space::Local, cell, stamp);
            }
        }
    }

    pub fn after(&self, b: &mut Builder, inst: Value, reporter: &mut Reporter) {
        if is_group_barrier(b.func, inst) {
            let (epoch, items) = (b.get(self.epoch), items(b));
            let last = b.binary(BinaryOp::Add, epoch, items);
            let next = b.binary_const(BinaryOp::Add, last, 1);
            return b.set(self.epoch, next);
        }
        // The lanes of one vector all read the stamps before any writes them, so they look whose value has stayed.
        if let (Op::Store(_), Some(access)) = (b.func[inst].op, accesses(b.func, inst).first())
            && self.class(access).is_some()
        {
            let (zero, span) = (reporter.word(b, Type::I64, word::ZERO), self.memory.spans[access.address]);
            let again = b.ptr_add(access.address, zero);
            let (is_lost, several) = (differs(b, again, b.func[inst].args[1]), items(b));
            let fault = Fault::Race { own: Touch::Write, other: Touch::Write };
            reporter.report_if(b, is_lost, fault, Some(span.object), &[span.offset, several]);
        }
    }
}

/// Whether local memory holds other bits than a value's.
fn differs(b: &mut Builder, address: Value, value: Value) -> Value {
    let ty = b.ty(value).as_int();
    let (held, bits) = (b.load(Space::Local, ty, address), b.cast(Cast::Bitcast, ty, value));
    b.compare(Condition::Ne, held, bits)
}

fn for_each_unit(b: &mut Builder, bytes: Bytes, unit: u64, mut body: impl FnMut(&mut Builder, Value)) {
    if let Bytes::Fixed(bytes @ ..=MAX_STRAIGHT_BYTES) = bytes {
        for distance in (0..bytes).step_by(unit as usize) {
            let distance = b.constant(Type::I64, distance);
            body(b, distance);
        }
        return;
    }
    let bounds = [b.constant(Type::I64, 0), bytes.value(b)];
    let has_any = b.compare_const(Condition::Ne, bounds[1], 0);
    when(b, has_any, |b| counted_loop(b, bounds, unit, body));
}
