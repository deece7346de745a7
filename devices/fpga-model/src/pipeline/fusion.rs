//! Adjacent loops become one if neither needs the other, and they have the same trip count or the source asks for it.

use std::borrow::Cow;

use rustc_hash::FxHashSet;
use tandem_ir::{Cfg, Function, Hint, HintArg, Module, Op};
use tandem_opt::analysis::loops::{LoopId, Loops};

use super::graph::Reason;
use super::hints::find_hint;
use super::region::Region;
use super::written::loop_hints;
use super::{Outline, Scheduler};

const HINT: &str = "loop_fuse";
/// With this argument, the source promises that the loops do not depend on each other through memory.
const INDEPENDENT: &str = "independent";

/// DPC++ leaves out the attribute of SYCL's two functions that ask for fusion, so they are known by their names.
fn request_of(func: &Function) -> Option<Hint> {
    let name = func.name.strip_prefix("_ZN4sycl3_V13ext5intel")?;
    let args = match name {
        _ if name.starts_with("14fpga_loop_fuse") => Vec::new(),
        _ if name.starts_with("26fpga_loop_fuse_independent") => vec![HintArg::Text(INDEPENDENT.to_owned())],
        _ => return None,
    };
    Some(Hint { name: HINT.to_owned(), args })
}

/// Gives the loops that run within those functions the hint that the pragma of OpenCL C gives them.
pub fn with_requests(module: &Module) -> Cow<'_, Module> {
    let mut unvisited: Vec<_> =
        module.functions.iter().filter_map(|(id, func)| Some((id, request_of(func)?))).collect();
    let (mut module, mut seen) = (Cow::Borrowed(module), FxHashSet::default());
    while let Some((id, request)) = unvisited.pop() {
        let func = &mut module.to_mut().functions[id];
        for inst in func.instructions() {
            if let Op::Call(callee) = func[inst].op
                && seen.insert(callee)
            {
                unvisited.push((callee, request.clone()));
            }
        }
        for body in Loops::new(&Cfg::new(func)).all.values() {
            let mut hints = loop_hints(func, body);
            hints.hints.push(request.clone());
            func[body.header].loop_hints = Some(Box::new(hints));
        }
    }
    module
}

impl Region<'_> {
    /// Whether one node needs another of the same iteration.
    fn depends(&self, later: usize, earlier: usize, through_memory: bool) -> bool {
        let counts = |reason: &Reason| match reason {
            Reason::Value | Reason::Exit => true,
            Reason::OnChip(_) | Reason::Global(_) | Reason::Alias(..) => through_memory,
            Reason::Order => false,
        };
        let mut reached = vec![false; self.graph.nodes.len()];
        reached[earlier] = true;
        for edge in self.graph.edges.iter().filter(|edge| edge.distance == 0 && counts(&edge.reason)) {
            reached[edge.to] |= reached[edge.from];
        }
        reached[later]
    }
}

impl Scheduler<'_> {
    /// For the loops that are in no other.
    pub(super) fn fuse(&mut self, region: &Region) {
        let mut run = 0;
        for (index, &second) in region.children.iter().enumerate().skip(1) {
            if !region.children[run..index].iter().all(|&first| self.may_fuse(region, first, second)) {
                run = index;
                continue;
            }
            let (first, _) = region.children[run];
            let header = self.written.source_loop(self.written.loops[first].header).map(|source| source.header);
            for id in [first, second.0] {
                let outline = self.child(id);
                (outline.plan.fused, outline.report.fused) = (header, true);
            }
        }
    }

    /// Each loop comes with its node.
    fn may_fuse(&self, region: &Region, (first, earlier): (LoopId, usize), (second, later): (LoopId, usize)) -> bool {
        let (written, [a, b]) = (self.written, [first, second].map(|id| &self.outlines[&id]));
        let headers = [first, second].map(|id| written.loops[id].header);
        let ([Some(source), Some(next)], Some(shape), Some(next_shape)) =
            (headers.map(|header| written.source_loop(header)), &a.shape, &b.shape)
        else {
            return false;
        };
        let request = find_hint(&source.hints.hints, HINT).or(find_hint(&written.kernel.hints, HINT));
        let is_independent = request.is_some_and(|hint| hint.args.contains(&HintArg::Text(INDEPENDENT.to_owned())));
        let transfers = |outline: &Outline| outline.reads || outline.writes;
        (request.is_some() || shape == next_shape && matches!(shape[..], [Some(_)]))
            && !(transfers(a) && transfers(b))
            && a.report.ii == b.report.ii
            && !headers.iter().any(|&header| region.is_conditional(header))
            && source.header != next.header
            && !region.depends(later, earlier, !is_independent)
    }
}
