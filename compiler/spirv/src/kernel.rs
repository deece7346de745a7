//! Entry points. Each is a wrapper that takes arguments as the host passes them and calls the kernel's function.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, ExecutionMode as Mode, FunctionParameterAttribute as Attribute};
use tandem_clc::SUB_GROUP_SIZES;
use tandem_clc::emit::Lanes;
use tandem_ir::{FuncId, Function, Kernel, Module, Op, Param, ParamKind, Pos, Space, Type};

use crate::body::{self, Writer};
use crate::declarations::Declarations;
use crate::symbols::{FunctionInfo, Parameter};
use crate::types::{Kind, Ty};
use crate::words::{Instruction, first, split, string};
use crate::{Error, Id, Output, Result, ensure, hints, names};

/// How many of the functions nearest to a kernel are searched for a position in the user's code.
const SEARCHED_FUNCTIONS: usize = 64;

/// Adds a kernel for each entry point.
pub fn add_all(declarations: &Declarations, output: &mut Output) -> Result<(), Error> {
    let (type_names, mut seen) = (type_names(declarations), FxHashSet::default());
    for entry in &declarations.entry_points {
        let mut kernel = translate(declarations, entry, output).map_err(|reason| entry.fail(reason))?;
        if !seen.insert(kernel.name.clone()) {
            return Err(entry.fail(format!("`{}` is defined twice", kernel.name)));
        }
        for (param, name) in kernel.params.iter_mut().zip(type_names.get(&*kernel.name).unwrap_or(&"").split(',')) {
            param.type_name = name.to_owned();
        }
        output.module.kernels.push(kernel);
    }
    Ok(())
}

fn translate(declarations: &Declarations, entry: &Instruction, output: &mut Output) -> Result<Kernel> {
    let ([_, id], rest) = split(entry.operands)?;
    let (name, function) = (string(rest)?.0, declarations.function(id)?);
    ensure!(function.is_translated() && function.result.leaf_count == 0, "`{name}` has no body, or returns a value");
    let callees = reachable(&output.module, function.id);
    let pos = callees.iter().map(|&callee| output.module.functions[callee].pos).find(|pos| !pos.is_none());
    let mut kernel = Kernel {
        label: names::demangle(&name).map(|full| names::without_function(&full).to_owned()),
        params: function.params.iter().map(|param| describe(declarations, param)).collect::<Result<_>>()?,
        pos: pos.unwrap_or(Pos::NONE),
        hints: hints::of(&declarations.decorations, id),
        allows_non_uniform_groups: true,
        name,
        ..Kernel::default()
    };
    apply_modes(declarations, id, &mut kernel, output)?;
    add_packet_sizes(&output.module, function, &mut kernel);
    kernel.function = add_wrapper(declarations, function, &kernel, output)?;
    Ok(kernel)
}

fn add_wrapper(
    declarations: &Declarations,
    function: &FunctionInfo,
    kernel: &Kernel,
    output: &mut Output,
) -> Result<FuncId> {
    let mut wrapper = Function::new(format!("{}.kernel", kernel.name), &[], &[]);
    wrapper.pos = kernel.pos;
    let mut writer = Writer::new(declarations, &mut wrapper, output);
    writer.emit.code.pos = kernel.pos;
    let mut args = Lanes::new();
    for (param, described) in function.params.iter().zip(&kernel.params) {
        args.extend(receive(&mut writer, param, &described.kind)?);
    }
    writer.emit.call(function.id, &args, &[]);
    writer.emit.code.ret(&[]);
    output.budget.spend(wrapper.values.len())?;
    Ok(output.module.functions.push(wrapper))
}

/// A function and those that it calls, nearest first.
fn reachable(module: &Module, root: FuncId) -> Vec<FuncId> {
    let (mut found, mut seen) = (vec![root], FxHashSet::default());
    for index in 0..SEARCHED_FUNCTIONS {
        let Some(&function) = found.get(index) else { break };
        let callees = module.functions[function].values.values().filter_map(|node| match node.op {
            Op::Call(callee) => Some(callee),
            _ => None,
        });
        found.extend(callees.filter(|&callee| seen.insert(callee)));
    }
    found
}

fn describe(declarations: &Declarations, param: &Parameter) -> Result<Param> {
    let bytes = |ty: &Ty| match u32::try_from(ty.size) {
        Ok(size) => Ok(ParamKind::Bytes { size, align: ty.align }),
        Err(_) => Err("a kernel's parameter is too large"),
    };
    let kind = match (&param.by_value, &param.ty.kind) {
        (Some(object), _) => bytes(object)?,
        (_, Kind::Pointer(Space::Private, _)) => return Err("a kernel takes a pointer to private memory".into()),
        (_, Kind::Pointer(Space::Generic, _)) => ParamKind::Pointer(Space::Global),
        (_, &Kind::Pointer(space, _)) => ParamKind::Pointer(space),
        (_, Kind::Bool | Kind::Int(..=64) | Kind::Float(_)) => ParamKind::Scalar,
        (_, &Kind::Image(kind, access)) => ParamKind::Image { kind, access },
        (_, Kind::Sampler) => ParamKind::Sampler,
        (_, &Kind::Pipe(access)) => ParamKind::Pipe { access, packet_size: 0 },
        _ => bytes(&param.ty)?,
    };
    let (decorations, is_pointer) = (&declarations.decorations, matches!(kind, ParamKind::Pointer(_)));
    Ok(Param {
        name: declarations.names.get(&param.id).cloned().unwrap_or_default(),
        is_const: is_pointer && decorations.has_attribute(param.id, Attribute::NoWrite),
        is_volatile: decorations.has(param.id, Decoration::Volatile),
        is_restrict: is_pointer && decorations.has_attribute(param.id, Attribute::NoAlias),
        hints: hints::of(decorations, param.id),
        kind,
        ..Param::default()
    })
}

/// Adds a parameter as the host passes it, and gives it as the function takes it.
fn receive(writer: &mut Writer, param: &Parameter, kind: &ParamKind) -> Result<Lanes> {
    let code = &mut writer.emit.code;
    let value = match kind {
        ParamKind::Scalar => writer.emit.receive(param.ty.number(false)?),
        ParamKind::Bytes { .. } if param.by_value.is_none() => {
            let address = code.func.add_param(Function::ENTRY, Type::PTR);
            return writer.load(Space::Constant.into(), &param.ty, address);
        }
        ParamKind::Sampler => code.func.add_param(Function::ENTRY, Type::I32),
        _ => code.func.add_param(Function::ENTRY, Type::PTR),
    };
    Ok(Lanes::from_slice(&[value]))
}

fn apply_modes(declarations: &Declarations, id: Id, kernel: &mut Kernel, output: &mut Output) -> Result {
    for mode in declarations.modes.get(&id).into_iter().flatten() {
        let number =
            |&word| if mode.has_ids { body::integer(declarations, word, output).map(|n| n as u32) } else { Ok(word) };
        let numbers = mode.operands.iter().map(number).collect::<Result<Vec<_>>>()?;
        let (one, three) = (numbers.first().copied(), numbers.first_chunk().copied());
        let name = match mode.kind {
            Mode::LocalSize | Mode::LocalSizeId => {
                kernel.required_group_size = three;
                "reqd_work_group_size"
            }
            Mode::SubgroupSize => {
                let [size] = first(&numbers)?;
                ensure!(SUB_GROUP_SIZES.contains(&size), "the sub-group size {size} is none of {SUB_GROUP_SIZES:?}");
                kernel.sub_group_size = one;
                "intel_reqd_sub_group_size"
            }
            Mode::MaxWorkgroupSizeINTEL => {
                kernel.max_group_size = three;
                "max_work_group_size"
            }
            Mode::MaxWorkDimINTEL => {
                kernel.max_work_dim = one;
                "max_global_work_dim"
            }
            Mode::NoGlobalOffsetINTEL => {
                kernel.refuses_global_offset = true;
                "no_global_work_offset"
            }
            Mode::LocalSizeHint | Mode::LocalSizeHintId => "work_group_size_hint",
            Mode::NumSIMDWorkitemsINTEL => "num_simd_work_items",
            Mode::SchedulerTargetFmaxMhzINTEL => "scheduler_target_fmax_mhz",
            Mode::StreamingInterfaceINTEL => "streaming_interface",
            Mode::RegisterMapInterfaceINTEL => "register_map_interface",
            _ => continue,
        };
        kernel.hints.push(hints::numbers(name, &numbers));
    }
    Ok(())
}

/// The types of each kernel's parameters. The translator from LLVM keeps them in a string such as
/// `kernel_arg_type.NAME.int*,float4,`.
fn type_names<'d>(declarations: &'d Declarations) -> FxHashMap<&'d str, &'d str> {
    let strings = declarations.debug.strings.values();
    strings.filter_map(|text| text.strip_prefix("kernel_arg_type.")?.rsplit_once('.')).collect()
}

/// A pipe's type does not say how large its packets are, but each use of it does.
fn add_packet_sizes(module: &Module, function: &FunctionInfo, kernel: &mut Kernel) {
    let mut leaf = 0;
    for (param, declared) in kernel.params.iter_mut().zip(&function.params) {
        if let ParamKind::Pipe { packet_size, .. } = &mut param.kind {
            *packet_size = packet_size_of(module, function.id, leaf).unwrap_or(0);
        }
        leaf += declared.ty.leaf_count as usize;
    }
}

/// Follows a parameter through calls until one moves a packet.
fn packet_size_of(module: &Module, function: FuncId, param: usize) -> Option<u32> {
    let (mut work, mut seen) = (vec![(function, param)], FxHashSet::default());
    while let Some((function, param)) = work.pop() {
        let func = &module.functions[function];
        let pipe = func.params().get(param)?;
        for node in func.values.values() {
            let Some(place) = node.args.iter().position(|arg| arg == pipe) else { continue };
            match (node.op, &node.args[..]) {
                (Op::PipeRead { bytes, .. } | Op::PipeWrite { bytes, .. }, _) => return Some(bytes),
                (Op::Call(callee), &[.., bytes, _writes]) if module.functions[callee].name == "pipe_access." => {
                    return func.as_const(bytes).map(|bytes| bytes as u32);
                }
                (Op::Call(callee), _) if seen.insert((callee, place)) => work.push((callee, place)),
                _ => {}
            }
        }
    }
    None
}
