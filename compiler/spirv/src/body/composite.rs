//! Vectors, arrays and structures as values.

use spirv::Op as Spv;
use tandem_clc::emit::Lanes;
use tandem_ir::{BinaryOp, Condition, Value};

use super::{Operation, Writer};
use crate::limits::SCALARS;
use crate::words::{first, split};
use crate::{Id, Result, ensure};

/// The index in a shuffle for a lane that may hold anything.
const ANY_LANE: u32 = u32::MAX;

impl Writer<'_> {
    /// The leaves of several values, end to end.
    pub(super) fn concatenated(&mut self, ids: &[Id]) -> Result<Lanes> {
        let mut lanes = Lanes::new();
        for &id in ids {
            lanes.extend(self.value(id)?.lanes);
            ensure!(lanes.len() <= SCALARS, "its operands hold over {SCALARS} numbers");
        }
        Ok(lanes)
    }

    pub(super) fn composite(&mut self, operation: &Operation) -> Result<Option<Lanes>> {
        let args = operation.args;
        Ok(Some(match operation.op {
            Spv::Undef => self.undefined(&operation.ty)?,
            Spv::CopyObject | Spv::CopyLogical | Spv::ExpectKHR | Spv::FPGARegALTERA => {
                self.concatenated(&first::<1>(args)?)?
            }
            Spv::CompositeConstruct | Spv::SampledImage => self.concatenated(args)?,
            Spv::CompositeExtract => {
                let ([whole], path) = split(args)?;
                let whole = self.value(whole)?;
                Lanes::from_slice(&whole.lanes[whole.ty.leaf_range(path)?])
            }
            Spv::CompositeInsert => {
                let [part, mut whole] = self.values(args)?;
                let place = &mut whole.lanes[whole.ty.leaf_range(&args[2..])?];
                ensure!(place.len() == part.lanes.len(), "the member has another type");
                place.copy_from_slice(&part.lanes);
                whole.lanes
            }
            Spv::VectorShuffle => self.shuffle(args)?,
            Spv::VectorExtractDynamic => self.extract_lane(first(args)?)?,
            Spv::VectorInsertDynamic => self.insert_lane(first(args)?)?,
            Spv::Select => self.select(args)?,
            Spv::Any | Spv::All => {
                let [vector] = self.values(args)?;
                self.reduce(if operation.op == Spv::Any { BinaryOp::Or } else { BinaryOp::And }, &vector.lanes)
            }
            _ => return Ok(None),
        }))
    }

    fn shuffle(&mut self, args: &[u32]) -> Result<Lanes> {
        let [a, b] = self.values(args)?;
        let elements: Vec<_> = a.elements().chain(b.elements()).collect();
        let any = self.undefined(a.ty.element())?;
        let element =
            |&index: &u32| if index == ANY_LANE { Some(&any[..]) } else { elements.get(index as usize).copied() };
        let picked: Option<Vec<_>> = args[2..].iter().map(element).collect();
        Ok(picked.ok_or("an index is out of range")?.concat().into())
    }

    fn extract_lane(&mut self, [vector, index]: [Id; 2]) -> Result<Lanes> {
        let (vector, index) = (self.value(vector)?, self.index(index, false)?);
        let leaf = |leaf| self.emit.pick(&vector.elements().map(|element| element[leaf]).collect::<Lanes>(), index);
        Ok((0..vector.ty.element().leaf_count as usize).map(leaf).collect())
    }

    fn insert_lane(&mut self, [vector, new, index]: [Id; 3]) -> Result<Lanes> {
        let (vector, new, index) = (self.value(vector)?, self.value(new)?, self.index(index, false)?);
        let mut lanes = Lanes::new();
        for (old, lane) in vector.elements().zip(0..) {
            let is_chosen = self.emit.code.compare_const(Condition::Eq, index, lane);
            lanes.extend(self.choose(is_chosen, &new.lanes, old));
        }
        Ok(lanes)
    }

    /// Each condition decides for an equal share of the leaves.
    fn select(&mut self, args: &[u32]) -> Result<Lanes> {
        let [conditions, a, b] = self.values(args)?;
        let share = a.lanes.len().checked_div(conditions.lanes.len()).unwrap_or(0).max(1);
        let choices = conditions.lanes.iter().zip(a.lanes.chunks(share).zip(b.lanes.chunks(share)));
        Ok(choices.flat_map(|(&condition, (a, b))| self.choose(condition, a, b)).collect())
    }

    /// Merges scalars into one.
    pub(super) fn reduce(&mut self, op: BinaryOp, lanes: &[Value]) -> Lanes {
        lanes.iter().copied().reduce(|a, b| self.emit.code.binary(op, a, b)).into_iter().collect()
    }

    pub(super) fn choose(&mut self, condition: Value, if_true: &[Value], if_false: &[Value]) -> Lanes {
        if_true.iter().zip(if_false).map(|(&a, &b)| self.emit.code.select(condition, a, b)).collect()
    }
}
