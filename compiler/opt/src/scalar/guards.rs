//! Gives each part of a test on indices a branch of its own.
//!
//! Such branches are predicted well, and a comparison that feeds one takes a single operation instead of four.

use cranelift_entity::SecondaryMap;
use tandem_ir::{BinaryOp, Builder, Cfg, Function, Op, Space, Terminator, Value};

use crate::analysis::{homes, use_counts};
use crate::edit::sibling;

pub fn split_index_tests(func: &mut Function) {
    let cfg = Cfg::new(func);
    let (uses, homes, mut is_data) = (use_counts(func), homes(func, &cfg), SecondaryMap::<Value, bool>::new());
    for inst in func.instructions() {
        let node = &func[inst];
        let is_read = !node.op.is_pure() && node.op != Op::Load(Space::Constant.into());
        is_data[inst] =
            is_read || node.ty.is_vector() || node.ty.is_float() || node.args.iter().any(|&arg| is_data[arg]);
    }
    for &home in &cfg.order {
        let mut pending = vec![home];
        while let Some(block) = pending.pop() {
            let Terminator::Branch(both, [yes, no]) = func[block].term.clone() else { continue };
            let is_own = uses[both] == 1 && homes[both] == home && !is_data[both];
            let (Op::Binary(BinaryOp::And), &[first, second], true) = (func[both].op, &func[both].args[..], is_own)
            else {
                continue;
            };
            func[home].insts.retain(|&inst| inst != both);
            let mut b = Builder::new(func, block);
            let between = sibling(&mut b);
            b.pos = b.func[block].term_pos;
            b.branch(first, between, no.clone());
            b.block = between;
            b.branch(second, yes, no);
            pending.extend([block, between]);
        }
    }
}
