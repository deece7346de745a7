//! The dependences among the operations of one loop, and the two questions that a scheduler asks of them.

use tandem_ir::Pos;

use crate::board::{Board, Operator};

pub const EPSILON: f64 = 1e-6;

/// A latency, in cycles of the board's clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delay {
    /// Pipeline stages, which a recurrence cannot avoid.
    pub stages: f64,
    /// Combinational logic, which fits into fewer cycles of a slower clock.
    pub logic: f64,
    /// What only counts for latency.
    pub slack: f64,
    pub is_guess: bool,
}

impl Delay {
    pub fn of(board: &Board, operator: Operator) -> Self {
        let (cycles, is_guess) = (board.latency(operator), board.is_guess(operator));
        let (stages, logic) = if operator.is_logic() { (0.0, cycles) } else { (cycles, 0.0) };
        Self { stages, logic, slack: 0.0, is_guess }
    }

    pub fn then(self, next: Self) -> Self {
        Self {
            stages: self.stages + next.stages,
            logic: self.logic + next.logic,
            slack: self.slack + next.slack,
            is_guess: self.is_guess || next.is_guess,
        }
    }

    pub fn total(self) -> f64 {
        self.stages + self.logic + self.slack
    }
}

#[derive(Clone, Default)]
pub struct Node {
    /// A tag, as in the unrolled function.
    pub pos: Pos,
    pub label: String,
    pub delay: Delay,
}

/// Why one operation waits for another.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Value,
    /// A side effect waits for the test that may end the loop.
    Exit,
    /// A loop follows another.
    Order,
    OnChip(String),
    Global(String),
    /// Two pointers that may overlap.
    Alias(String, String),
}

pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// `None` for that of the node that it comes from.
    pub delay: Option<Delay>,
    /// In iterations.
    pub distance: u64,
    pub reason: Reason,
}

/// Nodes are in program order, so only edges with a distance lead backwards.
#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

/// A cycle of edges, and its delay per iteration of distance.
pub struct Recurrence {
    pub ratio: f64,
    pub edges: Vec<usize>,
}

pub fn whole_cycles(cycles: f64) -> u64 {
    (cycles - EPSILON).ceil().max(0.0) as u64
}

impl Graph {
    pub fn add(&mut self, node: Node, inputs: impl IntoIterator<Item = usize>) -> usize {
        self.nodes.push(node);
        let to = self.nodes.len() - 1;
        inputs.into_iter().for_each(|from| self.connect(from, to, 0, Reason::Value));
        to
    }

    pub fn connect(&mut self, from: usize, to: usize, distance: u64, reason: Reason) {
        self.edges.push(Edge { from, to, delay: None, distance, reason });
    }

    /// Lets one pass over the edges follow every path within an iteration.
    pub fn sort(&mut self) {
        self.edges.sort_by_key(|edge| edge.to);
    }

    pub fn delay(&self, edge: &Edge) -> Delay {
        edge.delay.unwrap_or(self.nodes[edge.from].delay)
    }

    /// Lengthens `paths` along the edges that have a `length`, and notes by which. Says whether any grew.
    fn relax(&self, paths: &mut [f64], last: &mut [Option<usize>], length: impl Fn(&Edge) -> Option<f64>) -> bool {
        let mut grew = false;
        for (index, edge) in self.edges.iter().enumerate() {
            if let Some(path) = length(edge).map(|length| paths[edge.from] + length)
                && path > paths[edge.to] + EPSILON
            {
                (paths[edge.to], last[edge.to], grew) = (path, Some(index), true);
            }
        }
        grew
    }

    /// The earliest start of each node within an iteration, given the least ones, and the edge that sets it.
    pub fn starts(&self, mut least: Vec<f64>) -> (Vec<f64>, Vec<Option<usize>>) {
        let mut last = vec![None; least.len()];
        self.relax(&mut least, &mut last, |edge| (edge.distance == 0).then(|| self.delay(edge).total()));
        (least, last)
    }

    /// Also follows what earlier iterations pass on, at an interval that every recurrence allows.
    pub fn starts_at_interval(&self, mut least: Vec<f64>, interval: f64) -> Vec<f64> {
        let mut last = vec![None; least.len()];
        let length = |edge: &Edge| Some(self.delay(edge).stages - interval * edge.distance as f64);
        while self.relax(&mut least, &mut last, length) {}
        least
    }

    /// The cycle with the greatest ratio, if that is above 1. Each cycle that is found raises the bar for the next.
    pub fn slowest_recurrence(&self, cycles: impl Fn(Delay) -> f64) -> Option<Recurrence> {
        let mut slowest: Option<Recurrence> = None;
        let (mut paths, mut last) = (vec![0.0; self.nodes.len()], vec![None; self.nodes.len()]);
        loop {
            let bar = slowest.as_ref().map_or(1.0, |known| known.ratio);
            let length = |edge: &Edge| Some(cycles(self.delay(edge)) - bar * edge.distance as f64);
            if !self.relax(&mut paths, &mut last, length) {
                return slowest;
            }
            let measure = |edges: Vec<usize>| {
                let sum = |part: &dyn Fn(&Edge) -> f64| edges.iter().map(|&edge| part(&self.edges[edge])).sum::<f64>();
                let ratio = sum(&|edge| cycles(self.delay(edge))) / sum(&|edge| edge.distance as f64).max(1.0);
                Recurrence { ratio, edges }
            };
            let found = self.cycles_among(&last).into_iter().map(measure).max_by(|a, b| a.ratio.total_cmp(&b.ratio));
            match found {
                Some(found) if found.ratio <= bar => return slowest,
                Some(found) => {
                    slowest = Some(found);
                    paths.fill(0.0);
                    last.fill(None);
                }
                None => {}
            }
        }
    }

    /// The cycles that the last edges into the nodes form, each from its earliest node on.
    fn cycles_among(&self, last: &[Option<usize>]) -> Vec<Vec<usize>> {
        let back = |node: usize| last[node].map(|edge| self.edges[edge].from);
        let (mut walk_of, mut cycles) = (vec![usize::MAX; last.len()], Vec::new());
        for start in 0..last.len() {
            let mut at = Some(start);
            while let Some(node) = at.filter(|&node| walk_of[node] == usize::MAX) {
                walk_of[node] = start;
                at = back(node);
            }
            if let Some(first) = at.filter(|&node| walk_of[node] == start) {
                let nodes = std::iter::successors(Some(first), |&node| back(node).filter(|&next| next != first));
                let mut edges: Vec<_> = nodes.filter_map(|node| last[node]).collect();
                edges.reverse();
                let earliest = (0..edges.len()).min_by_key(|&at| self.edges[edges[at]].from).unwrap_or(0);
                edges.rotate_left(earliest);
                cycles.push(edges);
            }
        }
        cycles
    }

    /// For each node, the number of its strongly connected component.
    pub fn components(&self) -> Vec<usize> {
        let mut graph = petgraph::graph::DiGraph::<(), ()>::new();
        self.nodes.iter().for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(self.edges.iter().map(|edge| (edge.from as u32, edge.to as u32)));
        let mut numbers = vec![0; self.nodes.len()];
        for (number, component) in petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate() {
            component.into_iter().for_each(|node| numbers[node.index()] = number);
        }
        numbers
    }
}
