//! Simplifies control flow: joins blocks, skips empty ones, and turns small branches into selects.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Block, Builder, Cfg, Edge, Function, Op, Terminator, UnaryOp, Value};

use crate::analysis::use_counts;

/// The most work that is done needlessly to save a branch, in simple operations.
pub const MAX_SPECULATION: u32 = 8;

/// The same in code that is to run in lanes, which mostly runs both sides anyway.
pub const MAX_SPECULATION_FOR_LANES: u32 = 24;

/// Returns whether anything changed.
pub fn simplify_control(func: &mut Function, cfg: &Cfg, speculation: u32) -> bool {
    let mut entries = SecondaryMap::new();
    let mut is_header = SecondaryMap::new();
    for &block in &cfg.order {
        entries[block] = cfg.predecessors(block).len();
        is_header[block] = cfg.predecessors(block).iter().any(|&from| cfg.rank(from) >= cfg.rank(block));
    }
    let mut pass = Control { uses: use_counts(func), func, entries, is_header, speculation };
    let mut changed = false;
    // Backwards, so that inner branches are gone when the outer ones are looked at.
    for &block in cfg.order.iter().rev() {
        while pass.select_instead(block) || pass.bypass(block) || pass.absorb(block) || pass.combine_tests(block) {
            changed = true;
        }
    }
    if changed {
        func.resolve_aliases();
    }
    changed
}

struct Control<'f> {
    func: &'f mut Function,
    /// The number of edges into each block; never too low.
    entries: SecondaryMap<Block, usize>,
    is_header: SecondaryMap<Block, bool>,
    /// As they were at the start, which for a block's parameters changes only when it is absorbed.
    uses: SecondaryMap<Value, u32>,
    speculation: u32,
}

impl Control<'_> {
    /// Appends the block that this one jumps to, if nothing else does.
    fn absorb(&mut self, block: Block) -> bool {
        match self.func[block].term.clone() {
            Terminator::Jump(edge) if self.entries[edge.to] == 1 && edge.to != block => {
                let next = self.take_body(block, &edge);
                (self.func[block].term, self.func[block].term_pos) = (next, self.func[edge.to].term_pos);
                true
            }
            _ => false,
        }
    }

    /// Moves the instructions of the block behind `edge` to the end of `block`, and gives its terminator.
    fn take_body(&mut self, block: Block, edge: &Edge) -> Terminator {
        for (param, &arg) in std::mem::take(&mut self.func[edge.to].params).into_iter().zip(&edge.args) {
            self.func.replace(param, arg);
            self.uses[self.func.resolve(arg)] += self.uses[param];
        }
        let insts = std::mem::take(&mut self.func[edge.to].insts);
        self.func[block].insts.extend(insts);
        self.entries[edge.to] = 0;
        std::mem::take(&mut self.func[edge.to].term)
    }

    /// Sends an edge straight to where an empty block would pass it.
    fn bypass(&mut self, block: Block) -> bool {
        for index in 0..self.func[block].term.edges().len() {
            let edge = &self.func[block].term.edges()[index];
            if let Some(onward) = self.onward(edge) {
                let skipped = edge.to;
                onward.args.iter().for_each(|&arg| self.uses[arg] += 1);
                self.entries[onward.to] += 1;
                self.func[block].term.edges_mut()[index] = onward;
                self.release(skipped);
                return true;
            }
        }
        false
    }

    fn release(&mut self, block: Block) {
        self.entries[block] -= 1;
        if self.entries[block] == 0 {
            std::mem::take(&mut self.func[block].term).successors().for_each(|next| self.entries[next] -= 1);
        }
    }

    fn onward(&self, edge: &Edge) -> Option<Edge> {
        let data = &self.func[edge.to];
        if !data.insts.is_empty() || self.is_header[edge.to] {
            return None;
        }
        let passed = |value: Value| {
            let value = self.func.resolve(value);
            data.params
                .iter()
                .position(|&param| param == value)
                .map_or(value, |index| self.func.resolve(edge.args[index]))
        };
        let next = match &data.term {
            Terminator::Jump(next) => next,
            Terminator::Branch(condition, edges) => &edges[usize::from(self.func.as_const(passed(*condition))? == 0)],
            Terminator::Return(_) | Terminator::Stop => return None,
        };
        let stay_inside = data.params.iter().all(|&param| {
            data.term.uses().filter(|&value| self.func.resolve(value) == param).count() >= self.uses[param] as usize
        });
        stay_inside.then(|| Edge { to: next.to, args: next.args.iter().map(|&arg| passed(arg)).collect() })
    }

    /// What it costs to run the block behind an edge whether or not the edge is taken.
    fn speculation_cost(&self, from: Block, edge: &Edge) -> Option<u32> {
        let data = &self.func[edge.to];
        let cost = |&inst: &Value| match self.func[inst].op {
            Op::Binary(op) if op.is_division() => None,
            Op::Binary(BinaryOp::FDiv) | Op::Unary(UnaryOp::Sqrt | UnaryOp::Rsqrt) => Some(MAX_SPECULATION / 2),
            Op::Host { .. } | Op::Any | Op::All | Op::MaskBits | Op::Extract(_) => None,
            op if op.is_pure() && !self.func.ty(inst).is_vector() => Some(1),
            _ => None,
        };
        let is_own = self.entries[edge.to] == 1 && edge.to != from && data.cold == self.func[from].cold;
        (is_own && data.insts.len() <= self.speculation as usize).then(|| data.insts.iter().map(cost).sum())?
    }

    /// Replaces a branch whose sides meet again at once.
    fn select_instead(&mut self, block: Block) -> bool {
        let Terminator::Branch(condition, edges) = self.func[block].term.clone() else { return false };
        // Each side is an edge to the meeting point, or to a cheap block that jumps there.
        let ways = |edge: &Edge| {
            let through = match self.func[edge.to].term {
                Terminator::Jump(Edge { to, .. }) => self.speculation_cost(block, edge).map(|cost| (to, cost)),
                _ => None,
            };
            [Some((edge.to, 0)), through].into_iter().flatten()
        };
        let meeting = ways(&edges[0]).flat_map(|a| ways(&edges[1]).map(move |b| (a, b))).find(|(a, b)| a.0 == b.0);
        let Some(((join, cost_a), (_, cost_b))) = meeting else { return false };
        let params = &self.func[join].params;
        if edges[0].to != edges[1].to
            && (cost_a + cost_b + params.len() as u32 / 2 > self.speculation
                || params.iter().any(|&param| self.func.ty(param).is_vector()))
        {
            return false;
        }
        let [yes, no] =
            edges.map(|edge| if edge.to == join { edge } else { self.take_body(block, &edge).edges()[0].clone() });
        let edge = self.merge_edges(block, condition, &yes, &no);
        self.func[block].term = Terminator::Jump(edge);
        true
    }

    fn merge_edges(&mut self, block: Block, condition: Value, yes: &Edge, no: &Edge) -> Edge {
        self.entries[yes.to] -= 1;
        let mut b = Builder::new(self.func, block);
        b.pos = b.func[block].term_pos;
        let choose = |(&yes, &no)| if yes == no { yes } else { b.select(condition, yes, no) };
        let args: SmallVec<_> = yes.args.iter().zip(&no.args).map(choose).collect();
        self.uses[self.func.resolve(condition)] += args.len() as u32;
        Edge { to: yes.to, args }
    }

    /// Makes one branch of two in a row that share a target, as `&&` and `||` leave them.
    fn combine_tests(&mut self, block: Block) -> bool {
        let Terminator::Branch(first, edges) = self.func[block].term.clone() else { return false };
        for (side, (inward, early)) in [(&edges[0], &edges[1]), (&edges[1], &edges[0])].into_iter().enumerate() {
            let Terminator::Branch(_, later) = &self.func[inward.to].term else { continue };
            let Some(shared) = later.iter().position(|edge| edge.to == early.to) else { continue };
            let differing = later[shared].args.iter().zip(&early.args).filter(|(a, b)| a != b).count() as u32;
            if self.speculation_cost(block, inward).is_none_or(|cost| cost + 2 * differing > MAX_SPECULATION)
                || self.is_header[early.to]
            {
                continue;
            }
            let Terminator::Branch(second, later) = self.take_body(block, inward) else { unreachable!() };
            let mut b = Builder::new(self.func, block);
            let entered = if side == 0 { first } else { b.not(first) };
            let passed = if shared == 1 { second } else { b.not(second) };
            let both = b.binary(BinaryOp::And, entered, passed);
            let common = self.merge_edges(block, entered, &later[shared], early);
            self.func[block].term = Terminator::Branch(both, [later[1 - shared].clone(), common]);
            return true;
        }
        false
    }
}
