//! Algebraic rules. Each gives a simpler value, or puts the node into its normal form: a constant stands on the right,
//! and is the last thing added.

mod cast;
mod compare;
mod integer;
mod narrow;
mod shuffle;

use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Cast, Condition, Flags, Node, Op, Space, Type, UnaryOp, Value, eval};

use super::simplify::Simplifier;
use crate::analysis::memory::split_offset;

impl Simplifier<'_> {
    pub(super) fn fold(&mut self, node: &mut Node) -> Option<Value> {
        // Constants hold 64 bits, so most rules would be wrong for wider integers.
        let is_wide = |ty: Type| ty.bits() > 64;
        if is_wide(node.ty) || node.args.iter().any(|&arg| is_wide(self.func.ty(arg))) {
            return None;
        }
        if let Some(bits) = self.evaluate(node) {
            return Some(self.func.constant(node.ty, bits));
        }
        let commutes = match node.op {
            Op::Binary(op) => op.is_commutative(),
            op => matches!(op, Op::Compare(Condition::Eq | Condition::Ne)),
        };
        let rank = |value: Value| (self.func.as_const(value).is_some(), value);
        if commutes && rank(node.args[0]) > rank(node.args[1]) {
            node.args.swap(0, 1);
        }
        match (node.op, &node.args[..]) {
            (Op::Binary(op), &[a, b]) if op.is_float() => self.fold_float(op, node, a, b),
            (Op::Binary(op), &[a, b]) => self.fold_integer(op, node, a, b),
            (Op::Unary(op), &[x]) => self.fold_unary(op, x),
            (Op::Compare(condition), &[a, b]) => self.fold_compare(condition, node.ty, a, b),
            (Op::Select, &[condition, a, b]) => self.fold_select(node.ty, condition, a, b),
            (Op::Cast(cast), &[x]) => self.fold_cast(cast, node, x),
            (Op::PtrAdd, &[pointer, bytes]) => self.fold_ptr_add(node.ty, pointer, bytes),
            (Op::Shuffle, &[pattern, ref sources @ ..]) => self.fold_shuffle(node.ty, pattern, sources),
            (Op::Load(_), &[address]) => self.fold_constant_load(node.ty, address),
            (Op::Splat, &[x]) if matches!(self.func[x].op, Op::Const(_) | Op::Undef) => {
                Some(self.func.floating(self.func[x].op, node.ty, &[]))
            }
            (Op::Extract(_) | Op::Any | Op::All, &[vector]) => match self.func[vector].op {
                Op::Cast(Cast::Bitcast) if !node.ty.is_bool() => {
                    let source = self.func[vector].args[0];
                    let lane = self.emit(node.op, self.func.ty(source).lane_type(), &[source], Flags::empty());
                    Some(self.cast(Cast::Bitcast, node.ty, lane))
                }
                Op::Const(bits) => Some(self.func.constant(node.ty, bits)),
                _ => self.unary_parts(vector, Op::Splat),
            },
            _ => None,
        }
    }

    fn evaluate(&self, node: &Node) -> Option<u64> {
        // The generator's estimate may differ, and knowing an operand must not change a result.
        if node.op == Op::Unary(UnaryOp::Rsqrt) {
            return None;
        }
        let args: SmallVec<[u64; 3]> = node.args.iter().map(|&arg| self.func.as_const(arg)).collect::<Option<_>>()?;
        eval::lane(node.op, node.ty, self.func.ty(*node.args.first()?), &args)
    }

    fn unary_parts(&self, value: Value, op: Op) -> Option<Value> {
        (self.func[value].op == op).then(|| self.func[value].args[0])
    }

    fn parts(&self, value: Value, op: BinaryOp) -> Option<(Value, Value)> {
        (self.func[value].op == Op::Binary(op)).then(|| (self.func[value].args[0], self.func[value].args[1]))
    }

    /// Matches `x op constant`.
    fn with_constant(&self, value: Value, op: BinaryOp) -> Option<(Value, u64)> {
        self.parts(value, op).and_then(|(x, constant)| Some((x, self.func.as_const(constant)?)))
    }

    /// Matches `low | high << at`, as fields that were copied in one piece leave it.
    fn joined(&self, value: Value) -> Option<([Value; 2], u64)> {
        let (a, b) = self.parts(value, BinaryOp::Or)?;
        [(a, b), (b, a)]
            .into_iter()
            .find_map(|(low, upper)| self.with_constant(upper, BinaryOp::Shl).map(|(high, at)| ([low, high], at)))
    }

    /// Matches `not x`.
    fn negated(&self, value: Value) -> Option<Value> {
        self.with_constant(value, BinaryOp::Xor).filter(|&(_, bits)| bits == self.func.ty(value).mask()).map(|(x, _)| x)
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), self.func.ty(a), &[a, b], Flags::empty())
    }

    fn binary_const(&mut self, op: BinaryOp, a: Value, bits: u64, flags: Flags) -> Value {
        let b = self.func.constant(self.func.ty(a), bits);
        self.emit(Op::Binary(op), self.func.ty(a), &[a, b], flags)
    }

    fn not(&mut self, x: Value) -> Value {
        self.binary_const(BinaryOp::Xor, x, u64::MAX, Flags::empty())
    }

    fn cast(&mut self, cast: Cast, to: Type, x: Value) -> Value {
        self.emit(Op::Cast(cast), to, &[x], Flags::empty())
    }

    fn fold_unary(&mut self, op: UnaryOp, x: Value) -> Option<Value> {
        match op {
            UnaryOp::FNeg => self.unary_parts(x, Op::Unary(op)),
            UnaryOp::FAbs => self.unary_parts(x, Op::Unary(op)).map(|_| x),
            UnaryOp::Abs => self.range(x).is_natural().then_some(x),
            _ => None,
        }
    }

    fn fold_float(&mut self, op: BinaryOp, node: &Node, a: Value, b: Value) -> Option<Value> {
        let ty = node.ty;
        let constant = ty.float_from_bits(self.func.as_const(b)?);
        let is_loose = node.flags.contains(Flags::REASSOC);
        match op {
            BinaryOp::FMul | BinaryOp::FDiv if constant == 1.0 => Some(a),
            BinaryOp::FAdd if constant == 0.0 && (constant.is_sign_negative() || is_loose) => Some(a),
            BinaryOp::FSub if constant == 0.0 && constant.is_sign_positive() => Some(a),
            BinaryOp::FDiv => {
                let inverse = ty.float_to_bits(constant.recip());
                let is_power_of_two = constant.to_bits() << 12 == 0;
                let is_exact = is_power_of_two && ty.float_from_bits(inverse) * constant == 1.0;
                (is_exact || is_loose && ty.float_from_bits(inverse).is_normal())
                    .then(|| self.binary_const(BinaryOp::FMul, a, inverse, node.flags))
            }
            _ => None,
        }
    }

    fn fold_ptr_add(&mut self, ty: Type, pointer: Value, bytes: Value) -> Option<Value> {
        let bytes = self.func.as_signed(bytes)?;
        if bytes == 0 {
            return Some(pointer);
        }
        let (base, earlier) = split_offset(self.func, pointer);
        (base != pointer).then(|| {
            let total = self.func.constant(ty.as_int(), earlier.wrapping_add(bytes) as u64);
            self.emit(Op::PtrAdd, ty, &[base, total], Flags::empty())
        })
    }

    fn fold_constant_load(&mut self, ty: Type, address: Value) -> Option<Value> {
        let (base, offset) = split_offset(self.func, address);
        let Op::Global(id) = self.func[base].op else { return None };
        let global = &self.facts.module.globals[id];
        let span = u64::try_from(offset).ok().map(|start| start..start + u64::from(ty.bytes()))?;
        let is_fixed = global.space == Space::Constant && global.relocations.is_empty();
        (is_fixed && !ty.is_vector() && span.end <= global.size).then(|| {
            let given = global.init.get(span.start as usize..).unwrap_or_default();
            self.func.constant(ty, eval::little_endian(&given[..given.len().min(ty.bytes() as usize)]))
        })
    }
}
