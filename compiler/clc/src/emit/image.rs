//! Images. The library has one function each to read, sample and write; this brings every kind of image to their
//! form: three coordinates, an array index, and four channels of 32 bits.

use tandem_ir::{Cast, ImageKind, Type, Value};

use super::{Conversion, Emitter, Lanes, Number, Shape};

const TEXEL: Shape = Shape { number: Number::UINT, lanes: 4 };

/// Where in an image a texel is read or written.
pub struct Texel<'c> {
    pub image: Value,
    pub kind: ImageKind,
    /// One for each dimension, and then the index into an array. Any more are ignored.
    pub coordinates: &'c [Value],
    pub coordinate_type: Number,
}

/// What can be asked of an image, each with its lane in the library's answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImageFact {
    Width,
    Height,
    Depth,
    /// The last lane of the size of a 3D image.
    Zero,
    ArraySize,
    ChannelOrder,
    ChannelType,
}

/// The type of 32 bits in which the library has a channel or a coordinate.
fn word(number: Number) -> Number {
    if number.is_float() { Number::Float } else { Number::UINT }
}

impl Emitter<'_> {
    /// Gives four channels.
    pub fn read_image(&mut self, at: &Texel, sampler: Option<Value>, channel: Number) -> Lanes {
        let sampler = sampler.unwrap_or_else(|| self.code.constant(Type::I32, 0));
        let mut args = vec![at.image, sampler];
        args.extend(self.coordinates(at));
        args.push(self.code.constant(Type::I32, at.kind.dimensions().into()));
        args.push(self.code.constant(Type::BOOL, channel.is_float().into()));
        let function = if at.coordinate_type.is_float() { "image_sample" } else { "image_read" };
        let words = self.import(function, &args, Some(TEXEL));
        let words: Lanes = words.iter().map(|&bits| self.code.cast(Cast::Bitcast, word(channel).ir(), bits)).collect();
        self.convert_lanes(&words, word(channel), channel, Conversion::default())
    }

    /// A lone channel, such as a depth, stands for all four.
    pub fn write_image(&mut self, at: &Texel, channels: &[Value], channel: Number) {
        let mut args = vec![at.image];
        args.extend(self.coordinates(at));
        let words = self.convert_lanes(channels, channel, word(channel), Conversion::default());
        args.extend(words.iter().cycle().take(TEXEL.lanes.into()).map(|&word| self.bits(word)));
        args.push(self.code.constant(Type::BOOL, channel.is_float().into()));
        self.import("image_write", &args, None);
    }

    /// Gives an `int` for each.
    pub fn image_facts(&mut self, image: Value, facts: &[ImageFact]) -> Lanes {
        let all = self.import("image_facts", &[image], Some(Shape { number: Number::INT, lanes: 8 }));
        facts.iter().map(|&fact| all[fact as usize]).collect()
    }

    fn coordinates(&mut self, at: &Texel) -> [Value; 4] {
        let number = word(at.coordinate_type);
        let given = self.convert_lanes(at.coordinates, at.coordinate_type, number, Conversion::default());
        let (zero, dimensions) = (self.code.constant(number.ir(), 0), at.kind.dimensions() as usize);
        let [x, y, z] = [0, 1, 2].map(|axis| if axis < dimensions { given[axis] } else { zero });
        [x, y, z, if at.kind.is_array() { given[dimensions] } else { zero }]
    }
}
