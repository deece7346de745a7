//! How long a pass of a tile takes.
//!
//! Times are rough cycles. Wider tiles hide latency and share scalar work; they lose once their values no longer fit in
//! registers.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{BinaryOp, Block, Cast, Cfg, Function, Node, Op, Space, UnaryOp, Value};

use super::bundles::Bundles;
use super::divergence::{Divergence, Form};
use super::levels::{Level, Levels};
use super::tables::Tables;
use super::{Tile, VectorUnit};
use crate::analysis::loops::Loops;
use crate::analysis::memory::PAGE_BYTES;
use crate::analysis::{edge_args, uses};
use crate::facts::Facts;
use crate::scalar::dead_code::remove_dead_code;
use crate::scalar::pack::pack_scalars;

/// How often a loop is assumed to run.
pub const TRIPS: f32 = 16.0;

/// How far the computation of an address is followed.
const MAX_DEPTH: u32 = 6;

/// From the indices of a gather to its result.
const GATHER_DELAY: f32 = 40.0;

/// A loop's further parameters are unlikely to take longer than these.
const MAX_RECURRENCES: usize = 8;

/// The work that scalar code does in these blocks, over all passes through their loops.
pub fn scalar_weight(func: &Function, loops: &Loops, blocks: &[Block]) -> f32 {
    let work = |&inst: &Value| {
        if func[inst].op == Op::Build { func.ty(inst).lanes.into() } else { scalar_work(&func[inst]) }
    };
    let in_block =
        |&block: &Block| func[block].insts.iter().map(work).sum::<f32>() * TRIPS.powi(loops.depth(block) as i32);
    blocks.iter().map(in_block).sum()
}

/// The share of scalar code's work that remains once its scalars are packed.
pub fn left_by_packing(func: &Function, facts: &Facts, unit: VectorUnit) -> f32 {
    let weigh = |func: &Function| {
        let cfg = Cfg::new(func);
        scalar_weight(func, &Loops::new(&cfg), &cfg.order)
    };
    let stores = func.instructions().filter(|&inst| matches!(func[inst].op, Op::Store(_))).count();
    if stores < 2 && func.blocks.values().skip(1).all(|block| block.params.len() < 4 || block.loop_hints.is_none()) {
        return 1.0;
    }
    let mut packed = func.clone();
    pack_scalars(&mut packed, facts, unit.register_bytes);
    let cfg = Cfg::new(&packed);
    remove_dead_code(&mut packed, &cfg);
    (weigh(&packed) / weigh(func)).min(1.0)
}

pub struct Model<'a> {
    pub func: &'a Function,
    pub levels: &'a Levels,
    pub homes: &'a SecondaryMap<Value, Block>,
    pub divergence: &'a Divergence,
    pub bundles: &'a Bundles,
    pub tables: &'a Tables,
    pub unit: VectorUnit,
    pub tile: Tile,
    pub left_by_packing: f32,
}

impl Model<'_> {
    /// One pass of a tile through a level.
    pub fn time(&self, level: Level) -> f32 {
        let usual = || self.levels.nodes(level).iter().copied().filter(|&node| !self.func[node].cold);
        let blocks: Vec<_> = usual().filter(|&node| self.levels.inner_loop((level, node)).is_none()).collect();
        let insts = blocks.iter().flat_map(|&block| &self.func[block].insts);
        let mut work: f32 = insts.map(|&inst| self.work(inst)).sum();
        if self.tile == Tile::SCALAR {
            work *= self.left_by_packing;
        }
        let copies = self.registers(4) * f32::from(self.tile.rows);
        work += blocks.iter().map(|&block| if self.parts_at(level, block) { 2.0 + copies } else { 0.5 }).sum::<f32>();
        if self.tile != Tile::SCALAR {
            let spilled = (self.pressure(level, &blocks) - self.unit.registers as f32).max(0.0);
            // In a loop, spills lengthen the chain from one pass to the next.
            work += spilled * (if level.is_some() { 1.5 } else { 0.5 } + work / 80.0 / copies);
        }
        let inner = usual().filter_map(|node| self.levels.inner_loop((level, node)));
        let loops = inner.map(|id| {
            // The slowest lane decides, and the more there are, the slower it is.
            let parts = self.parts_at(level, self.levels.loops[id].header);
            let idling = if parts { 1.3 + 0.07 * f32::from(self.tile.lanes * self.tile.rows).sqrt() } else { 1.0 };
            self.time(Some(id)) * TRIPS * idling
        });
        // Scalar code is short enough for the processor to start on the next work-item early.
        let latency = self.latency(level, &blocks) * if self.tile == Tile::SCALAR { 0.7 } else { 1.0 };
        work.max(latency) + 0.3 * work.min(latency) + loops.sum::<f32>()
    }

    fn parts_at(&self, level: Level, node: Block) -> bool {
        self.tile != Tile::SCALAR && self.divergence.parts_at((level, node))
    }

    /// The registers that one row of values of this size takes.
    fn registers(&self, bytes: u32) -> f32 {
        (u32::from(self.tile.lanes) * bytes).div_ceil(self.unit.register_bytes) as f32
    }

    fn rows(&self, value: Value) -> f32 {
        if self.divergence.shape(value).per_row { self.tile.rows.into() } else { 1.0 }
    }

    /// The vector registers that a value takes.
    fn weight(&self, value: Value) -> f32 {
        let ty = self.func.ty(value);
        match self.divergence.shape(value).form {
            Form::Varying if ty.is_bool() => self.registers(4) * self.rows(value) / 2.0,
            Form::Varying => self.registers(ty.bytes()) * self.rows(value),
            _ if ty.is_float() && !self.func[value].op.is_floating() => self.rows(value).min(2.0) / 2.0,
            _ => 0.0,
        }
    }

    fn work(&self, inst: Value) -> f32 {
        let node = &self.func[inst];
        let once = scalar_work(node);
        if self.tile == Tile::SCALAR || self.divergence.shape(inst).form != Form::Varying {
            return once * self.rows(inst);
        }
        let lanes = f32::from(self.tile.lanes);
        let bytes = node.args.iter().chain([&inst]).map(|&value| self.func.ty(value)).filter(|ty| !ty.is_ptr());
        let bytes = bytes.map(|ty| ty.bytes()).max().unwrap_or(0);
        let per_row = match node.op {
            Op::Load(_) | Op::Store(_) => self.access(inst, bytes) * once,
            Op::Binary(op) if op.is_division() && bytes == 8 => {
                let is_vector = self.unit.converts_longs || self.func.as_const(node.args[1]).is_some();
                if is_vector { 2.0 * once * self.registers(8) } else { lanes * (once + 1.0) }
            }
            Op::Binary(BinaryOp::Mul | BinaryOp::UMulHi | BinaryOp::SMulHi) if bytes == 8 => 2.0 * self.registers(8),
            // One atomic serves all lanes, and fights other threads for its cache line.
            Op::Atomic(op, space) if op.arithmetic().is_some() && self.divergence.is_uniform(node.args[0]) => {
                lanes * 0.5 + once * if space == Space::Local { 1.0 } else { 4.0 }
            }
            op if !op.is_pure() || matches!(op, Op::Host { .. }) => lanes * (once + 0.5),
            // Much of an address's arithmetic disappears into its gather.
            _ => once * self.registers(if node.ty.is_ptr() { 0 } else { bytes.max(2) }),
        };
        per_row * self.rows(inst)
    }

    /// A vector access, counted in scalar ones.
    fn access(&self, inst: Value, bytes: u32) -> f32 {
        let (node, bundle) = (&self.func[inst], self.bundles.of(inst));
        let (form, lanes) = (self.divergence.shape(node.args[0]).form, f32::from(self.tile.lanes));
        let sharing = bundle.map_or(1.0, |bundle| bundle.run.members.len().min(4) as f32);
        let gathered = lanes / sharing * if node.args.len() == 1 { 4.0 } else { 2.5 };
        match (form, form.stride().map(|stride| stride.unsigned_abs() / u64::from(bytes.max(1)))) {
            // The longer the vector, the likelier it is to cross an edge.
            (Form::Likely(_), Some(0 | 1)) => 1.0 + self.registers(bytes) + gathered * lanes / 1024.0,
            // Less than a cache line may cost as much as a whole one.
            (Form::Linear(_), Some(0 | 1)) => self.registers(bytes).max(2.0),
            _ if bundle.is_some_and(|bundle| bundle.fields.is_some()) => 4.0 * self.registers(bytes),
            // Lanes in pages of their own each need a translation, and often compete for one set of the cache.
            (Form::Linear(stride), _) if stride.unsigned_abs() < PAGE_BYTES => gathered * 0.6,
            _ if let Some(table) = self.tables.of(inst, self.tile) => {
                (1.0 + 1.5 * (table.bytes / self.unit.register_bytes) as f32) * self.registers(4) + 2.0
            }
            _ if self.jumps_about(node.args[0], MAX_DEPTH) => gathered * 0.7,
            // Lanes that each walk their own row soon evict each other's cache lines.
            _ => gathered * (1.0 + lanes / 32.0),
        }
    }

    fn is_gather(&self, load: Value) -> bool {
        let is_scattered = self.tile != Tile::SCALAR && self.jumps_about(self.func[load].args[0], MAX_DEPTH);
        is_scattered && self.tables.of(load, self.tile).is_none()
    }

    /// Whether the lanes of an address are read or cut from other numbers, rather than counted up.
    fn jumps_about(&self, value: Value, depth: u32) -> bool {
        let node = &self.func[value];
        match node.op {
            _ if depth == 0 || self.divergence.shape(value).form != Form::Varying => false,
            Op::PtrAdd
            | Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc)
            | Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl) => {
                node.args.iter().any(|&arg| self.jumps_about(arg, depth - 1))
            }
            op => op != Op::Param,
        }
    }

    /// The part of the longest chain of dependent operations that the processor cannot overlap with the next pass.
    fn latency(&self, level: Level, blocks: &[Block]) -> f32 {
        let longest = self.chains(blocks, None).into_values().fold(0.0, f32::max);
        let Some(body) = level.map(|id| &self.levels.loops[id]) else { return longest / 2.0 };
        let carried = self.func[body.header].params.iter().zip(edge_args(self.func, body.latch(), body.header));
        let recurrence = |(&param, next): (&Value, &Value)| self.chains(blocks, Some(param)).get(next).copied();
        carried.take(MAX_RECURRENCES).filter_map(recurrence).fold(longest / 4.0, f32::max)
    }

    /// When each value is ready: all of them, or those that depend on `origin`.
    fn chains(&self, blocks: &[Block], origin: Option<Value>) -> FxHashMap<Value, f32> {
        let mut ready: FxHashMap<_, f32> = origin.map(|origin| (origin, 0.0)).into_iter().collect();
        for &inst in blocks.iter().flat_map(|&block| &self.func[block].insts) {
            let node = &self.func[inst];
            let start = node.args.iter().filter_map(|arg| ready.get(arg).copied()).reduce(f32::max);
            let is_index = !node.ty.is_float() && self.divergence.shape(inst).form != Form::Varying;
            let delay = match node.op {
                _ if is_index || node.ty.is_ptr() => 0.0,
                Op::Load(_) if self.is_gather(inst) => GATHER_DELAY,
                _ => delay(self.func, node),
            };
            ready.extend(start.or(origin.is_none().then_some(0.0)).map(|start| (inst, start + delay)));
        }
        ready
    }

    /// The most vector registers that are in use at once.
    fn pressure(&self, level: Level, blocks: &[Block]) -> f32 {
        let mut live = FxHashSet::default();
        let (mut now, mut most, mut outside) = (0.0f32, 0.0f32, 0.0);
        let is_inside = |value: Value| self.levels.loops.innermost(self.homes[value]) == level;
        for &block in blocks.iter().rev() {
            for value in uses(self.func, block).filter(|&value| !is_inside(value) && live.insert(value)) {
                // What a loop only reads can be read from the stack at little cost.
                outside += self.weight(value) / 2.0;
            }
            now += self.func[block]
                .term
                .uses()
                .filter(|&value| live.insert(value))
                .map(|value| self.weight(value))
                .sum::<f32>();
            for &value in self.func[block].params.iter().chain(&self.func[block].insts).rev() {
                most = most.max(now);
                now -= if live.remove(&value) { self.weight(value) } else { 0.0 };
                now += self.func[value]
                    .args
                    .iter()
                    .filter(|&&arg| live.insert(arg))
                    .map(|&arg| self.weight(arg))
                    .sum::<f32>();
            }
        }
        // Lanes that have left a loop keep their results and a mask there.
        let parting = level.filter(|&id| self.divergence.parts_at(self.levels.of_loop(id)));
        let results = parting
            .into_iter()
            .flat_map(|id| self.levels.loops.exits(self.func, id))
            .flat_map(|(_, exit)| &self.func[exit].params);
        let masks =
            parting.map_or(0.0, |_| self.registers(4) * f32::from(self.tile.rows) * 16.0 / self.unit.registers as f32);
        most + masks
            + results.map(|&result| self.weight(result)).sum::<f32>()
            + outside.min(self.unit.registers as f32 / 2.0)
    }
}

fn scalar_work(node: &Node) -> f32 {
    match node.op {
        Op::Host { .. } | Op::CallIndirect | Op::Copy(..) | Op::Fill(_) => 20.0,
        Op::Atomic(_, Space::Local) => 1.5,
        Op::Atomic(..) => 10.0,
        Op::Binary(op) if op.is_division() => 5.0,
        Op::Binary(BinaryOp::FDiv) | Op::Unary(UnaryOp::Sqrt | UnaryOp::Rsqrt) => 4.0,
        Op::Store(_) => 1.0,
        Op::Load(_) | Op::Fma => 0.5,
        Op::Query(..) | Op::PtrAdd => 0.05,
        _ if node.ty.is_float() => 0.4,
        _ => 0.27,
    }
}

fn delay(func: &Function, node: &Node) -> f32 {
    match node.op {
        Op::Binary(BinaryOp::FDiv) | Op::Unary(UnaryOp::Sqrt | UnaryOp::Rsqrt) => 13.0,
        Op::Binary(op) if op.is_division() && func.as_const(node.args[1]).is_none() => 30.0,
        Op::Binary(op) if op.is_division() => 8.0,
        Op::Load(_) => 5.0,
        Op::Binary(BinaryOp::Mul) | Op::Binary(BinaryOp::RotL) => 3.0,
        Op::Select | Op::Unary(UnaryOp::FNeg | UnaryOp::FAbs) => 1.0,
        _ if node.ty.is_float() => 4.0,
        _ => 1.0,
    }
}
