// Unrolled updates, of which only those that do not feed each other may become one vector.
// run: global=1 out=int[128]{index} n=int{3}
// expect: out[1] == 4, out[47] == 149, out[64] == 64, out[80] == 1224, out[96] == 194, out[111] == 224
kernel void update(global int *out, int n) {
    for (int row = 0; row < n; row++)
        #pragma unroll
        for (int j = 0; j < 16; j++) out[16 * row + j] += out[16 * row + j] * row + n + row / 2 * 5;
    #pragma unroll
    for (int j = 0; j < 16; j++) out[65 + j] += out[64 + j];
    #pragma unroll
    for (int j = 0; j < 16; j++) out[96 + j] += out[97 + j] + 1;
}
