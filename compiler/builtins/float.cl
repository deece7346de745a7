// What `maths.cl` needs for floats. The curves are minimax polynomials, weighted for the error of the final result.

// Up to here, three parts of pi reduce an angle well enough.
#define REDUCIBLE 0x1p17f
#define ERF_END 4
#define ERFC_END 10.5f
#define ERFC_CENTRE 2.0f

// Constants as sums of parts. Those of log10(2) have one sign, so that an infinite multiple of them is no NaN.
#define LN2_HIGH 0.6931472f
#define LN2_LOW (-1.9046542e-09f)
#define LOG10_2_HIGH 0.30102998f
#define LOG10_2_LOW 1.5481334e-08f
#define LOG10_E_HIGH 0.4342945f
#define LOG10_E_LOW (-1.010305e-08f)
#define PI_HIGH 3.1415927f
#define PI_LOW (-8.742278e-08f)
#define PI_LOWEST (-3.430249e-15f)

// (exp(x) - 1) / x, for |x| <= ln(2) / 2.
static float exp_curve(float x) {
    return __builtin_polynomial(x, 0.9999997f, 0.49999145f, 0.16667639f, 0.041898396f, 0.00829027f);
}

// (exp2(x) - 1) / x, for |x| <= 1/2.
static float exp2_curve(float x) {
    return __builtin_polynomial(x, 0.693147f, 0.24022242f, 0.055507336f, 0.009671514f, 0.0013264793f);
}

// (exp10(x) - 1) / x, for |x| <= log10(2) / 2.
static float exp10_curve(float x) {
    return __builtin_polynomial(x, 2.3025851f, 2.6509488f, 2.0346498f, 1.1712928f, 0.54203033f, 0.20632033f);
}

// (exp(x) - 1 - x) / x^2, for |x| <= ln(2) / 2.
static float expm1_curve(float x) {
    return __builtin_polynomial(x, 0.49999997f, 0.16666543f, 0.0416672f, 0.00836658f, 0.001388252f);
}

// (log(1 + x) - x) / x^2, for 1 + x between sqrt(1/2) and sqrt(2).
static float log_curve(float x) {
    return __builtin_polynomial(x, -0.4999999f, 0.3333395f, -0.25001755f, 0.19962071f, -0.16570517f, 0.1491799f,
        -0.1430747f, 0.087347515f);
}

// (2 atanh(s) - 2 s - 2/3 s^3) / s^5 at x = s^2, for |s| <= 0.172.
static float pow_curve(float x) {
    return __builtin_polynomial(x, 0.40000153f, 0.28547075f, 0.23420261f);
}

// (sin(r) - r) / r^3 at x = r^2, for |r| <= pi / 2 and a little more.
static float sin_curve(float x) {
    return __builtin_polynomial(x, -0.16666658f, 0.00833303f, -0.00019806842f, 2.5994661e-06f);
}

// (cos(r) - 1) / r^2 at x = r^2, for |r| <= pi / 4 and a little more.
static float cos_curve(float x) {
    return __builtin_polynomial(x, -0.5f, 0.04166664f, -0.0013887113f, 2.4408899e-05f);
}

// (atan(t) - t) / t^3 at x = t^2, for |t| <= 1.
static float atan_curve(float x) {
    return __builtin_polynomial(x, -0.33333153f, 0.19993767f, -0.14211008f, 0.10665822f, -0.07551836f, 0.043207537f,
        -0.016365347f, 0.0029200644f);
}

// (asin(s) - s) / s^3 at x = s^2, for |s| <= 1/2.
static float asin_curve(float x) {
    return __builtin_polynomial(x, 0.16666752f, 0.074953094f, 0.045469146f, 0.024184814f, 0.042158224f);
}

// 1 / cbrt(x) to five digits, for x from 1 to 2.
static float cbrt_curve(float x) {
    return __builtin_polynomial(x, 1.7810574f, -1.5660281f, 1.2437847f, -0.59787166f, 0.15607089f, -0.01701889f);
}

// log(erfc(x)) / x, for x up to 4; it is the less exact the less erf depends on it.
static float erf_curve(float x) {
    return __builtin_polynomial(x, -1.1283792f, -0.63661516f, -0.10282908f, 0.019378379f, -0.00030443128f,
        -0.0011677461f, 0.0003471419f, -3.556665e-05f);
}

// erfc(a) exp(a^2) (a + 2) at x = (a - 2) / (a + 2), for a up to 10.5.
static float erfc_curve(float x) {
    return __builtin_polynomial(x, 1.0215827f, -0.6871609f, 0.27947137f, -0.036435686f, -0.021501103f, 0.00643464f,
        0.0030366622f, -0.00072794786f, -0.00052185083f, -4.2235828e-05f);
}

// log(1 + f) - f + addend.
static float log_bend(float f, float addend) { return fma(f * f, log_curve(f), addend); }

// For a positive x, by Stirling's series at x + 8. Doubles have digits to spare for what cancels.
// `steps` is x (x + 1) ... (x + 7), multiplied in pairs from both ends, and the constant is log(2 pi) / 2.
static double log_gamma(double x) {
    double far = x + 8, inverse = 1 / far, ends = x * (x + 7);
    double steps = ends * (ends + 6) * (ends + 10) * (ends + 12);
    double series = __builtin_polynomial(inverse * inverse, 1 / 12.0, -1 / 360.0, 1 / 1260.0, -1 / 1680.0, 1 / 1188.0,
        -691 / 360360.0, 1 / 156.0);
    return x == 1 || x == 2 ? 0 : (far - 0.5) * log(far) - far + (series * inverse + 0.9189385332046728) - log(steps);
}

float lgamma(float x) {
    float result = log_gamma(x);
    if (__builtin_expect(!(x > 0) | x > 0x1p100f, 0)) result = __builtin_host("lgamma", x);
    return result;
}

float tgamma(float x) {
    float result = exp(log_gamma(x));
    if (__builtin_expect(!(x > 0) | x > 0x1p100f, 0)) result = __builtin_host("tgamma", x);
    return result;
}
