// Conversions with rounding and saturation, and integer functions at their limits. A failed check stores its line.
// run: global=1 out=int[2]{0} one=int{1}
// expect: out[0] == 0, out[1] == 1
#define check(...) if (!(__VA_ARGS__)) out[0] = __LINE__

kernel void conversions(global int *out, int one) {
    float f = one;
    check(convert_int_rte(2.5f * f) == 2 && convert_int_rtp(2.1f * f) == 3 && convert_int_rtn(-2.1f * f) == -3);
    check(convert_int_sat(3e9f * f) == INT_MAX && convert_int_sat(-3e9f * f) == INT_MIN && convert_int_sat(NAN * f) == 0);
    check(convert_uchar_sat_rte(255.5f * f) == 255 && convert_ulong_sat(-f) == 0 && convert_ulong_sat(0x1p64f * f) == ULONG_MAX);
    check(convert_char_sat(200u * one) == 127 && convert_uint_sat(-1L * one) == 0 && convert_long_sat(ULONG_MAX * one) == LONG_MAX);
    check(convert_float_rtz(INT_MAX * one) == 0x1.fffffep30f && convert_float_rtp(16777217 * one) == 16777218);
    check(convert_float_rtn(-16777217 * one) == -16777218 && convert_double_rtz(ULONG_MAX * one) < 0x1p64);
    check(convert_float_rtz(1e300 * one) == FLT_MAX && convert_float_rtp(1e-300 * one) == 0x1p-149f);
    check(convert_half_rtz(70000 * one) == HALF_MAX && convert_half_rtp(INT_MIN * one) == -HALF_MAX);
    ushort halves[8] = {0};
    vstore_half_rtp(1.0001f * f, 0, (half *)halves), vstore_half(0x1.0020000001p0 * one, 1, (half *)halves);
    vstorea_half3_rtz((float3)(-1e9f * f, 0.5f, 2), 1, (half *)halves);
    check(halves[0] == 0x3c01 && halves[1] == 0x3c01 && halves[4] == 0xfbff && vload_half2(3, (half *)halves).x == 2);
    half h = 2048 * one;
    check(h + 1.0h == 2048 && nextafter(h, 0.0h) == 2047 && sqrt(h * 2) == 64);
    check(add_sat(INT_MAX, one) == INT_MAX && sub_sat(LONG_MIN, (long)one) == LONG_MIN && sub_sat(0u, (uint)one) == 0);
    check(add_sat((uchar)200, (uchar)(100 * one)) == 255 && abs_diff(INT_MIN, one) == 0x80000001 && abs((char)(-128 * one)) == 128);
    check(hadd(INT_MAX, INT_MAX - one) == INT_MAX - 1 && rhadd(-3 * one, 0) == -1 && mul_hi(-one, 2) == -1);
    check(mad_sat(1L << 32, -(1L << 31), -1L * one) == LONG_MIN && mad_sat(1L << 32, 1L << 31, -2L * one) == LONG_MAX - 1);
    check(mad_sat((char)-12, (char)(11 * one), (char)5) == -127 && mad_sat(65536u, 65535u * one, 65536u) == UINT_MAX);
    check(clz((short)one) == 15 && ctz(one - 1) == 32 && rotate((uchar)0x81, (uchar)(9 * one)) == 3 && upsample(-one, 2u) == -4294967294);
    int quotient;
    check(remquo(7.0f * f, -2.0f, &quotient) == -1 && quotient == -4 && ilogb(0x1p-140f * f) == -140);
    out[1] = one;
}
