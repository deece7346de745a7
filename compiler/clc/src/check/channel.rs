//! Channels and arrays of them.

use tandem_ir::Channel;

use super::{Checker, Declared, Symbol};
use crate::ast::Expr;
use crate::ast::Operator;
use crate::diagnostics::Result;
use crate::hints::{self, Attribute, Subject};
use crate::limits;
use crate::source::Span;
use crate::types::{Qualified, Type};
use tandem_ir::ChannelId;

impl<'a> Checker<'a, '_> {
    pub fn declare_channel(&mut self, declared: &Declared<'a>) -> Result<()> {
        let Declared { name, span, ty: Qualified { ty, .. }, .. } = *declared;
        if self.function.is_some() {
            return Err(self.error(span, "a channel must be declared outside all functions"));
        }
        self.check_subjects(&declared.attributes, &[Subject::Fifo]);
        let id = match self.lookup(name) {
            Some(Symbol::Channel(id, earlier)) if earlier == ty => id,
            _ => {
                let (shape, pos) = (self.channel_shape(ty, span)?, self.sources.pos(span.at));
                let id = self.program.module.channels.push(Channel { name: name.to_owned(), pos, ..shape });
                self.declare(name, span, Symbol::Channel(id, ty))?;
                id
            }
        };
        let channel = &mut self.program.module.channels[id];
        if let Some(name) = hints::find(&declared.attributes, "io").and_then(Attribute::text) {
            channel.io = Some(name.to_owned());
        }
        if let Some(depth) = hints::find(&declared.attributes, "depth") {
            match depth.int(0).map(u32::try_from) {
                Some(Ok(value)) => channel.depth = value,
                _ => self.log.warn(depth.span, "a negative depth is ignored"),
            }
        }
        Ok(())
    }

    fn channel_shape(&mut self, mut ty: Type<'a>, span: Span) -> Result<Channel> {
        let (mut channel, mut count) = (Channel::default(), 1u64);
        while let Type::Array(element, length) = ty {
            let length = length.ok_or_else(|| self.error(span, "an array of channels needs a length"))?;
            count = count.saturating_mul(length.max(1));
            channel.dimensions.push(length as u32);
            ty = *element;
        }
        if count > limits::CHANNELS {
            return Err(self.error(span, format!("this array has more than {} channels", limits::CHANNELS)));
        }
        if let Type::Channel(packet) = ty {
            channel.packet_size = packet.size().unwrap_or(0) as u32;
        }
        Ok(channel)
    }

    pub(super) fn channel_index(
        &mut self,
        id: ChannelId,
        outer: Expr<'a>,
        index: Expr<'a>,
        length: u64,
    ) -> Result<Expr<'a>> {
        let (index, _) = self.promoted_integer(index)?;
        let known = index.is_literal.then(|| self.known_integer(index)).flatten();
        if let Some(outside) = known.filter(|known| !(0..length.into()).contains(known)) {
            let name = &self.program.module.channels[id].name;
            self.log.warn(index.span, format!("the index {outside} is outside the {length} channels of `{name}`"));
        }
        let (span, index) = (index.span, self.coerce(index, Type::LONG)?);
        let skipped = self.arithmetic(Operator::Mul, outer, self.constant(Type::LONG, length, span), span)?;
        self.arithmetic(Operator::Add, skipped, index, span)
    }
}
