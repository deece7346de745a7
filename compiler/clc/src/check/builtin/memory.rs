//! Built-ins that take pointers of any type: vector loads and stores, `printf` and the address-space queries.

use tandem_ir::Space;

use super::Call;
use super::typed::split_rounding;
use crate::ast::{Expr, ExprKind, Intrinsic, Stmt};
use crate::check::Checker;
use crate::diagnostics::Result;
use crate::emit::{GLOBAL_MEM_FENCE, LOCAL_MEM_FENCE, Number, Rounding, Shape};
use crate::types::{Qualified, Qualifiers, Type};

/// What a name such as `vstorea_half3_rtz` says after `vload` or `vstore`.
#[derive(Clone, Copy)]
struct Transfer {
    lanes: u8,
    /// Elements per step of the offset.
    stride: i64,
    is_half: bool,
    rounding: Option<Rounding>,
}

impl Transfer {
    fn parse(name: &str) -> Option<Self> {
        let (name, rounding) = split_rounding(name);
        let (aligned, half) = (name.strip_prefix("a_half"), name.strip_prefix("_half"));
        let is_half = aligned.or(half).is_some();
        let lanes = Shape::lanes_from_name(aligned.or(half).unwrap_or(name))?;
        let stride = if aligned.is_some() { lanes.next_power_of_two() } else { lanes }.into();
        (is_half || (lanes > 1 && rounding.is_none())).then_some(Self { lanes, stride, is_half, rounding })
    }
}

impl<'a> Checker<'a, '_> {
    pub(super) fn memory_builtin(&mut self, call: Call<'a, '_>) -> Option<Result<Expr<'a>>> {
        if let Some(name) = call.name.text.strip_prefix("vload") {
            return Some(self.vector_load(call, Transfer::parse(name).filter(|load| load.rounding.is_none())?));
        }
        if let Some(name) = call.name.text.strip_prefix("vstore") {
            return Some(self.vector_store(call, Transfer::parse(name)?));
        }
        Some(match call.name.text {
            "printf" => self.printf(call),
            "prefetch" => self.exactly::<2>(call).and_then(|_| self.no_effect(call)),
            "to_global" => self.narrow_pointer(call, Space::Global),
            "to_local" => self.narrow_pointer(call, Space::Local),
            "to_private" => self.narrow_pointer(call, Space::Private),
            "get_fence" => self.get_fence(call),
            _ => return None,
        })
    }

    /// A call that only evaluates its arguments.
    pub(super) fn no_effect(&mut self, call: Call<'a, '_>) -> Result<Expr<'a>> {
        let statements: Vec<_> = call.args.iter().copied().map(Stmt::Expr).collect();
        self.sequence(&statements, self.constant(Type::Void, 0, call.name.span))
    }

    /// The address of the first element, and its type.
    fn first_element(
        &mut self,
        call: Call<'a, '_>,
        [offset, pointer]: [Expr<'a>; 2],
        how: Transfer,
    ) -> Result<(Expr<'a>, Number)> {
        let element = pointer.ty.target().and_then(|target| target.ty.number());
        let is_valid = |number: &Number| if how.is_half { number.bytes() == 2 } else { *number == number.standard() };
        let number = element.filter(is_valid).ok_or_else(|| self.no_overload(call))?;
        let offset = self.convert(offset, Type::ULONG)?;
        let address = self.offset(pointer, offset, how.stride, call.name.span)?;
        if !how.is_half {
            return Ok((address, number));
        }
        let (_, target) = self.pointer(pointer)?;
        let halves = self.pointer_type(Qualified { ty: Type::Scalar(Number::Half), ..target }, call.name.span)?;
        Ok((self.coerce(address, halves)?, Number::Half))
    }

    fn vector_load(&mut self, call: Call<'a, '_>, how: Transfer) -> Result<Expr<'a>> {
        let args = self.exactly(call)?;
        let (address, number) = self.first_element(call, args, how)?;
        let shape = Shape { number: if how.is_half { Number::Float } else { number }, lanes: how.lanes };
        self.intrinsic(Intrinsic::VectorLoad, &[address], shape.into(), call.name.span)
    }

    fn vector_store(&mut self, call: Call<'a, '_>, how: Transfer) -> Result<Expr<'a>> {
        let [value, offset, pointer] = self.exactly(call)?;
        let (address, element) = self.first_element(call, [offset, pointer], how)?;
        let first = self.dereference(address, pointer.span)?;
        self.check_writable(first, pointer.span)?;
        let given = value.ty.shape().map(|shape| shape.number).filter(|number| number.is_float());
        let number = if how.is_half { given.unwrap_or(Number::Float) } else { element };
        let value = self.convert(value, Shape { number, lanes: how.lanes }.into())?;
        let store = Intrinsic::VectorStore(how.rounding.unwrap_or(Rounding::Nearest));
        self.intrinsic(store, &[address, value], Type::Void, call.name.span)
    }

    fn printf(&mut self, call: Call<'a, '_>) -> Result<Expr<'a>> {
        let is_text = |arg: &Expr| arg.ty.target().is_some_and(|target| target.ty.size() == Some(1));
        if !call.args.first().is_some_and(is_text) {
            return Err(self.error(call.name.span, "the first argument of `printf` must be a string"));
        }
        if let Some(arg) = call.args.iter().find(|arg| arg.ty.shape().is_none() && arg.ty.target().is_none()) {
            return Err(self.error(arg.span, format!("`printf` cannot print `{}`", arg.ty)));
        }
        self.intrinsic(Intrinsic::Printf, call.args, Type::INT, call.name.span)
    }

    fn is_space(&mut self, pointer: Expr<'a>, space: Space) -> Result<Expr<'a>> {
        match self.pointer(pointer)? {
            (value, target) if target.qualifiers.space() == Space::Generic => {
                self.intrinsic(Intrinsic::IsSpace(space), &[value], Type::BOOL, pointer.span)
            }
            (value, target) => {
                let answer = self.constant(Type::BOOL, (target.qualifiers.space() == space).into(), pointer.span);
                self.sequence(&[Stmt::Expr(value)], answer)
            }
        }
    }

    fn narrow_pointer(&mut self, call: Call<'a, '_>, space: Space) -> Result<Expr<'a>> {
        let ([pointer], span) = (self.exactly(call)?, call.name.span);
        let (_, Qualified { ty, qualifiers }) = self.pointer(pointer)?;
        let result =
            self.pointer_type(Qualified { ty, qualifiers: Qualifiers { space: Some(space), ..qualifiers } }, span)?;
        let (held, hold) = self.temporary(pointer.ty, Some(pointer), span)?;
        let (is_there, value) = (self.is_space(held, space)?, self.value(held)?);
        let choice = ExprKind::Conditional(is_there, self.coerce(value, result)?, self.constant(result, 0, span));
        let choice = self.make(choice, result, span)?;
        self.sequence(&[hold], choice)
    }

    fn get_fence(&mut self, call: Call<'a, '_>) -> Result<Expr<'a>> {
        let ([pointer], span) = (self.exactly(call)?, call.name.span);
        let [local, global] = [LOCAL_MEM_FENCE, GLOBAL_MEM_FENCE].map(|flag| self.constant(Type::UINT, flag, span));
        let is_local = self.is_space(pointer, Space::Local)?;
        self.conditional(is_local, local, global, span)
    }
}
