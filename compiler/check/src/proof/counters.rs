//! The ranges of block parameters.
//!
//! That of a loop's counter is found by induction: a guess holds if it contains the first value, and if each pass that
//! starts inside it and goes round again also ends inside it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Block, Condition, Function, Op, Type, Value};
use tandem_opt::Range;

use super::derive::{Assumption, Deriver, View, is_counted, operand_behind};
use super::formula::{Id, Relation, Rule};

const MAX_TARGETS: usize = 2;

/// A value that flows into a parameter, with what holds on its edge.
type Arrivals = SmallVec<[(Value, Option<u32>); 2]>;

/// What each value, or its sum with a constant, is tested to be equal to.
pub fn targets(func: &Function) -> FxHashMap<Value, SmallVec<[Value; 2]>> {
    let mut targets = FxHashMap::<Value, SmallVec<[Value; 2]>>::default();
    for node in func.instructions().map(|inst| &func[inst]) {
        let (Op::Compare(Condition::Eq | Condition::Ne), &[a, b]) = (node.op, &node.args[..]) else { continue };
        for (value, target) in [(a, b), (b, a)].into_iter().filter(|_| is_counted(func.ty(a))) {
            let counter = operand_behind(func, value).filter(|&behind| func.ty(behind) == func.ty(value));
            targets.entry(counter.unwrap_or(value)).or_default().push(target);
        }
    }
    targets
}

/// Most of a type, but with room for a step at both ends.
fn roomy(ty: Type) -> i64 {
    (Range::full(ty).max / 8 * 7) as i64
}

impl Deriver<'_> {
    pub(super) fn merged(&mut self, param: Value, mut assumptions: Option<u32>) -> Id {
        let chain = std::iter::successors(assumptions, |&at| self.assumptions[at as usize].before);
        if let Some(assumed) = chain.map(|at| self.assumptions[at as usize]).find(|assumed| assumed.counter == param) {
            return assumed.range;
        }
        // Whatever lies outside a loop is the same under all guesses about it.
        while let Some(last) = assumptions.map(|at| self.assumptions[at as usize])
            && !self.cfg.dominates(self.homes[last.counter], self.homes[param])
        {
            assumptions = last.before;
        }
        self.remembered(param, View { facts: None, assumptions }, |this| this.solve(param, assumptions))
    }

    /// What comes from before the parameter's block, and what comes round to it. `None` in a loop with several entries.
    fn arrivals(&mut self, param: Value) -> Option<[Arrivals; 2]> {
        let (func, cfg, block) = (self.func, self.cfg, self.homes[param]);
        let index = func[block].params.iter().position(|&other| other == param)?;
        let mut arrivals = [Arrivals::new(), Arrivals::new()];
        for &from in cfg.predecessors(block) {
            let comes_round = cfg.rank(from) >= cfg.rank(block);
            if comes_round && !cfg.dominates(block, from) {
                return None;
            }
            for (side, edge) in func[from].term.edges().iter().enumerate().filter(|(_, edge)| edge.to == block) {
                arrivals[usize::from(comes_round)].push((edge.args[index], self.facts_along(from, side)));
            }
        }
        Some(arrivals)
    }

    fn union_of(&mut self, arrivals: &Arrivals, assumptions: Option<u32>) -> Id {
        let ranges: SmallVec<[Id; 2]> =
            arrivals.iter().map(|&(value, facts)| self.range(value, View { facts, assumptions })).collect();
        ranges.into_iter().reduce(|a, b| self.formulas.add(Rule::Union, &[a, b])).expect("a block has a way in")
    }

    fn solve(&mut self, param: Value, assumptions: Option<u32>) -> Id {
        let Some([entering, returning]) = self.arrivals(param) else { return self.full(param) };
        let (ty, first) = (self.func.ty(param), self.union_of(&entering, assumptions));
        if returning.is_empty() {
            return first;
        }
        let stride = self.step(param, &returning).and_then(|step| self.func.as_signed(step));
        let stride = stride.map_or(1, i64::unsigned_abs).max(1);
        let after_a_pass = |this: &mut Self, range: Id| {
            this.assumptions.push(Assumption { counter: param, range, before: assumptions });
            let mut next = this.union_of(&returning, Some(this.assumptions.len() as u32 - 1));
            if stride > 1 {
                next = this.formulas.add(Rule::OnStride(stride, ty), &[next, first, range]);
            }
            this.formulas.add(Rule::Union, &[first, next])
        };
        let mut best = self.by_passes(param, first, &returning, assumptions).unwrap_or_else(|| self.full(param));
        for end in self.likely_ends(param, stride as i64, assumptions) {
            let guess = self.formulas.add(Rule::Union, &[first, end]);
            let next = after_a_pass(self, guess);
            let proved = self.formulas.add(Rule::Inside(ty), &[next, guess]);
            best = self.formulas.add(Rule::Narrow(Relation::Equal), &[best, proved]);
        }
        let next = after_a_pass(self, best);
        self.formulas.add(Rule::Narrow(Relation::Equal), &[best, next])
    }

    fn is_before_loop(&self, value: Value, header: Block) -> bool {
        self.homes[value] != header && self.cfg.dominates(self.homes[value], header)
    }

    /// Where a counter may stop: far away in either direction, or at or beside a value that it is compared with.
    fn likely_ends(&mut self, param: Value, stride: i64, assumptions: Option<u32>) -> SmallVec<[Id; 8]> {
        let ty = self.func.ty(param);
        let mut ends: SmallVec<_> = [roomy(ty), -roomy(ty)].map(|end| self.formulas.number(end)).into_iter().collect();
        let targets = self.targets.get(&param).into_iter().flatten().copied();
        let targets = targets.filter(|&target| self.is_before_loop(target, self.homes[param])).take(MAX_TARGETS);
        for target in Vec::from_iter(targets) {
            let target = self.range(target, View { facts: None, assumptions });
            for distance in [stride.wrapping_neg(), 0, stride] {
                let distance = self.formulas.number(distance);
                ends.push(self.arithmetic(BinaryOp::Add, ty, target, distance));
            }
        }
        ends
    }

    /// What each pass adds to a parameter, if that is always the same.
    fn step(&self, param: Value, returning: &Arrivals) -> Option<Value> {
        let next = &self.func[returning[0].0];
        let step = match (next.op, &next.args[..]) {
            (Op::Binary(BinaryOp::Add) | Op::PtrAdd, &[from, by] | &[by, from]) if from == param => by,
            _ => return None,
        };
        let is_regular = returning.iter().all(|arrival| arrival.0 == returning[0].0);
        (is_regular && self.is_before_loop(step, self.homes[param])).then_some(step)
    }

    /// The range of a parameter that moves evenly beside the counter that ends the loop.
    fn by_passes(&mut self, param: Value, first: Id, returning: &Arrivals, assumptions: Option<u32>) -> Option<Id> {
        let (step, ty) = (self.step(param, returning)?, self.func.ty(param));
        let counter = self.tested_counter(self.homes[param], returning).filter(|&counter| counter != param)?;
        let [entering, returning] = self.arrivals(counter)?;
        let limit = roomy(self.func.ty(counter));
        let stride = self
            .func
            .as_signed(self.step(counter, &returning)?)
            .filter(|by| (1..=limit as u64 / 8).contains(&by.unsigned_abs()))?;

        // Only a counter that never wraps tells how many passes there have been.
        let (reached, unwrapped) = (self.merged(counter, assumptions), self.formulas.range(Range::new(-limit, limit)));
        let reached = self.formulas.add(Rule::Inside(Type::I64), &[reached, unwrapped]);
        let start = self.union_of(&entering, assumptions);
        let (high, low) = if stride > 0 { (reached, start) } else { (start, reached) };
        let (distance, zero) = (self.arithmetic(BinaryOp::Sub, Type::I64, high, low), self.formulas.number(0));
        let distance = self.formulas.add(Rule::Narrow(Relation::Above { gap: 0, is_signed: true }), &[distance, zero]);
        let stride = self.formulas.number(stride.abs());
        let passes = self.arithmetic(BinaryOp::SDiv, Type::I64, distance, stride);
        let step = self.range(step, View { facts: None, assumptions });
        let moved = self.arithmetic(BinaryOp::Mul, ty, passes, step);
        Some(self.arithmetic(BinaryOp::Add, ty, first, moved))
    }

    /// The parameter of a header that the nearest test before its back edge is about.
    fn tested_counter(&self, header: Block, returning: &Arrivals) -> Option<Value> {
        let is_own = |value: &Value| self.func[*value].op == Op::Param && self.homes[*value] == header;
        let tested = self.chain(returning[0].1).map(|fact| fact.value);
        tested.flat_map(|value| [Some(value), operand_behind(self.func, value)]).flatten().find(is_own)
    }
}
