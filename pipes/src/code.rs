//! The IR that stands in for `PipeRead` and `PipeWrite`.

use std::mem::offset_of;

use tandem_ir::{BinaryOp, Builder, Condition, Function, Node, Op, Rewrite, SlotData, Space, Type, Value};

use crate::End;
use crate::ring::{Header, slots};

/// A `PipeRead` or a `PipeWrite`.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub end: End,
    pub ring: Value,
    pub packet: Value,
    pub bytes: u32,
    pub blocking: bool,
}

impl Transfer {
    pub fn of(node: &Node) -> Option<Self> {
        let (end, bytes, blocking) = match node.op {
            Op::PipeRead { bytes, blocking } => (End::Read, bytes, blocking),
            Op::PipeWrite { bytes, blocking } => (End::Write, bytes, blocking),
            _ => return None,
        };
        Some(Self { end, ring: node.args[0], packet: node.args[1], bytes, blocking })
    }

    /// Replaces every transfer by what `lower` builds, which may span blocks and gives the result.
    pub fn replace_all(func: &mut Function, mut lower: impl FnMut(&mut Builder, Self) -> Value) {
        func.rewrite(|b, _, node| match Self::of(node) {
            Some(transfer) => Rewrite::With(lower(b, transfer)),
            None => Rewrite::Keep,
        });
    }

    /// Copies between the kernel's packet and `other`, in the direction of the transfer.
    fn copy(self, b: &mut Builder, other: (Space, Value)) {
        let space = if matches!(b.func[self.packet].op, Op::Slot(_)) { Space::Private } else { Space::Generic };
        match self.end {
            End::Read => b.copy((space, self.packet), other, self.bytes.into()),
            End::Write => b.copy(other, (space, self.packet), self.bytes.into()),
        }
    }

    /// Leaves the work to a function: `call` gets the address of a packet, and gives whether it moved.
    /// That packet is a copy, so that the kernel's own variable can still live in registers.
    pub fn by_call(self, b: &mut Builder, call: impl FnOnce(&mut Builder, Value) -> Value) -> Value {
        let copy = b.func.add_slot(SlotData::temporary(self.bytes.into(), 16));
        if self.end == End::Write {
            self.copy(b, (Space::Private, copy));
            return call(b, copy);
        }
        let moved = call(b, copy);
        let (deliver, next) = (b.func.add_block(), b.func.add_block());
        b.branch(moved, deliver, next);
        b.block = deliver;
        self.copy(b, (Space::Private, copy));
        b.jump(next, &[]);
        b.block = next;
        moved
    }
}

/// Makes pipe operations safe for work-items that run in parallel. Every handle must be the ring of a [`crate::Pipe`].
pub fn lower_for_cpu(func: &mut Function) {
    Transfer::replace_all(func, |b, transfer| {
        transfer.by_call(b, |b, packet| {
            let function = load(b, Space::Constant, Type::PTR, transfer.ring, offset_of!(Header, transfer));
            let numbers = [transfer.bytes.into(), u64::from(transfer.end == End::Write), transfer.blocking.into()];
            let [bytes, write, blocking] = numbers.map(|number| b.constant(Type::I64, number));
            let moved = b.push(Op::CallIndirect, Type::I64, &[function, transfer.ring, packet, bytes, write, blocking]);
            b.compare_const(Condition::Ne, moved, 0)
        })
    });
}

fn load(b: &mut Builder, space: Space, ty: Type, ring: Value, offset: usize) -> Value {
    let field = b.ptr_offset(ring, offset as i64);
    b.load(space, ty, field)
}

/// Loads [`crate::Ring::tag`].
pub fn load_tag(b: &mut Builder, ring: Value) -> Value {
    load(b, Space::Global, Type::I32, ring, offset_of!(Header, tag))
}

/// The steps of a transfer on a ring that no other thread uses.
pub struct Inline {
    pub transfer: Transfer,
    /// If it is known when the kernel is compiled. The packets of the ring have the size of the transfer.
    pub capacity: Option<u32>,
    /// Whether [`Self::lend_room`] does.
    pub lends: bool,
}

impl Inline {
    fn counter(&self, b: &mut Builder, end: End) -> Value {
        let offset = if end == End::Read { offset_of!(Header, read) } else { offset_of!(Header, written) };
        b.ptr_offset(self.transfer.ring, offset as i64)
    }

    /// Whether a packet can move.
    pub fn is_ready(&self, b: &mut Builder) -> Value {
        let [read, written] = [End::Read, End::Write].map(|end| {
            let counter = self.counter(b, end);
            b.load(Space::Global, Type::I64, counter)
        });
        if self.transfer.end == End::Read {
            return b.compare(Condition::Ne, read, written);
        }
        let room = load(b, Space::Global, Type::I64, self.transfer.ring, offset_of!(Header, room));
        let fill = b.binary(BinaryOp::Sub, written, read);
        b.compare(Condition::ULt, fill, room)
    }

    /// Says whether a reader is blocked. Such a reader will take the next packet before it does anything else, so
    /// the writer may go on as if it had. That halves the switches on a channel of depth 1, and changes no outcome.
    pub fn lend_room(&self, b: &mut Builder, blocked: bool) {
        let spare =
            |&capacity: &u32| self.lends && self.transfer.end == End::Read && slots(capacity) > u64::from(capacity);
        if let Some(capacity) = self.capacity.filter(spare) {
            let field = b.ptr_offset(self.transfer.ring, offset_of!(Header, room) as i64);
            let room = b.constant(Type::I64, u64::from(capacity) + u64::from(blocked));
            b.store(Space::Global, field, room);
        }
    }

    /// Moves a packet, which must be possible.
    pub fn move_packet(&self, b: &mut Builder) {
        let counter = self.counter(b, self.transfer.end);
        let count = b.load(Space::Global, Type::I64, counter);
        let mask = match self.capacity {
            Some(capacity) => b.constant(Type::I64, slots(capacity) - 1),
            None => {
                let mask = load(b, Space::Global, Type::I32, self.transfer.ring, offset_of!(Header, mask));
                b.resize(Type::I64, mask, false)
            }
        };
        let index = b.binary(BinaryOp::And, count, mask);
        let offset = b.binary_const(BinaryOp::Mul, index, self.transfer.bytes.into());
        let packets = b.ptr_offset(self.transfer.ring, size_of::<Header>() as i64);
        let slot = b.ptr_add(packets, offset);
        self.transfer.copy(b, (Space::Global, slot));
        let count = b.binary_const(BinaryOp::Add, count, 1);
        b.store(Space::Global, counter, count);
    }

    /// The address of [`crate::Ring::waiter`].
    pub fn waiter(&self, b: &mut Builder) -> Value {
        b.ptr_offset(self.transfer.ring, offset_of!(Header, waiter) as i64)
    }
}
