//! The operations of a sub-group that is one row of a tile.

use rustc_hash::FxHashMap;
use tandem_ir::{BinaryOp, Op, Query, SubGroupOp, Type, Value};

use super::{Part, Vectorizer};
use crate::analysis::trips::evaluate;
use crate::simt::divergence::Form;

/// The longest chain of operations from a member's own number to that of its partner.
const MAX_DEPTH: u32 = 8;

impl Vectorizer<'_> {
    pub(super) fn in_sub_group(&mut self, op: SubGroupOp, inst: Value, row: u16, lanes: Option<Value>) {
        let args = &self.source[inst].args;
        let result = match op {
            // The lanes are in step already.
            SubGroupOp::Wait => return,
            SubGroupOp::Ballot => {
                let votes = self.vector(args[0], row);
                let votes = lanes.map_or(votes, |lanes| self.b.binary(BinaryOp::And, votes, lanes));
                self.b.push(Op::MaskBits, Type::I64, &[votes])
            }
            SubGroupOp::Shuffle if self.form(inst) == Form::UNIFORM => self.broadcast(args[0], args[1], row),
            SubGroupOp::Shuffle => self.exchange(args[0], args[1], row),
        };
        self.define(inst, row, if self.form(inst) == Form::UNIFORM { Part::First } else { Part::Vector }, result);
    }

    fn last_member(&self) -> u64 {
        u64::from(self.tile.lanes) - 1
    }

    fn broadcast(&mut self, value: Value, member: Value, row: u16) -> Value {
        if let Some(member) = self.source.as_const(member) {
            let vector = self.vector(value, row);
            return self.b.push(Op::Extract((member & self.last_member()) as u16), Type::I32, &[vector]);
        }
        let (all, member) = (self.operand(value, row, 0), self.first(member, row));
        let member = self.b.binary_const(BinaryOp::And, member, self.last_member());
        let lane = self.b.resize(Type::I64, member, false);
        self.fetch(all, lane)
    }

    fn exchange(&mut self, value: Value, member: Value, row: u16) -> Value {
        let vector = self.vector(value, row);
        if let Some(pattern) = self.fixed_partners(member) {
            return self.shuffle(&[vector], pattern);
        }
        let members = self.vector(member, row);
        let members = self.b.binary_const(BinaryOp::And, members, self.last_member());
        let lanes = u64::from(self.tile.lanes);
        let table = self.shuffle(&[vector], (0..lanes.max(8)).map(|lane| lane % lanes));
        self.b.push(Op::Lookup, self.b.ty(vector), &[members, table])
    }

    fn fixed_partners(&self, member: Value) -> Option<Vec<u64>> {
        let own = self.own_number(member, MAX_DEPTH)?;
        let partner = |lane| evaluate(self.source, &FxHashMap::from_iter([(own, lane)]), member, MAX_DEPTH);
        (0..=self.last_member()).map(|lane| Some(partner(lane)? & self.last_member())).collect()
    }

    /// The query for a member's own number, among the operands that a value is computed from.
    fn own_number(&self, value: Value, depth: u32) -> Option<Value> {
        let node = &self.source[value];
        match node.op {
            Op::Query(Query::SubGroupLane, _) => Some(value),
            op if op.is_pure() && depth > 0 => node.args.iter().find_map(|&arg| self.own_number(arg, depth - 1)),
            _ => None,
        }
    }
}
