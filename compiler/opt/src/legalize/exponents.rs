//! Takes exponents out of floats and puts them in, by arithmetic on their bits.
//!
//! For processors that have no instructions for this. Afterwards there is no `Exponent`, `Significand` or `Scale`.

use std::f64::consts::FRAC_1_SQRT_2;

use tandem_ir::BinaryOp::{self, Add, And, FAdd, FMul, FSub, LShr, Or, Shl, Sub};
use tandem_ir::{Builder, Cast, Condition, Function, Op, Rewrite, Type, UnaryOp, Value};

pub fn expand_exponents(func: &mut Function) {
    func.rewrite(|b, _, node| {
        Rewrite::With(match (node.op, &node.args[..]) {
            (Op::Unary(UnaryOp::Exponent), &[x]) => Format(node.ty).exponent(b, x),
            (Op::Unary(UnaryOp::Significand), &[x]) => Format(node.ty).significand(b, x),
            (Op::Binary(BinaryOp::Scale), &[x, n]) => Format(node.ty).scale(b, x, n),
            _ => return Rewrite::Keep,
        })
    });
}

#[derive(Clone, Copy)]
struct Format(Type);

impl Format {
    fn bits(self, number: f64) -> u64 {
        self.0.float_to_bits(number)
    }

    fn fraction_bits(self) -> u64 {
        self.bits(1.0).trailing_zeros().into()
    }

    fn bias(self) -> f64 {
        (self.bits(1.0) >> self.fraction_bits()) as f64
    }

    /// The least power of two whose last digit counts ones.
    fn whole(self) -> f64 {
        (1u64 << self.fraction_bits()) as f64
    }

    /// The bits of `x`, moved so that their exponent changes at `sqrt(1/2)`; and whether `x` had to be made normal.
    fn moved_bits(self, b: &mut Builder, x: Value) -> (Value, Value) {
        let is_tiny = b.compare_const(Condition::FLt, x, 1 << self.fraction_bits());
        let raised = b.binary_const(FMul, x, self.bits(self.whole()));
        let normal = b.select(is_tiny, raised, x);
        let bits = b.cast(Cast::Bitcast, self.0.as_int(), normal);
        (b.binary_const(Add, bits, self.bits(1.0) - self.bits(FRAC_1_SQRT_2)), is_tiny)
    }

    fn exponent(self, b: &mut Builder, x: Value) -> Value {
        let (bits, is_tiny) = self.moved_bits(b, x);
        let field = b.binary_const(LShr, bits, self.fraction_bits());
        let sum = b.binary_const(Or, field, self.bits(self.whole()));
        let sum = b.cast(Cast::Bitcast, self.0, sum);
        let [tiny, usual] =
            [self.fraction_bits() as f64, 0.0].map(|raised| b.float(self.0, self.whole() + self.bias() + raised));
        let excess = b.select(is_tiny, tiny, usual);
        let finite = b.binary(FSub, sum, excess);
        [0.0, f64::INFINITY].into_iter().fold(finite, |other, edge| {
            let (is_edge, limit) = (b.compare_const(Condition::FEq, x, self.bits(edge)), b.float(self.0, edge.ln()));
            b.select(is_edge, limit, other)
        })
    }

    fn significand(self, b: &mut Builder, x: Value) -> Value {
        let bits = self.moved_bits(b, x).0;
        let fraction = b.binary_const(And, bits, (1 << self.fraction_bits()) - 1);
        let near_one = b.binary_const(Add, fraction, self.bits(FRAC_1_SQRT_2));
        let (zero, nan) = (b.float(self.0, 0.0), b.constant(self.0.as_int(), u64::MAX));
        let has_logarithm = b.compare(Condition::FLe, zero, x);
        let result = b.select(has_logarithm, near_one, nan);
        b.cast(Cast::Bitcast, self.0, result)
    }

    /// Two factors reach the denormals and infinity. Their exponents are the halves of the low bits of a sum.
    fn scale(self, b: &mut Builder, x: Value, n: Value) -> Value {
        let rounder = self.bits(1.5 * self.whole() + 2.0 * self.bias());
        let sum = match (b.func[n].op, &b.func[n].args[..]) {
            (Op::Binary(FSub), &[sum, taken]) if b.func.as_const(taken) == Some(rounder) => sum,
            _ => b.binary_const(FAdd, n, rounder),
        };
        let bits = b.cast(Cast::Bitcast, self.0.as_int(), sum);
        let half = b.binary_const(LShr, bits, 1);
        let [first, both] = [half, bits].map(|exponent| b.binary_const(Shl, exponent, self.fraction_bits()));
        [first, b.binary(Sub, both, first)].into_iter().fold(x, |product, factor| {
            let factor = b.cast(Cast::Bitcast, self.0, factor);
            b.binary(FMul, product, factor)
        })
    }
}
