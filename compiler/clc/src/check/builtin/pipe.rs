//! Pipes and their reservations.

use tandem_ir::Access;

use super::Call;
use crate::ast::{Expr, Intrinsic, Operator, Stmt};
use crate::check::Checker;
use crate::diagnostics::Result;
use crate::types::{Type, access_name};

impl<'a> Checker<'a, '_> {
    pub(super) fn pipe_builtin(&mut self, call: Call<'a, '_>) -> Option<Result<Expr<'a>>> {
        Some(match (call.name.text, call.args.len()) {
            ("read_pipe", 4) => self.reserved_transfer(call, Access::ReadOnly),
            ("write_pipe", 4) => self.reserved_transfer(call, Access::WriteOnly),
            ("read_pipe", _) => self.read_pipe(call),
            ("write_pipe", _) => self.write_pipe(call),
            ("get_pipe_num_packets", _) => self.pipe_fact(call, "pipe_fill"),
            ("get_pipe_max_packets", _) => self.pipe_fact(call, "pipe_capacity"),
            ("is_valid_reserve_id", _) => self.exactly(call).and_then(|[id]| {
                let id = self.convert(id, Type::Reservation)?;
                self.coerce(id, Type::BOOL)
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

    /// The packet type of a pipe that allows `wanted`, and whether it blocks.
    fn pipe_end(&mut self, pipe: Expr<'a>, wanted: Access) -> Result<(Type<'a>, bool)> {
        match pipe.ty {
            Type::Pipe { packet, access, blocking } if access == wanted => Ok((*packet, blocking)),
            other => Err(self.error(pipe.span, format!("expected a `{}` pipe, found `{other}`", access_name(wanted)))),
        }
    }

    /// Gives 0 for success, else -1.
    fn write_pipe(&mut self, call: Call<'a, '_>) -> Result<Expr<'a>> {
        let ([pipe, pointer], span) = (self.exactly(call)?, call.name.span);
        let (ty, blocking) = self.pipe_end(pipe, Access::WriteOnly)?;
        self.check_packet(pointer, ty)?;
        let value = self.load_through(pointer)?;
        let (packet, fill) = self.temporary(ty, Some(value), span)?;
        let written = self.transfer(call, packet, true, blocking)?;
        let written = self.coerce(written, Type::INT)?;
        let status = self.arithmetic(Operator::Add, written, self.constant(Type::INT, u64::MAX, span), span)?;
        self.sequence(&[fill], status)
    }

    /// Gives 0 for success, else -1 and leaves the destination alone.
    fn read_pipe(&mut self, call: Call<'a, '_>) -> Result<Expr<'a>> {
        let ([pipe, pointer], span) = (self.exactly(call)?, call.name.span);
        let (ty, blocking) = self.pipe_end(pipe, Access::ReadOnly)?;
        self.check_packet(pointer, ty)?;
        let [success, failure] = [0, u64::MAX].map(|status| self.constant(Type::INT, status, span));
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
