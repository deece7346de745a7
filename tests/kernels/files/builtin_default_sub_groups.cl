// By default a sub-group has 16 members, so one of them can finish a group's sum. A failed check stores its line.
// run: global=200 local=100 out=int[3]{0} one=int{1}
// expect: out[0] == 0, out[1] == 4950, out[2] == 14950
#define check(...) if (!(__VA_ARGS__)) out[0] = __LINE__

kernel void two_stages(global int *out, int one) {
    local int parts[16];
    int me = get_local_id(0), lane = get_sub_group_local_id();
    check(get_sub_group_id() == me / 16 && get_max_sub_group_size() == 16 && get_enqueued_num_sub_groups() == 7);
    if (lane % 3 == 0) check(sub_group_ballot(one).x == (me < 96 ? 0x9249 : 0x9));
    check(sub_group_shuffle_xor(me * 0x100000001, one) == (me ^ 1) * 0x100000001);
    check(sub_group_broadcast((char)-me, 2 * one) == -(me - lane + 2));
    int part = sub_group_reduce_add((int)get_global_id(0));
    if (lane == 0) parts[get_sub_group_id()] = part;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_sub_group_id() == 0) out[1 + get_group_id(0)] = sub_group_reduce_add(lane < get_num_sub_groups() ? parts[lane] : 0);
}
