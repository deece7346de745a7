//! The memory that an instruction touches.

use smallvec::{SmallVec, smallvec};
use tandem_ir::{Builder, ChannelId, Function, Node, Op, Space, Type, Value};

#[derive(Clone, Copy)]
pub enum Bytes {
    Fixed(u64),
    Computed(Value),
}

impl Bytes {
    pub fn value(self, b: &mut Builder) -> Value {
        match self {
            Self::Fixed(bytes) => b.constant(Type::I64, bytes),
            Self::Computed(bytes) => bytes,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Access {
    pub inst: Value,
    /// Which operand is the address.
    pub operand: usize,
    pub address: Value,
    pub bytes: Bytes,
    pub space: Space,
    pub is_written: bool,
}

impl Access {
    /// The same access of its instruction, whose operands may have changed.
    pub fn refreshed(self, func: &Function) -> Self {
        accesses(func, self.inst).into_iter().find(|access| access.operand == self.operand).unwrap_or(self)
    }
}

/// A write comes before a read.
pub fn accesses(func: &Function, inst: Value) -> SmallVec<[Access; 2]> {
    let node: &Node = &func[inst];
    let access = |operand: usize, bytes, space, is_written| Access {
        inst,
        operand,
        address: node.args[operand],
        bytes,
        space,
        is_written,
    };
    let size_of = |ty: Type| Bytes::Fixed(ty.bytes().into());
    let count = || func.as_const(node.args[2]).map_or(Bytes::Computed(node.args[2]), Bytes::Fixed);
    match node.op {
        Op::Load(mem) => smallvec![access(0, size_of(node.ty), mem.space, false)],
        Op::Store(mem) => smallvec![access(0, size_of(func.ty(node.args[1])), mem.space, true)],
        Op::Atomic(_, space) => smallvec![access(0, size_of(node.ty), space, true)],
        Op::Fill(mem) => smallvec![access(0, count(), mem.space, true)],
        Op::Copy(to, from) => smallvec![access(0, count(), to.space, true), access(1, count(), from.space, false)],
        Op::PipeRead { bytes, .. } => smallvec![access(1, Bytes::Fixed(bytes.into()), Space::Generic, true)],
        Op::PipeWrite { bytes, .. } => smallvec![access(1, Bytes::Fixed(bytes.into()), Space::Generic, false)],
        _ => SmallVec::new(),
    }
}

/// The channel that a transfer uses, as if its index were the address of one byte that is written.
pub fn channel_access(func: &Function, inst: Value) -> Option<(ChannelId, Access)> {
    let (Op::PipeRead { .. } | Op::PipeWrite { .. }) = func[inst].op else { return None };
    let handle = &func[func[inst].args[0]];
    let Op::Channel(channel) = handle.op else { return None };
    let (address, bytes) = (handle.args[0], Bytes::Fixed(1));
    Some((channel, Access { inst, operand: 0, address, bytes, space: Space::Generic, is_written: true }))
}
