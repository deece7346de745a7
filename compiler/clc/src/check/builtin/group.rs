//! Memory that work-items move together: asynchronous copies, and Intel's block reads and writes.

use tandem_ir::{ImageKind, Space};

use super::Call;
use crate::ast::{Expr, Intrinsic, Stmt};
use crate::check::Checker;
use crate::diagnostics::Result;
use crate::emit::{Number, Shape};
use crate::types::Type;

/// The library moves this many rows of an image's block, of which the first few count.
const MOST_ROWS: u8 = 8;

/// The type that the end of a name such as `intel_sub_group_block_read4` stands for.
fn block_shape(digits: &str) -> Option<Shape> {
    let lanes = Shape::lanes_from_name(digits).filter(|&rows| MOST_ROWS.is_multiple_of(rows))?;
    Some(Shape { number: Number::UINT, lanes })
}

fn is_global(pointer: Expr) -> bool {
    pointer.ty.target().is_some_and(|target| target.qualifiers.space() == Space::Global)
}

impl<'a> Checker<'a, '_> {
    pub(super) fn group_builtin(&mut self, call: Call<'a, '_>) -> Option<Result<Expr<'a>>> {
        if let Some(digits) = call.name.text.strip_prefix("intel_sub_group_block_read") {
            return Some(self.read_block(call, block_shape(digits)?));
        }
        if let Some(digits) = call.name.text.strip_prefix("intel_sub_group_block_write") {
            return Some(self.write_block(call, block_shape(digits)?));
        }
        Some(match call.name.text {
            "async_work_group_copy" => self.exactly(call).and_then(|[to, from, count, event]| {
                let stride = self.constant(Type::ULONG, 1, call.name.span);
                self.async_copy(call, [to, from, count, stride, event])
            }),
            "async_work_group_strided_copy" => self.exactly(call).and_then(|args| self.async_copy(call, args)),
            "wait_group_events" => self.exactly::<2>(call).and_then(|args| {
                let barrier = self.intrinsic(Intrinsic::Named("barrier", None), &[], Type::Void, call.name.span)?;
                self.sequence(&args.map(Stmt::Expr), barrier)
            }),
            _ => return None,
        })
    }

    fn async_copy(&mut self, call: Call<'a, '_>, [to, from, count, stride, event]: [Expr<'a>; 5]) -> Result<Expr<'a>> {
        let ((to, target), (from, source)) = (self.pointer(to)?, self.pointer(from)?);
        let size = match (target.ty.size(), source.ty.size()) {
            (Some(written), Some(read)) if written != read => None,
            (written, read) => written.or(read),
        };
        let spaces = (target.qualifiers.space(), source.qualifiers.space());
        let (Some(size), (Space::Local, Space::Global) | (Space::Global, Space::Local)) = (size, spaces) else {
            return Err(self.no_overload(call));
        };
        let args = [to, from, self.convert(count, Type::ULONG)?, self.convert(stride, Type::ULONG)?];
        let copy = self.intrinsic(Intrinsic::GroupCopy(size), &args, Type::Void, call.name.span)?;
        let event = self.convert(event, Type::Event)?;
        self.sequence(&[Stmt::Expr(copy)], event)
    }

    fn read_block(&mut self, call: Call<'a, '_>, shape: Shape) -> Result<Expr<'a>> {
        let span = call.name.span;
        match *call.args {
            [pointer] if is_global(pointer) => self.intrinsic(Intrinsic::ReadBlock, &[pointer], shape.into(), span),
            [image, at] => {
                let (args, all) = (self.image_block(call, [image, at], shape)?, Type::Vector(shape.number, MOST_ROWS));
                let rows = self.intrinsic(Intrinsic::Library("image_block_read"), &args, all, span)?;
                self.swizzle(rows, shape.number, &Vec::from_iter(0..shape.lanes), span)
            }
            _ => Err(self.no_overload(call)),
        }
    }

    fn write_block(&mut self, call: Call<'a, '_>, shape: Shape) -> Result<Expr<'a>> {
        let span = call.name.span;
        match *call.args {
            [pointer, data] if is_global(pointer) => {
                let data = self.convert(data, shape.into())?;
                self.intrinsic(Intrinsic::WriteBlock, &[pointer, data], Type::Void, span)
            }
            [image, at, data] => {
                let mut args = self.image_block(call, [image, at], shape)?;
                args.push(self.convert(data, shape.into())?);
                args.extend((shape.lanes..MOST_ROWS).map(|_| self.constant(Type::UINT, 0, span)));
                self.intrinsic(Intrinsic::Library("image_block_write"), &args, Type::Void, span)
            }
            _ => Err(self.no_overload(call)),
        }
    }

    /// The arguments that tell the library where a block lies, and how many rows it has.
    fn image_block(&mut self, call: Call<'a, '_>, [image, at]: [Expr<'a>; 2], shape: Shape) -> Result<Vec<Expr<'a>>> {
        if !matches!(image.ty, Type::Image(ImageKind::Plane, _)) {
            return Err(self.no_overload(call));
        }
        let rows = self.constant(Type::INT, shape.lanes.into(), call.name.span);
        Ok(vec![image, self.convert(at, Type::Vector(Number::INT, 2))?, rows])
    }
}
