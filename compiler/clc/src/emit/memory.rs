//! Numbers and vectors in memory, and the packet of arguments that `printf` gets.

use tandem_ir::{Mem, Op, Space, Type, Value};

use super::{Conversion, Emitter, Lanes, Number, Shape};

impl Emitter<'_> {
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

    /// Prints arguments, each a number or vector of the given type or else a pointer, and gives the status.
    ///
    /// The host gets 64-bit words. Each argument is a header and then its lanes, with floats widened to doubles
    /// and integers by their sign. The header's bytes are `i`, `f` or `p`, the lanes, and the bytes per lane.
    pub fn printf(&mut self, format: Value, args: &[(Option<Number>, Lanes)]) -> Value {
        let mut words = Vec::new();
        for (number, lanes) in args {
            let (kind, wide) = match number {
                None => (b'p', Number::ULONG),
                Some(number) if number.is_float() => (b'f', Number::Double),
                Some(_) => (b'i', Number::LONG),
            };
            let header = [kind, lanes.len() as u8, number.map_or(8, Number::bytes) as u8, 0];
            words.push(self.code.constant(Type::I64, u32::from_le_bytes(header).into()));
            words.extend(
                lanes.iter().map(|&lane| self.convert(lane, number.unwrap_or(wide), wide, Conversion::default())),
            );
        }
        let packet = self.temporary(8 * words.len().max(1) as u64);
        self.store_lanes(Space::Private.into(), Number::ULONG, packet, &words);
        let (function, count) =
            (self.module.host_function("printf"), self.code.constant(Type::I64, words.len() as u64));
        self.code.push(Op::Host { function, pure: false }, Type::I32, &[format, packet, count])
    }
}
