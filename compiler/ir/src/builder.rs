//! Appends instructions to a block.

use smallvec::SmallVec;

use crate::{
    BinaryOp, Block, Cast, Condition, Edge, Flags, Function, Mem, Node, Op, Pos, Query, Terminator, Type, UnaryOp,
    Value, Var,
};

pub struct Builder<'f> {
    pub func: &'f mut Function,
    /// Where instructions go.
    pub block: Block,
    /// The position that they get.
    pub pos: Pos,
    folds: bool,
}

impl<'f> Builder<'f> {
    pub fn new(func: &'f mut Function, block: Block) -> Self {
        Self { func, block, pos: Pos::NONE, folds: false }
    }

    /// A builder that works out scalar arithmetic on constants instead of emitting it.
    pub fn folding(func: &'f mut Function, block: Block) -> Self {
        Self { folds: true, ..Self::new(func, block) }
    }

    fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let first = self.func.as_const(*args.first()?).filter(|_| !ty.is_vector())?;
        if op == Op::Select {
            return Some(args[if first == 0 { 2 } else { 1 }]);
        }
        let bits = args.iter().map(|&arg| self.func.as_const(arg)).collect::<Option<SmallVec<[u64; 4]>>>()?;
        crate::eval::lane(op, ty, self.ty(args[0]), &bits).map(|bits| self.constant(ty, bits))
    }

    pub fn ty(&self, value: Value) -> Type {
        self.func.ty(value)
    }

    pub fn push(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.push_flagged(op, ty, args, Flags::empty())
    }

    pub fn push_flagged(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        if op.is_floating() {
            return self.func.floating(op, ty, args);
        }
        if self.folds
            && let Some(folded) = self.fold(op, ty, args)
        {
            return folded;
        }
        let value = self.func.values.push(Node { op, ty, args: SmallVec::from_slice(args), flags, pos: self.pos });
        self.func[self.block].insts.push(value);
        value
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.func.constant(ty, bits)
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, ty.float_to_bits(value))
    }

    pub fn get(&mut self, var: Var) -> Value {
        self.push(Op::Get(var), self.func.vars[var], &[])
    }

    pub fn set(&mut self, var: Var, value: Value) {
        self.push(Op::Set(var), Type::VOID, &[value]);
    }

    pub fn unary(&mut self, op: UnaryOp, x: Value) -> Value {
        self.push(Op::Unary(op), self.ty(x), &[x])
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.binary_flagged(op, a, b, Flags::empty())
    }

    pub fn binary_flagged(&mut self, op: BinaryOp, a: Value, b: Value, flags: Flags) -> Value {
        self.push_flagged(Op::Binary(op), self.ty(a), &[a, b], flags)
    }

    pub fn binary_const(&mut self, op: BinaryOp, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    /// Flips every bit.
    pub fn not(&mut self, x: Value) -> Value {
        self.binary_const(BinaryOp::Xor, x, u64::MAX)
    }

    pub fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        self.push(Op::Compare(condition), self.ty(a).with_lane_type(Type::BOOL), &[a, b])
    }

    pub fn compare_const(&mut self, condition: Condition, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.compare(condition, a, b)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.push(Op::Select, self.ty(if_true), &[condition, if_true, if_false])
    }

    /// Casts each lane of `x` to the lane type of `to`; does nothing if it has that type.
    pub fn cast(&mut self, cast: Cast, to: Type, x: Value) -> Value {
        let to = self.ty(x).with_lane_type(to);
        if to == self.ty(x) { x } else { self.push(Op::Cast(cast), to, &[x]) }
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, to: Type, x: Value, signed: bool) -> Value {
        let extend = if signed { Cast::SExt } else { Cast::ZExt };
        self.cast(if to.bits() < self.ty(x).bits() { Cast::Trunc } else { extend }, to, x)
    }

    pub fn ptr_add(&mut self, pointer: Value, bytes: Value) -> Value {
        self.push(Op::PtrAdd, self.ty(pointer), &[pointer, bytes])
    }

    pub fn ptr_offset(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.constant(self.ty(pointer).as_int(), bytes as u64);
        self.ptr_add(pointer, bytes)
    }

    pub fn load(&mut self, mem: impl Into<Mem>, ty: Type, address: Value) -> Value {
        self.push(Op::Load(mem.into()), ty, &[address])
    }

    pub fn store(&mut self, mem: impl Into<Mem>, address: Value, value: Value) {
        self.push(Op::Store(mem.into()), Type::VOID, &[address, value]);
    }

    pub fn copy(&mut self, to: (impl Into<Mem>, Value), from: (impl Into<Mem>, Value), bytes: u64) {
        let bytes = self.constant(Type::I64, bytes);
        self.push(Op::Copy(to.0.into(), from.0.into()), Type::VOID, &[to.1, from.1, bytes]);
    }

    pub fn query(&mut self, query: Query, dimension: u8) -> Value {
        self.push(Op::Query(query, dimension), Type::I64, &[])
    }

    pub fn terminate(&mut self, term: Terminator) {
        self.func[self.block].term = term;
        self.func[self.block].term_pos = self.pos;
    }

    pub fn jump(&mut self, to: Block, args: &[Value]) {
        self.terminate(Terminator::Jump(Edge::new(to, args)));
    }

    pub fn branch(&mut self, condition: Value, if_true: impl Into<Edge>, if_false: impl Into<Edge>) {
        self.terminate(Terminator::Branch(condition, [if_true.into(), if_false.into()]));
    }

    pub fn ret(&mut self, results: &[Value]) {
        self.terminate(Terminator::Return(SmallVec::from_slice(results)));
    }

    /// Ends the block with a binary search for `value` among `cases`, whose keys are distinct.
    pub fn switch(&mut self, value: Value, mut cases: Vec<(u64, Edge)>, default: &Edge) {
        let mask = self.ty(value).mask();
        cases.sort_by_key(|(key, _)| key & mask);
        self.search(value, &cases, default);
    }

    fn search(&mut self, value: Value, cases: &[(u64, Edge)], default: &Edge) {
        match cases {
            [] => self.terminate(Terminator::Jump(default.clone())),
            [(key, edge), rest @ ..] if rest.len() < 3 => {
                let (found, next) = (self.compare_const(Condition::Eq, value, *key), self.func.add_block());
                self.branch(found, edge.clone(), next);
                self.block = next;
                self.search(value, rest, default);
            }
            _ => {
                let (low, high) = cases.split_at(cases.len() / 2);
                let below = self.compare_const(Condition::ULt, value, high[0].0);
                let sides = [self.func.add_block(), self.func.add_block()];
                self.branch(below, sides[0], sides[1]);
                for (block, cases) in sides.into_iter().zip([low, high]) {
                    self.block = block;
                    self.search(value, cases, default);
                }
            }
        }
    }
}
