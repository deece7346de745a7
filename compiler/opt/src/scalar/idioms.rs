//! Replaces loops that only shift or clear a private array by one copy or fill.

use cranelift_entity::SecondaryMap;
use tandem_ir::{Block, Builder, Cfg, Function, Mem, Op, Space, Terminator, Type, Value};

use super::promote::MAX_SHIFT_BYTES;
use crate::analysis::linear::{Sum, Term, Widening};
use crate::analysis::loops::Loop;
use crate::analysis::memory::places;
use crate::analysis::trips::{step, trip_count};
use crate::analysis::{edge_args, homes, uses};
use crate::edit::canonical::canonicalize_loops;
use crate::facts::SMALL_OBJECT;

const MAX_TRIPS: u64 = 1 << 18;

/// Returns whether anything changed.
pub fn replace_idioms(func: &mut Function) -> bool {
    if func.slots.is_empty() {
        return false;
    }
    let (cfg, loops) = canonicalize_loops(func);
    let homes = homes(func, &cfg);
    let mut is_used_outside = SecondaryMap::<Block, bool>::new();
    for &block in &cfg.order {
        uses(func, block).filter(|&value| homes[value] != block).for_each(|value| is_used_outside[homes[value]] = true);
    }
    let mut changed = false;
    for body in loops.all.values().filter(|body| body.blocks.len() == 1 && !is_used_outside[body.header]) {
        if let Some(transfers) = recognize(func, &cfg, body) {
            replace(func, body.header, &transfers);
            changed = true;
        }
    }
    changed
}

/// An address in a slot that moves by `stride` on each pass.
#[derive(Clone, Copy, PartialEq)]
struct Cursor {
    slot: Value,
    start: i64,
    stride: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// The bytes this far from the destination.
    Shifted(i64),
    Byte(u8),
}

#[derive(Clone, Copy)]
struct Transfer {
    to: Cursor,
    bytes: i64,
    source: Source,
}

impl Transfer {
    /// Everything that it reads or writes.
    fn span(&self) -> std::ops::Range<i64> {
        let distance = if let Source::Shifted(distance) = self.source { distance } else { 0 };
        self.to.start + distance.min(0)..self.to.start + self.bytes + distance.max(0)
    }
}

/// What a whole loop does, as transfers that do not touch each other.
fn recognize(func: &Function, cfg: &Cfg, body: &Loop) -> Option<Vec<Transfer>> {
    let block = body.header;
    let &[counter] = &func[block].params[..] else { return None };
    let first = func.as_signed(edge_args(func, body.preheader(cfg), block)[0])?;
    let step = step(func, counter, edge_args(func, block, block)[0])?;
    let cursor = |address: Value| {
        let mut sum = Sum::new(32);
        let slot = sum.add_offsets(func, address);
        let &[Term { value, factor, widening: Widening::None }] = &sum.terms[..] else { return None };
        let start = i64::from(sum.constant.wrapping_add(factor.wrapping_mul(first)) as i32);
        let is_small = matches!(func[slot].op, Op::Slot(slot) if func.slots[slot].size < SMALL_OBJECT);
        (value == counter && is_small).then_some(Cursor {
            slot,
            start,
            stride: (factor.wrapping_mul(step) as i32).into(),
        })
    };
    let is_carried_out = func[block].term.edges().iter().any(|edge| edge.to != block && !edge.args.is_empty());
    let effects = func[block].insts.iter().filter(|&&inst| func[inst].op.has_effect());
    let mut transfers: Vec<_> = effects.map(|&inst| transfer(func, inst, cursor)).collect::<Option<_>>()?;
    transfers.sort_by_key(|transfer| (transfer.to.slot, transfer.to.start));
    transfers.dedup_by(|next, earlier| {
        let continues = next.to == Cursor { start: earlier.to.start + earlier.bytes, ..earlier.to }
            && next.source == earlier.source
            && earlier.bytes < earlier.to.stride.abs();
        earlier.bytes += if continues { next.bytes } else { 0 };
        continues
    });
    // A shift must read ahead of where it writes, or it would smear one element over the rest.
    let is_dense = |Transfer { to, bytes, source }: &Transfer| {
        *bytes == to.stride.abs() && !matches!(source, Source::Shifted(by) if by / to.stride < 1)
    };
    if is_carried_out || transfers.is_empty() || !transfers.iter().all(is_dense) {
        return None;
    }
    let trips = trip_count(func, cfg, body, MAX_TRIPS)? as i64;
    for transfer in &mut transfers {
        transfer.to.start += (transfer.to.stride * (trips - 1)).min(0);
        transfer.bytes *= trips;
    }
    let are_apart =
        |pair: &[Transfer]| pair[0].to.slot != pair[1].to.slot || pair[0].span().end <= pair[1].span().start;
    let is_long = transfers.iter().any(|transfer| transfer.bytes as u64 > MAX_SHIFT_BYTES);
    // A store that overruns stays as it is, so that a check can name it.
    let fits = |Transfer { to, bytes, .. }: &Transfer| matches!(func[to.slot].op, Op::Slot(slot) if to.start >= 0 && (to.start + bytes) as u64 <= func.slots[slot].size);
    (is_long && transfers.iter().all(fits) && transfers.windows(2).all(are_apart)).then_some(transfers)
}

fn transfer(func: &Function, inst: Value, cursor: impl Fn(Value) -> Option<Cursor>) -> Option<Transfer> {
    let node = &func[inst];
    let place = *places(func, node).first().filter(|place| !place.mem.volatile)?;
    let (to, bytes) = (cursor(place.address)?, place.bytes.filter(|&bytes| bytes > 0)? as i64);
    let shifted = |address: Value| {
        let from = cursor(address).filter(|from| (from.slot, from.stride) == (to.slot, to.stride))?;
        Some(Source::Shifted(from.start - to.start))
    };
    let operand = &func[node.args[1]];
    let source = match (node.op, operand.op) {
        (Op::Copy(..), _) => shifted(node.args[1])?,
        (Op::Store(_), Op::Load(_)) => shifted(operand.args[0])?,
        (Op::Fill(_), Op::Const(byte)) => Source::Byte(byte as u8),
        (Op::Store(_), Op::Const(0)) => Source::Byte(0),
        _ => return None,
    };
    Some(Transfer { to, bytes, source })
}

fn replace(func: &mut Function, block: Block, transfers: &[Transfer]) {
    let exit = func[block].term.edges().iter().find(|edge| edge.to != block).expect("the loop ends").clone();
    (func[block].term, func[block].loop_hints) = (Terminator::Jump(exit), None);
    let store = std::mem::take(&mut func[block].insts).into_iter().find(|&inst| func[inst].op.has_effect());
    let mut b = Builder::new(func, block);
    b.pos = b.func[store.expect("the loop stores")].pos;
    let private = Mem::from(Space::Private);
    for &Transfer { to, bytes, source } in transfers {
        let destination = b.ptr_offset(to.slot, to.start);
        match source {
            Source::Shifted(by) => {
                let from = b.ptr_offset(to.slot, to.start + by);
                b.copy((private, destination), (private, from), bytes as u64);
            }
            Source::Byte(byte) => {
                let args = [destination, b.constant(Type::I8, byte.into()), b.constant(Type::I64, bytes as u64)];
                b.push(Op::Fill(private), Type::VOID, &args);
            }
        }
    }
}
