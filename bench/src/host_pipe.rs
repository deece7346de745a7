//! The host's end of one of Intel's host pipes.

use std::ffi::{c_char, c_void};

use anyhow::{Context as _, Result, ensure};
use opencl3::device::Device;
use opencl3::memory::{ClMem, Pipe};

const PIPE_FULL: i32 = -1111;

type Write = unsafe extern "C" fn(*mut c_void, *const u32) -> i32;
type Find = unsafe extern "C" fn(*mut c_void, *const c_char) -> Option<Write>;

/// Writes the numbers below `count`, trying again whenever the pipe is full.
pub fn feed(device: Device, pipe: &Pipe, count: usize) -> Result<()> {
    // SAFETY: the loader is loaded already, and both functions have these types.
    let write = unsafe {
        let loader = libloading::Library::new("libOpenCL.so.1")?;
        let find = loader.get::<Find>(b"clGetExtensionFunctionAddressForPlatform")?;
        find(device.platform()?, c"clWritePipeIntelFPGA".as_ptr()).context("the runtime has no host pipes")?
    };
    for word in 0..count as u32 {
        // SAFETY: the pipe's packets are words.
        let code = std::iter::repeat_with(|| unsafe { write(pipe.get(), &word) }).find(|&code| code != PIPE_FULL);
        ensure!(code == Some(0), "writing to the host pipe failed with {code:?}");
    }
    Ok(())
}
