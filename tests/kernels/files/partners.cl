// Partners whose ids differ in some bits exchange values, also under a mask and from a start that is not aligned.
// run: global=64 local=64 out=int[200]{0} in=int[200]{index} gap=int{5}
// expect: out[0] == 7, out[1] == 9, out[63] == 125, out[64] == 0, out[65] == 4, out[127] == 58
kernel void partners(global int *out, global const int *in, int gap) {
    int me = get_local_id(0);
    out[me] = in[me ^ gap] + in[(me + 3) ^ 1];
    if (me % 2 == 0) out[64 + (me ^ gap)] = me;
}
