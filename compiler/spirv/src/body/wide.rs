//! Integers of more than 64 bits, as limbs of 64 with the lowest first. The spare bits of the last limb are zero.

use tandem_clc::emit::Lanes;
use tandem_ir::{BinaryOp, Builder, Cast, Condition, Space, Type, Value};

use super::Writer;

/// Longer products are left to the host, as their code grows with the square.
const MAX_INLINE_PRODUCT: usize = 4;

impl Writer<'_> {
    /// Cuts limbs down to an integer of this width, which may also be 64 or less.
    pub(super) fn narrowed(&mut self, limbs: &[Value], bits: u32) -> Lanes {
        let mut limbs = Lanes::from_slice(&limbs[..bits.div_ceil(64) as usize]);
        let last = limbs.len() - 1;
        limbs[last] = self.truncate(limbs[last], bits - 64 * last as u32, Type::int(bits.min(64) as u16));
        limbs
    }

    /// Extends an integer of any width to fill at least `count` limbs.
    pub(super) fn extended(&mut self, x: &[Value], bits: u32, signed: bool, count: usize) -> Lanes {
        let (code, mut limbs) = (&mut self.emit.code, Lanes::from_slice(x));
        let (last, spare) = (x.len() - 1, u64::from(bits.next_multiple_of(64) - bits));
        if bits <= 64 {
            limbs[0] = code.resize(Type::I64, x[0], signed);
        } else if signed && spare > 0 {
            let raised = code.binary_const(BinaryOp::Shl, x[last], spare);
            limbs[last] = code.binary_const(BinaryOp::AShr, raised, spare);
        }
        let fill =
            if signed { code.binary_const(BinaryOp::AShr, limbs[last], 63) } else { code.constant(Type::I64, 0) };
        limbs.resize(count.max(x.len()), fill);
        limbs
    }

    pub(super) fn wide(&mut self, op: BinaryOp, bits: u32, a: &[Value], b: &[Value]) -> Lanes {
        let result = match op {
            BinaryOp::Add | BinaryOp::Sub => self.add_limbs(op, a, b),
            BinaryOp::Mul if a.len() <= MAX_INLINE_PRODUCT => self.multiply_limbs(a, b),
            BinaryOp::Mul => self.on_host("wide_multiply", a, b),
            _ if op.is_division() => self.divide_limbs(op, bits, a, b),
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => self.shift_limbs(op, bits, a, b[0]),
            _ => return a.iter().zip(b).map(|(&a, &b)| self.emit.code.binary(op, a, b)).collect(),
        };
        self.narrowed(&result, bits)
    }

    fn add_limbs(&mut self, op: BinaryOp, a: &[Value], b: &[Value]) -> Lanes {
        let code = &mut self.emit.code;
        // The result of one step, and whether it wrapped.
        let step = |code: &mut Builder, x, y| {
            let result = code.binary(op, x, y);
            let (lesser, greater) = if op == BinaryOp::Add { (result, x) } else { (x, y) };
            (result, code.compare(Condition::ULt, lesser, greater))
        };
        let mut carry = None;
        let limb = |(&x, &y): (&Value, &Value)| {
            let (mut result, mut wrapped) = step(code, x, y);
            if let Some(carry) = carry {
                let (carried, wrapped_again) = step(code, result, carry);
                (result, wrapped) = (carried, code.binary(BinaryOp::Or, wrapped, wrapped_again));
            }
            carry = Some(code.cast(Cast::ZExt, Type::I64, wrapped));
            result
        };
        a.iter().zip(b).map(limb).collect()
    }

    fn multiply_limbs(&mut self, a: &[Value], b: &[Value]) -> Lanes {
        let mut product: Lanes = b.iter().map(|&y| self.emit.code.binary(BinaryOp::Mul, a[0], y)).collect();
        for (row, &x) in a.iter().enumerate() {
            // The low halves of the first row are what the product starts as.
            let low_halves = (row > 0).then_some((BinaryOp::Mul, row));
            for (op, start) in low_halves.into_iter().chain([(BinaryOp::UMulHi, row + 1)]) {
                let terms: Lanes = b[..a.len() - start].iter().map(|&y| self.emit.code.binary(op, x, y)).collect();
                let sums = self.add_limbs(BinaryOp::Add, &product[start..], &terms);
                product[start..].copy_from_slice(&sums);
            }
        }
        product
    }

    fn divide_limbs(&mut self, op: BinaryOp, bits: u32, a: &[Value], b: &[Value]) -> Lanes {
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        // With a limb to spare, the host can take every number as signed.
        let [a, b] = [a, b].map(|x| self.extended(x, bits, signed, x.len() + 1));
        let function = if matches!(op, BinaryOp::UDiv | BinaryOp::SDiv) { "wide_divide" } else { "wide_remainder" };
        self.on_host(function, &a, &b)
    }

    pub(super) fn words_at(&mut self, address: Value, words: std::ops::Range<usize>) -> Lanes {
        let word = |index| {
            let address = self.emit.code.ptr_offset(address, 8 * index as i64);
            self.emit.code.load(Space::Private, Type::I64, address)
        };
        words.map(word).collect()
    }

    /// The host's function replaces its first operand by the result.
    fn on_host(&mut self, name: &str, a: &[Value], b: &[Value]) -> Lanes {
        let args = [self.emit.in_memory(a), self.emit.in_memory(b), self.emit.code.constant(Type::I64, a.len() as u64)];
        self.host_call(name, &args);
        self.words_at(args[0], 0..a.len())
    }

    /// Moves whole limbs by each bit of the count in turn, and then bits. With a constant count, the choices fold.
    fn shift_limbs(&mut self, op: BinaryOp, bits: u32, x: &[Value], count: Value) -> Lanes {
        let mut limbs = self.extended(x, bits, op == BinaryOp::AShr, x.len() + 1);
        let (fill, count) = (limbs.remove(x.len()), self.emit.code.resize(Type::I64, count, false));
        let (main, spilled) =
            if op == BinaryOp::Shl { (BinaryOp::Shl, BinaryOp::LShr) } else { (BinaryOp::LShr, BinaryOp::Shl) };
        // From here on, each limb takes its bits from later ones.
        if op == BinaryOp::Shl {
            limbs.reverse();
        }
        let code = &mut self.emit.code;
        for distance in (0..).map(|bit| 1usize << bit).take_while(|&distance| distance < x.len()) {
            let bit = code.binary_const(BinaryOp::And, count, 64 * distance as u64);
            let moves = code.compare_const(Condition::Ne, bit, 0);
            let moved = |at: usize| code.select(moves, limbs.get(at + distance).copied().unwrap_or(fill), limbs[at]);
            limbs = (0..x.len()).map(moved).collect();
        }
        // Shifting by one and then by `63 - count` gives zero where `64 - count` would wrap round.
        let rest = code.not(count);
        let limb = |at: usize| {
            let own = code.binary(main, limbs[at], count);
            let next = code.binary_const(spilled, limbs.get(at + 1).copied().unwrap_or(fill), 1);
            let next = code.binary(spilled, next, rest);
            code.binary(BinaryOp::Or, own, next)
        };
        if op == BinaryOp::Shl { (0..x.len()).rev().map(limb).collect() } else { (0..x.len()).map(limb).collect() }
    }

    pub(super) fn compare_wide(&mut self, condition: Condition, bits: u32, a: &[Value], b: &[Value]) -> Value {
        let signed = matches!(condition, Condition::SLt | Condition::SLe);
        let ([a, b], code) = ([a, b].map(|x| self.extended(x, bits, signed, 0)), &mut self.emit.code);
        let holds_if_equal = matches!(condition, Condition::Eq | Condition::SLe | Condition::ULe);
        // The highest limb that differs decides.
        (0..a.len()).fold(code.constant(Type::BOOL, holds_if_equal.into()), |lower, at| {
            let test = match condition {
                Condition::Eq | Condition::Ne => condition,
                _ if signed && at == a.len() - 1 => Condition::SLt,
                _ => Condition::ULt,
            };
            let (is_equal, own) = (code.compare(Condition::Eq, a[at], b[at]), code.compare(test, a[at], b[at]));
            code.select(is_equal, lower, own)
        })
    }
}
