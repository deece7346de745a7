//! A kernel as the FPGA compiler would see it: inlined, and unrolled only where the source asks.
//!
//! Each position in the unrolled function is a tag that names what it was copied from. That is how figures find their
//! way back to the rolled function, which is the one that runs.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use tandem_ir::{
    BinaryOp, Block, Builder, Cfg, Flags, Function, Kernel, LoopHints, Module, Op, Pos, Query, Slot, Type, Unroll,
    Value,
};
use tandem_opt::analysis::homes;
use tandem_opt::analysis::loops::{Loop, Loops};
use tandem_opt::analysis::memory::{Object, Objects, places, split_offset};

use super::alignment::Alignments;
use super::fusion;
use super::operators::is_operator;

#[derive(Clone, Copy)]
struct Origin {
    pos: Pos,
    /// In the rolled function.
    block: Block,
    inst: Option<Value>,
}

/// A loop of the rolled function.
pub struct SourceLoop {
    pub header: Block,
    pub parent: Option<Block>,
    pub hints: LoopHints,
    /// Such a loop is not reported.
    pub is_in_library: bool,
    /// The number of copies, if it is unrolled in full.
    pub copies: Option<u64>,
}

pub struct Written<'a> {
    pub module: &'a Module,
    pub kernel: &'a Kernel,
    pub rolled: Function,
    /// Outer loops first, and otherwise in program order.
    pub source_loops: Vec<SourceLoop>,
    pub is_ndrange: bool,
    /// The unrolled function, which all that follows describes.
    pub func: Function,
    pub cfg: Cfg,
    pub loops: Loops,
    pub objects: Objects,
    pub alignments: Alignments,
    pub homes: SecondaryMap<Value, Block>,
    /// The slots that some access reaches with an index.
    pub indexed: SecondaryMap<Slot, bool>,
    /// The blocks that access each slot.
    pub users: SecondaryMap<Slot, Vec<Block>>,
    origins: Vec<Origin>,
}

impl<'a> Written<'a> {
    pub fn new(module: &'a Module, kernel: &'a Kernel) -> Result<Self, String> {
        let rolled = tandem_opt::written::inline(&fusion::with_requests(module), kernel, is_operator)?;
        let (mut source_loops, mut func) = (source_loops(module, &rolled), rolled.clone());
        let origins = tag(&mut func, &source_loops);
        let origin = |pos: Pos| origins[pos.line as usize - 1];
        let copies = tandem_opt::written::unroll(module, kernel, &mut func);
        let copies: FxHashMap<_, _> = copies.into_iter().map(|(pos, count)| (origin(pos).block, count)).collect();
        source_loops.iter_mut().for_each(|each| each.copies = copies.get(&each.header).copied());
        let cfg = Cfg::new(&func);
        let (objects, homes) = (Objects::new(&func, &cfg), homes(&func, &cfg));
        let (mut indexed, mut users) = (SecondaryMap::new(), SecondaryMap::<_, Vec<_>>::new());
        for inst in func.instructions() {
            for place in places(&func, &func[inst]) {
                let Object::Slot(slot) = objects.of(&func, place.address) else { continue };
                indexed[slot] |= !func[split_offset(&func, place.address).0].op.is_floating();
                users[slot].push(homes[inst]);
            }
        }
        users.values_mut().for_each(Vec::dedup);
        let (is_ndrange, loops, alignments) =
            (is_ndrange(kernel, &rolled), Loops::new(&cfg), Alignments::new(&func, &cfg));
        Ok(Self {
            module,
            kernel,
            rolled,
            source_loops,
            is_ndrange,
            func,
            cfg,
            loops,
            objects,
            alignments,
            homes,
            indexed,
            users,
            origins,
        })
    }

    fn origin(&self, tag: Pos) -> Option<Origin> {
        self.origins.get((tag.line as usize).checked_sub(1)?).copied()
    }

    pub fn position(&self, tag: Pos) -> Pos {
        self.origin(tag).map_or(Pos::NONE, |origin| origin.pos)
    }

    /// Empty if the position is unknown.
    pub fn file_of(&self, pos: Pos) -> String {
        self.module.files.get(pos.file).filter(|_| !pos.is_none()).cloned().unwrap_or_default()
    }

    /// The instruction of the rolled function that one of the unrolled function is a copy of.
    pub fn original(&self, inst: Value) -> Option<Value> {
        self.origin(self.func[inst].pos)?.inst
    }

    /// The loop that a header of the unrolled function is a copy of.
    pub fn source_loop(&self, header: Block) -> Option<&SourceLoop> {
        let origin = self.origin(self.func[header].loop_hints.as_ref()?.pos)?;
        self.source_loops.iter().find(|each| each.header == origin.block)
    }

    /// The operation of an instruction, if it is associative, so that the compiler may regroup a chain of them.
    pub fn regroups(&self, inst: Value) -> Option<BinaryOp> {
        let node = &self.func[inst];
        let Op::Binary(op) = node.op else { return None };
        op.identity(node.ty).filter(|_| !op.is_float() || node.flags.contains(Flags::REASSOC)).map(|_| op)
    }
}

fn is_ndrange(kernel: &Kernel, func: &Function) -> bool {
    let sees_items = |op| matches!(op, Op::Query(Query::GlobalId | Query::LocalId | Query::GroupId, _) | Op::Barrier);
    kernel.max_work_dim != Some(0) && func.instructions().any(|inst| sees_items(func[inst].op))
}

/// Those that a loop has, or else none at its position.
pub fn loop_hints(func: &Function, body: &Loop) -> LoopHints {
    let own = [body.header, body.latch()].map(|block| func[block].term_pos).into_iter().find(|pos| !pos.is_none());
    let unnamed = LoopHints { pos: own.unwrap_or_default(), ..LoopHints::default() };
    func[body.header].loop_hints.as_deref().cloned().unwrap_or(unnamed)
}

fn source_loops(module: &Module, func: &Function) -> Vec<SourceLoop> {
    let loops = Loops::new(&Cfg::new(func));
    let describe = |body: &Loop| {
        let mut hints = loop_hints(func, body);
        let is_in_library = hints.pos.is_none() && !module.files.is_empty();
        // A library's short loops over lanes or words stand for plain wires.
        if is_in_library && hints.unroll == Unroll::Auto {
            hints.unroll = Unroll::By(64);
        }
        let parent = body.parent.map(|parent| loops[parent].header);
        SourceLoop { header: body.header, parent, hints, is_in_library, copies: None }
    };
    loops.all.values().rev().map(describe).collect()
}

/// Replaces each position by a tag, whose line is one more than the place of its origin in the result.
fn tag(func: &mut Function, loops: &[SourceLoop]) -> Vec<Origin> {
    let mut origins = Vec::new();
    let mut retag = |pos: &mut Pos, block, inst| {
        origins.push(Origin { pos: *pos, block, inst });
        *pos = Pos { line: origins.len() as u32, ..Pos::NONE };
    };
    for block in func.reverse_postorder() {
        retag(&mut func[block].term_pos, block, None);
        func[block].insts.clone().into_iter().for_each(|inst| retag(&mut func[inst].pos, block, Some(inst)));
    }
    for SourceLoop { header, hints, .. } in loops {
        let mut hints = hints.clone();
        retag(&mut hints.pos, *header, None);
        if matches!(hints.unroll, Unroll::Auto | Unroll::By(1)) {
            // No pass reshapes a loop with a barrier in it.
            Builder::new(func, *header).push(Op::Barrier, Type::VOID, &[]);
        }
        func[*header].loop_hints = Some(Box::new(hints));
    }
    origins
}
