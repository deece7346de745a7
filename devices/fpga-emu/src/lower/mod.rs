//! Turns a flattened kernel into code that runs under the scheduler.
//!
//! `Query::DeviceState` is the [`Task`], so one compiled function serves all copies of a kernel.

mod loops;
mod polling;
mod probes;
mod transfers;
mod turns;

use std::mem::offset_of;
use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use tandem_cpu::{CompiledKernel, Image};
use tandem_ir::{Builder, Cast, FuncId, Function, Module, Op, Pos, Query, Space, Terminator, Type, Value};
use tandem_pipes::End;
use tandem_runtime::device::Launch;
use tandem_services::check::{self, Checked, Checker, Level};

pub use polling::{may_spin, might_spin};
pub use probes::has_probes;

use crate::circuit::Circuit;
use crate::design::Stage;
use crate::job::Code;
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
        let with_turns = variant.grouped.then(|| turns::with_turns(module)).flatten();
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
        let local_size = || launch.range.local.unwrap_or([1; 3]);
        self.checker.check(launch, local_size, &device, |func| self.compile(circuit, image, func, seeded))
    }

    fn compile(&self, circuit: &Circuit, image: &Arc<Image>, mut func: Function, seeded: bool) -> Code {
        let (kernel, mut sites) = (self.variant.kernel, self.sites.clone());
        transfers::lower_transfers(circuit, &mut func, &self.variant, seeded, &mut sites);
        if circuit.timed.is_some() {
            probes::lower_probes(&mut func, &mut sites);
        }
        if self.variant.single {
            never_return(&mut func);
        }
        transfers::lower_addresses(circuit, &mut func);
        tandem_opt::optimize(&circuit.module, &circuit.module.kernels[kernel], &mut func);
        Code { kernel: CompiledKernel::serial(image, kernel, func), sites: sites.0 }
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

fn cold_block(b: &mut Builder) -> tandem_ir::Block {
    let block = b.func.add_block();
    b.func[block].cold = true;
    block
}
