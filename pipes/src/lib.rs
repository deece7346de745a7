//! The rings behind channels and pipes: their layout, and the IR that operates on it.
//!
//! A kernel reaches a [`Ring`] in one of two ways. If one thread runs both ends, [`Inline`] emits plain loads and
//! stores. Otherwise the ring belongs to a [`Pipe`], which has a lock for each end, and the kernel calls a function.
//! A [`Stream`] stands in for the ring where SYCL expects no bound.

mod code;
mod pipe;
mod ring;
mod stream;
mod watchers;

pub use code::{Inline, Transfer, load_tag, lower_for_cpu};
pub use pipe::Pipe;
pub use ring::{End, Ring, Rings, Shape};
pub use stream::Stream;
