//! Wraps one work-item's code in the loops that run a job: a box of work-groups, or of work-items where the kernel
//! cannot tell how they are grouped.

use tandem_ir::{BinaryOp, Builder, Cfg, Condition, Edge, Function, Op, Query, Rewrite, Slot, Space, Type, Value, Var};

use super::cost::{Choice, Room, choose_axes, choose_tile};
use super::divergence::{Among, Divergence};
use super::levels::Levels;
use super::private::{expand_moves_for_lanes, replicate_slots, used_slots};
use super::regions::{Progress, Region, Regions, load_kept, split_at_barriers};
use super::vectorize::vectorize;
use super::{Axes, Tile, VectorUnit, adjacent};
use crate::analysis::contains_op;
use crate::edit::canonical::close_loops;
use crate::edit::copy::empty_like;
use crate::edit::{counted_loop, skip_unless, variables};
use crate::facts::Facts;
use crate::pipeline::{polish, reshape_loops, tidy};
use crate::scalar::inline::splice;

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

/// Takes the kernel's parameters, then the start and the end of the job's box in each dimension.
pub struct Job {
    pub func: Function,
    /// Boxes of work-items should start at multiples of this. They must end at one too, if the geometry says they can.
    pub steps: [u64; 3],
    /// The dimensions of a box, from that of its innermost loop outwards.
    pub order: Axes,
    pub has_scalar_code: bool,
    pub has_rows: bool,
}

pub fn build_job(mut func: Function, facts: &mut Facts, geometry: Geometry, unit: Option<VectorUnit>) -> Job {
    let private_bytes = used_slots(&func).iter().fold(0, |sum: u64, &slot| sum.saturating_add(func.slots[slot].size));
    let mut unit = unit.filter(|_| private_bytes <= MAX_PRIVATE_BYTES_IN_LANES);
    let layout = Layout::new(&mut func, geometry, unit);
    unit = unit.filter(|_| layout.room.size[0] > 1);
    for (&axis, size) in layout.axes.iter().zip(layout.padded) {
        facts.local_id_limits[usize::from(axis)] = size;
    }
    let bounds: Vec<_> = (0..6).map(|_| func.add_param(Function::ENTRY, Type::I64)).collect();
    fix_group_size(&mut func, geometry);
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
    let first_bound = func.params().len() - bounds.len();
    let planner = Planner { facts, layout: &layout, unit, first_bound };
    let (regions, plans) =
        if has_barriers { planner.with_barriers(&mut func) } else { planner.without_barriers(&mut func) };

    let mut job = empty_like(&func);
    job.vars.clear();
    let ids =
        Ids { group: [(); 3].map(|()| job.vars.push(Type::I64)), item: [(); 3].map(|()| job.vars.push(Type::I64)) };
    let (mut steps, mut order) = ([1; 3], [0, 1, 2]);
    if matches!(geometry, Geometry::Items { .. }) {
        order = layout.axes;
        layout.axes.iter().zip(plans[0].tile.steps()).for_each(|(&axis, step)| steps[usize::from(axis)] = step);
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
    let has_rows = plans.iter().any(|plan| plan.tile.rows > 1);
    Job { func: job, steps, order, has_rows, has_scalar_code: plans.iter().any(|plan| plan.analysis.is_none()) }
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

/// How work-items are walked. Sizes are listed by axis.
struct Layout {
    geometry: Geometry,
    axes: Axes,
    room: Room,
    /// A group's size, with room for the idle lanes at the end of each row.
    padded: [u64; 3],
}

impl Layout {
    fn new(func: &mut Function, geometry: Geometry, unit: Option<VectorUnit>) -> Self {
        let (size, multiple) = match geometry {
            Geometry::Groups { size, .. } => (size, size),
            Geometry::Items { about, multiple } => (about, multiple),
        };
        let mut axes = [0, 1, 2];
        axes.sort_by_key(|&axis| size[usize::from(axis)] == 1);
        if unit.is_some_and(|unit| size[usize::from(axes[1])] >= unit.lanes().into()) {
            axes = choose_axes(func, axes, size[usize::from(axes[0])]);
        }
        let [size, multiple] = [size, multiple].map(|sizes| axes.map(|axis| u64::from(sizes[usize::from(axis)])));
        let room = Room { size, multiple, has_partial_rows: matches!(geometry, Geometry::Items { .. }) };
        let widest = unit.map_or(1, |unit| u64::from(unit.max_items()).min(size[0].next_power_of_two()));
        Self { geometry, axes, room, padded: [size[0].next_multiple_of(widest), size[1], size[2]] }
    }

    /// A work-item's number in its group.
    fn item(&self, b: &mut Builder) -> Value {
        (0..3).rev().fold(b.constant(Type::I64, 0), |outer, axis| {
            let (before, id) =
                (b.binary_const(BinaryOp::Mul, outer, self.padded[axis]), b.query(Query::LocalId, self.axes[axis]));
            b.binary(BinaryOp::Add, before, id)
        })
    }
}

/// How one region runs.
struct Plan {
    tile: Tile,
    /// For vector code.
    analysis: Option<(Levels, Divergence)>,
}

struct Planner<'a> {
    facts: &'a Facts<'a>,
    layout: &'a Layout,
    unit: Option<VectorUnit>,
    first_bound: usize,
}

impl Planner<'_> {
    fn with_barriers(&self, func: &mut Function) -> (Regions, Vec<Plan>) {
        let (items, item) = (self.layout.padded.iter().product(), |b: &mut Builder| self.layout.item(b));
        replicate_slots(func, items, self.unit.is_some(), item);
        let mut regions = split_at_barriers(func, items, &item);
        let plans = regions.all.iter_mut().map(|region| self.plan(&mut region.func)).collect();
        (regions, plans)
    }

    fn without_barriers(&self, func: &mut Function) -> (Regions, Vec<Plan>) {
        let mut body = func.clone();
        if let Some(unit) = self.unit {
            replicate_slots(&mut body, unit.max_items().into(), true, |b| b.query(Query::Lane, 0));
        }
        let plan = self.plan(&mut body);
        if plan.tile == Tile::SCALAR && self.unit.is_some() {
            return Self { unit: None, ..*self }.without_barriers(func);
        }
        func.slots = body.slots.clone();
        let all = vec![Region { func: body, handed: Vec::new(), successors: vec![None], is_sub_groups: false }];
        (Regions { all, handoffs: Vec::new(), progress: None }, vec![plan])
    }

    fn plan(&self, func: &mut Function) -> Plan {
        let scalar = Plan { tile: Tile::SCALAR, analysis: None };
        polish(func, self.facts, self.unit.is_some());
        let Some(unit) = self.unit.filter(|_| Cfg::new(func).is_reducible()) else { return scalar };

        let levels = |func: &mut Function| {
            let (cfg, loops) = close_loops(func);
            Levels::new(func, cfg, loops)
        };
        let mut analysed = levels(func);
        adjacent::merge_narrow_accesses(func, &analysed, self.layout.axes);
        let Some(Choice { tile, is_ragged }) =
            choose_tile(func, self.facts, &analysed, unit, self.layout.axes, self.layout.room)
        else {
            return scalar;
        };
        if is_ragged.contains(&true) {
            skip_unless(func, |b| self.is_in_range(b, is_ragged));
            analysed = levels(func);
        }
        let divergence = Divergence::new(func, &analysed, Among::Tile(tile, self.layout.axes));
        Plan { tile, analysis: Some((analysed, divergence)) }
    }

    fn is_in_range(&self, b: &mut Builder, is_ragged: [bool; 2]) -> Value {
        (0..2).filter(|&axis| is_ragged[axis]).fold(b.constant(Type::BOOL, 1), |inside, axis| {
            let dimension = self.layout.axes[axis];
            let (id, end) = match self.layout.geometry {
                Geometry::Groups { .. } => (Query::LocalId, b.constant(Type::I64, self.layout.room.size[axis])),
                Geometry::Items { .. } => {
                    (Query::GlobalId, b.func.params()[self.first_bound + 3 + usize::from(dimension)])
                }
            };
            let ty = if self.facts.small_range { Type::I32 } else { Type::I64 };
            let [id, end] = [b.query(id, dimension), end].map(|side| b.resize(ty, side, false));
            let is_below = b.compare(if self.facts.small_range { Condition::SLt } else { Condition::ULt }, id, end);
            if b.func.as_const(inside).is_some() { is_below } else { b.binary(BinaryOp::And, inside, is_below) }
        })
    }
}

/// The loop counters, by dimension.
struct Ids {
    group: [Var; 3],
    /// The local id in a group, or else the global id, of the first work-item of a pass.
    item: [Var; 3],
}

impl Ids {
    fn answer_queries(&self, job: &mut Function, geometry: Geometry) {
        job.rewrite(|b, _, node| {
            let Op::Query(query, dimension) = node.op else { return Rewrite::Keep };
            let (group, item) = (self.group[usize::from(dimension)], self.item[usize::from(dimension)]);
            Rewrite::With(match (query, geometry) {
                (Query::Lane, _) => b.constant(Type::I64, 0),
                (Query::GroupId, _) => b.get(group),
                (Query::LocalId, _) | (Query::GlobalId, Geometry::Items { .. }) => b.get(item),
                (Query::GlobalId, Geometry::Groups { enqueued, .. }) => {
                    let [group, item] = [group, item].map(|var| b.get(var));
                    let before = b.binary_const(BinaryOp::Mul, group, enqueued[usize::from(dimension)].into());
                    let offset = b.query(Query::GlobalOffset, dimension);
                    let first = b.binary(BinaryOp::Add, offset, before);
                    b.binary(BinaryOp::Add, first, item)
                }
                _ => return Rewrite::Keep,
            })
        });
        variables::resolve(job);
    }
}

struct Emitter<'a> {
    facts: &'a Facts<'a>,
    layout: &'a Layout,
    regions: &'a Regions,
    plans: &'a [Plan],
    ids: &'a Ids,
    params: Vec<Value>,
}

/// One of three nested loops.
struct Counter {
    var: Var,
    bounds: [Value; 2],
    step: u64,
}

/// The first counter is the innermost.
fn nest(b: &mut Builder, counters: &[Counter], body: &dyn Fn(&mut Builder)) {
    let Some((outer, inner)) = counters.split_last() else { return body(b) };
    counted_loop(b, outer.bounds, outer.step, |b, index| {
        b.set(outer.var, index);
        nest(b, inner, body);
    });
}

impl Emitter<'_> {
    fn box_bounds(&self, dimension: usize) -> [Value; 2] {
        [6, 3].map(|from_end| self.params[self.params.len() - from_end + dimension])
    }

    fn job(&self, b: &mut Builder) {
        if matches!(self.layout.geometry, Geometry::Items { .. }) {
            return self.sweep(b, 0);
        }
        let counters = [0, 1, 2].map(|at| Counter { var: self.ids.group[at], bounds: self.box_bounds(at), step: 1 });
        nest(b, &counters, &|b| self.group(b));
    }

    /// Runs the regions of one group in turn.
    fn group(&self, b: &mut Builder) {
        let (starts, end) =
            (self.regions.all.iter().map(|_| b.func.add_block()).collect::<Vec<_>>(), b.func.add_block());
        let dispatch = b.func.add_block();
        if let Some(Progress::Apart(slot)) = self.regions.progress {
            (1..starts.len()).for_each(|index| clear_flag(b, slot, index));
        }
        b.jump(starts[0], &[]);
        for (index, region) in self.regions.all.iter().enumerate() {
            b.block = starts[index];
            if let Some(Progress::Apart(slot)) = self.regions.progress {
                clear_flag(b, slot, index);
            }
            self.sweep(b, index);
            match self.regions.progress {
                Some(Progress::Together(slot)) => {
                    let address = b.push(Op::Slot(slot), Type::PTR, &[]);
                    let next = b.load(Space::Private, Type::I32, address);
                    let case = |next: &Option<usize>| {
                        (next.unwrap_or(0) as u64, Edge::from(next.map_or(end, |next| starts[next])))
                    };
                    let mut cases: Vec<_> = region.successors.iter().map(case).collect();
                    let default = cases.pop().map_or(end.into(), |(_, edge)| edge);
                    b.switch(next, cases, &default);
                }
                _ => b.jump(dispatch, &[]),
            }
        }
        b.block = dispatch;
        if let Some(Progress::Apart(slot)) = self.regions.progress {
            // Sub-groups catch up before the whole group passes a barrier.
            let mut order: Vec<_> = starts.iter().copied().enumerate().skip(1).collect();
            order.sort_by_key(|&(index, _)| !self.regions.all[index].is_sub_groups);
            for (index, start) in order {
                let (address, otherwise) = (flag(b, slot, index), b.func.add_block());
                let flag = b.load(Space::Private, Type::I8, address);
                let is_awaited = b.compare_const(Condition::Ne, flag, 0);
                b.branch(is_awaited, start, otherwise);
                b.block = otherwise;
            }
        }
        b.jump(end, &[]);
        b.block = end;
    }

    /// Runs one region for every work-item.
    fn sweep(&self, b: &mut Builder, index: usize) {
        let (region, plan) = (&self.regions.all[index], &self.plans[index]);
        let mut args = self.params.clone();
        for (slot, ty) in region.handed.iter().map(|&handoff| self.regions.handoffs[handoff]) {
            let address = b.push(Op::Slot(slot), Type::PTR, &[]);
            args.push(load_kept(b, ty, address));
        }
        let counters = [0, 1, 2].map(|axis| {
            let dimension = usize::from(self.layout.axes[axis]);
            let bounds = match self.layout.geometry {
                Geometry::Groups { .. } => [0, self.layout.room.size[axis]].map(|bound| b.constant(Type::I64, bound)),
                Geometry::Items { .. } => self.box_bounds(dimension),
            };
            Counter { var: self.ids.item[dimension], bounds, step: plan.tile.steps()[axis] }
        });
        nest(b, &counters, &|b| match &plan.analysis {
            Some((levels, divergence)) => {
                vectorize(b, &region.func, &args, self.facts, levels, divergence, (plan.tile, self.layout.axes));
            }
            None => splice(b, &region.func, &args, 0),
        });
    }
}

fn flag(b: &mut Builder, slot: Slot, index: usize) -> Value {
    let start = b.push(Op::Slot(slot), Type::PTR, &[]);
    b.ptr_offset(start, index as i64)
}

fn clear_flag(b: &mut Builder, slot: Slot, index: usize) {
    let (address, zero) = (flag(b, slot, index), b.constant(Type::I8, 0));
    b.store(Space::Private, address, zero);
}
