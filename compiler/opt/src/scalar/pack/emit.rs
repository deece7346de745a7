//! Makes a vector operation of each pack.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Block, Cfg, Function, Node, Op, Type, Value};

use super::{Pack, incoming_edges};

pub struct Emitter<'a> {
    pub func: &'a mut Function,
    pub cfg: &'a Cfg,
    pub packs: &'a [Pack],
    pub homes: &'a SecondaryMap<Value, Block>,
    pub positions: &'a SecondaryMap<Value, u32>,
    /// For each pack that is an operation, its result.
    pub vectors: Vec<Option<Value>>,
    /// New instructions, by the scalar that they follow.
    pub after: FxHashMap<Value, Vec<Value>>,
}

impl Emitter<'_> {
    /// Gives the vector and the lane that each packed scalar can be found in.
    pub fn run(&mut self) -> FxHashMap<Value, (Value, u16)> {
        // All results get their numbers first, since parameters make cycles.
        self.vectors = self.packs.iter().map(|pack| pack.operands.as_ref().map(|_| self.declare(pack))).collect();
        for (pack, vector) in self.packs.iter().zip(self.vectors.clone()) {
            if let (Some(operands), Some(vector)) = (&pack.operands, vector) {
                self.define(pack, operands, vector);
            }
        }
        let stores = self.packs.iter().flat_map(|pack| &pack.lanes).filter(|&&lane| self.func.ty(lane) == Type::VOID);
        let stores: FxHashSet<_> = stores.copied().collect();
        for &block in &self.cfg.order {
            for inst in std::mem::take(&mut self.func[block].insts) {
                let kept = (!stores.contains(&inst)).then_some(inst);
                self.func[block].insts.extend(kept.into_iter().chain(self.after.remove(&inst).into_iter().flatten()));
            }
        }
        let packed = self.packs.iter().zip(&self.vectors).filter_map(|(pack, &vector)| Some((&pack.lanes, vector?)));
        packed
            .flat_map(|(lanes, vector)| lanes.iter().zip(0..).map(move |(&scalar, lane)| (scalar, (vector, lane))))
            .collect()
    }

    fn declare(&mut self, pack: &Pack) -> Value {
        let first = self.func[pack.lanes[0]].clone();
        let ty = if first.ty == Type::VOID { first.ty } else { first.ty.with_lanes(pack.lanes.len() as u16) };
        if first.op == Op::Param {
            return self.func.add_param(self.homes[pack.lanes[0]], ty);
        }
        let flags = pack.lanes.iter().fold(first.flags, |flags, &lane| flags & self.func[lane].flags);
        self.func.values.push(Node { ty, flags, ..first })
    }

    fn define(&mut self, pack: &Pack, operands: &[usize], vector: Value) {
        let home = self.homes[pack.lanes[0]];
        if self.func[vector].op == Op::Param {
            for ((from, side), &operand) in
                incoming_edges(self.func, self.cfg, home).collect::<Vec<_>>().into_iter().zip(operands)
            {
                let (arg, built) = self.operand(operand);
                self.func[from].insts.extend(built);
                self.func[from].term.edges_mut()[side].args.push(arg);
            }
            return;
        }
        let last = *pack.lanes.iter().max_by_key(|&&lane| self.positions[lane]).expect("a pack has lanes");
        let address = matches!(self.func[vector].op, Op::Load(_) | Op::Store(_)).then(|| self.func[vector].args[0]);
        let (args, built): (Vec<_>, Vec<_>) = operands.iter().map(|&operand| self.operand(operand)).unzip();
        self.func[vector].args = address.into_iter().chain(args).collect();
        self.after.entry(last).or_default().extend(built.into_iter().flatten().chain([vector]));
    }

    /// The vector for a pack, and the instruction that must be placed before its use, if it has to be put together.
    fn operand(&mut self, index: usize) -> (Value, Option<Value>) {
        let lanes = &self.packs[index].lanes;
        let ty = self.func.ty(lanes[0]);
        let constants: Option<Vec<_>> = lanes.iter().map(|&lane| self.func.as_const(lane)).collect();
        if let Some(vector) = self.vectors[index].or_else(|| constants.map(|bits| self.func.constant_lanes(ty, bits))) {
            return (vector, None);
        }
        let (op, args) =
            if lanes.iter().all(|&lane| lane == lanes[0]) { (Op::Splat, &lanes[..1]) } else { (Op::Build, &lanes[..]) };
        let built = self.func.values.push(Node::new(op, ty.with_lanes(lanes.len() as u16), args));
        (built, Some(built))
    }
}
