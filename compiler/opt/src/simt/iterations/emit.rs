//! Puts a loop over whole tiles in front of the scalar body.

use tandem_ir::{BinaryOp, Block, Builder, Edge, Function, Op, Space, Type, Value};

use super::AXES;
use super::plan::{Carried, Fixed, Plan, part};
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
        let fits = self.has_room(&mut b, &args, &first);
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
        let advance = |(&value, &carried): (&Value, &Carried)| match carried {
            Carried::Counter(step) => {
                b.binary_const(BinaryOp::Add, value, step.wrapping_mul(self.tile.lanes.into()) as u64)
            }
            Carried::Total { .. } => value,
        };
        let next: Vec<_> = current.iter().zip(&self.carried).map(advance).collect();
        let fits = self.has_room(&mut b, &args, &next);
        b.branch(fits, Edge::new(tiles, &next), finish);

        b.block = finish;
        let last: Vec<_> =
            next.iter().zip(&self.carried).map(|(&value, &carried)| self.gather(&mut b, value, carried)).collect();
        b.jump(header, &last);
    }

    /// Whether every test goes its usual way in each of the next tile's passes.
    fn has_room(&self, b: &mut Builder, args: &[Value], carried: &[Value]) -> Value {
        self.tests.iter().fold(b.constant(Type::BOOL, 1), |so_far, test| {
            let Carried::Counter(stride) = self.carried[test.counter] else { unreachable!("tests are of counters") };
            let first = b.binary_const(BinaryOp::Add, carried[test.counter], test.offset as u64);
            let fixed = match test.fixed {
                Fixed::Const(bits) => b.constant(b.ty(first), bits),
                Fixed::Param(index) => args[index],
            };
            let span = Span::new(b, first, stride, self.tile.lanes);
            let holds = span.compares(b, test.condition, test.moving, fixed, test.wanted);
            b.binary(BinaryOp::And, so_far, holds)
        })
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
