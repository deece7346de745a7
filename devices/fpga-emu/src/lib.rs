//! The FPGA emulator: kernels and channels as a dataflow graph.
//!
//! A program becomes a [`design`] graph and a [`circuit`] of rings. Each kernel is [`lower`]ed to code that works on
//! those rings in line, and runs under a [`schedule`]r. When kernels stop, [`diagnose`] says why.
//! With [`timing`], the same run also counts the cycles that a board would take.

mod circuit;
mod design;
mod diagnose;
mod files;
mod job;
mod lower;
mod program;
mod schedule;
mod timing;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tandem_ir::{Module, ParamKind};
use tandem_pipes::Stream;
use tandem_runtime::description::{self, Description};
use tandem_runtime::device::{Device, DeviceProgram};
use tandem_runtime::settings;
use tandem_services::check::{self, Level};

pub use design::outline;
pub use tandem_runtime::settings::DepthMode;
pub use timing::Timing;

use crate::circuit::Circuit;
use crate::program::EmulatedProgram;
use crate::schedule::Mailbox;
use crate::timing::Timed;

/// One emulated FPGA.
#[derive(Default)]
pub struct Board {
    /// What is not set here is read from the environment, whenever a program is built.
    seed: Option<u64>,
    depth_mode: Option<DepthMode>,
    timing: Option<Arc<Timing>>,
    /// Pipes and modelled time may join kernels of different programs, which then share a scheduler.
    common: Mutex<Weak<Mailbox>>,
    /// By family and symbol.
    streams: Mutex<HashMap<(usize, String), Weak<Stream>>>,
}

impl Board {
    pub fn new(seed: Option<u64>, depth_mode: Option<DepthMode>) -> Self {
        Self { seed, depth_mode, ..Self::default() }
    }

    /// Has the runs on this board timed.
    pub fn timed(self, timing: Option<Arc<Timing>>) -> Self {
        Self { timing, ..self }
    }

    /// As many as the environment asks for.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..settings::CPU_EMULATE_DEVICES.read().unwrap_or(1)).map(|_| Self::default().timed(Timing::of_process()))
    }

    fn depth_mode(&self) -> DepthMode {
        self.depth_mode.unwrap_or_else(DepthMode::from_environment)
    }

    fn stream(&self, family: usize, symbol: &str) -> Arc<Stream> {
        let mut streams = self.streams.lock();
        streams.retain(|_, stream| stream.strong_count() > 0);
        let known = streams.entry((family, symbol.to_owned())).or_default();
        let stream = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&stream);
        stream
    }

    fn mailbox_for(&self, module: &Module) -> Arc<Mailbox> {
        let own = Mailbox::new(self.seed.or_else(|| settings::SEED.read()), self.timing.clone());
        let mut params = module.kernels.iter().flat_map(|kernel| &kernel.params);
        if self.timing.is_none() && !params.any(|param| matches!(param.kind, ParamKind::Pipe { .. })) {
            return own;
        }
        let mut common = self.common.lock();
        let mailbox = common.upgrade().filter(|mailbox| !mailbox.is_inherited()).unwrap_or(own);
        *common = Arc::downgrade(&mailbox);
        mailbox
    }
}

impl Device for Board {
    fn description(&self) -> &'static Description {
        &description::FPGA_EMULATOR
    }

    fn configure(&self, module: &mut Module) {
        self.depth_mode().apply(module);
    }

    fn note_source(&self, name: &str, text: &[u8]) {
        self.timing.iter().for_each(|timing| timing.remember_source(name, text));
    }

    fn load(&self, module: Arc<Module>) -> Result<Arc<dyn DeviceProgram>, String> {
        self.load_into(module, 0)
    }

    fn load_into(&self, mut module: Arc<Module>, family: usize) -> Result<Arc<dyn DeviceProgram>, String> {
        let mailbox = self.mailbox_for(&module);
        let checks = check::level(Level::Bounds);
        let timed = self.timing.as_ref().map(|timing| Timed::new(timing, Arc::make_mut(&mut module))).transpose()?;
        let circuit = Circuit::new(check::prepare(module, checks), self.depth_mode(), timed, |symbol| {
            self.stream(family, symbol)
        })?;
        Ok(Arc::new(EmulatedProgram::new(circuit, mailbox, checks)?))
    }
}
