//! Places the boxes of a graph in columns, so that most arrows lead onward. Columns that do not fit the page go on in
//! a band below, the other way round.

use std::collections::BTreeSet;

const PAGE_WIDTH: f64 = 1140.0;
const MARGIN: f64 = 36.0;
const COLUMN_GAP: f64 = 30.0;
const ROW_GAP: f64 = 14.0;
const BAND_GAP: f64 = 26.0;
/// Long arrows get a lane through each column that they pass, until there are this many.
const MAX_LANES: usize = 20_000;
const ORDERING_SWEEPS: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct Spot {
    /// Of the centre.
    pub x: f64,
    pub y: f64,
    pub size: [f64; 2],
    /// 1 if its band runs to the right, else -1.
    pub heading: f64,
}

pub struct Layout {
    pub size: [f64; 2],
    /// The boxes, and then the lanes.
    pub spots: Vec<Spot>,
    /// For each arrow, its spots in the order of the columns, and whether it points against that.
    pub routes: Vec<(Vec<usize>, bool)>,
}

/// An order in which only the arrows that close a cycle lead backwards.
fn forward_order(count: usize, arrows: &BTreeSet<(usize, usize)>) -> Vec<usize> {
    let successors = |node: usize| arrows.range((node, 0)..(node + 1, 0)).rev().map(|arrow| arrow.1);
    let entered: BTreeSet<_> = arrows.iter().map(|arrow| arrow.1).collect();
    let (mut seen, mut order) = (vec![false; count], Vec::new());
    for root in (0..count).filter(|node| !entered.contains(node)).chain(0..count) {
        let mut path = Vec::from_iter((!std::mem::replace(&mut seen[root], true)).then(|| (root, successors(root))));
        while let Some((node, rest)) = path.last_mut() {
            match rest.find(|&next| !std::mem::replace(&mut seen[next], true)) {
                Some(next) => path.push((next, successors(next))),
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    order.reverse();
    order
}

impl Layout {
    pub fn new(sizes: &[[f64; 2]], arrows: &BTreeSet<(usize, usize)>) -> Self {
        let mut ranks = vec![0; sizes.len()];
        forward_order(sizes.len(), arrows).into_iter().enumerate().for_each(|(rank, node)| ranks[node] = rank);
        let turn =
            |&(from, to): &(usize, usize)| if ranks[from] < ranks[to] { (from, to, false) } else { (to, from, true) };
        let mut onward: Vec<_> = arrows.iter().map(turn).collect();
        onward.sort_by_key(|arrow| ranks[arrow.0]);
        let mut columns = vec![0; sizes.len()];
        onward.iter().for_each(|&(from, to, _)| columns[to] = columns[to].max(columns[from] + 1));
        let spots = sizes.iter().map(|&size| Spot { size, ..Spot::default() }).collect();
        let mut layout = Self { size: [0.0; 2], spots, routes: Vec::new() };
        for (from, to, is_turned) in onward {
            let passed = columns[from] + 1..if columns.len() < sizes.len() + MAX_LANES { columns[to] } else { 0 };
            let lanes = columns.len()..columns.len() + passed.len();
            columns.extend(passed);
            layout.routes.push(([from].into_iter().chain(lanes).chain([to]).collect(), is_turned));
        }
        layout.spots.resize(columns.len(), Spot::default());
        layout.place(&layout.ordered(&columns));
        layout
    }

    /// The spots of each column, each near the mean of its neighbours, so that few arrows cross.
    fn ordered(&self, column_of: &[usize]) -> Vec<Vec<usize>> {
        let mut columns = vec![Vec::new(); column_of.iter().max().map_or(0, |last| last + 1)];
        column_of.iter().enumerate().for_each(|(spot, &column)| columns[column].push(spot));
        let mut neighbours = vec![[Vec::new(), Vec::new()]; column_of.len()];
        for pair in self.routes.iter().flat_map(|route| route.0.windows(2)) {
            neighbours[pair[1]][0].push(pair[0]);
            neighbours[pair[0]][1].push(pair[1]);
        }
        let mut heights = vec![0.0; column_of.len()];
        for sweep in 0..=ORDERING_SWEEPS {
            for index in 0..columns.len() {
                let at = if sweep % 2 == 0 { index } else { columns.len() - 1 - index };
                let mean = |spot: usize| match &neighbours[spot][sweep % 2][..] {
                    [] => heights[spot],
                    others => others.iter().map(|&other| heights[other]).sum::<f64>() / others.len() as f64,
                };
                columns[at].sort_by(|&a, &b| mean(a).total_cmp(&mean(b)));
                let middle = columns[at].len() as f64 / 2.0;
                columns[at].iter().enumerate().for_each(|(row, &spot)| heights[spot] = row as f64 + 0.5 - middle);
            }
        }
        columns
    }

    /// `edge` is where the next column begins, in the direction of `heading`.
    fn place(&mut self, columns: &[Vec<usize>]) {
        let extent = |column: &Vec<usize>| {
            let sizes = column.iter().map(|&spot| self.spots[spot].size);
            sizes.fold([0.0, -ROW_GAP], |[width, height]: [f64; 2], size| {
                [width.max(size[0]), height + size[1] + ROW_GAP]
            })
        };
        let extents: Vec<_> = columns.iter().map(extent).collect();
        let (mut first, mut edge, mut top, mut heading) = (0, MARGIN, MARGIN / 2.0, 1.0);
        while first < columns.len() {
            let mut room = if heading > 0.0 { PAGE_WIDTH - MARGIN - edge } else { edge - MARGIN } + COLUMN_GAP;
            let fits = |extent: &&[f64; 2]| {
                room -= extent[0] + COLUMN_GAP;
                room >= -1.0
            };
            let band = first..first + extents[first..].iter().take_while(fits).count().max(1);
            let height = extents[band.clone()].iter().map(|extent| extent[1]).fold(0.0, f64::max);
            for (column, &[width, own_height]) in columns[band.clone()].iter().zip(&extents[band.clone()]) {
                self.stack(column, edge + heading * width / 2.0, top + (height - own_height) / 2.0, width, heading);
                edge += heading * (width + COLUMN_GAP);
                self.size[0] = self.size[0].max(edge - COLUMN_GAP + MARGIN);
            }
            (first, edge, top, heading) =
                (band.end, (edge - heading * COLUMN_GAP).max(MARGIN), top + height + BAND_GAP, -heading);
        }
        self.size[1] = top - BAND_GAP + MARGIN / 2.0;
    }

    /// Puts the spots of a column below each other, from `y` down.
    fn stack(&mut self, column: &[usize], x: f64, mut y: f64, width: f64, heading: f64) {
        for &spot in column {
            let size = self.spots[spot].size;
            // A lane is as wide as its column.
            let size = if size[0] == 0.0 { [width, 0.0] } else { size };
            self.spots[spot] = Spot { x, y: y + size[1] / 2.0, size, heading };
            y += size[1] + ROW_GAP;
        }
    }
}
