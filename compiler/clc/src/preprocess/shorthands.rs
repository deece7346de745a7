//! The built-ins of GCC and Clang that a line of OpenCL C can express. Each is a macro.

/// Works out a result in 128 bits, and tells whether the object behind `r` can hold it. `$high` gets the low words as
/// `__a`, `__b` and `__low`, and the high ones as `__c` and `__d`.
macro_rules! overflow {
    ($operator:literal, $high:literal) => {
        concat!(
            "({ __typeof__(+(x)) __x = (x); __typeof__(+(y)) __y = (y); __typeof__(r) __r = (r);",
            "ulong __a = __x, __b = __y, __c = __x < 0 ? -1 : 0, __d = __y < 0 ? -1 : 0, __low = __a",
            $operator,
            "__b; *__r = __low; (bool)((ulong)*__r != __low || (ulong)(*__r < 0 ? -1 : 0) != ",
            $high,
            "); })"
        )
    };
}

const X: &[&str] = &["x"];
const XY: &[&str] = &["x", "y"];
const XYR: &[&str] = &["x", "y", "r"];

/// The parameters and the replacement.
pub fn find(name: &str) -> Option<(&'static [&'static str], &'static str)> {
    Some(match name {
        "__builtin_add_overflow" => (XYR, overflow!("+", "__c + __d + (__low < __a)")),
        "__builtin_sub_overflow" => (XYR, overflow!("-", "__c - __d - (__a < __b)")),
        "__builtin_mul_overflow" => (XYR, overflow!("*", "mul_hi(__a, __b) + __c * __b + __d * __a")),
        "__builtin_ffs" => (X, "((__builtin_ctz(x) + 1) % 33)"),
        "__builtin_ffsl" | "__builtin_ffsll" => (X, "((__builtin_ctzl(x) + 1) % 65)"),
        "__builtin_parity" => (X, "(__builtin_popcount(x) & 1)"),
        "__builtin_parityl" | "__builtin_parityll" => (X, "(__builtin_popcountl(x) & 1)"),
        "__builtin_bitreverse8" => (X, "((uchar)(__builtin_bitreverse32(x) >> 24))"),
        "__builtin_bitreverse16" => (X, "((ushort)(__builtin_bitreverse32(x) >> 16))"),
        "__builtin_bitreverse32" => (
            X,
            "({ uint __v = __builtin_bswap32(x); __v = __v >> 4 & 0x0f0f0f0f | (__v & 0x0f0f0f0f) << 4; \
             __v = __v >> 2 & 0x33333333 | (__v & 0x33333333) << 2; \
             __v >> 1 & 0x55555555 | (__v & 0x55555555) << 1; })",
        ),
        "__builtin_bitreverse64" => {
            (X, "({ ulong __w = (x); upsample(__builtin_bitreverse32(__w), __builtin_bitreverse32(__w >> 32)); })")
        }
        "__builtin_rotateright8" => (XY, "__builtin_rotateleft8(x, -(y))"),
        "__builtin_rotateright16" => (XY, "__builtin_rotateleft16(x, -(y))"),
        "__builtin_rotateright32" => (XY, "__builtin_rotateleft32(x, -(y))"),
        "__builtin_rotateright64" => (XY, "__builtin_rotateleft64(x, -(y))"),
        "__builtin_nontemporal_load" => (X, "(*(x))"),
        "__builtin_nontemporal_store" => (XY, "((void)(*(y) = (x)))"),
        "__builtin_elementwise_max" => (XY, "max(x, y)"),
        "__builtin_elementwise_min" => (XY, "min(x, y)"),
        "__sync_fetch_and_add" => (XY, "atom_add(x, y)"),
        "__sync_fetch_and_sub" => (XY, "atom_sub(x, y)"),
        "__sync_fetch_and_and" => (XY, "atom_and(x, y)"),
        "__sync_fetch_and_or" => (XY, "atom_or(x, y)"),
        "__sync_fetch_and_xor" => (XY, "atom_xor(x, y)"),
        "__sync_val_compare_and_swap" => (XYR, "atom_cmpxchg(x, y, r)"),
        _ => return None,
    })
}
