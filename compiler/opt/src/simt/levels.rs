//! A function as a tree of acyclic graphs.
//!
//! A *level* is the body of one loop, or the code outside all loops. Its *nodes* are its own blocks and, standing for
//! each loop just inside it, that loop's header. Edges that go back to the level's header or leave it *escape*.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tandem_ir::{Block, Cfg, Function};

use crate::analysis::loops::{LoopId, Loops};
use crate::edit::canonical::close_loops;

pub type Level = Option<LoopId>;

/// A block as a node of one level. A header is a node of two: its own loop's, and the one around it.
pub type Place = (Level, Block);

pub struct Levels {
    pub cfg: Cfg,
    pub loops: Loops,
    /// In topological order; the nodes that one dominates follow it directly.
    nodes: FxHashMap<Level, Vec<Block>>,
    position: SecondaryMap<Block, u32>,
    /// `None` is an escape.
    successors: FxHashMap<Place, SmallVec<[Option<Block>; 2]>>,
    joins: FxHashMap<Place, Block>,
}

impl Levels {
    /// The function is reducible.
    pub fn closing_loops(func: &mut Function) -> Self {
        let (cfg, loops) = close_loops(func);
        Self::new(func, cfg, loops)
    }

    /// The function is reducible and its loops are closed.
    pub fn new(func: &Function, cfg: Cfg, loops: Loops) -> Self {
        let (nodes, position, successors, joins) = Default::default();
        let mut levels = Self { cfg, loops, nodes, position, successors, joins };
        let order = levels.cfg.dominator_order();
        for (position, &block) in order.iter().enumerate() {
            levels.position[block] = position as u32;
            levels.nodes.entry(levels.loops.innermost(block)).or_default().push(block);
            if let Some(id) = levels.loops.headed_by(block) {
                levels.nodes.entry(levels.loops[id].parent).or_default().push(block);
            }
        }
        for &block in order.iter().rev() {
            levels.connect((levels.loops.innermost(block), block), func[block].term.successors().collect());
            if let Some(id) = levels.loops.headed_by(block) {
                let exits = levels.loops.exits(func, id).map(|(_, to)| to).collect();
                levels.connect((levels.loops[id].parent, block), exits);
            }
        }
        levels
    }

    fn connect(&mut self, place @ (level, _): Place, targets: Vec<Block>) {
        let stays = |&to: &Block| level.is_none_or(|id| self.loops.contains(id, to) && self.loops[id].header != to);
        let mut successors: SmallVec<_> = targets.into_iter().map(|to| Some(to).filter(stays)).collect();
        if successors.is_empty() {
            successors.push(None);
        }
        let join = successors.iter().copied().reduce(|a, b| self.meet(level, a?, b?)).flatten();
        self.joins.extend(join.map(|join| (place, join)));
        self.successors.insert(place, successors);
    }

    fn meet(&self, level: Level, mut a: Block, mut b: Block) -> Option<Block> {
        while a != b {
            let earlier = if self.position[a] < self.position[b] { &mut a } else { &mut b };
            *earlier = self.join((level, *earlier))?;
        }
        Some(a)
    }

    pub fn nodes(&self, level: Level) -> &[Block] {
        &self.nodes[&level]
    }

    pub fn successors(&self, place: Place) -> &[Option<Block>] {
        &self.successors[&place]
    }

    /// The first node that every way on from here passes, unless some way escapes before.
    pub fn join(&self, place: Place) -> Option<Block> {
        self.joins.get(&place).copied()
    }

    /// The loop that a node stands for.
    pub fn inner_loop(&self, (level, block): Place) -> Option<LoopId> {
        self.loops.headed_by(block).filter(|&id| Some(id) != level)
    }

    pub fn of_block(&self, block: Block) -> Place {
        (self.loops.innermost(block), block)
    }

    pub fn of_loop(&self, id: LoopId) -> Place {
        (self.loops[id].parent, self.loops[id].header)
    }

    /// All blocks of a node.
    pub fn blocks<'a>(&'a self, level: Level, node: &'a Block) -> &'a [Block] {
        self.inner_loop((level, *node)).map_or(std::slice::from_ref(node), |id| &self.loops[id].blocks)
    }

    /// The nodes after this one and before its join, in order.
    pub fn between(&self, place @ (level, _): Place) -> Vec<Block> {
        let (mut found, mut seen) = (Vec::new(), FxHashSet::from_iter(self.join(place)));
        let mut pending = vec![place];
        while let Some(place) = pending.pop() {
            for &next in self.successors(place).iter().flatten().filter(|&&next| seen.insert(next)) {
                found.push(next);
                pending.push((level, next));
            }
        }
        found.sort_by_key(|&node| self.position[node]);
        found
    }

    /// Where lanes that part at a node meet again: each place whose loop they may leave on the way, from the inside
    /// out, and last the place that has a join or lies outside all loops.
    pub fn way_to_join(&self, place: Place) -> impl Iterator<Item = Place> {
        std::iter::successors(Some(place), |&place| {
            place.0.filter(|_| self.join(place).is_none()).map(|id| self.of_loop(id))
        })
    }

    /// The blocks that may run between a parting and its join.
    pub fn blocks_until_join(&self, place: Place) -> Vec<Block> {
        let last @ (level, node) = self.way_to_join(place).last().unwrap_or(place);
        let own = self.inner_loop(last).map(|_| node);
        own.iter().chain(&self.between(last)).flat_map(|node| self.blocks(level, node)).copied().collect()
    }
}
