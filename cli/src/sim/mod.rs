//! `tandem sim`: runs a design from a testbench, with no host program and no ICD loader.

mod array;
pub mod bench;
pub mod data;
pub mod npy;
mod session;
mod suite;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use tandem_runtime::settings;

use self::array::Array;
use self::bench::{Data, File, Output, Testbench, Text};
use self::session::Session;
use crate::options::RunOptions;

const SHOWN_DIFFERENCES: usize = 8;

/// Buffers by name.
type Arrays<'a> = BTreeMap<&'a str, Array>;

#[derive(clap::Args)]
pub struct Options {
    /// The testbenches, which run in turn
    #[arg(value_name = "BENCH.ron", required = true)]
    benches: Vec<PathBuf>,
    /// Write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Try this many legal orders, and report the buffers that differ between them
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u64).range(1..))]
    schedules: u64,
    #[command(flatten)]
    run: RunOptions,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    if options.run.check {
        // SAFETY: the command has started no thread yet, so none can be reading the environment.
        unsafe { std::env::set_var(settings::CHECK.name(), "all") };
    }
    settings::check();
    let passed = suite::run(&options.benches, options.junit.as_deref(), |path| passes(path, options))?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn passes(path: &Path, options: &Options) -> Result<bool> {
    // They are those of an earlier testbench.
    tandem_services::check::take_findings();
    let file = File::read(path)?;
    let bench = file.parse()?;
    let inputs = inputs(&file, &bench)?;
    let expectations =
        bench.outputs.iter().map(|output| expectation(&file, &inputs, output)).collect::<Result<Vec<_>>>()?;
    let timeout = options.run.stall_timeout();
    let timing = options.run.timing.timing()?;
    let simulate = |seed, first: bool| {
        Session::new(&file, &bench, seed, first, timing.clone().filter(|_| first)).run(&inputs, timeout)
    };

    let (results, mut passed) = (simulate(options.run.seed, true)?, true);
    if let Some(timing) = &timing {
        // Each of several testbenches has a folder of its own.
        passed = options.run.timing.deliver(
            timing.summary(),
            path.file_stem().filter(|_| options.benches.len() > 1),
            say,
        )?;
    }
    let Some(results) = results else { return Ok(false) };
    for (output, expected) in bench.outputs.iter().zip(&expectations) {
        passed &= deliver(&file, &results, output, expected.as_ref())?;
    }
    let mut differing = 0;
    for seed in (1..options.schedules).map(|offset| options.run.seed.unwrap_or(0).wrapping_add(offset)) {
        differing += u64::from(!same_results(&results, simulate(Some(seed), false)?.as_ref(), seed));
    }
    match (options.schedules, differing) {
        (1, _) => {}
        (all, 0) => say(&format!("all {all} schedules give the same buffers")),
        (all, _) => say(&format!(
            "FAILED: {differing} of {all} schedules differ from the first, so the design depends on timing"
        )),
    }
    if options.run.check && tandem_services::check::take_findings() {
        say("FAILED: the checks found mistakes");
        passed = false;
    }
    Ok(passed && differing == 0)
}

fn say(text: &str) {
    suite::transcribe(text);
    print(text);
}

/// Whoever reads our output may have seen enough.
fn print(text: &str) {
    _ = writeln!(io::stdout(), "{text}");
}

fn inputs<'a>(file: &File, bench: &'a Testbench) -> Result<Arrays<'a>> {
    let make = |(name, buffer): (&'a Text, &bench::Buffer)| {
        let (element, mistake) = (buffer.element.0, |error| file.error(name, error));
        let array = data::make(file, element, &buffer.data).map_err(mistake)?;
        if array.element != element {
            return Err(mistake(anyhow!("the file holds values of `{}`, not of `{element}`", array.element)));
        }
        Ok((&**name, array))
    };
    bench.buffers.iter().map(make).collect()
}

/// Checks an output, and gives what it is compared with unless that is another buffer.
fn expectation(file: &File, inputs: &Arrays, output: &Output) -> Result<Option<Array>> {
    let find =
        |name: &Text| inputs.get(&**name).ok_or_else(|| file.error(name, format!("there is no buffer `{name}`")));
    let (Output::Print(name) | Output::Save { buffer: name, .. } | Output::Compare { buffer: name, .. }) = output;
    let buffer = find(name)?;
    let Output::Compare { with, .. } = output else { return Ok(None) };
    let (count, expected) = match with {
        Data::Buffer(other) => (find(other)?.len(), None),
        _ => data::make(file, buffer.element, with)
            .map(|array| (array.len(), Some(array)))
            .map_err(|error| file.error(name, error))?,
    };
    if count != buffer.len() {
        return Err(file.error(name, format!("the buffer has {} values, but is compared with {count}", buffer.len())));
    }
    Ok(expected)
}

/// Says whether the output is as it should be.
fn deliver(file: &File, results: &Arrays, output: &Output, expected: Option<&Array>) -> Result<bool> {
    match output {
        Output::Print(name) => {
            let array = &results[&**name];
            say(&format!("{name} = [{}]", Vec::from_iter((0..array.len()).map(|index| array.show(index))).join(", ")));
        }
        Output::Save { buffer, file: name } => {
            let (array, path) = (&results[&**buffer], file.resolve(name));
            let written =
                if data::is_npy(&path) { fs::write(&path, npy::encode(array)) } else { fs::write(&path, &array.bytes) };
            written.map_err(|error| file.error(name, format!("cannot write {}: {error}", path.display())))?;
            say(&format!("{buffer}: saved to {}", path.display()));
        }
        Output::Compare { buffer, with, tolerance } => {
            let (got, (expected, label)) = (
                &results[&**buffer],
                match (with, expected) {
                    (Data::Buffer(other), _) => (&results[&**other], format!("`{other}`")),
                    (_, expected) => (expected.expect("other data is made beforehand"), "the expected ones".to_owned()),
                },
            );
            let differences = got.differences(expected, *tolerance);
            let within = if *tolerance > 0.0 { format!(" (tolerance {tolerance:e})") } else { String::new() };
            if !differences.is_empty() {
                say(&format!(
                    "FAILED: {buffer}: {} of {} values differ from {label}{within}",
                    differences.len(),
                    got.len()
                ));
                show_differences(buffer, &differences, got, expected);
                return Ok(false);
            }
            say(&format!("{buffer}: all {} values match {label}{within}", got.len()));
        }
    }
    Ok(true)
}

fn show_differences(name: &str, indices: &[usize], got: &Array, expected: &Array) {
    for &index in indices.iter().take(SHOWN_DIFFERENCES) {
        say(&format!("  {name}[{index}] is {}, not {}", got.show(index), expected.show(index)));
    }
}

fn same_results(first: &Arrays, other: Option<&Arrays>, seed: u64) -> bool {
    let Some(other) = other else {
        say(&format!("with --seed {seed}, a kernel fails"));
        return false;
    };
    first.iter().fold(true, |same, (name, expected)| {
        let differences = other[name].differences(expected, 0.0);
        if !differences.is_empty() {
            say(&format!(
                "with --seed {seed}, {} of the {} values of {name} differ",
                differences.len(),
                expected.len()
            ));
            show_differences(name, &differences[..1], &other[name], expected);
        }
        same && differences.is_empty()
    })
}
