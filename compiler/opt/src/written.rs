//! A kernel in the shape that its source gives it, for those who reason about hardware rather than make code.

use rustc_hash::FxHashMap;
use tandem_ir::{Function, Kernel, Module, Pos, Unroll};

use crate::analysis::size;
use crate::analysis::trips::trip_count;
use crate::edit::canonical::{canonicalize_loops, close_loops};
use crate::edit::copy::compact;
use crate::facts::Facts;
use crate::pipeline::tidy;
use crate::scalar::{idioms, inline, rotate, unroll};

/// No loop is unrolled that would take a function past this size.
const MAX_SIZE: usize = 200_000;
const MAX_TRIPS: u64 = 1 << 18;
const MAX_ROUNDS: usize = 32;

/// The kernel with all its loops, in canonical form. Calls are inlined, but for those of the functions to `keep`.
pub fn inline(module: &Module, kernel: &Kernel, keep: impl Fn(&Function) -> bool) -> Result<Function, String> {
    let general = Facts { keeps_stray_stores: true, ..Facts::general(module) };
    let mut func = inline::inline_except(module, kernel.function, keep, |callee| tidy(callee, &general, true))?;
    tidy(&mut func, &Facts { keeps_stray_stores: true, ..Facts::of_kernel(module, kernel) }, true);
    canonicalize_loops(&mut func);
    Ok(compact(&func))
}

/// Unrolls the loops that the source asks to unroll in full, and gives their trip counts by the position in their
/// hints. One that only shifts or clears an array becomes a copy or a fill. Loops that hold a barrier keep their shape.
pub fn unroll(module: &Module, kernel: &Kernel, func: &mut Function) -> FxHashMap<Pos, u64> {
    let (facts, mut counts) = (Facts::of_kernel(module, kernel), FxHashMap::default());
    rotate::rotate_loops(func);
    for _ in 0..MAX_ROUNDS {
        tidy(func, &facts, true);
        let (cfg, loops) = canonicalize_loops(func);
        let (mut total, mut chosen) = (size(func, &cfg.order), Vec::new());
        for (id, body) in loops.all.iter() {
            let (pos, limit) = match func[body.header].loop_hints.as_deref() {
                Some(hints) if hints.unroll == Unroll::Full => (hints.pos, MAX_TRIPS),
                Some(hints) if let Unroll::By(factor @ 2..) = hints.unroll => (hints.pos, MAX_TRIPS.min(factor.into())),
                _ => continue,
            };
            if !chosen.iter().any(|&(inner, _)| loops.contains(id, loops[inner].header))
                && let Some(trips) = trip_count(func, &cfg, body, limit)
            {
                let most = counts.entry(pos).or_default();
                *most = trips.max(*most);
                let grown = total + size(func, &body.blocks) * trips as usize;
                if grown <= MAX_SIZE {
                    total = grown;
                    chosen.push((id, trips));
                }
            }
        }
        if idioms::replace_idioms(func) {
            continue;
        }
        if chosen.is_empty() {
            break;
        }
        let (_, loops) = close_loops(func);
        chosen.into_iter().for_each(|(id, trips)| unroll::unroll(func, &loops[id], trips));
    }
    canonicalize_loops(func);
    counts
}
