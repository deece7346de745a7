//! What the work-items of a group or sub-group do together.

use smallvec::smallvec;
use spirv::{GroupOperation, Op as Spv, Scope};
use tandem_clc::emit::{Conversion, Lanes, Number, Operand, Shape, Signature};
use tandem_ir::{BinaryOp, Op, Space, Type};

use super::{Operation, Translated, Writer, plain};
use crate::types::Ty;
use crate::words::{first, split};
use crate::{Id, Result, ensure};

/// The end of the name of the function that reduces or scans, and whether it takes integers as signed.
fn combination(op: Spv) -> Option<(&'static str, bool)> {
    Some(match op {
        Spv::GroupIAdd | Spv::GroupFAdd | Spv::GroupNonUniformIAdd | Spv::GroupNonUniformFAdd => ("add", false),
        Spv::GroupIMulKHR | Spv::GroupFMulKHR | Spv::GroupNonUniformIMul | Spv::GroupNonUniformFMul => ("mul", false),
        Spv::GroupSMin | Spv::GroupFMin | Spv::GroupNonUniformSMin | Spv::GroupNonUniformFMin => ("min", true),
        Spv::GroupSMax | Spv::GroupFMax | Spv::GroupNonUniformSMax | Spv::GroupNonUniformFMax => ("max", true),
        Spv::GroupUMin | Spv::GroupNonUniformUMin => ("min", false),
        Spv::GroupUMax | Spv::GroupNonUniformUMax => ("max", false),
        Spv::GroupBitwiseAndKHR
        | Spv::GroupLogicalAndKHR
        | Spv::GroupNonUniformBitwiseAnd
        | Spv::GroupNonUniformLogicalAnd => ("and", false),
        Spv::GroupBitwiseOrKHR
        | Spv::GroupLogicalOrKHR
        | Spv::GroupNonUniformBitwiseOr
        | Spv::GroupNonUniformLogicalOr => ("or", false),
        Spv::GroupBitwiseXorKHR
        | Spv::GroupLogicalXorKHR
        | Spv::GroupNonUniformBitwiseXor
        | Spv::GroupNonUniformLogicalXor => ("xor", false),
        _ => return None,
    })
}

/// The name, after that of the scope, of a function that takes the operands as they are.
fn plain_function(op: Spv) -> Option<&'static str> {
    Some(match op {
        Spv::GroupAll | Spv::GroupNonUniformAll => "all",
        Spv::GroupAny | Spv::GroupNonUniformAny => "any",
        Spv::GroupNonUniformElect => "elect",
        Spv::GroupBroadcast | Spv::GroupNonUniformBroadcast => "broadcast",
        Spv::GroupNonUniformBroadcastFirst => "broadcast_first",
        Spv::GroupNonUniformShuffle => "shuffle",
        Spv::GroupNonUniformShuffleXor => "shuffle_xor",
        Spv::GroupNonUniformShuffleUp => "shuffle_up",
        Spv::GroupNonUniformShuffleDown => "shuffle_down",
        Spv::GroupNonUniformBallot => "ballot",
        Spv::GroupNonUniformInverseBallot => "inverse_ballot",
        Spv::GroupNonUniformBallotBitExtract => "ballot_bit_extract",
        Spv::GroupNonUniformBallotFindLSB => "ballot_find_lsb",
        Spv::GroupNonUniformBallotFindMSB => "ballot_find_msb",
        _ => return None,
    })
}

/// The name for a `GroupOperation`, among those for a reduction, an inclusive scan and an exclusive scan.
fn by_operation(operation: u32, names: [&'static str; 3]) -> Result<&'static str> {
    match GroupOperation::from_u32(operation) {
        Some(GroupOperation::Reduce) => Ok(names[0]),
        Some(GroupOperation::InclusiveScan) => Ok(names[1]),
        Some(GroupOperation::ExclusiveScan) => Ok(names[2]),
        _ => Err(format!("group operation {operation} is not supported")),
    }
}

impl Writer<'_> {
    pub(super) fn scope_name(&mut self, scope: Id) -> Result<&'static str> {
        match Scope::from_u32(self.known(scope)? as u32) {
            Some(Scope::Workgroup) => Ok("work_group"),
            Some(Scope::Subgroup) => Ok("sub_group"),
            _ => Err("the scope must be a work-group or a sub-group".into()),
        }
    }

    pub(super) fn barrier(&mut self, op: Spv, args: &[u32]) -> Result {
        let [scope, semantics] = first(args)?;
        if op != Spv::MemoryBarrier {
            let name = format!("{}_barrier", self.scope_name(scope)?);
            self.builtin(&name, None, &[])?;
        } else if self.is_ordered(semantics) && self.known(scope).map_or(true, |scope| scope <= Scope::Device as u64) {
            // A work-group has one thread, so only wider scopes need a fence.
            self.emit.code.push(Op::Fence, Type::VOID, &[]);
        }
        Ok(())
    }

    pub(super) fn group_operation(&mut self, operation: &Operation) -> Result<Option<Lanes>> {
        let (op, ty, args) = (operation.op, &*operation.ty, operation.args);
        let lanes = if let Some((combination, signed)) = combination(op) {
            let [scope, kind, x] = first(args)?;
            let kind = by_operation(kind, ["reduce", "scan_inclusive", "scan_exclusive"])?;
            let name = format!("{}_{kind}_{combination}", self.scope_name(scope)?);
            self.collective(&name, ty, signed, &[x])
        } else if let Some(function) = plain_function(op) {
            let ([scope], args) = split(args)?;
            let name = format!("{}_{function}", self.scope_name(scope)?);
            self.collective(&name, ty, false, args)
        } else {
            match op {
                Spv::SubgroupShuffleINTEL => self.collective("intel_sub_group_shuffle", ty, false, args),
                Spv::SubgroupShuffleXorINTEL => self.collective("intel_sub_group_shuffle_xor", ty, false, args),
                Spv::SubgroupShuffleDownINTEL => self.collective("intel_sub_group_shuffle_down", ty, false, args),
                Spv::SubgroupShuffleUpINTEL => self.collective("intel_sub_group_shuffle_up", ty, false, args),
                Spv::GroupNonUniformBallotBitCount => {
                    let [_, kind, ballot] = first(args)?;
                    let kind = by_operation(kind, ["bit_count", "inclusive_scan", "exclusive_scan"])?;
                    self.collective(&format!("sub_group_ballot_{kind}"), ty, false, &[ballot])
                }
                Spv::GroupNonUniformAllEqual => self.all_equal(first::<2>(args)?[1]),
                Spv::SubgroupBlockReadINTEL => self.block_read(ty, first::<1>(args)?[0]),
                Spv::GroupAsyncCopy => self.async_copy(args),
                _ => return Ok(None),
            }
        };
        lanes.map(Some)
    }

    /// Calls a function of OpenCL C, where truth values and the ids of work-items are `int`s.
    fn collective(&mut self, name: &str, ty: &Ty, signed: bool, args: &[Id]) -> Result<Lanes> {
        let signature = Signature::of(name).ok_or_else(|| format!("`{name}` is not supported"))?;
        let (mut operands, mut generic) = (Vec::<Operand>::new(), None);
        for (&arg, role) in args.iter().zip(signature.params) {
            let Translated { ty, mut lanes, .. } = self.value(arg)?;
            let (shape, is_data) = (ty.shape(signed)?, role.shape(None).is_none());
            let as_int = shape.number.ir().is_bool() || !is_data;
            if as_int {
                lanes.iter_mut().for_each(|lane| *lane = self.emit.code.resize(Type::I32, *lane, false));
            }
            if is_data {
                let own = if as_int { Shape { number: Number::UINT, ..shape } } else { shape };
                ensure!(*generic.get_or_insert(own) == own, "the operands have other types");
            }
            operands.push(Operand { lanes, space: Space::Generic });
        }
        ensure!(operands.len() >= signature.required(), "an operand is missing");
        let mut results = self.builtin(name, generic, &operands)?;
        if ty.integer_bits() == Ok(1) {
            results.iter_mut().for_each(|result| *result = self.without_extension(*result));
        }
        Ok(results)
    }

    /// A vector is the same everywhere if each of its lanes is.
    fn all_equal(&mut self, value: Id) -> Result<Lanes> {
        let verdicts = self.each_lane(&[value], |this, of, x, _| {
            let number = of.ty.number(false)?;
            let x = this.emit.convert(x[0], number, number.standard(), Conversion::default());
            let holds = this.builtin("sub_group_non_uniform_all_equal", Some(number.standard().into()), &[plain(x)])?;
            Ok(smallvec![this.without_extension(holds[0])])
        })?;
        Ok(self.reduce(BinaryOp::And, &verdicts))
    }

    fn block_read(&mut self, ty: &Ty, pointer: Id) -> Result<Lanes> {
        let (block, pointer) = self.pointer(pointer)?;
        Ok(self.emit.read_block(pointer.space.into(), ty.shape(false)?, block))
    }

    pub(super) fn block_write(&mut self, args: &[u32]) -> Result {
        let [pointer, data] = first(args)?;
        let ((block, pointer), data) = (self.pointer(pointer)?, self.value(data)?);
        self.emit.write_block(pointer.space.into(), data.ty.shape(false)?, block, &data.lanes);
        Ok(())
    }

    fn async_copy(&mut self, args: &[u32]) -> Result<Lanes> {
        let [_, to, from, count, stride, event] = first(args)?;
        let ((destination, to), (source, _)) = (self.pointer(to)?, self.pointer(from)?);
        let args = [destination, source, self.index(count, false)?, self.index(stride, false)?];
        self.emit.group_copy(args, to.space, self.declarations.pointee(&to.ty)?.size);
        Ok(self.value(event)?.lanes)
    }
}
