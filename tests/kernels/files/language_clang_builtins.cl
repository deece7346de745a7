// run: global=1 out=long[16]{-9} in=int[8]{index}
// expect: out[0] == 1, out[1] == -2147483648, out[2] == 0, out[3] == 4294967295, out[4] == 1, out[5] == 0
// expect: out[6] == 1, out[7] == 0, out[8] == 3, out[9] == 1, out[10] == 1610612736, out[11] == 6917529027641081856
// expect: out[12] == 2147483649, out[13] == 7, in[7] == 9, out[14] == 160, out[15] == 1
kernel void k(global long *out, global int *in) {
    int i;
    uint u;
    ulong wide;
    __INT64_TYPE__ negative;
    out[0] = __builtin_add_overflow(INT_MAX, in[1], &i), out[1] = i;
    out[2] = __builtin_add_overflow(0x100000000, -in[1], &u), out[3] = u;
    out[4] = __builtin_sub_overflow(in[1], 2u, &wide);
    out[5] = __builtin_mul_overflow(1ul << 63, -in[1], &negative);
    out[6] = __builtin_mul_overflow(ULONG_MAX, ULONG_MAX - in[0], &wide);
    out[7] = __builtin_ffs(in[0]), out[8] = __builtin_ffsl(in[4]);
    out[9] = __builtin_parity(in[7]);
    out[10] = __builtin_bitreverse32(in[6]), out[11] = __builtin_bitreverse64(in[6]);
    out[12] = __builtin_rotateright32(in[3], 1);
    out[13] = __sync_fetch_and_add(in + 7, 2);
    __builtin_nontemporal_store(__builtin_bitreverse8(__builtin_nontemporal_load(in + 5)), out + 14);
#if __has_builtin(__builtin_add_overflow)
    out[15] = 1;
#endif
}
