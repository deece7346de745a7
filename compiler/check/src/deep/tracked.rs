//! The private and local variables whose every access can be seen, and where the records about them lie.
//!
//! Records follow their variable, a *pitch* apart: first a shadow with a bit set for each bit that is not initialised,
//! and then, in local memory, arrays of stamps that say who last touched each *unit* of it.

use std::mem::offset_of;

use tandem_ir::{BinaryOp, Builder, Cast, Function, Module, Op, Space, Type, Value};

use super::mark::{PITCH_ALIGNMENT, own_size};
use crate::abi::{Extent, extent_word};
use crate::access::{Bytes, accesses};
use crate::origins::{Kind, Object, Origins, sources};
use crate::report::{Reporter, Touch};
use crate::spans::Span;

/// Objects that one pointer may point into are followed together, or not at all.
#[derive(Clone, Copy)]
pub struct Class {
    pub number: usize,
    pub space: Space,
    /// Every offset and size is a multiple of this.
    pub unit: u64,
    pub has_atomics: bool,
}

pub struct Tracked {
    /// By the object that stands for the class.
    classes: Vec<Option<Class>>,
    /// The start of each local variable that is followed.
    pub locals: Vec<Value>,
}

fn can_follow(module: &Module, object: &Object) -> bool {
    match object.kind {
        Kind::Slot(_) => true,
        Kind::Global(global) => own_size(&module.globals[global]).is_some(),
        Kind::Input(_) => object.space == Space::Local,
        Kind::Nothing | Kind::Found(_) | Kind::Trusted => false,
    }
}

/// A lower bound on the number of zeros that an integer ends in.
fn trailing_zeros(func: &Function, value: Value, depth: u32) -> u32 {
    let of = |operand: usize| trailing_zeros(func, func[value].args[operand], depth + 1);
    let count = || func.as_const(func[value].args[1]).filter(|&count| count < 8).unwrap_or(0) as u32;
    match func[value].op {
        Op::Const(bits) => bits.trailing_zeros(),
        _ if depth > 4 => 0,
        Op::Binary(BinaryOp::Mul) => of(0) + of(1),
        Op::Binary(BinaryOp::Shl) => of(0) + count(),
        Op::Binary(BinaryOp::And) => of(0).max(of(1)),
        Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Or) => of(0).min(of(1)),
        Op::Select => of(1).min(of(2)),
        Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc) => of(0),
        _ => 0,
    }
}

pub fn pitch(b: &mut Builder, size: Value) -> Value {
    let beyond = b.binary_const(BinaryOp::Add, size, PITCH_ALIGNMENT - 1);
    b.binary_const(BinaryOp::And, beyond, !(PITCH_ALIGNMENT - 1))
}

impl Class {
    /// The bytes of stamps for each byte of a variable.
    fn scale(self) -> u64 {
        (4 / self.unit).max(1)
    }

    /// The i32 that says who last touched a unit in this way.
    pub fn stamp(self, b: &mut Builder, address: Value, span: Span, touch: Touch) -> Value {
        let pitch = pitch(b, span.size);
        let array = b.binary_const(BinaryOp::Mul, pitch, 2 + touch as u64 * self.scale());
        let further = b.binary_const(BinaryOp::Mul, span.offset, self.scale() - 1);
        let beside = b.ptr_add(address, further);
        b.ptr_add(beside, array)
    }
}

impl Tracked {
    pub fn new(module: &Module, func: &Function, origins: &Origins) -> Self {
        let mut tracked = Self { classes: vec![None; origins.objects.len()], locals: Vec::new() };
        let objects = || origins.objects.iter().enumerate().filter(|(_, object)| object.kind != Kind::Nothing);
        for (number, object) in objects().map(|(at, object)| (origins.class(at), object)) {
            tracked.classes[number] = Some(Class { number, space: object.space, unit: 8, has_atomics: false });
        }
        for (number, object) in objects().map(|(at, object)| (origins.class(at), object)) {
            tracked.classes[number].take_if(|class| class.space != object.space || !can_follow(module, object));
        }
        func.instructions().for_each(|inst| tracked.survey(func, origins, inst));
        let is_root = |value: &Value| matches!(func[*value].op, Op::Global(_)) || func.params().contains(value);
        let is_local = |&root: &Value| tracked.class(origins, root).is_some_and(|class| class.space == Space::Local);
        tracked.locals = func.values.keys().filter(is_local).filter(is_root).collect();
        tracked
    }

    fn survey(&mut self, func: &Function, origins: &Origins, inst: Value) {
        let (node, accesses) = (&func[inst], accesses(func, inst));
        for (operand, &arg) in node.args.iter().enumerate() {
            let Some(class) = origins.of(arg).map(|origin| &mut self.classes[origins.class(origin.object)]) else {
                continue;
            };
            let zeros = match accesses.iter().find(|access| access.operand == operand).map(|access| access.bytes) {
                Some(Bytes::Fixed(bytes)) => bytes.trailing_zeros(),
                Some(Bytes::Computed(bytes)) => trailing_zeros(func, bytes, 0),
                None if node.op == Op::PtrAdd => trailing_zeros(func, node.args[1], 0),
                None if sources(func, inst).contains(&arg) || matches!(node.op, Op::Compare(_) | Op::IsSpace(_)) => 3,
                // The pointer goes where it cannot be followed.
                None => {
                    *class = None;
                    continue;
                }
            };
            if let Some(class) = class {
                class.unit = class.unit.min(1 << zeros.min(3));
                class.has_atomics |= matches!(node.op, Op::Atomic(..));
            }
        }
    }

    pub fn class(&self, origins: &Origins, pointer: Value) -> Option<Class> {
        self.classes[origins.class(origins.of(pointer)?.object)]
    }

    pub fn clear_locals(&self, b: &mut Builder, origins: &Origins, reporter: &Reporter) {
        for &start in &self.locals {
            let Some((class, object)) = self.class(origins, start).zip(origins.certain(start)) else { continue };
            let size = match object.kind {
                Kind::Input(input) => reporter.word(b, Type::I64, extent_word(input) + offset_of!(Extent, size) / 8),
                _ => b.constant(Type::I64, object.size.unwrap_or(0)),
            };
            let (pitch, arrays) = (pitch(b, size), 2 + u64::from(class.has_atomics));
            let shadow = b.ptr_add(start, pitch);
            let (stamps, bytes) =
                (b.ptr_add(shadow, pitch), b.binary_const(BinaryOp::Mul, pitch, arrays * class.scale()));
            for (address, byte, bytes) in [(shadow, 0xff, pitch), (stamps, 0, bytes)] {
                let byte = b.constant(Type::I8, byte);
                b.push(Op::Fill(Space::Local.into()), Type::VOID, &[address, byte, bytes]);
            }
        }
    }
}
