//! The creation of images. Texels lie in rows, and rows in slices, in plain memory.

use std::sync::Arc;

use opencl_sys::{self as cl, cl_image_desc, cl_image_format};
use tandem_ir::{ImageDescriptor, ImageKind};
use tandem_runtime::{self as runtime, Rect, Result, Span, bail, ensure, error};

use super::context::Context;
use super::memory::{self, Memory, Shape};
use super::texel::Format;
use crate::ffi::{Address, FromC, In, Out};
use crate::handle::{Handle, Object, Raw, Ref};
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
    extent: [usize; 3],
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

fn in_bytes([x, y, z]: [usize; 3], format: Format) -> [usize; 3] {
    [x.saturating_mul(format.bytes()), y, z]
}

fn has_slices(kind: u32) -> bool {
    matches!(kind, cl::CL_MEM_OBJECT_IMAGE3D | cl::CL_MEM_OBJECT_IMAGE1D_ARRAY | cl::CL_MEM_OBJECT_IMAGE2D_ARRAY)
}

/// Texels outside an image, with pitches as the application gives them.
fn outside(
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

fn extent(description: &cl_image_desc) -> Result<[usize; 3]> {
    let cl_image_desc { image_width: x, image_height: y, image_depth: z, image_array_size: n, .. } = *description;
    let (extent, limits) = match description.image_type {
        cl::CL_MEM_OBJECT_IMAGE1D => ([x, 1, 1], [MAX_PLANE; 3]),
        cl::CL_MEM_OBJECT_IMAGE1D_BUFFER => ([x, 1, 1], [MAX_BUFFER; 3]),
        cl::CL_MEM_OBJECT_IMAGE1D_ARRAY => ([x, n, 1], [MAX_PLANE, MAX_VOLUME, 1]),
        cl::CL_MEM_OBJECT_IMAGE2D => ([x, y, 1], [MAX_PLANE; 3]),
        cl::CL_MEM_OBJECT_IMAGE2D_ARRAY => ([x, y, n], [MAX_PLANE, MAX_PLANE, MAX_VOLUME]),
        cl::CL_MEM_OBJECT_IMAGE3D => ([x, y, z], [MAX_VOLUME; 3]),
        other => bail!(InvalidImageDescriptor, "{other:#x} is no kind of image"),
    };
    ensure!(
        description.num_mip_levels == 0 && description.num_samples == 0,
        InvalidImageDescriptor,
        "images have no mip levels or samples"
    );
    ensure!(
        (0..3).all(|axis| (1..=limits[axis]).contains(&extent[axis])),
        InvalidImageSize,
        "the size {extent:?} is empty or exceeds {limits:?}"
    );
    Ok(extent)
}

/// The buffer or image whose bytes the new image uses.
fn parent(
    context: &Object<Context>,
    description: &cl_image_desc,
    format: Format,
    extent: [usize; 3],
) -> Result<Option<Ref<Memory>>> {
    // SAFETY: the application passed this as a handle.
    let handle = unsafe { Handle::<Memory>::from_c(description.buffer) };
    let parent = handle.optional().map_err(|error| error!(InvalidImageDescriptor, "{error}"))?;
    let fits = match (description.image_type, parent) {
        (cl::CL_MEM_OBJECT_IMAGE2D, Some(parent)) if let Ok(image) = parent.image() => {
            ensure!(
                format.can_view(image.format),
                InvalidImageFormatDescriptor,
                "the format does not suit that of the other image"
            );
            image.kind == cl::CL_MEM_OBJECT_IMAGE2D && image.extent == extent
        }
        (cl::CL_MEM_OBJECT_IMAGE1D_BUFFER | cl::CL_MEM_OBJECT_IMAGE2D, Some(parent)) => parent.is_buffer(),
        (kind, parent) => kind != cl::CL_MEM_OBJECT_IMAGE1D_BUFFER && parent.is_none(),
    };
    ensure!(
        fits && parent.is_none_or(|parent| parent.context.is(context)),
        InvalidImageDescriptor,
        "the memory object does not suit this kind of image"
    );
    Ok(parent.map(Object::share))
}

/// The texels in the parent or at the host pointer, if there is either.
fn given_texels(
    description: &cl_image_desc,
    format: Format,
    region: [usize; 3],
    parent: Option<&Object<Memory>>,
    host: Address,
) -> Result<Option<Rect>> {
    let inherited = parent.and_then(|parent| parent.image().ok()).map(Image::reported_pitches);
    let pitches @ [row, _] = inherited.unwrap_or([description.image_row_pitch, description.image_slice_pitch]);
    let are_given = parent.is_some() || !host.is_null();
    let is_usable = row.is_multiple_of(format.bytes()) && (row == 0 || are_given);
    ensure!(is_usable, InvalidImageDescriptor, "a row pitch describes given memory, in whole texels");
    let span = |_, size| parent.map_or_else(|| host.span(0, size), |parent| parent.inner.span(0, size));
    let texels = are_given.then(|| outside(description.image_type, region, pitches, span)).transpose();
    texels.map_err(|error| error!(InvalidImageDescriptor, "{error}"))
}

/// Gives the memory and its pitches.
fn allocate_texels(region: [usize; 3], contents: Option<&Rect>) -> Result<(Arc<runtime::Memory>, [usize; 2])> {
    let memory = runtime::Memory::allocate(region.iter().product(), 1);
    let memory = memory.map_err(|error| error!(MemObjectAllocationFailure, "{error}"))?;
    let all = Rect::new([0; 3], region, [0; 2], |offset, size| memory.span(offset, size))?;
    if let Some(contents) = contents {
        all.copy_from(contents);
    }
    Ok((memory, all.pitches()))
}

fn new(
    context: &Object<Context>,
    flags: u64,
    format: In<cl_image_format>,
    description: &cl_image_desc,
    host: Address,
    properties: &[u64],
) -> Result<Raw> {
    memory::check_flags(flags)?;
    let (format, kind) = (Format::find(format.value())?, description.image_type);
    let extent = extent(description)?;
    ensure!(supports(format, kind), ImageFormatNotSupported, "this kind of image does not support the format");
    let parent = parent(context, description, format, extent)?;
    let inherited = parent.as_ref().map(|parent| parent.derive_flags(flags)).transpose()?;
    memory::check_host_pointer(flags, host)?;

    let region = in_bytes(extent, format);
    let (inner, pitches) = match given_texels(description, format, region, parent.as_deref(), host)? {
        Some(given) if parent.is_some() => (runtime::Memory::borrow(given.span().clone()), given.pitches()),
        Some(given) if flags & cl::CL_MEM_USE_HOST_PTR != 0 => {
            let with_padding = host.span(0, given.pitches()[1].saturating_mul(region[2]));
            let with_padding = with_padding.map_err(|error| error!(InvalidImageDescriptor, "{error}"))?;
            (runtime::Memory::borrow(with_padding), given.pitches())
        }
        given => allocate_texels(region, given.as_ref())?,
    };
    let image = Image {
        kind,
        format,
        extent,
        pitches,
        parent,
        descriptor: runtime::Memory::allocate(size_of::<ImageDescriptor>(), 1)?,
    };
    image.describe_for_kernels(&inner);
    Memory::create(context, inner, Shape::Image(image), inherited.unwrap_or(flags), properties)
}

pub fn create(
    context: Handle<Context>,
    flags: u64,
    format: In<cl_image_format>,
    description: In<cl_image_desc>,
    host: Address,
) -> Result<Raw> {
    create_with_properties(context, In::NULL, flags, format, description, host)
}

pub fn create_with_properties(
    context: Handle<Context>,
    properties: In<u64>,
    flags: u64,
    format: In<cl_image_format>,
    description: In<cl_image_desc>,
    host: Address,
) -> Result<Raw> {
    let (context, properties) = (context.get()?, properties.terminated(2));
    ensure!(properties.len() <= 1, InvalidProperty, "images have no properties");
    let description = description.value().ok_or_else(|| error!(InvalidImageDescriptor, "the description is null"))?;
    new(context, flags, format, &description, host, properties)
}

pub fn create_plane(
    context: Handle<Context>,
    flags: u64,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    row: usize,
    host: Address,
) -> Result<Raw> {
    create_as_in_1_1(context.get()?, flags, format, cl::CL_MEM_OBJECT_IMAGE2D, [width, height, 1], [row, 0], host)
}

pub fn create_volume(
    context: Handle<Context>,
    flags: u64,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    depth: usize,
    row: usize,
    slice: usize,
    host: Address,
) -> Result<Raw> {
    let context = context.get()?;
    ensure!(depth > 1, InvalidImageSize, "a volume has a depth of at least 2");
    create_as_in_1_1(context, flags, format, cl::CL_MEM_OBJECT_IMAGE3D, [width, height, depth], [row, slice], host)
}

fn create_as_in_1_1(
    context: &Object<Context>,
    flags: u64,
    format: In<cl_image_format>,
    image_type: u32,
    sizes: [usize; 3],
    pitches: [usize; 2],
    host: Address,
) -> Result<Raw> {
    let ([image_width, image_height, image_depth], [image_row_pitch, image_slice_pitch]) = (sizes, pitches);
    let description = cl_image_desc {
        image_type,
        image_width,
        image_height,
        image_depth,
        image_array_size: 0,
        image_row_pitch,
        image_slice_pitch,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: Raw::default(),
    };
    new(context, flags, format, &description, host, &[]).map_err(|error| match error.code {
        runtime::Code::InvalidImageDescriptor => error!(InvalidImageSize, "{error}"),
        _ => error,
    })
}

fn supports(format: Format, kind: u32) -> bool {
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
