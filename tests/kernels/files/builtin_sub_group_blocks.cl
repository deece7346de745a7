// Each member of a sub-group moves a column of a block.
// run: global=8 local=8 in=int[16]{index} out=int[16]{0}
// expect: out[0] == 4, out[3] == 7, out[4] == 0, out[9] == 13, out[15] == 11
__attribute__((intel_reqd_sub_group_size(4)))
kernel void blocks(global const uint *in, global uint *out) {
    uint start = 8 * get_sub_group_id();
    intel_sub_group_block_write2(out + start, intel_sub_group_block_read2(in + start).yx);
}
