//! Variables, access chains, and casts between pointers.

use spirv::Op as Spv;
use tandem_ir::{Op, SlotData, Space, Type, Value};

use super::{Operation, Writer};
use crate::types::{Kind, space};
use crate::words::{first, split};
use crate::{Id, Result, ensure, hints};

impl Writer<'_> {
    /// An integer as an i64.
    pub(super) fn index(&mut self, id: Id, signed: bool) -> Result<Value> {
        let value = self.value(id)?;
        ensure!(matches!(value.ty.kind, Kind::Int(_)), "%{id} is not an integer");
        Ok(self.emit.code.resize(Type::I64, value.lanes[0], signed))
    }

    /// The operations that give a pointer into a space that may be known.
    pub(super) fn pointer_operation(&mut self, operation: &Operation) -> Result<Option<(Value, Space)>> {
        let Kind::Pointer(..) = operation.ty.kind else { return Ok(None) };
        Ok(Some(match operation.op {
            Spv::Variable => (self.variable(operation)?, Space::Private),
            Spv::AccessChain | Spv::InBoundsAccessChain => self.access_chain(operation, false)?,
            Spv::PtrAccessChain | Spv::InBoundsPtrAccessChain => self.access_chain(operation, true)?,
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

    pub(super) fn is_in(&mut self, pointer: Id, space: Space) -> Result<Value> {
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
    fn access_chain(&mut self, operation: &Operation, steps: bool) -> Result<(Value, Space)> {
        let ([base], indices) = split(operation.args)?;
        let (mut address, base) = self.pointer(base)?;
        // With a step alone the two types should agree. In constants, DPC++ 2024 gets only the result's right.
        let mut ty = self.declarations.pointee(if steps && indices.len() == 1 { &operation.ty } else { &base.ty })?;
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
            address = self.emit.element(address, index, ty.size as i64);
        }
        Ok((address, base.space))
    }
}
