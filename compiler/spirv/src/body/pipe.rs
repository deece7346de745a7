//! Pipes and their reservations.

use smallvec::smallvec;
use spirv::Op as Spv;
use tandem_clc::emit::{Lanes, Number};
use tandem_ir::{Cast, Channel, Condition, Op, Type, Value};

use super::{Operation, Writer};
use crate::words::first;
use crate::{Result, ensure};

impl Writer<'_> {
    pub(super) fn pipe_operation(&mut self, operation: &Operation) -> Result<Option<Lanes>> {
        let value = match operation.op {
            Spv::CreatePipeFromPipeStorage => {
                let storage = self.scalar(first::<1>(operation.args)?[0])?;
                let is_known = matches!(self.emit.code.func[storage].op, Op::Channel(_) | Op::Select | Op::Param);
                ensure!(is_known, "the pipe's storage is not a variable of the program");
                storage
            }
            Spv::ReadPipe | Spv::WritePipe => {
                // The status is 0 for success, else -1.
                let moved = self.pipe_transfer(operation.op, operation.args)?;
                let failed = self.emit.code.not(moved);
                self.emit.code.cast(Cast::SExt, Type::I32, failed)
            }
            op => return self.reservation(op, operation.args),
        };
        Ok(Some(smallvec![value]))
    }

    /// The library has a reservation as an integer, which is 0 if it failed.
    fn reservation(&mut self, op: Spv, args: &[u32]) -> Result<Option<Lanes>> {
        let writes =
            matches!(op, Spv::ReserveWritePipePackets | Spv::GroupReserveWritePipePackets | Spv::ReservedWritePipe);
        let writes = self.emit.code.constant(Type::I32, writes.into());
        let (name, args, result) = match op {
            Spv::ReserveReadPipePackets | Spv::ReserveWritePipePackets => {
                let [pipe, count] = first(args)?;
                ("pipe_reserve".to_owned(), vec![self.scalar(pipe)?, self.scalar(count)?, writes], Number::ULONG)
            }
            Spv::GroupReserveReadPipePackets | Spv::GroupReserveWritePipePackets => {
                let [scope, pipe, count] = first(args)?;
                let name = format!("{}_pipe_reserve", self.scope_name(scope)?);
                (name, vec![self.scalar(pipe)?, self.scalar(count)?, writes], Number::ULONG)
            }
            Spv::ReservedReadPipe | Spv::ReservedWritePipe => {
                let [pipe, reservation, index, packet, size] = first(args)?;
                let mut values = self.concatenated(&[pipe, reservation, index, packet])?.to_vec();
                values.extend([self.index(size, false)?, writes]);
                ("pipe_access".to_owned(), values, Number::INT)
            }
            Spv::GetNumPipePackets | Spv::GetMaxPipePackets => {
                let name = if op == Spv::GetNumPipePackets { "pipe_fill" } else { "pipe_capacity" };
                (name.to_owned(), vec![self.scalar(first::<1>(args)?[0])?], Number::UINT)
            }
            Spv::IsValidReserveId => {
                let reservation = self.scalar(first::<1>(args)?[0])?;
                return Ok(Some(smallvec![self.emit.code.compare_const(Condition::Ne, reservation, 0)]));
            }
            _ => return Ok(None),
        };
        Ok(Some(self.emit.import(&name, &args, Some(result.into()))))
    }

    pub(super) fn commit(&mut self, op: Spv, args: &[u32]) -> Result {
        let (name, operands) = if let Spv::CommitReadPipe | Spv::CommitWritePipe = op {
            ("pipe_commit".to_owned(), first(args)?)
        } else {
            let [scope, pipe, reservation] = first(args)?;
            (format!("{}_pipe_commit", self.scope_name(scope)?), [pipe, reservation])
        };
        let writes = matches!(op, Spv::CommitWritePipe | Spv::GroupCommitWritePipe);
        let writes = self.emit.code.constant(Type::I32, writes.into());
        let args = [&self.concatenated(&operands)?[..], &[writes]].concat();
        self.emit.import(&name, &args, None);
        Ok(())
    }

    /// Gives whether a packet moved.
    pub(super) fn pipe_transfer(&mut self, op: Spv, args: &[u32]) -> Result<Value> {
        let [pipe, packet, size] = first(args)?;
        let (pipe, packet, bytes) = (self.scalar(pipe)?, self.pointer(packet)?.0, self.known(size)? as u32);
        if let Op::Channel(channel) = self.emit.code.func[pipe].op {
            let Channel { name, packet_size, .. } = &self.emit.module.channels[channel];
            ensure!(*packet_size == bytes, "pipe `{name}` has packets of {packet_size} bytes");
        }
        let blocking = !matches!(op, Spv::ReadPipe | Spv::WritePipe);
        let writes = matches!(op, Spv::WritePipe | Spv::WritePipeBlockingALTERA);
        Ok(self.emit.transfer([pipe, packet], bytes, writes, blocking))
    }
}
