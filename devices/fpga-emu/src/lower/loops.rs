//! The loops of a function, also those that `goto` enters at several blocks.
//!
//! The optimizer's forest has only natural loops. Here every cycle counts, as any could keep other kernels from running.

use rustc_hash::FxHashSet;
use tandem_ir::{Block, Builder, Cfg, Edge, Function, Node, Value};

pub struct Loop {
    pub header: Block,
    /// The blocks that jump back.
    pub latches: Vec<Block>,
    pub blocks: FxHashSet<Block>,
}

/// Outer loops come before the loops inside them.
pub fn find(cfg: &Cfg) -> Vec<Loop> {
    let at = |&header: &Block| {
        let not_before = |block: &&Block| cfg.rank(**block) >= cfg.rank(header);
        let mut latches: Vec<_> = cfg.predecessors(header).iter().filter(not_before).copied().collect();
        latches.dedup();
        let (mut blocks, mut unvisited) = (FxHashSet::from_iter([header]), latches.clone());
        while let Some(block) = unvisited.pop() {
            if blocks.insert(block) {
                unvisited.extend(cfg.predecessors(block).iter().filter(not_before));
            }
        }
        (!latches.is_empty()).then_some(Loop { header, latches, blocks })
    };
    cfg.order.iter().filter_map(at).collect()
}

impl Loop {
    pub fn instructions(&self, func: &Function) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|&block| func[block].insts.iter().copied())
    }

    pub fn has(&self, func: &Function, test: impl Fn(&Node) -> bool) -> bool {
        self.instructions(func).any(|inst| test(&func[inst]))
    }

    pub fn is_endless(&self, func: &Function) -> bool {
        self.blocks.iter().all(|&block| func[block].term.successors().all(|next| self.blocks.contains(&next)))
    }

    /// Sends all back edges through one new block, and gives a builder there with the edge that must end it.
    pub fn funnel<'f>(&self, func: &'f mut Function) -> (Builder<'f>, Edge) {
        let latch = func.add_block();
        let params: Vec<_> =
            func[self.header].params.clone().into_iter().map(|param| func.add_param(latch, func.ty(param))).collect();
        for &block in &self.latches {
            for edge in func[block].term.edges_mut().iter_mut().filter(|edge| edge.to == self.header) {
                edge.to = latch;
            }
        }
        (Builder::new(func, latch), Edge::new(self.header, &params))
    }
}
