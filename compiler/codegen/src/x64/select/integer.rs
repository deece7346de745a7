//! Integer arithmetic on vectors. What the target lacks is built from what it has.

use regalloc2::VReg;
use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Cast, Condition, Op, Type, UnaryOp, Value};

use super::build::source;
use super::facts::{signed_bits, unsigned_bits};
use super::{Selector, is_logic, size_index};
use crate::x64::machine::{Arg, Parts, VECTOR};
use crate::x64::opcode::{self, MISSING, vector};

/// The instruction for an operation, which the target may lack.
fn native(op: BinaryOp, part: Type) -> opcode::Op {
    let family = match op {
        BinaryOp::Add => &vector::ADD,
        BinaryOp::Sub => &vector::SUB,
        BinaryOp::Mul => &vector::MUL,
        BinaryOp::SMulHi => &vector::SMUL_HI,
        BinaryOp::UMulHi => &vector::UMUL_HI,
        BinaryOp::And => &vector::AND,
        BinaryOp::Or => &vector::OR,
        BinaryOp::Xor => &vector::XOR,
        BinaryOp::Shl => &vector::SHL.variable,
        BinaryOp::LShr => &vector::LSHR.variable,
        BinaryOp::AShr => &vector::ASHR.variable,
        BinaryOp::RotL => &vector::ROTL.variable,
        BinaryOp::SMin => &vector::SMIN,
        BinaryOp::SMax => &vector::SMAX,
        BinaryOp::UMin => &vector::UMIN,
        BinaryOp::UMax => &vector::UMAX,
        _ => return MISSING,
    };
    family[size_index(part)]
}

/// The same bytes as lanes of another size, filling at least 16.
pub(super) fn viewed(part: Type, bits: u32) -> Type {
    Type::int(bits as u16).with_lanes((part.bytes().max(16) * 8 / bits) as u16)
}

impl Selector<'_> {
    pub(super) fn integer_instruction(&mut self, op: BinaryOp, a: Value, b: Value) -> Parts {
        let (a, b) = if op.is_commutative() { self.constant_last(a, b) } else { (a, b) };
        let special = match op {
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr | BinaryOp::RotL => Some(self.shift_instruction(op, a, b)),
            BinaryOp::Mul => self.cheap_multiply(a, b),
            BinaryOp::Add | BinaryOp::Sub => self.count_mask(op, a, b),
            _ if is_logic(op) => self.ternary_logic(op, a, b).or_else(|| self.and_not(op, a, b)),
            _ => None,
        };
        special.unwrap_or_else(|| self.map_parts([a, b], |this, part, [a, b]| this.integer(op, part, a, b)))
    }

    /// With AVX2, a mask is already 0 or -1.
    fn count_mask(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Parts> {
        let [mask] = self.operands(b, Op::Cast(Cast::ZExt)).filter(|&[mask]| self.func.ty(mask).is_bool())?;
        let ty = self.func.ty(a);
        (!self.target.avx512 && self.facts.uses(b) == 1 && self.is_local(b)).then(|| {
            let (a, mask, part) = (self.parts(a), self.plain_mask(mask, ty.lane_bytes()), self.part_type(ty));
            let op = if op == BinaryOp::Add { BinaryOp::Sub } else { BinaryOp::Add };
            a.into_iter().zip(mask).map(|(a, mask)| self.integer(op, part, a, mask)).collect()
        })
    }

    fn and_not(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Parts> {
        let complement = |x, other| Some([self.complemented(x).filter(|_| op == BinaryOp::And)?, other]);
        let operands = complement(a, b).or_else(|| complement(b, a))?;
        Some(
            self.map_parts(operands, |this, part, [a, b]| {
                this.binary(vector::ANDN[size_index(part)], part.bytes(), a, b)
            }),
        )
    }

    /// Merges a tree of logic on three values into one instruction.
    fn ternary_logic(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Parts> {
        if !self.target.avx512 {
            return None;
        }
        let (leaves, table) = [[3, 3], [2, 2], [1, 1], [1, 0], [0, 1]].into_iter().find_map(|[left, right]| {
            let mut leaves = SmallVec::new();
            let table = apply(op, self.truth_table(a, left, &mut leaves)?, self.truth_table(b, right, &mut leaves)?);
            Some((leaves, table))
        })?;
        let inputs: [Value; 3] = leaves.into_inner().ok()?;
        Some(self.map_parts(inputs, |this, part, [a, b, c]| {
            let (op, result, bytes) = (vector::TERNLOG[size_index(part)], this.fresh(VECTOR), part.bytes());
            let size = bytes as u8;
            let args = [Arg::Tied(result, a, size), Arg::Use(b, size), source(op, bytes, c), Arg::byte(table.into())];
            this.vector(op, bytes, &args);
            result
        }))
    }

    /// The table of a value as a function of `leaves`, looking `depth` operations back. Fails at a fourth leaf.
    fn truth_table(&self, value: Value, depth: u32, leaves: &mut SmallVec<[Value; 3]>) -> Option<u8> {
        let node = &self.func[value];
        match node.op {
            Op::Const(bits) if bits == node.ty.mask() => return Some(u8::MAX),
            Op::Binary(op) if is_logic(op) && depth > 0 && self.facts.uses(value) == 1 && self.is_local(value) => {
                let a = self.truth_table(node.args[0], depth - 1, leaves)?;
                return Some(apply(op, a, self.truth_table(node.args[1], depth - 1, leaves)?));
            }
            _ => {}
        }
        let index = leaves.iter().position(|&leaf| leaf == value).unwrap_or(leaves.len());
        let column = *vector::TRUTH_COLUMNS.get(index)?;
        if index == leaves.len() {
            leaves.push(value);
        }
        Some(column)
    }

    /// Multiplies by a power of two, or operands that are known to be short.
    fn cheap_multiply(&mut self, a: Value, b: Value) -> Option<Parts> {
        if let Some(factor) = self.func.as_const(b).filter(|factor| factor.is_power_of_two()) {
            return Some(self.map_parts([a], |this, part, [x]| this.shift(BinaryOp::Shl, part, x, factor.ilog2())));
        }
        let unsigned = [a, b].map(|value| unsigned_bits(self.func, value));
        let signed = [a, b].map(|value| signed_bits(self.func, value));
        let op = match self.func.ty(a).bits() {
            64 if unsigned[0].max(unsigned[1]) <= 32 => vector::PMULUDQ,
            64 if signed[0].max(signed[1]) <= 32 => vector::PMULDQ,
            64 if !self.target.avx512 => {
                let has_high = unsigned.map(|bits| bits > 32);
                return Some(self.map_parts([a, b], |this, part, [a, b]| this.multiply_long(part, a, b, has_high)));
            }
            // The high words multiply too, so one of them must be zero.
            32 if signed[0].max(signed[1]) <= 16 && unsigned[0].min(unsigned[1]) < 16 => vector::PMADDWD,
            _ => return None,
        };
        Some(self.map_parts([a, b], |this, part, [a, b]| this.lanewise(op, part, a, b)))
    }

    /// An operation on one register. Shift counts must be below the width.
    pub(super) fn integer(&mut self, op: BinaryOp, part: Type, a: VReg, b: VReg) -> VReg {
        let instruction = native(op, part);
        if self.has(instruction) {
            let result = self.binary(instruction, part.bytes(), a, b);
            if !is_logic(op) || part.bits() >= 32 {
                self.allow_mask(part);
            }
            return result;
        }
        match (op, part.bits()) {
            (BinaryOp::Mul, 8) => self.multiply_bytes(part, a, b),
            (BinaryOp::Mul, _) => self.multiply_long(part, a, b, [true; 2]),
            (BinaryOp::SMulHi | BinaryOp::UMulHi, 32) => self.multiply_high(op == BinaryOp::SMulHi, part, a, b),
            (BinaryOp::SMulHi | BinaryOp::UMulHi, 64) => self.multiply_high_long(op == BinaryOp::SMulHi, part, a, b),
            (BinaryOp::SMin | BinaryOp::SMax | BinaryOp::UMin | BinaryOp::UMax, _) => {
                let less = if matches!(op, BinaryOp::SMin | BinaryOp::SMax) { Condition::SLt } else { Condition::ULt };
                let (is_less, inverted) = self.compare_integer_lanes(less, part, a, b);
                let takes_a = matches!(op, BinaryOp::SMin | BinaryOp::UMin) != inverted;
                if takes_a { self.blend(part, is_less, a, b) } else { self.blend(part, is_less, b, a) }
            }
            (BinaryOp::RotL, _) => self.rotate_by_lanes(part, a, b),
            (BinaryOp::AShr, 64) => self.sign_filled(part, a, |this, x| this.integer(BinaryOp::LShr, part, x, b)),
            _ if op.is_division() => self.divide(op, part, a, b),
            _ => self.through_wider_lanes(op, part, a, b),
        }
    }

    pub(super) fn integer_with(&mut self, op: BinaryOp, part: Type, x: VReg, bits: u64) -> VReg {
        let constant = self.lanes_constant(part, bits);
        self.integer(op, part, x, constant)
    }

    /// Does a shift or a high multiplication on lanes of twice the size.
    fn through_wider_lanes(&mut self, op: BinaryOp, part: Type, a: VReg, b: VReg) -> VReg {
        let wide = part.with_lane_type(Type::int(part.bits() as u16 * 2));
        let extend = if matches!(op, BinaryOp::AShr | BinaryOp::SMulHi) { Cast::SExt } else { Cast::ZExt };
        let ([a, b], wide_part) = ([a, b].map(|x| self.convert(extend, part, wide, &[x])), self.part_type(wide));
        let results: Parts = (a.into_iter().zip(b))
            .map(|(a, b)| match op {
                BinaryOp::SMulHi | BinaryOp::UMulHi => {
                    let product = self.integer(BinaryOp::Mul, wide_part, a, b);
                    self.shift(BinaryOp::LShr, wide_part, product, part.bits())
                }
                _ => self.integer(op, wide_part, a, b),
            })
            .collect();
        self.convert(Cast::Trunc, wide, part, &results)[0]
    }

    fn multiply_bytes(&mut self, part: Type, a: VReg, b: VReg) -> VReg {
        let words = viewed(part, 16);
        let even = self.integer(BinaryOp::Mul, words, a, b);
        let even = self.integer_with(BinaryOp::And, words, even, 0x00ff);
        let (a, b) = (self.shift(BinaryOp::LShr, words, a, 8), self.integer_with(BinaryOp::And, words, b, 0xff00));
        let odd = self.integer(BinaryOp::Mul, words, a, b);
        self.integer(BinaryOp::Or, words, even, odd)
    }

    /// From 32-bit products. `has_high` says which operands may have an upper half.
    fn multiply_long(&mut self, part: Type, a: VReg, b: VReg, has_high: [bool; 2]) -> VReg {
        let low = self.lanewise(vector::PMULUDQ, part, a, b);
        let mut cross = None;
        for (x, other) in [(a, b), (b, a)].into_iter().zip(has_high).filter_map(|(pair, has)| has.then_some(pair)) {
            let high = self.shift(BinaryOp::LShr, part, x, 32);
            let product = self.lanewise(vector::PMULUDQ, part, high, other);
            cross = Some(cross.map_or(product, |sum| self.integer(BinaryOp::Add, part, sum, product)));
        }
        let Some(cross) = cross else { return low };
        let cross = self.shift(BinaryOp::Shl, part, cross, 32);
        self.integer(BinaryOp::Add, part, low, cross)
    }

    fn multiply_high(&mut self, signed: bool, part: Type, a: VReg, b: VReg) -> VReg {
        let (op, long) = (if signed { vector::PMULDQ } else { vector::PMULUDQ }, viewed(part, 64));
        let even = self.binary(op, long.bytes(), a, b);
        let even = self.shift(BinaryOp::LShr, long, even, 32);
        let [a, b] = [a, b].map(|x| self.shift(BinaryOp::LShr, long, x, 32));
        let odd = self.binary(op, long.bytes(), a, b);
        self.blend_fixed(viewed(part, 32), 0xaaaa, odd, even)
    }

    fn multiply_high_long(&mut self, signed: bool, part: Type, a: VReg, b: VReg) -> VReg {
        let high = |this: &mut Self, x| this.shift(BinaryOp::LShr, part, x, 32);
        let multiply_add = |this: &mut Self, x, y, addend| {
            let product = this.lanewise(vector::PMULUDQ, part, x, y);
            this.integer(BinaryOp::Add, part, product, addend)
        };
        let (a_high, b_high, lowest) = (high(self, a), high(self, b), self.lanewise(vector::PMULUDQ, part, a, b));
        let carry = high(self, lowest);
        let first = multiply_add(self, a_high, b, carry);
        let first_low = self.integer_with(BinaryOp::And, part, first, u32::MAX.into());
        let second = multiply_add(self, a, b_high, first_low);
        let (first, second) = (high(self, first), high(self, second));
        let carries = self.integer(BinaryOp::Add, part, first, second);
        let unsigned = multiply_add(self, a_high, b_high, carries);
        // A negative factor, read as unsigned, adds the other factor to the upper half.
        [(a, b), (b, a)].into_iter().filter(|_| signed).fold(unsigned, |product, (x, other)| {
            let is_negative = self.shift(BinaryOp::AShr, part, x, 63);
            let excess = self.integer(BinaryOp::And, part, is_negative, other);
            self.integer(BinaryOp::Sub, part, product, excess)
        })
    }

    /// A float with twice the bits of an integer gives its quotients exactly.
    fn divide(&mut self, op: BinaryOp, part: Type, a: VReg, b: VReg) -> VReg {
        if part.bits() == 64 {
            let lane = part.lane_type();
            return self.lane_by_lane(part, part, [&[a], &[b]], |this, [a, b]| this.scalar_divide(op, lane, a, b))[0];
        }
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let (to_float, back) = if signed { (Cast::SToF, Cast::FToS) } else { (Cast::UToF, Cast::FToU) };
        let float = part.with_lane_type(if part.bits() == 32 { Type::F64 } else { Type::F32 });
        let ([x, y], float_part) = ([a, b].map(|x| self.convert(to_float, part, float, &[x])), self.part_type(float));
        let quotients: Parts = x.into_iter().zip(y).map(|(x, y)| self.float(&vector::FDIV, float_part, x, y)).collect();
        let quotient = self.convert(back, float, part, &quotients)[0];
        if matches!(op, BinaryOp::SDiv | BinaryOp::UDiv) {
            return quotient;
        }
        let multiple = self.integer(BinaryOp::Mul, part, quotient, b);
        self.integer(BinaryOp::Sub, part, a, multiple)
    }

    pub(super) fn integer_unary(&mut self, op: UnaryOp, part: Type, x: VReg) -> VReg {
        let instruction = match op {
            UnaryOp::Abs => vector::ABS[size_index(part)],
            UnaryOp::Clz => vector::LZCNT[size_index(part)],
            _ => MISSING,
        };
        if self.has(instruction) {
            let result = self.unary(instruction, part.bytes(), x);
            self.allow_mask(part);
            return result;
        }
        let counted = match op {
            UnaryOp::Abs => {
                let zero = self.lanes_constant(part, 0);
                let negated = self.integer(BinaryOp::Sub, part, zero, x);
                // `vblendvpd` looks only at the sign.
                return self.blend(part, x, negated, x);
            }
            UnaryOp::Clz => {
                let smeared = (0..part.bits().ilog2()).fold(x, |x, step| {
                    let shifted = self.shift(BinaryOp::LShr, part, x, 1 << step);
                    self.integer(BinaryOp::Or, part, x, shifted)
                });
                self.integer_with(BinaryOp::Xor, part, smeared, u64::MAX)
            }
            UnaryOp::Ctz => {
                let below = self.integer_with(BinaryOp::Add, part, x, u64::MAX);
                self.binary(vector::ANDN[size_index(part)], part.bytes(), x, below)
            }
            _ => x,
        };
        self.count_ones(part, counted)
    }

    /// Looks up each half of each byte, and sums the bytes of each lane.
    fn count_ones(&mut self, part: Type, x: VReg) -> VReg {
        let (size, bytes) = (part.bytes(), viewed(part, 8));
        let table = self.vector_constant(size, &std::array::from_fn::<_, 16, _>(|nibble| nibble.count_ones() as u8));
        let nibbles = [self.integer_with(BinaryOp::And, bytes, x, 0x0f), self.shift(BinaryOp::LShr, bytes, x, 4)];
        let [low, high] = nibbles.map(|nibble| self.binary(vector::PSHUFB, size, table, nibble));
        let counts = self.integer(BinaryOp::Add, bytes, low, high);
        let sums: &[(opcode::Op, &[u8])] = match part.bits() {
            8 => &[],
            16 => &[(vector::PMADDUBSW, &[1])],
            32 => &[(vector::PMADDUBSW, &[1]), (vector::PMADDWD, &[1, 0])],
            _ => &[(vector::PSADBW, &[0])],
        };
        sums.iter().fold(counts, |counts, &(op, operand)| {
            let operand = self.vector_constant(size, operand);
            self.binary(op, size, counts, operand)
        })
    }
}

fn apply(op: BinaryOp, a: u8, b: u8) -> u8 {
    match op {
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        _ => a ^ b,
    }
}
