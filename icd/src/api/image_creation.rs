//! The calls that create images.

use std::sync::Arc;

use opencl_sys::{self as cl, cl_image_desc, cl_image_format};
use tandem_runtime::{self as runtime, Rect, Result, bail, ensure, error};

use super::context::Context;
use super::image::{Image, MAX_BUFFER, MAX_PLANE, MAX_VOLUME, in_bytes, outside, supports};
use super::memory::{self, Memory, Shape};
use super::texel::Format;
use crate::ffi::{Address, FromC, In};
use crate::handle::{Handle, Object, Raw, Ref};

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
    let image = Image::new(kind, format, extent, pitches, parent, &inner)?;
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
