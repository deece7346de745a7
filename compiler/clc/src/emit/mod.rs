//! OpenCL's built-in functions as IR, for any front end: nothing here knows the syntax or the types of C.
//!
//! A built-in that is a few operations is emitted in place. Any other becomes a call of an imported function
//! that the built-in library defines, named after the built-in and its type: `exp.f32`, `length.f64x3`.
//! Program binaries store these names, so they never change.

mod atomic;
mod convert;
mod direct;
mod group;
mod image;
mod memory;
mod number;
mod printf;
mod signature;
mod vector;
mod work_item;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use tandem_ir::{
    Builder, Cast, Flags, FuncId, Function, Linkage, Module, Op, SlotData, Space, Terminator, Type, Value,
};

pub use self::atomic::{RELAXED, SEQUENTIAL};
pub use self::convert::{Conversion, Rounding};
pub use self::image::{ImageFact, Texel};
pub use self::memory::Constant;
pub use self::number::{Number, Shape};
pub use self::signature::{Role, Signature};
pub(crate) use self::work_item::{GLOBAL_MEM_FENCE, LOCAL_MEM_FENCE};

/// The elements of a vector, or one scalar.
pub type Lanes = SmallVec<[Value; 4]>;

/// An argument of a built-in.
#[derive(Clone)]
pub struct Operand {
    pub lanes: Lanes,
    /// Where it points, if it is a pointer.
    pub space: Space,
}

/// The library functions that a module has imported so far.
#[derive(Default)]
pub struct Imports(FxHashMap<String, FuncId>);

/// Appends to a function that is not yet part of its module.
pub struct Emitter<'e> {
    pub code: Builder<'e>,
    pub module: &'e mut Module,
    pub imports: &'e mut Imports,
    /// The permissions that float arithmetic gets.
    pub float_flags: Flags,
}

impl Emitter<'_> {
    /// Calls the built-in that has this name in OpenCL C, on operands that fit its [`Signature`].
    /// Gives `None` if there is no such built-in.
    pub fn builtin(&mut self, name: &str, generic: Option<Shape>, args: &[Operand]) -> Option<Lanes> {
        let signature = Signature::of(name)?;
        let whole: Lanes = args.iter().flat_map(|arg| arg.lanes.iter().copied()).collect();
        let Some(shape) = generic else {
            let in_place = self.work_item(name, args).or_else(|| self.synchronize(name, args));
            return in_place.or_else(|| Some(self.import(name, &whole, signature.result.shape(None))));
        };
        if !signature.mixes_lanes {
            let lanes = 0..shape.lanes.into();
            return Some(lanes.flat_map(|lane| self.one_lane(name, &signature, shape, args, lane)).collect());
        }
        let in_place = self.atomic_builtin(name, shape.number, args).or_else(|| self.across_lanes(name, shape, args));
        in_place.or_else(|| Some(self.typed_import(name, shape, &whole, signature.result)))
    }

    fn one_lane(&mut self, name: &str, signature: &Signature, shape: Shape, args: &[Operand], lane: usize) -> Lanes {
        let (mut values, mut out) = (Lanes::new(), None);
        for (&role, arg) in signature.params.iter().zip(args) {
            match role {
                Role::Fixed(_) | Role::Optional => values.extend(arg.lanes.iter().copied()),
                Role::Out => out = Some((arg, shape.number, library_number(name, shape.number))),
                Role::IntsOut => out = Some((arg, Number::INT, Number::INT)),
                _ => values.push(arg.lanes[lane]),
            }
        }
        if name == "work_group_broadcast" {
            // The library takes the value and all three ids.
            values.resize(4, self.code.constant(Type::I32, 0));
        }
        if let Some(value) = self.direct(name, shape.number, &values) {
            return smallvec![if signature.result == Role::Truth { self.truth(value, shape) } else { value }];
        }
        let Some((pointer, number, computed)) = out else {
            return self.typed_import(name, shape.number.into(), &values, signature.result);
        };
        // The library writes to private memory, so that one version serves every address space.
        let slot = self.temporary(computed.bytes());
        values.push(slot);
        let result = self.typed_import(name, shape.number.into(), &values, signature.result);
        let second = self.load(Space::Private.into(), computed, slot);
        let second = self.convert(second, computed, number, Conversion::default());
        let address = self.code.ptr_offset(pointer.lanes[0], lane as i64 * number.bytes() as i64);
        self.store(pointer.space.into(), number, address, second);
        result
    }

    /// Calls the library's version of a built-in for one type.
    fn typed_import(&mut self, name: &str, shape: Shape, args: &[Value], result: Role) -> Lanes {
        let computed = Shape { number: library_number(name, shape.number), ..shape };
        let is_relaxed = shape.number == Number::Float && self.float_flags.contains(Flags::REASSOC | Flags::FINITE);
        let name = name.strip_prefix("half_").unwrap_or(name);
        let prefix = if is_relaxed && matches!(name, "sin" | "cos" | "tan" | "powr") { "native_" } else { "" };
        let args = self.recast(args, shape.number, computed.number);
        let results =
            self.import(&format!("{prefix}{name}.{}", computed.suffix()), &args, result.shape(Some(computed)));
        self.recast(&results, computed.number, shape.number)
    }

    /// Changes the values that have the type `from`: between floats by their value, and otherwise by their bits.
    fn recast(&mut self, values: &[Value], from: Number, to: Number) -> Lanes {
        let cast = if from.is_float() && to.is_float() { Cast::FConvert } else { Cast::Bitcast };
        let recast =
            |&value| if self.code.ty(value) == from.ir() { self.code.cast(cast, to.ir(), value) } else { value };
        values.iter().map(recast).collect()
    }

    /// Calls a function of the built-in library.
    pub fn import(&mut self, name: &str, args: &[Value], result: Option<Shape>) -> Lanes {
        let results = result.map_or(Vec::new(), |shape| vec![shape.number.ir(); shape.lanes.into()]);
        let id = self.imports.0.get(name).copied().unwrap_or_else(|| {
            let params: Vec<_> = args.iter().map(|&arg| self.code.ty(arg)).collect();
            // A name without a type ends in a dot, to keep it apart from the program's own.
            let symbol = if name.contains('.') { name.to_owned() } else { format!("{name}.") };
            let mut function = Function::new(symbol, &params, &results);
            function.linkage = Linkage::Import;
            let id = self.module.functions.push(function);
            self.imports.0.insert(name.to_owned(), id);
            id
        });
        self.call(id, args, &results)
    }

    pub fn call(&mut self, function: FuncId, args: &[Value], results: &[Type]) -> Lanes {
        let call = self.code.push(Op::Call(function), Type::VOID, args);
        results.iter().zip(0..).map(|(&ty, index)| self.code.push(Op::Result(index), ty, &[call])).collect()
    }

    /// Calls a function of the host process, which is pure if it gives a float.
    pub fn host_call(&mut self, name: &str, result: Type, args: &[Value]) -> Value {
        let function = self.module.host_function(name);
        self.code.push(Op::Host { function, pure: result.is_float() }, result, args)
    }

    /// Moves a packet between `[channel or pipe, address]`, and gives whether it did.
    pub fn transfer(&mut self, ends: [Value; 2], bytes: u32, writes: bool, blocking: bool) -> Value {
        let op = if writes { Op::PipeWrite { bytes, blocking } } else { Op::PipeRead { bytes, blocking } };
        let moved = self.code.push(op, Type::BOOL, &ends);
        if blocking { self.code.constant(Type::BOOL, 1) } else { moved }
    }

    /// Ends the work-item. What follows is not reached.
    pub fn stop(&mut self) {
        self.code.terminate(Terminator::Stop);
        self.code.block = self.code.func.add_block();
    }

    /// Adds a kernel's parameter as the host passes a number, and gives it in its own type.
    pub fn receive(&mut self, number: Number) -> Value {
        let stored = self.code.func.add_param(Function::ENTRY, number.standard().ir());
        self.convert(stored, number.standard(), number, Conversion::default())
    }

    /// A truth value as OpenCL C gives it: 1 in an `int` for a scalar, and all bits set in a vector's lane.
    pub fn truth(&mut self, holds: Value, compared: Shape) -> Value {
        match compared.lanes {
            1 => self.code.cast(Cast::ZExt, Type::I32, holds),
            _ => self.code.cast(Cast::SExt, compared.number.ir().as_int(), holds),
        }
    }

    fn temporary(&mut self, bytes: u64) -> Value {
        self.code.func.add_slot(SlotData::temporary(bytes, 8))
    }
}

/// The type in which the library computes a built-in: halves are widened, unless the last bit is the point.
fn library_number(name: &str, number: Number) -> Number {
    match number {
        // What is only passed on keeps its bits, which a conversion would change in a signalling NaN.
        Number::Half if name.contains("shuffle") || name.contains("broadcast") => number.integer(false),
        Number::Half if !matches!(name, "nextafter" | "fract") => Number::Float,
        _ => number,
    }
}
