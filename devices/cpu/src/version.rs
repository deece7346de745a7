//! One piece of machine code for a kernel, and the launches that it is right for.

use smallvec::SmallVec;
use tandem_ir::eval::little_endian;
use tandem_ir::{ImageDescriptor, Query};
use tandem_jit::Executable;
use tandem_opt::{ArenaSize, Estimate, Number};
use tandem_runtime::device::{Arg, Launch};

pub(crate) struct Version {
    pub code: Executable,
    pub arena: ArenaSize,
    pub steps: [u64; 3],
    pub order: [u8; 3],
    pub tiles: Vec<Vec<Estimate>>,
    pub constants: Vec<(Number, u64)>,
    /// What it takes the size of the range to be a multiple of.
    pub multiple: [u64; 3],
}

/// What a launch gives that a version may depend on.
pub(crate) struct Given {
    pub numbers: SmallVec<[(Number, u64); 8]>,
    size: [u64; 3],
}

impl Given {
    pub fn new(numbers: &[Number], Launch { range, args, .. }: &Launch, local: [u64; 3]) -> Self {
        let value = |number: Number| match number {
            Number::Argument(index) => little_endian(contents(&args[index])),
            Number::Field { argument, offset, bytes } => little_endian(&contents(&args[argument])[offset..][..bytes]),
            Number::Query(Query::GlobalOffset, at) => range.offset[usize::from(at)],
            Number::Query(Query::NumGroups, at) => range.global[usize::from(at)].div_ceil(local[usize::from(at)]),
            Number::Query(_, at) => range.global[usize::from(at)],
        };
        Self { numbers: numbers.iter().map(|&number| (number, value(number))).collect(), size: range.global }
    }
}

fn contents(arg: &Arg) -> &[u8] {
    match *arg {
        Arg::Bytes(ref bytes) => bytes,
        // SAFETY: the only memory with numbers is an image's descriptor, which lasts unchanged for as long as its launch.
        Arg::Memory { address, .. } => unsafe {
            std::slice::from_raw_parts(address as *const u8, size_of::<ImageDescriptor>())
        },
        Arg::Local(_) | Arg::Pipe(_) => &[],
    }
}

impl Version {
    pub fn fits(&self, given: &Given) -> bool {
        // Both lists are in the same order.
        let mut numbers = given.numbers.iter();
        self.constants.iter().all(|constant| numbers.any(|number| number == constant))
            && (0..3).all(|at| given.size[at].is_multiple_of(self.multiple[at]))
    }
}
