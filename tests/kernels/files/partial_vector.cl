// A group of 19 leaves a partly filled last vector; the spare lanes must neither load nor store.
// run: global=19 local=19 in=int[19]{index} out=int[20]{-1}
// expect: out[18] == 54, out[19] == -1
kernel void triple(global const int *in, global int *out) { out[get_global_id(0)] = 3 * in[get_local_id(0)]; }
