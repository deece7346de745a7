//! Puts encoded blocks in their final order, joins them with the shortest jumps and appends the constants.

use std::ops::Range;

use smallvec::SmallVec;

use super::machine::{Exit, Program};
use super::opcode::scalar::Cc;
use crate::Code;

const LOOP_ALIGNMENT: usize = 32;

/// The padding of each length that the processor manuals recommend.
const NOPS: [&[u8]; 9] = [
    &[],
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

/// The code of all blocks, without their jumps.
#[derive(Default)]
pub struct Bodies {
    pub bytes: Vec<u8>,
    /// Where each block's bytes end.
    pub ends: Vec<usize>,
    pub pool: Vec<u8>,
    /// In the order of the bytes.
    pub pool_uses: Vec<PoolUse>,
}

/// A displacement at `field`, in an instruction that ends at `end`, which must reach `offset` in the pool.
pub struct PoolUse {
    pub field: usize,
    pub end: usize,
    pub offset: usize,
}

impl Bodies {
    fn range(&self, block: usize) -> Range<usize> {
        block.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[block]
    }
}

struct Jump {
    condition: Option<Cc>,
    target: usize,
    is_long: bool,
}

impl Jump {
    fn size(&self) -> usize {
        if self.is_long { 5 + usize::from(self.condition.is_some()) } else { 2 }
    }

    fn write(&self, bytes: &mut Vec<u8>, target: usize) {
        let distance = (target as i32 - (bytes.len() + self.size()) as i32).to_le_bytes();
        match (self.condition, self.is_long) {
            (None, false) => bytes.push(0xeb),
            (None, true) => bytes.push(0xe9),
            (Some(cc), false) => bytes.push(0x70 + cc.0),
            (Some(cc), true) => bytes.extend([0x0f, 0x80 + cc.0]),
        }
        bytes.extend(&distance[..if self.is_long { 4 } else { 1 }]);
    }
}

struct Placed {
    block: usize,
    is_aligned: bool,
    jumps: SmallVec<[Jump; 2]>,
}

pub fn assemble(program: &Program, bodies: Bodies) -> Vec<u8> {
    let landing = landings(program, &bodies);
    let mut placed = place(program, &landing);
    let (starts, size) = relax(&mut placed, &bodies);

    let pool = (size + 1).next_multiple_of(Code::ALIGNMENT);
    let mut bytes = Vec::with_capacity(pool + bodies.pool.len());
    for Placed { block, jumps, .. } in &placed {
        while bytes.len() < starts[*block] {
            bytes.extend(NOPS[(starts[*block] - bytes.len()).min(8)]);
        }
        let range = bodies.range(*block);
        bytes.extend(&bodies.bytes[range.clone()]);
        let first = bodies.pool_uses.partition_point(|used| used.field < range.start);
        for used in bodies.pool_uses[first..].iter().take_while(|used| used.field < range.end) {
            let moved = |position| position - range.start + starts[*block];
            let distance = (pool + used.offset - moved(used.end)) as u32;
            bytes[moved(used.field)..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        jumps.iter().for_each(|jump| jump.write(&mut bytes, starts[jump.target]));
    }
    if !bodies.pool.is_empty() {
        // `int3` marks the end of the instructions.
        bytes.resize(pool, 0xcc);
        bytes.extend(&bodies.pool);
    }
    bytes
}

/// Where a jump to each block really goes, as blocks that only jump are left out.
fn landings(program: &Program, bodies: &Bodies) -> Vec<usize> {
    let mut landing: Vec<usize> = (0..program.blocks.len()).collect();
    let find = |landing: &[usize], mut block: usize| {
        while landing[block] != block {
            block = landing[block];
        }
        block
    };
    for (index, block) in program.blocks.iter().enumerate().skip(1).rev() {
        if let Exit::Jump(target, _) = block.exit
            && bodies.range(index).is_empty()
        {
            landing[index] = find(&landing, target);
        }
    }
    (0..landing.len()).map(|block| find(&landing, block)).collect()
}

fn place(program: &Program, landing: &[usize]) -> Vec<Placed> {
    let mut order: Vec<usize> = (0..landing.len()).filter(|&block| landing[block] == block).collect();
    order.sort_by_key(|&block| program.blocks[block].cold);
    let mut is_aligned = vec![false; landing.len()];
    for blocks in program.innermost_loops() {
        let before = |end| order.partition_point(|&block| !program.blocks[block].cold && block < end);
        let (start, end) = (before(blocks.start), before(blocks.end));
        if start < end {
            if gains_by_rotation(program, landing, &order[start..end], order.get(end)) {
                order[start..end].rotate_left(1);
            }
            is_aligned[order[start]] = true;
        }
    }
    let jump = |condition, target| Jump { condition, target, is_long: false };
    let placed = order.iter().enumerate().map(|(position, &block)| {
        let next = order.get(position + 1).copied();
        let (mut jumps, last): (SmallVec<_>, _) = match program.blocks[block].exit {
            Exit::Return(_) => (SmallVec::new(), None),
            Exit::Jump(target, _) => (SmallVec::new(), Some(landing[target])),
            Exit::Branch(cc, targets) => {
                let [taken, other] = targets.map(|target| landing[target]);
                let inverts = Some(taken) == next || (Some(other) != next && other < taken);
                let (cc, taken, other) = if inverts { (cc.inverse(), other, taken) } else { (cc, taken, other) };
                ([jump(Some(cc), taken)].into_iter().collect(), Some(other))
            }
        };
        jumps.extend(last.filter(|_| last != next).map(|target| jump(None, target)));
        Placed { block, is_aligned: is_aligned[block], jumps }
    });
    placed.collect()
}

/// Whether a loop tests at its top and jumps back at its bottom. With the header last, one branch does both.
fn gains_by_rotation(program: &Program, landing: &[usize], blocks: &[usize], after: Option<&usize>) -> bool {
    let (&[header, .., last], Some(after)) = (blocks, after) else { return false };
    matches!(program.blocks[last].exit, Exit::Jump(target, _) if landing[target] == header)
        && program.blocks[header].exit.targets().iter().any(|&target| landing[target] == *after)
}

/// Lengthens the jumps that do not reach. Gives the start of each block and the size of all.
fn relax(placed: &mut [Placed], bodies: &Bodies) -> (Vec<usize>, usize) {
    let mut starts = vec![0; bodies.ends.len()];
    loop {
        let mut size = 0usize;
        for Placed { block, is_aligned, jumps } in placed.iter() {
            starts[*block] = size.next_multiple_of(if *is_aligned { LOOP_ALIGNMENT } else { 1 });
            size = starts[*block] + bodies.range(*block).len() + jumps.iter().map(Jump::size).sum::<usize>();
        }
        let mut grew = false;
        for Placed { block, jumps, .. } in placed.iter_mut() {
            let mut end = starts[*block] + bodies.range(*block).len();
            for jump in jumps {
                end += jump.size();
                if !jump.is_long && i8::try_from(starts[jump.target] as i64 - end as i64).is_err() {
                    (jump.is_long, grew) = (true, true);
                }
            }
        }
        if !grew {
            return (starts, size);
        }
    }
}
