//! Traces pointers back through casts and choices, to find the variables that are pipes and the functions that are
//! tasks. This comes first, because such a variable is translated as a channel wherever it is named.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use spirv::Op;

use crate::Id;
use crate::words::Instruction;

/// How far a chain of copies is followed. A damaged module may hold a cycle.
const MOST_COPIES: usize = 16;

#[derive(Default)]
pub struct Origins {
    /// The ids that each id may be a copy of.
    sources: FxHashMap<Id, SmallVec<[Id; 2]>>,
    pipes: FxHashSet<Id>,
}

fn copies(op: Op) -> bool {
    matches!(
        op,
        Op::Bitcast | Op::CopyObject | Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::ConstantFunctionPointerINTEL
    )
}

impl Origins {
    pub fn new(instructions: &[Instruction]) -> Self {
        let mut origins = Self::default();
        let is_traced =
            |inst: &Instruction| matches!(inst.op, Op::CreatePipeFromPipeStorage | Op::TaskSequenceCreateALTERA);
        if !instructions.iter().any(is_traced) {
            return origins;
        }
        let mut work = Vec::new();
        for inst in instructions {
            let (id, sources) = match (inst.op, inst.operands) {
                (Op::CreatePipeFromPipeStorage, &[_, _, storage]) => {
                    work.push(storage);
                    continue;
                }
                (Op::SpecConstantOp, &[_, id, op, source]) if Op::from_u32(op).is_some_and(copies) => {
                    (id, smallvec![source])
                }
                (Op::Select, &[_, id, _, a, b]) => (id, smallvec![a, b]),
                (Op::Phi, &[_, id, ref pairs @ ..]) => (id, pairs.iter().copied().step_by(2).collect()),
                (op, &[_, id, source]) if copies(op) => (id, smallvec![source]),
                _ => continue,
            };
            origins.sources.insert(id, sources);
        }
        while let Some(id) = work.pop() {
            if origins.pipes.insert(id) {
                work.extend(origins.sources.get(&id).into_iter().flatten());
            }
        }
        origins
    }

    /// Whether an id points to the storage of a pipe.
    pub fn is_pipe(&self, id: Id) -> bool {
        self.pipes.contains(&id)
    }

    /// What an id is a plain copy of.
    pub fn root(&self, id: Id) -> Id {
        let step = |id: &Id| self.sources.get(id).filter(|sources| sources.len() == 1).map(|sources| sources[0]);
        std::iter::successors(Some(id), step).take(MOST_COPIES).last().unwrap_or(id)
    }
}
