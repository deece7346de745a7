//! Changes that passes share. None of them alters what a function computes.

pub mod canonical;
pub mod copy;
pub mod span;
pub mod variables;

use tandem_ir::{BinaryOp, Block, Builder, Condition, Edge, Function, Terminator, Value};

/// Moves the instructions from `index` on, and the terminator, to a new block that `block` jumps to.
pub fn split_block(func: &mut Function, block: Block, index: usize) -> Block {
    let rest = func.add_block();
    func[rest].insts = func[block].insts.split_off(index);
    func[rest].term = std::mem::replace(&mut func[block].term, Terminator::Jump(rest.into()));
    (func[rest].term_pos, func[rest].cold) = (func[block].term_pos, func[block].cold);
    rest
}

/// Sends the edges from `sources` to `target` through a new block.
pub fn interpose(func: &mut Function, sources: &[Block], target: Block) -> Block {
    let between = func.add_block();
    let params: Vec<_> =
        func[target].params.clone().iter().map(|&param| func.add_param(between, func.ty(param))).collect();
    func[between].term = Terminator::Jump(Edge::new(target, &params));
    func[between].cold = func[target].cold;
    for &source in sources {
        redirect(func, source, target, between);
    }
    between
}

pub fn redirect(func: &mut Function, source: Block, old: Block, new: Block) {
    func[source].term.edges_mut().iter_mut().filter(|edge| edge.to == old).for_each(|edge| edge.to = new);
}

/// A new block, as cold as the one that the builder is in.
pub fn sibling(b: &mut Builder) -> Block {
    let block = b.func.add_block();
    b.func[block].cold = b.func[b.block].cold;
    block
}

/// Runs `body` for `start`, `start + step` and so on below `end`, and at least once.
pub fn counted_loop(b: &mut Builder, [start, end]: [Value; 2], step: u64, body: impl FnOnce(&mut Builder, Value)) {
    if b.func.as_const(start).zip(b.func.as_const(end)).is_some_and(|(start, end)| start + step >= end) {
        return body(b, start);
    }
    let header = sibling(b);
    let counter = b.func.add_param(header, b.ty(start));
    b.jump(header, &[start]);
    b.block = header;
    body(b, counter);
    let (next, after) = (b.binary_const(BinaryOp::Add, counter, step), sibling(b));
    let goes_on = b.compare(Condition::ULt, next, end);
    b.branch(goes_on, Edge::new(header, &[next]), after);
    b.block = after;
}

/// Runs `body` only if `condition` holds.
pub fn when(b: &mut Builder, condition: Value, body: impl FnOnce(&mut Builder)) {
    let (inside, after) = (sibling(b), sibling(b));
    b.branch(condition, inside, after);
    b.block = inside;
    body(b);
    b.jump(after, &[]);
    b.block = after;
}

/// Makes a function without results return at once unless what `test` computes holds.
pub fn skip_unless(func: &mut Function, test: impl FnOnce(&mut Builder) -> Value) {
    let (body, skip) = (split_block(func, Function::ENTRY, 0), func.add_block());
    let mut b = Builder::new(func, Function::ENTRY);
    let holds = test(&mut b);
    b.branch(holds, body, skip);
    b.block = skip;
    b.ret(&[]);
}
