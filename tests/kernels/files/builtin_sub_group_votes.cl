// Only the members that reach a vote take part in it.
// run: global=8 local=8 out=int[8]{-1}
// expect: out[0] == -1, out[1] == 1101, out[2] == 1100, out[3] == 1100, out[4] == -1, out[5] == 11, out[7] == 10
__attribute__((intel_reqd_sub_group_size(4)))
kernel void votes(global int *out) {
    int id = get_global_id(0);
    if (id % 4 == 0) return;
    out[id] = sub_group_elect() + 10 * sub_group_non_uniform_any(id == 6) + 100 * sub_group_non_uniform_all(id % 5)
        + 1000 * sub_group_non_uniform_all_equal(id < 6 ? 1.5f : id);
}
