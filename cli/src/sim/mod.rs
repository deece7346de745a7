//! `tandem sim`: runs a design from a testbench, with no host program and no ICD loader.

mod array;
pub mod bench;
pub mod data;
pub mod npy;
mod outputs;
mod session;
mod suite;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use tandem_runtime::settings;

use self::array::Array;
use self::bench::{File, Testbench, Text};
use self::outputs::Action;
use self::session::Session;
use self::suite::say;
use crate::options::RunOptions;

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
    let passed = suite::run(&options.benches, options.junit.as_deref(), |index| passes(options, index))?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// `index` tells which of the testbenches to run.
fn passes(options: &Options, index: usize) -> Result<bool> {
    // They are those of an earlier testbench.
    tandem_services::check::take_findings();
    let file = File::read(&options.benches[index])?;
    let bench = file.parse()?;
    let inputs = inputs(&file, &bench)?;
    let actions = bench.outputs.iter().map(|output| Action::new(&file, &inputs, output)).collect::<Result<Vec<_>>>()?;
    let (timing, timeout) = (options.run.timing.timing()?, options.run.stall_timeout());

    let results =
        Session::new(&file, &bench, options.run.seed, timing.clone()).with_warnings().run(&inputs, timeout)?;
    let mut passed = match timing {
        Some(timing) => options.run.timing.deliver(timing.summary(), options.report_folder(index).as_deref(), say)?,
        None => true,
    };
    let Some(results) = results else { return Ok(false) };
    for action in &actions {
        passed &= action.perform(&file, &results)?;
    }
    let simulate = |seed| Session::new(&file, &bench, Some(seed), None).run(&inputs, timeout);
    passed &= schedules_agree(options, &results, simulate)?;
    if options.run.check && tandem_services::check::take_findings() {
        say("FAILED: the checks found mistakes");
        passed = false;
    }
    Ok(passed)
}

impl Options {
    /// Each of several testbenches has a folder of its own: its name, with its number if another has that name too.
    fn report_folder(&self, index: usize) -> Option<OsString> {
        let name = self.benches[index].file_stem().filter(|_| self.benches.len() > 1)?;
        let mut folder = name.to_owned();
        if self.benches.iter().filter(|bench| bench.file_stem() == Some(name)).count() > 1 {
            folder.push(format!("-{}", index + 1));
        }
        Some(folder)
    }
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

/// Runs the other schedules, and says whether each gives the `first` one's results.
fn schedules_agree<'a>(
    options: &Options,
    first: &Arrays,
    simulate: impl Fn(u64) -> Result<Option<Arrays<'a>>>,
) -> Result<bool> {
    let (all, mut differing) = (options.schedules, 0);
    for seed in (1..all).map(|offset| options.run.seed.unwrap_or(0).wrapping_add(offset)) {
        differing += u64::from(!same_results(first, simulate(seed)?.as_ref(), seed));
    }
    if differing > 0 {
        say(&format!("FAILED: {differing} of {all} schedules differ from the first, so the design depends on timing"));
    } else if all > 1 {
        say(&format!("all {all} schedules give the same buffers"));
    }
    Ok(differing == 0)
}

fn same_results(first: &Arrays, other: Option<&Arrays>, seed: u64) -> bool {
    let Some(other) = other else {
        say(&format!("with --seed {seed}, a kernel fails"));
        return false;
    };
    let mut same = true;
    for (name, expected) in first {
        let differences = other[name].differences(expected, 0.0);
        if let Some(&index) = differences.first() {
            say(&format!(
                "with --seed {seed}, {} of the {} values of {name} differ",
                differences.len(),
                expected.len()
            ));
            outputs::show_difference(name, index, &other[name], expected);
            same = false;
        }
    }
    same
}
