//! The checked program: every expression has its type, and every conversion is spelled out.

use std::cell::Cell;

use tandem_ir::{ChannelId, GlobalId, ImageKind, Space};

use crate::emit::{Conversion, ImageFact, Rounding, Shape};
use crate::hints::Attribute;
use crate::source::Span;
use crate::types::{Qualified, Qualifiers, Type};

pub type Expr<'a> = &'a Node<'a>;

pub struct Node<'a> {
    pub kind: ExprKind<'a>,
    pub ty: Type<'a>,
    /// The qualifiers of the object, if the expression names one rather than a value.
    pub object: Option<Qualifiers>,
    pub span: Span,
    pub height: u32,
    /// Made of constants alone.
    pub is_literal: bool,
    /// Multiplications and additions may fuse.
    pub contracts: bool,
}

#[derive(Clone, Copy)]
pub enum ExprKind<'a> {
    // Objects.
    Variable(&'a Variable<'a>),
    /// Without the final zero.
    String(&'a [u8]),
    /// A variable without a name, initialised each time that the expression is reached.
    CompoundLiteral(&'a Variable<'a>),
    Deref(Expr<'a>),
    /// The part of a struct or union at this offset.
    Member(Expr<'a>, u64),

    // Objects if the vector is one, else values.
    Swizzle(Expr<'a>, &'a [u8]),
    Lane(Expr<'a>, Expr<'a>),

    // Values.
    /// These bits, in every lane.
    Const(u64),
    Load(Expr<'a>),
    AddressOf(Expr<'a>),
    /// Between scalars, pointers and handles, or from a scalar to a vector of its type.
    Convert(Expr<'a>),
    /// Scalars and vectors laid end to end.
    Vector(&'a [Expr<'a>]),
    Negate(Expr<'a>),
    /// Both operands have one type. A comparison or logical operator gives `bool`, or a vector of masks.
    Binary(Operator, Expr<'a>, Expr<'a>),
    /// A pointer, a `long` and the bytes per step.
    Offset(Expr<'a>, Expr<'a>, i64),
    Assign(Expr<'a>, Expr<'a>),
    /// `+=` and its kin: stores `combine`, whose leaves are [`ExprKind::Old`] and [`ExprKind::Operand`].
    Update {
        target: Expr<'a>,
        operand: Expr<'a>,
        combine: Expr<'a>,
        yields_old: bool,
    },
    Old,
    Operand,
    /// The condition is a `bool`.
    Conditional(Expr<'a>, Expr<'a>, Expr<'a>),
    /// Statements and then the value.
    Sequence(&'a [Stmt<'a>], Expr<'a>),
    /// An index into the program's functions.
    Call(usize, &'a [Expr<'a>]),
    Intrinsic(Intrinsic<'a>, &'a [Expr<'a>]),
    /// A channel or a part of a channel array, and its `long` index among parts of that size.
    Channel(ChannelId, Expr<'a>),
}

#[derive(Clone, Copy)]
pub enum Intrinsic<'a> {
    /// A built-in from [`crate::emit::Signature`]'s table, and its generic type.
    Named(&'a str, Option<Shape>),
    /// A function of the built-in library, which takes and gives the lanes of each value.
    Library(&'a str),
    /// A function of the host process. It is pure if it gives a float.
    Host(&'a str),
    /// An operation of the IR on numbers of one type.
    Operation(tandem_ir::Op),
    /// Its argument, which is expected to be zero.
    Rarely,
    Convert(Conversion),
    Reinterpret,
    /// `[pointer to the first element]`
    VectorLoad,
    /// `[pointer to the first element, value]`
    VectorStore(Rounding),
    /// `[vectors, mask]`
    Shuffle,
    Printf,
    /// `[image, coordinates]` or `[image, sampler, coordinates]`
    ReadImage(ImageKind),
    /// `[image, coordinates, channels]`
    WriteImage(ImageKind),
    /// `[image]`
    ImageFacts(&'static [ImageFact]),
    /// `[destination, source, count, stride]`, of elements with this many bytes.
    GroupCopy(u64),
    /// `[pointer]`
    ReadBlock,
    /// `[pointer, value]`
    WriteBlock,
    /// `[channel or pipe, pointer to a private packet]`, giving whether the packet moved.
    Transfer {
        writes: bool,
        blocking: bool,
    },
    IsSpace(Space),
    /// `[destination, source, bytes]`
    Copy,
    /// `[destination, byte, bytes]`
    Fill,
    Stop,
}

impl<'a> ExprKind<'a> {
    pub fn for_each_child(&self, mut visit: impl FnMut(Expr<'a>)) {
        let children: &[Expr<'a>] = match *self {
            Self::Variable(_) | Self::String(_) | Self::Const(_) | Self::Old | Self::Operand => &[],
            Self::CompoundLiteral(variable) => return variable.items().iter().for_each(|item| visit(item.value)),
            Self::Deref(a) | Self::Member(a, _) | Self::Swizzle(a, _) | Self::Load(a) | Self::AddressOf(a) => &[a],
            Self::Convert(a) | Self::Negate(a) | Self::Channel(_, a) => &[a],
            Self::Sequence(statements, last) => {
                for_each_expr(statements, &mut visit);
                &[last]
            }
            Self::Lane(a, b) | Self::Binary(_, a, b) | Self::Offset(a, b, _) | Self::Assign(a, b) => &[a, b],
            Self::Update { target: a, operand: b, combine: c, .. } | Self::Conditional(a, b, c) => &[a, b, c],
            Self::Vector(list) | Self::Call(_, list) | Self::Intrinsic(_, list) => list,
        };
        children.iter().copied().for_each(visit);
    }

    /// Whether the operation only computes, at little cost, so that it does no harm when its result is not needed.
    pub fn is_plain_arithmetic(&self) -> bool {
        match self {
            Self::Const(_) | Self::Convert(_) | Self::Vector(_) | Self::Negate(_) | Self::Swizzle(..) => true,
            Self::Conditional(..) | Self::Intrinsic(Intrinsic::Reinterpret, _) => true,
            Self::Intrinsic(Intrinsic::Named(name, _), _) => matches!(*name, "fabs" | "fma" | "copysign" | "isnan"),
            Self::Binary(operator, ..) => !matches!(operator, Operator::Div | Operator::Rem),
            _ => false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Mul,
    Div,
    Rem,
    Add,
    Sub,
    Shl,
    Shr,
    Less,
    Greater,
    LessEqual,
    GreaterEqual,
    Equal,
    NotEqual,
    And,
    Xor,
    Or,
    LogicalAnd,
    LogicalOr,
}

impl Operator {
    pub fn from_text(text: &str) -> Option<Self> {
        Some(match text {
            "*" => Self::Mul,
            "/" => Self::Div,
            "%" => Self::Rem,
            "+" => Self::Add,
            "-" => Self::Sub,
            "<<" => Self::Shl,
            ">>" => Self::Shr,
            "<" => Self::Less,
            ">" => Self::Greater,
            "<=" => Self::LessEqual,
            ">=" => Self::GreaterEqual,
            "==" => Self::Equal,
            "!=" => Self::NotEqual,
            "&" => Self::And,
            "^" => Self::Xor,
            "|" => Self::Or,
            "&&" => Self::LogicalAnd,
            "||" => Self::LogicalOr,
            _ => return None,
        })
    }

    pub fn precedence(self) -> u8 {
        match self {
            Self::Mul | Self::Div | Self::Rem => 10,
            Self::Add | Self::Sub => 9,
            Self::Shl | Self::Shr => 8,
            Self::Less | Self::Greater | Self::LessEqual | Self::GreaterEqual => 7,
            Self::Equal | Self::NotEqual => 6,
            Self::And => 5,
            Self::Xor => 4,
            Self::Or => 3,
            Self::LogicalAnd => 2,
            Self::LogicalOr => 1,
        }
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr)
    }

    pub fn is_comparison(self) -> bool {
        [Self::Less, Self::Equal].map(Self::precedence).contains(&self.precedence())
    }

    pub fn is_logical(self) -> bool {
        matches!(self, Self::LogicalAnd | Self::LogicalOr)
    }

    pub fn needs_integers(self) -> bool {
        self.is_shift() || matches!(self, Self::Rem | Self::And | Self::Xor | Self::Or)
    }
}

pub struct Variable<'a> {
    pub name: &'a str,
    pub span: Span,
    /// Its address space is always set. An initialiser may still add the length of an array.
    pub ty: Cell<Qualified<'a>>,
    /// Set for a variable that outlives calls.
    pub global: Option<GlobalId>,
    pub attributes: &'a [Attribute<'a>],
    pub is_addressed: Cell<bool>,
    /// Written other than by its initialiser.
    pub is_assigned: Cell<bool>,
    pub initializer: Cell<Option<&'a [Item<'a>]>>,
    /// The value of a read-only variable that is known while compiling.
    pub known: Cell<Option<Expr<'a>>>,
}

impl<'a> Variable<'a> {
    pub fn items(&self) -> &'a [Item<'a>] {
        self.initializer.get().unwrap_or_default()
    }
}

/// One value of an initialiser. Later items overwrite earlier ones, and bytes that none covers are zero.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub offset: u64,
    pub value: Expr<'a>,
}

impl Item<'_> {
    pub fn size(&self) -> u64 {
        self.value.ty.size().unwrap_or(0)
    }

    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.size())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

#[derive(Clone, Copy)]
pub enum Stmt<'a> {
    Expr(Expr<'a>),
    /// Runs a private variable's initialiser.
    Initialize(&'a Variable<'a>),
    /// The first arm whose condition holds, or else the last list.
    If(&'a [(Expr<'a>, &'a [Stmt<'a>])], &'a [Stmt<'a>]),
    Loop(&'a Loop<'a>),
    /// Jumps to the case that holds the value, or else to the label.
    Switch(Expr<'a>, &'a [Case], Label),
    Label(Label),
    Goto(Label, Span),
    Return(Option<Expr<'a>>, Span),
}

/// Visits the outermost expressions of some statements.
fn for_each_expr<'a>(statements: &[Stmt<'a>], visit: &mut dyn FnMut(Expr<'a>)) {
    for statement in statements {
        match *statement {
            Stmt::Expr(expr) | Stmt::Switch(expr, ..) | Stmt::Return(Some(expr), _) => visit(expr),
            Stmt::Initialize(variable) => variable.items().iter().for_each(|item| visit(item.value)),
            Stmt::If(arms, otherwise) => {
                for &(condition, body) in arms {
                    visit(condition);
                    for_each_expr(body, visit);
                }
                for_each_expr(otherwise, visit);
            }
            Stmt::Loop(inner) => {
                inner.condition.into_iter().chain(inner.step).for_each(&mut *visit);
                for_each_expr(inner.body, visit);
            }
            Stmt::Label(_) | Stmt::Goto(..) | Stmt::Return(None, _) => {}
        }
    }
}

#[derive(Clone, Copy)]
pub struct Case {
    pub low: i128,
    pub high: i128,
    pub label: Label,
    pub span: Span,
}

pub struct Loop<'a> {
    pub span: Span,
    pub tests_first: bool,
    pub condition: Option<Expr<'a>>,
    pub body: &'a [Stmt<'a>],
    pub step: Option<Expr<'a>>,
    pub next: Label,
    pub exit: Label,
    pub hints: &'a [Attribute<'a>],
}

#[derive(Clone, Copy)]
pub struct Parameter<'a> {
    /// May be empty.
    pub name: &'a str,
    pub span: Span,
    pub ty: Qualified<'a>,
    /// The type as written, without qualifiers.
    pub type_name: &'a str,
    pub attributes: &'a [Attribute<'a>],
}

pub struct Function<'a> {
    pub name: &'a str,
    pub span: Span,
    pub result: Type<'a>,
    pub params: &'a [Parameter<'a>],
    pub attributes: Vec<Attribute<'a>>,
    pub is_kernel: bool,
    pub is_static: bool,
    /// Some declaration says `inline`, so other programs may define the function too.
    pub is_inline: bool,
    /// Some declaration is `extern` or not `inline`, so other programs may count on this definition.
    pub is_external: bool,
    pub body: Option<Body<'a>>,
}

impl Function<'_> {
    pub fn is_overloadable(&self) -> bool {
        self.attributes.iter().any(|attribute| attribute.name == "overloadable")
    }
}

#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub params: &'a [&'a Variable<'a>],
    pub statements: &'a [Stmt<'a>],
    /// A `goto` or `switch` may jump past an initialiser.
    pub has_jumps: bool,
    /// The closing brace.
    pub end: Span,
}
