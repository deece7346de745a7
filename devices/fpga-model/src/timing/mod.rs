//! Modelled time: takes the steps that kernels log, and works out when each really happens.
//!
//! Steps arrive in an order in which the kernels could make them, so what a transfer waits for is always known.

mod bandwidth;
mod clock;
mod cruise;
mod depths;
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
pub use self::clock::{Action, Step};
use self::clock::{Clock, Fifo};
use self::cruise::Cruise;
use self::series::Series;
use self::trace::Trace;
use crate::report::{self, Deadlock};
use crate::{Board, TimedKernel};

/// Global memory is booked in pieces of at least this many bytes.
pub const MEMORY_BATCH: u64 = 8 << 10;
/// Traces end when together they hold this many steps.
const MAX_STORED: usize = 3 << 19;
/// A channel that lacks its other end is polled again at once, until it has been quiet for this many times as long.
const QUIET_SHARE: u64 = 64;

/// Why a kernel's clock stands, in the order of [`report::Run::waits`]. The first two are as in [`End`].
const MEMORY: usize = 2;
const IDLE: usize = 3;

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

/// To a non-blocking call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Yes,
    /// It will succeed in a later cycle.
    NotYet,
    No,
    /// The other end has yet to reach this cycle.
    Undecided(u64),
}

#[derive(Default)]
struct Kernel {
    clock: Clock,
    /// The cycles since the last step in the trace.
    untraced: u64,
    trace: Trace,
    waits: [u64; 4],
    history: Series<[u64; 4]>,
    /// The bytes that are not booked yet, and since when.
    unbooked: (u64, u64),
    /// Those of the steps that were skipped.
    deferred_bytes: u64,
    /// The number of the launch that is running.
    launch: Option<usize>,
    /// For an NDRange kernel, the cycles before its first work-item's transfers and after its last's.
    margins: [u64; 2],
    /// Its clock may go back, as its loops overlap.
    rewinds: bool,
    counters: Arc<[AtomicU64]>,
    report: report::Kernel,
}

#[derive(Default)]
struct Channel {
    fifo: Fifo,
    /// By [`End`], as are the arrays below.
    stalls: [u64; 2],
    history: [Series<u64>; 2],
    failures: [u64; 2],
    /// Polls before this cycle fail without asking.
    horizons: [u64; 2],
    users: [Vec<u32>; 2],
    is_elastic: bool,
    report: report::Channel,
}

pub struct Timeline {
    board: Board,
    kernels: Vec<Kernel>,
    /// The first stands for all that have not been added.
    channels: Vec<Channel>,
    memory: Bandwidth,
    cruise: Cruise,
    /// When each traced launch started, and ended.
    launches: Vec<(u64, Option<u64>)>,
    last_finish: u64,
    steps: u64,
    stored: usize,
    has_polled: bool,
    has_failed: bool,
    deadlock: Option<Deadlock>,
    /// How often each name has been given out.
    names: FxHashMap<String, u32>,
    sources: Vec<(String, String)>,
}

impl Kernel {
    /// Lets the clock stand until `cycle`.
    #[inline]
    fn wait(&mut self, cycle: u64, why: usize) {
        let (from, totals) = (self.clock.now, &self.waits);
        self.history.reach(cycle, |sample| {
            let mut totals = *totals;
            totals[why] += sample.saturating_sub(from);
            totals
        });
        self.waits[why] += cycle - from;
        self.clock.now = cycle;
    }

    #[inline]
    fn record(&mut self, step: &Step, stored: &mut usize) {
        if *stored < MAX_STORED {
            self.trace.push(Step { cycles: std::mem::take(&mut self.untraced), ..*step }, stored);
        }
    }
}

impl Channel {
    /// With the packets that nobody has read.
    fn peak(&self) -> u64 {
        self.report.peak.max(self.report.depth.min(self.fifo.fill()))
    }

    /// Gives the cycle of the transfer.
    #[inline(always)]
    fn transfer(&mut self, end: End, now: u64, stages: u64) -> u64 {
        let (packet, fifo) = (self.fifo.counts[end as usize], &mut self.fifo);
        if !fifo.is_decided(end) {
            // The other end is outside, and is taken to keep up.
            fifo.counts[end.other() as usize] += 1;
            self.report.external = true;
        }
        let allowed = fifo.allowed(end);
        // A packet found the channel fuller than ever if the one `peak` before it had not left.
        let peak = &mut self.report.peak;
        if end == End::Read && *peak < self.report.depth && (*peak == 0 || fifo.stamp(packet - *peak) >= allowed) {
            *peak += 1;
        }
        let cycle = fifo.transfer(end, now.max(allowed), stages);
        self.stalls[end as usize] += cycle - now;
        self.history[end as usize].reach(cycle + stages + 1, |_| packet);
        cycle
    }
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
            names: FxHashMap::default(),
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

    fn unique(&mut self, kind: char, name: String) -> String {
        let uses = self.names.entry(format!("{kind}{name}")).or_default();
        *uses += 1;
        if *uses == 1 { name } else { format!("{name} #{uses}") }
    }

    /// Gives its number, and the counters of its loops.
    pub fn add_kernel(&mut self, KernelSpec { name, autorun, code, sources }: KernelSpec) -> (u32, Arc<[AtomicU64]>) {
        self.settle();
        let (plan, mut loops) = (&code.plan, code.loops.clone());
        for (name, text) in sources {
            // Programs that are built from memory all have the same name.
            let known = self.sources.iter().position(|known| known.0.starts_with(name) && known.1 == *text);
            let index = known.unwrap_or_else(|| {
                let unique = self.unique('f', name.clone());
                self.sources.push((unique, text.clone()));
                self.sources.len() - 1
            });
            loops
                .iter_mut()
                .filter(|each| each.file == *name)
                .for_each(|each| each.file.clone_from(&self.sources[index].0));
        }
        let counters: Arc<[_]> = (0..code.counters()).map(|_| AtomicU64::new(0)).collect();
        let report = report::Kernel { name: self.unique('k', name), autorun, loops, ..Default::default() };
        self.kernels.push(Kernel {
            margins: plan.lanes.map_or([0; 2], |_| [plan.lead, plan.rest]),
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
        let report = report::Channel { name: self.unique('c', name), depth, external, ..Default::default() };
        let fifo = Fifo::new(depth + in_flight, 2 * depth + in_flight + 1);
        self.channels.push(Channel { fifo, is_elastic, report, ..Channel::default() });
        self.channels.len() as u32 - 1
    }

    pub fn connect(&mut self, kernel: u32, channel: u32, end: End) {
        let channel = &mut self.channels[channel as usize];
        channel.horizons = [0; 2];
        if !channel.users[end as usize].contains(&kernel) {
            channel.users[end as usize].push(kernel);
        }
    }

    fn take(&mut self, steps: &[Step]) {
        for step in steps {
            let kernel = &mut self.kernels[step.kernel as usize];
            kernel.clock.now += step.cycles;
            kernel.untraced += step.cycles;
            match step.action() {
                Action::Read => {
                    let cycle = self.channels[step.operand as usize].transfer(End::Read, kernel.clock.now, 0);
                    kernel.wait(cycle, End::Read as usize);
                }
                Action::Write => {
                    let cycle =
                        self.channels[step.operand as usize].transfer(End::Write, kernel.clock.now, step.amount());
                    kernel.wait(cycle, End::Write as usize);
                }
                Action::Memory => {
                    self.use_memory(step, MEMORY_BATCH);
                    continue;
                }
                _ => kernel.clock.apply(step),
            }
            kernel.record(step, &mut self.stored);
        }
    }

    /// Books what a kernel has moved, if that is at least `least` bytes. Replays leave these stalls out.
    fn use_memory(&mut self, step: &Step, least: u64) {
        let kernel = &mut self.kernels[step.kernel as usize];
        let (now, bytes) = (kernel.clock.now, kernel.unbooked.0 + step.amount());
        kernel.report.memory_bytes += step.amount();
        kernel.unbooked.0 = bytes;
        if bytes >= least {
            // A long loop cannot have moved its bytes while the kernel was still waiting for its input.
            let since = if step.amount() > 2 * MEMORY_BATCH && step.cycles > 0 {
                now - step.cycles
            } else {
                kernel.unbooked.1.min(now)
            };
            kernel.wait(self.memory.book(since, now, bytes as f64), MEMORY);
            kernel.unbooked = (0, kernel.clock.now);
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
        self.launches.extend((self.stored < MAX_STORED).then_some((kernel.clock.now, None)));
        kernel.unbooked.1 = kernel.clock.now;
        kernel.clock.now += kernel.margins[0];
        kernel.untraced = kernel.margins[0];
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
        self.take(&[Step { cycles, detail: Action::Memory.detail(bytes as u64), kernel: number, operand: 0 }]);
    }

    /// Gives the cycle at which the launch ends.
    pub fn finish(&mut self, number: u32, succeeded: bool) -> u64 {
        self.settle();
        self.has_failed |= !succeeded;
        let cycles = self.kernels[number as usize].margins[1];
        let step = Step { cycles, detail: Action::Memory.detail(0), kernel: number, operand: 0 };
        self.take(&[step]);
        self.use_memory(&step, 1);
        let kernel = &mut self.kernels[number as usize];
        if let Some(launch) = kernel.launch.take().filter(|_| self.stored < MAX_STORED) {
            kernel.record(&Step { detail: Action::Finish.detail(launch as u64), ..Step::default() }, &mut self.stored);
            self.launches[launch].1 = Some(kernel.clock.now);
        }
        self.last_finish = self.last_finish.max(kernel.clock.now);
        kernel.clock.now
    }

    /// Whether a non-blocking call succeeds, `cycles` after the kernel's last step.
    #[inline]
    pub fn poll(&mut self, number: u32, cycles: u64, channel: u32, end: End) -> Answer {
        self.stop_cruising();
        self.has_polled = true;
        let kernel = &mut self.kernels[number as usize];
        kernel.clock.now += cycles;
        kernel.untraced += cycles;
        let channel = &mut self.channels[channel as usize];
        let cycle = kernel.clock.now.max(channel.fifo.next[end as usize]);
        // A write shows in the next cycle, and a read in its own.
        let is_past = |&peer: &u32| {
            let peer = &self.kernels[peer as usize];
            peer.launch.is_some() && !peer.rewinds && peer.clock.now + u64::from(end == End::Read) > cycle
        };
        let answer = match channel.fifo.is_decided(end) {
            _ if channel.report.external => return Answer::Yes,
            true if channel.fifo.allowed(end) <= cycle => return Answer::Yes,
            true => Answer::NotYet,
            false if cycle < channel.horizons[end as usize] => Answer::No,
            false if matches!(&channel.users[end.other() as usize][..], [peer] if is_past(peer)) => Answer::No,
            false => return Answer::Undecided(cycle),
        };
        channel.failures[end as usize] += 1;
        answer
    }

    /// Has an undecided poll fail, because it is the earliest and no kernel can go on.
    pub fn refuse(&mut self, channel: u32, end: End, cycle: u64) {
        let channel = &mut self.channels[channel as usize];
        let is_absent =
            channel.users[end.other() as usize].iter().all(|&peer| self.kernels[peer as usize].launch.is_none());
        let quiet = if is_absent { cycle.saturating_sub(channel.fifo.next[end as usize]) } else { 0 };
        channel.horizons[end as usize] = cycle + 1 + quiet / QUIET_SHARE;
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
