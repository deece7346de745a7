//! What a kernel that has run for long is made to measure for.

use tandem_ir::{Function, Kernel, Op, ParamKind, Query, Rewrite};

use crate::analysis::use_counts;
use crate::edit::variables::map_uses;
use crate::simt::Tile;

/// An integer that a launch gives to a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Argument(usize),
    Query(Query, u8),
}

#[derive(Clone, Debug, Default)]
pub struct Tailoring {
    pub constants: Vec<(Number, u64)>,
    /// The tile for each region. Without any, the cost model picks them.
    pub tiles: Vec<Tile>,
}

/// The numbers that a flattened kernel uses.
pub fn numbers(kernel: &Kernel, func: &Function) -> Vec<Number> {
    let uses = use_counts(func);
    let arguments = kernel.params.iter().zip(func.params()).enumerate().filter_map(|(index, (param, &value))| {
        let is_number = matches!(param.kind, ParamKind::Scalar | ParamKind::Sampler) && func.ty(value).is_int();
        (is_number && func.ty(value).bits() <= 64 && uses[value] > 0).then_some(Number::Argument(index))
    });
    let mut numbers: Vec<_> = arguments.collect();
    for inst in func.instructions() {
        if let Op::Query(query @ (Query::GlobalSize | Query::NumGroups | Query::GlobalOffset), dimension) =
            func[inst].op
            && !numbers.contains(&Number::Query(query, dimension))
        {
            numbers.push(Number::Query(query, dimension));
        }
    }
    numbers
}

impl Tailoring {
    /// Returns whether there were any.
    pub(crate) fn insert_constants(&self, func: &mut Function) -> bool {
        let value_of = |number| self.constants.iter().find(|(known, _)| *known == number).map(|&(_, bits)| bits);
        if self.constants.is_empty() {
            return false;
        }
        let params = func.params().to_vec();
        for block in func.reverse_postorder() {
            map_uses(func, block, |b, value| {
                let index = (b.func[value].op == Op::Param).then(|| params.iter().position(|&param| param == value));
                let bits = index.flatten().and_then(|index| value_of(Number::Argument(index)));
                bits.map_or(value, |bits| b.constant(b.ty(value), bits))
            });
        }
        func.rewrite(|b, _, node| match node.op {
            Op::Query(query, dimension) if let Some(bits) = value_of(Number::Query(query, dimension)) => {
                Rewrite::With(b.constant(node.ty, bits))
            }
            _ => Rewrite::Keep,
        });
        true
    }
}
