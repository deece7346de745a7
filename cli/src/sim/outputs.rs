//! What a testbench does with its results.

use std::fs;

use anyhow::Result;

use super::array::Array;
use super::bench::{Data, File, Output, Text};
use super::suite::say;
use super::{Arrays, data, npy};

const SHOWN_DIFFERENCES: usize = 8;

/// An output in which no mistake is left to find.
pub enum Action<'a> {
    Print(&'a str),
    Save { buffer: &'a str, name: &'a Text<'a> },
    Compare { buffer: &'a str, with: Expected<'a>, tolerance: f64 },
}

pub enum Expected<'a> {
    Buffer(&'a str),
    Values(Array),
}

impl<'a> Action<'a> {
    pub fn new(file: &File, inputs: &Arrays, output: &'a Output) -> Result<Self> {
        let find =
            |name: &Text| inputs.get(&**name).ok_or_else(|| file.error(name, format!("there is no buffer `{name}`")));
        let (Output::Print(buffer) | Output::Save { buffer, .. } | Output::Compare { buffer, .. }) = output;
        let array = find(buffer)?;
        let (with, tolerance) = match output {
            Output::Print(_) => return Ok(Self::Print(buffer)),
            Output::Save { file: name, .. } => return Ok(Self::Save { buffer, name }),
            Output::Compare { with, tolerance, .. } => (with, *tolerance),
        };
        let (count, with) = match with {
            Data::Buffer(other) => (find(other)?.len(), Expected::Buffer(other)),
            _ => {
                let values = data::make(file, array.element, with).map_err(|error| file.error(buffer, error))?;
                (values.len(), Expected::Values(values))
            }
        };
        if count != array.len() {
            return Err(
                file.error(buffer, format!("the buffer has {} values, but is compared with {count}", array.len()))
            );
        }
        if !(0.0..f64::INFINITY).contains(&tolerance) {
            return Err(file.error(buffer, format!("a tolerance is 0 or more and finite, not {tolerance}")));
        }
        Ok(Self::Compare { buffer, with, tolerance })
    }

    /// Says whether the results are as they should be.
    pub fn perform(&self, file: &File, results: &Arrays) -> Result<bool> {
        match *self {
            Self::Print(buffer) => {
                let array = &results[buffer];
                let values = Vec::from_iter((0..array.len()).map(|index| array.show(index)));
                say(&format!("{buffer} = [{}]", values.join(", ")));
            }
            Self::Save { buffer, name } => {
                let (array, path) = (&results[buffer], file.resolve(name));
                let bytes = if data::is_npy(&path) { &npy::encode(array) } else { &array.bytes };
                fs::write(&path, bytes)
                    .map_err(|error| file.error(name, format!("cannot write {}: {error}", path.display())))?;
                say(&format!("{buffer}: saved to {}", path.display()));
            }
            Self::Compare { buffer, ref with, tolerance } => return Ok(compare(results, buffer, with, tolerance)),
        }
        Ok(true)
    }
}

fn compare(results: &Arrays, buffer: &str, with: &Expected, tolerance: f64) -> bool {
    let (expected, label) = match with {
        Expected::Buffer(other) => (&results[other], format!("`{other}`")),
        Expected::Values(values) => (values, "the expected ones".to_owned()),
    };
    let within = if tolerance > 0.0 { format!(" (tolerance {tolerance:e})") } else { String::new() };
    let got = &results[buffer];
    let differences = got.differences(expected, tolerance);
    match differences.len() {
        0 => say(&format!("{buffer}: all {} values match {label}{within}", got.len())),
        count => say(&format!("FAILED: {buffer}: {count} of {} values differ from {label}{within}", got.len())),
    }
    differences.iter().take(SHOWN_DIFFERENCES).for_each(|&index| show_difference(buffer, index, got, expected));
    differences.is_empty()
}

pub fn show_difference(name: &str, index: usize, got: &Array, expected: &Array) {
    say(&format!("  {name}[{index}] is {}, not {}", got.show(index), expected.show(index)));
}
