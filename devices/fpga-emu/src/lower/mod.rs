//! Turns a flattened kernel into code that runs under the scheduler.
//!
//! A transfer on a ring becomes a test, a copy and a counter; only waiting calls out. `Query::DeviceState` is the
//! [`Task`], so one compiled function serves all copies of a kernel.

mod loops;
mod polling;
mod probes;
mod turns;

use std::mem::offset_of;
use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use tandem_cpu::{CompiledKernel, Image};
use tandem_ir::{
    BinaryOp, Builder, Cast, Condition, FuncId, Function, Module, Op, Pos, Query, Rewrite, Space, Terminator, Type,
    Value,
};
use tandem_pipes::{End, Inline, Ring, Transfer};
use tandem_runtime::device::Launch;
use tandem_services::check::{self, Checked, Checker, Level};

pub use polling::{may_spin, might_spin};
pub use probes::has_probes;

use crate::circuit::{Circuit, Code};
use crate::design::{Sources, Stage};
use crate::schedule::Task;
use crate::schedule::hooks::Hook;

/// A place where a kernel may wait. Code passes its index to the scheduler.
#[derive(Clone, Copy)]
pub struct Site {
    pub pos: Pos,
    pub kind: SiteKind,
}

#[derive(Clone, Copy)]
pub enum SiteKind {
    Transfer { end: End, bytes: u32, blocking: bool },
    Loop { watches_memory: bool },
}

#[derive(Clone, Default)]
pub struct Sites(pub Vec<Site>);

impl Sites {
    fn add(&mut self, pos: Pos, kind: SiteKind) -> u64 {
        self.0.push(Site { pos, kind });
        self.0.len() as u64 - 1
    }

    fn add_loop(&mut self, pos: Pos, watches_memory: bool) -> u64 {
        self.add(pos, SiteKind::Loop { watches_memory })
    }
}

/// What a launch decides about the code.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Variant {
    pub kernel: usize,
    /// The launch has one work-item.
    pub single: bool,
    /// A group has more than one work-item.
    pub grouped: bool,
    /// The parameters whose pipes need more than a plain ring operation.
    pub called_pipes: Vec<usize>,
}

/// A kernel that gives way where it must, and still lacks its checks and its transfers.
pub struct Lowering {
    variant: Variant,
    sites: Sites,
    has_turns: bool,
    checker: Checker<Code>,
}

impl Lowering {
    pub fn new(circuit: &Circuit, stage: &Stage, variant: Variant, checks: Level) -> Result<Self, String> {
        let (module, kernel) = (&*circuit.module, &circuit.module.kernels[variant.kernel]);
        let mut with_turns = variant.grouped.then(|| module.clone());
        with_turns.take_if(|module| !turns::take_turns(module));
        let mut func =
            with_turns.as_ref().map_or_else(|| Ok(stage.flat.clone()), |module| tandem_opt::flatten(module, kernel))?;
        if kernel.autorun && !variant.grouped {
            repeat_for_ever(&mut func);
        }
        let options = polling::Options {
            feeds_itself: circuit.design.feeds_itself(module, stage),
            interleaved: func.instructions().any(|inst| func[inst].op == Op::Barrier) && variant.grouped,
            restarts: kernel.autorun && variant.grouped,
        };
        let mut sites = Sites::default();
        polling::give_way_in_loops(&mut func, &options, &mut sites);
        let checker = Checker::new(&circuit.module, variant.kernel, func, checks);
        Ok(Self { variant, sites, has_turns: with_turns.is_some(), checker })
    }

    /// With a seed, every transfer is also a point where another kernel may take over.
    pub fn finish(&self, circuit: &Circuit, image: &Arc<Image>, launch: &Launch, seeded: bool) -> Checked<Code> {
        let device = check::Device {
            state: &|b| task_field(b, Type::PTR, offset_of!(Task, checks)),
            on_stop: &|b| _ = call_hook(b, Hook::Finish, Type::VOID, &[]),
            adds_barriers: self.has_turns,
        };
        self.checker.check(
            launch,
            || launch.range.local.unwrap_or([1; 3]),
            &device,
            |mut func| {
                let (Variant { kernel, single, .. }, mut sites) = (&self.variant, self.sites.clone());
                lower_transfers(circuit, &mut func, &self.variant, seeded, &mut sites);
                if circuit.timed.is_some() {
                    probes::lower_probes(&mut func, &mut sites);
                }
                if *single {
                    never_return(&mut func);
                }
                lower_addresses(circuit, &mut func);
                tandem_opt::optimize(&circuit.module, &circuit.module.kernels[*kernel], &mut func);
                Code { kernel: CompiledKernel::serial(image, *kernel, func), sites: sites.0 }
            },
        )
    }
}

/// For each function, whether `test` holds for it or for one that it calls.
pub fn functions_that(module: &Module, test: impl Fn(&Function) -> bool) -> SecondaryMap<FuncId, bool> {
    let (mut callers, mut found) = (SecondaryMap::<FuncId, Vec<FuncId>>::new(), SecondaryMap::new());
    for (id, node) in module.functions.iter().flat_map(|(id, func)| func.values.values().map(move |node| (id, node))) {
        if let Op::Call(callee) = node.op {
            callers[callee].push(id);
        }
    }
    let mut unvisited: Vec<_> = module.functions.iter().filter(|(_, func)| test(func)).map(|(id, _)| id).collect();
    while let Some(id) = unvisited.pop() {
        if !std::mem::replace(&mut found[id], true) {
            unvisited.extend(&callers[id]);
        }
    }
    found
}

/// An autorun kernel starts again when it returns.
fn repeat_for_ever(func: &mut Function) {
    let start = func.add_block();
    func[start].insts = std::mem::take(&mut func[Function::ENTRY].insts);
    func[start].term = std::mem::replace(&mut func[Function::ENTRY].term, Terminator::Jump(start.into()));
    for block in func.reverse_postorder() {
        if matches!(func[block].term, Terminator::Return(_)) {
            func[block].term = Terminator::Jump(start.into());
        }
    }
}

/// The loops over groups that will surround the kernel then vanish, and hold no registers across its waits.
fn never_return(func: &mut Function) {
    let end = func.add_block();
    for block in func.reverse_postorder() {
        if matches!(func[block].term, Terminator::Return(_) | Terminator::Stop) {
            func[block].term = Terminator::Jump(end.into());
        }
    }
    let mut b = Builder::new(func, end);
    call_hook(&mut b, Hook::Finish, Type::VOID, &[]);
    b.jump(end, &[]);
}

fn task(b: &mut Builder) -> Value {
    let state = b.query(Query::DeviceState, 0);
    b.cast(Cast::Bitcast, Type::PTR, state)
}

fn task_field(b: &mut Builder, ty: Type, offset: usize) -> Value {
    let task = task(b);
    let field = b.ptr_offset(task, offset as i64);
    b.load(Space::Constant, ty, field)
}

/// Calls a hook, which gets the task before `args`.
fn call_hook(b: &mut Builder, hook: Hook, result: Type, args: &[Value]) -> Value {
    let first = [task_field(b, Type::PTR, offset_of!(Task, hooks) + 8 * hook as usize), task(b)];
    b.push(Op::CallIndirect, result, &[&first, args].concat())
}

fn lower_transfers(circuit: &Circuit, func: &mut Function, variant: &Variant, seeded: bool, sites: &mut Sites) {
    let sources = Sources::new(func);
    Transfer::replace_all(func, |b, transfer| {
        let Transfer { end, bytes, blocking, ring, .. } = transfer;
        let site = b.constant(Type::I64, sites.add(b.pos, SiteKind::Transfer { end, bytes, blocking }));
        if seeded {
            call_hook(b, Hook::Shuffle, Type::VOID, &[]);
        }
        let is_plain = |&source: &Value| match b.func[source].op {
            Op::Channel(channel) => circuit.is_plain(channel, bytes),
            _ => variant.called_pipes.iter().all(|&param| b.func.params()[param] != source),
        };
        if !sources.of_handle(b.func, ring).is_some_and(|sources| sources.iter().all(is_plain)) {
            return transfer.by_call(b, |b, packet| {
                let moved = call_hook(b, Hook::Transfer, Type::I64, &[ring, site, packet]);
                b.compare_const(Condition::Ne, moved, 0)
            });
        }
        let (capacity, may_stray) = match b.func[ring].op {
            Op::Channel(channel) => {
                let (declared, index) = (&circuit.module.channels[channel], b.func.as_const(b.func[ring].args[0]));
                (Some(circuit.capacity(channel)), index.is_none_or(|index| index >= declared.count()))
            }
            _ => (None, !b.func.params().contains(&ring)),
        };
        // A timeline must hear of each read before the write for which it makes room.
        let inline = Inline { transfer, capacity, lends: circuit.timed.is_none() };
        if blocking {
            blocking_transfer(b, &inline, site)
        } else {
            attempted_transfer(b, &inline, may_stray.then_some(site))
        }
    });
}

fn cold_block(b: &mut Builder) -> tandem_ir::Block {
    let block = b.func.add_block();
    b.func[block].cold = true;
    block
}

fn blocking_transfer(b: &mut Builder, inline: &Inline, site: Value) -> Value {
    let (wait, go) = (cold_block(b), b.func.add_block());
    let ready = inline.is_ready(b);
    b.branch(ready, go, wait);
    b.block = wait;
    inline.lend_room(b, true);
    call_hook(b, Hook::Block, Type::VOID, &[inline.transfer.ring, site]);
    inline.lend_room(b, false);
    let ready = inline.is_ready(b);
    b.branch(ready, go, wait);
    b.block = go;
    move_and_wake(b, inline);
    b.constant(Type::BOOL, 1)
}

/// `check` is the site, if a failure may be due to an index out of range.
fn attempted_transfer(b: &mut Builder, inline: &Inline, check: Option<Value>) -> Value {
    let (go, fail, next) = (b.func.add_block(), b.func.add_block(), b.func.add_block());
    let ready = inline.is_ready(b);
    b.branch(ready, go, fail);
    b.block = fail;
    if let Some(site) = check {
        call_hook(b, Hook::CheckIndex, Type::VOID, &[inline.transfer.ring, site]);
    }
    b.jump(next, &[]);
    b.block = go;
    move_and_wake(b, inline);
    b.jump(next, &[]);
    b.block = next;
    ready
}

/// Waking is `Engine::push` in line: it costs no call, and so no spills.
fn move_and_wake(b: &mut Builder, inline: &Inline) {
    inline.move_packet(b);
    let (wake, next) = (b.func.add_block(), b.func.add_block());
    let field = inline.waiter(b);
    let waiter = b.load(Space::Global, Type::PTR, field);
    let waits = b.compare_const(Condition::Ne, waiter, 0);
    b.branch(waits, wake, next);
    b.block = wake;
    let null = b.constant(Type::PTR, 0);
    b.store(Space::Global, field, null);
    let engine = b.ptr_offset(waiter, offset_of!(Task, engine) as i64);
    let tail = b.load(Space::Global, Type::PTR, engine);
    let last = b.load(Space::Global, Type::PTR, tail);
    b.store(Space::Global, last, waiter);
    b.store(Space::Global, tail, waiter);
    b.jump(next, &[]);
    b.block = next;
}

fn lower_addresses(circuit: &Circuit, func: &mut Function) {
    func.rewrite(|b, _, node| match node.op {
        Op::Query(Query::ComputeId, axis) => {
            Rewrite::With(task_field(b, Type::I64, offset_of!(Task, id) + 8 * usize::from(axis)))
        }
        Op::Channel(channel) => {
            let declared = &circuit.module.channels[channel];
            let index = b.binary_const(BinaryOp::UMin, node.args[0], declared.count());
            let offset =
                b.binary_const(BinaryOp::Mul, index, Ring::stride(circuit.capacity(channel), declared.packet_size));
            // One register reaches every ring, where constant addresses would take several each.
            let anchor = task_field(b, Type::PTR, offset_of!(Task, anchor));
            let first =
                b.ptr_offset(anchor, circuit.rings[channel].get(0).address().wrapping_sub(circuit.anchor()) as i64);
            Rewrite::With(b.ptr_add(first, offset))
        }
        _ => Rewrite::Keep,
    });
}
