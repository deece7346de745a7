//! How the loops inside a loop, or inside a kernel, follow and overlap each other.

use rustc_hash::FxHashMap;
use tandem_opt::analysis::loops::LoopId;

use super::graph::{Edge, Reason};
use super::hints::{has_hint, hint_number};
use super::interval::{Interval, Limit};
use super::memory::Home;
use super::region::Region;
use super::{Outline, Scheduler};

/// More invocations of a loop than this are not interleaved.
const MAX_IN_FLIGHT: u64 = 256;

impl Region<'_> {
    /// Within an iteration each loop starts when the one before it has ended.
    pub(super) fn order_children(&mut self) {
        for pair in self.children.windows(2) {
            self.graph.connect(pair[0].1, pair[1].1, 0, Reason::Order);
        }
        self.graph.sort();
    }

    /// An edge that carries a recurrence through this node, given the components of the graph.
    fn carrier(&self, node: usize, components: &[usize]) -> Option<&Edge> {
        let is_inside = |edge: &&Edge| [edge.from, edge.to].iter().all(|&end| components[end] == components[node]);
        let carried = self.graph.edges.iter().filter(|edge| edge.distance > 0).filter(is_inside);
        carried.min_by_key(|edge| (edge.distance, edge.reason == Reason::Exit))
    }

    /// Whether iterations may take different inner loops, and so could finish out of order.
    fn diverges(&self) -> bool {
        let headers = self.children.iter().map(|&(child, _)| (self.scope.written.loops[child].header, 1));
        self.most_on_one_path(&FxHashMap::from_iter(headers)) < self.children.len() as u64
    }

    /// The most iterations that the source lets be under way at once.
    fn concurrency(&self) -> Option<u64> {
        let arrays = self.accesses.iter().filter(|access| access.home == Home::OnChip);
        let copies = arrays.filter_map(|access| {
            hint_number(self.scope.written.hints_of(access.object), "private_copies")
                .filter(|_| self.scope.is_fresh(access.object))
        });
        let unpipelined = has_hint(self.scope.hints(), "disable_loop_pipelining").then_some(1);
        copies
            .chain(hint_number(self.scope.hints(), "max_concurrency"))
            .chain(unpipelined)
            .filter(|&most| most > 0)
            .min()
    }
}

impl Scheduler<'_> {
    pub(super) fn child(&mut self, id: LoopId) -> &mut Outline {
        self.outlines.get_mut(&id).expect("inner loops are scheduled first")
    }

    pub(super) fn nest(
        &mut self,
        region: &Region,
        interval: &Interval,
        starts: &[f64],
        components: &[usize],
        outline: &mut Outline,
    ) {
        let hints = region.scope.hints();
        let has_transfers = outline.reads || outline.writes;
        for (child, _) in &region.children {
            outline.reads |= self.outlines[child].reads;
            outline.writes |= self.outlines[child].writes;
        }
        outline.report.pipelined = !has_hint(hints, "disable_loop_pipelining");
        if region.children.is_empty() {
            let is_free = !has_transfers && matches!(interval.limit, Limit::Recurrence(_));
            let most = hint_number(hints, "max_interleaving").filter(|&most| most > 0).unwrap_or(MAX_IN_FLIGHT);
            outline.may_interleave = if is_free { interval.cycles.min(most) } else { 1 };
            outline.shape = (!has_hint(hints, "nofusion")).then(|| region.scope.bounds());
        }
        if region.children.is_empty() || self.written.is_ndrange {
            outline.drain = outline.plan.latency.saturating_sub(outline.lead).max(1);
        } else if region.scope.id.is_none() {
            self.run_in_turn(region, starts, outline);
        } else {
            self.nest_in_loop(region, starts, components, outline);
        }
    }

    /// Slows the inner loops through which a recurrence passes. Says whether one passes through several.
    fn serialize(&mut self, region: &Region, components: &[usize], outline: &mut Outline) -> bool {
        let (mut serial, mut spans_several) = (Vec::new(), false);
        for &(child, node) in &region.children {
            let child = self.child(child);
            if has_hint(region.scope.hints(), "loop_coalesce") {
                child.restart = child.plan.step;
            }
            let holds_back = |edge: &&Edge| edge.distance == 1 || edge.distance < child.plan.latency;
            let Some(edge) = region.carrier(node, components).filter(holds_back) else { continue };
            child.restart = child.restart.max(child.plan.latency.div_ceil(edge.distance));
            child.may_interleave = 1;
            if !std::mem::replace(&mut outline.report.serial, true) {
                region.explain_serial(edge, &mut outline.report);
            }
            spans_several |= serial.contains(&components[node]);
            serial.push(components[node]);
        }
        spans_several
    }

    fn nest_in_loop(&mut self, region: &Region, starts: &[f64], components: &[usize], outline: &mut Outline) {
        let mut in_turn = self.serialize(region, components, outline) || region.concurrency() == Some(1);
        if region.diverges() {
            outline.report.notes.push("its iterations take different inner loops, so it is not pipelined".to_owned());
            (outline.report.pipelined, in_turn) = (false, true);
        }
        let most = region.concurrency().unwrap_or(MAX_IN_FLIGHT);
        match region.children[..] {
            _ if in_turn => {
                self.run_in_turn(region, starts, outline);
                let restart = region.children.iter().map(|(child, _)| self.outlines[child].report.ii).max();
                outline.plan.step = outline.drain.max(restart.unwrap_or(1)).max(outline.report.ii);
                (outline.report.serial, outline.restart) = (true, outline.restart.max(outline.plan.step));
            }
            [(child, node)] => self.wrap(child, starts[node] as u64, most, outline),
            _ => {
                self.run_in_turn(region, starts, outline);
                for &(child, _) in &region.children {
                    let child = self.child(child);
                    child.plan.busy = Some(child.restart);
                }
                outline.plan.in_flight = Some(most.min(region.children.len() as u64 + 1));
            }
        }
    }

    /// A pipelined loop around one other. The inner one's latency is paid once, by whatever is around both.
    fn wrap(&mut self, child: LoopId, start: u64, most: u64, outline: &mut Outline) {
        let child = self.child(child);
        outline.lead = outline.lead.max(if child.writes { start + child.lead } else { 0 });
        outline.drain = outline.plan.latency.saturating_sub(outline.lead).max(1);
        let interleaving = child.may_interleave.min(most);
        if interleaving > 1 {
            (child.report.interleaving, child.plan.after) = (Some(interleaving), child.restart);
            outline.plan.in_flight = Some(interleaving);
        } else {
            outline.plan.step = outline.plan.step.max(child.restart);
            outline.restart = outline.restart.max(outline.plan.step);
        }
    }

    /// Each loop fills and drains before the next begins, unless the two are fused.
    fn run_in_turn(&mut self, region: &Region, starts: &[f64], outline: &mut Outline) {
        let mut clock = 0;
        for &(child, node) in &region.children {
            let child = self.child(child);
            (child.plan.before, child.plan.after) =
                ((starts[node] as u64).saturating_sub(clock) + child.lead, child.drain);
            clock = starts[node] as u64 + child.plan.latency;
        }
        (outline.lead, outline.drain) = (0, outline.plan.latency.saturating_sub(clock));
        if region.scope.id.is_none() {
            self.fuse(region);
        }
    }
}
