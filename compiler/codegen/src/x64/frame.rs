//! The stack frame. From the stack pointer up: spills, slots and scratch space, the old stack pointer if the frame
//! is realigned, saved registers.

use iced_x86::{Code, IcedError, Instruction, MemoryOperand, Register};
use regalloc2::{Edit, Output, PReg, PRegSet};

use super::allocate::SPILL_UNIT;
use super::machine::{CALLEE_SAVED, Program};
use super::opcode::Role;

const PAGE: u32 = 4096;

pub struct Frame {
    saved: Vec<Register>,
    /// Where the slots start.
    pub locals: u32,
    /// How far the prologue moves the stack pointer after it has saved registers, not counting realignment.
    size: u32,
    /// Set if the frame needs more than the 16 bytes of alignment that a caller gives.
    alignment: Option<u32>,
    /// Whether the upper halves of vector registers must be cleared before other code runs.
    pub is_wide: bool,
}

impl Frame {
    pub fn new(program: &Program, allocation: &Output) -> Self {
        let moved = allocation.edits.iter().map(|(_, Edit::Move { to, .. })| to);
        let used: PRegSet = allocation.allocs.iter().chain(moved).filter_map(|place| place.as_reg()).collect();
        let register = |saved: PReg| Register::RAX + saved.hw_enc() as u32;
        let saved: Vec<_> = CALLEE_SAVED.into_iter().filter(|&saved| used.contains(saved)).map(register).collect();

        let is_wide = program.vector_bytes > 16;
        let locals = (allocation.num_spillslots as u32 * SPILL_UNIT).next_multiple_of(program.vector_bytes);
        let contents = locals + program.frame_bytes.next_multiple_of(16);
        let calls = program.blocks.iter().flat_map(|block| &block.insts).any(|inst| matches!(inst.op.role, Role::Call));
        let alignment = (is_wide && contents > 0).then_some(program.vector_bytes);
        let size = match alignment {
            Some(_) => contents + 8,
            None if contents > 0 || calls => contents + if saved.len() % 2 == 0 { 8 } else { 0 },
            None => 0,
        };
        Self { saved, locals, size, alignment, is_wide }
    }

    pub fn stack_bytes(&self) -> u32 {
        8 * (1 + self.saved.len() as u32) + self.size + self.alignment.unwrap_or(0)
    }

    fn old_stack_pointer(&self) -> MemoryOperand {
        MemoryOperand::with_base_displ(Register::RSP, (self.size - 8).into())
    }

    pub fn prologue(&self) -> Result<Vec<Instruction>, IcedError> {
        let mut code: Vec<_> = self.saved.iter().map(|&saved| Instruction::with1(Code::Push_r64, saved)).collect();
        if self.alignment.is_some() {
            code.push(Instruction::with2(Code::Mov_r64_rm64, Register::RAX, Register::RSP));
        }
        // Touches each page in turn, so that the frame cannot step over the stack's guard page.
        let mut left = self.size;
        while left > 0 {
            let step = left.min(PAGE / 2);
            code.push(Instruction::with2(Code::Sub_rm64_imm32, Register::RSP, step as i32));
            left -= step;
            if left > 0 {
                code.push(Instruction::with2(
                    Code::Mov_rm32_r32,
                    MemoryOperand::with_base(Register::RSP),
                    Register::EAX,
                ));
            }
        }
        if let Some(alignment) = self.alignment {
            code.push(Instruction::with2(Code::And_rm64_imm8, Register::RSP, -(alignment as i32)));
            code.push(Instruction::with2(Code::Mov_rm64_r64, self.old_stack_pointer(), Register::RAX));
        }
        code.into_iter().collect()
    }

    pub fn epilogue(&self) -> Result<Vec<Instruction>, IcedError> {
        let mut code = Vec::new();
        if self.alignment.is_some() {
            code.push(Instruction::with2(Code::Mov_r64_rm64, Register::RSP, self.old_stack_pointer())?);
        } else if self.size > 0 {
            code.push(Instruction::with2(Code::Add_rm64_imm32, Register::RSP, self.size as i32)?);
        }
        for &saved in self.saved.iter().rev() {
            code.push(Instruction::with1(Code::Pop_r64, saved)?);
        }
        code.extend(self.is_wide.then(|| Instruction::with(Code::VEX_Vzeroupper)));
        code.push(Instruction::with(Code::Retnq));
        Ok(code)
    }
}
