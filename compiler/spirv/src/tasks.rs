//! `task_sequence`, in the form that DPC++ 2024 gives it.
//!
//! A function that is used as a task becomes an autorun kernel, which takes arguments from one channel and puts
//! results into another. It has as many copies as the program may have sequences of it at once. Creating a sequence
//! claims a free copy, by writing the object's address into a table.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirv::{FunctionParameterAttribute, Op as Spv};
use tandem_clc::emit::Lanes;
use tandem_ir::{Channel, ChannelId, Function, Global, GlobalId, Kernel, Module, Query, Space};

use crate::body::Writer;
use crate::declarations::Declarations;
use crate::symbols::{FunctionInfo, Parameter};
use crate::types::Ty;
use crate::words::Instruction;
use crate::{Error, Id, Output, Result, names};

/// How many sequences one place in a loop is taken to keep alive at once.
const COPIES_IN_LOOP: u32 = 16;
const MAX_COPIES: u32 = 256;

pub struct Task {
    pub name: String,
    /// A structure of the arguments, with objects in place of pointers that stand for copies.
    pub arguments: Ty,
    pub result: Rc<Ty>,
    /// 1 if the function's first parameter is the address for its result, else 0.
    pub first_argument: usize,
    pub requests: ChannelId,
    pub responses: ChannelId,
    /// Its entries in [`Tasks::owners`].
    pub entries: std::ops::Range<u32>,
}

#[derive(Default)]
pub struct Tasks {
    /// By function.
    pub all: BTreeMap<Id, Task>,
    pub owners: GlobalId,
    pub entry_count: u32,
}

/// For each function, the places that start it: the function that each is in, and how often it counts.
type Callers = FxHashMap<Id, Vec<(Id, u32)>>;

impl Tasks {
    pub fn new(declarations: &Declarations, module: &mut Module) -> Result<Self, Error> {
        let mut tasks = Self::default();
        let creates = || {
            declarations
                .functions
                .values()
                .flat_map(|function| function.body)
                .filter(|inst| inst.op == Spv::TaskSequenceCreateALTERA)
        };
        if creates().next().is_none() {
            return Ok(tasks);
        }
        let ([calls, sequences], mut counts) = (callers(declarations), FxHashMap::default());
        for create in creates() {
            let id = started(declarations, create).ok_or_else(|| create.fail("an operand is missing".into()))?;
            if !tasks.all.contains_key(&id) {
                let copies = sum(&sequences, id, &mut |caller| instances([&calls, &sequences], caller, &mut counts));
                let entries = tasks.entry_count..tasks.entry_count + copies;
                tasks.entry_count = entries.end;
                let task =
                    declarations.function(id).and_then(|function| Task::new(declarations, function, entries, module));
                tasks.all.insert(id, task.map_err(|reason| create.fail(reason))?);
            }
        }
        let (name, size) = ("task sequences".to_owned(), 8 * u64::from(tasks.entry_count));
        tasks.owners = module.globals.push(Global { name, space: Space::Global, size, align: 8, ..Global::default() });
        Ok(tasks)
    }
}

/// The function that an instruction calls or makes a sequence of.
fn started(declarations: &Declarations, inst: &Instruction) -> Option<Id> {
    match inst.op {
        Spv::FunctionCall => inst.operands.get(2).copied(),
        Spv::TaskSequenceCreateALTERA => Some(declarations.origins.root(*inst.operands.get(3)?)),
        _ => None,
    }
}

/// The calls, and the creations of sequences. What lies between a label and a later branch to it is in a loop.
fn callers(declarations: &Declarations) -> [Callers; 2] {
    let mut callers = [Callers::default(), Callers::default()];
    for (&caller, function) in &declarations.functions {
        let labels = function.body.iter().zip(0..).filter(|(inst, _)| inst.op == Spv::Label);
        let labels: FxHashMap<_, usize> =
            labels.filter_map(|(inst, index)| Some((*inst.operands.first()?, index))).collect();
        let mut loop_start = usize::MAX;
        for (index, inst) in function.body.iter().enumerate().rev() {
            if matches!(inst.op, Spv::Branch | Spv::BranchConditional) {
                loop_start =
                    inst.operands.iter().filter_map(|target| labels.get(target).copied()).fold(loop_start, usize::min);
            } else if let Some(callee) = started(declarations, inst) {
                let site = (caller, if loop_start < index { COPIES_IN_LOOP } else { 1 });
                callers[usize::from(inst.op != Spv::FunctionCall)].entry(callee).or_default().push(site);
            }
        }
    }
    callers
}

fn sum(callers: &Callers, function: Id, instances: &mut dyn FnMut(Id) -> u32) -> u32 {
    let sites = callers.get(&function).into_iter().flatten();
    sites.fold(0, |total, &(caller, times)| (total + times * instances(caller)).min(MAX_COPIES))
}

/// How many copies of a function the design has once everything is inlined.
fn instances(callers: [&Callers; 2], function: Id, counts: &mut FxHashMap<Id, u32>) -> u32 {
    if let Some(&known) = counts.get(&function) {
        return known;
    }
    // This also ends a recursion, which a later stage reports.
    counts.insert(function, 1);
    let count = callers.map(|sites| sum(sites, function, &mut |caller| instances(callers, caller, counts)));
    let count = (count[0] + count[1]).clamp(1, MAX_COPIES);
    counts.insert(function, count);
    count
}

impl Task {
    fn new(
        declarations: &Declarations,
        function: &FunctionInfo,
        entries: std::ops::Range<u32>,
        module: &mut Module,
    ) -> Result<Self> {
        let is_result =
            |param: &&Parameter| declarations.decorations.has_attribute(param.id, FunctionParameterAttribute::Sret);
        let (first_argument, result) = match function.params.first().filter(is_result) {
            Some(param) => (1, declarations.pointee(&param.ty)?),
            None => (0, function.result.clone()),
        };
        let types = function.params[first_argument..]
            .iter()
            .map(|param| Rc::clone(param.by_value.as_ref().unwrap_or(&param.ty)));
        let arguments = Ty::structure(types.collect(), false)?;
        let mangled = &module.functions[function.id].name;
        let name = names::demangle(mangled).unwrap_or_else(|| mangled.clone());
        let mut channel = |role: &str, bytes: u64| {
            let (name, dimensions) = (format!("{role} of task {name}"), vec![entries.len() as u32]);
            module.channels.push(Channel {
                name,
                dimensions,
                packet_size: bytes.max(1) as u32,
                depth: 1,
                ..Channel::default()
            })
        };
        let (requests, responses) = (channel("calls", arguments.size), channel("results", result.size));
        Ok(Self { name, arguments, result, first_argument, requests, responses, entries })
    }
}

pub fn add_kernels(declarations: &Declarations, output: &mut Output) -> Result<(), Error> {
    for (id, task) in &declarations.tasks.all {
        let function = &declarations.functions[id];
        let name = format!("{}.task", output.module.functions[function.id].name);
        let mut func = Function::new(name.clone(), &[], &[]);
        func.pos = output.module.functions[function.id].pos;
        serve(&mut Writer::new(declarations, &mut func, output), task, function)
            .map_err(|reason| function.header.fail(reason))?;
        output.module.kernels.push(Kernel {
            name,
            label: Some(format!("task {}", task.name)),
            pos: func.pos,
            function: output.module.functions.push(func),
            autorun: true,
            max_work_dim: Some(0),
            compute_units: Some([task.entries.len() as u32, 1, 1]),
            ..Kernel::default()
        });
    }
    Ok(())
}

fn serve(writer: &mut Writer, task: &Task, function: &FunctionInfo) -> Result {
    let [request, response] = [&task.arguments, &task.result].map(|ty| writer.packet(ty));
    let code = &mut writer.emit.code;
    let (head, copy) = (code.func.add_block(), code.query(Query::ComputeId, 0));
    code.jump(head, &[]);
    (code.block, code.pos) = (head, code.func.pos);
    writer.transfer(task.requests, copy, request, false);
    let mut args = Lanes::from_elem(response, task.first_argument);
    for (param, index) in function.params[task.first_argument..].iter().zip(0..) {
        let address = writer.emit.code.ptr_offset(request, task.arguments.member(index)?.1 as i64);
        match param.by_value {
            Some(_) => args.push(address),
            None => args.extend(writer.load(Space::Private.into(), &param.ty, address)?),
        }
    }
    let results = writer.emit.call(function.id, &args, &function.result.leaf_types()?);
    writer.store(Space::Private.into(), &function.result, response, &results)?;
    writer.transfer(task.responses, copy, response, true);
    writer.emit.code.jump(head, &[]);
    Ok(())
}
