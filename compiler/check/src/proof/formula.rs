//! Formulas over ranges of integers, whose variables are what a launch tells.
//!
//! A formula yields a range, or `None` for a value that is never computed.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Condition, Node, Op, Query, Type, eval};
use tandem_opt::Range;

use super::Given;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Id(u32);
entity_impl!(Id);

/// How a value stands to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Relation {
    Equal,
    Unequal,
    /// By at least `gap`, which is 0 or 1.
    Below {
        gap: i8,
        is_signed: bool,
    },
    Above {
        gap: i8,
        is_signed: bool,
    },
}

impl Relation {
    /// Of the left and of the right operand of a comparison that came out as `holds`.
    pub fn of(condition: Condition, holds: bool) -> Option<[Self; 2]> {
        let is_signed = matches!(condition, Condition::SLt | Condition::SLe);
        let gap = match condition {
            Condition::Eq | Condition::Ne => {
                return Some([if holds == (condition == Condition::Eq) { Self::Equal } else { Self::Unequal }; 2]);
            }
            Condition::SLt | Condition::ULt => i8::from(holds),
            Condition::SLe | Condition::ULe => i8::from(!holds),
            _ => return None,
        };
        let (below, above) = (Self::Below { gap, is_signed }, Self::Above { gap, is_signed });
        Some(if holds { [below, above] } else { [above, below] })
    }

    fn narrow(self, Range { min, max }: Range, other: Range) -> Range {
        match self {
            Self::Equal => Range::new(min.max(other.min), max.min(other.max)),
            Self::Unequal => {
                let is_ruled_out = |end| i128::from(other.single() == Some(end));
                Range::new(min + is_ruled_out(min), max - is_ruled_out(max))
            }
            Self::Below { gap, is_signed } if is_signed || other.is_natural() => {
                Range::new(if is_signed { min } else { min.max(0) }, max.min(other.max - i128::from(gap)))
            }
            Self::Above { gap, is_signed } if is_signed || min >= 0 && other.is_natural() => {
                Range::new(min.max(other.min + i128::from(gap)), max)
            }
            _ => Range::new(min, max),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Rule {
    Fixed(Option<(i64, i64)>),
    /// The integer at an offset of an argument.
    Argument {
        param: usize,
        offset: usize,
        ty: Type,
    },
    Query(Query, u8),
    /// An instruction, with the type of its result and of its first operand.
    Apply(Op, Type, Type),
    /// `[value, other]`
    Narrow(Relation),
    /// `[a, b]`
    Union,
    /// `[inner, outer]`: the first if the second contains it, or else all of the type.
    Inside(Type),
    /// `[next, first, before]`: the values of a counter that are whole strides from its first. It comes from `before`.
    OnStride(u64, Type),
}

type Term = (Rule, SmallVec<[Id; 3]>);

/// Operands come before their users.
#[derive(Default)]
pub struct Formulas {
    terms: PrimaryMap<Id, Term>,
    numbers: FxHashMap<Term, Id>,
}

impl Formulas {
    /// Works out at once what depends on no launch.
    pub fn add(&mut self, rule: Rule, operands: &[Id]) -> Id {
        let fixed: Option<SmallVec<[_; 3]>> = operands.iter().map(|&operand| self.fixed(operand)).collect();
        let term = match fixed.filter(|_| !operands.is_empty()) {
            Some(ranges) => (fixed_rule(combine(rule, &ranges)), SmallVec::new()),
            None => (rule, SmallVec::from_slice(operands)),
        };
        *self.numbers.entry(term).or_insert_with_key(|term| self.terms.push(term.clone()))
    }

    pub fn range(&mut self, range: Range) -> Id {
        self.add(fixed_rule(Some(range)), &[])
    }

    pub fn number(&mut self, number: i64) -> Id {
        self.range(Range::new(number, number))
    }

    pub fn fixed(&self, id: Id) -> Option<Option<Range>> {
        let Rule::Fixed(ends) = self.terms[id].0 else { return None };
        Some(ends.map(|(min, max)| Range::new(min, max)))
    }

    /// Drops all that `wanted` do not need, and gives those their new numbers.
    pub fn keep<'a>(&mut self, wanted: impl Iterator<Item = &'a mut Id>) {
        let (wanted, mut is_needed) = (Vec::from_iter(wanted), SecondaryMap::<Id, bool>::new());
        wanted.iter().for_each(|id| is_needed[**id] = true);
        for (id, (_, operands)) in self.terms.iter().rev() {
            if is_needed[id] {
                operands.iter().for_each(|&operand| is_needed[operand] = true);
            }
        }
        let mut renumbered = SecondaryMap::<Id, Id>::new();
        for (id, (rule, operands)) in std::mem::take(self).terms.into_iter().filter(|(id, _)| is_needed[*id]) {
            renumbered[id] = self.terms.push((rule, operands.iter().map(|&operand| renumbered[operand]).collect()));
        }
        wanted.into_iter().for_each(|id| *id = renumbered[*id]);
    }

    pub fn evaluate(&self, given: &Given) -> PrimaryMap<Id, Option<Range>> {
        let mut ranges = PrimaryMap::with_capacity(self.terms.len());
        for (rule, operands) in self.terms.values() {
            ranges.push(match *rule {
                Rule::Fixed(ends) => ends.map(|(min, max)| Range::new(min, max)),
                Rule::Argument { param, offset, ty } => Some(argument((given.argument)(param), offset, ty)),
                Rule::Query(query, dimension) => Some(answer(query, dimension.into(), given)),
                rule => combine(rule, &operands.iter().map(|&id| ranges[id]).collect::<SmallVec<[_; 3]>>()),
            });
        }
        ranges
    }
}

fn fixed_rule(range: Option<Range>) -> Rule {
    Rule::Fixed(range.map(|range| (range.min as i64, range.max as i64)))
}

fn argument(bytes: &[u8], offset: usize, ty: Type) -> Range {
    let Some(bytes) = bytes.get(offset..offset + ty.bytes() as usize) else { return Range::full(ty) };
    let number = ty.signed(eval::little_endian(bytes));
    Range::new(number, number)
}

fn answer(query: Query, at: usize, given: &Given) -> Range {
    let [offset, global, local] = [given.offset[at], given.global[at], given.local[at]].map(i128::from);
    let groups = (global - 1) / local + 1;
    let (min, max) = match query {
        Query::GlobalId => (offset, offset + global - 1),
        Query::LocalId => (0, local.min(global) - 1),
        Query::GroupId => (0, groups - 1),
        Query::GlobalSize => (global, global),
        Query::LocalSize => (global - (groups - 1) * local, local.min(global)),
        Query::EnqueuedLocalSize => (local, local),
        Query::NumGroups => (groups, groups),
        Query::GlobalOffset => (offset, offset),
        _ => return Range::full(Type::I64),
    };
    Some(Range::new(min, max)).filter(|range| range.fits(Type::I64)).unwrap_or(Range::full(Type::I64))
}

fn combine(rule: Rule, operands: &[Option<Range>]) -> Option<Range> {
    match (rule, operands) {
        (Rule::Union, _) => operands.iter().flatten().copied().reduce(Range::union),
        (Rule::Narrow(relation), &[value, other]) => {
            Some(relation.narrow(value?, other?)).filter(|range| range.min <= range.max)
        }
        (Rule::Inside(ty), &[inner, outer]) => {
            let (inner, outer) = (inner?, outer?);
            Some(if inner.union(outer) == outer { inner } else { Range::full(ty) })
        }
        (Rule::OnStride(stride, ty), &[next, first, before]) => {
            let (next, stride) = (next?, i128::from(stride));
            let never_wraps = Range::new(before?.min - stride, before?.max + stride).fits(ty);
            let Some(first) = first?.single().filter(|_| never_wraps || stride.count_ones() == 1) else {
                return Some(next);
            };
            let (min, max) =
                (next.min + (first - next.min).rem_euclid(stride), next.max - (next.max - first).rem_euclid(stride));
            (min <= max).then_some(Range::new(min, max))
        }
        (Rule::Apply(op, ty, operand_type), _) => {
            let ranges: SmallVec<[Range; 3]> = operands.iter().copied().collect::<Option<_>>()?;
            Some(apply(op, ty, operand_type, &ranges))
        }
        _ => unreachable!("the other rules have no operands"),
    }
}

/// Nothing is assumed about overflow, since a faulty kernel keeps no promises.
fn apply(op: Op, ty: Type, operand_type: Type, operands: &[Range]) -> Range {
    let bits = |range: &Range| range.single().map(|number| number as u64 & operand_type.mask());
    let exact = operands.iter().map(bits).collect::<Option<SmallVec<[u64; 3]>>>();
    match exact.and_then(|bits| eval::lane(op, ty, operand_type, &bits)) {
        Some(bits) => Range::new(ty.signed(bits), ty.signed(bits)),
        None => {
            let range = Range::of_arithmetic(&Node::new(op, ty, &[]), operand_type, |index| operands[index]);
            match (op, operands) {
                // It often stands for a sum.
                (Op::Binary(BinaryOp::Or), [a, b]) if a.is_natural() && b.is_natural() => {
                    Range::new(a.min.max(b.min), range.max.min(a.max + b.max))
                }
                _ => range,
            }
        }
    }
}
