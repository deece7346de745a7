//! Which loads reach so little memory that all of it fits into a few registers, where lanes are looked up faster than
//! they are gathered.

use cranelift_entity::SecondaryMap;
use tandem_ir::{BinaryOp, Cast, Function, Op, Type, UnaryOp, Value};

use super::divergence::{Divergence, Form};
use super::{Tile, VectorUnit};
use crate::analysis::memory::split_offset;
use crate::analysis::range::Range;
use crate::facts::Facts;

/// How far the computation of an index is followed.
const MAX_DEPTH: u32 = 8;

/// The memory that a tile's lanes are looked up in.
#[derive(Clone, Copy)]
pub struct Table {
    /// A power of two, and at least eight words.
    pub bytes: u32,
    /// It starts at the first lane's address, and only usually holds the others. Else it starts at index zero.
    pub slides: bool,
}

#[derive(Clone, Copy)]
enum Reach {
    /// So many bytes from index zero on.
    Fixed(u64),
    /// The index grows slowly from lane to lane, as in scaling an image. Elements have so many bytes.
    Creeping(u32),
}

pub struct Tables {
    reaches: SecondaryMap<Value, Option<Reach>>,
    most_bytes: u32,
}

impl Tables {
    pub fn new(func: &Function, facts: &Facts, divergence: &Divergence, unit: VectorUnit) -> Self {
        let most_bytes = unit.register_bytes * unit.registers / 4;
        let (mut reaches, finder) = (SecondaryMap::new(), Finder { func, facts, divergence, most_bytes });
        for inst in func.instructions().filter(|&inst| matches!(func[inst].op, Op::Load(mem) if !mem.volatile)) {
            reaches[inst] = finder.reach(func[inst].args[0], func.ty(inst));
        }
        Self { reaches, most_bytes }
    }

    pub fn of(&self, load: Value, tile: Tile) -> Option<Table> {
        let (bytes, slides) = match self.reaches[load]? {
            Reach::Fixed(bytes) => (bytes.next_power_of_two() as u32, false),
            Reach::Creeping(bytes) => (2 * u32::from(tile.lanes) * bytes.max(2), true),
        };
        (bytes <= self.most_bytes && tile.lanes >= 8).then_some(Table { bytes: bytes.max(32), slides })
    }
}

/// The offset of an element as an index, and the bytes that one step of it takes.
pub fn split_scale(func: &Function, offset: Value) -> (Value, u8) {
    let node = &func[offset];
    match (node.op, node.args.get(1).and_then(|&count| func.as_const(count))) {
        (Op::Binary(BinaryOp::Shl), Some(count @ ..=3)) => (node.args[0], 1 << count),
        _ => (offset, 1),
    }
}

struct Finder<'a> {
    func: &'a Function,
    facts: &'a Facts<'a>,
    divergence: &'a Divergence,
    most_bytes: u32,
}

impl Finder<'_> {
    fn form(&self, value: Value) -> Form {
        self.divergence.shape(value).form
    }

    fn reach(&self, address: Value, ty: Type) -> Option<Reach> {
        let (pointer, ahead) = split_offset(self.func, address);
        let (Op::PtrAdd, &[base, offset]) = (self.func[pointer].op, &self.func[pointer].args[..]) else { return None };
        let (index, scale) = split_scale(self.func, offset);
        let fits_word = matches!(ty.bits(), 8 | 16 | 32) && ty.bytes() <= scale.into();
        if !fits_word || self.form(base) != Form::UNIFORM || self.form(address) != Form::Varying {
            return None;
        }
        let range = Some(self.range(offset, MAX_DEPTH)).filter(|range| range.is_natural());
        let by_range = range.map(|range| range.max as u64 + u64::from(ty.bytes()));
        let by_size = match split_offset(self.func, base) {
            (start, 0) if let (Op::Global(id), 0) = (self.func[start].op, ahead) => {
                Some(self.facts.module.globals[id].size)
            }
            _ => None,
        };
        let fixed = by_range.into_iter().chain(by_size).min().filter(|&bytes| bytes <= self.most_bytes.into());
        fixed.map(Reach::Fixed).or_else(|| self.creeps(index, MAX_DEPTH).then_some(Reach::Creeping(scale.into())))
    }

    fn range(&self, value: Value, depth: u32) -> Range {
        let node = &self.func[value];
        match (self.func.as_signed(value), node.args.first().map_or(node.ty, |&first| self.func.ty(first))) {
            (Some(number), _) => Range::new(number, number),
            (_, operand) if depth == 0 || !(node.op.is_pure() && operand.is_int()) => Range::full(node.ty),
            (_, operand) => Range::of(node, operand, |index| self.range(node.args[index], depth - 1), self.facts),
        }
    }

    /// Whether an integer is a quotient or a rounded float that follows the lane's number, give or take a constant.
    fn creeps(&self, value: Value, depth: u32) -> bool {
        use BinaryOp::{AShr, Add, LShr, SDiv, SMax, SMin, Sub, UDiv, UMax, UMin};
        let Some(moving) = self.divergence.only_moving(self.func, value).filter(|_| depth > 0) else { return false };
        match self.func[value].op {
            Op::Binary(AShr | LShr | SDiv | UDiv) | Op::Cast(Cast::FToS | Cast::FToU) => self.is_even(moving, depth),
            Op::Binary(Add | Sub | SMin | SMax | UMin | UMax) | Op::Cast(_) => self.creeps(moving, depth - 1),
            _ => false,
        }
    }

    /// Whether a number changes by about the same from each lane to the next.
    fn is_even(&self, value: Value, depth: u32) -> bool {
        use BinaryOp::{Add, FAdd, FDiv, FMax, FMin, FMul, FSub, Mul, SMax, SMin, Sub};
        let keeps_steps = matches!(
            self.func[value].op,
            Op::Binary(Add | Sub | Mul | SMin | SMax | FAdd | FSub | FMul | FDiv | FMin | FMax)
                | Op::Unary(UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Rint)
                | Op::Fma
                | Op::Cast(_)
        );
        self.form(value).stride().is_some_and(|stride| stride > 0)
            || keeps_steps
                && depth > 0
                && self.divergence.only_moving(self.func, value).is_some_and(|from| self.is_even(from, depth - 1))
    }
}
