//! Types made from other types.

use tandem_ir::Space;

use super::Checker;
use crate::ast::Expr;
use crate::diagnostics::Result;
use crate::emit::Number;
use crate::lexer::Token;
use crate::limits;
use crate::source::Span;
use crate::types::{Qualified, Type};

impl<'a> Checker<'a, '_> {
    pub fn pointer_type(&mut self, mut target: Qualified<'a>, span: Span) -> Result<Type<'a>> {
        if target.ty.innermost().is_handle() || target.ty == Type::Sampler {
            return Err(self.error(span, format!("there are no pointers to `{}`", target.ty)));
        }
        let unnamed = if self.options.is_2_0_or_later() { Space::Generic } else { Space::Private };
        target.qualifiers.space.get_or_insert(unnamed);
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

    pub(super) fn within_limits(&mut self, ty: Type<'a>, span: Span) -> Result<Type<'a>> {
        if ty.depth() > limits::NESTING {
            return Err(self.log.fatal(span, format!("this type nests more than {} deep", limits::NESTING)));
        }
        if ty.size().is_some_and(|size| size > limits::OBJECT_BYTES) {
            return Err(self.error(span, format!("this type is larger than {} GiB", limits::OBJECT_BYTES >> 30)));
        }
        Ok(ty)
    }

    pub fn narrow_type(&mut self, width: i128, signed: bool, span: Span) -> Result<Type<'a>> {
        match u16::try_from(width) {
            Ok(bits @ 1..=limits::INTEGER_BITS) => Ok(Type::Scalar(Number::Narrow { bits, signed })),
            _ => Err(self.error(span, format!("an integer has 1 to {} bits, not {width}", limits::INTEGER_BITS))),
        }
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
