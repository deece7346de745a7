//! Takes private memory apart into values.
//!
//! A slot that is only reached at constant offsets is cut wherever an access starts or ends. Each piece becomes a
//! variable, and an access that spans pieces joins or splits them with shifts.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use tandem_ir::{BinaryOp, Builder, Cast, Cfg, Flags, Function, Mem, Node, Op, Rewrite, Slot, Space, Type, Value, Var};

use crate::analysis::memory::{Object, Objects, places, split_offset};
use crate::edit::variables;
use crate::facts::Facts;

/// Longer copies and fills keep their slot in memory.
const MAX_BLOCK_BYTES: u64 = 256;

/// A longer copy within one slot is a shift register, which slides better than it moves.
pub const MAX_SHIFT_BYTES: u64 = 48;

/// Returns whether anything changed.
pub fn promote_slots(func: &mut Function, cfg: &Cfg, facts: &Facts) -> bool {
    if func.slots.is_empty() {
        return false;
    }
    let objects = Objects::new(func, cfg);
    let mut usage = survey(func, cfg, &objects);
    usage.values_mut().for_each(|usage| usage.is_read |= facts.keeps_stray_stores && usage.stays_in_memory);
    let changed = drop_needless_slots(func, &objects, &mut usage);
    let mut layouts = SecondaryMap::<Slot, Option<Layout>>::new();
    for (slot, usage) in usage.iter_mut().filter(|(slot, usage)| usage.is_read && !objects.has_escaped(*slot)) {
        layouts[slot] = Some(std::mem::take(&mut usage.layout)).filter(|_| !usage.stays_in_memory);
    }
    if layouts.values().all(Option::is_none) {
        return changed;
    }
    let mut pass = Promote { layouts };
    let copies: Vec<_> = func.instructions().filter(|&inst| matches!(func[inst].op, Op::Copy(..))).collect();
    while pass.share_cuts(func, &copies) || pass.layouts.values_mut().flatten().any(Layout::cut_to_fit) {}
    func.rewrite(|b, _, node| pass.access(b, node));
    variables::resolve(func);
    true
}

#[derive(Clone, Default)]
struct Usage {
    layout: Layout,
    stays_in_memory: bool,
    is_read: bool,
    is_volatile: bool,
    writes: Vec<Value>,
}

/// The pieces of a slot, by where they start.
#[derive(Clone, Default)]
struct Layout(BTreeMap<u64, Piece>);

#[derive(Clone, Copy, Default)]
struct Piece {
    is_used: bool,
    /// The type of some access that starts here.
    hint: Option<Type>,
    var: Option<Var>,
}

impl Layout {
    /// Returns whether the cut is new.
    fn cut(&mut self, at: u64) -> bool {
        let is_used = self.0.range(..=at).next_back().is_some_and(|(_, piece)| piece.is_used);
        !self.0.contains_key(&at) && self.0.insert(at, Piece { is_used, ..Piece::default() }).is_none()
    }

    fn add(&mut self, start: u64, bytes: u64, ty: Option<Type>) {
        self.cut(start);
        self.cut(start + bytes);
        self.0.range_mut(start..start + bytes).for_each(|(_, piece)| piece.is_used = true);
        self.0.entry(start).and_modify(|piece| piece.hint = piece.hint.or(ty));
    }

    /// The offset and size of each piece in a span.
    fn pieces(&self, start: u64, bytes: u64) -> Vec<(u64, u64)> {
        let cuts = || self.0.range(start..=start.saturating_add(bytes)).map(|(&at, _)| at);
        cuts().zip(cuts().skip(1)).map(|(at, next)| (at, next - at)).collect()
    }

    /// Cuts pieces down to sizes that some type has. Returns whether any was too large.
    fn cut_to_fit(&mut self) -> bool {
        let mut changed = false;
        for (mut at, mut bytes) in self.pieces(0, u64::MAX) {
            while self.0[&at].is_used && (bytes > 8 || !bytes.is_power_of_two()) {
                let first = 1 << bytes.min(8).ilog2();
                (at, bytes) = (at + first, bytes - first);
                changed |= self.cut(at);
            }
        }
        changed
    }

    fn var(&mut self, func: &mut Function, at: u64, bytes: u64) -> Var {
        let piece = self.0.get_mut(&at).expect("every access made its cuts");
        let ty = piece.hint.filter(|ty| u64::from(ty.bits()) == bytes * 8).unwrap_or(Type::int(bytes as u16 * 8));
        *piece.var.get_or_insert_with(|| func.vars.push(ty))
    }
}

fn survey(func: &Function, cfg: &Cfg, objects: &Objects) -> SecondaryMap<Slot, Usage> {
    let mut usage = SecondaryMap::<Slot, Usage>::new();
    for &inst in cfg.order.iter().flat_map(|&block| &func[block].insts) {
        let node = &func[inst];
        let places = places(func, node);
        let is_shift =
            matches!(places[..], [to, from] if objects.of(func, to.address) == objects.of(func, from.address));
        for place in places {
            let Object::Slot(slot) = objects.of(func, place.address) else { continue };
            let usage = &mut usage[slot];
            usage.is_read |= !place.is_written || matches!(node.op, Op::Atomic(..));
            usage.is_volatile |= place.mem.volatile;
            usage.writes.extend(place.is_written.then_some(inst));
            let (ty, limit) = match node.op {
                Op::Load(_) => (Some(node.ty), MAX_BLOCK_BYTES),
                Op::Store(_) => (Some(func.ty(node.args[1])), MAX_BLOCK_BYTES),
                _ => (None, if is_shift { MAX_SHIFT_BYTES } else { MAX_BLOCK_BYTES }),
            };
            let (base, offset) = split_offset(func, place.address);
            let is_plain =
                func[base].op == Op::Slot(slot) && !place.mem.volatile && ty.is_none_or(|ty| !ty.is_vector());
            match (u64::try_from(offset), place.bytes) {
                (Ok(start), Some(bytes)) if is_plain && bytes <= limit && start + bytes <= func.slots[slot].size => {
                    usage.layout.add(start, bytes, ty);
                }
                _ => usage.stays_in_memory = true,
            }
        }
    }
    usage
}

/// Removes the writes to slots that nothing reads, and lets a copy of constant memory stand in for its source.
fn drop_needless_slots(func: &mut Function, objects: &Objects, usage: &mut SecondaryMap<Slot, Usage>) -> bool {
    let mut dropped = rustc_hash::FxHashSet::default();
    let mut sources = SecondaryMap::<Slot, Option<Value>>::new();
    for (slot, usage) in usage.iter_mut().filter(|(slot, usage)| !objects.has_escaped(*slot) && !usage.is_volatile) {
        if let [only] = usage.writes[..]
            && let (Op::Copy(_, Mem { space: Space::Constant, .. }), &[to, from, bytes]) =
                (func[only].op, &func[only].args[..])
            && usage.stays_in_memory
            && func[to].op == Op::Slot(slot)
            && func.as_const(bytes) == Some(func.slots[slot].size)
            && (func[from].op.is_floating() || func.params().contains(&from))
            && !func.values.values().any(|node| matches!(node.op, Op::IsSpace(_)))
        {
            sources[slot] = Some(from);
        } else if usage.is_read {
            continue;
        }
        dropped.extend(usage.writes.iter().copied());
    }
    for block in func.reverse_postorder().into_iter().filter(|_| !dropped.is_empty()) {
        func[block].insts.retain(|inst| !dropped.contains(inst));
        variables::map_uses(func, block, |b, value| match b.func[value].op {
            Op::Slot(slot) => sources[slot].unwrap_or(value),
            _ => value,
        });
    }
    !dropped.is_empty()
}

struct Promote {
    layouts: SecondaryMap<Slot, Option<Layout>>,
}

impl Promote {
    /// The promoted slot and the offset that an address names.
    fn locate(&self, func: &Function, address: Value) -> Option<(Slot, u64)> {
        let (base, offset) = split_offset(func, address);
        let Op::Slot(slot) = func[base].op else { return None };
        self.layouts[slot].is_some().then_some((slot, offset as u64))
    }

    fn layout(&mut self, slot: Slot) -> &mut Layout {
        self.layouts[slot].as_mut().expect("the slot is promoted")
    }

    /// Gives both ends of each copy the same cuts. Returns whether any is new.
    fn share_cuts(&mut self, func: &Function, copies: &[Value]) -> bool {
        let mut changed = false;
        for args in copies.iter().map(|&copy| &func[copy].args) {
            let (Some(a), Some(b)) = (self.locate(func, args[0]), self.locate(func, args[1])) else { continue };
            for (from, to) in [(a, b), (b, a)] {
                for (at, _) in self.layout(from.0).pieces(from.1, func.as_const(args[2]).unwrap_or(0)) {
                    changed |= self.layout(to.0).cut(at - from.1 + to.1);
                }
            }
        }
        changed
    }

    /// The variables of a span, each with its distance from the span's start.
    fn vars(&mut self, func: &mut Function, (slot, start): (Slot, u64), bytes: u64) -> Vec<(u64, Var)> {
        let layout = self.layout(slot);
        layout.pieces(start, bytes).into_iter().map(|(at, bytes)| (at - start, layout.var(func, at, bytes))).collect()
    }

    fn access(&mut self, b: &mut Builder, node: &Node) -> Rewrite {
        let places = places(b.func, node);
        let Some((spot, bytes)) = places.iter().find_map(|place| self.locate(b.func, place.address).zip(place.bytes))
        else {
            return Rewrite::Keep;
        };
        let vars = self.vars(b.func, spot, bytes);
        match node.op {
            Op::Load(_) => return Rewrite::With(join(b, node.ty, &vars)),
            Op::Store(_) => split(b, node.args[1], &vars),
            Op::Fill(_) => {
                for (_, var) in vars {
                    let filled = repeat_byte(b, b.func.vars[var], node.args[1]);
                    b.set(var, filled);
                }
            }
            Op::Copy(to, from) => {
                let parts: Vec<_> = vars.iter().map(|&(at, var)| (at, b.func.vars[var])).collect();
                let values: Vec<_> = parts.iter().map(|&(at, ty)| self.read(b, from, ty, node.args[1], at)).collect();
                parts.iter().zip(values).for_each(|(&(at, _), value)| self.write(b, to, node.args[0], at, value));
            }
            op => unreachable!("`{op}` keeps its slot in memory"),
        }
        Rewrite::Remove
    }

    fn read(&mut self, b: &mut Builder, mem: Mem, ty: Type, address: Value, at: u64) -> Value {
        let address = b.ptr_offset(address, at as i64);
        match self.locate(b.func, address).map(|spot| self.vars(b.func, spot, ty.bytes().into())) {
            Some(vars) => join(b, ty, &vars),
            None => b.load(mem, ty, address),
        }
    }

    fn write(&mut self, b: &mut Builder, mem: Mem, address: Value, at: u64, value: Value) {
        let (address, bytes) = (b.ptr_offset(address, at as i64), b.ty(value).bytes().into());
        match self.locate(b.func, address).map(|spot| self.vars(b.func, spot, bytes)) {
            Some(vars) => split(b, value, &vars),
            None => _ = b.push_flagged(Op::Store(mem), Type::VOID, &[address, value], Flags::COPIED),
        }
    }
}

/// A value of up to eight bytes, each of which is `byte`.
pub fn repeat_byte(b: &mut Builder, ty: Type, byte: Value) -> Value {
    let wide = b.resize(ty.as_int(), byte, false);
    let repeated = b.binary_const(BinaryOp::Mul, wide, u64::MAX / 255);
    b.cast(Cast::Bitcast, ty, repeated)
}

fn join(b: &mut Builder, ty: Type, vars: &[(u64, Var)]) -> Value {
    let whole = Type::int(ty.bytes() as u16 * 8);
    let mut joined = None;
    for &(at, var) in vars {
        let piece = b.get(var);
        if b.ty(piece) == ty {
            return piece;
        }
        let bits = b.cast(Cast::Bitcast, b.ty(piece).as_int(), piece);
        let bits = b.resize(whole, bits, false);
        let placed = b.binary_const(BinaryOp::Shl, bits, at * 8);
        joined = Some(joined.map_or(placed, |lower| b.binary(BinaryOp::Or, lower, placed)));
    }
    let bits = b.resize(ty.as_int(), joined.expect("an access has a piece"), false);
    b.cast(Cast::Bitcast, ty, bits)
}

fn split(b: &mut Builder, value: Value, vars: &[(u64, Var)]) {
    let ty = b.ty(value);
    for &(at, var) in vars {
        let piece_type = b.func.vars[var];
        let mut piece = value;
        if piece_type != ty {
            let bits = b.cast(Cast::Bitcast, ty.as_int(), value);
            let bits = b.resize(Type::int(ty.bytes() as u16 * 8), bits, false);
            let bits = b.binary_const(BinaryOp::LShr, bits, at * 8);
            let bits = b.resize(piece_type.as_int(), bits, false);
            piece = b.cast(Cast::Bitcast, piece_type, bits);
        }
        b.set(var, piece);
    }
}
