//! Code for x86-64 with AVX2 or AVX-512: select, improve, allocate, emit.

mod allocate;
mod assemble;
mod emit;
mod frame;
mod improve;
mod layout;
mod machine;
mod opcode;
mod select;

use tandem_ir::Function;

use crate::{Code, Error, Tuning};

#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub avx512: bool,
    pub tuning: Tuning,
}

impl Target {
    /// The size of a vector register.
    fn vector_bytes(self) -> u32 {
        if self.avx512 { 64 } else { 32 }
    }

    fn vector_registers(self) -> usize {
        if self.avx512 { 32 } else { 16 }
    }
}

pub(crate) fn compile(func: &Function, target: Target) -> Result<Code, Error> {
    let mut program = select::select(func, target)?;
    improve::improve(&mut program);
    let failed = |reason| Error(format!("cannot compile `{}`: {reason}", func.name));
    let allocation = allocate::allocate(&program).map_err(failed)?;
    emit::emit(&program, &allocation).map_err(failed)
}
