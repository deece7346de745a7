//! Functions and calls.
//!
//! A vector is passed and returned as its lanes. A struct is passed as the address of a private copy that the
//! callee may change, and returned through an address that comes before all arguments.

use tandem_ir::{self as ir, FuncId, Linkage, Module, Space};

use super::call_graph::{Call, Summary};
use super::place::{Address, Place};
use super::{Lowerer, Program, Symbols, lanes_of, types_of};
use crate::ast::{Body, Expr, Function};
use crate::diagnostics::Diagnostics;
use crate::emit::Lanes;
use crate::hints;
use crate::types::Type;

/// The function's name and types, with nothing in it.
fn outline(function: &Function) -> ir::Function {
    let returns_struct = function.result.is_aggregate();
    let hidden = returns_struct.then_some(ir::Type::PTR);
    let params: Vec<_> =
        hidden.into_iter().chain(function.params.iter().flat_map(|param| types_of(param.ty.ty))).collect();
    let results: Vec<_> = types_of(function.result).filter(|_| !returns_struct).collect();
    let mut name = function.name.to_owned();
    if function.is_overloadable() {
        let types: Vec<_> = function.params.iter().map(|param| param.ty.ty.to_string()).collect();
        name = format!("{name}({})", types.join(", "));
    }
    let mut outline = ir::Function::new(name, &params, &results);
    outline.linkage = match function.body {
        None => Linkage::Import,
        Some(_) if function.is_static => Linkage::Internal,
        Some(_) if function.is_inline || hints::find(&function.attributes, "weak").is_some() => Linkage::Shared,
        Some(_) => Linkage::Export,
    };
    outline
}

impl Symbols<'_> {
    /// The function's place in the module, which holds an outline until the function is lowered.
    pub(super) fn function(&mut self, module: &mut Module, functions: &[Function], index: usize) -> FuncId {
        *self.functions.entry(index).or_insert_with(|| {
            self.needed.push(index);
            module.functions.push(outline(&functions[index]))
        })
    }
}

impl Program<'_, '_> {
    pub(super) fn lower_function(&mut self, index: usize, log: &mut Diagnostics) -> Summary {
        let (id, function) = (self.symbols.functions[&index], &self.functions[index]);
        let Function { name, span, is_kernel, .. } = *function;
        let mut func = outline(function);
        func.pos = self.sources.pos(span.at);
        let calls = match function.body {
            Some(body) => self.lowerer(&mut func).function_body(index, body, log),
            None => {
                if function.is_static {
                    log.error(span, format!("the static function `{name}` is used but never defined"));
                }
                Vec::new()
            }
        };
        let (is_defined, operations) = (func.linkage != Linkage::Import, func.values.len());
        self.module.functions[id] = func;
        if is_kernel && is_defined {
            self.add_kernel(index, id);
        }
        Summary { calls, operations }
    }
}

impl<'a> Lowerer<'a, '_> {
    fn function_body(mut self, index: usize, body: Body<'a>, log: &mut Diagnostics) -> Vec<Call> {
        let function = &self.functions[index];
        let mut incoming = self.emit.code.func.params().to_vec().into_iter();
        let private = |pointer| Address { pointer, mem: Space::Private.into() };
        if function.result.is_aggregate() {
            self.result = incoming.next().map(private);
        }
        for &param in body.params {
            self.at(param.span);
            let ty = param.ty.get().ty;
            let lanes: Lanes = incoming.by_ref().take(lanes_of(ty).1).collect();
            if ty.is_aggregate() {
                self.places.insert(param, Place::Memory(private(lanes[0])));
            } else {
                self.define(param, lanes, true);
            }
        }
        self.initializers_dominate = !body.has_jumps;
        self.statements(body.statements);
        self.at(body.end);
        // A `switch` may cover every value that occurs without a `default`.
        if function.result != Type::Void && !body.has_jumps && self.is_reachable() {
            log.warn(body.end, format!("`{}` can get here without returning a value", function.name));
        }
        let results = self.emit.code.func.results.clone();
        let unspecified: Lanes = results.into_iter().map(|ty| self.emit.code.func.undef(ty)).collect();
        self.emit.code.ret(&unspecified);
        self.calls
    }

    fn is_reachable(&self) -> bool {
        self.emit.code.func.reverse_postorder().contains(&self.emit.code.block)
    }

    /// Gives the lanes of the result, or the address of a struct.
    pub(super) fn call(&mut self, call: Expr<'a>, index: usize, args: &[Expr<'a>]) -> Lanes {
        let result = call.ty.is_aggregate().then(|| self.temporary(call.ty).pointer);
        let mut values: Lanes = result.into_iter().collect();
        for &arg in args {
            if arg.ty.is_aggregate() {
                let (source, copy) = (self.object(arg), self.temporary(arg.ty));
                self.copy(copy, source, arg.ty);
                values.push(copy.pointer);
            } else {
                values.extend(self.value(arg));
            }
        }
        self.at(call.span);
        self.calls.push((index, call.span));
        let id = self.symbols.function(self.emit.module, self.functions, index);
        let results = self.emit.module.functions[id].results.clone();
        result.into_iter().chain(self.emit.call(id, &values, &results)).collect()
    }
}
