//! Command queues. A command starts as soon as its dependencies allow, so there is nothing to flush.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::{Command, Context, Event, Result};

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
    cores: usize,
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
        Self { context, in_order, profiled, cores, state: Mutex::default() }
    }

    /// A caller that `will_wait` for the command right away may be made to run it.
    ///
    /// A failure spreads to the commands that were already waiting in line. The queue takes later ones as usual.
    pub fn enqueue(&self, command: Command, after: &[Arc<Event>], order: Order, will_wait: bool) -> Result<Arc<Event>> {
        self.context.check_process()?;
        let event = Event::new(self.context.clone(), Some(command), self.profiled, self.cores);
        after.iter().for_each(|other| event.depend_on(other));
        let mut state = self.state.lock();
        state.drop_finished();
        let earlier = state.pending.iter().take(if order.after_all && !self.in_order { usize::MAX } else { 0 });
        earlier.chain(&state.barrier).filter(|other| !other.is_finished()).for_each(|other| event.depend_on(other));
        if self.in_order || order.before_all {
            state.barrier = Some(event.clone());
        }
        state.pending.push_back(event.clone());
        drop(state);
        event.release(will_wait);
        Ok(event)
    }

    /// Waits for all commands so far.
    pub fn finish(&self) -> Result {
        let pending: SmallVec<[_; 4]> =
            self.state.lock().pending.iter().filter(|event| !event.is_finished()).cloned().collect();
        Event::wait_all(&pending)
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
