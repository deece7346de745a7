//! What can be told about evenly spaced lanes from the lowest and the highest.

use tandem_ir::{BinaryOp, Builder, Condition, Type, Value};

pub struct Span {
    low: Value,
    high: Value,
    /// How far they are apart, which is less than half of their type's range.
    length: u64,
}

impl Span {
    pub fn new(b: &mut Builder, first: Value, stride: i64, lanes: u16) -> Self {
        let distance = stride.wrapping_mul(i64::from(lanes) - 1);
        let last = b.binary_const(BinaryOp::Add, first, distance as u64);
        let [low, high] = if stride < 0 { [last, first] } else { [first, last] };
        Self { low, high, length: distance.unsigned_abs() }
    }

    pub fn does_not_wrap(&self, b: &mut Builder, is_signed: bool) -> Value {
        let (test, most) = if is_signed {
            (Condition::SLe, b.ty(self.low).mask() / 2)
        } else {
            (Condition::ULe, b.ty(self.low).mask())
        };
        b.compare_const(test, self.low, most - self.length)
    }

    /// Holds only if comparing each lane, as operand number `moving`, with `fixed` gives `wanted`.
    pub fn compares(&self, b: &mut Builder, test: Condition, moving: usize, fixed: Value, wanted: bool) -> Value {
        if matches!(test, Condition::Eq | Condition::Ne) {
            let (distance, length) = (b.binary(BinaryOp::Sub, fixed, self.low), b.constant(b.ty(fixed), self.length));
            let lies_outside = b.compare(Condition::ULt, length, distance);
            return if (test == Condition::Ne) == wanted { lies_outside } else { b.constant(Type::BOOL, 0) };
        }
        // The lane that is nearest to the other outcome decides.
        let nearest = if (moving == 0) == wanted { self.high } else { self.low };
        let [left, right] = if moving == 0 { [nearest, fixed] } else { [fixed, nearest] };
        let outcome = b.compare(test, left, right);
        let outcome = if wanted { outcome } else { b.not(outcome) };
        let in_order = self.does_not_wrap(b, matches!(test, Condition::SLt | Condition::SLe));
        b.binary(BinaryOp::And, outcome, in_order)
    }
}
