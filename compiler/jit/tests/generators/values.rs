//! Random expressions. Wherever the IR leaves a result open, they mask it, so that every run gives the same bits.

use fastrand::Rng;
use strum::IntoEnumIterator;
use tandem_ir::{BinaryOp, Builder, Cast, Condition, Mem, Op, Space, Type, UnaryOp, Value};

use crate::memory::SIZE;

pub const INTEGERS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
pub const NUMBERS: [Type; 6] = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];

/// Memory starts with this many bytes of inputs for each of [`NUMBERS`].
pub const INPUT_BYTES: usize = 2048;

/// A way to make a value.
#[derive(Clone, Copy, Debug)]
pub enum Recipe {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Fma,
    Compare(Condition, Type),
    Cast(Cast, Type),
    Select,
    SelectByScalar,
    SelectCompared,
    Saturate(Type),
    Not,
    Splat,
    Build,
    Shuffle,
    Lookup,
    Extract,
    Reduce(Op),
    MaskedLoad,
    Gather(Type, bool),
}

/// Every way to make a value of a type. `vectors` allows scalars that come from vectors.
pub fn recipes(ty: Type, vectors: bool) -> Vec<Recipe> {
    let mut all = vec![Recipe::Select];
    if ty.is_vector() {
        all.extend([Recipe::SelectByScalar, Recipe::Splat, Recipe::Build, Recipe::Shuffle]);
    } else if vectors {
        all.push(Recipe::Extract);
        all.extend((ty == Type::I64).then_some(Recipe::Reduce(Op::MaskBits)));
        all.extend([Op::Any, Op::All].map(Recipe::Reduce).into_iter().filter(|_| ty.is_bool()));
    }
    all.extend((!ty.is_float()).then_some(Recipe::Not));
    if ty.is_bool() {
        all.extend([BinaryOp::And, BinaryOp::Or, BinaryOp::Xor].map(Recipe::Binary));
        for of in NUMBERS {
            all.extend(
                Condition::iter().filter(|test| test.is_float() == of.is_float()).map(|test| Recipe::Compare(test, of)),
            );
        }
        return all;
    }
    // Not every generator takes those on exponents, so the kernels' tests cover them.
    let is_common = |op: &UnaryOp| !matches!(op, UnaryOp::Rsqrt | UnaryOp::Exponent | UnaryOp::Significand);
    all.extend(UnaryOp::iter().filter(|op| op.is_float() == ty.is_float() && is_common(op)).map(Recipe::Unary));
    all.extend(
        BinaryOp::iter().filter(|&op| op.is_float() == ty.is_float() && op != BinaryOp::Scale).map(Recipe::Binary),
    );
    all.extend((ty.is_vector() && ty.lane_type() == Type::I32).then_some(Recipe::Lookup));
    all.extend([Recipe::Fma, Recipe::SelectCompared].into_iter().filter(|_| ty.is_float()));
    for from in NUMBERS.into_iter().chain([Type::BOOL]) {
        all.extend(Cast::iter().filter(|&cast| converts(cast, from, ty)).map(|cast| Recipe::Cast(cast, from)));
        all.extend(converts(Cast::Trunc, from, ty).then_some(Recipe::Saturate(from)));
    }
    if ty.is_vector() && ty.lanes <= 64 {
        all.push(Recipe::MaskedLoad);
        all.extend(
            [Type::I32, Type::I64]
                .into_iter()
                .flat_map(|index| [false, true].map(|masked| Recipe::Gather(index, masked))),
        );
    }
    all
}

fn converts(cast: Cast, from: Type, to: Type) -> bool {
    let kinds = (from.is_float(), to.is_float());
    match cast {
        Cast::ZExt | Cast::SExt => kinds == (false, false) && from.bits() < to.bits(),
        _ if from.is_bool() => false,
        Cast::Trunc => kinds == (false, false) && from.bits() > to.bits(),
        Cast::FConvert => kinds == (true, true) && from.bits() != to.bits(),
        Cast::FToS | Cast::FToU => kinds == (true, false),
        Cast::SToF | Cast::UToF => kinds == (false, true),
        Cast::FromHalf => to.is_vector() && (from, to.lane_type()) == (Type::I16, Type::F32),
        Cast::ToHalf => to.is_vector() && (from, to.lane_type()) == (Type::F32, Type::I16),
        Cast::Bitcast => kinds.0 != kinds.1 && from.bits() == to.bits(),
    }
}

/// The bits of a lane, often of a value at which something changes.
pub fn interesting(rng: &mut Rng, ty: Type) -> u64 {
    let power = 1u64 << rng.u32(..ty.bits());
    if !ty.is_float() {
        let small = rng.u64(..10);
        let choices = [0, u64::MAX, small, small.wrapping_neg(), power, power - 1, 1 << (ty.bits() - 1), 8 * small];
        return choices.get(rng.usize(..14)).copied().unwrap_or_else(|| rng.u64(..) >> (rng.u32(..3) * 24)) & ty.mask();
    }
    let (fraction, large) = (f64::from(rng.i32(..40).rem_euclid(40)) / 4.0, 2f64.powi(rng.i32(..66).rem_euclid(66)));
    let choices = [0.0, 1.0, f64::INFINITY, f64::NAN, fraction, fraction, large, large * rng.f64(), rng.f64() * 300.0];
    let magnitude = match choices.get(rng.usize(..11)) {
        Some(&value) => ty.float_to_bits(value),
        None => rng.u64(..) & ty.mask() >> rng.u32(1..16),
    };
    magnitude | u64::from(rng.bool()) << (ty.bits() - 1)
}

pub struct Writer<'f> {
    pub b: Builder<'f>,
    pub rng: Rng,
    pub memory: Value,
    /// A parameter that holds 0 to 7.
    pub small: Value,
    /// Values that may be used again.
    pub known: Vec<Value>,
    /// The lanes of most vectors; 1 if the function has none.
    pub lanes: u16,
    /// Where the next result goes.
    pub output: usize,
}

impl Writer<'_> {
    pub fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn access(&mut self) -> Mem {
        Mem { space: Space::Global, volatile: self.rng.u8(..16) == 0 }
    }

    pub fn at(&mut self, offset: usize) -> Value {
        self.b.ptr_offset(self.memory, offset as i64)
    }

    /// Somewhere among the inputs of a type, by any of the addressing modes.
    pub fn input_address(&mut self, ty: Type) -> Value {
        let table = NUMBERS.iter().position(|number| number.scalar == ty.scalar).unwrap_or(3) * INPUT_BYTES;
        let base = match self.rng.u8(..3) {
            0 => self.memory,
            choice => {
                let (op, by) = if choice == 1 { (BinaryOp::Shl, 3) } else { (BinaryOp::Mul, ty.lane_bytes().into()) };
                let offset = self.b.binary_const(op, self.small, by);
                self.b.ptr_add(self.memory, offset)
            }
        };
        self.b.ptr_offset(base, (table + self.rng.usize(..64) * ty.lane_bytes() as usize) as i64)
    }

    pub fn value(&mut self, ty: Type, depth: u32) -> Value {
        if depth > 0 && self.rng.u8(..4) > 0 {
            let recipe = self.choose(&recipes(ty, self.lanes > 1));
            return self.make(recipe, ty, depth - 1);
        }
        let known: Vec<_> = self.known.iter().copied().filter(|&value| self.b.ty(value) == ty).collect();
        match self.rng.u8(..10) {
            0 | 1 => self.b.constant(ty, interesting(&mut self.rng, ty)),
            2 if ty.is_vector() => self.b.func.constant_lanes(
                ty.lane_type(),
                (0..ty.lanes).map(|_| interesting(&mut self.rng, ty)).collect::<Vec<_>>(),
            ),
            3 if ty.is_vector() => self.make(Recipe::Splat, ty, 0),
            4..=6 if !known.is_empty() => self.choose(&known),
            _ if ty.is_bool() => {
                let of = self.choose(&NUMBERS);
                self.make(Recipe::Compare(if of.is_float() { Condition::FLt } else { Condition::SLt }, of), ty, 0)
            }
            _ => {
                let (address, access) = (self.input_address(ty), self.access());
                let value = self.b.load(access, ty, address);
                self.known.push(value);
                value
            }
        }
    }

    pub fn make(&mut self, recipe: Recipe, ty: Type, depth: u32) -> Value {
        let mask = ty.with_lane_type(Type::BOOL);
        let value = match recipe {
            Recipe::Unary(op) => self.apply(Op::Unary(op), ty, &[ty], depth),
            Recipe::Binary(op) => self.binary(op, ty, depth),
            Recipe::Fma => {
                let args = [(); 3].map(|()| {
                    let x = self.value(ty, depth);
                    if self.rng.u8(..3) == 0 { self.b.unary(UnaryOp::FNeg, x) } else { x }
                });
                self.b.push(Op::Fma, ty, &args)
            }
            Recipe::Compare(test, of) => self.apply(Op::Compare(test), ty, &[ty.with_lane_type(of); 2], depth),
            Recipe::Cast(cast, from) => self.cast(cast, ty.with_lane_type(from), ty, depth),
            Recipe::Select => self.apply(Op::Select, ty, &[mask, ty, ty], depth + 1),
            Recipe::SelectByScalar => self.apply(Op::Select, ty, &[Type::BOOL, ty, ty], depth),
            Recipe::SelectCompared => {
                let mut sides = [(); 2].map(|()| self.value(ty, depth));
                let less = self.b.compare(Condition::FLt, sides[0], sides[1]);
                self.rng.shuffle(&mut sides);
                self.b.select(less, sides[0], sides[1])
            }
            Recipe::Saturate(from) => {
                let top = ty.mask() >> self.rng.u8(..2);
                let mut bounds = [(BinaryOp::SMin, top), (BinaryOp::SMax, if top == ty.mask() { 0 } else { !top })];
                self.rng.shuffle(&mut bounds);
                let x = self.value(ty.with_lane_type(from), depth);
                let clamped = bounds.into_iter().fold(x, |x, (op, bound)| self.b.binary_const(op, x, bound));
                self.b.cast(Cast::Trunc, ty, clamped)
            }
            Recipe::Not => {
                let x = self.value(ty, depth);
                self.b.not(x)
            }
            Recipe::Splat => self.apply(Op::Splat, ty, &[ty.lane_type()], depth),
            Recipe::Build => self.apply(Op::Build, ty, &vec![ty.lane_type(); ty.lanes.into()], 0),
            Recipe::Shuffle => self.shuffle(ty, depth),
            Recipe::Lookup => {
                let entries = 8 << self.rng.u16(..5);
                let (any, table) = (self.value(ty, depth), self.value(ty.with_lanes(entries), 0));
                let indices = self.b.binary_const(BinaryOp::And, any, u64::from(entries) - 1);
                self.b.push(Op::Lookup, ty, &[indices, table])
            }
            Recipe::Extract => {
                let lane = self.rng.u16(..self.lanes);
                self.apply(Op::Extract(lane), ty, &[ty.with_lanes(self.lanes)], depth)
            }
            Recipe::Reduce(op) => {
                let mask = self.mask(self.lanes, depth);
                self.b.push(op, ty, &[mask])
            }
            Recipe::MaskedLoad => {
                let ((address, mask), access) = (self.masked_range(ty, depth), self.access());
                let loaded = self.b.push(Op::Load(access), ty, &[address, mask]);
                self.where_on(mask, loaded)
            }
            Recipe::Gather(index, masked) => {
                let base = self.input_address(ty);
                let (scale, args) = self.places(base, ty.with_lane_type(index), masked, depth);
                let op = Op::Gather { scale, mem: self.access() };
                let loaded = self.b.push(op, ty, &args);
                args.get(2).map_or(loaded, |&mask| self.where_on(mask, loaded))
            }
        };
        self.known.push(value);
        value
    }

    fn apply(&mut self, op: Op, ty: Type, operands: &[Type], depth: u32) -> Value {
        let depth = if op == Op::Select && self.rng.bool() { depth - u32::from(depth > 0) } else { depth };
        let args: Vec<_> = operands.iter().map(|&operand| self.value(operand, depth)).collect();
        self.b.push(op, ty, &args)
    }

    fn where_on(&mut self, mask: Value, x: Value) -> Value {
        let zero = self.b.constant(self.b.ty(x), 0);
        self.b.select(mask, x, zero)
    }

    /// A mask that is all on or all off more often than by chance.
    pub fn mask(&mut self, lanes: u16, depth: u32) -> Value {
        let ty = Type::BOOL.with_lanes(lanes);
        if self.rng.bool() {
            return self.value(ty, depth);
        }
        let lane = self.choose(&INTEGERS);
        let (iota, bound) = (self.b.func.constant_lanes(lane, 0..lanes.into()), self.choose(&[0, 1, lanes - 1, lanes]));
        let mask = self.b.compare_const(Condition::ULt, iota, bound.into());
        if self.rng.bool() { self.b.not(mask) } else { mask }
    }

    /// An address and a mask. Some reach past the end of memory with lanes that are off.
    pub fn masked_range(&mut self, ty: Type, depth: u32) -> (Value, Value) {
        let mask = self.mask(ty.lanes, depth);
        if self.rng.bool() {
            return (self.input_address(ty), mask);
        }
        let inside = self.rng.u16(..=ty.lanes);
        let allowed = self.b.func.constant_lanes(Type::BOOL, (0..ty.lanes).map(|lane| (lane < inside).into()));
        (self.at(SIZE - usize::from(inside) * ty.lane_bytes() as usize), self.b.binary(BinaryOp::And, mask, allowed))
    }

    /// The scale, and the base, indices and maybe mask, of a gather or scatter near `base`. Lanes that are off point
    /// at memory that faults.
    pub fn places(&mut self, base: Value, index: Type, masked: bool, depth: u32) -> (u8, Vec<Value>) {
        let (scale, any) = (self.choose(&[1u8, 2, 4, 8]), self.value(index, depth));
        let near = self.b.binary_const(BinaryOp::And, any, 63);
        let mut args =
            vec![self.b.ptr_offset(base, 32 * i64::from(scale)), self.b.binary_const(BinaryOp::Sub, near, 32)];
        if masked {
            let (mask, far) =
                (self.mask(index.lanes, depth), self.b.constant(index, (SIZE / usize::from(scale)) as u64));
            args[1] = self.b.select(mask, args[1], far);
            args.push(mask);
        }
        if index.bits() == 64 && self.rng.bool() {
            let (bases, offsets) = (
                self.b.push(Op::Splat, index.with_lane_type(Type::PTR), &args[..1]),
                self.b.binary_const(BinaryOp::Mul, args[1], scale.into()),
            );
            let pointers = self.b.ptr_add(bases, offsets);
            (args[0], args[1]) = (self.b.constant(Type::PTR, 0), self.b.cast(Cast::Bitcast, Type::I64, pointers));
            return (1, args);
        }
        (scale, args)
    }

    /// Gives every NaN the same bits.
    pub fn canonical(&mut self, x: Value) -> Value {
        let ty = self.b.ty(x);
        if !ty.is_float() {
            return x;
        }
        let (is_nan, nan) = (self.b.compare(Condition::FUnordered, x, x), self.b.float(ty, f64::NAN));
        self.b.select(is_nan, nan, x)
    }

    fn binary(&mut self, op: BinaryOp, ty: Type, depth: u32) -> Value {
        let [a, mut b] = [(); 2].map(|()| match self.rng.u8(..6) {
            0 if ty.is_int() && !ty.is_bool() => self.short(ty, depth),
            _ => self.value(ty, depth),
        });
        if op.is_division() {
            let (next, one) = (self.b.binary_const(BinaryOp::Add, b, 1), self.b.constant(ty, 1));
            let may_trap = self.b.compare(Condition::ULe, next, one);
            b = self.b.select(may_trap, one, b);
        }
        let result = self.b.binary(op, a, b);
        // Adding zero settles the sign of a zero.
        if matches!(op, BinaryOp::FMin | BinaryOp::FMax) {
            self.b.binary_const(BinaryOp::FAdd, result, 0)
        } else {
            result
        }
    }

    /// An integer whose upper bits are known.
    fn short(&mut self, ty: Type, depth: u32) -> Value {
        let from = self.choose(&[Type::BOOL, Type::I8, Type::I16, Type::I32]);
        let (x, signed) = (self.value(ty.with_lane_type(from), depth), self.rng.bool());
        self.b.resize(ty, x, signed)
    }

    fn cast(&mut self, cast: Cast, from: Type, to: Type, depth: u32) -> Value {
        let is_short = from.is_int() && !from.is_bool() && self.rng.u8(..4) == 0;
        let x = if is_short { self.short(from, depth) } else { self.value(from, depth) };
        let x = match cast {
            Cast::Bitcast | Cast::ToHalf => self.canonical(x),
            Cast::FToS | Cast::FToU => {
                let limit = 2f64.powi(to.bits() as i32 - i32::from(cast == Cast::FToS));
                let [low, high] =
                    [if cast == Cast::FToS { -limit } else { -1.0 }, limit].map(|bound| self.b.float(from, bound));
                let tests = [self.b.compare(Condition::FLt, low, x), self.b.compare(Condition::FLt, x, high)];
                let in_range = self.b.binary(BinaryOp::And, tests[0], tests[1]);
                self.where_on(in_range, x)
            }
            _ => x,
        };
        self.b.cast(cast, to, x)
    }

    fn shuffle(&mut self, ty: Type, depth: u32) -> Value {
        let (lanes, count) = (u64::from(ty.lanes), self.choose(&[1, 1, 2, 2, 3, 4, 4, 8]));
        let each = self.choose(&[ty.lanes / 2, ty.lanes, ty.lanes, ty.lanes * 2]).clamp(2, 64);
        let (total, stride) = (count * u64::from(each), self.choose(&[1, 2, 3, 4, 8, 16]));
        let (field, kind, run) = (self.rng.u64(..stride), self.rng.u8(..6), self.choose(&[1, 1, 2, 4, 8]));
        let scattered: Vec<_> = (0..lanes).map(|_| self.rng.u64(..total)).collect();
        let index = |lane: u64| match kind {
            0 => lane * stride + field,
            1 => (field * lanes + lane) % count * u64::from(each) + (field * lanes + lane) / count,
            2 => total * lanes - 1 - lane,
            3 => field * lanes + lane,
            4 => lane / run * run + scattered[(lane % run) as usize] % run + lane % 2 * u64::from(each),
            _ => scattered[(lane / run) as usize] / run * run + lane % run,
        };
        let mut args = vec![self.b.func.constant_lanes(Type::I32, (0..lanes).map(|lane| index(lane) % total))];
        args.extend((0..count).map(|_| self.value(ty.with_lanes(each), depth.min(1))));
        self.b.push(Op::Shuffle, ty, &args)
    }
}
