//! What an iteration costs of the bandwidth of global memory.

use tandem_ir::{BinaryOp, Op, Value};

use super::{Access, BURST_BYTES, Home};
use crate::pipeline::region::Region;
use crate::pipeline::scope::Motion;

/// How far back an index is searched for a sign that it is scattered.
const SEARCH_DEPTH: u32 = 6;

impl Region<'_> {
    /// The bytes that each access outside inner loops costs.
    pub fn traffic(&self) -> impl Iterator<Item = (&Access, f64)> {
        let own = self.accesses.iter().filter(|access| access.home == Home::Global && !access.is_in_child);
        own.map(|access| (access, self.cost_of_span(access) as f64 * access.bytes as f64 / access.span as f64))
    }

    /// The bytes of an access together with those that are coalesced with it.
    fn cost_of_span(&self, access: &Access) -> u64 {
        let (span, terms) = (access.span as u64, &access.address.terms);
        let scattered = span.next_multiple_of(BURST_BYTES);
        if self.scope.written.is_ndrange {
            // The next work-item follows right behind, and is taken to use the next words.
            let ids = terms.iter().filter(|term| matches!(self.scope.func()[term.value].op, Op::Query(..)));
            return ids.map(|term| term.factor.unsigned_abs()).min().unwrap_or(0).clamp(span, scattered);
        }
        match access.address.motion {
            Motion::Stride(0) if !access.is_volatile && !access.is_write && self.scope.id.is_some() => 0,
            Motion::Stride(stride) => stride.unsigned_abs().clamp(span, scattered),
            _ if terms.iter().any(|term| self.comes_from_data(term.value, SEARCH_DEPTH)) => scattered,
            // An index that the loop itself keeps mostly moves to the next element.
            _ => span,
        }
    }

    fn comes_from_data(&self, value: Value, depth: u32) -> bool {
        let node = &self.scope.func()[value];
        let from_operands = || depth > 0 && node.args.iter().any(|&arg| self.comes_from_data(arg, depth - 1));
        self.scope.varies(value)
            && (matches!(node.op, Op::Load(_) | Op::Binary(BinaryOp::Mul | BinaryOp::Xor)) || from_operands())
    }
}
