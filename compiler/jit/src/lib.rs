//! Executable memory for generated code.

use cranelift_jit::{BranchProtection, JITMemoryKind, JITMemoryProvider, SystemMemoryProvider};
use tandem_codegen::Code;

/// Loaded code, which is unmapped on drop.
pub struct Executable {
    memory: SystemMemoryProvider,
    entry: *const u8,
}

// SAFETY: the pages belong to this value alone, and nothing writes to them once they are loaded.
unsafe impl Send for Executable {}
// SAFETY: a shared reference only gives out the entry address.
unsafe impl Sync for Executable {}

impl Executable {
    pub fn load(code: &Code) -> Result<Self, String> {
        let failed = |error: &dyn std::fmt::Display| format!("cannot map executable memory: {error}");
        let mut memory = SystemMemoryProvider::new();
        let start = memory
            .allocate(code.bytes.len().max(1), Code::ALIGNMENT as u64, JITMemoryKind::Executable)
            .map_err(|error| failed(&error))?;
        // SAFETY: `start` is a fresh, writable allocation of at least this length.
        unsafe { start.copy_from_nonoverlapping(code.bytes.as_ptr(), code.bytes.len()) };
        let mut executable = Self { memory, entry: start };
        executable.memory.finalize(BranchProtection::None).map_err(|error| failed(&error))?;
        Ok(executable)
    }

    /// The function's address, which is valid as long as `self` lives.
    pub fn entry(&self) -> *const u8 {
        self.entry
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: whoever calls `entry` must keep `self` alive during the call.
        unsafe { self.memory.free_memory() };
    }
}
