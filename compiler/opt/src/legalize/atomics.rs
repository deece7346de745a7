//! Leaves only the atomics that a processor has and that other threads can see.
//!
//! One thread runs a whole work-group, so atomics on its memory are plain operations. Runs after vectorization, which
//! has by then put them in sequence.

use tandem_ir::{
    AtomicOp, BinaryOp, Block, Builder, Cast, Condition, Edge, Function, Mem, Op, Rewrite, Space, Type, Value,
};

use crate::edit::sibling;

pub fn legalize_atomics(func: &mut Function) {
    if !func.values.values().any(|node| matches!(node.op, Op::Atomic(..))) {
        return;
    }
    func.rewrite(|b, _, node| match node.op {
        Op::Atomic(op, space @ (Space::Local | Space::Private)) => {
            let old = b.load(space, node.ty, node.args[0]);
            let new = match (op.arithmetic(), &node.args[1..]) {
                (Some(op), _) => b.binary(op, old, node.args[1]),
                (None, &[expected, new]) => {
                    let matches = b.compare(Condition::Eq, old, expected);
                    b.select(matches, new, old)
                }
                (None, _) => node.args[1],
            };
            b.store(space, node.args[0], new);
            Rewrite::With(old)
        }
        Op::Atomic(AtomicOp::FAdd, space) => {
            let update = Update::start(b, space, node.ty, node.args[0]);
            let new = b.binary(BinaryOp::FAdd, update.old, node.args[1]);
            Rewrite::With(update.finish(b, new))
        }
        _ => Rewrite::Keep,
    });
}

/// A loop that computes a new value from the one in memory, until no other thread has come between.
pub struct Update {
    pub old: Value,
    top: Block,
    space: Space,
    address: Value,
}

impl Update {
    pub fn start(b: &mut Builder, space: Space, ty: Type, address: Value) -> Self {
        let (first, top) = (b.load(Mem { space, volatile: true }, ty, address), sibling(b));
        b.jump(top, &[first]);
        b.block = top;
        Self { old: b.func.add_param(top, ty), top, space, address }
    }

    /// Gives the value that was replaced.
    pub fn finish(self, b: &mut Builder, new: Value) -> Value {
        let (ty, after) = (b.ty(new), sibling(b));
        let [expected, new] = [self.old, new].map(|value| b.cast(Cast::Bitcast, ty.as_int(), value));
        let exchange = Op::Atomic(AtomicOp::CompareExchange, self.space);
        let found = b.push(exchange, ty.as_int(), &[self.address, expected, new]);
        let (has_succeeded, seen) = (b.compare(Condition::Eq, found, expected), b.cast(Cast::Bitcast, ty, found));
        b.branch(has_succeeded, after, Edge::new(self.top, &[seen]));
        b.block = after;
        self.old
    }
}
