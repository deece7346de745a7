//! The maths functions that are too rare or too long to inline. All work on doubles.

use crate::HostFunction;

macro_rules! service {
    (|$x:ident, $y:pat_param| $result:expr) => {{
        extern "C" fn service(x: u64, y: u64, _: u64, _: u64, _: u64, _: u64) -> u64 {
            let ($x, $y) = (f64::from_bits(x), f64::from_bits(y));
            f64::to_bits($result)
        }
        service
    }};
}

pub fn lookup(name: &str) -> Option<HostFunction> {
    Some(match name {
        "acos" => service!(|x, _| libm::acos(x)),
        "acosh" => service!(|x, _| libm::acosh(x)),
        "asin" => service!(|x, _| libm::asin(x)),
        "asinh" => service!(|x, _| libm::asinh(x)),
        "atan" => service!(|x, _| libm::atan(x)),
        "atanh" => service!(|x, _| libm::atanh(x)),
        "cbrt" => service!(|x, _| libm::cbrt(x)),
        "cos" => service!(|x, _| libm::cos(x)),
        "cosh" => service!(|x, _| libm::cosh(x)),
        "erf" => service!(|x, _| libm::erf(x)),
        "erfc" => service!(|x, _| libm::erfc(x)),
        "exp" => service!(|x, _| libm::exp(x)),
        "exp2" => service!(|x, _| libm::exp2(x)),
        "exp10" => service!(|x, _| libm::exp10(x)),
        "expm1" => service!(|x, _| libm::expm1(x)),
        "log" => service!(|x, _| libm::log(x)),
        "log2" => service!(|x, _| libm::log2(x)),
        "log10" => service!(|x, _| libm::log10(x)),
        "log1p" => service!(|x, _| libm::log1p(x)),
        "sin" => service!(|x, _| libm::sin(x)),
        "sinh" => service!(|x, _| libm::sinh(x)),
        "tan" => service!(|x, _| libm::tan(x)),
        "tanh" => service!(|x, _| libm::tanh(x)),
        "tgamma" => service!(|x, _| libm::tgamma(x)),
        "atan2" => service!(|x, y| libm::atan2(x, y)),
        "fmod" => service!(|x, y| libm::fmod(x, y)),
        "hypot" => service!(|x, y| libm::hypot(x, y)),
        "pow" => service!(|x, y| libm::pow(x, y)),
        "remainder" => service!(|x, y| libm::remainder(x, y)),
        _ => return None,
    })
}
