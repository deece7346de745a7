//! Runs the maths functions on the interpreter, and holds them to the error bounds and edge cases of OpenCL C.
//!
//! The references work in doubles, so for that type their own error of up to one ULP counts against us.
//! `TANDEM_ULP_SAMPLES` sets the number of random arguments; `--nocapture` shows the worst errors.

mod common;

use std::f64::consts::PI;

use tandem_ir::interpret::Sandbox;
use tandem_ir::{Module, Type};

fn compile(expression: &str, ty: &str) -> Module {
    common::compile(&format!("{ty} f({ty} x, {ty} y) {{ {ty} out; int n = convert_int_sat(y); return {expression}; }}"))
}

fn call(module: &Module, ty: Type, args: [f64; 2]) -> f64 {
    ty.float_from_bits(common::call(module, &args.map(|arg| ty.float_to_bits(arg)), &mut Sandbox::default())[0])
}

/// How many units in the last place a result is off. A zero, an infinity or a NaN must be met exactly.
fn error(ty: Type, found: f64, exact: f64) -> f64 {
    let nearest = ty.float_from_bits(ty.float_to_bits(exact));
    if found.to_bits() == nearest.to_bits() || (found.is_nan() && exact.is_nan()) {
        return 0.0;
    }
    if (exact == 0.0 && found == 0.0) || !exact.is_finite() || found.is_nan() {
        return f64::INFINITY;
    }
    let greatest = ty.float_to_bits(f64::INFINITY) - 1;
    let below = ty.float_to_bits(exact.abs()).min(greatest - 1);
    let below = below - u64::from(ty.float_from_bits(below) > exact.abs());
    let unit = ty.float_from_bits(below + 1) - ty.float_from_bits(below);
    let found = if found.is_infinite() { (ty.float_from_bits(greatest) + unit).copysign(found) } else { found };
    (found - exact).abs() / unit
}

fn random_argument(random: &mut fastrand::Rng, ty: Type) -> f64 {
    let unit = 2.0 * random.f64() - 1.0;
    match random.u32(..8) {
        0 | 1 => ty.float_from_bits(random.u64(..) & ty.mask()),
        2 | 3 => unit,
        4 => 1.0 + unit * unit * unit / 2.0,
        5 => 8.0 * unit,
        6 => (40.0 * unit).round() / 2.0,
        _ => unit * (20.0 * random.f64()).exp2(),
    }
}

fn arguments(ty: Type, is_binary: bool) -> Vec<[f64; 2]> {
    let infinity = ty.float_to_bits(f64::INFINITY);
    let [least, greatest] = [1, infinity - 1].map(|bits| ty.float_from_bits(bits));
    let edges = [0.0, least, 0.5, 1.0, 2.0, 3.0, greatest, f64::INFINITY].into_iter().flat_map(|x| [x, -x]);
    let edges: Vec<_> = edges.chain([f64::NAN]).collect();
    let seconds = if is_binary { &edges[..] } else { &edges[..1] };
    let samples = std::env::var("TANDEM_ULP_SAMPLES").map_or(100, |count| count.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    let pairs = edges.iter().flat_map(|&x| seconds.iter().map(move |&y| [x, y]));
    let pairs = pairs.chain((0..samples).map(|_| [(); 2].map(|()| random_argument(&mut random, ty))));
    pairs.map(|pair| pair.map(|x| ty.float_from_bits(ty.float_to_bits(x)))).collect()
}

fn sinpi(x: f64) -> f64 {
    let turn = x.abs() % 2.0;
    let size = (PI * (turn % 1.0).min(1.0 - turn % 1.0)).sin();
    size.copysign(if turn > 1.0 { -x } else { x })
}

fn cospi(x: f64) -> f64 {
    (PI * (0.5 - (x.abs() % 2.0).min(2.0 - x.abs() % 2.0))).sin()
}

fn powr(x: f64, y: f64) -> f64 {
    if (y * x.ln()).is_nan() { f64::NAN } else { x.abs().powf(y) }
}

fn rootn(x: f64, n: i32) -> f64 {
    let (inverse, is_even) = (1.0 / f64::from(n), n % 2 == 0);
    let size = x.abs().powf(inverse);
    let correction = (-inverse).mul_add(n.into(), 1.0) * inverse * x.abs().ln();
    let size = if size.is_normal() { size.mul_add(correction, size) } else { size };
    if n == 0 || (is_even && x < 0.0) { f64::NAN } else { size.copysign(if is_even { 1.0 } else { x }) }
}

fn exponent(x: f64) -> f64 {
    if x == 0.0 || !x.is_finite() { 0.0 } else { libm::frexp(x).1.into() }
}

/// An expression in `x`, `y` and the integer `n`; its bound in ULP; and its value.
type Case = (&'static str, f64, fn(f64, f64) -> f64);

const CASES: &[Case] = &[
    ("exp(x)", 3.0, |x, _| x.exp()),
    ("exp2(x)", 3.0, |x, _| x.exp2()),
    ("exp10(x)", 3.0, |x, _| 10f64.powf(x)),
    ("expm1(x)", 3.0, |x, _| x.exp_m1()),
    ("log(x)", 3.0, |x, _| x.ln()),
    ("log2(x)", 3.0, |x, _| x.log2()),
    ("log10(x)", 3.0, |x, _| x.log10()),
    ("log1p(x)", 2.0, |x, _| x.ln_1p()),
    ("sinh(x)", 4.0, |x, _| x.sinh()),
    ("cosh(x)", 4.0, |x, _| x.cosh()),
    ("tanh(x)", 5.0, |x, _| x.tanh()),
    ("asinh(x)", 4.0, |x, _| libm::asinh(x)),
    ("acosh(x)", 4.0, |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    ("atanh(x)", 5.0, |x, _| libm::atanh(x)),
    ("erf(x)", 16.0, |x, _| libm::erf(x)),
    ("erfc(x)", 16.0, |x, _| libm::erfc(x)),
    ("tgamma(x)", 16.0, |x, _| libm::tgamma(x)),
    ("cbrt(x)", 2.0, |x, _| libm::cbrt(x)),
    ("hypot(x, y)", 4.0, f64::hypot),
    ("pow(x, y)", 16.0, f64::powf),
    ("pow(x, 3)", 16.0, |x, _| x.powf(3.0)),
    ("powr(x, y)", 16.0, powr),
    ("pown(x, n)", 16.0, |x, y| x.powf((y as i32).into())),
    ("rootn(x, n)", 16.0, |x, y| rootn(x, y as i32)),
    ("sin(x)", 4.0, |x, _| x.sin()),
    ("cos(x)", 4.0, |x, _| x.cos()),
    ("(sincos(x, &out), out)", 4.0, |x, _| x.cos()),
    ("tan(x)", 5.0, |x, _| x.tan()),
    ("sinpi(x)", 4.0, |x, _| sinpi(x)),
    ("cospi(x)", 4.0, |x, _| cospi(x)),
    ("tanpi(x)", 6.0, |x, _| sinpi(x) / cospi(x)),
    ("asin(x)", 4.0, |x, _| x.asin()),
    ("acos(x)", 4.0, |x, _| x.acos()),
    ("atan(x)", 5.0, |x, _| x.atan()),
    ("atan2(x, y)", 6.0, f64::atan2),
    ("asinpi(x)", 5.0, |x, _| x.asin() / PI),
    ("acospi(x)", 5.0, |x, _| x.acos() / PI),
    ("atanpi(x)", 5.0, |x, _| x.atan() / PI),
    ("atan2pi(x, y)", 6.0, |x, y| x.atan2(y) / PI),
    ("degrees(x)", 2.0, |x, _| x.to_degrees()),
    ("fmod(x, y)", 0.0, libm::fmod),
    ("remainder(x, y)", 0.0, libm::remainder),
    ("fdim(x, y)", 0.0, libm::fdim),
    ("round(x)", 0.0, |x, _| x.round()),
    ("ldexp(x, n)", 0.0, |x, y| libm::scalbn(x, y as i32)),
    ("frexp(x, &n)", 0.0, |x, _| libm::frexp(x).0),
    ("(frexp(x, &n), n)", 0.0, |x, _| exponent(x)),
    ("logb(x)", 0.0, |x, _| if x == 0.0 || !x.is_finite() { x.abs().log2() } else { exponent(x) - 1.0 }),
    ("modf(x, &out)", 0.0, |x, _| libm::modf(x).0),
];

fn check(name: &str, ty: Type) {
    let mut faults = Vec::new();
    for &(expression, bound, reference) in CASES {
        let module = compile(expression, name);
        let measure = |[x, y]: [f64; 2]| (error(ty, call(&module, ty, [x, y]), reference(x, y)), x, y);
        let errors = arguments(ty, expression.contains(", y") || expression.contains(", n")).into_iter().map(measure);
        let (worst, x, y) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let report = format!("{name} {expression}: {worst:.2} ULP at x = {x:e}, y = {y:e}");
        println!("{report}");
        faults.extend((worst > bound).then_some(report));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn half_is_within_bounds() {
    check("half", Type::F16);
}

#[test]
fn float_is_within_bounds() {
    check("float", Type::F32);
}

#[test]
fn double_is_within_bounds() {
    check("double", Type::F64);
}

/// Programs truncate such results to integers, although the specification does not promise them.
#[test]
fn exact_powers_and_logarithms_come_out_exactly() {
    for (name, ty, digits) in [("float", Type::F32, 24), ("double", Type::F64, 53)] {
        let [pow, log10] = ["pow(x, y)", "log10(x)"].map(|expression| compile(expression, name));
        for base in 2u64..=20 {
            for exponent in (0..).take_while(|&exponent| base.pow(exponent) >> digits == 0) {
                let power = base.pow(exponent) as f64;
                assert_eq!(call(&pow, ty, [base as f64, exponent.into()]), power, "{name} pow({base}, {exponent})");
                assert!(base != 10 || call(&log10, ty, [power, 0.0]) == exponent.into(), "{name} log10({power})");
            }
        }
    }
}
