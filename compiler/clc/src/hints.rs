//! The attributes and pragmas that the compiler knows, and the arguments that each takes.

use std::ops::RangeInclusive;

use tandem_ir::{Hint, HintArg};

use crate::Dialect;
use crate::source::Span;

/// An attribute or a pragma whose arguments are checked.
#[derive(Clone, Copy)]
pub struct Attribute<'a> {
    pub name: &'a str,
    pub span: Span,
    pub subject: Subject,
    pub args: &'a [Argument<'a>],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Argument<'a> {
    Int(i64),
    Text(&'a str),
}

/// What an attribute says something about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Kernel,
    /// A variable, or a pointer parameter to local memory.
    Memory,
    Parameter,
    /// A channel or a pipe parameter.
    Fifo,
    Loop,
    /// The language itself acts on it, and no hint remains.
    Language,
}

pub enum Arguments {
    Ints {
        count: RangeInclusive<usize>,
        values: RangeInclusive<i64>,
    },
    PowerOfTwo,
    /// Strings; the last is one of the choices, if there are any.
    Texts {
        count: RangeInclusive<usize>,
        choices: &'static [&'static str],
    },
    TypeName,
    /// The attribute changes nothing here, whatever its arguments.
    Ignored,
}

const NONE: Arguments = ints(0..=0, 0);
const ONE_TEXT: Arguments = Arguments::Texts { count: 1..=1, choices: &[] };
const FLAG: Arguments = Arguments::Ints { count: 0..=1, values: 0..=1 };

const fn ints(count: RangeInclusive<usize>, least: i64) -> Arguments {
    Arguments::Ints { count, values: least..=i32::MAX as i64 }
}

/// `aligned` for `__aligned__`.
pub fn plain_name(name: &str) -> &str {
    name.strip_prefix("__").map_or(name, |name| name.strip_suffix("__").unwrap_or(name))
}

pub fn attribute(name: &str, dialect: Dialect) -> Option<(Subject, Arguments)> {
    Some(match name {
        "aligned" => (Subject::Language, ints(0..=1, 1)),
        "ext_vector_type" | "vector_size" | "ap_int" => (Subject::Language, ints(1..=1, 1)),
        "packed" | "overloadable" | "weak" => (Subject::Language, NONE),
        "reqd_work_group_size" | "work_group_size_hint" => (Subject::Kernel, ints(3..=3, 1)),
        "vec_type_hint" => (Subject::Kernel, Arguments::TypeName),
        "intel_reqd_sub_group_size" if dialect == Dialect::Standard => (Subject::Kernel, Arguments::PowerOfTwo),
        "intel_vec_len_hint" => (Subject::Kernel, ints(1..=1, 0)),
        "opencl_unroll_hint" => (Subject::Loop, ints(0..=1, 1)),
        "always_inline" | "noinline" | "flatten" | "gnu_inline" | "const" | "pure" | "noreturn" | "nothrow"
        | "cold" | "hot" | "convergent" | "noduplicate" | "optnone" | "nodebug" | "unused" | "maybe_unused"
        | "used" | "deprecated" | "warn_unused_result" | "nonnull" | "format" | "visibility" | "may_alias"
        | "fallthrough" | "annotate" | "endian" | "nosvm" | "align_value" | "assume_aligned" => {
            (Subject::Language, Arguments::Ignored)
        }
        _ if dialect == Dialect::IntelFpga => hardware_attribute(name)?,
        _ => hardware_attribute(name).map(|_| (Subject::Language, Arguments::Ignored))?,
    })
}

fn hardware_attribute(name: &str) -> Option<(Subject, Arguments)> {
    Some(match name {
        "autorun" | "task" | "stall_free" | "use_stall_enable_clusters" => (Subject::Kernel, NONE),
        "max_global_work_dim" => (Subject::Kernel, Arguments::Ints { count: 1..=1, values: 0..=3 }),
        "max_work_group_size" => (Subject::Kernel, ints(1..=3, 1)),
        "num_compute_units" => (Subject::Kernel, Arguments::Ints { count: 1..=3, values: 1..=16384 }),
        "num_simd_work_items" => (Subject::Kernel, ints(1..=1, 1)),
        "uses_global_work_offset" => (Subject::Kernel, FLAG),
        "scheduler_target_fmax_mhz" | "max_concurrency" => (Subject::Kernel, ints(1..=1, 0)),
        "cluster" => (Subject::Kernel, Arguments::Texts { count: 0..=1, choices: &[] }),
        "register" | "singlepump" | "doublepump" | "simple_dual_port" => (Subject::Memory, NONE),
        "memory" => (Subject::Memory, Arguments::Texts { count: 0..=1, choices: &["MLAB", "BLOCK_RAM"] }),
        "merge" => (Subject::Memory, Arguments::Texts { count: 2..=2, choices: &["depth", "width"] }),
        "numbanks" | "bankwidth" => (Subject::Memory, Arguments::PowerOfTwo),
        "bank_bits" => (Subject::Memory, ints(1..=64, 0)),
        "max_replicates" => (Subject::Memory, ints(1..=1, 1)),
        "private_copies" | "numreadports" | "numwriteports" => (Subject::Memory, ints(1..=1, 0)),
        "force_pow2_depth" => (Subject::Memory, FLAG),
        "local_mem_size" => (Subject::Parameter, Arguments::PowerOfTwo),
        "buffer_location" => (Subject::Parameter, ONE_TEXT),
        "blocking" | "intel_host_accessible" => (Subject::Fifo, NONE),
        "depth" => (Subject::Fifo, ints(1..=1, i64::MIN)),
        "io" => (Subject::Fifo, ONE_TEXT),
        _ => return None,
    })
}

/// The arguments of a pragma that comes before a statement. Those of `ivdep` have a syntax of their own.
pub fn pragma(name: &str) -> Option<Arguments> {
    Some(match name {
        "unroll" | "loop_coalesce" => ints(0..=1, 1),
        "ii" | "II" => ints(1..=1, 1),
        "max_concurrency" | "max_interleaving" | "speculated_iterations" => ints(1..=1, 0),
        "nounroll" | "disable_loop_pipelining" | "nofusion" => NONE,
        "ivdep" | "loop_fuse" => Arguments::Ignored,
        _ => return None,
    })
}

pub fn is_statement_pragma(name: &str, dialect: Dialect) -> bool {
    matches!(name, "unroll" | "nounroll") || (dialect == Dialect::IntelFpga && pragma(name).is_some())
}

/// The last attribute of this name.
pub fn find<'l, 'a>(attributes: &'l [Attribute<'a>], name: &str) -> Option<&'l Attribute<'a>> {
    attributes.iter().rfind(|attribute| attribute.name == name)
}

/// What the IR keeps of some attributes.
pub fn lower(attributes: &[Attribute]) -> Vec<Hint> {
    let argument = |argument: &Argument| match *argument {
        Argument::Int(value) => HintArg::Int(value),
        Argument::Text(text) => HintArg::Text(text.to_owned()),
    };
    let kept = attributes.iter().filter(|attribute| attribute.subject != Subject::Language);
    kept.map(|kept| Hint { name: kept.name.to_owned(), args: kept.args.iter().map(argument).collect() }).collect()
}

impl<'a> Attribute<'a> {
    pub fn int(&self, index: usize) -> Option<i64> {
        if let Some(&Argument::Int(value)) = self.args.get(index) { Some(value) } else { None }
    }

    pub fn text(&self) -> Option<&'a str> {
        if let Some(&Argument::Text(text)) = self.args.first() { Some(text) } else { None }
    }

    /// Three sizes, of which those that are left out are 1.
    pub fn sizes(&self) -> [u32; 3] {
        [0, 1, 2].map(|index| self.int(index).unwrap_or(1) as u32)
    }
}

impl Arguments {
    /// Says what is wrong with the arguments given, in words that follow the attribute's name.
    pub fn check(&self, args: &[Argument]) -> Result<(), String> {
        let count = match self {
            Self::Ints { count, .. } | Self::Texts { count, .. } => count.clone(),
            Self::PowerOfTwo | Self::TypeName => 1..=1,
            Self::Ignored => return Ok(()),
        };
        if !count.contains(&args.len()) {
            return Err(match count.into_inner() {
                (0, 0) => "takes no arguments".to_owned(),
                (1, 1) => "takes one argument".to_owned(),
                (least, most) if least == most => format!("takes {most} arguments"),
                (least, most) => format!("takes {least} to {most} arguments"),
            });
        }
        args.iter().enumerate().try_for_each(|(index, &arg)| self.check_one(arg, index + 1 == args.len()))
    }

    fn check_one(&self, arg: Argument, is_last: bool) -> Result<(), String> {
        Err(match (self, arg) {
            (Self::Ints { values, .. }, Argument::Int(value)) if value < *values.start() => {
                format!("needs a value of at least {}, not {value}", values.start())
            }
            (Self::Ints { values, .. }, Argument::Int(value)) if value > *values.end() => {
                format!("needs a value of at most {}, not {value}", values.end())
            }
            (Self::PowerOfTwo, Argument::Int(value)) if !u32::try_from(value).is_ok_and(u32::is_power_of_two) => {
                format!("needs a power of two, not {value}")
            }
            (Self::Ints { .. } | Self::PowerOfTwo, Argument::Text(_)) => "needs an integer".to_owned(),
            (Self::Texts { .. }, Argument::Int(_)) => "needs a string".to_owned(),
            (Self::Texts { choices: choices @ [_, ..], .. }, Argument::Text(text))
                if is_last && !choices.iter().any(|choice| choice.eq_ignore_ascii_case(text)) =>
            {
                format!("needs \"{}\", not \"{text}\"", choices.join("\" or \""))
            }
            _ => return Ok(()),
        })
    }
}
