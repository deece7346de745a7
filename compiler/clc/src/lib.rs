//! The OpenCL C front end.

#![forbid(unsafe_code)]

use tandem_ir::Module;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Standard,
    /// With Intel's channels, pipes and hardware hints.
    IntelFpga,
}

/// One translation unit and the device that it is for.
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
}

/// Why there is no module, as text for the build log.
#[derive(Debug)]
pub enum Error {
    Options(String),
    Source(String),
}

pub fn compile(_input: &Input) -> Result<Compiled, Error> {
    todo!()
}
