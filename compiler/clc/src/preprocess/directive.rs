//! Lines that start with `#`.

use super::{Conditional, Preprocessor, predefined, spell};
use crate::diagnostics::Result;
use crate::lexer::{Kind, Token};
use crate::source::Span;
use crate::{CAPABILITIES, hints, limits, literal};

impl<'a> Preprocessor<'a, '_> {
    pub(super) fn directive(&mut self) -> Result<()> {
        let line = self.rest_of_line()?;
        let Some((&name, rest)) = line.split_first() else { return Ok(()) };
        match name.text {
            "define" => self.define(name.span, rest)?,
            "undef" => {
                let name = self.macro_name(name.span, rest)?;
                self.macros.insert(name.text, None);
            }
            "include" | "include_next" | "import" => self.include(name.span, rest)?,
            "if" | "ifdef" | "ifndef" => {
                let taken = self.holds(name, rest)?;
                self.file.conditionals.push(Conditional { span: name.span, taken, seen_else: false });
                if !taken {
                    self.skip_groups()?;
                }
            }
            "elif" | "elifdef" | "elifndef" | "else" | "endif" => {
                if !self.next_group(name, rest)? {
                    self.skip_groups()?;
                }
            }
            "line" => self.line(name.span, rest)?,
            "pragma" => self.pragma(name.span, rest)?,
            "error" => _ = self.log.error(name.span, format!("#error {}", spell(rest))),
            "warning" => self.log.warn(name.span, format!("#warning {}", spell(rest))),
            "ident" => {}
            // The line markers that other preprocessors leave in their output.
            _ if name.kind == Kind::Number => self.line(name.span, &line)?,
            other => _ = self.log.error(name.span, format!("unknown directive `#{other}`")),
        }
        Ok(())
    }

    fn rest_of_line(&mut self) -> Result<Vec<Token<'a>>> {
        let line: Vec<_> = self.file.lexer.line().take(limits::TOKENS + 1).collect();
        line.first().map_or(Ok(()), |first| self.spend_tokens(line.len(), first.span))?;
        Ok(line)
    }

    pub(super) fn macro_name(&mut self, directive: Span, rest: &[Token<'a>]) -> Result<Token<'a>> {
        match rest.first() {
            Some(name) if name.kind == Kind::Word && name.text != "defined" => Ok(*name),
            other => Err(self.log.fatal(other.map_or(directive, |token| token.span), "expected the name of a macro")),
        }
    }

    fn holds(&mut self, directive: Token<'a>, rest: &[Token<'a>]) -> Result<bool> {
        match directive.text {
            "if" | "elif" => self.condition(directive.span, rest),
            "else" => Ok(true),
            test => {
                let name = self.macro_name(directive.span, rest)?;
                Ok(self.is_defined(name.text) != test.ends_with("ndef"))
            }
        }
    }

    /// Obeys `#elif`, `#else` or `#endif`, and tells whether the lines after it count.
    fn next_group(&mut self, directive: Token<'a>, rest: &[Token<'a>]) -> Result<bool> {
        let Some(open) = self.file.conditionals.pop() else {
            return Err(self.log.fatal(directive.span, format!("`#{}` has no `#if`", directive.text)));
        };
        if directive.text == "endif" {
            return Ok(true);
        }
        if open.seen_else {
            return Err(self.log.fatal(directive.span, format!("`#{}` comes after `#else`", directive.text)));
        }
        let counts = !open.taken && self.holds(directive, rest)?;
        let seen_else = directive.text == "else";
        self.file.conditionals.push(Conditional { span: open.span, taken: open.taken || counts, seen_else });
        Ok(counts)
    }

    /// Skips to the next group of the innermost conditional that counts, or past its end.
    fn skip_groups(&mut self) -> Result<()> {
        let mut depth = 0;
        while self.file.lexer.next_token().kind == Kind::Newline {
            let is_directive = self.file.lexer.line().next().is_some_and(|first| first.text == "#");
            let name = if is_directive { self.file.lexer.line().next() } else { None };
            match name.map(|name| (name.text, name)) {
                Some(("if" | "ifdef" | "ifndef", _)) => depth += 1,
                Some(("endif", _)) if depth > 0 => depth -= 1,
                Some(("elif" | "elifdef" | "elifndef" | "else" | "endif", name)) if depth == 0 => {
                    let rest = self.rest_of_line()?;
                    if self.next_group(name, &rest)? {
                        break;
                    }
                }
                _ => {}
            }
            self.file.lexer.line().for_each(drop);
        }
        Ok(())
    }

    fn line(&mut self, span: Span, rest: &[Token<'a>]) -> Result<()> {
        let tokens = self.expand_list(rest, span)?;
        let Some(number @ 0..) = tokens.first().and_then(|token| token.text.parse::<i32>().ok()) else {
            self.log.error(span, "`#line` needs a line number below 2147483648");
            return Ok(());
        };
        let name = tokens.get(1).filter(|name| name.kind == Kind::String);
        let name = name.map(|name| &*self.arena.alloc_str(&String::from_utf8_lossy(&literal::unescape(name.text))));
        self.sources.renumber(self.file.lexer.offset(), number as u32, name);
        Ok(())
    }

    /// Obeys a pragma, or hands it to the parser. Unknown ones are dropped, as C asks.
    pub(super) fn pragma(&mut self, span: Span, tokens: &[Token<'a>]) -> Result<()> {
        let words: Vec<_> = tokens.iter().map(|token| token.text).collect();
        let for_parser = match words[..] {
            ["once"] => {
                self.include_once();
                return Ok(());
            }
            [action @ ("push_macro" | "pop_macro"), "(", name, ")"] => {
                self.save_or_restore(action == "push_macro", name.trim_matches('"'));
                return Ok(());
            }
            ["OPENCL", "EXTENSION", _, ":", "enable"] => {
                self.enable_extension(tokens[2]);
                return Ok(());
            }
            ["OPENCL" | "STDC", "FP_CONTRACT", ..] => tokens[1..].to_vec(),
            [name, ..] if name == "pack" || hints::is_statement_pragma(name, self.input.dialect) => {
                let mut expanded = self.expand_list(&tokens[1..], span)?;
                expanded.insert(0, tokens[0]);
                expanded
            }
            _ => return Ok(()),
        };
        self.pending.push(Token::marker(Kind::Newline, for_parser[for_parser.len() - 1].span));
        self.pending.extend(for_parser.iter().rev().map(|&token| Token { painted: true, ..token }));
        self.pending.push(Token::marker(Kind::Pragma, span));
        Ok(())
    }

    /// Extensions are always enabled, so this only tells of one that does not exist.
    fn enable_extension(&mut self, Token { text: name, span, .. }: Token<'a>) {
        // Other vendors' names for what is part of the language since 1.2.
        let is_core = matches!(name, "all" | "cl_amd_fp64" | "cl_amd_printf" | "cl_intel_printf");
        if !(is_core || CAPABILITIES.contains(&name) || predefined::body(name, self.input, self.options).is_some()) {
            let advice = if name.ends_with("_channels") { "; the FPGA emulator has it" } else { "" };
            self.log.warn(span, format!("this device lacks the extension `{name}`{advice}"));
        }
    }

    fn save_or_restore(&mut self, save: bool, name: &'a str) {
        if save {
            let definition = self.find_macro(name);
            self.pushed_macros.push((name, definition));
        } else if let Some(index) = self.pushed_macros.iter().rposition(|(saved, _)| *saved == name) {
            self.macros.insert(name, self.pushed_macros.remove(index).1);
        }
    }
}
