//! Names and what they stand for.

use rustc_hash::FxHashMap;
use tandem_ir::ChannelId;

use super::Checker;
use crate::ast::{Expr, ExprKind, Variable};
use crate::diagnostics::{Reported, Result};
use crate::emit::{Number, RELAXED, SEQUENTIAL};
use crate::lexer::Token;
use crate::source::Span;
use crate::types::{Qualified, Type};

#[derive(Clone, Copy)]
pub enum Symbol<'a> {
    Variable(&'a Variable<'a>),
    Typedef(Qualified<'a>),
    Constant(Number, u64),
    /// Indices into the program's functions: one, or several overloads.
    Functions(&'a [usize]),
    Channel(ChannelId, Type<'a>),
    /// A name whose error is already reported.
    Faulty,
}

#[derive(Clone, Copy)]
pub struct Binding<T> {
    pub meaning: T,
    pub span: Span,
    depth: u32,
}

/// One map for all scopes, and a log to undo what inner ones did to it.
pub struct Scopes<'a, T> {
    bindings: FxHashMap<&'a str, Binding<T>>,
    hidden: Vec<(&'a str, Option<Binding<T>>)>,
    depth: u32,
}

impl<T> Default for Scopes<'_, T> {
    fn default() -> Self {
        Self { bindings: FxHashMap::default(), hidden: Vec::new(), depth: 0 }
    }
}

impl<'a, T: Copy> Scopes<'a, T> {
    pub fn find(&self, name: &str) -> Option<Binding<T>> {
        self.bindings.get(name).copied()
    }

    pub fn find_innermost(&self, name: &str) -> Option<Binding<T>> {
        self.find(name).filter(|binding| binding.depth == self.depth)
    }

    pub fn bind(&mut self, name: &'a str, span: Span, meaning: T) {
        let hidden = self.bindings.insert(name, Binding { meaning, span, depth: self.depth });
        if self.depth > 0 {
            self.hidden.push((name, hidden));
        }
    }

    fn enter(&mut self) -> usize {
        self.depth += 1;
        self.hidden.len()
    }

    fn leave(&mut self, mark: usize) {
        self.depth -= 1;
        for (name, hidden) in self.hidden.drain(mark..).rev() {
            match hidden {
                Some(binding) => self.bindings.insert(name, binding),
                None => self.bindings.remove(name),
            };
        }
    }
}

/// What to restore when a scope ends.
pub struct Scope {
    names: usize,
    tags: usize,
    contracts: bool,
}

impl<'a> Checker<'a, '_> {
    pub fn enter_scope(&mut self) -> Scope {
        Scope { names: self.names.enter(), tags: self.tags.enter(), contracts: self.contracts }
    }

    pub fn leave_scope(&mut self, scope: Scope) {
        self.names.leave(scope.names);
        self.tags.leave(scope.tags);
        self.contracts = scope.contracts;
    }

    pub fn lookup(&self, name: &str) -> Option<Symbol<'a>> {
        self.names.find(name).map(|binding| binding.meaning)
    }

    pub fn tag(&self, name: &str) -> Option<Type<'a>> {
        self.tags.find(name).map(|binding| binding.meaning)
    }

    pub fn typedef(&self, name: &str) -> Option<Qualified<'a>> {
        match self.lookup(name) {
            Some(Symbol::Typedef(ty)) => Some(ty),
            Some(_) => None,
            None => Type::named(name).map(Qualified::from),
        }
    }

    pub fn declare(&mut self, name: &'a str, span: Span, symbol: Symbol<'a>) -> Result<()> {
        if let Some(earlier) = self.names.find_innermost(name) {
            match (earlier.meaning, symbol) {
                (Symbol::Faulty, _) => {}
                (Symbol::Typedef(a), Symbol::Typedef(b)) if a.ty.matches(b.ty) => {}
                _ => return Err(self.log.conflict(span, format!("`{name}` is declared twice"), earlier.span)),
            }
        }
        if let Symbol::Typedef(Qualified { ty: Type::Record(record), .. }) = symbol
            && record.name.get().is_empty()
        {
            record.name.set(name);
        }
        self.names.bind(name, span, symbol);
        Ok(())
    }

    /// Keeps the uses of a name whose declaration failed from causing more errors.
    pub fn poison(&mut self, name: &'a str, span: Span) {
        if implicit_constant(name).is_none() {
            self.names.bind(name, span, Symbol::Faulty);
        }
    }

    /// A name as an expression.
    pub fn name(&mut self, name: Token<'a>) -> Result<Expr<'a>> {
        let Token { text, span, .. } = name;
        match (self.lookup(text).or_else(|| implicit_constant(text)), self.function) {
            (Some(Symbol::Variable(variable)), _) => self.variable(variable, span),
            (Some(Symbol::Constant(number, bits)), _) => Ok(self.constant(Type::Scalar(number), bits, span)),
            (Some(Symbol::Channel(id, ty)), _) => {
                self.make(ExprKind::Channel(id, self.constant(Type::LONG, 0, span)), ty, span)
            }
            (Some(Symbol::Functions(_)), _) => {
                Err(self.error(span, format!("the function `{text}` can only be called")))
            }
            (Some(Symbol::Faulty), _) => Err(Reported),
            _ if self.typedef(text).is_some() => {
                Err(self.error(span, format!("expected a value, found the type `{text}`")))
            }
            (None, Some(function)) if matches!(text, "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__") => {
                self.string(self.program.functions[function].name.as_bytes(), span)
            }
            _ => Err(self.undeclared(name)),
        }
    }

    pub(super) fn undeclared(&mut self, name: Token<'a>) -> Reported {
        self.poison(name.text, name.span);
        self.error(name.span, format!("`{}` is not declared", name.text))
    }

    pub(super) fn variable(&mut self, variable: &'a Variable<'a>, span: Span) -> Result<Expr<'a>> {
        let Qualified { ty, qualifiers } = variable.ty.get();
        self.program.used_globals.extend(variable.global);
        self.node(ExprKind::Variable(variable), ty, Some(qualifiers), span)
    }
}

/// The constants that need no declaration but are no macros, so that a program may reuse their names.
fn implicit_constant<'a>(name: &str) -> Option<Symbol<'a>> {
    let value = match name {
        "false" | "true" => return Some(Symbol::Constant(Number::Bool, (name == "true").into())),
        "memory_order_relaxed" => RELAXED,
        "memory_scope_work_item" => 0,
        "memory_scope_work_group" => 1,
        "memory_order_acquire" | "memory_scope_device" => 2,
        "memory_order_release" | "memory_scope_all_svm_devices" | "memory_scope_all_devices" => 3,
        "memory_order_acq_rel" | "memory_scope_sub_group" => 4,
        "memory_order_seq_cst" => SEQUENTIAL,
        _ => return None,
    };
    Some(Symbol::Constant(Number::INT, value))
}
