//! `--check`.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use anyhow::{Context, Result};
use tandem_runtime::settings::{CHECK, FINDINGS};

/// For this process, which has no other thread yet.
pub fn turn_on() {
    // SAFETY: no other thread can be reading the environment.
    unsafe { env::set_var(CHECK.name(), "all") };
}

/// Runs a command, and gives its exit code as a shell does.
pub fn wait_for(command: &mut Command) -> io::Result<u8> {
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
pub fn supervise(command: &mut Command) -> Result<io::Result<ExitCode>> {
    let findings = tempfile::NamedTempFile::new().context("cannot make a file for the findings")?;
    command.env(CHECK.name(), "all").env(FINDINGS.name(), findings.path());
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
