//! Functions and their parameters.

use tandem_ir::Space;

use super::{Checker, Declared, Storage, Symbol};
use crate::ast::{Body, Expr, Function, Parameter, Stmt, Variable};
use crate::diagnostics::{Reported, Result};
use crate::hints::{self, Subject};
use crate::source::Span;
use crate::types::{Qualified, Qualifiers, Type};

impl<'a> Checker<'a, '_> {
    pub fn parameter(&mut self, declared: Declared<'a>, type_name: &str) -> Result<Parameter<'a>> {
        let Declared { name, span, mut ty, .. } = declared;
        if declared.params.is_some() {
            return Err(self.error(span, "OpenCL C has no pointers to functions"));
        }
        match &mut ty.ty {
            Type::Array(element, _) => {
                let Qualifiers { is_restrict, .. } = ty.qualifiers;
                let target = Qualified { ty: **element, qualifiers: ty.qualifiers };
                ty = self.pointer_type(target, span)?.into();
                ty.qualifiers.is_restrict = is_restrict;
            }
            Type::Pipe { blocking, .. } => *blocking |= hints::find(&declared.attributes, "blocking").is_some(),
            _ => {}
        }
        if ty.qualifiers.space.take().is_some_and(|space| space != Space::Private) && !ty.ty.is_handle() {
            return Err(self.error(span, "a parameter itself is always `private`; is a `*` missing?"));
        }
        let subject = if ty.ty.is_handle() { Subject::Fifo } else { Subject::Memory };
        self.check_subjects(&declared.attributes, &[Subject::Parameter, subject]);
        self.check_memory_attributes(&declared.attributes);
        let attributes = self.arena.alloc_slice_copy(&declared.attributes);
        Ok(Parameter { name, span, ty, type_name: self.arena.alloc_str(type_name), attributes })
    }

    /// Gives the function's index in the program.
    pub fn declare_function(&mut self, declared: Declared<'a>, defines: bool) -> Result<usize> {
        let Declared { name, span, storage, is_inline, is_kernel, .. } = declared;
        let (result, params) = (declared.ty.ty, declared.params.unwrap_or_default());
        if storage == Some(Storage::Typedef) {
            return Err(self.error(span, "OpenCL C has no function types"));
        }
        if matches!(result, Type::Array(..)) || result.is_handle() {
            return Err(self.error(span, format!("a function cannot return `{result}`")));
        }
        let new = Function {
            name,
            span,
            result,
            params,
            attributes: declared.attributes,
            is_kernel,
            is_static: storage == Some(Storage::Static),
            is_inline,
            is_external: !is_inline || storage == Some(Storage::Extern),
            body: None,
        };
        let overloads = self.program.overloads.get(name).copied().unwrap_or_default();
        let is_same = |&index: &usize| {
            let known = &self.program.functions[index];
            parameters_agree(known, &new, Type::is_same) || !(known.is_overloadable() || new.is_overloadable())
        };
        let (index, overloads) = match overloads.iter().copied().find(is_same) {
            Some(index) => (self.merge(index, new, defines)?, overloads),
            None => {
                self.program.functions.push(new);
                let index = self.program.functions.len() - 1;
                (index, &*self.arena.alloc_slice_copy(&[overloads, &[index]].concat()))
            }
        };
        self.program.overloads.insert(name, overloads);
        match self.lookup(name) {
            Some(Symbol::Functions(_)) => self.names.bind(name, span, Symbol::Functions(overloads)),
            _ => self.declare(name, span, Symbol::Functions(overloads))?,
        }
        Ok(index)
    }

    fn merge(&mut self, index: usize, mut new: Function<'a>, defines: bool) -> Result<usize> {
        let known = &mut self.program.functions[index];
        if !parameters_agree(known, &new, Type::matches) || !known.result.matches(new.result) {
            let message = format!("`{}` is declared again with other types", new.name);
            return Err(self.log.conflict(new.span, message, known.span));
        }
        if defines && known.body.is_some() {
            return Err(self.log.conflict(new.span, format!("`{}` is defined twice", new.name), known.span));
        }
        if defines {
            (known.params, known.span) = (new.params, new.span);
        }
        known.attributes.append(&mut new.attributes);
        known.is_kernel |= new.is_kernel;
        known.is_static |= new.is_static;
        known.is_inline |= new.is_inline;
        known.is_external |= new.is_external;
        Ok(index)
    }

    /// Starts a function's body, and gives the variables for its parameters.
    pub fn enter_function(&mut self, index: usize) -> Result<&'a [&'a Variable<'a>]> {
        self.function = Some(index);
        let Function { params, result, span, is_kernel, .. } = self.program.functions[index];
        self.check_result(result, span)?;
        let attributes = self.program.functions[index].attributes.clone();
        self.check_subjects(&attributes, if is_kernel { &[Subject::Kernel] } else { &[] });
        if is_kernel {
            self.check_kernel(index, &attributes);
        }
        let mut variables = Vec::with_capacity(params.len());
        for &Parameter { name, span, ty, .. } in params {
            if ty.ty.size().is_none() {
                return Err(self.error(span, format!("a parameter cannot have the type `{}`", ty.ty)));
            }
            let variable = self.new_variable((name, span), ty, None, &[]);
            if !name.is_empty() {
                self.declare(name, span, Symbol::Variable(variable))?;
            }
            variables.push(variable);
        }
        Ok(self.arena.alloc_slice_copy(&variables))
    }

    /// A result's type must be complete where the function is defined or called.
    pub(super) fn check_result(&mut self, result: Type<'a>, span: Span) -> Result<()> {
        if result != Type::Void && result.size().is_none() {
            return Err(self.error(span, format!("the result has the incomplete type `{result}`")));
        }
        Ok(())
    }

    pub fn leave_function(&mut self, body: Option<Body<'a>>) {
        if let Some(index) = self.function.take() {
            self.program.functions[index].body = body;
        }
    }

    pub fn return_statement(&mut self, value: Option<Expr<'a>>, span: Span) -> Result<Stmt<'a>> {
        let Function { name, result, .. } = self.program.functions[self.function.ok_or(Reported)?];
        match value {
            None if result == Type::Void => Ok(Stmt::Return(None, span)),
            None => Err(self.error(span, format!("`{name}` must return a value of type `{result}`"))),
            Some(value) if result == Type::Void && value.ty != Type::Void => {
                Err(self.error(value.span, format!("`{name}` returns no value")))
            }
            Some(value) => Ok(Stmt::Return(Some(self.convert(value, result)?), span)),
        }
    }
}

fn parameters_agree<'a>(a: &Function<'a>, b: &Function<'a>, agree: fn(Type<'a>, Type<'a>) -> bool) -> bool {
    a.params.len() == b.params.len() && a.params.iter().zip(b.params).all(|(a, b)| agree(a.ty.ty, b.ty.ty))
}
