//! Buffers that end where memory does, so that code which touches one byte too many faults.

/// A multiple of any page size.
const FENCE: usize = 64 << 10;

pub struct Fenced {
    mapping: *mut u8,
    usable: usize,
    size: usize,
}

impl Fenced {
    pub fn new(bytes: &[u8]) -> Self {
        let (size, usable) = (bytes.len(), bytes.len().next_multiple_of(FENCE));
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this makes a new mapping and touches only that.
        unsafe {
            let mapping = libc::mmap(std::ptr::null_mut(), usable + FENCE, access, kind, -1, 0);
            assert!(mapping != libc::MAP_FAILED && libc::mprotect(mapping.add(usable), FENCE, libc::PROT_NONE) == 0);
            mapping.cast::<u8>().add(usable - size).copy_from(bytes.as_ptr(), size);
            Self { mapping: mapping.cast(), usable, size }
        }
    }

    pub fn address(&self) -> usize {
        self.mapping as usize + self.usable - self.size
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: these bytes were initialised, and kernels write them only during a launch.
        unsafe { std::slice::from_raw_parts(self.address() as *const u8, self.size) }
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own.
        unsafe { libc::munmap(self.mapping.cast(), self.usable + FENCE) };
    }
}
