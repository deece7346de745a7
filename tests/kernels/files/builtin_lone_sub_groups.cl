// By default each work-item is a sub-group, whose functions work in any control flow. A failed check stores its line.
// run: global=19 local=19 out=int[2]{0} one=int{1}
// expect: out[0] == 0, out[1] == 1
#define check(...) if (!(__VA_ARGS__)) out[0] = __LINE__

kernel void lone(global int *out, int one) {
    int me = get_local_id(0);
    check(get_sub_group_id() == me && get_max_sub_group_size() == 1 && get_enqueued_num_sub_groups() == 19);
    if (me % 3 == 0) check(sub_group_ballot(one).x == 1 && sub_group_reduce_add(me) == me);
    out[1] = one;
}
