//! Inlines every call, since the vectorizer, barrier splitting and channel analysis all work on one function.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Block, Builder, Edge, FuncId, Function, Linkage, Module, Op, Rewrite, Terminator, Value};

use crate::edit::copy::{Copier, compact};
use crate::edit::variables;

/// The most values that a kernel may have once its calls are inlined.
const MAX_VALUES: usize = 8_000_000;

/// `root` without calls or variables. Each callee is flattened once, and handed to `tidy` before it is copied.
pub fn inline_all(module: &Module, root: FuncId, tidy: impl Fn(&mut Function)) -> Result<Function, String> {
    inline_except(module, root, |_| false, tidy)
}

/// Like [`inline_all`], but the calls of the functions that `keep` picks stay.
pub fn inline_except(
    module: &Module,
    root: FuncId,
    keep: impl Fn(&Function) -> bool,
    tidy: impl Fn(&mut Function),
) -> Result<Function, String> {
    let mut order = callees_first(module, root)?;
    order.retain(|&id| id == root || !keep(&module.functions[id]));
    let (mut flat, copies) = (FxHashMap::<FuncId, Function>::default(), copies(module, root, &order));
    for id in order {
        let mut func = module.functions[id].clone();
        variables::resolve(&mut func);
        // Counting every copy refuses a program that multiplies its calls before most of the work is done.
        let added: usize =
            callees(&func).filter_map(|callee| flat.get(&callee)).map(|callee| callee.values.len()).sum();
        if added.saturating_mul(copies.get(&id).copied().unwrap_or(0)) > MAX_VALUES {
            let name = &module.functions[root].name;
            return Err(format!("`{name}` has over {MAX_VALUES} operations once its calls are inlined"));
        }
        inline_calls(&mut func, &flat);
        if id == root {
            return Ok(func);
        }
        tidy(&mut func);
        flat.insert(id, compact(&func));
    }
    unreachable!("the root comes last")
}

/// One for each call.
fn callees(func: &Function) -> impl Iterator<Item = FuncId> {
    func.instructions().filter_map(|inst| if let Op::Call(callee) = func[inst].op { Some(callee) } else { None })
}

/// How often each function would stand in the root.
fn copies(module: &Module, root: FuncId, callees_first: &[FuncId]) -> FxHashMap<FuncId, usize> {
    let mut copies = FxHashMap::from_iter([(root, 1usize)]);
    for id in callees_first.iter().rev() {
        let own = copies.get(id).copied().unwrap_or(0);
        for callee in callees(&module.functions[*id]) {
            let count = copies.entry(callee).or_default();
            *count = count.saturating_add(own);
        }
    }
    copies
}

fn callees_first(module: &Module, root: FuncId) -> Result<Vec<FuncId>, String> {
    let (mut order, mut done) = (Vec::new(), FxHashSet::default());
    let mut path = vec![(root, callees(&module.functions[root]))];
    while let Some((id, rest)) = path.last_mut() {
        let Some(callee) = rest.find(|callee| !done.contains(callee)) else {
            order.push(*id);
            done.insert(*id);
            path.pop();
            continue;
        };
        let Function { name, linkage, pos, .. } = &module.functions[callee];
        if *linkage == Linkage::Import {
            return Err(format!("`{name}` is called but never defined"));
        }
        if path.iter().any(|(caller, _)| *caller == callee) {
            return Err(format!("{}: `{name}` is recursive, which a kernel cannot be", module.locate(*pos)));
        }
        path.push((callee, callees(&module.functions[callee])));
    }
    Ok(order)
}

fn inline_calls(func: &mut Function, flat: &FxHashMap<FuncId, Function>) {
    let mut continuations = FxHashMap::<Value, Block>::default();
    func.rewrite(|b, inst, node| match node.op {
        Op::Call(id) if flat.contains_key(&id) => {
            let first_slot = b.func.slots.len() as u32;
            b.func.slots.extend(flat[&id].slots.values().cloned());
            splice(b, &flat[&id], &node.args, first_slot);
            continuations.insert(inst, b.block);
            Rewrite::Remove
        }
        Op::Result(index) if let Some(&after) = continuations.get(&node.args[0]) => {
            Rewrite::With(b.func[after].params[index as usize])
        }
        _ => Rewrite::Keep,
    });
}

/// Emits a copy of `callee`, which has no variables, and goes on in a block whose parameters are its results.
pub fn splice(b: &mut Builder, callee: &Function, args: &[Value], first_slot: u32) {
    let mut copier = Copier { first_slot, pos: b.pos, ..Copier::default() };
    let blocks = callee.reverse_postorder();
    copier.copy(b.func, Some(callee), &blocks);
    let (after, is_cold) = (b.func.add_block(), b.func[b.block].cold);
    callee.results.iter().for_each(|&ty| _ = b.func.add_param(after, ty));
    for copy in blocks.iter().map(|block| copier.blocks[block]).chain([after]) {
        b.func[copy].cold |= is_cold;
        if let Terminator::Return(results) = &b.func[copy].term {
            b.func[copy].term = Terminator::Jump(Edge::new(after, results));
        }
    }
    b.jump(copier.blocks[&Function::ENTRY], args);
    b.block = after;
}
