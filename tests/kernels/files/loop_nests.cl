// Passes of a loop around another run side by side, up to the last, unless one needs what an earlier one stored.
// run: global=1 out=float[200]{0} in=float[200]{index} n=int{64}
// expect: out[0] == 2016, out[63] == 6048, out[64] == 0, out[65] == 63, out[166] == 64, out[199] == 1
kernel void nests(global float *out, global const float *in, int n) {
    int i;
    for (i = 0; i < n; i++) {
        float sum = 0;
        for (int k = 0; k < n; k++) sum += in[i + k];
        out[i] = sum;
    }
    out[65] = i - 1;
    for (i = 0; i < n; i++) {
        float most = 0;
        for (int k = 0; k < n / 16; k++) most = fmax(most, out[99 + i + k]);
        out[103 + i] = most + 1;
    }
    for (i = 199 - n / 2 + 1; i < 200; i++) out[i] += 1;
}
