typedef struct { int a; } pair;
int twice(int x) { return 2 * x; }

kernel void k(global int *out, constant int *table, const int n, float4 v, int4 w, pair p) {
    out[0] = missing; //~ error: `missing` is not declared
    out[1] = missing + 1;
    n = 2; //~ error: a `const` object cannot be changed
    table[0]++; //~ error: `constant` memory cannot be changed
    v = w; //~ error: expected `float4`, found `int4`; `convert_float4` converts it
    v.xx = 1; //~ error: this assigns twice to one element of the vector
    v.s4; //~ error: `float4` has no component `s4`
    w * 0.5f; //~ error: `*` does not apply to `int4` and `float`
    v = (float4)(1, 2, 3); //~ error: `float4` has 4 elements, but this gives 3
    if (w) {} //~ error: a condition must be a scalar, not `int4`; `any` or `all` gives one
    int *mine = out; //~ error: expected `private int *`, found `global int *`
    (local int *)out; //~ error: `global int *` cannot be cast to `local int *`
    global float *floats = out; //~ warning: `global int *` is used as `global float *` without a cast
    p.b; //~ error: `struct pair` has no member `b`
    twice(1, 2); //~ error: `twice` takes 1 argument, not 2
    clz(v); //~ error: `clz` does not take (float4)
    atomic_inc(table); //~ error: `atomic_inc` does not take (constant int *)
    vstore4(v, 0, out); //~ warning: `global int *` is used as `global float *` without a cast
    as_long(n); //~ error: `int` and `long` are not numbers of the same size
    &v.x; //~ error: an element of a vector has no address
    ceilf(v.x); //~ warning: OpenCL C calls this function `ceil`
    08; //~ error: `08` is not a valid number
    int channel = 1, pipe = channel, generic = pipe, length = length(v);
}
