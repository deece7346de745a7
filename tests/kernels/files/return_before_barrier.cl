// The specification forbids this, but real kernels do it. Work-items that have returned drop out.
// run: global=32 local=32 out=int[32]{-1} n=int{21}
// expect: out[0] == 20, out[20] == 0, out[21] == -1
kernel void reverse(global int *out, int n) {
    local int cells[32];
    int me = get_local_id(0);
    if (me >= n) return;
    cells[me] = me;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[me] = cells[n - 1 - me];
}
