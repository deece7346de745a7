//! Structs, unions and enums: their tags and their layout.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use tandem_ir::Space;

use super::{Checker, Declared};
use crate::diagnostics::Result;
use crate::hints::{self, Attribute};
use crate::lexer::Token;
use crate::source::Span;
use crate::types::{Field, Layout, Qualified, Record, Type};

impl<'a> Checker<'a, '_> {
    /// The struct or union behind a tag, which may be empty. If `declares`, tags of outer scopes do not count.
    pub fn record(&mut self, tag: Token<'a>, is_union: bool, declares: bool) -> Result<&'a Record<'a>> {
        let known = if declares { self.tags.find_innermost(tag.text) } else { self.tags.find(tag.text) };
        let Some(known) = known else {
            let record = &*self.arena.alloc(Record { is_union, name: Cell::new(tag.text), layout: Cell::new(None) });
            if !tag.text.is_empty() {
                self.tags.bind(tag.text, tag.span, Type::Record(record));
            }
            return Ok(record);
        };
        match known.meaning {
            Type::Record(record) if record.is_union == is_union => Ok(record),
            _ => {
                let message = format!("`{}` is the tag of another kind of type", tag.text);
                Err(self.log.conflict(tag.span, message, known.span))
            }
        }
    }

    pub fn lay_out(
        &mut self,
        record: &'a Record<'a>,
        members: &[Declared<'a>],
        attributes: &[Attribute],
        span: Span,
    ) -> Result<()> {
        if record.layout.get().is_some() {
            return Err(self.error(span, format!("`{}` is defined twice", Type::Record(record))));
        }
        let mut align = self.asked_alignment(attributes)?.unwrap_or(1);
        let (mut fields, mut names, mut size) = (Vec::with_capacity(members.len()), FxHashMap::default(), 0u64);
        for (index, member) in members.iter().enumerate() {
            let Declared { name, ty, .. } = *member;
            if let Some(earlier) = names.insert(name, member.span).filter(|_| !name.is_empty()) {
                return Err(self.log.conflict(member.span, format!("there are two members called `{name}`"), earlier));
            }
            let bytes = self.member_size(member, index + 1 == members.len())?;
            let own = self.member_alignment(member, hints::find(attributes, "packed").is_some())?;
            let offset = if record.is_union { 0 } else { size.next_multiple_of(own.into()) };
            (size, align) = (size.max(offset + bytes), align.max(own));
            fields.push(Field { name, ty, offset });
        }
        let depth = 1 + fields.iter().map(|field| field.ty.ty.depth()).max().unwrap_or(0);
        let (fields, size) = (self.arena.alloc_slice_copy(&fields), size.next_multiple_of(align.into()));
        let by_name = self.arena.alloc_slice_fill_iter(0..fields.len());
        by_name.sort_by_key(|&index| fields[index].name);
        record.layout.set(Some(self.arena.alloc(Layout { fields, by_name, size, align, depth })));
        self.within_limits(Type::Record(record), span).map(drop)
    }

    /// Packing overrides the alignment of a member's type, but not an attribute of the member itself.
    fn member_alignment(&mut self, member: &Declared<'a>, is_record_packed: bool) -> Result<u32> {
        let is_packed = is_record_packed || hints::find(&member.attributes, "packed").is_some();
        let align = if is_packed { self.asked_alignment(&member.attributes)?.unwrap_or(1) } else { member.ty.align() };
        Ok(align.min(self.packing.unwrap_or(align)))
    }

    fn member_size(&mut self, member: &Declared<'a>, is_last: bool) -> Result<u64> {
        let Qualified { ty, qualifiers } = member.ty;
        let fault = match ty.size() {
            _ if member.params.is_some() => "a member cannot be a function".to_owned(),
            _ if qualifiers.space() != Space::Private => "a member has the address space of its struct".to_owned(),
            Some(size) if !ty.innermost().is_handle() => return Ok(size),
            None if is_last && matches!(ty, Type::Array(..)) => return Ok(0),
            _ => format!("a member cannot have the type `{ty}`"),
        };
        Err(self.error(member.span, fault))
    }

    pub fn enumeration(&mut self, tag: Token<'a>) -> Result<Type<'a>> {
        let known = self.tag(tag.text).filter(|ty| ty.is_integer());
        known.ok_or_else(|| self.error(tag.span, format!("`enum {}` is not defined", tag.text)))
    }

    pub fn declare_enumeration(&mut self, tag: Token<'a>, ty: Type<'a>) -> Result<()> {
        if let Some(earlier) = self.tags.find_innermost(tag.text) {
            return Err(self.log.conflict(tag.span, format!("the tag `{}` is defined twice", tag.text), earlier.span));
        }
        if !tag.text.is_empty() {
            self.tags.bind(tag.text, tag.span, ty);
        }
        Ok(())
    }
}
