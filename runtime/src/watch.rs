//! What a blocked host thread does for designs that may be stuck.
//!
//! A design knows who waits for whom among its kernels. Only the runtime knows what the host waits for, and which
//! launches are held back in queues.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::device::{DeviceProgram, HostWait, Stall};
use crate::{Event, Status, os, settings};

const WARN_AFTER: Duration = Duration::from_secs(1);
/// Another thread that is at work may be about to end the stall, or may only be spinning.
const WARN_AFTER_WORK: Duration = Duration::from_secs(10);

type Started = (Arc<Event>, Weak<dyn DeviceProgram>);

/// A program with the events of its started launches.
type Design = (Arc<dyn DeviceProgram>, Vec<Arc<Event>>);

/// The commands of a context that are under way.
#[derive(Default)]
pub(crate) struct Activity {
    /// Those that keep a thread or are about to get one, and so will go on however slow the machine is.
    busy: AtomicUsize,
    /// Those that run in a design, by their order.
    launches: Mutex<BTreeMap<u64, Started>>,
    /// What host threads sleep on. Some of these may have finished.
    awaited: Mutex<Vec<Weak<Event>>>,
}

impl Activity {
    /// Whoever takes the command calls [`Self::done_with_thread`], after the commands that it releases are ready.
    pub fn command_is_ready(&self) {
        self.busy.fetch_add(1, Relaxed);
    }

    pub fn done_with_thread(&self) {
        self.busy.fetch_sub(1, Release);
    }

    /// For a command that sleeps until a kernel acts.
    pub fn while_idle<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.done_with_thread();
        let result = wait();
        self.command_is_ready();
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

/// For how long looks have found the same stalls. Time that a busy machine keeps from the process does not count.
struct Standstill {
    stalls: Vec<Stall>,
    lasted: Duration,
    /// The part of that in which all other threads slept.
    slept: Duration,
    process_time: Duration,
}

impl Standstill {
    fn new(stalls: Vec<Stall>) -> Self {
        Self { stalls, lasted: Duration::ZERO, slept: Duration::ZERO, process_time: os::process_time() }
    }

    fn prolong(mut self, interval: Duration, others_work: bool) -> Self {
        let before = std::mem::replace(&mut self.process_time, os::process_time());
        if others_work {
            self.lasted += interval.min(self.process_time - before);
        } else {
            self.lasted += interval;
            self.slept += interval;
        }
        self
    }
}

pub(crate) struct Watch<'a> {
    event: &'a Arc<Event>,
    awaited: &'a [Arc<Event>],
    interval: Duration,
    standstill: Option<Standstill>,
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
        Self { event, awaited, interval: Duration::from_millis(5), standstill: None, warned: false }
    }

    pub fn interval(&self) -> Duration {
        self.interval
    }

    pub fn look(&mut self) {
        let interval = self.interval;
        self.interval = (interval * 3 / 2).min(Duration::from_millis(50));
        let activity = &self.event.context.activity;
        // Both come before the questions, which wake the designs, and whose answers must cover every ready launch.
        let is_busy = activity.busy.load(Acquire) > 0;
        let others_work = self.standstill.is_some() && os::others_are_at_work();
        let designs = activity.designs();
        let mut waits_for_kernels = self.event.pipe.get().is_some();
        let mut stalls = Vec::new();
        for (program, started) in &designs {
            let wait = self.survey(program, started);
            waits_for_kernels |= !wait.awaited.is_empty();
            stalls.push(program.dataflow().and_then(|design| design.examine(wait)));
        }
        if !waits_for_kernels || is_busy {
            self.standstill = None;
            return;
        }
        // A design that is slow to answer does not restart the clock; one that moves gives another stall.
        let Some(stalls) = stalls.into_iter().collect::<Option<Vec<_>>>() else { return };
        let standstill = match self.standstill.take().filter(|known| known.stalls == stalls) {
            Some(known) => known.prolong(interval, others_work),
            None => Standstill::new(stalls),
        };
        self.standstill = self.judge(standstill, &designs);
    }

    /// Warns of a long standstill, and ends one that has passed the timeout. Gives it back if it goes on.
    fn judge(&mut self, standstill: Standstill, designs: &[Design]) -> Option<Standstill> {
        let context = &self.event.context;
        let timeout = context.stall_timeout.get().copied().or_else(|| settings::STALL_TIMEOUT.read());
        if let Some(timeout) = timeout.filter(|&timeout| !timeout.is_zero() && standstill.lasted >= timeout) {
            self.report(&format!("error: deadlock: no kernel has moved for {timeout:?}"), &standstill.stalls);
            designs.iter().filter_map(|(program, _)| program.dataflow()).for_each(|design| design.abandon());
            if self.event.pipe.get().is_some() {
                _ = self.event.resolve(Status::FAULT);
            }
            return None;
        }
        if !self.warned && (standstill.slept >= WARN_AFTER || standstill.lasted >= WARN_AFTER_WORK) {
            self.warned = true;
            self.report("warning: possible deadlock: every kernel is stalled", &standstill.stalls);
        }
        Some(standstill)
    }

    fn report(&self, verdict: &str, stalls: &[Stall]) {
        let mut text = format!("{verdict}, and the host is waiting\n");
        if let Some(name) = self.event.pipe.get() {
            text += &format!("  the host waits to read pipe `{name}` (empty)\n");
        }
        text.extend(stalls.iter().map(|stall| stall.picture.as_str()));
        self.event.context.report(&text);
    }

    /// Follows what each started launch holds back.
    fn survey(&self, program: &Arc<dyn DeviceProgram>, started: &[Arc<Event>]) -> HostWait {
        let awaited: HashSet<_> = self.awaited.iter().map(|event| event.order).collect();
        let mut wait = HostWait::default();
        for root in started.iter().filter(|root| !root.is_finished()) {
            let (mut seen, mut unvisited) = (HashSet::from([root.order]), vec![root.clone()]);
            while let Some(event) = unvisited.pop() {
                event.with_kernel(|call| {
                    if Arc::ptr_eq(&call.program, program) {
                        wait.behind.push((call.launch.clone(), root.order));
                    }
                });
                unvisited.extend(event.dependents().into_iter().filter(|next| seen.insert(next.order)));
            }
            if !seen.is_disjoint(&awaited) {
                wait.awaited.push(root.order);
            }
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
