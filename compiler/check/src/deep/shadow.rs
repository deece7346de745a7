//! Follows uninitialised bits through values and variables, and reports where they come to matter.
//!
//! Copying them is no fault, nor is computing with them: pipelines fill with values that are later thrown away.

use cranelift_entity::SecondaryMap;
use tandem_ir::{
    AtomicOp, BinaryOp, Block, Builder, Cast, Condition, Flags, Function, Module, Node, Op, Space, Type, Value,
};

use super::mark::PITCH_ALIGNMENT;
use super::taint::Taint;
use super::tracked::{Class, pitch};
use super::{Memory, add_companions, before_branches};
use crate::access::accesses;
use crate::origins::Kind;
use crate::report::{Fault, Reporter, Use};
use crate::spans::pass_companions;

pub struct Shadows<'a> {
    memory: &'a Memory<'a>,
    taint: Taint,
    /// An integer of each tainted value's width.
    shadows: SecondaryMap<Value, Option<Value>>,
    added: SecondaryMap<Block, Vec<usize>>,
    /// The slots that hold the arguments of `printf`.
    printed: Vec<Value>,
}

impl<'a> Shadows<'a> {
    pub(super) fn new(module: &Module, func: &mut Function, memory: &'a Memory, taint: Taint) -> Self {
        let (shadows, added) = add_companions(func, |param| taint.reaches(param), Type::as_int);
        for object in &memory.origins.objects {
            if let Kind::Slot(slot) = object.kind
                && memory.class(func.floating(Op::Slot(slot), Type::PTR, &[])).is_some()
            {
                func.slots[slot].size += func.slots[slot].size.next_multiple_of(PITCH_ALIGNMENT);
            }
        }
        let prints =
            |node: &&Node| matches!(node.op, Op::Host { function, .. } if module.host_functions[function] == "printf");
        let printed = func.instructions().map(|inst| &func[inst]).filter(prints).map(|node| node.args[1]).collect();
        Self { memory, taint, shadows, added, printed }
    }

    /// Turns the first value of a variable into a zero with a full shadow.
    pub fn unset(&mut self, b: &mut Builder, marker: Value) {
        let ty = b.ty(marker);
        let zero = b.constant(ty, 0);
        b.func[marker] = Node::new(Op::Cast(Cast::Bitcast), ty, &[zero]);
        self.shadows[marker] = Some(b.constant(ty.as_int(), u64::MAX));
    }

    fn of(&self, func: &mut Function, value: Value) -> Value {
        self.shadows[value].unwrap_or_else(|| func.constant(func.ty(value).as_int(), 0))
    }

    /// The address of the shadow of what a pointer points to, if that may be uninitialised.
    fn behind(&self, b: &mut Builder, address: Value) -> Option<(Class, Value)> {
        let class = self.memory.class(address);
        let class = class.filter(|class| self.taint.reaches_class(class.number))?;
        let pitch = pitch(b, self.memory.spans[address].size);
        Some((class, b.ptr_add(address, pitch)))
    }

    /// Comes before the instruction.
    pub fn instruction(&mut self, b: &mut Builder, inst: Value, node: &Node, reporter: &mut Reporter) {
        if node.op.is_pure() {
            self.shadows[inst] = self.taint.reaches(inst).then(|| self.computed(b, node));
            return;
        }
        if let Op::Load(_) = node.op {
            self.shadows[inst] = self.loaded(b, node.ty.as_int(), node.args[0]);
            return;
        }
        accesses(b.func, inst).iter().for_each(|access| self.used(b, access.address, Use::Address, reporter));
        match node.op {
            Op::Store(_) => self.store(b, node, reporter),
            Op::Atomic(op, _) => self.atomic(b, inst, op, node, reporter),
            Op::Fill(_) | Op::Copy(..) => self.move_block(b, node),
            Op::PipeRead { bytes, .. } | Op::PipeWrite { bytes, .. } => self.transfer(b, node, bytes, reporter),
            _ => {}
        }
    }

    /// A look-up with an unset index is one more computation, whose result is unset.
    fn loaded(&self, b: &mut Builder, ty: Type, address: Value) -> Option<Value> {
        let stored = self.behind(b, address).map(|(class, shadow)| b.load(class.space, ty, shadow));
        let astray = self.shadows[address].map(|shadow| all_if_any(b, ty, &[shadow]));
        stored.into_iter().chain(astray).reduce(|stored, astray| b.binary(BinaryOp::Or, stored, astray))
    }

    fn used(&self, b: &mut Builder, value: Value, usage: Use, reporter: &mut Reporter) {
        if let Some(shadow) = self.shadows[value] {
            let is_unset = b.compare_const(Condition::Ne, shadow, 0);
            reporter.report_if(b, is_unset, Fault::Uninitialized(usage, self.taint.behind(value)), None, &[]);
        }
    }

    fn store(&self, b: &mut Builder, node: &Node, reporter: &mut Reporter) {
        let (address, value) = (node.args[0], node.args[1]);
        let shadow = self.of(b.func, value);
        if let Some((class, address)) = self.behind(b, address) {
            return b.store(class.space, address, shadow);
        }
        if self.printed.contains(&tandem_opt::split_offset(b.func, address).0) {
            return self.used(b, value, Use::Print, reporter);
        }
        if !matches!(node.op, Op::Store(mem) if mem.space == Space::Global)
            || node.flags.contains(Flags::COPIED)
            || self.shadows[value].is_none()
        {
            return;
        }
        // An integer that is only loaded, or put together, may be a small struct with its padding.
        if b.ty(value).is_int() && matches!(b.func[value].op, Op::Load(_) | Op::Binary(BinaryOp::Or)) {
            return report_if_wholly_unset(b, shadow, Use::Store, self.taint.behind(value), reporter);
        }
        self.used(b, value, Use::Store, reporter);
    }

    fn atomic(&mut self, b: &mut Builder, inst: Value, op: AtomicOp, node: &Node, reporter: &mut Reporter) {
        if let Some((class, address)) = self.behind(b, node.args[0]) {
            self.shadows[inst] = Some(b.load(class.space, node.ty, address));
            if op == AtomicOp::Exchange {
                let shadow = self.of(b.func, node.args[1]);
                b.store(class.space, address, shadow);
            }
        } else if node.op == Op::Atomic(op, Space::Global) {
            node.args[1..].iter().for_each(|&operand| self.used(b, operand, Use::Store, reporter));
        }
    }

    fn move_block(&self, b: &mut Builder, node: &Node) {
        let Some((class, to)) = self.behind(b, node.args[0]) else { return };
        let (op, source) = match (node.op, self.behind(b, node.args[1])) {
            (Op::Copy(..), Some((other, from))) => (Op::Copy(class.space.into(), other.space.into()), from),
            (Op::Copy(..), None) => (Op::Fill(class.space.into()), b.constant(Type::I8, 0)),
            _ => (Op::Fill(class.space.into()), self.of(b.func, node.args[1])),
        };
        b.push(op, Type::VOID, &[to, source, node.args[2]]);
    }

    /// Shadows do not pass through channels. A packet may have unused fields, so only one that is wholly unset counts.
    fn transfer(&self, b: &mut Builder, node: &Node, bytes: u32, reporter: &mut Reporter) {
        self.used(b, node.args[0], Use::Address, reporter);
        let Some((class, address)) = self.behind(b, node.args[1]) else { return };
        if matches!(node.op, Op::PipeRead { .. }) {
            let args = [address, b.constant(Type::I8, 0), b.constant(Type::I64, bytes.into())];
            b.push(Op::Fill(class.space.into()), Type::VOID, &args);
        } else if matches!(bytes, 1 | 2 | 4 | 8) {
            let shadow = b.load(class.space, Type::int(8 * bytes as u16), address);
            report_if_wholly_unset(b, shadow, Use::Channel, self.taint.behind_class(class.number), reporter);
        }
    }

    fn computed(&self, b: &mut Builder, node: &Node) -> Value {
        let ty = node.ty.as_int();
        let shadows: Vec<_> = node.args.iter().map(|&arg| self.of(b.func, arg)).collect();
        match (node.op, &node.args[..], &shadows[..]) {
            (Op::Cast(Cast::Bitcast), _, &[shadow]) => shadow,
            (Op::Cast(cast @ (Cast::Trunc | Cast::ZExt | Cast::SExt)), _, &[shadow]) => b.cast(cast, ty, shadow),
            (Op::Binary(op), &[x, y], &[of_x, of_y]) if !op.is_float() => integer(b, op, [x, y], [of_x, of_y]),
            // An unset condition does not matter between equal values.
            (Op::Select, &[condition, yes, no], &[of_condition, of_yes, of_no]) => {
                let [yes, no] = [yes, no].map(|side| b.cast(Cast::Bitcast, ty, side));
                let differing = b.binary(BinaryOp::Xor, yes, no);
                let may_differ = all_if_any(b, Type::BOOL, &[differing, of_yes, of_no]);
                let matters = b.binary(BinaryOp::And, of_condition, may_differ);
                let (chosen, unsure) = (b.select(condition, of_yes, of_no), all_if_any(b, ty, &[matters]));
                b.binary(BinaryOp::Or, chosen, unsure)
            }
            // Two values that differ in a known bit are unequal whatever the others are.
            (Op::Compare(Condition::Eq | Condition::Ne), &[x, y], &[of_x, of_y]) if b.ty(x).is_int() => {
                let (unset, differing) = (b.binary(BinaryOp::Or, of_x, of_y), b.binary(BinaryOp::Xor, x, y));
                let either = b.binary(BinaryOp::Or, differing, unset);
                let (is_open, unsure) = (b.compare(Condition::Eq, either, unset), all_if_any(b, ty, &[unset]));
                b.binary(BinaryOp::And, is_open, unsure)
            }
            _ => all_if_any(b, ty, &shadows),
        }
    }

    /// Passes shadows along edges, and tests the conditions of branches.
    pub fn finish(self, func: &mut Function, reporter: &mut Reporter) {
        pass_companions(func, &self.added, |func, arg, _| vec![self.of(func, arg)]);
        before_branches(func, |b, condition| self.used(b, condition, Use::Branch, reporter));
    }
}

fn report_if_wholly_unset(b: &mut Builder, shadow: Value, usage: Use, suspects: Vec<String>, reporter: &mut Reporter) {
    let is_unset = b.compare_const(Condition::Eq, shadow, u64::MAX);
    reporter.report_if(b, is_unset, Fault::Uninitialized(usage, suspects), None, &[]);
}

/// All ones if any of the shadows has a bit set.
fn all_if_any(b: &mut Builder, ty: Type, shadows: &[Value]) -> Value {
    let any = shadows.iter().fold(b.constant(Type::BOOL, 0), |any, &shadow| {
        let is_unset = b.compare_const(Condition::Ne, shadow, 0);
        b.binary(BinaryOp::Or, any, is_unset)
    });
    b.resize(ty, any, true)
}

fn integer(b: &mut Builder, op: BinaryOp, [x, y]: [Value; 2], [of_x, of_y]: [Value; 2]) -> Value {
    let (ty, either) = (b.ty(x), b.binary(BinaryOp::Or, of_x, of_y));
    match op {
        BinaryOp::Xor => either,
        // A known zero settles a bit of `and`, and a known one a bit of `or`.
        BinaryOp::And | BinaryOp::Or => [(x, of_x), (y, of_y)].into_iter().fold(either, |open, (value, shadow)| {
            let leaves_open = if op == BinaryOp::And { value } else { b.not(value) };
            let leaves_open = b.binary(BinaryOp::Or, leaves_open, shadow);
            b.binary(BinaryOp::And, open, leaves_open)
        }),
        BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr | BinaryOp::RotL => {
            let (moved, unsure) = (b.binary(op, of_x, y), all_if_any(b, ty, &[of_y]));
            b.binary(BinaryOp::Or, moved, unsure)
        }
        BinaryOp::Add | BinaryOp::Sub => with_carries(b, either),
        BinaryOp::Mul => [(x, of_x), (y, of_y)].into_iter().fold(with_carries(b, either), |open, (value, shadow)| {
            let may_count = all_if_any(b, ty, &[value, shadow]);
            b.binary(BinaryOp::And, open, may_count)
        }),
        _ => all_if_any(b, ty, &[either]),
    }
}

/// Every bit from the lowest unset one upwards.
fn with_carries(b: &mut Builder, shadow: Value) -> Value {
    let zero = b.constant(b.ty(shadow), 0);
    let negated = b.binary(BinaryOp::Sub, zero, shadow);
    b.binary(BinaryOp::Or, shadow, negated)
}
