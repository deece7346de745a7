//! Calls of functions.

use spirv::Op as Spv;
use tandem_clc::emit::Lanes;
use tandem_ir::{Function, Op, Type};

use super::{Operation, Writer};
use crate::symbols::Special;
use crate::types::Kind;
use crate::words::{first, split};
use crate::{Result, ensure};

impl Writer<'_> {
    pub(super) fn call_operation(&mut self, operation: &Operation) -> Result<Option<Lanes>> {
        if operation.op == Spv::ExtInst {
            return self.opencl_instruction(operation).map(Some);
        } else if operation.op != Spv::FunctionCall {
            return Ok(None);
        }
        let ([callee], ids) = split(operation.args)?;
        let (callee, args) = (self.declarations.function(callee)?, self.concatenated(ids)?);
        let declared: &Function = &self.emit.module.functions[callee.id];
        let fits = declared
            .params()
            .iter()
            .map(|&param| declared.ty(param))
            .eq(args.iter().map(|&arg| self.emit.code.ty(arg)));
        ensure!(fits, "the arguments do not fit `{}`", declared.name);
        match callee.special {
            None => return Ok(Some(self.emit.call(callee.id, &args, &callee.result.leaf_types()?))),
            Some(Special::Nothing) => {}
            Some(Special::Copy) => self.copy_instruction(Spv::CopyMemorySized, &first::<3>(ids)?)?,
            Some(Special::Fill) => {
                let [to, byte, count] = first(ids)?;
                let ((address, to), byte, count) = (self.pointer(to)?, self.scalar(byte)?, self.index(count, false)?);
                self.emit.code.push(Op::Fill(to.space.into()), Type::VOID, &[address, byte, count]);
            }
            Some(Special::AssertFail) => {
                let [condition, file, line, function] = self.values(ids)?;
                let is_text =
                    [&condition, &file, &function].iter().all(|text| matches!(text.ty.kind, Kind::Pointer(..)));
                ensure!(is_text && line.lanes.len() == 1, "the arguments are not those of `assert`");
                self.host_call("assert_fail", &[condition, file, line, function].map(|arg| arg.lanes[0]));
                self.emit.stop();
            }
        }
        self.undefined(&operation.ty).map(Some)
    }
}
