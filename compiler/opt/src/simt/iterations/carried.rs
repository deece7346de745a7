//! What a loop does with the values that it carries from pass to pass.

use cranelift_entity::SecondaryMap;
use tandem_ir::{BinaryOp, Builder, Cfg, Flags, Function, Node, Op, Rewrite, Slot, SlotData, Type, Value};

use super::MAX_LANES;
use crate::analysis::trips::step;
use crate::scalar::dead_code::remove_dead_code;

#[derive(Clone, Copy)]
pub enum Carried {
    Counter(i64),
    /// Each lane gathers its own part in this slot.
    Total {
        op: BinaryOp,
        ty: Type,
        parts: Slot,
    },
    /// Rounding makes the order matter. So the lanes leave the other operands in this slot, a row for each, and the
    /// operation then takes them one after another.
    Ordered {
        op: Op,
        ty: Type,
        position: usize,
        terms: Slot,
    },
}

impl Carried {
    pub fn of(func: &mut Function, param: Value, next: Value, uses: &SecondaryMap<Value, u32>) -> Option<Self> {
        if let Some(step) = step(func, param, next) {
            return Some(Self::Counter(step));
        }
        let ty = Some(func.ty(param)).filter(|ty| !ty.is_bool() && uses[param] == 1 && uses[next] == 1)?;
        let rows = |count: u64| SlotData::temporary(count * MAX_LANES * u64::from(ty.bytes()), 64);
        if let Some(op) = total_of(func, param, next, uses) {
            return Some(Self::Total { op, ty, parts: func.slots.push(rows(1)) });
        }
        let (op, position) = (func[next].op, func[next].args.iter().position(|&arg| arg == param)?);
        (ty.is_float() && matches!(op, Op::Binary(_) | Op::Fma)).then(|| Self::Ordered {
            op,
            ty,
            position,
            terms: func.slots.push(rows(3)),
        })
    }

    /// A total does not move.
    pub fn step(self) -> i64 {
        if let Self::Counter(step) = self { step } else { 0 }
    }
}

/// How a node combines its operand at this position with the rest, if it does no more than that.
fn combination(node: &Node, position: usize) -> Option<BinaryOp> {
    match (node.op, position) {
        (Op::Fma, 2) | (Op::Binary(BinaryOp::FSub), 0) => Some(BinaryOp::FAdd),
        (Op::Binary(BinaryOp::Sub), 0) => Some(BinaryOp::Add),
        (Op::Binary(op), _) => op.identity(node.ty).map(|_| op),
        _ => None,
    }
}

/// A total must pass through one kind of operation, and nothing else may see it on the way.
fn total_of(func: &Function, param: Value, next: Value, uses: &SecondaryMap<Value, u32>) -> Option<BinaryOp> {
    let (mut kind, mut total) = (None, param);
    for inst in func.instructions() {
        let node = &func[inst];
        let Some(position) = node.args.iter().position(|&arg| arg == total) else { continue };
        let op = combination(node, position)?;
        let is_exact = !op.is_float() || matches!(op, BinaryOp::FMin | BinaryOp::FMax);
        if uses[total] != 1 || *kind.get_or_insert(op) != op || !(is_exact || node.flags.contains(Flags::REASSOC)) {
            return None;
        }
        total = inst;
    }
    kind.filter(|_| total == next)
}

/// Turns `c ? total + x : total` into `total + (c ? x : 0)`, and likewise for other operations.
pub fn choose_terms(func: &mut Function, carried: &[Value]) {
    func.rewrite(|b, _, node| {
        let (Op::Select, &[condition, yes, no]) = (node.op, &node.args[..]) else { return Rewrite::Keep };
        let changes_if = carried.contains(&no);
        let (total, mut changed) = if changes_if { (no, b.func[yes].clone()) } else { (yes, b.func[no].clone()) };
        let position = changed.args.iter().position(|&arg| arg == total).filter(|_| carried.contains(&total));
        let Some((position, op)) = position.and_then(|at| Some((at, combination(&changed, at)?))) else {
            return Rewrite::Keep;
        };
        for (index, term) in changed.args.iter_mut().enumerate().filter(|&(index, _)| index != position) {
            // Subtracting zero changes nothing, and neither does adding its product with -0.
            let is_zero = index == 1 && changed.op != Op::Binary(op);
            let nothing = b.constant(node.ty, op.identity(node.ty).filter(|_| !is_zero).unwrap_or(0));
            *term = if changes_if { b.select(condition, *term, nothing) } else { b.select(condition, nothing, *term) };
        }
        Rewrite::With(b.push_flagged(changed.op, node.ty, &changed.args, changed.flags & Flags::REASSOC))
    });
    remove_dead_code(func, &Cfg::new(func));
}

/// The address of a lane's part in a row of a slot.
pub fn part(b: &mut Builder, (slot, row): (Slot, usize), ty: Type, lane: Value) -> Value {
    let (start, index) =
        (b.push(Op::Slot(slot), Type::PTR, &[]), b.binary_const(BinaryOp::Add, lane, row as u64 * MAX_LANES));
    let offset = b.binary_const(BinaryOp::Mul, index, ty.bytes().into());
    b.ptr_add(start, offset)
}
