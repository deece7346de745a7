//! Pipes, and the calls on a task sequence, which become traffic on channels.

use smallvec::smallvec;
use spirv::Op as Spv;
use tandem_clc::emit::{Lanes, Number};
use tandem_ir::{AtomicOp, BinaryOp, Cast, ChannelId, Condition, Op, Space, Type, Value};

use super::{Operation, Writer};
use crate::tasks::Task;
use crate::types::Kind;
use crate::words::{first, split};
use crate::{Id, Result, ensure};

impl<'w> Writer<'w> {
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
            Spv::TaskSequenceCreateALTERA => self.create_sequence(first(operation.args)?)?,
            Spv::TaskSequenceGetALTERA => return self.task_result(operation).map(Some),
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
            Spv::ReserveReadPipePackets | Spv::ReserveWritePipePackets => (
                "pipe_reserve".to_owned(),
                [&self.concatenated(&first::<2>(args)?)?[..], &[writes]].concat(),
                Number::ULONG,
            ),
            Spv::GroupReserveReadPipePackets | Spv::GroupReserveWritePipePackets => {
                let [scope, pipe, count] = first(args)?;
                let name = format!("{}_pipe_reserve", self.scope_name(scope)?);
                (name, vec![self.scalar(pipe)?, self.scalar(count)?, writes], Number::ULONG)
            }
            Spv::ReservedReadPipe | Spv::ReservedWritePipe => {
                let ([pipe, reservation, index, packet, size], mut values) = (first(args)?, Vec::new());
                values.extend(self.concatenated(&[pipe, reservation, index, packet])?);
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
        let (args, bytes) = ([self.scalar(pipe)?, self.pointer(packet)?.0], self.known(size)? as u32);
        if let Op::Channel(channel) = self.emit.code.func[args[0]].op {
            let channel = &self.emit.module.channels[channel];
            ensure!(
                channel.packet_size == bytes,
                "pipe `{}` has packets of {} bytes",
                channel.name,
                channel.packet_size
            );
        }
        let blocking = !matches!(op, Spv::ReadPipe | Spv::WritePipe);
        let reads = matches!(op, Spv::ReadPipe | Spv::ReadPipeBlockingALTERA);
        let op = if reads { Op::PipeRead { bytes, blocking } } else { Op::PipeWrite { bytes, blocking } };
        Ok(self.emit.code.push(op, Type::BOOL, &args))
    }

    fn task(&self, function: Id) -> Result<(Id, &'w Task)> {
        let id = self.declarations.origins.root(function);
        Ok((id, self.declarations.tasks.all.get(&id).ok_or("no sequence of this function is created")?))
    }

    /// Replaces the owner of one copy of a task, and gives the old one.
    fn change_owner(&mut self, entry: u32, expected: Value, new: Value) -> Value {
        let code = &mut self.emit.code;
        let table = code.push(Op::Global(self.declarations.tasks.owners), Type::PTR, &[]);
        let address = code.ptr_offset(table, 8 * i64::from(entry));
        code.push(Op::Atomic(AtomicOp::CompareExchange, Space::Global), Type::I64, &[address, expected, new])
    }

    fn owner(&mut self, object: Id) -> Result<Value> {
        let address = self.pointer(object)?.0;
        Ok(self.emit.code.cast(Cast::Bitcast, Type::I64, address))
    }

    /// Claims the first free copy, and gives its number.
    fn create_sequence(&mut self, [object, function]: [Id; 2]) -> Result<Value> {
        let (owner, (_, task)) = (self.owner(object)?, self.task(function)?);
        let (mut copy, mut has_one) = (self.emit.code.constant(Type::I64, 0), self.emit.code.constant(Type::BOOL, 0));
        for (entry, number) in task.entries.clone().zip(0..) {
            // Once a copy is claimed, this expects an owner of 1, which none has.
            let expected = self.emit.code.cast(Cast::ZExt, Type::I64, has_one);
            let (old, code) = (self.change_owner(entry, expected, owner), &mut self.emit.code);
            let (is_claimed, number) = (code.compare(Condition::Eq, old, expected), code.constant(Type::I64, number));
            (copy, has_one) = (code.select(is_claimed, number, copy), code.binary(BinaryOp::Or, has_one, is_claimed));
        }
        self.require(
            has_one,
            &format!("more than {} task sequences of `{}` exist at once", task.entries.len(), task.name),
        );
        Ok(copy)
    }

    pub(super) fn release_sequence(&mut self, args: &[u32]) -> Result {
        let (owner, nobody) = (self.owner(first::<1>(args)?[0])?, self.emit.code.constant(Type::I64, 0));
        (0..self.declarations.tasks.entry_count).for_each(|entry| _ = self.change_owner(entry, owner, nobody));
        Ok(())
    }

    /// A capacity is the least that the channel must hold.
    fn deepen(&mut self, channel: ChannelId, capacity: Id) -> Result {
        let capacity = self.known(capacity)? as u32;
        let channel = &mut self.emit.module.channels[channel];
        channel.depth = channel.depth.max(capacity);
        Ok(())
    }

    pub(super) fn start_task(&mut self, args: &[u32]) -> Result {
        let ([_, function, copy, capacity], args) = split(args)?;
        let ((id, task), copy) = (self.task(function)?, self.index(copy, false)?);
        let (params, packet) =
            (&self.declarations.function(id)?.params[task.first_argument..], self.packet(&task.arguments));
        ensure!(args.len() == params.len(), "`{}` takes {} arguments", task.name, params.len());
        for ((&arg, param), index) in args.iter().zip(params).zip(0..) {
            // If the result comes through a parameter, DPC++ 2024 casts each pointer to the type of the one before.
            let arg = if let Kind::Pointer(..) = param.ty.kind { self.uncast(arg)? } else { arg };
            let (value, address) =
                (self.value(arg)?, self.emit.code.ptr_offset(packet, task.arguments.member(index)?.1 as i64));
            self.check(&param.ty, &value.lanes)?;
            match &param.by_value {
                Some(object) => {
                    self.emit.code.copy((Space::Private, address), (value.space, value.lanes[0]), object.size)
                }
                None => self.store(Space::Private.into(), &param.ty, address, &value.lanes)?,
            }
        }
        self.deepen(task.requests, capacity)?;
        self.transfer(task.requests, copy, packet, true);
        Ok(())
    }

    fn uncast(&mut self, id: Id) -> Result<Id> {
        let is_pointer = matches!(self.value(id)?.ty.kind, Kind::Pointer(..));
        Ok(if is_pointer { id } else { self.declarations.origins.root(id) })
    }

    fn task_result(&mut self, operation: &Operation) -> Result<Lanes> {
        let [_, function, copy, capacity] = first(operation.args)?;
        let ((_, task), copy) = (self.task(function)?, self.index(copy, false)?);
        let result = &task.result;
        let packet = self.temporary(result);
        self.deepen(task.responses, capacity)?;
        self.transfer(task.responses, copy, packet, false);
        self.load(Space::Private.into(), result, packet)
    }
}
