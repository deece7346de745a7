//! The objects behind OpenCL's handles.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use opencl_sys::cl_icd::_cl_icd_dispatch;
use tandem_runtime::{Code, Context, Error, Result, os};

use crate::dispatch;
use crate::ffi::FromC;

pub type Raw = *mut c_void;

pub trait Kind: Send + Sync + Sized + 'static {
    const NAME: &str;
    /// The error for a handle that is not one of these. Its number also tags the objects.
    const INVALID: Code;
    /// Whether the child of a fork may use its parent's. Others may be locked, or wait for threads that it lacks.
    const SURVIVES_FORK: bool = false;

    fn context(&self) -> Option<&Arc<Context>> {
        None
    }
}

#[repr(C)]
struct Header {
    /// Loaders read this from every handle.
    dispatch: &'static _cl_icd_dispatch,
    tag: AtomicU32,
    /// The application's references, each of which is also one of the `Arc`'s.
    references: AtomicU32,
    generation: u64,
}

#[repr(C)]
pub struct Object<T> {
    header: Header,
    body: T,
}

/// A reference that one object holds to another.
pub type Ref<T> = Arc<Object<T>>;

impl<T: Kind> Object<T> {
    /// An object that the application holds no reference to yet.
    pub fn new(body: T) -> Ref<T> {
        let tag = AtomicU32::new(T::INVALID as u32);
        let (references, generation) = (AtomicU32::new(0), os::process_generation());
        Arc::new(Self { header: Header { dispatch: dispatch::table(), tag, references, generation }, body })
    }

    /// Gives the application a reference.
    pub fn publish(self: Ref<T>) -> Raw {
        self.header.references.fetch_add(1, Relaxed);
        Arc::into_raw(self) as Raw
    }

    pub fn create(body: T) -> Result<Raw> {
        Ok(Self::new(body).publish())
    }

    pub fn raw(&self) -> Raw {
        std::ptr::from_ref(self) as Raw
    }

    /// Whether both are the same object.
    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }

    fn is_inherited(&self) -> bool {
        !T::SURVIVES_FORK && self.header.generation != os::process_generation()
    }

    pub fn references(&self) -> u32 {
        self.header.references.load(Relaxed)
    }

    pub fn share(&self) -> Ref<T> {
        // SAFETY: every object is in an `Arc`, which is alive.
        unsafe {
            Arc::increment_strong_count(self);
            Arc::from_raw(self)
        }
    }
}

impl<T> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.body
    }
}

impl Drop for Header {
    /// Until the memory is reused, a stale handle gets an error.
    fn drop(&mut self) {
        // SAFETY: the address is of our own field. A plain store to dying memory would be optimised away.
        unsafe { self.tag.as_ptr().write_volatile(0) }
    }
}

/// What the application passed where a handle belongs.
#[repr(transparent)]
pub struct Handle<T>(Raw, PhantomData<T>);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T: Kind> FromC<Raw> for Handle<T> {
    unsafe fn from_c(raw: Raw) -> Self {
        Self(raw, PhantomData)
    }

    fn word(&self) -> u64 {
        self.0 as u64
    }

    fn context(&self) -> Option<Arc<Context>> {
        self.get().ok()?.context().cloned()
    }
}

impl<T: Kind> Handle<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(&self) -> Result<&Object<T>> {
        let object = self.identify()?;
        if object.is_inherited() {
            let reason = format!("the {} was created before a fork; the child needs a context of its own", T::NAME);
            return Err(Error { code: T::INVALID, reason });
        }
        Ok(object)
    }

    fn identify(&self) -> Result<&Object<T>> {
        let header = self.0.cast::<Header>();
        // SAFETY: a handle that is not null starts with a dispatch table. If that is ours, so is the header, and its
        // tag tells the type. The application keeps the object alive during the call.
        unsafe {
            let ours = !header.is_null()
                && header.is_aligned()
                && std::ptr::eq(header.cast::<Raw>().read().cast(), dispatch::table());
            if ours && (*header).tag.load(Relaxed) == T::INVALID as u32 {
                return Ok(&*self.0.cast());
            }
        }
        Err(Error { code: T::INVALID, reason: format!("{:p} is not a valid {}", self.0, T::NAME) })
    }

    /// `None` for null.
    pub fn optional(&self) -> Result<Option<&Object<T>>> {
        (!self.is_null()).then(|| self.get()).transpose()
    }
}

pub fn retain<T: Kind>(handle: Handle<T>) -> Result {
    handle.identify()?.share().publish();
    Ok(())
}

/// The child of a fork may release what it inherited, as destructors do, but nothing is freed.
pub fn release<T: Kind>(handle: Handle<T>) -> Result {
    let object = handle.identify()?;
    if object.is_inherited() {
        return Ok(());
    }
    if object.header.references.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)).is_err() {
        return Err(Error {
            code: T::INVALID,
            reason: format!("the {} was released more often than retained", T::NAME),
        });
    }
    // SAFETY: `publish` left a count in the `Arc` for the reference that just went.
    unsafe { Arc::decrement_strong_count(handle.0.cast::<Object<T>>()) };
    Ok(())
}
