//! Makes one atomic of the loop that adds to a float by compare-and-exchange.
//!
//! OpenCL C 1.2 has no other way to do it. As a loop it could be a lock, which keeps its region scalar.

use rustc_hash::FxHashSet;
use tandem_ir::{AtomicOp, BinaryOp, Block, Builder, Cast, Condition, Edge, Function, Op, Terminator, UnaryOp, Value};

pub fn replace_retry_loops(func: &mut Function) -> bool {
    let blocks = func.reverse_postorder();
    let found: Vec<_> = blocks.iter().filter_map(|&block| RetryLoop::new(func, block)).collect();
    let replaced: FxHashSet<_> = found.iter().map(|retry| retry.block).collect();
    found.iter().for_each(|retry| retry.replace(func));
    for &block in &blocks {
        let entries = func[block].term.edges_mut().iter_mut().filter(|edge| replaced.contains(&edge.to));
        entries.for_each(|edge| edge.args.clear());
    }
    if !found.is_empty() {
        func.resolve_aliases();
    }
    !found.is_empty()
}

/// A block that repeats until it has exchanged `seen` for `sum`.
struct RetryLoop {
    block: Block,
    exchange: Value,
    /// A load of the address, or the result of the last attempt.
    seen: Value,
    sum: Value,
    term: Value,
    /// What depends on `seen`, or on the outcome.
    varying: FxHashSet<Value>,
    exit: Edge,
}

fn without_bitcasts(func: &Function, value: Value) -> Value {
    if func[value].op == Op::Cast(Cast::Bitcast) { without_bitcasts(func, func[value].args[0]) } else { value }
}

impl RetryLoop {
    fn new(func: &Function, block: Block) -> Option<Self> {
        let (data, bits) = (&func[block], |value| without_bitcasts(func, value));
        let Terminator::Branch(test, [yes, no]) = &data.term else { return None };
        let (exit, again) = match func[*test].op {
            Op::Compare(Condition::Eq | Condition::FEq) => (yes, no),
            Op::Compare(Condition::Ne | Condition::FNe) => (no, yes),
            _ => return None,
        };
        let is_exchange = |&inst: &Value| matches!(func[inst].op, Op::Atomic(AtomicOp::CompareExchange, _));
        let is_loop = again.to == block && exit.to != block;
        let exchange = is_loop.then(|| data.insts.iter().copied().find(is_exchange))??;
        let (address, [seen, sum]) = (func[exchange].args[0], [1, 2].map(|at| bits(func[exchange].args[at])));
        let term = match (func[sum].op, &func[sum].args[..]) {
            (Op::Binary(BinaryOp::FAdd | BinaryOp::FSub), &[old, term]) if bits(old) == seen => term,
            (Op::Binary(BinaryOp::FAdd), &[term, old]) if bits(old) == seen => term,
            _ => return None,
        };
        let is_fresh = match data.params[..] {
            [param] => param == seen && bits(again.args[0]) == exchange,
            [] => matches!(func[seen].op, Op::Load(_)) && func[seen].args[0] == address && data.insts.contains(&seen),
            _ => false,
        };
        let compared = [0, 1].map(|side| bits(func[*test].args[side]));
        let mut varying = FxHashSet::from_iter([seen, exchange]);
        for &inst in &data.insts {
            varying.extend(func[inst].args.iter().any(|arg| varying.contains(arg)).then_some(inst));
        }
        let is_plain = |&inst: &Value| func[inst].op.is_pure() || [seen, exchange].contains(&inst);
        (is_fresh
            && (compared == [seen, exchange] || compared == [exchange, seen])
            && data.insts.iter().all(is_plain)
            && ![address, term].iter().any(|operand| varying.contains(operand)))
        .then(|| Self { block, exchange, seen, sum, term, varying, exit: exit.clone() })
    }

    /// Leaves the one pass that succeeds.
    fn replace(&self, func: &mut Function) {
        let (exchange, data) = (func[self.exchange].clone(), &mut func[self.block]);
        let Op::Atomic(_, space) = exchange.op else { unreachable!("an exchange is an atomic") };
        let later: Vec<_> = data.insts.extract_if(.., |inst| self.varying.contains(inst)).collect();
        (data.params, data.loop_hints, data.term) = (Vec::new(), None, Terminator::Jump(self.exit.clone()));
        let mut b = Builder::new(func, self.block);
        b.pos = exchange.pos;
        let subtracts = b.func[self.sum].op == Op::Binary(BinaryOp::FSub);
        let term = if subtracts { b.unary(UnaryOp::FNeg, self.term) } else { self.term };
        let old = b.push(Op::Atomic(AtomicOp::FAdd, space), b.ty(term), &[exchange.args[0], term]);
        for value in [self.seen, self.exchange] {
            let old = b.cast(Cast::Bitcast, b.ty(value), old);
            b.func.replace(value, old);
        }
        func[self.block].insts.extend(later);
    }
}
