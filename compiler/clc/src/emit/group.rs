//! Memory that the work-items of a group or sub-group move together.

use tandem_ir::{BinaryOp, Cast, Mem, Space, Type, Value};

use super::{Emitter, Lanes, Number, Shape};

impl Emitter<'_> {
    /// An asynchronous copy of `count` elements. The stride is on the side that is not local.
    pub fn group_copy(&mut self, [to, from, count, stride]: [Value; 4], destination: Space, element_bytes: u64) {
        let [size, one] = [element_bytes, 1].map(|number| self.code.constant(Type::I64, number));
        let (to_stride, from_stride) = if destination == Space::Local { (one, stride) } else { (stride, one) };
        self.import("group_copy", &[to, from, count, size, to_stride, from_stride], None);
    }

    pub fn read_block(&mut self, mem: Mem, shape: Shape, block: Value) -> Lanes {
        self.block_column(shape, block).into_iter().map(|address| self.load(mem, shape.number, address)).collect()
    }

    pub fn write_block(&mut self, mem: Mem, shape: Shape, block: Value, lanes: &[Value]) {
        for (address, &lane) in self.block_column(shape, block).into_iter().zip(lanes) {
            self.store(mem, shape.number, address, lane);
        }
    }

    /// The addresses of this work-item's lanes. Each row of a block has an element for each member of a sub-group.
    fn block_column(&mut self, shape: Shape, block: Value) -> Lanes {
        let [member, width] = ["get_sub_group_local_id", "get_max_sub_group_size"].map(|name| {
            let value = self.import(name, &[], Some(Number::UINT.into()))[0];
            self.code.cast(Cast::ZExt, Type::I64, value)
        });
        let address = |row| {
            let skipped = self.code.binary_const(BinaryOp::Mul, width, row);
            let index = self.code.binary(BinaryOp::Add, skipped, member);
            self.element(block, index, shape.number.bytes() as i64)
        };
        (0..shape.lanes.into()).map(address).collect()
    }
}
