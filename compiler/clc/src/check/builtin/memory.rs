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

/// The type that a pointer points to, if vectors can be made of it.
fn standard_target(pointer: Expr) -> Option<Number> {
    pointer.ty.target()?.ty.number().filter(|&number| number == number.standard())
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

    /// The address of the first element, which has the type `number`.
    fn first_element(&mut self, [offset, pointer]: [Expr<'a>; 2], number: Number, how: Transfer) -> Result<Expr<'a>> {
        let (value, target) = self.pointer(pointer)?;
        let elements = if how.is_half && target.ty.size() == Some(number.bytes()) {
            // Programs keep halves as `ushort` to do without `cl_khr_fp16`.
            let halves = self.pointer_type(Qualified { ty: Type::Scalar(number), ..target }, pointer.span)?;
            self.coerce(value, halves)?
        } else {
            self.pointer_to(value, Type::Scalar(number))?
        };
        let offset = self.convert(offset, Type::ULONG)?;
        self.offset(elements, offset, how.stride, pointer.span)
    }

    fn vector_load(&mut self, call: Call<'a, '_>, how: Transfer) -> Result<Expr<'a>> {
        let [offset, pointer] = self.exactly(call)?;
        let (stored, number) = match standard_target(pointer) {
            _ if how.is_half => (Number::Half, Number::Float),
            Some(number) => (number, number),
            None => return Err(self.no_overload(call)),
        };
        let address = self.first_element([offset, pointer], stored, how)?;
        self.intrinsic(Intrinsic::VectorLoad, &[address], Shape { number, lanes: how.lanes }.into(), call.name.span)
    }

    fn vector_store(&mut self, call: Call<'a, '_>, how: Transfer) -> Result<Expr<'a>> {
        let [value, offset, pointer] = self.exactly(call)?;
        let given = value.ty.shape().map(|shape| shape.number);
        let (stored, number) = match if value.ty.is_vector() { given } else { standard_target(pointer) } {
            _ if how.is_half => (Number::Half, given.filter(|number| number.is_float()).unwrap_or(Number::Float)),
            Some(number) => (number, number),
            None => return Err(self.no_overload(call)),
        };
        let address = self.first_element([offset, pointer], stored, how)?;
        let first = self.dereference(address, pointer.span)?;
        self.check_writable(first, pointer.span)?;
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
