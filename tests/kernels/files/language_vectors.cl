// Vector operators, components and shuffles. A failed check stores its line.
// run: global=1 out=int[2]{0} one=int{1}
// expect: out[0] == 0, out[1] == 1
#define check(...) if (!(__VA_ARGS__)) out[0] = __LINE__

kernel void vectors(global int *out, int one) {
    int4 v = (int4)(one, 2, 3, 4);
    check(all(v.wzyx == (int4)(4, 3, 2, 1)) && v.hi.lo == 3 && all(v.odd == v.s13) && v.b == 3 && v[one] == 2);
    check(all((v > 2) == (int4)(0, 0, -1, -1)) && all(!v == 0) && all((v && v - 1) == (int4)(0, -1, -1, -1)));
    check(all((v > 2 ? v : 9) == (int4)(9, 9, 3, 4)) && all((int2)true == -1));
    bool holds = one;
    int2 assigned = holds;
    check(assigned.y == -1 && ((float2)holds).y == -1 && ((int2)(holds)).y == 1 && ((int2)(0) + holds).y == 1);
    v.xw = v.wx, v.lo.y += 5, v[2 * one] = 0, v++;
    check(all(v == (int4)(5, 8, 1, 2)));
    int3 in_memory[2] = {0};
    in_memory[one].zx = (int2)(1, 2), in_memory[one][one]--, in_memory[one].hi = (int2)(7, 9);
    check(all(in_memory[1] == (int3)(2, -1, 7)));
    uchar4 bytes = (uchar4)(200 * one, 1, 2, 3);
    check((bytes + bytes).x == 144 && (bytes << 9).y == 2 && as_uint(bytes) == 0x030201c8);
    check((bytes >> v).x == 6 && (bytes >> v).z == 1 && (as_uint4(v) << v).w == 8);
    check(as_short4((long)one << 33).z == 2 && as_int4(as_float3(v)).z == 1 && sizeof(bytes == bytes) == 4);
    check(all(shuffle(v, (uint2)(one, 7)) == (int2)(8, 2)) && shuffle2(v, -v, (uint2)(5 * one)).x == -8);
    check(all(select(v, -v, (uint4)(0, 1, 1u << 31, -one)) == (int4)(5, 8, -1, -2)) && select(1, 2, one) == 2);
    check(bitselect(1.0f, -2.0f, -0.0f * one) == -1 && any(v - 2) && !any(one) && isnan((double2)(NAN, 1)).x == -1);
    float3 x = (float3)(3 * one, 4, 0);
    check(dot(x, x) == 25 && length(x * 0x1p100f) == 0x1.4p102f && length(x * 0x1p-140f) == 0x1.4p-138f);
    check(all(cross(x, (float3)(0, 0, 1)) == (float3)(4, -3, 0)) && fabs(normalize(x).y - 0.8f) < 1e-6f);
    check(all(normalize(0 * x) == 0) && fabs(normalize((float2)(-INFINITY, one)).x + 1) < 1e-6f);
    check(fabs(normalize((float2)(0x1p80f, 0x1.000fp-44f * one)).y * 0x1p124f - 0x1.000fp0f) < 1e-6f);
    float floats[7] = {0, 1, 2, 3, 4, 5, 6};
    vstore2(vload3(one, floats).zx, one, floats + 1);
    check(floats[3] == 5 && floats[4] == 3 && floats[5] == 5);
    float2 whole, part = fract((float2)(-1.25f * one, -0x1p-40f), &whole);
    check(part.x == 0.75f && part.y < 1 && whole.x == -2 && whole.y == -1);
    out[1] = one;
}
