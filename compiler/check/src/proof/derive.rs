//! Finds a formula for the range of an integer, or of a pointer's offset in its object.
//!
//! A value is looked at in a *view*: what the branches on the way there have shown, and what is assumed about the
//! counters whose ranges are being worked out.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Block, Cast, Cfg, Function, Kernel, Op, ParamKind, Query, Terminator, Type, Value};
use tandem_opt::{Range, homes};

use super::formula::{Formulas, Id, Relation, Rule};
use crate::access::{Access, Bytes};
use crate::origins::in_param;

/// These keep the work for each access constant, and the stack shallow.
const MAX_STEPS: u32 = 3000;
const MAX_DEPTH: u32 = 64;
const MAX_FACTS: usize = 32;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct View {
    /// The last of a chain.
    pub facts: Option<u32>,
    pub assumptions: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Fact {
    pub value: Value,
    relation: Relation,
    other: Value,
    /// What held where the two were compared.
    before: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Assumption {
    pub counter: Value,
    pub range: Id,
    pub before: Option<u32>,
}

pub struct Deriver<'a> {
    pub formulas: Formulas,
    kernel: &'a Kernel,
    pub(super) func: &'a Function,
    pub(super) cfg: &'a Cfg,
    pub(super) homes: SecondaryMap<Value, Block>,
    /// Each fact, and the one before it in its chain.
    facts: Vec<(Fact, Option<u32>)>,
    chains: FxHashMap<(Option<u32>, Value, bool), Option<u32>>,
    facts_at: SecondaryMap<Block, Option<u32>>,
    pub(super) assumptions: Vec<Assumption>,
    /// What each value, or its sum with a constant, is tested to be equal to.
    pub(super) targets: FxHashMap<Value, SmallVec<[Value; 2]>>,
    known: FxHashMap<(Value, View), Id>,
    steps: u32,
    depth: u32,
}

/// The operand that a value can be turned back into, for a sum with a constant or an extension.
pub fn operand_behind(func: &Function, value: Value) -> Option<Value> {
    let node = &func[value];
    match node.op {
        Op::Binary(BinaryOp::Add) if func.as_const(node.args[1]).is_some() => Some(node.args[0]),
        Op::Cast(Cast::SExt | Cast::ZExt) => Some(node.args[0]),
        _ => None,
    }
}

impl<'a> Deriver<'a> {
    pub fn new(kernel: &'a Kernel, func: &'a Function, cfg: &'a Cfg) -> Self {
        let mut deriver = Self {
            formulas: Formulas::default(),
            kernel,
            func,
            cfg,
            homes: homes(func, cfg),
            facts: Vec::new(),
            chains: FxHashMap::default(),
            facts_at: SecondaryMap::new(),
            assumptions: Vec::new(),
            targets: super::counters::targets(func),
            known: FxHashMap::default(),
            steps: 0,
            depth: 0,
        };
        for &block in &cfg.order[1..] {
            deriver.facts_at[block] = match *cfg.predecessors(block) {
                [only] => deriver.facts_along(only, usize::from(func[only].term.edges()[0].to != block)),
                _ => cfg.immediate_dominator(block).and_then(|above| deriver.facts_at[above]),
            };
        }
        deriver
    }

    /// The offset and the size of an access.
    pub fn access(&mut self, block: Block, access: &Access) -> (Id, Id) {
        let view = View { facts: self.facts_at[block], assumptions: None };
        self.steps = 0;
        let bytes = match access.bytes {
            Bytes::Fixed(bytes) => self.formulas.number(bytes as i64),
            Bytes::Computed(bytes) => self.range(bytes, view),
        };
        (self.range(access.address, view), bytes)
    }

    /// What holds on one of the edges out of a block.
    pub(super) fn facts_along(&mut self, from: Block, edge: usize) -> Option<u32> {
        match self.func[from].term {
            Terminator::Branch(condition, _) => self.learn(self.facts_at[from], condition, edge == 0, 0),
            _ => self.facts_at[from],
        }
    }

    fn learn(&mut self, before: Option<u32>, condition: Value, holds: bool, depth: u32) -> Option<u32> {
        if let Some(&known) = self.chains.get(&(before, condition, holds)) {
            return known;
        }
        let func = self.func;
        let after = match (func[condition].op, &func[condition].args[..], holds) {
            _ if depth > 4 => before,
            (Op::Binary(BinaryOp::And), &[a, b], true) | (Op::Binary(BinaryOp::Or), &[a, b], false) => {
                let first = self.learn(before, a, holds, depth + 1);
                self.learn(first, b, holds, depth + 1)
            }
            (Op::Binary(BinaryOp::Xor), &[opposite, one], _) if func.as_const(one) == Some(1) => {
                self.learn(before, opposite, !holds, depth + 1)
            }
            (Op::Compare(test), &[a, b], _) if is_counted(func.ty(a)) => {
                let sides = Relation::of(test, holds).into_iter().flatten().zip([(a, b), (b, a)]);
                sides.filter(|(_, (value, _))| !func[*value].op.is_floating()).fold(
                    before,
                    |last, (relation, (value, other))| {
                        self.facts.push((Fact { value, relation, other, before }, last));
                        Some(self.facts.len() as u32 - 1)
                    },
                )
            }
            _ => before,
        };
        self.chains.insert((before, condition, holds), after);
        after
    }

    pub(super) fn full(&mut self, value: Value) -> Id {
        self.formulas.range(Range::full(self.func.ty(value)))
    }

    pub(super) fn arithmetic(&mut self, op: BinaryOp, ty: Type, a: Id, b: Id) -> Id {
        self.formulas.add(Rule::Apply(Op::Binary(op), ty.as_int(), ty.as_int()), &[a, b])
    }

    pub(super) fn range(&mut self, value: Value, view: View) -> Id {
        if let Some(number) = self.func.as_signed(value).filter(|_| !self.func.ty(value).is_ptr()) {
            return self.formulas.number(number);
        }
        let computed = |this: &mut Self| {
            let range = this.compute(value, view);
            this.narrow(value, range, view)
        };
        self.remembered(value, view, computed)
    }

    pub(super) fn remembered(&mut self, value: Value, view: View, compute: impl FnOnce(&mut Self) -> Id) -> Id {
        if let Some(&known) = self.known.get(&(value, view)) {
            return known;
        }
        if self.steps >= MAX_STEPS || self.depth >= MAX_DEPTH {
            return self.full(value);
        }
        (self.steps, self.depth) = (self.steps + 1, self.depth + 1);
        let range = compute(self);
        self.depth -= 1;
        self.known.insert((value, view), range);
        range
    }

    fn compute(&mut self, value: Value, view: View) -> Id {
        let (func, node) = (self.func, &self.func[value]);
        match (node.op, &node.args[..]) {
            (Op::Param, _) if self.homes[value] != Function::ENTRY => self.merged(value, view.assumptions),
            (Op::Select, &[condition, yes, no]) => {
                let sides = [(yes, true), (no, false)].map(|(side, holds)| {
                    let facts = self.learn(view.facts, condition, holds, 0);
                    self.range(side, View { facts, ..view })
                });
                self.formulas.add(Rule::Union, &sides)
            }
            (Op::PtrAdd, &[base, bytes]) => {
                let [base, bytes] = [base, bytes].map(|operand| self.range(operand, view));
                self.arithmetic(BinaryOp::Add, Type::I64, base, bytes)
            }
            _ if node.ty.is_ptr() => self.formulas.number(0),
            (Op::Param, _) => self.argument(value, value),
            (Op::Load(_), &[address]) => self.argument(value, address),
            (Op::Query(Query::ComputeId, axis), _) => {
                let copies = self.kernel.compute_units.map_or(1, |copies| copies[usize::from(axis)]);
                self.formulas.range(Range::new(0, copies - 1))
            }
            (Op::Query(Query::SubGroupLane, _), _) => {
                self.formulas.range(Range::new(0, self.kernel.full_sub_group() - 1))
            }
            (Op::Query(query, dimension), _) => self.formulas.add(Rule::Query(query, dimension), &[]),
            (Op::Unary(_) | Op::Binary(_) | Op::Cast(_), args) if args.iter().all(|&arg| is_counted(func.ty(arg))) => {
                let operands: SmallVec<[Id; 2]> = args.iter().map(|&arg| self.range(arg, view)).collect();
                self.formulas.add(Rule::Apply(node.op, node.ty, func.ty(args[0])), &operands)
            }
            _ => self.full(value),
        }
    }

    /// A value that is a parameter, or was loaded from `place`.
    fn argument(&mut self, value: Value, place: Value) -> Id {
        let is_by_value =
            |param: usize| matches!(self.kernel.params[param].kind, ParamKind::Scalar | ParamKind::Bytes { .. });
        match in_param(self.func, place).filter(|&(param, _)| is_by_value(param)) {
            Some((param, offset)) => self.formulas.add(Rule::Argument { param, offset, ty: self.func.ty(value) }, &[]),
            None => self.full(value),
        }
    }

    /// The latest first.
    pub(super) fn chain(&self, last: Option<u32>) -> impl Iterator<Item = Fact> {
        let numbers = std::iter::successors(last, |&fact| self.facts[fact as usize].1);
        numbers.take(MAX_FACTS).map(|fact| self.facts[fact as usize].0)
    }

    fn narrow(&mut self, value: Value, mut range: Id, view: View) -> Id {
        let is_about = |fact: &Fact| fact.value == value || operand_behind(self.func, fact.value) == Some(value);
        let facts: SmallVec<[Fact; 2]> = self.chain(view.facts).filter(is_about).collect();
        for fact in facts.into_iter().rev() {
            let other = self.range(fact.other, View { facts: fact.before, ..view });
            range = match fact.value == value {
                true => self.formulas.add(Rule::Narrow(fact.relation), &[range, other]),
                false => self.narrow_behind(fact, range, other),
            };
        }
        range
    }

    /// Narrows the operand behind a fact's value, by going there and back.
    fn narrow_behind(&mut self, fact: Fact, range: Id, other: Id) -> Id {
        let node = &self.func[fact.value];
        let (wide, narrow) = (node.ty, self.func.ty(node.args[0]));
        let addend =
            node.args.get(1).and_then(|&addend| self.func.as_signed(addend)).map(|by| self.formulas.number(by));
        let operands: SmallVec<[Id; 2]> = [range].into_iter().chain(addend).collect();
        let there = self.formulas.add(Rule::Apply(node.op, wide, narrow), &operands);
        let there = self.formulas.add(Rule::Narrow(fact.relation), &[there, other]);
        let back = match addend {
            Some(addend) => self.arithmetic(BinaryOp::Sub, narrow, there, addend),
            None => self.formulas.add(Rule::Apply(Op::Cast(Cast::Trunc), narrow, wide), &[there]),
        };
        self.formulas.add(Rule::Narrow(Relation::Equal), &[range, back])
    }
}

pub fn is_counted(ty: Type) -> bool {
    ty.is_int() && ty.bits() <= 64 && !ty.is_vector()
}
