//! Expressions.

use super::{Parser, is_name};
use crate::ast::{Expr, Operator, Stmt};
use crate::diagnostics::Result;
use crate::emit::Number;
use crate::lexer::{Kind, Token};
use crate::literal;
use crate::source::Span;
use crate::types::{Qualified, Type};

impl<'a> Parser<'a, '_, '_> {
    pub(super) fn expression(&mut self) -> Result<Expr<'a>> {
        let (mut last, mut before) = (self.assignment()?, Vec::new());
        while self.eat(",") {
            before.push(Stmt::Expr(std::mem::replace(&mut last, self.assignment()?)));
        }
        if before.is_empty() { Ok(last) } else { self.check.sequence(&before, last) }
    }

    /// An integer constant expression.
    pub(super) fn integer(&mut self) -> Result<i128> {
        let expr = self.conditional()?;
        self.check.integer(expr)
    }

    /// An expression that `>` ends.
    pub(super) fn template_argument(&mut self) -> Result<Expr<'a>> {
        self.binary(Operator::Greater.precedence())
    }

    pub(super) fn text(&mut self) -> Result<&'a str> {
        if self.peek().kind != Kind::String {
            return Err(self.expected("a string"));
        }
        let bytes = self.strings();
        Ok(self.check.arena.alloc_str(&String::from_utf8_lossy(&bytes)))
    }

    fn strings(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        while self.peek().kind == Kind::String {
            bytes.append(&mut literal::unescape(self.next().text));
        }
        bytes
    }

    pub(super) fn assignment(&mut self) -> Result<Expr<'a>> {
        let target = self.conditional()?;
        let token = self.peek();
        let Some(operator) = token.text.strip_suffix('=').filter(|_| token.kind == Kind::Punctuator) else {
            return Ok(target);
        };
        self.next();
        let value = self.nested(Self::assignment)?;
        match Operator::from_text(operator) {
            Some(operator) => self.check.update(operator, target, value, false, token),
            None => self.check.assign(target, value, token.span),
        }
    }

    fn conditional(&mut self) -> Result<Expr<'a>> {
        let condition = self.binary(0)?;
        if !self.at("?") {
            return Ok(condition);
        }
        let span = self.next().span;
        let yes = if self.at(":") { None } else { Some(self.nested(Self::expression)?) };
        self.expect(":")?;
        let no = self.nested(Self::conditional)?;
        match yes {
            Some(yes) => self.check.conditional(condition, yes, no, span),
            None => self.check.first_unless_zero(condition, no, span),
        }
    }

    /// Operators that bind more tightly than `above`.
    fn binary(&mut self, above: u8) -> Result<Expr<'a>> {
        let mut left = self.unary()?;
        while let Some(operator) = Operator::from_text(self.peek().text).filter(|op| op.precedence() > above) {
            let token = self.next();
            let right = self.binary(operator.precedence())?;
            left = self.check.binary(operator, left, right, token)?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr<'a>> {
        let token = self.peek();
        match token.text {
            "(" if self.starts_type(1) => self.nested(Self::cast),
            "sizeof" | "_Alignof" | "__alignof" | "__alignof__" | "vec_step" => self.nested(Self::type_query),
            "+" | "-" | "~" | "!" | "*" | "&" | "++" | "--" | "__extension__" => {
                self.next();
                let operand = self.nested(Self::unary)?;
                self.check.unary(token, operand)
            }
            _ => {
                let primary = self.primary()?;
                self.postfix(primary)
            }
        }
    }

    fn type_query(&mut self) -> Result<Expr<'a>> {
        let keyword = self.next();
        let ty = if self.at("(") && self.starts_type(1) {
            let ty = self.parenthesized(Self::type_name)?;
            if self.at("{") { self.compound_literal(ty, keyword.span)?.ty.into() } else { ty }
        } else {
            let operand = self.unary()?;
            Qualified { ty: operand.ty, qualifiers: operand.object.unwrap_or_default() }
        };
        self.check.type_query(keyword, ty)
    }

    /// A cast, a vector literal or a compound literal.
    fn cast(&mut self) -> Result<Expr<'a>> {
        let span = self.peek().span;
        let ty = self.parenthesized(Self::type_name)?;
        if self.at("{") {
            return self.compound_literal(ty, span);
        }
        let ty = ty.ty;
        let operand = if ty.is_vector() && self.at("(") && !self.starts_type(1) && self.peek_at(1).text != "{" {
            match self.list(Self::assignment)?[..] {
                // What follows `(float4)(v)` belongs to `v`, unless that is a number.
                [only] if only.ty.number().is_none() => self.postfix(only)?,
                ref parts => {
                    let literal = self.check.vector_literal(ty, parts, span)?;
                    return self.postfix(literal);
                }
            }
        } else {
            self.unary()?
        };
        self.check.cast(operand, ty, span)
    }

    fn compound_literal(&mut self, ty: Qualified<'a>, span: Span) -> Result<Expr<'a>> {
        let (complete, items) = self.initializer(ty.ty)?;
        let literal = self.check.compound_literal(Qualified { ty: complete, ..ty }, &items, span)?;
        self.postfix(literal)
    }

    fn postfix(&mut self, mut expr: Expr<'a>) -> Result<Expr<'a>> {
        while matches!(self.peek().text, "[" | "." | "->" | "++" | "--" | "(") {
            let token = self.next();
            expr = match token.text {
                "[" => {
                    let index = self.nested(Self::expression)?;
                    self.expect("]")?;
                    self.check.subscript(expr, index, token.span)?
                }
                "." | "->" => {
                    let name = self.name()?;
                    let object = if token.text == "." { expr } else { self.check.dereference(expr, token.span)? };
                    self.check.member(object, name)?
                }
                "(" => return Err(self.error(expr.span, format!("a value of type `{}` cannot be called", expr.ty))),
                _ => self.check.step(token, expr, true)?,
            };
        }
        Ok(expr)
    }

    fn primary(&mut self) -> Result<Expr<'a>> {
        let token = self.peek();
        let constant = match token.kind {
            Kind::Number => {
                let single = self.check.options.single_precision_constants;
                literal::number(token.text, if single { Number::Float } else { Number::Double })
            }
            Kind::Char => literal::character(token.text).map(|value| (Number::INT, value as u64)),
            Kind::String => {
                let bytes = self.strings();
                return self.check.string(&bytes, token.span);
            }
            Kind::Word if is_name(token) => return self.named(),
            Kind::Punctuator if token.text == "(" => return self.bracketed(),
            Kind::Stray if token.text.starts_with(['"', '\'']) => Err("this quote is never closed".to_owned()),
            _ => return Err(self.expected("an expression")),
        };
        let (number, bits) = constant.map_err(|message| self.error(token.span, message))?;
        self.next();
        Ok(self.check.constant(Type::Scalar(number), bits, token.span))
    }

    fn bracketed(&mut self) -> Result<Expr<'a>> {
        let (open, inner) = (self.peek(), self.peek_at(1));
        if inner.text == "{" {
            return self.parenthesized(|this| this.scoped(|this| this.statement_expression(open.span)));
        }
        if is_name(inner) && self.peek_at(2).text == ")" && self.peek_at(3).text == "(" {
            self.index += 3;
            return self.call(inner);
        }
        self.parenthesized(Self::expression)
    }

    fn statement_expression(&mut self, span: Span) -> Result<Expr<'a>> {
        if self.flow.is_none() {
            return Err(self.error(span, "a statement expression must be inside a function"));
        }
        let mut statements = Vec::new();
        self.block_items(&mut statements)?;
        let last = match statements.pop_if(|last| matches!(last, Stmt::Expr(_))) {
            Some(Stmt::Expr(last)) => last,
            _ => self.check.constant(Type::Void, 0, span),
        };
        self.check.sequence(&statements, last)
    }

    fn named(&mut self) -> Result<Expr<'a>> {
        let name = self.next();
        if !self.at("(") {
            return self.check.name(name);
        }
        match name.text {
            "_Generic" => self.parenthesized(|this| this.generic_selection(name.span)),
            "__builtin_offsetof" => self.parenthesized(Self::offset_of),
            "__builtin_types_compatible_p" => {
                let same = matches!(self.list(Self::type_name)?[..], [a, b] if a.ty.is_same(b.ty));
                Ok(self.check.constant(Type::INT, same.into(), name.span))
            }
            "__builtin_astype" | "__builtin_convertvector" => self.parenthesized(|this| {
                let value = this.assignment()?;
                this.expect(",")?;
                let ty = this.type_name()?.ty;
                this.check.conversion_to(name, value, ty)
            }),
            _ => self.call(name),
        }
    }

    fn call(&mut self, name: Token<'a>) -> Result<Expr<'a>> {
        let args = self.list(Self::assignment)?;
        self.check.call(name, &args)
    }

    fn generic_selection(&mut self, span: Span) -> Result<Expr<'a>> {
        let subject = self.assignment()?;
        let ty = self.check.value(subject)?.ty;
        let (mut chosen, mut default) = (None, None);
        while self.eat(",") {
            let case = if self.eat("default") { None } else { Some(self.type_name()?) };
            self.expect(":")?;
            let value = Some(self.assignment()?);
            match case {
                None => default = value,
                Some(case) if case.ty.is_same(ty) => chosen = value,
                Some(_) => {}
            }
        }
        chosen.or(default).ok_or_else(|| self.error(span, format!("this `_Generic` has no case for `{ty}`")))
    }

    /// Rewrites `offsetof(T, m)` as `(size_t)&((T *)0)->m`.
    fn offset_of(&mut self) -> Result<Expr<'a>> {
        let ty = self.type_name()?;
        let span = self.expect(",")?;
        let null = self.check.pointer_type(ty, span).map(|pointer| self.check.constant(pointer, 0, span))?;
        let (object, name) = (self.check.dereference(null, span)?, self.name()?);
        let member = self.check.member(object, name)?;
        let part = self.postfix(member)?;
        let address = self.check.address_of(part, span)?;
        let offset = self.check.cast(address, Type::ULONG, span)?;
        Ok(self.check.fold(offset)?.unwrap_or(offset))
    }
}
