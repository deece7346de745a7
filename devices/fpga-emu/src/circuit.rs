//! A program as it lives on one board: its design, its channels and its files.

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use tandem_cpu::CompiledKernel;
use tandem_ir::{ChannelId, Hint, HintArg, Module};
use tandem_pipes::{End, Ring, Rings, Stream};
use tandem_runtime::device::{Arg, Launch, Stall};
use tandem_services::check::{Checked, State};

use crate::DepthMode;
use crate::design::{Design, Target, channel_name};
use crate::files::IoFile;
use crate::lower::{Site, SiteKind};
use crate::timing::Timed;

type SharedFile = Arc<Mutex<IoFile>>;

pub struct Circuit {
    pub module: Arc<Module>,
    pub design: Design,
    pub rings: PrimaryMap<ChannelId, Rings>,
    /// For a SYCL pipe that lacks a kernel at one end: the host has that end, or another program.
    pub streams: PrimaryMap<ChannelId, Option<Arc<Stream>>>,
    depth_mode: DepthMode,
    pub timed: Option<Timed>,
    files: Vec<(String, End, SharedFile)>,
    /// The units whose last launch failed.
    pub failed: Mutex<FxHashSet<usize>>,
    /// The scheduler's answer to the last question of a waiting host.
    pub stall: Mutex<Option<Stall>>,
}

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

/// The file that an `io` attribute on a pipe parameter names.
pub fn io_attribute(hints: &[Hint]) -> Option<&str> {
    hints.iter().find_map(|hint| match &hint.args[..] {
        [HintArg::Text(path)] if hint.name == "io" => Some(path.as_str()),
        _ => None,
    })
}

impl Circuit {
    /// `stream` gives the stream of a symbol. The error is text for the build log.
    pub fn new(
        module: Arc<Module>,
        depth_mode: DepthMode,
        timed: Option<Timed>,
        stream: impl Fn(&str) -> Arc<Stream>,
    ) -> Result<Self, String> {
        let design = Design::new(&module)?;
        let mut circuit = Self {
            module,
            design,
            rings: PrimaryMap::new(),
            streams: PrimaryMap::new(),
            depth_mode,
            timed,
            files: Vec::new(),
            failed: Mutex::default(),
            stall: Mutex::default(),
        };
        let channels = &circuit.module.channels;
        let shapes = channels.iter().map(|(id, each)| (each.count() as usize, circuit.capacity(id), each.packet_size));
        let rings = Rings::new(&Vec::from_iter(shapes)).map_err(|index| {
            let channel = &channels[ChannelId::from_u32(index as u32)];
            let place = circuit.module.locate(channel.pos);
            format!("error: {place}: there is not enough memory for channel `{}`\n", channel.name)
        })?;
        circuit.rings = rings.into_iter().collect();
        for (id, channel) in channels {
            let lacks = |end| circuit.design.peers(&circuit.module, id, None, end).is_empty();
            let symbol = channel.symbol.as_ref().or(channel.host_name.as_ref()).filter(|_| channel.io.is_none());
            circuit.streams.push(symbol.filter(|_| lacks(End::Read) || lacks(End::Write)).map(|symbol| stream(symbol)));
        }
        for unit in 0..circuit.design.units.len() {
            for port in circuit.design.ports(unit) {
                let path = circuit.path(circuit.design.units[unit].kernel, port.target);
                if let Some(path) = path.filter(|path| circuit.file(path, port.end).is_none()) {
                    circuit.files.push((path.to_owned(), port.end, Arc::new(Mutex::new(IoFile::new(path, port.end)))));
                }
            }
        }
        Ok(circuit)
    }

    /// A channel without a depth still holds the one packet that is being handed over.
    fn depth(&self, channel: ChannelId) -> u32 {
        self.depth_mode.deepen(self.module.channels[channel].depth).max(1)
    }

    pub fn depth_of(&self, ring: Ring) -> u64 {
        self.locate(ring).map_or(ring.capacity(), |(channel, _)| self.depth(channel).into())
    }

    /// In a timed design that polls, a ring also holds the packets in its writer's pipeline. Otherwise a writer could
    /// be held up at a cycle in which a poll needs to know what it does.
    pub fn capacity(&self, channel: ChannelId) -> u32 {
        let model = self.timed.as_ref().map(|timed| &timed.model).filter(|model| model.polls);
        self.depth(channel).saturating_add(model.map_or(0, |model| model.in_flight(Some(channel)) as u32))
    }

    /// The address from which code reaches the rings.
    pub fn anchor(&self) -> usize {
        self.rings.values().next().map_or(0, |rings| rings.get(0).address())
    }

    /// Whether transfers of this size are nothing but operations on the ring.
    pub fn is_plain(&self, channel: ChannelId, bytes: u32) -> bool {
        let declared = &self.module.channels[channel];
        declared.io.is_none() && declared.packet_size == bytes && self.streams[channel].is_none()
    }

    fn path(&self, kernel: usize, target: Target) -> Option<&str> {
        match target {
            Target::Channel(channel, _) => self.module.channels[channel].io.as_deref(),
            Target::Pipe(param) => io_attribute(&self.module.kernels[kernel].params[param].hints),
        }
    }

    fn file(&self, path: &str, end: End) -> Option<&SharedFile> {
        self.files.iter().find(|file| file.0 == path && file.1 == end).map(|file| &file.2)
    }

    /// Writes what it can of the buffered output, and says whether that was anything.
    /// A kernel learns of an error when it next writes, or ends.
    pub fn flush_files(&self) -> bool {
        self.files.iter().fold(false, |moved, (_, _, file)| {
            let mut file = file.lock();
            let before = file.unwritten();
            _ = file.flush();
            moved || file.unwritten() < before
        })
    }

    /// The channel of a ring, with the index of its element.
    pub fn locate(&self, ring: Ring) -> Option<(ChannelId, u64)> {
        self.rings.iter().find_map(|(channel, rings)| Some((channel, rings.index_of(ring.address())? as u64)))
    }

    pub fn describe_stray_index(&self, ring: Ring) -> String {
        let channel = self.locate(ring).map(|(channel, _)| &self.module.channels[channel]);
        let shape: String =
            channel.iter().flat_map(|channel| &channel.dimensions).map(|length| format!("[{length}]")).collect();
        format!(
            "uses an index that is out of range for channel `{}{shape}`",
            channel.map_or("", |channel| &channel.name)
        )
    }

    /// One line about the packets that nobody read.
    pub fn leftovers(&self) -> Option<String> {
        let elements = self
            .rings
            .iter()
            .flat_map(|(id, rings)| rings.iter().zip(0..).map(move |(ring, index)| (id, index, ring.fill())));
        let left: Vec<_> = elements.filter(|(_, _, fill)| *fill > 0).collect();
        let describe = |&(id, index, fill): &_| format!("{fill} in `{}`", channel_name(&self.module, id, Some(index)));
        let mut parts: Vec<_> = left.iter().take(4).map(describe).collect();
        parts.extend((left.len() > 4).then(|| format!("and some in {} more", left.len() - 4)));
        (!left.is_empty()).then(|| {
            format!("warning: the program was released with unread data left in its channels: {}", parts.join(", "))
        })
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
