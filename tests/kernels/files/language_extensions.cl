// Forms from GCC and Clang that headers and macros rely on. A failed check stores its line.
// run: global=1 out=int[2]{0} one=int{1}
// expect: out[0] == 0, out[1] == 1
#define check(...) if (!(__VA_ARGS__)) out[0] = __LINE__
#define sum(first, ...) first __VA_OPT__(+) __VA_ARGS__
#define NOTHING
#define larger(a, b) ({ const __auto_type a_ = (a); __auto_type b_ = (b); a_ > b_ ? a_ : b_; })

extern int printf(constant char *restrict format, ...);
[[nodiscard]] static int twice(int typeof) { return 2 * typeof; }

kernel void extensions(global int *out, int one) {
    typeof(one) count = 0;
    check(larger(++count, 0.5) == 1 && count == 1 && sizeof larger(one, 2L) == 8);
    switch (one) {
    case 1: count++; [[fallthrough]];
    default: count = twice(count);
    }
    __asm__ volatile("" : "+r"(count) :: "memory");
    check(count == 4 && sum(1, 2) == 3 && sum(1, NOTHING) == __SIZEOF_INT__ - 3);
    out[1] = one;
}
