//! The SPIR-V front end: OpenCL's Kernel environment and Intel's FPGA extensions, into the scalar IR.
//!
//! `words` cuts a module into instructions, and `declarations` reads those outside functions. `body` translates each
//! function, with OpenCL C's built-ins. A value becomes the scalars that it is made of: the lanes of a vector, the
//! members of a structure, the 64-bit limbs of a wider integer.

#![forbid(unsafe_code)]

mod body;
mod capabilities;
mod debug;
mod declarations;
mod decorations;
mod hints;
mod kernel;
mod limits;
mod names;
mod origins;
mod symbols;
mod tasks;
mod types;
mod words;

use rustc_hash::FxHashMap;
use tandem_clc::emit::Imports;
use tandem_ir::Module;

use crate::declarations::Declarations;
use crate::words::Words;

/// The major and minor numbers of the versions that can be read.
pub const VERSIONS: [(u8, u8); 5] = [(1, 0), (1, 1), (1, 2), (1, 3), (1, 4)];

/// Why a module was refused.
#[derive(Debug, thiserror::Error)]
#[error("error: SPIR-V word {offset}: {reason}")]
pub struct Error {
    /// Counted in words from the start of the module.
    pub offset: usize,
    pub reason: String,
}

/// A fault whose place the caller knows.
type Fault = String;
type Result<T = (), E = Fault> = std::result::Result<T, E>;
type Id = u32;

/// What the translation adds to.
#[derive(Default)]
struct Output {
    module: Module,
    imports: Imports,
    budget: Budget,
}

/// Counts scalars against [`limits::SCALARS`].
#[derive(Default)]
struct Budget(usize);

impl Budget {
    fn spend(&mut self, scalars: usize) -> Result {
        self.0 += scalars;
        ensure!(self.0 <= limits::SCALARS, "the module has over {} operations on scalars", limits::SCALARS);
        Ok(())
    }
}

/// Whether the bytes start with SPIR-V's magic number, in either byte order.
pub fn is_spirv(bytes: &[u8]) -> bool {
    words::byte_order(bytes).is_some()
}

/// The number and the size in bytes of each specialization constant. A truth value takes one byte.
pub fn specialization_sizes(bytes: &[u8]) -> Result<Vec<(u32, usize)>, Error> {
    let words = Words::new(bytes)?;
    let instructions = words.instructions()?;
    declarations::specialization_sizes(&instructions)
}

/// Translates a module, in which built-in functions are still imports. Of two values for a constant, the last holds.
pub fn translate(bytes: &[u8], specializations: &[(u32, Vec<u8>)]) -> Result<Module, Error> {
    let words = Words::new(bytes)?;
    let instructions = words.instructions()?;
    let specializations: FxHashMap<_, _> = specializations.iter().map(|(id, value)| (*id, &value[..])).collect();
    let mut output = Output::default();
    let declarations = Declarations::read(&instructions, specializations, &mut output)?;
    for function in declarations.functions.values().filter(|function| function.is_translated()) {
        body::translate(&declarations, function, &mut output)?;
    }
    kernel::add_all(&declarations, &mut output)?;
    tasks::add_kernels(&declarations, &mut output)?;
    tandem_ir::verify(&output.module).map_err(|fault| {
        let is_named = |function: &&symbols::FunctionInfo| output.module.functions[function.id].name == fault.owner;
        let function = declarations.functions.values().find(is_named);
        Error { offset: function.map_or(0, |function| function.header.offset), reason: fault.to_string() }
    })?;
    Ok(output.module)
}

/// Gives a fault unless a condition holds.
macro_rules! ensure {
    ($holds:expr, $($reason:tt)*) => {
        if !$holds {
            return Err(format!($($reason)*));
        }
    };
}
use ensure;
