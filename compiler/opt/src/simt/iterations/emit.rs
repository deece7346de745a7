//! Puts a loop over whole tiles in front of the scalar body.

use std::ops::Range;

use tandem_ir::{BinaryOp, Block, Builder, Edge, Function, Op, Space, Type, Value};

use super::AXES;
use super::plan::{Carried, Fixed, Plan, Test, part};
use crate::edit::span::Span;
use crate::edit::{counted_loop, interpose};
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
        b.branch(fits, start, Edge::new(header, &first));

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
        let advance = |(&value, carried): (&Value, &Carried)| match carried.step() {
            0 => value,
            step => b.binary_const(BinaryOp::Add, value, step.wrapping_mul(self.tile.lanes.into()) as u64),
        };
        let next: Vec<_> = current.iter().zip(&self.carried).map(advance).collect();
        let fits = self.has_room(&mut b, &args, &next, -1..i64::from(self.tile.lanes) - 1);
        b.branch(fits, Edge::new(tiles, &next), finish);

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
            let address = part(b, parts, ty, lane);
            let (so_far, own) = (b.get(total), b.load(Space::Private, ty, address));
            let sum = b.binary(op, so_far, own);
            b.set(total, sum);
        });
        b.get(total)
    }
}
