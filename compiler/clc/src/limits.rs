//! How large and how deep a program may be. `docs/opencl-c.md` states the same figures.

/// Bytes of source, with every included file counted each time that it is read.
pub const SOURCE_BYTES: usize = 64 << 20;
/// Tokens read, and tokens that macros produce, in one program.
pub const TOKENS: usize = 1 << 23;
/// Bytes that `#` and `##` produce in one program.
pub const PASTED_BYTES: usize = 64 << 20;
pub const INCLUDE_DEPTH: usize = 200;
pub const INCLUDES: usize = 100_000;
/// Brackets, statements, declarators and macro calls inside one another, and the depth of a type.
pub const NESTING: u32 = 1024;
/// Operators on the longest path through an expression, such as the terms of a sum.
pub const EXPRESSION_HEIGHT: u32 = 20_000;
/// Operations in a kernel with its calls inlined, before any is optimised.
pub const INLINED_VALUES: usize = 32_000_000;
/// Bits in an integer of a chosen width.
pub const INTEGER_BITS: u16 = 64;
pub const VECTOR_LANES: u8 = 16;
/// Bytes in one type.
pub const OBJECT_BYTES: u64 = 1 << 40;
/// Bytes of program-scope data up to the last one that an initialiser sets.
pub const INITIALIZED_BYTES: u64 = 256 << 20;
/// Values that ranges such as `[0 ... 9]` add to the initialisers of one program.
pub const REPEATED_VALUES: u64 = 1 << 23;
/// Elements of one channel array.
pub const CHANNELS: u64 = 1 << 20;
/// Errors in one log; as many warnings are shown.
pub const MESSAGES: usize = 20;
/// The compiler runs on a stack of its own, which holds the deepest program that the limits allow.
/// Only the pages that are used take memory.
pub const STACK_BYTES: usize = if cfg!(debug_assertions) { 512 << 20 } else { 128 << 20 };
