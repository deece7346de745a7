//! Initialisers, flattened into values at offsets.

use super::Parser;
use crate::ast::{Expr, ExprKind, Item};
use crate::diagnostics::Result;
use crate::types::Type;

/// A place within an array, struct or union.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    ty: Type<'a>,
    offset: u64,
    index: u64,
}

impl<'a> Cursor<'a> {
    fn at_start((ty, offset): (Type<'a>, u64)) -> Self {
        Self { ty, offset, index: 0 }
    }

    /// The type and offset of the current element or field; `None` past the last.
    fn current(&self) -> Option<(Type<'a>, u64)> {
        match self.ty {
            Type::Array(element, length) if length.is_none_or(|length| self.index < length) => {
                Some((*element, self.offset.saturating_add(self.index.saturating_mul(element.size()?))))
            }
            Type::Record(record) => {
                let field = record.fields().get(self.index as usize).filter(|field| field.ty.ty.size().is_some())?;
                Some((field.ty.ty, self.offset + field.offset))
            }
            _ => None,
        }
    }

    fn advance(&mut self) {
        self.index = match self.ty {
            Type::Record(record) if record.is_union => u64::MAX,
            _ => self.index + 1,
        };
    }
}

/// Whether a value initialises the whole of an object, not just its first part.
fn fills<'a>(value: Expr<'a>, ty: Type<'a>) -> bool {
    match ty {
        Type::Array(element, _) => {
            matches!(value.kind, ExprKind::String(_)) && element.is_integer() && element.size() == Some(1)
        }
        Type::Record(_) => value.ty == ty,
        _ => true,
    }
}

impl<'a> Parser<'a, '_, '_> {
    /// Gives the type, with the length of an open array filled in, and the values.
    pub(super) fn initializer(&mut self, ty: Type<'a>) -> Result<(Type<'a>, Vec<Item<'a>>)> {
        let (span, mut items) = (self.peek().span, Vec::new());
        let length = self.fill(ty, 0, &mut items)?;
        match ty {
            Type::Array(element, None) => Ok((self.check.array_type(*element, Some(length), span)?, items)),
            _ => Ok((ty, items)),
        }
    }

    /// Initialises the object at `offset`. For an array, gives how many elements that takes.
    fn fill(&mut self, ty: Type<'a>, offset: u64, items: &mut Vec<Item<'a>>) -> Result<u64> {
        if !self.at("{") {
            let value = self.assignment()?;
            return self.put(value, ty, offset, items);
        }
        let span = self.next().span;
        let length = self.nested(|this| match ty {
            _ if this.at("}") => Ok(0),
            Type::Vector(number, lanes) => {
                let mut parts = vec![this.assignment()?];
                while this.eat(",") && !this.at("}") {
                    parts.push(this.assignment()?);
                }
                let given: usize = parts.iter().map(|part| part.ty.shape().map_or(1, |shape| shape.lanes.into())).sum();
                parts.extend((given..lanes.into()).map(|_| this.check.constant(Type::Scalar(number), 0, span)));
                let value = this.check.vector_literal(ty, &parts, span)?;
                this.put(value, ty, offset, items)
            }
            _ if ty.is_aggregate() => this.fill_parts(Cursor::at_start((ty, offset)), items),
            _ => this.fill(ty, offset, items).inspect(|_| _ = this.eat(",")),
        })?;
        self.expect("}")?;
        Ok(length)
    }

    fn put(&mut self, value: Expr<'a>, ty: Type<'a>, offset: u64, items: &mut Vec<Item<'a>>) -> Result<u64> {
        let (value, length) = match (ty, value.kind) {
            (Type::Array(_, room), ExprKind::String(bytes)) if fills(value, ty) => {
                let room = room.unwrap_or(bytes.len() as u64 + 1);
                if bytes.len() as u64 > room {
                    self.check.log.warn(value.span, format!("this string is too long for `{ty}`"));
                }
                (self.check.string_prefix(bytes, room, value.span)?, room)
            }
            (Type::Array(..), _) => return Err(self.error(value.span, "an array's initialiser needs braces")),
            _ => (self.check.convert(value, ty)?, 1),
        };
        items.push(Item { offset, value });
        Ok(length)
    }

    /// The list inside the braces of an array, struct or union.
    fn fill_parts(&mut self, whole: Cursor<'a>, items: &mut Vec<Item<'a>>) -> Result<u64> {
        // The innermost cursor is last. Those after the first stand for braces that were left out.
        let (mut path, mut length) = (vec![whole], 0);
        loop {
            let span = self.peek().span;
            let repeats = if self.at(".") || self.at("[") { self.designation(&mut path)? } else { 0 };
            let Some(part) = next_part(&mut path) else {
                self.check.log.warn(span, format!("this initialiser has too many values for `{}`", whole.ty));
                self.skip_to_closing("{", "}");
                return Ok(length);
            };
            let first_item = items.len();
            if self.at("{") {
                self.fill(part.0, part.1, items)?;
            } else {
                let value = self.assignment()?;
                if length == 0 && matches!(whole.ty, Type::Array(..)) && fills(value, whole.ty) {
                    self.eat(",");
                    return self.put(value, whole.ty, whole.offset, items);
                }
                self.put_in_first_part(value, part, &mut path, items)?;
            }
            let last = path.len() - 1;
            self.repeat(items, first_item, repeats, part.0.size().unwrap_or(0))?;
            path[last].index += repeats;
            length = length.max(path[0].index + 1);
            path[last].advance();
            if !self.eat(",") || self.at("}") {
                return Ok(length);
            }
        }
    }

    fn put_in_first_part(
        &mut self,
        value: Expr<'a>,
        mut part: (Type<'a>, u64),
        path: &mut Vec<Cursor<'a>>,
        items: &mut Vec<Item<'a>>,
    ) -> Result<u64> {
        while !fills(value, part.0)
            && let Some(inner) = Cursor::at_start(part).current()
        {
            path.push(Cursor::at_start(part));
            part = inner;
        }
        self.put(value, part.0, part.1, items)
    }

    /// Copies the items from `first` on into the following elements.
    fn repeat(&mut self, items: &mut Vec<Item<'a>>, first: usize, repeats: u64, stride: u64) -> Result<()> {
        let count = items.len() - first;
        if repeats.saturating_mul(count as u64) + items.len() as u64 > crate::limits::TOKENS as u64 {
            return Err(self.error(self.peek().span, "this range initialises too many elements"));
        }
        for index in first..first + count * repeats as usize {
            items.push(Item { offset: items[index].offset + stride, ..items[index] });
        }
        Ok(())
    }

    /// Moves to the part that `.x[2] =` names. Gives how many more elements a range such as `[2 ... 5]` covers.
    fn designation(&mut self, path: &mut Vec<Cursor<'a>>) -> Result<u64> {
        let mut cursor = path[0];
        path.clear();
        loop {
            let (token, mut repeats) = (self.next(), 0);
            if token.text == "." {
                let name = self.name()?;
                for (index, ty) in self.check.member_path(cursor.ty, name)? {
                    cursor.index = index as u64;
                    path.push(cursor);
                    cursor = Cursor::at_start((ty.ty.ty, cursor.offset + ty.offset));
                }
            } else {
                let first = self.integer()?;
                let last = if self.eat("...") { self.integer()? } else { first };
                self.expect("]")?;
                let length = if let Type::Array(_, length) = cursor.ty { length.unwrap_or(u32::MAX.into()) } else { 0 };
                cursor.index = first as u64;
                let Some(part) = cursor.current().filter(|_| 0 <= first && first <= last && last < length.into())
                else {
                    return Err(self.error(token.span, format!("`{}` has no element {last}", cursor.ty)));
                };
                repeats = (last - first) as u64;
                path.push(cursor);
                cursor = Cursor::at_start(part);
            }
            if repeats > 0 || !(self.at(".") || self.at("[")) {
                return self.expect("=").map(|_| repeats);
            }
        }
    }
}

/// Leaves the parts that are full, and gives the next one to fill.
fn next_part<'a>(path: &mut Vec<Cursor<'a>>) -> Option<(Type<'a>, u64)> {
    while path.len() > 1 && path.last()?.current().is_none() {
        path.pop();
        path.last_mut()?.advance();
    }
    path.last()?.current()
}
