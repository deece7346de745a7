// Work-items past a limit are left out, but not those at it, nor any when the limit is negative or huge.
// run: global=40x6 local=40x3 out=int[12]{0} limit=int{17}
// expect: out[0] == 34, out[1] == 36, out[2] == 0, out[3] == 240, out[4] == 90, out[5] == 2, out[6] == 12, out[7] == 114
kernel void trimmed(global int *out, int limit) {
    int x = get_local_id(0), y = get_local_id(1), me = get_local_linear_id();
    if (me < limit) atomic_inc(out);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me <= limit) atomic_inc(out + 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (x < -limit) atomic_inc(out + 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (x < (uint)-limit) atomic_inc(out + 3);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!(me > limit + 27)) atomic_inc(out + 4);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (x == limit && y == 2) atomic_inc(out + 5);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (x == 0) atomic_inc(out + 6);
    if (3 * x == limit + 1) atomic_inc(out + 6);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (2 * x < limit + 20) atomic_inc(out + 7);
}
