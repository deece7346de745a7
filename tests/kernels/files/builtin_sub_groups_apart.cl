// One sub-group works on while the others wait at the barrier at the top of the loop; only odd members hold a ballot.
// run: global=32 local=32 out=int[3]{0}
// expect: out[0] == 29440, out[1] == 96, out[2] == 2560
__attribute__((intel_reqd_sub_group_size(8)))
kernel void apart(global int *out) {
    local int total;
    int me = get_local_id(0), seen = 0, rounds = 0;
    if (me == 0) total = 0;
    for (int round = 0; round <= 4; round++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        seen += total;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_sub_group_id() == round) {
            int sum = sub_group_reduce_add(me);
            if (get_sub_group_local_id() == 0) total += sum;
        }
    }
    atomic_add(out, seen);
    for (int i = 0; i < get_sub_group_id(); i++) rounds += sub_group_broadcast(2, 1);
    atomic_add(out + 1, rounds);
    if (me & 1) atomic_add(out + 2, sub_group_ballot(me % 8 > 3).x);
}
