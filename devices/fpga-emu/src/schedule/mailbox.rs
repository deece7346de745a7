//! How other threads talk to a scheduler. Its thread starts with the first order, and ends with its last program.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Wake;
use std::thread::{self, Thread};
use std::time::Duration;

use crossbeam_channel::Sender;
use parking_lot::Mutex;
use tandem_runtime::device::HostWait;
use tandem_runtime::{log, os};

use super::scheduler::Scheduler;
use super::task::Launched;
use crate::circuit::Circuit;
use crate::job::Job;
use crate::timing::Timing;

/// A kernel of another program may be keeping the scheduler, and releasing must not wait for that.
const RELEASE_WAIT: Duration = Duration::from_millis(200);

pub enum Order {
    Autorun(Vec<Job>),
    Launch(Job, Launched),
    /// A launch that needs no task, but has its place in a timed run.
    Direct(Box<dyn FnOnce() + Send>),
    Abandon(Arc<Circuit>),
    /// Dropping the sender says that it is done.
    Release(Arc<Circuit>, Sender<()>),
}

pub struct Mailbox {
    pub seed: Option<u64>,
    pub timing: Option<Arc<Timing>>,
    generation: u64,
    mail: Mutex<Mail>,
    /// Set when there may be something to take, so that looking needs no lock.
    has_news: AtomicBool,
    /// Set when a packet has moved outside.
    stirred: AtomicBool,
    /// Launches that are being compiled.
    announced: AtomicUsize,
}

#[derive(Default)]
struct Mail {
    thread: Option<Thread>,
    /// By the order in which the host enqueued, which need not be that in which the launches became ready.
    orders: BTreeMap<(u64, u64), Order>,
    posted: u64,
    questions: Vec<(Arc<Circuit>, HostWait)>,
    waiting_hosts: Vec<Box<dyn Fn() -> bool + Send>>,
}

pub enum Next {
    Order(Order),
    /// There is no order, and none will come from a host that is blocked.
    HostWaits,
    Nothing,
}

pub struct Announcement<'a>(&'a Mailbox);

impl Mailbox {
    pub fn new(seed: Option<u64>, timing: Option<Arc<Timing>>) -> Arc<Self> {
        let generation = os::process_generation();
        Arc::new(Self {
            seed,
            timing,
            generation,
            mail: Mutex::default(),
            has_news: AtomicBool::new(false),
            stirred: AtomicBool::new(false),
            announced: AtomicUsize::new(0),
        })
    }

    /// In the child of a fork, the scheduler's thread is gone.
    pub fn is_inherited(&self) -> bool {
        self.generation != os::process_generation()
    }

    pub fn post(self: &Arc<Self>, rank: u64, order: Order) -> Result<(), String> {
        let mut mail = self.mail.lock();
        if mail.thread.is_none() {
            let (mailbox, builder) = (self.clone(), thread::Builder::new().name("tandem-fpga".to_owned()));
            let started = builder.stack_size(8 << 20).spawn(move || Scheduler::serve(mailbox));
            mail.thread =
                Some(started.map_err(|error| format!("cannot start the emulator's thread: {error}"))?.thread().clone());
        }
        mail.posted += 1;
        let key = (rank, mail.posted);
        mail.orders.insert(key, order);
        self.alert(&mail);
        Ok(())
    }

    fn alert(&self, mail: &Mail) {
        self.has_news.store(true, Relaxed);
        mail.thread.iter().for_each(Thread::unpark);
    }

    /// Says that an order is on its way for as long as the result lives.
    pub fn announce(&self) -> Announcement<'_> {
        self.announced.fetch_add(1, Relaxed);
        Announcement(self)
    }

    pub fn expects_order(&self) -> bool {
        self.announced.load(Relaxed) > 0
    }

    pub fn host_blocks(&self, waiting: Box<dyn Fn() -> bool + Send>) {
        let mut mail = self.mail.lock();
        mail.waiting_hosts.retain(|waiting| waiting());
        mail.waiting_hosts.push(waiting);
        self.alert(&mail);
    }

    pub fn ask(&self, circuit: &Arc<Circuit>, wait: HostWait) {
        let mut mail = self.mail.lock();
        // While a long kernel keeps the scheduler, the same question comes again and again.
        mail.questions.retain(|(other, earlier)| !Arc::ptr_eq(other, circuit) || earlier.awaited != wait.awaited);
        mail.questions.push((circuit.clone(), wait));
        self.alert(&mail);
    }

    /// Stops a program's autorun kernels, and warns of data that is left.
    pub fn release(self: &Arc<Self>, circuit: &Arc<Circuit>) {
        if self.is_inherited() {
            return;
        }
        let Some(scheduler) = self.mail.lock().thread.as_ref().map(Thread::id) else {
            return circuit.leftovers().into_iter().for_each(|warning| log::report(&warning));
        };
        let (sender, done) = crossbeam_channel::bounded(0);
        if self.post(u64::MAX, Order::Release(circuit.clone(), sender)).is_ok() && scheduler != thread::current().id() {
            _ = done.recv_timeout(RELEASE_WAIT);
        }
    }

    pub fn has_news(&self) -> bool {
        self.has_news.load(Relaxed)
    }

    pub fn has_orders(&self) -> bool {
        self.has_news() && !self.mail.lock().orders.is_empty()
    }

    pub fn was_stirred(&self) -> bool {
        self.stirred.load(Relaxed) && self.stirred.swap(false, Relaxed)
    }

    pub fn next(&self) -> Next {
        let mut mail = self.mail.lock();
        let order = mail.orders.pop_first();
        self.has_news.store(order.is_some(), Relaxed);
        match order {
            Some((_, order)) => Next::Order(order),
            None if mail.waiting_hosts.iter().any(|waiting| waiting()) => Next::HostWaits,
            None => Next::Nothing,
        }
    }

    /// None while orders are waiting or on their way, as those may change the answers.
    pub fn questions(&self) -> Vec<(Arc<Circuit>, HostWait)> {
        let mut mail = self.mail.lock();
        if mail.orders.is_empty() && !self.expects_order() { std::mem::take(&mut mail.questions) } else { Vec::new() }
    }

    /// Lets the thread end, unless more orders have come.
    pub fn close(&self) -> bool {
        let mut mail = self.mail.lock();
        let done = mail.orders.is_empty();
        mail.thread.take_if(|_| done).is_some()
    }
}

impl Wake for Mailbox {
    fn wake(self: Arc<Self>) {
        self.stirred.store(true, Relaxed);
        self.mail.lock().thread.iter().for_each(Thread::unpark);
    }
}

impl Drop for Announcement<'_> {
    fn drop(&mut self) {
        self.0.announced.fetch_sub(1, Relaxed);
    }
}
