//! Encodes the instructions of each block, with the registers that they were given.

use std::iter::Peekable;
use std::slice;

use iced_x86::{Code as Encoding, Encoder, Instruction, OpKind, Register};
use regalloc2::{Allocation, Edit, Output, PReg, ProgPoint};
use rustc_hash::FxHashMap;

use super::allocate::SPILL_UNIT;
use super::assemble::{Bodies, PoolUse, assemble};
use super::frame::Frame;
use super::machine::{Address, Arg, Base, Constant, Effect, Exit, GENERAL, Inst, MASK, Program, VECTOR};
use super::opcode::{Form, Op, Role, vector};
use crate::Code;

type Result<T = ()> = std::result::Result<T, String>;

pub fn emit(program: &Program, allocation: &Output) -> Result<Code> {
    let frame = Frame::new(program, allocation);
    let mut emitter = Emitter {
        program,
        frame: &frame,
        encoder: Encoder::new(64),
        position: 0,
        edits: allocation.edits.iter().peekable(),
        bodies: Bodies::default(),
        pooled: FxHashMap::default(),
    };
    let epilogue = frame.epilogue().map_err(|error| error.to_string())?;
    frame.prologue().map_err(|error| error.to_string())?.iter().try_for_each(|inst| emitter.encode(inst))?;
    let mut number = regalloc2::Inst::new(0);
    for block in &program.blocks {
        for inst in &block.insts {
            emitter.moves(ProgPoint::before(number))?;
            emitter.instruction(inst, allocation.inst_allocs(number))?;
            number = number.next();
        }
        emitter.moves(ProgPoint::before(number))?;
        number = number.next();
        if let Exit::Return(_) = block.exit {
            epilogue.iter().try_for_each(|inst| emitter.encode(inst))?;
        }
        emitter.bodies.ends.push(emitter.position);
    }
    emitter.bodies.bytes = emitter.encoder.take_buffer();
    Ok(Code { bytes: assemble(program, emitter.bodies), stack_bytes: frame.stack_bytes(), holds_addresses: false })
}

fn register(place: PReg, bytes: u8) -> Register {
    let number = place.hw_enc() as u32;
    number
        + match (place.class(), bytes) {
            // iced lists `ah` to `bh` between `bl` and `spl`.
            (GENERAL, 1) if number >= 4 => Register::AH,
            (GENERAL, 1) => Register::AL,
            (GENERAL, 2) => Register::AX,
            (GENERAL, 4) => Register::EAX,
            (GENERAL, _) => Register::RAX,
            (VECTOR, 64) => Register::ZMM0,
            (VECTOR, 32) => Register::YMM0,
            (VECTOR, _) => Register::XMM0,
            (MASK, _) => Register::K0,
        }
}

fn repeats_every(constant: &Constant, bytes: u8) -> bool {
    bytes != 0 && constant[bytes.into()..] == constant[..constant.len() - usize::from(bytes)]
}

/// An instruction that is getting its operands.
#[derive(Default)]
struct Draft {
    instruction: Instruction,
    operands: u32,
    needs_evex: bool,
    /// The constant that it reads, and how many bytes of it.
    constant: Option<(u32, u8)>,
}

impl Draft {
    fn operand(&mut self, kind: OpKind) -> u32 {
        self.instruction.set_op_kind(self.operands, kind);
        self.operands += 1;
        self.operands - 1
    }

    fn name(&mut self, place: Allocation, bytes: u8) -> Register {
        let place = place.as_reg().expect("the operand asked for a register");
        self.needs_evex |= place.hw_enc() >= 16;
        register(place, bytes)
    }

    fn place(&mut self, place: Allocation, bytes: u8) {
        if let Some(slot) = place.as_stack() {
            return self.memory(Register::RSP, (slot.index() as u32 * SPILL_UNIT) as i32);
        }
        let (operand, register) = (self.operand(OpKind::Register), self.name(place, bytes));
        self.instruction.set_op_register(operand, register);
    }

    fn memory(&mut self, base: Register, offset: i32) {
        self.operand(OpKind::Memory);
        self.instruction.set_memory_base(base);
        self.instruction.set_memory_displacement64(i64::from(offset) as u64);
        // iced widens a one-byte displacement as needed.
        let is_long = matches!(base, Register::None | Register::RIP);
        self.instruction.set_memory_displ_size(if is_long { 8 } else { u32::from(offset != 0) });
    }

    fn write_mask(&mut self, place: Allocation, zeroing: bool) {
        let mask = self.name(place, 8);
        self.instruction.set_op_mask(mask);
        self.instruction.set_zeroing_masking(zeroing);
        self.needs_evex = true;
    }

    fn broadcast(&mut self) {
        self.instruction.set_is_broadcast(true);
        self.needs_evex = true;
    }
}

struct Emitter<'a> {
    program: &'a Program,
    frame: &'a Frame,
    encoder: Encoder,
    position: usize,
    edits: Peekable<slice::Iter<'a, (ProgPoint, Edit)>>,
    bodies: Bodies,
    /// Where in the pool the first bytes of a constant are.
    pooled: FxHashMap<(u32, u8), usize>,
}

impl Emitter<'_> {
    fn encode(&mut self, instruction: &Instruction) -> Result {
        let length = self.encoder.encode(instruction, 0);
        self.position += length.map_err(|error| format!("{:?}: {error}", instruction.code()))?;
        Ok(())
    }

    /// Takes the shorter VEX encoding where it can.
    fn finish(&mut self, mut draft: Draft, op: Op, form: Form) -> Result {
        let plain = op.plain[usize::from(form.0)];
        let is_evex = self.program.target.avx512 && (draft.needs_evex || plain == Encoding::INVALID);
        draft.instruction.set_code(if is_evex { op.evex[usize::from(form.0)] } else { plain });
        let start = self.position;
        self.encode(&draft.instruction).map_err(|error| format!("{error} in {op:?}"))?;
        if let Some((constant, bytes)) = draft.constant {
            let pool = &mut self.bodies.pool;
            let offset = *self.pooled.entry((constant, bytes)).or_insert_with(|| {
                pool.resize(pool.len().next_multiple_of(bytes.into()), 0);
                pool.extend(&self.program.constants[constant as usize][..bytes.into()]);
                pool.len() - usize::from(bytes)
            });
            let field = start + self.encoder.get_constant_offsets().displacement_offset();
            self.bodies.pool_uses.push(PoolUse { field, end: self.position, offset });
        }
        Ok(())
    }

    /// Emits the allocator's moves up to this point. None changes the flags.
    fn moves(&mut self, until: ProgPoint) -> Result {
        while let Some(&(_, Edit::Move { from, to })) = self.edits.next_if(|(point, _)| *point <= until) {
            let class = to.as_reg().or(from.as_reg()).expect("no move is between two spill slots").class();
            let bytes = if class == VECTOR { self.program.vector_bytes } else { 8 };
            let mut draft = Draft::default();
            draft.place(to, bytes as u8);
            draft.place(from, bytes as u8);
            let code = match (class, to.is_reg()) {
                (GENERAL, true) => Encoding::Mov_r64_rm64,
                (GENERAL, false) => Encoding::Mov_rm64_r64,
                (MASK, true) => Encoding::VEX_Kmovq_kr_km64,
                (MASK, false) => Encoding::VEX_Kmovq_m64_kr,
                (VECTOR, loads) => {
                    self.finish(draft, if loads { vector::MOVE } else { vector::STORE }, Form::vector(bytes))?;
                    continue;
                }
            };
            draft.instruction.set_code(code);
            self.encode(&draft.instruction)?;
        }
        Ok(())
    }

    fn clear(&mut self, place: Allocation, op: Op, operands: usize) -> Result {
        let mut draft = Draft::default();
        (0..operands).for_each(|_| draft.place(place, 4));
        self.finish(draft, op, Form(0))
    }

    fn instruction(&mut self, inst: &Inst, places: &[Allocation]) -> Result {
        match (inst.op.role, &inst.args[..], inst.address.base) {
            (Role::Nothing, ..) => return Ok(()),
            (Role::Zero, ..) => return self.clear(places[0], inst.op, 2),
            (Role::Copy, &[Arg::Def(def, _), Arg::Memory(bytes)], Base::Constant(index)) if def.class() == VECTOR => {
                return self.load_constant(places[0], bytes, index);
            }
            // Clearing the result ends its dependence on the register's old value.
            (Role::Gather, ..) => self.clear(places[0], vector::XOR[0], 3)?,
            (Role::Call, ..) if self.frame.is_wide => self.encode(&Instruction::with(Encoding::VEX_Vzeroupper))?,
            _ => {}
        }
        let mut draft = Draft::default();
        let mut places = places.iter().copied();
        for &arg in &inst.args {
            self.argument(&mut draft, inst, arg, &mut places);
        }
        draft.instruction.set_has_lock_prefix(inst.effect == Effect::Locked);
        self.finish(draft, inst.op, inst.form)
    }

    fn load_constant(&mut self, place: Allocation, bytes: u8, index: u32) -> Result {
        let constant = &self.program.constants[index as usize];
        if *constant == [0; 64] {
            return self.clear(place, vector::XOR[0], 3);
        }
        let (op, read) = match [4, 8].into_iter().find(|&period| repeats_every(constant, period)) {
            Some(period) => (vector::BROADCAST[period.ilog2() as usize], period),
            None => (vector::MOVE, bytes.max(16)),
        };
        let mut draft = Draft { constant: Some((index, read)), ..Draft::default() };
        draft.place(place, bytes);
        draft.memory(Register::RIP, 0);
        self.finish(draft, op, Form::vector(bytes.into()))
    }

    fn argument(&self, draft: &mut Draft, inst: &Inst, arg: Arg, places: &mut impl Iterator<Item = Allocation>) {
        let mut next = || places.next().expect("each register has a place");
        match arg {
            Arg::Def(_, bytes) | Arg::EarlyDef(_, bytes) | Arg::Use(_, bytes) => draft.place(next(), bytes),
            Arg::Tied(_, _, bytes) => {
                draft.place(next(), bytes);
                next();
            }
            // `vpinsrb` and `vpinsrw` name the whole register that their element comes from.
            Arg::Source(_, bytes) if inst.op.source_bytes != 0 => draft.place(next(), bytes.max(4)),
            Arg::Source(_, bytes) => draft.place(next(), bytes),
            Arg::Memory(bytes) | Arg::Broadcast(bytes) => {
                self.address(draft, &inst.address, &mut next);
                if let Base::Constant(index) = inst.address.base {
                    let element = if self.program.target.avx512 { inst.op.broadcast } else { 0 };
                    let repeats = repeats_every(&self.program.constants[index as usize], element);
                    draft.constant = Some((index, if repeats { element } else { bytes }));
                    if repeats {
                        draft.broadcast();
                    }
                } else if matches!(arg, Arg::Broadcast(_)) {
                    draft.broadcast();
                }
            }
            Arg::Immediate(value, kind) => {
                let operand = draft.operand(kind);
                draft.instruction.set_immediate_i32(operand, value);
            }
            Arg::Merge(_) => draft.write_mask(next(), false),
            Arg::Zeroing(_) => draft.write_mask(next(), true),
            Arg::Consumed(..) => {
                draft.write_mask(next(), false);
                next();
            }
            // A shift's count is the one fixed register that iced wants named.
            Arg::FixedUse(..) if inst.op.plain[0] == Encoding::Rol_rm8_CL => draft.place(next(), 1),
            Arg::FixedUse(..) | Arg::FixedDef(..) => _ = next(),
        }
    }

    fn address(&self, draft: &mut Draft, address: &Address, next: &mut impl FnMut() -> Allocation) {
        let (base, start) = match address.base {
            Base::None => (Register::None, 0),
            Base::Register(_) => (draft.name(next(), 8), 0),
            Base::Frame => (Register::RSP, self.frame.locals as i32),
            Base::Constant(_) => (Register::RIP, 0),
        };
        draft.memory(base, start + address.offset);
        if address.index.is_some() {
            let index = draft.name(next(), address.index_bytes);
            draft.instruction.set_memory_index(index);
            draft.instruction.set_memory_index_scale(address.scale.into());
        }
    }
}
