//! Registers the FPGA emulator with an ICD loader.

use std::ffi::{c_char, c_void};

/// # Safety
/// `name` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    // SAFETY: as the caller promises.
    unsafe { tandem_shim::forward(tandem_shim::DeviceKind::FpgaEmulator, name) }
}
