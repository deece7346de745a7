//! What a kernel that has run for long is made to measure for.

use rustc_hash::FxHashSet;
use tandem_ir::{Function, ImageDescriptor, Kernel, Op, ParamKind, Query, Value};

use crate::analysis::memory::split_offset;
use crate::analysis::uses;
use crate::edit::variables::map_uses;
use crate::simt::Tile;

/// Each is compared at every launch.
const MAX_NUMBERS: usize = 64;

/// An integer that a launch gives to a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Argument(usize),
    /// Part of a struct, or of an image's descriptor.
    Field {
        argument: usize,
        offset: usize,
        bytes: usize,
    },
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
    let (mut seen, blocks) = (FxHashSet::default(), func.reverse_postorder());
    let used = blocks.iter().flat_map(|&block| uses(func, block)).filter_map(|value| Number::of(kernel, func, value));
    used.filter(|&number| seen.insert(number)).take(MAX_NUMBERS).collect()
}

impl Number {
    fn of(kernel: &Kernel, func: &Function, value: Value) -> Option<Self> {
        let node = Some(&func[value]).filter(|node| node.ty.is_int() && (8..=64).contains(&node.ty.bits()))?;
        let argument = |value: Value| func.params().iter().zip(&kernel.params).position(|(&param, _)| param == value);
        match node.op {
            Op::Param => argument(value).map(Self::Argument),
            Op::Query(query @ (Query::GlobalSize | Query::NumGroups | Query::GlobalOffset), dimension) => {
                Some(Self::Query(query, dimension))
            }
            Op::Load(mem) if !mem.volatile => {
                let (base, offset) = split_offset(func, node.args[0]);
                let argument = argument(base)?;
                let size = match kernel.params[argument].kind {
                    ParamKind::Bytes { size, .. } => size as usize,
                    ParamKind::Image { .. } => size_of::<ImageDescriptor>(),
                    _ => return None,
                };
                let (offset, bytes) = (usize::try_from(offset).ok()?, node.ty.bytes() as usize);
                (offset + bytes <= size).then_some(Self::Field { argument, offset, bytes })
            }
            _ => None,
        }
    }
}

impl Tailoring {
    pub(crate) fn insert_constants(&self, kernel: &Kernel, func: &mut Function) {
        for block in func.reverse_postorder() {
            map_uses(func, block, |b, value| {
                let number = Number::of(kernel, b.func, value);
                let constant = number.and_then(|number| self.constants.iter().find(|(known, _)| *known == number));
                constant.map_or(value, |&(_, bits)| b.constant(b.ty(value), bits))
            });
        }
    }
}
