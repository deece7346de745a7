//! From one work-item to many: barrier regions, vector code, and the loops over a work-group.

mod adjacent;
mod bundles;
mod choice;
mod cost;
mod divergence;
pub mod group;
pub mod iterations;
mod levels;
mod private;
mod regions;
mod row_walks;
mod tables;
mod vectorize;

/// The work-items that one pass of vector code handles: `lanes` neighbours along the first axis, in each of `rows`
/// neighbouring rows along the second. Rows share whatever does not depend on the row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Tile {
    pub lanes: u16,
    pub rows: u16,
}

impl Tile {
    pub const SCALAR: Self = Self { lanes: 1, rows: 1 };

    /// How far a pass advances along each axis.
    pub fn steps(self) -> [u64; 3] {
        [self.lanes.into(), self.rows.into(), 1]
    }
}

/// A tile, and the cycles that the cost model expects a region to take with it.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Estimate {
    pub tile: Tile,
    pub time: f32,
}

impl Estimate {
    /// For a tile that has no rival.
    fn only(tile: Tile) -> Self {
        Self { tile, time: 0.0 }
    }
}

/// The dimensions of the index space, in the order in which they are walked: lanes first.
pub type Axes = [u8; 3];

/// A processor's vector unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorUnit {
    pub register_bytes: u32,
    pub registers: u32,
    /// Whether it converts between doubles and 64-bit integers.
    pub converts_longs: bool,
    /// Used wherever vectorizing is possible, instead of asking the cost model.
    pub forced: Option<Tile>,
}

impl VectorUnit {
    /// The lanes of 32 bits in a register.
    fn lanes(self) -> u16 {
        self.register_bytes as u16 / 4
    }

    /// The most work-items in a tile.
    fn max_items(self) -> u16 {
        self.forced.map_or(8 * self.lanes(), |tile| tile.lanes * tile.rows)
    }
}
