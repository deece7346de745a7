//! Keeps an integer of up to 64 bits zero-extended in the next size that processors have.
//! Truth values stay what they are, except while they meet arithmetic or memory.

use tandem_ir::{BinaryOp, Builder, Cast, Condition, Node, Op, Type, UnaryOp, Value};

fn is_odd(ty: Type) -> bool {
    ty.is_int() && ty.bits() < 64 && ty.bits() != ty.lane_bytes() * 8
}

fn storage(ty: Type) -> Type {
    if is_odd(ty) { Type::int(ty.lane_bytes() as u16 * 8) } else { ty }
}

pub fn container(ty: Type) -> Type {
    if ty.is_bool() { ty } else { storage(ty) }
}

pub fn is_involved(op: Op, result: Type, operand: Type) -> bool {
    match op {
        Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)
        | Op::Select
        | Op::Param
        | Op::Const(_)
        | Op::Undef => false,
        Op::Cast(Cast::ZExt | Cast::SExt) if operand.is_bool() => is_odd(result),
        Op::Compare(_) | Op::Store(_) => is_odd(operand),
        Op::Unary(_) | Op::Binary(_) | Op::Cast(_) | Op::Load(_) => is_odd(result) || is_odd(operand),
        _ => false,
    }
}

pub fn expand(b: &mut Builder, node: &Node, operand: Type) -> Option<Value> {
    let unpack = |&arg: &Value| if b.ty(arg).is_bool() { b.cast(Cast::ZExt, Type::I8, arg) } else { arg };
    let args: Vec<_> = node.args.iter().map(unpack).collect();
    let (ty, width) = (storage(node.ty), u64::from(operand.bits()));
    let result = match node.op {
        Op::Unary(op) => unary(b, op, args[0], width),
        Op::Binary(op) => binary(b, op, [args[0], args[1]], width),
        Op::Compare(condition) => {
            let is_signed = matches!(condition, Condition::SLt | Condition::SLe);
            let [x, y] = [args[0], args[1]].map(|arg| if is_signed { signed(b, arg, width) } else { arg });
            return Some(b.compare(condition, x, y));
        }
        Op::Cast(cast) => {
            let x = if matches!(cast, Cast::SExt | Cast::SToF) { signed(b, args[0], width) } else { args[0] };
            if operand.is_int() && ty.is_int() { b.resize(ty, x, cast == Cast::SExt) } else { b.cast(cast, ty, x) }
        }
        op => b.push(op, ty, &args),
    };
    if !is_odd(node.ty) {
        return Some(result);
    }
    let result = b.binary_const(BinaryOp::And, result, node.ty.mask());
    Some(if node.ty.is_bool() { b.compare_const(Condition::Ne, result, 0) } else { result })
}

/// Copies bit `width - 1` into all above it.
fn signed(b: &mut Builder, x: Value, width: u64) -> Value {
    let spare = u64::from(b.ty(x).bits()) - width;
    let raised = b.binary_const(BinaryOp::Shl, x, spare);
    b.binary_const(BinaryOp::AShr, raised, spare)
}

fn unary(b: &mut Builder, op: UnaryOp, x: Value, width: u64) -> Value {
    let x = match op {
        UnaryOp::Abs => signed(b, x, width),
        UnaryOp::Ctz => b.binary_const(BinaryOp::Or, x, 1 << width),
        _ => x,
    };
    let (result, spare) = (b.unary(op, x), u64::from(b.ty(x).bits()) - width);
    if op == UnaryOp::Clz { b.binary_const(BinaryOp::Sub, result, spare) } else { result }
}

fn binary(b: &mut Builder, op: BinaryOp, [mut x, mut y]: [Value; 2], width: u64) -> Value {
    use BinaryOp::{AShr, LShr, Or, RotL, SDiv, SMax, SMin, SMulHi, SRem, Shl, Sub, UMulHi, URem};
    if matches!(op, SDiv | SRem | SMin | SMax | SMulHi | AShr) {
        x = signed(b, x, width);
    }
    match op {
        Shl | LShr | AShr | RotL => y = b.binary_const(URem, y, width),
        SDiv | SRem | SMin | SMax => y = signed(b, y, width),
        // With one factor at the top of its container, the container's upper half is the odd width's.
        SMulHi | UMulHi => y = b.binary_const(Shl, y, u64::from(b.ty(y).bits()) - width),
        _ => {}
    }
    if op != RotL {
        return b.binary(op, x, y);
    }
    let width = b.constant(b.ty(x), width);
    let rest = b.binary(Sub, width, y);
    let (upper, lower) = (b.binary(Shl, x, y), b.binary(LShr, x, rest));
    b.binary(Or, upper, lower)
}
