//! The shared virtual memory of all contexts, for checks on pointers that kernels find in memory.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::RwLock;

use crate::Memory;

/// The end of each allocation, by its start.
static ALL: RwLock<BTreeMap<usize, usize>> = RwLock::new(BTreeMap::new());

/// Lists memory for as long as it lives.
pub(crate) fn add(memory: &Memory) {
    let start = memory.address();
    ALL.write().insert(start, start + memory.size());
    memory.finalizers.add(move || _ = ALL.write().remove(&start));
}

/// The allocation that holds an address.
pub fn around(address: usize) -> Option<Range<usize>> {
    let all = ALL.read();
    all.range(..=address).next_back().map(|(&start, &end)| start..end).filter(|span| span.contains(&address))
}
