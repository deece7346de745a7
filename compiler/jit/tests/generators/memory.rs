//! The memory that test functions work on, between pages that fault.

use tandem_ir::Op;
use tandem_ir::interpret::{Fault, Machine, Sandbox};

/// A multiple of any page size.
const GUARD: usize = 1 << 16;
pub const SIZE: usize = 1 << 16;

pub struct Memory {
    start: *mut u8,
    slots: Sandbox,
}

/// The function that tests call through a pointer. It uses vector registers, as any callee may.
pub extern "C" fn callee(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64) -> u64 {
    let mixed = [a, b, c, d, e, f].into_iter().fold(0u64, |sum, x| sum.rotate_left(7) ^ x);
    mixed ^ std::hint::black_box([mixed as f64; 16]).iter().sum::<f64>().to_bits()
}

impl Memory {
    pub fn new() -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: makes a new mapping, and opens only its middle.
        unsafe {
            let all = libc::mmap(std::ptr::null_mut(), SIZE + 2 * GUARD, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(all, libc::MAP_FAILED);
            let start = all.add(GUARD);
            assert_eq!(libc::mprotect(start, SIZE, libc::PROT_READ | libc::PROT_WRITE), 0);
            Self { start: start.cast(), slots: Sandbox::default() }
        }
    }

    pub fn address(&self) -> u64 {
        self.start as u64
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the pages are mapped for as long as `self` lives.
        unsafe { std::slice::from_raw_parts_mut(self.start, SIZE) }
    }

    fn place(&mut self, address: u64, size: usize) -> Result<&mut [u8], Fault> {
        match address.wrapping_sub(self.address()) as usize {
            offset if offset <= SIZE - size => Ok(&mut self.bytes()[offset..][..size]),
            _ => self.slots.bytes(address, size),
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing borrows it.
        unsafe { libc::munmap(self.start.sub(GUARD).cast(), SIZE + 2 * GUARD) };
    }
}

impl Machine for Memory {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Fault> {
        self.place(address, into.len()).map(|bytes| into.copy_from_slice(bytes))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.place(address, bytes.len()).map(|place| place.copy_from_slice(bytes))
    }

    fn allocate(&mut self, size: u64, align: u32) -> Result<u64, Fault> {
        self.slots.allocate(size, align)
    }

    fn external(&mut self, op: Op, args: &[u64]) -> Result<u64, Fault> {
        match (op, args) {
            (Op::CallIndirect, &[_, a, b, c, d, e, f]) => Ok(callee(a, b, c, d, e, f)),
            _ => self.slots.external(op, args),
        }
    }
}
