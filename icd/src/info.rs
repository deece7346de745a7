//! Answers to `clGet*Info` queries.

use opencl_sys::{cl_image_format, cl_name_version};
use tandem_runtime::{Result, ensure, error};

use crate::ffi::{Address, Out};
use crate::handle::Raw;

pub enum Info {
    Bytes(Vec<u8>),
    /// The caller passes a pointer for each of these, which may be null.
    Scattered(Vec<Vec<u8>>),
}

/// A type without padding.
pub trait Plain: Copy {}

macro_rules! plain {
    ($($ty:ty),*) => {$(
        impl Plain for $ty {}

        impl From<$ty> for Info {
            fn from(value: $ty) -> Self {
                Self::list([value])
            }
        }
    )*};
}

plain!(u8, i32, u32, u64, isize, usize, Raw, cl_name_version, cl_image_format);

impl From<bool> for Info {
    fn from(value: bool) -> Self {
        u32::from(value).into()
    }
}

impl From<&str> for Info {
    fn from(text: &str) -> Self {
        Self::text(text.as_bytes())
    }
}

impl From<String> for Info {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

/// Packs a version as `CL_MAKE_VERSION` does.
pub const fn version(major: u32, minor: u32) -> u32 {
    major << 22 | minor << 12
}

impl Info {
    pub const EMPTY: Self = Self::Bytes(Vec::new());

    pub fn list<T: Plain>(values: impl IntoIterator<Item = T>) -> Self {
        let values = Vec::from_iter(values);
        // SAFETY: every byte of a `Plain` value is initialised.
        Self::Bytes(unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(&values[..])) }.to_vec())
    }

    pub fn text(text: &[u8]) -> Self {
        Self::Bytes([text, b"\0"].concat())
    }

    pub fn versioned<'a>(names: impl IntoIterator<Item = (&'a str, u32)>) -> Self {
        Self::list(names.into_iter().map(|(text, version)| {
            let mut entry = cl_name_version { version, name: [0; _] };
            entry.name[..text.len()].copy_from_slice(text.as_bytes());
            entry
        }))
    }

    pub fn unknown(name: u32) -> Result<Self> {
        Err(error!(InvalidValue, "there is no query {name:#x} for this object"))
    }

    pub fn deliver(self, room: usize, value: Address, size_ret: Out<usize>) -> Result {
        let size = match &self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Scattered(parts) => parts.len() * size_of::<Address>(),
        };
        if !value.is_null() {
            ensure!(room >= size, InvalidValue, "the answer takes {size} bytes, but there is room for {room}");
            match self {
                Self::Bytes(bytes) => value.span(0, size)?.write(&bytes),
                Self::Scattered(parts) => {
                    for (part, to) in parts.iter().zip(value.cast::<Address>().slice(parts.len())) {
                        _ = to.span(0, part.len()).map(|to| to.write(part));
                    }
                }
            }
        }
        size_ret.set(size);
        Ok(())
    }
}
