//! Macro definitions.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use super::{Preprocessor, computed, predefined};
use crate::diagnostics::Result;
use crate::lexer::{Kind, Token};
use crate::source::Span;

pub struct Macro<'a> {
    /// How many parameters it has; `None` if it is used without brackets.
    pub params: Option<usize>,
    /// The last parameter takes all remaining arguments.
    pub is_variadic: bool,
    pub body: &'a [Piece<'a>],
    /// Where it is defined; `None` if by the compiler.
    pub span: Option<Span>,
    pub is_expanding: Cell<bool>,
}

/// A token of a macro's body.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub token: Token<'a>,
    /// The index of the parameter that it names.
    pub param: Option<usize>,
}

#[derive(Default)]
struct Parameters<'a> {
    indices: FxHashMap<&'a str, usize>,
    is_variadic: bool,
}

impl Macro<'_> {
    fn means_the_same(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&Piece, &Piece)| a.param == b.param && a.token.text == b.token.text;
        self.params == other.params
            && self.body.len() == other.body.len()
            && self.body.iter().zip(other.body).all(is_same)
    }
}

impl<'a> Preprocessor<'a, '_> {
    pub(super) fn find_macro(&mut self, name: &'a str) -> Option<&'a Macro<'a>> {
        if let Some(&known) = self.macros.get(name) {
            return known;
        }
        let text = predefined::body(name, self.input, self.options)?;
        let params = predefined::parameters(name)
            .map(|names| Parameters { indices: names.iter().copied().zip(0..).collect(), is_variadic: false });
        let definition = self.new_macro(params, &self.tokens_of(text, Span::default()), None);
        *self.macros.entry(name).or_insert(Some(definition))
    }

    fn new_macro(&self, params: Option<Parameters>, body: &[Token<'a>], span: Option<Span>) -> &'a Macro<'a> {
        let count = params.as_ref().map(|params| params.indices.len());
        let Parameters { indices, is_variadic } = params.unwrap_or_default();
        let pieces = body.iter().map(|&token| Piece { token, param: indices.get(token.text).copied() });
        let body = self.arena.alloc_slice_fill_iter(pieces);
        self.arena.alloc(Macro { params: count, is_variadic, body, span, is_expanding: Cell::new(false) })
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
        let (params, body) = match &tokens[1..] {
            [open, rest @ ..] if open.text == "(" && !open.follows_space => {
                let close = rest.iter().position(|token| token.text == ")");
                let close = close.ok_or_else(|| self.log.fatal(open.span, "the macro's parameters have no `)`"))?;
                (Some(self.macro_params(&rest[..close])?), &rest[close + 1..])
            }
            body => (None, body),
        };
        let definition = self.new_macro(params, body, Some(name.span));
        self.check_operators(definition)?;
        if let Some(Some(earlier)) = self.macros.insert(name.text, Some(definition))
            && earlier.span.is_some()
            && !earlier.means_the_same(definition)
        {
            self.log.warn(name.span, format!("the macro `{}` is redefined with another value", name.text));
        }
        Ok(())
    }

    fn macro_params(&mut self, tokens: &[Token<'a>]) -> Result<Parameters<'a>> {
        let mut params = Parameters::default();
        for param in tokens.split(|token| token.text == ",").filter(|_| !tokens.is_empty()) {
            let name = match param {
                [dots] if dots.text == "..." => Some("__VA_ARGS__"),
                [name] | [name, Token { text: "...", .. }] if name.kind == Kind::Word => Some(name.text),
                _ => None,
            };
            let Some(name) = name.filter(|name| !params.is_variadic && !params.indices.contains_key(name)) else {
                let span = param.first().unwrap_or(&tokens[0]).span;
                return Err(self.log.fatal(span, "a macro's parameters must be distinct names between commas"));
            };
            params.is_variadic = param[param.len() - 1].text == "...";
            params.indices.insert(name, params.indices.len());
        }
        Ok(params)
    }

    fn check_operators(&mut self, definition: &Macro<'a>) -> Result<()> {
        let body = definition.body;
        if let Some(paste) = [body.first(), body.last()].into_iter().flatten().find(|piece| piece.token.text == "##") {
            return Err(self.log.fatal(paste.token.span, "`##` needs a token on each side"));
        }
        let is_param = |index: usize| body.get(index).is_some_and(|piece| piece.param.is_some());
        match (0..body.len()).find(|&index| body[index].token.text == "#" && !is_param(index + 1)) {
            Some(index) if definition.params.is_some() => {
                Err(self.log.fatal(body[index].token.span, "`#` must be followed by a parameter of the macro"))
            }
            _ => Ok(()),
        }
    }
}
