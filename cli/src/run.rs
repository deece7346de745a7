//! `tandem run`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::Result;
use tandem_fpga_emu::{Board, DepthMode};
use tandem_runtime::settings;

use crate::check;
use crate::model::TimingOptions;
use crate::setup::layout::{Prefix, Registration};
use crate::setup::shell;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    registration: Registration,
    /// The name of the platform with the emulator, for a host that searches for another
    #[arg(long, value_name = "NAME")]
    platform_name: Option<String>,
    /// Fail the kernels when all have been stalled this long while the host waits; 0 waits for ever
    #[arg(long, value_name = "SECONDS", default_value = "30", env = settings::STALL_TIMEOUT.name(), value_parser = crate::seconds)]
    stall_timeout: f64,
    /// Run FPGA kernels in another legal order, chosen by this number
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How deep channels are: strict, default or ignore-depth
    #[arg(long, value_name = "MODE", value_parser = |name: &str| name.parse::<DepthMode>().map(|_| name.to_owned()))]
    depth: Option<String>,
    /// How many FPGA boards to emulate
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    boards: Option<u8>,
    /// Check kernels for every kind of mistake, and fail if any is found
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    timing: TimingOptions,
    /// Print the reason for every OpenCL call that fails
    #[arg(long)]
    log: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Without checks or timing, only returns if the command cannot be started.
pub fn run(options: Options) -> Result<ExitCode> {
    let prefix = Prefix::linked(options.registration)?;
    let mut command = Command::new(&options.command[0]);
    command.args(&options.command[1..]);
    for (name, value) in shell::variables(&prefix, &prefix.vendors(), options.registration)? {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.env(settings::STALL_TIMEOUT.name(), options.stall_timeout.to_string());
    command.envs(options.seed.map(|seed| (tandem_fpga_emu::SEED_VARIABLE, seed.to_string())));
    command.envs(options.depth.map(|mode| (DepthMode::VARIABLE, mode)));
    command.envs(options.boards.map(|boards| (Board::COUNT_VARIABLE, boards.to_string())));
    command.envs(options.platform_name.map(|name| (settings::PLATFORM_NAME.name(), name)));
    command.envs(options.log.then_some((settings::LOG.name(), "stderr")));
    let start = |command: &mut Command| match options.check {
        true => check::supervise(command),
        false if options.timing.are_given() => Ok(check::wait_for(command).map(ExitCode::from)),
        false => Ok(Err(command.exec())),
    };
    let outcome =
        if options.timing.are_given() { options.timing.supervise(&mut command, start) } else { start(&mut command) };
    let error = match outcome? {
        Ok(code) => return Ok(code),
        Err(error) => error,
    };
    eprintln!("tandem: cannot run `{}`: {error}", options.command[0].display());
    // As a shell does.
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
}
