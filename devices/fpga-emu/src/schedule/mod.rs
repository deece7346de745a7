//! Runs the kernels of a design as coroutines: on one thread, or in teams on several.
//!
//! A [`scheduler`] obeys the orders in its [`mailbox`] and keeps a [`roster`] of [`task`]s. It runs them in [`slices`]:
//! on one [`engine`], or in a [`round`] with an engine for each of several [`teams`]. Kernels call back into [`hooks`].

mod engine;
mod fiber;
pub mod hooks;
mod mailbox;
mod roster;
mod round;
mod scheduler;
mod slices;
mod stopwatch;
mod task;
mod teams;

pub use mailbox::{Mailbox, Order};
pub use roster::Roster;
pub use stopwatch::Stopwatch;
pub use task::{Launched, Task};
