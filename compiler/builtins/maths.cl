// Transcendental functions, for T float or double. Each type's file has its polynomials, the `_curve` functions.
//
// These run as vector code across work-items, so they choose with selects and look nothing up. The only branches
// are for arguments that hardly occur.

#define rarely(condition) __builtin_expect(condition, 0)

// Adding this to a small number rounds it to an integer, which then lies in the low bits of the sum.
#define ROUNDER ((T)1.5 * power_of_two(FRACTION_BITS))

// Unlike `clamp`, these let a NaN through.
#define at_least(x, low) ((x) < (T)(low) ? (T)(low) : (x))
#define at_most(x, high) ((x) > (T)(high) ? (T)(high) : (x))

// Exponentials: x = n ln(2) + r, and exp(x) = 2^n exp(r).

// Limits an exponent to the base whose log2 is `unit`.
static T limit_exponent(T x, double unit) {
    x = at_least(x, -2 * BIAS / unit);
    return at_most(x, (BIAS + 2) / unit);
}

// The whole number next to `x factor`. Where scaling takes two factors, it uses the bits of this very sum.
static T whole_exponent(T x, T factor) { return fma(x, factor, ROUNDER + 2 * BIAS) - (ROUNDER + 2 * BIAS); }

T exp(T x) {
    x = limit_exponent(x, M_LOG2E);
    T n = whole_exponent(x, M_LOG2E), r = fma(n, -LN2_LOW, fma(n, -LN2_HIGH, x));
    return __builtin_scale(fma(exp_curve(r), r, (T)1), n);
}

T exp2(T x) {
    x = limit_exponent(x, 1);
    T n = whole_exponent(x, 1), r = x - n;
    return __builtin_scale(fma(exp2_curve(r), r, (T)1), n);
}

T exp10(T x) {
    x = limit_exponent(x, M_LN10 / M_LN2);
    T n = whole_exponent(x, M_LN10 / M_LN2), r = fma(n, -LOG10_2_LOW, fma(n, -LOG10_2_HIGH, x));
    return __builtin_scale(fma(exp10_curve(r), r, (T)1), n);
}

// factor exp(x + tail). It is exact enough that a power which T can hold comes out as itself.
static T exp_of_sum(T x, T tail, T factor) {
    T limited = limit_exponent(x, M_LOG2E), n = whole_exponent(limited, M_LOG2E);
    T r = fma(n, -LN2_HIGH, limited), rest = fma(n, -LN2_LOW, limited == x ? tail : 0);
    T head = 1 + r, bend = fma(r * r, expm1_curve(r), (1 - head) + r);
    return __builtin_scale(factor * (head + fma(rest, head + bend, bend)), n);
}

// (exp(x) - 1) / 2^shift, for an x at which 2^(n - shift) is a normal number.
static T shifted_expm1(T x, int shift) {
    T rounder = ROUNDER + (BIAS - shift), rounded = fma(x, (T)M_LOG2E, rounder), n = rounded - rounder;
    T r = fma(n, -LN2_LOW, fma(n, -LN2_HIGH, x)), power = from_bits((U)bits_of(rounded) << FRACTION_BITS);
    return fma(fma(r * r, expm1_curve(r), r), power, power - power_of_two(-shift));
}

// Below this, a function whose series starts with x is x.
#define NEGLIGIBLE power_of_two(-FRACTION_BITS - 2)

// A quarter stays finite for as long as sinh and cosh do. The limit is where it becomes infinite.
static T quarter_expm1(T x) { return shifted_expm1(at_most(x, (BIAS + 2.4) * M_LN2), 2); }

T expm1(T x) {
    T result = 4 * quarter_expm1(at_least(x, -40));
    return fabs(x) < NEGLIGIBLE ? x : result;
}

T sinh(T x) {
    T rise = 2 * quarter_expm1(fabs(x)), bounded = fmin(rise, (T)0x1p60);
    T result = copysign(rise + bounded / fma(bounded, (T)2, (T)1), x);
    return fabs(x) < NEGLIGIBLE ? x : result;
}

T cosh(T x) {
    T rise = fma(quarter_expm1(fabs(x)), (T)2, (T)0.5);
    return rise + (T)0.25 / rise;
}

T tanh(T x) {
    T size = fabs(x), rise = shifted_expm1(2 * at_most(size, 20), 0);
    return copysign(rise / (rise + 2), x);
}

T erf(T x) {
    T size = fabs(x);
    size = at_most(size, ERF_END);
    return copysign(shifted_expm1(size * erf_curve(size), 0), x);
}

T erfc(T x) {
    T size = fabs(x);
    size = at_most(size, ERFC_END);
    T inverse = 1 / (size + ERFC_CENTRE), square = size * size;
    // Each form of the curve's argument is the more exact at its own end.
    T t = size < ERFC_CENTRE ? fma(2 * size, inverse, (T)-1) : fma(-2 * ERFC_CENTRE, inverse, (T)1);
    T result = exp_of_sum(-square, fma(-size, size, square), erfc_curve(t) * inverse);
    return x < 0 ? 2 - result : result;
}

// Logarithms: x = 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).

// Gives f and stores k. The logarithms of zero and infinity come from k, and that of a negative number from f.
static T split_near_one(T x, private T *k) {
    *k = __builtin_exponent(x);
    return __builtin_significand(x) - 1;
}

T log(T x) {
    T k, f = split_near_one(x, &k);
    return fma(k, LN2_HIGH, log_bend(f, f));
}

T log2(T x) {
    T k, f = split_near_one(x, &k);
    return fma(log_bend(f, f), (T)M_LOG2E, k);
}

T log10(T x) {
    T k, f = split_near_one(x, &k), low = fma(k, LOG10_2_LOW, f * LOG10_E_LOW);
    return fma(k, LOG10_2_HIGH, fma(f, LOG10_E_HIGH, fma(log_bend(f, 0), LOG10_E_HIGH, low)));
}

T log1p(T x) {
    T sum = 1 + x, k, f = split_near_one(sum, &k), rough = k + f;
    T lost = k == 0 ? 0 : (x - (sum - 1)) / sum;
    f = k == 0 ? x : f;
    T result = fma(k, LN2_HIGH, f + log_bend(f, fma(k, LN2_LOW, lost)));
    return x == 0 ? x : fabs(rough) < MOST ? result : rough;
}

// From here on, sqrt(x^2 + 1) is x.
#define LARGE ((T)0x1p28)

T asinh(T x) {
    T size = fabs(x), near = fma(size, size / (1 + sqrt(fma(size, size, (T)1))), size);
    return copysign(log1p(size > LARGE ? size - 1 : near) + (size > LARGE ? LN2_HIGH : 0), x);
}

T acosh(T x) {
    T excess = x - 1, near = excess + sqrt(fma(excess, excess, 2 * excess));
    T result = log1p(x > LARGE ? excess : near) + (x > LARGE ? LN2_HIGH : 0);
    return x < 1 ? (T)NAN : result;
}

T atanh(T x) {
    T size = fabs(x);
    return copysign((T)0.5 * log1p(2 * size / (1 - size)), x);
}

// Powers: exp(y log(x)), with the logarithm and the product in two parts each.

// log(1 + f) is 2 atanh(s) for s = f / (2 + f). Gives the high part of log(x) and stores the low part.
static T wide_log(T x, private T *low) {
    T k, f = split_near_one(x, &k), divisor = 2 + f, inverse = 1 / divisor, s = f * inverse;
    T s_low = fma(-s, (2 - divisor) + f, fma(-s, divisor, f)) * inverse, square = s * s, cube = square * s;
    T whole = k * LN2_HIGH, sum = fma(s, (T)2, whole);
    T rest = fma(k, LN2_LOW, fma(k, LN2_HIGH, -whole)) + fma(s, (T)2, whole - sum);
    rest = fma(s_low, fma(square, (T)2, (T)2), rest);
    if (BITS == 32) {
        rest = fma(cube, fma(square, pow_curve(square), (T)(2 / 3.0)), rest);
    } else {
        // A double's exponents are so large that they would show the rounding of the cubic term.
        T term = cube * (T)(2 / 3.0), first = sum, cube_low = fma(fma(s, s, -square), s, fma(square, s, -cube));
        T term_low = fma(cube, fma(square, pow_curve(square), (T)(0x1p-53 / 3)), fma(cube, (T)(2 / 3.0), -term));
        sum = first + term;
        rest += fma(cube_low, (T)(2 / 3.0), term_low) + ((first - sum) + term);
    }
    T high = sum + rest;
    *low = (sum - high) + rest;
    return high;
}

// x^(y + y_low), for an x that is positive and finite. Any other gives a NaN.
static T finite_power(T x, T y, T y_low) {
    T low, high = wide_log(x, &low), product = y * high, tail = fma(y, low, fma(y, high, -product));
    return exp_of_sum(product, y_low == 0 ? tail : fma(y_low, high, tail), 1);
}

// x^y if x is zero or infinite, else `result`.
static T power_or_edge(T x, T y, T result) {
    T sign = y * (x - 1);
    return x == 0 || x == MOST ? (sign > 0 ? MOST : sign < 0 ? 0 : (T)NAN) : result;
}

static T power(T x, T y, T y_low) { return power_or_edge(x, y, finite_power(x, y, y_low)); }

T powr(T x, T y) {
    T result = finite_power(x, y, 0);
    if (rarely(isnan(result))) result = power_or_edge(x, y, result);
    return result;
}

T pow(T x, T y) {
    T size = finite_power(fabs(x), y, 0);
    if (rarely(!(x > 0) | isnan(size))) {
        bool is_whole = rint(y) == y, is_odd = is_whole & (rint(y * (T)0.5) != y * (T)0.5);
        size = y == 0 || x == 1 || (x == -1 && is_whole) ? 1 : power_or_edge(fabs(x), y, size);
        return x < 0 && x > LEAST && !is_whole ? (T)NAN : times_sign(size, is_odd ? x : 1);
    }
    return size;
}

// A float may have to round `n`; what it loses is the low part of the exponent.
T pown(T x, int n) {
    T y = n, size = power(fabs(x), y, ((T)(n & ~0xff) - y) + (T)(n & 0xff));
    return times_sign(n == 0 ? 1 : size, n & 1 ? x : 1);
}

T rootn(T x, int n) {
    T y = 1 / (T)n, size = power(fabs(x), y, fma(-y, (T)n, (T)1) * y);
    T result = times_sign(size, n & 1 ? x : 1);
    return n == 0 || (x < 0 && !(n & 1)) ? (T)NAN : result;
}

// |x| = whole 2^(3 (third - 400)), with `whole` in [1, 8). Adding 1200 makes any exponent positive, and 21846 / 2^16 is
// a third. The two constants are 1 / cbrt(2) and 1 / cbrt(4). Newton's steps refine the inverse root, then the root.
T cbrt(T x) {
    int exponent;
    T m = fabs(split(x, &exponent));
    int third = (uint)(exponent + 1200) * 21846 >> 16, rest = exponent + 1200 - 3 * third;
    T whole = m * power_of_two(rest);
    T inverse = cbrt_curve(m) * (rest == 0 ? 1 : rest == 1 ? (T)0.7937005259840998 : (T)0.6299605249474366);
    if (BITS == 64) inverse = fma(inverse * (T)(1 / 3.0), fma(-whole * inverse, inverse * inverse, (T)1), inverse);
    T square = inverse * inverse, root = whole * square;
    root = fma(fma(-root * root, root, whole), square * (T)(1 / 3.0), root);
    return select(x, copysign(root * power_of_two(third - 400), x), (S)has_exponent(x));
}

// Scales both by a power of two if their squares would overflow or lose digits.
T hypot(T x, T y) {
    T size = fmax(fabs(x), fabs(y)), far = power_of_two(BIAS * 3 / 4), near = power_of_two(-BIAS * 3 / 4);
    bool is_large = size > power_of_two(BIAS * 2 / 5), is_small = size < power_of_two(-BIAS * 2 / 5);
    T shrink = is_large ? near : is_small ? far : 1, grow = is_large ? far : is_small ? near : 1;
    T result = sqrt(fma(x * shrink, x * shrink, (y * shrink) * (y * shrink))) * grow;
    return size == MOST ? size : result;
}

// Circular functions.

// x - n pi, for a whole or half n.
static T minus_half_turns(T x, T n) { return fma(n, -PI_LOWEST, fma(n, -PI_LOW, fma(n, -PI_HIGH, x))); }

// For |r| up to pi / 2.
static T small_sin(T r) {
    T square = r * r;
    return fma(r * square, sin_curve(square), r);
}

// Negates `x` if the integer in the low bits of `rounded` is odd.
static T alternate(T x, T rounded) { return from_bits(bits_of(x) ^ (U)bits_of(rounded) << (BITS - 1)); }

static T reduced_sin(T x) {
    T size = fabs(x), rounded = fma(size, (T)M_1_PI, ROUNDER);
    return times_sign(alternate(small_sin(minus_half_turns(size, rounded - ROUNDER)), rounded), x);
}

static T reduced_cos(T x) {
    T size = fabs(x), rounded = fma(size, (T)M_1_PI, (T)0.5) + ROUNDER;
    return alternate(small_sin(minus_half_turns(size, (rounded - ROUNDER) - (T)0.5)), rounded);
}

static T reduced_tan(T x) {
    T size = fabs(x), rounded = fma(size, (T)M_2_PI, ROUNDER), r = minus_half_turns(size, (rounded - ROUNDER) * (T)0.5);
    T sine = small_sin(r), cosine = fma(r * r, cos_curve(r * r), (T)1);
    bool is_odd = bits_of(rounded) & 1;
    return times_sign((is_odd ? -cosine : sine) / (is_odd ? sine : cosine), x);
}

#define return_unless_huge(reduced, service) \
    T result = reduced; \
    if (rarely(fabs(x) > REDUCIBLE)) result = __builtin_host(service, x); \
    return result

T sin(T x) { return_unless_huge(reduced_sin(x), "sin"); }

T cos(T x) { return_unless_huge(reduced_cos(x), "cos"); }

T tan(T x) { return_unless_huge(reduced_tan(x), "tan"); }

T sincos(T x, private T *cosine) {
    *cosine = cos(x);
    return sin(x);
}

// x less a whole number of turns: between -1 and 1, exactly.
static T within_turn(T x) { return fma(rint(x * (T)0.5), (T)-2, x); }

static T small_sinpi(T x) { return small_sin(fma(x, PI_HIGH, x * PI_LOW)); }

T sinpi(T x) {
    T turn = within_turn(x), size = fabs(turn), result = copysign(small_sinpi(size > (T)0.5 ? 1 - size : size), turn);
    return result == 0 ? copysign((T)0, x) : result;
}

T cospi(T x) {
    T turn = within_turn(x), result = small_sinpi((T)0.5 - fabs(turn));
    return fabs(turn) == 1 ? -1 : turn == 0 ? 1 : result;
}

T tanpi(T x) { return sinpi(x) / cospi(x); }

// The inverse functions, in a unit of which half a turn has `half_turn`.

#define in_units(radians) (half_turn == 1 ? (radians) * (T)M_1_PI : (radians))

// The angle of a point in the first quadrant.
static T slope_angle(T y, T x, T half_turn) {
    T t = (y > x ? x : y) / (y > x ? y : x), square = t * t, angle = fma(t * square, atan_curve(square), t);
    angle = in_units(angle);
    return y > x ? half_turn * (T)0.5 - angle : angle;
}

static T point_angle(T y, T x, T half_turn) {
    T angle = slope_angle(fabs(y), fabs(x), half_turn);
    angle = fabs(y) == fabs(x) ? (y == 0 ? 0 : half_turn * (T)0.25) : angle;
    return copysign(bits_of(x) < 0 ? half_turn - angle : angle, y);
}

T atan(T x) { return copysign(slope_angle(fabs(x), 1, PI_HIGH), x); }

T atanpi(T x) { return copysign(slope_angle(fabs(x), 1, 1), x); }

T atan2(T y, T x) { return point_angle(y, x, PI_HIGH); }

T atan2pi(T y, T x) { return point_angle(y, x, 1); }

// Up to 1/2 the arc sine of `size`; above that, half its arc cosine.
static T folded_asin(T size, T half_turn) {
    T square = size > (T)0.5 ? fma(size, (T)-0.5, (T)0.5) : size * size, root = sqrt(square);
    T s = size > (T)0.5 ? root : size, angle = fma(s * square, asin_curve(square), s);
    return in_units(angle);
}

static T arc_sine(T x, T half_turn) {
    T angle = folded_asin(fabs(x), half_turn);
    return copysign(fabs(x) > (T)0.5 ? fma(angle, (T)-2, half_turn * (T)0.5) : angle, x);
}

static T arc_cosine(T x, T half_turn) {
    T angle = copysign(folded_asin(fabs(x), half_turn), x);
    return fabs(x) > (T)0.5 ? fma(angle, (T)2, x < 0 ? half_turn : 0) : half_turn * (T)0.5 - angle;
}

T asin(T x) { return arc_sine(x, PI_HIGH); }

T asinpi(T x) { return arc_sine(x, 1); }

T acos(T x) { return arc_cosine(x, PI_HIGH); }

T acospi(T x) { return arc_cosine(x, 1); }

// Remainders, and the rest.

T fmod(T x, T y) {
    T a = fabs(x), b = fabs(y), quotient = trunc(a / b), rest = fma(-quotient, b, a);
    T result = copysign(rest < 0 ? rest + b : rest, x);
    if (rarely(!((quotient < power_of_two(FRACTION_BITS)) & (b < MOST)))) result = __builtin_host("fmod", x, y);
    return result;
}

T remainder(T x, T y) { return __builtin_host("remainder", x, y); }

T remquo(T x, T y, private int *quotient) {
    *quotient = __builtin_host("remquo", x, y);
    return remainder(x, y);
}

T tgamma(T x) { return __builtin_host("tgamma", x); }

T lgamma(T x) { return __builtin_host("lgamma", x); }

// The sign is 0 at the poles.
T lgamma_r(T x, private int *sign) {
    T below = floor(x);
    *sign = !(x <= 0) ? 1 : x == below ? 0 : fabs(within_turn(below)) == 1 ? -1 : 1;
    return lgamma(x);
}

// The native functions skip what only huge arguments or the last bits need.

T native_sin(T x) { return reduced_sin(x); }

T native_cos(T x) { return reduced_cos(x); }

T native_tan(T x) { return reduced_tan(x); }

T native_exp(T x) { return exp2(x * (T)M_LOG2E); }

T native_exp2(T x) { return exp2(x); }

T native_exp10(T x) { return exp2(x * (T)(M_LN10 / M_LN2)); }

T native_log(T x) { return log(x); }

T native_log2(T x) { return log2(x); }

T native_log10(T x) { return log(x) * LOG10_E_HIGH; }

T native_powr(T x, T y) { return exp2(y * log2(x)); }
