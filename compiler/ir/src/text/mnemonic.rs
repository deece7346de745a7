//! The spelling of types and operations.

use std::fmt;
use std::str::FromStr;

use cranelift_entity::EntityRef;

use crate::{Mem, Op, Scalar, Type};

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.scalar {
            Scalar::Void => f.write_str("void")?,
            Scalar::Ptr => f.write_str("ptr")?,
            Scalar::Int(bits) => write!(f, "i{bits}")?,
            Scalar::F16 | Scalar::F32 | Scalar::F64 => write!(f, "f{}", self.bits())?,
        }
        if self.is_vector() { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}

pub(super) fn parse_type(text: &str) -> Option<Type> {
    let (lane, lanes) = text.split_once('x').unwrap_or((text, "1"));
    let lane = match lane {
        "void" => Type::VOID,
        "ptr" => Type::PTR,
        "f16" => Type::F16,
        "f32" => Type::F32,
        "f64" => Type::F64,
        _ => Type::int(lane.strip_prefix('i')?.parse().ok().filter(|&bits| bits > 0)?),
    };
    Some(lane.with_lanes(lanes.parse().ok().filter(|lanes: &u16| lanes.is_power_of_two())?))
}

impl fmt::Display for Mem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.space, if self.volatile { "!" } else { "" })
    }
}

impl FromStr for Mem {
    type Err = strum::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self { space: text.trim_end_matches('!').parse()?, volatile: text.ends_with('!') })
    }
}

/// Operations whose name says everything.
const PLAIN: [(&str, Op); 16] = [
    ("undef", Op::Undef),
    ("param", Op::Param),
    ("fma", Op::Fma),
    ("select", Op::Select),
    ("ptradd", Op::PtrAdd),
    ("fence", Op::Fence),
    ("call_indirect", Op::CallIndirect),
    ("barrier", Op::Barrier),
    ("splat", Op::Splat),
    ("build", Op::Build),
    ("lanes", Op::ConstLanes),
    ("shuffle", Op::Shuffle),
    ("lookup", Op::Lookup),
    ("maskbits", Op::MaskBits),
    ("any", Op::Any),
    ("all", Op::All),
];

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let waiting = |blocking: bool| if blocking { "blocking" } else { "polling" };
        match *self {
            Self::Const(bits) => write!(f, "{bits:#x}"),
            Self::Slot(slot) => write!(f, "{slot}"),
            Self::Global(global) => write!(f, "{global}"),
            Self::Alias(value) => write!(f, "alias.{value}"),
            Self::Get(var) => write!(f, "get.{var}"),
            Self::Set(var) => write!(f, "set.{var}"),
            Self::Unary(op) => write!(f, "{op}"),
            Self::Binary(op) => write!(f, "{op}"),
            Self::Compare(condition) => write!(f, "{condition}"),
            Self::Cast(cast) => write!(f, "{cast}"),
            Self::Load(mem) => write!(f, "load.{mem}"),
            Self::Store(mem) => write!(f, "store.{mem}"),
            Self::Copy(to, from) => write!(f, "copy.{to}.{from}"),
            Self::Fill(mem) => write!(f, "fill.{mem}"),
            Self::Atomic(op, space) => write!(f, "atomic.{op}.{space}"),
            Self::IsSpace(space) => write!(f, "is_space.{space}"),
            Self::Call(callee) => write!(f, "call.{callee}"),
            Self::Result(index) => write!(f, "result.{index}"),
            Self::Host { function, pure } => write!(f, "{}.{function}", if pure { "pure" } else { "effect" }),
            Self::Query(query, dimension) => write!(f, "query.{query}.{dimension}"),
            Self::SubGroup(op) => write!(f, "sub_group.{op}"),
            Self::Channel(channel) => write!(f, "handle.{channel}"),
            Self::PipeRead { bytes, blocking } => write!(f, "read.{bytes}.{}", waiting(blocking)),
            Self::PipeWrite { bytes, blocking } => write!(f, "write.{bytes}.{}", waiting(blocking)),
            Self::Extract(lane) => write!(f, "extract.{lane}"),
            Self::Gather { scale, mem } => write!(f, "gather.{scale}.{mem}"),
            Self::Scatter { scale, mem } => write!(f, "scatter.{scale}.{mem}"),
            plain => f.write_str(PLAIN.iter().find(|(_, op)| *op == plain).map_or("?", |(name, _)| name)),
        }
    }
}

/// Reads a name such as `slot3`.
pub(super) fn parse_id<Id: EntityRef>(text: &str, prefix: &str) -> Option<Id> {
    let index: u32 = text.strip_prefix(prefix)?.parse().ok()?;
    (index < u32::MAX).then(|| Id::new(index as usize))
}

pub(super) fn parse_op(text: &str) -> Option<Op> {
    fn part<T: FromStr>(text: &str) -> Option<T> {
        text.parse().ok()
    }
    let parts: smallvec::SmallVec<[&str; 3]> = text.split('.').collect();
    Some(match parts[..] {
        ["get", var] => Op::Get(parse_id(var, "var")?),
        ["set", var] => Op::Set(parse_id(var, "var")?),
        ["load", mem] => Op::Load(part(mem)?),
        ["store", mem] => Op::Store(part(mem)?),
        ["copy", to, from] => Op::Copy(part(to)?, part(from)?),
        ["fill", mem] => Op::Fill(part(mem)?),
        ["atomic", op, space] => Op::Atomic(part(op)?, part(space)?),
        ["is_space", space] => Op::IsSpace(part(space)?),
        ["call", callee] => Op::Call(parse_id(callee, "fn")?),
        ["result", index] => Op::Result(part(index)?),
        [kind @ ("pure" | "effect"), name] => Op::Host { function: parse_id(name, "host")?, pure: kind == "pure" },
        ["query", query, dimension] => Op::Query(part(query)?, part(dimension)?),
        ["sub_group", op] => Op::SubGroup(part(op)?),
        ["handle", channel] => Op::Channel(parse_id(channel, "channel")?),
        ["read", bytes, waiting] => Op::PipeRead { bytes: part(bytes)?, blocking: waiting == "blocking" },
        ["write", bytes, waiting] => Op::PipeWrite { bytes: part(bytes)?, blocking: waiting == "blocking" },
        ["extract", lane] => Op::Extract(part(lane)?),
        ["gather", scale, mem] => Op::Gather { scale: part(scale)?, mem: part(mem)? },
        ["scatter", scale, mem] => Op::Scatter { scale: part(scale)?, mem: part(mem)? },
        [name] => (part(name).map(Op::Binary))
            .or_else(|| part(name).map(Op::Cast))
            .or_else(|| part(name).map(Op::Compare))
            .or_else(|| part(name).map(Op::Unary))
            .or_else(|| PLAIN.iter().find(|(plain, _)| *plain == name).map(|(_, op)| *op))?,
        _ => return None,
    })
}
