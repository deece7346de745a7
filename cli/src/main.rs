//! The `tandem` command, which is also `aoc` and `aocl` when it is called by those names.

mod check;
mod layout;
mod run;
mod sdk;
mod sim;
mod source;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::layout::{Prefix, Registration};

/// An OpenCL runtime with a CPU device and an FPGA emulator
#[derive(Parser)]
#[command(name = "tandem", version)]
enum Command {
    /// Run a design from a RON testbench, with no host program
    Sim(sim::Options),
    /// Run a program against Tandem alone, with nothing installed
    Run(run::Options),
    /// Lay out DIR/bin, DIR/lib and DIR/etc/OpenCL/vendors
    Install {
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
        #[command(flatten)]
        registration: Registration,
    },
}

/// A number of seconds, which may end in `s`.
fn seconds(text: &str) -> Result<f64, String> {
    let seconds = text.trim().trim_end_matches('s').parse::<f64>().ok().filter(|seconds| *seconds >= 0.0);
    seconds.ok_or_else(|| "expected a number of seconds, such as 30 or 0.5".to_owned())
}

fn tandem() -> Result<ExitCode> {
    match Command::parse() {
        Command::Sim(options) => sim::run(&options),
        Command::Run(options) => run::run(options),
        Command::Install { prefix, registration } => {
            let vendors = Prefix::install(&prefix, registration)?.vendors();
            println!("Installed. OpenCL programs find Tandem with OCL_ICD_VENDORS={}", vendors.display());
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn main() -> ExitCode {
    let mut args = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned());
    let program = args.next().unwrap_or_default();
    let (name, outcome) = match Path::new(&program).file_name().and_then(|name| name.to_str()) {
        Some(name @ "aoc") => (name, sdk::aoc::run(args.collect()).map(|()| ExitCode::SUCCESS)),
        Some(name @ "aocl") => (name, sdk::aocl::run(args.collect()).map(|()| ExitCode::SUCCESS)),
        _ => ("tandem", tandem()),
    };
    outcome.unwrap_or_else(|error| {
        // Messages that show a source line come complete.
        let text = format!("{error:#}");
        let prefix = if text.contains("error: ") { String::new() } else { format!("{name}: error: ") };
        eprintln!("{prefix}{}", text.trim_end());
        ExitCode::FAILURE
    })
}
