//! Attributes and pragmas.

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

    fn checked_attribute(
        &mut self,
        name: Token<'a>,
        subject: Subject,
        expected: &Arguments,
        args: &[Argument<'a>],
    ) -> Option<Attribute<'a>> {
        expected.check(args).map_err(|fault| self.error(name.span, format!("`{}` {fault}", name.text))).ok()?;
        Some(self.make_attribute(name, subject, args))
    }

    fn make_attribute(&self, name: Token<'a>, subject: Subject, args: &[Argument<'a>]) -> Attribute<'a> {
        Attribute { name: name.text, span: name.span, subject, args: self.check.arena.alloc_slice_copy(args) }
    }

    fn argument(&mut self) -> Result<Argument<'a>> {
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

    /// Stops before the bracket that closes one just opened.
    pub(super) fn skip_to_closing(&mut self, open: &str, close: &str) {
        let mut depth = 0;
        while self.peek().kind != Kind::End && !(depth == 0 && self.at(close)) {
            depth += i32::from(self.at(open)) - i32::from(self.at(close));
            self.next();
        }
    }

    /// Reads a pragma, and gives it if it concerns the next statement.
    pub(super) fn pragma(&mut self) -> Result<Option<Attribute<'a>>> {
        self.next();
        let name = self.next();
        let hint = match name.text {
            "FP_CONTRACT" => {
                match self.next() {
                    Token { text: "ON" | "on" | "DEFAULT", .. } => self.check.contracts = true,
                    Token { text: "OFF" | "off", .. } => self.check.contracts = false,
                    other => return Err(self.error(other.span, "`FP_CONTRACT` is `ON`, `OFF` or `DEFAULT`")),
                }
                None
            }
            "pack" => self.parenthesized(Self::pack).map(|()| None)?,
            "ivdep" => Some(self.ivdep(name)?),
            "loop_fuse" => Some(self.loop_fuse(name)?),
            _ => {
                let name = if name.text == "II" { Token { text: "ii", ..name } } else { name };
                let args =
                    if self.peek().kind == Kind::Newline || self.at(";") { vec![] } else { vec![self.argument()?] };
                // Compilers for other devices read `unroll 0` as a wish for no unrolling.
                let is_zero = args == [Argument::Int(0)] && self.check.dialect == crate::Dialect::Standard;
                let args = if is_zero { vec![Argument::Int(1)] } else { args };
                hints::pragma(name.text).and_then(|takes| self.checked_attribute(name, Subject::Loop, &takes, &args))
            }
        };
        self.eat(";");
        if self.peek().kind != Kind::Newline {
            self.check.log.warn(self.peek().span, format!("the rest of this `{}` pragma is ignored", name.text));
        }
        while !matches!(self.next().kind, Kind::Newline | Kind::End) {}
        Ok(hint)
    }

    /// The inside of `pack()`, `pack(n)`, `pack(push)`, `pack(push, n)` or `pack(pop)`.
    fn pack(&mut self) -> Result<()> {
        if self.eat("pop") {
            self.check.packing = self.saved_packings.pop().unwrap_or(self.check.packing);
            return Ok(());
        }
        if self.eat("push") {
            self.saved_packings.push(self.check.packing);
            if !self.eat(",") {
                return Ok(());
            }
        }
        let span = self.peek().span;
        self.check.packing = match if self.at(")") { 0 } else { self.integer()? } {
            0 => None,
            bytes @ (1 | 2 | 4 | 8 | 16) => Some(bytes as u32),
            _ => return Err(self.error(span, "`pack` takes 1, 2, 4, 8 or 16")),
        };
        Ok(())
    }

    /// The hint's arguments are the array's name, as text, and the safe length, each if given.
    fn ivdep(&mut self, name: Token<'a>) -> Result<Attribute<'a>> {
        let mut args = Vec::new();
        loop {
            if self.eat("safelen") {
                let length = self.parenthesized(Self::argument)?;
                if !matches!(length, Argument::Int(0..)) {
                    self.error(name.span, "`safelen` needs an integer that is not negative");
                }
                args.push(length);
            } else if self.eat("array") {
                let start = self.index + 1;
                self.expect("(")?;
                self.skip_to_closing("(", ")");
                let array: String = self.tokens[start..self.index].iter().map(|token| token.text).collect();
                self.expect(")")?;
                args.insert(0, Argument::Text(self.check.arena.alloc_str(&array)));
            } else {
                return Ok(self.make_attribute(name, Subject::Loop, &args));
            }
        }
    }

    /// The hint's arguments are the depth and the word `independent`, each if given.
    fn loop_fuse(&mut self, name: Token<'a>) -> Result<Attribute<'a>> {
        let mut args = Vec::new();
        loop {
            if self.eat("depth") {
                args.insert(0, self.parenthesized(Self::argument)?);
            } else if self.eat("independent") {
                args.push(Argument::Text("independent"));
            } else {
                return Ok(self.make_attribute(name, Subject::Loop, &args));
            }
        }
    }

    /// Warns of loop hints that no loop follows.
    pub(super) fn misplaced(&mut self, hints: &[Attribute]) {
        for hint in hints {
            self.check.log.warn(hint.span, format!("`{}` is ignored, because no loop follows it", hint.name));
        }
    }
}
