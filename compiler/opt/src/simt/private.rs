//! Gives each of several work-items its own copy of the private memory that did not become values.
//!
//! Where all accesses have one size, the copies are interleaved element by element, so that lanes which use the same
//! index make one vector access. Afterwards a slot is shared by all those work-items.

use cranelift_entity::SecondaryMap;
use tandem_ir::{BinaryOp, Builder, Cfg, Function, Op, Rewrite, Slot, Type, Value};

use crate::analysis::linear::{Sum, Term, Widening};
use crate::analysis::memory::{Object, Objects, places};
use crate::analysis::uses;
use crate::edit::variables::map_uses;
use crate::legalize::block_moves::{MAX_UNITS, constant_size, expand_as_loop, expand_straight};

/// The slots that reachable code names.
pub fn used_slots(func: &Function) -> Vec<Slot> {
    let values = func.reverse_postorder().into_iter().flat_map(|block| uses(func, block));
    let mut slots: Vec<_> =
        values.filter_map(|value| if let Op::Slot(slot) = func[value].op { Some(slot) } else { None }).collect();
    slots.sort();
    slots.dedup();
    slots
}

/// Turns copies and fills into loads and stores, which have a vector form.
pub fn expand_moves_for_lanes(func: &mut Function) {
    if !func.instructions().any(|inst| constant_size(func, &func[inst]).is_some()) {
        return;
    }
    let objects = Objects::new(func, &Cfg::new(func));
    let elements = element_sizes(func, &objects, false);
    func.rewrite(|b, _, node| {
        let Some(bytes) = constant_size(b.func, node) else { return Rewrite::Keep };
        let ends: Vec<_> = places(b.func, node).iter().map(|place| objects.of(b.func, place.address)).collect();
        let element =
            ends.iter().find_map(|end| if let Object::Slot(slot) = end { elements[*slot].size() } else { None });
        let unit = element.unwrap_or(4).min(1 << bytes.trailing_zeros().min(3));
        let ty = Type::int(unit as u16 * 8);
        match ends[..] {
            _ if bytes / unit <= 2 * MAX_UNITS => expand_straight(b, node, bytes, ty),
            [Object::Slot(_)] => expand_as_loop(b, node, bytes, ty),
            [slot @ Object::Slot(_), other] | [other, slot @ Object::Slot(_)]
                if ![slot, Object::Unknown].contains(&other) =>
            {
                expand_as_loop(b, node, bytes, ty);
            }
            _ => return Rewrite::Keep,
        }
        Rewrite::Remove
    });
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Element {
    #[default]
    Unseen,
    Bytes(u64),
    Mixed,
}

impl Element {
    fn size(self) -> Option<u64> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}

/// With `strict`, anything but a load or a store rules interleaving out.
fn element_sizes(func: &Function, objects: &Objects, strict: bool) -> SecondaryMap<Slot, Element> {
    let mut elements = SecondaryMap::<Slot, Element>::new();
    for node in func.instructions().map(|inst| &func[inst]) {
        for place in places(func, node) {
            let Object::Slot(slot) = objects.of(func, place.address) else { continue };
            elements[slot] = match (node.op, place.bytes.map(Element::Bytes)) {
                _ if objects.has_escaped(slot) => Element::Mixed,
                (Op::Load(_) | Op::Store(_), Some(size)) if [Element::Unseen, size].contains(&elements[slot]) => size,
                (Op::Copy(..) | Op::Fill(_), _) if !strict => continue,
                _ => Element::Mixed,
            };
        }
    }
    for inst in func.instructions().filter(|&inst| func[inst].op == Op::PtrAdd) {
        if let Object::Slot(slot) = objects.of(func, inst)
            && elements[slot].size().is_some_and(|size| !is_multiple(func, func[inst].args[1], size))
        {
            elements[slot] = Element::Mixed;
        }
    }
    elements
}

fn is_multiple(func: &Function, value: Value, of: u64) -> bool {
    // Only the low bits matter, and in those everything distributes.
    let mut sum = Sum::new(8);
    sum.add(func, Term { value, widening: Widening::None, factor: 1 });
    sum.terms.iter().map(|term| term.factor).chain([sum.constant]).all(|number| (number as u64).is_multiple_of(of))
}

/// Makes `copies` of each slot; `item` computes which is the work-item's own.
pub fn replicate_slots(func: &mut Function, copies: u64, interleave: bool, item: impl Fn(&mut Builder) -> Value) {
    let slots = used_slots(func);
    if slots.is_empty() {
        return;
    }
    let objects = Objects::new(func, &Cfg::new(func));
    let elements = if interleave { element_sizes(func, &objects, true) } else { SecondaryMap::new() };
    func.rewrite(|b, inst, node| {
        if node.op == Op::PtrAdd
            && matches!(objects.of(b.func, inst), Object::Slot(slot) if elements[slot].size().is_some())
        {
            b.func[inst].args[1] = b.binary_const(BinaryOp::Mul, node.args[1], copies);
        }
        Rewrite::Keep
    });
    let mut pitches = SecondaryMap::<Slot, u64>::new();
    for slot in slots {
        let data = &mut func.slots[slot];
        let own = data.size.next_multiple_of(elements[slot].size().unwrap_or(1).max(data.align.into()));
        pitches[slot] = elements[slot].size().unwrap_or(own);
        data.size = own.saturating_mul(copies);
    }
    for block in func.reverse_postorder() {
        map_uses(func, block, |b, value| {
            let Op::Slot(slot) = b.func[value].op else { return value };
            let item = item(b);
            let offset = b.binary_const(BinaryOp::Mul, item, pitches[slot]);
            b.ptr_add(value, offset)
        });
    }
}
