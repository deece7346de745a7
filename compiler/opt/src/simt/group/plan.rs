//! Decides how each region runs: in which tiles, and for which work-items.

use tandem_ir::{BinaryOp, Builder, Cfg, Condition, Function, Query, Type, Value};

use super::layout::Layout;
use super::lock_step::SubGroups;
use super::trim::End;
use super::{Geometry, lock_step};
use crate::edit::skip_unless;
use crate::facts::Facts;
use crate::pipeline::polish;
use crate::simt::choice::{Room, rank_tiles};
use crate::simt::divergence::{Among, Divergence};
use crate::simt::iterations::left_by_vectorizing;
use crate::simt::levels::Levels;
use crate::simt::private::replicate_slots;
use crate::simt::regions::{Meeting, Region, Regions, split_at_barriers};
use crate::simt::{Estimate, Tile, VectorUnit, adjacent, row_walks};

/// Larger groups could make sums of their ids wrap.
const MAX_TRIMMED_GROUP: u64 = 1 << 16;

/// How one region runs.
pub struct Plan {
    /// The tile, and then the others that would do.
    pub tiles: Vec<Estimate>,
    /// By axis.
    pub ends: [Option<End>; 3],
    /// For vector code.
    pub analysis: Option<(VectorUnit, Levels, Divergence)>,
}

impl Plan {
    pub fn tile(&self) -> Tile {
        self.tiles[0].tile
    }
}

pub struct Planner<'a> {
    pub facts: &'a Facts<'a>,
    pub layout: &'a Layout,
    pub unit: Option<VectorUnit>,
    pub sub_groups: SubGroups,
    pub tiles: &'a [Tile],
    pub first_bound: usize,
}

impl Planner<'_> {
    pub fn with_barriers(&self, func: &mut Function) -> (Regions, Vec<Plan>) {
        let (items, item) = (self.layout.padded.iter().product(), |b: &mut Builder| self.layout.item(b));
        replicate_slots(func, items, self.unit.is_some(), item);
        let mut regions = split_at_barriers(func, items, &item, self.sub_groups.turns);
        let plans = regions.all.iter_mut().enumerate().map(|(at, region)| self.plan(&mut region.func, at)).collect();
        (regions, plans)
    }

    pub fn without_barriers(&self, func: &mut Function) -> (Regions, Vec<Plan>) {
        let mut body = func.clone();
        if let Some(unit) = self.unit {
            replicate_slots(&mut body, unit.max_items().into(), true, |b| b.query(Query::Lane, 0));
        }
        let plan = self.plan(&mut body, 0);
        if plan.tile() == Tile::SCALAR && self.unit.is_some() {
            let (regions, mut plans) = Self { unit: None, ..*self }.without_barriers(func);
            plans[0].tiles = plan.tiles;
            return (regions, plans);
        }
        func.slots = body.slots.clone();
        let all = vec![Region { func: body, handed: Vec::new(), successors: vec![None], meeting: Meeting::Group }];
        (Regions { all, handoffs: Vec::new(), progress: None }, vec![plan])
    }

    fn plan(&self, func: &mut Function, index: usize) -> Plan {
        polish(func, self.facts, self.unit.is_some());
        let (cfg, axes) = (Cfg::new(func), self.layout.axes);
        let ends = self.ends(func, &cfg);
        let Some(unit) = self.unit.filter(|_| cfg.is_reducible()) else {
            return Plan { tiles: vec![Estimate::only(Tile::SCALAR)], ends, analysis: None };
        };
        let mut levels = Levels::closing_loops(func);
        let rolled = row_walks::unroll(func, self.facts, &mut levels, axes);
        adjacent::merge_narrow_accesses(func, self.facts, &levels, axes);
        let tiles = match self.tiles.get(index) {
            Some(&tile) => vec![Estimate::only(tile)],
            None => {
                // A row that a work-item walks is contiguous for the lanes of its own loop.
                let left = rolled.clone().map_or(1.0, |rolled| left_by_vectorizing(rolled, self.facts, unit));
                rank_tiles(func, self.facts, &levels, unit, axes, self.room(func, &ends), left)
            }
        };
        let tile = tiles[0].tile;
        if tile == Tile::SCALAR {
            rolled.into_iter().for_each(|rolled| *func = rolled);
            return Plan { tiles, ends, analysis: None };
        }
        let is_ragged = [0, 1].map(|axis| !self.layout.room.multiple[axis].is_multiple_of(tile.steps()[axis]));
        if is_ragged.contains(&true) {
            skip_unless(func, |b| self.is_in_range(b, is_ragged));
            levels = Levels::closing_loops(func);
        }
        let divergence = Divergence::new(func, &levels, Among::Tile(tile, axes));
        Plan { tiles, ends, analysis: Some((unit, levels, divergence)) }
    }

    fn ends(&self, func: &Function, cfg: &Cfg) -> [Option<End>; 3] {
        let Layout { geometry, axes, room, .. } = self.layout;
        let may_trim =
            matches!(geometry, Geometry::Groups { .. }) && room.size.iter().all(|&size| size <= MAX_TRIMMED_GROUP);
        [0, 1, 2].map(|axis| (may_trim && room.size[axis] > 1).then(|| End::find(func, cfg, axes[axis]))?)
    }

    /// The work-items that a region's tiles are cut from.
    fn room(&self, func: &Function, ends: &[Option<End>; 3]) -> Room {
        let whole = self.layout.room;
        let busy = |axis: usize| ends[axis].as_ref()?.constant(func, whole.size[axis]);
        let size = [0, 1, 2].map(|axis| busy(axis).unwrap_or(whole.size[axis]));
        Room { size, lanes: self.sub_groups.lock_step.filter(|_| lock_step::binds(func)), ..whole }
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
