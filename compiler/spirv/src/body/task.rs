//! The calls on a task sequence, which become traffic on the channels of [`crate::tasks`].

use smallvec::smallvec;
use spirv::Op as Spv;
use tandem_clc::emit::Lanes;
use tandem_ir::{AtomicOp, BinaryOp, Cast, ChannelId, Condition, Global, Op, Space, Type, Value};

use super::{Operation, Writer};
use crate::tasks::Task;
use crate::types::Kind;
use crate::types::Ty;
use crate::words::{first, split};
use crate::{Id, Result, ensure};
use tandem_ir::Terminator;

impl<'w> Writer<'w> {
    pub(super) fn task_operation(&mut self, operation: &Operation) -> Result<Option<Lanes>> {
        Ok(match operation.op {
            Spv::TaskSequenceCreateALTERA => Some(smallvec![self.create_sequence(first(operation.args)?)?]),
            Spv::TaskSequenceGetALTERA => Some(self.task_result(operation)?),
            _ => None,
        })
    }

    fn task(&self, function: Id) -> Result<(Id, &'w Task)> {
        let id = self.declarations.origins.root(function);
        Ok((id, self.declarations.tasks.all.get(&id).ok_or("no sequence of this function is created")?))
    }

    /// Replaces the owner of one copy of a task, and gives the old one.
    fn change_owner(&mut self, entry: u32, expected: Value, new: Value) -> Value {
        let (table, code) = (self.emit.global(self.declarations.tasks.owners), &mut self.emit.code);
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
        let fault = format!("more than {} task sequences of `{}` exist at once", task.entries.len(), task.name);
        self.require(has_one, &fault);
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
        let params = &self.declarations.function(id)?.params[task.first_argument..];
        let packet = self.packet(&task.arguments);
        ensure!(args.len() == params.len(), "`{}` takes {} arguments", task.name, params.len());
        for ((&arg, param), index) in args.iter().zip(params).zip(0..) {
            // If the result comes through a parameter, DPC++ 2024 casts each pointer to the type of the one before.
            let arg = if let Kind::Pointer(..) = param.ty.kind { self.uncast(arg)? } else { arg };
            let value = self.value(arg)?;
            let address = self.emit.code.ptr_offset(packet, task.arguments.member(index)?.1 as i64);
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

    /// Fails the kernel with a message unless a condition holds.
    fn require(&mut self, holds: Value, message: &str) {
        let [failed, next] = [(); 2].map(|()| self.emit.code.func.add_block());
        self.emit.code.branch(holds, next, failed);
        (self.emit.code.block, self.emit.code.func[failed].cold) = (failed, true);
        let (init, size) = (message.as_bytes().to_vec(), message.len() as u64 + 1);
        let text = self.emit.module.globals.push(Global { init, size, ..Default::default() });
        let text = self.emit.global(text);
        self.host_call("fail", &[text]);
        self.emit.code.terminate(Terminator::Stop);
        self.emit.code.block = next;
    }

    /// Room for a request or a response. An empty one is a byte of zero.
    pub fn packet(&mut self, ty: &Ty) -> Value {
        let packet = self.temporary(ty);
        if ty.size == 0 {
            let zero = self.emit.code.constant(Type::I8, 0);
            self.emit.code.store(Space::Private, packet, zero);
        }
        packet
    }

    /// Waits to move one packet through an element of a channel array.
    pub fn transfer(&mut self, channel: ChannelId, index: Value, packet: Value, writes: bool) {
        let handle = self.emit.code.push(Op::Channel(channel), Type::PTR, &[index]);
        self.emit.transfer([handle, packet], self.emit.module.channels[channel].packet_size, writes, true);
    }
}
