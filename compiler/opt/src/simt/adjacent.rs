//! Loads or stores of neighbouring fields, as a `float4` or a struct leaves them.

use rustc_hash::FxHashMap;
use tandem_ir::{BinaryOp, Block, Builder, Cast, Function, Mem, Op, Rewrite, Type, Value};

use super::divergence::{Among, Divergence};
use super::levels::Levels;
use super::{Axes, Tile};
use crate::analysis::memory::split_offset;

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

/// The runs of a block, each within one aligned window of the size that `window` gives for its base and access size.
pub fn runs(func: &Function, block: Block, window: impl Fn(Value, i64) -> Option<i64>) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    let mut first_open = 0;
    for &inst in &func[block].insts {
        let node = &func[inst];
        let (mem, ty, is_store) = match node.op {
            Op::Load(mem) if !mem.volatile => (mem, node.ty, false),
            Op::Store(mem) if !mem.volatile => (mem, func.ty(node.args[1]), true),
            op => {
                first_open = if op.is_pure() { first_open } else { runs.len() };
                continue;
            }
        };
        let ((base, offset), bytes) = (split_offset(func, node.args[0]), i64::from(ty.bytes()));
        let window = window(base, bytes).filter(|_| offset.unsigned_abs() < 1 << 40);
        let joins = |run: &Run| {
            let first = run.members[0].0;
            (run.base, run.bytes, run.mem, run.is_store) == (base, bytes, mem, is_store)
                && window.is_some_and(|window| first.div_euclid(window) == offset.div_euclid(window))
                && (offset - first) % bytes == 0
                && run.members.iter().all(|&(taken, _)| taken != offset)
        };
        let recent = first_open.max(runs.len().saturating_sub(16));
        if let Some(run) = runs[recent..].iter_mut().find(|run| joins(run)) {
            run.members.push((offset, inst));
            continue;
        }
        if is_store || runs.last().is_some_and(|run| run.is_store) {
            first_open = runs.len();
        }
        runs.extend(window.map(|_| Run { base, bytes, mem, is_store, members: vec![(offset, inst)] }));
    }
    runs
}

/// Makes one access of the narrow fields that fill a 16- or 32-bit word, so that the word is one lane.
pub fn merge_narrow_accesses(func: &mut Function, levels: &Levels, axes: Axes) {
    let blocks = levels.cfg.order.iter().copied();
    let mut runs: Vec<_> = blocks.flat_map(|block| runs(func, block, |_, bytes| (bytes < 4).then_some(4))).collect();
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
