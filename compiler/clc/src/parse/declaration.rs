//! Declarations of variables, types and functions.

use super::Parser;
use super::stmt::Flow;
use crate::ast::{Body, Item, Stmt};
use crate::check::{Declared, Storage, Symbol};
use crate::diagnostics::Result;
use crate::types::Type;

impl<'a> Parser<'a, '_, '_> {
    /// Parses a declaration, and appends the statements that initialise its variables.
    pub(super) fn declaration(&mut self, output: &mut Vec<Stmt<'a>>) -> Result<()> {
        self.eat("__extension__");
        if self.static_assertion()? {
            return Ok(());
        }
        let specifiers = self.specifiers()?;
        if self.eat(";") || self.printf_prototype() {
            return Ok(());
        }
        loop {
            let declared = self.declarator(&specifiers)?;
            if declared.name.is_empty() {
                return Err(self.expected("a name"));
            }
            if declared.params.is_some() && self.at("{") {
                return self.function_definition(declared);
            }
            if specifiers.is_inferred {
                self.inferred_variable(declared, output)?;
            } else {
                self.declared_item(declared, output)?;
            }
            if !self.eat(",") {
                return self.expect(";").map(drop);
            }
        }
    }

    /// Skips the rest of a declaration of the one variadic function, which adds nothing to what is known of it.
    fn printf_prototype(&mut self) -> bool {
        let start = self.index;
        if self.eat("printf") && self.eat("(") {
            self.skip_to_closing("(", ")");
            if self.eat(")") && self.eat(";") {
                return true;
            }
        }
        self.index = start;
        false
    }

    fn declared_item(&mut self, declared: Declared<'a>, output: &mut Vec<Stmt<'a>>) -> Result<()> {
        if declared.params.is_some() {
            return self.check.declare_function(declared, false).map(drop);
        }
        if declared.is_kernel {
            return Err(self.error(declared.span, "only a function can be a kernel"));
        }
        if declared.storage == Some(Storage::Typedef) {
            return self.check.declare(declared.name, declared.span, Symbol::Typedef(declared.ty));
        }
        if let Type::Channel(_) = declared.ty.ty.innermost() {
            if self.at("=") {
                return Err(self.error(declared.span, "a channel cannot be initialised"));
            }
            return self.check.declare_channel(&declared);
        }
        let variable = self.check.declare_variable(&declared, self.at("="))?;
        if self.eat("=") {
            let (ty, items) = self.initializer(variable.ty.get().ty)?;
            output.extend(self.check.initialize(variable, ty, &items)?);
        }
        Ok(())
    }

    /// The initialiser of an `__auto_type` variable comes first, as it gives the type.
    fn inferred_variable(&mut self, mut declared: Declared<'a>, output: &mut Vec<Stmt<'a>>) -> Result<()> {
        self.expect("=")?;
        let value = self.assignment()?;
        let value = self.check.value(value)?;
        if declared.ty.ty != Type::Void || declared.params.is_some() || declared.storage == Some(Storage::Typedef) {
            return Err(self.error(declared.span, "`__auto_type` must stand for the whole type of a variable"));
        }
        declared.ty.ty = value.ty;
        let variable = self.check.declare_variable(&declared, true)?;
        output.extend(self.check.initialize(variable, value.ty, &[Item { offset: 0, value }])?);
        Ok(())
    }

    fn function_definition(&mut self, declared: Declared<'a>) -> Result<()> {
        if self.flow.is_some() {
            return Err(self.error(declared.span, "a function cannot be defined inside another; is a `}` missing?"));
        }
        let index = self.check.declare_function(declared, true)?;
        self.flow = Some(Flow::default());
        let body = self.scoped(|this| {
            let params = this.check.enter_function(index)?;
            let mut statements = Vec::new();
            let end = this.block_items(&mut statements)?;
            this.check_labels();
            let statements = this.check.arena.alloc_slice_copy(&statements);
            Ok(Body { params, statements, has_jumps: this.flow().has_jumps, end })
        });
        self.flow = None;
        self.check.leave_function(body.ok());
        body.map(drop)
    }

    pub(super) fn static_assertion(&mut self) -> Result<bool> {
        if !self.at("_Static_assert") {
            return Ok(false);
        }
        let span = self.next().span;
        let (value, message) =
            self.parenthesized(|this| Ok((this.integer()?, if this.eat(",") { this.text()? } else { "" })))?;
        self.expect(";")?;
        if value == 0 {
            let colon = if message.is_empty() { "" } else { ": " };
            self.error(span, format!("static assertion failed{colon}{message}"));
        }
        Ok(true)
    }
}
