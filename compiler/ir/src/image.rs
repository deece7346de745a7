//! Images, as kernels receive them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImageKind {
    Line,
    /// A line whose texels are a buffer's.
    Buffer,
    LineArray,
    Plane,
    PlaneArray,
    /// A plane of depths.
    Depth,
    DepthArray,
    Volume,
}

impl ImageKind {
    /// The coordinates of a texel, without the index into an array.
    pub fn dimensions(self) -> u32 {
        match self {
            Self::Line | Self::Buffer | Self::LineArray => 1,
            Self::Plane | Self::PlaneArray | Self::Depth | Self::DepthArray => 2,
            Self::Volume => 3,
        }
    }

    pub fn is_array(self) -> bool {
        matches!(self, Self::LineArray | Self::PlaneArray | Self::DepthArray)
    }

    pub fn is_depth(self) -> bool {
        matches!(self, Self::Depth | Self::DepthArray)
    }
}

/// An image as kernels see it. It does not change while they run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct ImageDescriptor {
    /// The address of the first texel.
    pub texels: u64,
    /// Bytes from one row to the next.
    pub row_pitch: u64,
    /// Bytes from one slice, or one image of an array, to the next.
    pub slice_pitch: u64,
    /// Each size that the kind of image lacks is 1.
    pub width: u32,
    pub height: u32,
    pub depth: u32,
    pub array_size: u32,
    /// A `cl_channel_order`.
    pub channel_order: u32,
    /// A `cl_channel_type`.
    pub channel_type: u32,
}
