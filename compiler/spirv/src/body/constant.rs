//! Constants and variables from outside functions: as values, and as the bytes of initialisers.

use smallvec::smallvec;
use spirv::{Decoration, Op as Spv};
use tandem_clc::emit::{Constant, Lanes};
use tandem_ir::eval::little_endian;
use tandem_ir::{Function, Op, Pos, Relocation, Space, Type, Value};

use super::{Operation, Translated, Writer};
use crate::declarations::{Declarations, Definition};
use crate::limits::{CONSTANT_NESTING, INITIALIZED_BYTES};
use crate::symbols::Symbol;
use crate::types::{Leaf, Ty};
use crate::words::{first, split};
use crate::{Id, Output, Result, ensure};

/// The first bytes of an object; the rest are zero.
#[derive(Default)]
pub struct Image {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// Evaluates a constant, by translating it into a function that folds.
pub fn integer(declarations: &Declarations, id: Id, output: &mut Output) -> Result<u64> {
    Writer::new(declarations, &mut Function::new("", &[], &[]), output).known(id)
}

pub fn image_of(declarations: &Declarations, id: Id, output: &mut Output) -> Result<Image> {
    let mut image = Image::default();
    Writer::new(declarations, &mut Function::new("", &[], &[]), output).add_to_image(&mut image, 0, id)?;
    Ok(image)
}

impl Writer<'_> {
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        ensure!(
            self.nesting < CONSTANT_NESTING,
            "a constant refers to itself, or is nested more than {CONSTANT_NESTING} deep"
        );
        self.nesting += 1;
        let result = work(self);
        self.nesting -= 1;
        result
    }

    /// Translates into the entry block, from where the value reaches every use.
    pub(super) fn module_value(&mut self, id: Id) -> Result<Translated> {
        let (definition, code) = (self.declarations.definition(id)?, &mut self.emit.code);
        let before = (code.block, code.pos, self.emit.float_flags);
        (code.block, code.pos) = (Function::ENTRY, Pos::NONE);
        let value = self.nested(|this| this.define(id, definition))?;
        ensure!(self.emit.code.block == Function::ENTRY, "%{id} is not a constant");
        (self.emit.code.block, self.emit.code.pos, self.emit.float_flags) = before;
        self.values.insert(id, value.clone());
        Ok(value)
    }

    fn define(&mut self, id: Id, definition: &Definition) -> Result<Translated> {
        let (ty, operands) = (self.declarations.ty(definition.ty)?, &definition.operands[..]);
        let mut space = None;
        let lanes = match (definition.inst.op, self.declarations.symbols.get(&id)) {
            (_, Some(&Symbol::Global(global))) => {
                space = Some(self.emit.module.globals[global].space);
                smallvec![self.emit.global(global)]
            }
            (_, Some(&Symbol::Channel(channel))) => {
                let index = self.emit.code.constant(Type::I64, 0);
                smallvec![self.emit.code.push(Op::Channel(channel), Type::PTR, &[index])]
            }
            (_, Some(&Symbol::BuiltIn(built_in))) => {
                space = Some(Space::Private);
                smallvec![self.built_in_variable(built_in, &*self.declarations.pointee(&ty)?)?]
            }
            (Spv::SpecConstantOp, _) => {
                let ([opcode], args) = split(operands)?;
                let op = Spv::from_u32(opcode).ok_or_else(|| format!("opcode {opcode} is unknown"))?;
                return self.operation(&Operation { op, ty, id, args });
            }
            (Spv::ConstantComposite | Spv::SpecConstantComposite, _) => self.concatenated(operands)?,
            (Spv::ConstantSampler, _) => {
                // As the `CLK_` constants of OpenCL C combine.
                let [addressing, is_normalised, filter] = first(operands)?.map(u64::from);
                smallvec![self.emit.code.constant(Type::I32, addressing << 1 | is_normalised | (filter + 1) << 4)]
            }
            (Spv::Undef, _) => self.undefined(&ty)?,
            (Spv::ConstantTrue | Spv::SpecConstantTrue, _) => self.literal(id, &ty, &[1])?,
            (Spv::Constant | Spv::SpecConstant, _) => self.literal(id, &ty, operands)?,
            _ => self.literal(id, &ty, &[])?,
        };
        self.check(&ty, &lanes)?;
        let value = Translated::new(ty, lanes);
        Ok(Translated { space: space.unwrap_or(value.space), ..value })
    }

    /// The number in these words, unless the host chose another. Without words, any type's zero.
    fn literal(&mut self, id: Id, ty: &Ty, words: &[u32]) -> Result<Lanes> {
        let number = self.declarations.decorations.number(id, Decoration::SpecId);
        let bytes = match number.and_then(|number| self.declarations.specializations.get(&number)) {
            Some(chosen) => chosen.to_vec(),
            None => words.iter().flat_map(|word| word.to_le_bytes()).collect(),
        };
        let leaves = ty.leaves()?.into_iter().map(|leaf| {
            let rest = bytes.get(leaf.offset as usize..).unwrap_or_default();
            let bits = little_endian(&rest[..rest.len().min(leaf.bits.div_ceil(8) as usize)]);
            let bits = if leaf.ty.is_bool() { u64::from(bits != 0) } else { bits & Type::int(leaf.bits as u16).mask() };
            self.emit.code.constant(leaf.ty, bits)
        });
        Ok(leaves.collect())
    }

    pub(super) fn undefined(&mut self, ty: &Ty) -> Result<Lanes> {
        // The spare bits of a wide integer's last limb must be zero.
        let func = &mut *self.emit.code.func;
        let leaf = |leaf: Leaf| {
            if leaf.bits < leaf.ty.bits() { func.constant(leaf.ty, 0) } else { func.undef(leaf.ty) }
        };
        Ok(ty.leaves()?.into_iter().map(leaf).collect())
    }

    fn add_to_image(&mut self, image: &mut Image, offset: u64, id: Id) -> Result {
        let definition = self.declarations.definition(id)?;
        let ty = self.declarations.ty(definition.ty)?;
        self.budget.spend(1)?;
        match definition.inst.op {
            Spv::ConstantNull | Spv::Undef => Ok(()),
            Spv::ConstantComposite | Spv::SpecConstantComposite => {
                (0..).zip(&definition.operands).try_for_each(|(index, &member)| {
                    let start = offset + ty.member(index)?.1;
                    self.nested(|this| this.add_to_image(image, start, member))
                })
            }
            _ => {
                let lanes = self.value(id)?.lanes;
                self.budget.spend(lanes.len().saturating_sub(1))?;
                let mut leaves = ty.leaves()?.into_iter().zip(lanes);
                leaves.try_for_each(|(leaf, lane)| self.add_leaf(image, offset + leaf.offset, lane))
            }
        }
    }

    fn add_leaf(&self, image: &mut Image, offset: u64, value: Value) -> Result {
        let Constant { base, bits } = self.emit.constant(value).ok_or("an initialiser is not a constant")?;
        image.relocations.extend(base.map(|target| Relocation { offset, target }));
        if bits != 0 || base.is_some() {
            ensure!(offset < INITIALIZED_BYTES, "an initialiser is larger than {INITIALIZED_BYTES} bytes");
            let size = self.emit.code.ty(value).bytes() as usize;
            let end = offset as usize + size;
            image.bytes.resize(image.bytes.len().max(end), 0);
            image.bytes[offset as usize..end].copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        Ok(())
    }
}
