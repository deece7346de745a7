//! Passes on the IR: scalar optimisation, barriers, vectorization and legalizing.

#![forbid(unsafe_code)]

use tandem_ir::{Function, Kernel, Module};

/// A kernel as one optimised function without calls or variables, still for one work-item and any launch.
/// Its entry parameters are the kernel's.
pub fn flatten(_module: &Module, _kernel: &Kernel) -> Result<Function, String> {
    todo!()
}

/// Cleans up after code was added to a flattened kernel: promotes slots, resolves variables and folds.
pub fn optimize(_module: &Module, _kernel: &Kernel, _func: &mut Function) {
    todo!()
}
