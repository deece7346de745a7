// Records at any place are moved in pieces, with all lanes on and with some. Where lanes collide, the last wins.
// run: global=50 local=50 out=int[400]{0} in=int[400]{index} width=int{7}
// expect: out[0] == 3, out[3] == 0, out[28] == 59, out[200] == 0, out[201] == 0, out[202] == 25, out[203] == 24
kernel void records(global int4 *out, global const int4 *in, int width) {
    int i = get_global_id(0), place = i * width % 50;
    out[place] = in[place + (place == 7) * 7].wzyx;
    global int2 *pairs = (global int2 *)(out + 50);
    if (i % 2) pairs[i / width * width + i % width] = in[(i * 3 + 3) % 50].yx;
}
