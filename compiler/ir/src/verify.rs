//! Checks the invariants that passes and generators rely on:
//!
//! - each value is defined once, before every use on every path, and no alias is left;
//! - operands, edge arguments and results have the types that their operation asks for;
//! - nothing jumps to the entry block;
//! - every number names something that exists, calls match their callees, and kernels match their functions.

use cranelift_entity::SecondaryMap;

use crate::{
    AtomicOp, Block, Cast, Cfg, Function, Kernel, Linkage, Module, Node, Op, ParamKind, SubGroupOp, Terminator, Type,
    Value,
};

#[derive(Debug, thiserror::Error)]
#[error("invalid IR in `{owner}`: {message}")]
pub struct VerifyError {
    pub owner: String,
    pub message: String,
}

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(message()) }
}

fn within(owner: &str) -> impl Fn(String) -> VerifyError {
    move |message| VerifyError { owner: owner.to_owned(), message }
}

pub fn verify(module: &Module) -> Result<(), VerifyError> {
    for func in module.functions.values().filter(|func| func.linkage != Linkage::Import) {
        verify_function(func)?;
        references(module, func).map_err(within(&func.name))?;
    }
    for global in module.globals.values() {
        let relocations_fit = global.relocations.iter().all(|relocation| {
            module.globals.is_valid(relocation.target) && relocation.offset.saturating_add(8) <= global.size
        });
        let fits = relocations_fit && global.init.len() as u64 <= global.size;
        require(fits, || "its initialiser does not fit".into()).map_err(within(&global.name))?;
    }
    module.kernels.iter().try_for_each(|kernel| entry_point(module, kernel).map_err(within(&kernel.name)))
}

fn entry_point(module: &Module, kernel: &Kernel) -> Result<(), String> {
    let func = module.functions.get(kernel.function).ok_or("its function does not exist")?;
    let matches = func.params().len() == kernel.params.len()
        && (func.params().iter().zip(&kernel.params)).all(|(&value, param)| {
            func.ty(value).is_ptr() != matches!(param.kind, ParamKind::Scalar | ParamKind::Sampler)
        });
    require(matches && func.results.is_empty(), || "its function has another signature".into())
}

/// Checks what a function says about the rest of its module.
fn references(module: &Module, func: &Function) -> Result<(), String> {
    for node in func.values.values() {
        if let Op::Global(global) = node.op {
            require(module.globals.is_valid(global), || format!("{global} does not exist"))?;
        }
    }
    for inst in func.instructions() {
        let node = &func[inst];
        let is_sound = match node.op {
            Op::Host { function, .. } => module.host_functions.is_valid(function),
            Op::Channel(channel) => module.channels.is_valid(channel),
            Op::Call(callee) => module.functions.get(callee).is_some_and(|callee| {
                node.args.iter().map(|&arg| func.ty(arg)).eq(callee.params().iter().map(|&param| callee.ty(param)))
            }),
            Op::Result(index) => matches!(func[node.args[0]].op, Op::Call(callee)
                if module.functions[callee].results.get(index as usize) == Some(&node.ty)),
            _ => true,
        };
        require(is_sound, || format!("{} does not match what it refers to", describe(func, node)))?;
    }
    Ok(())
}

/// Checks everything that does not depend on the module.
pub fn verify_function(func: &Function) -> Result<(), VerifyError> {
    body(func).map_err(within(&func.name))
}

fn body(func: &Function) -> Result<(), String> {
    let cfg = Cfg::new(func);
    require(cfg.predecessors(Function::ENTRY).is_empty(), || "something jumps to the entry block".into())?;
    require(func.unset.iter().all(|(var, _)| func.vars.is_valid(*var)), || "an unset variable does not exist".into())?;
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for (number, &block) in cfg.order.iter().enumerate() {
        let available = |homes: &SecondaryMap<_, Option<_>>, value: Value| match func[value].op {
            Op::Slot(slot) => func.slots.is_valid(slot),
            op => op.is_floating() || homes[value].is_some_and(|home| cfg.dominates(home, block)),
        };
        let data = &func[block];
        for (index, &value) in data.params.iter().chain(&data.insts).enumerate() {
            let node = &func[value];
            let fault = |what: &'static str| move || format!("{} {what}", describe(func, node));
            require(node.args.iter().all(|&arg| available(&homes, arg)), fault("uses a value that is not available"))?;
            require(homes[value].replace(block).is_none(), fault("is defined twice"))?;
            require((node.op == Op::Param) == (index < data.params.len()), fault("is out of place"))?;
            require(is_well_typed(func, node), fault("has the wrong types"))?;
        }
        let fault = |what: &'static str| move || format!("the terminator of b{number} {what}");
        require(data.term.uses().all(|value| available(&homes, value)), fault("uses a value that is not available"))?;
        require(is_terminator_well_typed(func, &data.term), fault("has the wrong types"))?;
    }
    Ok(())
}

fn describe(func: &Function, node: &Node) -> String {
    let args: Vec<_> = node.args.iter().map(|&arg| format!("{}:{}", func[arg].op, func.ty(arg))).collect();
    format!("`{} = {} {}` (line {})", node.ty, node.op, args.join(" "), node.pos.line)
}

fn is_terminator_well_typed(func: &Function, term: &Terminator) -> bool {
    let types = |values: &[Value]| values.iter().map(|&value| func.ty(value)).collect::<Vec<_>>();
    term.edges().iter().all(|edge| types(&edge.args) == types(&func[edge.to].params))
        && match term {
            Terminator::Branch(condition, _) => func.ty(*condition) == Type::BOOL,
            Terminator::Return(results) => types(results) == func.results,
            Terminator::Jump(_) | Terminator::Stop => true,
        }
}

fn is_well_typed(func: &Function, node: &Node) -> bool {
    const PTR: Type = Type::PTR;
    const I64: Type = Type::I64;
    let args: smallvec::SmallVec<[Type; 4]> = node.args.iter().map(|&arg| func.ty(arg)).collect();
    let ty = node.ty;
    let is_void = ty == Type::VOID;
    let is_kind = |float: bool, ty: Type| if float { ty.is_float() } else { ty.is_int() };
    let is_mask_for = |mask: &[Type], value: Type| {
        value.bits() > 0 && (mask.is_empty() || value.is_vector() && mask == [value.with_lane_type(Type::BOOL)])
    };
    let is_index_for = |index: Type, scale: u8, value: Type| {
        [Type::I32, I64].map(|lane| value.with_lane_type(lane)).contains(&index) && [1, 2, 4, 8].contains(&scale)
    };
    match (node.op, &args[..]) {
        (Op::Param, []) => !is_void,
        (Op::Get(var), []) => func.vars.get(var) == Some(&ty),
        (Op::Set(var), [value]) => is_void && func.vars.get(var) == Some(value),
        (Op::Unary(op), &[x]) => x == ty && is_kind(op.is_float(), ty),
        (Op::Binary(op), &[a, b]) => a == ty && b == ty && is_kind(op.is_float(), ty),
        (Op::Fma, operands) => operands == [ty; 3] && ty.is_float(),
        (Op::Compare(condition), &[a, b]) => {
            a == b && a.bits() > 0 && a.is_float() == condition.is_float() && ty == a.with_lane_type(Type::BOOL)
        }
        (Op::Select, &[test, a, b]) => a == ty && b == ty && test.is_bool() && [1, ty.lanes].contains(&test.lanes),
        (Op::Cast(cast), &[from]) => from.lanes == ty.lanes && is_cast(cast, from, ty),
        (Op::PtrAdd, &[pointer, bytes]) => pointer == ty && ty.is_ptr() && bytes == ty.as_int(),
        (Op::Load(_), [PTR, mask @ ..]) => is_mask_for(mask, ty),
        (Op::Store(_), [PTR, value, mask @ ..]) => is_void && is_mask_for(mask, *value),
        (Op::Copy(..), [PTR, PTR, I64]) | (Op::Fill(_), [PTR, Type::I8, I64]) => is_void,
        (Op::Atomic(op, _), [PTR, operands @ ..]) => {
            is_kind(op == AtomicOp::FAdd, ty) && operands == &[ty; 2][usize::from(op != AtomicOp::CompareExchange)..]
        }
        (Op::Barrier, [Type::BOOL]) | (Op::SubGroup(SubGroupOp::Wait), []) => is_void,
        (Op::SubGroup(SubGroupOp::Shuffle), [Type::I32, Type::I32]) => ty == Type::I32,
        (Op::SubGroup(SubGroupOp::Ballot), [Type::BOOL]) => ty == I64,
        (Op::Fence | Op::Barrier, []) | (Op::Call(_), _) => is_void,
        (Op::IsSpace(_), [PTR]) | (Op::PipeRead { .. } | Op::PipeWrite { .. }, [PTR, PTR]) => ty == Type::BOOL,
        (Op::Result(_), [_]) => matches!(func[node.args[0]].op, Op::Call(_)),
        (Op::Host { .. }, args) => args.len() <= 6 && args.iter().all(|arg| !arg.is_vector() && arg.bits() <= 64),
        (Op::CallIndirect, [PTR, args @ ..]) => {
            args.len() <= 6 && args.iter().all(|arg| [I64, PTR].contains(arg)) && [Type::VOID, I64, PTR].contains(&ty)
        }
        (Op::Query(_, dimension), []) => ty == I64 && dimension < 3,
        (Op::Channel(_), [I64]) => ty == PTR,
        (Op::Splat, &[lane]) => ty.is_vector() && lane == ty.lane_type(),
        (Op::Build, lanes) => lanes.len() == usize::from(ty.lanes) && lanes.iter().all(|&lane| lane == ty.lane_type()),
        (Op::Extract(lane), &[vector]) => lane < vector.lanes && ty == vector.lane_type(),
        (Op::Shuffle, [pattern, first, rest @ ..]) => {
            let available = u64::from(first.lanes) * (rest.len() as u64 + 1);
            *pattern == ty.with_lane_type(Type::I32)
                && first.scalar == ty.scalar
                && rest.iter().all(|other| other == first)
                && func.as_const_lanes(node.args[0]).is_some_and(|lanes| lanes.iter().all(|&lane| lane < available))
        }
        (Op::Lookup, &[indices, table]) => {
            indices == ty && ty.is_vector() && table.lanes >= 8 && [ty, table].map(Type::lane_type) == [Type::I32; 2]
        }
        (Op::MaskBits, &[mask]) => mask.is_bool() && mask.lanes <= 64 && ty == I64,
        (Op::Any | Op::All, &[mask]) => mask.is_bool() && mask.is_vector() && ty == Type::BOOL,
        (Op::Gather { scale, .. }, [PTR, index, mask @ ..]) => is_index_for(*index, scale, ty) && is_mask_for(mask, ty),
        (Op::Scatter { scale, .. }, [PTR, index, value, mask @ ..]) => {
            is_void && is_index_for(*index, scale, *value) && is_mask_for(mask, *value)
        }
        _ => false,
    }
}

fn is_cast(cast: Cast, from: Type, to: Type) -> bool {
    match cast {
        Cast::Trunc => from.is_int() && to.is_int() && to.bits() < from.bits(),
        Cast::ZExt | Cast::SExt => from.is_int() && to.is_int() && to.bits() > from.bits(),
        Cast::FConvert => from.is_float() && to.is_float() && from != to,
        Cast::FromHalf => [from, to].map(Type::lane_type) == [Type::I16, Type::F32],
        Cast::ToHalf => is_cast(Cast::FromHalf, to, from),
        Cast::FToS | Cast::FToU => from.is_float() && to.is_int(),
        Cast::SToF | Cast::UToF => from.is_int() && to.is_float(),
        Cast::Bitcast => from.bits() == to.bits() && from.bits() > 0,
    }
}
