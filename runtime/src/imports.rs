//! What a module declares but does not define.

use std::collections::{BTreeMap, HashSet};

use tandem_ir::{Function, Linkage, Module, Op, Pos};

/// Links the built-in functions in. Other imports are harmless unless a kernel can reach them, as headers declare
/// much that a program never needs. The error is text for the build log.
pub fn resolve(mut module: Module) -> Result<Module, String> {
    tandem_builtins::link(&mut module);
    let line = |(name, pos)| format!("error: {}: `{name}` is used but never defined\n", module.locate(pos));
    let log: String = undefined(&module).into_iter().map(line).collect();
    if log.is_empty() { Ok(module) } else { Err(log) }
}

/// The imports that kernels reach, each with a place where it is used.
fn undefined(module: &Module) -> BTreeMap<&str, Pos> {
    let (mut missing, mut seen) = (BTreeMap::new(), HashSet::new());
    let mut unvisited = Vec::from_iter(module.kernels.iter().map(|kernel| (Op::Call(kernel.function), kernel.pos)));
    while let Some((symbol, pos)) = unvisited.pop() {
        let (name, linkage) = match symbol {
            Op::Call(callee) if seen.insert(symbol) => {
                let function = &module.functions[callee];
                unvisited.extend(symbols_in(function).into_iter().rev());
                (&function.name, function.linkage)
            }
            Op::Global(global) if seen.insert(symbol) => {
                let global = &module.globals[global];
                unvisited
                    .extend(global.relocations.iter().map(|relocation| (Op::Global(relocation.target), global.pos)));
                (&global.name, global.linkage)
            }
            _ => continue,
        };
        if linkage == Linkage::Import {
            missing.insert(name.as_str(), pos);
        }
    }
    missing
}

/// The calls and the addresses of variables in the blocks that can run.
fn symbols_in(function: &Function) -> Vec<(Op, Pos)> {
    let mut symbols = Vec::new();
    let mut note = |op, pos: Pos| {
        if matches!(op, Op::Call(_) | Op::Global(_)) {
            symbols.push((op, if pos.is_none() { function.pos } else { pos }));
        }
    };
    for block in function.reverse_postorder().into_iter().map(|block| &function[block]) {
        for node in block.insts.iter().map(|&inst| &function[inst]) {
            note(node.op, node.pos);
            node.args.iter().for_each(|&arg| note(function[arg].op, node.pos));
        }
        block.term.uses().for_each(|value| note(function[value].op, block.term_pos));
    }
    symbols
}
