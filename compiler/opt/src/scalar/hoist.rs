//! Moves what a loop does not change out of it, and keeps a memory cell that it updates in a register.

use cranelift_entity::SecondaryMap;
use tandem_ir::{Block, Builder, Cfg, Function, Node, Op, Type, Value};

use crate::analysis::loops::{LoopId, Loops};
use crate::analysis::memory::{Objects, Place, is_always_readable, places, synchronizes};
use crate::analysis::{homes, size};
use crate::edit::canonical::canonicalize_loops;
use crate::edit::variables;
use crate::facts::Facts;

/// Each candidate is compared with every access in its loop, so larger loops keep their loads.
const MAX_ACCESSES: usize = 512;

/// What left a larger loop would only wait on the stack, and make registers slow to allocate.
const MAX_SIZE: usize = 8_000;

pub fn hoist_invariants(func: &mut Function, facts: &Facts) {
    let (cfg, loops) = canonicalize_loops(func);
    if loops.all.is_empty() {
        return;
    }
    let (mut homes, objects) = (homes(func, &cfg), Objects::new(func, &cfg));
    for (id, body) in loops.all.iter() {
        if size(func, &body.blocks) > MAX_SIZE {
            continue;
        }
        let insts = || body.blocks.iter().flat_map(|&block| func[block].insts.iter().map(move |&inst| (block, inst)));
        let accesses_of =
            |(block, inst)| places(func, &func[inst]).into_iter().map(move |place| Access { inst, block, place });
        let (accesses, exits) = (insts().flat_map(accesses_of).collect(), loops.exits(func, id).collect());
        let synchronizes = insts().any(|(_, inst)| synchronizes(func[inst].op));
        let (cfg, loops, objects, homes) = (&cfg, &loops, &objects, &mut homes);
        let mut pass = Hoist { func, facts, cfg, loops, id, objects, homes, accesses, synchronizes, exits };
        pass.hoist();
        pass.promote_cells();
    }
    variables::resolve(func);
}

struct Access {
    inst: Value,
    block: Block,
    place: Place,
}

struct Hoist<'a> {
    func: &'a mut Function,
    facts: &'a Facts<'a>,
    cfg: &'a Cfg,
    loops: &'a Loops,
    id: LoopId,
    objects: &'a Objects,
    homes: &'a mut SecondaryMap<Value, Block>,
    accesses: Vec<Access>,
    synchronizes: bool,
    exits: Vec<(Block, Block)>,
}

impl Hoist<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        !self.loops.contains(self.id, self.homes[value])
    }

    /// Whether entering the loop means running this block.
    fn always_runs(&self, block: Block) -> bool {
        let ends = self.exits.iter().map(|&(from, _)| from).chain([self.loops[self.id].latch()]);
        ends.into_iter().all(|end| self.cfg.dominates(block, end))
    }

    /// The accesses in the loop that may touch a place; `None` if other code may too.
    fn rivals(&self, place: Place) -> Option<impl Iterator<Item = &Access>> {
        let is_shared = self.synchronizes && !self.objects.is_sheltered(self.func, place);
        (!is_shared && !place.mem.volatile && self.accesses.len() <= MAX_ACCESSES).then(|| {
            self.accesses
                .iter()
                .filter(move |other| self.objects.may_overlap(self.func, self.facts, place, other.place))
        })
    }

    fn can_hoist(&self, node: &Node, always_runs: bool) -> bool {
        node.args.iter().all(|&arg| self.is_invariant(arg))
            && match node.op {
                Op::Load(_) | Op::Gather { .. } => {
                    let place = places(self.func, node)[0];
                    (always_runs || is_always_readable(self.func, self.facts, place))
                        && self.rivals(place).is_some_and(|mut rivals| !rivals.any(|other| other.place.is_written))
                }
                Op::Host { pure, .. } => pure && always_runs,
                op => op.is_pure(),
            }
    }

    fn hoist(&mut self) {
        let body = &self.loops[self.id];
        let preheader = body.preheader(self.cfg);
        // What could leave an inner loop has already moved to a block of this one.
        for &block in body.blocks.iter().filter(|&&block| self.loops.innermost(block) == Some(self.id)) {
            if self.func[block].cold && !self.func[preheader].cold {
                continue;
            }
            let always_runs = self.always_runs(block);
            for inst in std::mem::take(&mut self.func[block].insts) {
                let home = if self.can_hoist(&self.func[inst], always_runs) { preheader } else { block };
                self.func[home].insts.push(inst);
                self.homes[inst] = home;
            }
        }
    }

    /// The type of a whole load or store of this address.
    fn cell_type(&self, access: &Access, address: Value) -> Option<Type> {
        let node = &self.func[access.inst];
        match (node.op, &node.args[..]) {
            _ if access.place.mem.volatile || access.place.address != address => None,
            (Op::Load(_), [_]) => Some(node.ty),
            (Op::Store(_), &[_, value]) => Some(self.func.ty(value)),
            _ => None,
        }
    }

    /// The loop's accesses to a place, if nothing touches it in any other way.
    fn cell_accesses(&self, place: Place, ty: Type) -> Option<Vec<Value>> {
        self.rivals(place)?
            .map(|other| (self.cell_type(other, place.address) == Some(ty)).then_some(other.inst))
            .collect()
    }

    fn promote_cells(&mut self) {
        for index in 0..self.accesses.len() {
            let store @ &Access { place, .. } = &self.accesses[index];
            if place.is_written
                && self.is_invariant(place.address)
                && self.always_runs(store.block)
                && let Some(ty) = self.cell_type(store, place.address)
                && let Some(insts) = self.cell_accesses(place, ty)
            {
                self.promote(place, ty, insts);
            }
        }
    }

    fn promote(&mut self, place: Place, ty: Type, insts: Vec<Value>) {
        // Without a load there is little to gain, and an endless loop would never store.
        if self.exits.is_empty() || insts.iter().all(|&inst| self.func.ty(inst) != ty) {
            return;
        }
        let (var, pos) = (self.func.vars.push(ty), self.func[insts[0]].pos);
        for inst in insts {
            let node = &mut self.func[inst];
            node.op = if node.ty == ty { Op::Get(var) } else { Op::Set(var) };
            node.args.remove(0);
        }
        let mut b = Builder::new(self.func, self.loops[self.id].preheader(self.cfg));
        b.pos = pos;
        let first = b.load(place.mem, ty, place.address);
        b.set(var, first);
        self.homes[first] = b.block;
        for &(_, exit) in &self.exits {
            b.block = exit;
            let last = b.get(var);
            b.store(place.mem, place.address, last);
            b.func[exit].insts.rotate_right(2);
            self.homes[last] = exit;
        }
    }
}
