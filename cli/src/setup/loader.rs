//! The ICD loader that programs would get.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::Library;

pub type Handle = *mut c_void;
type Lookup = unsafe extern "C" fn(*const c_char) -> *mut c_void;
type PlatformIds = unsafe extern "C" fn(u32, *mut Handle, *mut u32) -> i32;
type LoaderInfo = unsafe extern "C" fn(u32, usize, *mut u8, *mut usize) -> i32;

/// The queries of `cl_loader_info`.
const LOADER_VERSION: u32 = 2;
const LOADER_VENDOR: u32 = 4;

/// A loader, or a driver. It stays loaded.
pub struct Provider {
    library: &'static Library,
    lookup: Lookup,
}

impl Provider {
    pub fn open(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: OpenCL programs load these libraries in the same way, and find this function in each.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            Ok(Self { lookup: *library.get(b"clGetExtensionFunctionAddress")?, library })
        }
    }

    /// # Safety
    /// `F` is the type of the function.
    unsafe fn extension<F>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the name is a C string, and a null result is `None`.
        unsafe { std::mem::transmute_copy(&(self.lookup)(name.as_ptr())) }
    }

    /// The file that the dynamic linker chose.
    pub fn path(&self) -> PathBuf {
        OsStr::from_bytes(tandem_shim::library_of(self.lookup as usize).unwrap_or_default().as_bytes()).into()
    }

    /// Who made this loader, and its version.
    pub fn maker(&self) -> Option<String> {
        // SAFETY: the extension gives the function this type.
        let query: LoaderInfo = unsafe { self.extension(c"clGetICDLoaderInfoOCLICD") }?;
        // SAFETY: `text` passes its room.
        let ask = |name| text(|room, to| unsafe { query(name, room, to, std::ptr::null_mut()) });
        Some(format!("{}, {}", ask(LOADER_VENDOR), ask(LOADER_VERSION)))
    }

    pub fn platforms(&self) -> Vec<Handle> {
        let (mut platforms, mut count) = (vec![std::ptr::null_mut(); 64], 0);
        // SAFETY: both functions have this type, and get the room that there is.
        unsafe {
            let exported = self.library.get::<PlatformIds>(b"clGetPlatformIDs").map(|function| *function).ok();
            let function = exported.or_else(|| self.extension(c"clIcdGetPlatformIDsKHR"));
            if let Some(function) = function {
                function(platforms.len() as u32, platforms.as_mut_ptr(), &mut count);
            }
        }
        platforms.truncate(count as usize);
        platforms
    }
}

/// The answer to a query that is given room for text.
pub fn text(query: impl FnOnce(usize, *mut u8) -> i32) -> String {
    let mut bytes = [0; 1024];
    query(bytes.len() - 1, bytes.as_mut_ptr());
    CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
}
