//! Image formats, and how a colour becomes a texel.

use opencl_sys::{self as cl, cl_image_format};
use tandem_ir::Type;
use tandem_runtime::{Result, bail, ensure};

/// Each order with the components of a colour (red, green, blue, alpha) that its channels hold.
const ORDERS: [(u32, &[usize]); 14] = [
    (cl::CL_RGBA, &[0, 1, 2, 3]),
    (cl::CL_BGRA, &[2, 1, 0, 3]),
    (cl::CL_ARGB, &[3, 0, 1, 2]),
    (cl::CL_ABGR, &[3, 2, 1, 0]),
    (cl::CL_R, &[0]),
    (cl::CL_A, &[3]),
    (cl::CL_RG, &[0, 1]),
    (cl::CL_RA, &[0, 3]),
    (cl::CL_RGB, &[0, 1, 2]),
    (cl::CL_INTENSITY, &[0]),
    (cl::CL_LUMINANCE, &[0]),
    (cl::CL_DEPTH, &[0]),
    (cl::CL_sRGBA, &[0, 1, 2, 3]),
    (cl::CL_sBGRA, &[2, 1, 0, 3]),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    SignedNormal,
    UnsignedNormal,
    Signed,
    Unsigned,
    Float,
    /// Unsigned and normalised, with the channels in one word. Holds the bits of each, from the highest.
    Packed(&'static [u32]),
}

const TYPES: [(u32, Encoding, Type); 16] = [
    (cl::CL_UNORM_INT8, Encoding::UnsignedNormal, Type::I8),
    (cl::CL_UNORM_INT16, Encoding::UnsignedNormal, Type::I16),
    (cl::CL_SNORM_INT8, Encoding::SignedNormal, Type::I8),
    (cl::CL_SNORM_INT16, Encoding::SignedNormal, Type::I16),
    (cl::CL_SIGNED_INT8, Encoding::Signed, Type::I8),
    (cl::CL_SIGNED_INT16, Encoding::Signed, Type::I16),
    (cl::CL_SIGNED_INT32, Encoding::Signed, Type::I32),
    (cl::CL_UNSIGNED_INT8, Encoding::Unsigned, Type::I8),
    (cl::CL_UNSIGNED_INT16, Encoding::Unsigned, Type::I16),
    (cl::CL_UNSIGNED_INT32, Encoding::Unsigned, Type::I32),
    (cl::CL_HALF_FLOAT, Encoding::Float, Type::F16),
    (cl::CL_FLOAT, Encoding::Float, Type::F32),
    (cl::CL_UNORM_SHORT_565, Encoding::Packed(&[5, 6, 5]), Type::I16),
    (cl::CL_UNORM_SHORT_555, Encoding::Packed(&[5, 5, 5]), Type::I16),
    (cl::CL_UNORM_INT_101010, Encoding::Packed(&[10, 10, 10]), Type::I32),
    (cl::CL_UNORM_INT_101010_2, Encoding::Packed(&[10, 10, 10, 2]), Type::I32),
];

/// A format that the devices support.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub order: u32,
    pub data_type: u32,
    components: &'static [usize],
    encoding: Encoding,
    channel: Type,
}

impl Format {
    pub fn all() -> impl Iterator<Item = Self> {
        let with = |(order, components)| {
            TYPES.map(|(data_type, encoding, channel)| Self { order, data_type, components, encoding, channel })
        };
        ORDERS.into_iter().flat_map(with).filter(|format| format.is_allowed())
    }

    /// OpenCL pairs some orders with a few types only.
    fn is_allowed(self) -> bool {
        match self.order {
            order if let Encoding::Packed(widths) = self.encoding => {
                matches!(order, cl::CL_RGB | cl::CL_RGBA) && widths.len() == self.components.len()
            }
            cl::CL_RGB => false,
            cl::CL_BGRA | cl::CL_ARGB | cl::CL_ABGR => self.channel == Type::I8,
            cl::CL_INTENSITY | cl::CL_LUMINANCE => !matches!(self.encoding, Encoding::Signed | Encoding::Unsigned),
            cl::CL_DEPTH => matches!(self.data_type, cl::CL_UNORM_INT16 | cl::CL_FLOAT),
            _ => !self.is_srgb() || self.data_type == cl::CL_UNORM_INT8,
        }
    }

    pub fn find(format: Option<cl_image_format>) -> Result<Self> {
        let Some(cl_image_format { image_channel_order: order, image_channel_data_type: data_type }) = format else {
            bail!(InvalidImageFormatDescriptor, "the format is null");
        };
        if let Some(format) = Self::all().find(|known| known.order == order && known.data_type == data_type) {
            return Ok(format);
        }
        let pairs_with = |order| Self::all().any(|known| known.order == order && known.data_type == data_type);
        let exists = match order {
            cl::CL_Rx | cl::CL_RGx => pairs_with(cl::CL_R),
            cl::CL_RGBx => pairs_with(cl::CL_RGB),
            cl::CL_sRGB | cl::CL_sRGBx => data_type == cl::CL_UNORM_INT8,
            _ => false,
        };
        ensure!(exists, InvalidImageFormatDescriptor, "there is no format of order {order:#x} and type {data_type:#x}");
        bail!(ImageFormatNotSupported, "the format of order {order:#x} and type {data_type:#x} is not supported")
    }

    fn is_srgb(self) -> bool {
        matches!(self.order, cl::CL_sRGBA | cl::CL_sBGRA)
    }

    /// Whether an image may see another's texels in this format.
    pub fn can_view(self, other: Self) -> bool {
        self.components == other.components && self.data_type == other.data_type
    }

    pub fn raw(self) -> cl_image_format {
        cl_image_format { image_channel_order: self.order, image_channel_data_type: self.data_type }
    }

    pub fn bytes(self) -> usize {
        let words = if let Encoding::Packed(_) = self.encoding { 1 } else { self.components.len() };
        words * self.channel.bytes() as usize
    }

    /// `colour` holds floats or integers, as the format asks; a depth is a single one.
    pub fn encode(self, colour: &[u32]) -> Box<[u8]> {
        let channel =
            |component: usize, most| self.encode_channel(colour[component], most, self.is_srgb() && component < 3);
        let bytes = |word: u64| word.to_le_bytes().into_iter().take(self.channel.bytes() as usize);
        if let Encoding::Packed(widths) = self.encoding {
            let append = |word: u64, (component, &width)| word << width | channel(component, (1u64 << width) - 1);
            return bytes(widths.iter().enumerate().fold(0, append)).collect();
        }
        self.components.iter().flat_map(|&component| bytes(channel(component, self.channel.mask()))).collect()
    }

    /// `most` has all the bits of the channel set.
    fn encode_channel(self, word: u32, most: u64, gamma: bool) -> u64 {
        let float = f32::from_bits(word);
        let float = match float {
            linear if gamma && linear > 0.003_130_8 => 1.055 * linear.powf(1.0 / 2.4) - 0.055,
            linear if gamma => 12.92 * linear,
            _ => float,
        };
        let signed_most = (most / 2) as i64;
        match self.encoding {
            Encoding::UnsignedNormal | Encoding::Packed(_) => {
                (float.clamp(0.0, 1.0) * most as f32).round_ties_even() as u64
            }
            Encoding::SignedNormal => {
                ((float * signed_most as f32).round_ties_even() as i64).clamp(!signed_most, signed_most) as u64
            }
            Encoding::Signed => i64::from(word as i32).clamp(!signed_most, signed_most) as u64,
            Encoding::Unsigned => u64::from(word).min(most),
            Encoding::Float => self.channel.float_to_bits(float.into()),
        }
    }
}
