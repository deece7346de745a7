//! One thread runs a whole work-group, so atomics on its memory are plain operations.
//! Runs after vectorization, which has by then put them in sequence.

use tandem_ir::{Condition, Function, Op, Rewrite, Space};

pub fn relax_group_atomics(func: &mut Function) {
    if !func.values.values().any(|node| matches!(node.op, Op::Atomic(..))) {
        return;
    }
    func.rewrite(|b, _, node| {
        let Op::Atomic(op, space @ (Space::Local | Space::Private)) = node.op else { return Rewrite::Keep };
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
    });
}
