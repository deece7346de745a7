//! The work behind an event.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use crate::device::{Dataflow, DeviceProgram, Launch};
use crate::host_access::PipeTransfer;
use crate::{Memory, Rect, Span, os, parallel, transfer};

/// Waking a thread costs the caller about this much, so shorter commands run where they become ready.
const QUICK: Duration = Duration::from_micros(25);
const QUICK_BYTES: usize = 256 << 10;

pub enum Command {
    /// Only orders other commands.
    Marker,
    Copy {
        to: Span,
        from: Span,
    },
    CopyRect {
        to: Rect,
        from: Rect,
    },
    Fill {
        to: Span,
        pattern: Box<[u8]>,
    },
    FillRect {
        to: Rect,
        pattern: Box<[u8]>,
    },
    Kernel(KernelCall),
    HostPipe(PipeTransfer),
    /// A function of the application, which may take any time.
    Host(Box<dyn FnOnce() + Send>),
}

/// A launch with everything that it needs to stay alive.
pub struct KernelCall {
    pub(crate) program: Arc<dyn DeviceProgram>,
    pub(crate) launch: Launch,
    /// Where it must run, if that is on a sub-device.
    pub units: Option<parallel::Units>,
    /// The kernel's name, if commands are traced.
    pub(crate) name: Option<Box<str>>,
    pub(crate) _memory: KeptMemory,
}

pub(crate) type KeptMemory = SmallVec<[Arc<Memory>; 4]>;

impl KernelCall {
    /// The design that runs the kernel, if it does not run on the thread that starts it.
    pub(crate) fn dataflow(&self) -> Option<&dyn Dataflow> {
        self.program.dataflow().filter(|design| design.takes(&self.launch))
    }
}

impl Command {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Marker => "marker",
            Self::Copy { .. } | Self::CopyRect { .. } => "copy",
            Self::Fill { .. } | Self::FillRect { .. } => "fill",
            Self::Kernel(call) => call.name.as_deref().unwrap_or("kernel"),
            Self::HostPipe(_) => "host pipe",
            Self::Host(_) => "host function",
        }
    }

    /// What it moves; `None` if it computes.
    pub(crate) fn bytes(&self) -> Option<usize> {
        match self {
            Self::Copy { to, .. } | Self::Fill { to, .. } => Some(to.size),
            Self::CopyRect { to, .. } | Self::FillRect { to, .. } => Some(to.cost()),
            Self::Marker | Self::HostPipe(_) => Some(0),
            Self::Kernel(_) | Self::Host(_) => None,
        }
    }

    /// Whether starting the command keeps a thread only briefly.
    pub(crate) fn is_quick(&self) -> bool {
        match self {
            Self::Kernel(call) => {
                call.dataflow().is_some() || call.program.estimate(&call.launch).is_some_and(|time| time <= QUICK)
            }
            Self::HostPipe(transfer) => !transfer.may_wait(),
            _ => self.bytes().is_some_and(|bytes| bytes <= QUICK_BYTES),
        }
    }

    pub(crate) fn run(self, cores: usize) -> Result<(), String> {
        parallel::with_cores(cores, || {
            match self {
                Self::Marker => {}
                Self::Copy { to, from } => transfer::copy(&to, &from),
                Self::CopyRect { to, from } => to.copy_from(&from),
                Self::Fill { to, pattern } => transfer::fill(&to, &pattern),
                Self::FillRect { to, pattern } => to.fill(&pattern),
                Self::Kernel(call) => {
                    // SAFETY: the call keeps the memory of its arguments.
                    let launch = || os::guarded(|| unsafe { call.program.launch(&call.launch) });
                    parallel::on_units(call.units.as_ref(), launch)?
                }
                Self::HostPipe(_) => unreachable!("events run these themselves"),
                Self::Host(function) => function(),
            }
            Ok(())
        })
    }
}
