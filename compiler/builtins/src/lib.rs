//! The built-in functions that inline into kernels.
//!
//! They are OpenCL C, in the `.cl` files beside this crate's manifest. A function is compiled when a program first
//! needs it, alone but for its helpers, and kept for the life of the process.

#![forbid(unsafe_code)]

mod source;

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tandem_clc::emit::Shape;
use tandem_clc::{Dialect, Error, Input};
use tandem_ir::{FuncId, Hint, Linkage, Module, Space};

/// The function that owns the local memory through which the work-items of a group exchange values.
pub const GROUP_SCRATCH: &str = "group_scratch.";

/// The largest group that it has room for.
pub const GROUP_SCRATCH_ITEMS: u64 = 8192;

/// Defines every imported function that is a built-in. Other imports stay as they are.
pub fn link(module: &mut Module) {
    // Definitions may import further built-ins, which join the end of the list.
    for id in (0..).map(FuncId::from_u32) {
        let Some(function) = module.functions.get(id) else { break };
        if function.linkage == Linkage::Import
            && let Some(definition) = definition(&function.name)
        {
            // An import with other types than the built-in's stays undefined, for the caller to report.
            _ = tandem_ir::append(module, Module::clone(&definition));
        }
    }
}

fn definition(name: &str) -> Option<Arc<Module>> {
    static COMPILED: LazyLock<Mutex<FxHashMap<String, Arc<Module>>>> = LazyLock::new(Mutex::default);
    if let Some(known) = COMPILED.lock().get(name) {
        return Some(known.clone());
    }
    let module = Arc::new(compile(name)?.ok()?);
    COMPILED.lock().insert(name.to_owned(), module.clone());
    Some(module)
}

/// Compiles a built-in such as `exp.f32`, or `image_read.`, which has no generic type.
fn compile(name: &str) -> Option<Result<Module, Error>> {
    let (plain, suffix) = name.split_once('.')?;
    let shape = if suffix.is_empty() { None } else { Some(Shape::from_suffix(suffix)?) };
    let source = source::assemble(plain, shape)?;
    let options = "-cl-std=CL2.0 -w -builtin-library";
    let input =
        Input { name, source: source.as_bytes(), options, headers: &[], dialect: Dialect::Standard, capabilities: &[] };
    Some(tandem_clc::compile(&input).map(|compiled| adapt(compiled.module, name)))
}

/// Gives the functions and tables of a freshly compiled built-in names that no program can use itself.
fn adapt(mut module: Module, name: &str) -> Module {
    module.forget_positions();
    for function in module.functions.values_mut() {
        if function.name == source::ENTRY {
            (function.name, function.linkage) = (name.to_owned(), Linkage::Shared);
        } else if function.linkage == Linkage::Import && !function.name.contains('.') {
            function.name.push('.');
        }
    }
    // The hint keeps the checks for races and for unset memory away from the library's own exchanges.
    for scratch in module.globals.values_mut().filter(|global| global.space == Space::Local) {
        scratch.hints.push(Hint { name: "builtin".to_owned(), args: Vec::new() });
    }
    for table in module.globals.values_mut().filter(|global| global.linkage == Linkage::Export) {
        table.name.push('.');
        table.linkage = Linkage::Shared;
    }
    module
}

#[cfg(test)]
mod tests {
    use tandem_clc::emit::{Number, Signature};

    use super::*;

    #[test]
    fn every_function_compiles_for_every_type() {
        let suffixes =
            ["", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "f32", "f64", "f32x3", "f64x4"];
        for (suffix, shape) in suffixes.map(|suffix| (suffix, Shape::from_suffix(suffix))) {
            for name in source::functions(shape) {
                let is_imported = match (Signature::of(name).filter(Signature::is_generic), shape) {
                    (_, Some(Shape { number: Number::Half, .. })) => matches!(name, "nextafter" | "fract"),
                    (Some(signature), Some(shape)) => {
                        signature.accepts(shape) && (signature.mixes_lanes || shape.lanes == 1)
                    }
                    (signature, shape) => signature.is_none() && shape.is_none(),
                };
                if is_imported {
                    let mut module = match compile(&format!("{name}.{suffix}")).expect("the function is listed") {
                        Ok(module) => module,
                        Err(Error::Source(log) | Error::Options(log)) => panic!("{log}"),
                    };
                    link(&mut module);
                    tandem_ir::verify(&module).unwrap_or_else(|fault| panic!("{name}.{suffix}: {fault}"));
                    let import = module.functions.values().find(|function| function.linkage == Linkage::Import);
                    assert_eq!(import.map(|function| &function.name), None, "in {name}.{suffix}");
                }
            }
        }
    }
}
