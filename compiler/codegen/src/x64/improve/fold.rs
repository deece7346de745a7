//! Folds write masks and loads into the instructions that they serve, and orders operands to spare copies.

use iced_x86::OpKind;
use regalloc2::VReg;

use super::{Usage, remove};
use crate::x64::machine::{Address, Arg, Inst, Program};
use crate::x64::opcode::{Role, vector};

pub(super) fn fold(program: &mut Program, usage: &mut Usage) {
    let mut headers = vec![0; program.blocks.len()];
    for blocks in program.loops() {
        headers[blocks.clone()].fill(blocks.start as u32);
    }
    for (number, block) in program.blocks.iter_mut().enumerate() {
        let avx512 = program.target.avx512;
        let (block, insts) = (number as u32, &mut block.insts[..]);
        let mut folder = Folder { usage, insts, block, header: headers[number], after_effect: 0, avx512 };
        if avx512 {
            (0..folder.insts.len()).for_each(|index| folder.fold_mask(index));
        }
        for index in 0..folder.insts.len() {
            folder.arrange(index);
            folder.fold_load(index);
            if folder.insts[index].effect.is_ordered() {
                folder.after_effect = index + 1;
            }
        }
    }
}

struct Folder<'a> {
    usage: &'a mut Usage,
    insts: &'a mut [Inst],
    block: u32,
    /// The first block of the innermost loop around this one.
    header: u32,
    /// Loads from this index on can move down to the current instruction.
    after_effect: usize,
    avx512: bool,
}

impl Folder<'_> {
    /// The index of the instruction of this block that defines a register.
    fn definition(&self, register: VReg) -> Option<usize> {
        let used = self.usage[register];
        (used.defined.0 == self.block && !used.is_param).then_some(used.defined.1 as usize)
    }

    /// The definition of a register with one use, if it can move there and take a write mask.
    fn maskable(&self, register: VReg) -> Option<usize> {
        let index = self.definition(register).filter(|_| self.usage[register].count == 1)?;
        (self.insts[index].lane_bytes != 0 && !self.insts[index].is_masked()).then_some(index)
    }

    fn fold_mask(&mut self, index: usize) {
        let inst = &self.insts[index];
        let (producer, first, mask) = match (inst.op.role, &inst.args[..]) {
            (Role::Blend, &[Arg::Def(def, bytes), Arg::Use(kept, _), Arg::Source(new, _), mask]) => {
                (self.maskable(new), Arg::Tied(def, kept, bytes), mask)
            }
            (Role::Blend, &[def, Arg::Source(new, _), mask]) => (self.maskable(new), def, mask),
            (Role::MaskAnd, &[def, Arg::Use(a, _), Arg::Use(b, _)]) => {
                let later = self.maskable(a).max(self.maskable(b));
                (later, def, Arg::Merge(if later == self.maskable(a) { b } else { a }))
            }
            _ => return,
        };
        let Some(producer) = producer else { return };
        let mut masked = self.insts[producer].clone();
        if matches!(inst.op.role, Role::Blend) && (masked.lane_bytes, masked.form) != (inst.lane_bytes, inst.form) {
            return;
        }
        if let Arg::Tied(..) = masked.args[0] {
            // The lanes that are off can only keep one of the instruction's own inputs.
            let Some(tied) = (0..3).find(|&arg| first.input().is_some() && masked.args[arg].input() == first.input())
            else {
                return;
            };
            permute(&mut masked, tied, if tied == 2 { 1 } else { 2 });
        }
        masked.args[0] = first;
        masked.args.push(mask);
        for input in masked.inputs() {
            let last = &mut self.usage[input].last_used;
            *last = (*last).max((self.block, index as u32));
        }
        remove(&mut self.insts[producer]);
        self.insts[index] = masked;
    }

    /// The memory operand that can stand for a register in an instruction's source, and the load that it replaces.
    fn as_memory(&self, register: VReg, user: &Inst, bytes: u8) -> Option<(Arg, Address, usize)> {
        let index = self.definition(register)?;
        let load = &self.insts[index];
        let &[Arg::Def(_, length), Arg::Memory(loaded)] = &load.args[..] else { return None };
        let is_constant = load.address.is_constant();
        if !is_constant && (self.usage[register].count != 1 || index < self.after_effect) {
            return None;
        }
        let operand = match load.op.role {
            // The result would pass for a load of the whole constant.
            Role::Copy if is_constant && matches!(user.op.role, Role::Copy) => return None,
            Role::Copy if is_constant || loaded >= bytes => Arg::Memory(bytes),
            Role::Broadcast if self.avx512 && user.op.broadcast == loaded && length >= bytes => Arg::Broadcast(loaded),
            _ => return None,
        };
        Some((operand, load.address, index))
    }

    fn fold_load(&mut self, index: usize) {
        let inst = &self.insts[index];
        let Some((position, register, bytes)) = source(inst) else { return };
        let Some((operand, address, load)) = self.as_memory(register, inst, bytes) else { return };
        (self.insts[index].args[position], self.insts[index].address) = (operand, address);
        for input in address.registers() {
            let last = &mut self.usage[input].last_used;
            *last = (*last).max((self.block, index as u32));
        }
        self.usage[register].count -= 1;
        if self.usage[register].count == 0 {
            remove(&mut self.insts[load]);
        }
    }

    /// How much is gained by reading a register from memory. A constant can also stay in a register for a whole loop.
    fn memory_gain(&self, register: VReg, user: &Inst, bytes: u8) -> u8 {
        match self.as_memory(register, user, bytes) {
            Some((_, address, _)) if address.is_constant() => 2,
            Some(_) => 3,
            // Values from outside the loop are the first to be spilled.
            None => u8::from(self.usage[register].defined.0 < self.header),
        }
    }

    /// How much is gained by overwriting a register: nothing if it is needed later, most if it may go round a loop.
    fn overwrite_gain(&self, register: VReg, index: usize) -> u8 {
        let used = self.usage[register];
        let is_constant = self.definition(register).is_some_and(|load| self.insts[load].address.is_constant());
        let dies = used.last_used == (self.block, index as u32) && used.defined.0 >= self.header && !is_constant;
        if dies { 4 + u8::from(used.is_param) } else { 0 }
    }

    fn arrange(&mut self, index: usize) {
        let inst = &self.insts[index];
        let Some((position, _, bytes)) = source(inst) else { return };
        let input = |arg: usize| inst.args[arg].input().expect("the arguments up to the source are inputs");
        let gain = |tied: Option<usize>, source| {
            tied.map_or(0, |tied| self.overwrite_gain(input(tied), index))
                + self.memory_gain(input(source), inst, bytes)
        };
        match inst.op.role {
            Role::Commutes => {
                let other = position - 1;
                let is_tied = other == 0;
                if gain(is_tied.then_some(position), other) > gain(is_tied.then_some(other), position) {
                    let swapped = [(position, input(other)), (other, input(position))];
                    swapped.into_iter().for_each(|(arg, register)| set_input(&mut self.insts[index], arg, register));
                }
            }
            Role::Fma(_) | Role::TernaryLogic if !inst.is_masked() => {
                // Of equally good orders, the last wins: an FMA then overwrites its addend.
                let orders = [(2, 0), (2, 1), (1, 0), (1, 2), (0, 1), (0, 2)].into_iter();
                if let Some((tied, source)) = orders.max_by_key(|&(tied, source)| gain(Some(tied), source)) {
                    permute(&mut self.insts[index], tied, source);
                }
            }
            _ => {}
        }
    }
}

/// The position, register and size of the argument that may come from memory.
fn source(inst: &Inst) -> Option<(usize, VReg, u8)> {
    inst.args.iter().enumerate().find_map(|(position, arg)| match *arg {
        Arg::Source(register, bytes) => Some((position, register, bytes)),
        _ => None,
    })
}

fn set_input(inst: &mut Inst, arg: usize, register: VReg) {
    *inst.args[arg].input_mut().expect("the argument is an input") = register;
}

/// Reorders the inputs of an FMA or ternary logic, so that it overwrites the one at `tied` and may read the one at
/// `source` from memory.
fn permute(inst: &mut Inst, tied: usize, source: usize) {
    let order = [tied, 3 - tied - source, source];
    let inputs = order.map(|arg| inst.args[arg].input());
    inputs.into_iter().flatten().enumerate().for_each(|(arg, register)| set_input(inst, arg, register));
    match (inst.op.role, inst.args.get_mut(3)) {
        (Role::Fma([addend_last, _]), _) if source == 0 => inst.op = addend_last,
        (Role::Fma([_, addend_second]), _) if tied != 0 => inst.op = addend_second,
        (Role::TernaryLogic, Some(Arg::Immediate(table, OpKind::Immediate8))) => {
            let mut columns = [0; 3];
            (0..3).for_each(|arg| columns[order[arg]] = vector::TRUTH_COLUMNS[arg]);
            let old_row = |row: u32| columns.iter().fold(0, |old, column| old << 1 | (column >> row & 1));
            *table = (0..8).map(|row| (*table >> old_row(row) & 1) << row).sum();
        }
        _ => {}
    }
}
