//! The memory for one thread's private and local variables.

use std::cell::Cell;

use tandem_opt::abi::ALIGNMENT;
use tandem_runtime::os::Allocation;

/// A thread keeps an arena up to this size for its next launch.
const MAX_KEPT_BYTES: u64 = 16 << 20;

pub struct Arena {
    memory: Allocation,
    size: u64,
}

thread_local!(static SPARE: Cell<Option<Arena>> = const { Cell::new(None) });

impl Arena {
    pub fn new(size: u64) -> Result<Self, String> {
        let memory = Allocation::new(size as usize, ALIGNMENT as usize);
        Ok(Self {
            memory: memory.ok_or_else(|| format!("no memory for {size} bytes of private and local variables"))?,
            size,
        })
    }

    /// The one that this thread has kept, if it is large enough.
    pub fn reused(size: u64) -> Result<Self, String> {
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        spare.filter(|spare| spare.size >= size).map_or_else(|| Self::new(size), Ok)
    }

    pub fn address(&self) -> usize {
        self.memory.address()
    }

    pub fn keep(self) {
        if self.size <= MAX_KEPT_BYTES {
            _ = SPARE.try_with(|spare| spare.set(Some(self)));
        }
    }
}
