//! The conditions under which accesses lie inside their objects.

use tandem_ir::{BinaryOp, Builder, Cast, Condition, Function, Op, Type, Value};

use super::Group;
use crate::access::Bytes;
use crate::spans::{Span, Spans};

/// Larger distances and scales could overflow, and are left to the exact test.
const MAX_CONSTANT: u64 = 1 << 40;

fn limit(span: Span, is_written: bool) -> Value {
    if is_written { span.writable } else { span.size }
}

pub fn is_inside(b: &mut Builder, span: Span, bytes: Value, is_written: bool) -> Value {
    let size = limit(span, is_written);
    let (starts_inside, room) =
        (b.compare(Condition::ULe, span.offset, size), b.binary(BinaryOp::Sub, size, span.offset));
    let (fits, is_empty) = (b.compare(Condition::ULe, bytes, room), b.compare_const(Condition::Eq, bytes, 0));
    let is_inside = b.binary(BinaryOp::And, starts_inside, fits);
    b.binary(BinaryOp::Or, is_inside, is_empty)
}

/// Implies that a whole group is inside. It is one comparison, with something that seldom changes in a loop.
pub fn is_surely_inside(b: &mut Builder, spans: &Spans, group: &Group) -> Value {
    let (first, span) = (group.members[0], spans[group.base]);
    let (mut start, mut end) = (i64::MAX, i64::MIN);
    for member in &group.members {
        match member.access.bytes {
            Bytes::Fixed(bytes @ ..MAX_CONSTANT) if member.distance.unsigned_abs() < MAX_CONSTANT => {
                (start, end) = (start.min(member.distance), end.max(member.distance + bytes as i64));
            }
            _ => return b.constant(Type::BOOL, 0),
        }
    }
    let size = limit(span, first.access.is_written);
    let Some((root, index, scale)) = as_element(b.func, group.base) else {
        let (offset, places) =
            (b.binary_const(BinaryOp::Add, span.offset, start as u64), places(b, size, end - start, 1));
        return b.compare(Condition::ULt, offset, places);
    };
    let lowest = b.binary_const(BinaryOp::Add, spans[root].offset, start as u64);
    let (starts_inside, room) = (b.compare(Condition::ULe, lowest, size), b.binary(BinaryOp::Sub, size, lowest));
    let (count, none) = (places(b, room, end - start, scale), b.constant(Type::I64, 0));
    let count = b.select(starts_inside, count, none);
    // Below this, an index means the same however it is extended.
    let count = b.binary_const(BinaryOp::UMin, count, b.ty(index).mask() >> 1);
    let count = b.resize(b.ty(index), count, false);
    b.compare(Condition::ULt, index, count)
}

/// How many places, `stride` apart, `bytes` can have in `room`.
fn places(b: &mut Builder, room: Value, bytes: i64, stride: u64) -> Value {
    let spare = b.binary_const(BinaryOp::Add, room, stride.wrapping_sub(bytes as u64));
    let spare = b.binary_const(BinaryOp::SMax, spare, 0);
    b.binary_const(BinaryOp::UDiv, spare, stride)
}

/// Reads an address as `root + index * scale`. A 32-bit index stays that narrow, which halves the work of vector code.
fn as_element(func: &Function, address: Value) -> Option<(Value, Value, u64)> {
    let (Op::PtrAdd, &[root, bytes]) = (func[address].op, &func[address].args[..]) else { return None };
    let constant = func[bytes].args.get(1).and_then(|&arg| func.as_const(arg));
    let (index, scale) = match (func[bytes].op, constant) {
        (Op::Binary(BinaryOp::Mul), Some(scale @ 1..MAX_CONSTANT)) => (func[bytes].args[0], scale),
        (Op::Binary(BinaryOp::Shl), Some(shift @ ..32)) => (func[bytes].args[0], 1 << shift),
        _ => (bytes, 1),
    };
    let narrow = matches!(func[index].op, Op::Cast(Cast::SExt | Cast::ZExt)).then(|| func[index].args[0]);
    let index = narrow.filter(|&narrow| func.ty(narrow) == Type::I32).unwrap_or(index);
    (func[root].op.is_floating() || func.params().contains(&root)).then_some((root, index, scale))
}
