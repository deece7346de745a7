//! Passes that make one work-item's code smaller or faster.

pub mod addresses;
pub mod contract;
pub mod control;
pub mod dead_code;
pub mod float_atomics;
mod fold;
mod forward;
pub mod guards;
pub mod hoist;
pub mod idioms;
pub mod inline;
pub mod pack;
pub mod promote;
pub mod rotate;
pub mod shift_registers;
pub mod simplify;
pub mod sink;
pub mod unroll;
pub mod unroll_partly;
