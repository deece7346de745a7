//! The functions that running kernels call in the host process.

/// Receives the bits of each argument and returns those of the result. Spare arguments hold any value.
///
/// The caller promises that pointers among the arguments are valid for what the function does.
pub type HostFunction = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64) -> u64;

/// The function behind a name in the IR.
pub fn lookup(_name: &str) -> Option<HostFunction> {
    todo!()
}
