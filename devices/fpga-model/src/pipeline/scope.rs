//! One loop, or the code outside all loops, and how values and addresses change from one iteration to the next.

use rustc_hash::FxHashSet;
use tandem_ir::{BinaryOp, Block, Cast, Function, Hint, Op, Space, Terminator, Unroll, Value};
use tandem_opt::analysis::edge_args;
use tandem_opt::analysis::linear::{self, Sum, Widening};
use tandem_opt::analysis::loops::{Loop, LoopId};

use super::written::{SourceLoop, Written};

/// Further tests of a loop's exit are not looked at.
const MAX_TESTS: usize = 16;

pub struct Scope<'a> {
    pub written: &'a Written<'a>,
    pub id: Option<LoopId>,
    pub source: Option<&'a SourceLoop>,
    varying: FxHashSet<Value>,
}

/// A pointer plus `constant + Σ factor * value`. The pointer is among the terms, which are sorted.
#[derive(Clone)]
pub struct Address {
    pub terms: Vec<Term>,
    pub constant: i64,
    pub motion: Motion,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    pub value: Value,
    pub factor: i64,
}

/// A test that compares a counter with a value that the loop does not change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bound {
    pub first: Value,
    pub step: i64,
    pub end: Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    /// By this many bytes per iteration.
    Stride(i64),
    /// To new ground in each iteration, by an amount that is not constant.
    Onward,
    Irregular,
}

impl Address {
    /// Whether it lies at or after its constant, as long as no index is negative.
    pub fn rises(&self) -> bool {
        self.terms.iter().all(|term| term.factor > 0)
    }
}

impl<'a> Scope<'a> {
    pub fn new(written: &'a Written<'a>, id: Option<LoopId>) -> Self {
        let source = id.and_then(|id| written.source_loop(written.loops[id].header));
        let mut scope = Self { written, id, source, varying: FxHashSet::default() };
        for &block in scope.blocks() {
            scope.varying.extend(&written.func[block].params);
            for &inst in &written.func[block].insts {
                let node = &written.func[inst];
                let is_fixed = node.op.is_pure() || matches!(node.op, Op::Load(mem) if mem == Space::Constant.into());
                if id.is_none() || !is_fixed || node.args.iter().any(|arg| scope.varying.contains(arg)) {
                    scope.varying.insert(inst);
                }
            }
        }
        scope
    }

    pub fn func(&self) -> &'a Function {
        &self.written.func
    }

    pub fn body(&self) -> Option<&'a Loop> {
        self.id.map(|id| &self.written.loops[id])
    }

    /// With those of inner loops.
    pub fn blocks(&self) -> &'a [Block] {
        self.body().map_or(&self.written.cfg.order, |body| &body.blocks)
    }

    pub fn contains(&self, block: Block) -> bool {
        self.id.is_none_or(|id| self.written.loops.contains(id, block))
    }

    /// The loop directly inside this one that holds a block.
    pub fn child(&self, block: Block) -> Option<LoopId> {
        self.written.loops.around(block).take_while(|&id| Some(id) != self.id).last()
    }

    pub fn hints(&self) -> &'a [Hint] {
        self.source.map_or(&[], |source| &source.hints.hints)
    }

    /// The source iterations in one iteration of the hardware.
    pub fn unroll(&self) -> u64 {
        match self.source {
            Some(SourceLoop { hints, .. }) if let (Unroll::By(factor), false) = (hints.unroll, hints.pos.is_none()) => {
                factor.max(1).into()
            }
            _ => 1,
        }
    }

    pub fn varies(&self, value: Value) -> bool {
        self.varying.contains(&value)
    }

    /// Each parameter of the header, with its first value and its next.
    pub fn carried(&self) -> impl Iterator<Item = (Value, Value, Value)> + 'a {
        let (func, cfg) = (self.func(), &self.written.cfg);
        self.body().into_iter().flat_map(move |body| {
            let [first, next] = [body.preheader(cfg), body.latch()].map(|from| edge_args(func, from, body.header));
            func[body.header].params.iter().zip(first).zip(next).map(|((&param, &first), &next)| (param, first, next))
        })
    }

    /// The sorted terms and the constant of an integer or an address.
    fn linear(&self, value: Value) -> (Vec<Term>, i64) {
        // Offsets wrap alike whatever their type, as long as objects are smaller than this many bits count.
        let (func, mut sum) = (self.func(), Sum::new(32));
        let base = func.ty(value).is_ptr().then(|| sum.add_offsets(func, value));
        if base.is_none() {
            sum.add(func, linear::Term { value, widening: Widening::None, factor: 1 });
        }
        while let Some(at) = sum.terms.iter().position(|term| self.written.alignments.is_addition(func, term.value)) {
            let term = sum.terms.remove(at);
            func[term.value].args.iter().for_each(|&value| sum.add(func, linear::Term { value, ..term }));
        }
        let terms = sum.terms.iter().map(|term| Term { value: term.value, factor: (term.factor as i32).into() });
        let mut terms: Vec<_> = terms.chain(base.map(|value| Term { value, factor: 1 })).collect();
        terms.sort_unstable();
        (terms, (sum.constant as i32).into())
    }

    /// How a parameter of the header moves, if it is a counter.
    pub fn counter(&self, value: Value) -> Option<Motion> {
        let is_own = self.func()[value].op == Op::Param && self.written.homes[value] == self.body()?.header;
        let (_, _, next) = self.carried().find(|carried| is_own && carried.0 == value)?;
        let (terms, step) = self.linear(next);
        let counts = terms.contains(&Term { value, factor: 1 })
            && terms.iter().all(|term| term.value == value || !self.varies(term.value));
        counts.then_some(if terms.len() == 1 { Motion::Stride(step) } else { Motion::Onward })
    }

    fn motion_of(&self, value: Value) -> Motion {
        let node = &self.func()[value];
        let counts = |&value: &Value| {
            let (terms, _) = self.linear(value);
            terms.iter().all(|term| !self.varies(term.value) || self.counter(term.value).is_some())
        };
        match node.op {
            _ if !self.varies(value) => Motion::Stride(0),
            Op::Binary(BinaryOp::Mul)
                if node.args.iter().any(|&arg| !self.varies(arg)) && node.args.iter().all(counts) =>
            {
                Motion::Onward
            }
            _ => self.counter(value).unwrap_or(Motion::Irregular),
        }
    }

    pub fn address(&self, pointer: Value) -> Address {
        let (terms, constant) = self.linear(pointer);
        let (mut stride, mut onward, mut sweeps, mut irregular) = (0i64, false, false, false);
        for &Term { value, factor } in &terms {
            match self.motion_of(value) {
                Motion::Stride(step) => stride = stride.wrapping_add(step.wrapping_mul(factor)),
                Motion::Onward => onward = true,
                Motion::Irregular if self.child(self.written.homes[value]).is_some() => sweeps = true,
                Motion::Irregular => irregular = true,
            }
        }
        // An inner loop is taken to stay within the row that the outer one picks.
        let motion = match (irregular, onward || sweeps && stride != 0, sweeps) {
            (false, true, _) => Motion::Onward,
            (false, false, false) => Motion::Stride(i64::from(stride as i32)),
            _ => Motion::Irregular,
        };
        Address { terms, constant, motion }
    }

    /// The conditions of the branches that may leave the loop.
    fn exit_conditions(&self) -> Vec<Value> {
        let leaves = |&block: &Block| match &self.func()[block].term {
            Terminator::Branch(condition, edges) if edges.iter().any(|edge| !self.contains(edge.to)) => {
                Some(*condition)
            }
            _ => None,
        };
        self.blocks().iter().filter_map(leaves).collect()
    }

    /// For each test that may end the loop, its bound if it has one.
    pub fn bounds(&self) -> Vec<Option<Bound>> {
        let (func, mut unvisited, mut bounds) = (self.func(), self.exit_conditions(), Vec::new());
        let counted = |mut value: Value, end: Value| {
            while let (Op::Cast(Cast::ZExt | Cast::SExt | Cast::Trunc), &[narrow]) =
                (func[value].op, &func[value].args[..])
            {
                value = narrow;
            }
            let (_, first, _) = self.carried().find(|&(param, _, next)| value == param || value == next)?;
            let &[Term { value: param, factor: 1 }] = &self.linear(value).0[..] else { return None };
            let Motion::Stride(step) = self.counter(param)? else { return None };
            (!self.varies(end)).then_some(Bound { first, step, end })
        };
        while let Some(test) = unvisited.pop().filter(|_| bounds.len() + unvisited.len() < MAX_TESTS) {
            match (func[test].op, &func[test].args[..]) {
                (Op::Binary(BinaryOp::And | BinaryOp::Or), sides) => unvisited.extend(sides),
                (Op::Compare(_), &[a, b]) => bounds.push(counted(a, b).or_else(|| counted(b, a))),
                _ => bounds.push(None),
            }
        }
        bounds
    }
}
