//! The machine code generators: IR in, bytes out.
//!
//! Generators know nothing of OpenCL. They take a *legal* function, which has:
//!
//! - up to six parameters and one result, each an i64 or a pointer, passed as C does;
//! - lanes of `i1`, `i8`, `i16`, `i32`, `i64`, `f32`, `f64` or `ptr`. Truth values (`i1`) only meet `and`, `or`,
//!   `xor`, `select`, `zext`, `sext`, branches and the lane operations, and come from comparisons;
//! - none of `Global`, `Alias`, `Get`, `Set`, `Copy`, `Fill`, `IsSpace`, `Call`, `Result`, `Host`, `Query`, `Barrier`,
//!   `Channel`, `PipeRead`, `PipeWrite` and `Stop`, and no atomic on floats;
//! - no `Exponent`, `Significand` or `Scale`, except for AVX-512;
//! - no divisor that would trap, in any lane;
//! - slots of at most 64 KiB in all, aligned to at most 16 bytes.
//!
//! Cranelift takes scalars only, and no `FromHalf` or `ToHalf`. The x64 generator also takes vectors of 2 to 1,024
//! lanes (masks: up to 64), and spreads them over as many registers as they need.

#![forbid(unsafe_code)]

mod cranelift;
#[cfg(feature = "listing")]
mod listing;
mod tuning;
mod x64;

use tandem_ir::{Function, Value};
pub use tuning::{Ceiling, Tuning};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Generator {
    /// Scalar code for any host.
    Cranelift,
    /// x86-64-v3.
    Avx2,
    /// x86-64-v4.
    Avx512,
}

impl Generator {
    /// The generators whose code this processor runs, widest first.
    pub fn supported() -> Vec<Self> {
        let mut generators = Vec::new();
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            let v3 = has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("f16c");
            let v4 = has!("avx512f") && has!("avx512vl") && has!("avx512bw") && has!("avx512dq") && has!("avx512cd");
            generators.extend((v3 && v4).then_some(Self::Avx512));
            generators.extend(v3.then_some(Self::Avx2));
        }
        generators.push(Self::Cranelift);
        generators
    }
}

/// Machine code with its constants. It needs no relocation, and is entered at its first byte.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Code {
    pub bytes: Vec<u8>,
    /// The most stack that a call uses, not counting the functions that it calls.
    pub stack_bytes: u32,
    /// The code calls functions by their addresses in this process.
    pub holds_addresses: bool,
}

impl Code {
    /// What the address of the first byte must be a multiple of.
    pub const ALIGNMENT: usize = 64;
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn illegal(func: &Function, value: Value) -> Self {
        let node = &func[value];
        Self(format!("cannot compile `{}`: {value}, a {:?} of {:?}, is not legal", func.name, node.op, node.ty))
    }

    fn unfinished(func: &Function) -> Self {
        Self(format!("cannot compile `{}`: a block ends in `stop`", func.name))
    }
}

/// All that generated code depends on, apart from the function and this crate.
pub fn fingerprint(generator: Generator, tuning: Tuning) -> String {
    let features = (generator == Generator::Cranelift).then(|| cranelift::features(tuning.ceiling));
    format!("{generator:?} {tuning:?} {features:?}")
}

pub fn compile(func: &Function, generator: Generator, tuning: Tuning) -> Result<Code, Error> {
    match generator {
        Generator::Cranelift => cranelift::compile(func, tuning.ceiling),
        Generator::Avx2 | Generator::Avx512 => {
            x64::compile(func, x64::Target { avx512: generator == Generator::Avx512, tuning })
        }
    }
}
