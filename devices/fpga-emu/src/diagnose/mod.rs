//! The graph of who waits for whom, which proves deadlocks.
//!
//! A waiting task goes on as soon as any one of the tasks that it waits for does. So it is dead if no path leads from
//! it to a task that can run, or to one that the host or a file could release.

mod directory;
mod report;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr;
use std::sync::Arc;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};
use rustc_hash::FxHashSet;
use tandem_pipes::{End, Ring};
use tandem_runtime::device::{HostWait, Stall};

use self::directory::Directory;
use crate::circuit::Circuit;
use crate::schedule::{Roster, Task};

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

impl<'a> Waits<'a> {
    pub fn new(roster: &'a Roster, question: Option<(&'a Arc<Circuit>, &'a HostWait)>) -> Self {
        let (launches, places) = (&roster.launches[..], roster.places_by_order());
        let awaited = question.map(|(_, wait)| {
            wait.awaited.iter().filter_map(|order| places.get(order)).map(|&place| NodeIndex::new(place)).collect()
        });
        Self { launches, graph: Directory::new(roster, &places, question).explore(), awaited }
    }

    /// The nodes of the launches that pass a test.
    fn launches_that(&self, test: impl Fn(usize, &Task) -> bool) -> Vec<NodeIndex> {
        (0..self.launches.len()).filter(|&index| test(index, &self.launches[index])).map(NodeIndex::new).collect()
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
        let dead = self.launches_that(|index, _| !alive[index]);
        let matters =
            self.awaited.as_ref().map_or(!dead.is_empty(), |awaited| awaited.iter().any(|node| !alive[node.index()]));
        matters.then(|| {
            (dead.iter().map(|&node| ptr::from_ref(self.graph[node].task)).collect(), self.deadlock_report(&dead))
        })
    }

    /// Whether all launches of a program wait for something that only the outside can give.
    pub fn stall(&self, circuit: &Arc<Circuit>, started: usize) -> Option<Stall> {
        let moving = self.reaches(|node| node.needs.is_none());
        let own = self.launches_that(|_, task| Arc::ptr_eq(&task.job.circuit, circuit));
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
        let starts = self.launches_that(|_, task| stuck(task));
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
