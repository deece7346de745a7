//! The arithmetic on wide integers that is too long to inline.
//!
//! Each function takes the addresses of two numbers in two's complement, and their length in words of 64 bits.
//! The result replaces the first.

use num_bigint::{BigInt, Sign};

use crate::HostFunction;

macro_rules! service {
    ($operation:expr) => {{
        unsafe extern "C" fn service(a: u64, b: u64, words: u64, _: u64, _: u64, _: u64) -> u64 {
            // SAFETY: the compiler passes two separate arrays of this length.
            let [a, b] = [a, b].map(|x| unsafe { std::slice::from_raw_parts_mut(x as *mut u8, 8 * words as usize) });
            let operation: fn(BigInt, BigInt) -> BigInt = $operation;
            write(&operation(BigInt::from_signed_bytes_le(a), BigInt::from_signed_bytes_le(b)), a);
            0
        }
        service
    }};
}

/// As in the IR, a divisor of 0 counts as 1.
pub fn lookup(name: &str) -> Option<HostFunction> {
    Some(match name {
        "wide_multiply" => service!(|a, b| a * b),
        "wide_divide" => service!(|a, b| a.checked_div(&b).unwrap_or(a)),
        "wide_remainder" => service!(|a, b| if b == BigInt::ZERO { b } else { a % b }),
        _ => return None,
    })
}

/// Writes as many of the low bytes as fit.
pub fn write(number: &BigInt, into: &mut [u8]) {
    let fill = if number.sign() == Sign::Minus { u8::MAX } else { 0 };
    let bytes = number.to_signed_bytes_le().into_iter().chain(std::iter::repeat(fill));
    into.iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
}
