//! Loads and stores for a tile, by the cheapest means that their stride allows.

use std::rc::Rc;

use tandem_ir::{BinaryOp, Block, Cast, Condition, Flags, Mem, Node, Op, Space, Type, Value};

use super::{Mask, Part, Vectorizer};
use crate::analysis::memory::{Object, places, split_offset};
use crate::edit::sibling;
use crate::simt::adjacent::{Run, runs};
use crate::simt::divergence::Form;

const CACHE_LINE: u64 = 64;

/// The most fields in a record that is loaded whole and shuffled.
const MAX_FIELDS: i64 = 16;

/// Accesses to the fields of consecutive records.
pub(super) struct Interleaved {
    run: Run,
    /// The size of a record, in fields.
    fields: i64,
}

impl Vectorizer<'_> {
    /// Notes which accesses of a block are made together. That touches the gaps between lanes, so it needs all of them.
    pub(super) fn find_interleaved(&mut self, block: Block, mask: &Mask) {
        self.source[block].insts.iter().for_each(|&inst| self.interleaved[inst] = None);
        let record_size = |base: Value, bytes: i64| match (self.form(base), mask) {
            (Form::Linear(stride), Mask::Full)
                if stride % bytes == 0 && (2..=MAX_FIELDS).contains(&(stride / bytes)) =>
            {
                Some(stride)
            }
            _ => None,
        };
        for run in runs(self.source, block, record_size) {
            let (fields, used) = (self.stride(run.base) / run.bytes, run.members.len() as i64);
            let same_rows = run.members.iter().all(|&(_, inst)| self.rows_of(inst) == self.rows_of(run.anchor()));
            if same_rows && fields <= used * if run.is_store { 1 } else { 4 } {
                let shared = Rc::new(Interleaved { run, fields });
                shared.run.members.iter().for_each(|&(_, inst)| self.interleaved[inst] = Some(shared.clone()));
            }
        }
    }

    pub(super) fn access(&mut self, inst: Value, node: &Node, row: u16, lanes: Option<Value>) {
        if let Some(shared) = self.interleaved[inst].clone() {
            match (inst == shared.run.anchor(), shared.run.is_store) {
                (true, false) => self.load_records(&shared, row),
                (true, true) => self.store_records(&shared, row),
                (false, _) => {}
            }
            return;
        }
        let (Op::Load(mem) | Op::Store(mem)) = node.op else { unreachable!("`{}` is no access", node.op) };
        let (address, stored) = (node.args[0], node.args.get(1).map(|&value| self.vector(value, row)));
        let ty = stored.map_or(self.wide(node.ty), |stored| self.b.ty(stored));
        let access = Access { inst, row, mem, ty, stored, lanes };
        let is_direct = self.form(address).stride().is_some_and(|stride| {
            stride.unsigned_abs() == u64::from(ty.lane_bytes()) || stride == 0 && (stored.is_none() || lanes.is_none())
        });
        match (is_direct, is_direct.then(|| self.guard(address, row)).flatten()) {
            (true, None) => self.direct(access, address),
            (false, _) => self.indexed(access, address),
            (true, Some(holds)) => {
                let [usual, rare, after] = [(); 3].map(|()| sibling(&mut self.b));
                self.b.func[rare].cold = true;
                self.b.branch(holds, usual, rare);
                for (block, emit) in [(usual, Self::direct as fn(&mut Self, Access, Value)), (rare, Self::indexed)] {
                    self.b.block = block;
                    emit(self, access, address);
                    self.b.jump(after, &[]);
                }
                self.b.block = after;
            }
        }
    }

    /// Lanes at one address, or side by side in either direction.
    fn direct(&mut self, access @ Access { inst, row, mem, ty, .. }: Access, address: Value) {
        let stride = self.stride(address);
        let start = if stride < 0 { self.last(address, row) } else { self.first(address, row) };
        let in_order = |this: &mut Self, vector: Value| {
            if stride < 0 { this.shuffle(&[vector], (0..ty.lanes.into()).rev()) } else { vector }
        };
        let [stored, mut lanes] =
            [access.stored, access.lanes].map(|vector| vector.map(|vector| in_order(self, vector)));
        let owns_surroundings = !mem.volatile && self.is_in_arena(address);
        let loaded = match stored {
            Some(stored) if stride == 0 => {
                let last = self.b.push(Op::Extract(ty.lanes - 1), ty.lane_type(), &[stored]);
                return self.b.store(mem, start, last);
            }
            Some(mut stored) => {
                if let Some(lanes) = lanes.take_if(|_| owns_surroundings) {
                    let old = self.b.load(mem, ty, start);
                    stored = self.b.select(lanes, stored, old);
                }
                return match lanes {
                    Some(lanes) => _ = self.b.push(Op::Store(mem), Type::VOID, &[start, stored, lanes]),
                    None => self.store_whole(inst, mem, start, stored),
                };
            }
            None if stride == 0 => {
                let scalar = self.b.load(mem, ty.lane_type(), start);
                self.splat(scalar)
            }
            None => {
                let args: Vec<_> = [start].into_iter().chain(lanes.filter(|_| !owns_surroundings)).collect();
                let loaded = self.b.push(Op::Load(mem), ty, &args);
                in_order(self, loaded)
            }
        };
        self.define(inst, row, Part::Vector, loaded);
    }

    /// Large results go past the caches, which spares reading the lines that they overwrite.
    fn store_whole(&mut self, inst: Value, mem: Mem, address: Value, vector: Value) {
        let object = self.objects.of(self.source, self.source[inst].args[0]);
        let is_output = matches!(object, Object::Param(param) if self.facts.pointee(param).exclusive)
            && object.space(self.facts) == Some(Space::Global);
        let is_never_read = || {
            let mut touched = self.source.instructions().flat_map(|inst| places(self.source, &self.source[inst]));
            !touched.any(|place| !place.is_written && self.objects.of(self.source, place.address) == object)
        };
        let fills_lines = u64::from(self.b.ty(vector).bytes()) >= CACHE_LINE && !mem.volatile;
        if !(self.facts.outgrows_caches && is_output && fills_lines && is_never_read()) {
            return self.b.store(mem, address, vector);
        }
        let number = self.b.cast(Cast::Bitcast, Type::I64, address);
        let offset = self.b.binary_const(BinaryOp::And, number, CACHE_LINE - 1);
        let is_aligned = self.b.compare_const(Condition::Eq, offset, 0);
        let [aligned, unaligned, after] = [(); 3].map(|()| sibling(&mut self.b));
        self.b.branch(is_aligned, aligned, unaligned);
        for (block, flags) in [(aligned, Flags::STREAMING), (unaligned, Flags::empty())] {
            self.b.block = block;
            self.b.push_flagged(Op::Store(mem), Type::VOID, &[address, vector], flags);
            self.b.jump(after, &[]);
        }
        self.b.block = after;
    }

    /// Local and private memory belong to this thread and have a margin, so lanes that are off need no mask there.
    fn is_in_arena(&self, address: Value) -> bool {
        match self.objects.of(self.source, address) {
            Object::Slot(_) => true,
            object => object.space(self.facts) == Some(Space::Local),
        }
    }

    fn indexed(&mut self, Access { inst, row, mem, ty, stored, lanes }: Access, address: Value) {
        let (base, indices, scale) = self.base_and_indices(address, row);
        let args: Vec<_> = [base, indices].into_iter().chain(stored).chain(lanes).collect();
        if stored.is_some() {
            self.b.push(Op::Scatter { scale, mem }, Type::VOID, &args);
        } else {
            let loaded = self.b.push(Op::Gather { scale, mem }, ty, &args);
            self.define(inst, row, Part::Vector, loaded);
        }
    }

    pub(super) fn base_and_indices(&mut self, address: Value, row: u16) -> (Value, Value, u8) {
        if let Form::Linear(stride) = self.form(address) {
            let fits = stride.checked_mul(self.tile.lanes.into()).is_some_and(|span| i32::try_from(span).is_ok());
            return (self.first(address, row), self.steps(if fits { Type::I32 } else { Type::I64 }, stride), 1);
        }
        let (pointer, offset) = split_offset(self.source, address);
        let node = &self.source[pointer];
        if node.op != Op::PtrAdd || self.form(node.args[0]) != Form::UNIFORM {
            let pointers = self.vector(pointer, row);
            return (self.b.constant(Type::PTR, offset as u64), self.b.cast(Cast::Bitcast, Type::I64, pointers), 1);
        }
        let (base, bytes) = (self.first(node.args[0], row), &self.source[node.args[1]]);
        let (index, scale) = match (bytes.op, bytes.args.get(1).and_then(|&count| self.source.as_const(count))) {
            (Op::Binary(BinaryOp::Shl), Some(count @ ..=3)) => (bytes.args[0], 1 << count),
            _ => (node.args[1], 1),
        };
        let indices = match (self.source[index].op, &self.source[index].args[..]) {
            (Op::Cast(cast @ (Cast::SExt | Cast::ZExt)), &[narrow])
                if self.source.ty(narrow).bits() < 32 || cast == Cast::SExt =>
            {
                let narrow = self.vector(narrow, row);
                self.b.cast(cast, Type::I32, narrow)
            }
            _ => self.vector(index, row),
        };
        (self.b.ptr_offset(base, offset), indices, scale)
    }

    pub(super) fn shuffle(&mut self, vectors: &[Value], pattern: impl IntoIterator<Item = u64>) -> Value {
        let pattern = self.b.func.constant_lanes(Type::I32, pattern);
        let ty = self.b.ty(pattern).with_lane_type(self.b.ty(vectors[0]));
        self.b.push(Op::Shuffle, ty, &[&[pattern], vectors].concat())
    }

    fn load_records(&mut self, Interleaved { run, fields }: &Interleaved, row: u16) {
        let (lanes, ty) = (i64::from(self.tile.lanes), self.wide(self.source.ty(run.anchor())));
        // The last vector is moved back to end with the last field that is read, since memory may end there.
        let total = (lanes - 1) * fields + run.span() / run.bytes;
        let starts: Vec<_> = (0..total).step_by(lanes as usize).map(|start| start.min(total - lanes)).collect();
        let base = self.first(run.base, row);
        let load = |start: &i64| {
            let address = self.b.ptr_offset(base, run.start() + start * run.bytes);
            self.b.load(run.mem, ty, address)
        };
        let vectors: Vec<_> = starts.iter().map(load).collect();
        for &(offset, inst) in &run.members {
            let elements = (0..lanes).map(|lane| lane * fields + (offset - run.start()) / run.bytes);
            let field = self
                .shuffle(&vectors, elements.map(|at| (at / lanes * lanes + at - starts[(at / lanes) as usize]) as u64));
            let field = self.b.cast(Cast::Bitcast, self.source.ty(inst), field);
            self.define(inst, row, Part::Vector, field);
        }
    }

    fn store_records(&mut self, Interleaved { run, fields }: &Interleaved, row: u16) {
        let (lanes, ty) = (i64::from(self.tile.lanes), self.source.ty(self.source[run.anchor()].args[1]));
        let mut members = run.members.clone();
        members.sort();
        let field = |&(_, inst): &(i64, Value)| {
            let stored = self.vector(self.source[inst].args[1], row);
            self.b.cast(Cast::Bitcast, ty, stored)
        };
        let (vectors, base) = (members.iter().map(field).collect::<Vec<_>>(), self.first(run.base, row));
        for start in (0..*fields).map(|vector| vector * lanes) {
            let mixed =
                self.shuffle(&vectors, (start..start + lanes).map(|at| (at % fields * lanes + at / fields) as u64));
            let address = self.b.ptr_offset(base, run.start() + start * run.bytes);
            self.store_whole(run.anchor(), run.mem, address, mixed);
        }
    }
}

/// One row of a load or a store.
#[derive(Clone, Copy)]
struct Access {
    inst: Value,
    row: u16,
    mem: Mem,
    ty: Type,
    stored: Option<Value>,
    lanes: Option<Value>,
}
