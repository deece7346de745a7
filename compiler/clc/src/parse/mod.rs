//! A recursive-descent parser. It hands each construct to the [`Checker`] at once, because C cannot be parsed
//! without knowing which names are types.

mod attribute;
mod declaration;
mod declarator;
mod expr;
mod initializer;
mod pragma;
mod specifiers;
mod stmt;
mod tag;

use self::stmt::Flow;
use crate::check::{Checker, Symbol};
use crate::diagnostics::{Reported, Result};
use crate::lexer::{Kind, Token};
use crate::limits;
use crate::source::Span;

struct Parser<'a, 'p, 'c> {
    tokens: &'p [Token<'a>],
    index: usize,
    depth: u32,
    check: &'p mut Checker<'a, 'c>,
    /// What `#pragma pack(push)` saved, each with its label.
    saved_packings: Vec<(Option<&'a str>, Option<u32>)>,
    /// How many values the ranges in initialisers have added.
    repeated_values: u64,
    /// Set inside a function.
    flow: Option<Flow<'a>>,
}

/// Parses a whole program, going on after errors.
pub fn run<'a>(tokens: &[Token<'a>], check: &mut Checker<'a, '_>) {
    let mut parser =
        Parser { tokens, index: 0, depth: 0, check, saved_packings: Vec::new(), repeated_values: 0, flow: None };
    while parser.peek().kind != Kind::End && !parser.check.log.has_stopped() {
        let start = parser.index;
        if parser.top_level().is_err() {
            parser.recover(start);
        }
    }
}

impl<'a> Parser<'a, '_, '_> {
    fn top_level(&mut self) -> Result<()> {
        if self.filler()? { Ok(()) } else { self.declaration(&mut Vec::new()) }
    }

    /// Reads what may stand between declarations and declares nothing, if there is any.
    fn filler(&mut self) -> Result<bool> {
        if self.peek().kind != Kind::Pragma {
            return Ok(self.eat(";") || self.standard_attributes()?);
        }
        let hint = self.pragma()?;
        self.misplaced(hint.as_slice());
        Ok(true)
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[self.index]
    }

    fn peek_at(&self, ahead: usize) -> Token<'a> {
        self.tokens[(self.index + ahead).min(self.tokens.len() - 1)]
    }

    fn next(&mut self) -> Token<'a> {
        let token = self.peek();
        self.index += usize::from(token.kind != Kind::End);
        token
    }

    fn at(&self, text: &str) -> bool {
        self.tokens[self.index].text == text
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        self.index += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Result<Span> {
        if self.at(text) {
            return Ok(self.next().span);
        }
        // What is missing at the end of a line is shown there, not on the next.
        let (before, found) = (self.tokens[self.index.saturating_sub(1)], self.peek());
        let line = |token: Token| self.check.sources.pos(token.span.at).line;
        let span = if line(before) == line(found) { found.span } else { before.span };
        Err(self.error(span, format!("expected `{text}`, found {}", found.describe())))
    }

    fn name(&mut self) -> Result<Token<'a>> {
        if is_name(self.peek()) { Ok(self.next()) } else { Err(self.expected("a name")) }
    }

    /// Whether a token is a name that no sound declaration has given a meaning.
    fn is_unknown_name(&self, ahead: usize) -> bool {
        let token = self.peek_at(ahead);
        is_name(token)
            && !self.starts_type(ahead)
            && matches!(self.check.lookup(token.text), None | Some(Symbol::Faulty))
    }

    fn expected(&mut self, what: &str) -> Reported {
        let found = self.peek();
        self.error(found.span, format!("expected {what}, found {}", found.describe()))
    }

    fn error(&mut self, span: Span, message: impl Into<String>) -> Reported {
        self.check.log.error(span, message)
    }

    fn parenthesized<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inner = self.nested(parse)?;
        self.expect(")")?;
        Ok(inner)
    }

    /// Items between commas, in brackets.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parenthesized(|this| {
            let mut items = Vec::new();
            while if items.is_empty() { !this.at(")") } else { this.eat(",") } {
                items.push(item(this)?);
            }
            Ok(items)
        })
    }

    /// Stops before the bracket that closes one just opened.
    fn skip_to_closing(&mut self, open: &str, close: &str) {
        let mut depth = 0;
        while self.peek().kind != Kind::End && !(depth == 0 && self.at(close)) {
            depth += i32::from(self.at(open)) - i32::from(self.at(close));
            self.next();
        }
    }

    /// Every recursion of the parser passes through here.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::NESTING {
            let message = format!("the source nests more than {} deep", limits::NESTING);
            return Err(self.check.log.fatal(self.peek().span, message));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let scope = self.check.enter_scope();
        let result = parse(self);
        self.check.leave_scope(scope);
        result
    }

    /// Skips the declaration or statement that begins at `start` and holds an error.
    fn recover(&mut self, start: usize) {
        let failed_at = std::mem::replace(&mut self.index, start);
        let (declares_type, is_loop) = (self.at("typedef"), self.at("for"));
        let (mut braces, mut brackets) = (0, 0);
        loop {
            let token = self.peek();
            match token.text {
                "}" if braces == 0 && self.index > start => return,
                "{" => braces += 1,
                "}" => braces -= 1,
                "(" if braces == 0 => brackets += 1,
                ")" if braces == 0 => brackets -= 1,
                _ if token.kind == Kind::End => return,
                name if braces == 0 && self.may_be_declared_here() => self.check.poison(name, token.span),
                _ => {}
            }
            self.next();
            let ends = match token.text {
                ";" => !(is_loop && brackets > 0),
                "}" => !declares_type && !matches!(self.peek().text, ";" | "," | ")"),
                _ => token.kind == Kind::Newline,
            };
            if ends && braces <= 0 && self.index >= failed_at && !self.at("else") {
                return;
            }
        }
    }

    /// Whether the next token, in what could not be read, may be a name that it was to declare.
    fn may_be_declared_here(&self) -> bool {
        let is_call = self.flow.is_some() && self.peek_at(1).text == "(";
        self.is_unknown_name(0) && !is_call
    }
}

fn is_name(token: Token) -> bool {
    token.kind == Kind::Word && specifiers::keyword(token.text).is_none() && !is_statement_keyword(token.text)
}

fn is_statement_keyword(word: &str) -> bool {
    matches!(word, "if" | "else" | "for" | "while" | "do" | "switch" | "case" | "default")
        || matches!(word, "break" | "continue" | "return" | "goto" | "sizeof")
}
