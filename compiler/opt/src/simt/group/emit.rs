//! The loops over groups and work-items, and the order of a group's regions.

use tandem_ir::{BinaryOp, Builder, Condition, Edge, Function, Op, Query, Rewrite, Slot, Space, Type, Value, Var};

use super::Geometry;
use super::layout::{Layout, global_id};
use super::plan::Plan;
use super::turns::take_turns;
use crate::edit::{counted_loop, variables};
use crate::facts::Facts;
use crate::scalar::inline::splice;
use crate::simt::regions::{Meeting, Progress, Regions, load_kept};
use crate::simt::vectorize::vectorize;

/// The loop counters, by dimension.
pub struct Ids {
    group: [Var; 3],
    /// The local id in a group, or else the global id, of the first work-item of a pass.
    item: [Var; 3],
}

impl Ids {
    pub fn new(job: &mut Function) -> Self {
        let [group, item] = [(); 2].map(|()| [(); 3].map(|()| job.vars.push(Type::I64)));
        Self { group, item }
    }

    pub fn answer_queries(&self, job: &mut Function, geometry: Geometry) {
        job.rewrite(|b, _, node| {
            let Op::Query(query, dimension) = node.op else { return Rewrite::Keep };
            let (group, item) = (self.group[usize::from(dimension)], self.item[usize::from(dimension)]);
            Rewrite::With(match (query, geometry) {
                (Query::Lane | Query::SubGroupLane, _) => b.constant(Type::I64, 0),
                (Query::GroupId, _) => b.get(group),
                (Query::LocalId, _) | (Query::GlobalId, Geometry::Items { .. }) => b.get(item),
                (Query::GlobalId, Geometry::Groups { enqueued, .. }) => {
                    let ids = [group, item].map(|var| b.get(var));
                    global_id(b, dimension, enqueued, ids)
                }
                _ => return Rewrite::Keep,
            })
        });
        variables::resolve(job);
    }
}

pub struct Emitter<'a> {
    pub facts: &'a Facts<'a>,
    pub layout: &'a Layout,
    pub regions: &'a Regions,
    pub plans: &'a [Plan],
    pub ids: &'a Ids,
    pub params: Vec<Value>,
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

    pub fn job(&self, b: &mut Builder) {
        if matches!(self.layout.geometry, Geometry::Items { .. }) {
            return self.sweep(b, 0, None);
        }
        let counters = [0, 1, 2].map(|at| Counter { var: self.ids.group[at], bounds: self.box_bounds(at), step: 1 });
        nest(b, &counters, &|b| self.group(b));
    }

    /// Runs the regions of one group in turn.
    fn group(&self, b: &mut Builder) {
        if let Some(Progress::InTurns(flags, members)) = self.regions.progress {
            return self.group_in_turns(b, flags, members);
        }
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
            self.sweep(b, index, None);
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
            order.sort_by_key(|&(index, _)| self.regions.all[index].meeting == Meeting::Group);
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

    fn group_in_turns(&self, b: &mut Builder, flags: Slot, members: u64) {
        let (items, bytes) = (self.layout.room.size[0], b.func.slots[flags].size);
        let args = [b.push(Op::Slot(flags), Type::PTR, &[]), b.constant(Type::I8, 0), b.constant(Type::I64, bytes)];
        b.push(Op::Fill(Space::Private.into()), Type::VOID, &args);
        self.sweep(b, 0, None);
        take_turns(b, &self.regions.all, flags, items.div_ceil(members), |b, index, sub_group| {
            let first = b.binary_const(BinaryOp::Mul, sub_group, members);
            let end = b.binary_const(BinaryOp::Add, first, members);
            let end = b.binary_const(BinaryOp::UMin, end, items);
            self.sweep(b, index, Some([first, end]));
        });
    }

    /// Runs one region for every work-item, or for those between these bounds on the first axis.
    fn sweep(&self, b: &mut Builder, index: usize, only: Option<[Value; 2]>) {
        let (region, plan) = (&self.regions.all[index], &self.plans[index]);
        let mut args = self.params.clone();
        for (slot, ty) in region.handed.iter().map(|&handoff| self.regions.handoffs[handoff]) {
            let address = b.push(Op::Slot(slot), Type::PTR, &[]);
            args.push(load_kept(b, ty, address));
        }
        let counters = [0, 1, 2].map(|axis| {
            let dimension = usize::from(self.layout.axes[axis]);
            let bounds = match self.layout.geometry {
                _ if let (0, Some(bounds)) = (axis, only) => bounds,
                Geometry::Groups { .. } => {
                    let size = self.layout.room.size[axis];
                    let end = plan.ends[axis].as_ref().map(|end| end.emit(b, &region.func, &args, size));
                    [b.constant(Type::I64, 0), end.unwrap_or_else(|| b.constant(Type::I64, size))]
                }
                Geometry::Items { .. } => self.box_bounds(dimension),
            };
            Counter { var: self.ids.item[dimension], bounds, step: plan.tile().steps()[axis] }
        });
        nest(b, &counters, &|b| match &plan.analysis {
            Some((unit, levels, divergence)) => {
                vectorize(
                    b,
                    &region.func,
                    &args,
                    self.facts,
                    levels,
                    divergence,
                    (*unit, plan.tile(), self.layout.axes),
                );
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
