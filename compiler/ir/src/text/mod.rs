//! The text form, which is also what program binaries store.
//!
//! ```text
//! file "twice.cl"
//! kernel (name:"twice",function:0,params:[(name:"out",kind:Pointer(Global))])
//! function (name:"twice")
//! b0 v0:ptr
//!   v1:i64 = query.global_id.0
//!   v2:i64 = shl nsw v1 2:i64 @0:3:9
//!   v3:ptr = ptradd v0 v2
//!   store.global v3 1.5:f32
//!   return
//! ```
//!
//! Each line is one item. Descriptions are RON, in which any field may be left out. Things of one kind are numbered in
//! the order of their lines. Floating values stand where they are used, and `@file:line:column` is a position.

mod mnemonic;
mod parse;
mod print;

use serde::{Deserialize, Serialize};

pub use parse::{ParseError, parse};

use crate::{Linkage, Pos};

/// The description on a `function` line.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Heading {
    name: String,
    linkage: Linkage,
    pos: Pos,
}
