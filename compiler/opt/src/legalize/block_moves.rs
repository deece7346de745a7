//! Expands copies and fills of constant size into loads and stores.

use tandem_ir::{BinaryOp, Builder, Function, Node, Op, Rewrite, Type, Value};

use crate::edit::counted_loop;
use crate::scalar::promote::repeat_byte;

/// The most units that are moved without a loop.
pub const MAX_UNITS: u64 = 16;

/// Expands the short ones, in the widest units that fit. The rest become calls later.
pub fn expand_short_moves(func: &mut Function, widest_bytes: u32) {
    if !func.values.values().any(|node| matches!(node.op, Op::Copy(..) | Op::Fill(_))) {
        return;
    }
    func.rewrite(|b, _, node| {
        let Some(bytes) = constant_size(b.func, node) else { return Rewrite::Keep };
        let unit = match 1 << bytes.clamp(1, widest_bytes.into()).ilog2() {
            unit @ ..=8 => Type::int(unit * 8),
            unit => Type::I64.with_lanes(unit / 8),
        };
        if bytes.div_ceil(unit.bytes().into()) > MAX_UNITS {
            return Rewrite::Keep;
        }
        expand_straight(b, node, bytes, unit);
        Rewrite::Remove
    });
}

/// The size of a copy or fill, if the instruction is one and its size is constant.
pub fn constant_size(func: &Function, node: &Node) -> Option<u64> {
    matches!(node.op, Op::Copy(..) | Op::Fill(_)).then(|| func.as_const(node.args[2]))?
}

/// Reads everything before writing anything, so the two ends may overlap. The last unit may overlap the one before.
pub fn expand_straight(b: &mut Builder, node: &Node, bytes: u64, unit: Type) {
    let step = u64::from(unit.bytes());
    let offsets: Vec<_> =
        (0..bytes.div_ceil(step)).map(|index| b.constant(Type::I64, (index * step).min(bytes - step))).collect();
    let values: Vec<_> = offsets.iter().map(|&offset| read(b, node, unit, offset)).collect();
    offsets.into_iter().zip(values).for_each(|(offset, value)| write(b, node, offset, value));
}

/// For a size that is a multiple of the unit, and ends that do not overlap.
pub fn expand_as_loop(b: &mut Builder, node: &Node, bytes: u64, unit: Type) {
    let bounds = [0, bytes / u64::from(unit.bytes())].map(|bound| b.constant(Type::I64, bound));
    counted_loop(b, bounds, 1, |b, index| {
        let offset = b.binary_const(BinaryOp::Mul, index, unit.bytes().into());
        let value = read(b, node, unit, offset);
        write(b, node, offset, value);
    });
}

fn read(b: &mut Builder, node: &Node, unit: Type, offset: Value) -> Value {
    if let Op::Copy(_, mem) = node.op {
        let address = b.ptr_add(node.args[1], offset);
        return b.load(mem, unit, address);
    }
    let lane = repeat_byte(b, unit.lane_type(), node.args[1]);
    if unit.is_vector() { b.push(Op::Splat, unit, &[lane]) } else { lane }
}

fn write(b: &mut Builder, node: &Node, offset: Value, value: Value) {
    if let Op::Copy(mem, _) | Op::Fill(mem) = node.op {
        let address = b.ptr_add(node.args[0], offset);
        b.store(mem, address, value);
    }
}
