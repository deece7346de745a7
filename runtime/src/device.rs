//! What the runtime asks of a device.

use std::sync::Arc;
use std::time::Duration;

use tandem_ir::Module;

pub trait Device: Send + Sync {
    /// Takes a module without imports. The error is text for the build log.
    fn load(&self, module: Arc<Module>) -> Result<Arc<dyn DeviceProgram>, String>;
}

/// A program on one device, with its own program-scope variables and channels.
pub trait DeviceProgram: Send + Sync {
    /// An upper estimate of how long [`Self::launch`] will keep its thread, if one is known.
    fn estimate(&self, launch: &Launch) -> Option<Duration>;

    /// Starts a kernel and calls `done` when it ends: before returning, or later from another thread.
    ///
    /// # Safety
    /// Every address in `launch` stays valid until `done` is called.
    unsafe fn launch(&self, launch: &Launch, done: Completion);
}

/// Receives success, or the reason for failure.
pub type Completion = Box<dyn FnOnce(Result<(), String>) + Send>;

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

#[derive(Clone, Debug)]
pub enum Arg {
    /// A scalar, vector, struct or union.
    Bytes(Box<[u8]>),
    /// Global or constant memory, and how many bytes follow the address.
    Memory { address: usize, size: u64 },
    /// This many bytes of local memory.
    Local(u64),
    /// The address of a pipe's ring.
    Pipe(usize),
}
