//! The file that this code was loaded from.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const BUILD_ID_NOTE: u32 = 3;

pub fn own_path() -> Option<PathBuf> {
    let name = OsStr::from_bytes(own_object()?.name.to_bytes());
    if name.is_empty() { std::env::current_exe().ok() } else { Some(name.into()) }
}

/// The linker's digest of this very build, unlike the file's date, which an upgrade changes under a running process.
pub fn build_id() -> Option<&'static [u8]> {
    let Object { base, segments, .. } = own_object()?;
    segments.iter().filter(|segment| segment.p_type == libc::PT_NOTE).find_map(|segment| {
        // SAFETY: the dynamic linker has mapped the segment, for as long as this code is.
        let notes = unsafe { std::slice::from_raw_parts((base + segment.p_vaddr) as _, segment.p_memsz as usize) };
        find_build_id(notes)
    })
}

fn find_build_id(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let (header, rest) = notes.split_first_chunk::<12>()?;
        let [name_size, size, kind] = std::array::from_fn(|index| u32::from_ne_bytes(header.as_chunks().0[index]));
        let (name, rest) = rest.split_at_checked((name_size as usize).next_multiple_of(4))?;
        let (content, rest) = rest.split_at_checked((size as usize).next_multiple_of(4))?;
        if kind == BUILD_ID_NOTE && name == b"GNU\0" {
            return Some(content);
        }
        notes = rest;
    }
}

struct Object {
    /// Empty for the program itself.
    name: &'static CStr,
    base: u64,
    segments: &'static [libc::Elf64_Phdr],
}

fn own_object() -> Option<Object> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the C library describes a loaded object, and only that of this code is kept. `found` is from below.
        unsafe {
            let libc::dl_phdr_info { dlpi_addr: base, dlpi_name, dlpi_phdr, dlpi_phnum, .. } = *info;
            let (segments, here) =
                (std::slice::from_raw_parts(dlpi_phdr, dlpi_phnum.into()), visit as *const () as u64);
            let is_own = segments.iter().any(|segment| here.wrapping_sub(base + segment.p_vaddr) < segment.p_memsz);
            if is_own {
                *found.cast() = Some(Object { name: CStr::from_ptr(dlpi_name), base, segments });
            }
            is_own.into()
        }
    }
    let mut found: Option<Object> = None;
    // SAFETY: `visit` gets the address of `found`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}
