//! Vectorizes the loops of code that runs one work-item at a time, with a pass through the loop in each lane.
//!
//! The body is lifted out as if it were a kernel, and goes through the same vectorizer. At the top of the loop, whole
//! tiles run for as long as at least one more pass is left after them; the scalar body does the rest, and so produces
//! everything that is used afterwards. A loop around others qualifies if those only compute and stayed scalar, as sums
//! of floats do.

mod carried;
mod dependence;
mod emit;
mod lift;
mod plan;

use rustc_hash::FxHashSet;
use tandem_ir::{Function, Op, Query, Rewrite};

use self::lift::Source;
use self::plan::{FEW_TRIPS, Plan};
use super::cost::scalar_weight;
use super::{Axes, VectorUnit};
use crate::analysis::homes;
use crate::analysis::memory::Objects;
use crate::analysis::trips::trip_count;
use crate::edit::canonical::canonicalize_loops;
use crate::edit::variables;
use crate::facts::Facts;

const AXES: Axes = [0, 1, 2];

/// Wider tiles would leave too many passes to the scalar body.
const MAX_LANES: u64 = 32;

/// A loop may turn out too short for most of its passes to run in vectors.
const LEAST_SHARE: f32 = 0.25;

/// The share of scalar code's work that remains once its loops are vectorized.
pub fn left_by_vectorizing(mut func: Function, facts: &Facts, unit: VectorUnit) -> f32 {
    let (cfg, loops) = canonicalize_loops(&mut func);
    let (func, homes, objects) = (&func, homes(&func, &cfg), Objects::new(&func, &cfg));
    let saved = |id| {
        let source = Source { func, cfg: &cfg, loops: &loops, id, homes: &homes, objects: &objects };
        let plan = plan(&source, facts, unit, false)?;
        Some(scalar_weight(func, &loops, &loops[id].blocks) * (1.0 - plan.share.max(LEAST_SHARE)))
    };
    1.0 - loops.all.keys().filter(|&id| loops[id].is_innermost).filter_map(saved).sum::<f32>()
        / scalar_weight(func, &loops, &cfg.order)
}

pub fn vectorize_loops(func: &mut Function, facts: &Facts, unit: VectorUnit) {
    if func.blocks.values().all(|block| block.loop_hints.is_none()) {
        return;
    }
    let (cfg, loops) = canonicalize_loops(func);
    let (homes, objects) = (homes(func, &cfg), Objects::new(func, &cfg));
    let (mut vectorized, mut has_vectors) = (FxHashSet::default(), FxHashSet::default());
    // Keeping a total in order gains less than the lanes of a loop around it, so that is tried last.
    let with_floats =
        loops.all.keys().filter(|&id| func[loops[id].header].params.iter().any(|&at| func.ty(at).is_float()));
    let tries: Vec<_> = loops.all.keys().map(|id| (id, false)).chain(with_floats.map(|id| (id, true))).collect();
    for (id, wants_order) in tries {
        let source = Source { func, cfg: &cfg, loops: &loops, id, homes: &homes, objects: &objects };
        let around = || loops.around(loops[id].header);
        let is_free = !has_vectors.contains(&id) && around().all(|outer| !vectorized.contains(&outer));
        if is_free && let Some(plan) = plan(&source, facts, unit, wants_order) {
            plan.emit(func, facts, cfg.predecessors(loops[id].header), loops[id].header);
            vectorized.insert(id);
            has_vectors.extend(around());
        }
    }
    if !vectorized.is_empty() {
        func.rewrite(|b, _, node| match node.op {
            Op::Query(Query::Lane, _) => Rewrite::With(b.constant(node.ty, 0)),
            _ => Rewrite::Keep,
        });
        variables::resolve(func);
    }
}

fn plan(source: &Source, facts: &Facts, unit: VectorUnit, wants_order: bool) -> Option<Plan> {
    source.lift(facts)?.plan(
        facts,
        unit,
        trip_count(source.func, source.cfg, &source.loops[source.id], FEW_TRIPS),
        wants_order,
    )
}
