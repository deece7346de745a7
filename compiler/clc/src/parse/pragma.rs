//! The pragmas that the preprocessor hands on.

use super::Parser;
use crate::diagnostics::Result;
use crate::hints::{self, Argument, Attribute, Subject};
use crate::lexer::{Kind, Token};

impl<'a> Parser<'a, '_, '_> {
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
