//! How often a loop runs, where constants decide that.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Cfg, Function, Op, Terminator, Value, eval};

use super::edge_args;
use super::loops::Loop;

/// The longest chain of operations from a counter to the exit test.
const MAX_DEPTH: u32 = 8;

/// The number of passes through a canonical loop that tests at its latch, if that is at most `limit`.
/// Another exit may end the loop sooner. The loop's counters are simply run.
pub fn trip_count(func: &Function, cfg: &Cfg, body: &Loop, limit: u64) -> Option<u64> {
    let Terminator::Branch(condition, edges) = &func[body.latch()].term else { return None };
    let repeats_on = u64::from(edges[0].to == body.header);
    let params = &func[body.header].params;
    let mut counters: FxHashMap<_, _> = (params.iter().zip(edge_args(func, body.preheader(cfg), body.header)))
        .filter_map(|(&param, &start)| Some((param, func.as_const(start)?)))
        .collect();
    let next = edge_args(func, body.latch(), body.header);
    let mut updates: Vec<_> = params.iter().zip(next).filter(|(param, _)| counters.contains_key(param)).collect();
    for trips in 1..=limit {
        if evaluate(func, &counters, *condition, MAX_DEPTH)? != repeats_on {
            return Some(trips);
        }
        let stepped =
            updates.iter().filter_map(|&(&param, &next)| Some((param, evaluate(func, &counters, next, MAX_DEPTH)?)));
        counters = stepped.collect();
        updates.retain(|(param, _)| counters.contains_key(param));
    }
    None
}

/// The bits of a value, if constants and `counters` settle them within `depth` operations.
pub fn evaluate(func: &Function, counters: &FxHashMap<Value, u64>, value: Value, depth: u32) -> Option<u64> {
    let node = &func[value];
    match node.op {
        Op::Const(bits) => Some(bits),
        Op::Param | Op::Query(..) => counters.get(&value).copied(),
        op if op.is_pure() && depth > 0 && !node.ty.is_vector() => {
            let args: SmallVec<[u64; 3]> =
                node.args.iter().map(|&arg| evaluate(func, counters, arg, depth - 1)).collect::<Option<_>>()?;
            eval::lane(op, node.ty, func.ty(*node.args.first()?), &args)
        }
        _ => None,
    }
}

/// The constant by which `next` exceeds `param`.
pub fn step(func: &Function, param: Value, next: Value) -> Option<i64> {
    let node = &func[func.resolve(next)];
    match (node.op, &node.args[..]) {
        (Op::Binary(BinaryOp::Add), &[from, by]) if from == param => func.as_signed(by),
        _ => None,
    }
}
