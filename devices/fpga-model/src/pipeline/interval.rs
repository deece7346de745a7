//! Finds the initiation interval of a loop, and what sets it.

use rustc_hash::FxHashMap;
use tandem_ir::{Op, Pos};
use tandem_pipes::Transfer;

use super::graph::{Recurrence, whole_cycles};
use super::hints::{has_hint, hint_number};
use super::memory::Demand;
use super::region::Region;
use super::scope::Bound;

/// Logic that lowers the clock by less than this factor is within the error of the board's latencies.
const NOTABLE_SLOWDOWN: f64 = 2.0;

pub enum Limit {
    None,
    Recurrence(Recurrence),
    /// The exit test takes this many cycles, and too few iterations are speculated.
    ExitTest(u64),
    /// A memory, and the accesses that compete for its ports.
    Ports(String, Vec<Pos>),
    /// A channel, and the calls on one end of it.
    Channel(String, Vec<Pos>),
    /// The source asks for it, with this attribute.
    Asked(&'static str),
}

pub struct Interval {
    pub cycles: u64,
    pub limit: Limit,
    pub speculated: u64,
    /// The clock in MHz that the logic on a recurrence allows, if that is well below the board's.
    pub slow_clock: Option<(u64, Recurrence)>,
}

impl Interval {
    pub const ONE: Self = Self { cycles: 1, limit: Limit::None, speculated: 0, slow_clock: None };

    fn raise(&mut self, cycles: u64, limit: Limit) {
        if cycles > self.cycles {
            (self.cycles, self.limit) = (cycles, limit);
        }
    }
}

impl Region<'_> {
    /// `latency` is that of one iteration.
    pub fn interval(&self, latency: u64) -> Interval {
        let (mut interval, hints) = (Interval::ONE, self.scope.hints());
        if let Some(Demand { cycles, accesses }) = self.busiest_memory()
            && let Some(first) = accesses.first()
        {
            let name = self.scope.written.name_of(first.object).to_owned();
            interval.raise(
                cycles,
                Limit::Ports(name, accesses.iter().map(|access| self.graph.nodes[access.node].pos).collect()),
            );
        }
        self.raise_for_channels(&mut interval);
        // Work-items follow each other through a loop, and none waits for another's values.
        if self.scope.written.is_ndrange {
            return interval;
        }
        self.raise_for_recurrences(&mut interval);
        self.speculate(&mut interval);
        if let Some(most) = hint_number(hints, "max_concurrency").filter(|&most| most > 0 && self.children.is_empty()) {
            interval.raise(latency.div_ceil(most), Limit::Asked("max_concurrency"));
        }
        if has_hint(hints, "disable_loop_pipelining") {
            interval.raise(latency, Limit::Asked("disable_loop_pipelining"));
        }
        interval.raise(hint_number(hints, "ii").unwrap_or(0), Limit::Asked("ii"));
        interval
    }

    /// Rather than raise the interval for combinational logic, the compiler lowers the clock, unless that is forced.
    fn raise_for_recurrences(&self, interval: &mut Interval) {
        let copies = self.scope.unroll() as f64;
        let forced = hint_number(&self.scope.written.kernel.hints, "scheduler_target_fmax_mhz")
            .filter(|&clock| clock > 0 && !has_hint(self.scope.hints(), "ii"));
        let weight = forced.map_or(0.0, |clock| clock as f64 / self.board.clock_mhz);
        if let Some(slowest) = self.graph.slowest_recurrence(|delay| copies * delay.stages + weight * delay.logic) {
            interval.raise(whole_cycles(slowest.ratio), Limit::Recurrence(slowest));
        }
        let cycles = interval.cycles.max(hint_number(self.scope.hints(), "ii").unwrap_or(0)) as f64;
        let slowest = forced.is_none().then(|| self.graph.slowest_recurrence(|delay| delay.logic / cycles)).flatten();
        interval.slow_clock = (slowest.filter(|slowest| slowest.ratio > NOTABLE_SLOWDOWN))
            .map(|slowest| ((self.board.clock_mhz / slowest.ratio) as u64, slowest));
    }

    /// Each end of a channel moves one packet per cycle.
    fn raise_for_channels(&self, interval: &mut Interval) {
        let (written, func) = (self.scope.written, self.scope.func());
        let mut ends = FxHashMap::<_, Vec<_>>::default();
        // A handle that varies is another channel each time.
        for &(inst, Transfer { ring, end, .. }, _) in
            self.transfers.iter().filter(|(_, each, _)| !self.scope.varies(each.ring))
        {
            let index = func[ring].args.first().copied().unwrap_or(ring);
            ends.entry((func[ring].op, index, end)).or_default().push(inst);
        }
        for ((op, handle, _), calls) in ends {
            let mut weights = FxHashMap::default();
            calls.iter().for_each(|&call| *weights.entry(written.homes[call]).or_default() += self.scope.unroll());
            let name = match (op, func.params().iter().position(|&param| param == handle)) {
                (Op::Channel(channel), _) => written.module.channels[channel].name.as_str(),
                (_, param) => param.map_or("", |param| &written.kernel.params[param].name),
            };
            let cycles = if weights.values().sum::<u64>() > 1 { self.most_on_one_path(&weights) } else { 1 };
            interval.raise(cycles, Limit::Channel(name.to_owned(), calls.iter().map(|&call| func[call].pos).collect()));
        }
    }

    /// Iterations that start before the exit test is known hide its latency. Unless told, the compiler picks enough.
    fn speculate(&self, interval: &mut Interval) {
        let Some(exit) = self.exit else { return };
        // Combinational logic fits into the cycle of the test.
        let mut least = vec![0.0; self.graph.nodes.len()];
        for edge in self.graph.edges.iter().filter(|edge| edge.distance == 0) {
            let delay = self.graph.delay(edge);
            let cycles = if delay.stages > 0.0 { delay.total() } else { 0.0 };
            least[edge.to] = f64::max(least[edge.to], least[edge.from] + cycles);
        }
        let test = whole_cycles(least[exit]);
        interval.speculated = match hint_number(self.scope.hints(), "speculated_iterations") {
            Some(count) => {
                interval.raise(test.div_ceil(count.max(1)), Limit::ExitTest(test));
                count
            }
            None if self.has_constant_trips() => 0,
            None if interval.cycles == 1 => test.max(self.board.speculated_iterations.into()),
            None => test.div_ceil(interval.cycles).saturating_sub(1),
        };
    }

    fn has_constant_trips(&self) -> bool {
        let is_constant = |value| self.scope.func().as_const(value).is_some();
        self.scope
            .bounds()
            .iter()
            .all(|bound| bound.is_some_and(|Bound { first, end, .. }| is_constant(first) && is_constant(end)))
    }

    /// The cycles between the last iteration of a loop and the first of its next run.
    pub fn restart(&self, interval: &Interval) -> u64 {
        /// A loop that is known to have at most this many iterations starts again at once.
        const SHORT: u64 = 64;
        let func = self.scope.func();
        let most_trips = |Bound { first, step, end }| {
            func.as_signed(end)?.abs_diff(func.as_signed(first)?).checked_div(step.unsigned_abs())
        };
        let is_short = self.scope.bounds().into_iter().flatten().filter_map(most_trips).any(|trips| trips <= SHORT);
        let at_once = is_short || hint_number(self.scope.hints(), "max_reinvocation_delay") == Some(1);
        (1 + interval.speculated) * interval.cycles + u64::from(!at_once)
    }
}
