// Each sub-group waits for the next one, whose first member alone passes a token back; twice, around a barrier.
// run: global=14x5 local=7x5 out=int[70]{0}
// expect: out[0] == 36, out[15] == 36, out[32] == 25, out[69] == 14
kernel void relay(global int *out) {
    local atomic_int token;
    int number = get_sub_group_id(), last = get_num_sub_groups() - 1, seen = 0, all = 0;
    if (get_local_linear_id() == 0) atomic_init(&token, 0);
    for (int lap = 0; lap < 2; lap++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_sub_group_local_id() == 0) {
            while (atomic_load(&token) != 3 * lap + last - number);
            seen = atomic_fetch_add(&token, 1) + 1;
        }
        all = 10 * all + sub_group_broadcast(seen, 0);
    }
    out[get_global_linear_id()] = all;
}
