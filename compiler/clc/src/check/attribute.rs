//! What the attributes of a declaration do to its type, and which of them go together.

use super::{Checker, Declared, Storage};
use crate::diagnostics::Result;
use crate::emit::{Number, Shape};
use crate::hints::Subject;
use crate::hints::{self, Attribute};
use crate::limits::{self, VECTOR_LANES};
use crate::types::Type;

/// What `aligned` without a number asks for: the alignment of `long16`.
const LARGEST_ALIGNMENT: i64 = 128;

impl<'a> Checker<'a, '_> {
    /// Applies the attributes that make a vector or a narrow integer of a scalar type.
    pub fn apply_type_attributes(&mut self, ty: Type<'a>, attributes: &[Attribute]) -> Result<Type<'a>> {
        let changes_type =
            |attribute: &&Attribute| matches!(attribute.name, "ext_vector_type" | "vector_size" | "ap_int");
        let Some(attribute) = attributes.iter().find(changes_type) else { return Ok(ty) };
        let count = attribute.int(0).unwrap_or(0);
        let (number, lanes) = match (attribute.name, ty.number()) {
            ("ap_int", Some(Number::Int { signed, .. })) => {
                return self.narrow_type(count.into(), signed, attribute.span);
            }
            ("ap_int", _) | (_, None | Some(Number::Bool | Number::Narrow { .. })) => {
                return Err(self.error(attribute.span, format!("`{}` does not apply to `{ty}`", attribute.name)));
            }
            ("vector_size", Some(number)) => (number, count / number.bytes() as i64),
            (_, Some(number)) => (number, count),
        };
        match u8::try_from(lanes) {
            Ok(lanes @ 1..=VECTOR_LANES) => Ok(Shape { number, lanes }.into()),
            _ => Err(self.error(attribute.span, format!("a vector has up to {VECTOR_LANES} elements, not {lanes}"))),
        }
    }

    /// The greatest alignment that these attributes ask for.
    pub(super) fn asked_alignment(&mut self, attributes: &[Attribute]) -> Result<Option<u32>> {
        let mut greatest = None;
        for attribute in attributes.iter().filter(|attribute| attribute.name == "aligned") {
            let bytes = attribute.int(0).unwrap_or(LARGEST_ALIGNMENT);
            let Some(align) = u32::try_from(bytes).ok().filter(|bytes| bytes.is_power_of_two()) else {
                return Err(self.error(attribute.span, format!("an alignment must be a power of two, not {bytes}")));
            };
            greatest = greatest.max(Some(align));
        }
        Ok(greatest)
    }

    /// Only a typedef can lower an alignment.
    pub fn apply_alignment(&mut self, declared: &mut Declared<'a>) -> Result<()> {
        if let Some(asked) = self.asked_alignment(&declared.attributes)? {
            let is_typedef = declared.storage == Some(Storage::Typedef);
            declared.ty.qualifiers.align = Some(if is_typedef { asked } else { asked.max(declared.ty.align()) });
        }
        Ok(())
    }

    /// Warns of attributes that are about something else.
    pub(super) fn check_subjects(&mut self, attributes: &[Attribute], allowed: &[Subject]) {
        for attribute in attributes {
            if attribute.subject != Subject::Language && !allowed.contains(&attribute.subject) {
                self.log.warn(attribute.span, format!("`{}` has no effect here", attribute.name));
            }
        }
    }

    pub(super) fn check_memory_attributes(&mut self, attributes: &[Attribute]) {
        let of_memory = || attributes.iter().filter(|attribute| attribute.subject == Subject::Memory);
        let excludes = |a: &str, b: &str| (a == "register" && b != a) || (a, b) == ("singlepump", "doublepump");
        // More could not be reported, and would take quadratic time.
        for first in of_memory().take(limits::MESSAGES) {
            if let Some(second) = of_memory().find(|second| excludes(first.name, second.name)) {
                self.error(second.span, format!("`{}` contradicts `{}`", second.name, first.name));
            }
        }
        if let (Some(bits), Some(banks)) = (hints::find(attributes, "bank_bits"), hints::find(attributes, "numbanks"))
            && banks.int(0).map(i64::ilog2) != Some(bits.args.len() as u32)
        {
            self.error(bits.span, "`bank_bits` must list as many bits as it takes to choose among `numbanks`");
        }
    }
}
