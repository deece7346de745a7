//! Unrolls the loops in which each work-item walks a row of its own, so that it can fetch several elements at once.

use tandem_ir::{Block, Function, Op, Value};

use super::bundles::PIECE_BYTES;
use super::divergence::{Among, Divergence};
use super::levels::Levels;
use super::{Axes, Tile};
use crate::analysis::linear::Sum;
use crate::analysis::memory::places;
use crate::analysis::size;
use crate::facts::Facts;
use crate::pipeline::polish;
use crate::scalar::unroll_partly::CountedLoop;

const MAX_UNROLLED_SIZE: usize = 600;

/// Gives the function as it was, if it changed.
pub fn unroll(func: &mut Function, facts: &Facts, levels: &mut Levels, axes: Axes) -> Option<Function> {
    let counted = levels.loops.all.iter().filter_map(|(id, body)| Some((id, CountedLoop::new(func, body)?)));
    let mut divergence = None;
    let mut chosen = Vec::new();
    for (id, counted) in counted {
        for (address, bytes) in walks(func, counted.block, &counted) {
            let divergence = divergence
                .get_or_insert_with(|| Divergence::new(func, levels, Among::Tile(Tile { lanes: 16, rows: 1 }, axes)));
            let factor = (PIECE_BYTES / bytes).max(4) as u16;
            if divergence.shape(address).form.stride().is_none_or(|stride| stride.unsigned_abs() >= PIECE_BYTES as u64)
                && !divergence.parts_at(levels.of_loop(id))
                && usize::from(factor) * size(func, &[counted.block]) <= MAX_UNROLLED_SIZE
            {
                chosen.push((counted, factor));
                break;
            }
        }
    }
    let rolled = (!chosen.is_empty()).then(|| func.clone())?;
    for (counted, factor) in chosen {
        counted.unroll(func, &levels.cfg, factor);
        func[counted.block].cold = true;
    }
    polish(func, facts, true);
    *levels = Levels::closing_loops(func);
    Some(rolled)
}

/// The addresses that move by their own size with each pass, and that size; the smallest first.
fn walks(func: &Function, block: Block, counted: &CountedLoop) -> Vec<(Value, i64)> {
    let accesses = func[block].insts.iter().filter(|&&inst| matches!(func[inst].op, Op::Load(_) | Op::Store(_)));
    let mut walks: Vec<_> = (accesses.flat_map(|&inst| places(func, &func[inst])))
        .filter_map(|place| {
            let (_, outer) = Sum::of_address(func, place.address);
            let mut sum = Sum::new(32);
            outer.terms.iter().for_each(|&term| sum.add(func, term));
            let advance = sum
                .terms
                .iter()
                .find(|term| term.value == counted.counter)?
                .factor
                .checked_mul(counted.step)?
                .checked_abs()?;
            (place.bytes == Some(advance as u64) && !place.mem.volatile).then_some((place.address, advance))
        })
        .collect();
    walks.sort_by_key(|&(_, bytes)| bytes);
    walks
}
