//! Fuses multiplications into the additions that are their only users.
//!
//! Runs once, before any code is copied for vectorization, so that all work-items round alike.

use tandem_ir::{BinaryOp, Flags, Function, Op, Rewrite, UnaryOp};

use crate::analysis::use_counts;

pub fn fuse_multiply_add(func: &mut Function) {
    let uses = use_counts(func);
    func.rewrite(|b, _, node| {
        let Op::Binary(op @ (BinaryOp::FAdd | BinaryOp::FSub)) = node.op else { return Rewrite::Keep };
        let fuses = |&side: &usize| {
            let product = &b.func[node.args[side]];
            product.op == Op::Binary(BinaryOp::FMul)
                && (product.flags & node.flags).contains(Flags::CONTRACT)
                && uses[node.args[side]] == 1
        };
        let Some(side) = (0..2).find(fuses) else { return Rewrite::Keep };
        let product = &b.func[node.args[side]].args;
        let mut args = [product[0], product[1], node.args[1 - side]];
        if op == BinaryOp::FSub {
            let negated = if side == 0 { 2 } else { 0 };
            args[negated] = b.unary(UnaryOp::FNeg, args[negated]);
        }
        Rewrite::With(b.push_flagged(Op::Fma, node.ty, &args, node.flags))
    });
}
