//! Events, and the running of their commands.
//!
//! There is no scheduler thread. Whoever removes the last obstacle of a command runs it if it is quick, and otherwise
//! offers it to the workers. A thread that waits for an offered command takes it back.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::command::KernelCall;
use crate::modelled::{self, Latest, Span};
use crate::trace::{self, Label};
use crate::watch::Watch;
use crate::{Code, Command, Context, Result, ensure, os, workers};

/// How far a command has come, with OpenCL's numbers: they fall as it advances, and are negative if it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Status(pub i32);

impl Status {
    pub const QUEUED: Self = Self(3);
    pub const SUBMITTED: Self = Self(2);
    pub const RUNNING: Self = Self(1);
    pub const COMPLETE: Self = Self(0);
    pub(crate) const FAULT: Self = Self(Code::OutOfResources as i32);
    /// A host pipe had nothing to read. That is an answer, so unlike other failures it does not spread.
    pub(crate) const NO_DATA: Self = Self(Code::PipeEmpty as i32);
    const DEPENDENCY_FAILED: Self = Self(Code::ExecStatusErrorForEventsInWaitList as i32);

    pub fn is_failure(self) -> bool {
        self < Self::COMPLETE
    }

    fn spreads(self) -> bool {
        self.is_failure() && self != Self::NO_DATA
    }
}

type Callback = Box<dyn FnOnce(Status) + Send>;

/// Events whose commands nothing holds back any more.
type Ready = VecDeque<Arc<Event>>;

pub struct Event {
    pub(crate) context: Arc<Context>,
    /// Grows with each event made.
    pub(crate) order: u64,
    /// The host pipe from which this event stands for a packet.
    pub(crate) pipe: OnceLock<String>,
    /// Set if commands are traced.
    pub(crate) label: OnceLock<Box<Label>>,
    /// How many threads the command may use.
    cores: usize,
    status: AtomicI32,
    /// Unfinished events that this one waits for, and one more while it is being enqueued.
    obstacles: AtomicUsize,
    /// One of those has failed, so this one will without running.
    doomed: AtomicBool,
    /// When each status was reached, by its number, if the queue profiles.
    times: Option<[AtomicU64; 4]>,
    /// Stands in for `times` in a timed run.
    pub(crate) span: Option<Arc<Span>>,
    state: Mutex<State>,
}

struct State {
    command: Option<Command>,
    dependents: SmallVec<[Arc<Event>; 1]>,
    callbacks: Vec<(Status, Callback)>,
    /// A condition variable would keep them in a global table, which the child of a fork inherits.
    sleepers: Vec<Thread>,
}

impl Drop for State {
    /// A user event that was never set may hold a line of commands too long to drop by recursion.
    fn drop(&mut self) {
        while let Some(dependent) = self.dependents.pop() {
            if let Some(mut event) = Arc::into_inner(dependent) {
                self.dependents.append(&mut event.state.get_mut().dependents);
            }
        }
    }
}

impl Event {
    pub(crate) fn new(
        context: Arc<Context>,
        command: Option<Command>,
        profiled: bool,
        cores: usize,
        queue: Option<Arc<Latest>>,
    ) -> Arc<Self> {
        static NEXT_ORDER: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            context,
            order: NEXT_ORDER.fetch_add(1, Relaxed),
            pipe: OnceLock::new(),
            label: OnceLock::new(),
            cores,
            status: AtomicI32::new(if command.is_some() { Status::QUEUED.0 } else { Status::SUBMITTED.0 }),
            obstacles: AtomicUsize::new(1),
            doomed: AtomicBool::new(false),
            times: profiled.then(|| [os::now(); 4].map(AtomicU64::new)),
            span: modelled::if_on(|| Span::new(queue)),
            state: Mutex::new(State {
                command,
                dependents: SmallVec::new(),
                callbacks: Vec::new(),
                sleepers: Vec::new(),
            }),
        })
    }

    /// An event that [`Self::resolve`] finishes.
    pub fn user(context: Arc<Context>) -> Arc<Self> {
        Self::new(context, None, false, 1, None)
    }

    pub(crate) fn pipe_change(context: Arc<Context>, pipe: &str) -> Arc<Self> {
        let event = Self::user(context);
        event.pipe.get_or_init(|| pipe.to_owned());
        event
    }

    pub fn resolve(&self, status: Status) -> Result {
        ensure!(status <= Status::COMPLETE, InvalidValue, "status {} is neither complete nor an error", status.0);
        ensure!(self.obstacles.swap(0, AcqRel) == 1, InvalidOperation, "the status of the event was set before");
        self.finish_and_continue(status);
        Ok(())
    }

    pub fn status(&self) -> Status {
        Status(self.status.load(Acquire))
    }

    pub fn is_finished(&self) -> bool {
        self.status() <= Status::COMPLETE
    }

    /// When a complete, profiled command reached `status`.
    pub fn time(&self, status: Status) -> Option<u64> {
        let times = self.times.as_ref().filter(|_| self.status() == Status::COMPLETE)?;
        Some(self.span.as_ref().map_or(times[status.0 as usize].load(Relaxed), |span| span.time(status)))
    }

    /// The status, for a host that may act on it: in a timed run, the host has then seen the command end.
    pub fn observe(&self) -> Status {
        let status = self.status();
        if let Some(span) = self.span.as_ref().filter(|_| status <= Status::COMPLETE) {
            span.tell_host();
        }
        status
    }

    /// In a timed run, has this command start after a finished one has ended.
    pub(crate) fn follow(&self, other: &Self) {
        if let (Some(own), Some(other)) = (&self.span, &other.span) {
            own.follow(other);
        }
    }

    /// Calls `callback` once the event has reached `status`, with that status or with the error that it ended in.
    pub fn on(&self, status: Status, callback: impl FnOnce(Status) + Send + 'static) {
        let mut state = self.state.lock();
        let now = self.status();
        if now > status {
            return state.callbacks.push((status, Box::new(callback)));
        }
        drop(state);
        callback(if now.is_failure() { now } else { status });
    }

    /// Returns when all of `events` have finished, well or not.
    pub fn wait_all(events: &[Arc<Self>]) {
        for (index, event) in events.iter().enumerate() {
            if !event.is_finished() {
                event.run_and_continue();
                event.sleep_until_finished(&events[index..]);
            }
            event.observe();
        }
    }

    /// Like [`Self::wait_all`], but an event that failed is an error.
    pub fn wait_for_success(events: &[Arc<Self>]) -> Result {
        Self::wait_all(events);
        let status = events.iter().map(|event| event.status()).min().unwrap_or(Status::COMPLETE);
        ensure!(!status.is_failure(), ExecStatusErrorForEventsInWaitList, "a command ended with status {}", status.0);
        Ok(())
    }

    fn sleep_until_finished(self: &Arc<Self>, awaited: &[Arc<Self>]) {
        if self.is_finished() {
            return;
        }
        let mut watch = Watch::begin(self, awaited);
        if os::linger(Duration::from_micros(30), || self.is_finished()) {
            return;
        }
        self.state.lock().sleepers.push(thread::current());
        let mut last_look = Instant::now();
        while !self.is_finished() {
            match watch.interval().checked_sub(last_look.elapsed()) {
                Some(rest) => thread::park_timeout(rest),
                None => {
                    watch.look();
                    last_look = Instant::now();
                }
            }
        }
    }

    /// Holds this event back until `other` has finished. If `other` fails, so does this one.
    pub(crate) fn depend_on(self: &Arc<Self>, other: &Self) {
        let mut state = other.state.lock();
        if !other.is_finished() {
            self.obstacles.fetch_add(1, Relaxed);
            state.dependents.push(self.clone());
        } else {
            self.doomed.fetch_or(other.status().spreads(), Relaxed);
            self.follow(other);
        }
    }

    pub(crate) fn dependents(&self) -> SmallVec<[Arc<Self>; 1]> {
        self.state.lock().dependents.clone()
    }

    /// Looks at the launch of a kernel that has not started.
    pub(crate) fn with_kernel(&self, look: impl FnOnce(&KernelCall)) {
        if let Some(Command::Kernel(call)) = &self.state.lock().command {
            look(call);
        }
    }

    /// Ends the enqueuing. If the caller `will_wait`, it may as well do the work.
    pub(crate) fn release(self: &Arc<Self>, will_wait: bool) {
        if self.obstacles.fetch_sub(1, AcqRel) != 1 {
            return;
        }
        self.context.activity.command_is_ready();
        if self.submit() || will_wait {
            self.run_and_continue();
        } else {
            self.offer();
        }
    }

    /// Ends the enqueuing and runs the command. The events that it waited for have finished, but the threads that
    /// finished them may not have let go of it yet.
    pub(crate) fn run_when_free(self: &Arc<Self>) {
        while self.obstacles.load(Acquire) > 1 {
            thread::yield_now();
        }
        self.release(true);
    }

    /// Lets any thread take the command, and says whether that one would be done quickly.
    fn submit(&self) -> bool {
        let mut state = self.state.lock();
        self.set_status(&mut state, Status::SUBMITTED);
        self.doomed.load(Relaxed) || state.command.as_ref().is_none_or(Command::is_quick)
    }

    fn offer(self: &Arc<Self>) {
        let event = self.clone();
        workers::COMMANDS.get().submit(move || {
            let mut ready = Ready::new();
            event.run(&mut ready);
            drop(event);
            Self::dispatch(ready, true);
        });
    }

    /// Starts ready commands, and those that they release. A worker keeps the last one for itself.
    fn dispatch(mut ready: Ready, on_worker: bool) {
        while let Some(event) = ready.pop_front() {
            if event.submit() || (on_worker && ready.is_empty()) {
                event.run(&mut ready);
            } else {
                event.offer();
            }
        }
    }

    fn run_and_continue(self: &Arc<Self>) {
        let mut ready = Ready::new();
        self.run(&mut ready);
        Self::dispatch(ready, false);
    }

    fn finish_and_continue(&self, status: Status) {
        let mut ready = Ready::new();
        self.finish(status, &mut ready);
        Self::dispatch(ready, false);
    }

    /// Does nothing unless the command is submitted and nobody else has taken it.
    fn run(self: &Arc<Self>, ready: &mut Ready) {
        let mut state = self.state.lock();
        let Some(command) = state.command.take_if(|_| self.status() == Status::SUBMITTED) else { return };
        let status = if self.doomed.load(Relaxed) {
            drop((state, command));
            Some(Status::DEPENDENCY_FAILED)
        } else {
            self.set_status(&mut state, Status::RUNNING);
            drop(state);
            self.execute(command)
        };
        if let Some(status) = status {
            self.finish(status, ready);
        }
        self.context.activity.done_with_thread();
    }

    /// `None` if the command goes on in a design.
    fn execute(self: &Arc<Self>, command: Command) -> Option<Status> {
        let outcome = match command {
            Command::Kernel(call) if call.dataflow().is_some() => match self.start_in_design(call) {
                Ok(()) => return None,
                failure => failure,
            },
            Command::HostPipe(transfer) => return Some(transfer.run(&self.context)),
            command if let Some(span) = &self.span => span.cover(command.bytes(), || command.run(self.cores)),
            command => command.run(self.cores),
        };
        Some(self.judge(outcome))
    }

    fn start_in_design(self: &Arc<Self>, call: KernelCall) -> std::result::Result<(), String> {
        let (event, program, launch) = (self.clone(), call.program.clone(), call.launch.clone());
        self.context.activity.started(self, &program);
        let done = Box::new(move |outcome| {
            drop(call);
            let activity = &event.context.activity;
            activity.command_is_ready();
            activity.ended(&event);
            event.finish_and_continue(event.judge(outcome));
            activity.done_with_thread();
        });
        let design = program.dataflow().expect("the caller found a design");
        // SAFETY: `done` keeps the memory of the arguments.
        os::guarded(|| unsafe { design.start(&launch, self.order, self.span.clone(), done) })
            .inspect_err(|_| self.context.activity.ended(self))
    }

    fn judge(&self, outcome: std::result::Result<(), String>) -> Status {
        let Err(reason) = outcome else { return Status::COMPLETE };
        if !reason.is_empty() {
            self.context.report(&format!("error: {}", reason.trim_start_matches("error: ")));
        }
        Status::FAULT
    }

    fn finish(&self, status: Status, ready: &mut Ready) {
        if let Some(span) = &self.span {
            span.finish();
        }
        let mut state = self.state.lock();
        self.set_status(&mut state, status);
        let (dependents, sleepers) = (take(&mut state.dependents), take(&mut state.sleepers));
        drop(state);
        sleepers.iter().for_each(Thread::unpark);
        for dependent in dependents {
            dependent.follow(self);
            dependent.doomed.fetch_or(status.spreads(), Relaxed);
            if dependent.obstacles.fetch_sub(1, AcqRel) == 1 {
                dependent.context.activity.command_is_ready();
                ready.push_back(dependent);
            }
        }
    }

    fn set_status(&self, state: &mut State, status: Status) {
        if let Some(times) = &self.times {
            times[status.0.max(0) as usize].store(os::now(), Relaxed);
            if let Some(label) = self.label.get().filter(|_| status <= Status::COMPLETE) {
                trace::record(label, self.order, [3, 2, 1, 0].map(|status| times[status].load(Relaxed)), status);
            }
        }
        self.status.store(status.0, Release);
        for (wanted, callback) in state.callbacks.extract_if(.., |(wanted, _)| status <= *wanted) {
            workers::CALLBACKS.get().submit(move || callback(if status.is_failure() { status } else { wanted }));
        }
    }
}
