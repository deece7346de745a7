//! Values that are known while compiling, and the initial bytes of variables.

use tandem_ir::eval::little_endian;
use tandem_ir::{self as ir, Global, GlobalId, Linkage, Mem, Relocation, Space, Value};

use super::{Lowerer, Program};
use crate::ast::{Expr, ExprKind, Item};
use crate::emit::{Constant, Conversion, Lanes, Shape};
use crate::limits;
use crate::source::Span;
use crate::types::Type;

/// What is wrong with an initialiser, and where.
type Fault = (Span, String);

fn not_constant(expr: Expr) -> Fault {
    (expr.span, "this initialiser must be known while compiling".to_owned())
}

fn has_effects(func: &ir::Function) -> bool {
    func.instructions().any(|inst| func[inst].op.has_effect())
}

impl<'a> Program<'a, '_> {
    /// The lanes of a value, if they are constants.
    pub fn evaluate(&mut self, expr: Expr<'a>) -> Option<Vec<Constant>> {
        let mut scratch = ir::Function::new("", &[], &[]);
        let mut lowerer = self.lowerer(&mut scratch);
        let lanes = lowerer.value(expr);
        let constants: Option<_> = lanes.into_iter().map(|lane| lowerer.emit.constant(lane)).collect();
        constants.filter(|_| !has_effects(&scratch))
    }

    pub fn define_global(&mut self, id: GlobalId, ty: Type, items: &[Item<'a>]) -> Result<(), Fault> {
        let mut scratch = ir::Function::new("", &[], &[]);
        let data = self.lowerer(&mut scratch).static_data(ty, items)?;
        if let Some(first) = items.first().filter(|_| has_effects(&scratch)) {
            return Err(not_constant(first.value));
        }
        let global = &mut self.module.globals[id];
        (global.size, global.init, global.relocations) = (data.size, data.init, data.relocations);
        Ok(())
    }
}

impl<'a> Lowerer<'a, '_> {
    /// What a table in constant memory holds at an address that is known.
    pub(super) fn read_constant(&mut self, mem: Mem, shape: Shape, address: Value) -> Option<Lanes> {
        if mem != Space::Constant.into() {
            return None;
        }
        let Constant { base, bits: start } = self.emit.constant(address)?;
        let table = &self.emit.module.globals[base?];
        let is_final = matches!(table.linkage, Linkage::Internal | Linkage::Export) && table.relocations.is_empty();
        let (stored, width) = (shape.number.standard(), shape.number.bytes() as usize);
        let bytes = table.init.get(start as usize..)?.get(..width * usize::from(shape.lanes)).filter(|_| is_final)?;
        let lanes: Lanes =
            bytes.chunks(width).map(|lane| self.emit.code.constant(stored.ir(), little_endian(lane))).collect();
        Some(self.emit.convert_lanes(&lanes, stored, shape.number, Conversion::default()))
    }

    /// A nameless variable in constant memory that holds an initialiser's values.
    pub(super) fn static_data(&mut self, ty: Type, items: &[Item<'a>]) -> Result<Global, Fault> {
        let mut data = Global { size: ty.size().unwrap_or(0), ..Global::default() };
        items.iter().try_for_each(|item| self.write_item(&mut data, item))?;
        // A flexible array member adds to the size of its struct.
        data.size = data.size.max(data.init.len() as u64);
        Ok(data)
    }

    fn write_item(&mut self, data: &mut Global, item: &Item<'a>) -> Result<(), Fault> {
        let Item { offset, value } = *item;
        if item.end() > limits::INITIALIZED_BYTES {
            let message = format!("an initialiser can reach {} MiB at most", limits::INITIALIZED_BYTES >> 20);
            return Err((value.span, message));
        }
        let range = offset as usize..item.end() as usize;
        if range.start < data.init.len() {
            data.relocations.retain(|earlier| !range.contains(&(earlier.offset as usize)));
        }
        data.init.resize(data.init.len().max(range.end), 0);
        let room = &mut data.init[range];
        if value.ty.is_aggregate() {
            let source = self.constant_object(value).ok_or_else(|| not_constant(value))?;
            room.iter_mut().zip(source.init.iter().chain(std::iter::repeat(&0))).for_each(|(to, from)| *to = *from);
            let moved = |&old: &Relocation| Relocation { offset: offset + old.offset, ..old };
            data.relocations.extend(source.relocations.iter().filter(|old| old.offset < item.size()).map(moved));
            return Ok(());
        }
        let number = value.ty.shape().map(|shape| shape.number);
        let width = number.map_or(item.size(), |number| number.bytes()) as usize;
        for (lane, room) in self.value(value).into_iter().zip(room.chunks_mut(width)) {
            let stored =
                number.map_or(lane, |number| self.emit.convert(lane, number, number.standard(), Conversion::default()));
            let Constant { base, bits } = self.emit.constant(stored).ok_or_else(|| not_constant(value))?;
            room.copy_from_slice(&bits.to_le_bytes()[..width]);
            data.relocations.extend(base.map(|target| Relocation { offset, target }));
        }
        Ok(())
    }

    /// The contents of a string, a compound literal or a read-only struct.
    fn constant_object(&mut self, value: Expr<'a>) -> Option<Global> {
        let object = if let ExprKind::Load(object) = value.kind { object } else { value };
        match object.kind {
            ExprKind::String(bytes) => Some(Global { init: bytes.to_vec(), ..Global::default() }),
            ExprKind::CompoundLiteral(variable) => self.static_data(value.ty, variable.items()).ok(),
            ExprKind::Variable(variable) if object.object?.is_read_only() && variable.initializer.get().is_some() => {
                Some(self.emit.module.globals[variable.global?].clone())
            }
            _ => None,
        }
    }
}
