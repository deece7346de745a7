//! Images, and queries about them. Texels lie in rows, and rows in slices, in plain memory.

use std::sync::Arc;

use opencl_sys::{self as cl, cl_image_format};
use tandem_ir::{ImageDescriptor, ImageKind};
use tandem_runtime::{self as runtime, Rect, Result, Span, bail, ensure};

use super::context::Context;
use super::memory::{self, Memory, Shape};
use super::texel::Format;
use crate::ffi::{In, Out};
use crate::handle::{Handle, Raw, Ref};
use crate::info::Info;

pub const MAX_PLANE: usize = 16_384;
/// Also the length of an array.
pub const MAX_VOLUME: usize = 2048;
pub const MAX_BUFFER: usize = 1 << 26;

pub struct Image {
    /// A `cl_mem_object_type`.
    pub kind: u32,
    pub format: Format,
    /// In the coordinates of commands, where the index into an array follows those of a texel.
    pub extent: [usize; 3],
    /// The bytes from one row, and from one slice, to the next. The rows of an array of lines are its slices.
    pitches: [usize; 2],
    pub parent: Option<Ref<Memory>>,
    /// What a kernel receives. It keeps the texels alive.
    pub descriptor: Arc<runtime::Memory>,
}

impl Memory {
    pub fn image(&self) -> Result<&Image> {
        let Shape::Image(image) = &self.shape else { bail!(InvalidMemObject, "the memory object is not an image") };
        Ok(image)
    }

    /// The texels that a command names.
    pub fn texels(&self, origin: In<usize>, region: In<usize>) -> Result<Rect> {
        let (image, origin, region) = (self.image()?, origin.array::<3>("origin")?, region.array::<3>("region")?);
        let inside =
            (0..3).all(|axis| origin[axis].checked_add(region[axis]).is_some_and(|end| end <= image.extent[axis]));
        ensure!(inside, InvalidValue, "the region {region:?} at {origin:?} leaves an image of {:?}", image.extent);
        Rect::new(in_bytes(origin, image.format), in_bytes(region, image.format), image.pitches, |offset, size| {
            self.inner.span(offset, size)
        })
    }
}

pub fn in_bytes([x, y, z]: [usize; 3], format: Format) -> [usize; 3] {
    [x.saturating_mul(format.bytes()), y, z]
}

fn has_slices(kind: u32) -> bool {
    matches!(kind, cl::CL_MEM_OBJECT_IMAGE3D | cl::CL_MEM_OBJECT_IMAGE1D_ARRAY | cl::CL_MEM_OBJECT_IMAGE2D_ARRAY)
}

/// Texels outside an image, with pitches as the application gives them.
pub fn outside(
    kind: u32,
    region: [usize; 3],
    [row, slice]: [usize; 2],
    span: impl FnOnce(usize, usize) -> Result<Span>,
) -> Result<Rect> {
    let pitches = match kind {
        cl::CL_MEM_OBJECT_IMAGE1D_ARRAY => [if slice == 0 { row } else { slice }, 0],
        _ => [row, if has_slices(kind) { slice } else { 0 }],
    };
    ensure!(
        row == 0 || row >= region[0],
        InvalidValue,
        "the row pitch {row} is less than the {} bytes of a row",
        region[0]
    );
    Rect::new([0; 3], region, pitches, span)
}

impl Image {
    pub fn new(
        kind: u32,
        format: Format,
        extent: [usize; 3],
        pitches: [usize; 2],
        parent: Option<Ref<Memory>>,
        texels: &Arc<runtime::Memory>,
    ) -> Result<Self> {
        let descriptor = runtime::Memory::allocate(size_of::<ImageDescriptor>(), 1)?;
        let image = Self { kind, format, extent, pitches, parent, descriptor };
        image.describe_for_kernels(texels);
        Ok(image)
    }

    /// The other side of a command that moves a region of this image.
    pub fn counterpart(
        &self,
        region: In<usize>,
        pitches: [usize; 2],
        span: impl FnOnce(usize, usize) -> Result<Span>,
    ) -> Result<Rect> {
        outside(self.kind, in_bytes(region.array("region")?, self.format), pitches, span)
    }

    /// As queries and mappings report them.
    pub fn reported_pitches(&self) -> [usize; 2] {
        match self.kind {
            cl::CL_MEM_OBJECT_IMAGE1D_ARRAY => [self.pitches[0]; 2],
            _ => [self.pitches[0], if has_slices(self.kind) { self.pitches[1] } else { 0 }],
        }
    }

    /// The height, the depth and the length of the array; 0 for what this kind of image lacks.
    fn sizes(&self) -> [usize; 3] {
        let [_, y, z] = self.extent;
        match self.kind {
            cl::CL_MEM_OBJECT_IMAGE1D_ARRAY => [0, 0, y],
            cl::CL_MEM_OBJECT_IMAGE2D => [y, 0, 0],
            cl::CL_MEM_OBJECT_IMAGE2D_ARRAY => [y, 0, z],
            cl::CL_MEM_OBJECT_IMAGE3D => [y, z, 0],
            _ => [0; 3],
        }
    }

    pub fn suits(&self, kind: ImageKind) -> bool {
        self.kind
            == match kind {
                ImageKind::Line => cl::CL_MEM_OBJECT_IMAGE1D,
                ImageKind::Buffer => cl::CL_MEM_OBJECT_IMAGE1D_BUFFER,
                ImageKind::LineArray => cl::CL_MEM_OBJECT_IMAGE1D_ARRAY,
                ImageKind::Plane | ImageKind::Depth => cl::CL_MEM_OBJECT_IMAGE2D,
                ImageKind::PlaneArray | ImageKind::DepthArray => cl::CL_MEM_OBJECT_IMAGE2D_ARRAY,
                ImageKind::Volume => cl::CL_MEM_OBJECT_IMAGE3D,
            }
    }

    fn describe_for_kernels(&self, texels: &Arc<runtime::Memory>) {
        let ([row_pitch, slice_pitch], [height, depth, array_size]) =
            (self.reported_pitches(), self.sizes().map(|size| size.max(1) as u32));
        let descriptor = ImageDescriptor {
            texels: texels.address() as u64,
            row_pitch: row_pitch as u64,
            slice_pitch: slice_pitch as u64,
            width: self.extent[0] as u32,
            height,
            depth,
            array_size,
            channel_order: self.format.order,
            channel_type: self.format.data_type,
        };
        // SAFETY: the memory was allocated for a descriptor, and no kernel has it yet.
        unsafe { (self.descriptor.address() as *mut ImageDescriptor).write(descriptor) };
        let texels = texels.clone();
        self.descriptor.finalizers.add(move || drop(texels));
    }
}

pub fn supports(format: Format, kind: u32) -> bool {
    format.order != cl::CL_DEPTH || matches!(kind, cl::CL_MEM_OBJECT_IMAGE2D | cl::CL_MEM_OBJECT_IMAGE2D_ARRAY)
}

pub fn supported_formats(
    context: Handle<Context>,
    flags: u64,
    kind: u32,
    room: u32,
    formats: Out<cl_image_format>,
    count: Out<u32>,
) -> Result {
    context.get()?;
    memory::check_flags(flags & !cl::CL_MEM_KERNEL_READ_AND_WRITE)?;
    ensure!(
        (cl::CL_MEM_OBJECT_IMAGE2D..=cl::CL_MEM_OBJECT_IMAGE1D_BUFFER).contains(&kind),
        InvalidValue,
        "{kind:#x} is no kind of image"
    );
    ensure!(formats.is_null() || room > 0, InvalidValue, "there is no room for an answer");
    let supported: Vec<_> = Format::all().filter(|&format| supports(format, kind)).map(Format::raw).collect();
    count.set(supported.len() as u32);
    formats.fill(room, supported);
    Ok(())
}

pub fn info(image: Handle<Memory>, name: u32) -> Result<Info> {
    let image = image.get()?.image()?;
    let ([row, slice], [height, depth, array_size]) = (image.reported_pitches(), image.sizes());
    Ok(match name {
        cl::CL_IMAGE_FORMAT => image.format.raw().into(),
        cl::CL_IMAGE_ELEMENT_SIZE => image.format.bytes().into(),
        cl::CL_IMAGE_ROW_PITCH => row.into(),
        cl::CL_IMAGE_SLICE_PITCH => slice.into(),
        cl::CL_IMAGE_WIDTH => image.extent[0].into(),
        cl::CL_IMAGE_HEIGHT => height.into(),
        cl::CL_IMAGE_DEPTH => depth.into(),
        cl::CL_IMAGE_ARRAY_SIZE => array_size.into(),
        cl::CL_IMAGE_BUFFER => image.parent.as_ref().map_or(Raw::default(), |parent| parent.raw()).into(),
        cl::CL_IMAGE_NUM_MIP_LEVELS | cl::CL_IMAGE_NUM_SAMPLES => 0u32.into(),
        _ => return Info::unknown(name),
    })
}
