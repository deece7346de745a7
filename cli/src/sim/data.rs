//! Makes the arrays that a testbench describes.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::array::{Array, Element, Number};
use super::bench::{Data, File};
use super::npy;

pub fn is_npy(path: &Path) -> bool {
    crate::source::has_extension(path, &["npy"])
}

/// A `.npy` file keeps its own type of element.
pub fn make(file: &File, element: Element, data: &Data) -> Result<Array> {
    let (zero, one) = (Number::Signed(0), Number::Signed(1));
    match *data {
        Data::Values(ref values) => Array::from_numbers(element, values.iter().copied()),
        Data::Zeros(count) => Array::from_numbers(element, std::iter::repeat_n(zero, count)),
        Data::Fill { count, value } => Array::from_numbers(element, std::iter::repeat_n(value, count)),
        Data::Ramp { count, start, step } => ramp(element, count, start.unwrap_or(zero), step.unwrap_or(one)),
        Data::Random { count, min, max, seed } => {
            random(element, count, min, max, fastrand::Rng::with_seed(seed.unwrap_or(0)))
        }
        Data::File(ref path) => load(&file.resolve(path), element),
        Data::Buffer(_) => bail!("a buffer cannot start as another; `Buffer` is for comparisons"),
    }
}

fn ramp(element: Element, count: usize, start: Number, step: Number) -> Result<Array> {
    if element.is_float() {
        return Array::from_numbers(
            element,
            (0..count).map(|index| Number::Float(start.float() + index as f64 * step.float())),
        );
    }
    let (start, step) = (start.whole()?, step.whole()?);
    Array::from_bits(
        element,
        (0..count).map(|index| element.whole_bits(start.saturating_add(step.saturating_mul(index as i128)))),
    )
}

/// Floats default to the range from 0 to 1, and integers to all their values. The values for a seed are part of the
/// format of testbenches, so only the generator's raw words are used.
fn random(
    element: Element,
    count: usize,
    min: Option<Number>,
    max: Option<Number>,
    mut random: fastrand::Rng,
) -> Result<Array> {
    if element.is_float() {
        let (min, max) = (min.map_or(0.0, Number::float), max.map_or(1.0, Number::float));
        ensure!(min <= max, "the range from {min} to {max} is empty");
        let unit = |bits: u64| (bits >> 11) as f64 / (1u64 << 53) as f64;
        return Array::from_numbers(
            element,
            (0..count).map(|_| Number::Float(min + (max - min) * unit(random.u64(..)))),
        );
    }
    let (least, greatest) = element.limits();
    let (min, max) = (min.map_or(Ok(least), Number::whole)?, max.map_or(Ok(greatest), Number::whole)?);
    ensure!(
        least <= min && min <= max && max <= greatest,
        "the range from {min} to {max} is empty or does not fit in `{element}`"
    );
    Array::from_bits(
        element,
        (0..count).map(|_| element.whole_bits(min + i128::from(random.u64(..)) % (max - min + 1))),
    )
}

fn load(path: &Path, element: Element) -> Result<Array> {
    let bytes = crate::source::read(path)?;
    if is_npy(path) {
        return npy::decode(&bytes).with_context(|| path.display().to_string());
    }
    ensure!(
        bytes.len() % element.bytes() == 0,
        "the {} bytes of {} are not whole values of `{element}`",
        bytes.len(),
        path.display()
    );
    Ok(Array { element, bytes })
}
