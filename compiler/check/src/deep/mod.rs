//! The checks that need a record of what has happened to memory. They run after accesses have been guarded.

mod barriers;
mod choices;
mod dependences;
pub mod mark;
mod races;
mod shadow;
mod stale;
mod taint;
mod tracked;

use cranelift_entity::SecondaryMap;
use tandem_ir::{
    BinaryOp, Block, Builder, Condition, Function, Kernel, Module, Op, Query, Rewrite, Terminator, Type, Value,
};

use self::barriers::Barriers;
use self::dependences::Dependences;
use self::races::Races;
use self::shadow::Shadows;
use self::stale::Stale;
use self::tracked::{Class, Tracked};
use crate::Level;
use crate::access::accesses;
use crate::origins::Origins;
use crate::report::{Reporter, linear_id};
use crate::spans::{Spans, prepend};

/// What all the checks know about memory.
struct Memory<'a> {
    origins: &'a Origins,
    tracked: Tracked,
    spans: Spans,
}

impl Memory<'_> {
    fn class(&self, pointer: Value) -> Option<Class> {
        self.tracked.class(self.origins, pointer)
    }
}

/// A work-item's number in its group, as an i32.
fn item(b: &mut Builder) -> Value {
    let item = linear_id(b, |b, dimension| b.query(Query::LocalId, dimension), Query::LocalSize);
    b.resize(Type::I32, item, false)
}

/// The work-items in the group, as an i32.
fn items(b: &mut Builder) -> Value {
    let sizes = [0, 1, 2].map(|dimension| b.query(Query::LocalSize, dimension));
    let items = sizes[1..].iter().fold(sizes[0], |items, &size| b.binary(BinaryOp::Mul, items, size));
    b.resize(Type::I32, items, false)
}

fn is_group_barrier(func: &Function, inst: Value) -> bool {
    func[inst].op == Op::Barrier && func[inst].args.is_empty()
}

/// Gives each `chosen` parameter another beside it. Yields those, and what [`crate::spans::pass_companions`] needs.
fn add_companions(
    func: &mut Function,
    chosen: impl Fn(Value) -> bool,
    ty: impl Fn(Type) -> Type,
) -> (SecondaryMap<Value, Option<Value>>, SecondaryMap<Block, Vec<usize>>) {
    let (mut companions, mut added) = (SecondaryMap::new(), SecondaryMap::<Block, Vec<usize>>::new());
    for block in func.reverse_postorder() {
        for (index, param) in func[block].params.clone().into_iter().enumerate().filter(|(_, param)| chosen(*param)) {
            companions[param] = Some(func.add_param(block, ty(func.ty(param))));
            added[block].push(index);
        }
    }
    (companions, added)
}

/// Lets `code` look at the condition of each branch, except for those into and inside cold code. These are the guards of
/// accesses and the rare cases of built-ins, whose results come from the same values as their conditions.
fn before_branches(func: &mut Function, mut code: impl FnMut(&mut Builder, Value)) {
    for block in func.reverse_postorder() {
        let Terminator::Branch(condition, _) = func[block].term else { continue };
        if func[block].cold || func[block].term.successors().any(|next| func[next].cold) {
            continue;
        }
        let (term, mut b) = (std::mem::take(&mut func[block].term), Builder::new(func, block));
        b.pos = b.func[block].term_pos;
        code(&mut b, condition);
        b.terminate(term);
    }
}

/// Comes before accesses are proved and guarded.
pub fn prepare(module: &Module, func: &mut Function, origins: &Origins) {
    let taint = taint::find(module, func, origins, &Tracked::new(module, func, origins));
    choices::select_instead(module, func, &taint);
}

pub fn instrument(module: &Module, kernel: &Kernel, func: &mut Function, origins: Origins, reporter: &mut Reporter) {
    let tracked = Tracked::new(module, func, &origins);
    let dependences = Dependences::new(func, &origins);
    let barriers = Barriers::new(module, func).filter(|_| !reporter.device.adds_barriers);
    let (mut is_original, mut wanted) = (vec![false; func.values.len()], Vec::new());
    for inst in func.instructions() {
        is_original[inst.as_u32() as usize] = true;
        let followed = accesses(func, inst).into_iter().map(|access| access.address);
        wanted.extend(
            followed.filter(|&address| tracked.class(&origins, address).is_some() || dependences.follows(inst)),
        );
    }
    let taint = taint::find(module, func, &origins, &tracked);
    let spans = Spans::new(func, &origins, wanted, Level::All, reporter);
    let memory = Memory { origins: &origins, tracked, spans };
    let races = Races::new(kernel, func, &memory);
    let mut shadows = Shadows::new(module, func, &memory, taint);
    let loads: Vec<_> = dependences.loads(func).collect();
    let mut stale = Stale::new(func, loads.into_iter());
    dependences.count_iterations(func);

    func.rewrite(|b, inst, node| {
        if is_original.get(inst.as_u32() as usize) != Some(&true) {
            return Rewrite::Keep;
        }
        if mark::unset_name(module, b.func, inst).is_some() {
            shadows.unset(b, inst);
            return Rewrite::Keep;
        }
        shadows.instruction(b, inst, node, reporter);
        stale.instruction(b, inst, node, reporter);
        dependences.instruction(b, inst, &memory, &mut stale, reporter);
        races.iter().for_each(|races| races.before(b, inst, reporter));
        match &barriers {
            Some(barriers) if is_group_barrier(b.func, inst) => barriers.wait(b, inst, reporter),
            _ => b.func[b.block].insts.push(inst),
        }
        races.iter().for_each(|races| races.after(b, inst, reporter));
        Rewrite::Remove
    });
    shadows.finish(func, reporter);
    stale.finish(func, reporter);
    prepend(func, |b| {
        dependences.start(b);
        races.iter().for_each(|races| races.start(b));
        start_group(b, &memory, barriers.as_ref(), reporter);
    });
}

/// The first work-item clears the records of local memory for all.
fn start_group(b: &mut Builder, memory: &Memory, barriers: Option<&Barriers>, reporter: &Reporter) {
    if memory.tracked.locals.is_empty() && barriers.is_none() {
        return;
    }
    barriers.inspect(|barriers| barriers.start(b));
    let item = item(b);
    let is_first = b.compare_const(Condition::Eq, item, 0);
    tandem_opt::when(b, is_first, |b| {
        memory.tracked.clear_locals(b, memory.origins, reporter);
        barriers.inspect(|barriers| barriers.clear(b));
    });
    b.push(Op::Barrier, Type::VOID, &[]);
}
