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
        "sin" => service!(|x, _| libm::sin(x)),
        "cos" => service!(|x, _| libm::cos(x)),
        "tan" => service!(|x, _| libm::tan(x)),
        "tgamma" => service!(|x, _| libm::tgamma(x)),
        "lgamma" => service!(|x, _| libm::lgamma(x)),
        "fmod" => service!(|x, y| libm::fmod(x, y)),
        "remainder" => service!(|x, y| libm::remainder(x, y)),
        // The seven low bits of the quotient, with its sign.
        "remquo" => service!(|x, y| (libm::remquo(x, y).1 % 128).into()),
        "from_srgb" => service!(|x, _| if x <= 0.04045 { x / 12.92 } else { ((x + 0.055) / 1.055).powf(2.4) }),
        "to_srgb" => service!(|x, _| if x < 0.0031308 { x * 12.92 } else { 1.055 * x.powf(1.0 / 2.4) - 0.055 }),
        _ => return None,
    })
}
