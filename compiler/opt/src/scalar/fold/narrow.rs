//! Pushes a truncation down to where its operand's numbers were narrow to begin with: indices that come from 32-bit
//! ids, and pixels that C widens to `int`.

use rustc_hash::FxHashMap;
use tandem_ir::Cast::{SExt, Trunc, ZExt};
use tandem_ir::{BinaryOp, Flags, Op, Type, UnaryOp, Value};

use crate::scalar::simplify::Simplifier;

/// The most operations that one truncation moves through.
const MAX_OPERATIONS: usize = 64;

impl Simplifier<'_> {
    /// Whether the low `bits` of a value follow from arithmetic of that width on values that are at hand.
    pub(super) fn narrows_for_free(&self, value: Value, bits: u32) -> bool {
        let (mut seen, mut pending) = (Vec::new(), vec![value]);
        while let Some(value) = pending.pop() {
            let node = &self.func[value];
            match node.op {
                Op::Const(_) => {}
                Op::Query(..) if bits >= 32 => {}
                Op::Cast(ZExt | SExt) if self.func.ty(node.args[0]).bits() <= bits => {}
                _ if seen.contains(&value) => {}
                _ if seen.len() < MAX_OPERATIONS && self.keeps_low_bits(value, bits) => {
                    seen.push(value);
                    pending.extend(&node.args[usize::from(node.op == Op::Select)..]);
                }
                _ => return false,
            }
        }
        true
    }

    /// Whether the low bits of a result depend only on the low bits of its operands.
    fn keeps_low_bits(&self, value: Value, bits: u32) -> bool {
        use BinaryOp::{AShr, Add, And, LShr, Mul, Or, SMax, SMin, Shl, Sub, UDiv, UMax, UMin, URem, Xor};
        let (args, narrow) = (&self.func[value].args, Type::int(bits as u16));
        let fits_signed = |&arg: &Value| self.range(arg).fits(narrow);
        let fits_unsigned = |&arg: &Value| self.range(arg).is_natural() && self.range(arg).max <= narrow.mask().into();
        let is_short_shift = || self.func.as_const(args[1]).is_some_and(|count| count < bits.into());
        match self.func[value].op {
            Op::Binary(Add | Sub | Mul | And | Or | Xor) | Op::Select => true,
            Op::Binary(Shl) => is_short_shift(),
            Op::Binary(LShr) => is_short_shift() && fits_unsigned(&args[0]),
            Op::Binary(AShr) => is_short_shift() && fits_signed(&args[0]),
            Op::Binary(UDiv | URem | UMin | UMax) => args.iter().all(fits_unsigned),
            Op::Binary(SMin | SMax) | Op::Unary(UnaryOp::Abs) => args.iter().all(fits_signed),
            _ => false,
        }
    }

    /// The truncation of an operation, computed at the least width from `to` on that is right.
    pub(super) fn narrow(&mut self, to: Type, value: Value) -> Option<Value> {
        let node = &self.func[value];
        let widths = [8, 16, 32].into_iter().filter(|&bits| (to.bits()..node.ty.bits()).contains(&bits));
        let bits = widths
            .filter(|_| !matches!(node.op, Op::Query(..) | Op::Cast(_)))
            .find(|&bits| self.narrows_for_free(value, bits))?;
        let narrowed = self.recompute(to.with_lane_type(Type::int(bits as u16)), value, &mut FxHashMap::default());
        Some(if bits == to.bits() { narrowed } else { self.cast(Trunc, to, narrowed) })
    }

    fn recompute(&mut self, ty: Type, value: Value, done: &mut FxHashMap<Value, Value>) -> Value {
        let node = self.func[value].clone();
        if !matches!(node.op, Op::Binary(_) | Op::Unary(_) | Op::Select) {
            return self.cast(Trunc, ty, value);
        }
        if !done.contains_key(&value) {
            let narrowed = |&arg: &Value| if self.func.ty(arg).is_bool() { arg } else { self.recompute(ty, arg, done) };
            let args: Vec<_> = node.args.iter().map(narrowed).collect();
            done.insert(value, self.emit(node.op, ty, &args, Flags::empty()));
        }
        done[&value]
    }
}
