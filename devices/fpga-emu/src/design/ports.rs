//! Finds the channels that each copy of a kernel uses, by evaluating what depends on its compute id.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Block, Cfg, ChannelId, Edge, Function, Module, Op, Pos, Query, Terminator, Value, eval};
use tandem_pipes::{End, Transfer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// An element of a channel array, or some element that is only known at run time.
    Channel(ChannelId, Option<u64>),
    /// The pipe that is passed for this parameter.
    Pipe(usize),
}

/// A way in which a compute unit uses a channel or a pipe.
#[derive(Clone, Copy, Debug)]
pub struct Port {
    pub target: Target,
    pub end: End,
    pub blocking: bool,
    /// Unless this holds, the call may use another target instead.
    pub certain: bool,
    pub pos: Pos,
}

pub fn has_ports(func: &Function) -> bool {
    func.instructions().any(|inst| Transfer::of(&func[inst]).is_some())
}

/// Traces values back through selections and block parameters.
pub struct Sources(FxHashMap<Value, Vec<Value>>);

impl Sources {
    pub fn new(func: &Function) -> Self {
        let mut incoming: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (arg, param) in func.reverse_postorder().into_iter().flat_map(|block| func.passed_from(block)) {
            incoming.entry(param).or_default().push(arg);
        }
        Self(incoming)
    }

    /// What edges pass for a block parameter.
    pub fn arguments(&self, param: Value) -> &[Value] {
        self.0.get(&param).map_or(&[], Vec::as_slice)
    }

    /// The `Channel` instructions and kernel parameters that a handle may be; `None` if it went through memory.
    pub fn of_handle(&self, func: &Function, handle: Value) -> Option<Vec<Value>> {
        let (mut found, mut seen, mut unvisited) = (Vec::new(), FxHashSet::default(), vec![handle]);
        while let Some(value) = unvisited.pop() {
            match func[value].op {
                _ if !seen.insert(value) => {}
                Op::Select => unvisited.extend(&func[value].args[1..]),
                Op::Param if self.0.contains_key(&value) => unvisited.extend(self.arguments(value)),
                Op::Channel(_) | Op::Param => found.push(value),
                Op::Undef => {}
                _ => return None,
            }
        }
        Some(found)
    }
}

pub struct Finder<'a> {
    module: &'a Module,
    func: &'a Function,
    cfg: Cfg,
    sources: Sources,
    /// For each block in order, its transfers and the instructions that depend on the compute id.
    relevant: Vec<Vec<Value>>,
}

/// What is known about one copy of a kernel.
#[derive(Default)]
struct Known<'a> {
    values: FxHashMap<Value, u64>,
    /// The edges into each block that the copy can take.
    entries: FxHashMap<Block, Vec<&'a Edge>>,
}

impl<'a> Finder<'a> {
    pub fn new(module: &'a Module, func: &'a Function) -> Self {
        let cfg = Cfg::new(func);
        let mut varying = FxHashSet::default();
        let relevant_in = |&block: &Block| {
            varying.extend(&func[block].params);
            let is_relevant = |&inst: &Value| {
                let node = &func[inst];
                let derived = node.op.is_pure() && node.args.iter().any(|arg| varying.contains(arg));
                Transfer::of(node).is_some()
                    || (derived || matches!(node.op, Op::Query(Query::ComputeId, _))) && varying.insert(inst)
            };
            func[block].insts.iter().copied().filter(is_relevant).collect()
        };
        let relevant = cfg.order.iter().map(relevant_in).collect();
        Self { module, func, cfg, sources: Sources::new(func), relevant }
    }

    /// A loop's parameters are taken to keep their first values until a back edge that the copy can take disproves it.
    pub fn ports(&self, id: [u64; 3]) -> Vec<Port> {
        let mut changing = FxHashSet::default();
        loop {
            let (ports, known) = self.walk(id, &changing);
            let back_edges = known.entries.values().flatten();
            let passed = back_edges.flat_map(|edge| self.func[edge.to].params.iter().zip(&edge.args));
            let disproved = passed.filter(|&(param, &arg)| {
                known.values.get(param).is_some_and(|&assumed| self.value(arg, &known) != Some(assumed))
            });
            let count = changing.len();
            changing.extend(disproved.map(|(&param, _)| param));
            if changing.len() == count {
                return ports;
            }
        }
    }

    /// The entries that are left afterwards are back edges.
    fn walk(&self, id: [u64; 3], changing: &FxHashSet<Value>) -> (Vec<Port>, Known<'a>) {
        let (mut known, mut ports, mut seen) = (Known::default(), Vec::new(), FxHashSet::default());
        for (&block, insts) in self.cfg.order.iter().zip(&self.relevant) {
            if !self.enter(block, &mut known, changing) {
                continue;
            }
            for &inst in insts {
                let Some(Transfer { ring, end, blocking, .. }) = Transfer::of(&self.func[inst]) else {
                    known.values.extend(self.evaluate(inst, id, &known).map(|bits| (inst, bits)));
                    continue;
                };
                let (targets, certain) = self.targets(ring, &known);
                let fresh = targets.into_iter().filter(|&target| seen.insert((target, end, blocking, certain)));
                ports.extend(fresh.map(|target| Port { target, end, blocking, certain, pos: self.func[inst].pos }));
            }
            let taken = match &self.func[block].term {
                Terminator::Branch(condition, edges) if let Some(bits) = self.value(*condition, &known) => {
                    &edges[usize::from(bits == 0)..][..1]
                }
                term => term.edges(),
            };
            taken.iter().for_each(|edge| known.entries.entry(edge.to).or_default().push(edge));
        }
        (ports, known)
    }

    /// Says whether a block can run, and notes the parameters that all ways into it agree on.
    fn enter(&self, block: Block, known: &mut Known, changing: &FxHashSet<Value>) -> bool {
        let Some(edges) = known.entries.remove(&block) else {
            // A `goto` may still lead here from a block that the walk has yet to reach.
            let jumps_back =
                |&from: &Block| self.cfg.rank(from) >= self.cfg.rank(block) && !self.cfg.dominates(block, from);
            return block == Function::ENTRY || self.cfg.predecessors(block).iter().any(jumps_back);
        };
        for (index, &param) in self.func[block].params.iter().enumerate().filter(|(_, param)| !changing.contains(param))
        {
            let first = self.value(edges[0].args[index], known);
            let agreed = first.filter(|_| edges.iter().all(|edge| self.value(edge.args[index], known) == first));
            known.values.extend(agreed.map(|bits| (param, bits)));
        }
        true
    }

    fn value(&self, value: Value, known: &Known) -> Option<u64> {
        self.func.as_const(value).or_else(|| known.values.get(&value).copied())
    }

    fn evaluate(&self, inst: Value, id: [u64; 3], known: &Known) -> Option<u64> {
        let node = &self.func[inst];
        if let Op::Query(Query::ComputeId, axis) = node.op {
            return Some(id[usize::from(axis)]);
        }
        let args: Vec<_> = node.args.iter().map(|&arg| self.value(arg, known)).collect::<Option<_>>()?;
        let operand = self.func.ty(*node.args.first()?);
        let is_narrow = [node.ty, operand].iter().all(|ty| ty.bits() <= 64 && !ty.is_vector());
        is_narrow.then(|| eval::lane(node.op, node.ty, operand, &args))?
    }

    /// What a handle may name, and whether that is certain.
    fn targets(&self, handle: Value, known: &Known) -> (Vec<Target>, bool) {
        let Some(sources) = self.sources.of_handle(self.func, handle) else {
            let channels = self.module.channels.keys().map(|channel| Target::Channel(channel, None));
            return (channels.chain((0..self.func.params().len()).map(Target::Pipe)).collect(), false);
        };
        let target = |&source: &Value| match self.func[source].op {
            Op::Channel(channel) => {
                let (index, count) =
                    (self.value(self.func[source].args[0], known), self.module.channels[channel].count());
                let index = index.or((count == 1).then_some(0));
                index.is_none_or(|index| index < count).then_some(Target::Channel(channel, index))
            }
            _ => self.func.params().iter().position(|&param| param == source).map(Target::Pipe),
        };
        (sources.iter().filter_map(target).collect(), sources.len() == 1)
    }
}
