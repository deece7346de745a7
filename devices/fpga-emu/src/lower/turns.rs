//! Gives NDRange kernels the order of a pipeline: in a loop that touches a channel, all work-items of a group do one
//! iteration before any does the next.
//!
//! Runs before inlining and unrolling, because the loops that count are those of the source.

use tandem_ir::{Cfg, Module, Op, Terminator, Type, Unroll};
use tandem_pipes::Transfer;

use super::{functions_that, loops};

/// Makes the back edge of each such loop a barrier. `None` if there is none.
pub fn with_turns(module: &Module) -> Option<Module> {
    let transfers = functions_that(module, |func| func.values.values().any(|node| Transfer::of(node).is_some()));
    let (mut module, mut changed) = (module.clone(), false);
    for (_, func) in module.functions.iter_mut().filter(|(id, _)| transfers[*id]) {
        for each in loops::find(&Cfg::new(func)) {
            let unrolled = func[each.header].loop_hints.as_ref().is_some_and(|hints| hints.unroll == Unroll::Full);
            let touches = each.has(func, |node| {
                Transfer::of(node).is_some() || matches!(node.op, Op::Call(callee) if transfers[callee])
            });
            if touches && !unrolled {
                let (mut b, back) = each.funnel(func);
                b.push(Op::Barrier, Type::VOID, &[]);
                b.terminate(Terminator::Jump(back));
                changed = true;
            }
        }
    }
    changed.then_some(module)
}
