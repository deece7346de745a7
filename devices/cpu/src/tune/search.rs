//! Climbs from the cost model's tiles to faster ones nearby, changing one region at a time.

use tandem_opt::{Estimate, Tile};

/// A tile that the model expects to be this many times slower is not worth a try.
const HOPELESS: f32 = 3.0;

/// The model does not see that a work-item's own loops may become vector code.
const HOPELESS_FOR_SCALAR: f32 = 10.0;

/// Nor is a region with less than this share of the time.
const NEGLIGIBLE: f32 = 0.02;

/// The search ends after this many losses in a row, and two more for each region.
const MAX_LOSSES: usize = 4;
const MAX_TRIES: usize = 24;

pub struct Search {
    current: Vec<Estimate>,
    /// With the number of the region.
    untried: Vec<(usize, Estimate)>,
    on_trial: Option<(usize, Estimate)>,
    losses: usize,
    tries: usize,
}

impl Search {
    /// Takes each region's tiles, the present one first.
    pub fn new(regions: &[Vec<Estimate>]) -> Self {
        let current: Vec<_> = regions.iter().map(|tiles| tiles[0]).collect();
        let total: f32 = current.iter().map(|estimate| estimate.time).sum();
        let matters = regions.iter().enumerate().filter(|(_, tiles)| tiles[0].time >= NEGLIGIBLE * total);
        let untried =
            matters.flat_map(|(region, tiles)| tiles[1..].iter().map(move |&other| (region, other))).collect();
        Self { current, untried, on_trial: None, losses: 0, tries: 0 }
    }

    /// The tiles to try next.
    pub fn next(&mut self) -> Option<Vec<Tile>> {
        if self.losses >= MAX_LOSSES + 2 * self.current.len() || self.tries >= MAX_TRIES {
            return None;
        }
        let doubts =
            self.untried.iter().enumerate().filter_map(|(at, &(region, other))| Some((at, self.doubt(region, other)?)));
        let (at, _) = doubts.min_by(|a, b| a.1.total_cmp(&b.1))?;
        let (region, rival) = *self.on_trial.insert(self.untried.swap_remove(at));
        (self.losses, self.tries) = (self.losses + 1, self.tries + 1);
        Some(
            self.current.iter().enumerate().map(|(at, own)| if at == region { rival.tile } else { own.tile }).collect(),
        )
    }

    /// The last tiles that were tried have won.
    pub fn accept(&mut self) {
        if let Some((region, winner)) = self.on_trial.take() {
            (self.current[region], self.losses) = (winner, 0);
        }
    }

    /// From 0 to 1, for a tile that is worth a try.
    fn doubt(&self, region: usize, other: Estimate) -> Option<f32> {
        let Estimate { tile, time } = self.current[region];
        let is_near = |a: u16, b: u16| a.ilog2().abs_diff(b.ilog2()) <= 1;
        let limit = match [tile, other.tile].contains(&Tile::SCALAR) {
            true => HOPELESS_FOR_SCALAR,
            false if is_near(tile.lanes, other.tile.lanes) && is_near(tile.rows, other.tile.rows) => HOPELESS,
            false => return None,
        };
        Some((other.time / time).ln() / limit.ln()).filter(|&doubt| doubt < 1.0)
    }
}

#[cfg(test)]
mod tests {
    use tandem_opt::{Estimate, Tile};

    use super::Search;

    #[test]
    fn it_climbs_to_a_tile_that_the_model_underrated() {
        let modelled = [(8, 1.0), (16, 1.1), (32, 1.5), (64, 2.0), (1, 50.0)];
        let mut search =
            Search::new(&[modelled.map(|(lanes, time)| Estimate { tile: Tile { lanes, rows: 1 }, time }).into()]);
        let mut tried = Vec::new();
        while let Some(tiles) = search.next() {
            tried.push(tiles[0].lanes);
            if tiles[0].lanes <= 32 {
                search.accept();
            }
        }
        assert_eq!((tried, search.current[0].tile.lanes), (vec![16, 32, 64], 32));
    }
}
