//! Wraps one work-item's code in the loops that run a job: a box of work-groups, or of work-items where the kernel
//! cannot tell how they are grouped.

mod emit;
mod layout;
mod lock_step;
mod plan;
mod trim;
mod turns;

use tandem_ir::{Builder, Function, Op, Query, Rewrite, Space, Type};

use self::emit::{Emitter, Ids};
use self::layout::Layout;
use self::plan::Planner;
use super::private::{expand_moves_for_lanes, used_slots};
use super::{Axes, Estimate, Tile, VectorUnit};
use crate::analysis::contains_op;
use crate::edit::copy::empty_like;
use crate::facts::Facts;
use crate::pipeline::{reshape_loops, tidy};

/// Kernels with more private memory per work-item stay scalar, rather than hold a copy for each lane.
const MAX_PRIVATE_BYTES_IN_LANES: u64 = 256 << 10;

/// What a job is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Geometry {
    /// Work-groups of this size, which is below the enqueued one at the edge of a non-uniform range.
    Groups { size: [u32; 3], enqueued: [u32; 3] },
    /// Single work-items, of a range that has about this size and is a multiple of `multiple`.
    Items { about: [u32; 3], multiple: [u32; 3] },
}

/// Whether a kernel's results may depend on how its work-items are grouped.
pub fn sees_groups(func: &Function, facts: &Facts) -> bool {
    let is_local = |space: Option<Space>| space == Some(Space::Local);
    facts.pointees.iter().any(|pointee| is_local(pointee.space))
        || func
            .values
            .values()
            .any(|node| matches!(node.op, Op::Global(id) if is_local(Some(facts.module.globals[id].space))))
        || func.instructions().any(|inst| match func[inst].op {
            Op::Query(query, _) => matches!(
                query,
                Query::LocalId | Query::GroupId | Query::LocalSize | Query::EnqueuedLocalSize | Query::NumGroups
            ),
            op => op == Op::Barrier,
        })
}

/// What a job is to be like.
pub struct Order<'a> {
    pub geometry: Geometry,
    pub unit: Option<VectorUnit>,
    pub sub_group_size: u32,
    /// The tile for each region; the cost model picks those that are missing.
    pub tiles: &'a [Tile],
}

/// Takes the kernel's parameters, then the start and the end of the job's box in each dimension.
pub struct Job {
    pub func: Function,
    /// Boxes of work-items should start at multiples of this. They must end at one too, if the geometry says they can.
    pub steps: [u64; 3],
    /// The dimensions of a box, from that of its innermost loop outwards.
    pub order: Axes,
    /// For each region, the tile that it got and then the others that it could have.
    pub tiles: Vec<Vec<Estimate>>,
}

impl Job {
    pub fn has_tile(&self, wanted: impl Fn(Tile) -> bool) -> bool {
        self.tiles.iter().any(|region| wanted(region[0].tile))
    }
}

pub fn build_job(mut func: Function, facts: &mut Facts, order: &Order) -> Job {
    let private_bytes = used_slots(&func).iter().fold(0, |sum: u64, &slot| sum.saturating_add(func.slots[slot].size));
    let mut unit = order.unit.filter(|_| private_bytes <= MAX_PRIVATE_BYTES_IN_LANES);
    let mut geometry = order.geometry;
    fix_group_size(&mut func, geometry);
    let sub_groups = lock_step::decide(&mut func, &mut geometry, &mut unit, order.sub_group_size);
    let layout = Layout::new(&mut func, geometry, unit, sub_groups.lock_step);
    unit = unit.filter(|_| layout.room.size[0] > 1);
    for (&axis, size) in layout.axes.iter().zip(layout.padded) {
        facts.local_id_limits[usize::from(axis)] = size;
    }
    let first_bound = func.params().len();
    (0..6).for_each(|_| _ = func.add_param(Function::ENTRY, Type::I64));
    tidy(&mut func, facts, true);
    if matches!(geometry, Geometry::Groups { .. }) {
        reshape_loops(&mut func, facts);
    }
    if unit.is_some() {
        expand_moves_for_lanes(&mut func);
    }

    let has_barriers = contains_op(&func, &func.reverse_postorder(), |op| op == Op::Barrier);
    // A region does not see what the others read.
    facts.outgrows_caches &= !has_barriers;
    let planner = Planner { facts, layout: &layout, unit, sub_groups, tiles: order.tiles, first_bound };
    let (regions, plans) =
        if has_barriers { planner.with_barriers(&mut func) } else { planner.without_barriers(&mut func) };

    let mut job = empty_like(&func);
    job.vars.clear();
    let ids = Ids::new(&mut job);
    let (mut steps, mut order) = ([1; 3], [0, 1, 2]);
    if matches!(geometry, Geometry::Items { .. }) {
        order = layout.axes;
        layout.axes.iter().zip(plans[0].tile().steps()).for_each(|(&axis, step)| steps[usize::from(axis)] = step);
    }
    let emitter =
        Emitter { facts, layout: &layout, regions: &regions, plans: &plans, ids: &ids, params: job.params().to_vec() };
    let mut b = Builder::new(&mut job, Function::ENTRY);
    emitter.job(&mut b);
    if facts.outgrows_caches {
        b.push(Op::Fence, Type::VOID, &[]);
    }
    b.ret(&[]);
    ids.answer_queries(&mut job, geometry);
    Job { func: job, steps, order, tiles: plans.into_iter().map(|plan| plan.tiles).collect() }
}

fn fix_group_size(func: &mut Function, geometry: Geometry) {
    let Geometry::Groups { size, enqueued } = geometry else { return };
    func.rewrite(|b, _, node| match node.op {
        Op::Query(query @ (Query::LocalSize | Query::EnqueuedLocalSize), dimension) => {
            let sizes = if query == Query::LocalSize { size } else { enqueued };
            Rewrite::With(b.constant(Type::I64, sizes[usize::from(dimension)].into()))
        }
        _ => Rewrite::Keep,
    });
}
