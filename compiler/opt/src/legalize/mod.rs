//! Rewrites what generators do not take, once for all of them.

pub mod atomics;
pub mod bind;
pub mod block_moves;
pub mod division;
pub mod exponents;
pub mod half;
mod odd_integers;

use rustc_hash::FxHashMap;
use tandem_ir::{Builder, Cast, Function, Node, Op, Rewrite, Type, Value};

use crate::edit::variables::map_uses;

/// Leaves only the lane types that processors have.
pub fn legalize_types(func: &mut Function) {
    retype(func, half::container, half::is_involved, half::expand);
    retype(func, odd_integers::container, odd_integers::is_involved, odd_integers::expand);
}

/// Moves values into the type that `container` gives for theirs.
///
/// `is_involved` picks instructions by their operation, result type and first operand's type. `expand` gets each of them
/// with its old result type, its new operands, and the old type of the first.
fn retype(
    func: &mut Function,
    container: fn(Type) -> Type,
    is_involved: fn(Op, Type, Type) -> bool,
    expand: fn(&mut Builder, &Node, Type) -> Option<Value>,
) {
    let operand_type = |func: &Function, node: &Node| {
        node.args.get(usize::from(matches!(node.op, Op::Store(_)))).map_or(Type::VOID, |&arg| func.ty(arg))
    };
    let is_affected =
        |node: &Node| container(node.ty) != node.ty || is_involved(node.op, node.ty, operand_type(func, node));
    if !func.values.values().any(is_affected) {
        return;
    }
    receive_in_containers(func, container);
    let operand_types: FxHashMap<_, _> =
        func.instructions().map(|inst| (inst, operand_type(func, &func[inst]))).collect();
    for block in func.reverse_postorder() {
        func[block].params.clone().into_iter().for_each(|param| func[param].ty = container(func.ty(param)));
        map_uses(func, block, |b, value| match b.func[value] {
            Node { op: op @ (Op::Const(_) | Op::Undef), ty, .. } => b.func.floating(op, container(ty), &[]),
            _ => value,
        });
    }
    func.rewrite(|b, inst, node| {
        let operand = operand_types[&inst];
        match is_involved(node.op, node.ty, operand).then(|| expand(b, node, operand)).flatten() {
            Some(_) if node.ty == Type::VOID => Rewrite::Remove,
            Some(value) => Rewrite::With(value),
            None => {
                b.func[inst].ty = container(node.ty);
                Rewrite::Keep
            }
        }
    });
}

/// The host may leave anything in the spare bits of an argument.
fn receive_in_containers(func: &mut Function, container: fn(Type) -> Type) {
    for index in 0..func.params().len() {
        let (old, ty) = (func.params()[index], func.ty(func.params()[index]));
        if ty.is_int() && container(ty) != ty {
            let param = func.values.push(Node::new(Op::Param, container(ty), &[]));
            func[old] = Node::new(Op::Cast(Cast::Trunc), ty, &[param]);
            func[Function::ENTRY].params[index] = param;
            func[Function::ENTRY].insts.insert(0, old);
        }
    }
}
