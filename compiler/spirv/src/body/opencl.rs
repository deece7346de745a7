//! The instruction set `OpenCL.std`.

use smallvec::smallvec;
use spirv::OpenclStd100Op as Std;
use tandem_clc::emit::{Conversion, Lanes, Number, Operand, Role, Shape, Signature};
use tandem_ir::{Condition, Mem, UnaryOp, Value};

use super::convert::rounding;
use super::{Operation, Translated, Writer};
use crate::declarations::Set;
use crate::types::{Kind, Ty};
use crate::words::{first, split};
use crate::{Id, Result, ensure};

impl Writer<'_> {
    pub(super) fn opencl_instruction(&mut self, operation: &Operation) -> Result<Lanes> {
        let ([set, number], args) = split(operation.args)?;
        ensure!(matches!(self.declarations.sets.get(&set), Some(Set::OpenCl)), "%{set} is not a set of instructions");
        let op = Std::from_u32(number).ok_or_else(|| format!("OpenCL.std has no instruction {number}"))?;
        match op {
            Std::vloadn | Std::vload_half | Std::vload_halfn | Std::vloada_halfn => {
                let (mem, stored, address) = self.vector_place(&operation.ty, first(args)?, op == Std::vloada_halfn)?;
                let (lanes, to) = (self.emit.load_lanes(mem, stored, address), operation.ty.number(false)?);
                Ok(self.emit.convert_lanes(&lanes, stored.number, to, Conversion::default()))
            }
            Std::vstoren
            | Std::vstore_half
            | Std::vstore_half_r
            | Std::vstore_halfn
            | Std::vstore_halfn_r
            | Std::vstorea_halfn
            | Std::vstorea_halfn_r => self.vector_store(args, matches!(op, Std::vstorea_halfn | Std::vstorea_halfn_r)),
            Std::shuffle | Std::shuffle2 => {
                let (&mask, vectors) = args.split_last().ok_or("an operand is missing")?;
                let (lanes, mask) = (self.concatenated(vectors)?, self.value(mask)?);
                ensure!(!lanes.is_empty(), "an operand is missing");
                Ok(mask.lanes.into_iter().map(|index| self.emit.pick(&lanes, index)).collect())
            }
            Std::printf => self.printf(args),
            Std::prefetch => Ok(Lanes::new()),
            _ => self.named_builtin(op, args),
        }
    }

    /// Where the vector number `offset` lies in an array of its elements, and its type there.
    fn vector_place(&mut self, ty: &Ty, [offset, pointer]: [Id; 2], is_aligned: bool) -> Result<(Mem, Shape, Value)> {
        let (offset, (base, pointer)) = (self.index(offset, false)?, self.pointer(pointer)?);
        let stored = Shape { number: self.declarations.pointee(&pointer.ty)?.number(false)?, ..ty.shape(false)? };
        let stride = if is_aligned { stored.stride() } else { stored.lanes.into() };
        let address = self.emit.element(base, offset, (stride * stored.number.bytes()) as i64);
        Ok((pointer.space.into(), stored, address))
    }

    fn vector_store(&mut self, args: &[u32], is_aligned: bool) -> Result<Lanes> {
        let ([data, offset, pointer], mode) = split(args)?;
        let data = self.value(data)?;
        let (mem, stored, address) = self.vector_place(&data.ty, [offset, pointer], is_aligned)?;
        let how = Conversion { rounding: mode.first().copied().and_then(rounding), saturates: false };
        let lanes = self.emit.convert_lanes(&data.lanes, data.ty.number(false)?, stored.number, how);
        self.emit.store_lanes(mem, stored.number, address, &lanes);
        Ok(Lanes::new())
    }

    fn printf(&mut self, args: &[u32]) -> Result<Lanes> {
        let ([format], args) = split(args)?;
        let (format, mut typed) = (self.pointer(format)?.0, Vec::new());
        for &arg in args {
            let arg = self.value(arg)?;
            let number = if let Kind::Pointer(..) = arg.ty.kind { None } else { Some(arg.ty.shape(true)?.number) };
            typed.push((number, arg.lanes));
        }
        Ok(smallvec![self.emit.printf(format, &typed)])
    }

    /// Most instructions have the name of their function in OpenCL C, after `s_` or `u_` for the operands' sign.
    fn named_builtin(&mut self, op: Std, args: &[u32]) -> Result<Lanes> {
        let full = format!("{op:?}");
        let (name, signed) = match op {
            Std::fclamp => ("clamp", false),
            Std::fmax_common => ("max", false),
            Std::fmin_common => ("min", false),
            _ => (full.strip_prefix("s_").or(full.strip_prefix("u_")).unwrap_or(&full), full.starts_with("s_")),
        };
        let [of] = self.values(args)?;
        if of.ty.integer_bits().is_ok_and(|bits| !matches!(bits, 8 | 16 | 32 | 64)) {
            return self.each_lane(args, |this, of, a, b| this.on_odd_width(name, signed, of.ty.integer_bits()?, a, b));
        }
        let (shape, signature) = (of.ty.shape(signed)?, Signature::of(name).ok_or("the function is not supported")?);
        ensure!(args.len() == signature.params.len(), "`{name}` takes {} operands", signature.params.len());
        let mut operands = Vec::new();
        for (&arg, &role) in args.iter().zip(signature.params) {
            let value = self.value(arg)?;
            operands.push(self.in_role(value, role, shape).ok_or_else(|| format!("%{arg} does not fit `{name}`"))?);
        }
        self.builtin(name, Some(shape), &operands)
    }

    fn in_role(&mut self, mut value: Translated, role: Role, generic: Shape) -> Option<Operand> {
        if matches!(role, Role::Out | Role::IntsOut) {
            return matches!(value.ty.kind, Kind::Pointer(..)).then(|| value.operand());
        }
        let wanted = role.shape(Some(generic))?;
        if value.ty.number(false).ok().map(Number::ir) != Some(wanted.number.ir()) {
            return None;
        }
        if role == Role::Mask && generic.lanes == 1 {
            value.lanes[0] = self.emit.code.compare_const(Condition::Ne, value.lanes[0], 0);
        } else if value.lanes.len() == 1 {
            value.lanes.resize(wanted.lanes.into(), value.lanes[0]);
        }
        (value.lanes.len() == wanted.lanes.into()).then(|| value.operand())
    }

    /// What LLVM's intrinsics on integers of any width turn into.
    fn on_odd_width(&mut self, name: &str, signed: bool, bits: u32, a: &[Value], b: &[Value]) -> Result<Lanes> {
        let less = if signed { Condition::SLt } else { Condition::ULt };
        Ok(match name {
            "min" | "max" => {
                let is_less = self.compare(less, bits, a, b)?;
                if name == "min" { self.choose(is_less, a, b) } else { self.choose(is_less, b, a) }
            }
            "abs" => {
                let zero = self.filled(bits, false);
                let (is_negative, negated) = (self.compare(less, bits, a, &zero)?, self.negated(bits, a)?);
                self.choose(is_negative, &negated, a)
            }
            _ if let Ok(op @ (UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcount)) = name.parse() => {
                let count = self.count_bits(op, bits, a);
                self.resize(&[count], 64, bits, false)
            }
            _ => return Err(format!("`{name}` is not supported for integers of {bits} bits")),
        })
    }
}
