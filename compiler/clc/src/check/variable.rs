//! Variables, and the objects without a name: temporaries, compound literals and strings.

use std::cell::Cell;

use tandem_ir::{Global, GlobalId, Linkage, Space};

use super::{Checker, Declared, Storage, Symbol};
use crate::ast::{Expr, ExprKind, Item, Stmt, Variable};
use crate::diagnostics::Result;
use crate::hints::{self, Attribute, Subject};
use crate::source::Span;
use crate::types::{Qualified, Qualifiers, Type};

impl<'a> Checker<'a, '_> {
    pub(super) fn new_variable(
        &self,
        (name, span): (&'a str, Span),
        mut ty: Qualified<'a>,
        global: Option<GlobalId>,
        attributes: &[Attribute<'a>],
    ) -> &'a Variable<'a> {
        ty.qualifiers.space.get_or_insert(Space::Private);
        self.arena.alloc(Variable {
            name,
            span,
            ty: Cell::new(ty),
            global,
            attributes: self.arena.alloc_slice_copy(attributes),
            is_addressed: Cell::new(false),
            is_assigned: Cell::new(false),
            initializer: Cell::new(None),
            known: Cell::new(None),
        })
    }

    /// A private variable for the compiler's own use, and the statement that gives it a value, or else zeros.
    pub(super) fn temporary(
        &mut self,
        ty: Type<'a>,
        value: Option<Expr<'a>>,
        span: Span,
    ) -> Result<(Expr<'a>, Stmt<'a>)> {
        let variable = self.new_variable(("", span), ty.into(), None, &[]);
        let item = value.map(|value| Item { offset: 0, value });
        variable.initializer.set(Some(self.arena.alloc_slice_copy(item.as_slice())));
        Ok((self.variable(variable, span)?, Stmt::Initialize(variable)))
    }

    /// A value of an array, struct or union whose bytes are all zero.
    pub fn zeros(&mut self, ty: Type<'a>, span: Span) -> Result<Expr<'a>> {
        let variable = self.new_variable(("", span), ty.into(), None, &[]);
        self.node(ExprKind::CompoundLiteral(variable), ty, Some(Qualifiers::of(Space::Private)), span)
    }

    pub fn declare_variable(&mut self, declared: &Declared<'a>, has_initializer: bool) -> Result<&'a Variable<'a>> {
        let Declared { name, span, mut ty, storage, .. } = *declared;
        let is_defined = has_initializer || storage != Some(Storage::Extern);
        let gets_length = matches!(ty.ty, Type::Array(_, None)) && has_initializer;
        if ty.ty.is_handle() || (ty.ty.size().is_none() && is_defined && !gets_length) {
            return Err(self.error(span, format!("a variable cannot have the type `{}`", ty.ty)));
        }
        let space = self.variable_space(declared, has_initializer)?;
        ty.qualifiers.space = Some(space);
        self.check_subjects(&declared.attributes, &[Subject::Memory]);
        self.check_memory_attributes(&declared.attributes);
        let variable = match self.lookup(name) {
            Some(Symbol::Variable(earlier @ Variable { global: Some(_), .. })) if self.has_linkage(declared) => {
                self.redeclare(earlier, ty, span, has_initializer)?
            }
            _ => {
                let global = (space != Space::Private).then(|| self.new_global(declared, space));
                let variable = self.new_variable((name, span), ty, global, &declared.attributes);
                self.declare(name, span, Symbol::Variable(variable))?;
                variable
            }
        };
        if let Some(id) = variable.global {
            let global = &mut self.program.module.globals[id];
            (global.size, global.align) = (global.size.max(ty.ty.size().unwrap_or(0)), global.align.max(ty.align()));
            if is_defined && global.linkage == Linkage::Import {
                let is_weak = hints::find(&declared.attributes, "weak").is_some();
                global.linkage = if is_weak { Linkage::Shared } else { Linkage::Export };
            }
        }
        Ok(variable)
    }

    fn has_linkage(&self, declared: &Declared) -> bool {
        self.function.is_none() || declared.storage == Some(Storage::Extern)
    }

    fn new_global(&mut self, declared: &Declared<'a>, space: Space) -> GlobalId {
        let is_external = self.has_linkage(declared) && declared.storage != Some(Storage::Static);
        self.program.module.globals.push(Global {
            name: declared.name.to_owned(),
            linkage: if is_external { Linkage::Import } else { Linkage::Internal },
            space,
            pos: self.sources.pos(declared.span.at),
            hints: hints::lower(&declared.attributes),
            ..Global::default()
        })
    }

    fn redeclare(
        &mut self,
        earlier: &'a Variable<'a>,
        ty: Qualified<'a>,
        span: Span,
        has_initializer: bool,
    ) -> Result<&'a Variable<'a>> {
        let known = earlier.ty.get();
        let fault = if !known.ty.matches(ty.ty) || known.qualifiers.space != ty.qualifiers.space {
            "is declared again with another type"
        } else if has_initializer && earlier.initializer.get().is_some() {
            "is defined twice"
        } else {
            earlier.ty.set(if known.ty.size().is_some() { known } else { ty });
            return Ok(earlier);
        };
        Err(self.log.conflict(span, format!("`{}` {fault}", earlier.name), earlier.span))
    }

    fn variable_space(&mut self, declared: &Declared<'a>, has_initializer: bool) -> Result<Space> {
        let Qualified { ty, qualifiers } = declared.ty;
        let lasts = self.function.is_none() || declared.storage.is_some();
        let has_globals = self.options.is_2_0_or_later();
        let fault = match qualifiers.space {
            None | Some(Space::Private) if !lasts => return Ok(Space::Private),
            None if ty == Type::Sampler || (qualifiers.is_const && !has_globals) => return Ok(Space::Constant),
            None | Some(Space::Global) if lasts && has_globals => return Ok(Space::Global),
            Some(Space::Constant) if has_initializer || declared.storage == Some(Storage::Extern) => {
                return Ok(Space::Constant);
            }
            Some(Space::Constant) => "a `constant` variable needs an initialiser",
            Some(Space::Local) if has_initializer => "a `local` variable cannot have an initialiser",
            Some(Space::Local) if !self.has_linkage(declared) => {
                if self.function.is_some_and(|index| !self.program.functions[index].is_kernel) {
                    self.log.warn(declared.span, "other compilers allow `local` variables in kernels only");
                }
                return Ok(Space::Local);
            }
            _ if !lasts => "a variable in a function must be `private`, `local` or `constant`",
            _ if has_globals => "a variable that outlives its kernel must be `global` or `constant`",
            _ => "a variable that outlives its kernel must be `constant`; `global` needs `-cl-std=CL2.0` or later",
        };
        Err(self.error(declared.span, fault))
    }

    /// Gives the statement that runs the initialiser, if the variable is private.
    pub fn initialize(
        &mut self,
        variable: &'a Variable<'a>,
        ty: Type<'a>,
        items: &[Item<'a>],
    ) -> Result<Option<Stmt<'a>>> {
        let qualifiers = variable.ty.get().qualifiers;
        variable.ty.set(Qualified { ty, qualifiers });
        if let Some(id) = variable.global {
            self.program.define_global(id, ty, items).map_err(|(span, message)| self.error(span, message))?;
        } else if let Some(beyond) = items.iter().find(|item| Some(item.end()) > ty.size()) {
            let message = "a flexible array member of a private variable cannot be initialised";
            return Err(self.error(beyond.value.span, message));
        }
        variable.initializer.set(Some(self.arena.alloc_slice_copy(items)));
        if let [Item { value, .. }] = *items
            && value.is_literal
            && value.ty == ty
            && qualifiers.is_read_only()
            && !qualifiers.is_volatile
        {
            variable.known.set(self.fold(value)?);
        }
        Ok(variable.global.is_none().then_some(Stmt::Initialize(variable)))
    }

    /// An expression of numbers alone reduced to its value, if that is known while compiling.
    pub fn fold(&mut self, value: Expr<'a>) -> Result<Option<Expr<'a>>> {
        let Some(lanes) = self.program.evaluate(value) else { return Ok(None) };
        let Type::Vector(number, _) = value.ty else {
            return Ok(Some(self.constant(value.ty, lanes[0].bits, value.span)));
        };
        let lanes: Vec<_> =
            lanes.iter().map(|lane| self.constant(Type::Scalar(number), lane.bits, value.span)).collect();
        self.vector_literal(value.ty, &lanes, value.span).map(Some)
    }

    pub fn compound_literal(&mut self, mut ty: Qualified<'a>, items: &[Item<'a>], span: Span) -> Result<Expr<'a>> {
        if ty.ty.size().is_none() || ty.ty.innermost().is_handle() {
            return Err(self.error(span, format!("a literal cannot have the type `{}`", ty.ty)));
        }
        let lasting = if self.options.is_2_0_or_later() { Space::Global } else { Space::Constant };
        let space = ty.qualifiers.space.unwrap_or(if self.function.is_some() { Space::Private } else { lasting });
        ty.qualifiers.space = Some(space);
        let global = Global { space, align: ty.align(), ..Global::default() };
        let global = (space != Space::Private).then(|| self.program.module.globals.push(global));
        let variable = self.new_variable(("", span), ty, global, &[]);
        self.initialize(variable, ty.ty, items)?;
        variable.is_addressed.set(true);
        self.node(ExprKind::CompoundLiteral(variable), ty.ty, Some(ty.qualifiers), span)
    }

    pub fn string(&mut self, bytes: &[u8], span: Span) -> Result<Expr<'a>> {
        self.string_prefix(self.arena.alloc_slice_copy(bytes), u64::MAX, span)
    }

    /// A string, cut to the room that an array has for it.
    pub fn string_prefix(&mut self, bytes: &'a [u8], room: u64, span: Span) -> Result<Expr<'a>> {
        let ty = self.array_type(Type::CHAR, Some(room.min(bytes.len() as u64 + 1)), span)?;
        self.node(ExprKind::String(bytes), ty, Some(Qualifiers::of(Space::Constant)), span)
    }
}
