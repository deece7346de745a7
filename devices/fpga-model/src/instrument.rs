//! Makes kernels count their cycles.
//!
//! A kernel adds up cycles in a variable, and hands them over with each [`crate::Step`] that others may delay or see.
//! Loops without such steps only count their iterations, so that they compile as well as ever.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use tandem_ir::{
    AtomicOp, BinaryOp, Block, Builder, Cfg, ChannelId, Condition, Edge, Function, Global, GlobalId, Module, Node, Op,
    Query, Rewrite, Space, Terminator, Type, Value, Var,
};
use tandem_opt::analysis::loops::{LoopId, Loops};
use tandem_opt::when;
use tandem_pipes::{End, Transfer};

use crate::pipeline::{LoopPlan, Pipeline, Plan};
use crate::report;
use crate::timing::{Action, MEMORY_BATCH};

/// Work-items add their counts to one of this many rows, so that threads seldom share one.
const ROWS: u64 = 64;
/// A channel is not made to hold more than this for its writer's pipeline.
const MAX_IN_FLIGHT: u64 = 4096;

/// What an instrumented kernel asks of its device. Each is an indirect call of a small number, with these operands.
#[derive(Clone, Copy, PartialEq, Eq, strum::FromRepr)]
pub enum Probe {
    /// `[cycles, detail, operand]`: logs a [`crate::Step`]. An operand that is a handle stands for its channel's number.
    Step = 1,
    /// `[cycles, whether to write, handle]`: yields the timeline's [`crate::Answer`], as 1 or 0.
    Poll,
    /// `[index, amount]`: adds to one of the kernel's counters.
    Count,
}

impl Probe {
    pub fn of(func: &Function, node: &Node) -> Option<Self> {
        Self::from_repr(func.as_const(*node.args.first().filter(|_| node.op == Op::CallIndirect)?)? as usize)
    }

    fn emit(self, b: &mut Builder, args: &[Value]) -> Value {
        let (number, result) =
            (b.constant(Type::PTR, self as u64), if self == Self::Poll { Type::I64 } else { Type::VOID });
        b.push(Op::CallIndirect, result, &[&[number], args].concat())
    }
}

pub struct TimedKernel {
    pub loops: Vec<report::Loop>,
    pub(crate) plan: Plan,
    /// For an NDRange kernel without channels, which logs no steps: where its work-items add up their iterations.
    pub tallies: Option<GlobalId>,
}

impl TimedKernel {
    /// The words of a row of [`Self::tallies`], which are laid out like the counters of other kernels.
    pub fn counters(&self) -> usize {
        (2 * self.loops.len() + 1).next_multiple_of(8)
    }
}

pub struct TimedModule {
    pub kernels: Vec<TimedKernel>,
    /// The packets that are on their way through a writer's pipeline, when it is full. Last, for any pipe.
    in_flight: (SecondaryMap<ChannelId, u64>, u64),
    /// Whether any transfer is non-blocking.
    pub polls: bool,
}

impl TimedModule {
    /// Replaces the function of each kernel. There is a pipeline for each.
    pub fn new(module: &mut Module, mut pipelines: Vec<Pipeline>) -> Self {
        let (mut in_flight, mut tried) = (FxHashMap::<_, u64>::default(), FxHashMap::default());
        for Pipeline { rolled, plan, .. } in &pipelines {
            for (inst, transfer, channel) in transfers(rolled) {
                let most = in_flight.entry(channel).or_default();
                *most = plan.writes.get(&inst).map_or(0, |write| write.1.min(MAX_IN_FLIGHT)).max(*most);
                tried.extend((!transfer.blocking).then_some(((channel, transfer.end), ())));
            }
        }
        // A write that may fail must learn so at once.
        let is_tried = |channel| tried.contains_key(&(channel, End::Write));
        in_flight.retain(|&channel, _| !is_tried(channel));
        for Pipeline { rolled, plan, .. } in &mut pipelines {
            transfers(rolled)
                .filter(|transfer| is_tried(transfer.2))
                .for_each(|(inst, ..)| _ = plan.writes.remove(&inst));
        }
        let by_channel = in_flight.iter().filter_map(|(&channel, &count)| Some((channel?, count))).collect();
        let kernels = pipelines.into_iter().enumerate().map(|(index, pipeline)| instrument(module, index, pipeline));
        Self {
            kernels: kernels.collect(),
            in_flight: (by_channel, in_flight.get(&None).copied().unwrap_or(0)),
            polls: !tried.is_empty(),
        }
    }

    /// `None` stands for a pipe.
    pub fn in_flight(&self, channel: Option<ChannelId>) -> u64 {
        channel.map_or(self.in_flight.1, |channel| self.in_flight.0[channel])
    }
}

fn transfers(func: &Function) -> impl Iterator<Item = (Value, Transfer, Option<ChannelId>)> {
    func.instructions().filter_map(|inst| {
        let transfer = Transfer::of(&func[inst])?;
        Some((inst, transfer, if let Op::Channel(channel) = func[transfer.ring].op { Some(channel) } else { None }))
    })
}

fn instrument(module: &mut Module, index: usize, Pipeline { loops, mut rolled, plan }: Pipeline) -> TimedKernel {
    let is_alone = plan.lanes.is_some() && !module.kernels[index].autorun && transfers(&rolled).next().is_none();
    let mut kernel = TimedKernel { loops, plan, tallies: None };
    let size = 8 * ROWS * kernel.counters() as u64;
    kernel.tallies =
        is_alone.then(|| module.globals.push(Global { space: Space::Global, size, align: 64, ..Global::default() }));
    Instrumenter::new(&mut rolled, &kernel).run(&mut rolled);
    module.functions[module.kernels[index].function] = rolled;
    kernel
}

#[derive(Clone, Copy)]
enum Event {
    Enter,
    Begin,
    Repeat,
    Leave,
}

/// The variables and timeline registers of one loop.
struct Counted<'a> {
    plan: &'a LoopPlan,
    /// Since it was entered; for tallies, in all.
    iterations: Var,
    is_quiet: bool,
    in_quiet: bool,
    /// From here on: when it is free, when the iteration started, when all have ended, and when each in flight ends.
    registers: u64,
}

struct Instrumenter<'a> {
    kernel: &'a TimedKernel,
    forest: Loops,
    cfg: Cfg,
    loops: BTreeMap<LoopId, Counted<'a>>,
    clock: Var,
    bytes: Var,
}

fn number(b: &mut Builder, number: u64) -> Value {
    b.constant(Type::I64, number)
}

fn add(b: &mut Builder, var: Var, amount: Value) {
    let old = b.get(var);
    let new = b.binary(BinaryOp::Add, old, amount);
    b.set(var, new);
}

fn add_number(b: &mut Builder, var: Var, amount: u64) {
    let amount = number(b, amount);
    add(b, var, amount);
}

fn take(b: &mut Builder, var: Var) -> Value {
    let (value, zero) = (b.get(var), number(b, 0));
    b.set(var, zero);
    value
}

/// Puts code before that of a block.
fn prepend(func: &mut Function, block: Block, emit: impl FnOnce(&mut Builder)) {
    let (insts, term, pos) =
        (std::mem::take(&mut func[block].insts), std::mem::take(&mut func[block].term), func[block].term_pos);
    let mut b = Builder::new(func, block);
    emit(&mut b);
    b.func[b.block].insts.extend(insts);
    b.pos = pos;
    b.terminate(term);
}

impl<'a> Instrumenter<'a> {
    fn new(func: &mut Function, kernel: &'a TimedKernel) -> Self {
        let cfg = Cfg::new(func);
        let forest = Loops::new(&cfg);
        let plan_of = |block: &Block| kernel.plan.loops.get(block);
        let logs = |block: &Block| {
            func[*block].insts.iter().any(|&inst| Transfer::of(&func[inst]).is_some())
                || plan_of(block).is_some_and(|plan| plan.in_flight.is_some())
        };
        let quiet: SecondaryMap<_, _> =
            forest.all.iter().map(|(id, body)| (id, !body.blocks.iter().any(logs))).collect();
        let (mut loops, mut registers) = (BTreeMap::new(), 0);
        for (id, body) in forest.all.iter() {
            let Some(plan) = plan_of(&body.header) else { continue };
            let in_quiet = forest
                .around(body.header)
                .skip(1)
                .any(|outer| quiet[outer] && plan_of(&forest[outer].header).is_some());
            loops.insert(
                id,
                Counted { plan, iterations: func.vars.push(Type::I64), is_quiet: quiet[id], in_quiet, registers },
            );
            registers += 3 + plan.in_flight.unwrap_or(0);
        }
        Self { kernel, forest, cfg, loops, clock: func.vars.push(Type::I64), bytes: func.vars.push(Type::I64) }
    }

    fn run(&self, func: &mut Function) {
        let plan = &self.kernel.plan;
        for (block, events) in self.places(func) {
            prepend(func, block, |b| events.iter().for_each(|&(id, event)| self.emit(b, &self.loops[&id], event)));
        }
        if self.kernel.tallies.is_none() {
            func.rewrite(|b, inst, node| {
                plan.conditional_bytes.get(&inst).inspect(|&&bytes| add_number(b, self.bytes, bytes.round() as u64));
                let stages = plan.writes.get(&inst).map_or(0, |write| write.0);
                Transfer::of(node)
                    .map_or(Rewrite::Keep, |transfer| Rewrite::With(self.transfer(b, node, transfer, stages)))
            });
        }
        for block in func.reverse_postorder() {
            if let Terminator::Return(_) = func[block].term {
                let mut b = Builder::new(func, block);
                self.finish(&mut b);
                b.ret(&[]);
            }
        }
        prepend(func, Function::ENTRY, |b| {
            let lead = if plan.lanes.is_some() { 0 } else { plan.lead };
            let counters = self.loops.values().map(|each| (each.iterations, 0));
            for (var, start) in counters.chain([(self.clock, lead), (self.bytes, plan.bytes.round() as u64)]) {
                let start = number(b, start);
                b.set(var, start);
            }
        });
    }

    /// The blocks at whose start something happens to a loop. Edges get blocks of their own.
    fn places(&self, func: &mut Function) -> Vec<(Block, Vec<(LoopId, Event)>)> {
        let (mut places, mut edges) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for &id in self.loops.keys() {
            let (body, mut on) = (&self.forest[id], |edge, event| edges.entry(edge).or_default().push((id, event)));
            let header = &func[body.header];
            let inside: Vec<_> = header.term.successors().filter(|&next| self.forest.contains(id, next)).collect();
            let only_tests = header.term.edges().len() > inside.len()
                && header.insts.iter().all(|&inst| !func[inst].op.has_effect());
            match inside[..] {
                [first] if only_tests && first != body.header => on((body.header, first), Event::Begin),
                _ => places.push((body.header, vec![(id, Event::Begin)])),
            }
            on((body.preheader(&self.cfg), body.header), Event::Enter);
            on((body.latch(), body.header), Event::Repeat);
            self.forest.exits(func, id).for_each(|edge| on(edge, Event::Leave));
        }
        let between = |((from, to), events)| {
            let (block, edges) = (func.add_block(), func[from as Block].term.edges_mut());
            let edge =
                edges.iter_mut().find(|edge| edge.to == to).map(|edge| std::mem::replace(edge, Edge::from(block)));
            func[block].term = Terminator::Jump(edge.expect("the blocks are joined"));
            (block, events)
        };
        edges.into_iter().map(between).chain(places).collect()
    }

    fn step(&self, b: &mut Builder, action: Action, amount: u64, operand: Value) {
        let args = [take(b, self.clock), number(b, action.detail(amount)), operand];
        Probe::Step.emit(b, &args);
    }

    fn step_on(&self, b: &mut Builder, action: Action, register: u64) {
        let register = number(b, register);
        self.step(b, action, 0, register);
    }

    /// With `cycles`, the step also carries those in which the bytes moved.
    fn report_bytes(&self, b: &mut Builder, cycles: bool) {
        let bytes = take(b, self.bytes);
        let amount = b.binary_const(BinaryOp::Shl, bytes, Action::BITS);
        let cycles = if cycles { take(b, self.clock) } else { number(b, 0) };
        let args = [cycles, b.binary_const(BinaryOp::Or, amount, Action::Memory.detail(0)), number(b, 0)];
        Probe::Step.emit(b, &args);
    }

    fn report_many_bytes(&self, b: &mut Builder, cycles: bool) {
        let (least, bytes) = (number(b, MEMORY_BATCH), b.get(self.bytes));
        let is_batch = b.compare(Condition::ULe, least, bytes);
        when(b, is_batch, |b| self.report_bytes(b, cycles));
    }

    fn count(&self, b: &mut Builder, each: &Counted, offset: usize, amount: Value) {
        if let Some(index) = each.plan.index {
            let index = number(b, (2 * index + offset) as u64);
            Probe::Count.emit(b, &[index, amount]);
        }
    }

    fn emit(&self, b: &mut Builder, each: &Counted, event: Event) {
        match event {
            Event::Begin if each.is_quiet || self.kernel.tallies.is_some() => add_number(b, each.iterations, 1),
            _ if self.kernel.tallies.is_some() => {}
            Event::Enter => self.enter(b, each),
            Event::Begin => self.begin(b, each),
            Event::Repeat => self.repeat(b, each),
            Event::Leave => self.leave(b, each),
        }
    }

    /// The registers of the first of the loops with which one is fused.
    fn fusion(&self, each: &Counted) -> Option<u64> {
        Some(self.loops.get(&self.forest.headed_by(each.plan.fused?)?)?.registers)
    }

    fn enter(&self, b: &mut Builder, each: &Counted) {
        match self.fusion(each) {
            Some(first) if first == each.registers => self.step_on(b, Action::Save, first + 1),
            Some(first) => [(Action::Raise, 2), (Action::Restore, 1)]
                .into_iter()
                .for_each(|(action, at)| self.step_on(b, action, first + at)),
            None => {}
        }
        take(b, each.iterations);
        add_number(b, self.clock, each.plan.before);
        each.plan.busy.inspect(|_| self.step_on(b, Action::Wait, each.registers));
        let one = number(b, 1);
        self.count(b, each, 1, one);
    }

    /// The register for the end of the iteration that has just been counted.
    fn slot(&self, b: &mut Builder, each: &Counted, in_flight: u64) -> Value {
        let iterations = b.get(each.iterations);
        let slot = b.binary_const(BinaryOp::URem, iterations, in_flight);
        b.binary_const(BinaryOp::Add, slot, each.registers + 3)
    }

    fn begin(&self, b: &mut Builder, each: &Counted) {
        let (plan, done) = (each.plan, b.get(each.iterations));
        let (place, zero, step, one) =
            (b.binary_const(BinaryOp::URem, done, plan.unroll), number(b, 0), number(b, plan.step), number(b, 1));
        let [is_first, is_new] = [done, place].map(|value| b.compare_const(Condition::Eq, value, 0));
        let step = b.select(is_new, step, zero);
        let step = b.select(is_first, zero, step);
        add(b, self.clock, step);
        add(b, each.iterations, one);
        self.count(b, each, 0, one);
        if let Some(in_flight) = plan.in_flight {
            let slot = self.slot(b, each, in_flight);
            self.step(b, Action::Wait, 0, slot);
            self.step_on(b, Action::Save, each.registers + 1);
        }
        if plan.bytes > 0.0 || !self.kernel.plan.conditional_bytes.is_empty() {
            add_number(b, self.bytes, plan.bytes.round() as u64);
            self.report_many_bytes(b, false);
        }
    }

    /// The next iteration goes by when this one started, not by when it ended.
    fn repeat(&self, b: &mut Builder, each: &Counted) {
        if let Some(in_flight) = each.plan.in_flight {
            let slot = self.slot(b, each, in_flight);
            self.step(b, Action::Save, 0, slot);
            self.step_on(b, Action::Raise, each.registers + 2);
            self.step_on(b, Action::Restore, each.registers + 1);
        }
    }

    fn leave(&self, b: &mut Builder, each: &Counted) {
        let plan = each.plan;
        if each.is_quiet {
            let done = b.get(each.iterations);
            let repeats = b.binary_const(BinaryOp::UMax, done, 1);
            let repeats = b.binary_const(BinaryOp::Sub, repeats, 1);
            let repeats = b.binary_const(BinaryOp::UDiv, repeats, plan.unroll);
            let (cycles, bytes) = (
                b.binary_const(BinaryOp::Mul, repeats, plan.step),
                b.binary_const(BinaryOp::Mul, done, plan.bytes.round() as u64),
            );
            add(b, self.clock, cycles);
            add(b, self.bytes, bytes);
            self.count(b, each, 0, done);
            if !each.in_quiet {
                self.report_many_bytes(b, true);
            }
        }
        plan.in_flight.inspect(|_| self.step_on(b, Action::Wait, each.registers + 2));
        if let Some(busy) = plan.busy {
            let free = number(b, each.registers);
            self.step(b, Action::Save, busy, free);
        }
        add_number(b, self.clock, plan.after);
        self.fusion(each).inspect(|first| self.step_on(b, Action::Wait, first + 2));
    }

    fn transfer(&self, b: &mut Builder, node: &Node, transfer: Transfer, stages: u64) -> Value {
        let action = if transfer.end == End::Read { Action::Read } else { Action::Write };
        if transfer.blocking {
            let moved = b.push(node.op, node.ty, &node.args);
            self.step(b, action, stages, transfer.ring);
            return moved;
        }
        let args = [take(b, self.clock), number(b, (transfer.end == End::Write).into()), transfer.ring];
        let (answer, outcome, no) = (Probe::Poll.emit(b, &args), b.func.vars.push(node.ty), b.constant(node.ty, 0));
        b.set(outcome, no);
        let is_due = b.compare_const(Condition::Ne, answer, 0);
        when(b, is_due, |b| {
            let moved = b.push(node.op, node.ty, &node.args);
            b.set(outcome, moved);
            when(b, moved, |b| self.step(b, action, 0, transfer.ring));
        });
        b.get(outcome)
    }

    fn finish(&self, b: &mut Builder) {
        let Some(tallies) = self.kernel.tallies else {
            add_number(b, self.clock, if self.kernel.plan.lanes.is_some() { 1 } else { self.kernel.plan.rest });
            return self.report_bytes(b, true);
        };
        let [x, y] = [0, 1].map(|axis| b.query(Query::GlobalId, axis));
        let x = b.binary_const(BinaryOp::LShr, x, 8);
        let row = b.binary(BinaryOp::Add, x, y);
        let row = b.binary_const(BinaryOp::URem, row, ROWS);
        let (table, offset) = (
            b.push(Op::Global(tallies), Type::PTR, &[]),
            b.binary_const(BinaryOp::Mul, row, 8 * self.kernel.counters() as u64),
        );
        let row = b.ptr_add(table, offset);
        for (each, index) in self.loops.values().filter_map(|each| Some((each, each.plan.index?))) {
            let args = [b.ptr_offset(row, 16 * index as i64), b.get(each.iterations)];
            b.push(Op::Atomic(AtomicOp::Add, Space::Global), Type::I64, &args);
        }
    }
}
