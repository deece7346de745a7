//! The built-in functions that inline into kernels.

#![forbid(unsafe_code)]

/// Defines every imported function that is a built-in. Other imports stay as they are.
pub fn link(_module: &mut tandem_ir::Module) {
    todo!()
}
