// Work-group functions, and sub-groups of eight of which the last has five. A failed check stores its line.
// run: global=14x3 local=7x3 out=int[2]{0} one=int{1}
// expect: out[0] == 0, out[1] == 1
#define check(...) if (!(__VA_ARGS__)) out[0] = __LINE__

__attribute__((intel_reqd_sub_group_size(8)))
kernel void groups(global int *out, int one) {
    int me = get_local_linear_id(), lane = me % 8, size = me < 16 ? 8 : 5;
    check(work_group_reduce_add(me) == 210);
    check(work_group_scan_inclusive_max(me % 5 * 1.0f) == min(me, 4));
    check(work_group_scan_exclusive_min(20L - me) == (me ? 21 - me : LONG_MAX));
    check(work_group_broadcast(me, 2, one) == 9);
    check(work_group_any(me == 20) - work_group_all(me) == 1);
    check(get_sub_group_local_id() == lane && get_sub_group_size() == size && get_num_sub_groups() == 3);
    check(sub_group_scan_exclusive_add(2) == 2 * lane);
    check(sub_group_reduce_max((uchar)me) == me - lane + size - 1);
    check(sub_group_shuffle((float2)(me, -me), size - 1 - lane).y == 2 * lane - me - size + 1);
    uint4 odd = sub_group_ballot(me & 1);
    check(odd.x == (size == 8 ? 0xaa : 0xa) && sub_group_ballot_exclusive_scan(odd) == lane / 2);
    int next = intel_sub_group_shuffle_down(lane, lane + 8, 3);
    check(size < 8 || next == lane + 3);
    local int gathered[2];
    event_t copied = async_work_group_strided_copy(gathered, out, 2, 0, 0);
    wait_group_events(1, &copied);
    check(gathered[me & 1] == 0);
    out[1] = one;
}
