//! Questions about a function. Nothing here changes one.

pub mod linear;
pub mod loops;
pub mod memory;
pub mod range;
pub mod trips;

use cranelift_entity::SecondaryMap;
use tandem_ir::{Block, Cfg, Function, Op, Value};

/// The block that defines each value. Floating values count as defined in the entry block.
pub fn homes(func: &Function, cfg: &Cfg) -> SecondaryMap<Value, Block> {
    let mut homes = SecondaryMap::with_default(Function::ENTRY);
    homes.resize(func.values.len());
    for &block in &cfg.order {
        func[block].params.iter().chain(&func[block].insts).for_each(|&value| homes[value] = block);
    }
    homes
}

/// Every value that a block uses, once per use.
pub fn uses(func: &Function, block: Block) -> impl Iterator<Item = Value> {
    func[block].insts.iter().flat_map(|&inst| func[inst].args.iter().copied()).chain(func[block].term.uses())
}

pub fn use_counts(func: &Function) -> SecondaryMap<Value, u32> {
    let mut counts = SecondaryMap::with_capacity(func.values.len());
    func.reverse_postorder().into_iter().flat_map(|block| uses(func, block)).for_each(|value| counts[value] += 1);
    counts
}

/// The values that flow into parameter `index` of `block`, one per edge.
pub fn incoming<'f>(func: &'f Function, cfg: &'f Cfg, block: Block, index: usize) -> impl Iterator<Item = Value> + 'f {
    let edges = cfg.predecessors(block).iter().flat_map(|&from| func[from].term.edges());
    edges.filter(move |edge| edge.to == block).map(move |edge| edge.args[index])
}

/// The arguments on the first edge from one block to another.
pub fn edge_args(func: &Function, from: Block, to: Block) -> &[Value] {
    &func[from].term.edges().iter().find(|edge| edge.to == to).expect("the blocks are joined").args
}

pub fn size(func: &Function, blocks: &[Block]) -> usize {
    blocks.iter().map(|&block| func[block].insts.len() + 1).sum()
}

pub fn contains_op(func: &Function, blocks: &[Block], wanted: impl Fn(Op) -> bool) -> bool {
    blocks.iter().flat_map(|&block| &func[block].insts).any(|&inst| wanted(func[inst].op))
}
