//! Addresses as a pointer plus a sum of scaled terms.

use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Cast, Flags, Function, Op, Value};

/// Keeps the walk short on expressions that share operands.
const MAX_STEPS: u32 = 48;

/// How a term gets to the width of its sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Widening {
    /// It is at least that wide.
    None,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub value: Value,
    pub widening: Widening,
    pub factor: i64,
}

/// `constant + Σ factor * value`, modulo `2^bits`.
#[derive(Clone, Debug)]
pub struct Sum {
    pub bits: u32,
    pub terms: SmallVec<[Term; 4]>,
    pub constant: i64,
    steps: u32,
}

impl Sum {
    pub fn new(bits: u32) -> Self {
        Self { bits, terms: SmallVec::new(), constant: 0, steps: 0 }
    }

    /// The pointer that an address starts from, and the offset from it.
    pub fn of_address(func: &Function, address: Value) -> (Value, Self) {
        let mut sum = Self::new(64);
        let base = sum.add_offsets(func, address);
        (base, sum)
    }

    /// Adds the offsets of a chain of `PtrAdd`, and gives the pointer at its start.
    pub fn add_offsets(&mut self, func: &Function, mut address: Value) -> Value {
        while func[address].op == Op::PtrAdd && self.steps < MAX_STEPS {
            self.add(func, Term { value: func[address].args[1], widening: Widening::None, factor: 1 });
            address = func[address].args[0];
        }
        address
    }

    /// Adds a term, taken apart as far as that keeps its value.
    pub fn add(&mut self, func: &Function, mut term: Term) {
        let node = &func[term.value];
        if node.ty.bits() >= self.bits {
            term.widening = Widening::None;
        }
        let number = |value: Value| match term.widening {
            Widening::Unsigned => func.as_const(value).map(|bits| bits as i64),
            _ => func.as_signed(value),
        };
        if let Some(number) = number(term.value) {
            self.constant = self.constant.wrapping_add(number.wrapping_mul(term.factor));
            return;
        }
        self.steps += 1;
        let distributes = match term.widening {
            Widening::None => true,
            Widening::Signed => node.flags.contains(Flags::NSW),
            Widening::Unsigned => node.flags.contains(Flags::NUW),
        };
        let part =
            |index: usize, by: i64| Term { value: node.args[index], factor: term.factor.wrapping_mul(by), ..term };
        let constant = node.args.get(1).and_then(|&arg| number(arg));
        let parts: SmallVec<[Term; 2]> = match (node.op, constant) {
            _ if self.steps > MAX_STEPS || node.ty.bits() > 64 => SmallVec::new(),
            (Op::Binary(BinaryOp::Add), _) if distributes => [part(0, 1), part(1, 1)].into(),
            (Op::Binary(BinaryOp::Sub), _) if distributes => [part(0, 1), part(1, -1)].into(),
            (Op::Binary(BinaryOp::Mul), Some(by)) if distributes => [part(0, by)][..].into(),
            (Op::Binary(BinaryOp::Shl), Some(by))
                if distributes && (0..i64::from(node.ty.bits()) - 1).contains(&by) =>
            {
                [part(0, 1 << by)][..].into()
            }
            (Op::Cast(Cast::Trunc), _) if term.widening == Widening::None => [part(0, 1)][..].into(),
            (Op::Cast(Cast::ZExt), _) => [Term { widening: Widening::Unsigned, ..part(0, 1) }][..].into(),
            (Op::Cast(Cast::SExt), _) if term.widening != Widening::Unsigned => {
                [Term { widening: Widening::Signed, ..part(0, 1) }][..].into()
            }
            _ => SmallVec::new(),
        };
        if parts.is_empty() {
            self.add_whole(term);
        }
        parts.into_iter().for_each(|part| self.add(func, part));
    }

    fn add_whole(&mut self, term: Term) {
        match self.terms.iter_mut().find(|known| (known.value, known.widening) == (term.value, term.widening)) {
            Some(known) => known.factor = known.factor.wrapping_add(term.factor),
            None => self.terms.push(term),
        }
        self.terms.retain(|term| term.factor != 0);
    }
}
