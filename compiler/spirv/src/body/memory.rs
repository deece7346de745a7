//! Pointers, loads, stores and atomics.

use spirv::{MemoryAccess, MemorySemantics, Op as Spv};
use tandem_clc::emit::Lanes;
use tandem_ir::{BinaryOp, Cast, Condition, Flags, Mem, Op, SlotData, Space, Type, Value};

use super::{Operation, Writer, plain};
use crate::types::{Kind, Leaf, Ty, space};
use crate::words::{first, split};
use crate::{Id, Result, ensure, hints};

/// The offsets and types of the accesses that cover this many bytes and no more.
fn pieces(bytes: u32) -> impl Iterator<Item = (u32, Type)> {
    [8, 4, 2, 1]
        .into_iter()
        .filter(move |size| bytes & size != 0)
        .map(move |size| (bytes & !(2 * size - 1), Type::int(8 * size as u16)))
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
        let is_zero = matches!(self.emit.code.func[source].op, Op::Global(id) if {
            let global = &self.emit.module.globals[id];
            global.space == Space::Constant && global.linkage != tandem_ir::Linkage::Import && global.init.is_empty() && global.relocations.is_empty()
        });
        let (op, source) = match is_zero {
            true => (Op::Fill(access(to.space, rest)), self.emit.code.constant(Type::I8, 0)),
            false => (Op::Copy(access(to.space, rest), access(from.space, rest)), source),
        };
        self.emit.code.push(op, Type::VOID, &[destination, source, size]);
        Ok(())
    }

    /// An integer as an i64.
    pub(super) fn index(&mut self, id: Id, signed: bool) -> Result<Value> {
        let value = self.value(id)?;
        ensure!(matches!(value.ty.kind, Kind::Int(_)), "%{id} is not an integer");
        Ok(self.emit.code.resize(Type::I64, value.lanes[0], signed))
    }

    /// The address of an element of an array.
    pub(super) fn element(&mut self, base: Value, index: Value, size: u64) -> Value {
        let code = &mut self.emit.code;
        let size = code.constant(Type::I64, size);
        let offset = code.binary_flagged(BinaryOp::Mul, index, size, Flags::NSW);
        if code.func.as_const(offset) == Some(0) { base } else { code.ptr_add(base, offset) }
    }

    /// The operations that give a pointer into a space that may be known.
    pub(super) fn pointer_operation(&mut self, operation: &Operation) -> Result<Option<(Value, Space)>> {
        let Kind::Pointer(..) = operation.ty.kind else { return Ok(None) };
        Ok(Some(match operation.op {
            Spv::Variable => (self.variable(operation)?, Space::Private),
            Spv::AccessChain | Spv::InBoundsAccessChain => self.access_chain(operation.args, false)?,
            Spv::PtrAccessChain | Spv::InBoundsPtrAccessChain => self.access_chain(operation.args, true)?,
            Spv::Bitcast
            | Spv::CopyObject
            | Spv::PtrCastToGeneric
            | Spv::GenericCastToPtr
            | Spv::PtrCastToCrossWorkgroupALTERA
            | Spv::CrossWorkgroupCastToPtrALTERA => {
                let [x] = self.values(operation.args)?;
                let Kind::Pointer(..) = x.ty.kind else { return Ok(None) };
                (x.lanes[0], x.space)
            }
            Spv::GenericCastToPtrExplicit => {
                let [pointer, class] = first(operation.args)?;
                let (address, space) = (self.pointer(pointer)?.0, space(class)?);
                let (is_inside, null) = (self.is_in(pointer, space)?, self.emit.code.constant(Type::PTR, 0));
                (self.emit.code.select(is_inside, address, null), space)
            }
            _ => return Ok(None),
        }))
    }

    fn is_in(&mut self, pointer: Id, space: Space) -> Result<Value> {
        let (address, pointer) = self.pointer(pointer)?;
        Ok(match pointer.space {
            Space::Generic => self.emit.code.push(Op::IsSpace(space), Type::BOOL, &[address]),
            Space::Constant => self.emit.code.constant(Type::BOOL, (space == Space::Global).into()),
            known => self.emit.code.constant(Type::BOOL, (known == space).into()),
        })
    }

    fn variable(&mut self, operation: &Operation) -> Result<Value> {
        let (declarations, id) = (self.declarations, operation.id);
        let ty = declarations.pointee(&operation.ty)?;
        let address = self.emit.code.func.add_slot(SlotData {
            name: declarations.names.get(&id).cloned().unwrap_or_default(),
            size: ty.size,
            align: declarations.alignment(id, &ty),
            pos: self.emit.code.pos,
            hints: hints::of(&declarations.decorations, id),
        });
        if let Some(&initialiser) = operation.args.get(1) {
            let lanes = self.value(initialiser)?.lanes;
            self.store(Space::Private.into(), &ty, address, &lanes)?;
        }
        Ok(address)
    }

    /// If `steps` is set, the first index counts whole objects.
    fn access_chain(&mut self, operands: &[u32], steps: bool) -> Result<(Value, Space)> {
        let ([base], indices) = split(operands)?;
        let (mut address, base) = self.pointer(base)?;
        let mut ty = self.declarations.pointee(&base.ty)?;
        for (position, &index) in indices.iter().enumerate() {
            ty = match &ty.kind {
                _ if steps && position == 0 => ty.clone(),
                Kind::Array(element, _) | Kind::Vector(element, _) => element.clone(),
                _ => {
                    let (member, offset) = ty.member(self.known(index)?)?;
                    address = self.emit.code.ptr_offset(address, offset as i64);
                    ty = member.clone();
                    continue;
                }
            };
            let index = self.index(index, true)?;
            address = self.element(address, index, ty.size);
        }
        Ok((address, base.space))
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

    /// Whether memory semantics ask for any order.
    pub(super) fn is_ordered(&mut self, semantics: Id) -> bool {
        use MemorySemantics as S;
        let orders = S::ACQUIRE | S::RELEASE | S::ACQUIRE_RELEASE | S::SEQUENTIALLY_CONSISTENT;
        self.known(semantics).map_or(true, |bits| bits as u32 & orders.bits() != 0)
    }

    pub(super) fn atomic(&mut self, op: Spv, args: &[u32]) -> Result<Option<Lanes>> {
        // Each with the places of the values that OpenCL C's function takes.
        let (name, places): (_, &[usize]) = match op {
            Spv::AtomicLoad => ("atomic_load", &[]),
            Spv::AtomicStore => ("atomic_store", &[3]),
            Spv::AtomicExchange => ("atomic_exchange", &[3]),
            Spv::AtomicCompareExchange | Spv::AtomicCompareExchangeWeak => ("atomic_cmpxchg", &[5, 4]),
            Spv::AtomicIIncrement => ("atomic_inc", &[]),
            Spv::AtomicIDecrement => ("atomic_dec", &[]),
            Spv::AtomicIAdd | Spv::AtomicFAddEXT => ("atomic_fetch_add", &[3]),
            Spv::AtomicISub => ("atomic_fetch_sub", &[3]),
            Spv::AtomicSMin | Spv::AtomicUMin | Spv::AtomicFMinEXT => ("atomic_fetch_min", &[3]),
            Spv::AtomicSMax | Spv::AtomicUMax | Spv::AtomicFMaxEXT => ("atomic_fetch_max", &[3]),
            Spv::AtomicAnd => ("atomic_fetch_and", &[3]),
            Spv::AtomicOr => ("atomic_fetch_or", &[3]),
            Spv::AtomicXor => ("atomic_fetch_xor", &[3]),
            Spv::AtomicFlagTestAndSet => ("atomic_flag_test_and_set", &[]),
            Spv::AtomicFlagClear => ("atomic_flag_clear", &[]),
            _ => return Ok(None),
        };
        let [pointer, _, semantics] = first(args)?;
        let pointer = self.pointer(pointer)?.1;
        let shape = self.declarations.pointee(&pointer.ty)?.shape(matches!(op, Spv::AtomicSMin | Spv::AtomicSMax))?;
        let mut operands = vec![pointer.operand()];
        for &place in places {
            operands.push(plain(self.scalar(*args.get(place).ok_or("an operand is missing")?)?));
        }
        let is_ordered = self.is_ordered(semantics);
        // OpenCL C numbers the relaxed order 0.
        operands.push(plain(self.emit.code.constant(Type::I32, is_ordered.into())));
        self.builtin(name, Some(shape), &operands).map(Some)
    }
}
