//! Modelled time: takes the steps that kernels log, and works out when each really happens.
//!
//! Steps arrive in an order in which the kernels could make them, so what a transfer waits for is always known.

mod bandwidth;
mod bottleneck;
mod channel;
mod clock;
mod cruise;
mod depths;
mod kernel;
mod polls;
mod replay;
mod series;
mod summary;
mod trace;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use tandem_pipes::End;

use self::bandwidth::Bandwidth;
use self::channel::Channel;
use self::clock::Fifo;
pub use self::clock::{Action, Step};
use self::cruise::Cruise;
use self::kernel::{IDLE, Kernel};
pub use self::polls::Answer;
use crate::report::{self, Deadlock};
use crate::{Board, TimedKernel};

/// Global memory is booked in pieces of at least this many bytes.
pub const MEMORY_BATCH: u64 = 8 << 10;
/// Traces end when together they hold this many steps.
const MAX_STORED: usize = 3 << 19;

pub struct KernelSpec<'a> {
    pub name: String,
    pub autorun: bool,
    pub code: &'a TimedKernel,
    /// The name and text of each of the module's files.
    pub sources: &'a [(String, String)],
}

pub struct ChannelSpec {
    pub name: String,
    pub depth: u64,
    pub in_flight: u64,
    /// Whether the channel really holds the packets in flight too.
    pub is_elastic: bool,
    pub external: bool,
}

/// How often each name has been given out.
#[derive(Default)]
struct Names(FxHashMap<String, u32>);

impl Names {
    fn unique(&mut self, name: String) -> String {
        let uses = self.0.entry(name.clone()).or_default();
        *uses += 1;
        if *uses == 1 { name } else { format!("{name} #{uses}") }
    }
}

struct Launch {
    start: u64,
    end: Option<u64>,
}

pub struct Timeline {
    board: Board,
    kernels: Vec<Kernel>,
    /// The first stands for all that have not been added.
    channels: Vec<Channel>,
    memory: Bandwidth,
    cruise: Cruise,
    /// Those that are traced.
    launches: Vec<Launch>,
    last_finish: u64,
    steps: u64,
    /// The steps that the traces hold.
    stored: usize,
    has_polled: bool,
    has_failed: bool,
    deadlock: Option<Deadlock>,
    kernel_names: Names,
    channel_names: Names,
    source_names: Names,
    sources: Vec<(String, String)>,
}

impl Timeline {
    pub fn new(board: Board) -> Self {
        let mut timeline = Self {
            memory: Bandwidth::new(board.bytes_per_cycle()),
            board,
            cruise: Cruise::default(),
            kernels: Vec::new(),
            channels: Vec::new(),
            launches: Vec::new(),
            last_finish: 0,
            steps: 0,
            stored: 0,
            has_polled: false,
            has_failed: false,
            deadlock: None,
            kernel_names: Names::default(),
            channel_names: Names::default(),
            source_names: Names::default(),
            sources: Vec::new(),
        };
        timeline.add_channel(ChannelSpec {
            name: String::new(),
            depth: 1,
            in_flight: 0,
            is_elastic: false,
            external: true,
        });
        timeline
    }

    /// Gives the name under which the report shows a source. Programs that are built from memory all have the same.
    fn add_source(&mut self, name: &str, text: &str) -> String {
        if let Some((known, _)) =
            self.sources.iter().find(|(known, known_text)| known.starts_with(name) && known_text == text)
        {
            return known.clone();
        }
        let unique = self.source_names.unique(name.to_owned());
        self.sources.push((unique.clone(), text.to_owned()));
        unique
    }

    /// Gives its number, and the counters of its loops.
    pub fn add_kernel(&mut self, KernelSpec { name, autorun, code, sources }: KernelSpec) -> (u32, Arc<[AtomicU64]>) {
        self.settle();
        let (plan, mut loops) = (&code.plan, code.loops.clone());
        for (name, text) in sources {
            let shown = self.add_source(name, text);
            loops.iter_mut().filter(|each| each.file == *name).for_each(|each| each.file.clone_from(&shown));
        }
        let counters: Arc<[_]> = (0..code.counters()).map(|_| AtomicU64::new(0)).collect();
        let report = report::Kernel { name: self.kernel_names.unique(name), autorun, loops, ..Default::default() };
        self.kernels.push(Kernel {
            lead: plan.lanes.map_or(0, |_| plan.lead),
            rest: plan.lanes.map_or(0, |_| plan.rest),
            rewinds: plan.loops.values().any(|each| each.in_flight.is_some() || each.fused.is_some()),
            counters: counters.clone(),
            report,
            ..Kernel::default()
        });
        (self.kernels.len() as u32 - 1, counters)
    }

    /// Gives its number, which is not 0.
    pub fn add_channel(&mut self, ChannelSpec { name, depth, in_flight, is_elastic, external }: ChannelSpec) -> u32 {
        self.settle();
        let report = report::Channel { name: self.channel_names.unique(name), depth, external, ..Default::default() };
        let fifo = Fifo::new(depth + in_flight, 2 * depth + in_flight + 1);
        self.channels.push(Channel { fifo, is_elastic, report, ..Channel::default() });
        self.channels.len() as u32 - 1
    }

    /// Says that a kernel may use this end of a channel.
    pub fn connect(&mut self, kernel: u32, channel: u32, end: End) {
        let channel = &mut self.channels[channel as usize];
        channel.horizons = [0; 2];
        if !channel.users[end as usize].contains(&kernel) {
            channel.users[end as usize].push(kernel);
        }
    }

    /// Takes steps one by one.
    fn take(&mut self, mut steps: &[Step]) {
        while let [first, ..] = steps {
            let kernel = &mut self.kernels[first.kernel as usize];
            while let Some((step, rest)) = steps.split_first().filter(|(step, _)| step.kernel == first.kernel) {
                steps = rest;
                kernel.clock.now += step.cycles;
                match step.action() {
                    Action::Read => self.channels[step.operand as usize].transfer(kernel, End::Read, 0),
                    Action::Write => self.channels[step.operand as usize].transfer(kernel, End::Write, step.amount()),
                    Action::Memory => {
                        kernel.untraced += step.cycles;
                        kernel.use_memory(&mut self.memory, step, MEMORY_BATCH);
                        continue;
                    }
                    _ => kernel.clock.apply(step),
                }
                kernel.record(step, &mut self.stored);
            }
        }
    }

    /// All the steps so far.
    #[inline]
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The cycle that the run has come to.
    pub fn now(&self) -> u64 {
        self.kernels.iter().filter(|kernel| !kernel.report.autorun).map(|kernel| kernel.clock.now).max().unwrap_or(0)
    }

    /// Starts a kernel at this cycle, or when its last launch has ended. An autorun kernel starts now.
    pub fn launch(&mut self, number: u32, cycle: u64) {
        self.settle();
        let kernel = &mut self.kernels[number as usize];
        kernel.wait(kernel.clock.now.max(if kernel.report.autorun { self.last_finish } else { cycle }), IDLE);
        kernel.record(
            &Step { detail: Action::Launch.detail(self.launches.len() as u64), ..Step::default() },
            &mut self.stored,
        );
        kernel.launch = Some(self.launches.len());
        self.launches.extend((self.stored < MAX_STORED).then_some(Launch { start: kernel.clock.now, end: None }));
        kernel.unbooked_since = kernel.clock.now;
        kernel.clock.now += kernel.lead;
        kernel.untraced = kernel.lead;
        kernel.report.launches += 1;
    }

    /// Accounts for all the work-items of a kernel that logs no steps, given the rows of its tallies.
    pub fn run_items(&mut self, number: u32, code: &TimedKernel, items: u64, tallies: &[u64]) {
        self.settle();
        let (plan, lanes) = (&code.plan, code.plan.lanes.unwrap_or(1));
        let (mut cycles, mut bytes) = (items.div_ceil(lanes), items as f64 * plan.bytes);
        for (each, index) in plan.loops.values().filter_map(|each| Some((each, each.index?))) {
            let trips: u64 = tallies.chunks(code.counters()).map(|row| row[2 * index]).sum();
            self.kernels[number as usize].counters[2 * index].fetch_add(trips, Relaxed);
            // Few work-items cannot fill the loop, as each has one iteration under way.
            let passes = trips.div_ceil(each.unroll);
            cycles = cycles.max(passes.div_ceil(lanes) * each.step).max(passes.div_ceil(items) * each.latency);
            bytes += trips as f64 * each.bytes;
        }
        self.take(&[Step::of_memory(number, cycles, bytes as u64)]);
    }

    /// Gives the cycle at which the launch ends.
    pub fn finish(&mut self, number: u32, succeeded: bool) -> u64 {
        self.settle();
        self.has_failed |= !succeeded;
        let step = Step::of_memory(number, self.kernels[number as usize].rest, 0);
        self.take(&[step]);
        let kernel = &mut self.kernels[number as usize];
        kernel.use_memory(&mut self.memory, &step, 1);
        if let Some(launch) = kernel.launch.take().filter(|_| self.stored < MAX_STORED) {
            kernel.record(&Step { detail: Action::Finish.detail(launch as u64), ..Step::default() }, &mut self.stored);
            self.launches[launch].end = Some(kernel.clock.now);
        }
        self.last_finish = self.last_finish.max(kernel.clock.now);
        kernel.clock.now
    }

    /// For when a channel's packets have been dropped.
    pub fn clear(&mut self, channel: u32) {
        self.settle();
        let (now, channel) = (self.now(), &mut self.channels[channel as usize]);
        let [read, written] = channel.fifo.counts;
        channel.report.peak = channel.peak();
        channel.history[End::Read as usize].reach(now + 1, |_| read);
        channel.fifo.counts = [written; 2];
    }

    /// Notes the first deadlock: each kernel in it, with the channel on which it waits if there is one.
    pub fn deadlocked(&mut self, message: &str, stuck: &[(u32, Option<(u32, End)>)]) {
        self.settle();
        let mut deadlock = Deadlock { message: message.to_owned(), ..Deadlock::default() };
        let last = stuck.iter().map(|&(kernel, _)| self.kernels[kernel as usize].clock.now + 1).max().unwrap_or(0);
        for &(kernel, need) in stuck {
            let kernel = &mut self.kernels[kernel as usize];
            deadlock.kernels.push(kernel.report.name.clone());
            if let Some((channel, end)) = need {
                let channel = &mut self.channels[channel as usize];
                deadlock.channels.push(channel.report.name.clone());
                channel.stalls[end as usize] += last - kernel.clock.now;
                kernel.wait(last, end as usize);
            }
        }
        self.has_failed = true;
        self.deadlock.get_or_insert(deadlock);
    }
}
