//! The OpenCL C front end.
//!
//! `preprocess` turns files into tokens. `parse` reads them and has `check` build a typed tree, which `lower`
//! turns into scalar IR, with [`emit`] for the built-ins. All of it lives in one arena for the length of a build.

#![forbid(unsafe_code)]

mod ast;
mod check;
mod diagnostics;
pub mod emit;
mod hints;
mod lexer;
mod limits;
mod literal;
mod lower;
mod options;
mod parse;
mod preprocess;
mod source;
mod types;

use bumpalo::Bump;
use corosensei::stack::DefaultStack;
use tandem_ir::Module;

use crate::check::Checker;
use crate::diagnostics::Diagnostics;
use crate::options::Options;
pub use crate::source::Consulted;
use crate::source::Sources;

/// The extensions and optional features of the language that the compiler supports. A device advertises those for
/// which it also has what the API needs.
pub const CAPABILITIES: &[&str] = &[
    "cl_khr_byte_addressable_store",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_ext_float_atomics",
    "cl_khr_3d_image_writes",
    "cl_khr_depth_images",
    "cl_khr_srgb_image_writes",
    "cl_khr_subgroups",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_intel_subgroups",
    "cl_intel_required_subgroup_size",
    "cl_intel_vec_len_hint",
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_pipes",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
    "__opencl_c_ext_fp32_global_atomic_add",
    "__opencl_c_ext_fp32_global_atomic_min_max",
    "__opencl_c_ext_fp32_local_atomic_add",
    "__opencl_c_ext_fp32_local_atomic_min_max",
    "__opencl_c_ext_fp64_global_atomic_add",
    "__opencl_c_ext_fp64_global_atomic_min_max",
    "__opencl_c_ext_fp64_local_atomic_add",
    "__opencl_c_ext_fp64_local_atomic_min_max",
];

/// The sizes that `intel_reqd_sub_group_size` may ask for.
pub const SUB_GROUP_SIZES: &[u32] = &[1, 2, 4, 8, 16, 32, 64];

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Dialect {
    Standard,
    /// With Intel's channels, pipes and hardware hints.
    IntelFpga,
}

/// One translation unit and the device that it is for.
#[derive(serde::Serialize)]
pub struct Input<'a> {
    /// The name that messages give the source.
    pub name: &'a str,
    pub source: &'a [u8],
    /// As passed to `clBuildProgram` or `clCompileProgram`.
    pub options: &'a str,
    /// Include names and contents, searched before the file system.
    pub headers: &'a [(String, Vec<u8>)],
    pub dialect: Dialect,
    /// The device's extensions and `__opencl_c_*` features; each becomes a macro.
    pub capabilities: &'a [&'a str],
}

/// A module, in which built-in functions are still imports, and the warnings.
pub struct Compiled {
    pub module: Module,
    pub log: String,
    pub consulted: Consulted,
}

/// Why there is no module, as text for the build log.
#[derive(Debug)]
pub enum Error {
    Options(String),
    Source(String),
}

pub fn compile(input: &Input) -> Result<Compiled, Error> {
    let options = Options::parse(input.options).map_err(|fault| Error::Options(format!("error: {fault}\n")))?;
    if input.source.len() > limits::SOURCE_BYTES {
        return Err(Error::Source(format!("error: the source is over {} MiB\n", limits::SOURCE_BYTES >> 20)));
    }
    let stack = DefaultStack::new(limits::STACK_BYTES);
    let stack =
        stack.map_err(|fault| Error::Source(format!("error: no memory for the compiler's stack: {fault}\n")))?;
    corosensei::on_stack(stack, || translate(input, &options))
}

fn translate(input: &Input, options: &Options) -> Result<Compiled, Error> {
    let (arena, mut sources, mut log) = (Bump::new(), Sources::default(), Diagnostics::new(options));
    let mut module = None;
    if let Ok(tokens) = preprocess::run(&arena, input, options, &mut sources, &mut log)
        && !log.has_errors()
    {
        let mut checker = Checker::new(&arena, &mut log, &sources, options, input.dialect);
        parse::run(&tokens, &mut checker);
        let Checker { program, log, .. } = checker;
        module = (!log.has_errors()).then(|| program.finish(log));
    }
    match module {
        Some(module) if !log.has_errors() => {
            Ok(Compiled { module, log: log.render(&sources), consulted: sources.consulted })
        }
        _ => Err(Error::Source(log.render(&sources))),
    }
}
