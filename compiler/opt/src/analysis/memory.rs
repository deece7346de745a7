//! Which object a pointer points into, and which accesses may overlap.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use tandem_ir::{Cfg, Function, GlobalId, Mem, Node, Op, Slot, Space, SubGroupOp, Value};

use crate::facts::{Facts, SMALL_OBJECT};

/// Memory is mapped in multiples of this.
pub const PAGE_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Slot(Slot),
    Global(GlobalId),
    /// What an entry parameter points to.
    Param(usize),
    Unknown,
}

/// Splits an address into a pointer and a constant number of bytes after it.
pub fn split_offset(func: &Function, mut address: Value) -> (Value, i64) {
    let mut offset = 0i64;
    while func[address].op == Op::PtrAdd
        && let Some(bytes) = func.as_signed(func[address].args[1])
    {
        offset = offset.wrapping_add(bytes);
        address = func[address].args[0];
    }
    (address, offset)
}

/// Memory that an instruction reads or writes.
#[derive(Clone, Copy)]
pub struct Place {
    pub address: Value,
    /// `None` for any part of the object.
    pub bytes: Option<u64>,
    pub mem: Mem,
    pub is_written: bool,
}

/// The places that an instruction names, in the order of its operands.
pub fn places(func: &Function, node: &Node) -> SmallVec<[Place; 2]> {
    let place = |index: usize, bytes, mem, is_written| Place { address: node.args[index], bytes, mem, is_written };
    let size_of = |value: Value| Some(func.ty(value).bytes().into());
    match node.op {
        Op::Load(mem) => smallvec![place(0, Some(node.ty.bytes().into()), mem, false)],
        Op::Store(mem) => smallvec![place(0, size_of(node.args[1]), mem, true)],
        Op::Fill(mem) => smallvec![place(0, func.as_const(node.args[2]), mem, true)],
        Op::Copy(to, from) => {
            let bytes = func.as_const(node.args[2]);
            smallvec![place(0, bytes, to, true), place(1, bytes, from, false)]
        }
        Op::Atomic(_, space) => smallvec![place(0, size_of(node.args[1]), Mem { space, volatile: true }, true)],
        Op::Gather { mem, .. } => smallvec![place(0, None, mem, false)],
        Op::Scatter { mem, .. } => smallvec![place(0, None, mem, true)],
        _ => SmallVec::new(),
    }
}

/// Whether, around this instruction, other code may use any memory that it can reach.
pub fn synchronizes(op: Op) -> bool {
    match op {
        Op::Load(mem) | Op::Store(mem) | Op::Fill(mem) | Op::Gather { mem, .. } | Op::Scatter { mem, .. } => {
            mem.volatile
        }
        Op::Copy(to, from) => to.volatile || from.volatile,
        Op::Set(_) | Op::SubGroup(SubGroupOp::Shuffle | SubGroupOp::Ballot) => false,
        _ => op.has_effect(),
    }
}

/// The objects behind a function's pointers. Pointers made after it was computed are traced to older ones.
pub struct Objects {
    roots: SecondaryMap<Value, Option<Object>>,
    escaped: SecondaryMap<Slot, bool>,
}

impl Objects {
    pub fn new(func: &Function, cfg: &Cfg) -> Self {
        let mut objects = Self { roots: SecondaryMap::new(), escaped: SecondaryMap::new() };
        for (index, &param) in func.params().iter().enumerate().filter(|&(_, &param)| func.ty(param).is_ptr()) {
            objects.roots[param] = Some(Object::Param(index));
        }
        while objects.propagate(func, cfg) {}
        if !func.slots.is_empty() {
            objects.find_escapes(func, cfg);
        }
        objects
    }

    fn propagate(&mut self, func: &Function, cfg: &Cfg) -> bool {
        let mut changed = false;
        for &block in &cfg.order {
            for &inst in func[block].insts.iter().filter(|&&inst| func.ty(inst).is_ptr()) {
                match (func[inst].op, &func[inst].args[..]) {
                    (Op::PtrAdd, &[from, _]) | (Op::Splat, &[from]) => _ = self.flow(func, from, inst),
                    (Op::Select, &[_, a, b]) => _ = (self.flow(func, a, inst), self.flow(func, b, inst)),
                    _ => self.roots[inst] = Some(Object::Unknown),
                }
            }
            for edge in func[block].term.edges() {
                let is_back_edge = cfg.rank(edge.to) <= cfg.rank(block);
                for (&arg, &param) in edge.args.iter().zip(&func[edge.to].params) {
                    changed |= func.ty(param).is_ptr() && self.flow(func, arg, param) && is_back_edge;
                }
            }
        }
        changed
    }

    fn flow(&mut self, func: &Function, from: Value, to: Value) -> bool {
        let merged = match (self.known(func, from), self.roots[to]) {
            (Some(new), Some(old)) if new != old => Some(Object::Unknown),
            (new, old) => new.or(old),
        };
        std::mem::replace(&mut self.roots[to], merged) != merged
    }

    fn known(&self, func: &Function, pointer: Value) -> Option<Object> {
        match func[pointer].op {
            Op::Slot(slot) => Some(Object::Slot(slot)),
            Op::Global(global) => Some(Object::Global(global)),
            Op::Const(_) | Op::ConstLanes => Some(Object::Unknown),
            _ => self.roots[pointer],
        }
    }

    fn find_escapes(&mut self, func: &Function, cfg: &Cfg) {
        for &block in &cfg.order {
            for &inst in &func[block].insts {
                let addresses = places(func, &func[inst]).len();
                let only_inspects = matches!(func[inst].op, Op::IsSpace(_) | Op::Compare(_));
                for &arg in func[inst].args.iter().skip(addresses).filter(|_| !only_inspects) {
                    self.escape_unless_traced(func, arg, Some(inst));
                }
            }
            match func[block].term.edges() {
                [] => func[block].term.uses().for_each(|result| self.escape_unless_traced(func, result, None)),
                _ => func.passed_from(block).for_each(|(arg, param)| self.escape_unless_traced(func, arg, Some(param))),
            }
        }
    }

    fn escape_unless_traced(&mut self, func: &Function, pointer: Value, user: Option<Value>) {
        if let object @ Some(Object::Slot(slot)) = self.known(func, pointer)
            && user.is_none_or(|user| self.roots[user] != object)
        {
            self.escaped[slot] = true;
        }
    }

    pub fn of(&self, func: &Function, mut pointer: Value) -> Object {
        loop {
            match (self.known(func, pointer), func[pointer].op) {
                (Some(object), _) => return object,
                (None, Op::PtrAdd) => pointer = func[pointer].args[0],
                (None, Op::Alias(target)) => pointer = target,
                (None, _) => return Object::Unknown,
            }
        }
    }

    /// The objects that a function reads.
    pub fn read_by(&self, func: &Function) -> FxHashSet<Object> {
        let places = func.instructions().flat_map(|inst| places(func, &func[inst]));
        places.filter(|place| !place.is_written).map(|place| self.of(func, place.address)).collect()
    }

    /// Whether some pointer into the slot cannot be traced to it.
    pub fn has_escaped(&self, slot: Slot) -> bool {
        self.escaped[slot]
    }

    /// Whether an instruction that [`synchronizes`] leaves this place alone.
    pub fn is_sheltered(&self, func: &Function, place: Place) -> bool {
        place.mem.space == Space::Constant
            || matches!(self.of(func, place.address), Object::Slot(slot) if !self.escaped[slot])
    }

    pub fn may_overlap(&self, func: &Function, facts: &Facts, a: Place, b: Place) -> bool {
        let spaces = [a.mem.space, b.mem.space];
        if spaces[0] != spaces[1] && !spaces.contains(&Space::Generic) || spaces.contains(&Space::Constant) {
            return false;
        }
        let ((base_a, start_a), (base_b, start_b)) = (split_offset(func, a.address), split_offset(func, b.address));
        if let (true, Some(bytes_a), Some(bytes_b)) = (base_a == base_b, a.bytes, b.bytes) {
            return (start_b.wrapping_sub(start_a) as u64) < bytes_a
                || (start_a.wrapping_sub(start_b) as u64) < bytes_b;
        }
        match (self.of(func, base_a), self.of(func, base_b)) {
            (Object::Unknown, Object::Slot(slot)) | (Object::Slot(slot), Object::Unknown) => self.escaped[slot],
            (Object::Unknown, _) | (_, Object::Unknown) => true,
            (Object::Param(a), Object::Param(b)) => {
                a == b || !(facts.pointee(a).exclusive || facts.pointee(b).exclusive)
            }
            // In a function that is not a kernel, a parameter may point to a program's variable.
            (Object::Param(param), Object::Global(_)) | (Object::Global(_), Object::Param(param)) => {
                param >= facts.pointees.len()
            }
            (a, b) => a == b,
        }
    }
}

impl Object {
    /// The size, where the program fixes it.
    pub fn size(self, func: &Function, facts: &Facts) -> Option<u64> {
        match self {
            Self::Slot(slot) => Some(func.slots[slot].size),
            Self::Global(global) => Some(facts.module.globals[global].size),
            Self::Param(_) | Self::Unknown => None,
        }
    }

    pub fn space(self, facts: &Facts) -> Option<Space> {
        match self {
            Self::Slot(_) => Some(Space::Private),
            Self::Global(global) => Some(facts.module.globals[global].space),
            Self::Param(param) => facts.pointee(param).space,
            Self::Unknown => None,
        }
    }

    pub fn is_small(self, func: &Function, facts: &Facts) -> bool {
        match self {
            Self::Param(param) => facts.pointee(param).small,
            _ => self.size(func, facts).is_some_and(|size| size < SMALL_OBJECT),
        }
    }
}

/// Whether a place can be read wherever its address is known.
pub fn is_always_readable(func: &Function, facts: &Facts, place: Place) -> bool {
    let (base, offset) = split_offset(func, place.address);
    let object = match func[base].op {
        Op::Slot(slot) => Object::Slot(slot),
        Op::Global(global) => Object::Global(global),
        _ => return false,
    };
    let end = place.bytes.and_then(|bytes| u64::try_from(offset).ok()?.checked_add(bytes));
    end.zip(object.size(func, facts)).is_some_and(|(end, size)| end <= size)
}
