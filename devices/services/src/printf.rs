//! `printf`, with OpenCL's vector specifiers. It is independent of the host's locale.

use std::ffi::{CStr, c_char};
use std::num::FpCategory;

/// Wider fields and longer precisions are cut to this, so that a stray number cannot exhaust memory.
const LONGEST: usize = 60_000;

pub unsafe extern "C" fn printf(text: u64, packet: u64, words: u64, _: u64, _: u64, _: u64) -> u64 {
    // SAFETY: the kernel passes strings that end in a zero, which the compiler ensures for literals.
    let string = |address: u64| unsafe { CStr::from_ptr(address as *const c_char) }.to_bytes().to_vec();
    let string = |address| if address == 0 { b"(null)".to_vec() } else { string(address) };
    // SAFETY: the compiler lays out this many aligned words, which last for the call.
    let packet = unsafe { std::slice::from_raw_parts(packet as *const u64, words as usize) };
    let (output, is_sound) = format(&string(text), packet, string);
    let is_written = crate::output::write(&output).is_ok();
    if is_sound && is_written { 0 } else { u32::MAX.into() }
}

/// Formats a packet of arguments, as the compiler lays it out. Also tells whether every specifier had a fitting
/// argument; one that had not is shown as written.
fn format(mut text: &[u8], mut packet: &[u64], string: impl Fn(u64) -> Vec<u8>) -> (Vec<u8>, bool) {
    let (mut output, mut is_sound) = (Vec::new(), true);
    while let Some(percent) = text.iter().position(|&byte| byte == b'%') {
        output.extend(&text[..percent]);
        let whole = &text[percent..];
        text = &whole[1..];
        let formatted = Specifier::parse(&mut text, &mut packet).and_then(|spec| spec.apply(&mut packet, &string));
        is_sound &= formatted.is_some();
        output.extend(formatted.as_deref().unwrap_or(&whole[..whole.len() - text.len()]));
    }
    output.extend(text);
    (output, is_sound)
}

struct Argument<'p> {
    /// `i`, `f` or `p`.
    kind: u8,
    bytes: u32,
    lanes: &'p [u64],
}

impl<'p> Argument<'p> {
    fn take(packet: &mut &'p [u64]) -> Option<Self> {
        let [kind, lanes, bytes, ..] = packet.split_off_first()?.to_le_bytes();
        Some(Self { kind, bytes: bytes.into(), lanes: packet.split_off(..lanes.into())? })
    }
}

#[derive(Default)]
struct Specifier {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    /// The size of an integer, if the specifier gives one.
    bytes: Option<u32>,
    conversion: u8,
}

fn eat(text: &mut &[u8], prefix: &str) -> bool {
    text.strip_prefix(prefix.as_bytes()).map(|rest| *text = rest).is_some()
}

fn eat_while<'t>(text: &mut &'t [u8], accepts: impl Fn(&u8) -> bool) -> &'t [u8] {
    let (eaten, rest) = text.split_at(text.iter().take_while(|byte| accepts(byte)).count());
    *text = rest;
    eaten
}

/// Digits, or `*` for the next argument.
fn count(text: &mut &[u8], packet: &mut &[u64]) -> Option<isize> {
    let most = LONGEST as isize;
    if eat(text, "*") {
        return Some((*Argument::take(packet)?.lanes.first()? as isize).clamp(-most, most));
    }
    Some(
        eat_while(text, u8::is_ascii_digit)
            .iter()
            .fold(0, |sum, digit| (10 * sum + isize::from(digit - b'0')).min(most)),
    )
}

impl Specifier {
    fn parse(text: &mut &[u8], packet: &mut &[u64]) -> Option<Self> {
        let mut spec = Self { flags: eat_while(text, |flag| b"-+ #0".contains(flag)).to_vec(), ..Self::default() };
        let width = count(text, packet)?;
        spec.width = width.unsigned_abs();
        spec.flags.extend((width < 0).then_some(b'-'));
        if eat(text, ".") {
            spec.precision = count(text, packet)?.try_into().ok();
        }
        // The argument itself says how many lanes it has.
        if eat(text, "v") {
            eat_while(text, u8::is_ascii_digit);
        }
        let sizes = [("hh", 1), ("hl", 4), ("h", 2), ("ll", 8), ("l", 8), ("z", 8), ("t", 8), ("j", 8), ("L", 8)];
        spec.bytes = sizes.into_iter().find(|(name, _)| eat(text, name)).map(|(_, bytes)| bytes);
        spec.conversion = *text.split_off_first()?;
        Some(spec)
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn apply(&self, packet: &mut &[u64], string: impl Fn(u64) -> Vec<u8>) -> Option<Vec<u8>> {
        if self.conversion == b'%' {
            return Some(vec![b'%']);
        }
        let Argument { kind, bytes, lanes } = Argument::take(packet)?;
        let lane = |&bits: &u64| match (self.conversion, kind) {
            (b'c', b'i') => Some(self.pad("", &[bits as u8], false)),
            (b's', b'p') => {
                let text = string(bits);
                Some(self.pad("", &text[..self.precision.unwrap_or(usize::MAX).min(text.len())], false))
            }
            (b'p', b'p' | b'i') => Some(self.pad("0x", format!("{bits:x}").as_bytes(), false)),
            (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', b'i' | b'p') => {
                let natural = if lanes.len() > 1 { bytes } else { 4 };
                Some(self.integer(bits, self.bytes.unwrap_or(natural)))
            }
            (b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G', b'f') => Some(self.float(f64::from_bits(bits))),
            _ => None,
        };
        Some(lanes.iter().map(lane).collect::<Option<Vec<_>>>()?.join(&b','))
    }

    /// Fills the field. Zeros, where they are allowed, go between the prefix and the body.
    fn pad(&self, prefix: &str, body: &[u8], allows_zeros: bool) -> Vec<u8> {
        let (prefix, room) = (prefix.as_bytes(), self.width.saturating_sub(prefix.len() + body.len()));
        let mut field = match self.has(b'-') {
            true => [prefix, body, &vec![b' '; room]].concat(),
            false if allows_zeros && self.has(b'0') => [prefix, &vec![b'0'; room], body].concat(),
            false => [&vec![b' '; room], prefix, body].concat(),
        };
        if self.conversion.is_ascii_uppercase() {
            field.make_ascii_uppercase();
        }
        field
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        let choices = [(is_negative, "-"), (self.has(b'+'), "+"), (self.has(b' '), " ")];
        choices.into_iter().find(|(applies, _)| *applies).map_or("", |(_, sign)| sign)
    }

    fn integer(&self, bits: u64, bytes: u32) -> Vec<u8> {
        let spare = 64 - 8 * bytes;
        let (unsigned, signed) = (bits << spare >> spare, (bits as i64) << spare >> spare);
        let (prefix, digits) = match self.conversion {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'u' => ("", unsigned.to_string()),
            b'o' => ("", format!("{unsigned:o}")),
            _ => (if self.has(b'#') && unsigned != 0 { "0x" } else { "" }, format!("{unsigned:x}")),
        };
        let digits = digits.trim_start_matches('0');
        let leading_zero = if self.conversion == b'o' && self.has(b'#') { digits.len() + 1 } else { 0 };
        let length = self.precision.unwrap_or(1).max(leading_zero);
        self.pad(prefix, format!("{digits:0>length$}").as_bytes(), self.precision.is_none())
    }

    fn float(&self, value: f64) -> Vec<u8> {
        let (sign, size) = (self.sign(value.is_sign_negative() && !value.is_nan()), value.abs());
        if !size.is_finite() {
            return self.pad(sign, if size.is_nan() { b"nan" } else { b"inf" }, false);
        }
        let precision = self.precision.unwrap_or(6);
        let (prefix, (mut digits, exponent)) = match self.conversion.to_ascii_lowercase() {
            b'f' => ("", (format!("{size:.precision$}"), String::new())),
            b'e' => ("", scientific(size, precision)),
            b'g' => ("", self.shortest(size, precision.max(1))),
            _ => ("0x", hexadecimal(size, self.precision)),
        };
        if self.has(b'#') && !digits.contains('.') {
            digits.push('.');
        }
        self.pad(&format!("{sign}{prefix}"), (digits + &exponent).as_bytes(), true)
    }

    /// The digits and the exponent for `%g`.
    fn shortest(&self, size: f64, significant: usize) -> (String, String) {
        let (mut digits, mut exponent) = scientific(size, significant - 1);
        let power: isize = exponent[1..].parse().unwrap_or(0);
        if (-4..significant as isize).contains(&power) {
            (digits, exponent) = (format!("{size:.*}", (significant as isize - 1 - power) as usize), String::new());
        }
        if !self.has(b'#') && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        (digits, exponent)
    }
}

fn scientific(size: f64, precision: usize) -> (String, String) {
    let text = format!("{size:.precision$e}");
    let (digits, power) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), format!("e{:+03}", power.parse().unwrap_or(0)))
}

fn hexadecimal(size: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let fraction = size.to_bits() & ((1 << 52) - 1);
    let (significand, power) = match size.classify() {
        FpCategory::Zero => (0, 0),
        FpCategory::Subnormal => (fraction, -1022),
        _ => (fraction | 1 << 52, (size.to_bits() >> 52) as i32 - 1023),
    };
    let wanted = precision.unwrap_or(DIGITS - (fraction.trailing_zeros() as usize / 4).min(DIGITS));
    let kept = wanted.min(DIGITS);
    let rounded = (significand as f64 / (1u64 << (4 * (DIGITS - kept))) as f64).round_ties_even() as u64;
    let mut digits = format!("{rounded:00$x}", kept + 1) + &"0".repeat(wanted - kept);
    if wanted > 0 {
        digits.insert(1, '.');
    }
    (digits, format!("p{power:+}"))
}

#[cfg(test)]
mod tests {
    fn argument(kind: u8, bytes: u8, lanes: &[u64]) -> Vec<u64> {
        [&[u32::from_le_bytes([kind, lanes.len() as u8, bytes, 0]).into()], lanes].concat()
    }

    fn int(value: i64) -> Vec<u64> {
        argument(b'i', 4, &[value as u64])
    }

    fn float(value: f64) -> Vec<u64> {
        argument(b'f', 8, &[value.to_bits()])
    }

    fn printed(format: &str, args: &[Vec<u64>]) -> (String, bool) {
        let (bytes, is_sound) = super::format(format.as_bytes(), &args.concat(), |_| b"text".to_vec());
        (String::from_utf8(bytes).unwrap(), is_sound)
    }

    #[test]
    fn formats_as_c_does() {
        let cases = [
            (
                "%5d|%-5i|%+05d|% d|%.0d|%.3d",
                vec![int(42), int(42), int(42), int(7), int(0), int(-5)],
                "   42|42   |+0042| 7||-005",
            ),
            (
                "%u %hhx %#X %#o %lx",
                vec![int(-1), int(-1), int(255), int(8), int(-1)],
                "4294967295 ff 0XFF 010 ffffffffffffffff",
            ),
            ("%c%%%*d|%-6.2s|", vec![int(65), int(-3), int(1), argument(b'p', 8, &[1])], "A%1  |te    |"),
            (
                "%f %08.2f %#.0f %.1E",
                vec![float(0.5), float(-2.675), float(2.5), float(1250.0)],
                "0.500000 -0002.67 2. 1.2E+03",
            ),
            (
                "%g %g %g %#.3g %G",
                vec![float(1e5), float(999999.5), float(0.0001), float(1.0), float(1e-5)],
                "100000 1e+06 0.0001 1.00 1E-05",
            ),
            (
                "%a %.1a %a %05f %F",
                vec![float(0.1875), float(1.97), float(0.0), float(f64::INFINITY), float(f64::NAN)],
                "0x1.8p-3 0x2.0p+0 0x0p+0   inf NAN",
            ),
            (
                "%#v2hhx %4.1v2hlf",
                vec![argument(b'i', 1, &[u64::MAX, 2]), argument(b'f', 4, &[0, 1f64.to_bits()])],
                "0xff,0x2  0.0, 1.0",
            ),
        ];
        for (format, args, expected) in cases {
            assert_eq!(printed(format, &args), (expected.to_owned(), true));
        }
    }

    #[test]
    fn shows_a_specifier_without_a_fitting_argument() {
        assert_eq!(printed("%s %d %d %", &[int(1), int(2)]), ("%s 2 %d %".to_owned(), false));
    }
}
