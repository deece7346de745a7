//! How loaders find the platforms.
//!
//! Two shims lead to one platform, which a loader must list once. So the first door through which it is asked for
//! owns it, now and on every later call; the other door adds its device and reports no platform.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use tandem_runtime::{Result, ensure};
use tandem_shim::{DeviceKind, HANDSHAKE, Lookup};

use crate::api::platform::{OFFERED, PLATFORMS};
use crate::dispatch;
use crate::export::export;
use crate::ffi::{self, FromC, Out, Text};
use crate::handle::Raw;
use crate::identity::{self, DOORS, Door};

pub fn platform_ids<const DOOR: usize>(room: u32, platforms: Out<Raw>, count: Out<u32>) -> Result {
    ffi::check_room(room, platforms, count)?;
    let mut owned = Vec::new();
    for &Door { kind, identity, .. } in doors_behind(DOOR).into_iter().map(|door| &DOORS[door]) {
        let platform = &PLATFORMS[identity];
        if kind.is_none_or(|kind| OFFERED.contains(&kind)) && platform.register(DOOR, kind) == DOOR {
            owned.push(platform.raw());
        }
    }
    count.set(owned.len() as u32);
    ensure!(!owned.is_empty(), PlatformNotFoundKhr, "another library gave the platform");
    platforms.fill(room, owned);
    Ok(())
}

/// Loaders list libraries in no fixed order. For Intel's FPGA platform to come first, its door must bring both.
fn doors_behind(door: usize) -> Vec<usize> {
    match DOORS[door] {
        Door { identity: identity::OWN, .. } => vec![door],
        _ if OFFERED[0] == DeviceKind::Cpu => vec![door],
        Door { kind: Some(DeviceKind::Cpu), .. } => Vec::new(),
        _ => vec![door, identity::INTEL_CPU_DOOR],
    }
}

/// The door of the core itself.
pub const CORE: usize = DOORS.len() - 1;

pub fn lookup(door: Option<usize>, name: Text) -> Raw {
    macro_rules! each {
        ($($door:literal)*) => { [$(export!(clIcdGetPlatformIDsKHR, Status, platform_ids::<$door>)),*] };
    }
    let functions: [unsafe extern "C" fn(u32, *mut Raw, *mut u32) -> i32; CORE + 1] = each!(0 1 2 3 4 5);
    match (door, name.text().as_deref()) {
        (Some(door), Some("clIcdGetPlatformIDsKHR")) => functions[door] as Raw,
        (Some(_), Some(name)) => dispatch::extension_function(name),
        _ => Raw::default(),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tandem_lookup(handshake: u32, kind: DeviceKind, path: *const c_char, name: *const c_char) -> Raw {
    if handshake != HANDSHAKE {
        tandem_runtime::log::report("the libraries of this installation come from different releases");
        return Raw::default();
    }
    // SAFETY: a shim passes its path, and the name that the loader gave it.
    let (path, name) = unsafe { (CStr::from_ptr(path), Text::from_c(name)) };
    lookup(identity::door(Some(kind), Path::new(OsStr::from_bytes(path.to_bytes()))), name)
}

const _: Lookup = tandem_lookup;

/// Makes the core a driver of its own, with both devices.
#[unsafe(export_name = "clGetExtensionFunctionAddress")]
unsafe extern "C" fn core_lookup(name: *const c_char) -> Raw {
    // SAFETY: this is an OpenCL call.
    lookup(Some(CORE), unsafe { Text::from_c(name) })
}
