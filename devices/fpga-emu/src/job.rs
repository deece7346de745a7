//! A launch that is ready to run: its code, its arguments, and what stands behind its ports.

use std::ops::Range;
use std::sync::Arc;

use tandem_cpu::CompiledKernel;
use tandem_pipes::{End, Ring, Stream};
use tandem_runtime::device::{Arg, Launch};
use tandem_services::check::{Checked, State};

use crate::circuit::{Circuit, SharedFile};
use crate::design::Target;
use crate::lower::{Site, SiteKind};

/// A kernel that is compiled for the scheduler.
pub struct Code {
    pub kernel: CompiledKernel,
    pub sites: Vec<Site>,
}

impl Code {
    pub fn watches_memory(&self) -> bool {
        self.sites.iter().any(|site| matches!(site.kind, SiteKind::Loop { watches_memory: true }))
    }
}

/// All that a task needs to start. The copies of an autorun kernel share one.
pub struct Job {
    pub circuit: Arc<Circuit>,
    pub code: Arc<Code>,
    pub launch: Launch,
    pub checks: State,
    pub links: Vec<Link>,
}

/// Transfers at this end of the rings at these addresses do not use the rings.
pub struct Link {
    pub rings: Range<usize>,
    pub end: End,
    pub outside: Outside,
}

pub enum Outside {
    File(SharedFile),
    Stream(Arc<Stream>),
}

impl Link {
    pub fn is_stream(&self) -> bool {
        matches!(self.outside, Outside::Stream(_))
    }
}

impl Job {
    pub fn new(circuit: &Arc<Circuit>, Checked { code, launch, state }: Checked<Code>, unit: usize) -> Self {
        let mut job = Self { circuit: circuit.clone(), code, launch, checks: state, links: Vec::new() };
        for port in circuit.design.ports(unit) {
            let file = circuit.path(job.launch.kernel, port.target).and_then(|path| circuit.file(path, port.end));
            let outside = match port.target {
                Target::Channel(channel, _) if let Some(stream) = &circuit.streams[channel] => {
                    Outside::Stream(stream.clone())
                }
                _ if let Some(file) = file => Outside::File(file.clone()),
                _ => continue,
            };
            let addresses: Vec<_> = job.rings(port.target).iter().map(|ring| ring.address()).collect();
            let rings = addresses.first().zip(addresses.last()).map_or(0..0, |(&first, &last)| first..last + 1);
            job.links.push(Link { rings, end: port.end, outside });
        }
        job
    }

    pub fn kernel(&self) -> &tandem_ir::Kernel {
        &self.circuit.module.kernels[self.launch.kernel]
    }

    pub fn is_same_kernel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.circuit, &other.circuit) && self.launch.kernel == other.launch.kernel
    }

    /// The rings that a port of the kernel may use.
    pub fn rings(&self, target: Target) -> Vec<Ring<'_>> {
        match target {
            Target::Channel(channel, Some(index)) => vec![self.circuit.rings[channel].get(index as usize)],
            Target::Channel(channel, None) => self.circuit.rings[channel].iter().collect(),
            Target::Pipe(param) => Vec::from_iter(pipe_ring(&self.launch, param)),
        }
    }

    pub fn outside(&self, ring: Ring, end: End) -> Option<&Outside> {
        self.links.iter().find(|link| link.end == end && link.rings.contains(&ring.address())).map(|link| &link.outside)
    }

    /// Opens the kernel's files. One that the design also writes is emptied first, so that no earlier run is read.
    pub fn open_files(&self) -> Result<(), String> {
        for link in &self.links {
            let Outside::File(file) = &link.outside else { continue };
            let path = file.lock().path.clone();
            self.circuit.file(&path, End::Write).into_iter().chain([file]).try_for_each(|file| file.lock().open())?;
        }
        Ok(())
    }
}

/// The ring of a pipe argument.
pub fn pipe_ring(launch: &Launch, param: usize) -> Option<Ring<'_>> {
    match launch.args[param] {
        // SAFETY: the runtime keeps the pipes of a launch while the launch is in use.
        Arg::Pipe(address) => Some(unsafe { Ring::at(address) }),
        _ => None,
    }
}
