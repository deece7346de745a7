//! `tandem env`: the variables that make a shell's programs find Tandem.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::ExitCode;
use std::{env, iter};

use anyhow::{Result, bail};
use tandem_runtime::settings;

use super::install::Place;
use super::layout::{Prefix, Registration};
use super::ledger::Ledger;
use super::{sycl, variable};

/// Where programs are looked for without a `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    registration: Registration,
    /// The syntax to print
    #[arg(long, default_value = "sh", ignore_case = true)]
    shell: Shell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    /// Also bash and zsh
    #[value(alias = "bash", alias = "zsh")]
    Sh,
    Fish,
    #[value(alias = "tcsh")]
    Csh,
    /// Lines for $GITHUB_ENV
    Github,
}

/// Each with its value; `None` unsets it.
pub type Variables = Vec<(&'static str, Option<OsString>)>;

pub fn variables(prefix: &Prefix, vendors: &Path, registration: Registration) -> Result<Variables> {
    let path = variable("PATH").unwrap_or_else(|| DEFAULT_PATH.into());
    let others = env::split_paths(&path).filter(|folder| *folder != prefix.bin());
    let mut set =
        vec![("OCL_ICD_VENDORS", vendors.into()), ("PATH", env::join_paths(iter::once(prefix.bin()).chain(others))?)];
    if env::var_os(sycl::ALLOW_LIST).is_none() {
        // DPC++ otherwise hides every device that is not Intel's.
        set.push((sycl::ALLOW_LIST, sycl::ALLOW_OPENCL.into()));
    }
    if registration.as_intel.is_some() {
        set.extend(["INTELFPGAOCLSDKROOT", "ALTERAOCLSDKROOT"].map(|name| (name, prefix.sdk().into())));
    }
    if registration.has_two_platforms() {
        // Hosts take the first platform, and ocl-icd would sort the one with a CPU to the front.
        set.push(("OCL_ICD_PLATFORM_SORT", "none".into()));
        let devices = settings::DEVICES.name();
        set.extend(settings::lookup(devices).is_none().then(|| (devices, "fpga-emu,cpu".into())));
    }
    Ok(set.into_iter().map(|(name, value)| (name, Some(value))).chain([("OCL_ICD_FILENAMES", None)]).collect())
}

pub fn run(Options { place, registration, shell }: Options) -> Result<ExitCode> {
    let own = Prefix::of_this_program().filter(|own| !place.is_given() && matches!(Ledger::read(own), Ok(Some(_))));
    let prefix = own.map_or_else(|| place.resolve(), Ok)?;
    let variables = match Ledger::read(&prefix)? {
        Some(ledger) if registration == Registration::default() || registration == ledger.registration => {
            variables(&prefix, &ledger.vendors(), ledger.registration)?
        }
        _ if place.is_given() => bail!("Tandem is not installed in {} in this way", prefix.root().display()),
        _ => Prefix::linked(registration).and_then(|prefix| variables(&prefix, &prefix.vendors(), registration))?,
    };
    let lines = variables.iter().map(|(name, value)| shell.line(name, value.as_deref())).collect::<Result<Vec<_>>>()?;
    io::stdout().write_all(&lines.concat())?;
    Ok(ExitCode::SUCCESS)
}

impl Shell {
    fn line(self, name: &str, value: Option<&OsStr>) -> Result<Vec<u8>> {
        let (start, value) = match (self, value) {
            (Self::Sh, Some(value)) => (format!("export {name}="), quote(value)),
            (Self::Sh, None) => (format!("unset {name}"), OsString::new()),
            (Self::Fish, Some(value)) => (format!("set -gx {name} "), quote(value)),
            (Self::Fish, None) => (format!("set -e {name}"), OsString::new()),
            (Self::Csh, Some(value)) => (format!("setenv {name} "), quote(value)),
            (Self::Csh, None) => (format!("unsetenv {name}"), OsString::new()),
            (Self::Github, Some(value)) if value.as_bytes().contains(&b'\n') => bail!("{name} holds a line break"),
            (Self::Github, _) => {
                return Ok([name.as_bytes(), b"=", value.unwrap_or_default().as_bytes(), b"\n"].concat());
            }
        };
        Ok([start.as_bytes(), value.as_bytes(), b";\n"].concat())
    }
}

/// One word for any of the shells. What some of them would read within quotes stands escaped between two pairs.
pub fn quote(text: &OsStr) -> OsString {
    let escape = |&byte: &u8| if b"'\\!".contains(&byte) { vec![b'\'', b'\\', byte, b'\''] } else { vec![byte] };
    OsString::from_vec(iter::once(b'\'').chain(text.as_bytes().iter().flat_map(escape)).chain([b'\'']).collect())
}
