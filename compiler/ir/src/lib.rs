//! The SSA form that every part of the compiler shares.
//!
//! A [`Module`] holds [`Function`]s of basic blocks with parameters; control flow may be irreducible.
//! Front ends emit *scalar* code for one work-item: a `float4` is four values, and a struct lives in a [`Slot`].
//! Vector types appear only when a pass packs scalars into lanes.
//!
//! This crate knows neither OpenCL C, nor SPIR-V, nor any processor.

#![forbid(unsafe_code)]

mod builder;
mod cfg;
pub mod eval;
mod function;
mod image;
pub mod interpret;
mod link;
mod module;
mod op;
mod rewrite;
mod stored;
mod text;
mod types;
mod verify;

pub use builder::Builder;
pub use cfg::Cfg;
pub use function::{Block, BlockData, Edge, Function, LoopHints, Node, Slot, SlotData, Terminator, Unroll, Value, Var};
pub use image::{ImageDescriptor, ImageKind};
pub use link::{append, link};
pub use module::{
    Access, Channel, ChannelId, FileId, FuncId, Global, GlobalId, Hint, HintArg, HostFn, Kernel, Linkage, Module,
    Param, ParamKind, Pos, Relocation,
};
pub use op::{AtomicOp, BinaryOp, Cast, Condition, Flags, Mem, Op, Query, Space, SubGroupOp, UnaryOp};
pub use rewrite::Rewrite;
pub use text::{ParseError, parse};
pub use types::{Scalar, Type};
pub use verify::{VerifyError, verify, verify_function};
