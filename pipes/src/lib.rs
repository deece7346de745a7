//! The rings behind channels and pipes: their layout, and the IR that operates on it.
//!
//! A kernel reaches a [`Ring`] in one of two ways. If one thread runs both ends, [`Inline`] emits plain loads and
//! stores. Otherwise the ring belongs to a [`Pipe`], which has a lock, and the kernel calls the function in its header.

mod code;
mod pipe;
mod ring;
mod stream;

pub use code::{Inline, Transfer, load_tag, lower_for_cpu};
pub use pipe::Pipe;
pub use ring::{End, Ring, Rings};
pub use stream::Stream;
