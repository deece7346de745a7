//! A thread's own copies of the buffers that a kernel only adds to. See [`tandem_opt::totals`].

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use tandem_ir::{Op, Type, eval};
use tandem_opt::Total;

/// Larger copies would crowd the caches.
const MAX_BYTES: u64 = 1 << 20;

/// A total, and the buffer that a launch gives it.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub total: Total,
    pub address: usize,
    pub size: u64,
}

impl Buffer {
    /// Whether making and merging a copy for each thread costs less than the atomics that it saves.
    pub fn is_worth_copies(&self, items: u64, threads: u64) -> bool {
        let element = u64::from(self.total.ty.bytes());
        let is_whole = self.size > 0 && (self.address as u64 | self.size).is_multiple_of(element);
        is_whole && self.size <= MAX_BYTES && self.size / element * threads <= items / 2
    }

    fn identity(&self) -> u64 {
        self.total.op.identity(self.total.ty).expect("the order of a total's terms does not matter")
    }

    pub fn fresh_copy(&self) -> Vec<u64> {
        let pattern = if self.total.ty == Type::I64 { self.identity() } else { self.identity() * (1 << 32 | 1) };
        vec![pattern; self.size.div_ceil(8) as usize]
    }

    /// # Safety
    /// The buffer is valid and aligned, and other threads use it only through atomics.
    pub unsafe fn merge(&self, copy: &[u64]) {
        let (Total { op, ty, .. }, identity) = (self.total, self.identity());
        let merged = |old: u64, own: u64| eval::lane(Op::Binary(op), ty, ty, &[old, own]);
        for offset in (0..self.size as usize).step_by(ty.bytes() as usize) {
            let (own, cell) = (copy[offset / 8] >> (offset % 8 * 8) & ty.mask(), self.address + offset);
            // SAFETY: the cell lies in the buffer.
            unsafe {
                match ty {
                    _ if own == identity => {}
                    Type::I64 => {
                        _ = AtomicU64::from_ptr(cell as _).fetch_update(SeqCst, SeqCst, |old| merged(old, own))
                    }
                    _ => {
                        let merged = |old: u32| merged(old.into(), own).map(|bits| bits as u32);
                        _ = AtomicU32::from_ptr(cell as _).fetch_update(SeqCst, SeqCst, merged);
                    }
                }
            }
        }
    }
}
