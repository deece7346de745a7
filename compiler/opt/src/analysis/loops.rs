//! The forest of natural loops. A cycle with several entries is not a loop.

use std::ops::Index;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use tandem_ir::{Block, Cfg, Function};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

pub struct Loop {
    pub header: Block,
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// In reverse postorder, with those of inner loops.
    pub blocks: Vec<Block>,
    /// The blocks that jump back to the header, one entry per edge.
    pub latches: Vec<Block>,
    pub is_innermost: bool,
}

pub struct Loops {
    /// Inner loops come before the loops around them.
    pub all: PrimaryMap<LoopId, Loop>,
    innermost: SecondaryMap<Block, Option<LoopId>>,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Self {
        let mut loops = Self { all: PrimaryMap::new(), innermost: SecondaryMap::new() };
        for &header in cfg.order.iter().rev() {
            let latches: Vec<_> =
                cfg.predecessors(header).iter().copied().filter(|&from| cfg.dominates(header, from)).collect();
            if !latches.is_empty() {
                loops.discover(cfg, header, latches);
            }
        }
        for id in loops.all.keys().rev() {
            loops.all[id].depth = loops.all[id].parent.map_or(1, |parent| loops.all[parent].depth + 1);
        }
        for &block in &cfg.order {
            let mut around = loops.innermost[block];
            while let Some(id) = around {
                loops.all[id].blocks.push(block);
                around = loops.all[id].parent;
            }
        }
        loops
    }

    /// Walks backwards from the latches, adopting the loops that it meets.
    fn discover(&mut self, cfg: &Cfg, header: Block, latches: Vec<Block>) {
        let mut pending = latches.clone();
        let id =
            self.all.push(Loop { header, parent: None, depth: 0, blocks: Vec::new(), latches, is_innermost: true });
        self.innermost[header] = Some(id);
        while let Some(block) = pending.pop() {
            match self.around(block).last() {
                None => {
                    self.innermost[block] = Some(id);
                    pending.extend(cfg.predecessors(block));
                }
                Some(inner) if inner != id => {
                    self.all[inner].parent = Some(id);
                    self.all[id].is_innermost = false;
                    pending.extend(cfg.predecessors(self.all[inner].header));
                }
                Some(_) => {}
            }
        }
    }

    pub fn innermost(&self, block: Block) -> Option<LoopId> {
        self.innermost[block]
    }

    /// The loops that hold a block, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block], |&id| self.all[id].parent)
    }

    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.around(block).any(|around| around == id)
    }

    pub fn depth(&self, block: Block) -> u32 {
        self.innermost[block].map_or(0, |id| self.all[id].depth)
    }

    pub fn headed_by(&self, block: Block) -> Option<LoopId> {
        self.innermost[block].filter(|&id| self.all[id].header == block)
    }

    /// The edges that leave a loop, as source and target.
    pub fn exits<'a>(&'a self, func: &'a Function, id: LoopId) -> impl Iterator<Item = (Block, Block)> + 'a {
        let edges = self.all[id].blocks.iter().flat_map(|&from| func[from].term.successors().map(move |to| (from, to)));
        edges.filter(move |&(_, to)| !self.contains(id, to))
    }
}

impl Index<LoopId> for Loops {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.all[id]
    }
}

impl Loop {
    /// In canonical form, the one block that enters the loop.
    pub fn preheader(&self, cfg: &Cfg) -> Block {
        cfg.predecessors(self.header)[0]
    }

    /// In canonical form, the one block that jumps back.
    pub fn latch(&self) -> Block {
        self.latches[0]
    }
}
