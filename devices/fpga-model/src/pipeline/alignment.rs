//! Finds the `or`s that are additions. LLVM writes `n | 3` for `n + 3` if it knows `n` to be a multiple of 4.

use cranelift_entity::SecondaryMap;
use tandem_ir::{BinaryOp, Cast, Cfg, Function, Op, Value};
use tandem_opt::analysis::incoming;

/// For each integer, how many of its lowest bits are always zero.
pub struct Alignments(SecondaryMap<Value, u32>);

impl Alignments {
    pub fn new(func: &Function, cfg: &Cfg) -> Self {
        let mut known = Self(SecondaryMap::new());
        for &block in &cfg.order {
            for (index, &param) in func[block].params.iter().enumerate() {
                // A counter is as aligned as its first value and its step. What else a loop passes on is not known yet.
                let zeros = incoming(func, cfg, block, index).map(|arg| match (func[arg].op, &func[arg].args[..]) {
                    (Op::Binary(BinaryOp::Add | BinaryOp::Sub), &[from, step]) if from == param => known.of(func, step),
                    _ => known.of(func, arg),
                });
                known.0[param] = zeros.min().unwrap_or(0);
            }
            for &inst in &func[block].insts {
                known.0[inst] = known.of_result(func, inst).min(u64::BITS);
            }
        }
        known
    }

    fn of(&self, func: &Function, value: Value) -> u32 {
        func.as_const(value).map_or(self.0[value], u64::trailing_zeros)
    }

    fn of_result(&self, func: &Function, inst: Value) -> u32 {
        let node = &func[inst];
        let operand = |index: usize| self.of(func, node.args[index]);
        match node.op {
            Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Or | BinaryOp::Xor) => operand(0).min(operand(1)),
            Op::Binary(BinaryOp::And) => operand(0).max(operand(1)),
            Op::Binary(BinaryOp::Mul) => operand(0) + operand(1),
            Op::Binary(BinaryOp::Shl) => {
                operand(0) + func.as_const(node.args[1]).map_or(0, |count| count as u32 % node.ty.bits())
            }
            Op::Cast(Cast::ZExt | Cast::SExt | Cast::Trunc) => operand(0),
            Op::Select => operand(1).min(operand(2)),
            _ => 0,
        }
    }

    pub fn is_addition(&self, func: &Function, value: Value) -> bool {
        let (Op::Binary(BinaryOp::Or), &[left, right]) = (func[value].op, &func[value].args[..]) else { return false };
        func.as_const(right).is_some_and(|bits| u64::BITS - bits.leading_zeros() <= self.of(func, left))
    }
}
