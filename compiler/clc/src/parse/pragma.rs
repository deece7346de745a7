//! The pragmas that the preprocessor hands on.

use super::Parser;
use crate::Dialect;
use crate::diagnostics::Result;
use crate::hints::{self, Argument, Attribute, Subject};
use crate::lexer::{Kind, Token};

impl<'a> Parser<'a, '_, '_> {
    /// Reads a pragma, and gives it if it concerns the next statement.
    pub(super) fn pragma(&mut self) -> Result<Option<Attribute<'a>>> {
        let (_marker, name) = (self.next(), self.next());
        let hint = match name.text {
            "FP_CONTRACT" | "pack" => {
                self.setting(name);
                return Ok(None);
            }
            "ivdep" => Some(self.ivdep(name)?),
            "loop_fuse" => Some(self.loop_fuse(name)?),
            "II" => self.loop_hint(Token { text: "ii", ..name })?,
            _ => self.loop_hint(name)?,
        };
        self.eat(";");
        if let Some(surplus) = self.rest_of_pragma().first() {
            self.check.log.warn(surplus.span, format!("the rest of this `{}` pragma is ignored", name.text));
        }
        Ok(hint)
    }

    /// Reads up to the end of the line.
    fn rest_of_pragma(&mut self) -> Vec<Token<'a>> {
        std::iter::repeat_with(|| self.next())
            .take_while(|token| !matches!(token.kind, Kind::Newline | Kind::End))
            .collect()
    }

    /// A pragma with one argument at most.
    fn loop_hint(&mut self, name: Token<'a>) -> Result<Option<Attribute<'a>>> {
        let mut argument =
            if self.peek().kind == Kind::Newline || self.at(";") { None } else { Some(self.argument()?) };
        // Compilers for other devices read `unroll 0` as a wish for no unrolling.
        if argument == Some(Argument::Int(0)) && self.check.dialect == Dialect::Standard {
            argument = Some(Argument::Int(1));
        }
        let takes = hints::pragma(name.text);
        Ok(takes.and_then(|takes| self.checked_attribute(name, Subject::Loop, &takes, argument.as_slice())))
    }

    /// Obeys a pragma that holds for what follows. A malformed one only gets a warning, as in Clang.
    fn setting(&mut self, name: Token<'a>) {
        let words: Vec<_> = self.rest_of_pragma().iter().map(|token| token.text).collect();
        let words = words.strip_suffix(&[";"]).unwrap_or(&words);
        let (understood, takes) = match name.text {
            "pack" => (self.set_packing(words), "`push`, `pop`, 1, 2, 4, 8 or 16 in brackets"),
            _ => (self.set_contraction(words), "`ON`, `OFF` or `DEFAULT`"),
        };
        if understood.is_none() {
            self.check.log.warn(name.span, format!("this pragma is ignored: `{}` takes {takes}", name.text));
        }
    }

    fn set_contraction(&mut self, words: &[&str]) -> Option<()> {
        self.check.contracts = match words {
            ["ON" | "on" | "DEFAULT"] => true,
            ["OFF" | "off"] => false,
            _ => return None,
        };
        Some(())
    }

    /// Takes `()`, `(n)`, `(push, label, n)` or `(pop, label, n)`, where the label and the number may be left out.
    fn set_packing(&mut self, words: &[&'a str]) -> Option<()> {
        let ["(", inside @ .., ")"] = words else { return None };
        let mut words: Vec<_> = inside.iter().copied().filter(|&word| word != ",").collect();
        // `None` leaves the packing alone, and `Some(None)` ends it.
        let packing = match words.pop_if(|word| word.starts_with(|first: char| first.is_ascii_digit())) {
            Some("0") => Some(None),
            Some(bytes @ ("1" | "2" | "4" | "8" | "16")) => Some(bytes.parse().ok()),
            Some(_) => return None,
            None => words.is_empty().then_some(None),
        };
        let label = words.get(1).copied();
        match words[..] {
            [] => {}
            ["push"] | ["push", _] => self.saved_packings.push((label, self.check.packing)),
            ["pop"] | ["pop", _] => {
                if let Some(place) = self.saved_packings.iter().rposition(|saved| label.is_none() || saved.0 == label) {
                    self.check.packing = self.saved_packings[place].1;
                    self.saved_packings.truncate(place);
                }
            }
            _ => return None,
        }
        self.check.packing = packing.unwrap_or(self.check.packing);
        Some(())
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
