//! Follows a value that was loaded against a promise, and reports the load once the value comes to matter.
//!
//! Designs pad their loops with idle iterations to keep a `safelen`, and what those read is thrown away.
//!
//! Such a value has a *token* that is not zero: the load's site, the iterations since the store, and the offset.

use cranelift_entity::SecondaryMap;
use tandem_ir::{BinaryOp, Block, Builder, Condition, Function, Node, Op, Type, Value};

use super::{add_companions, before_branches};
use crate::report::Reporter;
use crate::spans::pass_companions;

const SITE_SHIFT: u64 = 48;
const DISTANCE_SHIFT: u64 = 32;
const MAX_DISTANCE: u64 = 0xffff;

pub struct Stale {
    may_be: SecondaryMap<Value, bool>,
    tokens: SecondaryMap<Value, Option<Value>>,
    added: SecondaryMap<Block, Vec<usize>>,
}

pub fn token(b: &mut Builder, site: u64, distance: Value, offset: Value) -> Value {
    let distance = b.binary_const(BinaryOp::UMin, distance, MAX_DISTANCE);
    let (distance, offset) = (
        b.binary_const(BinaryOp::Shl, distance, DISTANCE_SHIFT),
        b.binary_const(BinaryOp::And, offset, u32::MAX.into()),
    );
    let numbers = b.binary(BinaryOp::Or, distance, offset);
    b.binary_const(BinaryOp::Or, numbers, site << SITE_SHIFT)
}

pub fn report_token(b: &mut Builder, token: Value, reporter: &Reporter) {
    let is_stale = b.compare_const(Condition::Ne, token, 0);
    crate::report::rarely(b, is_stale, |b| {
        let [site, upper] = [SITE_SHIFT, DISTANCE_SHIFT].map(|shift| b.binary_const(BinaryOp::LShr, token, shift));
        let numbers = [b.resize(Type::I32, token, false), b.binary_const(BinaryOp::And, upper, MAX_DISTANCE)];
        reporter.report_at(b, site, &numbers);
    });
}

impl Stale {
    pub fn new(func: &mut Function, loads: impl Iterator<Item = Value>) -> Self {
        let (order, mut may_be, mut changed) = (func.reverse_postorder(), SecondaryMap::<Value, bool>::new(), false);
        loads.for_each(|load| (may_be[load], changed) = (true, true));
        while std::mem::take(&mut changed) {
            for &block in &order {
                for &inst in func[block].insts.iter().filter(|&&inst| func[inst].op.is_pure()) {
                    may_be[inst] = func[inst].args.iter().any(|&arg| may_be[arg]);
                }
                for (arg, param) in func.passed_from(block) {
                    changed |= may_be[arg] && !std::mem::replace(&mut may_be[param], true);
                }
            }
        }
        let (tokens, added) = add_companions(func, |param| may_be[param], |_| Type::I64);
        Self { may_be, tokens, added }
    }

    fn of(&self, func: &mut Function, value: Value) -> Value {
        self.tokens[value].unwrap_or_else(|| func.constant(Type::I64, 0))
    }

    /// Any token among some values.
    fn among(&self, b: &mut Builder, values: &[Value]) -> Option<Value> {
        values.iter().filter_map(|&value| self.tokens[value]).reduce(|x, y| b.binary(BinaryOp::UMax, x, y))
    }

    pub fn add(&mut self, b: &mut Builder, load: Value, token: Value) {
        self.tokens[load] = Some(self.tokens[load].map_or(token, |other| b.binary(BinaryOp::UMax, token, other)));
    }

    /// Comes before the instruction.
    pub fn instruction(&mut self, b: &mut Builder, inst: Value, node: &Node, reporter: &Reporter) {
        match (node.op, &node.args[..]) {
            (Op::Select, &[condition, yes, no]) if self.may_be[inst] => {
                let [of_condition, yes, no] = [condition, yes, no].map(|operand| self.of(b.func, operand));
                let chosen = b.select(condition, yes, no);
                self.tokens[inst] = Some(b.binary(BinaryOp::UMax, chosen, of_condition));
            }
            (op, args) if op.is_pure() => self.tokens[inst] = self.among(b, args),
            (_, args) => self.among(b, args).into_iter().for_each(|token| report_token(b, token, reporter)),
        }
    }

    pub fn finish(self, func: &mut Function, reporter: &Reporter) {
        pass_companions(func, &self.added, |func, arg, _| vec![self.of(func, arg)]);
        before_branches(func, |b, condition| {
            self.tokens[condition].into_iter().for_each(|token| report_token(b, token, reporter))
        });
    }
}
