//! Refuses what cannot be inlined: recursion, and kernels that would grow too large.

use crate::ast::Function;
use crate::diagnostics::Diagnostics;
use crate::limits::INLINED_VALUES;
use crate::source::Span;

/// The index of the function that is called, and where.
pub type Call = (usize, Span);

/// What lowering found out about a function.
#[derive(Clone, Default)]
pub struct Summary {
    pub calls: Vec<Call>,
    pub operations: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unseen,
    Running,
    Returned,
}

pub fn check(functions: &[Function], mut summaries: Vec<Summary>, log: &mut Diagnostics) {
    if let Err((callee, span)) = add_up_operations(&mut summaries) {
        log.error(span, format!("this call of `{}` is recursive, which OpenCL C forbids", functions[callee].name));
    }
    for (function, summary) in functions.iter().zip(summaries) {
        if function.is_kernel && summary.operations > INLINED_VALUES {
            let message = format!("this kernel has over {INLINED_VALUES} operations once its calls are inlined");
            log.error(function.span, message);
        }
    }
}

/// Adds to each function's operations those of the functions that it calls, or gives a call that closes a cycle.
fn add_up_operations(summaries: &mut [Summary]) -> Result<(), Call> {
    let mut states = vec![State::Unseen; summaries.len()];
    for root in 0..summaries.len() {
        // Each function on the path from the root, with how many of its calls are added.
        let mut path = Vec::from_iter((states[root] == State::Unseen).then_some((root, 0)));
        while let Some((caller, added)) = path.last_mut() {
            states[*caller] = State::Running;
            let Some(&(callee, span)) = summaries[*caller].calls.get(*added) else {
                states[*caller] = State::Returned;
                path.pop();
                continue;
            };
            match states[callee] {
                State::Running => return Err((callee, span)),
                State::Unseen => path.push((callee, 0)),
                State::Returned => {
                    let inlined = summaries[callee].operations;
                    summaries[*caller].operations = summaries[*caller].operations.saturating_add(inlined);
                    *added += 1;
                }
            }
        }
    }
    Ok(())
}
