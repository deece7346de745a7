//! Turns one work-item's code into that of a tile.
//!
//! - [`values`]: each value is held as its shape allows: once, as the first of evenly spaced lanes, or as a vector.
//! - [`control`]: while all lanes agree, branches stay branches and nothing is masked. Where they part, the blocks up
//!   to their join run one after another, each under its mask.
//! - [`memory`]: accesses become plain vector accesses wherever strides allow.
//! - [`records`]: accesses to neighbouring fields are made together, and shuffled.
//! - [`lookups`]: loads from small tables become shuffles.
//! - [`sub_groups`]: a sub-group's exchanges stay within a row.
//! - [`serial`]: what has no vector form runs lane by lane.
//!
//! A block may be emitted several times, so results go into variables, which are resolved afterwards.
//! Afterwards an id query means the id of the tile's first work-item.

mod control;
mod guards;
mod lookups;
mod memory;
mod records;
mod serial;
mod sub_groups;
mod values;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Block, Builder, Function, Node, Op, Query, Type, Value, Var};

use super::bundles::Bundles;
use super::divergence::{Divergence, Form, has_vector_form};
use super::levels::Levels;
use super::tables::Tables;
use super::{Axes, Tile, VectorUnit};
use crate::analysis::memory::{Object, Objects};
use crate::analysis::{size, use_counts};
use crate::edit::sibling;
use crate::facts::Facts;

/// Emits `source` for a tile, and leaves the builder where all its work-items are done.
/// The source is reducible, its loops are closed, and its slots are also those of the builder's function.
pub fn vectorize(
    b: &mut Builder,
    source: &Function,
    args: &[Value],
    facts: &Facts,
    levels: &Levels,
    divergence: &Divergence,
    (unit, tile, axes): (VectorUnit, Tile, Axes),
) {
    let (end, objects) = (b.func.add_block(), Objects::new(source, &levels.cfg));
    let mut vectorizer = Vectorizer {
        b: Builder::new(b.func, b.block),
        bundles: &Bundles::new(source, facts, &objects, &levels.cfg, divergence),
        tables: Tables::new(source, facts, divergence, unit),
        read: objects.read_by(source),
        uses: use_counts(source),
        objects,
        copies_left: 3 * size(source, &levels.cfg.order) + 200,
        vars: FxHashMap::default(),
        latest: FxHashMap::default(),
        masks: FxHashMap::default(),
        scratch: Vec::new(),
        source,
        facts,
        levels,
        divergence,
        tile,
        axes,
    };
    source.params().iter().zip(args).for_each(|(&param, &arg)| vectorizer.define(param, 0, Part::First, arg));
    vectorizer.follow(Function::ENTRY, &Mask::Full, None, end);
    b.block = end;
}

/// The lanes that are on. Code runs under a mask only if some lane, in some row, is.
#[derive(Clone)]
enum Mask {
    Full,
    Rows(SmallVec<[Value; 4]>),
}

/// The ways in which a value is held.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    /// The first lane of a linear or likely form.
    First,
    /// Whether a likely form holds.
    Guard,
    Vector,
}

struct Vectorizer<'a> {
    b: Builder<'a>,
    source: &'a Function,
    facts: &'a Facts<'a>,
    levels: &'a Levels,
    divergence: &'a Divergence,
    objects: Objects,
    tile: Tile,
    axes: Axes,
    vars: FxHashMap<(Value, u16, Part), Var>,
    /// What is known to be in a variable, or to be derived from some, for the rest of a block.
    latest: FxHashMap<(Value, u16, Part), (Block, Value)>,
    /// The lanes that wait to enter a block, by row.
    masks: FxHashMap<(Block, u16), Var>,
    bundles: &'a Bundles,
    tables: Tables,
    /// The objects that the source reads.
    read: FxHashSet<Object>,
    uses: SecondaryMap<Value, u32>,
    /// Slots through which lanes are reached one by one.
    scratch: Vec<Value>,
    /// How many instructions may still be emitted a second time.
    copies_left: usize,
}

impl Vectorizer<'_> {
    fn instructions(&mut self, block: Block, mask: &Mask) {
        for &inst in &self.source[block].insts {
            let node = &self.source[inst];
            if self.bundles.of(inst).is_some_and(|bundle| bundle.run.anchor() != inst) {
                continue;
            }
            self.b.pos = node.pos;
            for row in self.rows_of(inst) {
                if has_vector_form(node.op) {
                    self.pure(inst, node, row);
                    continue;
                }
                let lanes = self.lanes_on(mask, inst, row);
                match lanes {
                    // Another row's lanes say nothing about the addresses that this one would use.
                    Some(lanes) if self.divergence.shape(inst).per_row => {
                        match self.bundles.of(inst) {
                            Some(bundle) => bundle.run.members.iter().for_each(|&(_, member)| self.forget(member, row)),
                            None => self.forget(inst, row),
                        }
                        self.if_any(lanes, |this| this.effect(inst, node, row, Some(lanes)));
                    }
                    _ => self.effect(inst, node, row, lanes),
                }
            }
        }
    }

    fn if_any(&mut self, lanes: Value, body: impl FnOnce(&mut Self)) {
        let any = self.b.push(Op::Any, Type::BOOL, &[lanes]);
        self.when(any, body);
    }

    fn when(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let (inside, after) = (sibling(&mut self.b), sibling(&mut self.b));
        self.b.branch(condition, inside, after);
        self.b.block = inside;
        body(self);
        self.b.jump(after, &[]);
        self.b.block = after;
    }

    /// Emits `body` for the case that a guard holds, as it usually does, and out of line for the case that it fails.
    fn either_way(&mut self, guard: Option<Value>, body: impl Fn(&mut Self, bool)) {
        let Some(guard) = guard else { return body(self, true) };
        let [usual, rare, after] = [(); 3].map(|()| sibling(&mut self.b));
        self.b.func[rare].cold = true;
        self.b.branch(guard, usual, rare);
        for block in [usual, rare] {
            self.b.block = block;
            body(self, block == usual);
            self.b.jump(after, &[]);
        }
        self.b.block = after;
    }

    /// The mask for one row of an instruction. One that all rows share runs for the lanes of any.
    fn lanes_on(&mut self, mask: &Mask, inst: Value, row: u16) -> Option<Value> {
        match mask {
            Mask::Full => None,
            Mask::Rows(rows) if self.divergence.shape(inst).per_row => Some(rows[usize::from(row)]),
            Mask::Rows(rows) => Some(self.union(rows)),
        }
    }

    fn union(&mut self, rows: &[Value]) -> Value {
        rows[1..].iter().fold(rows[0], |union, &row| self.b.binary(BinaryOp::Or, union, row))
    }

    fn pure(&mut self, inst: Value, node: &Node, row: u16) {
        match self.form(inst) {
            Form::Varying | Form::Unseen => {
                let vector = self.widen(node, row);
                self.define(inst, row, Part::Vector, vector);
            }
            Form::Linear(_) => {
                let first = self.on_first_lane(node, row);
                let first = match node.op {
                    Op::Query(Query::Lane, _) => {
                        self.b.binary_const(BinaryOp::Add, first, (row * self.tile.lanes).into())
                    }
                    Op::Query(Query::GlobalId | Query::LocalId, dimension) if dimension == self.axes[1] => {
                        self.b.binary_const(BinaryOp::Add, first, row.into())
                    }
                    _ => first,
                };
                self.define(inst, row, Part::First, first);
            }
            Form::Likely(_) => self.speculate(inst, node, row),
        }
    }

    fn effect(&mut self, inst: Value, node: &Node, row: u16, lanes: Option<Value>) {
        match node.op {
            Op::SubGroup(op) => self.in_sub_group(op, inst, row, lanes),
            _ if self.form(inst) == Form::UNIFORM => {
                let result = self.on_first_lane(node, row);
                self.define(inst, row, Part::First, result);
            }
            _ if let Some(bundle) = self.bundles.of(inst) => self.bundle(bundle, row, lanes),
            Op::Load(_) | Op::Store(_) => self.access(inst, node, row, lanes),
            _ => self.lane_by_lane(inst, node, row, lanes),
        }
    }
}
