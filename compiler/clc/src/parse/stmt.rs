//! Statements.

use rustc_hash::FxHashMap;

use super::specifiers::Keyword;
use super::{Parser, is_name};
use crate::ast::{Case, Expr, Label, Loop, Stmt};
use crate::diagnostics::{Reported, Result};
use crate::emit::Number;
use crate::hints::{Attribute, Subject};
use crate::lexer::{Kind, Token};
use crate::source::Span;
use crate::types::Qualifiers;

/// Where the statements of the current function can jump.
#[derive(Default)]
pub struct Flow<'a> {
    /// There is a named label or a `switch`.
    pub has_jumps: bool,
    label_count: u32,
    named: FxHashMap<&'a str, NamedLabel>,
    exit: Option<Label>,
    next: Option<Label>,
    switch: Option<Switch>,
    /// The `loop_fuse` pragma of the enclosing block, which each of its loops gets.
    fusion: Option<Attribute<'a>>,
}

struct NamedLabel {
    label: Label,
    span: Span,
    is_defined: bool,
}

struct Switch {
    number: Number,
    cases: Vec<Case>,
    default: Option<(Label, Span)>,
}

impl<'a> Flow<'a> {
    fn new_label(&mut self) -> Label {
        self.label_count += 1;
        Label(self.label_count)
    }

    fn named(&mut self, name: Token<'a>) -> &mut NamedLabel {
        let label = self.new_label();
        self.has_jumps = true;
        self.named.entry(name.text).or_insert(NamedLabel { label, span: name.span, is_defined: false })
    }
}

impl<'a> Parser<'a, '_, '_> {
    pub(super) fn flow(&mut self) -> &mut Flow<'a> {
        self.flow.get_or_insert_default()
    }

    pub(super) fn check_labels(&mut self) {
        let undefined = self.flow().named.iter().filter(|(_, named)| !named.is_defined);
        if let Some((&name, &NamedLabel { span, .. })) = undefined.min_by_key(|(_, named)| named.span.at) {
            self.error(span, format!("this function has no label `{name}`"));
        }
    }

    /// The inside of braces, in the current scope. Gives the place of the closing brace.
    pub(super) fn block_items(&mut self, output: &mut Vec<Stmt<'a>>) -> Result<Span> {
        let open = self.expect("{")?;
        while !self.at("}") {
            if self.check.log.has_stopped() {
                return Err(Reported);
            }
            if self.peek().kind == Kind::End {
                return Err(self.check.log.fatal(open, "this `{` is never closed"));
            }
            let start = self.index;
            if self.statement(output).is_err() {
                self.recover(start);
            }
        }
        Ok(self.next().span)
    }

    /// The body of a loop or a branch.
    fn body(&mut self) -> Result<&'a [Stmt<'a>]> {
        let mut statements = Vec::new();
        self.scoped(|this| this.statement(&mut statements))?;
        Ok(self.check.arena.alloc_slice_copy(&statements))
    }

    fn statement(&mut self, output: &mut Vec<Stmt<'a>>) -> Result<()> {
        let mut hints = Vec::new();
        let start = self.index;
        while self.prefix(&mut hints, output)? {}
        if self.index > start && self.at("}") {
            self.misplaced(&hints);
            return Ok(());
        }
        if matches!(self.peek().text, "for" | "while" | "do") {
            return self.nested(|this| this.scoped(|this| this.loop_statement(hints, output)));
        }
        let fusion = hints.pop_if(|hint| hint.name == "loop_fuse" && self.at("{")).or(self.flow().fusion);
        self.misplaced(&hints);
        let outer = std::mem::replace(&mut self.flow().fusion, fusion);
        let result = self.nested(|this| this.plain_statement(output));
        self.flow().fusion = outer;
        result
    }

    /// Reads a label, a pragma or the attributes of a statement, if there is one.
    fn prefix(&mut self, hints: &mut Vec<Attribute<'a>>, output: &mut Vec<Stmt<'a>>) -> Result<bool> {
        let token = self.peek();
        if token.kind == Kind::Pragma {
            hints.extend(self.pragma()?);
        } else if matches!(token.text, "case" | "default") {
            output.push(Stmt::Label(self.case()?));
        } else if self.peek_at(1).text == ":" && is_name(token) {
            output.push(Stmt::Label(self.named_label()));
        } else if self.keyword_at(0) == Some(Keyword::Attribute) && !self.attributes_start_declaration() {
            self.attributes(hints)?;
            hints.retain(|hint| hint.subject == Subject::Loop);
        } else {
            return self.standard_attributes();
        }
        Ok(true)
    }

    fn named_label(&mut self) -> Label {
        let (name, _colon) = (self.next(), self.next());
        let named = self.flow().named(name);
        let (label, earlier) = (named.label, std::mem::replace(&mut named.span, name.span));
        if std::mem::replace(&mut named.is_defined, true) {
            self.check.log.conflict(name.span, format!("the label `{}` is defined twice", name.text), earlier);
        }
        label
    }

    fn attributes_start_declaration(&mut self) -> bool {
        let start = self.index;
        while self.keyword_at(0) == Some(Keyword::Attribute) {
            let (_keyword, _open) = (self.next(), self.next());
            self.skip_to_closing("(", ")");
            self.next();
        }
        let declares = self.starts_type(0);
        self.index = start;
        declares
    }

    fn plain_statement(&mut self, output: &mut Vec<Stmt<'a>>) -> Result<()> {
        let token = self.peek();
        let statement = match token.text {
            "{" => return self.scoped(|this| this.block_items(output)).map(drop),
            "if" => return self.if_statement(output),
            "switch" => return self.switch_statement(output),
            "break" | "continue" | "goto" => Stmt::Goto(self.jump()?, token.span),
            "return" => {
                self.next();
                let value = if self.at(";") { None } else { Some(self.expression()?) };
                self.check.return_statement(value, token.span)?
            }
            "else" => return Err(self.error(token.span, "this `else` has no `if`")),
            "asm" | "__asm" | "__asm__" if self.is_unknown_name(0) => return self.assembly(),
            _ => return self.simple_statement(output),
        };
        output.push(statement);
        self.expect(";").map(drop)
    }

    /// A declaration, an expression or nothing, with its semicolon.
    fn simple_statement(&mut self, output: &mut Vec<Stmt<'a>>) -> Result<()> {
        let ahead = usize::from(self.at("__extension__"));
        // Two words in a row can only be a declaration, whose unknown type gets the better message.
        let is_misspelled = self.peek_at(ahead + 1).kind == Kind::Word && self.is_unknown_name(ahead);
        if self.starts_type(ahead) || self.at("_Static_assert") || is_misspelled {
            return self.declaration(output);
        }
        if !self.at(";") {
            let expr = self.expression()?;
            output.push(Stmt::Expr(expr));
        }
        self.expect(";").map(drop)
    }

    /// Assembly without instructions only restrains other compilers' optimisers.
    fn assembly(&mut self) -> Result<()> {
        let keyword = self.next();
        while self.qualifier(&mut Qualifiers::default(), &mut Vec::new())? {}
        self.expect("(")?;
        if !self.text()?.trim().is_empty() {
            return Err(self.error(keyword.span, "inline assembly is not supported"));
        }
        self.skip_to_closing("(", ")");
        self.expect(")")?;
        self.expect(";").map(drop)
    }

    fn jump(&mut self) -> Result<Label> {
        let keyword = self.next();
        let (label, place) = match keyword.text {
            "break" => (self.flow().exit, "a loop or `switch`"),
            "continue" => (self.flow().next, "a loop"),
            _ => return self.name().map(|name| self.flow().named(name).label),
        };
        label.ok_or_else(|| self.error(keyword.span, format!("`{}` is not inside {place}", keyword.text)))
    }

    fn condition(&mut self) -> Result<Expr<'a>> {
        let value = self.expression()?;
        self.check.condition(value)
    }

    /// A chain of `else if` is one statement, so that its length does not count as nesting.
    fn if_statement(&mut self, output: &mut Vec<Stmt<'a>>) -> Result<()> {
        let mut arms = Vec::new();
        let otherwise = loop {
            if !self.eat("if") {
                break self.body()?;
            }
            arms.push((self.parenthesized(Self::condition)?, self.body()?));
            if !self.eat("else") {
                break &[];
            }
        };
        output.push(Stmt::If(self.check.arena.alloc_slice_copy(&arms), otherwise));
        Ok(())
    }

    fn loop_statement(&mut self, mut hints: Vec<Attribute<'a>>, output: &mut Vec<Stmt<'a>>) -> Result<()> {
        let keyword = self.next();
        let (mut condition, mut step) = (None, None);
        if keyword.text == "while" {
            condition = Some(self.parenthesized(Self::condition)?);
        } else if keyword.text == "for" {
            self.expect("(")?;
            self.simple_statement(output)?;
            condition = if self.at(";") { None } else { Some(self.condition()?) };
            self.expect(";")?;
            step = if self.at(")") { None } else { Some(self.expression()?) };
            self.expect(")")?;
        }
        let flow = self.flow();
        let (next, exit) = (flow.new_label(), flow.new_label());
        let outer = (flow.next.replace(next), flow.exit.replace(exit), flow.fusion.take());
        let body = self.body();
        let flow = self.flow();
        (flow.next, flow.exit, flow.fusion) = outer;
        hints.extend(flow.fusion);
        let (body, tests_first) = (body?, keyword.text != "do");
        if !tests_first {
            self.expect("while")?;
            condition = Some(self.parenthesized(Self::condition)?);
            self.expect(";")?;
        }
        let (arena, span) = (self.check.arena, keyword.span);
        let hints = arena.alloc_slice_copy(&hints);
        output.push(Stmt::Loop(arena.alloc(Loop { span, tests_first, condition, body, step, next, exit, hints })));
        Ok(())
    }

    fn switch_statement(&mut self, output: &mut Vec<Stmt<'a>>) -> Result<()> {
        self.next();
        let value = self.parenthesized(Self::expression)?;
        let (value, number) = self.check.promoted_integer(value)?;
        let flow = self.flow();
        let exit = flow.new_label();
        flow.has_jumps = true;
        let outer = (flow.exit.replace(exit), flow.switch.replace(Switch { number, cases: Vec::new(), default: None }));
        let body = self.body();
        self.flow().exit = outer.0;
        let Switch { mut cases, default, .. } = std::mem::replace(&mut self.flow().switch, outer.1).ok_or(Reported)?;
        cases.sort_by_key(|case| case.low);
        if let Some(pair) = cases.windows(2).find(|pair| pair[1].low <= pair[0].high) {
            self.check.log.conflict(pair[1].span, format!("there are two cases for {}", pair[1].low), pair[0].span);
        }
        let otherwise = default.map_or(exit, |(label, _)| label);
        output.push(Stmt::Switch(value, self.check.arena.alloc_slice_copy(&cases), otherwise));
        output.extend(body?);
        output.push(Stmt::Label(exit));
        Ok(())
    }

    fn case(&mut self) -> Result<Label> {
        let (keyword, label) = (self.next(), self.flow().new_label());
        let low = if keyword.text == "case" { Some(self.integer()?) } else { None };
        let high = if self.eat("...") { Some(self.integer()?) } else { low };
        self.expect(":")?;
        let Some(switch) = &mut self.flow().switch else {
            return Err(self.error(keyword.span, format!("`{}` is not inside a `switch`", keyword.text)));
        };
        if let Some((low, high)) = low.zip(high) {
            let [low, high] = [low, high].map(|value| switch.number.exact(value as u64));
            switch.cases.extend((low <= high).then_some(Case { low, high, label, span: keyword.span }));
        } else if let Some((_, earlier)) = switch.default.replace((label, keyword.span)) {
            self.check.log.conflict(keyword.span, "this `switch` has two defaults".to_owned(), earlier);
        }
        Ok(label)
    }
}
