//! Puts a loop over whole tiles in front of the scalar body.

use std::ops::Range;

use tandem_ir::{BinaryOp, Block, Builder, Cast, Condition, Edge, Function, Op, Query, Space, Type, Value};

use super::AXES;
use super::carried::{Carried, part};
use super::dependence::Gap;
use super::plan::{Fixed, Plan, Test};
use crate::edit::copy::import_floating;
use crate::edit::span::Span;
use crate::edit::{counted_loop, interpose, sibling};
use crate::facts::Facts;
use crate::simt::vectorize::vectorize;

impl Plan {
    pub fn emit(&self, func: &mut Function, facts: &Facts, sources: &[Block], header: Block) {
        func.slots = self.body.func.slots.clone();
        let top = interpose(func, sources, header);
        func[top].loop_hints = func[header].loop_hints.take();
        let (first, [start, tiles, finish]) = (func[top].params.clone(), [(); 3].map(|()| func.add_block()));
        let mut b = Builder::new(func, top);
        let mut args = b.func.params().to_vec();
        args.extend(self.body.inputs.iter().map(|input| input.pass(&mut b)));
        let fits = self.has_room(&mut b, &args, &first, 0..i64::from(self.tile.lanes) - 1);
        self.go_on(&mut b, fits, [&args, &first], start.into(), Edge::new(header, &first));

        b.block = start;
        for &carried in &self.carried {
            if let Carried::Total { op, ty, parts } = carried {
                let nothing =
                    b.constant(ty.with_lanes(self.tile.lanes), op.identity(ty).expect("totals have an identity"));
                let address = b.push(Op::Slot(parts), Type::PTR, &[]);
                b.store(Space::Private, address, nothing);
            }
        }
        b.jump(tiles, &first);

        b.block = tiles;
        let current: Vec<_> = first.iter().map(|&param| b.func.add_param(tiles, b.func.ty(param))).collect();
        let all = [&args[..], &current].concat();
        vectorize(&mut b, &self.body.func, &all, facts, &self.levels, &self.divergence, (self.unit, self.tile, AXES));
        let next: Vec<_> =
            current.iter().zip(&self.carried).map(|(&value, &carried)| self.advance(&mut b, value, carried)).collect();
        let fits = self.has_room(&mut b, &args, &next, -1..i64::from(self.tile.lanes) - 1);
        self.go_on(&mut b, fits, [&args, &next], Edge::new(tiles, &next), finish.into());

        b.block = finish;
        let mut last: Vec<_> =
            next.iter().zip(&self.carried).map(|(&value, &carried)| self.gather(&mut b, value, carried)).collect();
        if let Some(test) = self.tests.last().filter(|_| self.takes_last_pass) {
            let goes_on = self.holds(&mut b, test, &args, &next, -1..0);
            for (value, &carried) in last.iter_mut().zip(&self.carried) {
                let before = b.binary_const(BinaryOp::Sub, *value, carried.step() as u64);
                *value = b.select(goes_on, *value, before);
            }
        }
        b.jump(header, &last);
    }

    /// What the loop carries after a tile.
    fn advance(&self, b: &mut Builder, value: Value, carried: Carried) -> Value {
        match carried {
            Carried::Counter(step) => {
                b.binary_const(BinaryOp::Add, value, step.wrapping_mul(self.tile.lanes.into()) as u64)
            }
            Carried::Total { .. } => value,
            Carried::Ordered { op, ty, position, terms } => (0..self.tile.lanes).fold(value, |total, lane| {
                let lane = b.constant(Type::I64, lane.into());
                let operand = |row: usize| {
                    let address = (row != position).then(|| part(b, (terms, row), ty, lane));
                    address.map_or(total, |address| b.load(Space::Private, ty, address))
                };
                let operands: Vec<_> = (0..if op == Op::Fma { 3 } else { 2 }).map(operand).collect();
                b.push(op, ty, &operands)
            }),
        }
    }

    /// Goes to the next tile if it fits and its accesses keep apart.
    fn go_on(&self, b: &mut Builder, fits: Value, args: [&[Value]; 2], to_tile: Edge, otherwise: Edge) {
        let roomy = sibling(b);
        b.branch(fits, roomy, otherwise.clone());
        b.block = roomy;
        let keep_apart = self.gaps.iter().fold(b.constant(Type::BOOL, 1), |so_far, gap| {
            let is_wide = self.is_wide(b, gap, &args.concat());
            b.binary(BinaryOp::And, so_far, is_wide)
        });
        b.branch(keep_apart, to_tile, otherwise);
    }

    /// Whether every test goes its usual way in each of the next tile's passes. Where a tile may take the last pass,
    /// the last test need only do so in `leading`, the passes that lead to those.
    fn has_room(&self, b: &mut Builder, args: &[Value], carried: &[Value], leading: Range<i64>) -> Value {
        self.tests.iter().enumerate().fold(b.constant(Type::BOOL, 1), |so_far, (index, test)| {
            let may_fail = self.takes_last_pass && index + 1 == self.tests.len();
            let holds =
                self.holds(b, test, args, carried, if may_fail { leading.clone() } else { 0..self.tile.lanes.into() });
            b.binary(BinaryOp::And, so_far, holds)
        })
    }

    fn is_wide(&self, b: &mut Builder, Gap { bases, near }: &Gap, args: &[Value]) -> Value {
        let [from, to] = bases.map(|base| {
            let address = self.in_first_lane(b, base, args);
            b.cast(Cast::Bitcast, Type::I64, address)
        });
        let distance = b.binary(BinaryOp::Sub, to, from);
        let beyond = b.binary_const(BinaryOp::Sub, distance, near.start as u64);
        let length = b.constant(Type::I64, near.end.abs_diff(near.start));
        b.compare(Condition::ULe, length, beyond)
    }

    /// Computes a value of the body that depends only on its arguments.
    fn in_first_lane(&self, b: &mut Builder, value: Value, args: &[Value]) -> Value {
        let (body, node) = (&self.body.func, &self.body.func[value]);
        match (node.op, body.params().iter().position(|&param| param == value)) {
            (_, Some(index)) => args[index],
            (Op::Query(Query::Lane, _), _) => b.constant(node.ty, 0),
            (op, _) if op.is_floating() => import_floating(b.func, body, value, 0),
            (op, _) => {
                let operands: Vec<_> = node.args.iter().map(|&arg| self.in_first_lane(b, arg, args)).collect();
                b.push(op, node.ty, &operands)
            }
        }
    }

    /// Whether a test goes its usual way in some passes, counted from the one that `carried` is for.
    fn holds(&self, b: &mut Builder, test: &Test, args: &[Value], carried: &[Value], passes: Range<i64>) -> Value {
        let stride = self.carried[test.counter].step();
        let first = b.binary_const(
            BinaryOp::Add,
            carried[test.counter],
            test.offset.wrapping_add(passes.start * stride) as u64,
        );
        let fixed = match test.fixed {
            Fixed::Const(bits) => b.constant(b.ty(first), bits),
            Fixed::Param(index) => args[index],
        };
        Span::new(b, first, stride, passes.count() as u16).compares(b, test.condition, test.moving, fixed, test.wanted)
    }

    /// Adds the lanes' parts to a total.
    fn gather(&self, b: &mut Builder, value: Value, carried: Carried) -> Value {
        let Carried::Total { op, ty, parts } = carried else { return value };
        let (total, bounds) =
            (b.func.vars.push(ty), [0, self.tile.lanes.into()].map(|bound| b.constant(Type::I64, bound)));
        b.set(total, value);
        counted_loop(b, bounds, 1, |b, lane| {
            let address = part(b, (parts, 0), ty, lane);
            let (so_far, own) = (b.get(total), b.load(Space::Private, ty, address));
            let sum = b.binary(op, so_far, own);
            b.set(total, sum);
        });
        b.get(total)
    }
}
