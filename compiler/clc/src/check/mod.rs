//! The rules of the language. The parser calls the [`Checker`], which builds the typed tree or reports why not.

mod access;
mod assign;
mod attribute;
mod builtin;
mod call;
mod channel;
mod convert;
mod derive;
mod function;
mod kernel;
mod operator;
mod scope;
mod tag;
mod variable;

use bumpalo::Bump;

pub use self::builtin::is_compiler_builtin;
use self::scope::Scopes;
pub use self::scope::Symbol;
use crate::ast::{Expr, ExprKind, Intrinsic, Node, Parameter, Stmt};
use crate::diagnostics::{Diagnostics, Reported, Result};
use crate::emit::Constant;
use crate::hints::Attribute;
use crate::lower::Program;
use crate::options::Options;
use crate::source::{Sources, Span};
use crate::types::{Qualified, Qualifiers, Type};
use crate::{Dialect, limits};

pub struct Checker<'a, 'c> {
    pub arena: &'a Bump,
    pub log: &'c mut Diagnostics,
    pub sources: &'c Sources<'a>,
    pub options: &'c Options,
    pub dialect: Dialect,
    pub program: Program<'a, 'c>,
    /// The state of `#pragma OPENCL FP_CONTRACT`.
    pub contracts: bool,
    /// The greatest alignment that `#pragma pack` leaves to members.
    pub packing: Option<u32>,
    names: Scopes<'a, Symbol<'a>>,
    tags: Scopes<'a, Type<'a>>,
    /// The function whose body is being read.
    function: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Typedef,
    Static,
    Extern,
}

/// What one declarator and its specifiers say.
pub struct Declared<'a> {
    /// May be empty.
    pub name: &'a str,
    pub span: Span,
    /// Of a function, the result.
    pub ty: Qualified<'a>,
    /// Set for a function.
    pub params: Option<&'a [Parameter<'a>]>,
    pub storage: Option<Storage>,
    pub is_inline: bool,
    pub is_kernel: bool,
    pub attributes: Vec<Attribute<'a>>,
}

impl<'a, 'c> Checker<'a, 'c> {
    pub fn new(
        arena: &'a Bump,
        log: &'c mut Diagnostics,
        sources: &'c Sources<'a>,
        options: &'c Options,
        dialect: Dialect,
    ) -> Self {
        let (program, names, tags) = (Program::new(sources, options), Scopes::default(), Scopes::default());
        Self {
            arena,
            log,
            sources,
            options,
            dialect,
            program,
            contracts: true,
            packing: None,
            names,
            tags,
            function: None,
        }
    }

    fn error(&mut self, span: Span, message: impl Into<String>) -> Reported {
        self.log.error(span, message)
    }

    fn node(&mut self, kind: ExprKind<'a>, ty: Type<'a>, object: Option<Qualifiers>, span: Span) -> Result<Expr<'a>> {
        let mut height = 1;
        let mut is_literal = kind.is_plain_arithmetic()
            || matches!(kind, ExprKind::Binary(..) | ExprKind::Intrinsic(Intrinsic::Convert(_), _));
        kind.for_each_child(|child| {
            height = height.max(child.height + 1);
            is_literal &= child.is_literal;
        });
        if height > limits::EXPRESSION_HEIGHT {
            let message = format!("this expression chains more than {} operations", limits::EXPRESSION_HEIGHT);
            return Err(self.log.fatal(span, message));
        }
        Ok(self.arena.alloc(Node { kind, ty, object, span, height, is_literal, contracts: self.contracts }))
    }

    fn make(&mut self, kind: ExprKind<'a>, ty: Type<'a>, span: Span) -> Result<Expr<'a>> {
        self.node(kind, ty, None, span)
    }

    fn intrinsic(&mut self, op: Intrinsic<'a>, args: &[Expr<'a>], ty: Type<'a>, span: Span) -> Result<Expr<'a>> {
        self.make(ExprKind::Intrinsic(op, self.arena.alloc_slice_copy(args)), ty, span)
    }

    /// A number with these bits in every lane, or a pointer or handle with them.
    pub fn constant(&self, ty: Type<'a>, bits: u64, span: Span) -> Expr<'a> {
        let kind = ExprKind::Const(ty.shape().map_or(bits, |shape| bits & shape.number.ir().mask()));
        self.arena.alloc(Node { kind, ty, object: None, span, height: 1, is_literal: true, contracts: false })
    }

    pub fn sequence(&mut self, before: &[Stmt<'a>], last: Expr<'a>) -> Result<Expr<'a>> {
        let last = self.value(last)?;
        self.make(ExprKind::Sequence(self.arena.alloc_slice_copy(before), last), last.ty, last.span)
    }

    /// The value of an integer expression, if it is known while compiling.
    fn known_integer(&mut self, expr: Expr<'a>) -> Option<i128> {
        let number = expr.ty.number().filter(|number| !number.is_float())?;
        if let ExprKind::Const(bits) = expr.kind {
            return Some(number.exact(bits));
        }
        match self.program.evaluate(expr)?[..] {
            [Constant { base: None, bits }] => Some(number.exact(bits)),
            _ => None,
        }
    }

    /// The value of an integer constant expression.
    pub fn integer(&mut self, expr: Expr<'a>) -> Result<i128> {
        let (expr, _) = self.promoted_integer(expr)?;
        self.known_integer(expr).ok_or_else(|| self.error(expr.span, "this value must be known while compiling"))
    }
}
