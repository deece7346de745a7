//! Presents a [`Program`] to regalloc2. A block's exit counts as its last instruction.

use regalloc2::checker::Checker;
use regalloc2::{
    Algorithm, Block, Function, Inst, InstRange, MachineEnv, Operand, Output, PReg, PRegSet, RegClass, RegallocOptions,
    VReg,
};
use smallvec::SmallVec;

use super::Target;
use super::machine::{self, Arg, CALLEE_SAVED, Exit, GENERAL, MASK, Program, RAX, RSP, VECTOR};
use super::opcode::Role;

/// The unit in which regalloc2 counts spill space.
pub const SPILL_UNIT: u32 = 8;

pub fn allocate(program: &Program) -> Result<Output, String> {
    if program.registers >= VReg::MAX {
        return Err(format!("it has more than {} values", VReg::MAX));
    }
    let env = environment(program.target);
    let adapter = Adapter::new(program, env.preferred_regs_by_class.into_iter().flatten().collect());
    let options =
        RegallocOptions { verbose_log: false, validate_ssa: cfg!(debug_assertions), algorithm: Algorithm::Ion };
    let output = regalloc2::run(&adapter, &env, &options).map_err(|error| error.to_string())?;
    // The checker takes quadratic time.
    if cfg!(debug_assertions) && adapter.num_insts() < 5000 {
        let mut checker = Checker::new(&adapter, &env);
        checker.prepare(&output);
        checker.run().map_err(|errors| format!("{errors:?}"))?;
    }
    Ok(output)
}

/// The preferred registers are those that a call may change.
fn environment(target: Target) -> MachineEnv {
    let all = |class, numbers: std::ops::Range<usize>| numbers.map(move |number| PReg::new(number, class));
    let general = all(GENERAL, 0..16).filter(|register| *register != RSP && !CALLEE_SAVED.contains(register));
    MachineEnv {
        preferred_regs_by_class: [
            general.collect(),
            all(VECTOR, 0..target.vector_registers()).collect(),
            all(MASK, if target.avx512 { 1..8 } else { 0..0 }).collect(),
        ],
        non_preferred_regs_by_class: [CALLEE_SAVED.into_iter().collect(), PRegSet::empty(), PRegSet::empty()],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

/// Appends an instruction's operands: those of each argument in turn, a result before the input that it is tied to.
fn describe(inst: &machine::Inst, operands: &mut Vec<Operand>) {
    let first = operands.len();
    for &arg in &inst.args {
        match arg {
            Arg::Def(def, _) => operands.push(Operand::reg_def(def)),
            Arg::EarlyDef(def, _) => operands.push(Operand::reg_def_at_start(def)),
            Arg::Tied(def, input, _) | Arg::Consumed(def, input) => {
                operands.extend([Operand::reg_reuse_def(def, operands.len() - first + 1), Operand::reg_use(input)]);
            }
            Arg::Use(input, _) | Arg::Merge(input) | Arg::Zeroing(input) => operands.push(Operand::reg_use(input)),
            Arg::Source(input, _) => operands.push(Operand::any_use(input)),
            Arg::Memory(_) | Arg::Broadcast(_) => operands.extend(inst.address.registers().map(Operand::reg_use)),
            Arg::FixedUse(input, register) => operands.push(Operand::reg_fixed_use(input, register)),
            Arg::FixedDef(def, register) => operands.push(Operand::reg_fixed_def(def, register)),
            Arg::Immediate(..) => {}
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Call,
    Branch,
    Return,
}

struct Adapter<'p> {
    program: &'p Program,
    /// Each block's first instruction, and then the number of instructions.
    starts: Vec<usize>,
    successors: Vec<SmallVec<[Block; 2]>>,
    predecessors: Vec<SmallVec<[Block; 2]>>,
    kinds: Vec<Kind>,
    operands: Vec<Operand>,
    /// Each instruction's first operand, and then the number of operands.
    operand_starts: Vec<u32>,
    /// A call defines `rax` instead.
    call_clobbers: PRegSet,
}

impl<'p> Adapter<'p> {
    fn new(program: &'p Program, mut call_clobbers: PRegSet) -> Self {
        call_clobbers.remove(RAX);
        let blocks = |indices: &[usize]| indices.iter().map(|&index| Block::new(index)).collect();
        let mut adapter = Self {
            program,
            starts: vec![0],
            successors: program.blocks.iter().map(|block| blocks(block.exit.targets())).collect(),
            predecessors: program.predecessors().iter().map(|from| blocks(from)).collect(),
            kinds: Vec::new(),
            operands: Vec::new(),
            operand_starts: vec![0],
            call_clobbers,
        };
        for block in &program.blocks {
            for inst in &block.insts {
                describe(inst, &mut adapter.operands);
                adapter.close(if matches!(inst.op.role, Role::Call) { Kind::Call } else { Kind::Plain });
            }
            if let Exit::Return(result) = block.exit {
                adapter.operands.extend(result.map(|result| Operand::reg_fixed_use(result, RAX)));
                adapter.close(Kind::Return);
            } else {
                adapter.close(Kind::Branch);
            }
            adapter.starts.push(adapter.kinds.len());
        }
        adapter
    }

    fn close(&mut self, kind: Kind) {
        self.kinds.push(kind);
        self.operand_starts.push(self.operands.len() as u32);
    }
}

impl Function for Adapter<'_> {
    fn num_insts(&self) -> usize {
        self.kinds.len()
    }

    fn num_blocks(&self) -> usize {
        self.program.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        InstRange::new(Inst::new(self.starts[block.index()]), Inst::new(self.starts[block.index() + 1]))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.successors[block.index()]
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.program.blocks[block.index()].params
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.kinds[inst.index()] == Kind::Return
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.kinds[inst.index()] == Kind::Branch
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        self.program.blocks[block.index()].exit.inputs()
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.operand_starts[inst.index()] as usize..self.operand_starts[inst.index() + 1] as usize]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        if self.kinds[inst.index()] == Kind::Call { self.call_clobbers } else { PRegSet::empty() }
    }

    fn num_vregs(&self) -> usize {
        self.program.registers
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == VECTOR { (self.program.vector_bytes / SPILL_UNIT) as usize } else { 1 }
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.program.blocks[block.index()].cold
    }
}
