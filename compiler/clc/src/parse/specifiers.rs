//! The words that start a declaration.

use tandem_ir::{Access, Space};

use super::{Parser, is_name};
use crate::Dialect;
use crate::check::{Storage, Symbol};
use crate::diagnostics::{Reported, Result};
use crate::emit::Number;
use crate::hints::{self, Attribute};
use crate::lexer::{Kind, Token};
use crate::source::Span;
use crate::types::{Qualified, Qualifiers, Type};

pub struct Specifiers<'a> {
    pub ty: Qualified<'a>,
    pub spelling: Option<Spelling<'a>>,
    /// The type is `__auto_type`, and `ty` is `void` in its place.
    pub is_inferred: bool,
    pub storage: Option<Storage>,
    pub is_inline: bool,
    pub is_kernel: bool,
    pub attributes: Vec<Attribute<'a>>,
}

/// The name by which a declaration gave its type.
#[derive(Clone, Copy)]
pub enum Spelling<'a> {
    Typedef(&'a str),
    Tag { keyword: &'a str, tag: &'a str },
}

impl Specifiers<'_> {
    /// As `clGetKernelArgInfo` reports it.
    pub fn type_name(&self) -> String {
        match (self.spelling, self.ty.ty) {
            (Some(Spelling::Typedef(name)), _) => name.to_owned(),
            (Some(Spelling::Tag { keyword, tag }), _) => format!("{keyword} {tag}"),
            (None, Type::Pipe { packet, .. }) => packet.to_string(),
            (None, ty) => ty.to_string(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Keyword {
    Const,
    Volatile,
    Restrict,
    Space(Space),
    Access(Access),
    Storage(Storage),
    Inline,
    Kernel,
    Attribute,
    /// Changes nothing.
    Filler,
    /// Whether it is `signed` rather than `unsigned`.
    Sign(bool),
    /// The bits of `short` or `long`.
    Size(u16),
    /// A word such as `int`; `None` for `void`.
    Basic(Option<Number>),
    Inferred,
    Tag,
    TypeOf,
    BitInt,
    Channel,
    Pipe,
}

/// The meaning of a word that is reserved in every dialect and version.
pub fn keyword(word: &str) -> Option<Keyword> {
    Some(match word {
        "const" | "__const" | "__const__" => Keyword::Const,
        "volatile" | "__volatile" | "__volatile__" => Keyword::Volatile,
        "restrict" | "__restrict" | "__restrict__" => Keyword::Restrict,
        "global" | "__global" => Keyword::Space(Space::Global),
        "local" | "__local" => Keyword::Space(Space::Local),
        "constant" | "__constant" => Keyword::Space(Space::Constant),
        "private" | "__private" => Keyword::Space(Space::Private),
        "__generic" => Keyword::Space(Space::Generic),
        "read_only" | "__read_only" => Keyword::Access(Access::ReadOnly),
        "write_only" | "__write_only" => Keyword::Access(Access::WriteOnly),
        "read_write" | "__read_write" => Keyword::Access(Access::ReadWrite),
        "typedef" => Keyword::Storage(Storage::Typedef),
        "static" => Keyword::Storage(Storage::Static),
        "extern" => Keyword::Storage(Storage::Extern),
        "inline" | "__inline" | "__inline__" | "__forceinline" => Keyword::Inline,
        "kernel" | "__kernel" => Keyword::Kernel,
        "__attribute__" | "__attribute" | "_Alignas" => Keyword::Attribute,
        "auto" | "register" | "_Noreturn" => Keyword::Filler,
        "signed" | "__signed" | "__signed__" => Keyword::Sign(true),
        "unsigned" => Keyword::Sign(false),
        "short" => Keyword::Size(16),
        "long" => Keyword::Size(64),
        "void" => Keyword::Basic(None),
        "bool" | "_Bool" => Keyword::Basic(Some(Number::Bool)),
        "char" => Keyword::Basic(Some(Number::CHAR)),
        "int" => Keyword::Basic(Some(Number::INT)),
        "half" | "_Float16" | "__fp16" => Keyword::Basic(Some(Number::Half)),
        "float" => Keyword::Basic(Some(Number::Float)),
        "double" => Keyword::Basic(Some(Number::Double)),
        "__auto_type" => Keyword::Inferred,
        "struct" | "union" | "enum" => Keyword::Tag,
        "__typeof" | "__typeof__" => Keyword::TypeOf,
        "_BitInt" | "_ExtInt" => Keyword::BitInt,
        _ => return None,
    })
}

/// What has been read of the type so far.
#[derive(Default)]
struct Parts<'a> {
    base: Option<Qualified<'a>>,
    signed: Option<bool>,
    /// From `short` or `long`.
    bits: Option<u16>,
    access: Option<(Access, Span)>,
    fifo: Option<Keyword>,
}

impl Parts<'_> {
    fn has_type(&self) -> bool {
        self.base.is_some() || self.signed.is_some() || self.bits.is_some()
    }
}

impl<'a> Parser<'a, '_, '_> {
    /// Also knows the words that are reserved only where a name could not stand, so that a program may have
    /// variables called `channel`, `pipe`, `typeof` or `generic`.
    pub(super) fn keyword_at(&self, ahead: usize) -> Option<Keyword> {
        let token = self.peek_at(ahead);
        let is_free = || self.check.lookup(token.text).is_none();
        let precedes_word = || self.peek_at(ahead + 1).kind == Kind::Word && is_free();
        let precedes_type = || precedes_word() && self.peek_at(ahead + 1).text != "__attribute__";
        let is_fpga = self.check.dialect == Dialect::IntelFpga;
        match token.text {
            _ if token.kind != Kind::Word => None,
            "channel" if is_fpga && precedes_word() => Some(Keyword::Channel),
            "pipe" if precedes_type() => Some(Keyword::Pipe),
            "typeof" if self.peek_at(ahead + 1).text == "(" && is_free() => Some(Keyword::TypeOf),
            "generic" if self.check.options.is_2_0_or_later() => Some(Keyword::Space(Space::Generic)),
            "ap_int" | "ap_uint" if is_fpga && self.peek_at(ahead + 1).text == "<" && is_free() => {
                Some(Keyword::BitInt)
            }
            word => keyword(word),
        }
    }

    pub(super) fn starts_type(&self, ahead: usize) -> bool {
        let token = self.peek_at(ahead);
        token.kind == Kind::Word && (self.keyword_at(ahead).is_some() || self.check.typedef(token.text).is_some())
    }

    pub(super) fn specifiers(&mut self) -> Result<Specifiers<'a>> {
        let span = self.peek().span;
        let mut parts = Parts::default();
        let mut found = Specifiers {
            ty: Type::Void.into(),
            spelling: None,
            is_inferred: false,
            storage: None,
            is_inline: false,
            is_kernel: false,
            attributes: Vec::new(),
        };
        while self.specifier(&mut found, &mut parts)? {}
        let base = self.combine(&parts, span)?;
        if base.qualifiers.space.zip(found.ty.qualifiers.space).is_some_and(|(a, b)| a != b) {
            return Err(self.error(span, "this type has two address spaces"));
        }
        let blocking = hints::find(&found.attributes, "blocking").is_some();
        let ty = self.apply_access(&parts, base.ty, blocking, span)?;
        found.ty = Qualified { ty, qualifiers: base.qualifiers.union(found.ty.qualifiers) };
        Ok(found)
    }

    /// Reads one specifier, if there is one.
    fn specifier(&mut self, found: &mut Specifiers<'a>, parts: &mut Parts<'a>) -> Result<bool> {
        if parts.has_type() && self.at_keyword_used_as_name(parts) {
            return Err(
                self.error(self.peek().span, format!("`{}` is a keyword, so it cannot be a name", self.peek().text))
            );
        }
        if self.qualifier(&mut found.ty.qualifiers, &mut found.attributes)? {
            return Ok(true);
        }
        let token = self.peek();
        let Some(keyword) = self.keyword_at(0) else {
            let named = if parts.has_type() { None } else { self.check.typedef(token.text) };
            if named.is_some() {
                (parts.base, found.spelling) = (named, Some(Spelling::Typedef(self.next().text)));
            }
            return Ok(named.is_some());
        };
        if matches!(keyword, Keyword::Channel | Keyword::Pipe) && parts.has_type() {
            return Ok(false);
        }
        self.next();
        let base = match keyword {
            Keyword::Basic(number) => number.map_or(Type::Void, Type::Scalar).into(),
            Keyword::Inferred => {
                found.is_inferred = true;
                Type::Void.into()
            }
            Keyword::Tag => {
                let (ty, tag) = self.tagged_type(token, &mut found.attributes)?;
                found.spelling = (!tag.is_empty()).then_some(Spelling::Tag { keyword: token.text, tag });
                ty.into()
            }
            Keyword::TypeOf => self.parenthesized(Self::type_or_expression)?,
            Keyword::BitInt => self.narrow_integer(token)?.into(),
            _ => return self.modifier(keyword, token, found, parts).map(|()| true),
        };
        if parts.base.replace(base).is_some() {
            return Err(self.error(token.span, "this is a second type in one declaration; is a `;` missing before it?"));
        }
        Ok(true)
    }

    /// Spots `int local = 0` and `float half;`, which are plain C.
    fn at_keyword_used_as_name(&self, parts: &Parts) -> bool {
        matches!(self.peek_at(1).text, "=" | ";")
            && match self.keyword_at(0) {
                Some(Keyword::Space(_) | Keyword::Access(_) | Keyword::Kernel) => true,
                Some(Keyword::Basic(_)) => parts.base.is_some(),
                _ => false,
            }
    }

    fn modifier(&mut self, keyword: Keyword, token: Token, found: &mut Specifiers, parts: &mut Parts) -> Result<()> {
        match keyword {
            Keyword::Storage(storage) if found.storage.is_some_and(|earlier| earlier != storage) => {
                return Err(self.error(token.span, "a declaration can have only one storage class"));
            }
            Keyword::Storage(storage) => found.storage = Some(storage),
            Keyword::Access(access) => parts.access = Some((access, token.span)),
            Keyword::Sign(signed) => parts.signed = Some(signed),
            Keyword::Size(bits) => parts.bits = Some(bits),
            Keyword::Inline => found.is_inline = true,
            Keyword::Kernel => found.is_kernel = true,
            Keyword::Channel | Keyword::Pipe => parts.fifo = Some(keyword),
            _ => {}
        }
        Ok(())
    }

    /// Reads a qualifier or some attributes, if there are any.
    pub(super) fn qualifier(&mut self, to: &mut Qualifiers, attributes: &mut Vec<Attribute<'a>>) -> Result<bool> {
        match self.keyword_at(0) {
            Some(Keyword::Const) => to.is_const = true,
            Some(Keyword::Volatile) => to.is_volatile = true,
            Some(Keyword::Restrict) => to.is_restrict = true,
            Some(Keyword::Space(space)) if to.space.is_some_and(|earlier| earlier != space) => {
                return Err(self.error(self.peek().span, "this type has two address spaces"));
            }
            Some(Keyword::Space(space)) => to.space = Some(space),
            Some(Keyword::Attribute) => return self.attributes(attributes).map(|()| true),
            _ => return Ok(false),
        }
        self.next();
        Ok(true)
    }

    /// Joins `signed`, `unsigned`, `short` and `long` to the type.
    fn combine(&mut self, parts: &Parts<'a>, span: Span) -> Result<Qualified<'a>> {
        if !parts.has_type() {
            return Err(self.missing_type());
        }
        let base = parts.base.unwrap_or(Type::INT.into());
        let signed = parts.signed.unwrap_or(true);
        let number = match (base.ty.number(), parts.bits) {
            (_, None) if parts.signed.is_none() => return Ok(base),
            (Some(Number::INT), Some(bits)) | (Some(Number::Int { bits, .. }), None) => Number::Int { bits, signed },
            (Some(Number::Narrow { bits, .. }), None) => Number::Narrow { bits, signed },
            (Some(Number::Double), Some(64)) if parts.signed.is_none() => Number::Double,
            _ => return Err(self.error(span, format!("`{}` takes no such size or sign", base.ty))),
        };
        Ok(Type::Scalar(number).into())
    }

    fn missing_type(&mut self) -> Reported {
        let token = self.peek();
        match token.text {
            "channel" if self.check.dialect == Dialect::Standard => {
                self.error(token.span, "this device has no channels; the FPGA emulator has")
            }
            "queue_t" | "clk_event_t" | "ndrange_t" => self.error(token.span, "device-side enqueue is not supported"),
            name if matches!(self.check.lookup(name), Some(Symbol::Faulty)) => Reported,
            name if let Some(ty @ Type::Record(_)) = self.check.tag(name) => {
                self.error(token.span, format!("`{name}` is not a type; write `{ty}`"))
            }
            name if is_name(token) => self.error(token.span, format!("`{name}` is not a type")),
            _ => self.expected("a type"),
        }
    }

    fn apply_access(&mut self, parts: &Parts, ty: Type<'a>, blocking: bool, span: Span) -> Result<Type<'a>> {
        if parts.fifo.is_some() && (ty.is_handle() || ty.size().is_none_or(|size| size > u32::MAX.into())) {
            return Err(self.error(span, format!("a channel or pipe cannot carry `{ty}`")));
        }
        let ty = match parts.fifo {
            Some(Keyword::Pipe) => {
                Type::Pipe { packet: self.check.arena.alloc(ty), access: Access::ReadOnly, blocking }
            }
            Some(_) => Type::Channel(self.check.arena.alloc(ty)),
            None => ty,
        };
        match (ty, parts.access) {
            (_, None) => Ok(ty),
            (Type::Pipe { .. }, Some((Access::ReadWrite, span))) => {
                Err(self.error(span, "a pipe is either `read_only` or `write_only`"))
            }
            (Type::Pipe { packet, blocking, .. }, Some((access, _))) => Ok(Type::Pipe { packet, access, blocking }),
            (Type::Image(kind, _), Some((access, _))) => Ok(Type::Image(kind, access)),
            (_, Some((_, span))) => {
                self.check.log.warn(span, "access qualifiers have an effect on images and pipes only");
                Ok(ty)
            }
        }
    }

    /// What follows `_BitInt`, `ap_int` or `ap_uint`.
    fn narrow_integer(&mut self, keyword: Token) -> Result<Type<'a>> {
        let width = if self.eat("<") {
            let width = self.nested(Self::template_argument)?;
            self.expect(">")?;
            self.check.integer(width)?
        } else {
            self.parenthesized(Self::integer)?
        };
        self.check.narrow_type(width, keyword.text != "ap_uint", keyword.span)
    }

    /// The operand of `typeof`.
    pub(super) fn type_or_expression(&mut self) -> Result<Qualified<'a>> {
        if self.starts_type(0) {
            return self.type_name();
        }
        // The address space stays behind, so that `typeof(p[0]) copy` declares a private variable.
        Ok(self.expression()?.ty.into())
    }
}
