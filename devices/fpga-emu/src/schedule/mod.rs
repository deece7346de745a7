//! Runs the kernels of a design as coroutines: on one thread, or in teams on several.

mod engine;
mod fiber;
pub mod hooks;
mod mailbox;
mod round;
mod scheduler;
mod stopwatch;
mod task;
mod teams;

pub use mailbox::{Mailbox, Order};
pub use stopwatch::Stopwatch;
pub use task::{Launched, Task};
