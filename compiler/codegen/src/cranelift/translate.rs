//! Our IR to Cranelift's. A truth value is an i8 that holds 0 or 1.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{
    self as clif, AbiParam, AtomicRmwOp, BlockArg, InstBuilder, MemFlagsData, Signature, StackSlotData, StackSlotKind,
    types,
};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::SecondaryMap;
use tandem_ir::{
    AtomicOp, BinaryOp, Block, Cast, Condition, Edge, Flags, Function, Node, Op, Scalar, Slot, Terminator, Type,
    UnaryOp, Value,
};

use crate::Error;

const PLAIN: MemFlagsData = MemFlagsData::new().with_notrap();

pub(super) fn translate(func: &Function, call_conv: CallConv) -> Result<clif::Function, Error> {
    let mut output = clif::Function::new();
    output.signature = signature(call_conv, func.params().len(), func.results.len());
    let mut translator = Translator {
        func,
        cursor: FuncCursor::new(&mut output),
        values: SecondaryMap::new(),
        blocks: SecondaryMap::new(),
        slots: SecondaryMap::new(),
    };
    let order = func.reverse_postorder();
    for &block in &order {
        translator.declare(block)?;
    }
    for &block in &order {
        translator.define(block)?;
    }
    Ok(output)
}

fn signature(call_conv: CallConv, params: usize, results: usize) -> Signature {
    let words = |count| vec![AbiParam::new(types::I64); count];
    Signature { params: words(params), returns: words(results), call_conv }
}

fn convert(ty: Type) -> Option<clif::Type> {
    Some(match ty.scalar {
        _ if ty.is_vector() => return None,
        Scalar::Int(1 | 8) => types::I8,
        Scalar::Int(16) => types::I16,
        Scalar::Int(32) => types::I32,
        Scalar::Int(64) | Scalar::Ptr => types::I64,
        Scalar::F32 => types::F32,
        Scalar::F64 => types::F64,
        _ => return None,
    })
}

struct Translator<'a> {
    func: &'a Function,
    cursor: FuncCursor<'a>,
    values: SecondaryMap<Value, Option<clif::Value>>,
    blocks: SecondaryMap<Block, Option<clif::Block>>,
    slots: SecondaryMap<Slot, Option<clif::StackSlot>>,
}

impl Translator<'_> {
    fn illegal(&self, value: Value) -> Error {
        Error::illegal(self.func, value)
    }

    fn ty(&self, value: Value) -> Result<clif::Type, Error> {
        convert(self.func.ty(value)).ok_or_else(|| self.illegal(value))
    }

    fn block(&self, block: Block) -> clif::Block {
        self.blocks[block].expect("reachable blocks are declared first")
    }

    fn declare(&mut self, block: Block) -> Result<(), Error> {
        let new = self.cursor.func.dfg.make_block();
        self.cursor.func.layout.append_block(new);
        if self.func[block].cold && block != Function::ENTRY {
            self.cursor.func.layout.set_cold(new);
        }
        self.blocks[block] = Some(new);
        for &param in &self.func[block].params {
            let ty = self.ty(param)?;
            self.values[param] = Some(self.cursor.func.dfg.append_block_param(new, ty));
        }
        Ok(())
    }

    fn define(&mut self, block: Block) -> Result<(), Error> {
        let data = &self.func[block];
        self.cursor.goto_bottom(self.block(block));
        for &inst in &data.insts {
            self.values[inst] = self.instruction(inst)?;
        }
        match &data.term {
            Terminator::Jump(edge) => {
                let (to, args) = self.edge(edge)?;
                self.cursor.ins().jump(to, &args)
            }
            Terminator::Branch(condition, [taken, other]) => {
                let (condition, taken, other) = (self.value(*condition)?, self.edge(taken)?, self.edge(other)?);
                self.cursor.ins().brif(condition, taken.0, &taken.1, other.0, &other.1)
            }
            Terminator::Return(results) => {
                let results = self.all(results)?;
                self.cursor.ins().return_(&results)
            }
            Terminator::Stop => return Err(Error::unfinished(self.func)),
        };
        Ok(())
    }

    fn edge(&mut self, edge: &Edge) -> Result<(clif::Block, Vec<BlockArg>), Error> {
        Ok((self.block(edge.to), self.all(&edge.args)?.into_iter().map(BlockArg::Value).collect()))
    }

    fn all(&mut self, values: &[Value]) -> Result<Vec<clif::Value>, Error> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    /// Floating values are made again at each use; Cranelift merges them.
    fn value(&mut self, value: Value) -> Result<clif::Value, Error> {
        match self.func[value].op {
            Op::Const(bits) => Ok(self.constant(self.ty(value)?, bits)),
            Op::Undef => Ok(self.constant(self.ty(value)?, 0)),
            Op::Slot(slot) => {
                let data = &self.func.slots[slot];
                let data =
                    StackSlotData::new(StackSlotKind::ExplicitSlot, data.size as u32, data.align.max(1).ilog2() as u8);
                let slot = *self.slots[slot].get_or_insert_with(|| self.cursor.func.create_sized_stack_slot(data));
                Ok(self.cursor.ins().stack_addr(types::I64, slot, 0))
            }
            _ => self.values[value].ok_or_else(|| self.illegal(value)),
        }
    }

    fn constant(&mut self, ty: clif::Type, bits: u64) -> clif::Value {
        match ty {
            types::F32 => self.cursor.ins().f32const(Ieee32::with_bits(bits as u32)),
            types::F64 => self.cursor.ins().f64const(Ieee64::with_bits(bits)),
            _ => self.cursor.ins().iconst(ty, bits as i64),
        }
    }

    fn bitcast(&mut self, to: clif::Type, x: clif::Value) -> clif::Value {
        if self.type_of(x) == to { x } else { self.cursor.ins().bitcast(to, MemFlagsData::new(), x) }
    }

    fn type_of(&self, x: clif::Value) -> clif::Type {
        self.cursor.func.dfg.value_type(x)
    }

    fn instruction(&mut self, inst: Value) -> Result<Option<clif::Value>, Error> {
        let node = &self.func[inst];
        let args = self.all(&node.args)?;
        match (node.op, &args[..]) {
            // Cranelift has no volatile accesses, but it leaves atomic ones alone.
            (Op::Store(mem), &[address, x]) if mem.volatile => {
                let bits = self.bitcast(self.type_of(x).as_int(), x);
                self.cursor.ins().atomic_store(PLAIN, bits, address)
            }
            (Op::Store(_), &[address, x]) => self.cursor.ins().store(PLAIN, x, address, 0),
            (Op::Fence, []) => self.cursor.ins().fence(),
            (Op::CallIndirect, [callee, args @ ..]) => {
                let call_conv = self.cursor.func.signature.call_conv;
                let signature = signature(call_conv, args.len(), usize::from(node.ty != Type::VOID));
                let signature = self.cursor.func.import_signature(signature);
                let call = self.cursor.ins().call_indirect(signature, *callee, args);
                return Ok(self.cursor.func.dfg.inst_results(call).first().copied());
            }
            _ => return self.expression(node, self.ty(inst)?, &args).map(Some).ok_or_else(|| self.illegal(inst)),
        };
        Ok(None)
    }

    fn expression(&mut self, node: &Node, ty: clif::Type, args: &[clif::Value]) -> Option<clif::Value> {
        Some(match (node.op, args) {
            (Op::Unary(op), &[x]) => self.unary(op, node.ty, x)?,
            (Op::Binary(op), &[a, b]) => self.binary(op, a, b, node.flags)?,
            (Op::Fma, &[a, b, c]) => self.cursor.ins().fma(a, b, c),
            (Op::Compare(condition), &[a, b]) => self.compare(condition, a, b),
            (Op::Select, &[condition, a, b]) => self.select(condition, a, b),
            (Op::Cast(cast), &[x]) => self.cast(cast, self.func.ty(node.args[0]), node.ty, x)?,
            (Op::PtrAdd, &[a, b]) => self.cursor.ins().iadd(a, b),
            (Op::Load(mem), &[address]) if mem.volatile => {
                let bits = self.cursor.ins().atomic_load(ty.as_int(), PLAIN, address);
                self.bitcast(ty, bits)
            }
            (Op::Load(_), &[address]) => self.cursor.ins().load(ty, PLAIN, address, 0),
            (Op::Atomic(op, _), &[address, x]) => self.cursor.ins().atomic_rmw(ty, PLAIN, atomic(op)?, address, x),
            (Op::Atomic(..), &[address, expected, new]) => self.cursor.ins().atomic_cas(PLAIN, address, expected, new),
            _ => return None,
        })
    }

    fn unary(&mut self, op: UnaryOp, ty: Type, x: clif::Value) -> Option<clif::Value> {
        let ins = self.cursor.ins();
        Some(match op {
            UnaryOp::Abs => ins.iabs(x),
            UnaryOp::Clz => ins.clz(x),
            UnaryOp::Ctz => ins.ctz(x),
            UnaryOp::Popcount => ins.popcnt(x),
            UnaryOp::FNeg => ins.fneg(x),
            UnaryOp::FAbs => ins.fabs(x),
            UnaryOp::Sqrt => ins.sqrt(x),
            UnaryOp::Floor => ins.floor(x),
            UnaryOp::Ceil => ins.ceil(x),
            UnaryOp::FTrunc => ins.trunc(x),
            UnaryOp::Rint => ins.nearest(x),
            UnaryOp::Rsqrt => {
                let root = ins.sqrt(x);
                let one = self.constant(self.type_of(x), ty.float_to_bits(1.0));
                self.cursor.ins().fdiv(one, root)
            }
            UnaryOp::Exponent | UnaryOp::Significand => return None,
        })
    }

    fn binary(&mut self, op: BinaryOp, a: clif::Value, b: clif::Value, flags: Flags) -> Option<clif::Value> {
        let ins = self.cursor.ins();
        Some(match op {
            BinaryOp::Add => ins.iadd(a, b),
            BinaryOp::Sub => ins.isub(a, b),
            BinaryOp::Mul => ins.imul(a, b),
            BinaryOp::SMulHi => ins.smulhi(a, b),
            BinaryOp::UMulHi => ins.umulhi(a, b),
            BinaryOp::SDiv => ins.sdiv(a, b),
            BinaryOp::UDiv => ins.udiv(a, b),
            BinaryOp::SRem => ins.srem(a, b),
            BinaryOp::URem => ins.urem(a, b),
            BinaryOp::And => ins.band(a, b),
            BinaryOp::Or => ins.bor(a, b),
            BinaryOp::Xor => ins.bxor(a, b),
            BinaryOp::Shl => ins.ishl(a, b),
            BinaryOp::LShr => ins.ushr(a, b),
            BinaryOp::AShr => ins.sshr(a, b),
            BinaryOp::RotL => ins.rotl(a, b),
            BinaryOp::SMin => ins.smin(a, b),
            BinaryOp::SMax => ins.smax(a, b),
            BinaryOp::UMin => ins.umin(a, b),
            BinaryOp::UMax => ins.umax(a, b),
            BinaryOp::FAdd => ins.fadd(a, b),
            BinaryOp::FSub => ins.fsub(a, b),
            BinaryOp::FMul => ins.fmul(a, b),
            BinaryOp::FDiv => ins.fdiv(a, b),
            // Cranelift's own `fmin` and `fmax` let a NaN win.
            BinaryOp::FMin | BinaryOp::FMax => {
                let (low, high) = if op == BinaryOp::FMin { (a, b) } else { (b, a) };
                let a_wins = ins.fcmp(FloatCC::LessThan, low, high);
                let winner = self.cursor.ins().select(a_wins, a, b);
                if flags.contains(Flags::FINITE) {
                    return Some(winner);
                }
                let b_is_nan = self.cursor.ins().fcmp(FloatCC::Unordered, b, b);
                self.cursor.ins().select(b_is_nan, a, winner)
            }
            BinaryOp::Scale => return None,
        })
    }

    fn compare(&mut self, condition: Condition, a: clif::Value, b: clif::Value) -> clif::Value {
        let ins = self.cursor.ins();
        match condition {
            Condition::Eq => ins.icmp(IntCC::Equal, a, b),
            Condition::Ne => ins.icmp(IntCC::NotEqual, a, b),
            Condition::SLt => ins.icmp(IntCC::SignedLessThan, a, b),
            Condition::SLe => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            Condition::ULt => ins.icmp(IntCC::UnsignedLessThan, a, b),
            Condition::ULe => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
            Condition::FEq => ins.fcmp(FloatCC::Equal, a, b),
            Condition::FNe => ins.fcmp(FloatCC::NotEqual, a, b),
            Condition::FLt => ins.fcmp(FloatCC::LessThan, a, b),
            Condition::FLe => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            Condition::FUnordered => ins.fcmp(FloatCC::Unordered, a, b),
        }
    }

    /// Chooses between floats as integers, since Cranelift would branch.
    fn select(&mut self, condition: clif::Value, a: clif::Value, b: clif::Value) -> clif::Value {
        let ty = self.type_of(a);
        let (a, b) = (self.bitcast(ty.as_int(), a), self.bitcast(ty.as_int(), b));
        let chosen = self.cursor.ins().select(condition, a, b);
        self.bitcast(ty, chosen)
    }

    fn cast(&mut self, cast: Cast, from: Type, to: Type, x: clif::Value) -> Option<clif::Value> {
        let ty = convert(to)?;
        let same = self.type_of(x) == ty;
        let ins = self.cursor.ins();
        Some(match cast {
            Cast::Trunc if to.is_bool() => return None,
            Cast::FromHalf | Cast::ToHalf => return None,
            Cast::Trunc => ins.ireduce(ty, x),
            Cast::SExt if from.is_bool() => ins.bmask(ty, x),
            Cast::ZExt if same => x,
            Cast::ZExt => ins.uextend(ty, x),
            Cast::SExt => ins.sextend(ty, x),
            Cast::FConvert if ty == types::F64 => ins.fpromote(ty, x),
            Cast::FConvert => ins.fdemote(ty, x),
            Cast::FToS | Cast::FToU if to.bits() < 32 => {
                let wide = ins.fcvt_to_sint_sat(types::I32, x);
                self.cursor.ins().ireduce(ty, wide)
            }
            Cast::FToS => ins.fcvt_to_sint_sat(ty, x),
            Cast::FToU => ins.fcvt_to_uint_sat(ty, x),
            Cast::SToF => ins.fcvt_from_sint(ty, x),
            Cast::UToF => ins.fcvt_from_uint(ty, x),
            Cast::Bitcast => self.bitcast(ty, x),
        })
    }
}

fn atomic(op: AtomicOp) -> Option<AtomicRmwOp> {
    Some(match op {
        AtomicOp::Add => AtomicRmwOp::Add,
        AtomicOp::Sub => AtomicRmwOp::Sub,
        AtomicOp::And => AtomicRmwOp::And,
        AtomicOp::Or => AtomicRmwOp::Or,
        AtomicOp::Xor => AtomicRmwOp::Xor,
        AtomicOp::SMin => AtomicRmwOp::Smin,
        AtomicOp::SMax => AtomicRmwOp::Smax,
        AtomicOp::UMin => AtomicRmwOp::Umin,
        AtomicOp::UMax => AtomicRmwOp::Umax,
        AtomicOp::Exchange => AtomicRmwOp::Xchg,
        AtomicOp::FAdd | AtomicOp::CompareExchange => return None,
    })
}
