//! Splits a kernel at its barriers.
//!
//! A *region* is the code that a work-item can run from the start, or from one barrier, up to the next. Each becomes a
//! function without barriers. A value that is needed after a barrier gets there in one of three ways: it is computed
//! again from the ids, if that is cheap; it is handed over once for the group, if it is uniform; or it waits in an array
//! with an element per work-item.
//!
//! Where the analysis cannot show that all work-items reach the same barriers, each also records where it waits, and a
//! region runs only those that wait for it. Work-items that have returned drop out.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{
    BinaryOp, Block, Builder, Cast, Cfg, Condition, Function, Node, Op, Slot, SlotData, Space, Type, Value, Var,
};

use super::divergence::{Among, Divergence};
use super::levels::Levels;
use crate::analysis::{contains_op, homes, uses};
use crate::edit::canonical::{canonicalize_loops, close_loops};
use crate::edit::copy::{Copier, empty_like};
use crate::edit::{skip_unless, split_block, variables};

/// The most operations that are repeated to spare a value its place in memory.
const MAX_RECOMPUTED: u32 = 32;

/// Takes the kernel's parameters and then one for each of `handed`.
pub struct Region {
    pub func: Function,
    /// The uniform values that it receives, as numbers into [`Regions::handoffs`].
    pub handed: Vec<usize>,
    /// The regions that may come next; `None` is the end.
    pub successors: Vec<Option<usize>>,
    /// The kind of barrier that it starts at.
    pub meeting: Meeting,
}

/// Whom a work-item waits for at a barrier.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meeting {
    Group,
    SubGroup,
    /// Nobody: it only gives way, in a loop that polls.
    Poll,
}

impl Meeting {
    /// Those of the barriers in a block.
    pub fn of(func: &Function, block: Block) -> impl Iterator<Item = Self> {
        let barriers = func[block].insts.iter().map(|&inst| &func[inst]).filter(|node| node.op == Op::Barrier);
        barriers.map(|node| match node.args.first().and_then(|&arg| func.as_const(arg)) {
            None => Self::Group,
            Some(0) => Self::Poll,
            Some(_) => Self::SubGroup,
        })
    }

    pub fn emit(self, b: &mut Builder) {
        let operand = (self != Self::Group).then(|| b.constant(Type::BOOL, (self == Self::SubGroup).into()));
        b.push(Op::Barrier, Type::VOID, operand.as_slice());
    }
}

/// How the group learns where to go on.
pub enum Progress {
    /// The slot holds the number of the next region as an i32, or 0 at the end.
    Together(Slot),
    /// The slot has a byte for each region, which is set once a work-item waits for it.
    Apart(Slot),
    /// The same for each sub-group of this size, in a group that is one row.
    InTurns(Slot, u64),
}

/// The first region starts the kernel. All share the slots of the function that they came from.
pub struct Regions {
    pub all: Vec<Region>,
    pub handoffs: Vec<(Slot, Type)>,
    pub progress: Option<Progress>,
}

/// `item` computes a work-item's number, which is below `items`. `turns` is the size of sub-groups that take turns.
pub fn split_at_barriers(
    func: &mut Function,
    items: u64,
    item: &dyn Fn(&mut Builder) -> Value,
    turns: Option<u64>,
) -> Regions {
    meet_before_repeating(func);
    isolate_barriers(func);
    let (cfg, loops) = close_loops(func);
    let barriers: Vec<_> = cfg.order.iter().copied().filter(|&block| is_barrier(func, block)).collect();
    let levels = (cfg.is_reducible() && turns.is_none()).then(|| Levels::new(func, Cfg::new(func), loops));
    let divergence = levels.and_then(|levels| {
        let divergence = Divergence::new(func, &levels, Among::Group);
        let parts = |place| levels.blocks_until_join(place).iter().any(|&block| is_barrier(func, block));
        Some(divergence).filter(|divergence| !divergence.partings().any(parts))
    });
    let is_uniform = |value: Value| divergence.as_ref().is_some_and(|divergence| divergence.is_uniform(value));

    recompute(func, &cfg, &barriers, is_uniform);
    let homes = homes(func, &cfg);
    let live = live_across(func, &cfg, &barriers);
    let vars = variables::demote(func, &cfg, &homes, live.iter().flatten().copied());
    let numbers = barriers.iter().copied().zip(1..).collect();
    let mut splitter =
        Splitter { func, item, barriers, numbers, live, homes, kept: FxHashMap::default(), handoffs: Vec::new() };
    splitter.place_live_values(&vars, is_uniform, items);
    let count = splitter.barriers.len() + 1;
    let mut add = |bytes: u64| splitter.func.slots.push(SlotData::temporary(bytes, 4));
    let (progress, states) = match (&divergence, turns) {
        (Some(_), _) => (Progress::Together(add(4)), None),
        (None, Some(size)) => (Progress::InTurns(add(count as u64 * items.div_ceil(size)), size), Some(add(4 * items))),
        (None, None) => (Progress::Apart(add(count as u64)), Some(add(4 * items))),
    };
    let all = (0..count).map(|index| splitter.region(index, &progress, states)).collect();
    Regions { all, handoffs: splitter.handoffs, progress: Some(progress) }
}

/// Keeps members of a sub-group that skip part of a loop from starting the next pass before the others.
fn meet_before_repeating(func: &mut Function) {
    if !func.reverse_postorder().iter().any(|&block| waits_for_sub_group(func, block)) {
        return;
    }
    let (cfg, loops) = canonicalize_loops(func);
    for body in loops.all.values() {
        if body.blocks.iter().any(|&block| waits_for_sub_group(func, block) && !cfg.dominates(block, body.latch())) {
            Meeting::SubGroup.emit(&mut Builder::new(func, body.latch()));
        }
    }
}

pub fn waits_for_sub_group(func: &Function, block: Block) -> bool {
    Meeting::of(func, block).any(|meeting| meeting == Meeting::SubGroup)
}

fn is_barrier(func: &Function, block: Block) -> bool {
    contains_op(func, &[block], |op| op == Op::Barrier)
}

/// Gives each barrier a block of its own, between two jumps.
fn isolate_barriers(func: &mut Function) {
    for block in func.reverse_postorder() {
        while let Some(index) = func[block].insts.iter().rposition(|&inst| func[inst].op == Op::Barrier) {
            split_block(func, block, index + 1);
            split_block(func, block, index);
        }
    }
}

/// For each barrier, the values that are needed after it, apart from the kernel's parameters.
fn live_across(func: &Function, cfg: &Cfg, barriers: &[Block]) -> Vec<Vec<Value>> {
    let homes = homes(func, cfg);
    let mut users = SecondaryMap::<Value, Vec<Block>>::new();
    for &block in &cfg.order {
        let is_foreign = |&value: &Value| homes[value] != block && !func[value].op.is_floating();
        uses(func, block).filter(is_foreign).for_each(|value| users[value].push(block));
    }
    let numbers: FxHashMap<_, _> = barriers.iter().copied().zip(0..).collect();
    let mut live = vec![Vec::new(); barriers.len()];
    let mut reached_by = SecondaryMap::<Block, Option<Value>>::new();
    for (value, pending) in users.iter_mut().filter(|(value, _)| !func.params().contains(value)) {
        while let Some(block) = pending.pop() {
            if block != homes[value] && reached_by[block].replace(value) != Some(value) {
                numbers.get(&block).inspect(|&&number: &&usize| live[number].push(value));
                pending.extend(cfg.predecessors(block));
            }
        }
    }
    live
}

/// Repeats, beside each use, the integer arithmetic that leads from ids and uniform values to a value that crosses a
/// barrier. Addresses keep their stride and their object that way.
fn recompute(func: &mut Function, cfg: &Cfg, barriers: &[Block], is_uniform: impl Fn(Value) -> bool) {
    let mut costs = SecondaryMap::<Value, Option<u32>>::new();
    for inst in func.instructions() {
        let node = &func[inst];
        let is_given = |arg: Value| is_uniform(arg) || func[arg].op.is_floating() || func.params().contains(&arg);
        let cost = node.args.iter().map(|&arg| costs[arg].or(is_given(arg).then_some(0))).sum::<Option<u32>>();
        let is_cheap = node.op.is_pure() && !node.ty.is_float() && !matches!(node.op, Op::Host { .. });
        let is_worth_it = !is_uniform(inst) || node.ty.is_ptr() || matches!(node.op, Op::Query(..));
        costs[inst] = cost.map(|cost| cost + 1).filter(|&cost| is_cheap && is_worth_it && cost <= MAX_RECOMPUTED);
    }
    let recipes =
        costs.iter().filter(|(_, cost)| cost.is_some()).map(|(value, _)| (value, func[value].clone())).collect();
    let crossing: FxHashSet<_> = live_across(func, cfg, barriers).concat().into_iter().collect();
    let homes = homes(func, cfg);
    for &block in &cfg.order {
        let mut repeated = FxHashMap::default();
        variables::map_uses(func, block, |b, value| {
            if homes[value] != block && crossing.contains(&value) {
                repeat(b, value, &recipes, &mut repeated)
            } else {
                value
            }
        });
    }
}

fn repeat(
    b: &mut Builder,
    value: Value,
    recipes: &FxHashMap<Value, Node>,
    done: &mut FxHashMap<Value, Value>,
) -> Value {
    let Some(node) = recipes.get(&value) else { return value };
    if !done.contains_key(&value) {
        let args: Vec<_> = node.args.iter().map(|&arg| repeat(b, arg, recipes, done)).collect();
        done.insert(value, b.push_flagged(node.op, node.ty, &args, node.flags));
    }
    done[&value]
}

/// Where a value waits during a barrier.
#[derive(Clone, Copy)]
struct Kept {
    var: Var,
    slot: Slot,
    /// Its number among the handoffs, if it is uniform.
    handoff: Option<usize>,
}

struct Splitter<'a> {
    func: &'a mut Function,
    item: &'a dyn Fn(&mut Builder) -> Value,
    barriers: Vec<Block>,
    /// The region that starts at each barrier.
    numbers: FxHashMap<Block, usize>,
    live: Vec<Vec<Value>>,
    homes: SecondaryMap<Value, Block>,
    kept: FxHashMap<Value, Kept>,
    handoffs: Vec<(Slot, Type)>,
}

/// Truth values wait as whole lanes.
pub fn stored_type(ty: Type) -> Type {
    if ty.is_bool() { ty.with_lane_type(Type::I32) } else { ty }
}

pub fn load_kept(b: &mut Builder, ty: Type, address: Value) -> Value {
    let stored = b.load(Space::Private, stored_type(ty), address);
    if ty.is_bool() { b.compare_const(Condition::Ne, stored, 0) } else { stored }
}

impl Splitter<'_> {
    /// Values that never wait at the same barrier share a place, which keeps a group's state small.
    fn place_live_values(&mut self, vars: &FxHashMap<Value, Var>, is_uniform: impl Fn(Value) -> bool, items: u64) {
        let mut last_barrier = FxHashMap::default();
        for (barrier, live) in self.live.iter().enumerate() {
            last_barrier.extend(live.iter().map(|&value| (value, barrier)));
        }
        let mut free = FxHashMap::<(Type, bool), Vec<Kept>>::default();
        for barrier in 0..self.live.len() {
            let live = self.live[barrier].clone();
            let kind = |func: &Function, value: Value| (func.ty(value), is_uniform(value));
            for &value in &live {
                if !self.kept.contains_key(&value) {
                    let (var, kind) = (vars[&value], kind(self.func, value));
                    let reused = free.entry(kind).or_default().pop().map(|place| Kept { var, ..place });
                    let place = reused.unwrap_or_else(|| self.new_place(var, kind, items));
                    self.kept.insert(value, place);
                }
            }
            for &value in live.iter().filter(|value| last_barrier[value] == barrier) {
                free.entry(kind(self.func, value)).or_default().push(self.kept[&value]);
            }
        }
    }

    fn new_place(&mut self, var: Var, (ty, is_uniform): (Type, bool), items: u64) -> Kept {
        let (bytes, copies) = (stored_type(ty).bytes(), if is_uniform { 1 } else { items });
        let slot = self.func.slots.push(SlotData::temporary(u64::from(bytes) * copies, bytes));
        self.handoffs.extend(is_uniform.then_some((slot, ty)));
        Kept { var, slot, handoff: is_uniform.then(|| self.handoffs.len() - 1) }
    }

    /// The work-item's own element of an array.
    fn element(&self, b: &mut Builder, slot: Slot, ty: Type) -> Value {
        let (start, item) = (b.push(Op::Slot(slot), Type::PTR, &[]), (self.item)(b));
        let offset = b.binary_const(BinaryOp::Mul, item, stored_type(ty).bytes().into());
        b.ptr_add(start, offset)
    }

    fn region(&self, index: usize, progress: &Progress, states: Option<Slot>) -> Region {
        let barrier = index.checked_sub(1).map(|barrier| self.barriers[barrier]);
        let start = barrier.map_or(Function::ENTRY, |barrier| self.func[barrier].term.edges()[0].to);
        let blocks = self.func.reverse_postorder_from(start, |block| !self.numbers.contains_key(&block));
        let mut func = empty_like(self.func);
        let mut copier = Copier::default();
        copier.values.extend(self.func.params().iter().copied().zip(func.params().to_vec()));
        let (exits, inside): (Vec<_>, Vec<_>) = blocks.iter().partition(|block| self.numbers.contains_key(block));
        copier.blocks.extend(exits.iter().map(|&exit| (exit, func.add_block())));
        copier.copy(&mut func, Some(self.func), &inside);

        let handed = index.checked_sub(1).map_or(Vec::new(), |barrier| self.resume(&mut func, barrier));
        let args = if index == 0 { func.params().to_vec() } else { Vec::new() };
        Builder::new(&mut func, Function::ENTRY).jump(copier.blocks[&start], &args);
        let mut successors = Vec::new();
        for block in blocks {
            let (next, mut b) = (self.numbers.get(&block).copied(), Builder::new(&mut func, copier.blocks[&block]));
            if b.func[b.block].term.edges().is_empty() {
                let live = next.map_or(&[][..], |next| &self.live[next - 1]).iter();
                live.filter(|&&value| copier.blocks.contains_key(&self.homes[value]))
                    .for_each(|&value| self.save(&mut b, value));
                self.record(&mut b, progress, states, next);
                b.ret(&[]);
                successors.extend((!successors.contains(&next)).then_some(next));
            }
        }
        if let Some(states) = states.filter(|_| index > 0) {
            skip_unless(&mut func, |b| {
                let address = self.element(b, states, Type::I32);
                let state = b.load(Space::Private, Type::I32, address);
                b.compare_const(Condition::Eq, state, index as u64)
            });
        }
        variables::resolve(&mut func);
        let meeting = barrier.and_then(|barrier| Meeting::of(self.func, barrier).next()).unwrap_or(Meeting::Group);
        Region { func, handed, successors, meeting }
    }

    /// Makes the entry block fetch what waits at a barrier. Gives the handoffs that it takes.
    fn resume(&self, func: &mut Function, barrier: usize) -> Vec<usize> {
        let mut b = Builder::new(func, Function::ENTRY);
        for value in &self.live[barrier] {
            let (Kept { var, slot, handoff }, ty) = (self.kept[value], self.func.ty(*value));
            let fetched = if handoff.is_some() {
                b.func.add_param(Function::ENTRY, ty)
            } else {
                let address = self.element(&mut b, slot, ty);
                load_kept(&mut b, ty, address)
            };
            b.set(var, fetched);
        }
        self.live[barrier].iter().filter_map(|value| self.kept[value].handoff).collect()
    }

    fn save(&self, b: &mut Builder, value: Value) {
        let (Kept { var, slot, handoff }, ty) = (self.kept[&value], self.func.ty(value));
        let address =
            if handoff.is_some() { b.push(Op::Slot(slot), Type::PTR, &[]) } else { self.element(b, slot, ty) };
        let current = b.get(var);
        let stored = b.cast(Cast::ZExt, stored_type(ty), current);
        b.store(Space::Private, address, stored);
    }

    fn record(&self, b: &mut Builder, progress: &Progress, states: Option<Slot>, next: Option<usize>) {
        let number = b.constant(Type::I32, next.unwrap_or(0) as u64);
        if let Some(states) = states {
            let address = self.element(b, states, Type::I32);
            b.store(Space::Private, address, number);
        }
        let (slot, offset, value) = match *progress {
            Progress::Together(slot) => (slot, 0, number),
            Progress::Apart(slot) | Progress::InTurns(slot, _) => (slot, next.unwrap_or(0), b.constant(Type::I8, 1)),
        };
        let mut start = b.push(Op::Slot(slot), Type::PTR, &[]);
        if let Progress::InTurns(_, size) = *progress {
            let item = (self.item)(b);
            let sub_group = b.binary_const(BinaryOp::UDiv, item, size);
            let row = b.binary_const(BinaryOp::Mul, sub_group, self.barriers.len() as u64 + 1);
            start = b.ptr_add(start, row);
        }
        let address = b.ptr_offset(start, offset as i64);
        b.store(Space::Private, address, value);
    }
}
