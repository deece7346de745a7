//! Contexts, queues, events, memory objects and programs, for any device.
//!
//! This crate acts; the `icd` crate turns C calls into its terms. Objects are shared through `Arc` and may be used
//! from any thread. No lock is held while a command runs or a callback is called.

pub mod allocations;
pub mod binary;
pub mod cache;
mod command;
mod context;
pub mod description;
pub mod device;
mod error;
mod event;
mod front_end;
mod host_access;
mod imports;
mod kernel;
pub mod log;
mod memory;
pub mod modelled;
pub mod os;
pub mod parallel;
mod program;
mod queue;
mod range;
pub mod settings;
mod spirv;
mod trace;
mod transfer;
mod watch;
mod workers;

pub use command::Command;
pub use context::{Context, Finalizers};
pub use error::{Code, Error, Result};
pub use event::{Event, Status};
pub use kernel::{Argument, Kernel};
pub use memory::{Memory, Span};
pub use program::{Build, BuildStatus, Executable, Origin, Program};
pub use queue::{Order, Queue};
pub use spirv::Spirv;
pub use transfer::Rect;
