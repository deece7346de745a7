// Functions of the host process.

extern double host_acos(double x);
T acos(T x) { return host_acos(x); }
extern double host_acosh(double x);
T acosh(T x) { return host_acosh(x); }
extern double host_asin(double x);
T asin(T x) { return host_asin(x); }
extern double host_asinh(double x);
T asinh(T x) { return host_asinh(x); }
extern double host_atan(double x);
T atan(T x) { return host_atan(x); }
extern double host_atanh(double x);
T atanh(T x) { return host_atanh(x); }
extern double host_cbrt(double x);
T cbrt(T x) { return host_cbrt(x); }
extern double host_cos(double x);
T cos(T x) { return host_cos(x); }
extern double host_cosh(double x);
T cosh(T x) { return host_cosh(x); }
extern double host_erf(double x);
T erf(T x) { return host_erf(x); }
extern double host_erfc(double x);
T erfc(T x) { return host_erfc(x); }
extern double host_exp(double x);
T exp(T x) { return host_exp(x); }
extern double host_exp2(double x);
T exp2(T x) { return host_exp2(x); }
extern double host_exp10(double x);
T exp10(T x) { return host_exp10(x); }
extern double host_expm1(double x);
T expm1(T x) { return host_expm1(x); }
extern double host_log(double x);
T log(T x) { return host_log(x); }
extern double host_log2(double x);
T log2(T x) { return host_log2(x); }
extern double host_log10(double x);
T log10(T x) { return host_log10(x); }
extern double host_log1p(double x);
T log1p(T x) { return host_log1p(x); }
extern double host_sin(double x);
T sin(T x) { return host_sin(x); }
extern double host_sinh(double x);
T sinh(T x) { return host_sinh(x); }
extern double host_tan(double x);
T tan(T x) { return host_tan(x); }
extern double host_tanh(double x);
T tanh(T x) { return host_tanh(x); }
extern double host_tgamma(double x);
T tgamma(T x) { return host_tgamma(x); }
extern double host_atan2(double x, double y);
T atan2(T x, T y) { return host_atan2(x, y); }
extern double host_fmod(double x, double y);
T fmod(T x, T y) { return host_fmod(x, y); }
extern double host_hypot(double x, double y);
T hypot(T x, T y) { return host_hypot(x, y); }
extern double host_pow(double x, double y);
T pow(T x, T y) { return host_pow(x, y); }
extern double host_remainder(double x, double y);
T remainder(T x, T y) { return host_remainder(x, y); }
T native_cos(T x) { return cos(x); }
T native_exp(T x) { return exp(x); }
T native_exp2(T x) { return exp2(x); }
T native_exp10(T x) { return exp10(x); }
T native_log(T x) { return log(x); }
T native_log2(T x) { return log2(x); }
T native_log10(T x) { return log10(x); }
T native_sin(T x) { return sin(x); }
T native_tan(T x) { return tan(x); }
T sincos(T x, private T *c) { *c = cos(x); return sin(x); }
