//! Writes the text form. Values and blocks are numbered afresh, so equal functions print alike.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::SecondaryMap;
use serde::Serialize;

use super::Heading;
use crate::{Block, Edge, Function, Linkage, Module, Op, Pos, Scalar, Terminator, Type, Value};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        describe_all(f, "file", self.files.values())?;
        describe_all(f, "host", self.host_functions.values())?;
        describe_all(f, "global", self.globals.values())?;
        describe_all(f, "channel", self.channels.values())?;
        describe_all(f, "kernel", &self.kernels)?;
        self.functions.values().try_for_each(|func| func.fmt(f))
    }
}

fn describe_all(f: &mut Formatter, keyword: &str, items: impl IntoIterator<Item = impl Serialize>) -> fmt::Result {
    items.into_iter().try_for_each(|item| writeln!(f, "{keyword} {}", ron::to_string(&item).map_err(|_| fmt::Error)?))
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        describe_all(f, "function", [Heading { name: self.name.clone(), linkage: self.linkage, pos: self.pos }])?;
        self.results.iter().try_for_each(|ty| writeln!(f, "result {ty}"))?;
        describe_all(f, "slot", self.slots.values())?;
        self.vars.values().try_for_each(|ty| writeln!(f, "var {ty}"))?;
        describe_all(f, "unset", &self.unset)?;

        let order = if self.linkage == Linkage::Import { vec![Self::ENTRY] } else { self.reverse_postorder() };
        let mut printer = Printer { func: self, blocks: SecondaryMap::new(), values: SecondaryMap::new() };
        let mut numbers = 0..;
        for (number, &block) in order.iter().enumerate() {
            printer.blocks[block] = number;
            for &value in self[block].params.iter().chain(&self[block].insts) {
                printer.values[value] = if has_name(self, value) { numbers.next() } else { None };
            }
        }
        order.into_iter().try_for_each(|block| printer.block(f, block))
    }
}

fn has_name(func: &Function, value: Value) -> bool {
    func.ty(value) != Type::VOID || matches!(func[value].op, Op::Call(_))
}

struct Printer<'f> {
    func: &'f Function,
    blocks: SecondaryMap<Block, usize>,
    values: SecondaryMap<Value, Option<u32>>,
}

impl Printer<'_> {
    fn block(&self, f: &mut Formatter, block: Block) -> fmt::Result {
        let data = &self.func[block];
        write!(f, "b{}", self.blocks[block])?;
        data.params.iter().try_for_each(|&param| write!(f, " {}:{}", self.value(param), self.func.ty(param)))?;
        writeln!(f, "{}", if data.cold { " cold" } else { "" })?;
        describe_all(f, "  loop", &data.loop_hints)?;
        for &inst in &data.insts {
            let node = &self.func[inst];
            f.write_str("  ")?;
            if has_name(self.func, inst) {
                write!(f, "{}:{} = ", self.value(inst), node.ty)?;
            }
            node.op.fmt(f)?;
            node.flags.iter_names().try_for_each(|(name, _)| write!(f, " {}", name.to_lowercase()))?;
            self.operands(f, &node.args)?;
            end_line(f, node.pos)?;
        }
        match &data.term {
            Terminator::Jump(_) => f.write_str("  jump")?,
            Terminator::Branch(condition, _) => write!(f, "  branch {}", self.value(*condition))?,
            Terminator::Return(results) => f.write_str("  return").and_then(|()| self.operands(f, results))?,
            Terminator::Stop => f.write_str("  stop")?,
        }
        for Edge { to, args } in data.term.edges() {
            write!(f, " b{}", self.blocks[*to])?;
            self.operands(f, args)?;
        }
        end_line(f, data.term_pos)
    }

    fn operands(&self, f: &mut Formatter, values: &[Value]) -> fmt::Result {
        values.iter().try_for_each(|&value| write!(f, " {}", self.value(value)))
    }

    fn value(&self, value: Value) -> impl Display {
        let node = &self.func[value];
        fmt::from_fn(move |f| match (node.op, self.values[value]) {
            (_, Some(number)) => write!(f, "v{number}"),
            (Op::Slot(_) | Op::Global(_), _) => node.op.fmt(f),
            (Op::Undef, _) => write!(f, "undef:{}", node.ty),
            (Op::Const(bits), _) => write!(f, "{}:{}", number(node.ty, bits), node.ty),
            (Op::ConstLanes, _) => {
                let lanes = self.func.as_const_lanes(value).unwrap_or_default();
                let lanes: Vec<_> = lanes.into_iter().map(|bits| number(node.ty, bits)).collect();
                write!(f, "{}:{}", lanes.join(","), node.ty)
            }
            _ => write!(f, "?{value}"),
        })
    }
}

fn number(ty: Type, bits: u64) -> String {
    match ty.scalar {
        Scalar::F32 if ty.float_from_bits(bits).is_finite() => format!("{:?}", f32::from_bits(bits as u32)),
        Scalar::F64 if ty.float_from_bits(bits).is_finite() => format!("{:?}", f64::from_bits(bits)),
        Scalar::Int(2..=64) => ty.signed(bits).to_string(),
        Scalar::Int(1) => bits.to_string(),
        _ => format!("{bits:#x}"),
    }
}

fn end_line(f: &mut Formatter, pos: Pos) -> fmt::Result {
    if pos.is_none() { writeln!(f) } else { writeln!(f, " @{}:{}:{}", pos.file.as_u32(), pos.line, pos.column) }
}
