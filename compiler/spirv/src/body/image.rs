//! Images, through the library's functions for OpenCL C. Those take `(x, y, z, index)` and four channels of 32 bits.

use spirv::Op as Spv;
use tandem_clc::emit::{Conversion, Lanes, Number, Shape};
use tandem_ir::{BinaryOp, Cast, ImageKind, Type, Value};

use super::{Operation, Translated, Writer};
use crate::types::{Kind, Ty};
use crate::{Result, ensure};

const TEXEL: Shape = Shape { number: Number::UINT, lanes: 4 };
/// The first `cl_channel_order` and `cl_channel_type`, which SPIR-V numbers 0.
const FIRST_ORDER: u64 = 0x10b0;
const FIRST_TYPE: u64 = 0x10d0;

fn kind(image: &Translated) -> Result<ImageKind> {
    match image.ty.kind {
        Kind::Image(kind, _) | Kind::SampledImage(kind) => Ok(kind),
        _ => Err("an image is needed".into()),
    }
}

/// The type of 32 bits in which the library has a channel.
fn channel(number: Number) -> Number {
    if number.is_float() { Number::Float } else { Number::UINT }
}

impl Writer<'_> {
    pub(super) fn image_operation(&mut self, operation: &Operation) -> Result<Option<Lanes>> {
        match operation.op {
            Spv::Image => Ok(self.values::<1>(operation.args)?[0].lanes.iter().take(1).copied().collect()),
            Spv::ImageRead | Spv::ImageFetch | Spv::ImageSampleExplicitLod => {
                self.read_image(&operation.ty, operation.args)
            }
            Spv::ImageQuerySize | Spv::ImageQuerySizeLod | Spv::ImageQueryOrder | Spv::ImageQueryFormat => {
                self.query_image(operation)
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn coordinates(&mut self, kind: ImageKind, given: &Translated) -> Result<[Value; 4]> {
        let (dimensions, from) = (kind.dimensions() as usize, given.ty.number(true)?);
        let (count, to) = (dimensions + usize::from(kind.is_array()), channel(from));
        ensure!(given.lanes.len() >= count, "the image needs {count} coordinates");
        let mut coordinates = [self.emit.code.constant(to.ir(), 0); 4];
        for (index, &lane) in given.lanes[..count].iter().enumerate() {
            coordinates[if index < dimensions { index } else { 3 }] =
                self.emit.convert(lane, from, to, Conversion::default());
        }
        Ok(coordinates)
    }

    fn read_image(&mut self, ty: &Ty, args: &[u32]) -> Result<Lanes> {
        let [image, at] = self.values(args)?;
        let (kind, number) = (kind(&image)?, ty.number(false)?);
        let sampler = image.lanes.get(1).copied().unwrap_or_else(|| self.emit.code.constant(Type::I32, 0));
        let name = if at.ty.number(true)?.is_float() { "image_sample" } else { "image_read" };
        let mut args = vec![image.lanes[0], sampler];
        args.extend(self.coordinates(kind, &at)?);
        args.extend(
            [(Type::I32, kind.dimensions().into()), (Type::BOOL, number.is_float().into())]
                .map(|(ty, bits)| self.emit.code.constant(ty, bits)),
        );
        let texel = self.emit.import(name, &args, Some(TEXEL));
        let lane = |bits| {
            let wide = self.emit.code.cast(Cast::Bitcast, channel(number).ir(), bits);
            self.emit.convert(wide, channel(number), number, Conversion::default())
        };
        Ok(texel.into_iter().take(ty.lanes() as usize).map(lane).collect())
    }

    pub(super) fn write_image(&mut self, args: &[u32]) -> Result {
        let [image, at, texel] = self.values(args)?;
        let (kind, number) = (kind(&image)?, texel.ty.number(false)?);
        let mut args = vec![image.lanes[0]];
        args.extend(self.coordinates(kind, &at)?);
        for &lane in texel.lanes.iter().cycle().take(4) {
            let wide = self.emit.convert(lane, number, channel(number), Conversion::default());
            args.push(self.emit.code.cast(Cast::Bitcast, Type::I32, wide));
        }
        args.push(self.emit.code.constant(Type::BOOL, number.is_float().into()));
        self.emit.import("image_write", &args, None);
        Ok(())
    }

    fn query_image(&mut self, operation: &Operation) -> Result<Lanes> {
        let [image] = self.values(operation.args)?;
        let (kind, ty) = (kind(&image)?, operation.ty.number(false)?.ir());
        // Three sizes, a zero, the size of an array, the order and the type.
        let facts = self.emit.import("image_facts", &image.lanes[..1], Some(Shape { number: Number::INT, lanes: 8 }));
        let code = &mut self.emit.code;
        let answers = match operation.op {
            Spv::ImageQueryOrder => vec![code.binary_const(BinaryOp::Sub, facts[5], FIRST_ORDER)],
            Spv::ImageQueryFormat => vec![code.binary_const(BinaryOp::Sub, facts[6], FIRST_TYPE)],
            _ => {
                facts[..kind.dimensions() as usize].iter().copied().chain(kind.is_array().then_some(facts[4])).collect()
            }
        };
        Ok(answers.into_iter().map(|answer| code.resize(ty, answer, false)).collect())
    }
}
