//! Moves a loop's test from its top to its bottom, leaving a copy in front.
//!
//! The body then runs at least once, so that its loads can be hoisted, and each pass takes one branch.

use tandem_ir::{Function, Op, Terminator};

use crate::analysis::{contains_op, homes};
use crate::edit::canonical::canonicalize_loops;
use crate::edit::copy::Copier;
use crate::edit::{redirect, variables};

const MAX_TEST_SIZE: usize = 32;

/// Returns whether anything changed.
pub fn rotate_loops(func: &mut Function) -> bool {
    let (cfg, loops) = canonicalize_loops(func);
    let mut rotations = Vec::new();
    for (id, body) in loops.all.iter() {
        let header = &func[body.header];
        let inside: Vec<_> = header.term.successors().filter(|&next| loops.contains(id, next)).collect();
        let tests_at_bottom = func[body.latch()].term.successors().any(|next| !loops.contains(id, next));
        if let (Terminator::Branch(..), &[first]) = (&header.term, &inside[..])
            && !tests_at_bottom
            && header.insts.len() <= MAX_TEST_SIZE
            && !contains_op(func, &[body.header], |op| op == Op::Barrier)
        {
            rotations.push((body.preheader(&cfg), body.header, first));
        }
    }
    if rotations.is_empty() {
        return false;
    }
    let defined = rotations.iter().flat_map(|&(_, header, _)| func[header].params.iter().chain(&func[header].insts));
    let defined: Vec<_> = defined.copied().filter(|&value| func.ty(value).bits() > 0).collect();
    variables::demote(func, &cfg, &homes(func, &cfg), defined);
    for (preheader, header, first) in rotations {
        func[first].loop_hints = func[header].loop_hints.take();
        let mut copier = Copier::default();
        copier.copy(func, None, &[header]);
        redirect(func, preheader, header, copier.blocks[&header]);
    }
    variables::resolve(func);
    true
}
