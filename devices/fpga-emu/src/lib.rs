//! The FPGA emulator: kernels and channels as a dataflow graph.

mod depth;

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use tandem_ir::Module;
use tandem_runtime::description::{self, Description};
use tandem_runtime::device::{Device, DeviceProgram};
use tandem_runtime::log;

pub use depth::DepthMode;

pub const SEED_VARIABLE: &str = "TANDEM_SEED";

#[derive(Default)]
pub struct Board {}

impl Board {
    pub const COUNT_VARIABLE: &str = "CL_CONFIG_CPU_EMULATE_DEVICES";

    pub fn all() -> impl Iterator<Item = Self> {
        (0..setting::<u8>(Self::COUNT_VARIABLE).unwrap_or(1).max(1)).map(|_| Self::default())
    }
}

impl Device for Board {
    fn description(&self) -> &'static Description {
        &description::FPGA_EMULATOR
    }

    fn load(&self, _module: Arc<Module>) -> Result<Arc<dyn DeviceProgram>, String> {
        Err("error: the device cannot run kernels yet\n".to_owned())
    }
}

/// An environment variable. A value that makes no sense gets a warning and counts as unset.
fn setting<T: FromStr<Err: Display>>(name: &str) -> Option<T> {
    let text = std::env::var(name).ok().filter(|text| !text.trim().is_empty())?;
    text.trim().parse().inspect_err(|why| log::report(&format!("warning: {name}={text} is ignored: {why}"))).ok()
}
