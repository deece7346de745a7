// run: global=24 local=24 out=int[24]{0}
// expect: out[0] == 101, out[1] == 210, out[2] == 400, out[23] == 400
kernel void spaces(global int *out) {
    local int shared[24];
    int me = get_local_id(0), own = 100;
    shared[me] = 200;
    out[me] = 300;
    int *somewhere = me % 3 == 0 ? (int *)&own : me % 3 == 1 ? (int *)&shared[me] : (int *)&out[me];
    out[me] = *somewhere + (to_private(somewhere) != 0) + 10 * (to_local(somewhere) != 0) + 100 * (to_global(somewhere) != 0);
}
