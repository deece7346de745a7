//! Accesses to neighbouring fields, made together.
//!
//! Consecutive records are read or written as plain vectors, and shuffled. Others are moved lane by lane, in pieces that
//! hold several fields.

use tandem_ir::{BinaryOp, Cast, Op, Type, Value};

use super::{Part, Vectorizer};
use crate::simt::adjacent::Run;
use crate::simt::bundles::{Bundle, PIECE_BYTES};

/// Offset and instruction.
type Member = (i64, Value);

impl Vectorizer<'_> {
    pub(super) fn bundle(&mut self, Bundle { run, fields }: &Bundle, row: u16, lanes: Option<Value>) {
        // Whole vectors touch the gaps between lanes, so they need all of them.
        let Some(fields) = fields.filter(|_| lanes.is_none()) else { return self.in_pieces(run, row, lanes) };
        let guard = self.guard(run.base, row);
        self.either_way(guard, |this, holds| match (holds, run.is_store) {
            (true, false) => this.load_records(run, fields, row),
            (true, true) => this.store_records(run, fields, row),
            (false, _) => this.in_pieces(run, row, None),
        });
    }

    fn load_records(&mut self, run: &Run, fields: i64, row: u16) {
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
            self.define_field(inst, row, field);
        }
    }

    fn store_records(&mut self, run: &Run, fields: i64, row: u16) {
        let (lanes, ty) = (i64::from(self.tile.lanes), self.source.ty(self.source[run.anchor()].args[1]));
        let mut members = run.members.clone();
        members.sort();
        let field = |&(_, inst): &(i64, Value)| {
            let stored = self.vector(self.source[inst].args[1], row);
            self.b.cast(Cast::Bitcast, ty, stored)
        };
        let (vectors, base) = (members.iter().map(field).collect::<Vec<_>>(), self.first(run.base, row));
        for start in (0..fields).map(|vector| vector * lanes) {
            let mixed =
                self.shuffle(&vectors, (start..start + lanes).map(|at| (at % fields * lanes + at / fields) as u64));
            let address = self.b.ptr_offset(base, run.start() + start * run.bytes);
            self.store_whole(run.anchor(), run.mem, address, mixed);
        }
    }

    fn in_pieces(&mut self, run: &Run, row: u16, lanes: Option<Value>) {
        let mut members = run.members.clone();
        members.sort();
        let mut rest = &members[..];
        while let [(start, _), ..] = *rest {
            let fills = |bytes: i64| {
                let count = (bytes / run.bytes) as usize;
                (count > 1 && rest.get(count - 1)?.0 == start + bytes - run.bytes).then_some(count)
            };
            let may_transpose = lanes.is_none() && run.bytes >= 4 && self.tile.lanes >= 4;
            let transposed = fills(PIECE_BYTES).filter(|_| may_transpose);
            let piece;
            (piece, rest) = rest.split_at(transposed.or_else(|| fills(8)).unwrap_or(1));
            match transposed {
                Some(_) if run.is_store => self.store_transposed(run, piece, row),
                Some(_) => self.load_transposed(run, piece, row),
                None => self.as_word(run, piece, row, lanes),
            }
        }
    }

    /// The bits that a store writes, as integers.
    fn field(&mut self, store: Value, row: u16) -> Value {
        let stored = self.vector(self.source[store].args[1], row);
        self.b.cast(Cast::Bitcast, self.b.ty(stored).as_int(), stored)
    }

    fn define_field(&mut self, load: Value, row: u16, bits: Value) {
        let field = self.b.cast(Cast::Bitcast, self.source.ty(load), bits);
        self.define(load, row, Part::Vector, field);
    }

    /// One gather or scatter of integers that hold the whole piece.
    fn as_word(&mut self, run: &Run, piece: &[Member], row: u16, lanes: Option<Value>) {
        let (base, indices, scale) = self.base_and_indices(run.base, row);
        let (base, mem) = (self.b.ptr_offset(base, piece[0].0), run.mem);
        let [part, whole] = [1, piece.len()].map(|count| Type::int(8 * run.bytes as u16 * count as u16));
        let shift = |offset: i64| 8 * (offset - piece[0].0) as u64;
        if run.is_store {
            let word = piece.iter().fold(self.b.constant(self.wide(whole), 0), |word, &(offset, inst)| {
                let field = self.field(inst, row);
                let field = self.b.cast(Cast::ZExt, whole, field);
                let field = self.b.binary_const(BinaryOp::Shl, field, shift(offset));
                self.b.binary(BinaryOp::Or, word, field)
            });
            let args: Vec<_> = [base, indices, word].into_iter().chain(lanes).collect();
            self.b.push(Op::Scatter { scale, mem }, Type::VOID, &args);
            return;
        }
        let args: Vec<_> = [base, indices].into_iter().chain(lanes).collect();
        let word = self.b.push(Op::Gather { scale, mem }, self.wide(whole), &args);
        for &(offset, inst) in piece {
            let field = self.b.binary_const(BinaryOp::LShr, word, shift(offset));
            let field = self.b.cast(Cast::Trunc, part, field);
            self.define_field(inst, row, field);
        }
    }

    fn piece_addresses(&mut self, run: &Run, piece: &[Member], row: u16) -> Vec<Value> {
        let (bases, lanes) = (self.operand(run.base, row, 0), self.tile.lanes);
        let address = |lane: u16| {
            let lane = self.b.constant(Type::I64, lane.into());
            let base = self.fetch(bases, lane);
            self.b.ptr_offset(base, piece[0].0)
        };
        (0..lanes).map(address).collect()
    }

    /// Transposes each square that the vectors form side by side. Processors do that within their registers.
    fn transpose(&mut self, vectors: &[Value]) -> Vec<Value> {
        let (side, lanes) = (vectors.len() as u64, u64::from(self.tile.lanes));
        let result = |at| self.shuffle(vectors, (0..lanes).map(|lane| lane % side * lanes + lane / side * side + at));
        (0..side).map(result).collect()
    }

    fn load_transposed(&mut self, run: &Run, piece: &[Member], row: u16) {
        let (addresses, side) = (self.piece_addresses(run, piece, row), piece.len());
        let ty = Type::int(8 * run.bytes as u16).with_lanes(side as u16);
        let line = |first: usize| {
            let own = addresses[first..].iter().step_by(side);
            let mut parts: Vec<_> = own.map(|&address| self.b.load(run.mem, ty, address)).collect();
            while let [low, _, ..] = parts[..] {
                let lanes = 2 * u64::from(self.b.ty(low).lanes);
                parts = parts.chunks(2).map(|pair| self.shuffle(pair, 0..lanes)).collect();
            }
            parts[0]
        };
        let lines: Vec<_> = (0..side).map(line).collect();
        for (field, &(_, inst)) in self.transpose(&lines).into_iter().zip(piece) {
            self.define_field(inst, row, field);
        }
    }

    fn store_transposed(&mut self, run: &Run, piece: &[Member], row: u16) {
        let fields: Vec<_> = piece.iter().map(|&(_, inst)| self.field(inst, row)).collect();
        let (lines, side) = (self.transpose(&fields), piece.len());
        for (lane, address) in self.piece_addresses(run, piece, row).into_iter().enumerate() {
            let start = (lane / side * side) as u64;
            let own = self.shuffle(&[lines[lane % side]], start..start + side as u64);
            self.b.store(run.mem, address, own);
        }
    }
}
