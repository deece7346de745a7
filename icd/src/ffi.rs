//! Pointers that the application passed.
//!
//! Only [`FromC`], which is unsafe, makes these types from a pointer. So holding one proves that OpenCL's rules for the
//! call apply: the pointer is null, or valid for the length that the other arguments give. Their methods are the only
//! code that follows such pointers, and must be given that length and no other.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::fmt::LowerHex;
use std::sync::Arc;

use tandem_runtime::{Code, Context, Error, Result, Span, ensure, error};

pub trait FromC<Raw>: Copy {
    /// # Safety
    /// `raw` is an argument of an OpenCL call, and the result is not used after that call has returned.
    unsafe fn from_c(raw: Raw) -> Self;

    /// As the log of calls shows it.
    fn word(&self) -> u64;

    /// The context that should hear of an error in the call.
    fn context(&self) -> Option<Arc<Context>> {
        None
    }
}

macro_rules! passed_as_is {
    ($($ty:ty),*) => {$(
        impl FromC<$ty> for $ty {
            unsafe fn from_c(raw: $ty) -> Self {
                raw
            }

            fn word(&self) -> u64 {
                *self as u64
            }
        }
    )*};
}

passed_as_is!(i32, u32, u64, usize);

impl<F: Copy> FromC<Option<F>> for Option<F> {
    unsafe fn from_c(function: Option<F>) -> Self {
        function
    }

    fn word(&self) -> u64 {
        self.is_some().into()
    }
}

impl FromC<u32> for bool {
    unsafe fn from_c(raw: u32) -> Self {
        raw != 0
    }

    fn word(&self) -> u64 {
        (*self).into()
    }
}

/// Values to read.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

pub type Text = In<c_char>;

/// Room for results. Writing to null does nothing.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// Untyped memory, or a word that only the application understands.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Address(usize);

macro_rules! from_pointer {
    ($($pointer:ty => $wrapper:ident),*) => {$(
        impl<T: Copy, Raw> FromC<$pointer> for $wrapper<T> {
            unsafe fn from_c(raw: $pointer) -> Self {
                const { assert!(size_of::<T>() == size_of::<Raw>()) };
                Self(raw.cast())
            }

            fn word(&self) -> u64 {
                self.0 as u64
            }
        }
    )*};
}

from_pointer!(*const Raw => In, *mut Raw => In, *mut Raw => Out);

macro_rules! from_address {
    ($($pointer:ty),*) => {$(
        impl FromC<$pointer> for Address {
            unsafe fn from_c(raw: $pointer) -> Self {
                Self(raw as usize)
            }

            fn word(&self) -> u64 {
                self.0 as u64
            }
        }
    )*};
}

from_address!(*const c_void, *mut c_void);

impl<T: Copy> In<T> {
    pub const NULL: Self = Self(std::ptr::null());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Empty for a null pointer.
    pub fn slice(&self, count: usize) -> &[T] {
        // SAFETY: `count` comes from the call's arguments, and C aligns a typed pointer.
        if self.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(self.0, count) } }
    }

    /// A list that may be empty, in which case it must be null. `None` if the count and the pointer disagree.
    pub fn optional_list(&self, count: u32) -> Option<&[T]> {
        (self.is_null() == (count == 0)).then(|| self.slice(count as usize))
    }

    /// A list that must not be empty.
    pub fn list(&self, count: u32, what: &str) -> Result<&[T]> {
        ensure!(!self.is_null() && count > 0, InvalidValue, "the list of {what} is empty");
        Ok(self.slice(count as usize))
    }

    pub fn array<const N: usize>(&self, what: &str) -> Result<[T; N]> {
        In::<[T; N]>(self.0.cast()).value().ok_or_else(|| error!(InvalidValue, "the {what} is null"))
    }

    /// What comes as a `void *` may lie in a packed struct, so this assumes no alignment.
    pub fn value(&self) -> Option<T> {
        // SAFETY: OpenCL asks for at least one value here.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    /// A list that ends with a zero at a multiple of `step`, which is included. Empty for a null pointer.
    pub fn terminated(&self, step: usize) -> &[T]
    where
        T: Default + PartialEq,
    {
        let ends = |&index: &usize| self.slice(index + 1).last().is_none_or(|last| *last == T::default());
        self.slice((0..).step_by(step).find(ends).unwrap_or_default() + 1)
    }
}

/// The names and values of a property list. A name that is repeated is an error of this code.
pub fn properties<T: Copy + PartialEq + LowerHex>(list: &[T], code: Code) -> Result<Vec<(T, T)>> {
    let mut pairs = Vec::new();
    for &[name, value] in list.as_chunks().0 {
        if pairs.iter().any(|&(known, _)| known == name) {
            return Err(Error { code, reason: format!("property {name:#x} is repeated") });
        }
        pairs.push((name, value));
    }
    Ok(pairs)
}

/// A call that lists handles must be asked for some, or for their number.
pub fn check_room<T: Copy>(room: u32, list: Out<T>, count: Out<u32>) -> Result {
    let asks = if list.is_null() { !count.is_null() } else { room > 0 };
    ensure!(asks, InvalidValue, "there is no room for an answer");
    Ok(())
}

impl Text {
    /// A length of zero means up to the terminator.
    pub fn bytes(&self, length: usize) -> Option<&[u8]> {
        // SAFETY: OpenCL asks for this many bytes, or else for a C string.
        (!self.is_null()).then(|| unsafe {
            if length == 0 {
                CStr::from_ptr(self.0).to_bytes()
            } else {
                std::slice::from_raw_parts(self.0.cast(), length)
            }
        })
    }

    pub fn text(&self) -> Option<Cow<'_, str>> {
        self.bytes(0).map(String::from_utf8_lossy)
    }

    pub fn required(&self, what: &str) -> Result<Cow<'_, str>> {
        self.text().ok_or_else(|| error!(InvalidValue, "the {what} is null"))
    }
}

impl<T: Copy> Out<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn set(self, value: T) {
        self.set_at(0, value);
    }

    fn set_at(self, index: usize, value: T) {
        if !self.is_null() {
            // SAFETY: the index is 0, or below the room that the call's arguments give.
            unsafe { self.0.add(index).write_unaligned(value) }
        }
    }

    /// Writes as many of `values` as there is `room` for, and takes no others from the iterator.
    pub fn fill(self, room: u32, values: impl IntoIterator<Item = T>) {
        let room = if self.is_null() { 0 } else { room as usize };
        values.into_iter().take(room).enumerate().for_each(|(index, value)| self.set_at(index, value));
    }
}

impl Address {
    pub fn get(self) -> usize {
        self.0
    }

    pub fn raw(self) -> *mut c_void {
        self.0 as *mut c_void
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn cast<T>(self) -> In<T> {
        In(self.0 as *const T)
    }

    pub fn bytes(&self, size: usize) -> Result<&[u8]> {
        ensure!(!self.is_null(), InvalidValue, "the pointer is null");
        ensure!(isize::try_from(size).is_ok(), InvalidValue, "no memory has {size} bytes");
        // SAFETY: `size` comes from the call's arguments.
        Ok(unsafe { std::slice::from_raw_parts(self.0 as *const u8, size) })
    }

    pub fn span(self, offset: usize, size: usize) -> Result<Span> {
        ensure!(!self.is_null(), InvalidValue, "the host pointer is null");
        let inside = self.0.checked_add(offset).and_then(|start| start.checked_add(size)).is_some();
        ensure!(inside, InvalidValue, "{size} bytes at offset {offset} from the host pointer overflow");
        // SAFETY: OpenCL has the application keep host memory for as long as a command or a buffer uses it.
        Ok(unsafe { Span::of_host(self.0 + offset, size) })
    }
}
