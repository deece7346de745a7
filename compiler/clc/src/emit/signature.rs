//! The types that each built-in takes and gives.

use std::ops::RangeInclusive;

use self::Role::{Element, Fixed, FloatOfSize, Generic, Ints, IntsOut, Mask, Optional, Out, Pointer, Truth};
use self::Role::{Unsigned, Void, Wider};
use super::{Number, Shape};

/// The type of a parameter or a result, in terms of the built-in's generic type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Generic,
    /// One element of the generic type.
    Element,
    /// As many `int`s.
    Ints,
    /// Unsigned integers of the same size.
    Unsigned,
    /// Integers of twice the size.
    Wider,
    FloatOfSize,
    /// The result of a comparison.
    Truth,
    /// For a scalar a truth value, else integers of the same size whose highest bits count.
    Mask,
    /// A pointer through which a second result of the generic type is stored.
    Out,
    IntsOut,
    /// A pointer to an object of the generic type.
    Pointer,
    Fixed(Shape),
    /// An `int` that may be left out, such as a memory order or scope.
    Optional,
    Void,
}

const BOOL: Role = Fixed(Shape { number: Number::Bool, lanes: 1 });
const INT: Role = Fixed(Shape { number: Number::INT, lanes: 1 });
const UINT: Role = Fixed(Shape { number: Number::UINT, lanes: 1 });
const SIZE: Role = Fixed(Shape { number: Number::ULONG, lanes: 1 });
const BALLOT: Role = Fixed(Shape { number: Number::UINT, lanes: 4 });

impl Role {
    /// The type in this role, or for a pointer the type that it points to.
    pub fn shape(self, generic: Option<Shape>) -> Option<Shape> {
        let of = |number| generic.map(|shape| Shape { number, ..shape });
        match self {
            Void => None,
            Fixed(shape) => Some(shape),
            Optional => Some(Number::INT.into()),
            Generic | Out | Pointer => generic,
            Element => Some(generic?.number.into()),
            Ints | IntsOut => of(Number::INT),
            Truth if generic?.lanes == 1 => of(Number::INT),
            Truth | Mask => Some(generic?.integer(true)),
            Unsigned => Some(generic?.integer(false)),
            Wider => of(Number::Int { bits: 16 * generic?.number.bytes() as u16, signed: generic?.number.is_signed() }),
            FloatOfSize => of(generic?.number.float()),
        }
    }
}

/// A set of element types. An integer's bit is its size in bytes, and a float's is [`FLOAT_SHIFT`] places above that.
type Types = u8;

const FLOAT_SHIFT: u8 = 4;
const NONE: Types = 0;
const INT8: Types = 1;
const INT16: Types = 2;
const INT32: Types = 4;
const INT64: Types = 8;
const INTS: Types = INT8 | INT16 | INT32 | INT64;
const FLOAT: Types = INT32 << FLOAT_SHIFT;
const FLOATS: Types = (INT16 | INT32 | INT64) << FLOAT_SHIFT;
const NUMBERS: Types = INTS | FLOATS;
const ATOMIC_INTS: Types = INT32 | INT64;
const ATOMICS: Types = ATOMIC_INTS | FLOATS;

pub struct Signature {
    pub result: Role,
    pub params: &'static [Role],
    /// A lane of the result depends on other lanes of the arguments.
    pub mixes_lanes: bool,
    types: Types,
    lanes: RangeInclusive<u8>,
}

fn takes(types: Types, params: &'static [Role], result: Role) -> Signature {
    Signature { result, params, mixes_lanes: false, types, lanes: 1..=16 }
}

impl Signature {
    pub fn of(name: &str) -> Option<Self> {
        maths(name)
            .or_else(|| integer_and_common(name))
            .or_else(|| relational_and_geometric(name))
            .or_else(|| work_item(name))
            .or_else(|| atomic(name))
            .or_else(|| group(name))
    }

    pub fn is_generic(&self) -> bool {
        self.types != NONE
    }

    /// How many arguments cannot be left out.
    pub fn required(&self) -> usize {
        self.params.iter().filter(|&&role| role != Optional).count()
    }

    /// Whether this may be the generic type.
    pub fn accepts(&self, Shape { number, lanes }: Shape) -> bool {
        let bit = (number.bytes() as u8) << if number.is_float() { FLOAT_SHIFT } else { 0 };
        self.types & bit != 0 && number == number.standard() && self.lanes.contains(&lanes)
    }

    /// For a built-in that takes its vectors whole, with so many lanes.
    fn whole(self, lanes: RangeInclusive<u8>) -> Self {
        Self { mixes_lanes: true, lanes, ..self }
    }
}

fn maths(name: &str) -> Option<Signature> {
    if let Some(plain) = name.strip_prefix("native_").or_else(|| name.strip_prefix("half_")) {
        return match plain {
            "cos" | "exp" | "exp2" | "exp10" | "log" | "log2" | "log10" | "recip" | "rsqrt" | "sin" | "sqrt"
            | "tan" => Some(takes(FLOAT, &[Generic], Generic)),
            "divide" | "powr" => Some(takes(FLOAT, &[Generic, Generic], Generic)),
            _ => None,
        };
    }
    Some(match name {
        "acos" | "acosh" | "acospi" | "asin" | "asinh" | "asinpi" | "atan" | "atanh" | "atanpi" | "cbrt" | "ceil"
        | "cos" | "cosh" | "cospi" | "erfc" | "erf" | "exp" | "exp2" | "exp10" | "expm1" | "fabs" | "floor"
        | "lgamma" | "log" | "log2" | "log10" | "log1p" | "logb" | "rint" | "round" | "rsqrt" | "sin" | "sinh"
        | "sinpi" | "sqrt" | "tan" | "tanh" | "tanpi" | "tgamma" | "trunc" => takes(FLOATS, &[Generic], Generic),
        "atan2" | "atan2pi" | "copysign" | "fdim" | "fmax" | "fmin" | "fmod" | "hypot" | "maxmag" | "minmag"
        | "nextafter" | "pow" | "powr" | "remainder" => takes(FLOATS, &[Generic, Generic], Generic),
        "fma" | "mad" => takes(FLOATS, &[Generic, Generic, Generic], Generic),
        "fract" | "modf" | "sincos" => takes(FLOATS, &[Generic, Out], Generic),
        "frexp" | "lgamma_r" => takes(FLOATS, &[Generic, IntsOut], Generic),
        "remquo" => takes(FLOATS, &[Generic, Generic, IntsOut], Generic),
        "ldexp" | "pown" | "rootn" => takes(FLOATS, &[Generic, Ints], Generic),
        "ilogb" => takes(FLOATS, &[Generic], Ints),
        "nan" => takes(INTS & !INT8, &[Generic], FloatOfSize),
        _ => return None,
    })
}

fn integer_and_common(name: &str) -> Option<Signature> {
    Some(match name {
        "abs" => takes(INTS, &[Generic], Unsigned),
        "abs_diff" => takes(INTS, &[Generic, Generic], Unsigned),
        "clz" | "ctz" | "popcount" => takes(INTS, &[Generic], Generic),
        "add_sat" | "sub_sat" | "hadd" | "rhadd" | "mul_hi" | "rotate" => takes(INTS, &[Generic, Generic], Generic),
        "mad_hi" | "mad_sat" => takes(INTS, &[Generic, Generic, Generic], Generic),
        "mul24" => takes(INT32, &[Generic, Generic], Generic),
        "mad24" => takes(INT32, &[Generic, Generic, Generic], Generic),
        "upsample" => takes(INTS & !INT64, &[Generic, Unsigned], Wider),
        "min" | "max" => takes(NUMBERS, &[Generic, Generic], Generic),
        "clamp" | "bitselect" => takes(NUMBERS, &[Generic, Generic, Generic], Generic),
        "degrees" | "radians" | "sign" => takes(FLOATS, &[Generic], Generic),
        "step" => takes(FLOATS, &[Generic, Generic], Generic),
        "mix" | "smoothstep" => takes(FLOATS, &[Generic, Generic, Generic], Generic),
        _ => return None,
    })
}

fn relational_and_geometric(name: &str) -> Option<Signature> {
    Some(match name {
        "isequal" | "isnotequal" | "isgreater" | "isgreaterequal" | "isless" | "islessequal" | "islessgreater"
        | "isordered" | "isunordered" => takes(FLOATS, &[Generic, Generic], Truth),
        "isfinite" | "isinf" | "isnan" | "isnormal" | "signbit" => takes(FLOATS, &[Generic], Truth),
        "any" | "all" => takes(INTS, &[Generic], INT).whole(1..=16),
        "select" => takes(NUMBERS, &[Generic, Generic, Mask], Generic),
        "dot" => takes(FLOATS, &[Generic, Generic], Element).whole(1..=16),
        "cross" => takes(FLOATS, &[Generic, Generic], Generic).whole(3..=4),
        "length" | "fast_length" => takes(FLOATS, &[Generic], Element).whole(1..=4),
        "distance" | "fast_distance" => takes(FLOATS, &[Generic, Generic], Element).whole(1..=4),
        "normalize" | "fast_normalize" => takes(FLOATS, &[Generic], Generic).whole(1..=4),
        _ => return None,
    })
}

fn work_item(name: &str) -> Option<Signature> {
    Some(match name {
        "get_global_id"
        | "get_local_id"
        | "get_group_id"
        | "get_global_size"
        | "get_local_size"
        | "get_num_groups"
        | "get_enqueued_local_size"
        | "get_global_offset"
        | "get_compute_id" => takes(NONE, &[UINT], SIZE),
        "get_global_linear_id" | "get_local_linear_id" => takes(NONE, &[], SIZE),
        "get_work_dim"
        | "get_sub_group_size"
        | "get_max_sub_group_size"
        | "get_num_sub_groups"
        | "get_sub_group_id"
        | "get_enqueued_num_sub_groups"
        | "get_sub_group_local_id" => takes(NONE, &[], UINT),
        "get_sub_group_eq_mask"
        | "get_sub_group_ge_mask"
        | "get_sub_group_gt_mask"
        | "get_sub_group_le_mask"
        | "get_sub_group_lt_mask" => takes(NONE, &[], BALLOT),
        "barrier" | "mem_fence" | "read_mem_fence" | "write_mem_fence" => takes(NONE, &[UINT], Void),
        "work_group_barrier" | "sub_group_barrier" => takes(NONE, &[UINT, Optional], Void),
        "atomic_work_item_fence" => takes(NONE, &[UINT, INT, INT], Void),
        // What the library builds sub-groups from.
        "__lock_step" | "__lane" | "__sub_group_width" => takes(NONE, &[], UINT),
        "__sub_group_wait" | "__lanes_wait" => takes(NONE, &[], Void),
        "__lanes_shuffle" => takes(NONE, &[UINT, UINT], UINT),
        "__lanes_ballot" => takes(NONE, &[INT], SIZE),
        _ => return None,
    })
}

/// The `_explicit` forms are the plain ones with orders and a scope added.
fn atomic(name: &str) -> Option<Signature> {
    let signature = match super::atomic::operation(name)? {
        "inc" | "dec" => takes(ATOMIC_INTS, &[Pointer], Generic),
        "add" | "sub" | "min" | "max" | "and" | "or" | "xor" => takes(ATOMIC_INTS, &[Pointer, Generic], Generic),
        "xchg" => takes(ATOMICS, &[Pointer, Generic], Generic),
        "cmpxchg" => takes(ATOMIC_INTS, &[Pointer, Generic, Generic], Generic),
        "init" | "store" => takes(ATOMICS, &[Pointer, Generic, Optional, Optional], Void),
        "load" => takes(ATOMICS, &[Pointer, Optional, Optional], Generic),
        "exchange" | "fetch_add" | "fetch_sub" | "fetch_min" | "fetch_max" => {
            takes(ATOMICS, &[Pointer, Generic, Optional, Optional], Generic)
        }
        "fetch_and" | "fetch_or" | "fetch_xor" => takes(ATOMIC_INTS, &[Pointer, Generic, Optional, Optional], Generic),
        "compare_exchange_strong" | "compare_exchange_weak" => {
            takes(ATOMICS, &[Pointer, Out, Generic, Optional, Optional, Optional], BOOL)
        }
        "flag_test_and_set" => takes(INT32, &[Pointer, Optional, Optional], BOOL),
        "flag_clear" => takes(INT32, &[Pointer, Optional, Optional], Void),
        _ => return None,
    };
    Some(signature.whole(1..=1))
}

fn group(name: &str) -> Option<Signature> {
    if let Some(operation) = name.strip_prefix("intel_sub_group_") {
        return match operation {
            "shuffle" | "shuffle_xor" => Some(takes(NUMBERS, &[Generic, UINT], Generic)),
            "shuffle_down" | "shuffle_up" => Some(takes(NUMBERS, &[Generic, Generic, UINT], Generic)),
            _ => None,
        };
    }
    if let Some(operation) = name.strip_prefix("work_group_") {
        return match operation {
            "broadcast" => Some(takes(NUMBERS, &[Generic, INT, Optional, Optional], Generic)),
            _ => collective(operation),
        };
    }
    Some(match name.strip_prefix("sub_group_")? {
        "broadcast" | "non_uniform_broadcast" | "shuffle" | "shuffle_xor" | "shuffle_up" | "shuffle_down" => {
            takes(NUMBERS, &[Generic, UINT], Generic)
        }
        "broadcast_first" => takes(NUMBERS, &[Generic], Generic),
        "elect" => takes(NONE, &[], INT),
        "non_uniform_all" | "non_uniform_any" => takes(NONE, &[INT], INT),
        "non_uniform_all_equal" => takes(NUMBERS, &[Generic], INT).whole(1..=1),
        "ballot" => takes(NONE, &[INT], BALLOT),
        "inverse_ballot" => takes(NONE, &[BALLOT], INT),
        "ballot_bit_extract" => takes(NONE, &[BALLOT, UINT], INT),
        "ballot_bit_count"
        | "ballot_inclusive_scan"
        | "ballot_exclusive_scan"
        | "ballot_find_lsb"
        | "ballot_find_msb" => takes(NONE, &[BALLOT], UINT),
        operation => return collective(operation),
    })
}

/// The operations that work-groups and sub-groups share.
fn collective(name: &str) -> Option<Signature> {
    match name.rsplit_once('_') {
        None if matches!(name, "all" | "any") => Some(takes(NONE, &[INT], INT)),
        Some(("reduce" | "scan_inclusive" | "scan_exclusive", operation)) => match operation {
            "add" | "mul" | "min" | "max" => Some(takes(NUMBERS, &[Generic], Generic)),
            "and" | "or" | "xor" => Some(takes(INTS, &[Generic], Generic)),
            _ => None,
        },
        _ => None,
    }
}
