//! A SPIR-V module, with the values of its specialization constants.

use parking_lot::Mutex;
use tandem_ir::Module;

use crate::cache::Key;
use crate::{Result, ensure, error, os};

pub struct Spirv {
    pub bytes: Vec<u8>,
    /// The id and the size of each specialization constant.
    constants: Vec<(u32, usize)>,
    values: Mutex<Vec<(u32, Vec<u8>)>>,
}

impl Spirv {
    pub const VERSIONS: [(u8, u8); 5] = tandem_spirv::VERSIONS;

    pub fn is_module(bytes: &[u8]) -> bool {
        tandem_spirv::is_spirv(bytes)
    }

    pub fn new(bytes: Vec<u8>) -> Result<Self> {
        let constants = tandem_spirv::specialization_sizes(&bytes).map_err(|why| error!(InvalidValue, "{why}"))?;
        Ok(Self { bytes, constants, values: Mutex::default() })
    }

    /// Sets a constant for later builds.
    pub fn specialize(&self, id: u32, value: &[u8]) -> Result {
        let constant = self.constants.iter().find(|(known, _)| *known == id);
        let (_, size) =
            constant.ok_or_else(|| error!(InvalidSpecId, "the module has no specialization constant {id}"))?;
        ensure!(
            value.len() == *size,
            InvalidValue,
            "specialization constant {id} takes {size} bytes, not {}",
            value.len()
        );
        let mut values = self.values.lock();
        values.retain(|(known, _)| *known != id);
        values.push((id, value.to_vec()));
        Ok(())
    }

    /// The error is text for the build log.
    pub(crate) fn translate(&self) -> std::result::Result<Module, String> {
        let values = self.values.lock().clone();
        let translate = || tandem_spirv::translate(&self.bytes, &values).map_err(|why| format!("{why}\n"));
        os::guarded(|| Key::of(&("SPIR-V", &self.bytes, &values)).remember(translate))
    }
}
