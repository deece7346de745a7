//! Calls of built-ins.

use smallvec::smallvec;
use tandem_ir::{self as ir, Mem, Op, Terminator};

use super::place::mem;
use super::{Lowerer, lanes_of};
use crate::ast::{Expr, Intrinsic};
use crate::emit::{Conversion, Lanes, Number, Operand, Shape};
use crate::types::Type;

/// The type of a number's or a vector's elements, or of those that a pointer points to.
fn element(ty: Type) -> Number {
    ty.target().map_or(ty, |target| target.ty).shape().map_or(Number::ULONG, |shape| shape.number)
}

fn access(pointer: Expr) -> Mem {
    mem(pointer.ty.target().map(|target| target.qualifiers).unwrap_or_default())
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn intrinsic(&mut self, call: Expr<'a>, op: Intrinsic, args: &[Expr<'a>]) -> Lanes {
        let operands: Vec<_> =
            args.iter().map(|arg| Operand { lanes: self.value(arg), space: access(arg).space }).collect();
        self.at(call.span);
        self.emit.float_flags = self.float_flags(call);
        let flat: Lanes = operands.iter().flat_map(|operand| operand.lanes.iter().copied()).collect();
        let (lane, count) = lanes_of(call.ty);
        match op {
            Intrinsic::Named(name, generic) => self.emit.builtin(name, generic, &operands).unwrap_or_default(),
            Intrinsic::Library(name) => self.emit.import(name, &flat, call.ty.shape()),
            Intrinsic::Host(name) => {
                let function = self.emit.module.host_function(name);
                smallvec![self.emit.code.push(Op::Host { function, pure: lane.is_float() }, lane, &flat)]
            }
            Intrinsic::Rarely => flat,
            Intrinsic::Convert(how) => self.convert_lanes(&flat, args[0].ty, call.ty, how),
            Intrinsic::Reinterpret => self.emit.reinterpret(&flat, lane, count),
            Intrinsic::VectorLoad => {
                let shape = Shape { number: element(args[0].ty), lanes: count as u8 };
                let stored = self.emit.load_lanes(access(args[0]), shape, flat[0]);
                self.convert_lanes(&stored, args[0].ty, call.ty, Conversion::default())
            }
            Intrinsic::VectorStore(rounding) => {
                let how = Conversion { rounding: Some(rounding), saturates: false };
                let stored = self.convert_lanes(&flat[1..], args[1].ty, args[0].ty, how);
                self.emit.store_lanes(access(args[0]), element(args[0].ty), flat[0], &stored);
                Lanes::new()
            }
            Intrinsic::Shuffle => {
                let (lanes, mask) = flat.split_at(flat.len() - count);
                mask.iter().map(|&index| self.emit.pick(lanes, index)).collect()
            }
            Intrinsic::Printf => {
                let typed = args
                    .iter()
                    .zip(operands)
                    .map(|(arg, operand)| (arg.ty.shape().map(|shape| shape.number), operand.lanes));
                smallvec![self.emit.printf(flat[0], &typed.skip(1).collect::<Vec<_>>())]
            }
            Intrinsic::Transfer { writes, blocking } => {
                let bytes = args[1].ty.target().and_then(|packet| packet.ty.size()).unwrap_or(0) as u32;
                let op = if writes { Op::PipeWrite { bytes, blocking } } else { Op::PipeRead { bytes, blocking } };
                let moved = self.emit.code.push(op, lane, &flat);
                smallvec![if blocking { self.emit.code.constant(lane, 1) } else { moved }]
            }
            Intrinsic::IsSpace(space) => smallvec![self.emit.code.push(Op::IsSpace(space), lane, &flat)],
            Intrinsic::Copy => self.bulk(Op::Copy(access(args[0]), access(args[1])), &flat),
            Intrinsic::Fill => self.bulk(Op::Fill(access(args[0])), &flat),
            Intrinsic::Stop => {
                self.emit.code.terminate(Terminator::Stop);
                self.continue_unreached();
                Lanes::new()
            }
        }
    }

    fn convert_lanes(&mut self, lanes: &[ir::Value], from: Type, to: Type, how: Conversion) -> Lanes {
        lanes.iter().map(|&lane| self.emit.convert(lane, element(from), element(to), how)).collect()
    }

    /// Copies or fills, and gives the destination.
    fn bulk(&mut self, op: Op, args: &[ir::Value]) -> Lanes {
        self.emit.code.push(op, ir::Type::VOID, args);
        smallvec![args[0]]
    }
}
