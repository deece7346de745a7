// Long quotients just below and at multiples of the divisor, of every size. A failed check stores its line.
// run: global=64x64 out=int[2]{0} zero=long{0}
// expect: out[0] == 0, out[1] == 4096
#define check(...) if (!(__VA_ARGS__)) out[0] = __LINE__

kernel void divide(global int *out, long zero) {
    ulong x = get_global_id(0), y = get_global_id(1), noise = (x * 64 + y + 1) * 0x9e3779b97f4a7c15ul;
    ulong d = (y & 1 ? ULONG_MAX : noise | 1ul << 63) >> x, most = ULONG_MAX / d, q = max(most >> y / 2, 1ul);
    check(ULONG_MAX - most * d < d);
    check(q * d / d == q && (q * d - 1) / d == q - 1 && (q * d - 1) % d == d - 1);
    long by = d / 2 + 1 - (x == 0), times = q / 2, product = times * by;
    check(-product / by == -times && (product + by - 1) / -by == -times && (1 - by - product) % by == 1 - by);
    check((LONG_MIN + (long)x) / (zero - 1) == (long)(LONG_MIN - x) && noise / zero == noise);
    atomic_inc(out + 1);
}
