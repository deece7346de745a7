//! Guards the accesses that could not be proved.
//!
//! Neighbouring accesses share one quick test. Only if that fails is each of them tested exactly, out of line.

mod conditions;
mod hoist;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{
    BinaryOp, Block, Builder, Condition, Function, Mem, Module, Node, Op, Pos, Rewrite, SlotData, Space, Type, Value,
};
use tandem_opt::{sibling, split_offset};

use self::conditions::{is_inside, is_surely_inside};
use self::hoist::Choice;
use crate::Level;
use crate::access::{Access, Bytes, channel_access};
use crate::origins::Origins;
use crate::report::{Fault, Reporter, cold_block};
use crate::spans::{Span, Spans};

/// An access at a constant distance from its group's base.
#[derive(Clone, Copy)]
struct Member {
    access: Access,
    distance: i64,
    pos: Pos,
}

/// Loads, or stores, that can all be tested where the first one stands.
struct Group {
    base: Value,
    members: Vec<Member>,
}

/// `origins` finds those of the function as it then is.
pub fn guard(
    func: &mut Function,
    origins: impl Fn(&Function) -> Origins,
    mut doubted: Vec<Access>,
    level: Level,
    reporter: &mut Reporter,
) {
    if doubted.is_empty() {
        return;
    }
    let choices = hoist::version_loops(func, &mut doubted);
    let origins = &origins(func);
    let is_droppable = |access: &&Access| {
        matches!(func[access.inst].op, Op::Store(_))
            && origins.certain(access.address).is_some_and(|object| object.is_in_registers)
    };
    let (droppable, others): (Vec<&Access>, _) = doubted.iter().partition(is_droppable);
    let droppable: FxHashSet<_> = droppable.into_iter().map(|access| access.inst).collect();
    let mut groups = find_groups(func, &others);
    let wanted =
        doubted.iter().map(|access| access.address).chain(choices.iter().flat_map(Choice::addresses)).collect();
    let choices: FxHashMap<_, _> = choices.iter().map(|choice| (choice.ends, choice)).collect();
    let spans = Spans::new(func, origins, wanted, level, reporter);
    let mut pass = Guard { spans, reporter, loaded: FxHashMap::default() };
    func.rewrite(|b, inst, node| {
        if let Some(choice) = choices.get(&inst) {
            let ends = b.push(node.op, node.ty, &node.args);
            return Rewrite::With(choice.needs_no_tests(b, &pass.spans, ends));
        }
        if droppable.contains(&inst) {
            pass.store_in_registers(b, inst, node);
            return Rewrite::Remove;
        }
        groups.remove(&(inst, true)).inspect(|group| pass.writes(b, group));
        match (groups.remove(&(inst, false)), node.op) {
            (Some(group), Op::Load(_)) => pass.loads(b, &group),
            (Some(group), Op::Copy(to, from)) => {
                pass.copy(b, (to, node.args[0]), from, &group);
                return Rewrite::Remove;
            }
            (Some(group), _) => b.func[inst].args[1] = pass.packet(b, &group),
            (None, _) => {}
        }
        pass.loaded.remove(&inst).map_or(Rewrite::Keep, Rewrite::With)
    });
}

pub fn guard_channels(module: &Module, func: &mut Function, doubted: Vec<Access>, reporter: &mut Reporter) {
    let doubted: FxHashSet<_> = doubted.into_iter().map(|access| access.inst).collect();
    if doubted.is_empty() {
        return;
    }
    func.rewrite(|b, inst, _| {
        if let Some((channel, Access { address: index, .. })) =
            channel_access(b.func, inst).filter(|_| doubted.contains(&inst))
        {
            let (inside, outside) = (sibling(b), cold_block(b));
            let exists = b.compare_const(Condition::ULt, index, module.channels[channel].count());
            b.branch(exists, inside, outside);
            b.block = outside;
            reporter.report(b, Fault::ChannelIndex(channel), None, &[index]);
            reporter.stop(b);
            b.block = inside;
        }
        Rewrite::Keep
    });
}

/// By the first instruction, and by whether they write.
fn find_groups(func: &Function, doubted: &[&Access]) -> FxHashMap<(Value, bool), Group> {
    let by_inst: FxHashMap<_, _> = doubted.iter().map(|&access| ((access.inst, access.is_written), *access)).collect();
    let mut groups = FxHashMap::<_, Group>::default();
    for block in func.reverse_postorder() {
        let mut open = [(); 2].map(|()| FxHashMap::<Value, Value>::default());
        for &inst in &func[block].insts {
            let op = func[inst].op;
            let is_plain = matches!(op, Op::Load(mem) | Op::Store(mem) if !mem.volatile);
            // A load moves up to its test, so it must not pass a write.
            if op.has_effect() {
                open[..if is_plain { 1 } else { 2 }].iter_mut().for_each(|open| *open = FxHashMap::default());
            }
            for access in [true, false].iter().filter_map(|&is_written| by_inst.get(&(inst, is_written))) {
                let (base, distance) = split_offset(func, access.address);
                let open = &mut open[usize::from(access.is_written)];
                let first = if is_plain { *open.entry(base).or_insert(inst) } else { inst };
                let group = groups.entry((first, access.is_written)).or_insert(Group { base, members: Vec::new() });
                group.members.push(Member { access: *access, distance, pos: func[inst].pos });
            }
        }
    }
    groups
}

struct Guard<'a, 'r> {
    spans: Spans,
    reporter: &'a mut Reporter<'r>,
    /// What stands for the loads of a group that has been emitted.
    loaded: FxHashMap<Value, Value>,
}

impl Guard<'_, '_> {
    fn span(&self, b: &mut Builder, group: &Group, member: &Member) -> Span {
        let distance = b.constant(Type::I64, member.distance as u64);
        self.spans[group.base].advanced(b, distance)
    }

    /// Branches on the quick test, and goes on where it fails. Gives the block where it holds.
    fn test_quickly(&mut self, b: &mut Builder, group: &Group) -> Block {
        let (quick, careful) = (sibling(b), cold_block(b));
        let is_fine = is_surely_inside(b, &self.spans, group);
        b.branch(is_fine, quick, careful);
        b.block = careful;
        quick
    }

    /// Branches on the exact test, and goes on where it has failed and said so. Gives the block where it holds.
    fn test_exactly(&mut self, b: &mut Builder, group: &Group, member: &Member) -> Block {
        b.pos = member.pos;
        let (span, bytes, is_written) =
            (self.span(b, group, member), member.access.bytes.value(b), member.access.is_written);
        let (inside, outside) = (cold_block(b), cold_block(b));
        let is_fine = is_inside(b, span, bytes, is_written);
        b.branch(is_fine, inside, outside);
        b.block = outside;
        let fault = if is_written { Fault::Store } else { Fault::Load };
        self.reporter.report(b, fault, Some(span.object), &[span.offset, bytes, span.size]);
        inside
    }

    fn writes(&mut self, b: &mut Builder, group: &Group) {
        let (pos, after) = (b.pos, self.test_quickly(b, group));
        for member in &group.members {
            let inside = self.test_exactly(b, group, member);
            self.reporter.stop(b);
            b.block = inside;
        }
        b.jump(after, &[]);
        (b.block, b.pos) = (after, pos);
    }

    /// In hardware, an index beyond an array of registers selects none of them, and designs rely on that.
    fn store_in_registers(&mut self, b: &mut Builder, store: Value, node: &Node) {
        let (span, bytes) = (self.spans[node.args[0]], b.constant(Type::I64, b.ty(node.args[1]).bytes().into()));
        let is_fine = is_inside(b, span, bytes, true);
        tandem_opt::when(b, is_fine, |b| b.func[b.block].insts.push(store));
        let is_stray = b.not(is_fine);
        self.reporter.report_if(b, is_stray, Fault::DroppedStore, Some(span.object), &[span.offset, bytes, span.size]);
    }

    fn loads(&mut self, b: &mut Builder, group: &Group) {
        let load = |b: &mut Builder, member: &Member| {
            let Node { op, ty, .. } = b.func[member.access.inst];
            b.pos = member.pos;
            let address = b.ptr_offset(group.base, member.distance);
            b.push(op, ty, &[address])
        };
        let (after, quick) = (sibling(b), self.test_quickly(b, group));
        let mut careful = Vec::new();
        for member in &group.members {
            let (ty, inside, next) = (b.ty(member.access.inst), self.test_exactly(b, group, member), cold_block(b));
            let zero = b.constant(ty, 0);
            b.jump(next, &[zero]);
            b.block = inside;
            let value = load(b, member);
            b.jump(next, &[value]);
            b.block = next;
            careful.push(b.func.add_param(next, ty));
            self.loaded.insert(member.access.inst, b.func.add_param(after, ty));
        }
        b.jump(after, &careful);
        b.block = quick;
        let values: Vec<_> = group.members.iter().map(|member| load(b, member)).collect();
        b.jump(after, &values);
        b.block = after;
    }

    /// Copies the part of a source that lies inside its object, and zeros for the rest.
    fn copy(&mut self, b: &mut Builder, (to, destination): (Mem, Value), from: Mem, group: &Group) {
        let member = &group.members[0];
        let (source, bytes) = (b.ptr_offset(group.base, member.distance), member.access.bytes.value(b));
        let (after, whole) = (sibling(b), self.test_quickly(b, group));
        let inside = self.test_exactly(b, group, member);
        let (span, zero) = (self.span(b, group, member), b.constant(Type::I64, 0));
        let [start, end] = [zero, span.size].map(|edge| {
            let distance = b.binary(BinaryOp::Sub, edge, span.offset);
            let distance = b.binary(BinaryOp::SMax, distance, zero);
            b.binary(BinaryOp::SMin, distance, bytes)
        });
        let end = b.binary(BinaryOp::SMax, start, end);
        let [middle, rest, first] =
            [(destination, start), (destination, end), (source, start)].map(|(at, by)| b.ptr_add(at, by));
        let [kept, left] = [(end, start), (bytes, end)].map(|(high, low)| b.binary(BinaryOp::Sub, high, low));
        b.push(Op::Copy(to, from), Type::VOID, &[middle, first, kept]);
        let nothing = b.constant(Type::I8, 0);
        b.push(Op::Fill(to), Type::VOID, &[destination, nothing, start]);
        b.push(Op::Fill(to), Type::VOID, &[rest, nothing, left]);
        b.jump(after, &[]);
        b.block = inside;
        b.jump(whole, &[]);
        b.block = whole;
        b.push(Op::Copy(to, from), Type::VOID, &[destination, source, bytes]);
        b.jump(after, &[]);
        b.block = after;
    }

    /// A safe copy of what is written to a pipe.
    fn packet(&mut self, b: &mut Builder, group: &Group) -> Value {
        let Bytes::Fixed(bytes) = group.members[0].access.bytes else { unreachable!("a packet has a fixed size") };
        let packet = b.func.add_slot(SlotData::temporary(bytes, 16));
        self.copy(b, (Space::Private.into(), packet), Space::Generic.into(), group);
        packet
    }
}
