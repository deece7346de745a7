//! How a device calls a lowered kernel: `fn(launch: *const u8, job: *const [u64; 6], arena: *mut u8)`.
//!
//! The launch block holds [`HEADER_WORDS`] 64-bit words and then the arguments. The job holds the start and then the end
//! of its box in each dimension. The arena is one thread's memory: local memory follows the pointer, and private
//! memory lies before it.

use tandem_ir::{Kernel, ParamKind};

/// Unused bytes on both sides of each object in an arena, which the idle lanes of vector code may read and write.
pub const MARGIN: u64 = 512;

/// What an arena, a launch block and each local argument are aligned to.
pub const ALIGNMENT: u64 = 128;

pub const HEADER_WORDS: usize = 16;

/// Indices into the header. The first three stand for three words each.
pub mod word {
    pub const GLOBAL_SIZE: usize = 0;
    pub const NUM_GROUPS: usize = 3;
    pub const GLOBAL_OFFSET: usize = 6;
    pub const WORK_DIM: usize = 9;
    pub const DEVICE_STATE: usize = 10;
    /// The address of a table with the address of each global, and then of each host function.
    pub const SYMBOLS: usize = 11;
    pub const LOCAL_BYTES: usize = 12;
    pub const MEMMOVE: usize = 13;
    pub const MEMSET: usize = 14;
}

/// Where each argument starts in the launch block, and last where the block ends.
/// A local argument is its offset in the arena.
pub fn argument_offsets(kernel: &Kernel) -> Vec<usize> {
    let mut end = HEADER_WORDS * 8;
    let place = |param: &tandem_ir::Param| {
        let (size, align) =
            if let ParamKind::Bytes { size, align } = param.kind { (size, align.max(8)) } else { (8, 8) };
        let start = end.next_multiple_of(align as usize);
        end = start + size as usize;
        start
    };
    let mut offsets: Vec<_> = kernel.params.iter().map(place).collect();
    offsets.push(end);
    offsets
}
