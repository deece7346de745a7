//! The forms of values. Letter case never matters, and an error says what was expected.

use std::str::FromStr;
use std::time::Duration;

use strum::{EnumString, VariantNames};

use super::DepthMode;

type Parsed<T> = Result<T, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum DeviceKind {
    #[strum(serialize = "cpu")]
    Cpu,
    #[strum(serialize = "fpga-emu")]
    FpgaEmulator,
}

/// Each has the instructions of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum Architecture {
    #[strum(serialize = "corei7")]
    Sse42,
    #[strum(serialize = "corei7-avx")]
    Avx,
    #[strum(serialize = "core-avx2")]
    Avx2,
    #[strum(serialize = "skx")]
    Avx512,
    #[strum(serialize = "auto")]
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(ascii_case_insensitive, serialize_all = "lowercase")]
pub enum Checks {
    Off,
    Bounds,
    All,
}

pub fn text(text: &str) -> Parsed<String> {
    Ok(text.to_owned())
}

pub fn switch(text: &str) -> Parsed<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "off" | "0" => Ok(false),
        _ => Err("True or False".to_owned()),
    }
}

pub fn clamped<const LEAST: i128, const MOST: i128>(text: &str) -> Parsed<u64> {
    text.parse::<i128>().map(|number| number.clamp(LEAST, MOST) as u64).map_err(|_| "a whole number".to_owned())
}

pub fn number(text: &str) -> Parsed<u64> {
    text.parse().map_err(|_| "a whole number that is not negative".to_owned())
}

pub fn depth_mode(text: &str) -> Parsed<DepthMode> {
    text.parse().map_err(|_| "one of strict, default, ignore-depth".to_owned())
}

pub fn seconds(text: &str) -> Parsed<Duration> {
    let seconds = text.trim_end_matches('s').parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or_else(|| "a number of seconds, such as 30 or 0.5".to_owned())
}

pub fn size_or_zero(text: &str) -> Parsed<u64> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim().to_ascii_uppercase().as_str() {
        "" | "B" => Some(0),
        "K" | "KB" => Some(10),
        "M" | "MB" => Some(20),
        "G" | "GB" => Some(30),
        _ => None,
    };
    let bytes = digits.parse::<u64>().ok().zip(shift).and_then(|(number, shift)| number.checked_mul(1 << shift));
    bytes.ok_or_else(|| "a size such as 512MB, in B, K, KB, M, MB, G or GB".to_owned())
}

pub fn size(text: &str) -> Parsed<u64> {
    Some(size_or_zero(text)?).filter(|&bytes| bytes > 0).ok_or_else(|| "a size above 0".to_owned())
}

pub fn width(text: &str) -> Parsed<u16> {
    let width = text.parse().ok().filter(|width| matches!(width, 0 | 1 | 4 | 8 | 16 | 32 | 64));
    width.ok_or_else(|| "0, 1, 4, 8, 16, 32 or 64".to_owned())
}

pub fn group_size(text: &str) -> Parsed<Vec<i64>> {
    let sizes = items(text).map(|item| item.parse().ok()).collect::<Option<Vec<_>>>();
    sizes.filter(|sizes| !sizes.is_empty()).ok_or_else(|| "sizes such as 128 or 16,8,1".to_owned())
}

pub fn one_of<T: FromStr + VariantNames>(text: &str) -> Parsed<T> {
    text.parse().map_err(|_| choices::<T>())
}

fn choices<T: VariantNames>() -> String {
    format!("one of {}", T::VARIANTS.join(", "))
}

pub fn devices(text: &str) -> Parsed<Vec<DeviceKind>> {
    let mut kinds = Vec::new();
    for item in items(text) {
        let kind = one_of(item)?;
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    if kinds.is_empty() { Err(choices::<DeviceKind>()) } else { Ok(kinds) }
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ",;|".contains(c)).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn lists_take_any_blank_between_their_items() {
        assert_eq!(super::group_size("16,\u{a0}8\t2"), Ok(vec![16, 8, 2]));
    }

    #[test]
    fn sizes_take_any_of_the_units() {
        for (text, bytes) in [("7", 7), ("7B", 7), ("2k", 2048), ("2 KB", 2048), ("3Mb", 3 << 20), ("1G", 1 << 30)] {
            assert_eq!(super::size(text), Ok(bytes), "{text}");
        }
        for text in ["", "MB", "-1", "1.5GB", "1TB", "0", "99999999999G"] {
            assert!(super::size(text).is_err(), "{text}");
        }
    }
}
