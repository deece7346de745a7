//! Builds the graph of one iteration. Branches become predicates, and each inner loop is a single node.

use rustc_hash::FxHashMap;
use tandem_ir::{Block, Terminator, Value};
use tandem_opt::analysis::loops::LoopId;
use tandem_opt::analysis::{incoming, uses};
use tandem_pipes::{End, Transfer};

use super::graph::{Delay, Graph, Node, Reason};
use super::memory::{Access, Home};
use super::operators;
use super::scope::Scope;
use crate::board::{Board, Operator};

pub struct Region<'a> {
    pub scope: &'a Scope<'a>,
    pub board: &'a Board,
    pub graph: Graph,
    /// Both with their nodes. The transfers are those that are not in an inner loop.
    pub children: Vec<(LoopId, usize)>,
    pub transfers: Vec<(Value, Transfer, usize)>,
    pub accesses: Vec<Access>,
    /// The last test that may end the loop.
    pub exit: Option<usize>,
    pub has_accumulator: bool,
    /// The node that yields each value.
    pub nodes: FxHashMap<Value, usize>,
    /// What each block that does not always run depends on.
    predicates: FxHashMap<Block, usize>,
    /// The nodes that cannot be speculated.
    pub effects: Vec<usize>,
}

impl<'a> Region<'a> {
    /// `latency` gives that of an inner loop.
    pub fn new(scope: &'a Scope<'a>, board: &'a Board, latency: impl Fn(LoopId) -> u64) -> Self {
        let mut region = Self {
            scope,
            board,
            graph: Graph::default(),
            children: Vec::new(),
            transfers: Vec::new(),
            accesses: Vec::new(),
            exit: None,
            has_accumulator: false,
            nodes: FxHashMap::default(),
            predicates: FxHashMap::default(),
            effects: Vec::new(),
        };
        let mut flows = FxHashMap::from_iter([(scope.blocks()[0], 1)]);
        for &block in scope.blocks() {
            match scope.child(block) {
                Some(child) if scope.written.loops[child].header != block => {}
                Some(child) => {
                    region.add_predicate(block, &flows);
                    region.add_loop(child, latency(child));
                }
                None => {
                    region.add_predicate(block, &flows);
                    region.add_block(block);
                }
            }
            region.spread_flow(block, &mut flows);
        }
        region.close_iteration();
        region.regroup();
        region.add_memory_dependences();
        region.graph.sort();
        region
    }

    /// Divides a block's flow at random among its successors. A block that has all the flow of its dominator
    /// runs whenever that does.
    fn spread_flow(&self, block: Block, flows: &mut FxHashMap<Block, u64>) {
        let (written, child) = (self.scope.written, self.scope.child(block));
        let mut next: Vec<_> = match child {
            Some(child) if written.loops[child].header != block => return,
            Some(child) => written.loops.exits(&written.func, child).map(|(_, to)| to).collect(),
            None => written.func[block].term.successors().collect(),
        };
        next.retain(|&to| self.scope.contains(to) && written.cfg.rank(to) > written.cfg.rank(block));
        let mut rest = flows.get(&block).copied().unwrap_or(0);
        for (index, &to) in next.iter().enumerate() {
            let random =
                (u64::from(to.as_u32()) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_pow(3);
            let part = if index + 1 == next.len() { rest } else { random };
            rest = rest.wrapping_sub(part);
            let flow = flows.entry(to).or_default();
            *flow = flow.wrapping_add(part);
        }
    }

    /// The block that stands for this one in the graph.
    fn representative(&self, block: Block) -> Block {
        self.scope.child(block).map_or(block, |child| self.scope.written.loops[child].header)
    }

    /// The nodes that decide by which way a block is entered.
    fn deciders(&self, block: Block) -> Vec<usize> {
        let (cfg, mut deciders) = (&self.scope.written.cfg, Vec::new());
        for &from in cfg.predecessors(block).iter().filter(|&&from| cfg.rank(from) < cfg.rank(block)) {
            deciders.extend(self.predicates.get(&self.representative(from)));
            if let Terminator::Branch(condition, _) = self.scope.func()[from].term {
                deciders.extend(self.nodes.get(&condition));
            }
        }
        deciders
    }

    fn add_predicate(&mut self, block: Block, flows: &FxHashMap<Block, u64>) {
        let above = self.scope.written.cfg.immediate_dominator(block).filter(|&above| self.scope.contains(above));
        let Some(above) = above.map(|above| self.representative(above)) else { return };
        let predicate = if flows.get(&above) == flows.get(&block) {
            self.predicates.get(&above).copied()
        } else {
            Some(self.graph.add(Node::default(), self.deciders(block)))
        };
        self.predicates.extend(predicate.map(|node| (block, node)));
    }

    pub fn is_conditional(&self, block: Block) -> bool {
        self.predicates.contains_key(&self.representative(block))
    }

    fn inputs(&self, values: impl IntoIterator<Item = Value>) -> Vec<usize> {
        values.into_iter().filter_map(|value| self.nodes.get(&value).copied()).collect()
    }

    /// A side effect cannot be speculated.
    fn guard(&mut self, node: usize, block: Block) {
        self.predicates.get(&block).inspect(|&&predicate| self.graph.connect(predicate, node, 0, Reason::Value));
        self.exit.inspect(|&exit| self.graph.connect(exit, node, 0, Reason::Exit));
        self.effects.push(node);
    }

    fn add_loop(&mut self, child: LoopId, latency: u64) {
        let (func, written) = (self.scope.func(), self.scope.written);
        let body = &written.loops[child];
        let entering = func[body.preheader(&written.cfg)].term.uses();
        let mut inputs = self.inputs(body.blocks.iter().flat_map(|&block| uses(func, block)).chain(entering));
        inputs.sort_unstable();
        inputs.dedup();
        let pos = func[body.header].loop_hints.as_ref().map(|hints| hints.pos).unwrap_or_default();
        let delay = Delay { slack: latency as f64, ..Delay::default() };
        let node = self.graph.add(Node { pos, label: "inner loop".to_owned(), delay }, inputs);
        self.guard(node, body.header);
        self.children.push((child, node));
        for &block in &body.blocks {
            self.nodes.extend(func[block].params.iter().chain(&func[block].insts).map(|&value| (value, node)));
            for &inst in &func[block].insts {
                self.accesses.extend(Access::all_of(self.scope, inst, node, true));
            }
        }
    }

    fn add_block(&mut self, block: Block) {
        let (func, cfg) = (self.scope.func(), &self.scope.written.cfg);
        let (is_first, deciders) = (block == self.scope.blocks()[0], self.deciders(block));
        let choice = (!is_first && !func[block].params.is_empty()).then(|| self.graph.add(Node::default(), deciders));
        for (index, &param) in func[block].params.iter().enumerate() {
            let (mut node, mut inputs) = (Node::default(), Vec::new());
            if !is_first {
                inputs = self.inputs(incoming(func, cfg, block, index));
            }
            if let Some(choice) = choice.filter(|_| cfg.predecessors(block).len() > 1) {
                node.delay = Delay::of(self.board, Operator::Select);
                inputs.push(choice);
            }
            self.nodes.insert(param, self.graph.add(node, inputs));
        }
        func[block].insts.iter().filter(|&&inst| self.scope.varies(inst)).for_each(|&inst| self.add_inst(block, inst));
        if let Terminator::Branch(condition, edges) = &func[block].term
            && edges.iter().any(|edge| !self.scope.contains(edge.to))
        {
            let inputs =
                self.inputs([*condition]).into_iter().chain(self.exit).chain(self.predicates.get(&block).copied());
            let node = Node { pos: func[block].term_pos, label: "exit test".to_owned(), delay: Delay::default() };
            self.exit = Some(self.graph.add(node, Vec::from_iter(inputs)));
        }
    }

    fn add_inst(&mut self, block: Block, inst: Value) {
        let (func, node) = (self.scope.func(), self.graph.nodes.len());
        let (mut label, mut delay) = operators::describe(self.board, self.scope.written.module, func, inst);
        let accesses = Access::all_of(self.scope, inst, node, self.is_conditional(block));
        let transfer = Transfer::of(&func[inst]);
        if let Some(transfer) = transfer {
            label = if transfer.end == End::Read { "channel read" } else { "channel write" }.to_owned();
            self.transfers.push((inst, transfer, node));
        }
        for access in accesses.iter().filter(|access| access.home != Home::Registers) {
            (label, delay) = (access.label(self.scope.written), delay.then(access.delay(self.board)));
        }
        let inputs = self.inputs(func[inst].args.iter().copied());
        self.nodes.insert(inst, self.graph.add(Node { pos: func[inst].pos, label, delay }, inputs));
        if transfer.is_some() || accesses.iter().any(|access| access.is_write) {
            self.guard(node, block);
        }
        self.accesses.extend(accesses);
    }

    fn close_iteration(&mut self) {
        for (param, first, next) in self.scope.carried() {
            let Some(&from) = self.nodes.get(&next) else { continue };
            // Counters are built to keep up with any clock.
            if self.scope.counter(param).is_none() {
                self.graph.connect(from, self.nodes[&param], 1, Reason::Value);
            }
            self.shorten_sum(param, first, next);
        }
        if let Some(exit) = self.exit {
            self.effects.iter().for_each(|&effect| self.graph.connect(exit, effect, 1, Reason::Exit));
        }
    }

    /// The greatest sum of `weights` along any one way through the body.
    pub fn most_on_one_path(&self, weights: &FxHashMap<Block, u64>) -> u64 {
        let (cfg, mut sums) = (&self.scope.written.cfg, FxHashMap::<Block, u64>::default());
        for &block in self.scope.blocks() {
            let before = cfg.predecessors(block).iter().filter_map(|&from| sums.get(&self.representative(from))).max();
            sums.insert(block, before.unwrap_or(&0) + weights.get(&block).unwrap_or(&0));
        }
        sums.into_values().max().unwrap_or(0)
    }
}
