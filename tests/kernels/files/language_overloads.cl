// The choice among overloads and built-ins. A failed check stores its line.
// run: global=1 out=int[2]{0} words=int[8]{0} one=int{1}
// expect: out[0] == 0, out[1] == 1
#define check(...) if (!(__VA_ARGS__)) out[0] = __LINE__
#define overloaded __attribute__((overloadable))

overloaded int min(int a, int b, int c) { return min(a, min(b, c)); }
overloaded void atomic_add(volatile global float *sum, float term) { *sum += term; }
overloaded int qualifier(global int *p) { return 0; }
overloaded int qualifier(const global int *p) { return 1; }
overloaded int qualifier(volatile global int *p) { return 2; }

kernel void overloads(global int *out, global int *words, int one) {
    short three = 3 * one;
    check(min(three, three, (short)2) == 2 && min(three, (short)4) == 3);
    atomic_add((global float *)words, one), atomic_add((global float *)words, 0.5), atomic_add(words + 1, one);
    check(as_float(words[0]) == 1.5f && words[1] == 1);
    check(qualifier(words) == 0 && qualifier((const global int *)words) == 1);
    check(qualifier((volatile global int *)words) == 2 && _Generic(words, global int *: 1, const global int *: 2) == 1);
    check(mad24(-one, sizeof(int), one) == -3 && mul24(get_global_size(0), 3u) == 3);
    check(mad24(get_num_groups(0), get_local_size(0), get_local_size(0)) == 2);
    vstore2((uint2)(7, 8), one, words), vstore4((uchar4)(one), 4 * one, (global void *)words);
    check(words[2] == 7 && words[3] == 8 && words[4] == 0x01010101 && atomic_add((global void *)(words + 2), one) == 7);
    vstore_half2((float2)(1, -2), 5, (global void *)words);
    check(words[5] == 0xc0003c00 && vload_half(11, (global ushort *)words) == -2);
    check(__builtin_abs(-3 * one) - 4 < 0 && __builtin_labs(-one) - 2 < 0 && sizeof __builtin_sqrt(2.0f) == 8);
    check(__builtin_rotateleft8(0x81, one) == 3 && __builtin_rotateright16(1, one) == 0x8000);
    out[1] = one;
}
