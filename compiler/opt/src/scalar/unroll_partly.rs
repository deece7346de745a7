//! Runs several passes of a loop at a time while that many are left. The loop as it was does the rest.

use tandem_ir::{BinaryOp, Block, Builder, Cfg, Condition, Edge, Function, Op, Terminator, Value};

use crate::analysis::edge_args;
use crate::analysis::loops::{Loop, Loops};
use crate::analysis::memory::synchronizes;
use crate::analysis::trips::step;
use crate::edit::canonical::close_loops;
use crate::edit::copy::Copier;
use crate::edit::span::Span;
use crate::edit::{interpose, redirect};

/// Steps up to this cannot carry a 32-bit counter half way round in one group of passes.
const MAX_STEP: u64 = 1 << 20;

/// Loops up to this size are worth unrolling, as their tests and jumps would be much of their time.
const MAX_SHORT_SIZE: usize = 10;
const MAX_UNROLLED_SIZE: usize = 2_000;

/// Unrolls short scalar loops by eight, or all of the kernel's own by the user's factor. Returns whether there were any.
pub fn unroll_short_loops(func: &mut Function, wanted: Option<u32>) -> bool {
    let factor = |func: &Function, &CountedLoop { block, bound, .. }: &CountedLoop| {
        let (size, is_own) = (func[block].insts.len(), func[block].loop_hints.is_some());
        let is_plain = |&inst: &Value| !synchronizes(func[inst].op) && !func.ty(inst).is_vector();
        let is_short = size <= MAX_SHORT_SIZE && func[block].insts.iter().all(is_plain) && !func[block].cold;
        match wanted.filter(|_| is_own && func.as_const(bound).is_none()) {
            Some(factor) => (factor > 1 && size * factor as usize <= MAX_UNROLLED_SIZE).then_some(factor as u16),
            None => (is_short && !is_own).then_some(8),
        }
    };
    let chosen = |func: &Function, loops: &Loops| -> Vec<_> {
        let counted = loops.all.values().filter_map(|body| CountedLoop::new(func, body));
        counted.filter_map(|counted| Some((counted, factor(func, &counted)?))).collect()
    };
    if chosen(func, &Loops::new(&Cfg::new(func))).is_empty() {
        return false;
    }
    let (cfg, loops) = close_loops(func);
    chosen(func, &loops).into_iter().for_each(|(counted, factor)| counted.unroll(func, &cfg, factor));
    true
}

/// A loop of one block, which ends by comparing a counter with something that it does not change.
#[derive(Clone, Copy)]
pub struct CountedLoop {
    pub block: Block,
    pub counter: Value,
    pub step: i64,
    /// The test has `counter + offset` as operand number `moving`, and gives `repeats_on` if there is another pass.
    test: Condition,
    offset: i64,
    moving: usize,
    bound: Value,
    repeats_on: bool,
}

impl CountedLoop {
    pub fn new(func: &Function, body: &Loop) -> Option<Self> {
        let &[block] = &body.blocks[..] else { return None };
        let Terminator::Branch(condition, edges) = &func[block].term else { return None };
        let (Op::Compare(test), sides) = (func[*condition].op, &func[*condition].args) else { return None };
        let is_inside = |value: &Value| func[block].insts.contains(value) || func[block].params.contains(value);
        let moving = (0..2).find(|&moving| !is_inside(&sides[1 - moving]) && edges[0].to != edges[1].to)?;
        func[block].params.iter().zip(edge_args(func, block, block)).find_map(|(&counter, &next)| {
            let by = step(func, counter, next).filter(|by| by.unsigned_abs() <= MAX_STEP)?;
            let offset = if sides[moving] == counter { 0 } else { step(func, counter, sides[moving])? };
            let (bound, repeats_on) = (sides[1 - moving], edges[0].to == block);
            (func.ty(counter).bits() >= 32).then_some(Self {
                block,
                counter,
                step: by,
                test,
                offset,
                moving,
                bound,
                repeats_on,
            })
        })
    }

    /// The loop is closed, and `factor` is from 2 to 64.
    pub fn unroll(&self, func: &mut Function, cfg: &Cfg, factor: u16) {
        let entries: Vec<_> = cfg.predecessors(self.block).iter().copied().filter(|&from| from != self.block).collect();
        let top = interpose(func, &entries, self.block);
        let copy = |_| {
            let mut copier = Copier::default();
            copier.copy(func, None, &[self.block]);
            copier.blocks[&self.block]
        };
        let passes: Vec<_> = (0..factor).map(copy).collect();
        for (index, &pass) in passes.iter().enumerate() {
            func[pass].loop_hints = None;
            match passes.get(index + 1) {
                Some(&next) => func[pass].term = Terminator::Jump(Edge::new(next, edge_args(func, pass, pass))),
                None => redirect(func, pass, pass, top),
            }
        }
        let params = func[top].params.clone();
        let counter = func[self.block].params.iter().zip(&params).find(|(own, _)| **own == self.counter);
        let counter = *counter.expect("the counter is a parameter").1;
        let mut b = Builder::new(func, top);
        let first = b.binary_const(BinaryOp::Add, counter, self.offset as u64);
        let span = Span::new(&mut b, first, self.step, factor - 1);
        let has_room = span.compares(&mut b, self.test, self.moving, self.bound, self.repeats_on);
        b.branch(has_room, Edge::new(passes[0], &params), Edge::new(self.block, &params));
    }
}
