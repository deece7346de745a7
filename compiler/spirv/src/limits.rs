//! How large and how deep a module may be. `docs/opencl-c.md` states the same figures.

pub const MODULE_BYTES: usize = 128 << 20;
/// The specification's own limit.
pub const ID_BOUND: u32 = 4_194_303;
pub const INTEGER_BITS: u32 = 1 << 15;
pub const VECTOR_LANES: u32 = 1024;
pub const TYPE_NESTING: u32 = 256;
/// A constant nests as its type does, and may end in operations on specialization constants.
pub const CONSTANT_NESTING: u32 = 300;
/// Bytes in one type.
pub const OBJECT_BYTES: u64 = 1 << 40;
/// Bytes of a variable up to the last one that its initialiser sets.
pub const INITIALIZED_BYTES: u64 = 256 << 20;
/// Scalars in one value. A value lives in registers; larger objects are only ever in memory.
pub const LEAVES: u64 = 1 << 16;
/// Scalars in all results, parameters, jumps and initialisers. A few words can ask for thousands.
pub const SCALARS: usize = 1 << 23;
