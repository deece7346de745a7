//! A program as it lives on one board: its design, its channels and its files.

use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use tandem_ir::{ChannelId, Hint, HintArg, Module};
use tandem_pipes::{End, Ring, Rings, Shape, Stream};
use tandem_runtime::device::Stall;

use crate::DepthMode;
use crate::design::{Design, Target, channel_name};
use crate::files::IoFile;
use crate::timing::Timed;

/// A warning names this many of the channels that still hold data.
const MAX_LEFTOVERS: usize = 4;

pub type SharedFile = Arc<Mutex<IoFile>>;

pub struct Circuit {
    pub module: Arc<Module>,
    pub design: Design,
    pub rings: PrimaryMap<ChannelId, Rings>,
    /// For a SYCL pipe that lacks a kernel at one end: the host has that end, or another program.
    pub streams: PrimaryMap<ChannelId, Option<Arc<Stream>>>,
    depth_mode: DepthMode,
    pub timed: Option<Timed>,
    /// By path and direction.
    files: Vec<((String, End), SharedFile)>,
    /// The units whose last launch failed.
    pub failed: Mutex<FxHashSet<usize>>,
    /// The scheduler's answer to the last question of a waiting host.
    pub stall: Mutex<Option<Stall>>,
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
        circuit.rings = circuit.allocate_rings()?;
        circuit.streams = circuit.module.channels.keys().map(|id| circuit.outside_symbol(id).map(&stream)).collect();
        circuit.add_files();
        Ok(circuit)
    }

    fn allocate_rings(&self) -> Result<PrimaryMap<ChannelId, Rings>, String> {
        let shapes = self.module.channels.iter().map(|(id, channel)| Shape {
            count: channel.count() as usize,
            capacity: self.capacity(id),
            packet_size: channel.packet_size,
        });
        Rings::new(&Vec::from_iter(shapes)).map(PrimaryMap::from_iter).map_err(|index| {
            let channel = &self.module.channels[ChannelId::from_u32(index as u32)];
            let place = self.module.locate(channel.pos);
            format!("error: {place}: there is not enough memory for channel `{}`\n", channel.name)
        })
    }

    /// The name by which the host or another program finds a SYCL pipe that lacks a kernel at one end.
    fn outside_symbol(&self, id: ChannelId) -> Option<&str> {
        let channel = &self.module.channels[id];
        let lacks = |end| self.design.peers(&self.module, id, None, end).is_empty();
        let symbol = channel.symbol.as_deref().or(channel.host_name.as_deref())?;
        (channel.io.is_none() && (lacks(End::Read) || lacks(End::Write))).then_some(symbol)
    }

    fn add_files(&mut self) {
        for (index, unit) in self.design.units.iter().enumerate() {
            for port in self.design.ports(index) {
                if let Some(path) = self.path(unit.kernel, port.target)
                    && self.file(path, port.end).is_none()
                {
                    let file = Arc::new(Mutex::new(IoFile::new(path, port.end)));
                    self.files.push(((path.to_owned(), port.end), file));
                }
            }
        }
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

    /// The file that stands behind a port of a kernel.
    pub fn path(&self, kernel: usize, target: Target) -> Option<&str> {
        match target {
            Target::Channel(channel, _) => self.module.channels[channel].io.as_deref(),
            Target::Pipe(param) => io_attribute(&self.module.kernels[kernel].params[param].hints),
        }
    }

    pub fn file(&self, path: &str, end: End) -> Option<&SharedFile> {
        self.files.iter().find(|((known, at), _)| known == path && *at == end).map(|(_, file)| file)
    }

    /// Writes what it can of the buffered output, and says whether that was anything.
    /// A kernel learns of an error when it next writes, or ends.
    pub fn flush_files(&self) -> bool {
        self.files.iter().fold(false, |moved, (_, file)| {
            let mut file = file.lock();
            let before = file.unwritten();
            _ = file.flush();
            moved || file.unwritten() < before
        })
    }

    /// The channel of a ring, with the index of its element.
    pub fn locate(&self, ring: Ring) -> Option<(ChannelId, u64)> {
        let arrays = self.rings.values().as_slice();
        let array = arrays.partition_point(|rings| rings.get(0).address() <= ring.address()).checked_sub(1)?;
        Some((ChannelId::from_u32(array as u32), arrays[array].index_of(ring.address())? as u64))
    }

    pub fn describe_stray_index(&self, ring: Ring) -> String {
        let declaration = self.locate(ring).map(|(channel, _)| {
            let channel = &self.module.channels[channel];
            channel.dimensions.iter().fold(channel.name.clone(), |text, length| format!("{text}[{length}]"))
        });
        format!("uses an index that is out of range for channel `{}`", declaration.unwrap_or_default())
    }

    /// One line about the packets that nobody read.
    pub fn leftovers(&self) -> Option<String> {
        let elements = self
            .rings
            .iter()
            .flat_map(|(id, rings)| rings.iter().zip(0..).map(move |(ring, index)| (id, index, ring.fill())));
        let left: Vec<_> = elements.filter(|(_, _, fill)| *fill > 0).collect();
        let describe = |&(id, index, fill): &_| format!("{fill} in `{}`", channel_name(&self.module, id, Some(index)));
        let mut parts: Vec<_> = left.iter().take(MAX_LEFTOVERS).map(describe).collect();
        parts.extend((left.len() > MAX_LEFTOVERS).then(|| format!("and some in {} more", left.len() - MAX_LEFTOVERS)));
        (!left.is_empty()).then(|| {
            format!("warning: the program was released with unread data left in its channels: {}", parts.join(", "))
        })
    }
}
