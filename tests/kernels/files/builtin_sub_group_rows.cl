// Each row of a tile is a sub-group of its own, also where the rows take different ways.
// run: global=16x8 local=16x4 out=int[128]{0} rounds=int{3}
// expect: out[0] == 0, out[17] == 19, out[47] == 159, out[127] == 405
__attribute__((intel_reqd_sub_group_size(8)))
kernel void rows(global int *out, int rounds) {
    local int passed[64];
    int me = get_local_linear_id(), x = get_global_id(0) + 16 * get_global_id(1);
    for (int round = 0; round < get_global_id(1) % (rounds + 1); round++) {
        passed[me] = x;
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        x = passed[me ^ 1] + popcount(sub_group_ballot(me % 8 < rounds).x);
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_linear_id()] = get_global_id(1) < 2 ? x : x + 2 * sub_group_broadcast(x, 7);
}
