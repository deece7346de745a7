//! Makes kernels count their cycles.
//!
//! A kernel adds up cycles in a variable, and hands them over with each [`crate::Step`] that others may delay or see.
//! Loops without such steps only count their iterations, so that they compile as well as ever.

mod kernel;
mod loops;
mod probe;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{ChannelId, Function, Global, GlobalId, Module, Op, Space, Value};
use tandem_pipes::{End, Transfer};

pub use self::probe::Probe;
use crate::pipeline::{Pipeline, Plan};
use crate::report;

/// Work-items add their counts to one of this many rows, so that threads seldom share one.
const ROWS: u64 = 64;
/// A channel is not made to hold more than this for its writer's pipeline.
const MAX_IN_FLIGHT: u64 = 4096;

pub struct TimedKernel {
    pub loops: Vec<report::Loop>,
    pub(crate) plan: Plan,
    /// For an NDRange kernel without channels, which logs no steps: where its work-items add up their iterations.
    pub tallies: Option<GlobalId>,
}

impl TimedKernel {
    /// How many counters it has: for each loop the iterations and then the invocations, in whole cache lines. A row of
    /// [`Self::tallies`] is laid out alike.
    pub fn counters(&self) -> usize {
        (2 * self.loops.len() + 1).next_multiple_of(8)
    }
}

pub struct TimedModule {
    pub kernels: Vec<TimedKernel>,
    /// The packets that are on their way through a writer's pipeline, when it is full. `None` stands for any pipe.
    in_flight: FxHashMap<Option<ChannelId>, u64>,
    /// Whether any transfer is non-blocking.
    pub polls: bool,
}

impl TimedModule {
    /// Replaces the function of each kernel. There is a pipeline for each.
    pub fn new(module: &mut Module, mut pipelines: Vec<Pipeline>) -> Self {
        let all = pipelines.iter().flat_map(|pipeline| transfers(&pipeline.rolled));
        let polled: FxHashSet<_> = all
            .filter(|(_, transfer, _)| !transfer.blocking)
            .map(|(_, transfer, channel)| (channel, transfer.end))
            .collect();
        let mut in_flight = FxHashMap::<_, u64>::default();
        for Pipeline { rolled, plan, .. } in &mut pipelines {
            for (inst, _, channel) in transfers(rolled) {
                // A write that may fail must learn so at once.
                if polled.contains(&(channel, End::Write)) {
                    plan.writes.remove(&inst);
                } else if let Some(write) = plan.writes.get(&inst) {
                    let most = in_flight.entry(channel).or_default();
                    *most = write.in_flight.min(MAX_IN_FLIGHT).max(*most);
                }
            }
        }
        let kernels = pipelines.into_iter().enumerate().map(|(index, pipeline)| instrument(module, index, pipeline));
        Self { kernels: kernels.collect(), in_flight, polls: !polled.is_empty() }
    }

    /// `None` stands for a pipe.
    pub fn in_flight(&self, channel: Option<ChannelId>) -> u64 {
        self.in_flight.get(&channel).copied().unwrap_or(0)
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
    kernel::instrument(&mut rolled, &kernel);
    module.functions[module.kernels[index].function] = rolled;
    kernel
}
