//! Gives an inner loop a second version without tests, for when its bounds are known only as the kernel runs.
//!
//! Before the loop, each address that moves evenly is worked out for the first, the second and the last pass. If the
//! first and the last are inside, and as far apart as the first step says, nothing wrapped and all are inside.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use tandem_ir::{BinaryOp, Block, Builder, Cast, Cfg, Condition, Edge, Function, Op, Terminator, Type, Value};
use tandem_opt::{Copier, Loop, Loops, close_loops, edge_args, homes, split_offset};

use super::conditions::is_inside;
use crate::access::{Access, Bytes};
use crate::proof::operand_behind;
use crate::spans::Spans;

const MAX_LOOP_SIZE: usize = 5000;
const MAX_DEPTH: u32 = 12;
const MAX_PASSES: u64 = 1 << 31;

/// What decides between the two versions of a loop.
pub struct Choice {
    /// Holds if the loop ends by the pass that is taken for its last. The branch is on this, until it is replaced.
    pub ends: Value,
    passes: Value,
    walks: Vec<Walk>,
}

/// Accesses at constant distances from an address that moves.
struct Walk {
    /// The lowest address in the first, the second and the last pass.
    addresses: [Value; 3],
    bytes: u64,
    is_written: bool,
}

impl Choice {
    pub fn addresses(&self) -> impl Iterator<Item = Value> {
        self.walks.iter().flat_map(|walk| walk.addresses)
    }

    pub fn needs_no_tests(&self, b: &mut Builder, spans: &Spans, ends: Value) -> Value {
        self.walks.iter().fold(ends, |so_far, walk| {
            let ([first, second, last], bytes) =
                (walk.addresses.map(|address| spans[address]), b.constant(Type::I64, walk.bytes));
            let [step, whole] = [second, last].map(|later| b.binary(BinaryOp::Sub, later.offset, first.offset));
            let expected = b.binary(BinaryOp::Mul, step, self.passes);
            let is_even = b.compare(Condition::Eq, whole, expected);
            let inside = [first, last].map(|span| is_inside(b, span, bytes, walk.is_written));
            inside.into_iter().chain([is_even]).fold(so_far, |all, next| b.binary(BinaryOp::And, all, next))
        })
    }
}

/// Adds to `doubted` the accesses of the new versions that still need a test.
pub fn version_loops(func: &mut Function, doubted: &mut Vec<Access>) -> Vec<Choice> {
    let (cfg, loops) = close_loops(func);
    let (homes, mut by_block, mut choices) = (homes(func, &cfg), SecondaryMap::<Block, Vec<Access>>::new(), Vec::new());
    for access in doubted.iter_mut() {
        *access = access.refreshed(func);
        by_block[homes[access.inst]].push(*access);
    }
    for body in loops.all.values().filter(|body| body.is_innermost) {
        let scope = Scope { cfg: &cfg, loops: &loops, body, homes: &homes };
        let inside = body.blocks.iter().flat_map(|&block| &by_block[block]);
        let (even, others): (Vec<Access>, Vec<_>) = inside.partition(|access| {
            matches!(access.bytes, Bytes::Fixed(..MAX_PASSES)) && scope.moves_evenly(func, access.address, 0)
        });
        let Some(exit) = scope.exit(func).filter(|_| !even.is_empty() && can_be_copied(func, body)) else { continue };
        let (choice, copier) = scope.version(func, &exit, &even);
        doubted.extend(
            others.into_iter().map(|access| Access { inst: copier.values[&access.inst], ..access }.refreshed(func)),
        );
        choices.push(choice);
    }
    choices
}

fn can_be_copied(func: &Function, body: &Loop) -> bool {
    let insts = || body.blocks.iter().flat_map(|&block| &func[block].insts);
    insts().count() <= MAX_LOOP_SIZE && insts().all(|&inst| func[inst].op != Op::Barrier)
}

/// A test of a counter that every pass makes.
struct Exit {
    test: Value,
    leaves_if: bool,
    /// Which operand moves, and by how much.
    moving: usize,
    stride: i64,
}

/// A number of passes, and the values that have been computed for it.
struct Time {
    passes: Value,
    known: FxHashMap<Value, Value>,
}

impl Time {
    fn new(passes: Value) -> Self {
        Self { passes, known: FxHashMap::default() }
    }
}

struct Scope<'a> {
    cfg: &'a Cfg,
    loops: &'a Loops,
    body: &'a Loop,
    homes: &'a SecondaryMap<Value, Block>,
}

impl Scope<'_> {
    fn contains(&self, block: Block) -> bool {
        self.loops.innermost(block) == self.loops.innermost(self.body.header)
    }

    /// Whether a value is the same in every pass, wherever it is computed.
    fn is_fixed(&self, func: &Function, value: Value, depth: u32) -> bool {
        let is_arithmetic = matches!(
            func[value].op,
            Op::Binary(_)
                | Op::Compare(_)
                | Op::Select
                | Op::Query(..)
                | Op::PtrAdd
                | Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc)
        );
        !self.contains(self.homes[value])
            || depth < MAX_DEPTH
                && is_arithmetic
                && func[value].args.iter().all(|&arg| self.is_fixed(func, arg, depth + 1))
    }

    /// The first value and the step of a parameter that gains the same in every pass.
    fn counter(&self, func: &Function, param: Value) -> Option<[Value; 2]> {
        let header = self.body.header;
        let index = func[header].params.iter().position(|&other| other == param)?;
        let [first, next] =
            [self.body.preheader(self.cfg), self.body.latch()].map(|from| edge_args(func, from, header)[index]);
        match (func[next].op, &func[next].args[..]) {
            (Op::Binary(BinaryOp::Add) | Op::PtrAdd, &[from, step]) if from == param => {
                (!self.contains(self.homes[step]) && func.ty(step).bits() <= 64).then_some([first, step])
            }
            _ => None,
        }
    }

    /// The constant step of the counter that an integer is made of.
    fn stride(&self, func: &Function, value: Value) -> Option<i64> {
        let counter = std::iter::successors(Some(value), |&value| operand_behind(func, value)).last()?;
        func.as_signed(self.counter(func, counter)?[1]).filter(|&stride| stride != 0 && func.ty(value).is_int())
    }

    fn moves_evenly(&self, func: &Function, value: Value, depth: u32) -> bool {
        let (moves, is_fixed) =
            (|arg| self.moves_evenly(func, arg, depth + 1), |arg| self.is_fixed(func, arg, depth + 1));
        match (func[value].op, &func[value].args[..]) {
            _ if self.is_fixed(func, value, depth) => true,
            _ if depth >= MAX_DEPTH => false,
            (Op::Param, _) => self.counter(func, value).is_some(),
            (Op::Binary(BinaryOp::Add | BinaryOp::Sub) | Op::PtrAdd, &[a, b]) => moves(a) && moves(b),
            (Op::Binary(BinaryOp::Mul), &[a, b]) if is_fixed(a) => moves(b),
            (Op::Binary(BinaryOp::Mul | BinaryOp::Shl), &[a, b]) => is_fixed(b) && moves(a),
            (Op::Select, &[condition, a, b]) => is_fixed(condition) && moves(a) && moves(b),
            // LLVM's way to add to bits that no step changes.
            (Op::Binary(BinaryOp::Or), &[x, bits]) => {
                let steps_over =
                    |stride: i64| func.as_const(bits).is_some_and(|bits| bits < 1 << stride.trailing_zeros());
                self.stride(func, x).is_some_and(steps_over) && moves(x)
            }
            // Narrow integers wrap so soon that two wraps could cancel out.
            (Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc), &[x]) => func.ty(x).bits() >= 32 && moves(x),
            _ => false,
        }
    }

    fn exit(&self, func: &Function) -> Option<Exit> {
        let at = |&block: &Block| {
            let Terminator::Branch(test, edges) = &func[block].term else { return None };
            let leaves_if = edges.iter().position(|edge| !self.contains(edge.to))? == 0;
            let (Op::Compare(_), &[a, b]) = (func[*test].op, &func[*test].args[..]) else { return None };
            let moving = usize::from(self.is_fixed(func, a, 0));
            let stride = self.stride(func, [a, b][moving])?;
            self.is_fixed(func, [b, a][moving], 0).then_some(Exit { test: *test, leaves_if, moving, stride })
        };
        self.body.blocks.iter().rev().filter(|&&block| self.cfg.dominates(block, self.body.latch())).find_map(at)
    }

    /// Computes what a value is after some passes.
    fn after(&self, b: &mut Builder, value: Value, time: &mut Time) -> Value {
        if !self.contains(self.homes[value]) {
            return value;
        }
        if let Some(&result) = time.known.get(&value) {
            return result;
        }
        let node = b.func[value].clone();
        let result = if let Some([first, step]) = self.counter(b.func, value) {
            let passes = b.resize(b.ty(step), time.passes, false);
            let moved = b.binary(BinaryOp::Mul, passes, step);
            if node.ty.is_ptr() { b.ptr_add(first, moved) } else { b.binary(BinaryOp::Add, first, moved) }
        } else {
            let args: Vec<_> = node.args.iter().map(|&arg| self.after(b, arg, time)).collect();
            b.push(node.op, node.ty, &args)
        };
        time.known.insert(value, result);
        result
    }

    /// A guess at the passes before the last one, which is then put to the loop's own test.
    fn guess_passes(&self, b: &mut Builder, exit: &Exit, start: &mut Time) -> Value {
        let node = b.func[exit.test].clone();
        let Op::Compare(condition) = node.op else { unreachable!("an exit is a comparison") };
        let is_signed = !matches!(condition, Condition::ULt | Condition::ULe);
        let [from, to] = [exit.moving, 1 - exit.moving].map(|side| {
            let side = self.after(b, node.args[side], start);
            b.resize(Type::I64, side, is_signed)
        });
        let goes_on_if_equal = matches!(condition, Condition::SLe | Condition::ULe | Condition::Eq) != exit.leaves_if;
        let rounding = exit.stride - if goes_on_if_equal { 0 } else { exit.stride.signum() };
        let distance = b.binary(BinaryOp::Sub, to, from);
        let distance = b.binary_const(BinaryOp::Add, distance, rounding as u64);
        let passes = b.binary_const(BinaryOp::SDiv, distance, exit.stride as u64);
        let passes = b.binary_const(BinaryOp::SMax, passes, 0);
        b.binary_const(BinaryOp::SMin, passes, MAX_PASSES)
    }

    /// The copy is the version without tests of the `even` accesses.
    fn version(&self, func: &mut Function, exit: &Exit, even: &[Access]) -> (Choice, Copier) {
        let (header, preheader) = (self.body.header, self.body.preheader(self.cfg));
        let mut copier = Copier::default();
        copier.copy(func, None, &self.body.blocks);
        let mut b = Builder::new(func, preheader);
        let [mut first, second] = [0, 1].map(|passes| Time::new(b.constant(Type::I64, passes)));
        let passes = self.guess_passes(&mut b, exit, &mut first);
        let mut times = [first, second, Time::new(passes)];
        let walks = (spreads(b.func, even).into_iter()).map(|((base, is_written), (start, end))| {
            let addresses = times.each_mut().map(|time| {
                let base = self.after(&mut b, base, time);
                b.ptr_offset(base, start)
            });
            Walk { addresses, bytes: end.abs_diff(start), is_written }
        });
        let walks = walks.collect();
        let outcome = self.after(&mut b, exit.test, &mut times[2]);
        let ends = b.binary_const(BinaryOp::Xor, outcome, (!exit.leaves_if).into());
        let args = edge_args(b.func, preheader, header).to_vec();
        b.branch(ends, Edge::new(copier.blocks[&header], &args), Edge::new(header, &args));
        (Choice { ends, passes, walks }, copier)
    }
}

/// The bytes that are touched around each base, in one direction.
fn spreads(func: &Function, accesses: &[Access]) -> BTreeMap<(Value, bool), (i64, i64)> {
    let mut spreads = BTreeMap::new();
    for access in accesses {
        let ((base, start), Bytes::Fixed(bytes)) = (split_offset(func, access.address), access.bytes) else { continue };
        let end = start.saturating_add_unsigned(bytes);
        let spread = spreads.entry((base, access.is_written)).or_insert((start, end));
        *spread = (spread.0.min(start), spread.1.max(end));
    }
    spreads
}
