//! How a shim library finds the core, and what it tells it.
//!
//! A loader cannot say which `.icd` file led it to a library, so each device has a library of its own. These shims
//! keep no state, because a loader may close one and open it again.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// Changes whenever [`Lookup`] does.
pub const HANDSHAKE: u32 = 1;

pub const CORE_FILE: &str = "libtandem_core.so";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum DeviceKind {
    Cpu,
    FpgaEmulator,
}

/// The core's `tandem_lookup`. `path` is the name under which the shim was opened, which chooses an identity.
pub type Lookup =
    unsafe extern "C" fn(handshake: u32, kind: DeviceKind, path: *const c_char, name: *const c_char) -> *mut c_void;

/// The `tandem_main` of a packaged core, which gives the exit status.
pub type Main = extern "C" fn() -> u8;

/// A shim's `clGetExtensionFunctionAddress`.
///
/// # Safety
/// `name` is null or a C string.
pub unsafe fn forward(kind: DeviceKind, name: *const c_char) -> *mut c_void {
    match find_core() {
        // SAFETY: both strings last for the call.
        Ok((lookup, path)) => unsafe { lookup(HANDSHAKE, kind, path.as_ptr(), name) },
        Err(reason) => {
            _ = writeln!(std::io::stderr(), "tandem: cannot load {CORE_FILE}: {reason}");
            std::ptr::null_mut()
        }
    }
}

/// Finds the core that lies beside this library.
fn find_core() -> Result<(Lookup, CString), Box<dyn std::error::Error>> {
    let own = library_of(find_core as *const () as usize).ok_or("this library does not know its own path")?;
    let folder = Path::new(OsStr::from_bytes(own.to_bytes())).canonicalize()?.with_file_name("");
    // SAFETY: the core gives this symbol the type `Lookup`.
    Ok((unsafe { std::mem::transmute::<*mut c_void, Lookup>(core_symbol(&folder, c"tandem_lookup")?) }, own))
}

/// The name under which the library that holds a function was opened.
pub fn library_of(function: usize) -> Option<CString> {
    // SAFETY: dladdr takes any address. If it knows that, it fills the zeroed record with a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(function as *const c_void, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname).to_owned())
    }
}

/// Opens the core in a folder, for good, and finds one of its functions.
pub fn core_symbol(folder: &Path, name: &CStr) -> Result<*mut c_void, Box<dyn std::error::Error>> {
    let core = CString::new(folder.join(CORE_FILE).into_os_string().into_vec())?;
    // SAFETY: the core is ours. After a failure dlerror has a message.
    unsafe {
        let library = libc::dlopen(core.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL | libc::RTLD_NODELETE);
        let symbol = if library.is_null() { library } else { libc::dlsym(library, name.as_ptr()) };
        if symbol.is_null() { Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into()) } else { Ok(symbol) }
    }
}
