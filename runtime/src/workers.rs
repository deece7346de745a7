//! Threads for what must go on while the host does something else. They start when there is work for them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use crossbeam_channel::{Receiver, Sender};

use crate::os::{self, PerProcess};

/// There are more than cores, so that long kernels on some queues do not hold up the others.
pub static COMMANDS: PerProcess<Workers> = PerProcess::new(|| Workers::new("tandem-queue", os::host().cores.max(16)));

/// Event callbacks have a thread of their own: they stay in order, and may take locks that an enqueuing thread holds.
pub static CALLBACKS: PerProcess<Workers> = PerProcess::new(|| Workers::new("tandem-callback", 1));

pub static CACHE: PerProcess<Workers> = PerProcess::new(|| Workers::new("tandem-cache", 1));

type Job = Box<dyn FnOnce() + Send>;

pub struct Workers {
    name: &'static str,
    limit: usize,
    sender: Sender<Job>,
    receiver: Receiver<Job>,
    threads: AtomicUsize,
    unfinished: AtomicUsize,
}

impl Workers {
    fn new(name: &'static str, limit: usize) -> Self {
        let (sender, receiver) = crossbeam_channel::unbounded();
        Self { name, limit, sender, receiver, threads: AtomicUsize::new(0), unfinished: AtomicUsize::new(0) }
    }

    pub fn submit(&'static self, job: impl FnOnce() + Send + 'static) {
        let wanted = self.limit.min(self.unfinished.fetch_add(1, SeqCst) + 1);
        _ = self.sender.send(Box::new(job));
        if self.threads.fetch_update(SeqCst, SeqCst, |threads| (threads < wanted).then_some(threads + 1)).is_err() {
            return;
        }
        let started = thread::Builder::new().name(self.name.to_owned()).stack_size(8 << 20).spawn(|| {
            os::reset_new_thread();
            self.work(self.receiver.iter());
        });
        if started.is_err() && self.threads.fetch_sub(1, SeqCst) == 1 {
            self.work(self.receiver.try_iter());
        }
    }

    fn work(&self, jobs: impl Iterator<Item = Job>) {
        for job in jobs {
            job();
            self.unfinished.fetch_sub(1, SeqCst);
        }
    }
}
