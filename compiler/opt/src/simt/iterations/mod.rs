//! Vectorizes the loops of code that runs one work-item at a time, with a pass through the loop in each lane.
//!
//! The body is lifted out as if it were a kernel, and goes through the same vectorizer. At the top of the loop, whole
//! tiles run for as long as at least one more pass is left after them; the scalar body does the rest, and so produces
//! everything that is used afterwards.

mod dependence;
mod emit;
mod lift;
mod plan;

use tandem_ir::{Function, Op, Query, Rewrite};

use self::lift::Source;
use super::{Axes, VectorUnit};
use crate::analysis::homes;
use crate::analysis::memory::Objects;
use crate::edit::canonical::canonicalize_loops;
use crate::edit::variables;
use crate::facts::Facts;

const AXES: Axes = [0, 1, 2];

pub fn vectorize_loops(func: &mut Function, facts: &Facts, unit: VectorUnit) {
    if func.blocks.values().all(|block| block.loop_hints.is_none()) {
        return;
    }
    let (cfg, loops) = canonicalize_loops(func);
    let (homes, objects) = (homes(func, &cfg), Objects::new(func, &cfg));
    let mut changed = false;
    for id in loops.all.keys() {
        let source = Source { func, cfg: &cfg, loops: &loops, id, homes: &homes, objects: &objects };
        if let Some(plan) = source.lift(facts).and_then(|body| body.plan(facts, unit)) {
            plan.emit(func, facts, cfg.predecessors(loops[id].header), loops[id].header);
            changed = true;
        }
    }
    if changed {
        func.rewrite(|b, _, node| match node.op {
            Op::Query(Query::Lane, _) => Rewrite::With(b.constant(node.ty, 0)),
            _ => Rewrite::Keep,
        });
        variables::resolve(func);
    }
}
