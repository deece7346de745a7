//! Writes into a module what the deep checks must know and the optimiser would forget.

use rustc_hash::FxHashSet;
use tandem_ir::{
    Builder, Function, Global, Hint, HintArg, HostFn, Linkage, Module, Op, Query, Rewrite, Space, Type, Unroll, Value,
};

use crate::spans::prepend;

/// The pure function whose result stands for "not initialised". It takes the number of a name, and the checks remove it.
const UNSET: &str = "unset";
/// The hints on the global that lists those names, on an enlarged local variable, and on the record of barriers.
const NAMES: &str = "unset_names";
const OWN_SIZE: &str = "own_size";
pub const ARRIVALS: &str = "arrivals";

/// Barriers are checked in groups up to this size.
pub const MAX_ARRIVALS: u64 = 1 << 16;

/// Each copy of a variable that the checks keep starts at a multiple of this from the variable.
pub const PITCH_ALIGNMENT: u64 = 64;

/// The bytes that local memory of this size takes: itself, its shadow, and up to twelve bytes of stamps for each byte.
pub fn local_room(size: u64) -> u64 {
    size.next_multiple_of(PITCH_ALIGNMENT).saturating_mul(14)
}

fn hint(name: &str, args: Vec<HintArg>) -> Hint {
    Hint { name: name.to_owned(), args }
}

pub fn find_hint<'g>(global: &'g Global, name: &str) -> Option<&'g [HintArg]> {
    global.hints.iter().find(|hint| hint.name == name).map(|hint| &hint.args[..])
}

/// The size in the source of a local variable that the checks follow.
pub fn own_size(global: &Global) -> Option<u64> {
    if let [HintArg::Int(size)] = find_hint(global, OWN_SIZE)? { Some(*size as u64) } else { None }
}

/// The name of the variable whose first, unspecified value this is.
pub fn unset_name<'m>(module: &'m Module, func: &Function, value: Value) -> Option<&'m str> {
    let Op::Host { function, .. } = func[value].op else { return None };
    let names = find_hint(module.globals.last()?.1, NAMES).filter(|_| module.host_functions[function] == UNSET)?;
    if let HintArg::Text(name) = &names[func.as_const(func[value].args[0])? as usize] { Some(name) } else { None }
}

/// Makes a module fit for [`crate::Level::All`]. Its results stay the same.
pub fn mark(module: &mut Module) {
    let is_users = |global: &&mut Global| global.space == Space::Local && find_hint(global, "builtin").is_none();
    for global in module.globals.values_mut().filter(is_users) {
        global.hints.push(hint(OWN_SIZE, vec![HintArg::Int(global.size as i64)]));
        global.size = local_room(global.size);
    }
    let (unset, mut names) = (module.host_function(UNSET), Vec::new());
    for func in module.functions.values_mut().filter(|func| func.linkage != Linkage::Import) {
        prepend(func, |b| mark_variables(b, unset, &mut names));
        keep_promising_loops(func);
        keep_sub_groups_apart(func);
    }
    let (hints, size) = (vec![hint(ARRIVALS, Vec::new())], 8 * (MAX_ARRIVALS + 2));
    module.globals.push(Global { space: Space::Local, size, align: 4, hints, ..Global::default() });
    module.globals.push(Global { hints: vec![hint(NAMES, names)], ..Global::default() });
}

fn mark_variables(b: &mut Builder, function: HostFn, names: &mut Vec<HintArg>) {
    let mut unset = |b: &mut Builder, ty: Type, name: String| {
        let number = b.constant(Type::I32, names.len() as u64);
        names.push(HintArg::Text(name));
        b.push(Op::Host { function, pure: true }, ty, &[number])
    };
    for (var, name) in b.func.unset.clone() {
        let value = unset(b, b.func.vars[var], name);
        b.set(var, value);
    }
    // A read that fails leaves its packet alone, and programs pass that on with a flag.
    let reads = b.func.values.values().filter(|node| matches!(node.op, Op::PipeRead { .. }));
    let packets: FxHashSet<_> = reads.map(|node| b.func[node.args[1]].op).collect();
    for (slot, data) in b.func.slots.clone().into_iter().filter(|(slot, _)| !packets.contains(&Op::Slot(*slot))) {
        let args =
            [b.push(Op::Slot(slot), Type::PTR, &[]), unset(b, Type::I8, data.name), b.constant(Type::I64, data.size)];
        b.push(Op::Fill(Space::Private.into()), Type::VOID, &args);
    }
}

/// A loop with `ivdep` must still be a loop when it is checked, unless it is none in hardware either.
fn keep_promising_loops(func: &mut Function) {
    for hints in func.blocks.values_mut().filter_map(|block| block.loop_hints.as_mut()) {
        if hints.unroll != Unroll::Full && hints.hints.iter().any(|hint| hint.name == "ivdep") {
            hints.unroll = Unroll::By(1);
        }
    }
}

/// Sub-groups then meet at barriers, which the checks understand.
fn keep_sub_groups_apart(func: &mut Function) {
    func.rewrite(|b, _, node| match node.op {
        Op::Query(Query::LockStep, _) => Rewrite::With(b.constant(node.ty, 0)),
        _ => Rewrite::Keep,
    });
}
