//! Makes shifting a private array take constant time.
//!
//! The array becomes a window onto a longer buffer. A shift slides the window instead of moving its contents, and only
//! when the window reaches an end of the buffer are they moved back to the middle. Unlike in a ring, the elements stay
//! in order, so each access is the window's address plus its old offset.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use tandem_ir::{
    BinaryOp, Builder, Cfg, Condition, Function, Node, Op, Rewrite, Slot, SlotData, Space, Type, Value, Var,
};

use super::promote::MAX_SHIFT_BYTES;
use crate::analysis::memory::{Object, Objects, places, split_offset};
use crate::edit::{variables, when};

/// The least room on either side of a window.
const MIN_SLACK: i64 = 2048;

/// Returns whether anything changed.
pub fn slide_shift_registers(func: &mut Function) -> bool {
    let Some(mut windows) = plan(func) else { return false };
    let entry_code = std::mem::take(&mut func[Function::ENTRY].insts);
    let mut b = Builder::new(func, Function::ENTRY);
    let mut sliding = SecondaryMap::<Slot, Vec<Window>>::new();
    for (slot, spans) in windows.iter_mut() {
        sliding[slot] = spans.drain(..).map(|span| Window::new(&mut b, slot, span)).collect();
    }
    func[Function::ENTRY].insts.extend(entry_code);
    func.rewrite(|b, inst, node| access(b, &sliding, inst, node));
    variables::resolve(func);
    true
}

/// The slot at the start of a chain of `PtrAdd`.
fn root(func: &Function, mut address: Value) -> Option<Slot> {
    while func[address].op == Op::PtrAdd {
        address = func[address].args[0];
    }
    if let Op::Slot(slot) = func[address].op { Some(slot) } else { None }
}

/// The bytes of its slot that an access names, if they are constant.
fn span(func: &Function, address: Value, bytes: Option<u64>) -> Option<Range<i64>> {
    let (base, start) = split_offset(func, address);
    bytes.filter(|_| func[base].op.is_floating()).map(|bytes| start..start.saturating_add_unsigned(bytes))
}

/// A long copy between overlapping parts of a slot.
struct Shift {
    slot: Slot,
    to: Range<i64>,
    from: Range<i64>,
}

impl Shift {
    fn of(func: &Function, node: &Node) -> Option<Self> {
        let &[to, from] = &places(func, node)[..] else { return None };
        let slot = root(func, to.address).filter(|&slot| root(func, from.address) == Some(slot))?;
        let bytes = to.bytes.filter(|&bytes| bytes > MAX_SHIFT_BYTES)?;
        let shift = Self { slot, to: span(func, to.address, to.bytes)?, from: span(func, from.address, from.bytes)? };
        (shift.distance().unsigned_abs() * 2 <= bytes).then_some(shift)
    }

    fn distance(&self) -> i64 {
        self.from.start - self.to.start
    }

    fn span(&self) -> Range<i64> {
        self.to.start.min(self.from.start)..self.to.end.max(self.from.end)
    }

    /// Sliding has to put back what lies outside the shift.
    fn pays_in(&self, window: &Range<i64>) -> bool {
        (self.to.end - self.to.start) * 3 >= (window.end - window.start) * 2
    }
}

/// The spans of each slot that become windows: one per shift where accesses keep to them, else the whole slot.
fn plan(func: &Function) -> Option<SecondaryMap<Slot, Vec<Range<i64>>>> {
    let shifts: Vec<_> = func.instructions().filter_map(|inst| Shift::of(func, &func[inst])).collect();
    if shifts.is_empty() {
        return None;
    }
    let objects = Objects::new(func, &Cfg::new(func));
    let mut windows = SecondaryMap::<Slot, Vec<Range<i64>>>::new();
    for shift in shifts.iter().filter(|shift| !objects.has_escaped(shift.slot)) {
        if windows[shift.slot].iter().all(|window| !overlap(window, &shift.span())) {
            windows[shift.slot].push(shift.span());
        }
    }
    let mut is_lost = SecondaryMap::<Slot, bool>::new();
    for inst in func.instructions() {
        for place in places(func, &func[inst]) {
            let Object::Slot(slot) = objects.of(func, place.address) else { continue };
            // A pointer that is kept across a shift would point to the wrong element.
            is_lost[slot] |= root(func, place.address).is_none();
            let keeps_to_one = span(func, place.address, place.bytes).is_some_and(|span| {
                let fits = |window: &Range<i64>| !overlap(window, &span) || contains(window, &span);
                matches!(func[inst].op, Op::Fill(_)) || windows[slot].iter().all(fits)
            });
            if !keeps_to_one && !windows[slot].is_empty() {
                windows[slot] = std::iter::once(0..func.slots[slot].size as i64).collect();
            }
        }
    }
    for (slot, windows) in windows.iter_mut() {
        let pays = |window: &Range<i64>| shifts.iter().any(|shift| shift.slot == slot && shift.pays_in(window));
        windows.retain(|window| !is_lost[slot] && pays(window));
        windows.sort_by_key(|window| window.start);
    }
    windows.values().any(|windows| !windows.is_empty()).then_some(windows)
}

fn overlap(a: &Range<i64>, b: &Range<i64>) -> bool {
    a.start < b.end && b.start < a.end
}

fn contains(outer: &Range<i64>, inner: &Range<i64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

#[derive(Clone)]
struct Window {
    /// The part of the old slot that it stands for.
    span: Range<i64>,
    buffer: Value,
    slack: i64,
    /// Where in the buffer it starts now.
    position: Var,
}

impl Window {
    fn new(b: &mut Builder, slot: Slot, span: Range<i64>) -> Self {
        let slack = ((span.end - span.start).max(MIN_SLACK) + 63) & !63;
        let size = (span.end - span.start + 2 * slack) as u64;
        let buffer = b.func.add_slot(SlotData { size, ..b.func.slots[slot].clone() });
        let (position, middle) = (b.func.vars.push(Type::I64), b.constant(Type::I64, slack as u64));
        b.set(position, middle);
        Self { span, buffer, slack, position }
    }

    /// Where the old slot would start.
    fn origin(&self, b: &mut Builder) -> Value {
        let position = b.get(self.position);
        let start = b.ptr_add(self.buffer, position);
        b.ptr_offset(start, -self.span.start)
    }

    fn slide(&self, b: &mut Builder, shift: &Shift) {
        let position = b.get(self.position);
        let (next, limit) = (b.binary_const(BinaryOp::Add, position, shift.distance() as u64), 2 * self.slack as u64);
        let limit = b.constant(Type::I64, limit);
        let is_at_end = b.compare(Condition::ULt, limit, next);
        when(b, is_at_end, |b| {
            b.func[b.block].cold = true;
            let middle = b.constant(Type::I64, self.slack as u64);
            let [to, from] = [middle, position].map(|at| (Space::Private, b.ptr_add(self.buffer, at)));
            b.copy(to, from, (self.span.end - self.span.start) as u64);
            b.set(self.position, middle);
        });
        let (position, old) = (b.get(self.position), self.origin(b));
        let next = b.binary_const(BinaryOp::Add, position, shift.distance() as u64);
        b.set(self.position, next);
        for kept in
            [self.span.start..shift.to.start, shift.to.end..self.span.end].iter().filter(|kept| !kept.is_empty())
        {
            let [to, from] = [shift.distance(), 0].map(|by| (Space::Private, b.ptr_offset(old, kept.start + by)));
            b.copy(to, from, (kept.end - kept.start) as u64);
        }
    }

    /// The address that stands for one in the old slot.
    fn rebase(&self, b: &mut Builder, address: Value) -> Value {
        match b.func[address].args[..] {
            [pointer, bytes] => {
                let pointer = self.rebase(b, pointer);
                b.ptr_add(pointer, bytes)
            }
            _ => self.origin(b),
        }
    }
}

fn access(b: &mut Builder, sliding: &SecondaryMap<Slot, Vec<Window>>, inst: Value, node: &Node) -> Rewrite {
    if let Some(shift) = Shift::of(b.func, node)
        && let Some(window) = sliding[shift.slot].iter().find(|window| contains(&window.span, &shift.span()))
        && shift.pays_in(&window.span)
    {
        window.slide(b, &shift);
        return Rewrite::Remove;
    }
    for (index, place) in places(b.func, node).into_iter().enumerate() {
        let Some(windows) = root(b.func, place.address).map(|slot| &sliding[slot]) else { continue };
        let span = span(b.func, place.address, place.bytes);
        for window in windows.iter().filter(|window| span.as_ref().is_none_or(|span| overlap(&window.span, span))) {
            match (node.op, &span) {
                // The fill itself goes on serving whatever lies between the windows.
                (Op::Fill(_), Some(span)) => {
                    let (start, end) = (span.start.max(window.span.start), span.end.min(window.span.end));
                    let origin = window.origin(b);
                    let args = [b.ptr_offset(origin, start), node.args[1], b.constant(Type::I64, (end - start) as u64)];
                    b.push(node.op, Type::VOID, &args);
                }
                _ => b.func[inst].args[index] = window.rebase(b, place.address),
            }
        }
    }
    Rewrite::Keep
}
