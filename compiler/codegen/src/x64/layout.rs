//! Orders blocks so that each loop is contiguous, which the register allocator relies on to find hot code.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use tandem_ir::{Block, Function};

pub struct Layout {
    /// The reachable blocks, each after its dominators.
    pub order: Vec<Block>,
    pub blocks: SecondaryMap<Block, Placement>,
}

#[derive(Clone, Copy, Default)]
pub struct Placement {
    /// The index in [`Layout::order`].
    pub position: u32,
    /// Equal for the blocks that have the same innermost loop.
    pub in_loop: u32,
    pub predecessors: u32,
    /// Marked cold, or only reached from cold blocks.
    pub cold: bool,
}

impl Layout {
    pub fn new(func: &Function) -> Self {
        let rpo = func.reverse_postorder();
        let mut number = SecondaryMap::<Block, usize>::new();
        rpo.iter().enumerate().for_each(|(index, &block)| number[block] = index);
        let mut predecessors = vec![SmallVec::<[usize; 2]>::new(); rpo.len()];
        for (index, &block) in rpo.iter().enumerate() {
            func[block].term.successors().for_each(|next| predecessors[number[next]].push(index));
        }
        let parents = enclosing_headers(&predecessors);

        let mut blocks = SecondaryMap::<Block, Placement>::new();
        let mut members = vec![Vec::new(); rpo.len()];
        for (index, &block) in rpo.iter().enumerate().skip(1) {
            members[parents[index]].push(index);
            let from = &predecessors[index];
            let is_header = from.iter().any(|&other| other >= index);
            blocks[block] = Placement {
                position: 0,
                in_loop: if is_header { index } else { parents[index] } as u32,
                predecessors: from.len() as u32,
                cold: func[block].cold || from.iter().all(|&other| other >= index || blocks[rpo[other]].cold),
            };
        }

        let mut order = Vec::with_capacity(rpo.len());
        let mut stack = vec![0];
        while let Some(index) = stack.pop() {
            blocks[rpo[index]].position = order.len() as u32;
            order.push(rpo[index]);
            stack.extend(members[index].iter().rev());
        }
        Self { order, blocks }
    }
}

/// For each block, numbered in reverse postorder, the header of the innermost loop around it that it does not head
/// itself. The entry stands for no loop.
fn enclosing_headers(predecessors: &[SmallVec<[usize; 2]>]) -> Vec<usize> {
    let mut parents = vec![0; predecessors.len()];
    // Leads to the header of the outermost loop found so far.
    let mut outer: Vec<usize> = (0..predecessors.len()).collect();
    // The blocks that jump into the middle of an irreducible loop.
    let mut side_entries = vec![Vec::new(); predecessors.len()];
    for header in (1..predecessors.len()).rev() {
        let mut work: Vec<usize> = predecessors[header].iter().copied().filter(|&from| from > header).collect();
        while let Some(mut block) = work.pop() {
            while outer[block] != block {
                outer[block] = outer[outer[block]];
                block = outer[block];
            }
            if block < header {
                side_entries[header].push(block);
            } else if block > header {
                (parents[block], outer[block]) = (header, header);
                work.extend(&predecessors[block]);
                work.append(&mut side_entries[block]);
            }
        }
    }
    parents
}
