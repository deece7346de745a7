//! Channels, pipes, and the other built-ins of Intel's FPGA dialect. A packet travels through a private temporary.

use tandem_ir::Access;

use super::Call;
use crate::Dialect;
use crate::ast::{Expr, Intrinsic, Operator, Stmt};
use crate::check::Checker;
use crate::diagnostics::Result;
use crate::types::Type;

impl<'a> Checker<'a, '_> {
    pub(super) fn fifo_builtin(&mut self, call: Call<'a, '_>) -> Option<Result<Expr<'a>>> {
        let Call { name, .. } = call;
        let is_fpga = self.dialect == Dialect::IntelFpga;
        let channel_call = name.text.strip_suffix("_intel").or(name.text.strip_suffix("_altera")).filter(|_| is_fpga);
        Some(match channel_call.unwrap_or(name.text) {
            "read_channel" if channel_call.is_some() => {
                self.exactly(call).and_then(|[channel]| self.read_channel(call, channel, None))
            }
            "read_channel_nb" if channel_call.is_some() => {
                self.exactly(call).and_then(|[channel, valid]| self.read_channel(call, channel, Some(valid)))
            }
            "write_channel" if channel_call.is_some() => self.write_channel(call, true),
            "write_channel_nb" if channel_call.is_some() => self.write_channel(call, false),
            "read_pipe" if call.args.len() == 4 => self.reserved_transfer(call, Access::ReadOnly),
            "write_pipe" if call.args.len() == 4 => self.reserved_transfer(call, Access::WriteOnly),
            "is_valid_reserve_id" => self.exactly(call).and_then(|[id]| {
                let id = self.convert(id, Type::Reservation)?;
                self.coerce(id, Type::BOOL)
            }),
            "get_pipe_num_packets" => self.pipe_fact(call, "pipe_fill"),
            "get_pipe_max_packets" => self.pipe_fact(call, "pipe_capacity"),
            "read_pipe" => self.pipe_transfer(call, Access::ReadOnly),
            "write_pipe" => self.pipe_transfer(call, Access::WriteOnly),
            "__fpga_reg" => self.exactly(call).map(|[value]| value),
            "__pipelined_load" | "__prefetching_load" | "__burst_coalesced_load" => {
                self.exactly(call).and_then(|[pointer]| self.load_through(pointer))
            }
            "__burst_coalesced_cached_load" => self.exactly(call).and_then(|[pointer, cache_bytes]| {
                self.integer(cache_bytes)?;
                self.load_through(pointer)
            }),
            "__pipelined_store" | "__burst_coalesced_store" => self.exactly(call).and_then(|[pointer, value]| {
                let store = self.store_through(pointer, value)?;
                self.cast(store, Type::Void, name.span)
            }),
            _ => return self.reservation_builtin(call),
        })
    }

    fn reservation_builtin(&mut self, call: Call<'a, '_>) -> Option<Result<Expr<'a>>> {
        let (action, direction) = call.name.text.strip_suffix("_pipe")?.rsplit_once('_')?;
        let access = match direction {
            "read" => Access::ReadOnly,
            "write" => Access::WriteOnly,
            _ => return None,
        };
        let function = match action {
            "reserve" => "pipe_reserve",
            "work_group_reserve" => "work_group_pipe_reserve",
            "sub_group_reserve" => "sub_group_pipe_reserve",
            "commit" => "pipe_commit",
            "work_group_commit" => "work_group_pipe_commit",
            "sub_group_commit" => "sub_group_pipe_commit",
            _ => return None,
        };
        Some(self.exactly(call).and_then(|[pipe, operand]| {
            self.pipe_end(pipe, access)?;
            if action.ends_with("commit") {
                let args = [pipe, self.convert(operand, Type::Reservation)?, self.direction(access, call)];
                return self.intrinsic(Intrinsic::Library(function), &args, Type::Void, call.name.span);
            }
            let args = [pipe, self.convert(operand, Type::UINT)?, self.direction(access, call)];
            let id = self.intrinsic(Intrinsic::Library(function), &args, Type::ULONG, call.name.span)?;
            self.coerce(id, Type::Reservation)
        }))
    }

    fn direction(&self, access: Access, call: Call<'a, '_>) -> Expr<'a> {
        self.constant(Type::INT, (access == Access::WriteOnly).into(), call.name.span)
    }

    fn reserved_transfer(&mut self, call: Call<'a, '_>, access: Access) -> Result<Expr<'a>> {
        let ([pipe, id, index, pointer], span) = (self.exactly(call)?, call.name.span);
        let (ty, _) = self.pipe_end(pipe, access)?;
        self.check_packet(pointer, ty)?;
        let (id, index) = (self.convert(id, Type::Reservation)?, self.convert(index, Type::UINT)?);
        let size = self.constant(Type::ULONG, ty.size().unwrap_or(0), span);
        let args = [pipe, id, index, pointer, size, self.direction(access, call)];
        self.intrinsic(Intrinsic::Library("pipe_access"), &args, Type::INT, span)
    }

    fn pipe_fact(&mut self, call: Call<'a, '_>, function: &'a str) -> Result<Expr<'a>> {
        match self.exactly(call)? {
            [pipe] if matches!(pipe.ty, Type::Pipe { .. }) => {
                self.intrinsic(Intrinsic::Library(function), &[pipe], Type::UINT, call.name.span)
            }
            _ => Err(self.no_overload(call)),
        }
    }

    fn check_packet(&mut self, pointer: Expr<'a>, ty: Type<'a>) -> Result<()> {
        if pointer.ty.target().is_some_and(|target| target.ty.matches(ty)) {
            return Ok(());
        }
        Err(self.error(pointer.span, format!("expected a pointer to `{ty}`, found `{}`", pointer.ty)))
    }

    fn load_through(&mut self, pointer: Expr<'a>) -> Result<Expr<'a>> {
        let object = self.dereference(pointer, pointer.span)?;
        self.value(object)
    }

    fn store_through(&mut self, pointer: Expr<'a>, value: Expr<'a>) -> Result<Expr<'a>> {
        let object = self.dereference(pointer, pointer.span)?;
        self.assign(object, value, pointer.span)
    }

    fn packet_type(&mut self, channel: Expr<'a>) -> Result<Type<'a>> {
        match channel.ty {
            Type::Channel(packet) => Ok(*packet),
            other => Err(self.error(channel.span, format!("expected a channel, found `{other}`"))),
        }
    }

    /// Moves a packet between a channel or pipe and a temporary, and gives whether it did.
    fn transfer(&mut self, call: Call<'a, '_>, packet: Expr<'a>, writes: bool, blocking: bool) -> Result<Expr<'a>> {
        let address = self.address_of(packet, call.name.span)?;
        self.intrinsic(Intrinsic::Transfer { writes, blocking }, &[call.args[0], address], Type::BOOL, call.name.span)
    }

    fn read_channel(&mut self, call: Call<'a, '_>, channel: Expr<'a>, valid: Option<Expr<'a>>) -> Result<Expr<'a>> {
        let ty = self.packet_type(channel)?;
        let (packet, clear) = self.temporary(ty, None, call.name.span)?;
        let read = self.transfer(call, packet, false, valid.is_none())?;
        match valid {
            Some(valid) => {
                let report = self.store_through(valid, read)?;
                self.sequence(&[clear, Stmt::Expr(report)], packet)
            }
            None => self.sequence(&[Stmt::Expr(read)], packet),
        }
    }

    fn write_channel(&mut self, call: Call<'a, '_>, blocking: bool) -> Result<Expr<'a>> {
        let [channel, value] = self.exactly(call)?;
        let ty = self.packet_type(channel)?;
        let value = self.convert(value, ty)?;
        let (packet, fill) = self.temporary(ty, Some(value), call.name.span)?;
        let written = self.transfer(call, packet, true, blocking)?;
        let result = self.coerce(written, if blocking { Type::Void } else { Type::BOOL })?;
        self.sequence(&[fill], result)
    }

    /// The packet type of a pipe that allows `wanted`, and whether it blocks.
    fn pipe_end(&mut self, pipe: Expr<'a>, wanted: Access) -> Result<(Type<'a>, bool)> {
        match pipe.ty {
            Type::Pipe { packet, access, blocking } if access == wanted => Ok((*packet, blocking)),
            other => {
                let wanted = if wanted == Access::ReadOnly { "read_only" } else { "write_only" };
                Err(self.error(pipe.span, format!("expected a `{wanted}` pipe, found `{other}`")))
            }
        }
    }

    fn pipe_transfer(&mut self, call: Call<'a, '_>, access: Access) -> Result<Expr<'a>> {
        let ([pipe, pointer], span) = (self.exactly(call)?, call.name.span);
        let (ty, blocking) = self.pipe_end(pipe, access)?;
        self.check_packet(pointer, ty)?;
        let [success, failure] = [0, u64::MAX].map(|status| self.constant(Type::INT, status, span));
        if access == Access::WriteOnly {
            let value = self.load_through(pointer)?;
            let (packet, fill) = self.temporary(ty, Some(value), span)?;
            let written = self.transfer(call, packet, true, blocking)?;
            let written = self.coerce(written, Type::INT)?;
            let status = self.arithmetic(Operator::Add, written, failure, span)?;
            return self.sequence(&[fill], status);
        }
        let (destination, hold) = self.temporary(pointer.ty, Some(pointer), span)?;
        let (packet, _) = self.temporary(ty, None, span)?;
        let (read, deliver) = (self.transfer(call, packet, false, blocking)?, self.store_through(destination, packet)?);
        if blocking {
            return self.sequence(&[hold, Stmt::Expr(read), Stmt::Expr(deliver)], success);
        }
        let delivered = self.sequence(&[Stmt::Expr(deliver)], success)?;
        let status = self.conditional(read, delivered, failure, span)?;
        self.sequence(&[hold], status)
    }
}
