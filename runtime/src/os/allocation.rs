//! Memory from the operating system.

use std::alloc;
use std::ptr::{self, NonNull};

const HUGE_PAGE: usize = 2 << 20;

/// Zeroed memory for kernels.
pub struct Allocation {
    start: NonNull<u8>,
    layout: alloc::Layout,
}

// SAFETY: the memory is owned, and only its address is handed out.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// `None` if there is not enough memory.
    pub fn new(size: usize, align: usize) -> Option<Self> {
        let align = if size >= HUGE_PAGE { align.max(HUGE_PAGE) } else { align };
        let layout = alloc::Layout::from_size_align(size.max(1), align).ok()?.pad_to_align();
        if layout.size() < HUGE_PAGE {
            // SAFETY: the size is not zero.
            return Some(Self { start: NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?, layout });
        }
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this makes a new mapping and only touches that. The slack around the aligned part goes back.
        unsafe {
            let mapping = libc::mmap(ptr::null_mut(), layout.size() + align, access, kind, -1, 0);
            if mapping == libc::MAP_FAILED {
                return None;
            }
            let slack = mapping.align_offset(align);
            let start = mapping.add(slack);
            libc::munmap(mapping, slack);
            libc::munmap(start.add(layout.size()), align - slack);
            libc::madvise(start, layout.size(), libc::MADV_HUGEPAGE);
            Some(Self { start: NonNull::new(start.cast())?, layout })
        }
    }

    pub fn address(&self) -> usize {
        self.start.as_ptr() as usize
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the size tells which way `new` took.
        unsafe {
            if self.layout.size() < HUGE_PAGE {
                alloc::dealloc(self.start.as_ptr(), self.layout);
            } else {
                libc::munmap(self.start.as_ptr().cast(), self.layout.size());
            }
        }
    }
}
