//! Finds what each task needs, and who could supply it.

use std::ptr;
use std::sync::Arc;

use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;
use tandem_ir::{Access, ParamKind};
use tandem_pipes::{End, Pipe, Ring};
use tandem_runtime::device::{HostWait, Launch};

use super::{Need, Node, Supplier};
use crate::circuit::Circuit;
use crate::job::{Outside, pipe_ring};
use crate::schedule::{Roster, Task};

pub struct Directory<'a> {
    units: FxHashMap<(*const Circuit, usize), &'a Task>,
    launches: &'a [Box<Task>],
    /// Launches that have not started, each with the task that holds it back.
    behind: Vec<(&'a Circuit, &'a Launch, &'a Task)>,
    /// So it will not launch a failed kernel again in time.
    host_waits: bool,
}

impl<'a> Directory<'a> {
    /// `places` gives the running launch that stands for each order.
    pub fn new(
        roster: &'a Roster,
        places: &FxHashMap<u64, usize>,
        question: Option<(&'a Arc<Circuit>, &'a HostWait)>,
    ) -> Self {
        let launches = &roster.launches[..];
        let behind = question.iter().flat_map(|&(circuit, wait)| {
            wait.behind.iter().filter_map(|(launch, order)| Some((&**circuit, launch, &*launches[*places.get(order)?])))
        });
        let units = roster.tasks().map(|task| ((Arc::as_ptr(&task.job.circuit), task.unit), task)).collect();
        Self { units, launches, behind: behind.collect(), host_waits: question.is_some() }
    }

    /// The launches, in order, and all that they wait for.
    pub fn explore(&self) -> DiGraph<Node<'a>, ()> {
        let (mut graph, mut nodes) = (DiGraph::new(), FxHashMap::default());
        let mut node_of = |graph: &mut DiGraph<_, _>, task: &'a Task| {
            *nodes.entry(ptr::from_ref(task)).or_insert_with(|| graph.add_node(Node { task, needs: self.needs(task) }))
        };
        self.launches.iter().for_each(|task| _ = node_of(&mut graph, task));
        let mut next = 0;
        while let Some(node) = graph.node_weight(NodeIndex::new(next)) {
            let suppliers = node.needs.iter().flatten().flat_map(|need| &need.suppliers);
            let tasks = suppliers.filter_map(|supplier| match supplier {
                Supplier::Running(task) | Supplier::Behind(_, task) => Some(*task),
                _ => None,
            });
            for task in Vec::from_iter(tasks) {
                let other = node_of(&mut graph, task);
                graph.update_edge(NodeIndex::new(next), other, ());
            }
            next += 1;
        }
        graph
    }

    fn needs(&self, task: &'a Task) -> Option<Vec<Need<'a>>> {
        // A poll that waits for modelled time will be answered.
        if !(task.resting.get() || task.blocked_on().is_some() && task.is_blocking()) {
            return None;
        }
        let need = |ring, end| Need { ring, end, suppliers: self.suppliers(task, ring, end) };
        if let Some((ring, end)) = task.transfer() {
            return Some(vec![need(ring, end)]);
        }
        let polled = task.job.circuit.design.ports(task.unit).filter(|port| !port.blocking);
        let ends = polled.flat_map(|port| task.job.rings(port.target).into_iter().map(|ring| (ring, port.end)));
        Some(ends.map(|(ring, end)| need(ring, end)).collect())
    }

    fn suppliers(&self, task: &'a Task, ring: Ring, end: End) -> Vec<Supplier<'a>> {
        let circuit = &*task.job.circuit;
        match task.job.outside(ring, end) {
            Some(Outside::File(file)) => return vec![Supplier::File(file.lock().path.clone())],
            Some(Outside::Stream(_)) => return vec![Supplier::Stream],
            None => {}
        }
        let Some((channel, index)) = circuit.locate(ring) else { return self.pipe_suppliers(ring, end.other()) };
        let supplier = |unit: usize| {
            let kernel = circuit.design.units[unit].kernel;
            let name = || circuit.design.unit_name(&circuit.module, unit);
            let behind =
                || self.behind.iter().find(|(other, launch, _)| ptr::eq(*other, circuit) && launch.kernel == kernel);
            let failed = || self.host_waits && circuit.failed.lock().contains(&unit);
            match self.units.get(&(ptr::from_ref(circuit), unit)) {
                Some(task) => Supplier::Running(task),
                None if let Some((_, _, task)) = behind() => Supplier::Behind(name(), task),
                None if circuit.module.kernels[kernel].autorun || failed() => Supplier::Failed(name()),
                None => Supplier::NotEnqueued(name()),
            }
        };
        circuit.design.peers(&circuit.module, channel, Some(index), end.other()).into_iter().map(supplier).collect()
    }

    /// Those who have this `end` of a pipe.
    fn pipe_suppliers(&self, ring: Ring, end: End) -> Vec<Supplier<'a>> {
        let has_end = |circuit: &Circuit, launch: &Launch| {
            let wanted = if end == End::Read { Access::ReadOnly } else { Access::WriteOnly };
            circuit.module.kernels[launch.kernel].params.iter().enumerate().any(|(index, param)| {
                matches!(param.kind, ParamKind::Pipe { access, .. } if access == wanted)
                    && pipe_ring(launch, index) == Some(ring)
            })
        };
        let running = self
            .launches
            .iter()
            .filter(|task| has_end(&task.job.circuit, &task.job.launch))
            .map(|task| Supplier::Running(task));
        let behind = self.behind.iter().filter(|(circuit, launch, _)| has_end(circuit, launch));
        let behind = behind.map(|(circuit, launch, task)| {
            Supplier::Behind(circuit.module.kernels[launch.kernel].title().to_owned(), task)
        });
        let mut suppliers: Vec<_> = running.chain(behind).collect();
        if suppliers.is_empty() {
            suppliers.push(if Pipe::shared(ring).is_some() { Supplier::Host } else { Supplier::AnyKernel });
        }
        suppliers
    }
}
