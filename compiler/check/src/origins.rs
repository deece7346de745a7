//! Traces each pointer to the object that it was derived from.

use cranelift_entity::SecondaryMap;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;
use tandem_ir::{Cast, Function, GlobalId, Kernel, Module, Op, ParamKind, Slot, Space, Value};
use tandem_opt::split_offset;

use crate::deep::mark;

/// Pointers below this are null, or members of what a null pointer points to.
const NULL_PAGE: u64 = 4096;

/// A pointer that a launch passes: an argument, or the eight bytes at `field` of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    pub param: usize,
    pub field: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// An object's number is also its place among the inputs.
    Input(usize),
    Slot(Slot),
    Global(GlobalId),
    /// Null or undefined.
    Nothing,
    /// Whatever this pointer, which came out of memory or an integer, points into.
    Found(Value),
    /// Memory that only built-ins reach, such as the texels of an image.
    Trusted,
}

pub struct Object {
    pub kind: Kind,
    pub space: Space,
    /// Known for all but inputs and found objects.
    pub size: Option<u64>,
    pub name: String,
    /// The source asks for that in hardware.
    pub is_in_registers: bool,
}

impl Object {
    /// How reports speak of it.
    pub fn label(&self) -> String {
        let noun = match (self.kind, self.space) {
            (_, Space::Private) => "private variable",
            (_, Space::Local) => "local variable",
            (Kind::Global(_), _) => "program variable",
            _ => "buffer",
        };
        if self.name.is_empty() { format!("a {noun}") } else { format!("{noun} `{}`", self.name) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    pub object: usize,
    /// Otherwise `object` is just one of those that the pointer may point into.
    pub is_certain: bool,
}

pub struct Origins {
    pub objects: Vec<Object>,
    pub inputs: Vec<Input>,
    /// Objects that one pointer may point into are in one class.
    classes: UnionFind<usize>,
    of: SecondaryMap<Value, Option<Origin>>,
}

/// The pointers that an instruction's result is made from, if it is not the root of its own.
pub fn sources(func: &Function, pointer: Value) -> &[Value] {
    match func[pointer].op {
        Op::PtrAdd => &func[pointer].args[..1],
        Op::Select => &func[pointer].args[1..],
        _ => &[],
    }
}

impl Origins {
    /// `known` inputs keep their numbers.
    pub fn new(module: &Module, kernel: &Kernel, func: &Function, known: &[Input]) -> Self {
        let order = func.reverse_postorder();
        let mut finder = Finder { module, kernel, func, inputs: known.to_vec(), roots: Vec::new() };
        finder.inputs.extend((known.len()..kernel.params.len()).map(|param| Input { param, field: None }));
        let floating = func.values.iter().filter(|(_, node)| node.op.is_floating()).map(|(value, _)| value);
        let insts = order.iter().flat_map(|&block| func[block].insts.iter().copied());
        for value in func.params().iter().copied().chain(floating).chain(insts) {
            if func.ty(value).is_ptr() && sources(func, value).is_empty() {
                let kind = finder.classify(value);
                finder.roots.push((value, kind));
            }
        }
        let mut origins = finder.number();
        while order.iter().fold(false, |changed, &block| origins.spread(func, block) | changed) {}
        origins
    }

    fn spread(&mut self, func: &Function, block: tandem_ir::Block) -> bool {
        let mut changed = false;
        for &inst in func[block].insts.iter().filter(|&&inst| func.ty(inst).is_ptr()) {
            sources(func, inst).iter().for_each(|&source| changed |= self.flow(source, inst));
        }
        func.passed_from(block).for_each(|(arg, param)| changed |= self.flow(arg, param));
        changed
    }

    fn flow(&mut self, from: Value, to: Value) -> bool {
        let Some(new) = self.of[from] else { return false };
        let old = self.of[to].unwrap_or(new);
        self.classes.union(old.object, new.object);
        let merged = Origin { is_certain: old.is_certain && new.is_certain && old.object == new.object, ..old };
        self.of[to].replace(merged) != Some(merged)
    }

    /// `None` for anything but a pointer that existed when the origins were found.
    pub fn of(&self, pointer: Value) -> Option<Origin> {
        self.of[pointer]
    }

    /// The object that a pointer is sure to point into.
    pub fn certain(&self, pointer: Value) -> Option<&Object> {
        self.of[pointer].filter(|origin| origin.is_certain).map(|origin| &self.objects[origin.object])
    }

    /// One object stands for its class.
    pub fn class(&self, object: usize) -> usize {
        self.classes.find(object)
    }
}

struct Finder<'a> {
    module: &'a Module,
    kernel: &'a Kernel,
    func: &'a Function,
    inputs: Vec<Input>,
    roots: Vec<(Value, Kind)>,
}

/// The parameter that an address lies in, and how far.
pub fn in_param(func: &Function, address: Value) -> Option<(usize, usize)> {
    let (base, offset) = split_offset(func, address);
    func.params().iter().position(|&param| param == base).zip(offset.try_into().ok())
}

impl Finder<'_> {
    fn classify(&mut self, root: Value) -> Kind {
        let node = &self.func[root];
        match node.op {
            Op::Param => match in_param(self.func, root).map(|(param, _)| (param, &self.kernel.params[param].kind)) {
                Some((param, ParamKind::Pointer(_) | ParamKind::Bytes { .. })) => Kind::Input(param),
                _ => Kind::Trusted,
            },
            Op::Slot(slot) => Kind::Slot(slot),
            Op::Global(global) => Kind::Global(global),
            Op::Undef | Op::Const(..NULL_PAGE) => Kind::Nothing,
            _ if mark::unset_name(self.module, self.func, root).is_some() => Kind::Nothing,
            Op::Load(_) | Op::Const(_) => self.loaded(root, root),
            Op::Cast(Cast::Bitcast) => self.loaded(root, node.args[0]),
            _ => Kind::Trusted,
        }
    }

    /// `bits` is the root itself, or the integer that it was made of.
    fn loaded(&mut self, root: Value, bits: Value) -> Kind {
        let place = match self.func[bits].op {
            Op::Load(_) => in_param(self.func, self.func[bits].args[0]),
            Op::Host { .. } | Op::Query(..) => return Kind::Trusted,
            _ => None,
        };
        match place.map(|(param, field)| (param, field, &self.kernel.params[param].kind)) {
            Some((_, _, ParamKind::Image { .. })) => Kind::Trusted,
            Some((param, field, &ParamKind::Bytes { size, .. })) if field + 8 <= size as usize => {
                let input = Input { param, field: Some(field) };
                Kind::Input(self.inputs.iter().position(|&known| known == input).unwrap_or_else(|| {
                    self.inputs.push(input);
                    self.inputs.len() - 1
                }))
            }
            _ => Kind::Found(root),
        }
    }

    fn number(self) -> Origins {
        let mut objects: Vec<_> = (0..self.inputs.len()).map(|input| self.describe(Kind::Input(input))).collect();
        let mut numbers: FxHashMap<_, _> = objects.iter().map(|object| object.kind).zip(0..).collect();
        let mut of = SecondaryMap::new();
        for &(root, kind) in &self.roots {
            let object = *numbers.entry(kind).or_insert_with(|| {
                objects.push(self.describe(kind));
                objects.len() - 1
            });
            of[root] = Some(Origin { object, is_certain: true });
        }
        Origins { classes: UnionFind::new(objects.len()), objects, inputs: self.inputs, of }
    }

    fn describe(&self, kind: Kind) -> Object {
        let (space, size, name) = match kind {
            Kind::Input(input) => {
                let Input { param: index, field } = self.inputs[input];
                let param = &self.kernel.params[index];
                let name = if param.name.is_empty() { format!("argument {index}") } else { param.name.clone() };
                match (&param.kind, field) {
                    (&ParamKind::Pointer(space), _) => (space, None, name),
                    (_, Some(field)) => (Space::Global, None, format!("{name}+{field}")),
                    _ => (Space::Private, None, name),
                }
            }
            Kind::Slot(slot) => (Space::Private, Some(self.func.slots[slot].size), self.func.slots[slot].name.clone()),
            Kind::Global(global) => {
                let global = &self.module.globals[global];
                (global.space, Some(mark::own_size(global).unwrap_or(global.size)), global.name.clone())
            }
            Kind::Nothing => (Space::Generic, Some(0), String::new()),
            Kind::Found(_) | Kind::Trusted => (Space::Generic, None, String::new()),
        };
        let has_hint = |slot: Slot| self.func.slots[slot].hints.iter().any(|hint| hint.name == "register");
        Object { kind, space, size, name, is_in_registers: matches!(kind, Kind::Slot(slot) if has_hint(slot)) }
    }
}
