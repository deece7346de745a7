//! Packs scalar operations of one shape into vectors, as a `float16` or an unrolled loop leaves them in code that runs
//! one work-item at a time.
//!
//! A *pack* is a list of scalars that would be the lanes of one vector. Stores to neighbouring addresses and a loop's
//! accumulators are the first packs, and their operands the next, through block parameters and down to neighbouring
//! loads. Each vector operation goes where the last of its scalars stood; those that nothing needs any more are left
//! for dead code removal.

mod emit;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tandem_ir::{Block, Cfg, Function, Node, Op, Type, Value};

use self::emit::Emitter;
use crate::analysis::loops::Loop;
use crate::analysis::memory::{Objects, places, split_offset, synchronizes};
use crate::analysis::{edge_args, homes, uses};
use crate::edit::canonical::canonicalize_loops;
use crate::edit::variables::map_uses;
use crate::facts::Facts;

/// Fewer bytes are not worth a vector.
const MIN_BYTES: u32 = 16;

/// The most instructions between the first and the last access of a pack, and the most packs from one set of stores.
const MAX_DISTANCE: u32 = 1024;
const MAX_PACKS: usize = 512;

type Lanes = SmallVec<[Value; 16]>;

pub fn pack_scalars(func: &mut Function, facts: &Facts, register_bytes: u32) {
    let (cfg, loops) = canonicalize_loops(func);
    let stores = cfg.order.iter().flat_map(|&block| neighbouring_stores(func, block, register_bytes));
    let seeds: Vec<_> =
        stores.chain(loops.all.values().flat_map(|body| accumulators(func, body, register_bytes))).collect();
    if seeds.is_empty() {
        return;
    }
    let mut positions = SecondaryMap::new();
    for data in cfg.order.iter().map(|&block| &func[block]) {
        (data.params.iter().zip(0..)).chain(data.insts.iter().zip(0..)).for_each(|(&value, at)| positions[value] = at);
    }
    let (objects, homes) = (Objects::new(func, &cfg), homes(func, &cfg));
    let is_after_loop =
        |block: Block, value: Value| loops.innermost(homes[value]).is_some_and(|id| !loops.contains(id, block));
    let mut near_uses = SecondaryMap::new();
    for &block in &cfg.order {
        uses(func, block).filter(|&value| !is_after_loop(block, value)).for_each(|value| near_uses[value] += 1);
    }
    let (packs, known, delayed) = Default::default();
    let mut packer = Packer {
        func,
        facts,
        cfg: &cfg,
        objects,
        homes: &homes,
        positions: &positions,
        near_uses,
        packs,
        known,
        delayed,
    };
    seeds.into_iter().for_each(|lanes| packer.try_from(lanes));
    let packs = packer.packs;
    let (vectors, after) = Default::default();
    let lanes = Emitter { func, cfg: &cfg, packs: &packs, homes: &homes, positions: &positions, vectors, after }.run();
    for &block in cfg.order.iter().filter(|_| !lanes.is_empty()) {
        map_uses(func, block, |b, value| match lanes.get(&value).filter(|_| is_after_loop(block, value)) {
            Some(&(vector, lane)) => b.push(Op::Extract(lane), b.ty(value), &[vector]),
            None => value,
        });
    }
}

/// Cuts a list of values of this size into the longest packs that fit a register.
fn fill_registers(mut values: &[Value], bytes: u32, register_bytes: u32) -> impl Iterator<Item = Lanes> {
    std::iter::from_fn(move || {
        let most = Some(values.len().min((register_bytes / bytes) as usize))
            .filter(|&most| most as u32 * bytes >= MIN_BYTES)?;
        values.split_off(..1 << most.ilog2()).map(Lanes::from_slice)
    })
}

/// Neighbouring parameters that a loop updates alike, as an array in registers leaves them.
fn accumulators(func: &Function, body: &Loop, register_bytes: u32) -> Vec<Lanes> {
    let next = edge_args(func, body.latch(), body.header);
    let params: Vec<_> =
        func[body.header].params.iter().zip(next).filter(|&(&param, _)| is_lane(func.ty(param))).collect();
    let alike = params.chunk_by(|&(_, &a), &(_, &b)| (func[a].op, func[a].ty) == (func[b].op, func[b].ty));
    let packs = |run: &[(&Value, &Value)]| {
        let params: Vec<_> = run.iter().map(|&(&param, _)| param).collect();
        fill_registers(&params, func.ty(params[0]).bytes(), register_bytes).collect::<Vec<_>>()
    };
    alike.flat_map(packs).collect()
}

/// Stores that fill a vector, in the order of their addresses.
fn neighbouring_stores(func: &Function, block: Block, register_bytes: u32) -> Vec<Lanes> {
    let store = |&inst: &Value| match (func[inst].op, &func[inst].args[..]) {
        (Op::Store(mem), &[address, value]) if !mem.volatile && is_lane(func.ty(value)) => {
            let (base, offset) = split_offset(func, address);
            Some((base, func.ty(value).bytes(), offset, inst))
        }
        _ => None,
    };
    let mut stores: Vec<_> = func[block].insts.iter().filter_map(store).collect();
    stores.sort();
    let mut seeds = Vec::new();
    for run in stores.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1) && b.2.wrapping_sub(a.2) == a.1.into()) {
        let insts: Vec<_> = run.iter().map(|store| store.3).collect();
        seeds.extend(fill_registers(&insts, run[0].1, register_bytes));
    }
    seeds
}

fn is_lane(ty: Type) -> bool {
    !ty.is_vector() && !ty.is_ptr()
}

pub struct Pack {
    lanes: Lanes,
    /// `None` if the vector is put together from its scalars. For parameters, a pack for each edge.
    operands: Option<Vec<usize>>,
}

struct Packer<'a> {
    func: &'a Function,
    facts: &'a Facts<'a>,
    cfg: &'a Cfg,
    objects: Objects,
    homes: &'a SecondaryMap<Value, Block>,
    positions: &'a SecondaryMap<Value, u32>,
    /// A use after a value's loop does not count, since it can take a lane out of the vector.
    near_uses: SecondaryMap<Value, u32>,
    packs: Vec<Pack>,
    known: FxHashMap<Lanes, usize>,
    /// The position that each packed store waits for.
    delayed: SecondaryMap<Value, u32>,
}

impl Packer<'_> {
    /// Keeps the packs behind a first one if they save work.
    fn try_from(&mut self, lanes: Lanes) {
        let (first, last) = (self.packs.len(), lanes.iter().map(|&lane| self.positions[lane]).max().unwrap_or(0));
        lanes.iter().for_each(|&lane| self.delayed[lane] = last);
        self.add(lanes.clone(), first + MAX_PACKS);
        let added = &self.packs[first..];
        let mut inner_uses = FxHashMap::<Value, u32>::default();
        for &operand in added.iter().flat_map(|pack| pack.operands.iter().flatten()) {
            self.packs[operand].lanes.iter().for_each(|&lane| *inner_uses.entry(lane).or_default() += 1);
        }
        let gain = |pack: &Pack| {
            let count = |test: &dyn Fn(Value) -> bool| pack.lanes.iter().filter(|&&lane| test(lane)).count() as i32;
            match pack.operands {
                Some(_) => count(&|lane| self.near_uses[lane] <= inner_uses.get(&lane).copied().unwrap_or(0)) - 1,
                None if pack.lanes.iter().all(|&lane| lane == pack.lanes[0]) => -1,
                None => -count(&|lane| !self.func[lane].op.is_floating()),
            }
        };
        if added.first().is_none_or(|seed| seed.operands.is_none()) || added.iter().map(gain).sum::<i32>() <= 1 {
            self.packs.drain(first..).for_each(|pack| _ = self.known.remove(&pack.lanes));
            lanes.iter().for_each(|&lane| self.delayed[lane] = 0);
        }
    }

    fn add(&mut self, lanes: Lanes, limit: usize) -> usize {
        if let Some(&known) = self.known.get(&lanes) {
            return known;
        }
        let (index, operands) = (self.packs.len(), self.operands(&lanes));
        self.known.insert(lanes.clone(), index);
        self.packs.push(Pack { lanes, operands: None });
        if let Some(operands) = operands.filter(|_| index < limit) {
            self.packs[index].operands = Some(operands.into_iter().map(|lanes| self.add(lanes, limit)).collect());
        }
        index
    }

    /// The lanes of each vector operand, if the scalars can be one operation.
    fn operands(&self, lanes: &[Value]) -> Option<Vec<Lanes>> {
        let (func, home) = (self.func, self.homes[lanes[0]]);
        let first = &func[lanes[0]];
        let types = |node: &Node| node.args.iter().map(|&arg| func.ty(arg)).collect::<SmallVec<[_; 3]>>();
        let is_alike = |(at, &lane): (usize, &Value)| {
            let node = &func[lane];
            (node.op, node.ty, self.homes[lane]) == (first.op, first.ty, home)
                && types(node) == types(first)
                && !lanes[..at].contains(&lane)
        };
        if !lanes.iter().enumerate().all(is_alike) || !is_lane(first.ty) {
            return None;
        }
        let column = |index: usize| lanes.iter().map(|&lane| func[lane].args[index]).collect::<Lanes>();
        match first.op {
            Op::Load(_) => self.can_merge_accesses(lanes).then(Vec::new),
            Op::Store(_) => self.can_merge_accesses(lanes).then(|| vec![column(1)]),
            Op::Param if home != Function::ENTRY => {
                let edges = incoming_edges(func, self.cfg, home).map(|(from, side)| &func[from].term.edges()[side]);
                Some(
                    edges
                        .map(|edge| lanes.iter().map(|&lane| edge.args[self.positions[lane] as usize]).collect())
                        .collect(),
                )
            }
            Op::Binary(op) if op.is_division() => None,
            Op::Binary(op) if op.is_commutative() => Some(self.align(lanes)),
            Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Compare(_) | Op::Select | Op::Cast(_)
                if types(first).into_iter().all(is_lane) =>
            {
                let mut columns: Vec<_> = (0..first.args.len()).map(column).collect();
                if first.op == Op::Fma {
                    columns.splice(..2, self.align(lanes));
                }
                Some(columns)
            }
            _ => None,
        }
    }

    /// The first two operands, exchanged in the lanes where that makes them more like the first lane's.
    fn align(&self, lanes: &[Value]) -> Vec<Lanes> {
        let func = self.func;
        let source = |value: Value| func[value].args.first().map(|&arg| split_offset(func, arg).0);
        let likeness = |a: Value, b: Value| {
            4 * u32::from(a == b) + 2 * u32::from(func[a].op == func[b].op) + u32::from(source(a) == source(b))
        };
        let first = &func[lanes[0]].args;
        let ordered = lanes.iter().map(|&lane| {
            let pairs = [1, 0].map(|left| (func[lane].args[left], func[lane].args[1 - left]));
            pairs
                .into_iter()
                .max_by_key(|&(a, b)| likeness(a, first[0]) + likeness(b, first[1]))
                .expect("there are two")
        });
        let (left, right) = ordered.unzip();
        vec![left, right]
    }

    /// Whether accesses lie side by side, and can all wait for the last of them.
    fn can_merge_accesses(&self, lanes: &[Value]) -> bool {
        let func = self.func;
        let own: SmallVec<[_; 16]> = lanes.iter().map(|&lane| places(func, &func[lane])[0]).collect();
        let ((base, start), bytes) = (split_offset(func, own[0].address), own[0].bytes.unwrap_or(0) as i64);
        let is_dense = own
            .iter()
            .zip(0..)
            .all(|(place, lane)| split_offset(func, place.address) == (base, start.wrapping_add(lane * bytes)));
        let at = || lanes.iter().map(|&lane| self.positions[lane]);
        let (first, last) = (at().min().unwrap_or(0), at().max().unwrap_or(0));
        let between = &func[self.homes[lanes[0]]].insts[first as usize..last as usize];
        let is_harmless = |&inst: &Value| {
            let passed = || own.iter().zip(at()).filter(|&(_, at)| at < self.positions[inst]).map(|(place, _)| *place);
            // Other packs of stores only move down as well, and were checked against these in the same way.
            lanes.contains(&inst)
                || !own[0].is_written && self.delayed[inst] > last
                || !synchronizes(func[inst].op)
                    && places(func, &func[inst])
                        .into_iter()
                        .filter(|other| other.is_written || own[0].is_written)
                        .all(|other| passed().all(|place| !self.objects.may_overlap(func, self.facts, place, other)))
        };
        is_dense && !own[0].mem.volatile && last - first <= MAX_DISTANCE && between.iter().all(is_harmless)
    }
}

/// Each edge into a block, as its source and its place in that block's terminator.
fn incoming_edges<'a>(func: &'a Function, cfg: &'a Cfg, block: Block) -> impl Iterator<Item = (Block, usize)> + 'a {
    let sources = cfg.predecessors(block).chunk_by(|a, b| a == b).map(|same| same[0]);
    sources.flat_map(move |from| {
        func[from].term.successors().enumerate().filter(move |&(_, to)| to == block).map(move |(side, _)| (from, side))
    })
}
