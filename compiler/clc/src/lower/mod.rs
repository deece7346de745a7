//! From the checked program to IR.
//!
//! Arithmetic on constants folds as it is emitted, so lowering an expression is also how its value is found.

mod branch;
mod call_graph;
mod constant;
mod expr;
mod function;
mod intrinsic;
mod kernel;
mod place;
mod stmt;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{self as ir, Block, Builder, Flags, FuncId, GlobalId, Linkage, Module};

use self::call_graph::{Call, Summary};
use self::place::{Address, Place};
use crate::ast::{Function, Label, Variable};
use crate::diagnostics::Diagnostics;
use crate::emit::{Emitter, Imports, Lanes};
use crate::options::Options;
use crate::source::{Sources, Span};
use crate::types::Type;

/// The functions of a translation unit, and the module that they become.
pub struct Program<'a, 'c> {
    pub module: Module,
    pub functions: Vec<Function<'a>>,
    /// The indices of the functions of each name.
    pub overloads: FxHashMap<&'a str, &'a [usize]>,
    pub used_globals: FxHashSet<GlobalId>,
    sources: &'c Sources<'a>,
    options: &'c Options,
    imports: Imports,
    symbols: Symbols<'a>,
}

/// What the module holds so far.
#[derive(Default)]
struct Symbols<'a> {
    functions: FxHashMap<usize, FuncId>,
    /// The keys of `functions`, in the order in which they were first needed.
    needed: Vec<usize>,
    strings: FxHashMap<&'a [u8], GlobalId>,
}

/// Lowers one function, or one constant expression.
struct Lowerer<'a, 'l> {
    emit: Emitter<'l>,
    functions: &'l [Function<'a>],
    sources: &'l Sources<'a>,
    options: &'l Options,
    symbols: &'l mut Symbols<'a>,
    places: FxHashMap<*const Variable<'a>, Place>,
    labels: FxHashMap<Label, Block>,
    /// Every use of a variable comes after its initialiser has run.
    initializers_dominate: bool,
    /// Where the function puts the struct that it returns.
    result: Option<Address>,
    /// The two sides of the compound assignment that is being lowered.
    old: Lanes,
    operand: Lanes,
    calls: Vec<Call>,
}

impl<'a, 'c> Program<'a, 'c> {
    pub fn new(sources: &'c Sources<'a>, options: &'c Options) -> Self {
        let (module, functions, overloads, used_globals, imports, symbols) = Default::default();
        Self { module, functions, overloads, used_globals, sources, options, imports, symbols }
    }

    fn lowerer<'l>(&'l mut self, func: &'l mut ir::Function) -> Lowerer<'a, 'l> {
        let code = Builder::folding(func, ir::Function::ENTRY);
        Lowerer {
            emit: Emitter { code, module: &mut self.module, imports: &mut self.imports, float_flags: Flags::empty() },
            functions: &self.functions,
            sources: self.sources,
            options: self.options,
            symbols: &mut self.symbols,
            places: FxHashMap::default(),
            labels: FxHashMap::default(),
            initializers_dominate: false,
            result: None,
            old: Lanes::new(),
            operand: Lanes::new(),
            calls: Vec::new(),
        }
    }

    /// Lowers the kernels, the exported functions, and whatever they call.
    pub fn finish(mut self, log: &mut Diagnostics) -> Module {
        for index in 0..self.functions.len() {
            let function = &self.functions[index];
            if function.body.is_some() && !function.is_static && (function.is_external || function.is_kernel) {
                self.symbols.function(&mut self.module, &self.functions, index);
            }
        }
        let (mut summaries, mut done) = (vec![Summary::default(); self.functions.len()], 0);
        while let Some(&index) = self.symbols.needed.get(done) {
            summaries[index] = self.lower_function(index, log);
            done += 1;
        }
        call_graph::check(&self.functions, summaries, log);
        // A variable that is only declared need not be defined anywhere.
        for (id, global) in &mut self.module.globals {
            if global.linkage == Linkage::Import && !self.used_globals.contains(&id) {
                global.linkage = Linkage::Internal;
            }
        }
        self.module.files = self.sources.names().iter().map(|&name| name.to_owned()).collect();
        self.module
    }
}

impl Lowerer<'_, '_> {
    fn at(&mut self, span: Span) {
        self.emit.code.pos = self.sources.pos(span.at);
    }

    fn new_block(&mut self) -> Block {
        self.emit.code.func.add_block()
    }

    /// Jumps to a block and goes on there.
    fn continue_in(&mut self, block: Block) {
        self.emit.code.jump(block, &[]);
        self.emit.code.block = block;
    }

    /// After a terminator, goes on in a block that only a label can make reachable.
    fn continue_unreached(&mut self) {
        self.emit.code.block = self.new_block();
    }
}

/// The IR type and the number of the values that stand for a C value. A struct is passed as its address.
fn lanes_of(ty: Type) -> (ir::Type, usize) {
    match ty {
        Type::Void => (ir::Type::VOID, 0),
        Type::Scalar(number) => (number.ir(), 1),
        Type::Vector(number, lanes) => (number.ir(), lanes.into()),
        Type::Sampler => (ir::Type::I32, 1),
        Type::Event | Type::Reservation => (ir::Type::I64, 1),
        _ => (ir::Type::PTR, 1),
    }
}

fn types_of(ty: Type) -> std::iter::RepeatN<ir::Type> {
    let (lane, count) = lanes_of(ty);
    std::iter::repeat_n(lane, count)
}
