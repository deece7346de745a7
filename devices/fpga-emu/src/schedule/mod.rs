//! Runs the kernels of a design as coroutines on one thread.

mod engine;
mod fiber;
pub mod hooks;
mod mailbox;
mod scheduler;
mod task;

pub use mailbox::{Mailbox, Order};
pub use task::{Launched, Task};
