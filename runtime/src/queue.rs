//! Command queues. A command starts as soon as its dependencies allow, so there is nothing to flush.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::modelled::{self, Latest};
use crate::trace::Label;
use crate::{Command, Context, Event, settings};

/// How a command relates to the others of an out-of-order queue.
#[derive(Clone, Copy, Default)]
pub struct Order {
    /// It waits for all earlier ones.
    pub after_all: bool,
    /// All later ones wait for it.
    pub before_all: bool,
}

pub struct Queue {
    context: Arc<Context>,
    in_order: bool,
    profiled: bool,
    /// The queue's number in the trace, if there is one.
    traced: Option<u64>,
    cores: usize,
    /// In a timed run, when the commands that have finished ended.
    ended: Option<Arc<Latest>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Oldest first. Some may have finished.
    pending: VecDeque<Arc<Event>>,
    /// What every new command waits for.
    barrier: Option<Arc<Event>>,
}

impl Queue {
    /// A command may use up to `cores` threads.
    pub fn new(context: Arc<Context>, in_order: bool, profiled: bool, cores: usize) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let traced = settings::USE_ITT_API.is_on().then(|| COUNT.fetch_add(1, Relaxed));
        Self {
            context,
            in_order,
            profiled: profiled || traced.is_some(),
            traced,
            cores,
            ended: modelled::if_on(Latest::default),
            state: Mutex::default(),
        }
    }

    /// A caller that `will_wait` for the command right away may be made to run it.
    ///
    /// A failure spreads to the commands that were already waiting in line. The queue takes later ones as usual.
    pub fn enqueue(&self, command: Command, after: &[Arc<Event>], order: Order, will_wait: bool) -> Arc<Event> {
        let event = self.line_up(command, after, order);
        event.release(will_wait);
        event
    }

    /// Waits for the command's turn, and then runs it on this thread.
    pub fn run_here(&self, command: Command, after: &[Arc<Event>], order: Order) -> Arc<Event> {
        let event = self.line_up(command, after, order);
        let state = self.state.lock();
        let waits_in_line = |other: &&Arc<Event>| other.dependents().iter().any(|next| Arc::ptr_eq(next, &event));
        let earlier: Vec<_> = after.iter().chain(state.pending.iter().filter(waits_in_line)).cloned().collect();
        drop(state);
        Event::wait_all(&earlier);
        event.run_when_free();
        event
    }

    /// Gives an event that is held back until it is released.
    fn line_up(&self, command: Command, after: &[Arc<Event>], order: Order) -> Arc<Event> {
        let label = self.traced.map(|queue| Box::new(Label { name: command.name().to_owned(), queue }));
        let event = Event::new(self.context.clone(), Some(command), self.profiled, self.cores, self.ended.clone());
        if let Some(label) = label {
            _ = event.label.set(label);
        }
        after.iter().for_each(|other| event.depend_on(other));
        let mut state = self.state.lock();
        state.drop_finished();
        // In an in-order queue the barrier is the last command, which stands for all before it.
        if order.after_all && !self.in_order {
            state.pending.iter().filter(|other| !other.is_finished()).for_each(|other| event.depend_on(other));
        }
        match &state.barrier {
            Some(barrier) if barrier.is_finished() => event.follow(barrier),
            Some(barrier) => event.depend_on(barrier),
            None => {}
        }
        if let Some(span) = event.span.as_ref().filter(|_| order.after_all) {
            span.follow_queue();
        }
        if self.in_order || order.before_all {
            state.barrier = Some(event.clone());
        }
        state.pending.push_back(event.clone());
        event
    }

    /// Waits for all commands so far.
    pub fn finish(&self) {
        let pending: SmallVec<[_; 4]> =
            self.state.lock().pending.iter().filter(|event| !event.is_finished()).cloned().collect();
        Event::wait_all(&pending);
        if let Some(ended) = &self.ended {
            ended.tell_host();
        }
    }
}

impl State {
    fn drop_finished(&mut self) {
        while self.pending.pop_front_if(|event| event.is_finished()).is_some() {}
        // An endless kernel may stay at the front for good.
        if self.pending.len() == self.pending.capacity() {
            self.pending.retain(|event| !event.is_finished());
            self.pending.reserve(self.pending.len());
        }
    }
}
