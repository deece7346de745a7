//! The ways in which the FPGA compiler takes a sum off a recurrence.

use rustc_hash::FxHashSet;
use tandem_ir::{BinaryOp, Flags, Op, Type, Value};
use tandem_opt::analysis::incoming;

use super::graph::Delay;
use super::region::Region;

impl Region<'_> {
    /// For a parameter of the header, with its first and its next value.
    pub(super) fn shorten_sum(&mut self, param: Value, first: Value, next: Value) {
        if let Some(adders) = self.accumulator(param, first, next) {
            self.has_accumulator = true;
            adders.into_iter().for_each(|adder| self.keep_on_recurrence(adder, 0.0));
        } else if self.scope.written.regroups(next).is_some() {
            // The copies of an unrolled body are summed first, and join the recurrence once.
            self.keep_on_recurrence(next, 1.0 / self.scope.unroll() as f64);
        }
    }

    /// Only this share of an operation's stages delays the next iteration.
    fn keep_on_recurrence(&mut self, inst: Value, share: f64) {
        let delay = &mut self.graph.nodes[self.nodes[&inst]].delay;
        (delay.slack, delay.stages) = (delay.slack + delay.stages * (1.0 - share), delay.stages * share);
    }

    fn is_zero(&self, value: Value) -> bool {
        self.scope.func().as_const(value).is_some_and(|bits| Type::F32.float_from_bits(bits) == 0.0)
    }

    /// What a value may be, through the choices of one iteration, unless it has been set back to zero.
    fn unless_cleared(&self, value: Value) -> Vec<Value> {
        let (func, written) = (self.scope.func(), self.scope.written);
        let (mut found, mut seen, mut unvisited) = (Vec::new(), FxHashSet::default(), vec![value]);
        while let Some(value) = unvisited.pop() {
            let home = written.homes[value];
            match func[value].op {
                _ if self.is_zero(value) || !seen.insert(value) => {}
                Op::Select => unvisited.extend(&func[value].args[1..]),
                Op::Param if self.scope.varies(value) && written.loops.headed_by(home).is_none() => {
                    let index = func[home].params.iter().position(|&param| param == value).unwrap_or(0);
                    unvisited.extend(incoming(func, &written.cfg, home, index));
                }
                _ => found.push(value),
            }
        }
        found
    }

    /// A float sum that starts at zero, gains a term in every iteration and is at most cleared in between, takes one
    /// cycle on some chips. Gives its adder, of which each way through the body may have a copy.
    fn accumulator(&self, param: Value, first: Value, next: Value) -> Option<Vec<Value>> {
        if !self.board.float_accumulators || self.scope.func().ty(param) != Type::F32 || !self.is_zero(first) {
            return None;
        }
        let adders = self.unless_cleared(next);
        let uses =
            self.graph.edges.iter().filter(|edge| edge.from == self.nodes[&param] && !self.effects.contains(&edge.to));
        let fits = (1..=adders.len()).contains(&uses.count()) && adders.iter().all(|&adder| self.adds_to(param, adder));
        fits.then_some(adders)
    }

    fn adds_to(&self, param: Value, adder: Value) -> bool {
        let func = self.scope.func();
        let regroups = func[adder].flags.contains(Flags::REASSOC);
        let is_sum = |value| self.unless_cleared(value) == [param];
        let adds = |sum: Value| match (func[sum].op, &func[sum].args[..]) {
            (Op::Binary(BinaryOp::FAdd), &[a, b]) => is_sum(a) || is_sum(b),
            (Op::Binary(BinaryOp::FSub), &[from, _]) | (Op::Fma, &[_, _, from]) => is_sum(from),
            _ => false,
        };
        let earlier = |&sum: &Value| {
            func[sum].args.iter().copied().filter(|&term| regroups && func[term].op == func[adder].op).min()
        };
        self.nodes.contains_key(&adder)
            && (regroups || self.scope.unroll() == 1)
            && std::iter::successors(Some(adder), earlier).any(adds)
    }

    /// A chain of one associative operation, or of choices, becomes a tree, whose root alone lies on any recurrence.
    pub(super) fn regroup(&mut self) {
        let written = self.scope.written;
        let mut operations = vec![None; self.graph.nodes.len()];
        for (&value, &node) in self.nodes.iter().filter(|&(&value, _)| self.scope.child(written.homes[value]).is_none())
        {
            let chooses = written.func[value].op == Op::Select && written.func.ty(value) != Type::BOOL;
            operations[node] = if chooses { Some(Op::Select) } else { written.regroups(value).map(Op::Binary) };
        }
        for edge in self.graph.edges.iter_mut().filter(|edge| edge.distance == 0) {
            if operations[edge.from].is_some() && operations[edge.from] == operations[edge.to] {
                edge.delay = Some(Delay::default());
            }
        }
    }
}
