//! Random statements: stores of all kinds, calls, branches and loops.

use strum::IntoEnumIterator;
use tandem_ir::{AtomicOp, BinaryOp, Cast, Condition, Edge, Flags, Op, SlotData, Space, Type, Value};

use crate::memory::{SIZE, callee};
use crate::values::{INTEGERS, NUMBERS, Writer};

/// The bytes at the end of memory that masked accesses use.
const TAIL: usize = 1024;

pub fn integer_atomics() -> impl Iterator<Item = AtomicOp> {
    AtomicOp::iter().filter(|&op| op != AtomicOp::FAdd)
}

impl Writer<'_> {
    /// Aligned space for a result, which is used again once memory is full.
    fn reserve(&mut self, bytes: u32) -> Value {
        let mut start = self.output.next_multiple_of(bytes.min(64) as usize);
        if start + bytes as usize > SIZE - TAIL {
            start = SIZE / 2;
        }
        self.output = start + bytes as usize;
        self.at(start)
    }

    /// Puts a value where the test compares it.
    pub fn observe(&mut self, value: Value) {
        let (to, cast) = (self.choose(&INTEGERS), self.choose(&[Cast::ZExt, Cast::SExt]));
        let value = if self.b.ty(value).is_bool() { self.b.cast(cast, to, value) } else { self.canonical(value) };
        let ty = self.b.ty(value);
        let flags = if ty.is_vector() && self.rng.u8(..8) == 0 { Flags::STREAMING } else { Flags::empty() };
        let address = self.reserve(ty.bytes());
        self.b.push_flagged(Op::Store(Space::Global.into()), Type::VOID, &[address, value], flags);
    }

    fn any_type(&mut self) -> Type {
        let lane = if self.rng.u8(..5) == 0 { Type::BOOL } else { self.choose(&NUMBERS) };
        lane.with_lanes(self.choose(&[1, self.lanes, self.lanes]))
    }

    fn stored_value(&mut self, ty: Type) -> Value {
        let value = self.value(ty, 1);
        self.canonical(value)
    }

    pub fn masked_store(&mut self, ty: Type) {
        let (value, (address, mask)) = (self.stored_value(ty), self.masked_range(ty, 1));
        self.b.push(Op::Store(Space::Global.into()), Type::VOID, &[address, value, mask]);
    }

    pub fn scatter(&mut self, ty: Type, index: Type, masked: bool) {
        let (value, base) = (self.stored_value(ty), self.reserve(64 * 8 + 8));
        let (scale, mut args) = self.places(base, ty.with_lane_type(index), masked, 1);
        args.insert(2, value);
        self.b.push(Op::Scatter { scale, mem: Space::Global.into() }, Type::VOID, &args);
    }

    pub fn atomic(&mut self, op: AtomicOp, ty: Type) {
        let mut args = vec![self.input_address(ty), self.value(ty, 1)];
        if op == AtomicOp::CompareExchange {
            let expected = if self.rng.bool() { self.b.load(Space::Global, ty, args[0]) } else { self.value(ty, 0) };
            args.insert(1, expected);
        }
        let old = self.b.push(Op::Atomic(op, Space::Global), ty, &args);
        if self.rng.bool() {
            self.observe(old);
        }
    }

    pub fn statements(&mut self, count: u32, nesting: u32) {
        for _ in 0..count {
            self.statement(nesting);
        }
    }

    fn statement(&mut self, nesting: u32) {
        let (number, integer) = (self.choose(&NUMBERS).with_lanes(self.lanes), self.choose(&INTEGERS));
        let (index, masked) = (self.choose(&[Type::I32, Type::I64]), self.rng.bool());
        match self.rng.u8(..16) {
            0 | 1 if nesting > 0 => self.branch(nesting - 1),
            2 | 3 if nesting > 0 => self.repeat(nesting - 1),
            4 if number.is_vector() => self.masked_store(number),
            5 if number.is_vector() => self.scatter(number, index, masked),
            6 => {
                let op = self.choose(&integer_atomics().collect::<Vec<_>>());
                self.atomic(op, integer);
                self.b.push(Op::Fence, Type::VOID, &[]);
            }
            7 => {
                let mut args = vec![self.b.constant(Type::PTR, callee as *const () as u64)];
                args.extend([(); 6].map(|()| self.value(Type::I64, 0)));
                let result = self.b.push(Op::CallIndirect, Type::I64, &args);
                self.observe(result);
            }
            // Changes an input, which a load that was moved would miss.
            8 | 9 => {
                let (earlier, value) = (self.value(number, 0), self.stored_value(number));
                let (access, address) = (self.access(), self.input_address(number));
                self.b.store(access, address, value);
                self.observe(earlier);
            }
            10 => {
                let size = self.choose(&[512, 5000]);
                let (slot, value) = (self.b.func.add_slot(SlotData::temporary(size, 16)), self.value(number, 1));
                let address = self.b.ptr_offset(slot, size as i64 - i64::from(number.bytes()));
                self.b.store(Space::Private, address, value);
                let loaded = self.b.load(Space::Private, number, address);
                self.known.push(loaded);
            }
            _ => {
                let ty = self.any_type();
                let value = self.value(ty, 3);
                self.observe(value);
            }
        }
    }

    /// Statements whose values are not seen after them, and then values of these types.
    fn scope(&mut self, nesting: u32, results: &[Type]) -> Vec<Value> {
        let (known, count) = (self.known.len(), self.rng.u32(..3));
        self.statements(count, nesting);
        let values = results.iter().map(|&ty| self.value(ty, 2)).collect();
        self.known.truncate(known);
        values
    }

    fn any_types(&mut self) -> Vec<Type> {
        (0..self.rng.u8(..6)).map(|_| self.any_type()).collect()
    }

    fn branch(&mut self, nesting: u32) {
        let (types, [side, join]) = (self.any_types(), [(); 2].map(|()| self.b.func.add_block()));
        let params: Vec<_> = types.iter().map(|&ty| self.b.func.add_param(join, ty)).collect();
        let (skipped, condition) = (self.scope(nesting, &types), self.value(Type::BOOL, 2));
        let mut edges = [Edge::from(side), Edge::new(join, &skipped)];
        self.rng.shuffle(&mut edges);
        self.b.branch(condition, edges[0].clone(), edges[1].clone());
        (self.b.block, self.b.func[side].cold) = (side, self.rng.u8(..3) == 0);
        let results = self.scope(nesting, &types);
        self.b.jump(join, &results);
        self.b.block = join;
        self.known.extend(&params);
        params.into_iter().for_each(|param| self.observe(param));
    }

    /// A loop that tests at its top or at its bottom. Some are irreducible: they may be entered at either.
    fn repeat(&mut self, nesting: u32) {
        let (mut types, [top, bottom, after]) = (self.any_types(), [(); 3].map(|()| self.b.func.add_block()));
        let mut first = self.scope(0, &types);
        types.push(Type::I32);
        first.push(self.b.constant(Type::I32, 0));
        let [at_top, at_bottom, results] = [top, bottom, after]
            .map(|block| types.iter().map(|&ty| self.b.func.add_param(block, ty)).collect::<Vec<_>>());
        match self.rng.u8(..4) {
            0 => {
                let condition = self.value(Type::BOOL, 1);
                self.b.branch(condition, Edge::new(top, &first), Edge::new(bottom, &first));
            }
            choice => self.b.jump(if choice == 1 { bottom } else { top }, &first),
        }
        let known = self.known.len();
        self.b.block = top;
        self.known.extend(&at_top);
        let mut next = self.scope(nesting, &types[..types.len() - 1]);
        next.push(self.b.binary_const(BinaryOp::Add, at_top[types.len() - 1], 1));
        self.b.jump(bottom, &next);
        self.known.truncate(known);
        self.b.block = bottom;
        let again = self.b.compare_const(Condition::SLt, at_bottom[types.len() - 1], 3);
        self.b.branch(again, Edge::new(top, &at_bottom), Edge::new(after, &at_bottom));
        self.b.block = after;
        self.known.extend(&results);
        results.into_iter().for_each(|result| self.observe(result));
    }
}
