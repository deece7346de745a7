//! Images. The library has one function each to read, sample and write; these calls bring every kind of image to
//! that form: three coordinates, an array index, and four channels of 32 bits.

use tandem_ir::{Access, ImageKind, Space};

use super::Call;
use crate::ast::{Expr, Intrinsic};
use crate::check::Checker;
use crate::diagnostics::Result;
use crate::emit::{Conversion, Number, Shape};
use crate::types::Type;

const TEXEL: Shape = Shape { number: Number::UINT, lanes: 4 };

fn channel_type(suffix: &str) -> Option<Number> {
    match suffix {
        "f" => Some(Number::Float),
        "h" => Some(Number::Half),
        "i" => Some(Number::INT),
        "ui" => Some(Number::UINT),
        _ => None,
    }
}

impl<'a> Checker<'a, '_> {
    pub(super) fn image_builtin(&mut self, call: Call<'a, '_>) -> Option<Result<Expr<'a>>> {
        if let Some(suffix) = call.name.text.strip_prefix("read_image") {
            return Some(self.read_image(call, channel_type(suffix)?));
        }
        if let Some(suffix) = call.name.text.strip_prefix("write_image") {
            return Some(self.write_image(call, channel_type(suffix)?));
        }
        if let Some(digits) = call.name.text.strip_prefix("intel_sub_group_block_read") {
            return Some(self.block_transfer(
                call,
                Shape::lanes_from_name(digits).filter(|rows| 8 % rows == 0)?,
                false,
            ));
        }
        if let Some(digits) = call.name.text.strip_prefix("intel_sub_group_block_write") {
            return Some(self.block_transfer(call, Shape::lanes_from_name(digits).filter(|rows| 8 % rows == 0)?, true));
        }
        let fact = call.name.text.strip_prefix("get_image_")?;
        let facts = ["width", "height", "depth", "dim", "array_size", "channel_order", "channel_data_type"];
        facts.contains(&fact).then(|| self.image_fact(call, fact))
    }

    /// Intel's block reads and writes, of an image or of global memory. The library always moves eight words.
    fn block_transfer(&mut self, call: Call<'a, '_>, rows: u8, writes: bool) -> Result<Expr<'a>> {
        let (place, data) = call.args.split_at(call.args.len().saturating_sub(writes.into()));
        let is_global =
            |pointer: Expr| pointer.ty.target().is_some_and(|target| target.qualifiers.space() == Space::Global);
        let (functions, mut args) = match *place {
            [pointer] if is_global(pointer) => (["block_read", "block_write"], vec![pointer]),
            [image, at] if matches!(image.ty, Type::Image(ImageKind::Plane, _)) => (
                ["image_block_read", "image_block_write"],
                vec![image, self.convert(at, Type::Vector(Number::INT, 2))?],
            ),
            _ => return Err(self.no_overload(call)),
        };
        let (span, words, function) =
            (call.name.span, Type::Vector(Number::UINT, 8), Intrinsic::Library(functions[usize::from(writes)]));
        args.push(self.constant(Type::INT, rows.into(), span));
        let [data] = *data else {
            let read = self.intrinsic(function, &args, words, span)?;
            return self.swizzle(read, Number::UINT, &(0..rows).collect::<Vec<_>>(), span);
        };
        args.push(self.convert(data, Shape { number: Number::UINT, lanes: rows }.into())?);
        args.extend((rows..8).map(|_| self.constant(Type::UINT, 0, span)));
        self.intrinsic(function, &args, Type::Void, span)
    }

    fn image_fact(&mut self, call: Call<'a, '_>, fact: &str) -> Result<Expr<'a>> {
        let ([image], span) = (self.exactly(call)?, call.name.span);
        let Type::Image(kind, _) = image.ty else { return Err(self.no_overload(call)) };
        let lanes: &[u8] = match (fact, kind.dimensions()) {
            ("width", _) => &[0],
            ("height", 2..) => &[1],
            ("depth", 3) => &[2],
            ("dim", 2) => &[0, 1],
            ("dim", 3) => &[0, 1, 2, 3],
            ("array_size", _) if kind.is_array() => &[4],
            ("channel_order", _) => &[5],
            ("channel_data_type", _) => &[6],
            _ => return Err(self.no_overload(call)),
        };
        let facts = self.intrinsic(Intrinsic::Library("image_facts"), &[image], Type::Vector(Number::INT, 8), span)?;
        let value = self.swizzle(facts, Number::INT, lanes, span)?;
        if fact == "array_size" { self.coerce(value, Type::ULONG) } else { Ok(value) }
    }

    fn image_kind(&mut self, call: Call<'a, '_>, refused: Access) -> Result<ImageKind> {
        match call.args.first().map(|image| image.ty) {
            Some(Type::Image(kind, access)) if access != refused => Ok(kind),
            _ => Err(self.no_overload(call)),
        }
    }

    /// The coordinates as `(x, y, z, index)`, and the number of dimensions that count.
    fn coordinates(&mut self, kind: ImageKind, given: Expr<'a>, number: Number) -> Result<[Expr<'a>; 2]> {
        let (dimensions, span) = (kind.dimensions() as u8, given.span);
        let lanes = (dimensions + u8::from(kind.is_array())).next_power_of_two();
        let given = self.convert(given, Shape { number, lanes }.into())?;
        let (held, hold) = self.temporary(given.ty, Some(given), span)?;
        let mut parts = [self.constant(Type::Scalar(number), 0, span); 4];
        for lane in 0..dimensions + u8::from(kind.is_array()) {
            let part = if lanes == 1 { held } else { self.swizzle(held, number, &[lane], span)? };
            parts[if lane < dimensions { lane.into() } else { 3 }] = part;
        }
        let vector = self.vector_literal(Type::Vector(number, 4), &parts, span)?;
        Ok([self.sequence(&[hold], vector)?, self.constant(Type::INT, dimensions.into(), span)])
    }

    fn read_image(&mut self, call: Call<'a, '_>, channel: Number) -> Result<Expr<'a>> {
        let (kind, span) = (self.image_kind(call, Access::WriteOnly)?, call.name.span);
        let (image, sampler, at) = match *call.args {
            [image, at] => (image, self.constant(Type::Sampler, 0, span), at),
            _ => self
                .exactly(call)
                .and_then(|[image, sampler, at]| Ok((image, self.convert(sampler, Type::Sampler)?, at)))?,
        };
        let samples = call.args.len() == 3 && at.ty.shape().is_some_and(|shape| shape.number.is_float());
        let [at, dimensions] = self.coordinates(kind, at, if samples { Number::Float } else { Number::INT })?;
        let args = [image, sampler, at, dimensions, self.constant(Type::BOOL, channel.is_float().into(), span)];
        let bits = self.intrinsic(
            Intrinsic::Library(if samples { "image_sample" } else { "image_read" }),
            &args,
            TEXEL.into(),
            span,
        )?;
        let wide = if channel.is_float() { Number::Float } else { channel };
        let texel = self.reinterpret(call.name, bits, Type::Vector(wide, 4))?;
        let texel = self.conversion(call.name, texel, Shape { number: channel, lanes: 4 }, Conversion::default())?;
        if kind.is_depth() { self.swizzle(texel, channel, &[0], span) } else { Ok(texel) }
    }

    fn write_image(&mut self, call: Call<'a, '_>, channel: Number) -> Result<Expr<'a>> {
        let (kind, span) = (self.image_kind(call, Access::ReadOnly)?, call.name.span);
        let [image, at, texel] = self.exactly(call)?;
        let [at, _] = self.coordinates(kind, at, Number::INT)?;
        let texel =
            self.convert(texel, Shape { number: channel, lanes: if kind.is_depth() { 1 } else { 4 } }.into())?;
        let wide = Shape { number: if channel.is_float() { Number::Float } else { channel }, lanes: 4 };
        let texel = self.conversion(call.name, texel, wide, Conversion::default())?;
        let args = [
            image,
            at,
            self.reinterpret(call.name, texel, TEXEL.into())?,
            self.constant(Type::BOOL, channel.is_float().into(), span),
        ];
        self.intrinsic(Intrinsic::Library("image_write"), &args, Type::Void, span)
    }
}
