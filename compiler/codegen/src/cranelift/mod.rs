//! Scalar code for any host, through Cranelift.

mod translate;

use std::sync::OnceLock;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{ExternalName, LibCall};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedMachReloc, FinalizedRelocTarget};
use tandem_ir::Function;

use crate::{Ceiling, Code, Error};

/// Room for the return address and the frame pointer, which Cranelift's frame size leaves out.
const LINKAGE_BYTES: u32 = 16;

/// Cranelift's names for AVX, and then for what came after it.
const FEATURES: [&str; 6] = ["has_avx", "has_avx2", "has_fma", "has_bmi1", "has_bmi2", "has_lzcnt"];
const AVX512_FEATURES: [&str; 5] =
    ["has_avx512f", "has_avx512vl", "has_avx512dq", "has_avx512vbmi", "has_avx512bitalg"];

fn isa(ceiling: Ceiling) -> &'static Result<OwnedTargetIsa, String> {
    static ISAS: [OnceLock<Result<OwnedTargetIsa, String>>; 3] = [const { OnceLock::new() }; 3];
    ISAS[ceiling as usize].get_or_init(|| new_isa(ceiling))
}

pub(crate) fn features(ceiling: Ceiling) -> Vec<String> {
    isa(ceiling).iter().flat_map(|isa| isa.isa_flags()).map(|flag| flag.to_string()).collect()
}

fn new_isa(ceiling: Ceiling) -> Result<OwnedTargetIsa, String> {
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "speed"),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    let mut isa = cranelift_native::builder()?;
    if ceiling != Ceiling::Host {
        // Other architectures lack these names.
        let beyond = FEATURES.iter().skip((ceiling == Ceiling::Avx).into()).chain(&AVX512_FEATURES);
        beyond.for_each(|feature| _ = isa.set(feature, "false"));
    }
    isa.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}

pub(crate) fn compile(func: &Function, ceiling: Ceiling) -> Result<Code, Error> {
    let isa = isa(ceiling).as_ref().map_err(|reason| Error(format!("this processor is not supported: {reason}")))?;
    let mut context = Context::for_function(translate::translate(func, isa.default_call_conv())?);
    let compiled = context
        .compile(isa.as_ref(), &mut ControlPlane::default())
        .map_err(|error| Error(format!("cannot compile `{}`: {:?}", func.name, error.inner)))?;
    let mut bytes = compiled.code_buffer().to_vec();
    for relocation in compiled.buffer.relocs() {
        let address = library_address(relocation)
            .ok_or_else(|| Error(format!("`{}` needs {:?}, which is missing", func.name, relocation.target)))?;
        bytes[relocation.offset as usize..][..8].copy_from_slice(&(address as u64).to_ne_bytes());
    }
    let frame_bytes = compiled.buffer.frame_layout().map_or(0, |layout| layout.frame_to_fp_offset);
    Ok(Code { bytes, stack_bytes: frame_bytes + LINKAGE_BYTES, holds_addresses: !compiled.buffer.relocs().is_empty() })
}

/// Stands in for the instructions that x86 processors from before 2013 lack.
fn library_address(relocation: &FinalizedMachReloc) -> Option<usize> {
    macro_rules! address {
        ($float:ident::$method:ident($($arg:ident),*)) => {{
            extern "C" fn call($($arg: $float),*) -> $float {
                $float::$method($($arg),*)
            }
            Some(call as *const () as usize)
        }};
    }
    let (Reloc::Abs8, FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call))) =
        (relocation.kind, &relocation.target)
    else {
        return None;
    };
    match call {
        LibCall::CeilF32 => address!(f32::ceil(x)),
        LibCall::CeilF64 => address!(f64::ceil(x)),
        LibCall::FloorF32 => address!(f32::floor(x)),
        LibCall::FloorF64 => address!(f64::floor(x)),
        LibCall::TruncF32 => address!(f32::trunc(x)),
        LibCall::TruncF64 => address!(f64::trunc(x)),
        LibCall::NearestF32 => address!(f32::round_ties_even(x)),
        LibCall::NearestF64 => address!(f64::round_ties_even(x)),
        LibCall::FmaF32 => address!(f32::mul_add(a, b, c)),
        LibCall::FmaF64 => address!(f64::mul_add(a, b, c)),
        _ => None,
    }
}
