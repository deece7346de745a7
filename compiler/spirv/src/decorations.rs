//! Decorations, by the id that they apply to. They stay numbers until asked for, so unknown ones do no harm.

use rustc_hash::FxHashMap;
use spirv::{Decoration, FunctionParameterAttribute, LinkageType, Op};
use tandem_ir::Linkage;

use crate::words::{Instruction, split, string};
use crate::{Id, Result};

/// What DPC++ writes for `HostAccessINTEL`, under a number that Khronos never registered.
const UNREGISTERED_HOST_ACCESS: u32 = 6147;

#[derive(Default)]
pub struct Decorations<'w> {
    own: FxHashMap<Id, Vec<(u32, &'w [u32])>>,
    /// The groups whose decorations each id shares.
    groups: FxHashMap<Id, Vec<Id>>,
}

impl<'w> Decorations<'w> {
    /// Ignores instructions that decorate nothing.
    pub fn add(&mut self, inst: &Instruction<'w>) -> Result {
        match inst.op {
            Op::Decorate | Op::DecorateId | Op::DecorateString => {
                let ([target, kind], operands) = split(inst.operands)?;
                self.own.entry(target).or_default().push((kind, operands));
            }
            Op::GroupDecorate => {
                let ([group], targets) = split(inst.operands)?;
                targets.iter().for_each(|&target| self.groups.entry(target).or_default().push(group));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn all(&self, id: Id) -> impl Iterator<Item = (u32, &'w [u32])> {
        let groups = self.groups.get(&id).into_iter().flatten().copied();
        [id].into_iter().chain(groups).filter_map(|holder| self.own.get(&holder)).flatten().copied()
    }

    pub fn get(&self, id: Id, decoration: Decoration) -> Option<&'w [u32]> {
        self.all(id).find_map(|(kind, operands)| (kind == decoration as u32).then_some(operands))
    }

    pub fn has(&self, id: Id, decoration: Decoration) -> bool {
        self.get(id, decoration).is_some()
    }

    pub fn number(&self, id: Id, decoration: Decoration) -> Option<u32> {
        self.get(id, decoration)?.first().copied()
    }

    pub fn has_attribute(&self, id: Id, attribute: FunctionParameterAttribute) -> bool {
        self.all(id).any(|found| found == (Decoration::FuncParamAttr as u32, &[attribute as u32]))
    }

    pub fn linkage(&self, id: Id) -> Option<(String, Linkage)> {
        let (name, rest) = string(self.get(id, Decoration::LinkageAttributes)?).ok()?;
        let linkage = match LinkageType::from_u32(*rest.first()?) {
            Some(LinkageType::Export) => Linkage::Export,
            Some(LinkageType::Import) => Linkage::Import,
            _ => Linkage::Shared,
        };
        Some((name, linkage))
    }

    /// The name by which the host reaches a variable or a pipe.
    pub fn host_name(&self, id: Id) -> Option<String> {
        let kinds = [Decoration::HostAccessINTEL as u32, UNREGISTERED_HOST_ACCESS];
        let (_, operands) = self.all(id).find(|(kind, _)| kinds.contains(kind))?;
        Some(string(operands.get(1..)?).ok()?.0)
    }
}
