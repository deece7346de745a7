//! How each value differs between neighbouring work-items, and where their paths part.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{BinaryOp, Block, Cast, Cfg, Flags, Function, Node, Op, Query, SubGroupOp, Terminator, Value};

use super::levels::{Levels, Place};
use super::{Axes, Tile};
use crate::analysis::incoming;
use crate::analysis::loops::LoopId;

/// Larger strides could carry the lanes of one vector around their type.
const MAX_STRIDE: i64 = 1 << 20;

/// A value across the lanes of one row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Unseen,
    /// Each lane exceeds the one before by this much, modulo the type's width.
    Linear(i64),
    /// Linear in most vectors, which a scalar test can tell. Only parts of addresses are given this form.
    Likely(i64),
    Varying,
}

impl Form {
    pub const UNIFORM: Self = Self::Linear(0);

    pub fn stride(self) -> Option<i64> {
        match self {
            Self::Linear(stride) | Self::Likely(stride) => Some(stride),
            Self::Unseen | Self::Varying => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub form: Form,
    pub per_row: bool,
}

impl Shape {
    pub const UNIFORM: Self = Self { form: Form::UNIFORM, per_row: false };
}

/// Which work-items are compared.
#[derive(Clone, Copy)]
pub enum Among {
    Group,
    Tile(Tile, Axes),
}

pub struct Divergence {
    shapes: SecondaryMap<Value, Shape>,
    /// The branches at which work-items may part, and the loops that they may leave at different times.
    partings: FxHashSet<Place>,
}

impl Divergence {
    pub fn new(func: &Function, levels: &Levels, among: Among) -> Self {
        let known = Self { shapes: SecondaryMap::with_capacity(func.values.len()), partings: FxHashSet::default() };
        let mut solver =
            Solver { func, levels, among, known, in_addresses: parts_of_addresses(func, &levels.cfg), changed: true };
        func.params().iter().for_each(|&param| solver.raise(param, Shape::UNIFORM));
        for (value, _) in func.values.iter().filter(|(_, node)| node.op.is_floating()) {
            solver.raise(value, Shape::UNIFORM);
        }
        while std::mem::take(&mut solver.changed) {
            levels.cfg.order.iter().for_each(|&block| solver.visit(block));
        }
        solver.known
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.shapes[value]
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.shapes[value] == Shape::UNIFORM
    }

    /// The operand of an instruction that differs between lanes, if just one does.
    pub fn only_moving(&self, func: &Function, inst: Value) -> Option<Value> {
        let mut moving = func[inst].args.iter().copied().filter(|&arg| self.shapes[arg].form != Form::UNIFORM);
        moving.next().filter(|_| moving.next().is_none())
    }

    pub fn parts_at(&self, place: Place) -> bool {
        self.partings.contains(&place)
    }

    pub fn partings(&self) -> impl Iterator<Item = Place> {
        self.partings.iter().copied()
    }
}

/// Whether an operation is pure, and does on vectors what it does on each lane.
pub fn has_vector_form(op: Op) -> bool {
    op.is_pure() && !matches!(op, Op::Host { .. } | Op::IsSpace(_))
}

fn parts_of_addresses(func: &Function, cfg: &Cfg) -> SecondaryMap<Value, bool> {
    let (mut parts, mut params) = (SecondaryMap::<Value, bool>::new(), FxHashMap::default());
    let mut pending = Vec::new();
    for &block in &cfg.order {
        params.extend(func[block].params.iter().enumerate().map(|(index, &param)| (param, (block, index))));
        let nodes = func[block].insts.iter().map(|&inst| &func[inst]);
        pending.extend(nodes.filter(|node| matches!(node.op, Op::Load(_) | Op::Store(_))).map(|node| node.args[0]));
    }
    while let Some(value) = pending.pop() {
        match func[value].op {
            _ if std::mem::replace(&mut parts[value], true) => {}
            Op::Param => {
                pending.extend(params.get(&value).into_iter().flat_map(|&(to, at)| incoming(func, cfg, to, at)))
            }
            op if op.is_pure() => pending.extend(&func[value].args),
            _ => {}
        }
    }
    parts
}

struct Solver<'a> {
    func: &'a Function,
    levels: &'a Levels,
    among: Among,
    known: Divergence,
    in_addresses: SecondaryMap<Value, bool>,
    /// Whether something changed that an earlier block may depend on.
    changed: bool,
}

impl Solver<'_> {
    fn varying(&self) -> Shape {
        Shape { form: Form::Varying, per_row: matches!(self.among, Among::Tile(tile, _) if tile.rows > 1) }
    }

    /// Lets a shape flow into a parameter.
    fn raise(&mut self, param: Value, incoming: Shape) {
        let old = self.known.shapes[param];
        let form = match (old.form, incoming.form) {
            (Form::Unseen, form) | (form, Form::Unseen) => form,
            (a, b) if a == b => a,
            (a, b) => a.stride().filter(|_| a.stride() == b.stride()).map_or(Form::Varying, Form::Likely),
        };
        let form = if matches!(form, Form::Likely(_)) && !self.in_addresses[param] { Form::Varying } else { form };
        self.known.shapes[param] = Shape { form, per_row: old.per_row || incoming.per_row };
        self.changed |= old.form != Form::Unseen && old != self.known.shapes[param];
    }

    fn visit(&mut self, block: Block) {
        for &inst in &self.func[block].insts {
            self.known.shapes[inst] = self.shape_of(inst);
        }
        let term = &self.func[block].term;
        for edge in term.edges() {
            for (&param, &arg) in self.func[edge.to].params.iter().zip(&edge.args) {
                self.raise(param, self.known.shapes[arg]);
            }
        }
        if matches!(term, Terminator::Branch(condition, _) if !self.known.is_uniform(*condition)) {
            self.levels.way_to_join(self.levels.of_block(block)).for_each(|place| self.part(place));
        }
    }

    /// Lanes that reach a block on different ways, or leave a loop at different times, bring different values.
    fn part(&mut self, place @ (level, _): Place) {
        if !self.known.partings.insert(place) {
            return;
        }
        let func = self.func;
        let exits = self.levels.inner_loop(place).map_or(Vec::new(), |id| self.exit_blocks(id));
        let mut mixed: Vec<_> = exits.iter().flat_map(|&exit| &func[exit].params).copied().collect();
        let mut ways = FxHashMap::<Block, (Block, usize)>::default();
        for from in [place.1].into_iter().chain(self.levels.between(place)) {
            for (index, &to) in self.levels.successors((level, from)).iter().enumerate() {
                let way = if from == place.1 { (from, index) } else { ways[&from] };
                if let Some(to) = to
                    && ways.insert(to, way).is_some_and(|other| other != way)
                {
                    ways.insert(to, (to, usize::MAX));
                    let differs = |at: usize| {
                        let mut values = incoming(func, &self.levels.cfg, to, at);
                        values.next().is_some_and(|first| values.any(|other| other != first))
                    };
                    mixed.extend(
                        func[to].params.iter().enumerate().filter(|&(at, _)| differs(at)).map(|(_, &param)| param),
                    );
                }
            }
        }
        mixed.into_iter().for_each(|param| self.raise(param, self.varying()));
    }

    fn exit_blocks(&self, id: LoopId) -> Vec<Block> {
        self.levels.loops.exits(self.func, id).map(|(_, exit)| exit).collect()
    }

    fn shape_of(&self, inst: Value) -> Shape {
        let node = &self.func[inst];
        let per_row = node.args.iter().any(|&arg| self.known.shapes[arg].per_row);
        let all_are = |wanted: fn(Form) -> bool| node.args.iter().all(|&arg| wanted(self.known.shapes[arg].form));
        let form = match node.op {
            Op::Query(query, dimension) => return self.shape_of_id(query, dimension),
            Op::Fence | Op::Barrier | Op::SubGroup(SubGroupOp::Wait) => Form::UNIFORM,
            Op::SubGroup(_) if matches!(self.among, Among::Group) => return self.varying(),
            // Each row is a sub-group.
            Op::SubGroup(SubGroupOp::Shuffle) if self.known.shapes[node.args[1]].form != Form::UNIFORM => Form::Varying,
            Op::SubGroup(SubGroupOp::Shuffle) => Form::UNIFORM,
            Op::SubGroup(SubGroupOp::Ballot) => return Shape { form: Form::UNIFORM, ..self.varying() },
            op if !op.is_pure() && !matches!(op, Op::Load(_) | Op::Store(_)) => return self.varying(),
            _ if all_are(|form| form == Form::UNIFORM) => Form::UNIFORM,
            op if !has_vector_form(op) => Form::Varying,
            _ => match self.linear_form(node) {
                Some(form @ Form::Linear(_)) => form,
                Some(form) if self.in_addresses[inst] => form,
                _ => Form::Varying,
            },
        };
        Shape { form, per_row }
    }

    fn shape_of_id(&self, query: Query, dimension: u8) -> Shape {
        match (query, self.among) {
            (Query::GlobalId | Query::LocalId | Query::Lane | Query::SubGroupLane, Among::Group) => self.varying(),
            (Query::SubGroupLane, _) => Shape { form: Form::Linear(1), per_row: false },
            (Query::Lane, _) => Shape { form: Form::Linear(1), ..self.varying() },
            (Query::GlobalId | Query::LocalId, Among::Tile(tile, axes)) => Shape {
                form: Form::Linear((dimension == axes[0]).into()),
                per_row: dimension == axes[1] && tile.rows > 1,
            },
            _ => Shape::UNIFORM,
        }
    }

    /// The form of a pure operation that keeps, or usually keeps, its operands' lanes in step.
    fn linear_form(&self, node: &Node) -> Option<Form> {
        use BinaryOp::{AShr, Add, And, LShr, Mul, Or, SDiv, SMax, SMin, SRem, Shl, Sub, UDiv, UMax, UMin, URem, Xor};
        let Among::Tile(tile, _) = self.among else { return None };
        let form = |index: usize| self.known.shapes[node.args[index]].form;
        let strides: smallvec::SmallVec<[_; 3]> = (0..node.args.len()).map(|index| form(index).stride()).collect();
        let is_certain = (0..node.args.len()).all(|index| matches!(form(index), Form::Linear(_)));
        let exact = |stride: i64| {
            let stride = node.ty.signed(stride as u64);
            Some(if is_certain { Form::Linear(stride) } else { Form::Likely(stride) })
        };
        let constant = node.args.get(1).and_then(|&arg| self.func.as_signed(arg));
        let span = |stride: i64| stride.unsigned_abs() * u64::from(tile.lanes);
        let operand_type = self.func.ty(*node.args.last()?);
        // Tests of the first and the last lane speak for all only if they lie close together.
        let is_short =
            |stride: i64| stride.unsigned_abs() < MAX_STRIDE as u64 && span(stride) <= operand_type.mask() / 2;
        let outlasts = |period: u64, stride: i64| is_short(stride) && period >= 2 * span(stride);
        match (node.op, &strides[..]) {
            _ if strides.iter().all(|&stride| stride == Some(0)) => exact(0),
            _ if node.ty.is_float() || node.ty.is_bool() || operand_type.is_float() => None,
            (Op::Binary(Add) | Op::PtrAdd, &[Some(a), Some(b)]) => exact(a.wrapping_add(b)),
            (Op::Binary(Sub), &[Some(a), Some(b)]) => exact(a.wrapping_sub(b)),
            (Op::Binary(Mul), &[Some(a), _]) => exact(a.wrapping_mul(constant?)),
            (Op::Binary(Shl), &[Some(a), _]) => exact(a << (constant? as u64 % u64::from(node.ty.bits()))),
            (Op::Binary(Xor), &[Some(a), _]) if constant == Some(-1) => exact(a.wrapping_neg()),
            (Op::Cast(Cast::Trunc | Cast::Bitcast), &[Some(a)]) => exact(a),
            (Op::Cast(Cast::SExt), &[Some(a)]) if node.flags.contains(Flags::NSW) && is_short(a) => exact(a),
            (Op::Select, &[Some(0), Some(a), Some(b)]) if a == b => exact(a),
            (Op::Select, &[_, a, b]) => [a, b].into_iter().flatten().find(|&stride| stride != 0).map(Form::Likely),
            (Op::Cast(Cast::SExt | Cast::ZExt), &[Some(a)]) if is_short(a) => Some(Form::Likely(a)),
            (Op::Binary(SMin | SMax | UMin | UMax), &[Some(a), Some(0)] | &[Some(0), Some(a)]) if is_short(a) => {
                Some(Form::Likely(a))
            }
            (Op::Binary(And), &[Some(a), Some(0)] | &[Some(0), Some(a)]) => {
                let period = constant.and_then(|mask| 1u64.checked_shl(mask.trailing_ones()));
                outlasts(period.unwrap_or(u64::MAX), a).then_some(Form::Likely(a))
            }
            // Where this one fails, the lanes are still a vector in another order.
            (Op::Binary(Xor), &[Some(1), Some(0)] | &[Some(0), Some(1)]) if is_short(1) => Some(Form::Likely(1)),
            (Op::Binary(Or | Xor), &[Some(a), Some(0)] | &[Some(0), Some(a)]) => {
                let period = constant.and_then(|mask| 1u64.checked_shl(mask.trailing_zeros()));
                outlasts(period.unwrap_or(u64::MAX), a).then_some(Form::Likely(a))
            }
            (Op::Binary(LShr | AShr), &[Some(a), Some(0)]) => {
                outlasts(constant.map_or(u64::MAX, |count| 1 << (count & 63)), a).then_some(Form::Likely(0))
            }
            (Op::Binary(op @ (UDiv | SDiv | URem | SRem)), &[Some(a), Some(0)]) => {
                let stride = if matches!(op, UDiv | SDiv) { 0 } else { a };
                outlasts(constant.map_or(u64::MAX, i64::unsigned_abs), a).then_some(Form::Likely(stride))
            }
            _ => None,
        }
    }
}
