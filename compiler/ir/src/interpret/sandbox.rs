//! Memory of the interpreter's own, in which every access is checked.

use super::{Fault, Machine};
use crate::Op;

/// The bits of an address that hold the offset; those above number the allocation.
const OFFSET_BITS: u32 = 36;

/// A machine with nothing but memory.
#[derive(Default)]
pub struct Sandbox {
    allocations: Vec<Vec<u8>>,
}

impl Sandbox {
    /// Places these bytes in memory and gives their address.
    pub fn add(&mut self, bytes: Vec<u8>) -> u64 {
        self.allocations.push(bytes);
        (self.allocations.len() as u64) << OFFSET_BITS
    }

    pub fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8], Fault> {
        let (number, offset) = ((address >> OFFSET_BITS) as usize, (address % (1 << OFFSET_BITS)) as usize);
        let bytes = self.allocations.get_mut(number.wrapping_sub(1)).and_then(|all| all.get_mut(offset..offset + size));
        bytes.ok_or_else(|| format!("{size} bytes at {address:#x} are out of bounds"))
    }
}

impl Machine for Sandbox {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Fault> {
        self.bytes(address, into.len()).map(|bytes| into.copy_from_slice(bytes))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.bytes(address, bytes.len()).map(|place| place.copy_from_slice(bytes))
    }

    fn allocate(&mut self, size: u64, _align: u32) -> Result<u64, Fault> {
        Ok(self.add(vec![0; size as usize]))
    }

    fn external(&mut self, op: Op, _args: &[u64]) -> Result<u64, Fault> {
        Err(format!("`{op}` needs a device"))
    }
}
