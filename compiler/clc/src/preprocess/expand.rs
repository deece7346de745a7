//! Macro expansion.
//!
//! A macro's replacement goes back in front of the input, above a marker. Until that marker is read the macro
//! is disabled, and its name is painted wherever it turns up.

use super::Preprocessor;
use super::macros::{Macro, Piece};
use crate::diagnostics::{Result, wrong_count};
use crate::lexer::{Kind, Lexer, Token};
use crate::source::Span;
use crate::{limits, literal};

struct Argument<'a> {
    raw: Vec<Token<'a>>,
    expanded: Option<Vec<Token<'a>>>,
}

/// One use of a macro.
struct Call<'a> {
    definition: &'a Macro<'a>,
    span: Span,
    args: Vec<Argument<'a>>,
}

impl<'a> Call<'a> {
    /// A token of the macro's body, as it appears in this expansion.
    fn place(&self, token: Token<'a>) -> Token<'a> {
        let spelled = if self.definition.span.is_some() { token.span.spelled } else { self.span.spelled };
        Token { span: Span { at: self.span.at, spelled }, ..token }
    }

    /// Whether a piece names the parameter that takes all remaining arguments.
    fn is_rest(&self, piece: Piece) -> bool {
        self.definition.is_variadic && piece.param == Some(self.args.len() - 1)
    }
}

impl<'a> Preprocessor<'a, '_> {
    /// Expands everything up to the next [`Kind::End`], and gives that token.
    pub(super) fn expand_into(&mut self, output: &mut Vec<Token<'a>>) -> Result<Token<'a>> {
        loop {
            let mut token = self.next_raw()?;
            if token.kind == Kind::End {
                return Ok(token);
            }
            if token.kind != Kind::Word || token.painted || !self.expand(&mut token)? {
                output.push(token);
            }
        }
    }

    /// Expands some tokens apart from whatever follows them.
    pub(super) fn expand_list(&mut self, tokens: &[Token<'a>], span: Span) -> Result<Vec<Token<'a>>> {
        self.spend_tokens(tokens.len(), span)?;
        self.pending.push(Token::marker(Kind::End, span));
        self.pending.extend(tokens.iter().rev());
        let mut output = Vec::with_capacity(tokens.len());
        self.nested(span, |this| this.expand_into(&mut output))?;
        Ok(output)
    }

    fn nested<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::NESTING {
            return Err(self.log.fatal(span, format!("macro calls nest more than {} deep", limits::NESTING)));
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    /// Puts the replacement of `name` in front of the input, if it has one.
    fn expand(&mut self, name: &mut Token<'a>) -> Result<bool> {
        let Some(definition) = self.find_macro(name.text) else { return self.expand_computed(*name) };
        if definition.is_expanding.get() {
            name.painted = true;
            return Ok(false);
        }
        let mut call = Call { definition, span: name.span, args: Vec::new() };
        if let Some(params) = definition.params {
            let next = self.nested(name.span, Self::next_raw)?;
            if next.text != "(" {
                self.pending.push(next);
                return Ok(false);
            }
            let args = self.nested(name.span, |this| this.arguments(*name, params, definition.is_variadic))?;
            call.args = args.into_iter().map(|raw| Argument { raw, expanded: None }).collect();
        }
        let mut tokens = Vec::with_capacity(definition.body.len());
        self.substitute(&mut call, definition.body, &mut tokens)?;
        if let Some(first) = tokens.first_mut() {
            first.follows_space = name.follows_space;
        }
        definition.is_expanding.set(true);
        self.pending.push(Token { kind: Kind::MacroEnd, ..*name });
        self.pending.extend(tokens.iter().rev());
        Ok(true)
    }

    /// Reads up to the `)` that matches a `(` just read.
    pub(super) fn arguments(
        &mut self,
        name: Token<'a>,
        count: usize,
        is_variadic: bool,
    ) -> Result<Vec<Vec<Token<'a>>>> {
        let (mut args, mut current, mut depth) = (Vec::with_capacity(count), Vec::new(), 0);
        loop {
            let mut token = self.next_raw()?;
            match token.text {
                ")" if depth == 0 => break,
                "," if depth == 0 && !(is_variadic && args.len() + 1 == count) => {
                    args.push(std::mem::take(&mut current));
                    continue;
                }
                "(" => depth += 1,
                ")" => depth -= 1,
                _ if token.kind == Kind::End => {
                    return Err(self.log.fatal(name.span, format!("the arguments of `{}` have no `)`", name.text)));
                }
                word if token.kind == Kind::Word => {
                    token.painted |= matches!(self.macros.get(word), Some(Some(found)) if found.is_expanding.get());
                }
                _ => {}
            }
            current.push(token);
        }
        if count > 0 || !args.is_empty() || !current.is_empty() {
            args.push(current);
        }
        if is_variadic && args.len() + 1 == count {
            args.push(Vec::new());
        }
        if args.len() != count {
            let message = wrong_count(name.text, count - usize::from(is_variadic), args.len());
            return Err(self.log.fatal(name.span, message));
        }
        Ok(args)
    }

    fn substitute(
        &mut self,
        call: &mut Call<'a>,
        mut body: &'a [Piece<'a>],
        output: &mut Vec<Token<'a>>,
    ) -> Result<()> {
        // Where the left operand of a coming `##` starts. It is empty if the output ends there.
        let mut operand = output.len();
        while let Some(&first) = body.first() {
            let pastes = first.token.text == "##" && body.len() > 1;
            body = &body[usize::from(pastes)..];
            let (start, item) = (output.len(), body[0]);
            body = self.substitute_item(call, body, pastes, output)?;
            self.spend_tokens(output.len() - start + 1, call.span)?;
            if let Some(token) = output.get_mut(start) {
                token.follows_space = item.token.follows_space;
            }
            if !pastes || operand == start {
                operand = start;
            } else if output[start - 1].text == "," && call.is_rest(item) {
                // The GNU form `, ## __VA_ARGS__` drops the comma if nothing follows.
                output.truncate(output.len() - usize::from(output.len() == start));
            } else if start < output.len() {
                let right = output.remove(start);
                output[start - 1] = self.paste(output[start - 1], right, call.place(first.token).span)?;
            }
        }
        Ok(())
    }

    /// Appends what the start of `body` stands for, and gives the rest.
    fn substitute_item(
        &mut self,
        call: &mut Call<'a>,
        body: &'a [Piece<'a>],
        follows_paste: bool,
        output: &mut Vec<Token<'a>>,
    ) -> Result<&'a [Piece<'a>]> {
        let (Piece { token, param }, rest) = (body[0], &body[1..]);
        if let Some(index) = param {
            let is_pasted = follows_paste || rest.first().is_some_and(|next| next.token.text == "##");
            output.extend(if is_pasted { &call.args[index].raw } else { self.expanded(call, index)? });
        } else if token.text == "#"
            && let Some(index) = rest.first().and_then(|next| next.param)
        {
            let text = self.new_text(&stringify(&call.args[index].raw), call.span)?;
            output.push(Token { kind: Kind::String, text, ..call.place(token) });
            return Ok(&rest[1..]);
        } else if token.text == "__VA_OPT__"
            && let Some(close) = closing_bracket(rest).filter(|_| call.definition.is_variadic)
        {
            self.spend_tokens(close, call.span)?;
            if !self.expanded(call, call.args.len() - 1)?.is_empty() {
                self.nested(call.span, |this| this.substitute(call, &rest[1..close], output))?;
            }
            return Ok(&rest[close + 1..]);
        } else {
            output.push(call.place(token));
        }
        Ok(rest)
    }

    /// An argument with its macros expanded, which happens once at most.
    fn expanded<'c>(&mut self, call: &'c mut Call<'a>, index: usize) -> Result<&'c [Token<'a>]> {
        let arg = &mut call.args[index];
        match &mut arg.expanded {
            Some(tokens) => Ok(tokens),
            unset => Ok(unset.insert(self.expand_list(&arg.raw, call.span)?)),
        }
    }

    fn paste(&mut self, left: Token<'a>, right: Token<'a>, span: Span) -> Result<Token<'a>> {
        let mut lexer = Lexer::new(self.new_text(&[left.text, right.text].concat(), span)?, 0);
        let token = lexer.next_token();
        if token.text.is_empty() || lexer.next_token().kind != Kind::End {
            let message = format!("pasting `{}` and `{}` does not give one token", left.text, right.text);
            return Err(self.log.fatal(span, message));
        }
        Ok(Token { span, follows_space: left.follows_space, ..token })
    }

    pub(super) fn new_text(&mut self, text: &str, span: Span) -> Result<&'a str> {
        self.spent.pasted_bytes += text.len();
        if self.spent.pasted_bytes > limits::PASTED_BYTES {
            return Err(self.log.fatal(span, format!("macros make over {} MiB of text", limits::PASTED_BYTES >> 20)));
        }
        Ok(self.arena.alloc_str(text))
    }
}

fn stringify(tokens: &[Token]) -> String {
    let mut text = String::from('"');
    for (index, token) in tokens.iter().enumerate() {
        if index > 0 && token.follows_space {
            text.push(' ');
        }
        match token.kind {
            Kind::String | Kind::Char => text += &literal::escape(token.text),
            _ => text += token.text,
        }
    }
    text + "\""
}

/// The index of the `)` that matches a leading `(`.
fn closing_bracket(pieces: &[Piece]) -> Option<usize> {
    let mut depth = 0;
    pieces.first().filter(|open| open.token.text == "(")?;
    pieces.iter().position(|Piece { token, .. }| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth == 0
    })
}
