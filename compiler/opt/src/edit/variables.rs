//! Turns variables into SSA values, and values into variables.
//!
//! A pass that copies code demotes the values that cross its edge, and afterwards lets [`resolve`] place the block
//! parameters that the copies need.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tandem_ir::{Block, Builder, Cfg, Function, Op, Value, Var};

/// Removes every `Get` and `Set`.
pub fn resolve(func: &mut Function) {
    if func.vars.is_empty() {
        return;
    }
    let cfg = Cfg::new(func);
    let added = place_params(func, &cfg);
    let mut current = SecondaryMap::<Var, Option<Value>>::new();
    let mut undo = Vec::new();
    let mut scopes: Vec<(Block, usize)> = Vec::new();
    for block in cfg.dominator_order() {
        while let Some((_, mark)) = scopes.pop_if(|(above, _)| !cfg.dominates(*above, block)) {
            undo.drain(mark..).rev().for_each(|(var, value)| current[var] = value);
        }
        scopes.push((block, undo.len()));
        for &(var, param) in &added[block] {
            undo.push((var, current[var].replace(param)));
        }
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.retain(|&inst| {
            match func[inst].op {
                Op::Get(var) => {
                    let value = current[var].unwrap_or_else(|| func.undef(func.vars[var]));
                    func.replace(inst, value);
                }
                Op::Set(var) => undo.push((var, current[var].replace(func[inst].args[0]))),
                _ => return true,
            }
            false
        });
        func[block].insts = insts;
        let mut term = std::mem::take(&mut func[block].term);
        for edge in term.edges_mut() {
            edge.args.extend(
                added[edge.to].iter().map(|&(var, _)| current[var].unwrap_or_else(|| func.undef(func.vars[var]))),
            );
        }
        func[block].term = term;
    }
    func.vars.clear();
    func.unset.clear();
    func.resolve_aliases();
}

/// Adds a parameter wherever a variable is live on the iterated dominance frontier of the blocks that set it.
fn place_params(func: &mut Function, cfg: &Cfg) -> SecondaryMap<Block, Vec<(Var, Value)>> {
    let mut setters = SecondaryMap::<Var, SmallVec<[Block; 4]>>::new();
    let mut readers = SecondaryMap::<Var, SmallVec<[Block; 4]>>::new();
    for &block in &cfg.order {
        for &inst in &func[block].insts {
            match func[inst].op {
                Op::Set(var) if setters[var].last() != Some(&block) => setters[var].push(block),
                Op::Get(var) if ![setters[var].last(), readers[var].last()].contains(&Some(&block)) => {
                    readers[var].push(block);
                }
                _ => {}
            }
        }
    }
    let frontiers = frontiers(cfg);
    let mut added = SecondaryMap::<Block, Vec<(Var, Value)>>::new();
    // Each block is marked with the last variable that it sets, and the last that is live on entry to it.
    let [mut sets, mut needs] = [(); 2].map(|()| SecondaryMap::<Block, Option<Var>>::new());
    for (var, readers) in readers.iter_mut().filter(|(_, readers)| !readers.is_empty()) {
        let mut pending = std::mem::take(&mut setters[var]);
        let comes_first = |only: Block| readers.iter().all(|&reader| reader != only && cfg.dominates(only, reader));
        if matches!(pending[..], [only] if comes_first(only)) {
            continue;
        }
        pending.iter().for_each(|&block| sets[block] = Some(var));
        while let Some(block) = readers.pop() {
            if needs[block].replace(var) != Some(var) {
                readers.extend(cfg.predecessors(block).iter().copied().filter(|&from| sets[from] != Some(var)));
            }
        }
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block] {
                if needs[join] == Some(var) && added[join].last().is_none_or(|&(last, _)| last != var) {
                    added[join].push((var, func.add_param(join, func.vars[var])));
                    pending.push(join);
                }
            }
        }
    }
    added
}

fn frontiers(cfg: &Cfg) -> SecondaryMap<Block, SmallVec<[Block; 2]>> {
    let mut frontiers = SecondaryMap::<Block, SmallVec<[Block; 2]>>::new();
    for &join in &cfg.order {
        for &from in cfg.predecessors(join) {
            let mut runner = Some(from);
            while runner != cfg.immediate_dominator(join)
                && let Some(block) = runner.filter(|&block| frontiers[block].last() != Some(&join))
            {
                frontiers[block].push(join);
                runner = cfg.immediate_dominator(block);
            }
        }
    }
    frontiers
}

/// Makes each use for which `choose(block, value)` names a variable read that variable instead.
pub fn read_from_variables(func: &mut Function, blocks: &[Block], mut choose: impl FnMut(Block, Value) -> Option<Var>) {
    for &block in blocks {
        map_uses(func, block, |b, value| choose(block, value).map_or(value, |var| b.get(var)));
    }
}

/// Replaces each use in a block by what `map` gives, which may emit code just before the user.
pub fn map_uses(func: &mut Function, block: Block, mut map: impl FnMut(&mut Builder, Value) -> Value) {
    let (insts, mut term) = (std::mem::take(&mut func[block].insts), std::mem::take(&mut func[block].term));
    let mut b = Builder::new(func, block);
    for inst in insts {
        for index in 0..b.func[inst].args.len() {
            let arg = b.func[inst].args[index];
            b.func[inst].args[index] = map(&mut b, arg);
        }
        b.func[block].insts.push(inst);
    }
    term.map_uses(|value| map(&mut b, value));
    func[block].term = term;
}

/// Gives each of `values` a variable, which its block sets and all other blocks read.
pub fn demote(
    func: &mut Function,
    cfg: &Cfg,
    homes: &SecondaryMap<Value, Block>,
    values: impl IntoIterator<Item = Value>,
) -> FxHashMap<Value, Var> {
    let mut vars = FxHashMap::default();
    for value in values {
        vars.entry(value).or_insert_with(|| {
            let var = func.vars.push(func.ty(value));
            Builder::new(func, homes[value]).set(var, value);
            var
        });
    }
    read_from_variables(func, &cfg.order, |block, value| vars.get(&value).copied().filter(|_| homes[value] != block));
    vars
}
