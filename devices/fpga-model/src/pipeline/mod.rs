//! Schedules each loop of a kernel as the FPGA compiler would, from the inside out.
//!
//! [`written`] prepares the kernel. For each [`scope`], [`region`] and [`memory`] build a [`graph`] of dependences,
//! from which [`interval`] finds the II and [`nest`] how inner loops overlap. The results are a report and a [`Plan`].

mod advice;
mod alignment;
mod fusion;
mod graph;
mod hints;
mod interval;
mod memory;
mod nest;
mod operators;
mod region;
mod scope;
mod sums;
mod written;

use rustc_hash::FxHashMap;
use tandem_ir::{Block, Function, Kernel, Module, Unroll, Value};
use tandem_opt::analysis::loops::LoopId;
use tandem_pipes::End;

use self::graph::{EPSILON, whole_cycles};
use self::hints::hint_number;
use self::interval::Interval;
use self::region::Region;
use self::scope::{Bound, Scope};
use self::written::{SourceLoop, Written};
use crate::{Board, report};

/// How a loop advances the clock of its kernel.
#[derive(Clone, Default)]
pub struct LoopPlan {
    /// Its place in [`Pipeline::loops`], unless it is a library's.
    pub index: Option<usize>,
    /// The cycles of each `unroll` iterations, but for the first.
    pub step: u64,
    pub unroll: u64,
    pub latency: u64,
    /// On the way in, and out.
    pub before: u64,
    pub after: u64,
    /// How many iterations may be under way, if they overlap in its inner loops.
    pub in_flight: Option<u64>,
    /// Where the iterations around it overlap: the cycles after its last iteration for which it is still taken.
    pub busy: Option<u64>,
    /// The first of the loops with which it is fused.
    pub fused: Option<Block>,
    /// Of global memory, per iteration.
    pub bytes: f64,
}

/// The stages between a write to a channel and the reads that feed it, and the packets that those hold.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WritePlan {
    pub stages: u64,
    pub in_flight: u64,
}

/// How a kernel advances its clock. Blocks and values are those of [`Pipeline::rolled`].
#[derive(Default)]
pub struct Plan {
    pub loops: FxHashMap<Block, LoopPlan>,
    /// The cycles before the first transfer and after the last loop, and the bytes outside loops.
    pub lead: u64,
    pub rest: u64,
    pub bytes: f64,
    pub writes: FxHashMap<Value, WritePlan>,
    /// The bytes of the accesses that do not run in every iteration.
    pub conditional_bytes: FxHashMap<Value, f64>,
    /// For an NDRange kernel, the work-items that enter per cycle.
    pub lanes: Option<u64>,
}

pub struct Pipeline {
    pub loops: Vec<report::Loop>,
    pub(crate) rolled: Function,
    pub(crate) plan: Plan,
}

/// A scheduled loop, as the code around it sees it.
#[derive(Clone, Default)]
struct Outline {
    plan: LoopPlan,
    report: report::Loop,
    /// The cycles from entering it to its first write, and from its last iteration's start to the end.
    lead: u64,
    drain: u64,
    /// The cycles between its last iteration and the first of its next run.
    restart: u64,
    /// Whether it uses channels.
    reads: bool,
    writes: bool,
    /// What a loop must share to be fused with this one. `None` if it never is.
    shape: Option<Vec<Option<Bound>>>,
    /// How many of its runs could share its pipeline.
    may_interleave: u64,
}

struct Scheduler<'a> {
    written: &'a Written<'a>,
    board: &'a Board,
    outlines: FxHashMap<LoopId, Outline>,
    plan: Plan,
}

impl Pipeline {
    /// The error is text for a build log.
    pub fn new(module: &Module, kernel: &Kernel, board: &Board) -> Result<Self, String> {
        let written = Written::new(module, kernel)?;
        let mut scheduler =
            Scheduler { written: &written, board, outlines: FxHashMap::default(), plan: Plan::default() };
        for id in written.loops.all.keys() {
            let outline = scheduler.schedule(Some(id));
            scheduler.outlines.insert(id, outline);
        }
        let Outline { lead, drain, plan, .. } = scheduler.schedule(None);
        let units =
            kernel.compute_units.filter(|_| !kernel.autorun).map_or(1, |units| units.map(u64::from).iter().product());
        let lanes =
            written.is_ndrange.then(|| units * hint_number(&kernel.hints, "num_simd_work_items").unwrap_or(1).max(1));
        let loops = scheduler.gather();
        let plan = Plan { lead, rest: drain, bytes: plan.bytes, lanes, ..scheduler.plan };
        Ok(Self { loops, plan, rolled: written.rolled })
    }
}

impl Scheduler<'_> {
    fn schedule(&mut self, id: Option<LoopId>) -> Outline {
        let scope = Scope::new(self.written, id);
        let mut region = Region::new(&scope, self.board, |child| self.outlines[&child].plan.latency);
        let dependences = region.graph.components();
        region.order_children();
        let (starts, last) = region.graph.starts(vec![0.0; region.graph.nodes.len()]);
        let ends = starts.iter().zip(&region.graph.nodes).map(|(start, node)| start + node.delay.total());
        let latency = whole_cycles(ends.fold(1.0, f64::max));
        let interval = if id.is_some() { region.interval(latency) } else { Interval::ONE };
        let (ii, unroll) = (interval.cycles, scope.unroll());
        let mut outline = Outline {
            plan: LoopPlan { step: ii, unroll, latency, bytes: self.charge_memory(&region), ..LoopPlan::default() },
            report: report::Loop {
                ii,
                latency,
                unroll,
                speculated_iterations: interval.speculated,
                ..Default::default()
            },
            restart: region.restart(&interval),
            ..Outline::default()
        };
        region.explain(&interval, &last, &mut outline.report);
        self.place_transfers(&region, &starts, &mut outline);
        self.nest(&region, &interval, &starts, &dependences, &mut outline);
        outline
    }

    /// Gives the bytes that every iteration moves, and notes the others.
    fn charge_memory(&mut self, region: &Region) -> f64 {
        let (mut always, mut sometimes) = (0.0, FxHashMap::<Value, FxHashMap<Value, f64>>::default());
        for (access, bytes) in region.traffic() {
            match self.written.original(access.inst) {
                Some(inst) if region.is_conditional(access.block) && !self.written.is_ndrange => {
                    *sometimes.entry(inst).or_default().entry(access.inst).or_default() += bytes;
                }
                _ => always += bytes,
            }
        }
        let means =
            sometimes.into_iter().map(|(inst, copies)| (inst, copies.values().sum::<f64>() / copies.len() as f64));
        self.plan.conditional_bytes.extend(means);
        always
    }

    /// The reads of an iteration share one stage, which is as late as the writes allow. Each write follows by the
    /// latency of what it needs from them.
    fn place_transfers(&mut self, region: &Region, starts: &[f64], outline: &mut Outline) {
        let at_end = |end| region.transfers.iter().filter(move |(_, transfer, _)| transfer.end == end);
        let mut since_reads = vec![f64::NEG_INFINITY; starts.len()];
        at_end(End::Read).for_each(|&(_, _, node)| since_reads[node] = 0.0);
        if let [(child, node)] = region.children[..]
            && region.scope.id.is_some()
            && self.outlines[&child].reads
        {
            since_reads[node] = 0.0;
        }
        (outline.reads, outline.writes) = (at_end(End::Read).count() > 0, at_end(End::Write).count() > 0);
        since_reads = region.graph.starts(since_reads).0;
        if outline.writes && !self.written.is_ndrange && region.scope.id.is_some() {
            since_reads = region.graph.starts_at_interval(since_reads, outline.report.ii as f64);
        }
        // Time in inner loops that run one after the other is on the clock already.
        let is_plain = region.children.len() <= usize::from(region.scope.id.is_some());
        for &(inst, _, node) in at_end(End::Write) {
            let stages = if is_plain { (since_reads[node] + EPSILON).max(0.0) as u64 } else { 0 };
            outline.lead = outline.lead.max((starts[node] as u64).saturating_sub(stages));
            if let Some(origin) = self.written.original(inst) {
                let known = self.plan.writes.entry(origin).or_default();
                *known = WritePlan { stages, in_flight: stages.div_ceil(outline.report.ii) }.max(*known);
            }
        }
    }

    /// Gives each source loop the figures of its slowest copy.
    fn gather(&mut self) -> Vec<report::Loop> {
        let (written, mut slowest) = (self.written, FxHashMap::<Block, &Outline>::default());
        for (id, body) in written.loops.all.iter() {
            let (Some(source), outline) = (written.source_loop(body.header), &self.outlines[&id]) else { continue };
            let known = slowest.entry(source.header).or_insert(outline);
            *known = std::cmp::max_by_key(*known, outline, |outline| outline.report.ii);
        }
        let (mut reports, mut around) = (Vec::new(), FxHashMap::<Block, (u32, u64)>::default());
        for source in &written.source_loops {
            let (outline, is_own) = (slowest.get(&source.header), !source.is_in_library);
            let (depth, ii) = source.parent.and_then(|parent| around.get(&parent).copied()).unwrap_or((0, 1));
            let unrolled =
                source.copies.map(|unroll| report::Loop { unroll, ii, fully_unrolled: true, ..Default::default() });
            let Some(report) = outline.map(|outline| outline.report.clone()).or(unrolled) else { continue };
            around.insert(source.header, (depth + u32::from(is_own), report.ii));
            let index = is_own.then_some(reports.len());
            self.plan.loops.extend(outline.map(|outline| (source.header, LoopPlan { index, ..outline.plan.clone() })));
            reports.extend(is_own.then(|| self.place(source, report::Loop { depth, ..report })));
        }
        reports
    }

    fn place(&self, source: &SourceLoop, mut report: report::Loop) -> report::Loop {
        let pos = source.hints.pos;
        if source.hints.unroll == Unroll::Full && !report.fully_unrolled {
            report
                .notes
                .push("it cannot be unrolled in full, as its trip count is not constant or is too large".to_owned());
        }
        report::Loop {
            kernel: self.written.kernel.title().to_owned(),
            file: self.written.file_of(pos),
            line: pos.line,
            ndrange: self.written.is_ndrange,
            ..report
        }
    }
}
