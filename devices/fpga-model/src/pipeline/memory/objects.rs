//! Where each variable lives in hardware.

use tandem_ir::{Hint, ParamKind, Pos, Space};
use tandem_opt::analysis::memory::Object;

use crate::pipeline::hints::has_hint;
use crate::pipeline::scope::Scope;
use crate::pipeline::written::Written;

/// A private array up to this size is registers even if it is indexed.
const REGISTER_BYTES: u64 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Registers,
    OnChip,
    Global,
}

impl Written<'_> {
    pub fn name_of(&self, object: Object) -> &str {
        let name = match object {
            Object::Slot(slot) => &self.func.slots[slot].name,
            Object::Global(global) => &self.module.globals[global].name,
            Object::Param(param) => &self.kernel.params[param].name,
            Object::Unknown => "",
        };
        if name.is_empty() { "(unnamed)" } else { name }
    }

    pub fn hints_of(&self, object: Object) -> &[Hint] {
        match object {
            Object::Slot(slot) => &self.func.slots[slot].hints,
            Object::Global(global) => &self.module.globals[global].hints,
            Object::Param(param) => &self.kernel.params[param].hints,
            Object::Unknown => &[],
        }
    }

    pub(super) fn home_of(&self, object: Object, space: Space) -> Home {
        let has = |name| has_hint(self.hints_of(object), name);
        match object {
            _ if has("register") => Home::Registers,
            Object::Slot(slot)
                if !has("memory") && (!self.indexed[slot] || self.func.slots[slot].size <= REGISTER_BYTES) =>
            {
                Home::Registers
            }
            Object::Slot(_) | Object::Global(_) => Home::OnChip,
            Object::Param(param) => match self.kernel.params[param].kind {
                ParamKind::Bytes { .. } => Home::Registers,
                ParamKind::Pointer(Space::Local | Space::Constant) => Home::OnChip,
                _ => Home::Global,
            },
            Object::Unknown if matches!(space, Space::Global | Space::Generic) => Home::Global,
            Object::Unknown => Home::OnChip,
        }
    }
}

impl Scope<'_> {
    /// Whether each iteration has an array of its own. Outside loops nothing is carried either.
    pub fn is_fresh(&self, object: Object) -> bool {
        let (written, Some(source)) = (self.written, self.source) else { return true };
        let Object::Slot(slot) = object else { return false };
        let (declared, at) = (written.func.slots[slot].pos, source.hints.pos);
        let starts = written.module.functions.values().map(|func| func.pos).filter(|&pos| pos <= at);
        let function = starts.max().filter(|pos| pos.file == at.file).unwrap_or(Pos { line: 0, ..at });
        !(function..at).contains(&declared) && written.users[slot].iter().all(|&block| self.contains(block))
    }
}
