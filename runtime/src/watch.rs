//! What a blocked host thread does for designs that may be stuck.
//!
//! A design knows who waits for whom among its kernels. Only the runtime knows what the host waits for, and which
//! launches are held back in queues.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::device::{DeviceProgram, HostWait, Stall};
use crate::{Event, Status, settings};

const WARN_AFTER: Duration = Duration::from_secs(1);

type Started = (Arc<Event>, Weak<dyn DeviceProgram>);

/// A program with the events of its started launches.
type Design = (Arc<dyn DeviceProgram>, Vec<Arc<Event>>);

/// The commands of a context that are under way.
#[derive(Default)]
pub(crate) struct Activity {
    /// Those that keep a thread, and so will end.
    busy: AtomicUsize,
    /// Those that run in a design, by their order.
    launches: Mutex<BTreeMap<u64, Started>>,
    /// What host threads sleep on, or have.
    awaited: Mutex<Vec<Weak<Event>>>,
}

impl Activity {
    pub fn while_busy<T>(&self, work: impl FnOnce() -> T) -> T {
        self.busy.fetch_add(1, Relaxed);
        let result = work();
        self.busy.fetch_sub(1, Relaxed);
        result
    }

    pub fn started(&self, event: &Arc<Event>, program: &Arc<dyn DeviceProgram>) {
        self.launches.lock().insert(event.order, (event.clone(), Arc::downgrade(program)));
        let awaited = self.awaited.lock().clone();
        awaited.into_iter().filter(is_pending).for_each(|event| tell_of_wait(&**program, event));
    }

    pub fn ended(&self, event: &Event) {
        self.launches.lock().remove(&event.order);
    }

    fn designs(&self) -> Vec<Design> {
        let mut designs: Vec<Design> = Vec::new();
        for (event, program) in self.launches.lock().values() {
            match designs.iter_mut().find(|(known, _)| std::ptr::addr_eq(Arc::as_ptr(known), program.as_ptr())) {
                Some((_, events)) => events.push(event.clone()),
                None => designs.extend(program.upgrade().map(|program| (program, vec![event.clone()]))),
            }
        }
        designs
    }
}

pub(crate) struct Watch<'a> {
    event: &'a Arc<Event>,
    awaited: &'a [Arc<Event>],
    interval: Duration,
    /// What the last look found, and since when looks have found that.
    stalled: Option<(Vec<Stall>, Instant)>,
    warned: bool,
}

impl<'a> Watch<'a> {
    /// The thread sleeps on `event`, and cannot go on before all of `awaited` have finished.
    pub fn begin(event: &'a Arc<Event>, awaited: &'a [Arc<Event>]) -> Self {
        let activity = &event.context.activity;
        let mut all = activity.awaited.lock();
        all.retain(is_pending);
        all.push(Arc::downgrade(event));
        drop(all);
        activity.designs().iter().for_each(|(program, _)| tell_of_wait(&**program, Arc::downgrade(event)));
        Self { event, awaited, interval: Duration::from_millis(5), stalled: None, warned: false }
    }

    pub fn interval(&self) -> Duration {
        self.interval
    }

    pub fn look(&mut self) {
        self.interval = (self.interval * 3 / 2).min(Duration::from_millis(50));
        let context = &self.event.context;
        let designs = context.activity.designs();
        let pipe = self.event.pipe.get();
        let mut waits_for_kernels = pipe.is_some();
        let mut examine = |(program, started): &Design| {
            let wait = self.survey(started);
            waits_for_kernels |= !wait.awaited.is_empty();
            program.dataflow()?.examine(wait)
        };
        let stalls: Vec<_> = designs.iter().map(&mut examine).collect();
        let stalls: Option<Vec<_>> = stalls.into_iter().collect();
        if !waits_for_kernels || context.activity.busy.load(Relaxed) > 0 {
            self.stalled = None;
            return;
        }
        // A design that is slow to answer does not restart the clock; one that moves gives another stall.
        let Some(stalls) = stalls else { return };
        let since =
            self.stalled.take().filter(|(last, _)| *last == stalls).map_or_else(Instant::now, |(_, since)| since);
        let host = pipe.map(|name| format!("  the host waits to read pipe `{name}` (empty)\n"));
        let picture: String =
            host.iter().chain(stalls.iter().map(|stall| &stall.picture)).map(String::as_str).collect();
        let timeout = context.stall_timeout.get().copied().or_else(|| settings::STALL_TIMEOUT.read());
        if let Some(timeout) = timeout.filter(|&timeout| !timeout.is_zero() && since.elapsed() >= timeout) {
            context.report(&format!(
                "error: deadlock: no kernel has moved for {timeout:?}, and the host is waiting\n{picture}"
            ));
            designs.iter().filter_map(|(program, _)| program.dataflow()).for_each(|design| design.abandon());
            pipe.inspect(|_| _ = self.event.resolve(Status::FAULT));
            return;
        }
        if !self.warned && since.elapsed() >= WARN_AFTER {
            self.warned = true;
            context.report(&format!(
                "warning: possible deadlock: every kernel is stalled, and the host is waiting\n{picture}"
            ));
        }
        self.stalled = Some((stalls, since));
    }

    /// Follows what each started launch holds back.
    fn survey(&self, started: &[Arc<Event>]) -> HostWait {
        let awaited: HashSet<_> = self.awaited.iter().map(|event| event.order).collect();
        let program = |event: &Event| {
            event.context.activity.launches.lock().get(&event.order).map(|(_, program)| program.clone())
        };
        let mut wait = HostWait::default();
        for root in started {
            let Some(program) = program(root) else { continue };
            let (mut seen, mut unvisited) = (HashSet::from([root.order]), vec![root.clone()]);
            while let Some(event) = unvisited.pop() {
                event.with_kernel(|call| {
                    if std::ptr::addr_eq(Arc::as_ptr(&call.program), program.as_ptr()) {
                        wait.behind.push((call.launch.clone(), root.order));
                    }
                });
                unvisited.extend(event.dependents().into_iter().filter(|next| seen.insert(next.order)));
            }
            wait.awaited.extend((!seen.is_disjoint(&awaited)).then_some(root.order));
        }
        wait
    }
}

fn is_pending(event: &Weak<Event>) -> bool {
    event.upgrade().is_some_and(|event| !event.is_finished())
}

fn tell_of_wait(program: &dyn DeviceProgram, event: Weak<Event>) {
    if let Some(design) = program.dataflow() {
        design.host_blocks(Box::new(move || is_pending(&event)));
    }
}
