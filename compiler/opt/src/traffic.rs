//! How much memory a work-item goes through.

use rustc_hash::FxHashMap;
use tandem_ir::{Cfg, Function};

use crate::analysis::loops::Loops;
use crate::analysis::memory::{Object, Objects, places, split_offset};

/// What an access in a loop is taken to cover.
const BYTES_IN_LOOP: u64 = 16;

/// For each parameter of a flattened kernel, about how many bytes of its buffer a work-item is the first to touch.
/// That is its largest record there: other accesses mostly go to the records of neighbours.
pub fn bytes_per_item(func: &Function) -> Vec<u64> {
    let cfg = Cfg::new(func);
    let (objects, loops) = (Objects::new(func, &cfg), Loops::new(&cfg));
    let (mut most, mut records) = (vec![0; func.params().len()], FxHashMap::default());
    for &block in &cfg.order {
        let least = if loops.depth(block) > 0 { BYTES_IN_LOOP } else { 0 };
        for place in func[block].insts.iter().flat_map(|&inst| places(func, &func[inst])) {
            if let Object::Param(param) = objects.of(func, place.address) {
                let record = records.entry((split_offset(func, place.address).0, place.is_written)).or_insert(0u64);
                *record = record.saturating_add(place.bytes.unwrap_or(0));
                most[param] = most[param].max(least).max(*record);
            }
        }
    }
    most
}
