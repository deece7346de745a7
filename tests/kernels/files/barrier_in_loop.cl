// run: global=96 local=48 data=int[96]{index} scratch=local[192]
// expect: data[0] == 0, data[47] == 1128, data[49] == 97
kernel void prefix_sums(global int *data, local int *scratch) {
    uint me = get_local_id(0);
    int sum = data[get_global_id(0)];
    for (uint reach = 1; reach < get_local_size(0); reach *= 2) {
        scratch[me] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me >= reach) sum += scratch[me - reach];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    data[get_global_id(0)] = sum;
}
