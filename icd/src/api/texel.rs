//! Image formats, and how a colour becomes a texel.

use opencl_sys::{self as cl, cl_image_format};
use tandem_ir::Type;
use tandem_runtime::{Result, bail, ensure};

/// Each order with the components of a colour (red, green, blue, alpha) that its channels hold.
const ORDERS: [(u32, &[usize]); 13] = [
    (cl::CL_RGBA, &[0, 1, 2, 3]),
    (cl::CL_BGRA, &[2, 1, 0, 3]),
    (cl::CL_ARGB, &[3, 0, 1, 2]),
    (cl::CL_ABGR, &[3, 2, 1, 0]),
    (cl::CL_R, &[0]),
    (cl::CL_A, &[3]),
    (cl::CL_RG, &[0, 1]),
    (cl::CL_RA, &[0, 3]),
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
}

const TYPES: [(u32, Encoding, Type); 12] = [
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
        let packed = (cl::CL_UNORM_SHORT_565..=cl::CL_UNORM_INT_101010).contains(&data_type);
        let exists = match order {
            cl::CL_RGB | cl::CL_RGBx => packed,
            cl::CL_RGBA => data_type == cl::CL_UNORM_INT_101010_2,
            cl::CL_Rx | cl::CL_RGx => TYPES.iter().any(|known| known.0 == data_type),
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
        self.components.len() * self.channel.bytes() as usize
    }

    /// `colour` holds floats or integers, as the format asks; a depth is a single one.
    pub fn encode(self, colour: &[u32]) -> Box<[u8]> {
        let channel =
            |&component: &usize| self.encode_channel(colour[component], self.is_srgb() && component < 3).to_le_bytes();
        self.components
            .iter()
            .flat_map(|component| channel(component).into_iter().take(self.channel.bytes() as usize))
            .collect()
    }

    fn encode_channel(self, word: u32, gamma: bool) -> u64 {
        let (float, most) = (f32::from_bits(word), self.channel.mask());
        let float = match float {
            linear if gamma && linear > 0.003_130_8 => 1.055 * linear.powf(1.0 / 2.4) - 0.055,
            linear if gamma => 12.92 * linear,
            _ => float,
        };
        let signed_most = (most / 2) as i64;
        match self.encoding {
            Encoding::UnsignedNormal => (float.clamp(0.0, 1.0) * most as f32).round_ties_even() as u64,
            Encoding::SignedNormal => {
                ((float * signed_most as f32).round_ties_even() as i64).clamp(!signed_most, signed_most) as u64
            }
            Encoding::Signed => i64::from(word as i32).clamp(!signed_most, signed_most) as u64,
            Encoding::Unsigned => u64::from(word).min(most),
            Encoding::Float => self.channel.float_to_bits(float.into()),
        }
    }
}
