//! Loads constants before an innermost loop, as far as it has registers to spare.
//!
//! The others are read from the pool where they are needed, so the allocator never has to spill a constant.

use std::cmp::Reverse;
use std::ops::Range;

use regalloc2::VReg;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Usage;
use crate::x64::machine::{Arg, Base, Block, Inst, Program};
use crate::x64::opcode::Role;

/// Left free in each class, as the allocator's packing is not perfect.
const RESERVE: usize = 1;

pub(super) fn hoist_constants(program: &mut Program, usage: &Usage) {
    let predecessors = program.predecessors();
    let mut renamed = FxHashMap::default();
    for blocks in program.innermost_loops() {
        let from_outside = |block: usize| predecessors[block].iter().filter(|from| !blocks.contains(from));
        let mut entries = blocks.clone().flat_map(from_outside);
        let (Some(&preheader), None) = (entries.next(), entries.next()) else { continue };
        let body = &program.blocks[blocks.clone()];
        if hot_instructions(body).any(|inst| matches!(inst.op.role, Role::Call)) {
            continue;
        }
        let available = [15, program.target.vector_registers(), 7];
        let pressure = pressure(body, &blocks, usage);
        let spare = [0, 1, 2].map(|class| available[class].saturating_sub(pressure[class] + RESERVE));
        let hoisted = choose(body, spare);
        remove_loads(&mut program.blocks[blocks], &hoisted, &mut renamed);
        program.blocks[preheader].insts.extend(hoisted);
    }
    if renamed.is_empty() {
        return;
    }
    let rename = |register: &mut VReg| *register = *renamed.get(register).unwrap_or(register);
    for block in &mut program.blocks {
        block.insts.iter_mut().flat_map(Inst::inputs_mut).for_each(rename);
        block.exit.inputs_mut().iter_mut().for_each(rename);
    }
}

fn hot_instructions(body: &[Block]) -> impl Iterator<Item = &Inst> {
    body.iter().filter(|block| !block.cold).flat_map(|block| &block.insts)
}

/// The register that an instruction fills from the pool, the constant, and the bytes loaded.
fn constant_load(inst: &Inst) -> Option<(VReg, u32, u8)> {
    match (inst.op.role, &inst.args[..], inst.address.base) {
        (Role::Copy, &[Arg::Def(def, _), Arg::Memory(bytes)], Base::Constant(index)) => Some((def, index, bytes)),
        _ => None,
    }
}

/// The most registers of each class that are live at once, were the loop's blocks one straight line.
fn pressure(body: &[Block], blocks: &Range<usize>, usage: &Usage) -> [usize; 3] {
    let (mut live, mut now, mut most) = (FxHashSet::default(), [0usize; 3], [0; 3]);
    let mut invariants = [0; 3];
    for block in body.iter().rev().filter(|block| !block.cold) {
        let mut step = |defs: &mut dyn Iterator<Item = VReg>, inputs: &mut dyn Iterator<Item = VReg>| {
            for def in defs {
                now[def.class() as usize] -= usize::from(live.remove(&def));
            }
            for input in inputs.filter(|&input| live.insert(input)) {
                let is_invariant = !blocks.contains(&(usage[input].defined.0 as usize));
                let count = if is_invariant { &mut invariants } else { &mut now };
                count[input.class() as usize] += 1;
            }
            (0..3).for_each(|class| most[class] = most[class].max(now[class]));
        };
        step(&mut std::iter::empty(), &mut block.exit.inputs().iter().copied());
        block.insts.iter().rev().for_each(|inst| step(&mut inst.defs(), &mut inst.inputs()));
        step(&mut block.params.iter().copied(), &mut std::iter::empty());
    }
    [0, 1, 2].map(|class| most[class] + invariants[class])
}

/// The widest load of each constant that is worth a register, most often loaded first.
fn choose(body: &[Block], mut spare: [usize; 3]) -> Vec<Inst> {
    let mut loads = FxHashMap::default();
    for (inst, (def, index, bytes)) in hot_instructions(body).filter_map(|inst| Some((inst, constant_load(inst)?))) {
        let (count, widest, load) = loads.entry((index, def.class() as usize)).or_insert((0, bytes, inst));
        *count += 1;
        if bytes > *widest {
            (*widest, *load) = (bytes, inst);
        }
    }
    let mut loads: Vec<_> = loads.into_iter().collect();
    loads.sort_by_key(|&(key, (count, ..))| (Reverse(count), key));
    loads.retain(|&((_, class), _)| spare[class].checked_sub(1).map(|left| spare[class] = left).is_some());
    loads.into_iter().map(|(_, (.., load))| load.clone()).collect()
}

/// Removes the loads that the hoisted ones stand for, and notes which register replaces which.
fn remove_loads(body: &mut [Block], hoisted: &[Inst], renamed: &mut FxHashMap<VReg, VReg>) {
    let hoisted: Vec<_> = hoisted.iter().filter_map(constant_load).collect();
    for block in body {
        block.insts.retain(|inst| {
            let Some((def, index, bytes)) = constant_load(inst) else { return true };
            let same =
                |other: &&(VReg, u32, u8)| other.0.class() == def.class() && other.1 == index && other.2 >= bytes;
            hoisted.iter().find(same).map(|other| renamed.insert(def, other.0)).is_none()
        });
    }
}
