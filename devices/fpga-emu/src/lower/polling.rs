//! Makes loops that poll, or never end, give way to other kernels.
//!
//! At the back edge of such a loop the kernel tells the scheduler what it did since the last time, and a hash of the
//! values that steer it. If a hash comes round again while nothing has moved, the kernel is only spinning and can be
//! put to rest. A counter that decides no branch is left out of the hash; one that ends the loop is not.

use rustc_hash::FxHashSet;
use tandem_fpga_model::Probe;
use tandem_ir::{
    BinaryOp, Block, Builder, Cast, Cfg, Condition, Edge, Function, Node, Op, Query, Rewrite, Space, Terminator, Type,
    Value, Var,
};
use tandem_pipes::{End, Transfer};

use super::loops::{self, Loop};
use super::{Sites, call_hook};
use crate::design::Sources;
use crate::schedule::hooks::{Hook, did};

/// A loop that has not found a channel empty or full gives way after this many iterations.
const PATIENCE: u64 = 1024;

/// Whether another kernel or the host can change what the instruction yields.
fn watches_memory(node: &Node) -> bool {
    match node.op {
        Op::Load(mem) | Op::Copy(_, mem) => mem.volatile && matches!(mem.space, Space::Global | Space::Generic),
        Op::Atomic(_, space) => space != Space::Local,
        _ => false,
    }
}

fn tries(node: &Node) -> bool {
    Transfer::of(node).is_some_and(|transfer| !transfer.blocking)
}

/// The values that decide, within loops, which way a branch goes or which channel is used.
struct Steering {
    values: FxHashSet<Value>,
    /// Some come from memory that the kernel may have written itself.
    through_memory: bool,
}

impl Steering {
    fn new(func: &Function, all: &[Loop]) -> Self {
        let (sources, mut values, mut unvisited) = (Sources::new(func), FxHashSet::default(), Vec::new());
        for block in FxHashSet::<Block>::from_iter(all.iter().flat_map(|each| each.blocks.iter().copied())) {
            unvisited.extend(
                func[block].insts.iter().filter_map(|&inst| Transfer::of(&func[inst])).map(|transfer| transfer.ring),
            );
            if let Terminator::Branch(condition, _) = func[block].term {
                unvisited.push(condition);
            }
        }
        while let Some(value) = unvisited.pop() {
            // The cycle at which a kernel polls is no part of its state.
            if values.insert(value) && Probe::of(func, &func[value]).is_none() {
                unvisited.extend(func[value].args.iter().chain(sources.arguments(value)));
            }
        }
        let is_plain_load =
            |&value: &Value| matches!(func[value].op, Op::Load(mem) if !mem.volatile && mem.space != Space::Constant);
        Self { through_memory: values.iter().any(is_plain_load), values }
    }

    /// Whether an instruction may be waiting for memory to change. Many designs stream their data through `volatile`
    /// pointers only to keep a cache out of the hardware.
    fn polls_memory(&self, func: &Function, inst: Value) -> bool {
        watches_memory(&func[inst]) && (self.through_memory || self.values.contains(&inst))
    }

    /// What steers the kernel after a `back` edge inside the loops with these `headers`, if all of that can be hashed.
    fn state(&self, func: &Function, back: &Edge, headers: &[Block]) -> Option<Vec<Value>> {
        let own = func[back.to].params.iter().zip(&back.args);
        let outer = headers.iter().flat_map(|&header| &func[header].params).map(|param| (param, param));
        let steers = own.chain(outer).filter(|(param, _)| self.values.contains(param));
        steers.map(|(_, &value)| fits_a_word(func.ty(value)).then_some(value)).collect()
    }

    fn is_polled_in(&self, func: &Function, each: &Loop) -> bool {
        each.instructions(func).any(|inst| self.polls_memory(func, inst))
    }
}

/// Whether a loop may wait for memory to change, or never end.
pub fn may_spin(func: &Function) -> bool {
    let all = loops::find(&Cfg::new(func));
    let steering = Steering::new(func, &all);
    all.iter().any(|each| each.is_endless(func) || steering.is_polled_in(func, each))
}

/// A cheaper test, for functions that are not flattened yet.
pub fn might_spin(func: &Function) -> bool {
    func.values.values().any(watches_memory) || loops::find(&Cfg::new(func)).iter().any(|each| each.is_endless(func))
}

pub struct Options {
    /// A transfer does not show that the kernel will have to wait some time.
    pub feeds_itself: bool,
    /// Work-items take turns, so the values of one say nothing about the others.
    pub interleaved: bool,
    /// The kernel starts again when it returns.
    pub restarts: bool,
}

struct Record {
    /// What the kernel [`did`] since the last back edge, and before that since it last gave way.
    lately: Var,
    earlier: Var,
    patience: Var,
}

/// Runs before transfers are lowered.
pub fn give_way_in_loops(func: &mut Function, options: &Options, sites: &mut Sites) {
    let cfg = Cfg::new(func);
    let all = loops::find(&cfg);
    let steering = Steering::new(func, &all);
    let chosen: Vec<_> = all.iter().filter(|each| needs_to_give_way(func, &cfg, each, &steering, options)).collect();
    if chosen.is_empty() && !options.restarts {
        return;
    }
    let record = Record {
        lately: func.vars.push(Type::I64),
        earlier: func.vars.push(Type::I64),
        patience: func.vars.push(Type::I64),
    };
    for each in chosen {
        let site = sites.add_loop(loop_position(func, each), steering.is_polled_in(func, each));
        let headers = headers_around(&cfg, &all, each).filter(|_| !options.interleaved);
        let (mut b, back) = each.funnel(func);
        let state = headers.and_then(|headers| steering.state(b.func, &back, &headers));
        record.close_iteration(&mut b, back, site, state.as_deref(), options.feeds_itself);
    }
    if options.restarts {
        let site = sites.add_loop(func.pos, false);
        for block in func.reverse_postorder() {
            if matches!(func[block].term, Terminator::Return(_)) {
                record.give_way(&mut Builder::new(func, block), site, None);
            }
        }
    }
    record.note_actions(func, steering.through_memory);
}

/// The headers of the loops around one. `None` if `goto` can get past them, so that their parameters are not all state.
fn headers_around(cfg: &Cfg, all: &[Loop], inner: &Loop) -> Option<Vec<Block>> {
    let around = all.iter().filter(|outer| outer.header != inner.header && outer.blocks.contains(&inner.header));
    let headers: Vec<_> = around.map(|outer| outer.header).collect();
    let is_passed = |&header: &Block| inner.latches.iter().all(|&latch| cfg.dominates(header, latch));
    (is_passed(&inner.header) && headers.iter().all(is_passed)).then_some(headers)
}

fn needs_to_give_way(func: &Function, cfg: &Cfg, each: &Loop, steering: &Steering, options: &Options) -> bool {
    let transfers =
        |block: Block| func[block].insts.iter().any(|&inst| Transfer::of(&func[inst]).is_some_and(|t| t.blocking));
    let unavoidable = |block: Block| each.latches.iter().all(|&latch| cfg.dominates(block, latch));
    let will_wait = !options.feeds_itself && each.blocks.iter().any(|&block| transfers(block) && unavoidable(block));
    each.has(func, tries) || !will_wait && (each.is_endless(func) || steering.is_polled_in(func, each))
}

/// That of the first instruction that polls, or else of the loop.
fn loop_position(func: &Function, each: &Loop) -> tandem_ir::Pos {
    let polls = each.instructions(func).map(|inst| &func[inst]).filter(|node| tries(node) || watches_memory(node));
    let first = polls.map(|node| node.pos).filter(|pos| !pos.is_none()).min();
    first.or(func[each.header].loop_hints.as_ref().map(|hints| hints.pos)).unwrap_or(func.pos)
}

fn fits_a_word(ty: Type) -> bool {
    !ty.is_vector() && ty.bits() <= 64
}

fn hash(b: &mut Builder, state: &[Value]) -> Value {
    let ids = [0, 1, 2].map(|axis| b.query(Query::GlobalId, axis));
    let start = b.constant(Type::I64, 0);
    ids.iter().chain(state).fold(start, |hash, &value| {
        let bits = b.cast(Cast::Bitcast, b.ty(value).as_int(), value);
        let word = b.resize(Type::I64, bits, false);
        let hash = b.binary_const(BinaryOp::RotL, hash, 29);
        let hash = b.binary(BinaryOp::Xor, hash, word);
        b.binary_const(BinaryOp::Mul, hash, 0x9e37_79b9_7f4a_7c15)
    })
}

impl Record {
    fn set(b: &mut Builder, var: Var, bits: u64) {
        let value = b.constant(Type::I64, bits);
        b.set(var, value);
    }

    fn add(b: &mut Builder, var: Var, flags: Value) {
        let old = b.get(var);
        let new = b.binary(BinaryOp::Or, old, flags);
        b.set(var, new);
    }

    fn reset(&self, b: &mut Builder) {
        for (var, bits) in [(self.lately, 0), (self.earlier, 0), (self.patience, PATIENCE)] {
            Self::set(b, var, bits);
        }
    }

    /// Gives way if the iteration only failed to read, failed to write, or is one of very many.
    fn close_iteration(&self, b: &mut Builder, back: Edge, site: u64, state: Option<&[Value]>, feeds_itself: bool) {
        let [unsure, pause] = [b.func.add_block(), b.func.add_block()];
        let lately = b.get(self.lately);
        Self::add(b, self.earlier, lately);
        Self::set(b, self.lately, 0);
        let outcome = b.binary_const(BinaryOp::And, lately, did::MOVE | did::FAIL_TO_WRITE);
        let working = b.compare_const(Condition::Eq, outcome, if feeds_itself { u64::MAX } else { did::MOVE });
        b.branch(working, back.clone(), unsure);

        b.block = unsure;
        let patience = b.get(self.patience);
        let patience = b.binary_const(BinaryOp::Sub, patience, 1);
        b.set(self.patience, patience);
        let tired = b.compare_const(Condition::Eq, patience, 0);
        let failures = b.binary_const(BinaryOp::And, lately, did::FAIL_TO_READ | did::FAIL_TO_WRITE);
        let failed = b.compare_const(Condition::Ne, failures, 0);
        let stop = b.binary(BinaryOp::Or, tired, failed);
        b.branch(stop, pause, back.clone());

        b.block = pause;
        b.func[pause].cold = true;
        self.give_way(b, site, state);
        b.terminate(Terminator::Jump(back));
    }

    fn give_way(&self, b: &mut Builder, site: u64, state: Option<&[Value]>) {
        let (lately, earlier) = (b.get(self.lately), b.get(self.earlier));
        let actions = b.binary(BinaryOp::Or, lately, earlier);
        let actions = b.binary_const(BinaryOp::Or, actions, if state.is_some() { 0 } else { did::CHANGE_STATE });
        let (site, hash) = (b.constant(Type::I64, site), hash(b, state.unwrap_or_default()));
        call_hook(b, Hook::GiveWay, Type::VOID, &[site, actions, hash]);
        self.reset(b);
    }

    /// If the kernel `hides_state`, what it keeps in private memory steers it too.
    fn note_actions(&self, func: &mut Function, hides_state: bool) {
        let mut b = Builder::new(func, Function::ENTRY);
        let own = std::mem::take(&mut b.func[Function::ENTRY].insts);
        self.reset(&mut b);
        b.func[Function::ENTRY].insts.extend(own);

        // Many stores in a block need only one note.
        let mut noted = (Function::ENTRY, 0);
        func.rewrite(|b, _, node| {
            if let Some(transfer) = Transfer::of(node) {
                let moved = b.push(node.op, node.ty, &node.args);
                let failure = if transfer.end == End::Read { did::FAIL_TO_READ } else { did::FAIL_TO_WRITE };
                let [success, failure] = [did::MOVE, failure].map(|flag| b.constant(Type::I64, flag));
                let flags = if transfer.blocking { success } else { b.select(moved, success, failure) };
                Self::add(b, self.lately, flags);
                return Rewrite::With(moved);
            }
            let flag = match node.op {
                Op::Store(mem) | Op::Copy(mem, _) | Op::Fill(mem) | Op::Scatter { mem, .. } => match mem.space {
                    Space::Private | Space::Local if hides_state => did::CHANGE_STATE,
                    Space::Private | Space::Local => 0,
                    _ => did::STORE,
                },
                Op::Atomic(..) | Op::Host { pure: false, .. } => did::STORE,
                _ => 0,
            };
            if flag != 0 && std::mem::replace(&mut noted, (b.block, flag)) != (b.block, flag) {
                let flag = b.constant(Type::I64, flag);
                Self::add(b, self.lately, flag);
            }
            Rewrite::Keep
        });
    }
}
