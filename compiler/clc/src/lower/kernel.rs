//! Entry points. Each is a wrapper that unpacks the host's arguments and calls the kernel as an ordinary function.

use tandem_ir::{self as ir, FuncId, Kernel, Param, ParamKind, Space, Value};

use super::place::Address;
use super::{Lowerer, Program, lanes_of};
use crate::ast::Parameter;
use crate::emit::Lanes;
use crate::hints::{self, Argument, Attribute, Subject};
use crate::types::Type;

impl Program<'_, '_> {
    pub(super) fn add_kernel(&mut self, index: usize, body: FuncId) {
        let function = &self.functions[index];
        let (params, span, attributes) = (function.params, function.span, &function.attributes);
        let find = |name| hints::find(attributes, name);
        let number = |name| find(name).and_then(|attribute| attribute.int(0)).map(|value| value as u32);
        let max_work_dim = number("max_global_work_dim");
        let mut kernel = Kernel {
            name: function.name.to_owned(),
            params: params.iter().map(|param| self.describe(param)).collect(),
            attributes: spell(attributes),
            required_group_size: find("reqd_work_group_size").map(Attribute::sizes),
            max_group_size: find("max_work_group_size").map(max_group_size),
            max_work_dim,
            refuses_global_offset: number("uses_global_work_offset") == Some(0) || max_work_dim == Some(0),
            allows_non_uniform_groups: self.options.is_2_0_or_later() && !self.options.uniform_groups,
            may_flush_denormals: self.options.denormals_are_zero,
            sub_group_size: number("intel_reqd_sub_group_size"),
            autorun: find("autorun").is_some(),
            compute_units: find("num_compute_units").map(Attribute::sizes),
            pos: self.sources.pos(span.at),
            hints: hints::lower(attributes),
            ..Kernel::default()
        };
        let mut wrapper = ir::Function::new(format!("{}.kernel", kernel.name), &[], &[]);
        wrapper.pos = kernel.pos;
        let mut lowerer = self.lowerer(&mut wrapper);
        lowerer.at(span);
        let args: Lanes = params.iter().flat_map(|param| lowerer.receive(param.ty.ty)).collect();
        lowerer.emit.call(body, &args, &[]);
        lowerer.emit.code.ret(&[]);
        kernel.function = self.module.functions.push(wrapper);
        self.module.kernels.push(kernel);
    }

    fn describe(&self, param: &Parameter) -> Param {
        let (ty, target) = (param.ty.ty, param.ty.ty.target().map(|target| target.qualifiers).unwrap_or_default());
        let size = |ty: Type| ty.size().unwrap_or(0) as u32;
        let kind = match ty {
            Type::Pointer(_) => ParamKind::Pointer(target.space()),
            Type::Pipe { packet, access, .. } => ParamKind::Pipe { access, packet_size: size(*packet) },
            Type::Image(kind, access) => ParamKind::Image { kind, access },
            Type::Sampler => ParamKind::Sampler,
            Type::Scalar(_) => ParamKind::Scalar,
            _ => ParamKind::Bytes { size: size(ty), align: ty.align() },
        };
        Param {
            name: param.name.to_owned(),
            type_name: param.type_name.to_owned(),
            kind,
            is_const: target.is_read_only(),
            is_volatile: target.is_volatile,
            is_restrict: param.ty.qualifiers.is_restrict,
            pos: self.sources.pos(param.span.at),
            hints: hints::lower(param.attributes),
        }
    }
}

impl Lowerer<'_, '_> {
    /// Adds a parameter as the host passes it, and gives it as a function takes it.
    fn receive(&mut self, ty: Type) -> Lanes {
        let mut param = |ty| -> Value { self.emit.code.func.add_param(ir::Function::ENTRY, ty) };
        let value = match ty {
            Type::Scalar(number) => self.emit.receive(number),
            Type::Vector(..) | Type::Record(_) => {
                let bytes = Address { pointer: param(ir::Type::PTR), mem: Space::Constant.into() };
                if ty.is_vector() {
                    return self.read(bytes, ty);
                }
                let copy = self.temporary(ty);
                self.copy(copy, bytes, ty);
                copy.pointer
            }
            _ => param(lanes_of(ty).0),
        };
        Lanes::from_slice(&[value])
    }
}

/// The older form has one number, which bounds every dimension.
fn max_group_size(attribute: &Attribute) -> [u32; 3] {
    let sizes = attribute.sizes();
    if attribute.args.len() == 1 { [sizes[0]; 3] } else { sizes }
}

/// The attributes as `CL_KERNEL_ATTRIBUTES` reports them.
fn spell(attributes: &[Attribute]) -> String {
    let mut spelled = Vec::new();
    for attribute in attributes.iter().filter(|attribute| attribute.subject == Subject::Kernel) {
        let argument = |argument: &Argument| match argument {
            Argument::Int(value) => value.to_string(),
            Argument::Text(text) => (*text).to_owned(),
        };
        let args: Vec<_> = attribute.args.iter().map(argument).collect();
        let text =
            if args.is_empty() { attribute.name.to_owned() } else { format!("{}({})", attribute.name, args.join(",")) };
        if !spelled.contains(&text) {
            spelled.push(text);
        }
    }
    spelled.join(" ")
}
