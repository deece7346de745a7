//! The `tandem` command, which is also `aoc` and `aocl` when it is called by those names.

mod model;
mod options;
mod run;
mod sdk;
mod setup;
mod sim;
mod source;
mod versioned;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tandem_runtime::settings;

use crate::setup::{config, doctor, install, libraries, shell};

/// The readers of testbenches and of their data.
pub mod testbench {
    pub use crate::sim::bench::{Data, File};
    pub use crate::sim::data::make as make_array;
    pub use crate::sim::npy::decode as decode_npy;
}

/// An OpenCL runtime with a CPU device and an FPGA emulator
#[derive(Parser)]
#[command(name = "tandem", version)]
enum Command {
    /// Run designs from RON testbenches, with no host program
    Sim(sim::Options),
    /// Run a program against Tandem alone, with nothing installed
    Run(run::Options),
    /// Estimate the initiation interval and latency of each loop of an FPGA design
    Report(model::ReportOptions),
    /// Draw the kernels and channels of an FPGA design, as SVG or DOT
    Graph(model::GraphOptions),
    /// Put Tandem into a prefix or an environment, and register it with ICD loaders
    Install(install::Options),
    /// Undo `install`
    Uninstall(install::Place),
    /// Print the variables with which a shell's programs find Tandem, for `eval "$(tandem env)"`
    Env(shell::Options),
    /// Find out why programs do not see Tandem, and try each device
    Doctor,
    /// Print every setting with its value
    Config(config::Options),
    /// Build the OpenCL libraries, which `cargo install` leaves out
    AddLibraries(libraries::Options),
}

fn tandem() -> Result<ExitCode> {
    match Command::parse() {
        Command::Sim(options) => sim::run(&options),
        Command::Run(options) => run::run(&options),
        Command::Report(options) => model::report(&options),
        Command::Graph(options) => model::graph(&options),
        Command::Install(options) => install::install(options),
        Command::Uninstall(place) => install::uninstall(&place),
        Command::Env(options) => shell::run(options),
        Command::Doctor => doctor::run(),
        Command::Config(options) => Ok(config::run(&options)),
        Command::AddLibraries(options) => libraries::add(options),
    }
}

pub fn main() -> ExitCode {
    if let Ok(folder) = libraries::folder() {
        settings::use_file_in(&folder);
    }
    let mut args = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()).peekable();
    let program = args.next().unwrap_or_default();
    // Where links cannot be had, scripts call the SDK's tools as `tandem aoc` and `tandem aocl`.
    let program = args.next_if(|first| program.ends_with("tandem") && first.starts_with("aoc")).unwrap_or(program);
    let (name, outcome) = match Path::new(&program).file_name().and_then(|name| name.to_str()) {
        Some(name @ "aoc") => (name, sdk::aoc::run(args.collect()).map(|()| ExitCode::SUCCESS)),
        Some(name @ "aocl") => (name, sdk::aocl::run(args.collect()).map(|()| ExitCode::SUCCESS)),
        _ => ("tandem", tandem()),
    };
    outcome.inspect_err(|error| _ = complain(name, error)).unwrap_or(ExitCode::FAILURE)
}

/// Prints a line. Whoever reads our output may have seen enough, at which `println!` would panic.
fn print(line: impl Display) {
    _ = writeln!(io::stdout(), "{line}");
}

/// Prints an error, and gives the text.
fn complain(program: &str, error: &anyhow::Error) -> String {
    // Messages that show a source line come complete.
    let text = format!("{error:#}");
    let text = if text.contains("error: ") { text } else { format!("{program}: error: {text}") };
    eprintln!("{}", text.trim_end());
    text
}
