//! Makes loops advance the clock as their plans say, and count their iterations.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use tandem_ir::{BinaryOp, Block, Builder, Cfg, Condition, Edge, Function, Terminator, Value};
use tandem_opt::analysis::loops::{LoopId, Loops};
use tandem_pipes::Transfer;

use super::TimedKernel;
use super::probe::{Meter, Probe, Total, number};
use crate::pipeline::LoopPlan;
use crate::timing::Action;

/// The timeline registers of a loop, from its first on. They hold when it is free again, when the iteration started,
/// when all iterations have ended, and then when each of those in flight ends.
const FREE: u64 = 0;
const STARTED: u64 = 1;
const ALL_ENDED: u64 = 2;
const IN_FLIGHT: u64 = 3;

/// The counters of a loop, from its first on.
const ITERATIONS: usize = 0;
const INVOCATIONS: usize = 1;

#[derive(Clone, Copy)]
pub enum Event {
    Enter,
    /// Of an iteration.
    Begin,
    Repeat,
    Leave,
}

struct Counted<'a> {
    plan: &'a LoopPlan,
    /// Since it was entered; for tallies, in all.
    iterations: Total,
    /// It logs no steps, so its cycles are added when it is left.
    is_quiet: bool,
    in_quiet: bool,
    first_register: u64,
}

pub struct CountedLoops<'a> {
    kernel: &'a TimedKernel,
    meter: Meter,
    cfg: Cfg,
    forest: Loops,
    loops: BTreeMap<LoopId, Counted<'a>>,
}

impl<'a> CountedLoops<'a> {
    pub fn new(func: &mut Function, kernel: &'a TimedKernel, meter: Meter) -> Self {
        let cfg = Cfg::new(func);
        let forest = Loops::new(&cfg);
        let plan_of = |block: Block| kernel.plan.loops.get(&block);
        let logs = |&block: &Block| {
            func[block].insts.iter().any(|&inst| Transfer::of(&func[inst]).is_some())
                || plan_of(block).is_some_and(|plan| plan.in_flight.is_some())
        };
        let quiet: SecondaryMap<_, _> =
            forest.all.iter().map(|(id, body)| (id, !body.blocks.iter().any(logs))).collect();
        let (mut loops, mut first_register) = (BTreeMap::new(), 0);
        for (id, body) in forest.all.iter() {
            let Some(plan) = plan_of(body.header) else { continue };
            let is_quiet = |id| quiet[id] && plan_of(forest[id].header).is_some();
            let (iterations, in_quiet) = (Total::new(func), forest.around(body.header).skip(1).any(is_quiet));
            loops.insert(id, Counted { plan, iterations, is_quiet: quiet[id], in_quiet, first_register });
            first_register += IN_FLIGHT + plan.in_flight.unwrap_or(0);
        }
        Self { kernel, meter, cfg, forest, loops }
    }

    /// The variable of each loop, with the loop's place in the report.
    pub fn iterations(&self) -> impl Iterator<Item = (Option<usize>, Total)> {
        self.loops.values().map(|each| (each.plan.index, each.iterations))
    }

    /// The blocks at whose start something happens to a loop. Edges get blocks of their own.
    pub fn places(&self, func: &mut Function) -> Vec<(Block, Vec<(LoopId, Event)>)> {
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
        let between = |((from, to), events): ((Block, Block), _)| {
            let (block, edges) = (func.add_block(), func[from].term.edges_mut());
            let edge =
                edges.iter_mut().find(|edge| edge.to == to).map(|edge| std::mem::replace(edge, Edge::from(block)));
            func[block].term = Terminator::Jump(edge.expect("the blocks are joined"));
            (block, events)
        };
        edges.into_iter().map(between).chain(places).collect()
    }

    pub fn emit(&self, b: &mut Builder, id: LoopId, event: Event) {
        let each = &self.loops[&id];
        match event {
            Event::Begin if each.is_quiet || self.kernel.tallies.is_some() => each.iterations.add_number(b, 1),
            _ if self.kernel.tallies.is_some() => {}
            Event::Enter => self.enter(b, each),
            Event::Begin => self.begin(b, each),
            Event::Repeat => self.repeat(b, each),
            Event::Leave => self.leave(b, each),
        }
    }

    /// The registers of the first of the loops with which one is fused.
    fn fusion(&self, each: &Counted) -> Option<u64> {
        Some(self.loops.get(&self.forest.headed_by(each.plan.fused?)?)?.first_register)
    }

    fn enter(&self, b: &mut Builder, each: &Counted) {
        match self.fusion(each) {
            Some(first) if first == each.first_register => self.meter.step_on(b, Action::Save, first + STARTED),
            Some(first) => {
                self.meter.step_on(b, Action::Raise, first + ALL_ENDED);
                self.meter.step_on(b, Action::Restore, first + STARTED);
            }
            None => {}
        }
        each.iterations.set(b, 0);
        self.meter.cycles.add_number(b, each.plan.before);
        if each.plan.busy.is_some() {
            self.meter.step_on(b, Action::Wait, each.first_register + FREE);
        }
        let one = number(b, 1);
        each.count(b, INVOCATIONS, one);
    }

    /// A step passes before each new group of unrolled iterations, but for the first.
    fn begin(&self, b: &mut Builder, each: &Counted) {
        let (plan, done) = (each.plan, each.iterations.get(b));
        let [zero, one, step] = [0, 1, plan.step].map(|constant| number(b, constant));
        let place = b.binary_const(BinaryOp::URem, done, plan.unroll);
        let [is_first, is_new] = [done, place].map(|value| b.compare_const(Condition::Eq, value, 0));
        let step = b.select(is_new, step, zero);
        let step = b.select(is_first, zero, step);
        self.meter.cycles.add(b, step);
        each.iterations.add(b, one);
        each.count(b, ITERATIONS, one);
        if let Some(in_flight) = plan.in_flight {
            let register = each.end_register(b, in_flight);
            self.meter.step(b, Action::Wait, 0, register);
            self.meter.step_on(b, Action::Save, each.first_register + STARTED);
        }
        if plan.bytes > 0.0 || !self.kernel.plan.conditional_bytes.is_empty() {
            self.meter.bytes.add_number(b, plan.bytes.round() as u64);
            self.meter.report_many_bytes(b, false);
        }
    }

    /// The next iteration goes by when this one started, not by when it ended.
    fn repeat(&self, b: &mut Builder, each: &Counted) {
        if let Some(in_flight) = each.plan.in_flight {
            let register = each.end_register(b, in_flight);
            self.meter.step(b, Action::Save, 0, register);
            self.meter.step_on(b, Action::Raise, each.first_register + ALL_ENDED);
            self.meter.step_on(b, Action::Restore, each.first_register + STARTED);
        }
    }

    fn leave(&self, b: &mut Builder, each: &Counted) {
        if each.is_quiet {
            self.add_all_iterations(b, each);
        }
        if each.plan.in_flight.is_some() {
            self.meter.step_on(b, Action::Wait, each.first_register + ALL_ENDED);
        }
        if let Some(busy) = each.plan.busy {
            let free = number(b, each.first_register + FREE);
            self.meter.step(b, Action::Save, busy, free);
        }
        self.meter.cycles.add_number(b, each.plan.after);
        if let Some(first) = self.fusion(each) {
            self.meter.step_on(b, Action::Wait, first + ALL_ENDED);
        }
    }

    /// What [`Self::begin`] would have added, for a quiet loop.
    fn add_all_iterations(&self, b: &mut Builder, each: &Counted) {
        let (plan, done) = (each.plan, each.iterations.get(b));
        let repeats = b.binary_const(BinaryOp::UMax, done, 1);
        let repeats = b.binary_const(BinaryOp::Sub, repeats, 1);
        let repeats = b.binary_const(BinaryOp::UDiv, repeats, plan.unroll);
        let cycles = b.binary_const(BinaryOp::Mul, repeats, plan.step);
        let bytes = b.binary_const(BinaryOp::Mul, done, plan.bytes.round() as u64);
        self.meter.cycles.add(b, cycles);
        self.meter.bytes.add(b, bytes);
        each.count(b, ITERATIONS, done);
        if !each.in_quiet {
            self.meter.report_many_bytes(b, true);
        }
    }
}

impl Counted<'_> {
    fn count(&self, b: &mut Builder, counter: usize, amount: Value) {
        if let Some(index) = self.plan.index {
            let index = number(b, (2 * index + counter) as u64);
            Probe::Count.emit(b, &[index, amount]);
        }
    }

    /// The register for the end of the iteration that has just been counted.
    fn end_register(&self, b: &mut Builder, in_flight: u64) -> Value {
        let iterations = self.iterations.get(b);
        let slot = b.binary_const(BinaryOp::URem, iterations, in_flight);
        b.binary_const(BinaryOp::Add, slot, self.first_register + IN_FLIGHT)
    }
}
