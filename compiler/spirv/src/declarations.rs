//! Everything in a module but the bodies of its functions.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirv::{
    AddressingModel, Decoration, ExecutionMode, ExecutionModel, NonsemanticShaderDebuginfo100Op as DebugOp, Op,
};

use crate::debug::{DebugInfo, Flavour, Record};
use crate::decorations::Decorations;
use crate::origins::Origins;
use crate::symbols::{FunctionInfo, Symbol};
use crate::tasks::Tasks;
use crate::types::{Kind, Ty};
use crate::words::{Instruction, first, split, string};
use crate::{Error, Id, Output, Result, body, capabilities, ensure};

/// A set of extended instructions.
#[derive(Clone, Copy)]
pub enum Set {
    OpenCl,
    Debug(Flavour),
    Ignored,
}

/// A constant or a variable, which each function that names it translates for itself.
pub struct Definition<'w> {
    pub inst: Instruction<'w>,
    pub ty: Id,
    /// What follows the result's id, with that of any continuing instruction.
    pub operands: Vec<u32>,
}

pub struct Mode<'w> {
    pub kind: ExecutionMode,
    pub operands: &'w [u32],
    /// The operands name constants, rather than being numbers.
    pub has_ids: bool,
}

#[derive(Default)]
pub struct Declarations<'w> {
    pub names: FxHashMap<Id, String>,
    pub decorations: Decorations<'w>,
    pub debug: DebugInfo<'w>,
    pub origins: Origins,
    pub sets: FxHashMap<Id, Set>,
    pub entry_points: Vec<Instruction<'w>>,
    /// By function.
    pub modes: FxHashMap<Id, Vec<Mode<'w>>>,
    /// No kernel forbids fusing multiplications and additions.
    pub may_contract: bool,
    types: FxHashMap<Id, Rc<Ty>>,
    pub definitions: FxHashMap<Id, Definition<'w>>,
    pub specializations: FxHashMap<u32, &'w [u8]>,
    pub symbols: FxHashMap<Id, Symbol>,
    pub functions: BTreeMap<Id, FunctionInfo<'w>>,
    pub tasks: Tasks,
}

pub fn specialization_sizes(instructions: &[Instruction]) -> Result<Vec<(u32, usize)>, Error> {
    let (mut decorations, mut sizes, mut found) = (Decorations::default(), FxHashMap::default(), Vec::new());
    for inst in instructions {
        decorations.add(inst).map_err(|reason| inst.fail(reason))?;
        match (inst.op, inst.operands) {
            (Op::TypeBool | Op::TypeInt | Op::TypeFloat, &[id, ref rest @ ..]) => {
                sizes.extend(Ty::simple(inst.op, rest).ok().flatten().map(|ty| (id, ty.size as usize)));
            }
            (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, &[ty, id, ..]) => {
                found.extend(decorations.number(id, Decoration::SpecId).zip(sizes.get(&ty).copied()));
            }
            _ => {}
        }
    }
    found.sort_unstable();
    found.dedup();
    Ok(found)
}

fn defines_value(op: Op) -> bool {
    matches!(
        op,
        Op::Constant
            | Op::ConstantTrue
            | Op::ConstantFalse
            | Op::ConstantNull
            | Op::ConstantComposite
            | Op::ConstantSampler
            | Op::ConstantPipeStorage
            | Op::ConstantFunctionPointerINTEL
            | Op::SpecConstant
            | Op::SpecConstantTrue
            | Op::SpecConstantFalse
            | Op::SpecConstantComposite
            | Op::SpecConstantOp
            | Op::Undef
            | Op::Variable
    )
}

fn is_ignored(op: Op) -> bool {
    matches!(
        op,
        Op::Nop
            | Op::Extension
            | Op::Source
            | Op::SourceContinued
            | Op::SourceExtension
            | Op::ModuleProcessed
            | Op::MemberName
            | Op::NoLine
            | Op::MemberDecorate
            | Op::MemberDecorateString
            | Op::DecorationGroup
            | Op::GroupMemberDecorate
            | Op::AliasDomainDeclINTEL
            | Op::AliasScopeDeclINTEL
            | Op::AliasScopeListDeclINTEL
    )
}

/// Whether an instruction holds more operands for the one before.
fn continues(op: Op) -> bool {
    matches!(
        op,
        Op::TypeStructContinuedINTEL | Op::ConstantCompositeContinuedINTEL | Op::SpecConstantCompositeContinuedINTEL
    )
}

impl<'w> Declarations<'w> {
    pub fn read(
        instructions: &'w [Instruction<'w>],
        specializations: FxHashMap<u32, &'w [u8]>,
        output: &mut Output,
    ) -> Result<Self, Error> {
        let mut this =
            Self { specializations, origins: Origins::new(instructions), may_contract: true, ..Self::default() };
        let (mut rest, mut variables) = (instructions, Vec::<&Instruction>::new());
        while let Some((inst, after)) = rest.split_first() {
            let length = match inst.op {
                Op::Function => after.iter().position(|inst| inst.op == Op::FunctionEnd).map(|length| length + 1),
                _ => Some(after.iter().take_while(|inst| continues(inst.op)).count()),
            };
            let (own, after) = after.split_at(length.ok_or_else(|| inst.fail("the function has no end".into()))?);
            this.declare(inst, own, output).map_err(|reason| inst.fail(reason))?;
            variables.extend((inst.op == Op::Variable).then_some(inst));
            rest = after;
        }
        for inst in variables {
            this.initialise(inst.operands[1], output).map_err(|reason| inst.fail(reason))?;
        }
        this.shorten_channel_names(&mut output.module);
        this.tasks = Tasks::new(&this, &mut output.module)?;
        Ok(this)
    }

    /// `own` are the instructions that belong to this one.
    fn declare(&mut self, inst: &Instruction<'w>, own: &'w [Instruction<'w>], output: &mut Output) -> Result {
        let all_operands =
            |skipped| inst.operands[skipped..].iter().chain(own.iter().flat_map(|more| more.operands)).copied();
        match inst.op {
            Op::Capability => capabilities::check(first::<1>(inst.operands)?[0])?,
            Op::MemoryModel => {
                let [addressing] = first(inst.operands)?;
                ensure!(addressing == AddressingModel::Physical64 as u32, "only 64-bit addresses are supported");
            }
            Op::EntryPoint => {
                ensure!(first(inst.operands)? == [ExecutionModel::Kernel as u32], "only kernels are supported");
                self.entry_points.push(*inst);
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                let ([function, mode], operands) = split(inst.operands)?;
                self.may_contract &= mode != ExecutionMode::ContractionOff as u32;
                let has_ids = inst.op == Op::ExecutionModeId;
                let mode = ExecutionMode::from_u32(mode).map(|kind| Mode { kind, operands, has_ids });
                self.modes.entry(function).or_default().extend(mode);
            }
            Op::ExtInstImport | Op::Name | Op::String => self.declare_text(inst)?,
            Op::Decorate | Op::DecorateId | Op::DecorateString | Op::GroupDecorate => self.decorations.add(inst)?,
            Op::Line | Op::ExtInst => self.declare_debug(inst, output),
            Op::Function => {
                own.iter().for_each(|inst| self.declare_debug(inst, output));
                self.declare_function(inst, &own[..own.len() - 1], output)?;
            }
            op if defines_value(op) => {
                let ([ty, id], literal) = split(inst.operands)?;
                self.debug.numbers.extend(literal.first().filter(|_| inst.op == Op::Constant).map(|&word| (id, word)));
                let definition = Definition { inst: *inst, ty, operands: all_operands(2).collect() };
                ensure!(self.definitions.insert(id, definition).is_none(), "%{id} is defined twice");
                self.declare_symbol(id, &mut output.module)?;
            }
            op if is_ignored(op) => {}
            _ => {
                let [id] = first(inst.operands)?;
                let ty = self.new_type(inst.op, id, &all_operands(1).collect::<Vec<_>>(), output)?;
                self.types.insert(id, Rc::new(ty));
            }
        }
        Ok(())
    }

    fn declare_text(&mut self, inst: &Instruction) -> Result {
        let ([id], rest) = split(inst.operands)?;
        let text = string(rest)?.0;
        if inst.op != Op::ExtInstImport {
            let texts = if inst.op == Op::Name { &mut self.names } else { &mut self.debug.strings };
            texts.insert(id, text);
            return Ok(());
        }
        let set = match text.as_str() {
            "OpenCL.std" => Set::OpenCl,
            "OpenCL.DebugInfo.100" => Set::Debug(Flavour::Literal),
            "NonSemantic.Shader.DebugInfo.100" => Set::Debug(Flavour::Constant),
            "NonSemantic.Shader.DebugInfo.200" => Set::Debug(Flavour::Columns),
            other if other.starts_with("NonSemantic.") || other == "SPIRV.debug" => Set::Ignored,
            other => return Err(format!("the instruction set `{other}` is not supported")),
        };
        self.sets.insert(id, set);
        Ok(())
    }

    /// What an `OpExtInst` says, if it is debug information.
    pub fn debug_record(&self, inst: &Instruction<'w>) -> Option<Record<'w>> {
        let ([_, _, set, op], operands) = split(inst.operands).ok()?;
        let Set::Debug(flavour) = *self.sets.get(&set)? else { return None };
        Some(Record { flavour, op: DebugOp::from_u32(op)?, operands })
    }

    fn declare_debug(&mut self, inst: &Instruction<'w>, output: &mut Output) {
        let file = match (inst.op, self.debug_record(inst).filter(|_| inst.op == Op::ExtInst)) {
            (Op::Line, _) => inst.operands.first(),
            (_, Some(record)) if record.op == DebugOp::DebugLine => record.operands.first(),
            (_, Some(record)) if record.op != DebugOp::DebugScope => {
                self.debug.records.insert(inst.operands[1], record);
                record.operands.first().filter(|_| record.op == DebugOp::DebugSource)
            }
            _ => None,
        };
        if let Some(&name) = file {
            self.debug.add_file(name, &mut output.module);
        }
    }

    fn new_type(&self, op: Op, id: Id, operands: &[u32], output: &mut Output) -> Result<Ty> {
        if let Some(simple) = Ty::simple(op, operands)? {
            return Ok(simple);
        }
        match (op, operands) {
            (Op::TypeVector, &[element, count]) => Ty::vector(self.ty(element)?, count),
            (Op::TypeArray, &[element, length]) => Ty::array(self.ty(element)?, body::integer(self, length, output)?),
            (Op::TypeRuntimeArray, &[element]) => Ty::array(self.ty(element)?, 0),
            (Op::TypeStruct, members) => {
                let members = members.iter().map(|&member| self.ty(member)).collect::<Result<_>>()?;
                Ty::structure(members, self.decorations.has(id, Decoration::CPacked))
            }
            (Op::TypeSampledImage, &[image]) => match self.ty(image)?.kind {
                Kind::Image(kind, _) => Ok(Ty::scalar(Kind::SampledImage(kind))),
                _ => Err("an image type is needed".into()),
            },
            _ => Err("the instruction is not supported here, or has the wrong length".into()),
        }
    }

    pub fn ty(&self, id: Id) -> Result<Rc<Ty>> {
        self.types.get(&id).cloned().ok_or_else(|| format!("%{id} is not a type"))
    }

    pub fn pointee(&self, pointer: &Ty) -> Result<Rc<Ty>> {
        match pointer.kind {
            Kind::Pointer(_, pointee) => self.ty(pointee),
            _ => Err("a pointer is needed".into()),
        }
    }

    pub fn definition(&self, id: Id) -> Result<&Definition<'w>> {
        self.definitions.get(&id).ok_or_else(|| format!("%{id} is not defined before it is used"))
    }

    pub fn function(&self, id: Id) -> Result<&FunctionInfo<'w>> {
        self.functions.get(&id).ok_or_else(|| format!("%{id} is not a function"))
    }

    /// The alignment of an object of this type that an id points to.
    pub fn alignment(&self, id: Id, ty: &Ty) -> u32 {
        let asked = self.decorations.number(id, Decoration::Alignment).filter(|align| align.is_power_of_two());
        asked.unwrap_or(1).max(ty.align)
    }
}
