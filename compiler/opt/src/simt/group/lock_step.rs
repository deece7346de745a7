//! Runs each sub-group as the lanes of one vector, where that can be done.
//!
//! The built-ins ask [`Query::LockStep`]. If it is so they exchange values between lanes, and otherwise through local
//! memory and barriers.

use tandem_ir::{BinaryOp, Builder, Cfg, Function, Op, Query, Rewrite, Type};

use super::Geometry;
use super::layout::global_id;
use crate::analysis::contains_op;
use crate::simt::VectorUnit;

/// Answers the query, and gives the number of lanes if it is so. Each row of a group then holds whole sub-groups.
pub fn decide(func: &mut Function, geometry: &mut Geometry, unit: &mut Option<VectorUnit>, lanes: u32) -> Option<u16> {
    let asks = |op| matches!(op, Op::Query(Query::LockStep, _));
    if !contains_op(func, &func.reverse_postorder(), asks) {
        return None;
    }
    let has_company = matches!(geometry, Geometry::Groups { size, .. } if *size != [1; 3]);
    let is_so = unit.is_some() && lanes > 1 && has_company && Cfg::new(func).is_reducible();
    func.rewrite(
        |b, _, node| if asks(node.op) { Rewrite::With(b.constant(node.ty, is_so.into())) } else { Rewrite::Keep },
    );
    let (true, Geometry::Groups { size, enqueued }, Some(unit)) = (is_so, geometry, unit) else { return None };
    unit.forced = None;
    if !size[0].is_multiple_of(lanes) && size[1] * size[2] > 1 {
        walk_as_one_row(func, *size, *enqueued);
        *size = [size.iter().product(), 1, 1];
    }
    Some(lanes as u16)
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
