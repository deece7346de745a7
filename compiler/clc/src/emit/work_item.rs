//! Facts about the launch, barriers and fences.

use smallvec::smallvec;
use tandem_ir::{BinaryOp, Cast, Condition, Flags, Op, Query, SubGroupOp, Type, Value};

use super::{Emitter, Lanes, Operand};

/// The values of `CLK_LOCAL_MEM_FENCE` and `CLK_GLOBAL_MEM_FENCE`.
pub const LOCAL_MEM_FENCE: u64 = 1;
pub const GLOBAL_MEM_FENCE: u64 = 2;

impl Emitter<'_> {
    pub(super) fn work_item(&mut self, name: &str, args: &[Operand]) -> Option<Lanes> {
        let (query, outside) = match name {
            "get_global_id" => (Query::GlobalId, 0),
            "get_local_id" => (Query::LocalId, 0),
            "get_group_id" => (Query::GroupId, 0),
            "get_global_offset" => (Query::GlobalOffset, 0),
            "get_compute_id" => (Query::ComputeId, 0),
            "get_global_size" => (Query::GlobalSize, 1),
            "get_local_size" => (Query::LocalSize, 1),
            "get_enqueued_local_size" => (Query::EnqueuedLocalSize, 1),
            "get_num_groups" => (Query::NumGroups, 1),
            "get_work_dim" => return Some(self.small_fact(Query::WorkDim)),
            "__sub_group_width" => return Some(self.small_fact(Query::SubGroupSize)),
            "__lock_step" => return Some(self.small_fact(Query::LockStep)),
            "__lane" => return Some(self.small_fact(Query::SubGroupLane)),
            "get_global_linear_id" => return Some(smallvec![self.linear_id(true)]),
            "get_local_linear_id" => return Some(smallvec![self.linear_id(false)]),
            _ => return None,
        };
        let dimension = args[0].lanes[0];
        let mut value = self.code.constant(Type::I64, outside);
        for candidate in 0..3 {
            let is_asked = self.code.compare_const(Condition::Eq, dimension, candidate.into());
            if self.code.func.as_const(is_asked) != Some(0) {
                let answer = self.code.query(query, candidate);
                value = self.code.select(is_asked, answer, value);
            }
        }
        Some(smallvec![value])
    }

    fn small_fact(&mut self, query: Query) -> Lanes {
        let value = self.code.query(query, 0);
        smallvec![self.code.cast(Cast::Trunc, Type::I32, value)]
    }

    fn linear_id(&mut self, is_global: bool) -> Value {
        let (id, size) =
            if is_global { (Query::GlobalId, Query::GlobalSize) } else { (Query::LocalId, Query::LocalSize) };
        let (code, exact) = (&mut self.code, Flags::NSW | Flags::NUW);
        (0..3).rev().fold(code.constant(Type::I64, 0), |outer, dimension| {
            let (mut id, size) = (code.query(id, dimension), code.query(size, dimension));
            if is_global {
                let offset = code.query(Query::GlobalOffset, dimension);
                id = code.binary(BinaryOp::Sub, id, offset);
            }
            let skipped = code.binary_flagged(BinaryOp::Mul, outer, size, exact);
            code.binary_flagged(BinaryOp::Add, skipped, id, exact)
        })
    }

    pub(super) fn synchronize(&mut self, name: &str, args: &[Operand]) -> Option<Lanes> {
        match name {
            "barrier" | "work_group_barrier" => _ = self.code.push(Op::Barrier, Type::VOID, &[]),
            "__sub_group_wait" => {
                let only_sub_group = self.code.constant(Type::BOOL, 1);
                self.code.push(Op::Barrier, Type::VOID, &[only_sub_group]);
            }
            "__lanes_wait" => _ = self.code.push(Op::SubGroup(SubGroupOp::Wait), Type::VOID, &[]),
            "__lanes_shuffle" => {
                let operands = [args[0].lanes[0], args[1].lanes[0]];
                return Some(smallvec![self.code.push(Op::SubGroup(SubGroupOp::Shuffle), Type::I32, &operands)]);
            }
            "__lanes_ballot" => {
                let vote = self.code.compare_const(Condition::Ne, args[0].lanes[0], 0);
                return Some(smallvec![self.code.push(Op::SubGroup(SubGroupOp::Ballot), Type::I64, &[vote])]);
            }
            "sub_group_barrier" => _ = self.import(name, &[], None),
            "mem_fence" | "read_mem_fence" | "write_mem_fence" | "atomic_work_item_fence" => {
                // Only global memory is seen by other threads.
                if self.code.func.as_const(args[0].lanes[0]).is_none_or(|flags| flags & GLOBAL_MEM_FENCE != 0) {
                    self.code.push(Op::Fence, Type::VOID, &[]);
                }
            }
            _ => return None,
        }
        Some(Lanes::new())
    }
}
