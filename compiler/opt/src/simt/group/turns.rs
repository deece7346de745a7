//! Lets one sub-group wait for another of its group by polling memory.
//!
//! A loop that polls gets a barrier at which the work-item gives way. The sub-groups then take turns, each running until
//! a member gives way or all have reached a barrier of the whole group.

use cranelift_entity::SecondaryMap;
use tandem_ir::{
    AtomicOp, BinaryOp, Block, Builder, Condition, Edge, Function, Op, Slot, Space, Terminator, Type, Value,
};

use crate::analysis::homes;
use crate::edit::canonical::canonicalize_loops;
use crate::edit::when;
use crate::simt::regions::{Meeting, Region};

/// The states of a sub-group's flag for a region, besides 0.
const WAITING: u64 = 1;
const RELEASED: u64 = 2;

/// Returns whether any loop polls.
pub fn give_way_in_polls(func: &mut Function) -> bool {
    let (cfg, loops) = canonicalize_loops(func);
    let (homes, mut headers) = (homes(func, &cfg), Vec::new());
    let mut polled_in = SecondaryMap::<Value, _>::with_default(None);
    for inst in func.instructions() {
        let (node, around) = (&func[inst], loops.innermost(homes[inst]));
        let polls = match node.op {
            Op::Load(mem) => mem.volatile,
            // One that tries again with what it found needs nobody else to act.
            Op::Atomic(AtomicOp::CompareExchange, _) => {
                around.is_some_and(|id| !loops.contains(id, homes[node.args[1]]))
            }
            Op::Atomic(op, _) => op == AtomicOp::Exchange || func.as_const(node.args[1]) == Some(0),
            _ => false,
        };
        polled_in[inst] = if polls { around } else { node.args.iter().find_map(|&arg| polled_in[arg]) };
    }
    for (id, body) in loops.all.iter() {
        let decides = |(from, _): (Block, Block)| matches!(func[from].term, Terminator::Branch(on, _) if polled_in[on] == Some(id));
        headers.extend(loops.exits(func, id).any(decides).then_some(body.header));
    }
    for &header in &headers {
        Meeting::Poll.emit(&mut Builder::new(func, header));
        func[header].insts.rotate_right(1);
    }
    !headers.is_empty()
}

/// Runs the regions of one group after the first. `flags` has a byte for each sub-group and region, which the first
/// region has set. `sweep` runs a region for the members of a sub-group that wait for it.
pub fn take_turns(
    b: &mut Builder,
    regions: &[Region],
    flags: Slot,
    sub_groups: u64,
    sweep: impl Fn(&mut Builder, usize, Value),
) {
    let [round, turn, choose, next, end] = [(); 5].map(|()| b.func.add_block());
    let (passes_barrier, member_of) = (b.func.add_param(round, Type::BOOL), b.func.add_param(turn, Type::I64));
    let [polls, waits] = [(); 2].map(|()| b.func.vars.push(Type::BOOL));
    let (no, first) = (b.constant(Type::BOOL, 0), b.constant(Type::I64, 0));
    let of = |meeting| (1..regions.len()).filter(move |&index| regions[index].meeting == meeting);
    let flag = |b: &mut Builder, index: usize| {
        let (start, row) =
            (b.push(Op::Slot(flags), Type::PTR, &[]), b.binary_const(BinaryOp::Mul, member_of, regions.len() as u64));
        let row = b.ptr_add(start, row);
        b.ptr_offset(row, index as i64)
    };
    let is = |b: &mut Builder, index: usize, state: u64| {
        let address = flag(b, index);
        let found = b.load(Space::Private, Type::I8, address);
        b.compare_const(Condition::Eq, found, state)
    };
    let set = |b: &mut Builder, index: usize, state: u64| {
        let (address, state) = (flag(b, index), b.constant(Type::I8, state));
        b.store(Space::Private, address, state);
    };
    let release = |b: &mut Builder, meeting| {
        for index in of(meeting) {
            let is_awaited = is(b, index, WAITING);
            when(b, is_awaited, |b| set(b, index, RELEASED));
        }
    };
    let any_waits = |b: &mut Builder, meeting, so_far: Value| {
        of(meeting).fold(so_far, |any, index| {
            let is_awaited = is(b, index, WAITING);
            b.binary(BinaryOp::Or, any, is_awaited)
        })
    };
    let run_if = |b: &mut Builder, index: usize, state: u64| {
        let (is_due, [run, otherwise]) = (is(b, index, state), [(); 2].map(|()| b.func.add_block()));
        b.branch(is_due, run, otherwise);
        b.block = run;
        set(b, index, 0);
        sweep(b, index, member_of);
        b.jump(choose, &[]);
        b.block = otherwise;
    };

    b.jump(round, &[no]);
    b.block = round;
    [polls, waits].into_iter().for_each(|var| b.set(var, no));
    b.jump(turn, &[first]);

    b.block = turn;
    release(b, Meeting::Poll);
    when(b, passes_barrier, |b| release(b, Meeting::Group));
    b.jump(choose, &[]);

    b.block = choose;
    of(Meeting::Group).chain(of(Meeting::Poll)).for_each(|index| run_if(b, index, RELEASED));
    let (gave_way, meets) = (any_waits(b, Meeting::Poll, no), b.func.add_block());
    b.branch(gave_way, next, meets);
    b.block = meets;
    of(Meeting::SubGroup).for_each(|index| run_if(b, index, WAITING));
    b.jump(next, &[]);

    b.block = next;
    let [any_polls, any_waits] = [(polls, Meeting::Poll), (waits, Meeting::Group)].map(|(var, meeting)| {
        let so_far = b.get(var);
        let now = any_waits(b, meeting, so_far);
        b.set(var, now);
        now
    });
    let (following, all_had_one) = (b.binary_const(BinaryOp::Add, member_of, 1), b.func.add_block());
    let is_left = b.compare_const(Condition::ULt, following, sub_groups);
    b.branch(is_left, Edge::new(turn, &[following]), all_had_one);
    b.block = all_had_one;
    let (goes_on, none_polls) = (b.binary(BinaryOp::Or, any_polls, any_waits), b.not(any_polls));
    b.branch(goes_on, Edge::new(round, &[none_polls]), end);
    b.block = end;
}
