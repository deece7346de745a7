//! Says what holds a loop back, as source lines, and what may cure it.

use tandem_ir::Pos;

use super::graph::{Delay, Edge, Reason, Recurrence, whole_cycles};
use super::hints::hint_number;
use super::interval::{Interval, Limit};
use super::region::Region;
use crate::report::{Hop, Loop};

/// Of a long recurrence only the first operations are listed.
const MAX_HOPS: usize = 16;

impl Region<'_> {
    fn hop(&self, tag: Pos, operation: &str, delay: Delay) -> Hop {
        let pos = self.scope.written.position(tag);
        Hop {
            file: self.scope.written.file_of(pos),
            line: pos.line,
            operation: operation.to_owned(),
            count: 1,
            cycles: delay.stages + delay.logic,
            guessed: delay.is_guess,
        }
    }

    /// The operations that the edges come from. Equal ones in a row are counted.
    fn hops<'e>(&self, edges: impl Iterator<Item = &'e Edge>) -> Vec<Hop> {
        let named = edges.filter(|edge| !self.graph.nodes[edge.from].label.is_empty());
        let hop = |edge: &Edge| {
            self.hop(self.graph.nodes[edge.from].pos, &self.graph.nodes[edge.from].label, self.graph.delay(edge))
        };
        merged(named.map(hop).collect())
    }

    fn edges_of<'s>(&'s self, recurrence: &'s Recurrence) -> impl Iterator<Item = &'s Edge> {
        recurrence.edges.iter().map(|&edge| &self.graph.edges[edge])
    }

    /// `last` has the edge that sets the start of each node.
    pub fn explain(&self, interval: &Interval, last: &[Option<usize>], report: &mut Loop) {
        let calls =
            |tags: &[Pos], name| merged(tags.iter().map(|&tag| self.hop(tag, name, Delay::default())).collect());
        let (cause, hops, cure) = match &interval.limit {
            Limit::None => Default::default(),
            Limit::Recurrence(recurrence) => {
                let (cause, cure) = self.judge(recurrence, interval.cycles);
                (cause, self.hops(self.edges_of(recurrence)), cure)
            }
            Limit::ExitTest(cycles) => {
                let into = |node: usize| last[node].map(|edge| &self.graph.edges[edge]);
                let path: Vec<_> = std::iter::successors(self.exit.and_then(into), |edge| into(edge.from)).collect();
                (
                    format!(
                        "the exit test takes {cycles} cycles, and {} iterations are speculated",
                        interval.speculated
                    ),
                    self.hops(path.into_iter().rev()),
                    format!("raise `speculated_iterations` to {cycles}, or simplify the test"),
                )
            }
            Limit::Ports(name, tags) => (
                format!("accesses to `{name}` compete for its memory ports"),
                calls(tags, "access"),
                format!("split `{name}` into banks that each access picks by a constant, or merge the accesses"),
            ),
            Limit::Channel(name, tags) => (
                format!(
                    "each iteration uses `{name}` {} times, and a channel moves one packet per cycle",
                    interval.cycles
                ),
                calls(tags, "channel call"),
                "send one wider packet, or use an array of channels".to_owned(),
            ),
            Limit::Asked(attribute) => {
                (format!("the source asks for it with `{attribute}`"), Vec::new(), String::new())
            }
        };
        (report.cause, report.cure) =
            (Some(cause).filter(|text| !text.is_empty()), Some(cure).filter(|text| !text.is_empty()));
        report.recurrence = hops;
        report.notes = self.notes(interval);
    }

    fn notes(&self, interval: &Interval) -> Vec<String> {
        let asked = hint_number(self.scope.hints(), "ii").filter(|&asked| asked < interval.cycles);
        let slow_clock = interval.slow_clock.as_ref().map(|(clock, recurrence)| {
            let hops = self.hops(self.edges_of(recurrence));
            let line =
                hops.iter().find(|hop| hop.line > 0).map_or_else(String::new, |hop| format!(" (line {})", hop.line));
            format!("integer logic on a recurrence{line} may lower the clock to about {clock} MHz, by guessed delays")
        });
        let notes = [
            asked.map(|asked| {
                format!("the source asks for II {asked}, which cannot be met: the FPGA compiler would fail")
            }),
            self.has_accumulator.then(|| "a float sum uses a single-cycle accumulator".to_owned()),
            slow_clock,
        ];
        notes.into_iter().flatten().collect()
    }

    /// The cause and the cure.
    fn judge(&self, recurrence: &Recurrence, ii: u64) -> (String, String) {
        let edges = || self.edges_of(recurrence);
        let cycles = whole_cycles(edges().map(|edge| self.graph.delay(edge).stages).sum()).max(ii);
        let carried = edges().filter(|edge| edge.reason != Reason::Value).max_by_key(|edge| edge.distance);
        let slow: Vec<_> = edges()
            .filter(|edge| self.graph.delay(edge).stages > 0.0)
            .map(|edge| &*self.graph.nodes[edge.from].label)
            .collect();
        let is_associative = |label: &str| label.ends_with("add") || label.ends_with("multiply");
        let cure = match carried.map(|edge| &edge.reason) {
            Some(reason) => cure_for(reason, cycles),
            None if slow.is_empty() => "let the compiler choose the clock, or move logic off the recurrence".to_owned(),
            None if slow.iter().all(|&name| name == slow[0]) && is_associative(slow[0]) => {
                let terms = slow.len() as u64 * self.scope.unroll();
                let first = if terms > 1 { "combine the new terms first; " } else { "" };
                let each = cycles.div_ceil(terms);
                format!(
                    "{first}keep {each} or more partial results in a shift register, and combine them after the loop"
                )
            }
            None => "move work that does not need the previous iteration off the recurrence, \
                     or interleave independent items through a shift register"
                .to_owned(),
        };
        (cause_of(carried.map_or(&Reason::Value, |edge| &edge.reason)), cure)
    }

    /// For a recurrence through an inner loop, which the next iteration cannot enter before this one has left.
    pub fn explain_serial(&self, edge: &Edge, report: &mut Loop) {
        report.notes.push(format!("its inner loops run serially: {}", cause_of(&edge.reason)));
        let cure = match &edge.reason {
            Reason::Value => {
                "give the inner loop a variable of its own, and combine it with the carried one afterwards".to_owned()
            }
            Reason::OnChip(name) => {
                format!("declare `{name}` inside the loop, or add `ivdep` if iterations use different elements")
            }
            reason => cure_for(reason, 0),
        };
        report.cure.get_or_insert(cure);
    }
}

fn merged(mut hops: Vec<Hop>) -> Vec<Hop> {
    hops.dedup_by(|next, first| {
        let is_same = (next.line, &next.operation) == (first.line, &first.operation);
        if is_same {
            (first.count, first.cycles) = (first.count + 1, first.cycles + next.cycles);
        }
        is_same
    });
    hops.truncate(MAX_HOPS);
    hops.iter_mut().for_each(|hop| hop.cycles = (hop.cycles * 100.0).round() / 100.0);
    hops
}

fn cause_of(reason: &Reason) -> String {
    match reason {
        Reason::Value | Reason::Order => "each iteration needs a value from an earlier one".to_owned(),
        Reason::Exit => "side effects wait for the exit test of the previous iteration".to_owned(),
        Reason::OnChip(name) => format!("a load from `{name}` may need an earlier iteration's store"),
        Reason::Global(name) => format!("a load from `{name}` in global memory may need an earlier iteration's store"),
        Reason::Alias(a, b) => format!("`{a}` and `{b}` may overlap, so each load waits for the previous store"),
    }
}

fn cure_for(reason: &Reason, cycles: u64) -> String {
    match reason {
        Reason::Alias(a, b) => {
            format!("declare `{a}` and `{b}` `restrict` (in SYCL, `kernel_args_restrict` or `no_alias`)")
        }
        Reason::Global(name) => format!(
            "work on a copy of `{name}` in on-chip memory, or add `ivdep` if no iteration reads what another wrote"
        ),
        Reason::OnChip(name) => format!(
            "add `ivdep safelen({cycles})` if no element of `{name}` recurs within {cycles} iterations, \
             or cache the last {cycles} stores in registers"
        ),
        Reason::Exit | Reason::Value | Reason::Order => {
            "make the exit test simpler, or independent of what the loop reads".to_owned()
        }
    }
}
