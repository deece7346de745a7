//! Images.

use opencl_sys::cl_image_format;
use tandem_runtime::Result;

use super::context::Context;
use crate::ffi::Out;
use crate::handle::Handle;

pub fn supported_formats(
    context: Handle<Context>,
    _flags: u64,
    _kind: u32,
    _room: u32,
    _formats: Out<cl_image_format>,
    count: Out<u32>,
) -> Result {
    context.get()?;
    count.set(0);
    Ok(())
}
