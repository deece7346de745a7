// run: global=70 offset=3 in=int[73]{index} out=int[73]{0} last=int{72}
// expect: out[3] == 8, out[40] == 80, out[72] == 139
kernel void smooth(global const int *in, global int *out, int last) {
    int x = get_global_id(0);
    out[x] = in[max(x - 5, 0)] + in[min(x + 5, last)];
}
