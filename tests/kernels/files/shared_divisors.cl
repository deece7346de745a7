// All lanes divide by one number, just below and at its multiples. A failed check stores its line.
// run: global=64x8 out=int[2]{0} zero=int{0}
// expect: out[0] == 0, out[1] == 512
#define check(...) if (!(__VA_ARGS__)) out[0] = __LINE__

constant uint DIVISORS[] = {1, 3, 7, 49, 641, 65535, 0x7fffffff, 0xffffffff};

kernel void divide(global int *out, int zero) {
    uint d = DIVISORS[get_global_id(1)] + zero, most = UINT_MAX / (ulong)d, q = most - get_global_id(0) % most;
    check(q * d / d == q && (q * d - 1) / d == q - 1 && (q * d - 1) % d == d - 1);
    int half_way = q / 4 * d, by = d;
    check(by < 0 || (-half_way / by == -(int)(q / 4) && (half_way + 1) % -by == (d > 1)));
    check((INT_MIN + (int)get_global_id(0)) / (zero - 1) == (int)(INT_MIN - get_global_id(0)));
    ushort small = 65535 - get_global_id(0), part = small / (ushort)d;
    check(part * (ushort)d <= small && small - part * (ushort)d < (ushort)d);
    atomic_inc(out + 1);
}
