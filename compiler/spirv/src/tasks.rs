//! `task_sequence`, in the form that DPC++ 2024 gives it.
//!
//! A function that is used as a task becomes an autorun kernel, which takes arguments from one channel and puts
//! results into another. It has as many copies as the program may have sequences of it at once. Creating a sequence
//! claims a free copy, by writing the object's address into a table.

use std::collections::{BTreeMap, btree_map, hash_map};
use std::ops::Range;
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
    pub entries: Range<u32>,
}

#[derive(Default)]
pub struct Tasks {
    /// By function.
    pub all: BTreeMap<Id, Task>,
    /// A table with a word for each copy of each task: the address of the sequence that has it, or 0.
    pub owners: GlobalId,
    pub entry_count: u32,
}

/// A place that calls a function or makes a sequence of it.
struct Site {
    /// The function that it is in.
    caller: Id,
    is_sequence: bool,
    /// How many copies it takes for each copy of the caller.
    copies: u32,
}

/// Works out how many copies of each function the design has once everything is inlined.
struct Census {
    /// By the function that they start.
    sites: FxHashMap<Id, Vec<Site>>,
    counts: FxHashMap<Id, u32>,
}

impl Tasks {
    pub fn new(declarations: &Declarations, module: &mut Module) -> Result<Self, Error> {
        let mut tasks = Self::default();
        let instructions = declarations.functions.values().flat_map(|function| function.body);
        let creations: Vec<_> = instructions.filter(|inst| inst.op == Spv::TaskSequenceCreateALTERA).collect();
        if creations.is_empty() {
            return Ok(tasks);
        }
        let census = Census::new(declarations);
        for creation in creations {
            tasks.add(declarations, creation, &census, module).map_err(|reason| creation.fail(reason))?;
        }
        let (name, size) = ("task sequences".to_owned(), 8 * u64::from(tasks.entry_count));
        tasks.owners = module.globals.push(Global { name, space: Space::Global, size, align: 8, ..Global::default() });
        Ok(tasks)
    }

    fn add(
        &mut self,
        declarations: &Declarations,
        creation: &Instruction,
        census: &Census,
        module: &mut Module,
    ) -> Result {
        let id = started(declarations, creation).ok_or("an operand is missing")?;
        if let btree_map::Entry::Vacant(new) = self.all.entry(id) {
            let entries = self.entry_count..self.entry_count + census.copies(id, |site| site.is_sequence);
            self.entry_count = entries.end;
            new.insert(Task::new(declarations, declarations.function(id)?, entries, module)?);
        }
        Ok(())
    }
}

/// The function that an instruction calls or makes a sequence of.
fn started(declarations: &Declarations, inst: &Instruction) -> Option<Id> {
    match (inst.op, inst.operands) {
        (Spv::FunctionCall, &[_, _, function, ..]) => Some(function),
        (Spv::TaskSequenceCreateALTERA, &[_, _, _object, function, ..]) => Some(declarations.origins.root(function)),
        _ => None,
    }
}

/// What lies between a label and a later branch to it is in a loop.
fn sites(declarations: &Declarations) -> FxHashMap<Id, Vec<Site>> {
    let mut sites = FxHashMap::<_, Vec<_>>::default();
    for (&caller, function) in &declarations.functions {
        let labels = function.body.iter().enumerate().filter(|(_, inst)| inst.op == Spv::Label);
        let labels: FxHashMap<_, _> =
            labels.filter_map(|(index, inst)| Some((inst.operands.first()?, index))).collect();
        let mut loop_start = usize::MAX;
        for (index, inst) in function.body.iter().enumerate().rev() {
            if matches!(inst.op, Spv::Branch | Spv::BranchConditional) {
                let targets = inst.operands.iter().filter_map(|target| labels.get(target).copied());
                loop_start = targets.fold(loop_start, usize::min);
            } else if let Some(callee) = started(declarations, inst) {
                let copies = if loop_start < index { COPIES_IN_LOOP } else { 1 };
                sites.entry(callee).or_default().push(Site {
                    caller,
                    is_sequence: inst.op != Spv::FunctionCall,
                    copies,
                });
            }
        }
    }
    sites
}

impl Census {
    /// Counts each function after its callers.
    fn new(declarations: &Declarations) -> Self {
        let mut census = Self { sites: sites(declarations), counts: FxHashMap::default() };
        let mut work: Vec<_> = declarations.functions.keys().map(|&function| (function, false)).collect();
        while let Some((function, has_callers_counted)) = work.pop() {
            if has_callers_counted {
                census.counts.insert(function, census.copies(function, |_| true).max(1));
            } else if let hash_map::Entry::Vacant(unseen) = census.counts.entry(function) {
                // This stands in for the count in a recursion, which a later stage reports.
                unseen.insert(1);
                work.push((function, true));
                work.extend(census.sites.get(&function).into_iter().flatten().map(|site| (site.caller, false)));
            }
        }
        census
    }

    /// The copies of a function that some of its sites take.
    fn copies(&self, function: Id, counts: fn(&&Site) -> bool) -> u32 {
        let sites = self.sites.get(&function).into_iter().flatten().filter(counts);
        sites.fold(0, |total, site| (total + site.copies * self.counts[&site.caller]).min(MAX_COPIES))
    }
}

impl Task {
    fn new(
        declarations: &Declarations,
        function: &FunctionInfo,
        entries: Range<u32>,
        module: &mut Module,
    ) -> Result<Self> {
        let is_result =
            |param: &&Parameter| declarations.decorations.has_attribute(param.id, FunctionParameterAttribute::Sret);
        let (first_argument, result) = match function.params.first().filter(is_result) {
            Some(param) => (1, declarations.pointee(&param.ty)?),
            None => (0, function.result.clone()),
        };
        let passed = |param: &Parameter| Rc::clone(param.by_value.as_ref().unwrap_or(&param.ty));
        let arguments = Ty::structure(function.params[first_argument..].iter().map(passed).collect(), false)?;
        let mangled = &module.functions[function.id].name;
        let name = names::demangle(mangled).unwrap_or_else(|| mangled.clone());
        let mut channel = |role: &str, bytes: u64| {
            let (name, dimensions) = (format!("{role} of task {name}"), vec![entries.len() as u32]);
            let packet_size = bytes.max(1) as u32;
            module.channels.push(Channel { name, dimensions, packet_size, depth: 1, ..Channel::default() })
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

/// Takes a request, calls the function and gives the response, for ever.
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
