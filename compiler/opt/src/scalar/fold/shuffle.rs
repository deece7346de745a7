//! Cancels the shuffles that split records into fields against those that join them again, where every field goes
//! through the same operations in between.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tandem_ir::{Flags, Op, Type, Value};

use crate::scalar::simplify::Simplifier;

/// The most operations that a shuffle moves through.
const MAX_OPERATIONS: usize = 96;

/// The sources of a shuffle.
type Sources = SmallVec<[Value; 4]>;

/// What shuffling some sources comes to.
enum Outcome {
    Existing(Value),
    /// The sources do not differ from lane to lane, so their shuffle can leave any loop.
    Fixed,
    /// The sources' operation, on the shuffles of their operands.
    Operation(Vec<Sources>),
}

impl Simplifier<'_> {
    pub(super) fn fold_shuffle(&mut self, ty: Type, pattern: Value, sources: &[Value]) -> Option<Value> {
        let first = &self.func[sources[0]];
        if sources.len() < 2 || first.ty != ty || matches!(first.op, Op::Load(_) | Op::Splat | Op::Const(_)) {
            return None;
        }
        let (lanes, mut outcomes) = (self.func.as_const_lanes(pattern)?, FxHashMap::default());
        let mut pending = vec![Sources::from_slice(sources)];
        while let Some(sources) = pending.pop() {
            if !outcomes.contains_key(&sources) {
                let outcome = self.outcome_of(&lanes, &sources).filter(|_| outcomes.len() < MAX_OPERATIONS)?;
                if let Outcome::Operation(operands) = &outcome {
                    pending.extend(operands.iter().cloned());
                }
                outcomes.insert(sources, outcome);
            }
        }
        let cancels = outcomes.values().any(|outcome| matches!(outcome, Outcome::Existing(_)));
        cancels.then(|| self.rebuild(pattern, &sources.into(), &mut outcomes))
    }

    fn outcome_of(&self, lanes: &[u64], sources: &[Value]) -> Option<Outcome> {
        let nodes: SmallVec<[_; 4]> = sources.iter().map(|&source| &self.func[source]).collect();
        let (first, length) = (nodes[0], lanes.len() as u64);
        if nodes.iter().all(|node| matches!(node.op, Op::Splat | Op::Const(_))) {
            return (!first.ty.is_bool()).then_some(Outcome::Fixed);
        }
        let types = |args: &[Value]| args.iter().map(|&arg| self.func.ty(arg)).collect::<SmallVec<[_; 4]>>();
        if !nodes.iter().all(|node| node.op == first.op && types(&node.args) == types(&first.args)) {
            return None;
        }
        match first.op {
            _ if types(&first.args).iter().any(|ty| u64::from(ty.lanes) != length) => None,
            Op::Shuffle => {
                let patterns =
                    nodes.iter().map(|node| self.func.as_const_lanes(node.args[0])).collect::<Option<Vec<_>>>()?;
                let origin = |&index: &u64| {
                    let (source, lane) = ((index / length) as usize, (index % length) as usize);
                    (
                        nodes[source].args[1 + (patterns[source][lane] / length) as usize],
                        patterns[source][lane] % length,
                    )
                };
                let whole = origin(&lanes[0]).0;
                lanes.iter().map(origin).eq((0..length).map(|lane| (whole, lane))).then_some(Outcome::Existing(whole))
            }
            Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Compare(_) | Op::Select | Op::Cast(_) => {
                let column = |index: usize| nodes.iter().map(|node| node.args[index]).collect();
                Some(Outcome::Operation((0..first.args.len()).map(column).collect()))
            }
            _ => None,
        }
    }

    fn rebuild(&mut self, pattern: Value, sources: &Sources, outcomes: &mut FxHashMap<Sources, Outcome>) -> Value {
        let (op, ty) = (self.func[sources[0]].op, self.func.ty(sources[0]));
        let value = match outcomes.remove(sources).expect("every operand has an outcome") {
            Outcome::Existing(value) => value,
            Outcome::Fixed if sources.iter().all(|&source| source == sources[0]) => sources[0],
            Outcome::Fixed => self.emit(Op::Shuffle, ty, &[&[pattern], &sources[..]].concat(), Flags::empty()),
            Outcome::Operation(operands) => {
                let args: Vec<_> = operands.iter().map(|operand| self.rebuild(pattern, operand, outcomes)).collect();
                self.emit(op, ty, &args, Flags::empty())
            }
        };
        outcomes.insert(sources.clone(), Outcome::Existing(value));
        value
    }
}
