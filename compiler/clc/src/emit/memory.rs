//! Addresses, and numbers and vectors in memory.

use tandem_ir::{BinaryOp, Cast, Flags, GlobalId, Mem, Op, Space, Type, Value};

use super::{Conversion, Emitter, Lanes, Number, Shape};

/// A number, or an offset from the address of a variable.
#[derive(Clone, Copy)]
pub struct Constant {
    pub base: Option<GlobalId>,
    pub bits: u64,
}

impl Emitter<'_> {
    /// What a value is, if that is known before the program runs. An undefined one is zero.
    pub fn constant(&self, mut value: Value) -> Option<Constant> {
        let (func, mut offset) = (&*self.code.func, 0u64);
        loop {
            let node = &func[value];
            match node.op {
                Op::Const(bits) => return Some(Constant { base: None, bits: bits.wrapping_add(offset) }),
                Op::Undef => return Some(Constant { base: None, bits: 0 }),
                Op::Global(id) => return Some(Constant { base: Some(id), bits: offset }),
                Op::PtrAdd => offset = offset.wrapping_add(func.as_const(node.args[1])?),
                Op::Cast(Cast::Bitcast) if !node.ty.is_float() => {}
                _ => return None,
            }
            value = node.args[0];
        }
    }

    /// The address of a variable that outlives calls.
    pub fn global(&mut self, id: GlobalId) -> Value {
        self.code.push(Op::Global(id), Type::PTR, &[])
    }

    /// The address of an element of an array, by its `long` index.
    pub fn element(&mut self, base: Value, index: Value, stride: i64) -> Value {
        let scale = self.code.constant(Type::I64, stride as u64);
        let bytes = if stride == 1 { index } else { self.code.binary_flagged(BinaryOp::Mul, index, scale, Flags::NSW) };
        if self.code.func.as_const(bytes) == Some(0) { base } else { self.code.ptr_add(base, bytes) }
    }

    /// A private copy of some 64-bit values.
    pub fn in_memory(&mut self, words: &[Value]) -> Value {
        let slot = self.temporary(8 * words.len().max(1) as u64);
        self.store_lanes(Space::Private.into(), Number::ULONG, slot, words);
        slot
    }

    /// A `bool` or a narrow integer fills a standard integer in memory, so that the host reads it as that.
    pub fn load(&mut self, mem: Mem, number: Number, address: Value) -> Value {
        let stored = self.code.load(mem, number.standard().ir(), address);
        self.convert(stored, number.standard(), number, Conversion::default())
    }

    pub fn store(&mut self, mem: Mem, number: Number, address: Value, value: Value) {
        let stored = self.convert(value, number, number.standard(), Conversion::default());
        self.code.store(mem, address, stored);
    }

    pub fn load_lanes(&mut self, mem: Mem, shape: Shape, address: Value) -> Lanes {
        let load = |lane| {
            let address = self.code.ptr_offset(address, lane * shape.number.bytes() as i64);
            self.load(mem, shape.number, address)
        };
        (0..shape.lanes.into()).map(load).collect()
    }

    pub fn store_lanes(&mut self, mem: Mem, number: Number, address: Value, lanes: &[Value]) {
        for (&value, lane) in lanes.iter().zip(0..) {
            let address = self.code.ptr_offset(address, lane * number.bytes() as i64);
            self.store(mem, number, address, value);
        }
    }
}
