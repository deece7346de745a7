//! Executable memory for generated code.

use tandem_codegen::Code;

/// Loaded code, which is unmapped on drop.
pub struct Executable {}

impl Executable {
    pub fn load(_code: &Code) -> Result<Self, String> {
        todo!()
    }

    pub fn entry(&self) -> *const u8 {
        todo!()
    }
}
