//! Operations and what they mean.
//!
//! Arithmetic works lane by lane on operands of the result's type, unless said otherwise, and never traps.
//! Floats round to nearest even and keep denormals; which NaN comes out is unspecified.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use crate::{ChannelId, FuncId, GlobalId, HostFn, Slot, Type, Value, Var};

/// What a [`crate::Node`] computes. Operands are named in brackets, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    // Floating values: they belong to no block and are available everywhere.
    /// These bits, zero-extended, in every lane.
    Const(u64),
    /// `[a scalar constant per lane]`
    ConstLanes,
    /// Any value. The interpreter picks zero.
    Undef,
    /// The address of a piece of private memory, which lasts until the function returns.
    Slot(Slot),
    /// The address of a program-scope or `local` variable.
    Global(GlobalId),

    /// A block's parameter.
    Param,
    /// Stands for another value until [`crate::Function::resolve_aliases`] runs.
    Alias(Value),
    /// Reads a variable, which is undefined until set. Variables spare their users from building SSA form.
    Get(Var),
    /// `[value]`
    Set(Var),

    /// `[x]`
    Unary(UnaryOp),
    /// `[a, b]`
    Binary(BinaryOp),
    /// `[a, b, c]`: `a * b + c` with one rounding.
    Fma,
    /// `[a, b]` of any one type, to truth values.
    Compare(Condition),
    /// `[condition, if_true, if_false]`. A scalar condition may choose between vectors.
    Select,
    /// `[x]`
    Cast(Cast),
    /// `[pointer, i64 bytes]`. An access through the result stays within the object that `pointer` points into.
    PtrAdd,

    /// `[address]`, or for a vector `[address, mask]`: lanes that are off touch no memory and hold any value.
    /// No alignment is assumed, here or in any other access.
    Load(Mem),
    /// `[address, value]`, or for a vector `[address, value, mask]`.
    Store(Mem),
    /// `[destination, source, i64 bytes]`. The two may overlap. Holds the destination's access, then the source's.
    Copy(Mem, Mem),
    /// `[destination, i8 value, i64 bytes]`
    Fill(Mem),
    /// `[address, operand]`, or `[address, expected, new]`. Sequentially consistent; yields the old value.
    Atomic(AtomicOp, Space),
    /// Orders memory accesses, as other threads see them.
    Fence,
    /// `[pointer]`: whether a generic pointer points into this space.
    IsSpace(Space),

    /// `[arguments]`. Has no value itself: see [`Op::Result`]. Recursion is not allowed.
    Call(FuncId),
    /// `[call]`: one of the values that a call returned.
    Result(u32),
    /// `[up to six scalars]`: calls a function of the host process by name. It receives each argument's bits in
    /// a `u64`, zero-extended, and returns its result, if any, the same way.
    /// A pure one reads no memory and may be merged, moved or dropped.
    Host { function: HostFn, pure: bool },
    /// `[address, up to six i64 or pointers]`: calls a C function that returns nothing, an i64 or a pointer.
    CallIndirect,

    /// A fact about the launch, as an i64. The dimension is 0, 1 or 2.
    Query(Query, u8),
    /// Waits for every work-item of the group; with the operand `[true]`, only for those of the sub-group.
    Barrier,
    /// Only for code that [`Query::LockStep`] has chosen.
    SubGroup(SubGroupOp),
    /// `[i64 index]`: the handle of an element of a channel array, counted in row-major order; 0 for a lone channel.
    Channel(ChannelId),
    /// `[handle, destination]`: takes a packet from a channel or pipe. Yields whether it did, which a blocking read
    /// always does. A failed read leaves the destination alone.
    PipeRead { bytes: u32, blocking: bool },
    /// `[handle, source]`: the counterpart of [`Op::PipeRead`].
    PipeWrite { bytes: u32, blocking: bool },

    /// `[scalar]` in every lane.
    Splat,
    /// `[a scalar per lane]`
    Build,
    /// `[vector]`: this lane.
    Extract(u16),
    /// `[pattern, vectors of one type]`. The pattern is a constant i32 vector as long as the result, of indices into
    /// the vectors laid end to end.
    Shuffle,
    /// `[indices, table]`, both vectors of i32, the table of eight lanes or more: the lane of the table that each index
    /// names. One beyond the table gives any value.
    Lookup,
    /// `[mask of up to 64 lanes]` to an i64 with lane 0 in bit 0.
    MaskBits,
    /// `[mask]`: whether some lane is on.
    Any,
    /// `[mask]`: whether every lane is on.
    All,
    /// `[scalar base, indices]` or `[base, indices, mask]`: loads each lane from `base + index * scale`.
    /// Indices are signed i32 or i64, and the scale is 1, 2, 4 or 8. The mask works as in [`Op::Load`].
    Gather { scale: u8, mem: Mem },
    /// `[base, indices, value]` or `[base, indices, value, mask]`. Where lanes collide, the highest wins.
    Scatter { scale: u8, mem: Mem },
}

impl Op {
    pub fn is_floating(self) -> bool {
        matches!(self, Self::Const(_) | Self::ConstLanes | Self::Undef | Self::Slot(_) | Self::Global(_))
    }

    /// Whether the result depends on the operands alone, so that it may be merged, moved or dropped.
    pub fn is_pure(self) -> bool {
        match self {
            Self::Unary(_) | Self::Binary(_) | Self::Fma | Self::Compare(_) | Self::Select | Self::Cast(_) => true,
            Self::PtrAdd | Self::IsSpace(_) | Self::Query(..) | Self::Channel(_) => true,
            Self::Splat | Self::Build | Self::Extract(_) | Self::Shuffle | Self::Lookup => true,
            Self::MaskBits | Self::Any | Self::All => true,
            Self::Host { pure, .. } => pure,
            _ => self.is_floating(),
        }
    }

    /// Whether the instruction must run even if nothing uses its result.
    pub fn has_effect(self) -> bool {
        match self {
            Self::Load(mem) | Self::Gather { mem, .. } => mem.volatile,
            Self::Param | Self::Alias(_) | Self::Get(_) | Self::Result(_) => false,
            _ => !self.is_pure(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, EnumIter, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum UnaryOp {
    /// The magnitude of a signed integer, read as unsigned.
    Abs,
    /// Leading zeros; the width for zero.
    Clz,
    /// Trailing zeros; the width for zero.
    Ctz,
    Popcount,
    FNeg,
    FAbs,
    Sqrt,
    /// `1 / sqrt(x)` within 2 ULP: the one operation on which generators may differ.
    Rsqrt,
    Floor,
    Ceil,
    FTrunc,
    /// To the nearest whole number, ties to even.
    Rint,
    /// The whole `k` for which `x / 2^k` is at least `sqrt(1/2)` and below twice that. It is infinite for zero and
    /// infinity, as a logarithm is, and any value for a negative number or a NaN.
    Exponent,
    /// That `x / 2^k`. Zero and infinity give any value in its range; a negative number or a NaN gives a NaN.
    Significand,
}

impl UnaryOp {
    pub fn is_float(self) -> bool {
        !matches!(self, Self::Abs | Self::Clz | Self::Ctz | Self::Popcount)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, EnumIter, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// The upper half of the double-width product.
    SMulHi,
    UMulHi,
    /// In all four divisions, a divisor of 0 (or of -1 under the least signed number) counts as 1.
    SDiv,
    UDiv,
    SRem,
    URem,
    And,
    Or,
    Xor,
    /// Shift and rotation counts are unsigned and taken modulo the width.
    Shl,
    LShr,
    AShr,
    RotL,
    SMin,
    SMax,
    UMin,
    UMax,
    FAdd,
    FSub,
    FMul,
    FDiv,
    /// A NaN loses to a number. Between zeros of both signs, either may win.
    FMin,
    FMax,
    /// `a * 2^b` with one rounding, for an `a` from `2^-64` to `2^64` or a NaN, and a whole `b` of up to twice the
    /// type's greatest exponent in size.
    Scale,
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FMin | Self::FMax | Self::Scale)
    }

    pub fn is_division(self) -> bool {
        matches!(self, Self::SDiv | Self::UDiv | Self::SRem | Self::URem)
    }

    /// For an operation whose order does not matter, the operand that changes nothing.
    pub fn identity(self, ty: Type) -> Option<u64> {
        Some(match self {
            Self::Add | Self::Or | Self::Xor | Self::UMax => 0,
            Self::Mul => 1,
            Self::And | Self::UMin => ty.mask(),
            Self::SMin => ty.mask() >> 1,
            Self::SMax => ty.mask() ^ ty.mask() >> 1,
            Self::FAdd => ty.float_to_bits(-0.0),
            Self::FMul => ty.float_to_bits(1.0),
            Self::FMin | Self::FMax => ty.float_to_bits(f64::NAN),
            _ => return None,
        })
    }

    pub fn is_commutative(self) -> bool {
        !self.is_division()
            && !matches!(self, Self::Sub | Self::Shl | Self::LShr | Self::AShr | Self::RotL)
            && !matches!(self, Self::FSub | Self::FDiv | Self::Scale)
    }
}

/// "Greater" is "less" with the operands exchanged. With a NaN, only `FNe` and `FUnordered` hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, EnumIter, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Condition {
    Eq,
    Ne,
    SLt,
    SLe,
    ULt,
    ULe,
    FEq,
    FNe,
    FLt,
    FLe,
    FUnordered,
}

impl Condition {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FEq | Self::FNe | Self::FLt | Self::FLe | Self::FUnordered)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, EnumIter, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Cast {
    Trunc,
    ZExt,
    SExt,
    /// Between float widths.
    FConvert,
    /// From the bits of a half, as an i16, to an f32; and back.
    FromHalf,
    ToHalf,
    /// Rounds toward zero. NaN and numbers out of range give any value.
    FToS,
    FToU,
    SToF,
    UToF,
    /// Between types with equal lane counts and widths; also between pointers and i64.
    Bitcast,
}

/// What the members of a sub-group that get here together can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, EnumIter, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum SubGroupOp {
    /// `[i32 value, i32 member]`: that member's value. Members are counted modulo the size of a full sub-group.
    Shuffle,
    /// `[vote]`: an i64 with the bit of each member that gets here and votes yes.
    Ballot,
    /// Orders their memory accesses.
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, EnumIter, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum AtomicOp {
    Add,
    Sub,
    And,
    Or,
    Xor,
    SMin,
    SMax,
    UMin,
    UMax,
    /// The one on floats. Only the optimiser makes it, and no generator takes it.
    FAdd,
    Exchange,
    CompareExchange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, EnumIter, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum Query {
    GlobalId,
    LocalId,
    GroupId,
    GlobalSize,
    /// The size of this group, which at the edge of a non-uniform range is below `EnqueuedLocalSize`.
    LocalSize,
    EnqueuedLocalSize,
    NumGroups,
    GlobalOffset,
    /// Ignores its dimension.
    WorkDim,
    /// What [`crate::Kernel::full_sub_group`] says. Flattening a kernel replaces it. Ignores its dimension.
    SubGroupSize,
    /// 1 if the members of a sub-group run as the lanes of one vector, else 0. Ignores its dimension.
    LockStep,
    /// In lock step, the work-item's place in its sub-group. Ignores its dimension.
    SubGroupLane,
    /// Which copy of a replicated FPGA kernel runs.
    ComputeId,
    /// A word that the device chooses for each launch, for code that it added itself. Ignores its dimension.
    DeviceState,
    /// The work-item's place among those that run side by side in vector code. Ignores its dimension.
    Lane,
}

/// An address space. Accesses in different spaces never overlap, unless one is generic.
/// `Constant` memory does not change while a kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Space {
    Private,
    Global,
    Constant,
    Local,
    Generic,
}

/// How memory is accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mem {
    pub space: Space,
    /// The access is made exactly as written. Atomic loads and stores are volatile accesses with fences.
    pub volatile: bool,
}

impl From<Space> for Mem {
    fn from(space: Space) -> Self {
        Self { space, volatile: false }
    }
}

bitflags::bitflags! {
    /// Promises and permissions on an instruction. Dropping one is always right.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        /// No signed wrap. On a sign extension: the operand is an index into an object below 1 GiB.
        const NSW = 1;
        /// No unsigned wrap.
        const NUW = 1 << 1;
        /// A multiplication and an addition that both have this may fuse.
        const CONTRACT = 1 << 2;
        /// Float algebra may be rearranged as if exact.
        const REASSOC = 1 << 3;
        /// Neither operands nor result are NaN or infinite.
        const FINITE = 1 << 4;
        /// On a vector store: the data will not be read again soon. A fence follows before anyone else reads it.
        const STREAMING = 1 << 5;
        /// On a store: it is part of a copy, so its bytes may be padding.
        const COPIED = 1 << 6;
    }
}
