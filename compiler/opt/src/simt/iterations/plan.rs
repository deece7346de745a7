//! Decides whether a lifted body can run in lanes, and how wide.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use tandem_ir::{BinaryOp, Block, Builder, Condition, Flags, Function, Op, Query, Space, Value};

use super::carried::{Carried, choose_terms, part};
use super::dependence::{Accesses, Gap};
use super::lift::Body;
use super::{AXES, MAX_LANES};
use crate::analysis::trips::step;
use crate::analysis::use_counts;
use crate::edit::canonical::close_loops;
use crate::edit::variables;
use crate::facts::Facts;
use crate::pipeline::polish;
use crate::simt::choice::{Room, rank_tiles};
use crate::simt::divergence::{Among, Divergence};
use crate::simt::levels::Levels;
use crate::simt::{Tile, VectorUnit};

/// The passes that are left to the scalar body may be one in so many.
const LEFT_OVER: u64 = 3;

/// A pass of fewer cycles is done while its ordered total waits for the last one.
const LEAST_ORDERED_TIME: f32 = 12.0;

/// Up to here, the number of passes limits the tile.
pub const FEW_TRIPS: u64 = LEFT_OVER * MAX_LANES;

/// `counter + offset` compared with something that the loop does not change.
pub struct Test {
    pub condition: Condition,
    pub counter: usize,
    pub offset: i64,
    /// Which operand is the counter.
    pub moving: usize,
    pub fixed: Fixed,
    pub wanted: bool,
}

#[derive(Clone, Copy)]
pub enum Fixed {
    Const(u64),
    Param(usize),
}

pub struct Plan {
    pub body: Body,
    pub carried: Vec<Carried>,
    pub tests: Vec<Test>,
    pub gaps: Vec<Gap>,
    /// Whether a tile may end with the pass that fails the last test. The scalar body then runs that one again.
    pub takes_last_pass: bool,
    pub unit: VectorUnit,
    pub tile: Tile,
    /// The time that the loop is expected to take, as a share of that in scalar code.
    pub share: f32,
    pub levels: Levels,
    pub divergence: Divergence,
}

impl Body {
    /// `trips` is the number of passes, if that is known and small. `wants_order` asks for a loop with an ordered total.
    pub fn plan(mut self, facts: &Facts, unit: VectorUnit, trips: Option<u64>, wants_order: bool) -> Option<Plan> {
        let exit = self.func.reverse_postorder().into_iter().find(|&block| self.func[block].term.edges().is_empty())?;
        let params = self.func.params()[self.func.params().len() - self.carried..].to_vec();
        choose_terms(&mut self.func, &params);
        let results: Vec<_> = self.func[exit].term.uses().collect();
        let (next, conditions) = results.split_at(self.carried);
        let counts = use_counts(&self.func);
        let carried: Vec<_> = params
            .iter()
            .zip(next)
            .map(|(&param, &next)| Carried::of(&mut self.func, param, next, &counts))
            .collect::<Option<_>>()?;
        let test = |(&condition, &wanted)| self.test(condition, wanted, &params, &carried);
        let tests: Vec<_> = conditions.iter().zip(&self.outcomes).map(test).collect::<Option<_>>()?;
        let is_ordered = carried.iter().any(|carried| matches!(carried, Carried::Ordered { .. }));
        if tests.is_empty() || is_ordered != wants_order {
            return None;
        }
        self.spread_over_lanes(exit, &params, next, &carried, &tests);
        polish(&mut self.func, facts, true);

        let (cfg, loops) = close_loops(&mut self.func);
        let levels = cfg.is_reducible().then(|| Levels::new(&self.func, cfg, loops))?;
        let accesses = Accesses::new(&self.func, facts, &levels.cfg)?;
        let only_counts = carried.iter().all(|carried| matches!(carried, Carried::Counter(_)));
        let takes_last_pass = self.ends_in_test && only_counts && accesses.may_repeat();
        let widest = widest_tile(trips, takes_last_pass).filter(|&lanes| 2 * lanes >= unit.lanes().into())?;
        let room = Room { size: [widest, 1, 1], multiple: [widest, 1, 1], has_partial_rows: false, lanes: None };
        let tiles = rank_tiles(&self.func, facts, &levels, unit, AXES, room, 1.0);
        let tile = Some(tiles[0].tile).filter(|&tile| tile != Tile::SCALAR)?;
        let scalar = tiles.iter().find(|estimate| estimate.tile == Tile::SCALAR);
        let share = scalar.map_or(1.0, |scalar| tiles[0].time / scalar.time);
        if is_ordered && scalar.is_some_and(|scalar| scalar.time < LEAST_ORDERED_TIME * widest as f32) {
            return None;
        }
        let divergence = Divergence::new(&self.func, &levels, Among::Tile(tile, AXES));
        Some(Plan {
            gaps: accesses.gaps(&levels, &divergence, tile.lanes)?,
            body: self,
            carried,
            tests,
            takes_last_pass,
            unit,
            tile,
            share,
            levels,
            divergence,
        })
    }

    fn test(&self, condition: Value, wanted: bool, params: &[Value], carried: &[Carried]) -> Option<Test> {
        let func = &self.func;
        let (Op::Compare(condition), sides) = (func[condition].op, &func[condition].args) else { return None };
        (0..2).find_map(|moving| {
            let offset_from =
                |&param: &Value| if sides[moving] == param { Some(0) } else { step(func, param, sides[moving]) };
            let (counter, offset) =
                params.iter().enumerate().find_map(|(at, param)| Some((at, offset_from(param)?)))?;
            let earlier_params = &func.params()[..func.params().len() - params.len()];
            let param = earlier_params.iter().position(|&param| param == sides[1 - moving]).map(Fixed::Param);
            let fixed = func.as_const(sides[1 - moving]).map(Fixed::Const).or(param)?;
            let is_short = |step: i64| step.unsigned_abs().saturating_mul(2 * MAX_LANES) <= func.ty(sides[0]).mask();
            matches!(carried[counter], Carried::Counter(step) if is_short(step)).then_some(Test {
                condition,
                counter,
                offset,
                moving,
                fixed,
                wanted,
            })
        })
    }

    /// Makes the loop's parameters those of a tile's first lane.
    fn spread_over_lanes(
        &mut self,
        exit: Block,
        params: &[Value],
        next: &[Value],
        carried: &[Carried],
        tests: &[Test],
    ) {
        let func = &mut self.func;
        // Each lane sums other terms than the source did, so its sums may wrap where the source's did not.
        // Its maxima start as NaNs.
        let mut is_total = SecondaryMap::<Value, bool>::new();
        params
            .iter()
            .zip(carried)
            .for_each(|(&param, carried)| is_total[param] = matches!(carried, Carried::Total { .. }));
        for inst in func.instructions().collect::<Vec<_>>() {
            is_total[inst] = func[inst].args.iter().any(|&arg| is_total[arg]);
            if is_total[inst] {
                func[inst].flags.remove(Flags::NSW | Flags::NUW | Flags::FINITE);
            }
        }
        let mut lanes = FxHashMap::default();
        let code = std::mem::take(&mut func[Function::ENTRY].insts);
        let mut b = Builder::new(func, Function::ENTRY);
        let lane = b.query(Query::Lane, 0);
        let mut stores = Vec::new();
        for (index, (&param, &carried)) in params.iter().zip(carried).enumerate() {
            let own = match carried {
                Carried::Counter(step) => {
                    let is_unsigned = |test: &Test| {
                        test.counter == index && matches!(test.condition, Condition::ULt | Condition::ULe)
                    };
                    let no_wrap = (b.func[next[index]].flags & Flags::NSW)
                        | if step > 0 && tests.iter().any(|test| is_unsigned(test) && (0..=step).contains(&test.offset))
                        {
                            Flags::NUW
                        } else {
                            Flags::empty()
                        };
                    let lane = b.resize(b.ty(param), lane, false);
                    let ahead = b.binary_const(BinaryOp::Mul, lane, step as u64);
                    b.binary_flagged(BinaryOp::Add, param, ahead, no_wrap)
                }
                Carried::Total { ty, parts, .. } => {
                    let address = part(&mut b, (parts, 0), ty, lane);
                    stores.push((address, next[index]));
                    b.load(Space::Private, ty, address)
                }
                Carried::Ordered { ty, position, terms, .. } => {
                    let operands = b.func[next[index]].args.clone().into_iter().enumerate();
                    let others = operands.filter(|&(row, _)| row != position);
                    stores.extend(others.map(|(row, term)| (part(&mut b, (terms, row), ty, lane), term)));
                    param
                }
            };
            lanes.insert(param, own);
        }
        let prologue = std::mem::replace(&mut func[Function::ENTRY].insts, code);
        let mut b = Builder::new(func, exit);
        stores.into_iter().for_each(|(address, total)| b.store(Space::Private, address, total));
        b.ret(&[]);
        func.results.clear();
        for block in func.reverse_postorder() {
            variables::map_uses(func, block, |_, value| *lanes.get(&value).unwrap_or(&value));
        }
        func[Function::ENTRY].insts.splice(0..0, prologue);
    }
}

fn widest_tile(trips: Option<u64>, takes_last_pass: bool) -> Option<u64> {
    let left = |trips: u64, lanes: u64| if takes_last_pass { trips % lanes } else { (trips - 1) % lanes + 1 };
    let mut widths = std::iter::successors(Some(MAX_LANES), |&lanes| (lanes > 2).then_some(lanes / 2));
    widths.find(|&lanes| trips.is_none_or(|trips| LEFT_OVER * left(trips, lanes) <= trips))
}
