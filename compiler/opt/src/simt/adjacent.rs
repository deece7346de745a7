//! Loads or stores of neighbouring fields, as a `float4` or a struct leaves them.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tandem_ir::{BinaryOp, Block, Builder, Cast, Function, Mem, Op, Rewrite, Type, Value};

use super::divergence::{Among, Divergence};
use super::levels::Levels;
use super::{Axes, Tile};
use crate::analysis::memory::{Objects, Place, places, split_offset};
use crate::facts::Facts;

/// Older runs stop growing, and so do those that have passed this many stores, which keeps long blocks linear.
const MAX_OPEN: usize = 24;

/// Accesses of one size at different offsets from one pointer, with nothing between them that could interfere.
pub struct Run {
    pub base: Value,
    pub bytes: i64,
    pub mem: Mem,
    pub is_store: bool,
    /// Offset and instruction, in program order.
    pub members: Vec<(i64, Value)>,
}

impl Run {
    pub fn start(&self) -> i64 {
        self.members.iter().map(|&(offset, _)| offset).min().unwrap_or(0)
    }

    pub fn span(&self) -> i64 {
        self.members.iter().map(|&(offset, _)| offset + self.bytes).max().unwrap_or(0) - self.start()
    }

    pub fn is_dense(&self) -> bool {
        self.span() == self.bytes * self.members.len() as i64
    }

    /// Where all of the run's accesses can be made: loads as early as the first, stores as late as the last.
    pub fn anchor(&self) -> Value {
        self.members[if self.is_store { self.members.len() - 1 } else { 0 }].1
    }
}

/// A run that may still grow.
struct Open {
    index: usize,
    /// How many of the block's stores came before it.
    stores_before: usize,
}

/// The runs of a block, each within one window of the size that `window` gives for its base and access size.
pub fn runs(
    func: &Function,
    facts: &Facts,
    objects: &Objects,
    block: Block,
    window: impl Fn(Value, i64) -> Option<i64>,
) -> Vec<Run> {
    let (mut runs, mut open, mut stores) = (Vec::<Run>::new(), Vec::<Open>::new(), Vec::new());
    let reaches = reaches(func, block);
    for &inst in &func[block].insts {
        let node = &func[inst];
        if !matches!(node.op, Op::Load(mem) | Op::Store(mem) if !mem.volatile) {
            open.retain(|_| node.op.is_pure());
            continue;
        }
        let place @ Place { mem, is_written: is_store, .. } = places(func, node)[0];
        let ((base, offset), bytes) = (split_offset(func, place.address), place.bytes.unwrap_or(1) as i64);
        let window = window(base, bytes).filter(|_| offset.unsigned_abs() < 1 << 40);
        // Windows are aligned, unless the accesses fill some exactly, as those of an unrolled loop do.
        let shares_window = |other: i64| {
            window.is_some_and(|size| {
                let reach = &reaches[&base];
                let start =
                    if reach.start.abs_diff(reach.end).is_multiple_of(size as u64) { reach.start % size } else { 0 };
                (offset - start).div_euclid(size) == other.saturating_sub(start).div_euclid(size)
            })
        };
        let touches = |&other: &Value| {
            // Only within one window is there no other lane's memory.
            let other = places(func, &func[other])[0];
            let (other_base, other_offset) = split_offset(func, other.address);
            let is_near = other_base == base && shares_window(other_offset);
            objects.may_overlap(func, facts, Place { bytes: place.bytes.filter(|_| is_near), ..place }, other)
        };
        // Stores wait for the last of their run, and loads are made with the first.
        open.retain(|open| match &runs[open.index] {
            run if run.is_store => !run.members.iter().any(|(_, member)| touches(member)),
            _ => stores.len() - open.stores_before <= MAX_OPEN,
        });
        if window.is_some() {
            let joins = |open: &&Open| {
                let run = &runs[open.index];
                let first = run.members[0].0;
                (run.base, run.bytes, run.mem, run.is_store) == (base, bytes, mem, is_store)
                    && shares_window(first)
                    && (offset - first) % bytes == 0
                    && run.members.iter().all(|&(taken, _)| taken != offset)
                    && (is_store || !stores[open.stores_before..].iter().any(touches))
            };
            match open.iter().find(joins) {
                Some(open) => runs[open.index].members.push((offset, inst)),
                None => {
                    open.drain(..usize::from(open.len() == MAX_OPEN));
                    open.push(Open { index: runs.len(), stores_before: stores.len() });
                    runs.push(Run { base, bytes, mem, is_store, members: vec![(offset, inst)] });
                }
            }
        }
        stores.extend(is_store.then_some(inst));
    }
    runs
}

/// The bytes that a block touches around each pointer.
fn reaches(func: &Function, block: Block) -> FxHashMap<Value, Range<i64>> {
    let mut reaches = FxHashMap::<_, Range<i64>>::default();
    for place in func[block].insts.iter().flat_map(|&inst| places(func, &func[inst])) {
        let (base, start) = split_offset(func, place.address);
        let end = start.saturating_add_unsigned(place.bytes.unwrap_or(1));
        let reach = reaches.entry(base).or_insert(start..end);
        *reach = reach.start.min(start)..reach.end.max(end);
    }
    reaches
}

/// Makes one access of the narrow fields that fill a 16- or 32-bit word, so that the word is one lane.
pub fn merge_narrow_accesses(func: &mut Function, facts: &Facts, levels: &Levels, axes: Axes) {
    let (blocks, objects) = (levels.cfg.order.iter().copied(), Objects::new(func, &levels.cfg));
    let mut runs: Vec<_> =
        blocks.flat_map(|block| runs(func, facts, &objects, block, |_, bytes| (bytes < 4).then_some(4))).collect();
    runs.retain(|run| run.members.len() > 1 && run.is_dense() && run.span() != 3);
    if runs.is_empty() {
        return;
    }
    // Fields that the next lane reads too are contiguous as they are.
    let divergence = Divergence::new(func, levels, Among::Tile(Tile { lanes: 16, rows: 1 }, axes));
    runs.retain(|run| {
        divergence.shape(run.base).form.stride().is_none_or(|stride| stride.abs() == run.span() || stride.abs() > 16)
    });
    let members =
        runs.iter().enumerate().flat_map(|(index, run)| run.members.iter().map(move |&(at, inst)| (inst, (index, at))));
    let members: FxHashMap<_, _> = members.collect();
    let mut words = vec![None; runs.len()];
    func.rewrite(|b, inst, node| {
        let Some(&(index, offset)) = members.get(&inst) else { return Rewrite::Keep };
        let (run, word) = (&runs[index], &mut words[index]);
        let (ty, shift) = (Type::int(run.span() as u16 * 8), (offset - run.start()) as u64 * 8);
        let address = |b: &mut Builder| b.ptr_offset(b.func.resolve(run.base), run.start());
        if !run.is_store {
            let word = *word.get_or_insert_with(|| {
                let address = address(b);
                b.load(run.mem, ty, address)
            });
            let field = b.binary_const(BinaryOp::LShr, word, shift);
            return Rewrite::With(b.cast(Cast::Trunc, node.ty, field));
        }
        let field = b.cast(Cast::ZExt, ty, node.args[1]);
        let field = b.binary_const(BinaryOp::Shl, field, shift);
        let so_far = *word.insert(word.map_or(field, |word| b.binary(BinaryOp::Or, word, field)));
        if inst == run.anchor() {
            let address = address(b);
            b.store(run.mem, address, so_far);
        }
        Rewrite::Remove
    });
}
