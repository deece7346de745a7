//! The CPU device: work-groups in parallel, as vector code.

use std::sync::Arc;

use tandem_ir::Module;
use tandem_runtime::device::{Device, DeviceProgram};

#[derive(Default)]
pub struct CpuDevice {}

impl Device for CpuDevice {
    fn load(&self, _module: Arc<Module>) -> Result<Arc<dyn DeviceProgram>, String> {
        Err("error: the device cannot run kernels yet\n".to_owned())
    }
}
