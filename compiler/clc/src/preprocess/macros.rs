//! Macro definitions.

use std::cell::Cell;

use super::{Preprocessor, computed, predefined};
use crate::diagnostics::Result;
use crate::lexer::{Kind, Token};
use crate::source::Span;

pub struct Macro<'a> {
    /// `None` for a macro that is used without brackets.
    pub params: Option<&'a [&'a str]>,
    /// The last parameter takes all remaining arguments.
    pub is_variadic: bool,
    pub body: &'a [Token<'a>],
    /// Where it is defined; `None` if by the compiler.
    pub span: Option<Span>,
    pub is_expanding: Cell<bool>,
}

impl Macro<'_> {
    pub fn param(&self, token: &Token) -> Option<usize> {
        self.params.filter(|_| token.kind == Kind::Word)?.iter().position(|param| *param == token.text)
    }

    fn means_the_same(&self, other: &Self) -> bool {
        self.params == other.params && self.body.iter().map(|a| a.text).eq(other.body.iter().map(|b| b.text))
    }
}

impl<'a> Preprocessor<'a, '_> {
    pub(super) fn find_macro(&mut self, name: &'a str) -> Option<&'a Macro<'a>> {
        if let Some(&known) = self.macros.get(name) {
            return known;
        }
        let text = predefined::body(name, self.input, self.options)?;
        let body = self.arena.alloc_slice_copy(&self.tokens_of(text, Span::default()));
        let params = predefined::parameters(name);
        let definition = Macro { params, is_variadic: false, body, span: None, is_expanding: Cell::new(false) };
        *self.macros.entry(name).or_insert(Some(self.arena.alloc(definition)))
    }

    pub(super) fn is_defined(&mut self, name: &'a str) -> bool {
        self.find_macro(name).is_some() || computed::is_computed(name)
    }

    pub(super) fn leave_macro(&mut self, name: &str) {
        if let Some(Some(definition)) = self.macros.get(name) {
            definition.is_expanding.set(false);
        }
    }

    pub(super) fn define(&mut self, directive: Span, tokens: &[Token<'a>]) -> Result<()> {
        let name = self.macro_name(directive, tokens)?;
        let (params, is_variadic, body) = match &tokens[1..] {
            [open, rest @ ..] if open.text == "(" && !open.follows_space => {
                let close = rest.iter().position(|token| token.text == ")");
                let close = close.ok_or_else(|| self.log.fatal(open.span, "the macro's parameters have no `)`"))?;
                let (params, is_variadic) = self.macro_params(&rest[..close])?;
                (Some(params), is_variadic, &rest[close + 1..])
            }
            body => (None, false, body),
        };
        let body = self.arena.alloc_slice_copy(body);
        let definition = Macro { params, is_variadic, body, span: Some(name.span), is_expanding: Cell::new(false) };
        self.check_operators(&definition)?;
        let definition = &*self.arena.alloc(definition);
        if let Some(Some(earlier)) = self.macros.insert(name.text, Some(definition))
            && earlier.span.is_some()
            && !earlier.means_the_same(definition)
        {
            self.log.warn(name.span, format!("the macro `{}` is redefined with another value", name.text));
        }
        Ok(())
    }

    fn macro_params(&mut self, tokens: &[Token<'a>]) -> Result<(&'a [&'a str], bool)> {
        let (mut params, mut is_variadic) = (Vec::new(), false);
        for param in tokens.split(|token| token.text == ",").filter(|_| !tokens.is_empty()) {
            let name = match param {
                [dots] if dots.text == "..." => Some("__VA_ARGS__"),
                [name] | [name, Token { text: "...", .. }] if name.kind == Kind::Word => Some(name.text),
                _ => None,
            };
            let Some(name) = name.filter(|name| !is_variadic && !params.contains(name)) else {
                let span = param.first().unwrap_or(&tokens[0]).span;
                return Err(self.log.fatal(span, "a macro's parameters must be distinct names between commas"));
            };
            is_variadic = param[param.len() - 1].text == "...";
            params.push(name);
        }
        Ok((self.arena.alloc_slice_copy(&params), is_variadic))
    }

    fn check_operators(&mut self, definition: &Macro<'a>) -> Result<()> {
        let body = definition.body;
        if let Some(paste) = [body.first(), body.last()].into_iter().flatten().find(|token| token.text == "##") {
            return Err(self.log.fatal(paste.span, "`##` needs a token on each side"));
        }
        let is_param = |index: usize| body.get(index).is_some_and(|token| definition.param(token).is_some());
        match (0..body.len()).find(|&index| body[index].text == "#" && !is_param(index + 1)) {
            Some(index) if definition.params.is_some() => {
                Err(self.log.fatal(body[index].span, "`#` must be followed by a parameter of the macro"))
            }
            _ => Ok(()),
        }
    }
}
