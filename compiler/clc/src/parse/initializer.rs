//! Initialisers, flattened into values at offsets.

use super::Parser;
use crate::ast::{Expr, ExprKind, Item};
use crate::diagnostics::Result;
use crate::emit::Number;
use crate::limits;
use crate::source::Span;
use crate::types::Type;

/// An element or a field.
#[derive(Clone, Copy)]
struct Part<'a> {
    ty: Type<'a>,
    offset: u64,
}

/// A place within an array, struct or union.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    ty: Type<'a>,
    offset: u64,
    index: u64,
}

impl<'a> Cursor<'a> {
    fn at_start(Part { ty, offset }: Part<'a>) -> Self {
        Self { ty, offset, index: 0 }
    }

    /// `None` past the last part.
    fn current(&self) -> Option<Part<'a>> {
        match self.ty {
            Type::Array(element, length) if length.is_none_or(|length| self.index < length) => {
                let skipped = self.index.saturating_mul(element.size()?);
                Some(Part { ty: *element, offset: self.offset.saturating_add(skipped) })
            }
            Type::Record(record) => {
                let field = record.fields().get(self.index as usize)?;
                Some(Part { ty: field.ty.ty, offset: self.offset.saturating_add(field.offset) })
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

/// The elements that `[2 ... 5]` or `[2]` names.
struct Range {
    /// The place of the array's cursor in the path.
    depth: usize,
    /// How many elements follow the first.
    repeats: u64,
    stride: u64,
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
                let value = this.vector_elements(number, lanes, span)?;
                this.put(value, ty, offset, items)
            }
            _ if ty.is_aggregate() => this.fill_parts(Cursor::at_start(Part { ty, offset }), items),
            _ => this.fill(ty, offset, items).inspect(|_| _ = this.eat(",")),
        })?;
        self.expect("}")?;
        Ok(length)
    }

    /// The list inside the braces of a vector. Elements that it leaves out are zero.
    fn vector_elements(&mut self, number: Number, lanes: u8, span: Span) -> Result<Expr<'a>> {
        let mut parts = vec![self.assignment()?];
        while self.eat(",") && !self.at("}") {
            parts.push(self.assignment()?);
        }
        let given: usize = parts.iter().map(|part| part.ty.shape().map_or(1, |shape| shape.lanes.into())).sum();
        parts.extend((given..lanes.into()).map(|_| self.check.constant(Type::Scalar(number), 0, span)));
        self.check.vector_literal(Type::Vector(number, lanes), &parts, span)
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
            let ranges = self.designation(&mut path)?;
            let Some(part) = next_part(&mut path) else {
                self.check.log.warn(span, format!("this initialiser has too many values for `{}`", whole.ty));
                self.skip_to_closing("{", "}");
                return Ok(length);
            };
            let first_item = items.len();
            if self.at("{") {
                let is_overridden = path[0].index < length && part.ty.is_aggregate() && part.ty.size().is_some();
                if is_overridden {
                    items.push(Item { offset: part.offset, value: self.check.zeros(part.ty, span)? });
                }
                self.fill(part.ty, part.offset, items)?;
            } else {
                let value = self.assignment()?;
                if length == 0 && matches!(whole.ty, Type::Array(..)) && fills(value, whole.ty) {
                    self.eat(",");
                    return self.put(value, whole.ty, whole.offset, items);
                }
                self.put_in_first_part(value, part, &mut path, items)?;
            }
            ranges.iter().rev().try_for_each(|range| self.repeat(range, &mut path, items, first_item))?;
            length = length.max(path[0].index + 1);
            path.last_mut().into_iter().for_each(Cursor::advance);
            if !self.eat(",") || self.at("}") {
                return Ok(length);
            }
        }
    }

    fn put_in_first_part(
        &mut self,
        value: Expr<'a>,
        mut part: Part<'a>,
        path: &mut Vec<Cursor<'a>>,
        items: &mut Vec<Item<'a>>,
    ) -> Result<u64> {
        while !fills(value, part.ty)
            && let Some(inner) = Cursor::at_start(part).current()
        {
            path.push(Cursor::at_start(part));
            part = inner;
        }
        self.put(value, part.ty, part.offset, items)
    }

    /// Copies the items from `first` on into the rest of a range, and moves to its last element.
    fn repeat(&mut self, range: &Range, path: &mut [Cursor], items: &mut Vec<Item<'a>>, first: usize) -> Result<()> {
        let copies = range.repeats.saturating_mul((items.len() - first) as u64);
        self.repeated_values = self.repeated_values.saturating_add(copies);
        if self.repeated_values > limits::REPEATED_VALUES {
            let message = format!("ranges initialise more than {} elements", limits::REPEATED_VALUES);
            return Err(self.check.log.fatal(self.peek().span, message));
        }
        for index in first..first + copies as usize {
            items.push(Item { offset: items[index].offset.saturating_add(range.stride), ..items[index] });
        }
        path[range.depth].index += range.repeats;
        for inner in &mut path[range.depth + 1..] {
            inner.offset = inner.offset.saturating_add(range.repeats.saturating_mul(range.stride));
        }
        Ok(())
    }

    /// Moves to the part that `.x[2] =` names, if that comes next. Gives the ranges on the way there.
    fn designation(&mut self, path: &mut Vec<Cursor<'a>>) -> Result<Vec<Range>> {
        let (mut cursor, mut ranges) = (path[0], Vec::new());
        if !self.at(".") && !self.at("[") {
            return Ok(ranges);
        }
        path.clear();
        while self.at(".") || self.at("[") {
            if self.eat(".") {
                let name = self.name()?;
                for (index, field) in self.check.member_path(cursor.ty, name)? {
                    path.push(Cursor { index: index as u64, ..cursor });
                    cursor =
                        Cursor::at_start(Part { ty: field.ty.ty, offset: cursor.offset.saturating_add(field.offset) });
                }
            } else {
                let (part, repeats) = self.element_designator(&mut cursor)?;
                ranges.push(Range { depth: path.len(), repeats, stride: part.ty.size().unwrap_or(0) });
                path.push(cursor);
                cursor = Cursor::at_start(part);
            }
        }
        self.expect("=").map(|_| ranges)
    }

    /// Moves to the first element that `[2]` or `[2 ... 5]` names. Gives that, and how many more there are.
    fn element_designator(&mut self, cursor: &mut Cursor<'a>) -> Result<(Part<'a>, u64)> {
        let span = self.expect("[")?;
        let first = self.integer()?;
        let last = if self.eat("...") { self.integer()? } else { first };
        self.expect("]")?;
        let length = if let Type::Array(_, length) = cursor.ty { length.unwrap_or(u32::MAX.into()) } else { 0 };
        cursor.index = first as u64;
        match cursor.current().filter(|_| 0 <= first && first <= last && last < length.into()) {
            Some(part) => Ok((part, (last - first) as u64)),
            None => Err(self.error(span, format!("`{}` has no element {last}", cursor.ty))),
        }
    }
}

/// Leaves the parts that are full, and gives the next one to fill.
fn next_part<'a>(path: &mut Vec<Cursor<'a>>) -> Option<Part<'a>> {
    while path.len() > 1 && path.last()?.current().is_none() {
        path.pop();
        path.last_mut()?.advance();
    }
    path.last()?.current()
}
