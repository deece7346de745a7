// The terms are computed side by side, but added in order: the first is so large that every later one is lost.
// run: global=1 out=float[4]{0} in=float[300]{index} n=int{300}
// expect: out[0] == 1073741824, out[1] == -11175, out[2] == 150, out[3] == -0
kernel void totals(global float *out, global const float *in, int n) {
    float sum = 0x1p30f, some = 0, none = -0.0f;
    int count = 0;
    for (int i = 0; i < n; i++) sum += exp(-in[i]) * log(in[i] + 2);
    for (int i = 0; i < n; i++) {
        float x = in[i], root = rint(exp(log(x * x + 1e-9f) / 2)), large = exp(x / 9);
        if (x < 150) some -= root;
        if (x >= 150) count++;
        if (x < 0) none += root * large;
    }
    out[0] = sum, out[1] = some, out[2] = count, out[3] = none;
}
