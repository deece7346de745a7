//! Loads, stores and copies.

use spirv::{MemoryAccess, MemorySemantics, Op as Spv};
use tandem_clc::emit::Lanes;
use tandem_ir::{BinaryOp, Cast, Condition, Global, Linkage, Mem, Op, Space, Type, Value};

use super::{Operation, Writer};
use crate::Result;
use crate::types::{Leaf, Ty};
use crate::words::{first, split};

/// The offsets and types of the accesses that cover up to 8 bytes and no more: one for each bit of the count.
fn pieces(bytes: u32) -> impl Iterator<Item = (u32, Type)> {
    let sizes = [8, 4, 2, 1].into_iter().filter(move |size| bytes & size != 0);
    sizes.map(move |size| (bytes & !(2 * size - 1), Type::int(8 * size as u16)))
}

fn access(space: Space, operands: &[u32]) -> Mem {
    Mem { space, volatile: operands.first().is_some_and(|mask| mask & MemoryAccess::VOLATILE.bits() != 0) }
}

impl Writer<'_> {
    pub fn load(&mut self, mem: Mem, ty: &Ty, address: Value) -> Result<Lanes> {
        Ok(ty.leaves()?.into_iter().map(|leaf| self.load_leaf(mem, leaf, address)).collect())
    }

    pub fn store(&mut self, mem: Mem, ty: &Ty, address: Value, lanes: &[Value]) -> Result {
        self.check(ty, lanes)?;
        ty.leaves()?.into_iter().zip(lanes).for_each(|(leaf, &lane)| self.store_leaf(mem, leaf, address, lane));
        Ok(())
    }

    /// An integer of an odd width takes only the bytes that it needs, as LLVM uses such types for parts of structures.
    fn load_leaf(&mut self, mem: Mem, leaf: Leaf, address: Value) -> Value {
        let (code, whole) = (&mut self.emit.code, Type::int(8 * leaf.ty.lane_bytes() as u16));
        let address = code.ptr_offset(address, leaf.offset as i64);
        if leaf.bits == whole.bits() {
            return code.load(mem, leaf.ty, address);
        }
        let mut bits = None;
        for (offset, ty) in pieces(leaf.bits.div_ceil(8)) {
            let address = code.ptr_offset(address, offset.into());
            let piece = code.load(mem, ty, address);
            let piece = code.resize(whole, piece, false);
            bits = Some(bits.map_or(piece, |low| {
                let high = code.binary_const(BinaryOp::Shl, piece, (8 * offset).into());
                code.binary(BinaryOp::Or, low, high)
            }));
        }
        let bits = bits.expect("a leaf has a byte");
        self.truncate(bits, leaf.bits, leaf.ty)
    }

    /// The low bits of an integer, in a type that is at most as wide.
    pub(super) fn truncate(&mut self, x: Value, bits: u32, to: Type) -> Value {
        let code = &mut self.emit.code;
        if bits == to.bits() && !to.is_bool() {
            return code.resize(to, x, false);
        }
        let low = code.binary_const(BinaryOp::And, x, Type::int(bits as u16).mask());
        if to.is_bool() { code.compare_const(Condition::Ne, low, 0) } else { low }
    }

    fn store_leaf(&mut self, mem: Mem, leaf: Leaf, address: Value, value: Value) {
        let (code, whole) = (&mut self.emit.code, Type::int(8 * leaf.ty.lane_bytes() as u16));
        let address = code.ptr_offset(address, leaf.offset as i64);
        if leaf.bits == whole.bits() {
            return code.store(mem, address, value);
        }
        let bits = code.resize(whole, value, false);
        for (offset, ty) in pieces(leaf.bits.div_ceil(8)) {
            let piece = if offset == 0 { bits } else { code.binary_const(BinaryOp::LShr, bits, (8 * offset).into()) };
            let (piece, address) = (code.resize(ty, piece, false), code.ptr_offset(address, offset.into()));
            code.store(mem, address, piece);
        }
    }

    pub(super) fn store_instruction(&mut self, operands: &[u32]) -> Result {
        let ([pointer, value], rest) = split(operands)?;
        let ((address, pointer), value) = (self.pointer(pointer)?, self.value(value)?);
        self.store(access(pointer.space, rest), &value.ty, address, &value.lanes)
    }

    pub(super) fn copy_instruction(&mut self, op: Spv, operands: &[u32]) -> Result {
        let ([to, from], mut rest) = split(operands)?;
        let ((destination, to), (source, from)) = (self.pointer(to)?, self.pointer(from)?);
        let size = if op == Spv::CopyMemory {
            self.emit.code.constant(Type::I64, self.declarations.pointee(&to.ty)?.size)
        } else {
            self.index(*rest.split_off_first().ok_or("the size is missing")?, false)?
        };
        // SPIR-V has no `memset`, so compilers copy from a constant of zeros.
        let (op, source) = match self.points_to_zeros(source) {
            true => (Op::Fill(access(to.space, rest)), self.emit.code.constant(Type::I8, 0)),
            false => (Op::Copy(access(to.space, rest), access(from.space, rest)), source),
        };
        self.emit.code.push(op, Type::VOID, &[destination, source, size]);
        Ok(())
    }

    fn points_to_zeros(&self, pointer: Value) -> bool {
        let Op::Global(id) = self.emit.code.func[pointer].op else { return false };
        let Global { space, linkage, init, relocations, .. } = &self.emit.module.globals[id];
        *space == Space::Constant && *linkage != Linkage::Import && init.is_empty() && relocations.is_empty()
    }

    pub(super) fn memory_operation(&mut self, operation: &Operation) -> Result<Option<Lanes>> {
        let args = operation.args;
        let value = match operation.op {
            Spv::Load => {
                let ([pointer], rest) = split(args)?;
                let (address, pointer) = self.pointer(pointer)?;
                return self.load(access(pointer.space, rest), &operation.ty, address).map(Some);
            }
            Spv::SizeOf => {
                let ty = self.pointer(first::<1>(args)?[0])?.1.ty;
                self.emit.code.constant(operation.ty.number(false)?.ir(), self.declarations.pointee(&ty)?.size)
            }
            Spv::PtrDiff => {
                let [a, b] = first(args)?;
                let ((a, pointer), (b, _)) = (self.pointer(a)?, self.pointer(b)?);
                let (size, code) = (self.declarations.pointee(&pointer.ty)?.size, &mut self.emit.code);
                let [a, b] = [a, b].map(|address| code.cast(Cast::Bitcast, Type::I64, address));
                let bytes = code.binary(BinaryOp::Sub, a, b);
                let count = code.binary_const(BinaryOp::SDiv, bytes, size);
                code.resize(operation.ty.number(true)?.ir(), count, true)
            }
            Spv::GenericPtrMemSemantics => {
                let is_local = self.is_in(first::<1>(args)?[0], Space::Local)?;
                let classes = [MemorySemantics::WORKGROUP_MEMORY, MemorySemantics::CROSS_WORKGROUP_MEMORY];
                let [local, global] = classes.map(|class| self.emit.code.constant(Type::I32, class.bits().into()));
                self.emit.code.select(is_local, local, global)
            }
            op => return self.atomic(op, args),
        };
        Ok(Some(Lanes::from_slice(&[value])))
    }
}
