//! The macros and headers that the compiler supplies. Each is looked up when it is first met, so that a build
//! pays only for those it uses.

use super::shorthands;
use crate::options::Options;
use crate::{Dialect, Input, limits};

pub fn header(name: &str) -> Option<String> {
    match name {
        "ihc_apint.h" | "aocl_apint.h" => {
            let typedefs = |n| format!("typedef _BitInt({n}) int{n}_t; typedef unsigned _BitInt({n}) uint{n}_t;\n");
            Some((1..=limits::INTEGER_BITS).map(typedefs).collect())
        }
        // Clang's headers of built-ins, which need no declarations here.
        "opencl-c.h" | "opencl-c-base.h" => Some(String::new()),
        _ => None,
    }
}

pub fn parameters(name: &str) -> Option<&'static [&'static str]> {
    if name == "__kernel_exec" { Some(&["size", "type"]) } else { Some(shorthands::find(name)?.0) }
}

/// The replacement of a predefined macro.
pub fn body(name: &str, input: &Input, options: &Options) -> Option<&'static str> {
    let one_if = |holds: bool| holds.then_some("1");
    let device_has = |capability: &str| input.capabilities.contains(&capability);
    let is_fpga = input.dialect == Dialect::IntelFpga;
    // Most names of a program start in lower case, and get by with few comparisons.
    if !name.starts_with(|first: char| first.is_ascii_uppercase() || first == '_') {
        return match name {
            "cl_intel_channels"
            | "cl_altera_channels"
            | "cl_intel_arbitrary_precision_integers"
            | "cl_altera_arbitrary_precision_integers" => one_if(is_fpga),
            "kernel_exec" => Some("__kernel_exec"),
            _ => one_if(name.starts_with("cl") && device_has(name)),
        };
    }
    match name {
        "__OPENCL_C_VERSION__" => Some(match options.version {
            100 => "100",
            110 => "110",
            120 => "120",
            200 => "200",
            _ => "300",
        }),
        "__IMAGE_SUPPORT__" => one_if(device_has("__opencl_c_images")),
        "__FAST_RELAXED_MATH__" => one_if(options.relaxed_math),
        "__FINITE_MATH_ONLY__" => Some(if options.finite_math { "1" } else { "0" }),
        "INTELFPGA_CL" | "ALTERA_CL" => one_if(is_fpga),
        "CLK_CHANNEL_MEM_FENCE" => is_fpga.then_some("4"),
        _ if name.starts_with("__opencl_c_") => one_if(options.is_2_0_or_later() && device_has(name)),
        _ if let Some(name) = name.strip_prefix("CLK_") => flag(name),
        _ if let Some(name) = name.strip_prefix("M_") => maths_constant(name),
        _ => environment(name).or_else(|| limit(name)).or_else(|| Some(shorthands::find(name)?.1)),
    }
}

fn environment(name: &str) -> Option<&'static str> {
    Some(match name {
        "__TANDEM__" | "__STDC__" | "__ENDIAN_LITTLE__" | "__LITTLE_ENDIAN__" | "__LP64__" => "1",
        "FP_FAST_FMA" | "FP_FAST_FMAF" => "1",
        "__STDC_HOSTED__" => "0",
        "__STDC_VERSION__" => "199901L",
        // Fixed, so that equal sources give equal binaries.
        "__DATE__" => "\"Jan  1 1970\"",
        "__TIME__" => "\"00:00:00\"",
        "__OPENCL_VERSION__" | "CL_VERSION_3_0" => "300",
        "CL_VERSION_1_0" => "100",
        "CL_VERSION_1_1" => "110",
        "CL_VERSION_1_2" => "120",
        "CL_VERSION_2_0" => "200",
        "__BYTE_ORDER__" | "__ORDER_LITTLE_ENDIAN__" => "1234",
        "__ORDER_BIG_ENDIAN__" => "4321",
        "__SIZEOF_SHORT__" => "2",
        "__SIZEOF_INT__" | "__SIZEOF_FLOAT__" => "4",
        "__SIZEOF_POINTER__"
        | "__SIZEOF_SIZE_T__"
        | "__SIZEOF_PTRDIFF_T__"
        | "__SIZEOF_LONG__"
        | "__SIZEOF_DOUBLE__" => "8",
        "__INT8_TYPE__" => "char",
        "__UINT8_TYPE__" => "unsigned char",
        "__INT16_TYPE__" => "short",
        "__UINT16_TYPE__" => "unsigned short",
        "__INT32_TYPE__" => "int",
        "__UINT32_TYPE__" => "unsigned int",
        "__SIZE_TYPE__" | "__UINTPTR_TYPE__" | "__UINT64_TYPE__" => "unsigned long",
        "__PTRDIFF_TYPE__" | "__INTPTR_TYPE__" | "__INT64_TYPE__" => "long",
        "__kernel_exec" => "__kernel __attribute__((work_group_size_hint(size, 1, 1), vec_type_hint(type)))",
        "NULL" => "((void *)0)",
        "ATOMIC_VAR_INIT" => "",
        "ATOMIC_FLAG_INIT" => "0",
        _ => return None,
    })
}

fn limit(name: &str) -> Option<&'static str> {
    Some(match name {
        "CHAR_BIT" | "__CHAR_BIT__" => "8",
        "CHAR_MAX" | "SCHAR_MAX" | "__SCHAR_MAX__" | "__INT8_MAX__" => "127",
        "CHAR_MIN" | "SCHAR_MIN" => "(-128)",
        "UCHAR_MAX" | "__UINT8_MAX__" => "255",
        "SHRT_MAX" | "__SHRT_MAX__" | "__INT16_MAX__" => "32767",
        "SHRT_MIN" => "(-32768)",
        "USHRT_MAX" | "__UINT16_MAX__" => "65535",
        "INT_MAX" | "__INT_MAX__" | "__INT32_MAX__" | "FP_ILOGBNAN" => "2147483647",
        "INT_MIN" | "FP_ILOGB0" => "(-2147483647 - 1)",
        "UINT_MAX" | "__UINT32_MAX__" => "0xffffffffU",
        "LONG_MAX" | "__LONG_MAX__" | "__INT64_MAX__" => "0x7fffffffffffffffL",
        "LONG_MIN" => "(-0x7fffffffffffffffL - 1)",
        "ULONG_MAX" | "__UINT64_MAX__" | "__SIZE_MAX__" => "0xffffffffffffffffUL",
        "INFINITY" | "HUGE_VALF" => "0x1p128f",
        "HUGE_VAL" => "0x1p1024L",
        "NAN" => "as_float(0x7fffffff)",
        "FLT_RADIX" | "DBL_RADIX" | "HALF_RADIX" => "2",
        "FLT_DIG" => "6",
        "FLT_MANT_DIG" | "__FLT_MANT_DIG__" => "24",
        "FLT_MAX_10_EXP" => "38",
        "FLT_MAX_EXP" => "128",
        "FLT_MIN_10_EXP" => "(-37)",
        "FLT_MIN_EXP" => "(-125)",
        "FLT_MAX" | "MAXFLOAT" | "__FLT_MAX__" => "0x1.fffffep127f",
        "FLT_MIN" | "__FLT_MIN__" => "0x1p-126f",
        "FLT_EPSILON" | "__FLT_EPSILON__" => "0x1p-23f",
        "DBL_DIG" => "15",
        "DBL_MANT_DIG" | "__DBL_MANT_DIG__" => "53",
        "DBL_MAX_10_EXP" => "308",
        "DBL_MAX_EXP" => "1024",
        "DBL_MIN_10_EXP" => "(-307)",
        "DBL_MIN_EXP" => "(-1021)",
        "DBL_MAX" | "__DBL_MAX__" => "0x1.fffffffffffffp1023L",
        "DBL_MIN" | "__DBL_MIN__" => "0x1p-1022L",
        "DBL_EPSILON" | "__DBL_EPSILON__" => "0x1p-52L",
        "HALF_DIG" => "3",
        "HALF_MANT_DIG" => "11",
        "HALF_MAX_10_EXP" => "4",
        "HALF_MAX_EXP" => "16",
        "HALF_MIN_10_EXP" => "(-4)",
        "HALF_MIN_EXP" => "(-13)",
        "HALF_MAX" => "0x1.ffcp15h",
        "HALF_MIN" => "0x1p-14h",
        "HALF_EPSILON" => "0x1p-10h",
        _ => return None,
    })
}

/// `M_PI` and its kin, as double, with `_F` as float, and with `_H` as half.
fn maths_constant(name: &str) -> Option<&'static str> {
    macro_rules! constants {
        ($($name:literal => $value:literal,)*) => {
            match name {
                $($name => Some($value),
                concat!($name, "_F") => Some(concat!($value, "f")),
                concat!($name, "_H") => Some(concat!($value, "h")),)*
                _ => None,
            }
        };
    }
    constants! {
        "E" => "2.718281828459045235360",
        "LOG2E" => "1.442695040888963407360",
        "LOG10E" => "0.434294481903251827651",
        "LN2" => "0.693147180559945309417",
        "LN10" => "2.302585092994045684018",
        "PI" => "3.141592653589793238463",
        "PI_2" => "1.570796326794896619231",
        "PI_4" => "0.785398163397448309616",
        "1_PI" => "0.318309886183790671538",
        "2_PI" => "0.636619772367581343076",
        "2_SQRTPI" => "1.128379167095512573896",
        "SQRT2" => "1.414213562373095048802",
        "SQRT1_2" => "0.707106781186547524401",
    }
}

/// The `CLK_` constants. Image formats have the values of the API's `CL_` constants.
fn flag(name: &str) -> Option<&'static str> {
    Some(match name {
        "LOCAL_MEM_FENCE" => "1",
        "GLOBAL_MEM_FENCE" => "2",
        "IMAGE_MEM_FENCE" => "4",
        "NULL_RESERVE_ID" => "((reserve_id_t)0)",
        "NORMALIZED_COORDS_FALSE" | "ADDRESS_NONE" => "0",
        "NORMALIZED_COORDS_TRUE" => "1",
        "ADDRESS_CLAMP_TO_EDGE" => "2",
        "ADDRESS_CLAMP" => "4",
        "ADDRESS_REPEAT" => "6",
        "ADDRESS_MIRRORED_REPEAT" => "8",
        "FILTER_NEAREST" => "0x10",
        "FILTER_LINEAR" => "0x20",
        "R" => "0x10b0",
        "A" => "0x10b1",
        "RG" => "0x10b2",
        "RA" => "0x10b3",
        "RGB" => "0x10b4",
        "RGBA" => "0x10b5",
        "BGRA" => "0x10b6",
        "ARGB" => "0x10b7",
        "INTENSITY" => "0x10b8",
        "LUMINANCE" => "0x10b9",
        "Rx" => "0x10ba",
        "RGx" => "0x10bb",
        "RGBx" => "0x10bc",
        "DEPTH" => "0x10bd",
        "DEPTH_STENCIL" => "0x10be",
        "sRGB" => "0x10bf",
        "sRGBx" => "0x10c0",
        "sRGBA" => "0x10c1",
        "sBGRA" => "0x10c2",
        "ABGR" => "0x10c3",
        "SNORM_INT8" => "0x10d0",
        "SNORM_INT16" => "0x10d1",
        "UNORM_INT8" => "0x10d2",
        "UNORM_INT16" => "0x10d3",
        "UNORM_SHORT_565" => "0x10d4",
        "UNORM_SHORT_555" => "0x10d5",
        "UNORM_INT_101010" => "0x10d6",
        "SIGNED_INT8" => "0x10d7",
        "SIGNED_INT16" => "0x10d8",
        "SIGNED_INT32" => "0x10d9",
        "UNSIGNED_INT8" => "0x10da",
        "UNSIGNED_INT16" => "0x10db",
        "UNSIGNED_INT32" => "0x10dc",
        "HALF_FLOAT" => "0x10dd",
        "FLOAT" => "0x10de",
        "UNORM_INT24" => "0x10df",
        "UNORM_INT_101010_2" => "0x10e0",
        _ => return None,
    })
}
