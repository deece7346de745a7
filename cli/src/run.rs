//! `tandem run`.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode};
use std::{fs, io};

use anyhow::{Context, Result};
use tandem_runtime::settings::{self, DepthMode, Row};

use crate::options::RunOptions;
use crate::setup::layout::{Prefix, Registration};
use crate::setup::shell;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    registration: Registration,
    /// The name of the platform with the emulator, for a host that searches for another
    #[arg(long, value_name = "NAME")]
    platform_name: Option<String>,
    /// How deep channels are: strict, default or ignore-depth
    #[arg(long, value_name = "MODE")]
    depth: Option<DepthMode>,
    /// How many FPGA boards to emulate
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    boards: Option<u8>,
    #[command(flatten)]
    run: RunOptions,
    /// Print the reason for every OpenCL call that fails
    #[arg(long)]
    log: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Without checks or timing, only returns if the command cannot be started.
pub fn run(options: &Options) -> Result<ExitCode> {
    let (mut command, timing) = (options.command()?, &options.run.timing);
    let start = |command: &mut Command| match options.run.check {
        true => run_checked(command),
        false if timing.are_given() => Ok(wait_for(command).map(ExitCode::from)),
        false => Ok(Err(command.exec())),
    };
    let outcome = if timing.are_given() { timing.supervise(&mut command, start) } else { start(&mut command) }?;
    Ok(outcome.unwrap_or_else(|error| {
        eprintln!("tandem: cannot run `{}`: {error}", options.command[0].display());
        // As a shell does.
        ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
    }))
}

impl Options {
    /// With the variables that lead it to Tandem and pass on the options.
    fn command(&self) -> Result<Command> {
        let prefix = Prefix::linked(self.registration)?;
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        for (name, value) in shell::variables(&prefix, &prefix.vendors(), self.registration)? {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        // The command warns of the others itself.
        if let Some(fault) = settings::STALL_TIMEOUT.fault() {
            eprintln!("tandem: warning: {fault}");
        }
        let settings = [
            (settings::STALL_TIMEOUT.name(), Some(self.run.stall_timeout().as_secs_f64().to_string())),
            (settings::SEED.name(), self.run.seed.map(|seed| seed.to_string())),
            (settings::CHANNEL_DEPTH_EMULATION_MODE.name(), self.depth.map(|mode| mode.to_string())),
            (settings::CPU_EMULATE_DEVICES.name(), self.boards.map(|boards| boards.to_string())),
            (settings::PLATFORM_NAME.name(), self.platform_name.clone()),
            (settings::LOG.name(), self.log.then(|| "stderr".to_owned())),
        ];
        command.envs(settings.into_iter().filter_map(|(name, value)| Some((name, value?))));
        Ok(command)
    }
}

/// Runs a command, and gives its exit code as a shell does.
fn wait_for(command: &mut Command) -> io::Result<u8> {
    // SAFETY: `prctl` may be called between `fork` and `exec`. Whoever ends us means to end the command.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            Ok(())
        });
    }
    let status = command.status()?;
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// Runs a command with all checks, and fails if it or any of its children has a finding.
/// The inner error says that it could not be started.
fn run_checked(command: &mut Command) -> Result<io::Result<ExitCode>> {
    let findings = tempfile::NamedTempFile::new().context("cannot make a file for the findings")?;
    command.env(settings::CHECK.name(), "all").env(settings::FINDINGS.name(), findings.path());
    let code = match wait_for(command) {
        Ok(code) => code,
        Err(error) => return Ok(Err(error)),
    };
    let count = fs::read_to_string(findings.path())?.lines().count();
    if count > 0 {
        eprintln!("tandem: the checks made {count} finding{}", if count == 1 { "" } else { "s" });
    }
    Ok(Ok(ExitCode::from(if code == 0 { u8::from(count > 0) } else { code })))
}
