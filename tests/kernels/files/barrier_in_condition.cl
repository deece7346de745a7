// run: global=10x6 local=5x3 out=int[60]{-1}
// expect: out[0] == 14, out[5] == 0, out[24] == 0, out[29] == 14
kernel void mirror_even_columns(global int *out) {
    local int cells[3][5];
    int x = get_local_id(0), y = get_local_id(1), value = 5 * y + x;
    if (get_group_id(0) % 2 == 0) {
        cells[y][x] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        value = cells[2 - y][4 - x];
    }
    out[get_global_linear_id()] = value;
}
