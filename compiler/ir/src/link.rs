//! Joins modules.

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use crate::{FileId, Function, Global, Linkage, Module, Op, Pos};

/// Joins modules into one. Imports that none of them defines stay imports.
pub fn link(modules: impl IntoIterator<Item = Module>) -> Result<Module, String> {
    let mut linked = Module::default();
    modules.into_iter().try_for_each(|module| append(&mut linked, module))?;
    Ok(linked)
}

/// Adds `other` to `module`, whose own items keep their numbers. Visible names meet their namesakes.
pub fn append(module: &mut Module, mut other: Module) -> Result<(), String> {
    let functions = assign(&module.functions, &other.functions)?;
    let globals = assign(&module.globals, &other.globals)?;
    let hosts: PrimaryMap<_, _> = other.host_functions.values().map(|name| module.host_function(name)).collect();
    let first_file = module.files.len();
    let moved = |pos: &mut Pos| pos.file = FileId::new(if pos.is_none() { 0 } else { pos.file.index() + first_file });
    module.files.extend(other.files.values().cloned());
    let mut channels = PrimaryMap::new();
    for (_, mut channel) in other.channels {
        moved(&mut channel.pos);
        let namesake = module.channels.iter().find(|(_, known)| known.name == channel.name);
        if namesake
            .is_some_and(|(_, known)| (known.packet_size, known.count()) != (channel.packet_size, channel.count()))
        {
            return Err(format!("channel `{}` is declared with two types", channel.name));
        }
        channels.push(namesake.map(|(id, _)| id).unwrap_or_else(|| module.channels.push(channel)));
    }

    for func in other.functions.values_mut() {
        func.map_ops(|op| match op {
            Op::Call(callee) => Op::Call(functions[callee]),
            Op::Global(global) => Op::Global(globals[global]),
            Op::Channel(channel) => Op::Channel(channels[channel]),
            Op::Host { function, pure } => Op::Host { function: hosts[function], pure },
            op => op,
        });
        positions(func).for_each(moved);
    }
    for global in other.globals.values_mut() {
        global.relocations.iter_mut().for_each(|relocation| relocation.target = globals[relocation.target]);
        moved(&mut global.pos);
    }
    for mut kernel in other.kernels {
        kernel.function = functions[kernel.function];
        kernel.params.iter_mut().map(|param| &mut param.pos).chain([&mut kernel.pos]).for_each(moved);
        match module.kernels.iter().find(|known| known.name == kernel.name) {
            Some(known) if known.function == kernel.function => {}
            Some(_) => return Err(format!("kernel `{}` is defined twice", kernel.name)),
            None => module.kernels.push(kernel),
        }
    }
    place(&mut module.functions, other.functions, &functions);
    place(&mut module.globals, other.globals, &globals);
    Ok(())
}

impl Module {
    /// Makes this built-in code, which has no place in the user's source.
    pub fn forget_positions(&mut self) {
        self.functions.values_mut().flat_map(positions).for_each(|pos| *pos = Pos::NONE);
        self.globals.values_mut().for_each(|global| global.pos = Pos::NONE);
        self.files.clear();
    }
}

fn positions(func: &mut Function) -> impl Iterator<Item = &mut Pos> {
    let blocks = func.blocks.values_mut().flat_map(|block| {
        [Some(&mut block.term_pos), block.loop_hints.as_mut().map(|hints| &mut hints.pos)].into_iter().flatten()
    });
    (func.values.values_mut().map(|node| &mut node.pos))
        .chain(func.slots.values_mut().map(|slot| &mut slot.pos))
        .chain(blocks)
        .chain([&mut func.pos])
}

trait Symbol {
    fn name(&self) -> &str;
    fn linkage(&self) -> Linkage;
    /// Whether two declarations can mean the same thing.
    fn agrees_with(&self, other: &Self) -> bool;
}

impl Symbol for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn linkage(&self) -> Linkage {
        self.linkage
    }

    fn agrees_with(&self, other: &Self) -> bool {
        let types = |func: &Self| func.params().iter().map(|&param| func.ty(param)).collect::<Vec<_>>();
        self.results == other.results && types(self) == types(other)
    }
}

impl Symbol for Global {
    fn name(&self) -> &str {
        &self.name
    }

    fn linkage(&self) -> Linkage {
        self.linkage
    }

    fn agrees_with(&self, other: &Self) -> bool {
        self.space == other.space
    }
}

/// Picks the number that each incoming symbol gets: its namesake's, or the next free one.
fn assign<Id: EntityRef, S: Symbol>(
    known: &PrimaryMap<Id, S>,
    incoming: &PrimaryMap<Id, S>,
) -> Result<PrimaryMap<Id, Id>, String> {
    let is_visible = |symbol: &S| symbol.linkage() != Linkage::Internal;
    let visible: FxHashMap<_, _> = known.iter().filter(|(_, s)| is_visible(s)).map(|(id, s)| (s.name(), id)).collect();
    let mut free = (known.len()..).map(Id::new);
    let number = |symbol: &S| match visible.get(symbol.name()).filter(|_| is_visible(symbol)) {
        None => Ok(free.next().expect("the range is endless")),
        Some(&id) if [known[id].linkage(), symbol.linkage()] == [Linkage::Export; 2] => {
            Err(format!("`{}` is defined twice", symbol.name()))
        }
        Some(&id) if !known[id].agrees_with(symbol) => Err(format!("`{}` is declared with two types", symbol.name())),
        Some(&id) => Ok(id),
    };
    incoming.values().map(number).collect()
}

fn place<Id: EntityRef, S: Symbol>(
    known: &mut PrimaryMap<Id, S>,
    incoming: PrimaryMap<Id, S>,
    ids: &PrimaryMap<Id, Id>,
) {
    for (id, symbol) in incoming {
        match known.get_mut(ids[id]) {
            None => drop(known.push(symbol)),
            Some(namesake) if namesake.linkage() == Linkage::Import || symbol.linkage() == Linkage::Export => {
                *namesake = symbol;
            }
            Some(_) => {}
        }
    }
}
