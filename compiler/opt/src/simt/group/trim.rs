//! Ends the loop over a region's work-items where the rest have nothing to do, as under `if (id < half)`.

use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Block, Builder, Cfg, Condition, Function, Op, Query, Terminator, Type, Value};

use crate::analysis::linear::{Sum, Term, Widening};
use crate::edit::copy::import_floating;

/// The longest chain of operations that is repeated in front of the loop.
const MAX_DEPTH: u32 = 6;

/// A loop may end at the greatest of this many limits.
const MAX_LIMITS: usize = 4;

/// Only work-items with `id * factor < bound`, or `<=` if inclusive, do anything.
#[derive(Clone, Copy, PartialEq)]
struct Limit {
    bound: Value,
    factor: u64,
    is_signed: bool,
    is_inclusive: bool,
}

/// Where the busy work-items end in one dimension.
pub struct End(SmallVec<[Limit; 2]>);

impl End {
    pub fn find(func: &Function, cfg: &Cfg, dimension: u8) -> Option<Self> {
        // Every work-item hands the same values to the next region, so the first can do that alone.
        let is_shared = |inst: Value| matches!(func[func[inst].args[0]].op, Op::Slot(_));
        let acts = |&inst: &Value| match func[inst].op {
            Op::Store(_) => !is_shared(inst),
            op => op.has_effect() && op != Op::Fence,
        };
        let mut limits = SmallVec::new();
        for &block in cfg.order.iter().filter(|&&block| func[block].insts.iter().any(acts)) {
            let mut above = std::iter::successors(Some(block), |&block| cfg.immediate_dominator(block));
            let limit = above.find_map(|block| on_entering(func, cfg, block, dimension))?;
            limits.extend((!limits.contains(&limit)).then_some(limit));
        }
        (limits.len() <= MAX_LIMITS).then_some(Self(limits))
    }

    /// Computes the end, from 1 to `size`, where `args` stand for the region's parameters.
    pub fn emit(&self, b: &mut Builder, source: &Function, args: &[Value], size: u64) -> Value {
        let b = &mut Builder::folding(b.func, b.block);
        let end = self.0.iter().fold(b.constant(Type::I64, 1), |end, limit| {
            let bound = repeat(b, source, args, limit.bound);
            let bound = b.resize(Type::I64, bound, limit.is_signed);
            let bound = if limit.is_signed { b.binary_const(BinaryOp::SMax, bound, 0) } else { bound };
            let bound = b.binary_const(BinaryOp::UMin, bound, size * limit.factor);
            let rounded = b.binary_const(BinaryOp::Add, bound, limit.factor - u64::from(!limit.is_inclusive));
            let own = b.binary_const(BinaryOp::UDiv, rounded, limit.factor);
            b.binary(BinaryOp::UMax, end, own)
        });
        b.binary_const(BinaryOp::UMin, end, size)
    }

    /// The end, if it is always the same.
    pub fn constant(&self, source: &Function, size: u64) -> Option<u64> {
        self.0.iter().all(|limit| source.as_const(limit.bound).is_some()).then(|| {
            let mut scratch = Function::new("", &[], &[]);
            let end = self.emit(&mut Builder::new(&mut scratch, Function::ENTRY), source, &[], size);
            scratch.as_const(end)
        })?
    }
}

fn on_entering(func: &Function, cfg: &Cfg, block: Block, dimension: u8) -> Option<Limit> {
    let &[from] = cfg.predecessors(block) else { return None };
    let Terminator::Branch(condition, edges) = &func[from].term else { return None };
    implied(func, *condition, edges[0].to == block, dimension, MAX_DEPTH)
}

/// A limit that follows from a condition's outcome.
fn implied(func: &Function, condition: Value, holds: bool, dimension: u8, depth: u32) -> Option<Limit> {
    use Condition::{Eq, Ne, SLe, SLt, ULe, ULt};
    let (node, depth) = (&func[condition], depth.checked_sub(1)?);
    let limit = |[ids, bound]: [Value; 2], is_signed, is_inclusive| {
        let factor = factor_of(func, ids, dimension).filter(|_| is_known_before(func, bound, MAX_DEPTH))?;
        Some(Limit { bound, factor, is_signed, is_inclusive })
    };
    match (node.op, &node.args[..], holds) {
        (Op::Binary(BinaryOp::And), sides, true) | (Op::Binary(BinaryOp::Or), sides, false) => {
            sides.iter().find_map(|&side| implied(func, side, holds, dimension, depth))
        }
        (Op::Compare(Eq), &[a, b], true) | (Op::Compare(Ne), &[a, b], false) => {
            limit([a, b], false, true).or_else(|| limit([b, a], false, true))
        }
        (Op::Compare(test @ (SLt | SLe | ULt | ULe)), &[a, b], _) => {
            limit(if holds { [a, b] } else { [b, a] }, matches!(test, SLt | SLe), matches!(test, SLe | ULe) == holds)
        }
        _ => None,
    }
}

/// The factor of one local id in a sum of local ids, which is too small to wrap.
fn factor_of(func: &Function, value: Value, dimension: u8) -> Option<u64> {
    let mut sum = Sum::new(func.ty(value).bits());
    sum.add(func, Term { value, widening: Widening::None, factor: 1 });
    let is_id = |term: &Term| matches!(func[term.value].op, Op::Query(Query::LocalId, _));
    let is_plain = sum.terms.iter().all(|term| is_id(term) && (1..=8192).contains(&term.factor));
    let own = sum.terms.iter().find(|term| func[term.value].op == Op::Query(Query::LocalId, dimension))?;
    (is_plain && sum.constant == 0 && sum.bits >= 32).then_some(own.factor as u64)
}

fn is_known_before(func: &Function, value: Value, depth: u32) -> bool {
    match func[value].op {
        Op::Const(_) => true,
        Op::Param => func.params().contains(&value),
        Op::Query(query, _) => matches!(query, Query::GroupId | Query::GlobalSize | Query::NumGroups),
        Op::Binary(_) | Op::Cast(_) if depth > 0 => {
            func[value].args.iter().all(|&arg| is_known_before(func, arg, depth - 1))
        }
        _ => false,
    }
}

fn repeat(b: &mut Builder, source: &Function, args: &[Value], value: Value) -> Value {
    let node = &source[value];
    match source.params().iter().position(|&param| param == value) {
        Some(index) => args[index],
        None if node.op.is_floating() => import_floating(b.func, source, value, 0),
        None => {
            let operands: Vec<_> = node.args.iter().map(|&arg| repeat(b, source, args, arg)).collect();
            b.push(node.op, node.ty, &operands)
        }
    }
}
