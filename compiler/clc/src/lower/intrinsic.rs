//! Calls of built-ins.

use smallvec::smallvec;
use tandem_ir::{self as ir, ImageKind, Mem, Op, Value};

use super::place::mem;
use super::{Lowerer, lanes_of};
use crate::ast::{Expr, Intrinsic};
use crate::emit::{Conversion, Lanes, Number, Operand, Rounding, Shape, Texel};
use crate::types::Type;

/// The type of a number's or a vector's elements, or of those that a pointer points to.
fn element(ty: Type) -> Number {
    ty.target().map_or(ty, |target| target.ty).shape().map_or(Number::ULONG, |shape| shape.number)
}

fn shape(ty: Type) -> Shape {
    Shape { number: element(ty), lanes: lanes_of(ty).1 as u8 }
}

fn access(pointer: Expr) -> Mem {
    mem(pointer.ty.target().map(|target| target.qualifiers).unwrap_or_default())
}

/// `index` is that of the coordinates among the arguments.
fn texel<'o>(kind: ImageKind, args: &[Expr], operands: &'o [Operand], index: usize) -> Texel<'o> {
    let (image, coordinates) = (operands[0].lanes[0], &operands[index].lanes);
    Texel { image, kind, coordinates, coordinate_type: element(args[index].ty) }
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn intrinsic(&mut self, call: Expr<'a>, op: Intrinsic, args: &[Expr<'a>]) -> Lanes {
        let operand = |&arg| Operand { lanes: self.value(arg), space: access(arg).space };
        let operands: Vec<_> = args.iter().map(operand).collect();
        let flat: Lanes = operands.iter().flat_map(|operand| operand.lanes.iter().copied()).collect();
        let (lane, count) = lanes_of(call.ty);
        self.at(call.span);
        self.emit.float_flags = self.float_flags(call);
        let emit = &mut self.emit;
        match op {
            Intrinsic::Named(name, generic) => return emit.builtin(name, generic, &operands).unwrap_or_default(),
            Intrinsic::Library(name) => return emit.import(name, &flat, call.ty.shape()),
            Intrinsic::Host(name) => return smallvec![emit.host_call(name, lane, &flat)],
            Intrinsic::Operation(op) => return smallvec![emit.code.push(op, lane, &flat)],
            Intrinsic::Rarely => return flat,
            Intrinsic::Convert(how) => return emit.convert_lanes(&flat, element(args[0].ty), element(call.ty), how),
            Intrinsic::Reinterpret => return emit.reinterpret(&flat, lane, count),
            Intrinsic::Shuffle => {
                let (lanes, mask) = flat.split_at(flat.len() - count);
                return mask.iter().map(|&index| emit.pick(lanes, index)).collect();
            }
            Intrinsic::VectorLoad => return self.vector_load(args[0], flat[0], shape(call.ty)),
            Intrinsic::VectorStore(rounding) => self.vector_store(args, &flat, rounding),
            Intrinsic::Printf => return smallvec![self.printf(args, operands)],
            Intrinsic::ReadImage(kind) => {
                let (at, sampler) = (texel(kind, args, &operands, args.len() - 1), (args.len() == 3).then(|| flat[1]));
                return emit.read_image(&at, sampler, element(call.ty))[..count].into();
            }
            Intrinsic::WriteImage(kind) => {
                emit.write_image(&texel(kind, args, &operands, 1), &operands[2].lanes, element(args[2].ty));
            }
            Intrinsic::ImageFacts(facts) => return emit.image_facts(flat[0], facts),
            Intrinsic::GroupCopy(size) => {
                emit.group_copy([flat[0], flat[1], flat[2], flat[3]], operands[0].space, size)
            }
            Intrinsic::ReadBlock => return emit.read_block(access(args[0]), shape(call.ty), flat[0]),
            Intrinsic::WriteBlock => emit.write_block(access(args[0]), shape(args[1].ty), flat[0], &flat[1..]),
            Intrinsic::Transfer { writes, blocking } => {
                let bytes = args[1].ty.target().and_then(|packet| packet.ty.size()).unwrap_or(0) as u32;
                return smallvec![emit.transfer([flat[0], flat[1]], bytes, writes, blocking)];
            }
            Intrinsic::IsSpace(space) => return smallvec![emit.code.push(Op::IsSpace(space), lane, &flat)],
            Intrinsic::Copy => return self.bulk(Op::Copy(access(args[0]), access(args[1])), &flat),
            Intrinsic::Fill => return self.bulk(Op::Fill(access(args[0])), &flat),
            Intrinsic::Stop => emit.stop(),
        }
        Lanes::new()
    }

    fn vector_load(&mut self, pointer: Expr, address: Value, result: Shape) -> Lanes {
        let stored = Shape { number: element(pointer.ty), ..result };
        let lanes = self.emit.load_lanes(access(pointer), stored, address);
        self.emit.convert_lanes(&lanes, stored.number, result.number, Conversion::default())
    }

    fn vector_store(&mut self, args: &[Expr], flat: &[Value], rounding: Rounding) {
        let (stored, how) = (element(args[0].ty), Conversion { rounding: Some(rounding), saturates: false });
        let lanes = self.emit.convert_lanes(&flat[1..], element(args[1].ty), stored, how);
        self.emit.store_lanes(access(args[0]), stored, flat[0], &lanes);
    }

    fn printf(&mut self, args: &[Expr], operands: Vec<Operand>) -> Value {
        let format = operands[0].lanes[0];
        let numbers = args.iter().map(|arg| arg.ty.shape().map(|shape| shape.number));
        let typed: Vec<_> = numbers.zip(operands.into_iter().map(|operand| operand.lanes)).collect();
        self.emit.printf(format, &typed[1..])
    }

    /// Copies or fills, and gives the destination.
    fn bulk(&mut self, op: Op, args: &[Value]) -> Lanes {
        self.emit.code.push(op, ir::Type::VOID, args);
        smallvec![args[0]]
    }
}
