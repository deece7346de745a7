//! Calls of functions.

use spirv::Op as Spv;
use tandem_clc::emit::Lanes;
use tandem_ir::{Op, Type};

use super::{Operation, Writer};
use crate::symbols::Special;
use crate::words::{first, split};
use crate::{Id, Result, ensure};

impl Writer<'_> {
    pub(super) fn call_operation(&mut self, operation: &Operation) -> Result<Option<Lanes>> {
        match operation.op {
            Spv::ExtInst => self.opencl_instruction(operation).map(Some),
            Spv::FunctionCall => self.call(operation).map(Some),
            _ => Ok(None),
        }
    }

    fn call(&mut self, operation: &Operation) -> Result<Lanes> {
        let ([callee], ids) = split(operation.args)?;
        let (callee, args) = (self.declarations.function(callee)?, self.concatenated(ids)?);
        let declared = &self.emit.module.functions[callee.id];
        let wanted = declared.params().iter().map(|&param| declared.ty(param));
        ensure!(
            wanted.eq(args.iter().map(|&arg| self.emit.code.ty(arg))),
            "the arguments do not fit `{}`",
            declared.name
        );
        match callee.special {
            None => return Ok(self.emit.call(callee.id, &args, &callee.result.leaf_types()?)),
            Some(Special::Nothing) => {}
            Some(Special::Copy) => self.copy_instruction(Spv::CopyMemorySized, &first::<3>(ids)?)?,
            Some(Special::Fill) => self.fill(first(ids)?)?,
            Some(Special::AssertFail) => self.fail_assertion(ids)?,
        }
        self.undefined(&operation.ty)
    }

    fn fill(&mut self, [to, byte, count]: [Id; 3]) -> Result {
        let ((address, to), byte, count) = (self.pointer(to)?, self.scalar(byte)?, self.index(count, false)?);
        self.emit.code.push(Op::Fill(to.space.into()), Type::VOID, &[address, byte, count]);
        Ok(())
    }

    fn fail_assertion(&mut self, args: &[Id]) -> Result {
        let [condition, file, line, function] = first(args)?;
        let args = [self.pointer(condition)?.0, self.pointer(file)?.0, self.scalar(line)?, self.pointer(function)?.0];
        self.host_call("assert_fail", &args);
        self.emit.stop();
        Ok(())
    }
}
