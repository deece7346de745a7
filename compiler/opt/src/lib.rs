//! Passes on the IR: scalar optimisation, barriers, vectorization and legalizing.
//!
//! [`flatten`] makes one function of a kernel, and [`lower`] makes code for a generator of that, once the launch is
//! known. This crate knows no instruction set: only how wide and how many a processor's vector registers are.

#![forbid(unsafe_code)]

pub mod abi;
pub mod analysis;
mod edit;
mod facts;
mod legalize;
mod pipeline;
mod scalar;
mod simt;
mod tailoring;
mod totals;
mod traffic;
pub mod written;

pub use analysis::loops::{Loop, Loops};
pub use analysis::memory::split_offset;
pub use analysis::range::Range;
pub use analysis::{edge_args, homes, incoming};
pub use edit::canonical::close_loops;
pub use edit::copy::Copier;
pub use edit::{counted_loop, sibling, when};
pub use facts::{SMALL_OBJECT, SMALL_RANGE};
pub use legalize::bind::ArenaSize;
pub use pipeline::{Assumptions, Lowered, Target, flatten, lower, optimize, sees_groups};
pub use simt::group::Geometry;
pub use simt::{Estimate, Tile, VectorUnit};
pub use tailoring::{Number, Tailoring, numbers};
pub use totals::{Total, totals};
pub use traffic::bytes_per_item;
