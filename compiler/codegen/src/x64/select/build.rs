//! Appends machine instructions and blocks.

use iced_x86::{Code, OpKind};
use regalloc2::{RegClass, VReg};
use smallvec::SmallVec;
use tandem_ir::Type;

use super::{Label, Selector};
use crate::x64::machine::{Address, Arg, Base, Block, Effect, Exit, GENERAL, Inst, MASK, Parts, VECTOR};
use crate::x64::opcode::scalar::{self, Alu, Cc};
use crate::x64::opcode::{Form, Op};

/// What is known of a virtual register.
#[derive(Clone, Copy)]
pub(super) struct Register {
    /// A general register is zero from this bit up.
    pub zero_from: u8,
    /// Its first `bytes` equal memory at `address` for as long as [`Selector::epoch`] is `epoch`.
    epoch: u32,
    bytes: u8,
    address: Address,
}

/// Names a step within a block, so that it is done once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Memo {
    block: usize,
    op: ([Code; 4], [Code; 3]),
    bytes: u32,
    inputs: [VReg; 2],
    control: u32,
}

impl Selector<'_> {
    pub(super) fn fresh(&mut self, class: RegClass) -> VReg {
        self.registers.push(Register { zero_from: 64, epoch: 0, bytes: 0, address: Address::of(Base::None) });
        // Past this limit the allocator refuses the function.
        VReg::new((self.registers.len() - 1).min(VReg::MAX - 1), class)
    }

    pub(super) fn current(&mut self) -> &mut Block {
        self.program.blocks.last_mut().expect("a block was started")
    }

    pub(super) fn last(&mut self) -> &mut Inst {
        self.current().insts.last_mut().expect("an instruction was appended")
    }

    pub(super) fn label(&mut self) -> Label {
        self.labels.push(0);
        self.labels.len() - 1
    }

    pub(super) fn start(&mut self, label: Label, cold: bool) {
        self.labels[label] = self.program.blocks.len();
        self.program.blocks.push(Block { params: Vec::new(), insts: Vec::new(), exit: Exit::Return(None), cold });
        self.epoch += 1;
    }

    /// Runs `taken` if the flags pass `cc`, else `other`, which is cold if `other_is_rare`. Gives what either gave.
    pub(super) fn either(
        &mut self,
        cc: Cc,
        other_is_rare: bool,
        taken: impl FnOnce(&mut Self) -> Parts,
        other: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        let ([first, second, join], cold) = ([(); 3].map(|()| self.label()), self.current().cold);
        self.current().exit = Exit::Branch(cc, [first, second]);
        self.start(first, cold);
        let results = taken(self);
        self.current().exit = Exit::Jump(join, results.to_vec());
        self.start(second, cold || other_is_rare);
        self.current().exit = Exit::Jump(join, other(self).to_vec());
        self.start(join, cold);
        let params: Parts = results.iter().map(|result| self.fresh(result.class())).collect();
        self.current().params = params.to_vec();
        params
    }

    /// Runs `body` on a state, and again on the state that it gives while the flags pass its test. Gives the last.
    pub(super) fn repeat(&mut self, initial: VReg, body: impl FnOnce(&mut Self, VReg) -> (VReg, Cc)) -> VReg {
        let ([head, again, done], cold) = ([(); 3].map(|()| self.label()), self.current().cold);
        self.current().exit = Exit::Jump(head, vec![initial]);
        self.start(head, cold);
        let state = self.fresh(GENERAL);
        self.current().params.push(state);
        let (next, cc) = body(self, state);
        self.current().exit = Exit::Branch(cc, [again, done]);
        self.start(again, cold);
        self.current().exit = Exit::Jump(head, vec![next]);
        self.start(done, cold);
        next
    }

    fn push(&mut self, op: Op, form: Form, args: &[Arg]) -> &mut Inst {
        if let Some(&(Arg::Def(def, 4) | Arg::Tied(def, _, 4))) = args.first() {
            self.registers[def.vreg()].zero_from = 32;
        }
        let (args, address) = (SmallVec::from_slice(args), Address::of(Base::None));
        self.current().insts.push(Inst { op, form, args, address, effect: Effect::None, lane_bytes: 0 });
        self.last()
    }

    /// Appends an instruction on `bytes` of general or mask registers.
    pub(super) fn general(&mut self, op: Op, bytes: u32, args: &[Arg]) -> &mut Inst {
        self.push(op, Form::general(bytes), args)
    }

    /// Appends an instruction on `bytes` of vector registers.
    pub(super) fn vector(&mut self, op: Op, bytes: u32, args: &[Arg]) -> &mut Inst {
        self.note_vector_bytes(bytes);
        self.push(op, Form::vector(bytes), args)
    }

    pub(super) fn note_vector_bytes(&mut self, bytes: u32) {
        self.program.vector_bytes = self.program.vector_bytes.max(bytes);
    }

    /// Marks the last instruction as one that memory accesses do not pass.
    pub(super) fn ordered(&mut self) {
        self.last().effect = Effect::Ordered;
        self.epoch += 1;
    }

    /// Notes that a register's first bytes are also in memory, where a part of them is cheaper to get.
    pub(super) fn note_origin(&mut self, register: VReg, bytes: u32, address: Address) {
        let known = &mut self.registers[register.vreg()];
        (known.epoch, known.bytes, known.address) = (self.epoch, bytes as u8, address);
    }

    /// Where in memory these bytes of a register can be read now.
    pub(super) fn origin(&self, register: VReg, offset: u32, bytes: u32) -> Option<Address> {
        let known = &self.registers[register.vreg()];
        (known.epoch == self.epoch && offset + bytes <= known.bytes.into()).then(|| known.address.plus(offset))
    }

    /// `result = op(rest)` on general or mask registers.
    pub(super) fn compute(&mut self, class: RegClass, op: Op, bytes: u32, rest: &[Arg]) -> VReg {
        let result = self.fresh(class);
        self.general(op, bytes, &[Arg::Def(result, bytes as u8)]).args.extend_from_slice(rest);
        result
    }

    /// `result = x; op(result, rest)` on general registers.
    pub(super) fn modify(&mut self, op: Op, bytes: u32, x: VReg, rest: &[Arg]) -> VReg {
        let result = self.fresh(GENERAL);
        self.general(op, bytes, &[Arg::Tied(result, x, bytes as u8)]).args.extend_from_slice(rest);
        result
    }

    pub(super) fn alu(&mut self, op: &'static Alu, bytes: u32, a: VReg, b: VReg) -> VReg {
        self.modify(&op.register, bytes, a, &[Arg::Source(b, bytes as u8)])
    }

    pub(super) fn alu_immediate(&mut self, op: &'static Alu, bytes: u32, x: VReg, value: i32) -> VReg {
        let (op, value) = with_immediate(op, bytes, value);
        self.modify(op, bytes, x, &[value])
    }

    pub(super) fn set_flags(&mut self, op: Op, bytes: u32, args: &[Arg]) {
        self.general(op, bytes, args).effect = Effect::SetsFlags;
    }

    pub(super) fn set_flags_immediate(&mut self, op: &'static Alu, bytes: u32, x: VReg, value: i32) {
        let (op, value) = with_immediate(op, bytes, value);
        self.set_flags(op, bytes, &[Arg::Source(x, bytes as u8), value]);
    }

    /// Sets the zero and sign flags from a register.
    pub(super) fn test_register(&mut self, bytes: u32, x: VReg) {
        self.set_flags(&scalar::TEST.register, bytes, &[Arg::Use(x, bytes as u8); 2]);
    }

    pub(super) fn cmov(&mut self, cc: Cc, bytes: u32, if_true: VReg, if_false: VReg) -> VReg {
        let result = self.modify(cc.cmov(), bytes, if_false, &[Arg::Source(if_true, bytes as u8)]);
        self.last().effect = Effect::ReadsFlags;
        result
    }

    pub(super) fn mask_op(&mut self, op: Op, a: VReg, b: VReg) -> VReg {
        self.compute(MASK, op, 8, &[Arg::Use(a, 8), Arg::Use(b, 8)])
    }

    /// `result = op(rest)` on vector registers.
    pub(super) fn produce(&mut self, op: Op, bytes: u32, rest: &[Arg]) -> VReg {
        let result = self.fresh(VECTOR);
        self.vector(op, bytes, &[Arg::Def(result, bytes as u8)]).args.extend_from_slice(rest);
        result
    }

    pub(super) fn unary(&mut self, op: Op, bytes: u32, x: VReg) -> VReg {
        self.produce(op, bytes, &[source(op, bytes, x)])
    }

    pub(super) fn binary(&mut self, op: Op, bytes: u32, a: VReg, b: VReg) -> VReg {
        self.produce(op, bytes, &[Arg::Use(a, bytes as u8), source(op, bytes, b)])
    }

    pub(super) fn binary_immediate(&mut self, op: Op, bytes: u32, a: VReg, b: VReg, value: u32) -> VReg {
        self.produce(op, bytes, &[Arg::Use(a, bytes as u8), source(op, bytes, b), Arg::byte(value)])
    }

    /// A binary operation whose result has the lanes of `part`, so that a write mask can be folded into it.
    pub(super) fn lanewise(&mut self, op: Op, part: Type, a: VReg, b: VReg) -> VReg {
        let result = self.binary(op, part.bytes(), a, b);
        self.allow_mask(part);
        result
    }

    /// Lets a write mask for lanes of this type be folded into the last instruction.
    pub(super) fn allow_mask(&mut self, part: Type) {
        self.last().lane_bytes = if part.is_vector() { part.lane_bytes() as u8 } else { 0 };
    }

    pub(super) fn has(&self, op: Op) -> bool {
        op.exists(self.target.avx512)
    }

    /// Gives the register that `make` gave for the same key in this block, or calls it.
    pub(super) fn once(
        &mut self,
        (op, bytes, inputs, control): (Op, u32, [VReg; 2], u32),
        make: impl FnOnce(&mut Self) -> VReg,
    ) -> VReg {
        let key = Memo { block: self.program.blocks.len(), op: (op.plain, op.evex), bytes, inputs, control };
        if let Some(&known) = self.memo.get(&key) {
            return known;
        }
        let result = make(self);
        self.memo.insert(key, result);
        result
    }
}

/// The operand of a vector instruction that may come from memory.
pub(super) fn source(op: Op, bytes: u32, register: VReg) -> Arg {
    Arg::Source(register, if op.source_bytes != 0 { op.source_bytes } else { bytes.max(16) as u8 })
}

/// The full-size immediate of an instruction on `bytes` of a general register.
pub(super) fn immediate(bytes: u32, value: i32) -> Arg {
    let kinds = [OpKind::Immediate8, OpKind::Immediate16, OpKind::Immediate32, OpKind::Immediate32to64];
    Arg::Immediate(value, kinds[bytes.ilog2() as usize])
}

fn with_immediate(op: &'static Alu, bytes: u32, value: i32) -> (Op, Arg) {
    let kinds = [OpKind::Immediate8, OpKind::Immediate8to16, OpKind::Immediate8to32, OpKind::Immediate8to64];
    match i8::try_from(value) {
        Ok(_) if op.byte.plain != op.immediate.plain => {
            (&op.byte, Arg::Immediate(value, kinds[bytes.ilog2() as usize]))
        }
        _ => (&op.immediate, immediate(bytes, value)),
    }
}
