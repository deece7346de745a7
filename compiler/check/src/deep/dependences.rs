//! Finds loads that read what an earlier iteration stored, where `ivdep` says that none does.
//!
//! Each promise has a table of its latest stores, indexed by a hash of the address. A store that is overwritten there is
//! forgotten, which loses only dependences that are far longer than any pipeline.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use tandem_ir::{
    BinaryOp, Block, Builder, Cfg, Condition, Function, Hint, HintArg, Op, Pos, SlotData, Space, Type, Unroll, Value,
    Var,
};
use tandem_opt::{Loops, homes, split_offset};

use super::Memory;
use super::stale::{self, Stale};
use crate::access::{Access, accesses};
use crate::origins::{Kind, Object, Origins};
use crate::report::{Fault, Reporter};

const TABLE_BITS: u64 = 12;
/// An entry is the place of a store and its iteration.
const TABLE_BYTES: u64 = 16 << TABLE_BITS;

/// A line buffer makes each row of a coalesced nest depend on the last, which hardware bears if rows are this long.
const LONG_ROW: u64 = 32;

struct Promise {
    pos: Pos,
    safelen: Option<u64>,
    /// The least distance that keeps the promise.
    least: u64,
    header: Block,
    /// The headers of the loops that are coalesced with this one, whose iterations count too.
    coalesced: Vec<Block>,
    /// The blocks that lead into the loop.
    entries: Vec<Block>,
    table: Value,
    /// Counts on through all runs of the loop, so that the table need not be cleared for each.
    iteration: Var,
    /// What that was when this run began.
    before_run: Var,
    /// And when this iteration of the loop itself began.
    before_iteration: Var,
}

pub struct Dependences {
    promises: Vec<Promise>,
    /// The accesses of each instruction that fall under promises.
    covered: FxHashMap<Value, Vec<(usize, Access)>>,
}

fn is_unrolled(func: &Function, header: Block) -> bool {
    func[header].loop_hints.as_ref().is_some_and(|hints| hints.unroll == Unroll::Full)
}

/// Which objects are memory in hardware. A private array whose indices are all constant once loops are unrolled
/// becomes registers, which `ivdep` says nothing about.
fn memories(func: &Function, cfg: &Cfg, origins: &Origins) -> Vec<bool> {
    let (homes, mut is_fixed) = (homes(func, cfg), SecondaryMap::<Value, bool>::new());
    for (value, node) in func.values.iter() {
        is_fixed[value] = node.op.is_floating() || node.op == Op::Param && is_unrolled(func, homes[value]);
    }
    let mut is_memory: Vec<_> = origins.objects.iter().map(|object| !matches!(object.kind, Kind::Slot(_))).collect();
    for inst in func.instructions() {
        is_fixed[inst] = func[inst].op.is_pure() && func[inst].args.iter().all(|&arg| is_fixed[arg]);
        for access in
            accesses(func, inst).into_iter().filter(|access| !is_fixed[access.address] && !func[homes[inst]].cold)
        {
            origins.of(access.address).inspect(|origin| is_memory[origin.object] = true);
        }
    }
    is_memory
}

/// The array that a promise is about, if it names one, and its length.
fn terms(hint: &Hint) -> (Option<&str>, Option<u64>) {
    hint.args.iter().fold((None, None), |(array, safelen), arg| match arg {
        HintArg::Text(name) => (Some(name), safelen),
        &HintArg::Int(length) => (array, Some(length as u64).filter(|&length| length > 0)),
    })
}

impl Dependences {
    pub fn new(func: &mut Function, origins: &Origins) -> Self {
        let cfg = Cfg::new(func);
        let (loops, is_memory) = (Loops::new(&cfg), memories(func, &cfg, origins));
        let mut all = Self { promises: Vec::new(), covered: FxHashMap::default() };
        for (id, body) in loops.all.iter() {
            let Some(hints) = func[body.header].loop_hints.clone().filter(|hints| hints.unroll != Unroll::Full) else {
                continue;
            };
            let levels = hints
                .hints
                .iter()
                .find(|hint| hint.name == "loop_coalesce")
                .map_or(1, |hint| terms(hint).1.unwrap_or(u64::MAX));
            let is_coalesced = |&block: &Block| {
                let is_header = loops.headed_by(block).is_some_and(|inner| inner != id);
                is_header && u64::from(loops.depth(block) - body.depth) < levels && !is_unrolled(func, block)
            };
            let coalesced: Vec<_> = body.blocks.iter().copied().filter(is_coalesced).collect();
            for (array, safelen) in hints.hints.iter().filter(|hint| hint.name == "ivdep").map(terms) {
                let is_covered = |access: &Access| {
                    let origin =
                        origins.of(access.address).filter(|origin| origin.is_certain && is_memory[origin.object]);
                    let object = origin.map(|origin| &origins.objects[origin.object]);
                    // A field of a private struct is a register, even if an array beside it is memory.
                    let sets_field =
                        access.is_written && matches!(func[split_offset(func, access.address).0].op, Op::Slot(_));
                    object.is_some_and(|object| {
                        object.kind != Kind::Trusted
                            && !sets_field
                            && !object.is_in_registers
                            && array.is_none_or(|name| name == object.name)
                    })
                };
                let insts = body.blocks.iter().flat_map(|&block| &func[block].insts);
                for access in insts.flat_map(|&inst| accesses(func, inst).into_iter().rev()).filter(is_covered) {
                    all.covered.entry(access.inst).or_default().push((all.promises.len(), access));
                }
                all.promises.push(Promise {
                    pos: hints.pos,
                    safelen,
                    least: safelen.unwrap_or(if coalesced.is_empty() { u64::MAX } else { LONG_ROW }),
                    header: body.header,
                    coalesced: coalesced.clone(),
                    entries: cfg
                        .predecessors(body.header)
                        .iter()
                        .copied()
                        .filter(|&from| !loops.contains(id, from))
                        .collect(),
                    table: func.add_slot(SlotData::temporary(TABLE_BYTES, 8)),
                    iteration: func.vars.push(Type::I64),
                    before_run: func.vars.push(Type::I64),
                    before_iteration: func.vars.push(Type::I64),
                });
            }
        }
        all
    }

    pub fn follows(&self, inst: Value) -> bool {
        self.covered.contains_key(&inst)
    }

    pub fn loads(&self, func: &Function) -> impl Iterator<Item = Value> {
        self.covered.keys().copied().filter(|&inst| matches!(func[inst].op, Op::Load(_)))
    }

    pub fn start(&self, b: &mut Builder) {
        for promise in &self.promises {
            let zero = b.constant(Type::I64, 0);
            b.set(promise.iteration, zero);
            let args = [promise.table, b.constant(Type::I8, 0), b.constant(Type::I64, TABLE_BYTES)];
            b.push(Op::Fill(Space::Private.into()), Type::VOID, &args);
        }
    }

    /// Comes before any block is split.
    pub fn count_iterations(&self, func: &mut Function) {
        for promise in &self.promises {
            for &entry in &promise.entries {
                let mut b = Builder::new(func, entry);
                let so_far = b.get(promise.iteration);
                b.set(promise.before_run, so_far);
            }
            for &header in promise.coalesced.iter().chain([&promise.header]) {
                let body = std::mem::take(&mut func[header].insts);
                let mut b = Builder::new(func, header);
                let last = b.get(promise.iteration);
                let next = b.binary_const(BinaryOp::Add, last, 1);
                b.set(promise.iteration, next);
                if header == promise.header {
                    b.set(promise.before_iteration, last);
                }
                func[header].insts.extend(body);
            }
        }
    }

    pub(super) fn instruction(
        &self,
        b: &mut Builder,
        inst: Value,
        memory: &Memory,
        stale: &mut Stale,
        reporter: &mut Reporter,
    ) {
        for (promise, access) in self.covered.get(&inst).into_iter().flatten() {
            let (promise, span) = (&self.promises[*promise], memory.spans[access.address]);
            let place = place(b, access, memory);
            let hash = b.binary_const(BinaryOp::Mul, place, 0x9e37_79b9_7f4a_7c15);
            let index = b.binary_const(BinaryOp::LShr, hash, 64 - TABLE_BITS);
            let bytes = b.binary_const(BinaryOp::Mul, index, 16);
            let entry = b.ptr_add(promise.table, bytes);
            let (time, now) = (b.ptr_offset(entry, 8), b.get(promise.iteration));
            if access.is_written {
                b.store(Space::Private, entry, place);
                b.store(Space::Private, time, now);
                continue;
            }
            let [stored_place, then] = [entry, time].map(|address| b.load(Space::Private, Type::I64, address));
            let (distance, before_run) = (b.binary(BinaryOp::Sub, now, then), b.get(promise.before_run));
            let before_iteration = b.get(promise.before_iteration);
            let conditions = [
                b.compare(Condition::Eq, stored_place, place),
                b.compare(Condition::ULt, before_run, then),
                b.compare(Condition::ULe, then, before_iteration),
                b.compare_const(Condition::ULt, distance, promise.least),
            ];
            let is_broken = conditions[1..].iter().fold(conditions[0], |all, &next| b.binary(BinaryOp::And, all, next));
            let object = memory.origins.certain(access.address).map(Object::label).unwrap_or_default();
            let site =
                reporter.add_site(b, Fault::Dependence { object, promised_at: promise.pos, safelen: promise.safelen });
            let (token, none) = (stale::token(b, site, distance, span.offset), b.constant(Type::I64, 0));
            let token = b.select(is_broken, token, none);
            match b.func[inst].op {
                Op::Load(_) => stale.add(b, inst, token),
                _ => stale::report_token(b, token, reporter),
            }
        }
    }
}

/// A number for the byte that an access starts at. Variables are numbered apart, so that their addresses stay untaken.
fn place(b: &mut Builder, access: &Access, memory: &Memory) -> Value {
    if !matches!(memory.origins.certain(access.address).map(|object| object.kind), Some(Kind::Slot(_))) {
        return b.cast(tandem_ir::Cast::Bitcast, Type::I64, access.address);
    }
    let span = memory.spans[access.address];
    let start = b.binary_const(BinaryOp::Shl, span.object, 40);
    let start = b.not(start);
    b.binary(BinaryOp::Sub, start, span.offset)
}
