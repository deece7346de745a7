//! What the runtime asks of a device.

use std::sync::Arc;
use std::time::Duration;

use tandem_ir::{ChannelId, GlobalId, Module};
use tandem_pipes::Stream;

use crate::description::{self, Description};
use crate::modelled::Span;

pub trait Device: Send + Sync {
    fn description(&self) -> &'static Description {
        &description::CPU
    }

    /// Applies the device's settings to a freshly compiled module, so that its binary keeps them.
    fn configure(&self, _module: &mut Module) {}

    /// Shows the device a source that was just compiled for it, for its reports.
    fn note_source(&self, _name: &str, _text: &[u8]) {}

    /// Takes a module without imports. The error is text for the build log.
    fn load(&self, module: Arc<Module>) -> Result<Arc<dyn DeviceProgram>, String>;

    /// Like [`Self::load`]. Programs of the same `family` share the channels that have the same symbol.
    fn load_into(&self, module: Arc<Module>, _family: usize) -> Result<Arc<dyn DeviceProgram>, String> {
        self.load(module)
    }
}

/// A program on one device, with its own program-scope variables and channels.
pub trait DeviceProgram: Send + Sync {
    /// An upper estimate of how long [`Self::launch`] will keep its thread, if one is known.
    fn estimate(&self, launch: &Launch) -> Option<Duration>;

    /// Runs a kernel to its end. The calling thread has a large stack and the default floating-point mode.
    ///
    /// # Safety
    /// Every address in `launch` is valid.
    unsafe fn launch(&self, launch: &Launch) -> Result<(), String>;

    /// Where a program-scope variable lies.
    fn address_of(&self, global: GlobalId) -> usize;

    fn dataflow(&self) -> Option<&dyn Dataflow> {
        None
    }
}

/// A program whose kernels may wait for each other, and so cannot borrow the caller's thread.
pub trait Dataflow: Send + Sync {
    /// Whether a launch goes to [`Self::start`] rather than to [`DeviceProgram::launch`].
    fn takes(&self, launch: &Launch) -> bool;

    /// Starts a kernel, and later calls `done` from another thread. `order` grows with each command enqueued.
    /// In a timed run there is a `span`, which learns when the kernel ended.
    ///
    /// # Safety
    /// Every address in `launch` stays valid until `done` is called.
    unsafe fn start(
        &self,
        launch: &Launch,
        order: u64,
        span: Option<Arc<Span>>,
        done: Completion,
    ) -> Result<(), String>;

    /// Says that a host thread has begun to wait, and does so for as long as `waiting` holds.
    fn host_blocks(&self, waiting: Box<dyn Fn() -> bool + Send>);

    /// Has the launches that `wait` proves dead fail. Gives the stall that an earlier call found, if it still holds.
    fn examine(&self, wait: HostWait) -> Option<Stall>;

    /// Fails every started launch. The reason has been reported.
    fn abandon(&self);

    /// What stands behind a channel that lacks a kernel at one end.
    fn stream(&self, channel: ChannelId) -> Option<Arc<Stream>>;
}

/// Receives success, or the reason for failure, which is empty if another launch has reported it.
pub type Completion = Box<dyn FnOnce(Result<(), String>) + Send>;

/// What a blocked host thread means for one program. Started launches are named by their `order`.
#[derive(Default)]
pub struct HostWait {
    /// The host cannot go on before these end.
    pub awaited: Vec<u64>,
    /// Launches that cannot start before a started one ends.
    pub behind: Vec<(Launch, u64)>,
}

/// No started kernel can go on, but the host or a file could still release them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stall {
    /// Differs between two stalls if anything moved in between.
    pub progress: u64,
    pub picture: String,
}

#[derive(Clone, Debug)]
pub struct Launch {
    /// An index into the module's kernels.
    pub kernel: usize,
    pub range: NdRange,
    pub args: Arc<[Arg]>,
}

/// A checked index space that is not empty. Dimensions past `dimensions` have size 1 and offset 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    /// `None` leaves the choice to the device.
    pub local: Option<[u64; 3]>,
}

impl NdRange {
    /// One work-item.
    pub const SINGLE: Self = Self { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
}

#[derive(Clone, Debug)]
pub enum Arg {
    /// A scalar, vector, struct or union.
    Bytes(Box<[u8]>),
    /// Global or constant memory, and how many bytes follow the address. Unless it starts its object, some precede it.
    Memory { address: usize, size: u64, read_only: bool, starts_object: bool },
    /// This many bytes of local memory.
    Local(u64),
    /// The address of a pipe's ring.
    Pipe(usize),
}
