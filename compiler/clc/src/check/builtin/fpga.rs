//! The built-ins of Intel's FPGA dialect: channels, and the hints for registers, loads and stores.

use super::Call;
use crate::Dialect;
use crate::ast::{Expr, Stmt};
use crate::check::Checker;
use crate::diagnostics::Result;
use crate::types::Type;

impl<'a> Checker<'a, '_> {
    pub(super) fn fpga_builtin(&mut self, call: Call<'a, '_>) -> Option<Result<Expr<'a>>> {
        Some(match call.name.text {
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
                self.cast(store, Type::Void, call.name.span)
            }),
            _ if self.dialect == Dialect::IntelFpga => return self.channel_builtin(call),
            _ => return None,
        })
    }

    fn channel_builtin(&mut self, call: Call<'a, '_>) -> Option<Result<Expr<'a>>> {
        let name = call.name.text;
        Some(match name.strip_suffix("_intel").or(name.strip_suffix("_altera"))? {
            "read_channel" => self.exactly(call).and_then(|[channel]| self.read_channel(call, channel, None)),
            "read_channel_nb" => {
                self.exactly(call).and_then(|[channel, valid]| self.read_channel(call, channel, Some(valid)))
            }
            "write_channel" => self.write_channel(call, true),
            "write_channel_nb" => self.write_channel(call, false),
            _ => return None,
        })
    }

    fn packet_type(&mut self, channel: Expr<'a>) -> Result<Type<'a>> {
        match channel.ty {
            Type::Channel(packet) => Ok(*packet),
            other => Err(self.error(channel.span, format!("expected a channel, found `{other}`"))),
        }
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
}
