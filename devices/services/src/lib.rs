//! The functions that running kernels call in the host process.

mod maths;
mod pipe;
mod printf;

pub use printf::format as format_printf;

/// Receives the bits of each argument and returns those of the result. Spare arguments hold any value.
///
/// The caller promises that pointers among the arguments are valid for what the function does.
pub type HostFunction = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64) -> u64;

/// The function behind a name in the IR.
pub fn lookup(name: &str) -> Option<HostFunction> {
    if name == "printf" { Some(printf::printf) } else { maths::lookup(name).or_else(|| pipe::lookup(name)) }
}
