//! Runs each sub-group as the lanes of one vector, where that can be done.
//!
//! The built-ins ask [`Query::LockStep`]. If it is so they exchange values between lanes, and otherwise through local
//! memory and barriers.

use tandem_ir::{BinaryOp, Builder, Cfg, Function, Op, Query, Rewrite, Type};

use super::Geometry;
use super::layout::global_id;
use super::turns::give_way_in_polls;
use crate::analysis::contains_op;
use crate::simt::VectorUnit;
use crate::simt::regions::waits_for_sub_group;

/// How the sub-groups of a kernel run, with their size. Each row of a group holds whole ones.
#[derive(Clone, Copy, Default)]
pub struct SubGroups {
    pub lock_step: Option<u16>,
    /// They may wait for each other, and so take turns.
    pub turns: Option<u64>,
}

/// Answers the query.
pub fn decide(func: &mut Function, geometry: &mut Geometry, unit: &mut Option<VectorUnit>, members: u32) -> SubGroups {
    let (asks, blocks) = (|op| matches!(op, Op::Query(Query::LockStep, _)), func.reverse_postorder());
    let has_sub_groups =
        contains_op(func, &blocks, asks) || blocks.iter().any(|&block| waits_for_sub_group(func, block));
    let (Geometry::Groups { size, enqueued }, true) = (geometry, has_sub_groups) else { return SubGroups::default() };
    let items: u32 = size.iter().product();
    let take_turns = items > members && give_way_in_polls(func);
    let may_share = unit.is_some() && members > 1 && items > 1 && contains_op(func, &blocks, asks);
    let is_so = may_share && !take_turns && Cfg::new(func).is_reducible();
    func.rewrite(
        |b, _, node| if asks(node.op) { Rewrite::With(b.constant(node.ty, is_so.into())) } else { Rewrite::Keep },
    );
    if is_so || take_turns {
        *unit = unit.filter(|_| is_so).map(|unit| VectorUnit { forced: None, ..unit });
        if items > size[0] && (take_turns || !size[0].is_multiple_of(members)) {
            walk_as_one_row(func, *size, *enqueued);
            *size = [items, 1, 1];
        }
    }
    SubGroups { lock_step: is_so.then_some(members as u16), turns: take_turns.then_some(members.into()) }
}

/// Whether a region must have a sub-group in each row of its tile.
pub fn binds(func: &Function) -> bool {
    let needs_lanes = |op| matches!(op, Op::SubGroup(_) | Op::Query(Query::SubGroupLane, _));
    contains_op(func, &func.reverse_postorder(), needs_lanes)
}

fn walk_as_one_row(func: &mut Function, size: [u32; 3], enqueued: [u32; 3]) {
    let local_id = |b: &mut Builder, dimension: u8| {
        let (inner, own) = size.split_at(dimension.into());
        let linear = b.query(Query::LocalId, 0);
        let linear = b.resize(Type::I32, linear, false);
        let id = b.binary_const(BinaryOp::UDiv, linear, inner.iter().product::<u32>().into());
        let is_outermost = own[1..].iter().all(|&size| size == 1) && own[0] > 1;
        let id = if is_outermost { id } else { b.binary_const(BinaryOp::URem, id, own[0].into()) };
        b.resize(Type::I64, id, false)
    };
    func.rewrite(|b, _, node| match node.op {
        Op::Query(Query::LocalId, dimension) => Rewrite::With(local_id(b, dimension)),
        Op::Query(Query::GlobalId, dimension) => {
            let ids = [b.query(Query::GroupId, dimension), local_id(b, dimension)];
            Rewrite::With(global_id(b, dimension, enqueued, ids))
        }
        _ => Rewrite::Keep,
    });
}
