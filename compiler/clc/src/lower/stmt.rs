//! Statements.

use tandem_ir::{self as ir, BinaryOp, Block, Condition, Edge, Global, LoopHints, Op, Space, Unroll};

use super::place::{Address, Place};
use super::{Lowerer, types_of};
use crate::ast::{Case, Expr, ExprKind, Intrinsic, Item, Label, Loop, Stmt, Variable};
use crate::emit::Lanes;
use crate::hints::{self, Attribute};

/// An initialiser of more constants than this is copied from a table instead of stored one by one.
const MOST_STORES: usize = 32;

fn has_label(statements: &[Stmt]) -> bool {
    statements.iter().any(|statement| match *statement {
        Stmt::Label(_) => true,
        Stmt::If(arms, otherwise) => arms.iter().any(|(_, body)| has_label(body)) || has_label(otherwise),
        Stmt::Loop(inner) => has_label(inner.body),
        _ => false,
    })
}

fn is_rare(condition: Expr) -> bool {
    match condition.kind {
        ExprKind::Convert(inner) => is_rare(inner),
        kind => matches!(kind, ExprKind::Intrinsic(Intrinsic::Rarely, _)),
    }
}

fn unroll(hints: &[Attribute]) -> Option<Unroll> {
    hints.iter().rev().find_map(|hint| match (hint.name, hint.int(0)) {
        ("nounroll", _) => Some(Unroll::By(1)),
        ("unroll" | "opencl_unroll_hint", factor) => {
            Some(factor.map_or(Unroll::Full, |factor| Unroll::By(factor as u32)))
        }
        _ => None,
    })
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn statements(&mut self, statements: &[Stmt<'a>]) {
        for statement in statements {
            match *statement {
                Stmt::Expr(expr) => self.discard(expr),
                Stmt::Initialize(variable) => self.initialize(variable),
                Stmt::If(arms, otherwise) => self.if_chain(arms, otherwise),
                Stmt::Loop(inner) => self.repeat(inner),
                Stmt::Switch(value, cases, default) => self.switch(value, cases, default),
                Stmt::Label(label) => {
                    let block = self.label(label);
                    self.continue_in(block);
                }
                Stmt::Goto(label, span) => {
                    let block = self.label(label);
                    self.at(span);
                    self.emit.code.jump(block, &[]);
                    self.continue_unreached();
                }
                Stmt::Return(value, span) => {
                    let results = value.map_or(Lanes::new(), |value| self.returned(value));
                    self.at(span);
                    self.emit.code.ret(&results);
                    self.continue_unreached();
                }
            }
        }
    }

    fn label(&mut self, label: Label) -> Block {
        *self.labels.entry(label).or_insert_with(|| self.emit.code.func.add_block())
    }

    fn returned(&mut self, value: Expr<'a>) -> Lanes {
        let Some(result) = self.result else { return self.value(value) };
        let source = self.object(value);
        self.copy(result, source, value.ty);
        Lanes::new()
    }

    /// Arms that constant conditions rule out are left out, so that what they call need not exist.
    fn if_chain(&mut self, arms: &[(Expr<'a>, &'a [Stmt<'a>])], otherwise: &[Stmt<'a>]) {
        let (done, mut is_decided) = (self.new_block(), false);
        for &(condition, body) in arms {
            let (yes, no) = (self.new_block(), self.new_block());
            let known = if is_decided { Some(false) } else { self.branch(condition, yes, no) };
            if known != Some(false) || has_label(body) {
                self.emit.code.block = yes;
                self.emit.code.func[yes].cold = is_rare(condition);
                self.statements(body);
                self.emit.code.jump(done, &[]);
            }
            is_decided |= known == Some(true);
            self.emit.code.block = no;
        }
        if !is_decided || has_label(otherwise) {
            self.statements(otherwise);
        }
        self.continue_in(done);
    }

    fn repeat(&mut self, source: &Loop<'a>) {
        let (header, next, exit) = (self.new_block(), self.label(source.next), self.label(source.exit));
        self.at(source.span);
        let others: Vec<_> = source.hints.iter().filter(|&&hint| unroll(&[hint]).is_none()).copied().collect();
        let (pos, unroll) = (self.emit.code.pos, unroll(source.hints).unwrap_or_default());
        self.emit.code.func[header].loop_hints =
            Some(Box::new(LoopHints { pos, unroll, hints: hints::lower(&others) }));
        self.continue_in(header);
        if let Some(condition) = source.condition.filter(|_| source.tests_first) {
            let body = self.new_block();
            self.branch(condition, body, exit);
            self.emit.code.block = body;
        }
        self.statements(source.body);
        self.continue_in(next);
        source.step.into_iter().for_each(|step| self.discard(step));
        self.at(source.span);
        match source.condition.filter(|_| !source.tests_first) {
            Some(condition) => _ = self.branch(condition, header, exit),
            None => self.emit.code.jump(header, &[]),
        }
        self.emit.code.block = exit;
    }

    fn switch(&mut self, expr: Expr<'a>, cases: &[Case], default: Label) {
        let (value, mut singles) = (self.scalar(expr), Vec::with_capacity(cases.len()));
        self.at(expr.span);
        for case in cases {
            let target = self.label(case.label);
            if case.low == case.high {
                singles.push((case.low as u64, Edge::from(target)));
                continue;
            }
            let (outside, code) = (self.new_block(), &mut self.emit.code);
            let distance = code.binary_const(BinaryOp::Sub, value, case.low as u64);
            let is_inside = code.compare_const(Condition::ULe, distance, (case.high - case.low) as u64);
            code.branch(is_inside, target, outside);
            code.block = outside;
        }
        let default = self.label(default).into();
        self.emit.code.switch(value, singles, &default);
        self.continue_unreached();
    }

    pub(super) fn initialize(&mut self, variable: &'a Variable<'a>) {
        let ty = variable.ty.get().ty;
        if ty.is_aggregate()
            && let Place::Memory(address) = self.variable(variable)
        {
            return self.initialize_parts(variable, address);
        }
        let lanes = match variable.items().last() {
            Some(item) => self.value(item.value),
            None => types_of(ty).map(|lane| self.emit.code.constant(lane, 0)).collect(),
        };
        self.at(variable.span);
        self.define(variable, lanes, self.initializers_dominate);
    }

    fn initialize_parts(&mut self, variable: &'a Variable<'a>, address: Address) {
        let (ty, items) = (variable.ty.get().ty, variable.items());
        let size = ty.size().unwrap_or(0);
        self.at(variable.span);
        if items.len() > MOST_STORES
            && items.iter().all(|item| item.value.is_literal)
            && let Ok(table) = self.static_data(ty, items)
        {
            let table = self.emit.module.globals.push(Global { align: ty.align(), ..table });
            let pointer = self.emit.global(table);
            return self.copy(address, Address { pointer, mem: Space::Constant.into() }, ty);
        }
        let is_ordered = items.windows(2).all(|pair| pair[0].end() <= pair[1].offset);
        let clears = !is_ordered || items.iter().map(Item::size).sum::<u64>() < size;
        if clears {
            let code = &mut self.emit.code;
            let args = [address.pointer, code.constant(ir::Type::I8, 0), code.constant(ir::Type::I64, size)];
            code.push(Op::Fill(address.mem), ir::Type::VOID, &args);
        }
        for &Item { offset, value } in items {
            if value.ty.is_aggregate() {
                let (source, part) = (self.object(value), self.part(address, offset));
                self.copy(part, source, value.ty);
            } else if !(clears && is_ordered && matches!(value.kind, ExprKind::Const(0))) {
                let (lanes, part) = (self.value(value), self.part(address, offset));
                self.store(&Place::Memory(part), value.ty, &lanes);
            }
        }
    }
}
