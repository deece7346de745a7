//! Reading and writing images, and asking about them.

use tandem_ir::{Access, ImageKind};

use super::Call;
use crate::ast::{Expr, Intrinsic};
use crate::check::Checker;
use crate::diagnostics::Result;
use crate::emit::ImageFact::{ArraySize, ChannelOrder, ChannelType, Depth, Height, Width, Zero};
use crate::emit::{ImageFact, Number, Shape};
use crate::types::Type;

fn channel_type(suffix: &str) -> Option<Number> {
    match suffix {
        "f" => Some(Number::Float),
        "h" => Some(Number::Half),
        "i" => Some(Number::INT),
        "ui" => Some(Number::UINT),
        _ => None,
    }
}

fn texel_type<'a>(kind: ImageKind, channel: Number) -> Type<'a> {
    Shape { number: channel, lanes: if kind.is_depth() { 1 } else { 4 } }.into()
}

fn coordinates_type<'a>(kind: ImageKind, number: Number) -> Type<'a> {
    let count = kind.dimensions() as u8 + u8::from(kind.is_array());
    Shape { number, lanes: count.next_power_of_two() }.into()
}

impl<'a> Checker<'a, '_> {
    pub(super) fn image_builtin(&mut self, call: Call<'a, '_>) -> Option<Result<Expr<'a>>> {
        if let Some(suffix) = call.name.text.strip_prefix("read_image") {
            return Some(self.read_image(call, channel_type(suffix)?));
        }
        if let Some(suffix) = call.name.text.strip_prefix("write_image") {
            return Some(self.write_image(call, channel_type(suffix)?));
        }
        let fact = call.name.text.strip_prefix("get_image_")?;
        let facts = ["width", "height", "depth", "dim", "array_size", "channel_order", "channel_data_type"];
        facts.contains(&fact).then(|| self.image_fact(call, fact))
    }

    fn image_fact(&mut self, call: Call<'a, '_>, fact: &str) -> Result<Expr<'a>> {
        let [image] = self.exactly(call)?;
        let Type::Image(kind, _) = image.ty else { return Err(self.no_overload(call)) };
        let facts: &[ImageFact] = match (fact, kind.dimensions()) {
            ("width", _) => &[Width],
            ("height", 2..) => &[Height],
            ("depth", 3) => &[Depth],
            ("dim", 2) => &[Width, Height],
            ("dim", 3) => &[Width, Height, Depth, Zero],
            ("array_size", _) if kind.is_array() => &[ArraySize],
            ("channel_order", _) => &[ChannelOrder],
            ("channel_data_type", _) => &[ChannelType],
            _ => return Err(self.no_overload(call)),
        };
        let ty = Shape { number: Number::INT, lanes: facts.len() as u8 }.into();
        let value = self.intrinsic(Intrinsic::ImageFacts(facts), &[image], ty, call.name.span)?;
        if facts == [ArraySize] { self.coerce(value, Type::ULONG) } else { Ok(value) }
    }

    fn image_kind(&mut self, call: Call<'a, '_>, refused: Access) -> Result<ImageKind> {
        match call.args.first().map(|image| image.ty) {
            Some(Type::Image(kind, access)) if access != refused => Ok(kind),
            _ => Err(self.no_overload(call)),
        }
    }

    fn read_image(&mut self, call: Call<'a, '_>, channel: Number) -> Result<Expr<'a>> {
        let kind = self.image_kind(call, Access::WriteOnly)?;
        let args = if let [image, at] = *call.args {
            vec![image, self.convert(at, coordinates_type(kind, Number::INT))?]
        } else {
            let [image, sampler, at] = self.exactly(call)?;
            let is_float = at.ty.shape().is_some_and(|shape| shape.number.is_float());
            let ty = coordinates_type(kind, if is_float { Number::Float } else { Number::INT });
            vec![image, self.convert(sampler, Type::Sampler)?, self.convert(at, ty)?]
        };
        self.intrinsic(Intrinsic::ReadImage(kind), &args, texel_type(kind, channel), call.name.span)
    }

    fn write_image(&mut self, call: Call<'a, '_>, channel: Number) -> Result<Expr<'a>> {
        let kind = self.image_kind(call, Access::ReadOnly)?;
        let [image, at, texel] = self.exactly(call)?;
        let at = self.convert(at, coordinates_type(kind, Number::INT))?;
        let texel = self.convert(texel, texel_type(kind, channel))?;
        self.intrinsic(Intrinsic::WriteImage(kind), &[image, at, texel], Type::Void, call.name.span)
    }
}
