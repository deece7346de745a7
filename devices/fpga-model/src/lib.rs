//! Estimates what an FPGA design would do on a board, with no hardware and no vendor's compiler.
//!
//! A [`Pipeline`] is the schedule of one kernel on a [`Board`]. [`TimedModule`] has kernels that count their cycles by
//! those schedules and log [`Step`]s, which a [`Timeline`] turns into stalls, depths and a [`report`].
//!
//! This crate runs no kernel, and knows no scheduler.

#![forbid(unsafe_code)]

mod board;
mod instrument;
mod pipeline;
pub mod report;
mod timing;

pub use board::Board;
pub use instrument::{Probe, TimedKernel, TimedModule};
pub use pipeline::Pipeline;
pub use timing::{Answer, ChannelSpec, KernelSpec, Step, Timeline};
