//! The control-flow graph and its dominator tree.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{Block, Function};

const UNREACHABLE: u32 = u32::MAX;

/// A snapshot of a function's reachable blocks. Changing an edge outdates it.
pub struct Cfg {
    /// In reverse postorder.
    pub order: Vec<Block>,
    rank: SecondaryMap<Block, u32>,
    predecessors: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    parent: SecondaryMap<Block, Option<Block>>,
    children: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    /// The range of preorder numbers in each block's subtree.
    subtree: SecondaryMap<Block, (u32, u32)>,
}

impl Cfg {
    pub fn new(func: &Function) -> Self {
        let mut cfg = Self {
            order: func.reverse_postorder(),
            rank: SecondaryMap::with_default(UNREACHABLE),
            predecessors: SecondaryMap::new(),
            parent: SecondaryMap::new(),
            children: SecondaryMap::new(),
            subtree: SecondaryMap::new(),
        };
        for (rank, &block) in cfg.order.iter().enumerate() {
            cfg.rank[block] = rank as u32;
            for next in func[block].term.successors() {
                cfg.predecessors[next].push(block);
            }
        }
        cfg.find_dominators();
        cfg.number_tree();
        cfg
    }

    /// Cooper, Harvey and Kennedy's iteration.
    fn find_dominators(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                let known = self.predecessors[block].iter().copied();
                let known = known.filter(|&from| from == Function::ENTRY || self.parent[from].is_some());
                let parent = known.reduce(|a, b| self.common_dominator(a, b));
                changed |= std::mem::replace(&mut self.parent[block], parent) != parent;
            }
        }
    }

    fn number_tree(&mut self) {
        let mut size = SecondaryMap::<Block, u32>::with_default(1);
        for &block in self.order.iter().rev() {
            if let Some(parent) = self.parent[block] {
                size[parent] += size[block];
            }
        }
        self.subtree[Function::ENTRY] = (0, 1);
        for &block in &self.order[1..] {
            let parent = self.parent[block].expect("only the entry has no dominator");
            let start = self.subtree[parent].1;
            self.subtree[parent].1 += size[block];
            self.subtree[block] = (start, start + 1);
            self.children[parent].push(block);
        }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank[block] != UNREACHABLE
    }

    /// The block's index in [`Self::order`].
    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block]
    }

    /// One entry per edge, in reverse postorder.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block]
    }

    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        self.parent[block]
    }

    /// The blocks that this one dominates immediately, in reverse postorder.
    pub fn children(&self, block: Block) -> &[Block] {
        &self.children[block]
    }

    /// A block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (start, end) = self.subtree[above];
        (start..end).contains(&self.subtree[below].0)
    }

    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.rank[a] > self.rank[b] { &mut a } else { &mut b };
            *later = self.parent[*later].expect("the entry has the lowest rank");
        }
        a
    }

    /// The blocks in an order that visits each subtree of the dominator tree in one run.
    pub fn dominator_order(&self) -> Vec<Block> {
        let mut order = self.order.clone();
        for &block in &self.order {
            order[self.subtree[block].0 as usize] = block;
        }
        order
    }

    /// Whether every cycle is entered through one block.
    pub fn is_reducible(&self) -> bool {
        self.order.iter().all(|&block| {
            self.predecessors(block)
                .iter()
                .all(|&from| self.rank[from] < self.rank[block] || self.dominates(block, from))
        })
    }
}
