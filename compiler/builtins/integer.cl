// Integer functions, for every integer type T.

#define IS_SIGNED (LEAST < 0)

U abs_diff(T a, T b) { return (U)max(a, b) - (U)min(a, b); }

T hadd(T a, T b) { return (a & b) + ((a ^ b) >> 1); }

T rhadd(T a, T b) { return (a | b) - ((a ^ b) >> 1); }

T add_sat(T a, T b) {
    if (BITS < 32) return clamp((int)a + (int)b, (int)LEAST, (int)MOST);
    if (!IS_SIGNED) return a + min(b, (T)~a);
    T sum = (U)a + (U)b;
    return ((sum ^ a) & (sum ^ b)) < 0 ? (a >> (BITS - 1)) ^ MOST : sum;
}

T sub_sat(T a, T b) {
    if (!IS_SIGNED) return a - min(a, b);
    if (BITS < 32) return clamp((int)a - (int)b, (int)LEAST, (int)MOST);
    T difference = (U)a - (U)b;
    return ((a ^ b) & (a ^ difference)) < 0 ? (a >> (BITS - 1)) ^ MOST : difference;
}

// Works out the result in twice the width, and tells from its high half whether it fits.
T mad_sat(T a, T b, T c) {
    U low = (ulong)a * (ulong)b + (ulong)c;
    T high = mul_hi(a, b) + (low < (U)c) - (c < 0);
    if (!IS_SIGNED) return high ? MOST : low;
    return high == (T)low >> (BITS - 1) ? (T)low : (high >> (BITS - 1)) ^ MOST;
}
