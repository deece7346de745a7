//! Structs, unions and enums.

use super::{Parser, is_name};
use crate::check::{Declared, Symbol};
use crate::diagnostics::Result;
use crate::emit::Number;
use crate::hints::{self, Attribute};
use crate::lexer::{Kind, Token};
use crate::types::Type;

impl<'a> Parser<'a, '_, '_> {
    /// What follows `struct`, `union` or `enum`: gives the type and its tag. Attributes that do not concern the
    /// type go to `others`.
    pub(super) fn tagged_type(
        &mut self,
        keyword: Token<'a>,
        others: &mut Vec<Attribute<'a>>,
    ) -> Result<(Type<'a>, &'a str)> {
        let mut attributes = Vec::new();
        self.attributes(&mut attributes)?;
        let tag = if is_name(self.peek()) || !self.at("{") { self.name()? } else { Token { text: "", ..keyword } };
        let ty = if keyword.text == "enum" {
            self.enumeration(tag, &mut attributes)?
        } else {
            let defines = self.at("{");
            let record = self.check.record(tag, keyword.text == "union", defines || self.at(";"))?;
            if defines {
                let members = self.nested(Self::members)?;
                self.attributes(&mut attributes)?;
                self.check.lay_out(record, &members, &attributes, tag.span)?;
                attributes.retain(|attribute| !matches!(attribute.name, "aligned" | "packed"));
            }
            Type::Record(record)
        };
        others.append(&mut attributes);
        Ok((ty, tag.text))
    }

    fn members(&mut self) -> Result<Vec<Declared<'a>>> {
        let mut members = Vec::new();
        self.expect("{")?;
        while !self.eat("}") {
            let start = self.index;
            if let Err(reported) = self.member_declaration(&mut members) {
                if self.check.log.has_stopped() || self.peek().kind == Kind::End {
                    return Err(reported);
                }
                self.recover(start);
            }
        }
        Ok(members)
    }

    fn member_declaration(&mut self, members: &mut Vec<Declared<'a>>) -> Result<()> {
        if self.filler()? || self.static_assertion()? {
            return Ok(());
        }
        let specifiers = self.specifiers()?;
        loop {
            let member = self.declarator(&specifiers)?;
            if self.at(":") {
                return Err(self.error(self.peek().span, "OpenCL C has no bit-fields"));
            }
            let is_anonymous = matches!(member.ty.ty, Type::Record(_)) && specifiers.spelling.is_none();
            if !member.name.is_empty() || is_anonymous {
                members.push(member);
            }
            if !self.eat(",") {
                return if self.at("}") { Ok(()) } else { self.expect(";").map(drop) };
            }
        }
    }

    fn enumeration(&mut self, tag: Token<'a>, attributes: &mut Vec<Attribute<'a>>) -> Result<Type<'a>> {
        let has_fixed_type = self.at(":") && self.starts_type(1) && self.eat(":");
        let fixed = if has_fixed_type { Some(self.nested(Self::specifiers)?.ty.ty) } else { None };
        if !self.eat("{") {
            return self.check.enumeration(tag);
        }
        let (mut next, mut range) = (0, (0, 0));
        while !self.at("}") {
            let name = self.name()?;
            self.attributes(&mut Vec::new())?;
            let value = if self.eat("=") { self.nested(Self::integer)? } else { next };
            let number = narrowest(32, value, value, i32::try_from(value).is_ok());
            self.check.declare(name.text, name.span, Symbol::Constant(number, value as u64))?;
            (next, range) = (value + 1, (range.0.min(value), range.1.max(value)));
            if !self.eat(",") {
                break;
            }
        }
        self.expect("}")?;
        self.attributes(attributes)?;
        let least_bits = if hints::find(attributes, "packed").is_some() { 8 } else { 32 };
        let ty = fixed.unwrap_or(Type::Scalar(narrowest(least_bits, range.0, range.1, range.0 < 0)));
        if !ty.is_integer() {
            return Err(self.error(tag.span, format!("an enum cannot be based on `{ty}`")));
        }
        self.check.declare_enumeration(tag, ty)?;
        Ok(ty)
    }
}

/// The narrowest integer type that holds a range.
fn narrowest(least_bits: u16, low: i128, high: i128, prefers_signed: bool) -> Number {
    let signed = prefers_signed || low < 0;
    let holds = |bits: &u16| {
        *bits >= least_bits
            && [low, high].iter().all(|&value| {
                let (least, most) = Number::Int { bits: *bits, signed }.range();
                (least..=most).contains(&value)
            })
    };
    Number::Int { bits: [8, 16, 32].into_iter().find(holds).unwrap_or(64), signed }
}
