//! Declarators: the stars, brackets and parameter lists around a name.

use super::specifiers::Specifiers;
use super::{Parser, is_name};
use crate::ast::Parameter;
use crate::check::Declared;
use crate::diagnostics::Result;
use crate::source::Span;
use crate::types::{Qualified, Qualifiers, Type};

/// A step from a type to a derived one.
enum Step<'a> {
    Pointer(Qualifiers),
    /// The qualifiers are those of the pointer that a parameter decays to.
    Array(Option<u64>, Qualifiers),
    Function(&'a [Parameter<'a>]),
}

impl<'a> Parser<'a, '_, '_> {
    /// Parses a declarator, whose name may be left out.
    pub(super) fn declarator(&mut self, specifiers: &Specifiers<'a>) -> Result<Declared<'a>> {
        let mut declared = Declared {
            name: "",
            span: self.peek().span,
            ty: specifiers.ty,
            params: None,
            storage: specifiers.storage,
            is_inline: specifiers.is_inline,
            is_kernel: specifiers.is_kernel,
            attributes: specifiers.attributes.clone(),
        };
        let mut steps = Vec::new();
        self.steps(&mut declared, &mut steps)?;
        self.attributes(&mut declared.attributes)?;
        declared.ty.ty = self.check.apply_type_attributes(declared.ty.ty, &declared.attributes)?;
        for (step, span) in steps {
            if declared.params.is_some() {
                return Err(self.error(span, "OpenCL C has no pointers to functions"));
            }
            match step {
                Step::Pointer(qualifiers) => {
                    declared.ty = Qualified { ty: self.check.pointer_type(declared.ty, span)?, qualifiers }
                }
                Step::Array(length, inner) => {
                    declared.ty.ty = self.check.array_type(declared.ty.ty, length, span)?;
                    declared.ty.qualifiers.is_restrict |= inner.is_restrict;
                }
                Step::Function(params) => declared.params = Some(params),
            }
        }
        self.check.apply_alignment(&mut declared)?;
        Ok(declared)
    }

    /// Appends the steps in the order in which they apply to the specifiers' type.
    fn steps(&mut self, declared: &mut Declared<'a>, steps: &mut Vec<(Step<'a>, Span)>) -> Result<()> {
        self.attributes(&mut declared.attributes)?;
        while self.at("*") {
            let (span, mut qualifiers) = (self.next().span, Qualifiers::default());
            while self.qualifier(&mut qualifiers, &mut declared.attributes)? {}
            steps.push((Step::Pointer(qualifiers), span));
        }
        let mut inner = Vec::new();
        if is_name(self.peek()) {
            let name = self.next();
            (declared.name, declared.span) = (name.text, name.span);
        } else if self.at("(") && self.peek_at(1).text != ")" && !self.starts_type(1) {
            if self.peek_at(1).text == "^" {
                return Err(self.error(self.peek_at(1).span, "blocks are not supported"));
            }
            self.parenthesized(|this| this.steps(declared, &mut inner))?;
        }
        let first_suffix = steps.len();
        loop {
            self.attributes(&mut declared.attributes)?;
            let span = self.peek().span;
            match self.peek().text {
                "[" => steps.push((self.nested(Self::array_suffix)?, span)),
                "(" => steps.push((Step::Function(self.parameters()?), span)),
                _ => break,
            }
        }
        steps[first_suffix..].reverse();
        steps.append(&mut inner);
        Ok(())
    }

    fn array_suffix(&mut self) -> Result<Step<'a>> {
        self.expect("[")?;
        let mut qualifiers = Qualifiers::default();
        while self.eat("static") || self.qualifier(&mut qualifiers, &mut Vec::new())? {}
        if self.eat("]") {
            return Ok(Step::Array(None, qualifiers));
        }
        let length = self.assignment()?;
        let length = self.check.array_length(length)?;
        self.expect("]")?;
        Ok(Step::Array(Some(length), qualifiers))
    }

    fn parameters(&mut self) -> Result<&'a [Parameter<'a>]> {
        let mut params = self.list(Self::parameter)?;
        if let [Parameter { name: "", ty: Qualified { ty: Type::Void, .. }, .. }] = params[..] {
            params.clear();
        }
        Ok(self.check.arena.alloc_slice_copy(&params))
    }

    fn parameter(&mut self) -> Result<Parameter<'a>> {
        if self.at("...") {
            return Err(self.error(self.peek().span, "OpenCL C has no variadic functions"));
        }
        let specifiers = self.specifiers()?;
        let declared = self.declarator(&specifiers)?;
        let stars = declared.ty.ty.depth().saturating_sub(specifiers.ty.ty.depth());
        self.check.parameter(declared, &(specifiers.type_name() + &"*".repeat(stars as usize)))
    }

    pub(super) fn type_name(&mut self) -> Result<Qualified<'a>> {
        let specifiers = self.specifiers()?;
        match self.declarator(&specifiers)? {
            Declared { name: "", params: None, storage: None, ty, .. } => Ok(ty),
            other => Err(self.error(other.span, "expected a type alone, not a declaration")),
        }
    }
}
