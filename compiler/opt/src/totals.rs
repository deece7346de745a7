//! Buffers that a kernel only adds to with atomics, such as the bins of a histogram.
//!
//! Each thread can add to a copy of its own with plain operations, and add the copy to the buffer at the end.

use rustc_hash::FxHashMap;
use tandem_ir::{AtomicOp, BinaryOp, Cfg, Function, Op, Space, Type};

use crate::analysis::memory::{Object, Objects, places, synchronizes};
use crate::analysis::use_counts;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Total {
    pub param: usize,
    /// What merges two copies.
    pub op: BinaryOp,
    pub ty: Type,
}

/// Finds them among the first 64 parameters of a flattened kernel.
pub fn totals(func: &Function) -> Vec<Total> {
    if !func.values.values().any(|node| matches!(node.op, Op::Atomic(..))) {
        return Vec::new();
    }
    let (objects, uses) = (Objects::new(func, &Cfg::new(func)), use_counts(func));
    let mut found = FxHashMap::<usize, Option<Total>>::default();
    for inst in func.instructions() {
        let node = &func[inst];
        let merge = match node.op {
            Op::Atomic(AtomicOp::Sub, _) if uses[inst] == 0 => Some(BinaryOp::Add),
            Op::Atomic(op, _) if uses[inst] == 0 => op.arithmetic(),
            _ => None,
        };
        let is_within_group = |space| matches!(space, Space::Local | Space::Private);
        let places = places(func, node);
        let stays_in_group = !places.is_empty() && places.iter().all(|place| is_within_group(place.mem.space));
        // Anything else that deals with other threads may rely on their seeing the totals so far.
        if synchronizes(node.op)
            && merge.is_none()
            && !stays_in_group
            && !matches!(node.op, Op::Barrier | Op::SubGroup(_))
        {
            return Vec::new();
        }
        for place in places.iter().filter(|place| !is_within_group(place.mem.space)) {
            match objects.of(func, place.address) {
                Object::Param(param) => {
                    let total = merge.map(|op| Total { param, op, ty: node.ty }).filter(|_| node.ty.bits() >= 32);
                    found.entry(param).and_modify(|known| *known = known.filter(|_| *known == total)).or_insert(total);
                }
                Object::Unknown => return Vec::new(),
                Object::Slot(_) | Object::Global(_) => {}
            }
        }
        // A copy has another address than its buffer.
        if node.op != Op::PtrAdd {
            for &arg in node.args.iter().skip(places.len()).filter(|&&arg| func.ty(arg).is_ptr()) {
                if let Object::Param(param) = objects.of(func, arg) {
                    found.insert(param, None);
                }
            }
        }
    }
    found.into_values().flatten().filter(|total| total.param < 64).collect()
}

/// Marks the atomics on these parameters as being on memory that only this thread uses.
pub(crate) fn keep_to_thread(func: &mut Function, params: u64) {
    if params == 0 {
        return;
    }
    let objects = Objects::new(func, &Cfg::new(func));
    for inst in func.instructions().collect::<Vec<_>>() {
        if let Op::Atomic(op, _) = func[inst].op
            && matches!(objects.of(func, func[inst].args[0]), Object::Param(param @ ..64) if params >> param & 1 == 1)
        {
            func[inst].op = Op::Atomic(op, Space::Local);
        }
    }
}
