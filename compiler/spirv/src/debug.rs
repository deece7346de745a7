//! Source positions and variable names, from `OpLine` and the three sets of debug instructions.
//!
//! A position is the innermost one outside the headers of SYCL and C++. Code with none gets its caller's when it is
//! inlined.

use rustc_hash::FxHashMap;
use spirv::NonsemanticShaderDebuginfo100Op as DebugOp;
use tandem_ir::{FileId, Module, Pos};

use crate::Id;

/// How far a chain of inlined calls is followed. A damaged module may hold a cycle.
const MOST_INLINED_CALLS: usize = 256;

/// The sets agree on opcodes, and differ in how they give numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavour {
    /// `OpenCL.DebugInfo.100`, with literals.
    Literal,
    /// `NonSemantic.Shader.DebugInfo.100`, with constants.
    Constant,
    /// Its version 200, which also gives the column of an inlined call.
    Columns,
}

#[derive(Clone, Copy)]
pub struct Record<'w> {
    pub flavour: Flavour,
    pub op: DebugOp,
    pub operands: &'w [u32],
}

#[derive(Default)]
pub struct DebugInfo<'w> {
    pub strings: FxHashMap<Id, String>,
    pub records: FxHashMap<Id, Record<'w>>,
    /// The first word of each integer constant.
    pub numbers: FxHashMap<Id, u32>,
    /// By the id of its name. Holds none of the headers.
    files: FxHashMap<Id, FileId>,
}

/// Where in the source a function's translation stands.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    line: Pos,
    /// Where the current scope was inlined.
    call: Pos,
}

impl Cursor {
    pub fn pos(self) -> Pos {
        if self.line.is_none() { self.call } else { self.line }
    }
}

fn is_system_header(path: &str) -> bool {
    ["/include/sycl/", "/include/c++/", "/include/CL/"].iter().any(|directory| path.contains(directory))
}

impl DebugInfo<'_> {
    /// Makes a string the name of a file.
    pub fn add_file(&mut self, name: Id, module: &mut Module) {
        if let Some(path) = self.strings.get(&name).filter(|path| !is_system_header(path)) {
            self.files.entry(name).or_insert_with(|| module.files.push(path.clone()));
        }
    }

    fn number(&self, record: Record, index: usize) -> Option<u32> {
        let word = *record.operands.get(index)?;
        if record.flavour == Flavour::Literal { Some(word) } else { self.numbers.get(&word).copied() }
    }

    fn operand(&self, record: Record, index: usize) -> Option<Record<'_>> {
        self.records.get(record.operands.get(index)?).copied()
    }

    fn place(&self, file_name: Id, line: u32, column: u32) -> Option<Pos> {
        Some(Pos { file: *self.files.get(&file_name)?, line, column }).filter(|pos| !pos.is_none())
    }

    /// The position whose source is at `source` among the operands, with its line and column at these indices.
    fn position(&self, record: Record, [source, line, column]: [usize; 3]) -> Option<Pos> {
        // DPC++ gives the file's name where a `DebugSource` belongs.
        let name = self.operand(record, source).map_or(record.operands.get(source), |source| source.operands.first());
        self.place(*name?, self.number(record, line)?, self.number(record, column)?)
    }

    /// Follows `OpLine`, or without operands `OpNoLine`.
    pub fn set_line(&self, cursor: &mut Cursor, operands: &[u32]) {
        let place = operands.first_chunk().and_then(|&[file, line, column]| self.place(file, line, column));
        cursor.line = place.unwrap_or_default();
    }

    pub fn follow(&self, cursor: &mut Cursor, record: Record) {
        match record.op {
            // Its operands are the source, the first and last line, and the first and last column.
            DebugOp::DebugLine => cursor.line = self.position(record, [0, 1, 3]).unwrap_or_default(),
            DebugOp::DebugNoLine => cursor.line = Pos::NONE,
            DebugOp::DebugScope | DebugOp::DebugNoScope => cursor.call = self.inlined_at(record).unwrap_or_default(),
            _ => {}
        }
    }

    /// The innermost call in the user's code. A scope is `[scope, call]` and a call
    /// `[line, column, scope, outer call]`, but only one flavour has the column. A function has its source at 2, and
    /// a block at 0.
    fn inlined_at(&self, scope: Record) -> Option<Pos> {
        let extra = usize::from(scope.flavour == Flavour::Columns);
        let calls = std::iter::successors(self.operand(scope, 1), |&call| self.operand(call, 2 + extra));
        calls.take(MOST_INLINED_CALLS).find_map(|call| {
            let caller = self.operand(call, 1 + extra)?;
            let source = self.operand(caller, if caller.op == DebugOp::DebugFunction { 2 } else { 0 })?;
            let column = self.number(call, 1).filter(|_| extra == 1).unwrap_or(0);
            self.place(*source.operands.first()?, self.number(call, 0)?, column)
        })
    }

    /// The id, name and position of the variable that a `DebugDeclare` describes. That is `[variable, address]`, and
    /// the variable `[name, type, source, line, column]`.
    pub fn declared(&self, record: Record) -> Option<(Id, &str, Pos)> {
        let variable = self.operand(record, 0).filter(|_| record.op == DebugOp::DebugDeclare)?;
        let name = self.strings.get(variable.operands.first()?)?;
        Some((*record.operands.get(1)?, name, self.position(variable, [2, 3, 4]).unwrap_or_default()))
    }
}
