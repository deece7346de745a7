//! Contexts.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_void};
use std::sync::Arc;

use opencl_sys as cl;
use parking_lot::Mutex;
use tandem_runtime::{self as runtime, Code, Finalizers, Result, bail, ensure};

use super::device::Device;
use super::platform::{self, Platform};
use super::usm::Allocation;
use crate::ffi::{self, Address, FromC, In};
use crate::handle::{Handle, Kind, Object, Raw, Ref};
use crate::info::Info;

/// Properties of Intel's FPGA runtime that say how to program a board.
const COMPILER_MODE_INTELFPGA: isize = 0x40f0;
const PROGRAM_EXE_LIBRARY_ROOT_INTELFPGA: isize = 0x40f1;

type Listener = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

/// A function that receives a handle and the application's word.
pub type Notify = Option<unsafe extern "C" fn(Raw, *mut c_void)>;

pub struct Context {
    pub inner: Arc<runtime::Context>,
    pub devices: Vec<Ref<Device>>,
    properties: Vec<isize>,
    /// How each unified allocation was made, by its address.
    pub unified: Mutex<HashMap<usize, Allocation>>,
}

impl Kind for Context {
    const NAME: &str = "context";
    const INVALID: Code = Code::InvalidContext;

    fn context(&self) -> Option<&Arc<runtime::Context>> {
        Some(&self.inner)
    }
}

impl Context {
    /// Frees shared memory of either kind, and says whether the address was the start of some.
    pub fn free(&self, address: usize) -> bool {
        self.unified.lock().remove(&address);
        self.inner.forget(address).is_some()
    }
}

impl Object<Context> {
    pub fn check_owns(&self, owner: &Self, what: &str) -> Result {
        ensure!(self.is(owner), InvalidContext, "the {what} belongs to another context");
        Ok(())
    }
}

pub fn create(
    properties: In<isize>,
    count: u32,
    devices: In<Handle<Device>>,
    listener: Listener,
    data: Address,
) -> Result<Raw> {
    let named = parse(properties.terminated(2))?;
    let mut unique: Vec<Ref<Device>> = Vec::new();
    for device in devices.list(count, "devices")? {
        let device = device.get()?;
        let platform = named.as_ref().or(unique.first().map(|first| &first.platform));
        ensure!(
            platform.is_none_or(|platform| platform.is(&device.platform)),
            InvalidDevice,
            "the device is of another platform"
        );
        if !unique.iter().any(|known| known.is(device)) {
            unique.push(device.share());
        }
    }
    new(properties, unique, listener, data)
}

pub fn create_from_type(properties: In<isize>, types: u64, listener: Listener, data: Address) -> Result<Raw> {
    let platform = parse(properties.terminated(2))?.unwrap_or_else(platform::default);
    new(properties, platform.devices(types)?, listener, data)
}

/// Gives the platform that the properties name.
fn parse(properties: &[isize]) -> Result<Option<Ref<Platform>>> {
    let mut platform = None;
    for (name, value) in ffi::properties(properties, Code::InvalidProperty)? {
        match name {
            cl::CL_CONTEXT_PLATFORM => {
                // SAFETY: the application passed this as a handle.
                platform = Some(unsafe { Handle::<Platform>::from_c(value as Raw) }.get()?.share())
            }
            cl::CL_CONTEXT_INTEROP_USER_SYNC if matches!(value, 0 | 1) => {}
            COMPILER_MODE_INTELFPGA | PROGRAM_EXE_LIBRARY_ROOT_INTELFPGA => {}
            _ => bail!(InvalidProperty, "property {name:#x} with the value {value:#x} is not supported"),
        }
    }
    Ok(platform)
}

fn new(properties: In<isize>, devices: Vec<Ref<Device>>, listener: Listener, data: Address) -> Result<Raw> {
    check_callback(listener.is_some(), data)?;
    let listener = listener.map(|listener| {
        Box::new(move |text: &str| {
            let text = CString::new(text.replace('\0', " ")).unwrap_or_default();
            // SAFETY: the application asked for this call.
            unsafe { listener(text.as_ptr(), std::ptr::null(), 0, data.raw()) }
        }) as _
    });
    let properties = properties.terminated(2).to_vec();
    Object::create(Context { inner: runtime::Context::new(listener), devices, properties, unified: Mutex::default() })
}

pub fn check_callback(present: bool, data: Address) -> Result {
    ensure!(present || data.is_null(), InvalidValue, "there is user data but no callback");
    Ok(())
}

pub fn info(context: Handle<Context>, name: u32) -> Result<Info> {
    let context = context.get()?;
    Ok(match name {
        cl::CL_CONTEXT_REFERENCE_COUNT => context.references().into(),
        cl::CL_CONTEXT_NUM_DEVICES => (context.devices.len() as u32).into(),
        cl::CL_CONTEXT_DEVICES => Info::list(context.devices.iter().map(|device| device.raw())),
        cl::CL_CONTEXT_PROPERTIES => Info::list(context.properties.iter().copied()),
        _ => return Info::unknown(name),
    })
}

pub fn set_destructor(context: Handle<Context>, callback: Notify, data: Address) -> Result {
    let context = context.get()?;
    add_destructor(&context.inner.finalizers, context.raw(), callback, data)
}

pub fn add_destructor(finalizers: &Finalizers, handle: Raw, callback: Notify, data: Address) -> Result {
    let Some(callback) = callback else { bail!(InvalidValue, "the callback is null") };
    let handle = handle as usize;
    // SAFETY: the application asked for this call.
    finalizers.add(move || unsafe { callback(handle as Raw, data.raw()) });
    Ok(())
}
