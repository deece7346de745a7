//! The values of numbers, characters and strings.

use crate::emit::Number;

/// A number's type and bits. A float without a suffix gets the type `plain_float`.
pub fn number(text: &str, plain_float: Number) -> Result<(Number, u64), String> {
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        _ => (10, text),
    };
    let exponent = if radix == 16 { ['p', 'P'] } else { ['e', 'E'] };
    let value = if digits.contains('.') || digits.contains(exponent) {
        float(digits, radix, plain_float)
    } else {
        let radix = if radix == 10 && text.starts_with('0') { 8 } else { radix };
        let (digits, suffix) = digits.split_at(digits.find(|c: char| !c.is_digit(radix)).unwrap_or(digits.len()));
        match u64::from_str_radix(digits, radix) {
            Ok(value) => integer_type(value, suffix, radix == 10).map(|number| (number, value)),
            Err(_) if digits.is_empty() => None,
            Err(_) => return Err(format!("`{text}` does not fit in 64 bits")),
        }
    };
    value.ok_or_else(|| format!("`{text}` is not a valid number"))
}

fn integer_type(value: u64, suffix: &str, decimal: bool) -> Option<Number> {
    let size = suffix.strip_prefix(['u', 'U']).or_else(|| suffix.strip_suffix(['u', 'U']));
    let unsigned = size.is_some();
    let long = match size.unwrap_or(suffix) {
        "" => false,
        "l" | "L" | "ll" | "LL" => true,
        _ => return None,
    };
    Some(match value {
        ..=0x7fff_ffff if !long && !unsigned => Number::INT,
        ..=0xffff_ffff if !long && (unsigned || !decimal) => Number::UINT,
        ..=0x7fff_ffff_ffff_ffff if !unsigned => Number::LONG,
        _ => Number::ULONG,
    })
}

fn float(text: &str, radix: u32, plain: Number) -> Option<(Number, u64)> {
    let (number, text) = match text.as_bytes().last()? {
        b'f' | b'F' => (Number::Float, &text[..text.len() - 1]),
        b'h' | b'H' => (Number::Half, &text[..text.len() - 1]),
        b'l' | b'L' | b'd' | b'D' => (Number::Double, &text[..text.len() - 1]),
        _ => (plain, text),
    };
    let value = match (radix, number) {
        (10, Number::Float) => text.parse::<f32>().ok()?.into(),
        (10, _) => text.parse().ok()?,
        (16, _) => hexadecimal_float(text, number == Number::Double)?,
        _ => return None,
    };
    Some((number, number.ir().float_to_bits(value)))
}

/// Rounds to nearest for a double. Otherwise it rounds to odd, so that the caller's rounding is the only one.
fn hexadecimal_float(text: &str, is_double: bool) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    // Digits are kept up to 62 bits for a double, and else up to the 52 that convert exactly. The rest is sticky.
    let (mut significand, full) = (0u64, if is_double { 1 << 58 } else { 1 << 48 });
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if significand < full {
            significand = significand << 4 | digit;
        } else {
            significand |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    // A denormal has fewer bits, so all but two beyond its last are folded into one before the conversion.
    let least_exponent = i64::from(f64::MIN_EXP) - i64::from(f64::MANTISSA_DIGITS);
    let spare = (least_exponent - 2 - exponent).clamp(0, 63);
    let significand = significand >> spare | u64::from(significand & ((1 << spare) - 1) != 0);
    Some(libm::scalbn(significand as f64, (exponent + spare).clamp(i16::MIN.into(), i16::MAX.into()) as i32))
}

/// The bytes that a quoted string or character stands for.
pub fn unescape(quoted: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(quoted.len());
    let mut rest = &quoted[1..quoted.len() - 1];
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.as_bytes());
        rest = push_escape(escape, &mut bytes);
    }
    bytes.extend(rest.as_bytes());
    bytes
}

/// Decodes what follows a backslash and gives the text after it.
fn push_escape<'t>(text: &'t str, bytes: &mut Vec<u8>) -> &'t str {
    let (digits, radix, most) = match text.as_bytes().first() {
        Some(b'0'..=b'7') => (text, 8, 3),
        Some(b'x') => (&text[1..], 16, usize::MAX),
        Some(b'u') => (&text[1..], 16, 4),
        Some(b'U') => (&text[1..], 16, 8),
        Some(&letter) if letter.is_ascii() => {
            let control = b"abefnrtv".iter().position(|&known| known == letter);
            bytes.push(control.map_or(letter, |index| b"\x07\x08\x1b\x0c\n\r\t\x0b"[index]));
            return &text[1..];
        }
        _ => return text,
    };
    let values = digits.chars().take(most).map_while(|digit| digit.to_digit(radix));
    let (count, value) = values.fold((0, 0u32), |(count, sum), digit| (count + 1, sum.wrapping_mul(radix) | digit));
    match char::from_u32(value) {
        Some(character) if text.starts_with(['u', 'U']) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        _ => bytes.push(value as u8),
    }
    &digits[count..]
}

pub fn character(quoted: &str) -> Result<i32, String> {
    match unescape(quoted)[..] {
        [] => Err("this character constant is empty".to_owned()),
        [byte] => Ok((byte as i8).into()),
        ref bytes => Ok(bytes.iter().fold(0, |value, &byte| value << 8 | i32::from(byte))),
    }
}

/// The string literal for some text.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", escape(text))
}

pub fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}
