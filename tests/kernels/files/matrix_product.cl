// Rows of a tile share the loads of `b`, and the sum stays in a register although it is written as a store.
// run: global=37x35 a=float[175]{index} b=float[185]{1} c=float[1295]{0} n=int{5}
// expect: c[0] == 10, c[1294] == 860
kernel void product(global const float *a, global const float *b, global float *c, int n) {
    size_t x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    for (int k = 0; k < n; k++) c[y * width + x] += a[y * n + k] * b[k * width + x];
}
