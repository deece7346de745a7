// A counter that starts at a clipped place is linear away from the edges; so is an index with high bits flipped.
// run: global=100 out=int[100]{0} in=int[128]{index} radius=int{2} flip=int{32}
// expect: out[0] == 35, out[1] == 39, out[50] == 268, out[99] == 361
kernel void window(global int *out, global const int *in, int radius, int flip) {
    int x = get_global_id(0), sum = 0;
    for (int u = max(x - radius, 0); u <= min(x + radius, 99); u++) sum += in[u];
    out[x] = sum + in[x ^ flip] + in[x | radius] - (x | 2);
}
