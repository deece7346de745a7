// Generators take exponents apart in different ways, and must agree with the interpreter on every kind of number.
// run: global=40x6 single=float[2880]{0} twice=double[2880]{0}
// expect: single[12] == -inf, single[13] == 0, single[14] == 1, single[15] == 0, single[62] == inf
// expect: twice[12] == -inf, twice[13] == 0, twice[14] == 1, twice[15] == 0, twice[62] == inf
constant double SPECIAL[] = {
    1, 0, -0.0, -1, -INFINITY, INFINITY, NAN, 0x1p-149, 0x1.8p-130, 0x1p-126, 0x1p-1074, 0x1.3p-1030, FLT_MAX, DBL_MAX,
    M_SQRT2, M_SQRT1_2, 0x1.6a09e4p0, 0x1.6a09e6p0, 0x1.6a09e667f3bccp0, -87.5, -103.9, -104.1, 88.7, 88.8, -708.5, -745,
    -745.2, 709.7, 709.8, -149.5, -1074.5, 127.9, 1023.9, -0x1p-140,
};
constant double POWERS[] = {2.4, 0, -3, 150, INFINITY, NAN};

#define ALL(T, out) { \
    T x = i < 34 ? SPECIAL[i] : (i - 33) * 0.77, y = POWERS[j]; \
    T results[] = {log(x), pow(x, y), exp(x), log1p(x), log2(x), log10(x), exp2(x), exp10(x), powr(x, y), erfc(x), \
        pown(x, j - 3), rootn(x, j - 2)}; \
    for (int k = 0; k < 12; k++) out[(j * 40 + i) * 12 + k] = isnan(results[k]) ? 12345 : results[k]; \
}

kernel void exponents(global float *single, global double *twice) {
    int i = get_global_id(0), j = get_global_id(1);
    ALL(float, single)
    ALL(double, twice)
}
