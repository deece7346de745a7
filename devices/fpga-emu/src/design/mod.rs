//! The dataflow graph of a program: which compute unit reads and writes which channel.

mod outline;
mod ports;
mod rules;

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
        rules::check_size(module)?;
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
        design.add_ports(module);
        rules::check_owners(&design, module)?;
        Ok(design)
    }

    fn add_ports(&mut self, module: &Module) {
        for stage in self.stages.iter().flatten().filter(|stage| stage.has_ports) {
            let finder = ports::Finder::new(module, &stage.flat);
            for unit in stage.units.clone() {
                for port in finder.ports(self.units[unit].id) {
                    let target =
                        *self.targets.entry(port.target).or_insert_with(|| self.graph.add_node(Some(port.target)));
                    let unit = NodeIndex::new(unit);
                    let (from, to) = if port.end == End::Write { (unit, target) } else { (target, unit) };
                    self.graph.add_edge(from, to, port);
                }
            }
        }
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
        let name = kernel.title();
        if id.is_empty() { name.to_owned() } else { format!("{name}({})", id.join(",")) }
    }
}

fn copies(kernel: &tandem_ir::Kernel) -> [u64; 3] {
    kernel.compute_units.filter(|_| kernel.autorun).unwrap_or([1; 3]).map(u64::from)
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
