// Fields that are all treated alike need no shuffles, even with a number of their own each; fields that swap do.
// run: global=40 out=short[320]{0} swapped=int[160]{0} a=short[320]{index} b=int[160]{index} step=short{3}
// expect: out[0] == 0, out[9] == 12, out[319] == 300, swapped[0] == 4, swapped[3] == 5, swapped[159] == 161
kernel void alike(global short8 *out, global int4 *swapped, global const short8 *a, global const int4 *b, short step) {
    size_t i = get_global_id(0);
    out[i] = min(a[i] + step * (short8)(0, 1, 2, 3, 4, 5, 6, 7), (short)300);
    swapped[i] = b[i].yxwz + step;
}
