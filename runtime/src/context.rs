//! What a set of devices and their objects share.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use crate::watch::Activity;
use crate::{Memory, log};

/// Receives the reason for each error in a context.
type Listener = Box<dyn Fn(&str) + Send + Sync>;

pub struct Context {
    listener: Option<Listener>,
    pub(crate) activity: Activity,
    /// Shared virtual memory, by address.
    allocations: Mutex<BTreeMap<usize, Arc<Memory>>>,
    /// After how long a stall becomes a failure; this overrides [`crate::settings::STALL_TIMEOUT`].
    pub stall_timeout: OnceLock<Duration>,
    pub finalizers: Finalizers,
}

impl Context {
    pub fn new(listener: Option<Listener>) -> Arc<Self> {
        Arc::new(Self {
            listener,
            activity: Activity::default(),
            allocations: Mutex::default(),
            stall_timeout: OnceLock::new(),
            finalizers: Finalizers::default(),
        })
    }

    pub fn notify(&self, text: &str) {
        if let Some(listener) = &self.listener {
            listener(text);
        }
    }

    /// Tells the user of a fault that no call can return.
    pub(crate) fn report(&self, text: &str) {
        log::report(text);
        self.notify(text);
    }

    /// Keeps memory that the host and kernels know by its address, until [`Self::forget`].
    pub fn remember(&self, memory: Arc<Memory>) {
        crate::allocations::add(&memory);
        self.allocations.lock().insert(memory.address(), memory);
    }

    pub fn forget(&self, address: usize) -> Option<Arc<Memory>> {
        self.allocations.lock().remove(&address)
    }

    /// The remembered memory that holds `address`.
    pub fn find(&self, address: usize) -> Option<Arc<Memory>> {
        let allocations = self.allocations.lock();
        let (start, memory) = allocations.range(..=address).next_back()?;
        (address - start < memory.size()).then(|| memory.clone())
    }
}

/// Functions to call when their owner goes, the last one first.
#[derive(Default)]
pub struct Finalizers(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Finalizers {
    pub fn add(&self, finalizer: impl FnOnce() + Send + 'static) {
        self.0.lock().push(Box::new(finalizer));
    }
}

impl Drop for Finalizers {
    fn drop(&mut self) {
        self.0.get_mut().drain(..).rev().for_each(|finalizer| finalizer());
    }
}
