//! Replaces instructions in place.

use crate::{Builder, Function, Node, Value};

/// What becomes of an instruction in [`Function::rewrite`].
pub enum Rewrite {
    /// It stays, after whatever was emitted.
    Keep,
    /// It goes, and nothing uses it.
    Remove,
    /// It goes, and its users get this value.
    With(Value),
}

impl Function {
    /// Offers each reachable instruction to `rule`, definitions before uses, with a builder that stands just before
    /// it and has its position. The rule may branch, as long as it leaves the builder where control goes on.
    pub fn rewrite(&mut self, mut rule: impl FnMut(&mut Builder, Value, &Node) -> Rewrite) {
        for block in self.reverse_postorder() {
            let data = &mut self[block];
            let (insts, term, term_pos) =
                (std::mem::take(&mut data.insts), std::mem::take(&mut data.term), data.term_pos);
            let mut b = Builder::new(self, block);
            for inst in insts {
                b.func.resolve_args(inst);
                let node = b.func[inst].clone();
                b.pos = node.pos;
                match rule(&mut b, inst, &node) {
                    Rewrite::Keep => b.func[b.block].insts.push(inst),
                    Rewrite::Remove => {}
                    Rewrite::With(value) => b.func.replace(inst, value),
                }
            }
            b.pos = term_pos;
            b.terminate(term);
        }
        self.resolve_aliases();
    }
}
