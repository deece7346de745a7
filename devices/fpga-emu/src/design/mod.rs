//! The dataflow graph of a program: which compute unit reads and writes which channel.

mod outline;
mod ports;

use std::ops::Range;

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;
use tandem_ir::{ChannelId, Function, Module};
use tandem_pipes::End;
use tandem_runtime::parallel;

pub use outline::outline;
pub use ports::{Port, Sources, Target};

use crate::lower;

/// Each compute unit has a stack with two memory mappings, of which Linux allows a process about 65,000.
const MAX_UNITS: u64 = 20_000;
const MAX_CHANNELS: u64 = 1 << 20;

/// One copy of a kernel. Only autorun kernels have several.
#[derive(Clone, Copy)]
pub struct Unit {
    pub kernel: usize,
    pub id: [u64; 3],
}

/// A kernel that the scheduler may have to run.
pub struct Stage {
    pub flat: Function,
    pub units: Range<usize>,
    pub has_ports: bool,
    /// Whether it has a loop that may wait for another kernel, or never end.
    pub may_spin: bool,
}

pub struct Design {
    /// By kernel.
    pub stages: Vec<Option<Stage>>,
    pub units: Vec<Unit>,
    /// Data flows along the edges. The first nodes are the units, in order; the others are [`Target`]s.
    graph: DiGraph<Option<Target>, Port>,
    targets: FxHashMap<Target, NodeIndex>,
}

impl Design {
    /// The error is text for the build log.
    pub fn new(module: &Module) -> Result<Self, String> {
        check_size(module)?;
        let mut design =
            Self { stages: Vec::new(), units: Vec::new(), graph: DiGraph::new(), targets: FxHashMap::default() };
        let interacts = lower::functions_that(module, |function| {
            ports::has_ports(function) || lower::might_spin(function) || lower::has_probes(function)
        });
        let key = std::sync::LazyLock::new(|| tandem_runtime::cache::Key::of(module));
        let flatten = |&(index, kernel): &(usize, &tandem_ir::Kernel)| {
            (kernel.autorun || interacts[kernel.function]).then(|| tandem_cpu::flatten(module, *key, index))
        };
        let kernels = Vec::from_iter(module.kernels.iter().enumerate());
        for (&(index, kernel), flat) in kernels.iter().zip(parallel::map(&kernels, flatten)) {
            let flat = flat.transpose()?;
            let stage = flat.map(|flat| design.add_stage(index, copies(kernel), flat));
            design.stages.push(stage);
        }
        for stage in design.stages.iter().flatten().filter(|stage| stage.has_ports) {
            let finder = ports::Finder::new(module, &stage.flat);
            for unit in stage.units.clone() {
                for port in finder.ports(design.units[unit].id) {
                    let target =
                        *design.targets.entry(port.target).or_insert_with(|| design.graph.add_node(Some(port.target)));
                    let (from, to) = if port.end == End::Write {
                        (NodeIndex::new(unit), target)
                    } else {
                        (target, NodeIndex::new(unit))
                    };
                    design.graph.add_edge(from, to, port);
                }
            }
        }
        design.check_owners(module)?;
        Ok(design)
    }

    fn add_stage(&mut self, kernel: usize, [nx, ny, nz]: [u64; 3], flat: Function) -> Stage {
        let first = self.units.len();
        for n in 0..nx * ny * nz {
            self.units.push(Unit { kernel, id: [n / (ny * nz), n / nz % ny, n % nz] });
            self.graph.add_node(None);
        }
        Stage {
            units: first..self.units.len(),
            has_ports: ports::has_ports(&flat),
            may_spin: lower::may_spin(&flat),
            flat,
        }
    }

    pub fn units_of(&self, kernel: usize) -> Range<usize> {
        self.stages[kernel].as_ref().map_or(0..0, |stage| stage.units.clone())
    }

    pub fn ports(&self, unit: usize) -> impl Iterator<Item = &Port> {
        let edges = |direction| self.graph.edges_directed(NodeIndex::new(unit), direction);
        edges(Direction::Incoming).chain(edges(Direction::Outgoing)).map(|edge| edge.weight())
    }

    /// The units, with their ports, that have this end of exactly this target.
    fn users(&self, target: Target, end: End) -> impl Iterator<Item = (usize, &Port)> {
        let direction = if end == End::Write { Direction::Incoming } else { Direction::Outgoing };
        let edges =
            self.targets.get(&target).into_iter().flat_map(move |&node| self.graph.edges_directed(node, direction));
        edges.map(move |edge| (if end == End::Write { edge.source() } else { edge.target() }.index(), edge.weight()))
    }

    /// The units that may have this end of a channel, or of any element of an array if there is no index.
    pub fn peers(&self, module: &Module, channel: ChannelId, index: Option<u64>, end: End) -> Vec<usize> {
        let elements =
            index.map_or(0..module.channels[channel].count(), |index| index..index + 1).map(Some).chain([None]);
        let users = elements.flat_map(|index| self.users(Target::Channel(channel, index), end));
        let mut units: Vec<_> = users.map(|(unit, _)| unit).collect();
        units.sort_unstable();
        units.dedup();
        units
    }

    /// Whether a copy of the kernel may read what it wrote itself, and so run for ever without waiting.
    pub fn feeds_itself(&self, module: &Module, stage: &Stage) -> bool {
        stage.units.clone().any(|unit| {
            self.ports(unit).filter(|port| port.end == End::Read).any(|port| match port.target {
                Target::Channel(channel, index @ Some(_)) => {
                    self.peers(module, channel, index, End::Write).contains(&unit)
                }
                _ => self.ports(unit).any(|other| other.end == End::Write),
            })
        })
    }

    /// How messages name a unit: `stage`, or `stage(3)` for a copy.
    pub fn unit_name(&self, module: &Module, unit: usize) -> String {
        let Unit { kernel, id } = self.units[unit];
        let kernel = &module.kernels[kernel];
        let dimensions = copies(kernel).iter().rposition(|&count| count > 1).map_or(0, |last| last + 1);
        let id: Vec<_> = id[..dimensions].iter().map(u64::to_string).collect();
        let name = kernel.label.as_ref().unwrap_or(&kernel.name);
        if id.is_empty() { name.clone() } else { format!("{name}({})", id.join(",")) }
    }

    /// In hardware a channel is a wire from one kernel to one other. SYCL's compiler adds arbiters instead.
    fn check_owners(&self, module: &Module) -> Result<(), String> {
        let mut errors = Vec::new();
        for &target in self.graph.node_weights().flatten() {
            let Target::Channel(channel, index) = target else { continue };
            if module.channels[channel].symbol.is_some() {
                continue;
            }
            let name = channel_name(module, channel, index);
            for (end, verb) in [(End::Write, "writes"), (End::Read, "reads")] {
                let mut users: Vec<_> = self.users(target, end).filter(|(_, port)| port.certain).collect();
                users.sort_by_key(|(unit, _)| *unit);
                let Some(&(first, first_port)) = users.first() else { continue };
                let (at, kernel) = (module.locate(first_port.pos), self.unit_name(module, first));
                if module.channels[channel].io.is_some() && module.kernels[self.units[first].kernel].autorun {
                    errors
                        .push(format!("error: {at}: autorun kernel `{kernel}` cannot use the I/O channel `{name}`\n"));
                }
                if let Some(&(second, port)) = users.iter().find(|(unit, _)| *unit != first && index.is_some()) {
                    let (here, second) = (module.locate(port.pos), self.unit_name(module, second));
                    errors.push(format!(
                        "error: {here}: kernel `{second}` {verb} channel `{name}`, and so does `{kernel}` at {at}; \
                         a channel joins one writing kernel to one reading kernel\n"
                    ));
                }
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors.into_iter().take(20).collect()) }
    }
}

fn copies(kernel: &tandem_ir::Kernel) -> [u64; 3] {
    kernel.compute_units.filter(|_| kernel.autorun).unwrap_or([1; 3]).map(u64::from)
}

fn check_size(module: &Module) -> Result<(), String> {
    let (mut units, mut channels) = (0u64, 0u64);
    for kernel in &module.kernels {
        units = units.saturating_add(copies(kernel).into_iter().fold(1, u64::saturating_mul));
        if units > MAX_UNITS {
            return Err(format!(
                "error: {}: the design has more than {MAX_UNITS} compute units\n",
                module.locate(kernel.pos)
            ));
        }
    }
    for channel in module.channels.values() {
        channels = channels
            .saturating_add(channel.dimensions.iter().fold(1, |count, &n| u64::saturating_mul(count, n.into())));
        if channels > MAX_CHANNELS {
            return Err(format!(
                "error: {}: the design has more than {MAX_CHANNELS} channels\n",
                module.locate(channel.pos)
            ));
        }
    }
    Ok(())
}

/// As the source spells an element: `link[2][0]`.
pub fn channel_name(module: &Module, channel: ChannelId, index: Option<u64>) -> String {
    let channel = &module.channels[channel];
    let Some(mut index) = index else { return format!("{}[...]", channel.name) };
    let mut subscripts = String::new();
    for &length in channel.dimensions.iter().rev() {
        subscripts.insert_str(0, &format!("[{}]", index % u64::from(length)));
        index /= u64::from(length);
    }
    format!("{}{subscripts}", channel.name)
}
