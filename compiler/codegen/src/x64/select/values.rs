//! The registers that hold each value of the IR, and the questions that patterns ask about its definition.

use regalloc2::VReg;
use smallvec::smallvec;
use tandem_ir::{BinaryOp, Block, Node, Op, Type, Value};

use super::{Selected, Selector, mask};
use crate::x64::machine::{self, Arg, GENERAL, Parts, VECTOR};
use crate::x64::opcode::NOTHING;

impl Selector<'_> {
    pub(super) fn define(&mut self, value: Value, parts: Parts, inverted: bool) {
        self.values[value] = Selected { parts, inverted, block: self.block.as_u32() };
    }

    /// Whether a value was computed in the current block.
    pub(super) fn is_local(&self, value: Value) -> bool {
        self.values[value].block == self.block.as_u32()
    }

    /// Whether redoing a value's work here takes it into no other loop.
    pub(super) fn is_in_same_loop(&self, value: Value) -> bool {
        let places = &self.layout.blocks;
        places[Block::from_u32(self.values[value].block)].in_loop == places[self.block].in_loop
    }

    /// The type of each register's share of a value.
    pub(super) fn part_type(&self, ty: Type) -> Type {
        ty.with_lanes(ty.lanes.min((self.target.vector_bytes() / ty.lane_bytes()) as u16))
    }

    pub(super) fn part_count(&self, ty: Type) -> usize {
        ty.bytes().div_ceil(self.target.vector_bytes()) as usize
    }

    pub(super) fn fresh_parts(&mut self, value: Value) -> Parts {
        let ty = self.func.ty(value);
        let (ty, class) = match self.facts.mask_width(value) {
            Some(width) => (mask::lanes_of(ty, width), if self.target.avx512 { machine::MASK } else { VECTOR }),
            None => (ty, if ty.is_vector() || ty.is_float() { VECTOR } else { GENERAL }),
        };
        if class == VECTOR {
            self.note_vector_bytes(self.part_type(ty).bytes());
        }
        (0..self.part_count(ty)).map(|_| self.fresh(class)).collect()
    }

    /// The registers of a value that is no mask. Floating values are made anew for each use.
    pub(super) fn parts(&mut self, value: Value) -> Parts {
        let Node { op, ty, ref args, .. } = self.func[value];
        match op {
            Op::Const(bits) if ty.is_vector() || ty.is_float() => {
                smallvec![self.lanes_constant(self.part_type(ty), bits); self.part_count(ty)]
            }
            Op::Const(bits) => smallvec![self.integer_constant(bits)],
            Op::ConstLanes => {
                let bits: Vec<_> = args.iter().filter_map(|&lane| self.func.as_const(lane)).collect();
                self.constant_parts(ty, &bits)
            }
            Op::Undef if ty.is_bool() => smallvec![self.integer_constant(0)],
            Op::Undef => {
                let parts = self.fresh_parts(value);
                parts.iter().for_each(|&part| _ = self.general(NOTHING, 8, &[Arg::Def(part, 8)]));
                parts
            }
            Op::Slot(slot) => {
                let address = self.slot_address(slot);
                smallvec![self.lea(8, address)]
            }
            _ => self.values[value].parts.clone(),
        }
    }

    /// The register of a scalar.
    pub(super) fn register(&mut self, value: Value) -> VReg {
        self.parts(value)[0]
    }

    /// Applies `each` to the corresponding parts of values of one type.
    pub(super) fn map_parts<const N: usize>(
        &mut self,
        values: [Value; N],
        mut each: impl FnMut(&mut Self, Type, [VReg; N]) -> VReg,
    ) -> Parts {
        let part = self.part_type(self.func.ty(values[0]));
        let parts = values.map(|value| self.parts(value));
        (0..parts[0].len()).map(|index| each(self, part, parts.each_ref().map(|parts| parts[index]))).collect()
    }

    /// The operands of a value, if it is this operation.
    pub(super) fn operands<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        let node = &self.func[value];
        node.args[..].try_into().ok().filter(|_| node.op == op)
    }

    /// The other operand and the bits of the constant, if a value is this operation with a constant.
    pub(super) fn with_constant(&self, value: Value, op: BinaryOp) -> Option<(Value, u64)> {
        let [a, b] = self.operands(value, Op::Binary(op))?;
        let (a, b) = if op.is_commutative() { self.constant_last(a, b) } else { (a, b) };
        Some((a, self.func.as_const(b)?))
    }

    pub(super) fn constant_last(&self, a: Value, b: Value) -> (Value, Value) {
        if self.func.as_const(a).is_some() { (b, a) } else { (a, b) }
    }

    /// The mask among the last operands of an access, unless all its lanes are on.
    pub(super) fn partial(&self, mask: &[Value]) -> Option<Value> {
        mask.first().copied().filter(|&mask| self.func.as_const(mask) != Some(1))
    }

    /// What a value is the bitwise complement of.
    pub(super) fn complemented(&self, value: Value) -> Option<Value> {
        let (x, bits) = self.with_constant(value, BinaryOp::Xor)?;
        (bits == self.func.ty(value).mask()).then_some(x)
    }
}
