//! The functions that running kernels call in the host process.

mod arbitrary;
pub mod check;
mod failure;
mod maths;
mod output;
mod pipe;
mod printf;
mod wide;

pub use failure::take_failure;
pub use output::Batching;

/// Receives the bits of each argument and returns those of the result. Spare arguments hold any value.
///
/// The caller promises that pointers among the arguments are valid for what the function does.
pub type HostFunction = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64) -> u64;

/// The function behind a name in the IR.
pub fn lookup(name: &str) -> Option<HostFunction> {
    let tables = [maths::lookup, pipe::lookup, failure::lookup, wide::lookup, arbitrary::lookup];
    if name == "printf" { Some(printf::printf) } else { tables.into_iter().find_map(|table| table(name)) }
}
