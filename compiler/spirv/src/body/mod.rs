//! Translates the instructions of functions.

mod arbitrary;
mod arithmetic;
mod atomic;
mod bits;
mod call;
mod composite;
mod constant;
mod control;
mod convert;
mod group;
mod image;
mod memory;
mod opencl;
mod pipe;
mod pointer;
mod task;
mod wide;
mod work_item;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirv::{Decoration, FPFastMathMode, Op as Spv};
use tandem_clc::emit::{Emitter, Lanes, Operand, Shape, Signature};
use tandem_ir::{Builder, Flags, Function, Op, SlotData, Space, Value};

pub use self::constant::{image_of, integer};
pub use self::control::translate;
use crate::debug::Cursor;
use crate::declarations::{Declarations, Set};
use crate::types::{Kind, Ty};
use crate::words::{Instruction, first, split};
use crate::{Budget, Id, Output, Result, ensure};

/// The translation of an id.
#[derive(Clone)]
pub struct Translated {
    pub ty: Rc<Ty>,
    pub lanes: Lanes,
    /// Where a pointer points, which casts to generic pointers do not hide.
    pub space: Space,
}

impl Translated {
    fn new(ty: Rc<Ty>, lanes: Lanes) -> Self {
        Self { space: if let Kind::Pointer(space, _) = ty.kind { space } else { Space::Generic }, ty, lanes }
    }

    fn operand(self) -> Operand {
        Operand { lanes: self.lanes, space: self.space }
    }

    /// The leaves of each lane of a vector, or of a lone scalar.
    fn elements(&self) -> impl Iterator<Item = &[Value]> + Clone {
        self.lanes.chunks(self.ty.element().leaf_count.max(1) as usize)
    }
}

/// An instruction that has a result.
struct Operation<'o> {
    op: Spv,
    ty: Rc<Ty>,
    id: Id,
    args: &'o [u32],
}

pub struct Writer<'w> {
    declarations: &'w Declarations<'w>,
    pub emit: Emitter<'w>,
    values: FxHashMap<Id, Translated>,
    cursor: Cursor,
    /// How many constants are being translated, one inside the other.
    nesting: u32,
    budget: &'w mut Budget,
}

impl<'w> Writer<'w> {
    pub fn new(declarations: &'w Declarations<'w>, func: &'w mut Function, output: &'w mut Output) -> Self {
        let Output { module, imports, budget } = output;
        let emit =
            Emitter { code: Builder::folding(func, Function::ENTRY), module, imports, float_flags: Flags::empty() };
        Self { declarations, emit, values: FxHashMap::default(), cursor: Cursor::default(), nesting: 0, budget }
    }

    /// Does something for one instruction, and counts what it makes against the limit.
    fn counted(&mut self, inst: &Instruction, translate: impl FnOnce(&mut Self) -> Result) -> Result {
        let before = self.emit.code.func.values.len();
        translate(self)?;
        let result = inst.operands.get(1).and_then(|id| self.values.get(id)).map_or(0, |result| result.lanes.len());
        self.budget.spend(result.max(self.emit.code.func.values.len() - before))
    }

    fn value(&mut self, id: Id) -> Result<Translated> {
        match self.values.get(&id) {
            Some(known) => Ok(known.clone()),
            None => self.module_value(id),
        }
    }

    fn values<const N: usize>(&mut self, operands: &[u32]) -> Result<[Translated; N]> {
        let values = first::<N>(operands)?.into_iter().map(|id| self.value(id)).collect::<Result<Vec<_>>>()?;
        values.try_into().map_err(|_| "an operand is missing".to_owned())
    }

    /// A value that is one scalar.
    fn scalar(&mut self, id: Id) -> Result<Value> {
        match self.value(id)?.lanes[..] {
            [only] => Ok(only),
            _ => Err(format!("%{id} is not a scalar")),
        }
    }

    /// A value that must be known when compiling.
    fn known(&mut self, id: Id) -> Result<u64> {
        let value = self.scalar(id)?;
        self.emit.code.func.as_const(value).ok_or_else(|| format!("%{id} is not a constant"))
    }

    fn pointer(&mut self, id: Id) -> Result<(Value, Translated)> {
        let value = self.value(id)?;
        ensure!(matches!(value.ty.kind, Kind::Pointer(..)), "%{id} is not a pointer");
        Ok((value.lanes[0], value))
    }

    fn check(&self, ty: &Ty, lanes: &[Value]) -> Result {
        let fits = ty.leaf_types()?.into_iter().eq(lanes.iter().map(|&lane| self.emit.code.ty(lane)));
        ensure!(fits, "the types of its operands and result do not agree");
        Ok(())
    }

    pub fn temporary(&mut self, ty: &Ty) -> Value {
        self.emit.code.func.add_slot(SlotData::temporary(ty.size.max(1), ty.align))
    }

    fn host_call(&mut self, name: &str, args: &[Value]) {
        self.emit.host_call(name, tandem_ir::Type::VOID, args);
    }

    /// Calls one of OpenCL C's built-ins.
    fn builtin(&mut self, name: &str, generic: Option<Shape>, args: &[Operand]) -> Result<Lanes> {
        let takes = |signature: &Signature| generic.map_or(!signature.is_generic(), |shape| signature.accepts(shape));
        let result = Signature::of(name).filter(takes).and_then(|_| self.emit.builtin(name, generic, args));
        result.ok_or_else(|| format!("`{name}` is not supported for these types"))
    }

    fn instruction(&mut self, inst: &Instruction<'w>) -> Result {
        let (debug, args) = (&self.declarations.debug, inst.operands);
        self.emit.code.pos = self.cursor.pos();
        match inst.op {
            Spv::Line | Spv::NoLine => debug.set_line(&mut self.cursor, args),
            Spv::ExtInst if !matches!(self.declarations.sets.get(&first::<3>(args)?[2]), Some(Set::OpenCl) | None) => {
                self.debug_instruction(inst);
            }
            Spv::Store => self.store_instruction(args)?,
            Spv::CopyMemory | Spv::CopyMemorySized => self.copy_instruction(inst.op, args)?,
            Spv::AtomicStore | Spv::AtomicFlagClear => _ = self.atomic(inst.op, args)?,
            Spv::ControlBarrier | Spv::MemoryBarrier | Spv::GroupWaitEvents => self.barrier(inst.op, args)?,
            Spv::SubgroupBlockWriteINTEL => self.block_write(args)?,
            Spv::ImageWrite => self.write_image(args)?,
            Spv::ReadPipeBlockingALTERA | Spv::WritePipeBlockingALTERA => _ = self.pipe_transfer(inst.op, args)?,
            Spv::CommitReadPipe | Spv::CommitWritePipe | Spv::GroupCommitReadPipe | Spv::GroupCommitWritePipe => {
                self.commit(inst.op, args)?
            }
            Spv::TaskSequenceAsyncALTERA => self.start_task(args)?,
            Spv::TaskSequenceReleaseALTERA => self.release_sequence(args)?,
            Spv::Nop
            | Spv::SelectionMerge
            | Spv::LifetimeStart
            | Spv::LifetimeStop
            | Spv::AssumeTrueKHR
            | Spv::AliasDomainDeclINTEL
            | Spv::AliasScopeDeclINTEL
            | Spv::AliasScopeListDeclINTEL => {}
            op => {
                let unsupported = |_| "the instruction is not supported, or its result has no type".to_owned();
                let ([ty, id], args) = split(args).map_err(unsupported)?;
                let operation = Operation { op, ty: self.declarations.ty(ty).map_err(unsupported)?, id, args };
                let value = self.operation(&operation)?;
                self.values.insert(id, value);
            }
        }
        Ok(())
    }

    fn debug_instruction(&mut self, inst: &Instruction<'w>) {
        let Some(record) = self.declarations.debug_record(inst) else { return };
        let (debug, func) = (&self.declarations.debug, &mut *self.emit.code.func);
        debug.follow(&mut self.cursor, record);
        if let Some((id, name, pos)) = debug.declared(record)
            && let Some(&[address]) = self.values.get(&id).map(|variable| &variable.lanes[..])
            && let Op::Slot(slot) = func[address].op
        {
            (func.slots[slot].name, func.slots[slot].pos) = (name.to_owned(), pos);
        }
    }

    fn operation(&mut self, operation: &Operation) -> Result<Translated> {
        self.emit.float_flags = self.float_flags(operation.id);
        let (lanes, space) = match self.pointer_operation(operation)? {
            Some((address, space)) => (Lanes::from_slice(&[address]), Some(space)),
            None => (self.value_operation(operation)?, None),
        };
        self.check(&operation.ty, &lanes)?;
        let value = Translated::new(operation.ty.clone(), lanes);
        Ok(Translated { space: space.filter(|&space| space != Space::Generic).unwrap_or(value.space), ..value })
    }

    fn value_operation(&mut self, operation: &Operation) -> Result<Lanes> {
        let families = [
            Self::memory_operation,
            Self::arithmetic,
            Self::composite,
            Self::conversion,
            Self::call_operation,
            Self::pipe_operation,
            Self::task_operation,
            Self::group_operation,
            Self::image_operation,
            Self::arbitrary_precision,
        ];
        let found = families.into_iter().find_map(|family| family(self, operation).transpose());
        found.unwrap_or_else(|| Err("the instruction is not supported".into()))
    }

    fn float_flags(&self, id: Id) -> Flags {
        use FPFastMathMode as M;
        let bits = self.declarations.decorations.number(id, Decoration::FPFastMathMode);
        let mode = M::from_bits_truncate(bits.unwrap_or(0));
        let allows = |permissions| mode.contains(M::FAST) || mode.contains(permissions);
        let mut flags = Flags::empty();
        flags.set(Flags::CONTRACT, self.declarations.may_contract || allows(M::ALLOW_CONTRACT));
        flags.set(Flags::REASSOC, allows(M::ALLOW_REASSOC));
        flags.set(Flags::FINITE, allows(M::NOT_NAN | M::NOT_INF));
        flags
    }
}

/// An operand of a built-in that is one number.
fn plain(value: Value) -> Operand {
    Operand { lanes: Lanes::from_slice(&[value]), space: Space::Generic }
}
