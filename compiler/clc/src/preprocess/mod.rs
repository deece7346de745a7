//! The preprocessor: from files to one list of tokens.

mod computed;
mod condition;
mod directive;
mod expand;
mod include;
mod macros;
mod predefined;
mod shorthands;

use std::path::{Path, PathBuf};

use bumpalo::Bump;
use rustc_hash::{FxHashMap, FxHashSet};

use self::macros::Macro;
use crate::diagnostics::{Diagnostics, Result};
use crate::lexer::{Kind, Lexer, Token};
use crate::options::Options;
use crate::source::{Sources, Span};
use crate::{Input, limits};

/// A file that is being read.
struct OpenFile<'a> {
    lexer: Lexer<'a>,
    path: &'a Path,
    at_line_start: bool,
    conditionals: Vec<Conditional>,
}

/// An `#if` that awaits its `#endif`.
struct Conditional {
    span: Span,
    taken: bool,
    seen_else: bool,
}

struct Preprocessor<'a, 'p> {
    arena: &'a Bump,
    input: &'a Input<'a>,
    options: &'a Options,
    sources: &'p mut Sources<'a>,
    log: &'p mut Diagnostics,
    file: OpenFile<'a>,
    includers: Vec<OpenFile<'a>>,
    included_once: FxHashSet<PathBuf>,
    /// `None` hides a predefined macro.
    macros: FxHashMap<&'a str, Option<&'a Macro<'a>>>,
    pushed_macros: Vec<(&'a str, Option<&'a Macro<'a>>)>,
    /// Tokens to read before the file goes on, last first.
    pending: Vec<Token<'a>>,
    in_condition: bool,
    /// How many macro calls are having their arguments collected or expanded.
    depth: u32,
    counter: u32,
    spent: Spent,
}

/// What counts against the limits.
#[derive(Default)]
struct Spent {
    tokens: usize,
    pasted_bytes: usize,
    includes: usize,
}

/// The program's tokens, of which the last is [`Kind::End`].
pub fn run<'a>(
    arena: &'a Bump,
    input: &'a Input<'a>,
    options: &'a Options,
    sources: &mut Sources<'a>,
    log: &mut Diagnostics,
) -> Result<Vec<Token<'a>>> {
    let (text, base) = sources.add(arena, input.name, input.source);
    let mut preprocessor = Preprocessor {
        arena,
        input,
        options,
        sources,
        log,
        file: OpenFile::new(Lexer::new(text, base), Path::new(input.name)),
        includers: Vec::new(),
        included_once: FxHashSet::default(),
        macros: FxHashMap::default(),
        pushed_macros: Vec::new(),
        pending: Vec::new(),
        in_condition: false,
        depth: 0,
        counter: 0,
        spent: Spent::default(),
    };
    if !options.definitions.is_empty() {
        preprocessor.enter(Path::new("<build options>"), options.definitions.as_bytes());
    }
    let mut tokens = Vec::new();
    let end = preprocessor.expand_into(&mut tokens)?;
    // A mistake at the very end is best shown on the last line that has something on it.
    tokens.push(Token { span: tokens.last().map_or(end.span, |last| last.span), ..end });
    Ok(tokens)
}

impl<'a> OpenFile<'a> {
    fn new(lexer: Lexer<'a>, path: &'a Path) -> Self {
        Self { lexer, path, at_line_start: true, conditionals: Vec::new() }
    }
}

impl<'a> Preprocessor<'a, '_> {
    /// The next token, with directives obeyed but macros unexpanded.
    fn next_raw(&mut self) -> Result<Token<'a>> {
        loop {
            let token = match self.pending.pop() {
                Some(token) => token,
                None => match self.next_in_file()? {
                    Some(token) => token,
                    None => continue,
                },
            };
            match token.kind {
                Kind::MacroEnd => self.leave_macro(token.text),
                _ => return Ok(token),
            }
        }
    }

    /// Reads one token, or else something that yields none.
    fn next_in_file(&mut self) -> Result<Option<Token<'a>>> {
        let mut token = self.file.lexer.next_token();
        let starts_line = std::mem::replace(&mut self.file.at_line_start, token.kind == Kind::Newline);
        match token.kind {
            Kind::Newline => {}
            Kind::OpenComment => return Err(self.log.fatal(token.span, "this comment is never closed")),
            Kind::End => {
                if let Some(open) = self.file.conditionals.last() {
                    return Err(self.log.fatal(open.span, "this conditional has no `#endif`"));
                }
                match self.includers.pop() {
                    Some(includer) => self.file = includer,
                    None => return Ok(Some(token)),
                }
            }
            Kind::Punctuator if starts_line && token.text == "#" => self.directive()?,
            _ => {
                self.spend_tokens(1, token.span)?;
                token.follows_space |= starts_line;
                return Ok(Some(token));
            }
        }
        Ok(None)
    }

    fn spend_tokens(&mut self, count: usize, span: Span) -> Result<()> {
        self.spent.tokens += count;
        if self.spent.tokens > limits::TOKENS {
            let message = format!("the program and its macro expansions have more than {} tokens", limits::TOKENS);
            return Err(self.log.fatal(span, message));
        }
        Ok(())
    }

    /// The tokens of text that is in no file, placed at `span`.
    fn tokens_of(&self, text: &'a str, span: Span) -> Vec<Token<'a>> {
        Lexer::new(text, 0).line().map(|token| Token { span, ..token }).collect()
    }
}

/// Tokens as text, with a space wherever there was one.
fn spell(tokens: &[Token]) -> String {
    let pieces = tokens.iter().flat_map(|token| [if token.follows_space { " " } else { "" }, token.text]);
    pieces.skip(1).collect()
}
