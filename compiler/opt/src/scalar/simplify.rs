//! One walk down the dominator tree that folds, numbers values, forwards memory and settles branches.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Block, Cast, Cfg, Flags, Function, Mem, Node, Op, Pos, Space, Terminator, Type, Value};

use super::dead_code::retain_params;
use super::forward::Known;
use crate::analysis::memory::Objects;
use crate::analysis::range::Range;
use crate::analysis::trips::step;
use crate::facts::Facts;

/// Returns whether an edge was removed, which outdates `cfg`.
pub fn simplify(func: &mut Function, cfg: &Cfg, facts: &Facts) -> bool {
    let mut pass = Simplifier {
        objects: Objects::new(func, cfg),
        numbered: FxHashMap::with_capacity_and_hasher(func.values.len() / 2, Default::default()),
        ranges: SecondaryMap::new(),
        outcomes: FxHashMap::default(),
        block: Function::ENTRY,
        pos: Pos::NONE,
        func,
        cfg,
        facts,
    };
    let mut memory_after = FxHashMap::<Block, Known>::default();
    let mut is_cut_off = SecondaryMap::<Block, bool>::new();
    let mut removed_edge = false;
    for block in cfg.dominator_order() {
        let enters = |&from: &Block| !is_cut_off[from] && pass.func[from].term.successors().any(|to| to == block);
        let sources: SmallVec<[Block; 2]> = cfg.predecessors(block).iter().copied().filter(enters).collect();
        if block != Function::ENTRY && sources.iter().all(|&from| cfg.dominates(block, from)) {
            is_cut_off[block] = true;
            continue;
        }
        pass.block = block;
        let mut memory = Known::default();
        if let [only] = sources[..] {
            memory = memory_after.get(&only).cloned().unwrap_or_default();
            pass.learn_outcome(only);
        }
        pass.params(&sources);
        pass.instructions(&mut memory);
        removed_edge |= pass.terminator();
        memory_after.insert(block, memory);
    }
    func.resolve_aliases();
    removed_edge
}

type Key = (Op, Type, SmallVec<[Value; 4]>, Flags);

pub(super) struct Simplifier<'a> {
    pub func: &'a mut Function,
    pub facts: &'a Facts<'a>,
    cfg: &'a Cfg,
    objects: Objects,
    numbered: FxHashMap<Key, (Value, Block)>,
    ranges: SecondaryMap<Value, Option<Range>>,
    /// Conditions whose value is known below a block.
    outcomes: FxHashMap<Value, (bool, Block)>,
    block: Block,
    pos: Pos,
}

impl Simplifier<'_> {
    /// The simplest value for a pure operation, added to the current block if it is new.
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        self.admit(Node { flags, pos: self.pos, ..Node::new(op, ty, args) }, None)
    }

    pub fn range(&self, value: Value) -> Range {
        let ty = self.func.ty(value);
        match self.func.as_signed(value) {
            Some(number) => Range::new(number, number),
            None => self.ranges[value].unwrap_or(Range::full(ty)),
        }
    }

    /// What a branch above says about a condition.
    pub fn outcome(&self, condition: Value) -> Option<bool> {
        let learned = self.outcomes.get(&condition).filter(|(_, below)| self.cfg.dominates(*below, self.block));
        learned.map(|(outcome, _)| *outcome).or(self.func.as_const(condition).map(|bits| bits != 0))
    }

    fn learn_outcome(&mut self, from: Block) {
        if let Terminator::Branch(condition, edges) = &self.func[from].term
            && edges[0].to != edges[1].to
            && self.cfg.dominates(from, self.block)
        {
            self.outcomes.insert(self.func.resolve(*condition), (edges[0].to == self.block, self.block));
        }
    }

    fn admit(&mut self, mut node: Node, original: Option<Value>) -> Value {
        if let Some(simpler) = self.fold(&mut node) {
            return simpler;
        }
        let mut range = None;
        if node.ty.is_int() && (2..=64).contains(&node.ty.bits()) {
            let operand_type = node.args.first().map_or(Type::VOID, |&arg| self.func.ty(arg));
            range = Some(Range::of(&node, operand_type, |index| self.range(node.args[index]), self.facts));
            if let Some(number) = range.and_then(Range::single) {
                return self.func.constant(node.ty, number as u64);
            }
        }
        let key = (node.op, node.ty, node.args.clone(), node.flags);
        if let Some(&(twin, home)) = self.numbered.get(&key)
            && self.cfg.dominates(home, self.block)
        {
            return twin;
        }
        let value = match original {
            Some(value) => {
                self.func[value] = node;
                value
            }
            None => self.func.values.push(node),
        };
        self.func[self.block].insts.push(value);
        self.numbered.insert(key, (value, self.block));
        self.ranges[value] = range;
        value
    }

    fn params(&mut self, sources: &[Block]) {
        let block = self.block;
        // Otherwise it may lie on a cycle that this walk has cut off, where a value could come to stand for itself.
        let is_entered_from_above = sources.iter().any(|&from| self.cfg.rank(from) < self.cfg.rank(block));
        for index in 0..if block == Function::ENTRY { 0 } else { self.func[block].params.len() } {
            let param = self.func[block].params[index];
            let edges = sources.iter().flat_map(|&from| self.func[from].term.edges()).filter(|edge| edge.to == block);
            let mut inputs: SmallVec<[Value; 4]> = edges.map(|edge| self.func.resolve(edge.args[index])).collect();
            inputs.retain(|input| *input != param);
            inputs.dedup();
            match inputs[..] {
                [only] if is_entered_from_above => self.func.replace(param, only),
                _ => self.ranges[param] = self.param_range(param, &inputs),
            }
        }
        let replaced: SmallVec<[Value; 8]> =
            self.func[block].params.iter().copied().filter(|&param| self.func[param].op != Op::Param).collect();
        retain_params(self.func, self.cfg, block, |param| !replaced.contains(&param));
    }

    fn param_range(&self, param: Value, inputs: &[Value]) -> Option<Range> {
        let ty = self.func.ty(param);
        let bounds = |&input: &Value| match step(self.func, param, input) {
            // A counter that cannot wrap only moves away from its start.
            Some(by) if self.func[input].flags.contains(Flags::NSW) => {
                let end = if by > 0 { Range::full(ty).max } else { Range::full(ty).min };
                Range::new(end, end)
            }
            _ => self.range(input),
        };
        inputs.iter().map(bounds).reduce(Range::union).filter(|_| ty.is_int() && ty.bits() <= 64)
    }

    fn instructions(&mut self, memory: &mut Known) {
        for inst in std::mem::take(&mut self.func[self.block].insts) {
            self.func.resolve_args(inst);
            if let Some(answer) = self.settle_space(inst) {
                self.func.replace(inst, answer);
                continue;
            }
            let node = self.func[inst].clone();
            self.pos = node.pos;
            let never_changes = matches!(node.op, Op::Load(mem) if mem == Space::Constant.into());
            let value = if node.op.is_pure() || never_changes {
                self.admit(node, Some(inst))
            } else if let Some(known) = memory.visit(self.func, self.facts, &self.objects, inst) {
                self.emit(Op::Cast(Cast::Bitcast), node.ty, &[known], Flags::empty())
            } else {
                self.func[self.block].insts.push(inst);
                inst
            };
            if value != inst {
                self.func.replace(inst, value);
            }
        }
    }

    /// Names the space behind a generic pointer, where its object is known. Answers `IsSpace` then.
    fn settle_space(&mut self, inst: Value) -> Option<Value> {
        let node = &self.func[inst];
        let known = || self.objects.of(self.func, node.args[0]).space(self.facts);
        let settled = |mem: Mem| known().map(|space| Mem { space, ..mem });
        self.func[inst].op = match node.op {
            Op::Load(mem @ Mem { space: Space::Generic, .. }) => Op::Load(settled(mem)?),
            Op::Store(mem @ Mem { space: Space::Generic, .. }) => Op::Store(settled(mem)?),
            Op::Atomic(op, Space::Generic) => Op::Atomic(op, known()?),
            Op::IsSpace(space) => {
                let holds = known().filter(|&known| known != Space::Constant)? == space;
                return Some(self.func.constant(Type::BOOL, holds.into()));
            }
            _ => return None,
        };
        None
    }

    /// Returns whether it removed an edge.
    fn terminator(&mut self) -> bool {
        let Terminator::Branch(condition, mut edges) = self.func[self.block].term.clone() else { return false };
        let mut condition = self.func.resolve(condition);
        if let (Op::Binary(BinaryOp::Xor), &[opposite, one]) = (self.func[condition].op, &self.func[condition].args[..])
            && self.func.as_const(one) == Some(1)
        {
            condition = opposite;
            edges.reverse();
        }
        let outcome = self.outcome(condition).or((self.func[condition].op == Op::Undef).then_some(false));
        self.func[self.block].term = match outcome {
            Some(holds) => Terminator::Jump(edges[usize::from(!holds)].clone()),
            None => Terminator::Branch(condition, edges),
        };
        outcome.is_some()
    }
}
