//! Control flow for a tile.
//!
//! *Following* copies the source's branches as they are, under one fixed mask. A branch at which lanes may part first
//! tests whether they all agree, as they mostly do, and goes on following. Otherwise the nodes up to the join are
//! *serialized*: each gathers the lanes that reach it, runs under their mask, and is skipped if there are none.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tandem_ir::{BinaryOp, Block, Edge, Op, Terminator, Type, Value, Var};

use super::{Mask, Part, Vectorizer};
use crate::analysis::loops::LoopId;
use crate::analysis::{contains_op, size};
use crate::edit::sibling;
use crate::simt::divergence::{Form, has_vector_form};
use crate::simt::levels::{Level, Place};

/// Pure code up to this size is run under an empty mask rather than tested for.
const MAX_UNGUARDED_SIZE: usize = 12;

/// One walk along the source's branches.
struct Walk<'m> {
    mask: &'m Mask,
    /// The loop that it keeps to, within serialized code.
    within: Option<LoopId>,
    end: Block,
    copies: FxHashMap<Block, Block>,
    pending: Vec<Block>,
}

impl Vectorizer<'_> {
    /// Follows the source from `start`, and jumps to `end` on returning or on leaving `within`.
    pub(super) fn follow(&mut self, start: Block, mask: &Mask, within: Option<LoopId>, end: Block) {
        let mut walk = Walk { mask, within, end, copies: FxHashMap::default(), pending: Vec::new() };
        let was_cold = self.b.func[self.b.block].cold;
        self.go_to(&mut walk, Some(start));
        while let Some(block) = walk.pending.pop() {
            self.b.block = walk.copies[&block];
            self.b.func[self.b.block].cold = was_cold || self.source[block].cold;
            match self
                .levels
                .loops
                .headed_by(block)
                .filter(|&id| self.parts_in(id) && !self.is_worth_following(id, mask))
            {
                Some(id) => {
                    let join = self.serialize_from(self.levels.of_loop(id), |this| this.serialize_loop(id, mask));
                    self.go_to(&mut walk, join);
                }
                None => self.follow_block(&mut walk, block),
            }
        }
    }

    fn parts_in(&self, id: LoopId) -> bool {
        self.divergence.parts_at(self.levels.of_loop(id))
    }

    /// Whether to run a loop unmasked until its lanes first disagree. Each branch that ends that needs a masked copy.
    fn is_worth_following(&self, id: LoopId, mask: &Mask) -> bool {
        let leaves = |&&block: &&Block| {
            let place = self.levels.of_block(block);
            self.divergence.parts_at(place) && self.levels.way_to_join(place).any(|at| at == self.levels.of_loop(id))
        };
        let branches = self.levels.loops[id].blocks.iter().filter(leaves).count();
        let blocks = self.levels.blocks_until_join(self.levels.of_loop(id));
        matches!(mask, Mask::Full) && branches <= 2 && (branches + 1) * size(self.source, &blocks) <= self.copies_left
    }

    /// Jumps to the copy of a block; `None` is the end.
    fn go_to(&mut self, walk: &mut Walk, block: Option<Block>) {
        let copy = block.map_or(walk.end, |block| {
            *walk.copies.entry(block).or_insert_with(|| {
                walk.pending.push(block);
                self.b.func.add_block()
            })
        });
        self.b.jump(copy, &[]);
    }

    fn follow_block(&mut self, walk: &mut Walk, block: Block) {
        self.instructions(block, walk.mask);
        self.b.pos = self.source[block].term_pos;
        let place = self.levels.of_block(block);
        match &self.source[block].term {
            Terminator::Jump(edge) => self.follow_edge(walk, edge),
            Terminator::Branch(condition, [yes, no]) if !self.divergence.parts_at(place) => {
                let condition = self.first(*condition, 0);
                self.follow_edge_if(walk, condition, yes);
                self.follow_edge(walk, no);
            }
            Terminator::Branch(condition, edges) => {
                if self.may_copy(place, walk.mask) {
                    for (edge, wanted) in edges.iter().zip([true, false]) {
                        let rows = self.rows_of(*condition).map(|row| self.is_everywhere(*condition, row, wanted));
                        let rows: Vec<_> = rows.collect();
                        let agree = rows[1..].iter().fold(rows[0], |all, &row| self.b.binary(BinaryOp::And, all, row));
                        self.follow_edge_if(walk, agree, edge);
                    }
                }
                let join = self.serialize_from(place, |this| this.distribute(block, walk.mask));
                self.go_to(walk, join);
            }
            Terminator::Return(_) | Terminator::Stop => self.go_to(walk, None),
        }
    }

    /// Whether the code up to a join gets an unmasked copy.
    fn may_copy(&mut self, place: Place, mask: &Mask) -> bool {
        let blocks = self.levels.blocks_until_join(place);
        let size = size(self.source, &blocks);
        let gains =
            self.levels.join(place).is_none() || contains_op(self.source, &blocks, |op| !op.is_pure()) || size > 40;
        let left = self.copies_left.checked_sub(size).filter(|_| gains && matches!(mask, Mask::Full));
        left.inspect(|&left| self.copies_left = left).is_some()
    }

    fn follow_edge_if(&mut self, walk: &mut Walk, condition: Value, edge: &Edge) {
        let (taken, otherwise) = (sibling(&mut self.b), sibling(&mut self.b));
        self.b.branch(condition, taken, otherwise);
        self.b.block = taken;
        self.follow_edge(walk, edge);
        self.b.block = otherwise;
    }

    fn follow_edge(&mut self, walk: &mut Walk, edge: &Edge) {
        if walk.within.is_some_and(|id| !self.levels.loops.contains(id, edge.to)) {
            let lanes = self.rows(walk.mask);
            self.send(edge, &lanes, true);
            return self.go_to(walk, None);
        }
        self.pass_arguments(edge, None);
        self.go_to(walk, Some(edge.to));
    }

    /// Sets a block's parameters: in all lanes, or only in these.
    fn pass_arguments(&mut self, edge: &Edge, only: Option<&[Value]>) {
        let mut passed = Vec::new();
        for (&param, &arg) in self.source[edge.to].params.iter().zip(&edge.args) {
            for (row, part) in self.parts_of(param) {
                let mut new = match part {
                    Part::First => self.first(arg, row),
                    Part::Guard => self.guard(arg, row).unwrap_or_else(|| self.b.constant(Type::BOOL, 1)),
                    Part::Vector => self.vector(arg, row),
                };
                if let Some(rows) = only {
                    let mut lanes =
                        if self.divergence.shape(param).per_row { rows[usize::from(row)] } else { self.union(rows) };
                    if part != Part::Vector {
                        // Such a parameter is reached on one way at a time.
                        lanes = self.b.push(Op::Any, Type::BOOL, &[lanes]);
                    }
                    let old = self.held(param, row, part);
                    new = self.b.select(lanes, new, old);
                }
                passed.push((param, row, part, new));
            }
        }
        passed.into_iter().for_each(|(param, row, part, new)| self.define(param, row, part, new));
    }

    /// The ways in which each row of a parameter is held.
    fn parts_of(&self, param: Value) -> impl Iterator<Item = (u16, Part)> + use<> {
        let parts: &[Part] = match self.form(param) {
            Form::Linear(_) => &[Part::First],
            Form::Likely(_) => &[Part::First, Part::Guard, Part::Vector],
            Form::Varying | Form::Unseen => &[Part::Vector],
        };
        self.rows_of(param).flat_map(move |row| parts.iter().map(move |&part| (row, part)))
    }

    fn rows(&mut self, mask: &Mask) -> SmallVec<[Value; 4]> {
        match mask {
            Mask::Full => (0..self.tile.rows).map(|_| self.b.constant(self.wide(Type::BOOL), 1)).collect(),
            Mask::Rows(rows) => rows.clone(),
        }
    }

    fn mask_var(&mut self, block: Block, row: u16) -> Var {
        let ty = self.wide(Type::BOOL);
        *self.masks.entry((block, row)).or_insert_with(|| self.b.func.vars.push(ty))
    }

    /// The lanes that wait to enter a block.
    fn waiting(&mut self, block: Block) -> SmallVec<[Value; 4]> {
        let rows = 0..self.tile.rows;
        let get = |row| {
            let var = self.mask_var(block, row);
            self.b.get(var)
        };
        rows.map(get).collect()
    }

    fn set_waiting(&mut self, block: Block, rows: &[Value]) {
        for (row, &lanes) in (0..).zip(rows) {
            let var = self.mask_var(block, row);
            self.b.set(var, lanes);
        }
    }

    fn clear_waiting(&mut self, block: Block) {
        let none = self.b.constant(self.wide(Type::BOOL), 0);
        self.set_waiting(block, &vec![none; self.tile.rows.into()]);
    }

    /// Forgets what an earlier visit left in a node.
    fn reset(&mut self, node: Block) {
        self.clear_waiting(node);
        for &param in &self.source[node].params {
            for (row, part) in self.parts_of(param) {
                let nothing = self.b.func.undef(self.type_of(param, part));
                self.define(param, row, part, nothing);
            }
        }
    }

    /// Has these lanes take an edge. With `blend`, others may have arrived before.
    fn send(&mut self, edge: &Edge, lanes: &[Value], blend: bool) {
        self.pass_arguments(edge, blend.then_some(lanes));
        let earlier = self.waiting(edge.to);
        let all: Vec<_> = earlier.iter().zip(lanes).map(|(&a, &b)| self.b.binary(BinaryOp::Or, a, b)).collect();
        self.set_waiting(edge.to, &all);
    }

    /// Sends each lane of a block along its edge.
    fn distribute(&mut self, block: Block, mask: &Mask) {
        let (term, lanes) = (&self.source[block].term, self.rows(mask));
        let mut shares = vec![lanes.clone(); term.edges().len()];
        if let Terminator::Branch(condition, _) = term {
            for (row, &on) in lanes.iter().enumerate() {
                let holds = self.vector(*condition, row as u16);
                let fails = self.b.not(holds);
                [shares[0][row], shares[1][row]] = [holds, fails].map(|side| self.b.binary(BinaryOp::And, on, side));
            }
        }
        // A back edge goes last, as it overwrites values that the other edge may pass on.
        let mut edges: Vec<_> = term.edges().iter().zip(shares).collect();
        edges.sort_by_key(|(edge, _)| self.levels.loops.headed_by(edge.to).is_some());
        for (edge, lanes) in edges {
            let leaves_loop =
                self.levels.loops.innermost(block).is_some_and(|id| !self.levels.loops.contains(id, edge.to));
            let is_join =
                self.levels.cfg.predecessors(edge.to).len() > 1 && self.levels.loops.headed_by(edge.to).is_none();
            self.send(edge, &lanes, leaves_loop || is_join);
        }
    }

    /// Serializes from a node, which `start` emits, to the block where its lanes meet again; `None` if they never do.
    fn serialize_from(&mut self, place: Place, start: impl FnOnce(&mut Self)) -> Option<Block> {
        let way: Vec<_> = self.levels.way_to_join(place).map(|place| (place, self.levels.between(place))).collect();
        let join = way.last().and_then(|&(last, _)| self.levels.join(last));
        let first: Vec<_> = way.iter().flat_map(|(_, nodes)| self.outermost(nodes)).chain(join).collect();
        first.into_iter().for_each(|node| self.reset(node));
        way[1..].iter().for_each(|&((_, header), _)| self.clear_waiting(header));
        start(self);
        for (index, (place, nodes)) in way.iter().enumerate() {
            if let Some(id) = self.levels.inner_loop(*place).filter(|_| index > 0) {
                // The lanes that did not leave in the first pass go round again.
                let again = self.waiting(place.1);
                let any = self.union(&again);
                self.if_any(any, |this| this.serialize_loop(id, &Mask::Rows(again)));
            }
            self.serialize(place.0, nodes, None);
        }
        join
    }

    /// The nodes that none of the others dominates. A node is reset only where its dominator runs, so that its mask is
    /// not alive through all the code before.
    fn outermost(&self, mut nodes: &[Block]) -> Vec<Block> {
        let next = || {
            let (&first, rest) = nodes.split_first()?;
            nodes = &rest[self.dominated(first, rest)..];
            Some(first)
        };
        std::iter::from_fn(next).collect()
    }

    /// How many of the nodes that follow one it dominates.
    fn dominated(&self, node: Block, rest: &[Block]) -> usize {
        rest.partition_point(|&other| self.levels.cfg.dominates(node, other))
    }

    /// Runs the nodes of a level in order. The first runs under `first_mask`, if there is one.
    fn serialize(&mut self, level: Level, nodes: &[Block], first_mask: Option<&Mask>) {
        /// A node whose dominated nodes are being emitted.
        struct Open {
            node: Block,
            mask: Mask,
            skip: Option<Block>,
        }
        let mut open: Vec<Open> = Vec::new();
        let close = |this: &mut Self, done: Open| {
            if let Some(skip) = done.skip {
                this.b.jump(skip, &[]);
                this.b.block = skip;
            }
        };
        for (index, &node) in nodes.iter().enumerate() {
            while let Some(done) = open.pop_if(|above| !self.levels.cfg.dominates(above.node, node)) {
                close(self, done);
            }
            let below = index + 1..index + 1 + self.dominated(node, &nodes[index + 1..]);
            let inherited = open.last().filter(|above| self.levels.join((level, above.node)) == Some(node));
            let (mask, skip) = match inherited.map(|above| &above.mask).or(first_mask.filter(|_| index == 0)) {
                Some(mask) => (mask.clone(), None),
                None => self.enter(level, &nodes[index..below.end]),
            };
            self.outermost(&nodes[below]).into_iter().for_each(|node| self.reset(node));
            match self.levels.inner_loop((level, node)) {
                Some(id) => self.serialize_loop(id, &mask),
                None => {
                    self.instructions(node, &mask);
                    self.distribute(node, &mask);
                }
            }
            open.push(Open { node, mask, skip });
        }
        open.into_iter().rev().for_each(|done| close(self, done));
    }

    /// The mask of the first of `nodes`, which dominates the others, and the block that skips them all if it is empty.
    fn enter(&mut self, level: Level, nodes: &[Block]) -> (Mask, Option<Block>) {
        let lanes = self.waiting(nodes[0]);
        let is_light = nodes.len() <= MAX_UNGUARDED_SIZE
            && nodes.iter().all(|&node| self.levels.inner_loop((level, node)).is_none())
            && size(self.source, nodes) <= MAX_UNGUARDED_SIZE
            && !contains_op(self.source, nodes, |op| !has_vector_form(op));
        if is_light {
            return (Mask::Rows(lanes), None);
        }
        let (union, inside, skip) = (self.union(&lanes), sibling(&mut self.b), sibling(&mut self.b));
        let any = self.b.push(Op::Any, Type::BOOL, &[union]);
        self.b.branch(any, inside, skip);
        self.b.block = inside;
        self.b.func[inside].cold |= self.source[nodes[0]].cold;
        (Mask::Rows(lanes), Some(skip))
    }

    /// Runs a loop, whose parameters are set, until all these lanes have been sent to its exits.
    fn serialize_loop(&mut self, id: LoopId, mask: &Mask) {
        let (header, after) = (self.levels.loops[id].header, sibling(&mut self.b));
        if !self.parts_in(id) {
            self.follow(header, mask, Some(id), after);
            self.b.block = after;
            return;
        }
        let (lanes, top) = (self.rows(mask), sibling(&mut self.b));
        self.set_waiting(header, &lanes);
        self.b.jump(top, &[]);
        self.b.block = top;
        let (lanes, nodes) = (self.waiting(header), self.levels.nodes(Some(id)));
        self.clear_waiting(header);
        self.serialize(Some(id), nodes, Some(&Mask::Rows(lanes)));
        let again = self.waiting(header);
        let union = self.union(&again);
        let any = self.b.push(Op::Any, Type::BOOL, &[union]);
        self.b.branch(any, top, after);
        self.b.block = after;
    }
}
