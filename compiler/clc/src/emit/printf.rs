//! The packet of arguments that `printf` hands to the host.
//!
//! It is made of 64-bit words. Each argument is a header and then its lanes, with floats widened to doubles and
//! integers by their sign. The header's bytes are `i`, `f` or `p`, the lanes, and the bytes per lane.

use tandem_ir::{Type, Value};

use super::{Conversion, Emitter, Lanes, Number};

impl Emitter<'_> {
    /// Prints arguments, each a number or vector of the given type or else a pointer, and gives the status.
    pub fn printf(&mut self, format: Value, args: &[(Option<Number>, Lanes)]) -> Value {
        let mut words = Vec::new();
        for (number, lanes) in args {
            let (kind, wide) = match number {
                None => (b'p', Number::ULONG),
                Some(number) if number.is_float() => (b'f', Number::Double),
                Some(_) => (b'i', Number::LONG),
            };
            let number = number.unwrap_or(wide);
            let header = u32::from_le_bytes([kind, lanes.len() as u8, number.bytes() as u8, 0]);
            words.push(self.code.constant(Type::I64, header.into()));
            words.extend(self.convert_lanes(lanes, number, wide, Conversion::default()));
        }
        let args = [format, self.in_memory(&words), self.code.constant(Type::I64, words.len() as u64)];
        self.host_call("printf", Type::I32, &args)
    }
}
