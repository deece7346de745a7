//! The order in which work-items are walked.

use tandem_ir::{BinaryOp, Builder, Function, Query, Type, Value};

use super::Geometry;
use crate::simt::choice::{Room, choose_axes};
use crate::simt::{Axes, VectorUnit};

/// Sizes are listed by axis.
pub struct Layout {
    pub geometry: Geometry,
    pub axes: Axes,
    pub room: Room,
    /// A group's size, with room for the idle lanes at the end of each row.
    pub padded: [u64; 3],
}

impl Layout {
    /// `lock_step` is the size of sub-groups that must lie along the first dimension.
    pub fn new(func: &mut Function, geometry: Geometry, unit: Option<VectorUnit>, lock_step: Option<u16>) -> Self {
        let (size, multiple) = match geometry {
            Geometry::Groups { size, .. } => (size, size),
            Geometry::Items { about, multiple } => (about, multiple),
        };
        let mut axes = [0, 1, 2];
        axes.sort_by_key(|&axis| size[usize::from(axis)] == 1);
        if lock_step.is_none() && unit.is_some_and(|unit| size[usize::from(axes[1])] >= unit.lanes().into()) {
            axes = choose_axes(func, axes, size[usize::from(axes[0])]);
        }
        let [size, multiple] = [size, multiple].map(|sizes| axes.map(|axis| u64::from(sizes[usize::from(axis)])));
        let room = Room { size, multiple, has_partial_rows: matches!(geometry, Geometry::Items { .. }), lanes: None };
        let widest = unit.map_or(1, |unit| u64::from(unit.max_items()).min(size[0].next_power_of_two()));
        let widest = widest.max(lock_step.map_or(1, u64::from));
        Self { geometry, axes, room, padded: [size[0].next_multiple_of(widest), size[1], size[2]] }
    }

    /// A work-item's number in its group.
    pub fn item(&self, b: &mut Builder) -> Value {
        (0..3).rev().fold(b.constant(Type::I64, 0), |outer, axis| {
            let (before, id) =
                (b.binary_const(BinaryOp::Mul, outer, self.padded[axis]), b.query(Query::LocalId, self.axes[axis]));
            b.binary(BinaryOp::Add, before, id)
        })
    }
}

/// The global id of a work-item, from the ids of its group and in it.
pub fn global_id(b: &mut Builder, dimension: u8, enqueued: [u32; 3], [group, local]: [Value; 2]) -> Value {
    let before = b.binary_const(BinaryOp::Mul, group, enqueued[usize::from(dimension)].into());
    let offset = b.query(Query::GlobalOffset, dimension);
    let first = b.binary(BinaryOp::Add, offset, before);
    b.binary(BinaryOp::Add, first, local)
}
