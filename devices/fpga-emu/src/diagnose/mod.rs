//! The graph of who waits for whom, which proves deadlocks.
//!
//! A waiting task goes on as soon as any one of the tasks that it waits for does. So it is dead if no path leads from
//! it to a task that can run, or to one that the host or a file could release.

mod report;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr;
use std::sync::Arc;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};
use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Access, ParamKind};
use tandem_pipes::{End, Pipe, Ring};
use tandem_runtime::device::{HostWait, Launch, Stall};

use crate::circuit::{Circuit, Job, Outside, pipe_ring};
use crate::lower::{Site, SiteKind};
use crate::schedule::{Launched, Task};

/// One thing that would let a task go on.
struct Need<'a> {
    ring: Ring<'a>,
    end: End,
    suppliers: Vec<Supplier<'a>>,
}

/// Whoever has the other end.
enum Supplier<'a> {
    Running(&'a Task),
    /// This kernel is enqueued, but cannot start before that task has ended.
    Behind(String, &'a Task),
    NotEnqueued(String),
    Failed(String),
    /// For a pipe, which any kernel may yet be given.
    AnyKernel,
    File(String),
    /// The host or another program, with no bound on what is in between.
    Stream,
    Host,
}

/// A task, with an end of a ring that it needs.
pub type Waiting<'a> = (&'a Task, Option<(Ring<'a>, End)>);

struct Node<'a> {
    task: &'a Task,
    /// `None` if the task can run.
    needs: Option<Vec<Need<'a>>>,
}

pub struct Waits<'a> {
    launches: &'a [Box<Task>],
    /// Only has the tasks that launches depend on. The first nodes are the launches, in order.
    graph: DiGraph<Node<'a>, ()>,
    /// The launches that the host waits for, if it asked.
    awaited: Option<Vec<NodeIndex>>,
}

/// Finds the task at the other end of a ring.
struct Directory<'a> {
    units: FxHashMap<(*const Circuit, usize), &'a Task>,
    launches: &'a [Box<Task>],
    /// Launches that have not started, each with the task that holds it back.
    behind: Vec<(&'a Circuit, &'a Launch, &'a Task)>,
    /// So it will not launch a failed kernel again in time.
    host_waits: bool,
}

impl<'a> Waits<'a> {
    pub fn new(
        launches: &'a [Box<Task>],
        autoruns: &'a [Box<Task>],
        held: &'a [(Job, Launched)],
        question: Option<(&'a Arc<Circuit>, &'a HostWait)>,
    ) -> Self {
        // A launch that is held stands for the running launch of the same kernel.
        let running =
            launches.iter().zip(0..).filter_map(|(task, index)| Some((task.launch.borrow().as_ref()?.order, index)));
        let twin = |job| launches.iter().position(|task| task.job.is_same_kernel(job));
        let by_order: FxHashMap<_, usize> =
            running.chain(held.iter().filter_map(|(job, launched)| Some((launched.order, twin(job)?)))).collect();
        let behind = question.iter().flat_map(|&(circuit, wait)| {
            wait.behind
                .iter()
                .filter_map(|(launch, order)| Some((&**circuit, launch, &*launches[*by_order.get(order)?])))
        });
        let units = launches
            .iter()
            .chain(autoruns)
            .map(|task| ((Arc::as_ptr(&task.job.circuit), task.unit), &**task))
            .collect();
        let directory = Directory { units, launches, behind: behind.collect(), host_waits: question.is_some() };
        let awaited = question.map(|(_, wait)| {
            wait.awaited.iter().filter_map(|order| by_order.get(order)).map(|&index| NodeIndex::new(index)).collect()
        });
        Self { launches, graph: directory.explore(), awaited }
    }

    /// For each node, whether a path leads from it to one that passes `test`.
    fn reaches(&self, test: impl Fn(&Node<'a>) -> bool) -> Vec<bool> {
        let mut found = vec![false; self.graph.node_count()];
        let mut search = Dfs::empty(&self.graph);
        search.stack.extend(self.graph.node_indices().filter(|&node| test(&self.graph[node])));
        while let Some(node) = search.next(Reversed(&self.graph)) {
            found[node.index()] = true;
        }
        found
    }

    /// The launches that can never go on, and the report. A launch behind another only counts once the host waits.
    pub fn deadlock(&self) -> Option<(FxHashSet<*const Task>, String)> {
        let alive = self.reaches(Node::has_hope);
        let dead: Vec<_> = (0..self.launches.len()).filter(|&index| !alive[index]).map(NodeIndex::new).collect();
        let matters =
            self.awaited.as_ref().map_or(!dead.is_empty(), |awaited| awaited.iter().any(|node| !alive[node.index()]));
        matters.then(|| {
            (dead.iter().map(|&node| ptr::from_ref(self.graph[node].task)).collect(), self.deadlock_report(&dead))
        })
    }

    /// Whether all launches of a program wait for something that only the outside can give.
    pub fn stall(&self, circuit: &Arc<Circuit>, started: usize) -> Option<Stall> {
        let moving = self.reaches(|node| node.needs.is_none());
        let own = (0..self.launches.len()).filter(|&index| Arc::ptr_eq(&self.launches[index].job.circuit, circuit));
        let own: Vec<_> = own.map(NodeIndex::new).collect();
        if own.iter().any(|node| moving[node.index()]) {
            return None;
        }
        let mut progress = DefaultHasher::new();
        started.hash(&mut progress);
        for node in self.involved(&own).into_iter().map(|node| &self.graph[node]) {
            node.task.works.get().hash(&mut progress);
            node.needs.iter().flatten().for_each(|need| need.ring.traffic().hash(&mut progress));
        }
        Some(Stall { progress: progress.finish(), picture: self.stall_report(&own) })
    }

    /// The launches that are `stuck` and all that they wait for, as text and as tasks.
    pub fn scene(&self, stuck: impl Fn(&Task) -> bool) -> (String, Vec<Waiting<'a>>) {
        let starts: Vec<_> =
            (0..self.launches.len()).filter(|&index| stuck(&self.launches[index])).map(NodeIndex::new).collect();
        let nodes = self.involved(&starts).into_iter().map(|node| &self.graph[node]);
        let waiting =
            nodes.map(|node| (node.task, node.needs.iter().flatten().next().map(|need| (need.ring, need.end))));
        (self.deadlock_report(&starts), waiting.collect())
    }

    /// `starts`, and then the tasks that they wait for.
    fn involved(&self, starts: &[NodeIndex]) -> Vec<NodeIndex> {
        let (mut nodes, mut seen) = (starts.to_vec(), FxHashSet::from_iter(starts.iter().copied()));
        let mut next = 0;
        while let Some(&node) = nodes.get(next) {
            nodes.extend(self.graph.neighbors(node).filter(|&other| seen.insert(other)));
            next += 1;
        }
        nodes
    }
}

impl Node<'_> {
    /// Whether it can run, or could be released by something that is not a task.
    fn has_hope(&self) -> bool {
        let Some(needs) = &self.needs else { return true };
        let is_open = |supplier: &Supplier| {
            !matches!(supplier, Supplier::Running(_) | Supplier::Behind(..) | Supplier::Failed(_))
        };
        let spins = self.task.ring().is_none() && (needs.is_empty() || self.task.job.code.watches_memory());
        spins || needs.iter().flat_map(|need| &need.suppliers).any(is_open)
    }
}

impl<'a> Directory<'a> {
    fn explore(&self) -> DiGraph<Node<'a>, ()> {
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
        let is_blocking = |site: Site| matches!(site.kind, SiteKind::Transfer { blocking: true, .. });
        if !(task.resting.get() || task.blocked_on().is_some() && task.site().is_some_and(is_blocking)) {
            return None;
        }
        let need = |ring, end| Need { ring, end, suppliers: self.suppliers(task, ring, end) };
        if let (Some(ring), SiteKind::Transfer { end, .. }) = (task.ring(), task.site()?.kind) {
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
            let (kernel, name) =
                (circuit.design.units[unit].kernel, || circuit.design.unit_name(&circuit.module, unit));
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
        let behind = behind
            .map(|(circuit, launch, task)| Supplier::Behind(circuit.module.kernels[launch.kernel].name.clone(), task));
        let mut suppliers: Vec<_> = running.chain(behind).collect();
        if suppliers.is_empty() {
            suppliers.push(if Pipe::of(ring).is_some_and(Pipe::is_shared) {
                Supplier::Host
            } else {
                Supplier::AnyKernel
            });
        }
        suppliers
    }
}
