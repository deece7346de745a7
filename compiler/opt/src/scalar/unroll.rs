//! Unrolls loops whose trip count is constant, which turns array indices into constants and arrays into registers.

use tandem_ir::{Block, Cfg, Function, Op, Terminator, Unroll};

use crate::analysis::loops::Loop;
use crate::analysis::memory::{Object, Objects, places, split_offset};
use crate::analysis::trips::trip_count;
use crate::analysis::{contains_op, size};
use crate::edit::canonical::{canonicalize_loops, close_loops};
use crate::edit::copy::Copier;
use crate::edit::redirect;

/// The largest size of an unrolled loop: any loop; one that indexes a small private array or a channel array;
/// one that the source asks to unroll.
const PLAIN_BUDGET: usize = 400;
const INDEXING_BUDGET: usize = 4_000;
const REQUESTED_BUDGET: usize = 8_000;

/// Arrays above this gain little from registers.
const MAX_ARRAY_BYTES: u64 = 512;

/// Past this size a function gets no more copies.
const MAX_FUNCTION_SIZE: usize = 150_000;

/// Unrolls the deepest loops that qualify, and returns whether there were any.
pub fn unroll_loops(func: &mut Function) -> bool {
    let (cfg, loops) = canonicalize_loops(func);
    if loops.all.is_empty() {
        return false;
    }
    let objects = Objects::new(func, &cfg);
    let mut total = size(func, &cfg.order);
    let mut chosen = Vec::new();
    for (id, body) in loops.all.iter() {
        let size = size(func, &body.blocks);
        let budget = budget(func, &cfg, &objects, body).min(MAX_FUNCTION_SIZE.saturating_sub(total));
        if !chosen.iter().any(|&(inner, _)| loops.contains(id, loops[inner].header))
            && let Some(trips) = trip_count(func, &cfg, body, (budget / size).max(1) as u64)
        {
            total += size * trips as usize;
            chosen.push((id, trips));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    // This adds only parameters, so the loops keep their numbers.
    let (_, loops) = close_loops(func);
    chosen.into_iter().for_each(|(id, trips)| unroll(func, &loops[id], trips));
    true
}

fn budget(func: &Function, cfg: &Cfg, objects: &Objects, body: &Loop) -> usize {
    let indexes = body.blocks.iter().flat_map(|&block| &func[block].insts).any(|&inst| match func[inst].op {
        Op::Channel(_) => func.as_const(func[inst].args[0]).is_none(),
        _ => places(func, &func[inst]).iter().any(|place| {
            let has_index = !func[split_offset(func, place.address).0].op.is_floating();
            has_index && matches!(objects.of(func, place.address), Object::Slot(slot) if func.slots[slot].size <= MAX_ARRAY_BYTES)
        }),
    });
    match func[body.header].loop_hints.as_ref().map_or(Unroll::Auto, |hints| hints.unroll) {
        Unroll::By(1) => 0,
        // Each copy of a barrier would cost a loop over the work-items.
        _ if contains_op(func, &body.blocks, |op| op == Op::Barrier) => 0,
        Unroll::Full => REQUESTED_BUDGET,
        Unroll::By(factor) if trip_count(func, cfg, body, factor.into()).is_some() => REQUESTED_BUDGET,
        _ if indexes => INDEXING_BUDGET,
        _ if body.is_innermost => PLAIN_BUDGET,
        _ => 0,
    }
}

/// The loop is closed, so only its exit edges carry values out.
pub fn unroll(func: &mut Function, body: &Loop, trips: u64) {
    func[body.header].loop_hints = None;
    let mut passes: Vec<(Block, Block)> = vec![(body.header, body.latch())];
    for _ in 1..trips {
        let mut copier = Copier::default();
        copier.copy(func, None, &body.blocks);
        passes.push((copier.blocks[&body.header], copier.blocks[&body.latch()]));
    }
    for (index, &(header, latch)) in passes.iter().enumerate() {
        let next = passes.get(index + 1);
        let edge = func[latch].term.edges().iter().find(|edge| (edge.to == header) == next.is_some());
        func[latch].term = Terminator::Jump(edge.expect("the latch both repeats and exits").clone());
        if let Some(&(next_header, _)) = next {
            redirect(func, latch, header, next_header);
        }
    }
}
