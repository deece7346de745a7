// The results are unspecified, but the host must survive, and the other lanes must be right.
// run: global=16 out=int[16]{0} least=int{-2147483648}
// expect: out[2] == -2147483648, out[3] == -1073741824
kernel void divide(global int *out, int least) {
    int divisor = (int)get_global_id(0) - 1;
    out[get_global_id(0)] = least / divisor + least % divisor;
}
