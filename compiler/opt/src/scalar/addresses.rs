//! Rebuilds each address as `pointer + index * scale + constant`.
//!
//! Neighbouring accesses then share all but the constant, and the terms that a loop does not change are added first,
//! ready to be hoisted. Within a small object only the low 32 bits of an offset matter, so the index is computed in 32
//! bits, whatever wrapped or was extended on the way. That makes it linear across lanes and narrow enough to gather by.

use cranelift_entity::SecondaryMap;
use tandem_ir::{BinaryOp, Builder, Cast, Cfg, Flags, Function, Op, Rewrite, Type, Value};

use crate::analysis::homes;
use crate::analysis::linear::{Sum, Term, Widening};
use crate::analysis::loops::Loops;
use crate::analysis::memory::{Objects, places};
use crate::facts::Facts;

/// Larger constants could push the rest of a small offset out of 32 bits.
const MAX_DISPLACEMENT: i64 = 1 << 27;

/// With `for_lanes`, indices are narrowed wherever that is right; otherwise only where it saves work.
pub fn normalize_addresses(func: &mut Function, facts: &Facts, for_lanes: bool) {
    let cfg = Cfg::new(func);
    let (loops, homes, objects) = (Loops::new(&cfg), homes(func, &cfg), Objects::new(func, &cfg));
    let mut depths = SecondaryMap::<Value, u32>::new();
    homes.iter().for_each(|(value, &home)| depths[value] = loops.depth(home));
    func.rewrite(|b, inst, node| {
        for (index, place) in places(b.func, node).into_iter().enumerate() {
            let (base, wide) = Sum::of_address(b.func, place.address);
            // The base of a gather need not lie in its object.
            if wide.terms.is_empty() || matches!(node.op, Op::Gather { .. } | Op::Scatter { .. }) {
                continue;
            }
            let is_root = b.func[base].op.is_floating() || b.func.params().contains(&base);
            let is_small = is_root && objects.of(b.func, base).is_small(b.func, facts);
            let shift = wide.terms.iter().map(|term| term.factor.trailing_zeros()).fold(3, u32::min);
            let narrow = narrow(b.func, &wide, shift)
                .filter(|narrow| is_small && (for_lanes || narrow.constant != wide.constant));
            b.func[inst].args[index] = match narrow {
                Some(narrow) => build_narrow(b, base, narrow, shift, &depths),
                None => build_wide(b, base, wide, &depths),
            };
        }
        Rewrite::Keep
    });
}

/// The terms divided by `2^shift` and taken apart in 32 bits. The constant still counts bytes.
fn narrow(func: &Function, wide: &Sum, shift: u32) -> Option<Sum> {
    let mut narrow = Sum::new(32);
    wide.terms.iter().for_each(|term| narrow.add(func, Term { factor: term.factor >> shift, ..*term }));
    narrow.constant = (i64::from(narrow.constant as i32) << shift).checked_add(wide.constant)?;
    [narrow.constant, wide.constant]
        .iter()
        .all(|bytes| bytes.unsigned_abs() < MAX_DISPLACEMENT as u64)
        .then_some(narrow)
}

fn scaled(b: &mut Builder, ty: Type, term: Term) -> Value {
    let value = b.resize(ty, term.value, term.widening == Widening::Signed);
    b.binary_const(BinaryOp::Mul, value, term.factor as u64)
}

fn build_narrow(b: &mut Builder, base: Value, mut sum: Sum, shift: u32, depths: &SecondaryMap<Value, u32>) -> Value {
    sum.terms.sort_by_key(|term| (depths[term.value], term.value));
    let mut index = b.constant(Type::I32, 0);
    for term in sum.terms {
        let size = scaled(b, Type::I32, Term { factor: term.factor.wrapping_abs(), ..term });
        index = b.binary(if term.factor < 0 { BinaryOp::Sub } else { BinaryOp::Add }, index, size);
    }
    let index = b.push_flagged(Op::Cast(Cast::SExt), Type::I64, &[index], Flags::NSW);
    let bytes = b.binary_const(BinaryOp::Shl, index, shift.into());
    let address = b.ptr_add(base, bytes);
    b.ptr_offset(address, sum.constant)
}

fn build_wide(b: &mut Builder, base: Value, mut sum: Sum, depths: &SecondaryMap<Value, u32>) -> Value {
    sum.terms.sort_by_key(|term| (depths[term.value], term.value));
    let address = sum.terms.into_iter().fold(base, |address, term| {
        let bytes = scaled(b, Type::I64, term);
        b.ptr_add(address, bytes)
    });
    b.ptr_offset(address, sum.constant)
}
