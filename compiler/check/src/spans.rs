//! Computes, beside a pointer, where it stands in its object.
//!
//! A span is made of integers alone. No address of a variable is taken, so the optimiser treats it as before.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use tandem_ir::{BinaryOp, Block, Builder, Cast, Cfg, Function, Op, Rewrite, Space, Type, Value};
use tandem_opt::incoming;

use crate::Level;
use crate::abi::{Extent, extent_word, word};
use crate::origins::{Kind, Origins, sources};
use crate::report::Reporter;

/// Four i64: as an [`Extent`], but with the pointer's distance from the start.
#[derive(Clone, Copy)]
pub struct Span {
    pub offset: Value,
    pub size: Value,
    pub writable: Value,
    pub object: Value,
}

impl Span {
    fn new([offset, size, writable, object]: [Value; 4]) -> Self {
        Self { offset, size, writable, object }
    }

    fn parts(self) -> [Value; 4] {
        [self.offset, self.size, self.writable, self.object]
    }

    /// The span of a pointer this many bytes further on.
    pub fn advanced(self, b: &mut Builder, bytes: Value) -> Self {
        Self { offset: b.binary(BinaryOp::Add, self.offset, bytes), ..self }
    }
}

/// Emits code at the very start of a function.
pub fn prepend(func: &mut Function, code: impl FnOnce(&mut Builder)) {
    let entry = &mut func[Function::ENTRY];
    let (insts, term, pos) = (std::mem::take(&mut entry.insts), std::mem::take(&mut entry.term), entry.term_pos);
    let mut b = Builder::new(func, Function::ENTRY);
    code(&mut b);
    b.func[b.block].insts.extend(insts);
    b.pos = pos;
    b.terminate(term);
}

/// Completes the edges into blocks that have gained parameters. `added` lists, for each such block, the places of the
/// parameters that have gained companions, and `companions` gives those of an argument, by the parameter.
pub fn pass_companions(
    func: &mut Function,
    added: &SecondaryMap<Block, Vec<usize>>,
    mut companions: impl FnMut(&mut Function, Value, Value) -> Vec<Value>,
) {
    for block in func.reverse_postorder() {
        let mut term = std::mem::take(&mut func[block].term);
        for edge in term.edges_mut() {
            for &index in &added[edge.to] {
                let param = func[edge.to].params[index];
                edge.args.extend(companions(func, edge.args[index], param));
            }
        }
        func[block].term = term;
    }
}

pub struct Spans(FxHashMap<Value, Span>);

impl std::ops::Index<Value> for Spans {
    type Output = Span;

    fn index(&self, pointer: Value) -> &Span {
        &self.0[&pointer]
    }
}

impl Spans {
    /// Adds the spans of `wanted` pointers, and of those that they are made from.
    pub fn new(
        func: &mut Function,
        origins: &Origins,
        wanted: Vec<Value>,
        level: Level,
        reporter: &mut Reporter,
    ) -> Self {
        let first_name = reporter.name_objects(origins);
        let needed = with_sources(func, wanted);
        let mut maker =
            Maker { origins, level, reporter, first_name, starts: FxHashMap::default(), spans: FxHashMap::default() };
        let pointers: Vec<_> = needed.iter().filter(|(_, is_needed)| **is_needed).map(|(pointer, _)| pointer).collect();
        prepend(func, |b| pointers.iter().for_each(|&pointer| maker.start(b, pointer)));
        let added = maker.add_params(func, &needed);
        func.rewrite(|b, inst, _| {
            b.func[b.block].insts.push(inst);
            if needed[inst] {
                maker.derive(b, inst);
            }
            Rewrite::Remove
        });
        let count = |param| if origins.certain(param).is_some() && maker.start_of(param).is_some() { 1 } else { 4 };
        pass_companions(func, &added, |_, arg, param| maker.spans[&arg].parts()[..count(param)].to_vec());
        Self(maker.spans)
    }
}

fn with_sources(func: &Function, mut pending: Vec<Value>) -> SecondaryMap<Value, bool> {
    let cfg = Cfg::new(func);
    let params =
        cfg.order[1..].iter().flat_map(|&block| func[block].params.iter().zip((0..).map(move |at| (block, at))));
    let owners: FxHashMap<_, _> = params.filter(|(param, _)| func.ty(**param).is_ptr()).collect();
    let mut needed = SecondaryMap::new();
    while let Some(pointer) = pending.pop() {
        if !std::mem::replace(&mut needed[pointer], true) {
            pending.extend(sources(func, pointer));
            pending.extend(owners.get(&pointer).into_iter().flat_map(|&(block, at)| incoming(func, &cfg, block, at)));
        }
    }
    needed
}

struct Maker<'a, 'r> {
    origins: &'a Origins,
    level: Level,
    reporter: &'a Reporter<'r>,
    first_name: usize,
    /// The spans that are known from the start, by object.
    starts: FxHashMap<usize, Span>,
    spans: FxHashMap<Value, Span>,
}

impl Maker<'_, '_> {
    /// In the entry block.
    fn start(&mut self, b: &mut Builder, pointer: Value) {
        let Some(origin) = self.origins.of(pointer).filter(|origin| origin.is_certain) else { return };
        let (object, op) = (&self.origins.objects[origin.object], b.func[pointer].op);
        let name = (self.first_name + origin.object) as u64;
        let span = match (self.starts.get(&origin.object), object.kind, object.size) {
            (Some(&known), ..) => known,
            (_, Kind::Found(_), _) if op.is_floating() => self.find(b, pointer),
            (_, Kind::Found(_), _) => return,
            (_, Kind::Input(input), _) => {
                let (extent, pointer) = (self.reporter.word_address(b, extent_word(input)), b.constant(Type::I64, 0));
                read_extent(b, extent, pointer)
            }
            (.., Some(size)) => {
                let writable = if self.level == Level::All && object.space == Space::Constant { 0 } else { size };
                Span::new([0, size, writable, name].map(|number| b.constant(Type::I64, number)))
            }
            (.., None) => {
                let Extent { size, object, .. } = Extent::UNLIMITED;
                Span::new([size / 2, size, size, object].map(|number| b.constant(Type::I64, number)))
            }
        };
        self.starts.insert(origin.object, span);
        if op.is_floating() || b.func.params().contains(&pointer) {
            self.spans.insert(pointer, span);
        }
    }

    fn start_of(&self, pointer: Value) -> Option<Span> {
        self.origins.of(pointer).and_then(|origin| self.starts.get(&origin.object)).copied()
    }

    /// A parameter that stays in one object needs only its offset.
    fn add_params(
        &mut self,
        func: &mut Function,
        needed: &SecondaryMap<Value, bool>,
    ) -> SecondaryMap<Block, Vec<usize>> {
        let mut added = SecondaryMap::<Block, Vec<usize>>::new();
        for block in func.reverse_postorder().into_iter().skip(1) {
            for (index, param) in func[block].params.clone().into_iter().enumerate().filter(|(_, param)| needed[*param])
            {
                let span = match self.origins.certain(param).and(self.start_of(param)) {
                    Some(start) => Span { offset: func.add_param(block, Type::I64), ..start },
                    None => Span::new([(); 4].map(|()| func.add_param(block, Type::I64))),
                };
                self.spans.insert(param, span);
                added[block].push(index);
            }
        }
        added
    }

    fn derive(&mut self, b: &mut Builder, pointer: Value) {
        let node = b.func[pointer].clone();
        let span = match (node.op, &node.args[..]) {
            (Op::PtrAdd, &[base, bytes]) => self.spans[&base].advanced(b, bytes),
            (Op::Select, &[condition, yes, no]) => {
                let [yes, no] = [yes, no].map(|side| self.spans[&side].parts());
                Span::new(std::array::from_fn(|part| b.select(condition, yes[part], no[part])))
            }
            _ => self.start_of(pointer).unwrap_or_else(|| self.find(b, pointer)),
        };
        self.spans.insert(pointer, span);
    }

    fn find(&self, b: &mut Builder, pointer: Value) -> Span {
        let address = b.cast(Cast::Bitcast, Type::I64, pointer);
        let extent = self.reporter.call(b, word::FIND, Type::PTR, &[address]);
        read_extent(b, extent, address)
    }
}

fn read_extent(b: &mut Builder, extent: Value, pointer: Value) -> Span {
    let [start, size, writable, object] = [0, 8, 16, 24].map(|offset| {
        let address = b.ptr_offset(extent, offset);
        b.load(Space::Constant, Type::I64, address)
    });
    Span { offset: b.binary(BinaryOp::Sub, pointer, start), size, writable, object }
}
