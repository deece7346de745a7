//! Which operator of a board an instruction becomes.

use tandem_ir::{BinaryOp, Cast, Function, Module, Op, Type, UnaryOp, Value};

use super::graph::Delay;
use crate::board::{Board, Operator};

/// The name and delay of an instruction that neither accesses memory nor transfers a packet.
pub fn describe(board: &Board, module: &Module, func: &Function, inst: Value) -> (String, Delay) {
    let node = &func[inst];
    let operand = node.args.first().map_or(node.ty, |&arg| func.ty(arg));
    let pick = |float, double| if operand == Type::F64 { double } else { float };
    let add = pick(Operator::FloatAdd, Operator::DoubleAdd);
    let multiply = pick(Operator::FloatMultiply, Operator::DoubleMultiply);
    let function = pick(Operator::FloatFunction, Operator::DoubleFunction);
    let by_constant = node.args.get(1).and_then(|&arg| func.as_const(arg));
    let named = |name: &str, operator| (name.to_owned(), Delay::of(board, operator));
    let operator = match node.op {
        Op::Binary(BinaryOp::FAdd | BinaryOp::FSub) => add,
        Op::Binary(BinaryOp::FMul) => multiply,
        Op::Binary(BinaryOp::FDiv) => pick(Operator::FloatDivide, Operator::DoubleDivide),
        Op::Binary(BinaryOp::FMin | BinaryOp::FMax) => Operator::FloatCompare,
        Op::Compare(condition) if condition.is_float() => Operator::FloatCompare,
        Op::Fma => return ("fma".to_owned(), Delay::of(board, multiply).then(Delay::of(board, add))),
        Op::Unary(UnaryOp::Sqrt | UnaryOp::Rsqrt) => pick(Operator::FloatSqrt, Operator::DoubleSqrt),
        Op::Unary(op @ (UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::FTrunc | UnaryOp::Rint)) => {
            return named(&op.to_string(), Operator::FloatToInt);
        }
        Op::Cast(Cast::SToF | Cast::UToF) => Operator::IntToFloat,
        Op::Cast(Cast::FToS | Cast::FToU) => Operator::FloatToInt,
        Op::Cast(Cast::FConvert) => return named("conversion", Operator::FloatCompare),
        Op::Call(callee) => {
            let name = module.functions[callee].name.split('.').next().unwrap_or_default();
            return named(name, library_function(name, operand).unwrap_or(function));
        }
        Op::Host { function: host, pure: true } => return named(&module.host_functions[host], function),
        // With a constant, these are wires.
        Op::Binary(BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr | BinaryOp::RotL | BinaryOp::And | BinaryOp::Or)
        | Op::PtrAdd
            if by_constant.is_some() =>
        {
            return Default::default();
        }
        Op::Binary(BinaryOp::Mul) if by_constant.is_some_and(u64::is_power_of_two) => return Default::default(),
        Op::Binary(op) if op.is_division() => match by_constant {
            Some(divisor) if divisor.is_power_of_two() => Operator::Add,
            Some(_) => Operator::Multiply,
            None => Operator::Divide,
        },
        Op::Binary(BinaryOp::Mul | BinaryOp::SMulHi | BinaryOp::UMulHi) => Operator::Multiply,
        Op::Binary(BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr | BinaryOp::RotL) => Operator::Shift,
        Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) => Operator::Logic,
        Op::Binary(BinaryOp::Add | BinaryOp::Sub) | Op::PtrAdd => Operator::Add,
        Op::Unary(op) if !op.is_float() => Operator::Add,
        Op::Binary(_) | Op::Compare(_) => Operator::Compare,
        Op::Select => Operator::Select,
        _ => return Default::default(),
    };
    named(&operator.to_string().replace('_', " "), operator)
}

/// `None` for the functions that a board does not list on their own.
fn library_function(name: &str, operand: Type) -> Option<Operator> {
    match name.trim_start_matches("native_").trim_start_matches("half_") {
        "round" | "fract" | "modf" | "frexp" | "ldexp" | "ilogb" | "logb" => Some(Operator::FloatToInt),
        "sign" | "step" | "maxmag" | "minmag" | "nextafter" => Some(Operator::FloatCompare),
        _ if operand == Type::F64 => None,
        "exp" | "exp2" | "exp10" | "expm1" => Some(Operator::FloatExp),
        "log" | "log2" | "log10" | "log1p" => Some(Operator::FloatLog),
        _ => None,
    }
}

/// Functions of the built-in library that are operators in hardware, whatever their code is here.
pub fn is_operator(function: &Function) -> bool {
    const PLAIN_ARITHMETIC: [&str; 7] = ["dot", "cross", "mix", "degrees", "radians", "fdim", "smoothstep"];
    function.pos.is_none()
        && function.name.split_once('.').is_some_and(|(name, suffix)| {
            suffix.starts_with('f')
                && !PLAIN_ARITHMETIC.contains(&name)
                && !name.contains("group")
                && !name.contains("atomic")
        })
}
