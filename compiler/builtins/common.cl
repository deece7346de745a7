// Functions that need no approximation, for every float type T.

#define FRACTION_BITS (BITS == 16 ? 10 : BITS == 32 ? 23 : 52)
#define BIAS (BITS == 16 ? 15 : BITS == 32 ? 127 : 1023)
#define SIGN_BIT ((U)1 << (BITS - 1))
#define bits_of(x) __builtin_astype((E)(x), S)
#define from_bits(bits) __builtin_astype((U)(bits), E)
#define power_of_two(n) from_bits((U)((n) + BIAS) << FRACTION_BITS)
#define LEAST_NORMAL power_of_two(1 - BIAS)

// Negates `x` if `sign` is negative.
static E times_sign(E x, E sign) { return from_bits(bits_of(x) ^ (bits_of(sign) & SIGN_BIT)); }

T degrees(T x) { return x * (T)(180 / M_PI); }

T radians(T x) { return x * (T)(M_PI / 180); }

T mix(T a, T b, T share) { return fma(b - a, share, a); }

T step(T edge, T x) { return x < edge ? (T)0 : (T)1; }

T smoothstep(T from, T to, T x) {
    T t = clamp((x - from) / (to - from), (T)0, (T)1);
    return t * t * fma(t, (T)-2, (T)3);
}

T sign(T x) { return isnan(x) ? 0 : x == 0 ? x : copysign((T)1, x); }

T fdim(T x, T y) { return x <= y ? 0 : x - y; }

T maxmag(T x, T y) {
    T greater = fmax(x, y);
    return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : greater;
}

T minmag(T x, T y) {
    T lesser = fmin(x, y);
    return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : lesser;
}

// Adding the number just below a half never carries a smaller fraction over.
T round(T x) { return trunc(x + copysign(from_bits(bits_of(0.5f) - 1), x)); }

T modf(T x, private T *whole) {
    T truncated = *whole = trunc(x);
    return copysign(isinf(x) ? 0 : x - truncated, x);
}

T fract(T x, private T *whole) {
    T below = *whole = floor(x), rest = x - below;
    T bounded = rest == 1 ? from_bits(bits_of(1) - 1) : rest;
    return x == 0 || fabs(x) == MOST ? copysign((T)0, x) : bounded;
}

T nextafter(T x, T toward) {
    T next = from_bits(bits_of(x) + ((x < toward) == (x > 0) ? 1 : -1));
    next = x == 0 ? copysign(from_bits(1), toward) : next;
    return isnan(x) || isnan(toward) ? x + toward : x == toward ? toward : next;
}

// For a finite number other than zero: gives the part in [1, 2), with the sign, and stores the exponent.
static T split(T x, private int *exponent) {
    bool is_tiny = fabs(x) < LEAST_NORMAL;
    S bits = bits_of(is_tiny ? x * power_of_two(FRACTION_BITS) : x);
    *exponent = ((int)(bits >> FRACTION_BITS) & (2 * BIAS + 1)) - (is_tiny ? BIAS + FRACTION_BITS : BIAS);
    return from_bits((bits & ~bits_of(MOST)) | bits_of(1));
}

static bool has_exponent(T x) { return x != 0 && fabs(x) < MOST; }

T frexp(T x, private int *exponent) {
    int e;
    T fraction = split(x, &e) * (T)0.5;
    *exponent = select(0, e + 1, (int)has_exponent(x));
    return has_exponent(x) ? fraction : x;
}

int ilogb(T x) {
    int e, special = x == 0 ? FP_ILOGB0 : INT_MAX;
    split(x, &e);
    return select(special, e, (int)has_exponent(x));
}

T logb(T x) {
    int e;
    split(x, &e);
    return select(x == 0 ? LEAST : x * x, (T)e, (S)has_exponent(x));
}

// Only the last of the three steps can round: the first two stop well above the denormals, or the result is zero.
T ldexp(T x, int n) {
    const int lowest = 2 - BIAS + FRACTION_BITS;
    int last = clamp(n, 1 - BIAS, BIAS), rest = clamp(n, -4 * BIAS, 4 * BIAS) - last;
    int second = clamp(rest, lowest, BIAS), first = clamp(rest - second, lowest, BIAS);
    return x * power_of_two(first) * power_of_two(second) * power_of_two(last);
}

// Geometry. Here T may also be a vector.

// Whether a sum of squares neither overflowed nor lost digits to underflow.
static bool is_in_range(E square) { return square >= power_of_two(FRACTION_BITS + 1 - BIAS) && square < MOST; }

// The power of two that brings such a vector back into range.
static E rescue(E square) { return square < 1 ? power_of_two(BIAS * 3 / 4) : power_of_two(-BIAS * 3 / 4); }

E length(T x) {
    E square = dot(x, x);
    if (is_in_range(square)) return sqrt(square);
    E scale = rescue(square);
    return sqrt(dot(x * scale, x * scale)) / scale;
}

E distance(T a, T b) { return length(a - b); }

T normalize(T x) {
    E square = dot(x, x);
    if (is_in_range(square)) return x * rsqrt(square);
    E scale = rescue(square);
    if (isinf(dot(x * scale, x * scale))) x = copysign(isinf(x) ? (T)power_of_two(BIAS) : (T)0, x);
    square = dot(x * scale, x * scale);
    // Growing comes first and shrinking last, so that no element passes through the denormals.
    return x * fmax(scale, (E)1) * rsqrt(square == 0 ? 1 : square) * fmin(scale, (E)1);
}

E fast_length(T x) { return sqrt(dot(x, x)); }

E fast_distance(T a, T b) { return fast_length(a - b); }

T fast_normalize(T x) {
    E square = dot(x, x);
    return x * rsqrt(square == 0 ? 1 : square);
}

// Unfused, so that the product of parallel vectors is exactly zero.
T cross(T a, T b) {
    T product = 0;
    product.xyz = a.yzx * b.zxy - a.zxy * b.yzx;
    return product;
}
