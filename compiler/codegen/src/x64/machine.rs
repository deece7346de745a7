//! Machine instructions on virtual registers, in SSA form.

use std::ops::Range;

use iced_x86::OpKind;
use regalloc2::{PReg, RegClass, VReg};
use smallvec::SmallVec;

use super::Target;
use super::opcode::scalar::Cc;
use super::opcode::{Form, Op};

pub const GENERAL: RegClass = RegClass::Int;
/// Vectors and scalar floats.
pub const VECTOR: RegClass = RegClass::Float;
/// AVX-512's `k` registers.
pub const MASK: RegClass = RegClass::Vector;

pub const fn general(number: usize) -> PReg {
    PReg::new(number, GENERAL)
}

pub const RAX: PReg = general(0);
pub const RCX: PReg = general(1);
pub const RDX: PReg = general(2);
pub const RSP: PReg = general(4);
/// The System V calling convention's.
pub const ARGUMENTS: [PReg; 6] = [general(7), general(6), RDX, RCX, general(8), general(9)];
pub const CALLEE_SAVED: [PReg; 6] = [general(3), general(5), general(12), general(13), general(14), general(15)];

/// The registers that together hold one value, low lanes first.
pub type Parts = SmallVec<[VReg; 4]>;

/// A constant's bytes, repeated to fill the widest register.
pub type Constant = [u8; 64];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Base {
    None,
    Register(VReg),
    /// The function's slots and scratch space.
    Frame,
    /// An index into [`Program::constants`].
    Constant(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address {
    pub base: Base,
    pub index: Option<VReg>,
    /// The size of the index register, which is a vector in a gather or scatter.
    pub index_bytes: u8,
    pub scale: u8,
    pub offset: i32,
}

impl Address {
    pub const fn of(base: Base) -> Self {
        Self { base, index: None, index_bytes: 8, scale: 1, offset: 0 }
    }

    pub fn plus(self, bytes: u32) -> Self {
        Self { offset: self.offset + bytes as i32, ..self }
    }

    pub fn indexed(self, index: VReg, scale: u32) -> Self {
        Self { index: Some(index), scale: scale as u8, ..self }
    }

    pub fn registers(&self) -> impl Iterator<Item = VReg> + use<> {
        let base = if let Base::Register(base) = self.base { Some(base) } else { None };
        base.into_iter().chain(self.index)
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.base, Base::Constant(_))
    }
}

/// An operand, in the order of the encoding. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arg {
    Def(VReg, u8),
    /// A result that shares its register with no input.
    EarlyDef(VReg, u8),
    /// A result, and the input that it overwrites.
    Tied(VReg, VReg, u8),
    Use(VReg, u8),
    /// An input that may come from memory, with its size there.
    Source(VReg, u8),
    /// The instruction's [`Inst::address`].
    Memory(u8),
    /// One element at that address, for every lane.
    Broadcast(u8),
    Immediate(i32, OpKind),
    /// Lanes that are off keep the tied input, or in a store leave memory alone.
    Merge(VReg),
    /// Lanes that are off become zero.
    Zeroing(VReg),
    /// The write mask of a gather or scatter: what is left of it, and what it was.
    Consumed(VReg, VReg),
    /// Registers that the encoding implies.
    FixedUse(VReg, PReg),
    FixedDef(VReg, PReg),
}

impl Arg {
    pub fn byte(value: u32) -> Self {
        Self::Immediate(value as i32, OpKind::Immediate8)
    }

    pub fn def(self) -> Option<VReg> {
        match self {
            Self::Def(def, _) | Self::EarlyDef(def, _) | Self::Tied(def, ..) => Some(def),
            Self::Consumed(def, _) | Self::FixedDef(def, _) => Some(def),
            _ => None,
        }
    }

    pub fn input_mut(&mut self) -> Option<&mut VReg> {
        match self {
            Self::Tied(_, input, _) | Self::Use(input, _) | Self::Source(input, _) => Some(input),
            Self::Merge(input) | Self::Zeroing(input) | Self::Consumed(_, input) | Self::FixedUse(input, _) => {
                Some(input)
            }
            _ => None,
        }
    }

    pub fn input(mut self) -> Option<VReg> {
        self.input_mut().copied()
    }
}

/// What an instruction does besides defining registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// Sets the flags for the instructions that follow it at once.
    SetsFlags,
    ReadsFlags,
    /// Must run, and no load may move across it.
    Ordered,
    /// The same, with a `lock` prefix.
    Locked,
}

impl Effect {
    pub fn is_ordered(self) -> bool {
        matches!(self, Self::Ordered | Self::Locked)
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub form: Form,
    pub args: SmallVec<[Arg; 5]>,
    pub address: Address,
    pub effect: Effect,
    /// The size of the lanes that a write mask would govern, or 0 if none may be added.
    pub lane_bytes: u8,
}

impl Inst {
    pub fn defs(&self) -> impl Iterator<Item = VReg> {
        self.args.iter().filter_map(|arg| arg.def())
    }

    pub fn inputs(&self) -> impl Iterator<Item = VReg> {
        self.args.iter().filter_map(|arg| arg.input()).chain(self.address.registers())
    }

    pub fn inputs_mut(&mut self) -> impl Iterator<Item = &mut VReg> {
        let base = if let Base::Register(base) = &mut self.address.base { Some(base) } else { None };
        self.args.iter_mut().filter_map(Arg::input_mut).chain(base).chain(&mut self.address.index)
    }

    pub fn is_masked(&self) -> bool {
        matches!(self.args.last(), Some(Arg::Merge(_) | Arg::Zeroing(_)))
    }
}

/// How a block ends. The targets of a branch have no parameters and no other predecessor.
#[derive(Clone, Debug)]
pub enum Exit {
    Jump(usize, Vec<VReg>),
    /// To the first block if the flags pass the test.
    Branch(Cc, [usize; 2]),
    Return(Option<VReg>),
}

impl Exit {
    pub fn targets(&self) -> &[usize] {
        match self {
            Self::Jump(target, _) => std::slice::from_ref(target),
            Self::Branch(_, targets) => targets,
            Self::Return(_) => &[],
        }
    }

    pub fn targets_mut(&mut self) -> &mut [usize] {
        match self {
            Self::Jump(target, _) => std::slice::from_mut(target),
            Self::Branch(_, targets) => targets,
            Self::Return(_) => &mut [],
        }
    }

    pub fn inputs(&self) -> &[VReg] {
        match self {
            Self::Jump(_, args) => args,
            Self::Branch(..) => &[],
            Self::Return(result) => result.as_slice(),
        }
    }

    pub fn inputs_mut(&mut self) -> &mut [VReg] {
        match self {
            Self::Jump(_, args) => args,
            Self::Branch(..) => &mut [],
            Self::Return(result) => result.as_mut_slice(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Block {
    pub params: Vec<VReg>,
    pub insts: Vec<Inst>,
    pub exit: Exit,
    pub cold: bool,
}

/// A function. Definitions come before their uses, and the blocks of a loop lie side by side.
pub struct Program {
    pub target: Target,
    pub blocks: Vec<Block>,
    pub registers: usize,
    pub constants: Vec<Constant>,
    /// The size of what [`Base::Frame`] points to.
    pub frame_bytes: u32,
    /// The most bytes of a vector register that the function uses.
    pub vector_bytes: u32,
}

impl Program {
    /// The blocks of each loop that is not cold, sorted by their first, which is the header.
    pub fn loops(&self) -> Vec<Range<usize>> {
        let mut ends = vec![0; self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            for &header in block.exit.targets().iter().filter(|&&target| target <= index) {
                ends[header] = index + 1;
            }
        }
        let is_loop = |blocks: &Range<usize>| !blocks.is_empty() && !self.blocks[blocks.start].cold;
        ends.into_iter().enumerate().map(|(header, end)| header..end).filter(is_loop).collect()
    }

    /// Those of [`Self::loops`] that hold no other.
    pub fn innermost_loops(&self) -> Vec<Range<usize>> {
        let loops = self.loops();
        let is_innermost = |&index: &usize| loops.get(index + 1).is_none_or(|next| next.start >= loops[index].end);
        (0..loops.len()).filter(is_innermost).map(|index| loops[index].clone()).collect()
    }

    pub fn predecessors(&self) -> Vec<SmallVec<[usize; 2]>> {
        let mut predecessors = vec![SmallVec::new(); self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            block.exit.targets().iter().for_each(|&target| predecessors[target].push(index));
        }
        predecessors
    }
}
