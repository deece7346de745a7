//! Finds the values and variables that something uninitialised may reach, and where it may have come from.

use cranelift_entity::SecondaryMap;
use tandem_ir::{Function, Module, Op, Value};

use super::mark::unset_name;
use super::tracked::Tracked;
use crate::origins::Origins;

/// A bit for each of [`Taint::names`]. The first is for variables without a name, and for those beyond the last bit.
type Sources = u128;

pub struct Taint {
    names: Vec<String>,
    values: SecondaryMap<Value, Sources>,
    /// By class.
    memory: Vec<Sources>,
}

pub fn find(module: &Module, func: &Function, origins: &Origins, tracked: &Tracked) -> Taint {
    let mut taint =
        Taint { names: vec![String::new()], values: SecondaryMap::new(), memory: vec![0; origins.objects.len()] };
    let class = |pointer: Value| tracked.class(origins, pointer).map(|class| class.number);
    for &start in &tracked.locals {
        let Some((class, object)) = class(start).zip(origins.certain(start)) else { continue };
        taint.memory[class] |= taint.source(&object.name);
    }
    for inst in func.instructions() {
        if let Some(name) = unset_name(module, func, inst) {
            taint.values[inst] = taint.source(name);
        }
    }
    let order = func.reverse_postorder();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &order {
            func[block].insts.iter().for_each(|&inst| changed |= taint.spread(func, inst, class));
            for (arg, param) in func.passed_from(block) {
                let passed = taint.values[arg];
                changed |= add(&mut taint.values[param], passed);
            }
        }
    }
    taint
}

fn add(sources: &mut Sources, more: Sources) -> bool {
    std::mem::replace(sources, *sources | more) != *sources
}

impl Taint {
    fn source(&mut self, name: &str) -> Sources {
        let known = self.names.iter().position(|known| known == name);
        if known.is_none() && self.names.len() < Sources::BITS as usize {
            self.names.push(name.to_owned());
            return 1 << (self.names.len() - 1);
        }
        1 << known.unwrap_or(0)
    }

    fn spread(&mut self, func: &Function, inst: Value, class: impl Fn(Value) -> Option<usize>) -> bool {
        let (op, args) = (func[inst].op, &func[inst].args);
        let held = |address: Value| class(address).map_or(0, |class| self.memory[class]);
        let (result, stored) = match op {
            Op::Load(_) => (held(args[0]) | self.values[args[0]], 0),
            Op::Atomic(..) => (held(args[0]), self.values[args[args.len() - 1]]),
            Op::Store(_) | Op::Fill(_) => (0, self.values[args[1]]),
            Op::Copy(..) => (0, held(args[1])),
            op if op.is_pure() => (args.iter().fold(0, |all, &arg| all | self.values[arg]), 0),
            _ => (0, 0),
        };
        let is_stored_anew = stored != 0 && class(args[0]).is_some_and(|class| add(&mut self.memory[class], stored));
        add(&mut self.values[inst], result) | is_stored_anew
    }

    pub fn reaches(&self, value: Value) -> bool {
        self.values[value] != 0
    }

    pub fn reaches_class(&self, class: usize) -> bool {
        self.memory[class] != 0
    }

    pub fn behind(&self, value: Value) -> Vec<String> {
        self.named(self.values[value])
    }

    pub fn behind_class(&self, class: usize) -> Vec<String> {
        self.named(self.memory[class])
    }

    fn named(&self, sources: Sources) -> Vec<String> {
        let mut names: Vec<_> =
            (1..self.names.len()).filter(|at| sources >> at & 1 == 1).map(|at| self.names[at].clone()).collect();
        names.sort();
        names
    }
}
