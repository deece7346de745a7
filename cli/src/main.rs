//! The `tandem` command, which is also `aoc` and `aocl` when it is called by those names.

mod layout;
mod run;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::layout::{Intel, Prefix};

/// An OpenCL runtime with a CPU device and an FPGA emulator
#[derive(Parser)]
#[command(name = "tandem", version)]
enum Command {
    /// Run a program against Tandem alone, with nothing installed
    Run(run::Options),
    /// Lay out DIR/bin, DIR/lib and DIR/etc/OpenCL/vendors
    Install {
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
        #[command(flatten)]
        identity: IdentityOption,
    },
}

#[derive(clap::Args)]
struct IdentityOption {
    /// Register under the platform names that oneAPI and hosts for Intel's SDK look for
    #[arg(long, value_name = "KIND", num_args = 0..=1, require_equals = true, default_missing_value = "emulator", ignore_case = true)]
    as_intel: Option<Intel>,
}

/// A number of seconds, which may end in `s`.
fn seconds(text: &str) -> Result<f64, String> {
    let seconds = text.trim().trim_end_matches('s').parse::<f64>().ok().filter(|seconds| *seconds >= 0.0);
    seconds.ok_or_else(|| "expected a number of seconds, such as 30 or 0.5".to_owned())
}

fn tandem() -> Result<ExitCode> {
    match Command::parse() {
        Command::Run(options) => run::run(options),
        Command::Install { prefix, identity } => {
            let vendors = Prefix::install(&prefix, identity.as_intel)?.vendors();
            println!("Installed. OpenCL programs find Tandem with OCL_ICD_VENDORS={}", vendors.display());
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn main() -> ExitCode {
    tandem().unwrap_or_else(|error| {
        eprintln!("tandem: error: {error:#}");
        ExitCode::FAILURE
    })
}
