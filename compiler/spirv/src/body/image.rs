//! Reading and writing images, and asking about them.

use spirv::Op as Spv;
use tandem_clc::emit::{ImageFact, Lanes, Texel};
use tandem_ir::{BinaryOp, ImageKind};

use super::{Operation, Translated, Writer};
use crate::types::{Kind, Ty};
use crate::{Result, ensure};

/// The first `cl_channel_order` and `cl_channel_type`, which SPIR-V numbers 0.
const FIRST_ORDER: u64 = 0x10b0;
const FIRST_TYPE: u64 = 0x10d0;

fn kind(image: &Translated) -> Result<ImageKind> {
    match image.ty.kind {
        Kind::Image(kind, _) | Kind::SampledImage(kind) => Ok(kind),
        _ => Err("an image is needed".into()),
    }
}

/// The size along each coordinate of an image.
fn sizes(kind: ImageKind) -> Vec<ImageFact> {
    let axes = [ImageFact::Width, ImageFact::Height, ImageFact::Depth].into_iter().take(kind.dimensions() as usize);
    axes.chain(kind.is_array().then_some(ImageFact::ArraySize)).collect()
}

fn texel<'c>(image: &Translated, at: &'c Translated) -> Result<Texel<'c>> {
    let kind = kind(image)?;
    let count = sizes(kind).len();
    ensure!(at.lanes.len() >= count, "the image needs {count} coordinates");
    Ok(Texel { image: image.lanes[0], kind, coordinates: &at.lanes, coordinate_type: at.ty.number(true)? })
}

impl Writer<'_> {
    pub(super) fn image_operation(&mut self, operation: &Operation) -> Result<Option<Lanes>> {
        Ok(Some(match operation.op {
            Spv::Image => self.values::<1>(operation.args)?[0].lanes.iter().take(1).copied().collect(),
            Spv::ImageRead | Spv::ImageFetch | Spv::ImageSampleExplicitLod => {
                self.read_image(&operation.ty, operation.args)?
            }
            Spv::ImageQuerySize | Spv::ImageQuerySizeLod | Spv::ImageQueryOrder | Spv::ImageQueryFormat => {
                self.query_image(operation)?
            }
            _ => return Ok(None),
        }))
    }

    fn read_image(&mut self, ty: &Ty, args: &[u32]) -> Result<Lanes> {
        let [image, at] = self.values(args)?;
        let sampler = image.lanes.get(1).copied();
        let mut channels = self.emit.read_image(&texel(&image, &at)?, sampler, ty.number(false)?);
        channels.truncate(ty.lanes() as usize);
        Ok(channels)
    }

    pub(super) fn write_image(&mut self, args: &[u32]) -> Result {
        let [image, at, channels] = self.values(args)?;
        self.emit.write_image(&texel(&image, &at)?, &channels.lanes, channels.ty.number(false)?);
        Ok(())
    }

    fn query_image(&mut self, operation: &Operation) -> Result<Lanes> {
        let [image] = self.values(operation.args)?;
        let (kind, ty) = (kind(&image)?, operation.ty.number(false)?.ir());
        let (facts, first) = match operation.op {
            Spv::ImageQueryOrder => (vec![ImageFact::ChannelOrder], FIRST_ORDER),
            Spv::ImageQueryFormat => (vec![ImageFact::ChannelType], FIRST_TYPE),
            _ => (sizes(kind), 0),
        };
        let (answers, code) = (self.emit.image_facts(image.lanes[0], &facts), &mut self.emit.code);
        let answer = |answer| {
            let counted = code.binary_const(BinaryOp::Sub, answer, first);
            code.resize(ty, counted, false)
        };
        Ok(answers.into_iter().map(answer).collect())
    }
}
