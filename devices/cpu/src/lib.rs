//! The CPU device: work-groups in parallel, as vector code.
//!
//! A kernel is compiled when it is first launched, for the shape of that launch. The FPGA emulator runs its kernels
//! through this crate as well.

mod arena;
mod call;
mod compile;
mod engine;
mod image;
mod inspect;
mod interpreter;
mod jobs;
mod kernel;
mod program;
mod totals;
mod tune;
mod variant;
mod version;

use std::sync::Arc;

use tandem_ir::Module;
use tandem_runtime::device::{Device, DeviceProgram};
use tandem_services::check::{self, Level};

pub use call::Frame;
pub use compile::flatten;
pub use engine::Engine;
pub use image::Image;
pub use kernel::CompiledKernel;
pub use program::CpuProgram;

#[derive(Default)]
pub struct CpuDevice {
    /// `None` takes the one that the environment names, or else the fastest.
    pub engine: Option<Engine>,
}

impl Device for CpuDevice {
    fn load(&self, module: Arc<Module>) -> Result<Arc<dyn DeviceProgram>, String> {
        let engine = self.engine.map_or_else(Engine::from_environment, Ok);
        let level = check::level(Level::Off);
        let image = engine.and_then(|engine| Image::with_engine(check::prepare(module, level), engine));
        Ok(Arc::new(CpuProgram::new(image.map_err(|reason| format!("error: {reason}\n"))?, level)))
    }
}
