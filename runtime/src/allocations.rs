//! The shared virtual memory of all contexts, for checks on pointers that kernels find in memory.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::RwLock;

use crate::Memory;
use crate::os::PerProcess;

/// The end of each allocation, by its start. A thread of the parent may have held the lock at a fork.
static ALL: PerProcess<RwLock<BTreeMap<usize, usize>>> = PerProcess::new(RwLock::default);

/// Lists memory for as long as it lives.
pub(crate) fn add(memory: &Memory) {
    let start = memory.address();
    ALL.get().write().insert(start, start + memory.size());
    memory.finalizers.add(move || _ = ALL.get().write().remove(&start));
}

/// The allocation that holds an address.
pub fn around(address: usize) -> Option<Range<usize>> {
    let (&start, &end) = ALL.get().read().range(..=address).next_back()?;
    (address < end).then_some(start..end)
}
