// Idle lanes of a store to one local array reach past its end, and must not disturb the next.
// run: global=32 local=32 out=int[32]{0}
// expect: out[0] == 108, out[2] == 112, out[3] == 103
kernel void neighbours(global int *out) {
    local int few[3], many[32];
    int me = get_local_id(0);
    if (me < 3) few[me] = 7;
    barrier(CLK_LOCAL_MEM_FENCE);
    int old = me < 3 ? few[me] : 0;
    many[me] = 100 + me;
    if (me < 3) few[me] = old + me + 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[me] = many[me] + (me < 3 ? few[me] : 0);
}
