//! Reaching parts of objects: subscripts, members, vector components and pointers.

use tandem_ir::Space;

use super::Checker;
use crate::ast::{Expr, ExprKind};
use crate::diagnostics::Result;
use crate::emit::{Number, Shape};
use crate::lexer::Token;
use crate::source::Span;
use crate::types::{Field, Qualified, Qualifiers, Type};

impl<'a> Checker<'a, '_> {
    pub fn dereference(&mut self, pointer: Expr<'a>, span: Span) -> Result<Expr<'a>> {
        let (pointer, Qualified { ty, qualifiers }) = self.pointer(pointer)?;
        self.node(ExprKind::Deref(pointer), ty, Some(qualifiers), span)
    }

    pub fn address_of(&mut self, object: Expr<'a>, span: Span) -> Result<Expr<'a>> {
        let Some(qualifiers) = object.object else {
            return Err(self.error(span, format!("a value of type `{}` has no address", object.ty)));
        };
        match object.kind {
            ExprKind::Swizzle(..) | ExprKind::Lane(..) => {
                return Err(self.error(span, "an element of a vector has no address"));
            }
            ExprKind::Variable(variable) => variable.is_addressed.set(true),
            _ => {}
        }
        let pointer = self.pointer_type(Qualified { ty: object.ty, qualifiers }, span)?;
        self.make(ExprKind::AddressOf(object), pointer, span)
    }

    pub fn subscript(&mut self, base: Expr<'a>, index: Expr<'a>, span: Span) -> Result<Expr<'a>> {
        match (base.kind, base.ty) {
            (ExprKind::Channel(id, outer), Type::Array(element, Some(length))) => {
                let flat = self.channel_index(id, outer, index, length)?;
                self.make(ExprKind::Channel(id, flat), *element, span)
            }
            (_, Type::Vector(number, lanes)) => {
                let (index, _) = self.promoted_integer(index)?;
                let kind = match index.is_literal.then(|| self.known_integer(index)).flatten() {
                    Some(lane) if (0..lanes.into()).contains(&lane) => {
                        return self.swizzle(base, number, &[lane as u8], span);
                    }
                    _ => ExprKind::Lane(base, self.coerce(index, Type::LONG)?),
                };
                self.node(kind, Type::Scalar(number), base.object, span)
            }
            (_, Type::Array(..) | Type::Pointer(_)) => {
                let pointer = self.value(base)?;
                let element = self.offset(pointer, index, 1, span)?;
                self.dereference(element, span)
            }
            _ if base.ty.is_integer() && matches!(index.ty, Type::Array(..) | Type::Pointer(_)) => {
                self.subscript(index, base, span)
            }
            (_, ty) => Err(self.error(span, format!("`{ty}` cannot be indexed"))),
        }
    }

    /// The fields, with their indices, that lead to a member through any anonymous structs and unions.
    pub fn member_path(&mut self, whole: Type<'a>, name: Token) -> Result<Vec<(usize, Field<'a>)>> {
        let (mut path, mut ty) = (Vec::new(), whole);
        while let Type::Record(record) = ty
            && let Some(index) = record.find(name.text)
        {
            let field = record.fields()[index];
            path.push((index, field));
            if !field.name.is_empty() {
                return Ok(path);
            }
            ty = field.ty.ty;
        }
        let advice = if whole.target().is_some() { "; use `->` on a pointer" } else { "" };
        Err(self.error(name.span, format!("`{whole}` has no member `{}`{advice}", name.text)))
    }

    pub fn member(&mut self, base: Expr<'a>, name: Token) -> Result<Expr<'a>> {
        if let Type::Vector(number, lanes) = base.ty {
            let fault = || format!("`{}` has no component `{}`", base.ty, name.text);
            let picked = components(name.text, lanes).ok_or_else(|| self.error(name.span, fault()))?;
            return self.swizzle(base, number, &picked, name.span);
        }
        // A struct that a call returns lies in private memory, but is no target for assignments.
        let temporary = Qualifiers { is_const: true, ..Qualifiers::of(Space::Private) };
        let (mut ty, mut qualifiers, mut offset) = (base.ty, base.object.unwrap_or(temporary), 0);
        for (_, field) in self.member_path(base.ty, name)? {
            (ty, offset) = (field.ty.ty, offset + field.offset);
            qualifiers = Qualifiers { align: None, ..qualifiers }.union(field.ty.qualifiers);
        }
        self.node(ExprKind::Member(base, offset), ty, Some(qualifiers), name.span)
    }

    pub(super) fn swizzle(&mut self, base: Expr<'a>, number: Number, lanes: &[u8], span: Span) -> Result<Expr<'a>> {
        let ty = Shape { number, lanes: lanes.len() as u8 }.into();
        self.node(ExprKind::Swizzle(base, self.arena.alloc_slice_copy(lanes)), ty, base.object, span)
    }
}

/// The lanes that `xy`, `s01`, `lo` and the like pick. For halves, a vector of three counts as one of four.
fn components(name: &str, lanes: u8) -> Option<Vec<u8>> {
    let all = 0..lanes.next_multiple_of(2);
    let by_letter = |letters: &str| name.chars().map(|letter| Some(letters.find(letter)? as u8)).collect::<Option<_>>();
    let picked: Option<Vec<u8>> = match name {
        "lo" => return Some((0..all.end / 2).collect()),
        "hi" => return Some((all.end / 2..all.end).collect()),
        "even" => return Some(all.step_by(2).collect()),
        "odd" => return Some(all.skip(1).step_by(2).collect()),
        _ => match name.strip_prefix(['s', 'S']) {
            Some(digits) => digits.chars().map(|digit| Some(digit.to_digit(16)? as u8)).collect(),
            None => by_letter("xyzw").or_else(|| by_letter("rgba")),
        },
    };
    picked.filter(|picked| matches!(picked.len(), 1..=4 | 8 | 16) && picked.iter().all(|&lane| lane < lanes))
}
