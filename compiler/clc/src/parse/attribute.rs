//! Attributes.

use super::Parser;
use super::specifiers::Keyword;
use crate::diagnostics::Result;
use crate::hints::{self, Argument, Arguments, Attribute, Subject};
use crate::lexer::{Kind, Token};

impl<'a> Parser<'a, '_, '_> {
    /// Reads any number of `__attribute__((...))` and `_Alignas(...)`.
    pub(super) fn attributes(&mut self, output: &mut Vec<Attribute<'a>>) -> Result<()> {
        while self.keyword_at(0) == Some(Keyword::Attribute) {
            let keyword = self.next();
            self.parenthesized(|this| match keyword.text {
                "_Alignas" => this.alignment(keyword).map(|attribute| output.push(attribute)),
                _ => this.list(Self::attribute).map(|list| output.extend(list.into_iter().flatten())),
            })?;
        }
        Ok(())
    }

    /// Skips attributes such as `[[fallthrough]]`, which are all advice, and tells whether there were any.
    pub(super) fn standard_attributes(&mut self) -> Result<bool> {
        if !self.at("[") || self.peek_at(1).text != "[" {
            return Ok(false);
        }
        self.next();
        self.skip_to_closing("[", "]");
        self.expect("]").map(|_| true)
    }

    fn alignment(&mut self, keyword: Token<'a>) -> Result<Attribute<'a>> {
        let bytes =
            if self.starts_type(0) { Argument::Int(self.type_name()?.align().into()) } else { self.argument()? };
        Ok(self.make_attribute(Token { text: "aligned", ..keyword }, Subject::Language, &[bytes]))
    }

    fn attribute(&mut self) -> Result<Option<Attribute<'a>>> {
        if self.at(",") || self.at(")") {
            return Ok(None);
        }
        if self.peek().kind != Kind::Word {
            return Err(self.expected("the name of an attribute"));
        }
        let name = Token { text: hints::plain_name(self.peek().text), ..self.next() };
        let known = hints::attribute(name.text, self.check.dialect);
        if known.is_none() {
            self.check.log.warn(name.span, format!("the unknown attribute `{}` is ignored", name.text));
        }
        let Some((subject, expected)) = known.filter(|(_, expected)| !matches!(expected, Arguments::Ignored)) else {
            if self.eat("(") {
                self.skip_to_closing("(", ")");
                self.expect(")")?;
            }
            return Ok(None);
        };
        let args = match expected {
            _ if !self.at("(") => Vec::new(),
            Arguments::TypeName => self.list(Self::type_argument)?,
            _ => self.list(Self::argument)?,
        };
        Ok(self.checked_attribute(name, subject, &expected, &args))
    }

    pub(super) fn checked_attribute(
        &mut self,
        name: Token<'a>,
        subject: Subject,
        expected: &Arguments,
        args: &[Argument<'a>],
    ) -> Option<Attribute<'a>> {
        expected.check(args).map_err(|fault| self.error(name.span, format!("`{}` {fault}", name.text))).ok()?;
        Some(self.make_attribute(name, subject, args))
    }

    pub(super) fn make_attribute(&self, name: Token<'a>, subject: Subject, args: &[Argument<'a>]) -> Attribute<'a> {
        Attribute { name: name.text, span: name.span, subject, args: self.check.arena.alloc_slice_copy(args) }
    }

    pub(super) fn argument(&mut self) -> Result<Argument<'a>> {
        if self.peek().kind == Kind::String {
            return self.text().map(Argument::Text);
        }
        Ok(Argument::Int(self.integer()?.min(i64::MAX.into()) as i64))
    }

    fn type_argument(&mut self) -> Result<Argument<'a>> {
        let (span, ty) = (self.peek().span, self.type_name()?.ty);
        if ty.shape().is_none() {
            return Err(self.error(span, format!("expected a scalar or vector type, found `{ty}`")));
        }
        Ok(Argument::Text(self.check.arena.alloc_str(&ty.to_string())))
    }
}
