//! What a kernel's signature and attributes may be.

use tandem_ir::Space;

use super::Checker;
use crate::SUB_GROUP_SIZES;
use crate::ast::{Function, Parameter};
use crate::hints::{self, Attribute};
use crate::types::Type;

impl Checker<'_, '_> {
    pub(super) fn check_kernel(&mut self, index: usize, attributes: &[Attribute]) {
        let Function { name, span, result, params, is_static, .. } = self.program.functions[index];
        if result != Type::Void {
            self.error(span, format!("the kernel `{name}` must return `void`"));
        }
        if is_static {
            self.error(span, format!("the kernel `{name}` cannot be `static`"));
        }
        for param in params {
            if let Some(fault) = parameter_fault(param) {
                self.error(param.span, fault);
            }
        }
        for attribute in attributes {
            if let Some(fault) = attribute_fault(attribute, attributes, params) {
                self.error(attribute.span, fault);
            }
        }
    }
}

fn parameter_fault(param: &Parameter) -> Option<String> {
    match param.ty.ty {
        Type::Pointer(target) if matches!(target.qualifiers.space(), Space::Private | Space::Generic) => {
            Some("a kernel's pointer parameter must point to `global`, `constant` or `local` memory".to_owned())
        }
        ty if ty == Type::BOOL || matches!(ty, Type::Event | Type::Reservation | Type::Channel(_)) => {
            Some(format!("a kernel cannot have a parameter of type `{ty}`"))
        }
        ty if ty.size().is_some_and(|size| size > u32::MAX.into()) => Some("this parameter is too large".to_owned()),
        _ => None,
    }
}

fn attribute_fault(attribute: &Attribute, all: &[Attribute], params: &[Parameter]) -> Option<String> {
    let required = hints::find(all, "reqd_work_group_size").map(Attribute::sizes);
    let value = attribute.int(0).unwrap_or(0);
    let fault = match (attribute.name, required) {
        ("autorun", _) if !params.is_empty() => "an autorun kernel cannot have parameters",
        ("autorun", None) if hints::find(all, "max_global_work_dim").is_none() => {
            "an autorun kernel needs `max_global_work_dim(0)` or `reqd_work_group_size`"
        }
        ("autorun", Some(sizes)) if !sizes.iter().all(|size| size.is_power_of_two()) => {
            "the work-group sizes of an autorun kernel must be powers of two"
        }
        ("max_global_work_dim", Some(sizes)) if sizes[value as usize..].iter().any(|&size| size != 1) => {
            "`reqd_work_group_size` uses more dimensions than `max_global_work_dim` allows"
        }
        ("max_work_group_size", Some(sizes))
            if attribute.args.len() == 3 && sizes.iter().zip(attribute.sizes()).any(|(&size, most)| size > most) =>
        {
            "`reqd_work_group_size` exceeds `max_work_group_size`"
        }
        ("num_simd_work_items", Some([width, ..])) if i64::from(width) % value != 0 => {
            "`num_simd_work_items` must divide the first size of `reqd_work_group_size`"
        }
        ("intel_reqd_sub_group_size", _) if !SUB_GROUP_SIZES.contains(&(value as u32)) => {
            return Some(format!("the sub-group size {value} is none of {SUB_GROUP_SIZES:?}"));
        }
        _ => return None,
    };
    Some(fault.to_owned())
}
