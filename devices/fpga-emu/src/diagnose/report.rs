//! Says in the user's terms who waits for whom, and what to do about it.

use petgraph::algo::tarjan_scc;
use petgraph::graph::NodeIndex;
use tandem_pipes::{End, Ring};

use super::{Need, Node, Supplier, Waits};
use crate::design::channel_name;
use crate::job::pipe_ring;
use crate::schedule::Task;

const MAX_ROWS: usize = 24;
const MAX_NAMES: usize = 4;

impl Waits<'_> {
    pub(super) fn deadlock_report(&self, dead: &[NodeIndex]) -> String {
        let nodes = self.involved(dead);
        let names = nodes.iter().map(|&node| format!("`{}`", self.graph[node].task.name()));
        let subject = if nodes.len() == 1 { "in kernel" } else { "between kernels" };
        format!("deadlock {subject} {}\n{}{}", list(names), self.table(&nodes), self.advice(&nodes))
    }

    pub(super) fn stall_report(&self, stalled: &[NodeIndex]) -> String {
        let nodes = self.involved(stalled);
        self.table(&nodes) + &self.advice(&nodes)
    }

    /// Of a long table, both ends are shown: the launches, and the root of the trouble.
    fn table(&self, nodes: &[NodeIndex]) -> String {
        let hidden = nodes.len().saturating_sub(MAX_ROWS);
        let shown = nodes.iter().take(MAX_ROWS / 2).chain(nodes.iter().skip(MAX_ROWS / 2 + hidden));
        let rows: Vec<_> = shown.map(|&node| self.graph[node].row()).collect();
        let [name, place] = [0, 1].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
        let mut lines: Vec<_> =
            rows.iter().map(|row| format!("  {:name$}  {:place$}  {}\n", row[0], row[1], row[2])).collect();
        if hidden > 0 {
            lines.insert(MAX_ROWS / 2, format!("  ... and {hidden} more kernels\n"));
        }
        lines.concat()
    }

    fn needs<'s>(&'s self, nodes: &'s [NodeIndex]) -> impl Iterator<Item = (&'s Task, &'s Need<'s>)> {
        nodes
            .iter()
            .map(|&node| &self.graph[node])
            .flat_map(|node| node.needs.iter().flatten().map(|need| (node.task, need)))
    }

    fn advice(&self, nodes: &[NodeIndex]) -> String {
        let first =
            |cure: fn(&Task, &Need) -> Option<String>| self.needs(nodes).find_map(|(task, need)| cure(task, need));
        let cure = first(cure_for_queue).or_else(|| first(cure_for_absence)).or_else(|| self.cure_for_cycle(nodes));
        cure.map_or_else(String::new, |cure| format!("help: {cure}\n"))
    }

    fn cure_for_cycle(&self, nodes: &[NodeIndex]) -> Option<String> {
        let is_cycle = |component: &Vec<_>| component.len() > 1 || self.graph.contains_edge(component[0], component[0]);
        let cycle = tarjan_scc(&self.graph)
            .into_iter()
            .find(|component| nodes.contains(&component[0]) && is_cycle(component))?;
        let mut full: Vec<_> = self.needs(&cycle).filter(|(_, need)| need.end == End::Write).collect();
        full.sort_by_key(|(task, need)| (need.ring.capacity(), task.unit));
        let Some(&(task, shallowest)) = full.first() else {
            let cure = "each of these kernels waits for data that only comes after it has written some itself, so more \
                depth will not help: have one of them write first, and check that writes and reads are equal in number";
            return Some(cure.to_owned());
        };
        let circuit = &task.job.circuit;
        let declared = circuit
            .locate(shallowest.ring)
            .map(|(channel, _)| circuit.module.locate(circuit.module.channels[channel].pos));
        Some(format!(
            "make {} deeper{}, so that it holds all that is written before its reader gets to it, \
             or change the order of the reads and writes\n\
             note: hardware might hide this deadlock, because the FPGA compiler may add depth to a channel",
            ring_name(task, shallowest.ring),
            declared.map_or_else(String::new, |place| format!(" (declared at {place})")),
        ))
    }
}

fn cure_for_queue(_: &Task, need: &Need) -> Option<String> {
    need.suppliers.iter().find_map(|supplier| {
        let Supplier::Behind(name, holder) = supplier else { return None };
        let note = if need.end == End::Write {
            "\nnote: hardware might hide this deadlock if the FPGA compiler adds enough depth for all the data"
        } else {
            ""
        };
        Some(format!(
            "`{name}` and `{}` must run at the same time, but an in-order queue or an event puts one after the other: \
             give each kernel its own queue, or use an out-of-order queue{note}",
            holder.name()
        ))
    })
}

fn cure_for_absence(task: &Task, need: &Need) -> Option<String> {
    let (ring, verb) = (ring_name(task, need.ring), other_verb(need.end));
    if need.suppliers.is_empty() {
        return (task.ring().is_some()).then(|| format!("add a kernel that {verb} {ring}"));
    }
    need.suppliers.iter().find_map(|supplier| match supplier {
        Supplier::NotEnqueued(name) => Some(format!(
            "enqueue `{name}` before the host waits; if it has run already, \
             check that it {verb} {ring} as often as `{}` expects",
            task.name()
        )),
        Supplier::AnyKernel => {
            Some(format!("enqueue a kernel that {verb} {ring} before the host waits, and check the number of packets"))
        }
        Supplier::Failed(name) => Some(format!("see the error of `{name}` above")),
        Supplier::File(path) => {
            Some(format!("check that `{path}` is in the working directory, and that something {verb} enough of it"))
        }
        _ => None,
    })
}

impl Node<'_> {
    /// The kernel, its source line and what it does.
    fn row(&self) -> [String; 3] {
        let (task, needs) = (self.task, self.needs.as_deref().unwrap_or_default());
        let state = match needs {
            [need] if task.ring().is_some() => format!("waits to {}", describe(task, need)),
            _ if task.job.code.watches_memory() => "polls global memory, which does not change".to_owned(),
            [] => "is in a loop that never ends".to_owned(),
            _ => format!("keeps trying to {}", shorten(needs.iter().map(|need| describe(task, need))).join("; or ")),
        };
        let pos = task.site().map(|site| site.pos).filter(|pos| !pos.is_none()).unwrap_or(task.job.kernel().pos);
        [task.name(), task.job.circuit.module.locate(pos), state]
    }
}

fn describe(task: &Task, need: &Need) -> String {
    let (name, verb) = (ring_name(task, need.ring), if need.end == End::Read { "read" } else { "write" });
    if let [Supplier::File(path)] = &need.suppliers[..] {
        return format!("{verb} {name}, which is the file `{path}`");
    }
    if let [Supplier::Stream] = need.suppliers[..] {
        return format!(
            "{verb} {name}, which no kernel of its program {}, so the host or another program must",
            other_verb(need.end)
        );
    }
    let depth = task.job.circuit.depth_of(need.ring);
    let fill = need.ring.fill().min(depth);
    let level = match fill {
        0 => "empty, ",
        _ if fill == depth => "full, ",
        _ => "",
    };
    let other = other_verb(need.end);
    let whom = match &need.suppliers[..] {
        [] => format!("no kernel {other}"),
        [Supplier::NotEnqueued(name)] => format!("only `{name}` {other}, and that is not running"),
        [Supplier::Behind(name, holder)] => {
            format!("only `{name}` {other}, and that is queued behind `{}`", holder.name())
        }
        [Supplier::Failed(name)] => format!("only `{name}` {other}, and that has failed"),
        [Supplier::Running(peer)] => format!("only `{}` {other}", peer.name()),
        [Supplier::AnyKernel] => format!("no running kernel {other}"),
        [Supplier::Host] => format!("the host or another device {other}"),
        several => format!(
            "any of {} {other}",
            list(several.iter().filter_map(Supplier::kernel).map(|name| format!("`{name}`")))
        ),
    };
    format!("{verb} {name} ({level}holds {fill} of depth {depth}), which {whom}")
}

impl Supplier<'_> {
    fn kernel(&self) -> Option<String> {
        match self {
            Self::Running(task) => Some(task.name()),
            Self::Behind(name, _) | Self::NotEnqueued(name) | Self::Failed(name) => Some(name.clone()),
            Self::AnyKernel | Self::File(_) | Self::Stream | Self::Host => None,
        }
    }
}

/// What the kernel at the other end does.
fn other_verb(end: End) -> &'static str {
    if end == End::Read { "writes" } else { "reads" }
}

fn ring_name(task: &Task, ring: Ring) -> String {
    let job = &task.job;
    if let Some((channel, index)) = job.circuit.locate(ring) {
        return format!("`{}`", channel_name(&job.circuit.module, channel, Some(index)));
    }
    let param = job.kernel().params.iter().enumerate().find(|(index, _)| pipe_ring(&job.launch, *index) == Some(ring));
    format!("pipe `{}`", param.map_or("", |(_, param)| &param.name))
}

fn shorten(items: impl Iterator<Item = String>) -> Vec<String> {
    let mut items = Vec::from_iter(items);
    if items.len() > MAX_NAMES + 1 {
        let more = items.split_off(MAX_NAMES).len();
        items.push(format!("{more} more"));
    }
    items
}

/// `a, b and c`, cut short if it is long.
fn list(items: impl Iterator<Item = String>) -> String {
    let items = shorten(items);
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}
