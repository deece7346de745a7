//! The functions, variables and pipes of a module.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Decoration, FunctionParameterAttribute, Op};
use tandem_ir::{Channel, ChannelId, FuncId, Function, Global, GlobalId, Linkage, Module, Space};

use crate::declarations::Declarations;
use crate::types::{Ty, space};
use crate::words::{Instruction, first};
use crate::{Id, Output, Result, body, ensure, hints, names};

/// What a variable outside functions stands for.
#[derive(Clone, Copy)]
pub enum Symbol {
    Global(GlobalId),
    Channel(ChannelId),
    BuiltIn(BuiltIn),
}

/// A function that compilers leave to the runtime, or that it does better.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Special {
    /// A hook for Intel's profiler.
    Nothing,
    Copy,
    Fill,
    /// DPC++'s own only notes the failure where no host looks.
    AssertFail,
}

impl Special {
    fn named(name: &str) -> Option<Self> {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match name {
            "__assert_fail" | "__devicelib_assert_fail" => Some(Self::AssertFail),
            _ if starts(&["__itt_offload_"]) => Some(Self::Nothing),
            _ if starts(&["llvm.memmove.", "llvm.memcpy."]) => Some(Self::Copy),
            _ => starts(&["llvm.memset.", "spirv.llvm_memset_"]).then_some(Self::Fill),
        }
    }
}

pub struct Parameter {
    pub id: Id,
    pub ty: Rc<Ty>,
    /// For a pointer that stands for a copy of an object, that object's type.
    pub by_value: Option<Rc<Ty>>,
}

pub struct FunctionInfo<'w> {
    pub id: FuncId,
    pub header: Instruction<'w>,
    pub params: Vec<Parameter>,
    pub result: Rc<Ty>,
    /// From its first label on.
    pub body: &'w [Instruction<'w>],
    pub special: Option<Special>,
}

impl FunctionInfo<'_> {
    pub fn is_translated(&self) -> bool {
        self.special.is_none() && !self.body.is_empty()
    }
}

impl<'w> Declarations<'w> {
    fn name_and_linkage(&self, id: Id) -> (String, Linkage) {
        let name = || self.names.get(&id).cloned().unwrap_or_else(|| format!("%{id}"));
        self.decorations.linkage(id).unwrap_or_else(|| (name(), Linkage::Internal))
    }

    pub fn declare_function(
        &mut self,
        header: &Instruction<'w>,
        inside: &'w [Instruction<'w>],
        Output { module, budget, .. }: &mut Output,
    ) -> Result {
        let [result, id] = first(header.operands)?;
        let first_label = inside.iter().position(|inst| inst.op == Op::Label);
        let (before, body) = inside.split_at(first_label.unwrap_or(inside.len()));
        let (mut params, mut types, result) = (Vec::new(), Vec::new(), self.ty(result)?);
        for inst in before.iter().filter(|inst| inst.op == Op::FunctionParameter) {
            let [ty, id] = first(inst.operands)?;
            let (ty, is_copied) = (self.ty(ty)?, self.decorations.has_attribute(id, FunctionParameterAttribute::ByVal));
            types.extend(ty.leaf_types()?);
            budget.spend(ty.leaf_count as usize)?;
            params.push(Parameter { id, by_value: is_copied.then(|| self.pointee(&ty)).transpose()?, ty });
        }
        let (name, linkage) = self.name_and_linkage(id);
        let special = Special::named(&name);
        let mut function = Function::new(name, &types, &result.leaf_types()?);
        budget.spend(function.results.len())?;
        function.linkage = match linkage {
            _ if special.is_some() => Linkage::Internal,
            _ if body.is_empty() => Linkage::Import,
            Linkage::Import => return Err("an imported function has a body".into()),
            other => other,
        };
        let info = FunctionInfo { id: module.functions.push(function), header: *header, params, result, body, special };
        ensure!(self.functions.insert(id, info).is_none(), "%{id} is defined twice");
        Ok(())
    }

    /// Does nothing for a plain constant.
    pub fn declare_symbol(&mut self, id: Id, module: &mut Module) -> Result {
        let definition = self.definition(id)?;
        let built_in = self.decorations.number(id, Decoration::BuiltIn);
        let symbol = match (definition.inst.op, built_in) {
            (Op::Variable, Some(number)) => {
                Symbol::BuiltIn(BuiltIn::from_u32(number).ok_or("the built-in is unknown")?)
            }
            (Op::Variable, _) if !self.origins.is_pipe(id) => Symbol::Global(module.globals.push(self.global(id)?)),
            (Op::Variable | Op::ConstantPipeStorage, _) => Symbol::Channel(module.channels.push(self.channel(id))),
            _ => return Ok(()),
        };
        if let (Symbol::Channel(channel), Op::ConstantPipeStorage) = (symbol, definition.inst.op) {
            let channel = &mut module.channels[channel];
            [channel.packet_size, _, channel.depth] = first(&definition.operands)?;
        }
        self.symbols.insert(id, symbol);
        Ok(())
    }

    fn global(&self, id: Id) -> Result<Global> {
        let (definition, (name, linkage)) = (self.definition(id)?, self.name_and_linkage(id));
        let (ty, host_name) = (self.pointee(&*self.ty(definition.ty)?)?, self.decorations.host_name(id));
        let is_constant =
            self.decorations.has(id, Decoration::Constant) && host_name.is_none() && linkage != Linkage::Import;
        let space = match space(first::<1>(&definition.operands)?[0])? {
            Space::Global | Space::Private if is_constant => Space::Constant,
            Space::Private | Space::Generic => Space::Global,
            other => other,
        };
        let (size, align, hints) = (ty.size, self.alignment(id, &ty), hints::of(&self.decorations, id));
        Ok(Global { name, linkage, space, size, align, host_name, hints, ..Global::default() })
    }

    fn channel(&self, id: Id) -> Channel {
        let (name, linkage) = self.name_and_linkage(id);
        Channel {
            symbol: (linkage != Linkage::Internal).then(|| name.clone()),
            name: names::demangle(&name).unwrap_or(name),
            io: self.decorations.number(id, Decoration::IOPipeStorageALTERA).map(|number| number.to_string()),
            host_name: self.decorations.host_name(id),
            ..Channel::default()
        }
    }

    /// An initialiser may name variables that come after it.
    pub fn initialise(&self, id: Id, output: &mut Output) -> Result {
        let Some(&initialiser) = self.definition(id)?.operands.get(1) else { return Ok(()) };
        match self.symbols[&id] {
            Symbol::Global(global) if output.module.globals[global].space != Space::Local => {
                let image = body::image_of(self, initialiser, output)?;
                let global = &mut output.module.globals[global];
                (global.init, global.relocations) = (image.bytes, image.relocations);
            }
            // DPC++ describes a pipe by a structure that starts with its packet size, alignment and capacity.
            Symbol::Channel(channel) => {
                let mut bytes = body::image_of(self, initialiser, output)?.bytes;
                bytes.resize(size_of::<[u32; 3]>(), 0);
                let fields: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
                let channel = &mut output.module.channels[channel];
                [channel.packet_size, _, channel.depth] = first(&fields)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Names each pipe after the type that identifies it, unless another has the same.
    pub fn shorten_channel_names(&self, module: &mut Module) {
        let short = |channel: &Channel| names::first_template_argument(&channel.name).map(str::to_owned);
        let mut counts = FxHashMap::default();
        module.channels.values().for_each(|channel| *counts.entry(short(channel)).or_insert(0) += 1);
        for channel in module.channels.values_mut() {
            if let Some(name) = short(channel).filter(|_| counts[&short(channel)] == 1) {
                channel.name = name;
            }
        }
    }
}
