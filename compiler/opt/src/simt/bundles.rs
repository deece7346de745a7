//! Which accesses of vector code are made together.

use cranelift_entity::SecondaryMap;
use tandem_ir::{Cfg, Function, Value};

use super::adjacent::{Run, runs};
use super::divergence::Divergence;
use crate::analysis::memory::Objects;
use crate::facts::Facts;

/// The most fields in a record that is loaded whole and shuffled.
const MAX_FIELDS: i64 = 16;

/// The most that one lane moves at once where its record lies apart from the others'.
pub const PIECE_BYTES: i64 = 16;

pub struct Bundle {
    pub run: Run,
    /// The size of a record in fields, if the lanes' records follow one another.
    pub fields: Option<i64>,
}

pub struct Bundles {
    all: Vec<Bundle>,
    numbers: SecondaryMap<Value, Option<usize>>,
}

impl Bundles {
    pub fn new(func: &Function, facts: &Facts, objects: &Objects, cfg: &Cfg, divergence: &Divergence) -> Self {
        let stride = |base: Value| divergence.shape(base).form.stride();
        let fields = |base: Value, bytes: i64| {
            stride(base)
                .filter(|stride| stride % bytes == 0)
                .map(|stride| stride / bytes)
                .filter(|n| (2..=MAX_FIELDS).contains(n))
        };
        let window = |base: Value, bytes: i64| match fields(base, bytes) {
            Some(fields) => Some(fields * bytes),
            None => {
                stride(base).is_none_or(|stride| stride.unsigned_abs() >= PIECE_BYTES as u64).then_some(PIECE_BYTES)
            }
        };
        let mut bundles = Self { all: Vec::new(), numbers: SecondaryMap::new() };
        for run in cfg.order.iter().flat_map(|&block| runs(func, facts, objects, block, window)) {
            let (used, per_row) = (run.members.len() as i64, |inst: Value| divergence.shape(inst).per_row);
            let fields =
                fields(run.base, run.bytes).filter(|&fields| fields <= used * if run.is_store { 1 } else { 4 });
            let is_alike =
                |&(_, inst): &(i64, Value)| per_row(inst) == per_row(run.anchor()) && !func.ty(inst).is_bool();
            if (used > 1 || fields.is_some()) && run.members.iter().all(is_alike) {
                run.members.iter().for_each(|&(_, inst)| bundles.numbers[inst] = Some(bundles.all.len()));
                bundles.all.push(Bundle { run, fields });
            }
        }
        bundles
    }

    pub fn of(&self, inst: Value) -> Option<&Bundle> {
        self.numbers[inst].map(|number| &self.all[number])
    }
}
