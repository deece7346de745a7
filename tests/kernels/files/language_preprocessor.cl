// The corners of macro expansion. A failed check stores its line.
// run: global=1 out=int[2]{0} one=int{1}
// expect: out[0] == 0, out[1] == 1
#define check(...) if (!(__VA_ARGS__)) out[0] = __LINE__

#define text(...) #__VA_ARGS__
#define expanded(...) text(__VA_ARGS__)
#define glue(a, b) a##b
#define twice(x) x x
#define self (1 + self)
#define ping(x) x * pong
#define pong(x) ping(x)
#define nothing
#define call(f, ...) f(0, ##__VA_ARGS__)
#define optional(a, ...) a __VA_OPT__(: __VA_ARGS__)
#define named(rest...) [rest]
#define three(a, b, c) a##b##c
#define hashes # ## #
#define spl\
iced 4??/
2

bool same(constant char *a, constant char *b) {
    while (*a && *a == *b) a++, b++;
    return *a == *b;
}

kernel void preprocessor(global int *out, int one) {
    check(same(text( a  +  "b\n" 'c' ), "a + \"b\\n\" 'c'"));
    check(same(expanded(self), "(1 + self)"));
    check(same(expanded(ping(2)(9)), "2 * 9 * pong"));
    check(same(expanded(twice(glue(x, 1))), "x1 x1"));
    check(same(expanded(call(f) call(f, 1, 2)), "f(0) f(0,1, 2)"));
    check(same(expanded(optional(a) optional(a, b)), "a a : b"));
    check(same(expanded(named() named(1, 2)), "[] [1, 2]"));
    check(same(expanded(three(, , ) three(1, , 3) three(, 2, )), "13 2"));
    check(same(expanded(a hashes b twice nothing (c)), "a ## b twice (c)"));
    check(spliced == 42 && glue(0x, 1f) == 31 && __COUNTER__ + 1 == __COUNTER__);
#if defined(nothing) && !defined missing && -1 < 0 && -1 > 0u && (2 || 1 / 0) && 'a' == 97 && 1 << 40 > 1
#  if 0
#    error it's skipped
#  elif __has_builtin(__builtin_expect) && !__has_include("no such file") && __has_attribute(aligned)
    out<:1:> = one;
#  endif
#endif
#pragma push_macro("spliced")
#undef spliced
#pragma pop_macro("spliced")
    check(spliced == 42);
#line 700 "other.cl"
    check(__LINE__ == 700 && same(__FILE__, "other.cl") && same(__func__, "preprocessor"));
}
