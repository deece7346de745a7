//! Types made from other types.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use tandem_ir::Space;

use super::{Checker, Declared};
use crate::ast::Expr;
use crate::diagnostics::Result;
use crate::emit::{Number, Shape};
use crate::hints::{self, Attribute};
use crate::lexer::Token;
use crate::limits;
use crate::source::Span;
use crate::types::{Field, Layout, Qualified, Qualifiers, Record, Type};

/// What `aligned` without a number asks for: the alignment of `long16`.
const LARGEST_ALIGNMENT: i64 = 128;

impl<'a> Checker<'a, '_> {
    pub fn pointer_type(&mut self, mut target: Qualified<'a>, span: Span) -> Result<Type<'a>> {
        if target.ty.innermost().is_handle() || target.ty == Type::Sampler {
            return Err(self.error(span, format!("there are no pointers to `{}`", target.ty)));
        }
        target.qualifiers.space.get_or_insert(if self.options.version >= 200 {
            Space::Generic
        } else {
            Space::Private
        });
        self.within_limits(Type::Pointer(self.arena.alloc(target)), span)
    }

    pub fn array_type(&mut self, element: Type<'a>, length: Option<u64>, span: Span) -> Result<Type<'a>> {
        if element.size().is_none() || matches!(element, Type::Image(..) | Type::Pipe { .. }) {
            return Err(self.error(span, format!("there are no arrays of `{element}`")));
        }
        self.within_limits(Type::Array(self.arena.alloc(element), length), span)
    }

    pub fn array_length(&mut self, length: Expr<'a>) -> Result<u64> {
        let (length, _) = self.promoted_integer(length)?;
        match self.known_integer(length).map(u64::try_from) {
            Some(Ok(length)) => Ok(length),
            Some(Err(_)) => Err(self.error(length.span, "the length of this array is negative")),
            None => Err(self.error(length.span, "the length of an array must be known while compiling")),
        }
    }

    fn within_limits(&mut self, ty: Type<'a>, span: Span) -> Result<Type<'a>> {
        if ty.depth() > limits::NESTING {
            return Err(self.log.fatal(span, format!("this type nests more than {} deep", limits::NESTING)));
        }
        if ty.size().is_some_and(|size| size > limits::OBJECT_BYTES) {
            return Err(self.error(span, format!("this type is larger than {} GiB", limits::OBJECT_BYTES >> 30)));
        }
        Ok(ty)
    }

    pub fn narrow_type(&mut self, width: i128, signed: bool, span: Span) -> Result<Type<'a>> {
        match width {
            1..=64 => Ok(Type::Scalar(Number::Narrow { bits: width as u16, signed })),
            _ => Err(self.error(span, format!("an integer has 1 to 64 bits, not {width}"))),
        }
    }

    /// Applies the attributes that make a vector or a narrow integer of a scalar type.
    pub fn apply_type_attributes(&mut self, ty: Type<'a>, attributes: &[Attribute]) -> Result<Type<'a>> {
        let changes_type =
            |attribute: &&Attribute| matches!(attribute.name, "ext_vector_type" | "vector_size" | "ap_int");
        let Some(attribute) = attributes.iter().find(changes_type) else { return Ok(ty) };
        let count = attribute.int(0).unwrap_or(0);
        let (number, lanes) = match (attribute.name, ty.number()) {
            ("ap_int", Some(Number::Int { signed, .. })) => {
                return self.narrow_type(count.into(), signed, attribute.span);
            }
            ("ap_int", _) | (_, None | Some(Number::Bool | Number::Narrow { .. })) => {
                return Err(self.error(attribute.span, format!("`{}` does not apply to `{ty}`", attribute.name)));
            }
            ("vector_size", Some(number)) => (number, count / number.bytes() as i64),
            (_, Some(number)) => (number, count),
        };
        match lanes {
            1..=16 => Ok(Shape { number, lanes: lanes as u8 }.into()),
            _ => Err(self.error(attribute.span, format!("a vector has up to 16 elements, not {lanes}"))),
        }
    }

    pub fn apply_alignment(&mut self, qualifiers: &mut Qualifiers, attributes: &[Attribute]) -> Result<()> {
        for attribute in attributes.iter().filter(|attribute| attribute.name == "aligned") {
            let bytes = attribute.int(0).unwrap_or(LARGEST_ALIGNMENT);
            let valid = u32::try_from(bytes).ok().filter(|bytes| bytes.is_power_of_two());
            let fault = || format!("an alignment must be a power of two, not {bytes}");
            qualifiers.align = qualifiers.align.max(valid.ok_or_else(|| self.error(attribute.span, fault()))?);
        }
        Ok(())
    }

    /// The struct or union behind a tag, which may be empty. If `declares`, tags of outer scopes do not count.
    pub fn record(&mut self, tag: Token<'a>, is_union: bool, declares: bool) -> Result<&'a Record<'a>> {
        match if declares { self.tags.find_innermost(tag.text) } else { self.tags.find(tag.text) } {
            Some(known) => match known.meaning {
                Type::Record(record) if record.is_union == is_union => Ok(record),
                _ => Err(self.log.conflict(
                    tag.span,
                    format!("`{}` is the tag of another kind of type", tag.text),
                    known.span,
                )),
            },
            None => {
                let record =
                    &*self.arena.alloc(Record { is_union, name: Cell::new(tag.text), layout: Cell::new(None) });
                if !tag.text.is_empty() {
                    self.tags.bind(tag.text, tag.span, Type::Record(record));
                }
                Ok(record)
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
        let mut whole = Qualifiers { align: 1, ..Qualifiers::default() };
        self.apply_alignment(&mut whole, attributes)?;
        let (mut fields, mut names, mut size) = (Vec::with_capacity(members.len()), FxHashMap::default(), 0u64);
        for (index, member) in members.iter().enumerate() {
            let Declared { name, ty, .. } = *member;
            if let Some(earlier) = names.insert(name, member.span).filter(|_| !name.is_empty()) {
                return Err(self.log.conflict(member.span, format!("there are two members called `{name}`"), earlier));
            }
            let bytes = self.member_size(member, index + 1 == members.len())?;
            let is_packed = [attributes, &member.attributes].iter().any(|list| hints::find(list, "packed").is_some());
            let align = if is_packed { ty.qualifiers.align.max(1) } else { ty.align() };
            let align = align.min(self.packing.unwrap_or(align));
            let offset = if record.is_union { 0 } else { size.next_multiple_of(align.into()) };
            (size, whole.align) = (size.max(offset + bytes), whole.align.max(align));
            fields.push(Field { name, ty, offset });
        }
        let depth = 1 + fields.iter().map(|field| field.ty.ty.depth()).max().unwrap_or(0);
        let (fields, size) = (self.arena.alloc_slice_copy(&fields), size.next_multiple_of(whole.align.into()));
        record.layout.set(Some(self.arena.alloc(Layout { fields, size, align: whole.align, depth })));
        self.within_limits(Type::Record(record), span).map(drop)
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
        let known = self.tags.find(tag.text).map(|binding| binding.meaning).filter(|ty| ty.is_integer());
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

    /// Answers `sizeof`, `_Alignof` or `vec_step`.
    pub fn type_query(&mut self, keyword: Token, ty: Qualified<'a>) -> Result<Expr<'a>> {
        let (result, value) = match keyword.text {
            "vec_step" => (Type::INT, ty.ty.shape().map(|shape| shape.stride())),
            "sizeof" if ty.ty == Type::Void => (Type::ULONG, Some(1)),
            "sizeof" => (Type::ULONG, ty.ty.size()),
            _ => (Type::ULONG, Some(ty.align().into())),
        };
        let fault = || format!("`{}` does not apply to `{}`", keyword.text, ty.ty);
        let value = value.ok_or_else(|| self.error(keyword.span, fault()))?;
        Ok(self.constant(result, value, keyword.span))
    }
}
