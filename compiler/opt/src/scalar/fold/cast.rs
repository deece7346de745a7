//! Rules for conversions.

use tandem_ir::Cast::{self, Bitcast, FConvert, SExt, SToF, Trunc, UToF, ZExt};
use tandem_ir::{BinaryOp, Flags, Node, Op, Type, Value};

use crate::scalar::simplify::Simplifier;

impl Simplifier<'_> {
    pub(super) fn fold_cast(&mut self, cast: Cast, node: &Node, x: Value) -> Option<Value> {
        let (to, from) = (node.ty, self.func.ty(x));
        if to == from {
            return Some(x);
        }
        if let (Op::Cast(earlier), &[source]) = (self.func[x].op, &self.func[x].args[..])
            && let Some(direct) = self.fold_two_casts(earlier, cast, to, source, x)
        {
            return Some(direct);
        }
        let range = self.range(x);
        match cast {
            Bitcast | Trunc if self.func[x].op == Op::Undef => Some(self.func.undef(to)),
            // Signed conversions are the ones that processors have, and the narrower the better.
            UToF if range.is_natural() => Some(self.cast(SToF, to, x)),
            SToF if from.bits() == 64 && range.fits(Type::I32) => {
                let narrow = self.cast(Trunc, from.with_lane_type(Type::I32), x);
                Some(self.cast(SToF, to, narrow))
            }
            Trunc
                if let Some(([low, _], at)) = self.joined(x)
                    && at >= to.bits().into() =>
            {
                Some(self.cast(Trunc, to, low))
            }
            Trunc => self.narrow(to, x),
            _ => None,
        }
    }

    fn fold_two_casts(&mut self, first: Cast, second: Cast, to: Type, source: Value, between: Value) -> Option<Value> {
        let from = self.func.ty(source);
        let resized = |extension| if to.bits() < from.bits() { Trunc } else { extension };
        let direct = match (first, second) {
            _ if from.bits() > 64 => return None,
            (Bitcast, Bitcast) | (Trunc, Trunc) | (SExt, SExt) | (ZExt, ZExt | SExt) => first,
            (ZExt | SExt, Trunc) => resized(first),
            (Trunc, SExt) if self.range(source).fits(self.func.ty(between)) => resized(SExt),
            (Trunc, ZExt) if self.range(source).fits(self.func.ty(between)) && self.range(source).is_natural() => {
                resized(ZExt)
            }
            // Going through a narrow type and back would cost a vector two rounds of shuffles.
            (Trunc, ZExt) if from == to && to.bits() == 32 => {
                let mask = self.func.ty(between).mask();
                return Some(self.binary_const(BinaryOp::And, source, mask, Flags::empty()));
            }
            (Trunc, SExt) if from == to && to.bits() == 32 => {
                let spare = (to.bits() - self.func.ty(between).bits()).into();
                let raised = self.binary_const(BinaryOp::Shl, source, spare, Flags::empty());
                return Some(self.binary_const(BinaryOp::AShr, raised, spare, Flags::empty()));
            }
            (FConvert, FConvert) if from.bits() < self.func.ty(between).bits() => FConvert,
            _ => return None,
        };
        Some(self.cast(direct, to, source))
    }
}
