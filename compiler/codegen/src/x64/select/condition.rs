//! Scalar conditions, in the flags and as 0 or 1.

use regalloc2::VReg;
use tandem_ir::{BinaryOp, Condition, Node, Op, Type, Value};

use super::Selector;
use super::build::source;
use super::scalar::word_bytes;
use crate::x64::machine::{Arg, Effect};
use crate::x64::opcode::scalar::{self, Cc};
use crate::x64::opcode::vector;

/// Whether one test of the flags gives a node's value. Equality of floats takes two.
fn fits_flags(node: &Node) -> bool {
    matches!(node.op, Op::Compare(_) | Op::Any | Op::All)
        && !matches!(node.op, Op::Compare(Condition::FEq | Condition::FNe))
}

impl Selector<'_> {
    /// Puts a truth value into the flags. Whatever reads them must be appended next.
    pub(super) fn test(&mut self, condition: Value) -> Cc {
        let (condition, is_negated) = self.complemented(condition).map_or((condition, false), |x| (x, true));
        let node = &self.func[condition];
        let cc = if fits_flags(node) && self.is_local(condition) {
            self.node_to_flags(node)
        } else {
            let register = self.register(condition);
            self.test_register(4, register);
            Cc::NOT_EQUAL
        };
        if is_negated { cc.inverse() } else { cc }
    }

    /// A comparison, `Any` or `All` as 0 or 1.
    pub(super) fn truth_value(&mut self, node: &Node) -> VReg {
        let zero = self.integer_constant(0);
        if fits_flags(node) {
            let cc = self.node_to_flags(node);
            return self.set(cc, zero);
        }
        let other_zero = self.integer_constant(0);
        self.node_to_flags(node);
        let is_equal = node.op == Op::Compare(Condition::FEq);
        let [first, second] = [Cc::NOT_EQUAL, Cc::PARITY].map(|cc| if is_equal { cc.inverse() } else { cc });
        let (first, second) = (self.set(first, zero), self.set(second, other_zero));
        self.alu(if is_equal { scalar::AND } else { scalar::OR }, 4, first, second)
    }

    fn set(&mut self, cc: Cc, zero: VReg) -> VReg {
        let result = self.modify(cc.set(), 1, zero, &[]);
        self.last().effect = Effect::ReadsFlags;
        result
    }

    fn node_to_flags(&mut self, node: &Node) -> Cc {
        match (node.op, &node.args[..]) {
            (Op::Compare(condition), &[a, b]) if condition.is_float() => self.compare_floats(condition, a, b),
            (Op::Compare(condition), &[a, b]) => self.compare_integers(condition, a, b),
            _ => self.test_mask(node.args[0], node.op == Op::All),
        }
    }

    /// Compares `b` with `a`, as "above" does not hold for a NaN but "below" does.
    fn compare_floats(&mut self, condition: Condition, a: Value, b: Value) -> Cc {
        let op = vector::UCOMIS[usize::from(self.func.ty(a).bits() == 64)];
        let args = [Arg::Use(self.register(b), 16), source(op, 16, self.register(a))];
        self.vector(op, 16, &args).effect = Effect::SetsFlags;
        match condition {
            Condition::FLt => Cc::ABOVE,
            Condition::FLe => Cc::ABOVE_OR_EQUAL,
            _ => Cc::PARITY,
        }
    }

    fn compare_integers(&mut self, condition: Condition, a: Value, b: Value) -> Cc {
        let [cc, mirrored] = match condition {
            Condition::Eq => [Cc::EQUAL; 2],
            Condition::Ne => [Cc::NOT_EQUAL; 2],
            Condition::SLt => [Cc::LESS, Cc::GREATER],
            Condition::SLe => [Cc::LESS_OR_EQUAL, Cc::GREATER_OR_EQUAL],
            Condition::ULt => [Cc::BELOW, Cc::ABOVE],
            _ => [Cc::BELOW_OR_EQUAL, Cc::ABOVE_OR_EQUAL],
        };
        let (cc, a, b) = if self.func.as_const(a).is_some() { (mirrored, b, a) } else { (cc, a, b) };
        let bytes = self.func.ty(a).lane_bytes();
        let masked =
            self.operands(a, Op::Binary(BinaryOp::And)).filter(|_| self.facts.uses(a) == 1 && self.is_local(a));
        let (op, a, b) = match masked {
            Some([x, bits]) if self.func.as_const(b) == Some(0) => (scalar::TEST, x, bits),
            _ => (scalar::CMP, a, b),
        };
        let a = self.register(a);
        match self.as_immediate(b) {
            Some(value) => self.set_flags_immediate(op, bytes, a, value),
            None => {
                let (b, size) = (self.register(b), bytes as u8);
                // `test` has its memory operand first.
                let is_test = op.register.plain == scalar::TEST.register.plain;
                let args = if is_test {
                    [Arg::Source(a, size), Arg::Use(b, size)]
                } else {
                    [Arg::Use(a, size), Arg::Source(b, size)]
                };
                self.set_flags(&op.register, bytes, &args);
            }
        }
        cc
    }

    pub(super) fn scalar_select(&mut self, ty: Type, condition: Value, if_true: Value, if_false: Value) -> VReg {
        // `cmov` overwrites one side, which is best a value that nothing else needs.
        let is_spare = |value: Value| self.func[value].op.is_floating() || self.facts.uses(value) == 1;
        let overwrites_true = is_spare(if_true) && !is_spare(if_false);
        let (if_true, if_false) = (self.register(if_true), self.register(if_false));
        match self.test(condition) {
            cc if overwrites_true => self.cmov(cc.inverse(), word_bytes(ty), if_false, if_true),
            cc => self.cmov(cc, word_bytes(ty), if_true, if_false),
        }
    }
}
