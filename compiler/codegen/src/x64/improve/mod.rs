//! Passes on machine instructions, before they get registers.
//!
//! Selection translates every value, also those that a later pattern reaches past, and loads every operand into a
//! register. These passes take back what that wasted.

mod fold;
mod hoist;

use regalloc2::VReg;

use super::machine::{Effect, Exit, Inst, Program};
use super::opcode::{NOTHING, Role};

pub fn improve(program: &mut Program) {
    let mut usage = remove_dead(program);
    fold::fold(program, &mut usage);
    for block in &mut program.blocks {
        block.insts.retain(|inst| !is_removed(inst));
    }
    hoist::hoist_constants(program, &usage);
}

/// What is known of a register. Places are a block's index and an instruction's index in it.
#[derive(Clone, Copy, Default)]
struct Use {
    count: u32,
    defined: (u32, u32),
    last_used: (u32, u32),
    is_param: bool,
}

struct Usage(Vec<Use>);

impl std::ops::Index<VReg> for Usage {
    type Output = Use;

    fn index(&self, register: VReg) -> &Use {
        &self.0[register.vreg()]
    }
}

impl std::ops::IndexMut<VReg> for Usage {
    fn index_mut(&mut self, register: VReg) -> &mut Use {
        &mut self.0[register.vreg()]
    }
}

impl Usage {
    fn record(&mut self, register: VReg, place: (u32, u32)) {
        let used = &mut self[register];
        used.count += 1;
        used.last_used = used.last_used.max(place);
    }
}

fn remove(inst: &mut Inst) {
    inst.op = NOTHING;
    inst.args.clear();
}

fn is_removed(inst: &Inst) -> bool {
    matches!(inst.op.role, Role::Nothing) && inst.args.is_empty()
}

/// One backward sweep suffices, as every use comes after its definition.
fn remove_dead(program: &mut Program) -> Usage {
    let mut usage = Usage(vec![Use::default(); program.registers]);
    for (number, block) in program.blocks.iter_mut().enumerate().rev() {
        let number = number as u32;
        block.exit.inputs().iter().for_each(|&input| usage.record(input, (number, u32::MAX)));
        let mut needs_flags = matches!(block.exit, Exit::Branch(..));
        for (index, inst) in block.insts.iter_mut().enumerate().rev() {
            let gives_flags = inst.effect == Effect::SetsFlags && needs_flags;
            if !(gives_flags || inst.effect.is_ordered() || inst.defs().any(|def| usage[def].count > 0)) {
                remove(inst);
                continue;
            }
            needs_flags = (needs_flags && !gives_flags) || inst.effect == Effect::ReadsFlags;
            inst.defs().for_each(|def| usage[def].defined = (number, index as u32));
            inst.inputs().for_each(|input| usage.record(input, (number, index as u32)));
        }
        for &param in &block.params {
            usage[param] = Use { defined: (number, 0), is_param: true, ..usage[param] };
        }
    }
    usage
}
