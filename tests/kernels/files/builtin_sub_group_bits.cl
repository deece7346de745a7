// The last sub-group has four members, but a ballot has a bit for each of a full one. 0x7c01 is a signalling NaN.
// run: global=20 local=20 out=int[60]{-1} in=short[20]{31745}
// expect: out[57] == 15, out[58] == 16, out[59] == 31745
kernel void k(global int *out, global half *in) {
    int i = get_local_id(0);
    out[3 * i] = sub_group_ballot_find_msb((uint4)-1);
    out[3 * i + 1] = sub_group_ballot_bit_count((uint4)-1);
    out[3 * i + 2] = as_ushort(sub_group_broadcast(in[i], 1));
}
