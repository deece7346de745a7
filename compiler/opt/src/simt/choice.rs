//! Picks the tile for a region, or decides that scalar code is faster, and picks the axes that tiles lie along.

use cranelift_entity::SecondaryMap;
use tandem_ir::{Block, Function, Terminator, Value};

use super::bundles::Bundles;
use super::cost::{Model, TRIPS, left_by_packing};
use super::divergence::{Among, Divergence};
use super::levels::Levels;
use super::tables::Tables;
use super::{Axes, Estimate, Tile, VectorUnit};
use crate::analysis::memory::{Objects, places, synchronizes};
use crate::analysis::{homes, size};
use crate::edit::canonical::close_loops;
use crate::facts::Facts;

/// A first choice may not multiply a region to more instructions than this, which bounds the time to compile it.
const MAX_EXPANDED_SIZE: usize = 3_000;

/// Nor may a tile that is tried once the kernel has run for long.
const MAX_TRIED_SIZE: usize = 12_000;

/// The work-items that tiles are cut from, by axis.
#[derive(Clone, Copy)]
pub struct Room {
    pub size: [u64; 3],
    /// What the real size is known to be a multiple of.
    pub multiple: [u64; 3],
    /// Whether a tile may reach past the last row.
    pub has_partial_rows: bool,
    /// The lanes that a tile must have.
    pub lanes: Option<u16>,
}

impl Room {
    fn has_rows(&self, rows: u16) -> bool {
        let is_whole = self.multiple[1].is_multiple_of(rows.into()) && self.size[1] >= rows.into();
        is_whole || self.has_partial_rows && self.size[1] >= 8 * u64::from(rows)
    }

    fn widest(&self) -> u16 {
        self.size[0].next_power_of_two().min(64) as u16
    }

    fn tiles(&self, unit: VectorUnit) -> Vec<Tile> {
        let widths =
            [1, 2, 4, 8, 16].map(|halves| self.lanes.unwrap_or((halves * unit.lanes() / 2).max(8).min(self.widest())));
        let heights = [1, 2, 4].into_iter().filter(|&rows| self.has_rows(rows));
        let vectors = heights.flat_map(|rows| widths.map(|lanes| Tile { lanes, rows }));
        let vectors = vectors.filter(|tile| tile.lanes > 1 && tile.lanes * tile.rows <= unit.max_items());
        let mut tiles: Vec<_> = self.lanes.is_none().then_some(Tile::SCALAR).into_iter().chain(vectors).collect();
        tiles.dedup();
        tiles
    }
}

/// The tiles that a region could have. The first is the choice. The last argument scales the time of scalar code.
pub fn rank_tiles(
    func: &Function,
    facts: &Facts,
    levels: &Levels,
    unit: VectorUnit,
    axes: Axes,
    room: Room,
    left_by_vectorizing: f32,
) -> Vec<Estimate> {
    let analyse = |rows| Divergence::new(func, levels, Among::Tile(Tile { lanes: 2 * unit.lanes(), rows }, axes));
    let one_row = analyse(1);
    if room.lanes.is_none() && (room.widest() == 1 || waits_for_others(func, levels, &one_row)) {
        return vec![Estimate::only(Tile::SCALAR)];
    }
    if let Some(Tile { lanes, rows }) = unit.forced {
        let tile = Tile { lanes: lanes.min(room.widest()), rows: if room.has_rows(rows) { rows } else { 1 } };
        return vec![Estimate::only(if tile.lanes > 1 { tile } else { Tile::SCALAR })];
    }
    let (several_rows, size) = (room.has_rows(2).then(|| analyse(2)), size(func, &levels.cfg.order));
    let copies = |tile: Tile| usize::from(tile.lanes.div_ceil(unit.lanes()) * tile.rows);
    let is_within = |tile: Tile, most: usize| {
        copies(tile) == 1 || copies(tile) * size <= most || (Some(tile.lanes), tile.rows) == (room.lanes, 1)
    };
    let (homes, left_by_packing) = (&homes(func, &levels.cfg), left_by_packing(func, facts, unit));
    let bundles = &Bundles::new(func, facts, &Objects::new(func, &levels.cfg), &levels.cfg, &one_row);
    let tables = &Tables::new(func, facts, &one_row, unit);
    let estimate = |tile: Tile| {
        let divergence = several_rows.as_ref().filter(|_| tile.rows > 1).unwrap_or(&one_row);
        let time = Model { func, levels, homes, divergence, bundles, tables, unit, tile, left_by_packing }.time(None);
        let time = if tile == Tile::SCALAR { time * (left_by_vectorizing / left_by_packing).min(1.0) } else { time };
        let passes = room.size[0].div_ceil(tile.lanes.into()) as f32 * room.size[1] as f32 / f32::from(tile.rows);
        // Of two tiles that are about as fast, the smaller compiles sooner.
        Estimate { tile, time: time * passes * (1.0 + 0.01 * copies(tile) as f32) }
    };
    let tiles = room.tiles(unit).into_iter().filter(|&tile| is_within(tile, MAX_TRIED_SIZE));
    let mut ranked: Vec<_> = tiles.map(estimate).collect();
    ranked.sort_by(|a, b| a.time.total_cmp(&b.time));
    ranked.sort_by_key(|estimate| !is_within(estimate.tile, MAX_EXPANDED_SIZE));
    ranked
}

/// Exchanges the first two axes if the second walks through memory better, or the first is too short for a vector.
pub fn choose_axes(func: &mut Function, axes: Axes, first_size: u32) -> Axes {
    let (cfg, loops) = close_loops(func);
    if !cfg.is_reducible() {
        return axes;
    }
    let levels = Levels::new(func, cfg, loops);
    let scattered = |axes: Axes| {
        let divergence = Divergence::new(func, &levels, Among::Tile(Tile { lanes: 8, rows: 1 }, axes));
        let in_block = |&block: &Block| {
            let accesses = func[block].insts.iter().flat_map(|&inst| places(func, &func[inst]));
            let is_far =
                |address| divergence.shape(address).form.stride().is_none_or(|stride| stride.unsigned_abs() > 64);
            accesses.filter(|place| is_far(place.address)).count() as f32 * TRIPS.powi(levels.loops.depth(block) as i32)
        };
        levels.cfg.order.iter().map(in_block).sum::<f32>()
    };
    let (exchanged, as_given) = ([axes[1], axes[0], axes[2]], scattered(axes));
    if first_size < 4 || as_given > 0.0 && scattered(exchanged) < 0.6 * as_given { exchanged } else { axes }
}

/// Whether a work-item may spin until another acts, as on a lock. In one vector, the other would wait for the loop to end.
fn waits_for_others(func: &Function, levels: &Levels, divergence: &Divergence) -> bool {
    let divergent_loops = divergence.partings().filter_map(|place| levels.inner_loop(place));
    let mut observes = SecondaryMap::<Value, bool>::new();
    for inst in func.instructions() {
        observes[inst] = synchronizes(func[inst].op) || func[inst].args.iter().any(|&arg| observes[arg]);
    }
    divergent_loops.flat_map(|id| &levels.loops[id].blocks).any(|&block| match &func[block].term {
        Terminator::Branch(..) | Terminator::Jump(_) => func[block].term.uses().any(|value| observes[value]),
        _ => false,
    })
}
