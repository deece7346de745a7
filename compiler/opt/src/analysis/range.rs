//! Bounds on integers, as signed numbers.

use tandem_ir::{BinaryOp, Cast, Condition, Flags, Node, Op, Query, Type, UnaryOp};

use crate::facts::{Facts, SMALL_RANGE};

/// Wide enough for exact arithmetic on the bounds of 64-bit values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i128,
    pub max: i128,
}

impl Range {
    pub fn new(min: impl Into<i128>, max: impl Into<i128>) -> Self {
        Self { min: min.into(), max: max.into() }
    }

    /// Every value of a type of at most 64 bits.
    pub fn full(ty: Type) -> Self {
        let half = 1i128 << (ty.bits().clamp(1, 64) - 1);
        Self::new(-half, half - 1)
    }

    pub fn is_natural(self) -> bool {
        self.min >= 0
    }

    pub fn fits(self, ty: Type) -> bool {
        let full = Self::full(ty);
        full.min <= self.min && self.max <= full.max
    }

    pub fn single(self) -> Option<i128> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn union(self, other: Self) -> Self {
        Self::new(self.min.min(other.min), self.max.max(other.max))
    }

    /// What `a op b` would be if nothing wrapped, for the operations that can wrap.
    pub fn unwrapped(op: BinaryOp, ty: Type, a: Self, b: Self) -> Option<Self> {
        match op {
            BinaryOp::Add => Some(Self::new(a.min + b.min, a.max + b.max)),
            BinaryOp::Sub => Some(Self::new(a.min - b.max, a.max - b.min)),
            BinaryOp::Mul => {
                let corners = [a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max];
                corners.map(|corner| Self::new(corner, corner)).into_iter().reduce(Self::union)
            }
            BinaryOp::Shl => shift_count(ty, b).map(|count| Self::new(a.min << count, a.max << count)),
            _ => None,
        }
    }

    /// The outcome of a comparison, if the bounds settle it.
    pub fn decide(condition: Condition, a: Self, b: Self) -> Option<bool> {
        let settle = |holds: bool, fails: bool| (holds || fails).then_some(holds);
        let is_apart = a.max < b.min || b.max < a.min;
        match condition {
            Condition::Eq => settle(false, is_apart),
            Condition::Ne => settle(is_apart, false),
            Condition::ULt | Condition::ULe if !(a.is_natural() && b.is_natural()) => None,
            Condition::SLt | Condition::ULt => settle(a.max < b.min, b.max <= a.min),
            Condition::SLe | Condition::ULe => settle(a.max <= b.min, b.max < a.min),
            _ => None,
        }
    }

    /// The bounds of an integer instruction, from those of its operands.
    pub fn of(node: &Node, operand_type: Type, operand: impl Fn(usize) -> Self, facts: &Facts) -> Self {
        match node.op {
            Op::Query(query, dimension) => query_bounds(query, dimension, facts).unwrap_or(Self::full(node.ty)),
            _ => Self::of_arithmetic(node, operand_type, operand),
        }
    }

    /// Like [`Self::of`], for an instruction that knows nothing of the launch.
    pub fn of_arithmetic(node: &Node, operand_type: Type, operand: impl Fn(usize) -> Self) -> Self {
        let bounds = match node.op {
            Op::Binary(op) => binary(op, node, operand(0), operand(1)),
            Op::Select => Some(operand(1).union(operand(2))),
            Op::Splat | Op::Cast(Cast::SExt) => Some(operand(0)),
            Op::Cast(Cast::Trunc) if operand_type.bits() <= 64 => Some(operand(0)),
            Op::Cast(Cast::ZExt) if operand(0).is_natural() => Some(operand(0)),
            Op::Cast(Cast::ZExt) => Some(Self::new(0, operand_type.mask())),
            Op::Unary(UnaryOp::Abs) => Some(Self::new(0, operand(0).max.max(-operand(0).min))),
            Op::Unary(_) => Some(Self::new(0, node.ty.bits())),
            _ => None,
        };
        bounds.filter(|bounds| bounds.fits(node.ty) && bounds.min <= bounds.max).unwrap_or(Self::full(node.ty))
    }
}

fn shift_count(ty: Type, count: Range) -> Option<i128> {
    count.single().filter(|&count| (0..ty.bits().into()).contains(&count))
}

fn binary(op: BinaryOp, node: &Node, a: Range, b: Range) -> Option<Range> {
    let (full, both_natural) = (Range::full(node.ty), a.is_natural() && b.is_natural());
    if let Some(exact) = Range::unwrapped(op, node.ty, a, b) {
        let clamped = Range::new(exact.min.max(full.min), exact.max.min(full.max));
        return Some(if node.flags.contains(Flags::NSW) { clamped } else { exact });
    }
    let least_natural_max = [a, b].into_iter().filter(|side| side.is_natural()).map(|side| side.max).min();
    match op {
        BinaryOp::And | BinaryOp::UMin => least_natural_max.map(|max| Range::new(0, max)),
        BinaryOp::Or | BinaryOp::Xor if both_natural => {
            Some(Range::new(0, (a.max.max(b.max) as u128 + 1).next_power_of_two() as i128 - 1))
        }
        BinaryOp::LShr if !a.is_natural() => {
            shift_count(node.ty, b).map(|count| Range::new(0, node.ty.mask() >> count))
        }
        BinaryOp::LShr | BinaryOp::AShr => Some(match shift_count(node.ty, b) {
            Some(count) => Range::new(a.min >> count, a.max >> count),
            None => a.union(Range::new(0, 0)),
        }),
        BinaryOp::UDiv | BinaryOp::SDiv if both_natural => Some(Range::new(0, a.max / b.min.max(1))),
        BinaryOp::URem if b.is_natural() => Some(Range::new(0, (b.max - 1).max(0))),
        BinaryOp::SRem if a.is_natural() => Some(Range::new(0, a.max.min(b.max.max(-b.min)))),
        BinaryOp::SMin => Some(Range::new(a.min.min(b.min), a.max.min(b.max))),
        BinaryOp::SMax => Some(Range::new(a.min.max(b.min), a.max.max(b.max))),
        BinaryOp::UMax if both_natural => Some(a.union(b)),
        _ => None,
    }
}

fn query_bounds(query: Query, dimension: u8, facts: &Facts) -> Option<Range> {
    let global = if facts.small_range { SMALL_RANGE } else { i64::MAX as u64 };
    Some(match query {
        Query::LocalId => Range::new(0, facts.local_id_limits[usize::from(dimension)] - 1),
        Query::LocalSize | Query::EnqueuedLocalSize => Range::new(1, SMALL_RANGE),
        Query::GroupId => Range::new(0, global),
        Query::GlobalId | Query::GlobalOffset if facts.small_range => Range::new(0, i32::MAX),
        Query::GlobalSize | Query::NumGroups => Range::new(1, global),
        Query::WorkDim => Range::new(1, 3),
        Query::Lane | Query::SubGroupSize => Range::new(0, u16::MAX),
        Query::SubGroupLane => Range::new(0, 63),
        Query::LockStep => Range::new(0, 1),
        Query::ComputeId => Range::new(0, i32::MAX),
        Query::GlobalId | Query::GlobalOffset | Query::DeviceState => return None,
    })
}
